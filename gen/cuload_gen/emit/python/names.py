"""What a library's module has in Python: its classes, constants and functions, by name."""

import keyword
from dataclasses import replace

from cuload_gen import project
from cuload_gen.c_types import Signature
from cuload_gen.effects import Thing
from cuload_gen.model import ADDRESS, BUILTINS, Alias, Api, Base, Callback, Function, Kind, Type

STRING = Base("char *", Kind.POINTER, 8)
BYTE = Base("byte", Kind.INTEGER, 1)
CHARACTER = Base("character", Kind.INTEGER, 1)


def is_guest(api: Api) -> bool:
    """Whether it is an extension of its own, as bindings/python/src/libraries/libraries.h says."""
    return api.library.name != project.DRIVER


def takes_zero_for_null(api: Api) -> bool:
    """In C, 0 is the default stream. Beside the driver it is more likely the index of a device."""
    return not is_guest(api)


def module(api: Api) -> str:
    return f"cuload.{api.library.name}" if is_guest(api) else "cuload"


def error(api: Api) -> str:
    return f"{api.library.ready.class_name}Error"


UNSUPPORTED_ERROR = "NotSupportedError"


def python_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name


def of_thing(api: Api, thing: Thing) -> list[str]:
    return [name for name, each in api.effects.things.items() if each is thing]


def with_named_callbacks(api: Api) -> Api:
    """A callback that has no typedef gets a class all the same, as FUNCTION_PARAMETER."""
    types, bases = dict(api.types), dict(api.bases)
    for function in api.functions.values():
        for param in function.params:
            if isinstance(signature := param.type.of, Signature):
                name = f"{function.symbol}_{param.name}"
                params = (replace(p, name=f"p{i}") for i, p in enumerate(signature.params))
                bases[name] = Base(name, Kind.CALLBACK, 8)
                types[name] = Callback(
                    name=name,
                    header=function.header,
                    toolkit=function.toolkit,
                    result=signature.result,
                    params=tuple(params),
                )
    return replace(api, types=types, bases=bases)


def value_of(api: Api, type: Type) -> Base:
    """What a value of the type, or each element of it, is to Python."""
    if type.pointers or type.base.kind is Kind.POINTER:
        return ADDRESS
    if type.base.kind is Kind.DEVICE_POINTER:
        if type.base.size < 8:
            return replace(type.base, kind=Kind.INTEGER)
        return replace(type.base, name=api.library.ready.device_pointer)
    if type.dims and type.base.name == "char" and is_guest(api):
        return CHARACTER
    is_byte = type.base.kind is Kind.VOID or (type.base.name.endswith("char") and bool(type.dims))
    return BYTE if is_byte else type.base


def variant_type(api: Api, name: str) -> Base:
    """What `Variant.type` comes to."""
    special = {"void *": ADDRESS, "char *": STRING, "char": BYTE}
    return special.get(name) or base_named(api, name)


def base_named(api: Api, name: str) -> Base:
    """A callback's class is a handle, which holds the address of a native function."""
    base = value_of(api, api.type_named(name))
    return replace(base, kind=Kind.HANDLE) if base.kind is Kind.CALLBACK else base


def constants(api: Api) -> dict[str, Base]:
    """Those that have one value in all releases, with their types."""
    return {name: _type_of(api, name) for name, c in api.constants.items() if not api.moves(c)}


def moving_constants(api: Api) -> list[str]:
    return [name for name, constant in api.constants.items() if api.moves(constant)]


def _type_of(api: Api, name: str) -> Base:
    constant = api.constants[name]
    if constant.enumerator:
        return base_named(api, api.enum_of(constant.enumerator).name)
    if constant.text is not None:
        return STRING
    if constant.type.kind is Kind.HANDLE:
        return constant.type.base
    return BUILTINS["long long" if constant.value < 2**63 else "unsigned long long"]


def classes(api: Api) -> dict[str, Base]:
    """The types that have a class, by its name. An anonymous member has none of its own."""
    named = [name for name, each in api.types.items() if not isinstance(each, Alias)]
    if api.library.ready.device_pointer:
        named.insert(0, api.library.ready.device_pointer)
    return {name: base_named(api, name) for name in named if name not in api.anonymous}


def aliases(api: Api) -> dict[str, Base]:
    """The other names of types, where an integer's is another name for `int`."""
    named = (n for n, each in api.types.items() if isinstance(each, Alias) and not each.foreign)
    pointer = api.library.ready.device_pointer
    return {name: base_named(api, name) for name in named if name != pointer}


def functions(api: Api) -> dict[str, tuple[str, str]]:
    """Each name in Python, with the symbol or wrapper it calls in legacy and in per-thread mode."""
    names = {symbol: (symbol, api.twins.get(symbol, symbol)) for symbol in api.functions}
    revised = {f.name for f in api.functions.values() if f.legacy_symbol != f.name}
    for name, views in api.names.items():
        legacy, per_thread = (views[api.newest_major, mode].expansion for mode in (False, True))
        # The symbol of the oldest ABI is the plain name, which may now stand for a newer one.
        if name in revised and name in api.functions:
            names.setdefault(f"{name}_v1", names[name])
        names[name] = legacy, per_thread
    return dict(sorted(names.items()))


def function_of(api: Api, name: str) -> Function:
    return api.wrappers.get(name) or api.functions[name]


def bound(api: Api, name: str, per_thread: bool = False) -> str:
    """The symbol that a plain name calls."""
    return api.names[name][api.newest_major, per_thread].expansion
