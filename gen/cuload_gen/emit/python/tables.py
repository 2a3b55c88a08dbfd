"""tables.c: the types, constants and entry points as src/marshal/tables.h lays them out."""

from collections.abc import Iterable, Mapping, Sequence

from cuload_gen import ctext, project
from cuload_gen.effects import Role
from cuload_gen.emit.python import extents, plan
from cuload_gen.emit.python.plan import Field, Plan
from cuload_gen.meaning import Direction, Variant
from cuload_gen.model import ADDRESS, BUILTINS, Api, Base, Callback, Function, Kind, Param, Record

INPUTS = (
    *("ONE", "ARRAY", "BYTES", "STRING", "IMAGE", "CALLBACK"),
    *("KERNEL_PARAMS", "KERNEL_EXTRA", "OPTIONS", "ATTRIBUTE"),
)
# The shapes that are particular to the driver, each with its `cup_custom`.
CUSTOM = {
    "IMAGE": "cup_image",
    "OPTIONS": "cup_options",
    "KERNEL_PARAMS": "cup_kernel_params",
    "KERNEL_EXTRA": "cup_kernel_extra",
}
OUTPUTS = ("ONE", "ARRAY", "TEXT", "ATTRIBUTE", "ATTRIBUTES")
# For a role that often has nothing to do, the function in driver.h that tells.
PLAIN_WHEN: dict[Role | None, str] = {
    Role.ENQUEUE: "cup_only_enqueues",
    Role.ENQUEUE_DEFAULT: "cup_only_enqueues",
    Role.COPY_TO_HOST: "cup_only_enqueues",
    Role.AWAIT_STREAM: "cup_holds_nothing",
    Role.AWAIT_CONTEXT: "cup_holds_nothing",
    Role.AWAIT_EVENT: "cup_locks_nothing",
    Role.RECORD_EVENT: "cup_locks_nothing",
    Role.WAIT_ON_STREAM: "cup_locks_nothing",
}
NAMED = {
    ADDRESS.name: "address",
    plan.STRING.name: "string",
    plan.BYTE.name: "byte",
}


def tables(api: Api, plans: Mapping[str, Plan]) -> str:
    rules = (param.rule for f in api.functions.values() for param in f.params if param.rule)
    lists = {rule.variants for rule in rules if rule.variants}
    variants = {api.enum_of(each[0].enumerator).name: each for each in lists}
    classes = plan.classes(api)
    scalars = (ADDRESS, plan.STRING, plan.BYTE, *BUILTINS.values())
    bases = {label(b): b for b in (*scalars, *classes.values()) if b.size and b.name != "double"}
    names = plan.function_names(api)
    targets = {name: plan.function_of(api, name) for pair in names.values() for name in pair}
    constants = [
        f'"{c.name}", &{label(plan.constant_type(api, c.name))}, {c.value}'
        for c in api.constants.values()
    ]
    most = max(len(function.params) for function in targets.values())
    parts = [
        f'{ctext.BANNER}#include "driver/driver.h"\n#include "marshal/entry.h"',
        f'_Static_assert({most} <= CUP_MOST_PARAMETERS, "a call needs more cells");',
        f'const char cup_version[] = "{project.VERSION}";',
        "\n".join(f"extern cup_type {name};" for name in bases),
        *(type_table(api, base, variants.get(base.name, ())) for base in bases.values()),
        "cup_type *const cup_types[] = {\n"
        + "".join(f"    &{label(base)},\n" for base in classes.values())
        + "    NULL,\n};",
        listing(
            "cup_type_name cup_type_names",
            (("", f'"{n}", &{label(b)}') for n, b in (classes | plan.aliases(api)).items()),
        ),
        listing("cup_constant cup_constants", (("", row) for row in constants)),
        ctext.grouped(
            (ctext.on_platform(f), entry(api, name, f, plans[f.legacy_symbol]))
            for name, f in sorted(
                targets.items(), key=lambda item: item[0] != item[1].legacy_symbol
            )
        ),
        listing(
            "cup_function_name cup_function_names",
            (
                (
                    ctext.on_platform(targets[legacy]),
                    f'"{name}", {{&cup_function_{legacy}, &cup_function_{per_thread}}}',
                )
                for name, (legacy, per_thread) in names.items()
            ),
        ),
    ]
    return "\n\n".join(parts) + "\n"


