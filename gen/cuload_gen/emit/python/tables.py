"""tables.c: the types, constants and entry points as src/marshal/tables.h lays them out."""

import ctypes
from collections.abc import Iterator, Mapping

from cuload_gen import ctext, project
from cuload_gen.effects import Role
from cuload_gen.emit.python import extents, guest, names, plan
from cuload_gen.emit.python.plan import Field, Plan
from cuload_gen.emit.python.type_tables import (
    bits,
    extent_table,
    field_table,
    flags,
    label,
    listing,
    type_tables,
)
from cuload_gen.model import ADDRESS, Api, Function, Kind, Param
from cuload_gen.versions import release_name

DRIVER_OPENING = f"""\
#define CUP_CONSTANT_TABLES
#include "driver/driver.h"
#include "marshal/entry.h"

const char cup_version[] = "{project.VERSION}";"""
INPUTS = (
    *("ONE", "ARRAY", "BYTES", "STRING", "IMAGE", "CALLBACK"),
    *("KERNEL_PARAMS", "KERNEL_EXTRA", "OPTIONS", "ATTRIBUTE"),
)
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


def tables(api: Api, plans: Mapping[str, Plan]) -> str:
    functions = names.functions(api)
    targets = {name: names.function_of(api, name) for pair in functions.values() for name in pair}
    most = max(len(how.fields) for how in plans.values())
    most_results = max(sum(field.returned for field in how.fields) for how in plans.values())
    legacy_first = sorted(targets.items(), key=lambda item: item[0] != item[1].legacy_symbol)
    rows = (
        (
            ctext.on_platform(targets[legacy]),
            f'"{name}", &cup_function_{legacy}, &cup_function_{per_thread}',
        )
        for name, (legacy, per_thread) in functions.items()
    )
    parts = [
        ctext.BANNER + (guest.opening(api) if names.is_guest(api) else DRIVER_OPENING),
        f'_Static_assert({most} <= CUP_MOST_PARAMETERS, "a call needs more cells");',
        f'_Static_assert({most_results} <= CUP_MOST_RESULTS, "a call has too many results");',
        *type_tables(api),
        listing("cup_constant cup_constants", constant_rows(api)),
        "\n".join(f"extern const cup_function cup_function_{name};" for name in targets),
        ctext.grouped(
            (ctext.on_platform(f), entry(api, name, f, plans[f.legacy_symbol]))
            for name, f in legacy_first
        ),
        listing("cup_function_name cup_function_names", rows),
    ]
    if names.is_guest(api):
        parts.append(guest.closing(api))
    return "\n\n".join(parts) + "\n"


def constant_rows(api: Api) -> Iterator[tuple[str, str]]:
    for name, base in names.constants(api).items():
        constant = api.constants[name]
        text = "NULL" if constant.text is None else ctext.string(constant.text)
        value = ctypes.c_longlong(constant.value).value
        yield "", f'"{name}", &{label(base)}, {value}, {text}'


def wrappers(api: Api) -> str:
    """The header's inline functions exist only where plain names are bound, so in another file."""
    used = {name for pair in names.functions(api).values() for name in pair}
    library = api.library
    return (
        f'{ctext.BANNER}#define {library.ready.per_thread_macro}\n#include "{library.stem}.h"\n'
    ) + "".join(
        f"\n{api.status.name} cup_{name}({f.c_params}) {{\n    return {name}({f.c_args});\n}}\n"
        for name, f in api.wrappers.items()
        if name in used
    )


def argument(index: int, param: Param) -> str:
    cell, type = f"c[{index}]", param.type
    if type.kind is Kind.RECORD:
        return f"*({type.declare()} *){cell}.pointer"
    if type.kind is Kind.FLOAT:
        return f"{cell}.real" if type.size == 4 else f"{cell}.wide_real"
    return f"({type.declare()}){cell}.bits"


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
    sets["outputs"] = bits(
        f.shape in OUTPUTS and f.returned and not (f.reads or f.fills or f.sized) for f in fields
    )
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


def way_in(api: Api, function: Function, how: Plan) -> str:
    """A copy of its own adds to the module's size, so it is for short calls and frequent ones."""
    if names.is_guest(api):
        return "enter_getter" if guest.is_getter(api, function, how) else "guest.enter"
    only_asks = (
        not how.role
        and any(field.returned for field in how.fields)
        and all(field.shape in ("VALUE", "CELL") for field in how.fields)
    )
    short = function.traits.never_blocks or only_asks
    return "cup_enter_own_copy" if short or function.name in api.effects.frequent else "cup_enter"


def runner(api: Api, function: Function, how: Plan) -> str:
    """The function's `run`."""
    if not names.is_guest(api):
        return f"cup_{how.role}" if how.role else "NULL"
    in_session = any(guest.session_traits(api, function, how).values())
    return "run_by_rules" if in_session or guest.has_rules(api, function, how) else "NULL"


