"""From the whole API to the part that one program needs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from cuload_gen.model import BUILTINS, Alias, Api, Callback, Function, Member, Param, Record


def cut(api: Api, names: set[str], symbols: set[str]) -> Api:
    """Keeps `names`, as a source file writes them, and the exact `symbols`.

    A plain name keeps what it binds to in every major version and stream mode, so that the result
    takes the same compiler flags as the whole.
    """
    # The loader's table must not be empty on any platform.
    names = names | {api.library.recognise.symbol}
    names |= {api.wrappers[name].name for name in names & api.wrappers.keys()}
    if (names | symbols) & api.describers:
        names |= api.describers
    pointers = names | {t for n in names for t in api.pointer_aliases.get(n, {}).values()}
    symbols = symbols | {s for s, f in api.functions.items() if f.pointer_type in pointers}
    symbols |= (names - api.names.keys()) & api.functions.keys()
    bound = {name: views for name, views in api.names.items() if name in names}
    symbols |= {binding.symbol for views in bound.values() for binding in views.values()}
    functions = {symbol: f for symbol, f in api.functions.items() if symbol in symbols}

    types = kept_types(api, names, functions.values())
    enumerators = {
        value.name for name in types & api.enums.keys() for value in api.enums[name].values
    }
    pointer_types = {function.pointer_type for function in functions.values()}
    return replace(
        api,
        functions=functions,
        names=bound,
        types={name: each for name, each in api.types.items() if name in types},
        constants={
            name: each
            for name, each in api.constants.items()
            if (each.type.name in types or each.type.name in BUILTINS)
            and (each.enumerator in enumerators or not each.enumerator)
        },
        pointer_aliases={
            alias: targets
            for alias, targets in api.pointer_aliases.items()
            if pointer_types.issuperset(targets.values())
        },
    )


def names_for(api: Api, symbols: set[str]) -> set[str]:
    """The names by which a source file may have reached these symbols."""
    return {
        name for name, views in api.names.items() if symbols & {b.symbol for b in views.values()}
    }


def kept_types(api: Api, names: set[str], functions: Iterable[Function]) -> set[str]:
    wanted = {api.library.status.type, *untyped_enums(api), *(names & api.types.keys())}
    wanted |= {name for function in functions for name in types_of(function.params)}
    for name in names & api.constants.keys():
        wanted.add(api.constants[name].type.name)
        names = names | {api.constants[name].enumerator}
    wanted |= {n for n, enum in api.enums.items() if any(v.name in names for v in enum.values)}
    wanted |= {n for n, each in api.types.items() if getattr(each, "tag", "") in names - {""}}

    kept: set[str] = set()
    while wanted := (wanted & api.types.keys()) - kept:
        kept |= {each.name for each in api.needed_types(wanted)}
        wanted = {n for r in kept & api.records.keys() for n in types_of(api.records[r].members)}
        # Programs write CUDA_KERNEL_NODE_PARAMS where prototypes have one of its versions.
        wanted |= {
            name
            for name, alias in api.types.items()
            if isinstance(alias, Alias) and any(alias.target_at(m).name in kept for m in api.majors)
        }
    return kept


def types_of(places: Iterable[Param | Member]) -> Iterator[str]:
    """The declared types, and those that the rules find behind a `void *`."""
    for place in places:
        yield place.type.name
        yield from (variant.type for variant in (place.rule.variants if place.rule else ()))


def untyped_enums(api: Api) -> set[str]:
    """The enums whose values travel as plain integers: no prototype tells who needs them."""
    places: list[Param | Member] = [p for f in api.functions.values() for p in f.params]
    for each in api.types.values():
        places += each.members if isinstance(each, Record) else []
        places += each.params if isinstance(each, Callback) else []
    typed = {place.type.base.name for place in places}
    return {name for name in api.enums if name not in typed or name.lower().endswith("flags")}
