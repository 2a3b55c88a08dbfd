"""Macros. libclang lists their definitions; what they come to is asked of the compiler."""

import re
from dataclasses import dataclass, field

from clang.cindex import Cursor, CursorKind, Diagnostic

from cuload_gen.extract.unit import Unit, header_of, not_understood
from cuload_gen.spec import Json

# Guards and calling conventions, which src/runtime/api.h and the stand-in headers provide.
PLUMBING = re.compile(
    r"__cuda_cuda_h__|CUDA\w*_H|cuda_profiler_H|CUDAAPI|CUDA_CB|CUDA_VERSION"
    r"|CU_UUID_HAS_BEEN_DEFINED|__CUDA_DEPRECATED|__CUDA_API_PER_THREAD_DEFAULT_STREAM"
    r"|(__CUDA_API|__API_TYPEDEF)_PT(DS|SZ)"
)
RENAME = re.compile(r"(PFN_|cu[A-Z])\w*")
NOT_AN_INTEGER = "a macro that is not an integer"


@dataclass
class Macros:
    renames: dict[str, str] = field(default_factory=dict)
    constants: dict[str, Json] = field(default_factory=dict)


def read(unit: Unit, cursors: list[Cursor]) -> Macros:
    """Those of the definitions that are still in force after the last header."""
    definitions = {c.spelling: c for c in cursors if not PLUMBING.fullmatch(c.spelling)}
    probes = _probe(unit, definitions)
    macros = Macros()
    for name, definition in definitions.items():
        if f"text_{name}" not in probes:
            continue
        text = next(
            c.spelling.strip('"')
            for c in probes[f"text_{name}"].walk_preorder()
            if c.kind == CursorKind.STRING_LITERAL
        )
        if RENAME.fullmatch(name):
            text = text.replace(" ", "")  # Some PFN_ macros have a stray space in the name.
            if _takes_arguments(definition) or not RENAME.fullmatch(text):
                raise not_understood(definition, "a macro that does not rename a function")
            macros.renames[name] = text
            continue
        constant = {"header": header_of(definition), "value": probes[f"value_{name}"].enum_value}
        if text.isidentifier():
            constant["enumerator"] = text
        else:
            type_ = probes[f"type_{name}"].type.spelling
            if type_ in ("float", "double"):
                raise not_understood(definition, NOT_AN_INTEGER)
            constant |= {"type": "void", "pointers": 1} if type_ == "void *" else {"type": type_}
        macros.constants[name] = constant
    return macros


def _takes_arguments(definition: Cursor) -> bool:
    """Such a macro does not expand in a probe, and would pass for one that names itself."""
    return [token.spelling for token in definition.get_tokens()][1:2] == ["("]


def _probe(unit: Unit, definitions: dict[str, Cursor]) -> dict[str, Cursor]:
    lines = ["#define QUOTE(x) #x", "#define TEXT(x) QUOTE(x)"]
    asked = {}
    for name, definition in definitions.items():
        line = f"const char *text_{name} = TEXT({name});"
        if not RENAME.fullmatch(name):
            line += f" enum : long long {{ value_{name} = (long long)({name}) }};"
            line += f" __auto_type type_{name} = {name};"
        asked[len(unit.headers) + len(lines) + 2] = definition
        lines += [f"#ifdef {name}", line, "#endif"]
    parsed = unit.parse(lines)
    for problem in parsed.diagnostics:
        if problem.severity >= Diagnostic.Error:
            raise not_understood(asked[problem.location.line], NOT_AN_INTEGER)
    probes = {}
    for cursor in parsed.cursor.get_children():
        if cursor.kind == CursorKind.VAR_DECL:
            probes[cursor.spelling] = cursor
        elif cursor.kind == CursorKind.ENUM_DECL and header_of(cursor) == "probes.c":
            probes |= {child.spelling: child for child in cursor.get_children()}
    return probes
