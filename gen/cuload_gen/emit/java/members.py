"""The class Members. Each struct with pointers has a method that passes them to a Call. A node's
parameters have a second one, which copies the driver's arrays through a ReadBack."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from cuload_gen.effects import Extent, Role, Thing
from cuload_gen.emit.java.segments import is_written
from cuload_gen.emit.java.syntax import SEGMENT, block, class_of, java_type, layout_of, unsigned
from cuload_gen.meaning import Direction, Rule, Shape
from cuload_gen.model import Api, Kind, Member, Param, Record

# The members that a name can stand for: those of one struct, and of the structs around it.
Siblings = Mapping[str, Member]
# The lines for one member that is no struct, given its path.
Visitor = Callable[[Api, str, Member, Extent | None, Siblings], Iterator[str]]


def classes(api: Api) -> dict[str, str]:
    methods = [
        block(f"static void {name}(Call call, MemorySegment struct)", lines)
        for name, record in api.records.items()
        if not record.nested and (lines := steps(api, record))
    ]
    getters = (f for f in api.functions.values() if api.effects.roles.get(f.name) is Role.GET_NODE)
    for name in sorted({getter.params[-1].type.base.name for getter in getters} & set(api.records)):
        if lines := read_back_steps(api, api.records[name]):
            methods.append(
                block(f"static void {name}(ReadBack copies, MemorySegment struct)", lines)
            )
    own = class_of(api, "Members")
    text = block(f"final class {own}", [f"private {own}() {{}}", *methods], "\n\n")
    return {own: text} if methods else {}


def points_at_pointers(api: Api, slot: Param | Member) -> bool:
    """Whether the library reads a struct here, and follows what is in it."""
    if slot.type.base.kind is not Kind.RECORD or slot.type.pointers != 1:
        return False
    return bool(slot.rule and slot.rule.reads and steps(api, api.records[slot.type.base.name]))


def steps(api: Api, record: Record) -> list[str]:
    return list(walk(api, record, given, record.name, 0, {}))


def read_back_steps(api: Api, record: Record) -> list[str]:
    return list(walk(api, record, read_back, record.name, 0, {}))


def rules(api: Api, record: Record) -> Iterator[Rule]:
    """Those of its members, however deep."""
    for member in api.fields(record):
        if member.type.kind is Kind.RECORD:
            yield from rules(api, api.records[member.type.base.name])
        elif member.rule:
            yield member.rule


def keeps(api: Api, record: Record) -> bool:
    """Whether the driver may use something that the struct points at after a call."""
    return any(rule.kept or rule.shape is Shape.CALLBACK for rule in rules(api, record))


def has_kernel_params(api: Api, record: Record) -> bool:
    return any(rule.shape is Shape.KERNEL_PARAMS for rule in rules(api, record))


def walk(
    api: Api, record: Record, visit: Visitor, path: str, start: int, outer: Siblings
) -> Iterator[str]:
    members = [replace(member, offset=start + member.offset) for member in api.fields(record)]
    siblings = {**outer, **{member.name: member for member in members}}
    extents = {extent.pointer: extent for extent in api.effects.extents.get(record.name, ())}
    for member in members:
        what, when = f"{path}.{member.name}", member.arm
        if member.type.kind is Kind.RECORD:
            inner = api.records[member.type.base.name]
            lines = list(walk(api, inner, visit, what, member.offset, siblings))
        else:
            is_bytes = member.rule and member.rule.shape is Shape.BYTES
            extent = extents.get(member.name) if is_bytes else None
            when += extent.when if extent else ()
            lines = list(visit(api, what, member, extent, siblings))
        if lines and when:
            tests = (f"{read(siblings[name])} == {api.enumerators[to].value}" for name, to in when)
            yield block(f"if ({' && '.join(tests)})", lines)
        else:
            yield from lines


def pointer_rule(member: Member) -> Rule | None:
    is_pointer = java_type(member) == SEGMENT and member.type.kind is not Kind.ARRAY
    return member.rule if is_pointer else None


def given(
    api: Api, what: str, member: Member, extent: Extent | None, siblings: Siblings
) -> Iterator[str]:
    if member.type.kind is Kind.HANDLE and api.effects.things.get(member.type.name) is Thing.GRAPH:
        yield f"call.child = {read(member)};"
    elif rule := pointer_rule(member):
        yield from pointer(api, what, member, rule, extent, siblings)


def read_back(
    api: Api, _: str, member: Member, extent: Extent | None, siblings: Siblings
) -> Iterator[str]:
    rule, place = pointer_rule(member), f"struct, {member.offset}"
    if rule and rule.shape is Shape.KERNEL_PARAMS:
        yield f"copies.kernelParams({place}, {kernel(api, siblings)});"
    elif rule and rule.shape is Shape.ARRAY and rule.direction is Direction.IN:
        count = elements(rule, extent, siblings)
        yield f"copies.array({place}, {count}, {member.type.pointee.size});"


def kernel(api: Api, siblings: Siblings) -> str:
    things = api.effects.things
    handles = [read(m) for m in siblings.values() if things.get(m.type.name) is Thing.KERNEL]
    return handles[0] if len(handles) == 1 else f"Kernels.either({', '.join(handles)})"


def pointer(
    api: Api, what: str, member: Member, rule: Rule, extent: Extent | None, siblings: Siblings
) -> Iterator[str]:
    target = f"Pointers.get(struct, {member.offset})"
    subject, count = f'"{what}", {target}', elements(rule, extent, siblings)
    match rule.shape:
        case Shape.CALLBACK:
            yield f"call.keepsCallback({subject});"
        case Shape.STRING:
            yield f"call.readsString({subject});"
        case Shape.KERNEL_EXTRA:
            yield f"Kernels.checkExtra(call, {subject});"
        case Shape.KERNEL_PARAMS:
            place = f"struct, {member.offset}"
            yield f'Kernels.checkMember(call, "{what}", {kernel(api, siblings)}, {place});'
        case _ if is_set_by_library(rule):
            if api.effects.things.get(member.type.name) is Thing.GRAPH:
                yield f"Graphs.makesBodies(call, struct, {member.offset}, {count});"
        case _:
            size = max(member.type.pointee.size, 1)
            verb = "writes" if is_written(rule) else "reads"
            yield f"call.{verb}({subject}, {count}, {size});"
            if rule.kept:
                yield f"call.keeps({subject});"
            if rule.shape is Shape.ARRAY and points_at_pointers(api, member):
                loop = f"for (long i = 0; !Pointers.isBare({target}) && i < {count}; i++)"
                yield block(loop, [f"{member.type.base.name}(call, {target}.asSlice(i * {size}));"])


def is_set_by_library(rule: Rule) -> bool:
    """Whether the pointer itself is the output, and not what it points at."""
    is_output_array = rule.shape is Shape.ARRAY and rule.direction is Direction.OUT
    return rule.shape is Shape.DRIVER_STRING or (is_output_array and not rule.too_small)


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
