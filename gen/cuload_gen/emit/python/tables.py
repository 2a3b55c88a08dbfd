"""tables.c: the types, constants and entry points as bindings/python/src/tables.h lays them out."""

from collections.abc import Iterable, Mapping, Sequence

from cuload_gen import ctext, project
from cuload_gen.emit.python import plan
from cuload_gen.emit.python.plan import Field, Plan
from cuload_gen.meaning import Direction, Variant
from cuload_gen.model import ADDRESS, BUILTINS, Api, Base, Callback, Function, Kind, Param

INPUTS = (
    *("ONE", "ARRAY", "BYTES", "STRING", "IMAGE", "CALLBACK"),
    *("KERNEL_PARAMS", "KERNEL_EXTRA", "OPTIONS", "ATTRIBUTE"),
)
RELEASING = (
    "free_pinned",
    "cuModuleUnload",
    "cuLibraryUnload",
    "cuLinkDestroy",
    "destroy_context",
    "destroy_green",
    "reset_primary",
    "release_primary",
)
OUTPUTS = ("ONE", "ARRAY", "TEXT", "ATTRIBUTE", "ATTRIBUTES")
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
        f'{ctext.BANNER}#include "tables.h"',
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
    most = f"{'U' * (not signed and size < 8)}INT{8 * size}_MAX"
    return f".least = {f'INT{8 * size}_MIN' if signed else 0}, .most = {most}"


def type_table(api: Api, base: Base, variants: Sequence[Variant]) -> str:
    name = label(base).removeprefix("cup_type_")
    declaration = api.types.get(base.name)
    before, align = "", base.size
    if base is plan.STRING:
        facts = ".kind = CUP_C_STRING"
    elif base.kind is Kind.FLOAT:
        facts = ".kind = CUP_FLOAT, .least = 1"
    elif base.kind is Kind.ENUM:
        enum = api.enums[name]
        rows = (("", f'"{each.name}", {each.value}') for each in enum.values)
        before = "static " + listing(f"cup_enumerator enumerators_{name}", rows) + "\n"
        facts = f".kind = CUP_ENUM, {bounds(4, base.signed)}, .count = {len(enum.values)}"
        facts += f", .enumerators = enumerators_{name}"
        if variants:
            rows = (("", variant(api, each)) for each in variants)
            before += "static " + listing(f"cup_variant variants_{name}", rows) + "\n"
            facts += f", .variants = variants_{name}"
    elif base.kind is Kind.RECORD:
        fields, align = plan.member_fields(api, api.records[name]), api.records[name].align
        before = field_table(name, fields)
        facts = f".kind = CUP_STRUCT, .fields = fields_{name}, .count = {len(fields)}"
        facts += ", .links = true" * any(field.link for field in fields)
    elif isinstance(declaration, Callback):
        before = field_table(name, plan.callback_fields(declaration)) + trampoline(declaration)
        facts = f".kind = CUP_HANDLE, .fields = fields_{name}, .count = {len(declaration.params)}"
        facts += f", .trampoline = (void (*)(void))run_{name}"
        facts += f", .result = &{label(declaration.result.base)}" * bool(declaration.result.size)
    elif base.kind is Kind.HANDLE:
        facts = ".kind = CUP_HANDLE"
    else:
        kind = NAMED.get(base.name, base.kind.name).upper()
        facts = f".kind = CUP_{kind}, {bounds(base.size, base.signed)}"
    return (
        f'{before}cup_type {label(base)} = {{.name = "cuload.{name}", .size = {base.size}, '
        f".align = {align},\n    {facts}}};"
    )


def variant(api: Api, each: Variant) -> str:
    flags = f"{each.array}, {each.direction is not Direction.IN}".lower()
    return f"&{label(plan.variant_type(api, each.type))}, {each.enumerator}, {flags}"


def field_table(owner: str, fields: Sequence[Field]) -> str:
    geometries, rows = "", []
    for f in fields:
        geometry = f"&geometry_{owner}_{f.name}" if f.geometry else "NULL"
        if f.geometry:
            geometries += f"static const cup_geometry {geometry[1:]} = {{{numbers(f.geometry)}}};\n"
        names = ("reads", "writes", "optional", "once", "link")
        flags = " | ".join(f"CUP_{name.upper()}" for name in names if getattr(f, name)) or "0"
        rows.append(
            f'"{f.name}", &{label(f.base)}, {geometry}, {f.offset}, {f.extent}, CUP_{f.shape}, '
            f"{flags}, {numbers((f.given, f.less, *f.siblings))}"
        )
    return f"{geometries}static {listing(f'cup_field fields_{owner}', (('', r) for r in rows))}\n"


def numbers(values: Iterable[int]) -> str:
    return ", ".join(map(str, values))


def trampoline(callback: Callback) -> str:
    cells = ", ".join(f"{{(uintptr_t){param.name}}}" for param in callback.params)
    result = callback.result.declare()
    returns = f"return ({result})" * bool(callback.result.size)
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


def entry(api: Api, name: str, function: Function, how: Plan) -> str:
    """`name` is the function's symbol, or a wrapper of it."""
    callee, before = name, ""
    if name != function.symbol:
        callee = f"cup_{name}"
        before = f"CUresult {callee}({function.c_params});\n"
    elif not function.per_thread:
        before = field_table(name, how.fields)
    arguments = ", ".join(argument(i, param) for i, param in enumerate(function.params))
    role = api.effects.roles.get(function.name)
    traits = {
        "CUP_BLOCKS": not function.traits.never_blocks,
        "CUP_QUERY": function.traits.query,
        "CUP_RELEASES": role in RELEASING or function.name in RELEASING,
        "CUP_COUNTED": role == "release_primary",
        "CUP_PER_THREAD": function.per_thread,
    }
    return (
        f"{before}CUP_ENTRY({name}, {callee}({arguments}))\n"
        f'static cup_function cup_function_{name} = {{.name = "{function.name}",\n'
        f"    .fields = fields_{function.legacy_symbol}, .count = {len(how.fields)}, "
        f".required = {how.required}, .arity = {len(how.arguments)},\n"
        f"    .inputs = {bits(f.shape in INPUTS and f.given >= 0 for f in how.fields)}, "
        f".outputs = {bits(f.shape in OUTPUTS and f.returned for f in how.fields)}, "
        f".returned = {bits(f.returned for f in how.fields)}, "
        f".filled = {how.filled}, .keeper = {how.keeper}, .origin = {how.origin},\n"
        f"    .traits = {' | '.join(trait for trait, has in traits.items() if has) or 0},\n"
        f'    CUP_METHOD({name}, "{function.symbol}", "{doc(function, how)}")}};\n'
    )


def doc(function: Function, how: Plan) -> str:
    """Python reads the signature from its first line."""
    arguments = ", ".join(f.name + "=None" * (f.given >= how.required) for f in how.arguments)
    results = ", ".join(f.name for f in how.fields if f.returned)
    results = "whether it is ready" if function.traits.query else results
    return f"({arguments})\\n--\\n\\n" + f"Returns {results}." * bool(results)
