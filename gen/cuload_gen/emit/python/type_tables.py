"""The part of tables.c that describes types, and the rows that functions use too."""

from collections.abc import Iterable, Mapping, Sequence

from cuload_gen import ctext
from cuload_gen.emit.python import extents, names, plan
from cuload_gen.emit.python.plan import Field
from cuload_gen.errors import InputError
from cuload_gen.meaning import Direction, Variant
from cuload_gen.model import ADDRESS, BUILTINS, Api, Base, Callback, Kind, Record

ENUM_SIZE = 4
# The ints that a type takes as they are.
NO_INTS = ".least = 1, .most = 0"
ONLY_ZERO = ".least = 0, .most = 0"
MOST_MEMBERS = 64  # A set of them has a bit for each.
# The shapes that are particular to the driver, each with its `cup_custom`.
CUSTOM = {
    "IMAGE": "cup_image",
    "OPTIONS": "cup_options",
    "KERNEL_PARAMS": "cup_kernel_params",
    "KERNEL_EXTRA": "cup_kernel_extra",
}
NAMED = {
    ADDRESS.name: "address",
    names.STRING.name: "string",
    names.BYTE.name: "byte",
    names.CHARACTER.name: "character",
    "unsigned long": "ulong",
}


def type_tables(api: Api) -> list[str]:
    rules = (param.rule for f in api.functions.values() for param in f.params if param.rule)
    lists = {rule.variants for rule in rules if rule.variants}
    variants = {api.enum_of(each[0].enumerator).name: each for each in lists}
    classes = names.classes(api)
    scalars = (ADDRESS, names.STRING, names.BYTE, names.CHARACTER, *BUILTINS.values())
    bases = {label(base): base for base in (*scalars, *classes.values()) if base.size}
    every_name = classes | names.aliases(api)
    return [
        "\n".join(f"extern cup_type {name};" for name in bases),
        *(type_table(api, base, variants.get(base.name, ())) for base in bases.values()),
        "cup_type *const cup_types[] = {\n"
        + "".join(f"    &{label(base)},\n" for base in classes.values())
        + "    NULL,\n};",
        listing(
            "cup_type_name cup_type_names",
            (("", f'"{n}", &{label(b)}') for n, b in every_name.items()),
        ),
    ]


def is_destroyed(api: Api, name: str) -> bool:
    """Whether a rule says that some call ends handles of this type."""
    slots: list[plan.Slot] = [param for f in api.functions.values() for param in f.params]
    slots += [member for record in api.records.values() for member in record.members]
    return any(s.rule and s.rule.destroys and s.type.base.name == name for s in slots)


def stamp(api: Api, record: Record) -> int:
    if not record.stamp:
        return 0
    if (record.members[0].name, record.members[0].type.size) != (record.stamp.member, 4):
        raise InputError(f"{record.name}: the Python binding needs its stamp in the first 4 bytes")
    return api.constants[record.stamp.constant].value


def listing(declaration: str, rows: Iterable[tuple[str, str]]) -> str:
    lines = ctext.conditional((condition, f"    {{{row}}},") for condition, row in rows)
    return f"const {declaration}[] = {{\n{lines}\n    {{0}},\n}};".replace("{\n\n", "{\n")


def bits(chosen: Iterable[bool]) -> str:
    return hex(sum(1 << i for i, each in enumerate(chosen) if each))


def label(base: Base) -> str:
    if base.name in NAMED:
        return f"cup_type_{NAMED[base.name]}"
    if base.kind is Kind.INTEGER:
        return f"cup_type_{'int' if base.signed else 'uint'}{8 * base.size}"
    return f"cup_type_{base.name}"


def bounds(size: int, signed: bool) -> str:
    if signed:
        return f".least = INT{8 * size}_MIN, .most = INT{8 * size}_MAX"
    return f".least = 0, .most = {'INT64_MAX' if size == 8 else f'UINT{8 * size}_MAX'}"


def flags(chosen: Mapping[str, object]) -> str:
    return " | ".join(f"CUP_{name}" for name, has in chosen.items() if has) or "0"


def enum_table(api: Api, base: Base, variants: Sequence[Variant]) -> tuple[str, str]:
    name, values = base.name, api.enums[base.name].values
    rows = (("", f'"{each.name}", {each.value}') for each in values)
    before = "static " + listing(f"cup_enumerator enumerators_{name}", rows) + "\n"
    facts = f".kind = CUP_ENUM, {bounds(ENUM_SIZE, base.signed)}, .count = {len(values)}"
    facts += f", .enumerators = enumerators_{name}"
    if variants:
        rows = (("", variant(api, each)) for each in variants)
        before += "static " + listing(f"cup_variant variants_{name}", rows) + "\n"
        facts += f", .variants = variants_{name}"
    return before, facts


def struct_table(api: Api, record: Record) -> tuple[str, str]:
    name, fields = record.name, plan.member_fields(api, record)
    traits = {
        "SLOTS": any(field.given >= 0 for field in fields),
        "NESTS": any(field.in_place and field.base.kind is Kind.RECORD for field in fields),
    }
    measured, pointer = extent_table(name, extents.of_record(api, record))
    facts = f".kind = CUP_STRUCT, .fields = fields_{name}, .count = {len(fields)}, "
    facts += f".links = {bits(field.link for field in fields)}, "
    facts += f".with_slots = {bits(field.given >= 0 for field in fields)}, "
    members, overlapping = list(api.fields(record)), set(plan.in_unions(api, record))
    if len(members) > MOST_MEMBERS:
        raise InputError(f"{name}: the Python binding has room for only {MOST_MEMBERS} members")
    facts += f".overlapping = {bits(member.name in overlapping for member in members)}, "
    facts += f".fillers = {bits(member.filler for member in members)}, "
    facts += f".extents = {pointer}, .stamp = {stamp(api, record):#x}, .traits = {flags(traits)}"
    before = field_table(name, fields) + measured
    if counts := api.effects.bounds.get(name):
        rows = (("", f'"{each.path}", {each.offset}, {each.most}') for each in counts)
        before += f"static {listing(f'cup_bound bounds_{name}', rows)}\n"
        facts += f", .bounds = bounds_{name}"
    return before, facts


