"""How C's types are spelled in Java, and the shape of a source file."""

from collections.abc import Iterable

from cuload_gen import ctext
from cuload_gen.meaning import Length, Shape
from cuload_gen.model import Api, Function, Kind, Member, Param, Prototype, Type

SEGMENT = "MemorySegment"
INTEGERS = {0: "void", 1: "byte", 2: "short", 4: "int", 8: "long"}
FLOATS = {4: "float", 8: "double"}
BOXES = {"byte": "Byte", "short": "Short", "int": "Integer"}
# Pointers that a program passes on and never follows.
NUMBERS = (Shape.ADDRESS, Shape.USER_DATA)
# What the shared signatures of Entry.java have room for.
WORDS = 6
NARROW_WORDS = 4
SEGMENTS = 3


def library_of(api: Api) -> str:
    """Its constant in Library.java."""
    return f"Library.{api.library.name.upper()}"


def class_of(api: Api, job: str) -> str:
    """The library whose pair has no suffix has no prefix here: Calls, beside NvmlCalls."""
    return job if api.library.ready.stem else api.library.ready.class_name + job


def java_type(value: Param | Member) -> str:
    match value.type.kind:
        case Kind.RECORD:
            return value.type.name
        case Kind.FLOAT:
            return FLOATS[value.type.size]
        case Kind.POINTER if value.rule and value.rule.shape in NUMBERS:
            return "long"
        case Kind.POINTER | Kind.CALLBACK | Kind.ARRAY:
            return SEGMENT
    return INTEGERS[value.type.size]


def result_of(function: Function) -> str:
    """A function returns its status, or text that the library owns."""
    return "String" if function.result.pointers else "int"


def has_platform_size(type: Type) -> bool:
    return type.kind is Kind.INTEGER and type.base.name == "unsigned long"


def size_of(type: Type) -> str:
    """As an element of an array, so void has one byte."""
    return "UnsignedLong.SIZE" if has_platform_size(type) else str(max(type.size, 1))


def layout_of(java: str) -> str:
    if java == SEGMENT:
        return "ADDRESS"
    return f"JAVA_{java.upper()}" if java.islower() else f"{java}.LAYOUT"


def parameters(prototype: Prototype) -> str:
    return ", ".join(f"{java_type(param)} {param.name}" for param in prototype.params)


def unsigned(java: str, value: str) -> str:
    """A number of that Java type as a long, with the value that it has in C if it is unsigned."""
    return f"{BOXES[java]}.toUnsignedLong({value})" if java in BOXES else value


def word_at(segment: str) -> str:
    """The handle or address in a segment that has been checked, or 0 for NULL."""
    return f"Checks.count({segment}, Long.BYTES)"


def length(given: Length | None) -> str:
    """Its value, where it is a constant or a parameter gives it."""
    assert given
    if given.count is None:
        return str(given.constant)
    text, type = given.count.name, given.count.type
    if given.indirect:
        text = f"Checks.count({text}, {size_of(type)})"
    elif not type.base.signed:
        text = unsigned(INTEGERS[type.size], text)
    return f"Math.max(0, {text} - {given.less})" if given.less else text


def padded(words: list[str], *held: str) -> str:
    """The arguments for the smallest shared signature with room for these words and segments."""
    width = NARROW_WORDS if len(words) <= NARROW_WORDS and not held else WORDS
    return ", ".join([*words, *["0"] * (width - len(words)), *held])


def indent(text: str) -> str:
    """As textwrap.indent, which takes ten times as long."""
    return "    " + text.replace("\n", "\n    ").replace("\n    \n", "\n\n")


def block(head: str, lines: Iterable[str], gap: str = "\n") -> str:
    return f"{head} {{\n{indent(gap.join(lines))}\n}}"


def source_file(text: str) -> str:
    imports = "import static java.lang.foreign.ValueLayout.*;\n\nimport java.lang.foreign.*;"
    return f"{ctext.BANNER}package cuload;\n\n{imports}\n\n{text}\n"
