"""How C's types are spelled in Java, and the shape of a source file."""

from collections.abc import Iterable

from cuload_gen import ctext
from cuload_gen.meaning import Shape
from cuload_gen.model import Kind, Member, Param, Prototype

SEGMENT = "MemorySegment"
INTEGERS = {0: "void", 1: "byte", 2: "short", 4: "int", 8: "long"}
BOXES = {"byte": "Byte", "short": "Short", "int": "Integer"}
# Pointers that a program passes on and never follows.
NUMBERS = (Shape.ADDRESS, Shape.USER_DATA)


def java_type(value: Param | Member) -> str:
    match value.type.kind:
        case Kind.RECORD:
            return value.type.name
        case Kind.FLOAT:
            return "float" if value.type.size == 4 else "double"
        case Kind.POINTER if value.rule and value.rule.shape in NUMBERS:
            return "long"
        case Kind.POINTER | Kind.CALLBACK | Kind.ARRAY:
            return SEGMENT
    return INTEGERS[value.type.size]


def layout_of(java: str) -> str:
    if java == SEGMENT:
        return "ADDRESS"
    return f"JAVA_{java.upper()}" if java.islower() else f"{java}.LAYOUT"


def parameters(prototype: Prototype) -> str:
    return ", ".join(f"{java_type(param)} {param.name}" for param in prototype.params)


def unsigned(java: str, value: str) -> str:
    """A number of that Java type as a long, with the value that it has in C if it is unsigned."""
    return f"{BOXES[java]}.toUnsignedLong({value})" if java in BOXES else value


def indent(text: str) -> str:
    """As textwrap.indent, which takes ten times as long."""
    return "    " + text.replace("\n", "\n    ").replace("\n    \n", "\n\n")


def block(head: str, lines: Iterable[str], gap: str = "\n") -> str:
    return f"{head} {{\n{indent(gap.join(lines))}\n}}"


def source_file(text: str) -> str:
    imports = "import static java.lang.foreign.ValueLayout.*;\n\nimport java.lang.foreign.*;"
    return f"{ctext.BANNER}package cuload;\n\n{imports}\n\n{text}\n"
