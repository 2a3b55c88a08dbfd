"""The rows of `cup_extent`: each extent of the model, with offsets in place of its names."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cuload_gen.effects import SIZES, Extent
from cuload_gen.emit.python.plan import WORD
from cuload_gen.model import Api, Function, Kind, Member, Param, Record


class Place(NamedTuple):
    offset: int
    slot: Param | Member

    @property
    def operand(self) -> str:
        return f"{{{self.offset}, {self.slot.type.size}}}"


def of_function(api: Api, function: Function) -> list[str]:
    places = {param.name: Place(WORD * i, param) for i, param in enumerate(function.params)}
    return [_row(each, "", places) for each in api.effects.extents.get(function.symbol, ())]


def of_record(api: Api, record: Record) -> list[str]:
    """With those of the structs in it, so that one pass checks them all."""
    places = dict(_places(api, record, "", 0))
    return [_row(extent, path, places, arms) for extent, path, arms in _within(api, record, "")]


def _places(api: Api, record: Record, path: str, offset: int) -> Iterator[tuple[str, Place]]:
    for member in api.fields(record):
        yield path + member.name, Place(offset + member.offset, member)
        if member.type.kind is Kind.RECORD:
            inner = api.records[member.type.base.name]
            yield from _places(api, inner, f"{path}{member.name}.", offset + member.offset)


_Conditions = tuple[tuple[str, str], ...]


def _within(api: Api, record: Record, path: str) -> Iterator[tuple[Extent, str, _Conditions]]:
    """Each extent, the path of its struct, and when the arms of unions on the way are in use."""
    for extent in api.effects.extents.get(record.name, ()):
        yield extent, path, ()
    for member in api.fields(record):
        if member.type.kind is Kind.RECORD:
            arm = tuple((path + selector, value) for selector, value in member.arm)
            inner = api.records[member.type.base.name]
            for extent, inner_path, arms in _within(api, inner, f"{path}{member.name}."):
                yield extent, inner_path, arm + arms


def _row(extent: Extent, path: str, places: Mapping[str, Place], arms: _Conditions = ()) -> str:
    pointer = places[path + extent.pointer]
    parts = [f'.name = "{path}{extent.pointer}"', f".offset = {pointer.offset}"]
    parts += [f".unit = {extent.unit}"]
    parts += [f".{name} = true" for name in ("writes", "unmeasured") if getattr(extent, name)]
    for name in SIZES:
        if getattr(extent, name):
            parts.append(f".{name} = {places[path + getattr(extent, name)].operand}")
    length = pointer.slot.rule.length if pointer.slot.rule else None
    if length and length.sibling:
        parts.append(f".each = true, .count = {places[path + length.sibling].operand}")
    conditions = [*arms, *((path + selector, value) for selector, value in extent.when)]
    if conditions:
        listed = ", ".join(f"{{{places[name].offset}, {value}}}" for name, value in conditions)
        parts.append(f".conditions = {len(conditions)}, .arms = {len(arms)}, .when = {{{listed}}}")
    return ", ".join(parts)
