"""Members.java: for each struct that points at anything, a method that tells a Call of it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from cuload_gen.effects import Extent
from cuload_gen.emit.java.syntax import SEGMENT, block, java_type, layout_of, unsigned
from cuload_gen.meaning import Direction, Rule, Shape
from cuload_gen.model import Api, Kind, Member, Record

GRAPH = "CUgraph"
# The members that a name can stand for: those of one struct, and of the structs around it.
Siblings = Mapping[str, Member]


def classes(api: Api) -> dict[str, str]:
    methods = [
        block(f"static void {name}(Call call, MemorySegment struct)", lines)
        for name, record in api.records.items()
        if not record.nested and (lines := steps(api, record))
    ]
    return {"Members": block("final class Members", ["private Members() {}", *methods], "\n\n")}


def steps(api: Api, record: Record) -> list[str]:
    return list(walk(api, record, record.name, 0, {}))


def keeps(api: Api, record: Record) -> bool:
    """Whether the driver may use something that the struct points at after a call."""
    return any(
        keeps(api, api.records[member.type.base.name])
        if member.type.kind is Kind.RECORD
        else member.rule and (member.rule.kept or member.rule.shape is Shape.CALLBACK)
        for member in api.fields(record)
    )


def walk(api: Api, record: Record, path: str, start: int, outer: Siblings) -> Iterator[str]:
    members = [replace(member, offset=start + member.offset) for member in api.fields(record)]
    siblings = {**outer, **{member.name: member for member in members}}
    extents = {extent.pointer: extent for extent in api.effects.extents.get(record.name, ())}
    for member in members:
        what, when = f"{path}.{member.name}", member.arm
        if member.type.kind is Kind.RECORD:
            inner = api.records[member.type.base.name]
            lines = list(walk(api, inner, what, member.offset, siblings))
        elif member.type.kind is Kind.HANDLE and member.type.name == GRAPH:
            lines = [f"Graphs.embeds(call, {read(member)});"]
        elif member.rule and java_type(member) == SEGMENT and member.type.kind is not Kind.ARRAY:
            extent = extents.get(member.name) if member.rule.shape is Shape.BYTES else None
            when += extent.when if extent else ()
            lines = list(pointer(what, member, member.rule, extent, siblings))
        else:
            lines = []
        if lines and when:
            tests = (f"{read(siblings[name])} == {api.enumerators[to].value}" for name, to in when)
            yield block(f"if ({' && '.join(tests)})", lines)
        else:
            yield from lines


def pointer(
    what: str, member: Member, rule: Rule, extent: Extent | None, siblings: Siblings
) -> Iterator[str]:
    subject = f'"{what}", Pointers.get(struct, {member.offset})'
    if rule.shape is Shape.CALLBACK:
        yield f"call.keepsCallback({subject});"
        return
    if rule.shape is Shape.KERNEL_EXTRA:
        yield f"call.readsLaunchExtra({subject});"
        return
    count = elements(rule, extent, siblings)
    if (
        rule.shape is Shape.ARRAY and rule.direction is Direction.OUT
    ):  # The driver sets the pointer.
        if member.type.name == GRAPH:
            yield f"Graphs.makesBodies(call, struct, {member.offset}, {count});"
        return
    verb = "writes" if rule.direction is Direction.OUT else "reads"
    yield f"call.{verb}({subject}, {count}, {max(member.type.pointee.size, 1)});"
    if rule.kept:
        yield f"call.keeps({subject});"


def elements(rule: Rule, extent: Extent | None, siblings: Siblings) -> str:
    def value(name: str, absent: int = 0) -> str:
        return unsigned(java_type(siblings[name]), read(siblings[name])) if name else str(absent)

    if extent:
        start = [value(name) for name in (extent.x, extent.y, extent.z, extent.pitch, extent.rows)]
        size = [value(name, 1) for name in (extent.width, extent.height, extent.depth)]
        return f"Extents.ofCopy({', '.join(start + size)})"
    if rule.length:
        return value(rule.length.sibling or "", rule.length.constant or 0)
    return "1" if rule.shape is Shape.ONE else "0"


def read(member: Member) -> str:
    return f"struct.get({layout_of(java_type(member))}_UNALIGNED, {member.offset})"