def traits(api: Api, function: Function, how: Plan) -> dict[str, bool]:
    ends = how.role in (Role.DESTROY, Role.FREE_PINNED) and function.name not in api.effects.unpins
    return {
        "NEVER_BLOCKS": function.traits.never_blocks,
        "QUERY": function.traits.query,
        "KEEPS": how.keeps,
        "WAITS_FOR_HOST": function.name in api.effects.waits_for_host,
        "SIBLINGS": function.name in api.effects.siblings,
        "PER_THREAD": function.per_thread,
        "DESTROYS": ends or guest.destroys(api, function),
        "SETS_LOCALE": function.name in api.effects.sets_locale,
        "FILLS_ANY": guest.fills(api, function),
        "FOR_NODE": how.role in plan.NODE_ROLES,
        "UNDOES": function.name in api.effects.undone_by.values(),
        "SHARES": how.role in (Role.RETAIN_PRIMARY, Role.END_CAPTURE),
        **guest.session_traits(api, function, how),
    }


def entry(api: Api, name: str, function: Function, how: Plan) -> str:
    """`name` is the function's symbol, or a wrapper of it."""
    legacy = api.functions[function.legacy_symbol]
    measured, extents_pointer = extent_table(legacy.symbol, extents.of_function(api, legacy))
    slow, slow_pointer = slow_test(api, legacy)
    callee, before = name, ""
    if name != function.symbol:
        callee = f"cup_{name}"
        before = f"{api.status.name} {callee}({function.c_params});\n"
    elif not function.per_thread:
        before = field_table(name, how.fields) + measured + slow
    arguments = ", ".join(argument(i, param) for i, param in enumerate(function.params))
    call = f"{callee}({arguments})"
    if function.result != api.status:
        call = f"(*(const char **)c[{len(function.params)}].pointer = {call}, 0)"
    library = "guest.library" if names.is_guest(api) else "cup_driver"
    return (
        f"{before}CUP_ENTRY({name}, {way_in(api, function, how)}, {call})\n"
        f'const cup_function cup_function_{name} = {{.name = "{function.name}",\n'
        f"    .library = &{library}, .run = {runner(api, function, how)},\n"
        f"    {companions(api, function, how)},\n"
        f"    .is_plain = {PLAIN_WHEN.get(how.role, 'NULL')}, .is_slow = {slow_pointer},\n"
        f"    .fields = fields_{legacy.symbol}, .extents = {extents_pointer}, "
        f".count = {len(how.fields)}, .required = {how.required}, .arity = {len(how.arguments)},\n"
        f"    {field_sets(how)},\n"
        f"    .filled = {how.filled}, .owner = {how.owner}, .stream = {how.stream},\n"
        f"    .measured = {how.measured}, .traits = {flags(traits(api, function, how))},\n"
        f"    .invoke = invoke_{name}, .state = &state_{name},\n"
        f'    .method = CUP_METHOD({name}, "{function.symbol}",\n'
        f"        {ctext.string(doc(api, function, how))})}};\n"
    )


def companions(api: Api, function: Function, how: Plan) -> str:
    """The functions that the binding calls on this one's behalf."""
    rules = [param.rule for param in function.params if param.rule]
    undo = plan.undo(api, function, how)
    symbols = {
        "undo": undo and undo.symbol,
        "sized_by": next((rule.sized_by for rule in rules if rule.sized_by), None),
        "log": next((rule.log for rule in rules if rule.log), None),
    }
    found = [f".{name} = &cup_function_{symbol}" for name, symbol in symbols.items() if symbol]
    return ", ".join([*found, f".undo_with = {undo.given if undo else -1}"])


def doc(api: Api, function: Function, how: Plan) -> str:
    """Python reads the signature from its first line."""
    arguments = ", ".join(
        f"{f.name}={how.default(f)}" if how.default(f) else f.name for f in how.arguments
    )
    results = ", ".join(f.name for f in how.fields if f.returned)
    results = "whether it is ready" if function.traits.query else results
    lines = [f"({arguments})", "--", "", f"{function.prototype};", ""]
    if results:
        lines.append(f"Returns {results}.")
    if how.measured >= 0:
        lines.append(f"Without {how.fields[how.measured].name}, an object gives the size.")
    if undo := plan.undo(api, function, how):
        lines.append(f"At the end of a `with` block, {api.functions[undo.symbol].name} is called.")
    lines += [needs(api, function), api.library.ready.manual.format(function.name)]
    return "\n".join(lines)


def needs(api: Api, function: Function) -> str:
    """A function that is dated to the spec's oldest release may go further back."""
    library, release = api.library, api.assured(function)
    text = f"{library.title.removeprefix('a ')} {release_name(release)}"
    if release in library.branches:
        text += f" (branch {library.branches[release]})"
    text = f"In {text} and later" if release == api.toolkits[0] else f"Needs {text} or later"
    if function.dropped:
        text += f"; the header of {release_name(function.dropped)} no longer has it"
    return text + "."
