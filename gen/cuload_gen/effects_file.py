"""Reads spec/effects.toml into the model. effects.py defines each word."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, get_origin, get_type_hints

from cuload_gen import places
from cuload_gen.effects import SIZES, Bound, Effects, Extent, Role, Thing
from cuload_gen.model import Api, Function, Kind, Member, Record, Type
from cuload_gen.rules_file import Fault, Source, choice, expect, strings

# The file has a key for each field of `Effects`: a list for a set, and a table for a mapping.
KEYS: dict[str, type] = {
    name: list if get_origin(hint) is frozenset else dict
    for name, hint in get_type_hints(Effects).items()
}
COUNT_SIZE = 4  # of the counts in `Effects.bounds` and `Effects.tails`
TAIL_SIZE = 4  # how much of its tail a struct declares


def apply(api: Api, path: Path) -> Api:
    source = Source(path, KEYS)
    functions = sorted({function.name for function in api.functions.values()})
    parameters = [f"{f.symbol}_{param.name}" for f in api.functions.values() for param in f.params]

    def listed(key: str, names: Iterable[str]) -> frozenset[str]:
        with source.blame("", key):
            return frozenset(_matching(source.toml.get(key, []), names))

    def by_function(table: str, allowed: Iterable[str]) -> dict[str, str]:
        """A later entry overrides an earlier one."""
        chosen: dict[str, str] = {}
        for key, patterns in source.toml.get(table, {}).items():
            with source.blame(table, key):
                if key not in allowed:
                    raise Fault("the spec has no such name")
                chosen |= dict.fromkeys(_matching(patterns, functions), key)
        return chosen

    for key in source.toml.get("roles", {}):
        with source.blame("roles", key):
            choice(Role, key)
    effects = Effects(
        roles={name: Role(role) for name, role in by_function("roles", list(Role)).items()},
        owners=by_function("owners", [*api.types, "void *"]),
        read_only_flags=by_function("read_only_flags", [*api.constants, *api.enumerators]),
        extents=_extents(api, source),
        siblings=listed("siblings", functions),
        unpins=listed("unpins", functions),
        frequent=listed("frequent", functions),
        waits_for_host=listed("waits_for_host", functions),
        used_by_graphs=listed("used_by_graphs", api.types),
        streams=listed("streams", api.types),
        unlocked=listed("unlocked", api.types),
        slow=listed("slow", api.enumerators),
        things=_things(api, source),
        makes_current=listed("makes_current", functions),
        removes_edges=listed("removes_edges", functions),
        undone_by=by_function("undone_by", functions),
        cancelling=listed("cancelling", parameters),
        sets_locale=listed("sets_locale", functions),
        statuses=_statuses(api, source),
        bounds=_bounds(api, source),
        sources=listed("sources", parameters),
        code_files=listed("code_files", parameters),
        tails=listed("tails", filter(partial(_has_tail, api), api.records)),
        opens=listed("opens", functions),
        closes=listed("closes", functions),
        unsupported=listed("unsupported", [code.name for code in api.codes]),
    )
    _check_coverage(api, effects, source)
    return replace(api, effects=effects)


def _matching(patterns: Any, names: Iterable[str]) -> list[str]:
    return [name for pattern in strings(patterns) for name in places.matching(pattern, names)]


def _member(api: Api, owner: str, path: str) -> Member:
    name, _, rest = path.partition(".")
    members = api.fields(api.records[owner]) if owner in api.records else ()
    found = next((member for member in members if member.name == name), None)
    if not found:
        raise Fault(f"the spec has no {owner}.{name}")
    return _member(api, found.type.base.name, rest) if rest else found


def _has_tail(api: Api, name: str) -> bool:
    """Whether a struct ends as `Effects.tails` says."""
    record = api.records[name]
    from_end = [(record.size - member.offset, member.type.kind) for member in record.members[-2:]]
    return from_end == [(COUNT_SIZE + TAIL_SIZE, Kind.INTEGER), (TAIL_SIZE, Kind.ARRAY)]


def _bounds(api: Api, source: Source) -> dict[str, tuple[Bound, ...]]:
    lengths = {}
    for key, path in source.toml.get("bounds", {}).items():
        with source.blame("bounds", key):
            owner, _, name = key.partition(".")
            count = _member(api, owner, name).type
            array = _member(api, owner, expect(path, str)).type
            if (count.kind, count.size, array.kind) != (Kind.INTEGER, COUNT_SIZE, Kind.ARRAY):
                raise Fault(f"expected a count of {COUNT_SIZE} bytes, and an array")
            lengths[key] = array.dims[0]

    def within(name: str, path: str, start: int) -> Iterator[Bound]:
        for member in api.fields(api.records[name]):
            if most := lengths.get(f"{name}.{member.name}"):
                yield Bound(path + member.name, start + member.offset, most)
            elif member.type.kind is Kind.RECORD:
                inner = member.type.base.name
                yield from within(inner, f"{path}{member.name}.", start + member.offset)

    return {name: found for name in api.records if (found := tuple(within(name, "", 0)))}


def _things(api: Api, source: Source) -> dict[str, Thing]:
    things: dict[str, Thing] = {}
    for key, patterns in source.toml.get("things", {}).items():
        with source.blame("things", key):
            things |= dict.fromkeys(_matching(patterns, api.types), choice(Thing, key))
    return things


def _statuses(api: Api, source: Source) -> dict[str, str]:
    statuses: dict[str, str] = source.toml.get("statuses", {})
    for key, status in statuses.items():
        with source.blame("statuses", key):
            name, _, member = key.partition(".")
            members = api.records[name].members if name in api.records else ()
            slots = {each.name: each.type for each in members}
            if member not in slots or slots.get(expect(status, str)) != api.status:
                raise Fault(f"there is no such member with a status {status!r} beside it")
    return statuses


def _slots(api: Api, owner: Function | Record) -> dict[str, Type]:
    if isinstance(owner, Function):
        return {param.name: param.type for param in owner.params}
    return {reach.path: reach.member.type for reach in places.reachable(api, owner)}


def _extents(api: Api, source: Source) -> dict[str, tuple[Extent, ...]]:
    """A key is `OWNER.POINTER`. For each pointer, the last key that selects it holds."""
    owners: dict[str, list[Function | Record]] = defaultdict(list)
    for function in api.functions.values():
        owners[function.name].append(function)
    for record in api.records.values():
        if not record.nested:
            owners[places.names_of(record)[0]].append(record)

    chosen: dict[str, dict[str, list[Extent]]] = defaultdict(dict)
    for key, value in source.toml.get("extents", {}).items():
        with source.blame("extents", key):
            owner_pattern, _, pointer_pattern = key.partition(".")
            entries = value if isinstance(value, list) else [value]
            selected = False
            for name in places.matching(owner_pattern, owners):
                for owner in owners[name]:
                    slots = _slots(api, owner)
                    for pointer in slots.keys() & places.expand(pointer_pattern):
                        selected = True
                        chosen[places.key_of(owner)][pointer] = [
                            extent
                            for entry in entries
                            for extent in _alternatives(api, pointer, entry, slots)
                        ]
            if not selected:
                raise Fault("matches nothing")
    return {
        owner: tuple(extent for pointer in sorted(found) for extent in found[pointer])
        for owner, found in chosen.items()
    }


def _alternatives(
    api: Api, pointer: str, entry: Any, slots: Mapping[str, Type]
) -> Iterator[Extent]:
    """One extent for each combination of the enumerators that `when` allows."""
    known = [each.name for each in fields(Extent) if each.name != "pointer"]
    for name in expect(entry, dict):
        if name not in known:
            raise Fault(f"unknown field {name!r}; expected {', '.join(known)}")
    when = expect(entry.get("when", {}), dict)
    for path in [*(entry[name] for name in SIZES if name in entry), *when]:
        if expect(path, str) not in slots:
            raise Fault(f"there is no {path!r} beside {pointer}")
    allowed = [places.matching(expect(pattern, str), api.enumerators) for pattern in when.values()]
    for values in itertools.product(*allowed):
        yield Extent(pointer, **(entry | {"when": tuple(zip(when, values, strict=True))}))


def _check_coverage(api: Api, effects: Effects, source: Source) -> None:
    """A new function that puts device memory on a stream must not go unnoticed."""
    for function in api.functions.values():
        if not any(param.type.name in effects.streams for param in function.params):
            continue
        role = effects.roles.get(function.name)
        measured = {extent.pointer for extent in effects.extents.get(function.symbol, ())}
        for param in function.params:
            if param.type.base.kind is not Kind.DEVICE_POINTER or role is Role.FREE_ON_STREAM:
                continue
            if (param.rule is None or param.rule.reads) and not (role and param.name in measured):
                cause = f"{function.symbol}.{param.name} needs a role and an entry here"
                raise source.error("", "extents", cause)
