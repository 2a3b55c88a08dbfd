"""What cuload-trace needs for each entry point: a wrapper, and tables that describe its arguments.

tools/trace/format.h defines the tables, and tools/trace/calls.c the macros.
"""

from collections.abc import Iterator, Mapping, Sequence

from cuload_gen import ctext
from cuload_gen.meaning import Rule, Shape
from cuload_gen.model import Api, Function, Kind, Member, Param, Record, Type

# All readings of a union are shown if it is no larger than this, and no rule picks one.
SMALL_UNION = 8
ACCESS = {
    Shape.ONE: "ELEMENTS",
    Shape.ARRAY: "ELEMENTS",
    Shape.STRING: "STRING",
    Shape.TEXT: "STRING",
    Shape.DRIVER_STRING: "STRING_POINTER",
}

Slot = Param | Member
# The C expression for where each argument or member lies, from the start of those in hand.
Offsets = Mapping[str, str]


def emit(api: Api) -> dict[str, str]:
    functions = sorted(api.functions_on("linux"), key=lambda function: function.symbol)
    tables = Tables(api)
    result = tables.type(api.status)
    wrappers = [wrapper(function, tables) for function in functions]
    files = {
        "trace_functions.inc": list(listing(api, functions)),
        "trace_facts.h": facts(api),
        "trace_wrappers.inc": [*tables.text.values(), f"#define RESULT_TYPE {result}", *wrappers],
    }
    return {name: ctext.BANNER + "\n".join(lines) + "\n" for name, lines in files.items()}


def listing(api: Api, functions: Sequence[Function]) -> Iterator[str]:
    """The rows of trace_functions, as tools/trace/functions.h describes them."""
    families: dict[str, str] = {}
    for f in functions:
        family = families.setdefault(f.name, f.symbol)
        needs = api.assured(f)
        versions = f"{needs}, {api.library.branches.get(needs, 0)}, {f.since}"
        yield f'FUNCTION({f.symbol}, "{f.name}", ID_{family}, {versions}, {int(f.traits.query)})'


def facts(api: Api) -> list[str]:
    rows = "".join(f' \\\n    {{"{code.name}", {code.value}}},' for code in api.codes)
    return [f"#define NEWEST_RELEASE {api.toolkits[-1]}", f"#define RESULTS{rows}"]


def wrapper(f: Function, tables: "Tables") -> str:
    struct = f"struct arguments_{f.symbol}"
    members = "".join(f" {param.type.declare(param.name)};" for param in f.params)
    at = {param.name: f"offsetof({struct}, {param.name})" for param in f.params}
    rows = [row for param in f.params for row in tables.rows(param, at[param.name], f.params, at)]
    given = ", ".join(f"given->{param.name}" for param in f.params)
    return (
        f"\n{struct} {{{members or ' char none;'} }};\n"
        f"{array('trace_field', f'fields_{f.symbol}', rows)}"
        f"ENTRY_POINT({f.symbol}, ({f.c_params}), ({f.c_args}), ({given}), {f.c_args or 0})"
    )


def array(kind: str, name: str, rows: Sequence[str]) -> str:
    lines = "".join(f"    {{{row}}},\n" for row in [*rows, "0"])
    return f"static const {kind} {name}[] = {{\n{lines}}};\n"


