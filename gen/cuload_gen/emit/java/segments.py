"""The checks that each segment of a call holds what the library reads or writes there."""

from collections.abc import Iterator

from cuload_gen import places
from cuload_gen.emit.java import critical
from cuload_gen.emit.java.syntax import (
    SEGMENT,
    java_type,
    length,
    padded,
    size_of,
)
from cuload_gen.meaning import Count, Direction, Rule, Shape
from cuload_gen.model import Api, Function, Param

SCANS = {
    Shape.STRING: "Checks.string",
    Shape.IMAGE: "Sources.checkImage",
    Shape.KERNEL_EXTRA: "Kernels.checkExtra",
}
SINGLE = (Shape.ONE, Shape.DRIVER_STRING, Shape.DRIVER_ARRAY)


def checks(api: Api, function: Function) -> Iterator[str]:
    ruled = [(p, p.rule) for p in function.params if p.rule and java_type(p) == SEGMENT]
    # A length that is read from a segment comes after the check of that segment.
    ruled.sort(key=lambda pair: bool(pair[1].length and pair[1].length.indirect))
    for param, rule in ruled:
        subject = f'"{function.symbol}: {param.name}", {param.name}'
        if rule.shape in SCANS:
            yield f"{SCANS[rule.shape]}({subject});"
        elif rule.sized_by:
            yield from sized(api, function, param, subject)
        else:
            verb = "writes" if is_written(rule) else "reads"
            yield f"Checks.{verb}({subject}, {extent(api, function, param, rule, subject)});"
    for param in function.params:
        yield from bounded(api, function, param)


def bounded(api: Api, function: Function, param: Param) -> Iterator[str]:
    if param.rule and not param.rule.reads:
        return
    struct = param.name if java_type(param) == SEGMENT else f"{param.name}.segment()"
    subject = f"{function.symbol}: {param.name}"
    if param.type.base.name in api.effects.tails:
        yield f'Checks.tail("{subject}", {struct}, {param.type.pointee.size});'
    for bound in api.effects.bounds.get(param.type.base.name, ()):
        yield f'Checks.bounded("{subject}.{bound.path}", {struct}, {bound.offset}, {bound.most});'


def sized(api: Api, function: Function, param: Param, subject: str) -> Iterator[str]:
    """If the library does not tell the size, that failure is the call's."""
    assert param.rule
    assert param.rule.sized_by
    sizer = api.functions[param.rule.sized_by]
    words = ["needed.address()" if each is param else each.name for each in function.params]
    size = sizer.params[function.params.index(param)].type.pointee
    needed, entry = f"Checks.count(needed, {size_of(size)})", f"{sizer.symbol}.ENTRY"
    yield "MemorySegment needed = Scratch.words();"
    ask = f"{entry}.{critical.method(api, sizer)}({padded(words)})"
    yield f"int told = {entry}.result({ask});"
    yield "if (told != Library.SUCCESS) return told;"
    if param.rule.shape is Shape.TEXT:
        yield f"if (!Checks.receivesText({subject}, {needed})) return Library.SUCCESS;"
    else:
        yield f"Checks.writes({subject}, {needed}, {size_of(param.type.pointee)});"


def extent(api: Api, function: Function, param: Param, rule: Rule, subject: str) -> str:
    """A number of elements, and the size of each."""
    size = size_of(param.type.pointee)
    if rule.stamp and len(sizes := sizes_by_version(api, param)) > 1:
        return f"{switch(f'Checks.version({subject})', sizes, size)}, 1"
    if rule.shape in SINGLE:
        return f"1, {size}"
    if untold_count(function, rule):
        return f"0, {size}"
    if rule.length:
        in_bytes = rule.length.in_bytes or rule.shape is Shape.BYTES
        return f"{length(rule.length)}, {1 if in_bytes else size}"
    if rule.quotient:
        return f"Checks.pieces({', '.join(rule.quotient)}), {size}"
    if rule.shape is Shape.ATTRIBUTE:
        sizes = {
            api.enumerators[v.enumerator].value: api.type_named(v.type).size for v in rule.variants
        }
        return f"{switch(str(rule.selector), sizes, '0')}, {size}"
    # Bytes that are declared as a struct begin with one.
    return f"1, {size}" if param.type.base.name in api.records else f"0, {size}"


def is_written(rule: Rule) -> bool:
    """Whether the segment itself must be writable."""
    pinned = rule.shape is Shape.BYTES and rule.direction is Direction.INOUT  # perhaps read-only
    return rule.writes and not pinned and rule.shape is not Shape.ATTRIBUTES


def is_source(api: Api, function: Function, param: Param) -> bool:
    """Whether it may be text from a file."""
    is_image = bool(param.rule and param.rule.shape is Shape.IMAGE)
    return is_image or f"{function.name}_{param.name}" in api.effects.sources


def untold_count(function: Function, rule: Rule) -> Count | None:
    """The array's length, if the library only writes that, and fills up to `room` elements."""
    if not (rule.room and rule.length and rule.length.count):
        return None
    meaning = function.params[rule.length.count.position].rule
    return rule.length.count if meaning and not meaning.reads else None


def sizes_by_version(api: Api, param: Param) -> dict[int, int]:
    """A function takes each version of its struct, and tells them apart by their stamps."""
    family = places.names_of(api.records[param.type.base.name])[0]
    return {
        api.constants[record.stamp.constant].value: record.size
        for record in api.records.values()
        if record.stamp and places.names_of(record)[0] == family
    }


def switch(selector: str, sizes: dict[int, int], otherwise: str) -> str:
    cases = "".join(f" case {value} -> {size};" for value, size in sizes.items())
    return f"switch ({selector}) {{{cases} default -> {otherwise}; }}"
