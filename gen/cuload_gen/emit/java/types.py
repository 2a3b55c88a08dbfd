"""A class for each name of each struct and union, and an interface for each callback."""

from collections.abc import Iterator
from dataclasses import replace

from cuload_gen.c_types import Signature
from cuload_gen.emit.java.syntax import (
    SEGMENT,
    block,
    has_platform_size,
    indent,
    java_type,
    layout_of,
    library_of,
    parameters,
)
from cuload_gen.model import Alias, Api, Callback, Function, Kind, Member, Param, Record

STRUCT = """\
public {name} {{ Checks.holds(segment, LAYOUT); }}

/** A new one, {state}. */
public static {name} allocate(SegmentAllocator allocator) {{
    return new {name}(allocateArray(allocator, 1));
}}

/** A new array, {state}. */
public static MemorySegment allocateArray(SegmentAllocator allocator, long count) {{
    return {allocated};
}}

/** One element of an array. */
public static {name} at(MemorySegment array, long index) {{
    return new {name}(array.asSlice(Math.multiplyExact(index, {size}), {size}));
}}"""


def classes(api: Api) -> dict[str, str]:
    found = {}
    for name, declaration in api.types.items():
        match declaration:
            case Record() if name not in api.anonymous:
                found[name] = struct(api, name, declaration)
            case Alias(target=target) if target.kind is Kind.RECORD:
                found[name] = struct(api, name, api.records[target.base.name])
            case Callback():
                found[name] = callback(api, declaration)
    for function in api.functions.values():
        found |= {each.name: callback(api, each) for each in unnamed_callbacks(function)}
    return found


def unnamed_callbacks(function: Function) -> Iterator[Callback]:
    """Each is called function_parameter, as a nested struct is called Parent_member."""
    for param in function.params:
        if isinstance(signature := param.type.of, Signature):
            numbered = enumerate(signature.params, 1)
            yield Callback(
                name=f"{function.symbol}_{param.name}",
                header=function.header,
                toolkit=function.toolkit,
                result=signature.result,
                params=tuple(replace(p, name=p.name or f"argument{n}") for n, p in numbered),
            )


def struct(api: Api, name: str, record: Record) -> str:
    allocated = "allocator.allocate(LAYOUT, count).fill((byte) 0)"
    state = "zeroed"
    if record.stamp:
        version = hex(api.constants[record.stamp.constant].value)
        allocated = f"Stamps.stamped({allocated}, {record.size}, {version})"
        state += f" but for its {record.stamp.member}"
    if has_pointers(api, record):
        allocated = f"Pointers.allocated(allocator, {allocated})"
    members = [
        f'public static final GroupLayout LAYOUT = {group(api, record)}.withName("{name}");',
        STRUCT.format(name=name, size=record.size, allocated=allocated, state=state),
        *("\n".join(accessors(name, member)) for member in api.fields(record)),
    ]
    return f"/** A view of the C {record.keyword} {{@code {record.name}}} in a segment. */\n" + (
        block(f"public record {name}(MemorySegment segment)", members, "\n\n")
    )


def has_pointers(api: Api, record: Record) -> bool:
    return any(
        has_pointers(api, api.records[member.type.base.name])
        if member.type.kind is Kind.RECORD
        else java_type(member) == SEGMENT and member.type.kind is not Kind.ARRAY
        for member in api.fields(record)
    )


def group(api: Api, record: Record) -> str:
    parts, end = [], 0
    for member in record.members:
        if member.offset > end:
            parts.append(f"MemoryLayout.paddingLayout({member.offset - end})")
        if member.name:
            parts.append(f'{layout(member)}.withName("{member.name}")')
        else:
            parts.append(group(api, api.records[member.type.name]))
        end = max(end, member.offset + member.type.size)
    if record.size > end:
        parts.append(f"MemoryLayout.paddingLayout({record.size - (0 if record.union else end)})")
    inside = indent(",\n".join(parts))
    aligned = f".withByteAlignment({record.align})" if record.over_aligned else ""
    return f"MemoryLayout.{record.keyword}Layout(\n{inside}\n){aligned}"


def layout(member: Member) -> str:
    if member.type.kind is Kind.ARRAY:
        element = layout(replace(member, type=member.type.element))
        return f"MemoryLayout.sequenceLayout({member.type.dims[0]}, {element})"
    return "UnsignedLong.LAYOUT" if has_platform_size(member.type) else layout_of(java_type(member))


def accessors(owner: str, member: Member) -> Iterator[str]:
    java, name = java_type(member), member.name
    yield f"/** {{@code {member.type.declare(name)}}} */"
    if member.type.kind in (Kind.ARRAY, Kind.RECORD):
        part = f"segment.asSlice({member.offset}, {member.type.size})"
        value = part if java == SEGMENT else f"new {java}({part})"
        yield f"public {java} {name}() {{ return {value}; }}"
        if member.type.kind is Kind.RECORD:
            copy = f"Pointers.copy(value.segment(), {part});"
            yield f"public {owner} {name}({java} value) {{ {copy} return this; }}"
        return
    if java == SEGMENT:
        accessor, place = "Pointers", f"segment, {member.offset}"
    elif has_platform_size(member.type):
        accessor, place = "UnsignedLong", f"segment, {member.offset}"
    else:
        accessor, place = "segment", f"{layout(member)}, {member.offset}"
    yield f"public {java} {name}() {{ return {accessor}.get({place}); }}"
    yield f"public {owner} {name}({java} value) {{ {accessor}.set({place}, value); return this; }}"


def callback(api: Api, declaration: Callback) -> str:
    name, result = declaration.name, java_type(Param("", declaration.result))
    layouts = [layout_of(java_type(param)) for param in declaration.params]
    call = f"target.invoke({', '.join(map(received, declaration.params))});"
    caught = ["Callbacks.report(thrown);"]
    if result == "void":
        descriptor = f"ofVoid({', '.join(layouts)})"
    else:
        descriptor, call = f"of({', '.join([layout_of(result), *layouts])})", f"return {call}"
        is_status = declaration.result.base == api.status.base
        caught.append(f"return {library_of(api)}.failedCallback();" if is_status else "return 0;")
    guarded = block("try", [call]) + block(" catch (Throwable thrown)", caught)
    stub = f"return Callbacks.allocate(arena, {name}.class, DESCRIPTOR, ({declaration.c_args}) ->"
    members = [
        f"FunctionDescriptor DESCRIPTOR = FunctionDescriptor.{descriptor};",
        f"{result} invoke({parameters(declaration)});",
        "/** A pointer for the library, which may be passed until the arena ends. */\n"
        + block(
            f"static MemorySegment allocate(Arena arena, {name} target)",
            [block(stub, [guarded]) + ");"],
        ),
    ]
    prototype = f"{declaration.result.declare()} (*{name})({declaration.c_params})"
    return f"/** {{@code {prototype}}} */\n@FunctionalInterface\n" + block(
        f"public interface {name}", members, "\n\n"
    )


def received(param: Param) -> str:
    if java_type(param) != SEGMENT:
        return param.name
    length = param.rule.length if param.rule else None
    return f"Callbacks.sized({param.name}, {length.sibling if length else param.type.pointee.size})"