class Tables:
    """The descriptions of the types in use, each after those that it refers to."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.text: dict[str, str] = {}

    def define(self, name: str, size: int, kind: str, detail: str = "0", before: str = "") -> str:
        value = f"{{{size}, {kind}, {{{detail}}}}}"
        self.text[name] = f"{before}static const trace_type type_{name} = {value};"
        return f"&type_{name}"

    def type(self, type: Type, around: Offsets | None = None) -> str:
        """`around` locates the siblings of a union, one of which may say which member is in use."""
        name, size = type.base.name, type.size
        match type.kind:
            case Kind.ENUM | Kind.RECORD if name in self.text:
                return f"&type_{name}"
            case Kind.ENUM:
                rows = [f'"{v.name}", {v.value}' for v in self.api.enums[name].values]
                names = array("trace_enumerator", f"names_{name}", rows)
                return self.define(name, size, "ENUM", f".names = names_{name}", names)
            case Kind.RECORD:
                rows = list(self.members(self.api.records[name], around or {}))
                members = array("trace_field", f"members_{name}", rows)
                return self.define(name, size, "RECORD", f".fields = members_{name}", members)
            case Kind.ARRAY if type.element.size > 1:
                element = self.type(type.element)
                name = f"{element.removeprefix('&type_')}_times{type.dims[0]}"
                return self.define(name, size, "ARRAY", f".element = {element}")
            case Kind.INTEGER:
                kind = "SIGNED" if type.base.signed else "UNSIGNED"
            case _:
                kind = {Kind.ARRAY: "BYTES", Kind.FLOAT: "FLOAT"}.get(type.kind, "ADDRESS")
        return self.define(f"{kind.lower()}{size}", size, kind)

    def members(self, record: Record, around: Offsets) -> Iterator[str]:
        at = {**around, **{member.name: str(member.offset) for member in record.members}}
        for member in record.members:
            if member.filler:
                continue
            if not record.union:
                yield from self.rows(member, str(member.offset), record.members, at)
            elif len(member.arm) == 1:
                selector, enumerator = member.arm[0]
                yield self.row(member.name, member.type, "0", self.when(at[selector], enumerator))
            elif record.size <= SMALL_UNION:
                yield self.row(member.name, member.type, "0")

    def when(self, offset: str, enumerator: str) -> str:
        """A condition that is in force: the selector at `offset` has this value."""
        value = self.api.enumerators[enumerator].value
        return f".when = {{.given = 1, .offset = {offset}, .value = {value}}}"

    def row(self, name: str, type: Type, offset: str, *more: str, at: Offsets | None = None) -> str:
        around = {sibling: f"{place} - {offset}" for sibling, place in (at or {}).items()}
        return ", ".join([f'"{name}"', self.type(type, around), f".offset = {offset}", *more])

    def arms(self, slot: Slot, siblings: Sequence[Slot], at: Offsets) -> Iterator[tuple[Type, str]]:
        """The members of a union behind a pointer, and when a sibling of the pointer picks each."""
        union = self.api.records.get(slot.type.base.name)
        for sibling in siblings:
            if union and sibling.type.kind is Kind.ENUM:
                choices = {value.name for value in self.api.enums[sibling.type.base.name].values}
                for member in union.members:
                    if len(member.arm) == 1 and (enumerator := member.arm[0][1]) in choices:
                        yield member.type, self.when(at[sibling.name], enumerator)

    def rows(self, slot: Slot, offset: str, siblings: Sequence[Slot], at: Offsets) -> Iterator[str]:
        """Each way to show an argument or member. The last has no condition."""
        rule = slot.rule
        if isinstance(slot, Member) and rule and not rule.reads:
            rule = None  # Not every call that takes the struct fills it.
        if rule and rule.shape is Shape.ATTRIBUTE and rule.selector:
            for variant in (variant for variant in rule.variants if not variant.array):
                type = self.api.type_named(variant.type)
                when = self.when(at[rule.selector], variant.enumerator)
                yield self.row(slot.name, type, offset, when, access("ELEMENTS", rule))
        if rule and rule.shape is Shape.ONE and (arms := list(self.arms(slot, siblings, at))):
            for type, when in arms:
                yield self.row(slot.name, type, offset, when, access("ELEMENTS", rule))
            rule = None
        if rule and rule.shape in ACCESS and (rule.length or rule.shape is not Shape.ARRAY):
            more = access(ACCESS[rule.shape], rule), *length(rule, at)
            yield self.row(slot.name, slot.type.pointee, offset, *more)
        else:
            yield self.row(slot.name, slot.type, offset, at=at)


def access(how: str, rule: Rule) -> str:
    return f".access = {how}, .direction = {rule.direction.name}"


def length(rule: Rule, at: Offsets) -> Iterator[str]:
    if rule.length and (count := rule.length.count):
        size, indirect = count.type.size, int(rule.length.indirect)
        yield f".length = {{{-rule.length.less}, {at[count.name]}, {size}, {indirect}}}"
    elif rule.length:
        yield f".length = {{.constant = {rule.length.constant}}}"
