"""What tables.c has for a library beside the driver: see src/libraries/ of the binding."""

from collections.abc import Iterator, Sequence

from cuload_gen import ctext
from cuload_gen.emit.python import names
from cuload_gen.emit.python.plan import Field, Plan, Slot
from cuload_gen.emit.python.type_tables import is_destroyed, label, listing
from cuload_gen.meaning import Rule
from cuload_gen.model import Api, Base, Function, Kind

GETTER_ROOM = 256  # as in getter.h


def opening(api: Api) -> str:
    library = api.library
    text = f"{library.status.texts[0]}(code)" if library.status.texts else '""'
    return f"""\
#define CUP_CONSTANT_TABLES
#include "base/base.h"

#define {library.own("CULOAD_EVERY_SYMBOL")}
#include "{library.stem}.h"

#define CUP_OWN(name) {library.stem}_##name
#define CUP_STATUS_TYPE {label(api.status.base)}
#define CUP_STATUS_TEXT(code) {text}
#include "libraries/guest.h\""""


def closing(api: Api) -> str:
    module, moving = names.module(api), names.moving_constants(api)
    askers = "".join(f"static long long ask_{n}(void) {{\n    return {n};\n}}\n" for n in moving)
    rows = (("", f'"{name}", ask_{name}') for name in moving)
    too_small = {rule.too_small for f in api.functions.values() for rule in _rules(api, f.params)}
    return f"""\
{askers}static {listing("cup_moving_constant moving", rows)}

static cup_guest guest = {{
    .library = {{.types = cup_types, .type_names = cup_type_names,
        .function_names = cup_function_names, .constants = cup_constants,
        .too_small = {next(filter(None, too_small), 0)},
        .unsupported = {next(iter(api.effects.unsupported), 0)}}},
    .session = {{{_session(api)}}},
    .module = "{module}", .error_name = "{module}.{names.error(api)}",
    .unsupported_name = "{module}.{names.UNSUPPORTED_ERROR}", .moving = moving}};

PyMODINIT_FUNC PyInit__{api.library.name}(void) {{
    return define_module("cuload._{api.library.name}");
}}"""


def _session(api: Api) -> str:
    """The functions with which the binding itself opens and closes the library."""
    if not api.effects.closes:
        return "0"
    bare = {f.name for f in api.functions.values() if not f.params}
    (opener,), (closer,) = bare & api.effects.opens, bare & api.effects.closes
    (not_open,) = (code.name for code in api.codes if code.name.endswith("_UNINITIALIZED"))
    return (
        f".open = &cup_function_{names.bound(api, opener)}, "
        f".close = &cup_function_{names.bound(api, closer)}, .not_open = {not_open}"
    )


def _has_handle(api: Api, base: Base) -> bool:
    members = api.fields(api.records[base.name]) if base.name in api.records else ()
    return base.kind is Kind.HANDLE or any(_has_handle(api, m.type.base) for m in members)


def session_traits(api: Api, function: Function, how: Plan) -> dict[str, bool]:
    """See session.c."""
    outputs = (f.base for f in how.fields if f.returned and not f.reads)
    return {
        "OPENS": function.name in api.effects.opens,
        "CLOSES": function.name in api.effects.closes,
        "NEEDS_OPEN": bool(api.effects.closes) and any(_has_handle(api, b) for b in outputs),
    }


def loader(api: Api) -> str:
    """The library's own pair, with a place for the folders that Python knows."""
    return api.library.own(f"""\
{ctext.BANNER}const char *cup_first_folders = "";
#define CUL_FIRST_FOLDERS cup_first_folders
#include "cuload.c"
""")


def _rules(api: Api, slots: Sequence[Slot]) -> Iterator[Rule]:
    """With those of the structs that they point at."""
    for slot in slots:
        if slot.rule:
            yield slot.rule
            if slot.rule.reads and slot.type.base.name in api.records:
                yield from _rules(api, api.records[slot.type.base.name].members)


def destroys(api: Api, function: Function) -> bool:
    return names.is_guest(api) and any(rule.destroys for rule in _rules(api, function.params))


def fills(api: Api, function: Function) -> bool:
    return names.is_guest(api) and any(rule.too_small for rule in _rules(api, function.params))


def has_rules(api: Api, function: Function, how: Plan) -> bool:
    """Whether a call needs more than its arguments passed and its outputs read."""
    return any(field.base.name in api.effects.unlocked for field in how.fields) or any(
        rule.destroys or rule.too_small or rule.sized_by or rule.log or rule.explains
        for rule in _rules(api, function.params)
    )


def is_getter(api: Api, function: Function, how: Plan) -> bool:
    """Whether it can take the short way of getter.h."""

    def is_simple(field: Field) -> bool:
        if field.shape == "VALUE":
            handle = field.base.kind is Kind.HANDLE and not is_destroyed(api, field.base.name)
            return handle or field.base.kind in (Kind.INTEGER, Kind.ENUM)
        size = field.extent if field.shape == "TEXT" else field.base.size
        fits = field.shape in ("CELL", "ONE", "TEXT") and 0 < size <= GETTER_ROOM
        return fits and field.returned and not field.reads

    return (
        function.traits.reads_only
        and not has_rules(api, function, how)
        and any(field.returned for field in how.fields)
        and sum(field.shape in ("ONE", "TEXT") for field in how.fields) <= 1
        and all(map(is_simple, how.fields))
    )
