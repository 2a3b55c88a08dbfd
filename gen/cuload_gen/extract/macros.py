"""Macros. libclang lists their definitions; what they come to is asked of the compiler."""

import ast
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field

from clang.cindex import Cursor, CursorKind, Diagnostic

from cuload_gen.extract.unit import MAIN, Unit, header_of, not_understood
from cuload_gen.spec import Json

NOT_A_VALUE = "a macro that is neither an integer nor a string"
TEXT_PROBE = "const char *text_{0} = TEXT({0});"
VALUE_PROBE = "enum : long long {{ value_{0} = (long long)({0}) }}; __auto_type type_{0} = {0};"


@dataclass
class Macros:
    renames: dict[str, str] = field(default_factory=dict)
    types: dict[str, Json] = field(default_factory=dict)
    constants: dict[str, Json] = field(default_factory=dict)


def read(
    unit: Unit, cursors: list[Cursor], callables: Container[str], types: Container[str]
) -> Macros:
    """Sorts out the macros that are still defined after the last header."""
    ready, skipped = unit.library.ready, unit.library.extract.skipped_macros
    definitions = {
        c.spelling: c
        for c in cursors
        if c.spelling != ready.guard and not re.fullmatch(skipped, c.spelling)
    }
    macros, numbers = Macros(), {}
    for name, text in _expansions(unit, definitions).items():
        header = {"header": header_of(definitions[name])}
        if _takes_arguments(definitions[name]):
            raise not_understood(definitions[name], "a macro that takes arguments")
        if text in callables or (ready.pointer_prefix and name.startswith(ready.pointer_prefix)):
            macros.renames[name] = text.replace(" ", "")  # Some have a stray space in the name.
        elif text in types:
            macros.types[name] = header | {"kind": "alias", "target": {"type": text}}
        elif re.fullmatch(r'"[^"\\]*"', text):
            string = {"text": text.strip('"'), "type": "char", "const": True, "pointers": 1}
            macros.constants[name] = header | string
        else:
            numbers[name] = text
    probes = _probe(unit, {name: definitions[name] for name in numbers}, VALUE_PROBE)
    for name, text in numbers.items():
        macros.constants[name] = _number(definitions[name], text, probes)
    return macros


def _expansions(unit: Unit, definitions: Mapping[str, Cursor]) -> dict[str, str]:
    return {
        name.removeprefix("text_"): next(
            ast.literal_eval(inner.spelling)
            for inner in probe.walk_preorder()
            if inner.kind == CursorKind.STRING_LITERAL
        )
        for name, probe in _probe(unit, definitions, TEXT_PROBE).items()
    }


def _number(definition: Cursor, text: str, probes: Mapping[str, Cursor]) -> Json:
    name = definition.spelling
    constant = {"header": header_of(definition), "value": probes[f"value_{name}"].enum_value}
    if text.isidentifier():
        return constant | {"enumerator": text}
    type_ = probes[f"type_{name}"].type.spelling
    if type_ in ("float", "double"):
        raise not_understood(definition, NOT_A_VALUE)
    if type_ in ("unsigned long", "unsigned long long"):
        constant["value"] %= 1 << 64
    return constant | ({"type": "void", "pointers": 1} if type_ == "void *" else {"type": type_})


def _takes_arguments(definition: Cursor) -> bool:
    """Such a macro does not expand in a probe, and would pass for one that names itself."""
    name, *rest = definition.get_tokens()
    return bool(rest) and rest[0].spelling == "(" and rest[0].extent.start == name.extent.end


def _probe(unit: Unit, definitions: Mapping[str, Cursor], probe: str) -> dict[str, Cursor]:
    """Compiles a line of C for each macro, and returns what those lines declare."""
    lines = ["#define QUOTE(...) #__VA_ARGS__", "#define TEXT(x) QUOTE(x)"]
    asked = {}
    for name, definition in definitions.items():
        lines += [f"#ifdef {name}", probe.format(name)]
        line_of_probe = len(unit.headers) + len(lines)  # Each header takes a line before these.
        asked[line_of_probe] = definition
        lines.append("#endif")
    parsed = unit.parse(lines)
    for problem in parsed.diagnostics:
        if problem.severity >= Diagnostic.Error:
            raise not_understood(asked[problem.location.line], NOT_A_VALUE)
    probes = {}
    for cursor in parsed.cursor.get_children():
        if cursor.kind == CursorKind.VAR_DECL:
            probes[cursor.spelling] = cursor
        elif cursor.kind == CursorKind.ENUM_DECL and header_of(cursor) == MAIN:
            probes |= {child.spelling: child for child in cursor.get_children()}
    return probes