def wrappers(api: Api) -> str:
    """The header's inline functions exist only where plain names are bound, so in another file."""
    used = {name for pair in plan.function_names(api).values() for name in pair}
    return (
        f'{ctext.BANNER}#define CUDA_API_PER_THREAD_DEFAULT_STREAM\n#include "cuload.h"\n'
    ) + "".join(
        f"\nCUresult cup_{name}({f.c_params}) {{\n    return {name}({f.c_args});\n}}\n"
        for name, f in api.wrappers.items()
        if name in used
    )


def listing(declaration: str, rows: Iterable[tuple[str, str]]) -> str:
    lines = ctext.conditional((condition, f"    {{{row}}},") for condition, row in rows)
    return f"const {declaration}[] = {{\n{lines}\n    {{0}},\n}};".replace("{\n\n", "{\n")


def label(base: Base) -> str:
    if base.name in NAMED:
        return f"cup_type_{NAMED[base.name]}"
    if base.kind is Kind.INTEGER:
        return f"cup_type_{'u' * (not base.signed)}int{8 * base.size}"
    return f"cup_type_{'CUdeviceptr' if base.kind is Kind.DEVICE_POINTER else base.name}"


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
    facts = f".kind = CUP_ENUM, {bounds(4, base.signed)}, .count = {len(values)}"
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
    facts += f".extents = {pointer}, .traits = {flags(traits)}"
    return field_table(name, fields) + measured, facts


def callback_table(api: Api, callback: Callback) -> tuple[str, str]:
    name = callback.name
    facts = f".kind = CUP_HANDLE, .fields = fields_{name}, .count = {len(callback.params)}"
    facts += f", .trampoline = (void (*)(void))run_{name}"
    if callback.result.size:
        facts += f", .result = &{label(callback.result.base)}"
    if callback.result.kind is Kind.ENUM:
        facts += ", .failure = CUP_CALLBACK_FAILED"
    return field_table(name, plan.callback_fields(api, callback)) + trampoline(callback), facts


def scalar_facts(api: Api, base: Base, name: str) -> str:
    if base is plan.STRING:
        return ".kind = CUP_C_STRING"
    if base.kind is Kind.FLOAT:
        return ".kind = CUP_FLOAT, .least = 1"
    traits = {"LENT": name in api.effects.used_by_graphs, "UNLOCKED": name in api.effects.unlocked}
    if base.kind is Kind.HANDLE:
        return f".kind = CUP_HANDLE, .traits = {flags(traits)}"
    kind = (
        "POINTER" if base.kind is Kind.DEVICE_POINTER else NAMED.get(base.name, "INTEGER").upper()
    )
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
    return (
        f'{before}cup_type {label(base)} = {{.name = "cuload.{name}", .size = {base.size}, '
        f".align = {align},\n    {facts}}};"
    )


def variant(api: Api, each: Variant) -> str:
    flags = f"{each.array}, {each.direction is not Direction.IN}".lower()
    return f"&{label(plan.variant_type(api, each.type))}, {each.enumerator}, {flags}"