def callback_table(api: Api, callback: Callback) -> tuple[str, str]:
    name = callback.name
    facts = f".kind = CUP_HANDLE, .fields = fields_{name}, .count = {len(callback.params)}"
    facts += f", .trampoline = (void (*)(void))run_{name}"
    if callback.result.size:
        facts += f", .result = &{label(callback.result.base)}"
    if callback.result.kind is Kind.ENUM:
        facts += ", .failure = CUP_CALLBACK_FAILED"
    if name in api.effects.cancelling:
        facts += ", .failure = 1, .traits = CUP_CANCELS"
    return field_table(name, plan.callback_fields(api, callback)) + trampoline(api, callback), facts


def scalar_facts(api: Api, base: Base, name: str) -> str:
    if base is names.STRING:
        return ".kind = CUP_C_STRING"
    if base.kind is Kind.FLOAT:
        return f".kind = CUP_FLOAT, {NO_INTS}"
    if base.name == "unsigned long":
        return ".kind = CUP_INTEGER, .most = sizeof(long) == 8 ? INT64_MAX : UINT32_MAX"
    traits = {
        "LENT": name in api.effects.used_by_graphs,
        "UNLOCKED": name in api.effects.unlocked,
        "TRACKED": base.kind is Kind.HANDLE and (api.effects.closes or is_destroyed(api, name)),
        "CHARACTER": base is names.CHARACTER,
    }
    if base.kind is Kind.HANDLE:
        ints = ONLY_ZERO if names.takes_zero_for_null(api) else NO_INTS
        return f".kind = CUP_HANDLE, {ints}, .traits = {flags(traits)}"
    kinds = {ADDRESS: "ADDRESS", names.BYTE: "BYTE", names.CHARACTER: "BYTE"}
    kind = "POINTER" if base.kind is Kind.DEVICE_POINTER else kinds.get(base, "INTEGER")
    return f".kind = CUP_{kind}, {bounds(base.size, base.signed)}, .traits = {flags(traits)}"


def type_table(api: Api, base: Base, variants: Sequence[Variant]) -> str:
    name = label(base).removeprefix("cup_type_")
    declaration, align = api.types.get(base.name), base.size
    if base.kind is Kind.ENUM:
        before, facts = enum_table(api, base, variants)
    elif isinstance(declaration, Record):
        (before, facts), align = struct_table(api, declaration), declaration.align
    elif isinstance(declaration, Callback):
        before, facts = callback_table(api, declaration)
    else:
        before, facts = "", scalar_facts(api, base, name)
    size = "sizeof(long)" if base.name == "unsigned long" else base.size
    shown = f"{names.module(api)}.{name}"
    return (
        f'{before}cup_type {label(base)} = {{.name = "{shown}", .size = {size}, '
        f".align = {align},\n    {facts}}};"
    )


def variant(api: Api, each: Variant) -> str:
    array, writes = str(each.array).lower(), str(each.direction is not Direction.IN).lower()
    return f"&{label(names.variant_type(api, each.type))}, {each.enumerator}, {array}, {writes}"


def field_row(f: Field) -> str:
    traits = (
        *("reads", "writes", "optional", "once", "unwanted", "fills", "grows", "in_bytes"),
        *("source", "code_file", "has_tail"),
    )
    also = f"&{label(f.also)}" if f.also else "NULL"
    shape, custom = ("CUSTOM", f"&{CUSTOM[f.shape]}") if f.shape in CUSTOM else (f.shape, "NULL")
    return (
        f'"{f.name}", &{label(f.base)}, {also}, {custom}, {f.offset}, {f.extent}, CUP_{shape}, '
        f"{flags({name.upper(): getattr(f, name) for name in traits})}, "
        f"{f.given}, {f.less}, {f.length}, {f.divisor}, {f.selector}, {f.partner}"
    )


def field_table(owner: str, fields: Sequence[Field]) -> str:
    return f"static {listing(f'cup_field fields_{owner}', (('', field_row(f)) for f in fields))}\n"


def extent_table(owner: str, rows: Sequence[str]) -> tuple[str, str]:
    """The table, and a pointer to it."""
    if not rows:
        return "", "NULL"
    table = listing(f"cup_extent extents_{owner}", (("", row) for row in rows))
    return f"static {table}\n", f"extents_{owner}"


def trampoline(api: Api, callback: Callback) -> str:
    cells = ", ".join(f"{{(uintptr_t){param.name}}}" for param in callback.params)
    result = callback.result.declare()
    returns = f"return ({result})" if callback.result.size else ""
    return (
        f"static {result} {api.library.ready.callback_convention} run_{callback.name}"
        f"({callback.c_params}) {{\n"
        f"    cup_cell cells[] = {{{cells}}};\n"
        f"    {returns}cup_run_callback(&cup_type_{callback.name}, cells);\n}}\n"
    )