def field_row(f: Field) -> str:
    names = ("reads", "writes", "optional", "once", "unwanted")
    also = f"&{label(f.also)}" if f.also else "NULL"
    shape, custom = ("CUSTOM", f"&{CUSTOM[f.shape]}") if f.shape in CUSTOM else (f.shape, "NULL")
    return (
        f'"{f.name}", &{label(f.base)}, {also}, {custom}, {f.offset}, {f.extent}, CUP_{shape}, '
        f"{flags({name.upper(): getattr(f, name) for name in names})}, "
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


def trampoline(callback: Callback) -> str:
    cells = ", ".join(f"{{(uintptr_t){param.name}}}" for param in callback.params)
    result = callback.result.declare()
    returns = f"return ({result})" if callback.result.size else ""
    return (
        f"static {result} CUDA_CB run_{callback.name}({callback.c_params}) {{\n"
        f"    cup_cell cells[] = {{{cells}}};\n"
        f"    {returns}cup_run_callback(&cup_type_{callback.name}, cells);\n}}\n"
    )


def argument(index: int, param: Param) -> str:
    cell, type = f"c[{index}]", param.type
    if type.kind is Kind.RECORD:
        return f"*({type.declare()} *){cell}.pointer"
    if type.kind is Kind.FLOAT:
        return f"{cell}.real"
    return f"({type.declare()}){cell}.bits"


def bits(chosen: Iterable[bool]) -> str:
    return hex(sum(each << i for i, each in enumerate(chosen)))


def way_of_passing(field: Field) -> str:
    if field.shape != "VALUE" or field.given < 0:
        return "others"
    if field.base.kind is Kind.DEVICE_POINTER or field.base.name == ADDRESS.name:
        return "addresses"
    return "handles" if field.base.kind is Kind.HANDLE else "numbers"


def field_sets(how: Plan) -> str:
    fields = how.fields
    sets = {
        way: bits(way_of_passing(f) == way for f in fields)
        for way in ("numbers", "handles", "addresses", "others")
    }
    sets["pointing"] = bits(f.shape in ("CELL", "LENT_ARRAY") for f in fields)
    sets["inputs"] = bits(f.shape in INPUTS and f.given >= 0 and not f.unwanted for f in fields)
    sets["outputs"] = bits(f.shape in OUTPUTS and f.returned for f in fields)
    sets["omissible"] = bits(f.given >= how.required for f in fields)
    sets["returned"] = bits(f.returned for f in fields)
    return ", ".join(f".{name} = {chosen}" for name, chosen in sets.items())


def slow_test(api: Api, function: Function) -> tuple[str, str]:
    """A function that says when a call that never blocks is slow, and a pointer to it."""
    tests = [
        f"c[{i}].bits == {value.name}"
        for i, param in enumerate(function.params)
        if function.traits.never_blocks and param.type.kind is Kind.ENUM
        for value in api.enums[param.type.base.name].values
        if value.name in api.effects.slow
    ]
    if not tests:
        return "", "NULL"
    name = f"is_slow_{function.legacy_symbol}"
    return f"static bool {name}(const cup_cell *c) {{\n    return {' || '.join(tests)};\n}}\n", name


def way_in(api: Api, function: Function) -> str:
    """A copy of its own adds to the module's size, so it is for short calls and frequent ones."""
    frequent = function.name in api.effects.frequent
    return "cup_enter_own_copy" if function.traits.never_blocks or frequent else "cup_enter"


def entry(api: Api, name: str, function: Function, how: Plan) -> str:
    """`name` is the function's symbol, or a wrapper of it."""
    legacy = api.functions[function.legacy_symbol]
    measured, extents_pointer = extent_table(legacy.symbol, extents.of_function(api, legacy))
    slow, slow_pointer = slow_test(api, legacy)
    callee, before = name, ""
    if name != function.symbol:
        callee = f"cup_{name}"
        before = f"CUresult {callee}({function.c_params});\n"
    elif not function.per_thread:
        before = field_table(name, how.fields) + measured + slow
    arguments = ", ".join(argument(i, param) for i, param in enumerate(function.params))
    traits = {
        "NEVER_BLOCKS": function.traits.never_blocks,
        "QUERY": function.traits.query,
        "KEEPS": how.keeps,
        "WAITS_FOR_HOST": function.name in api.effects.waits_for_host,
        "SIBLINGS": function.name in api.effects.siblings,
        "PER_THREAD": function.per_thread,
        "DESTROYS": how.role in (Role.DESTROY, Role.FREE_PINNED)
        and function.name not in api.effects.unpins,
        "FOR_NODE": how.role in plan.NODE_ROLES,
    }
    return (
        f'{before}CUP_ENTRY({name}, "{function.symbol}", "{doc(function, how)}",\n'
        f"    {way_in(api, function)}, {callee}({arguments}))\n"
        f'const cup_function cup_function_{name} = {{.name = "{function.name}",\n'
        f"    .library = &cup_driver, .run = cup_{how.role or 'run'},\n"
        f"    .is_plain = {PLAIN_WHEN.get(how.role, 'NULL')}, .is_slow = {slow_pointer},\n"
        f"    .fields = fields_{legacy.symbol}, .extents = {extents_pointer}, "
        f".count = {len(how.fields)}, .required = {how.required}, .arity = {len(how.arguments)},\n"
        f"    {field_sets(how)},\n"
        f"    .filled = {how.filled}, .owner = {how.owner}, .stream = {how.stream},\n"
        f"    .traits = {flags(traits)},\n"
        f"    .invoke = invoke_{name}, .state = &state_{name}}};\n"
    )


def doc(function: Function, how: Plan) -> str:
    """Python reads the signature from its first line."""
    arguments = ", ".join(
        f"{f.name}={how.default(f)}" if how.default(f) else f.name for f in how.arguments
    )
    results = ", ".join(f.name for f in how.fields if f.returned)
    results = "whether it is ready" if function.traits.query else results
    return f"({arguments})\\n--\\n\\n" + (f"Returns {results}." if results else "")
