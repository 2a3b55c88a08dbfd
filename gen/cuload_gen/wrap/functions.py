"""The functions that a library's headers declare, and what else they export."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from ctypes import c_void_p
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from clang.cindex import (
    AvailabilityKind,
    Cursor,
    CursorKind,
    LinkageKind,
    TranslationUnit,
    Type,
    TypeKind,
    _CXString,
    conf,
    register_function,
)

from cuload_gen.c_types import Base, Kind, Param, Signature
from cuload_gen.extract.uses import ARRAYS, Uses, unqualified
from cuload_gen.model import PLATFORMS, Outcome, WrappedFunction
from cuload_gen.spec import Json, read_signature
from cuload_gen.wrap.headers import Headers, file_of

WORD = re.compile(r"[A-Za-z_]\w*")
PROSE = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'\\?"'""", re.DOTALL)
SCOPES = (CursorKind.LINKAGE_SPEC, CursorKind.UNEXPOSED_DECL, CursorKind.NAMESPACE)


class Unforwardable(Exception):
    """Why."""


@dataclass
class Declared:
    functions: dict[str, WrappedFunction] = field(default_factory=dict)
    unforwardable: dict[str, str] = field(default_factory=dict)  # each with the reason
    # The words in each inline function, template and class: what using it may call.
    bodies: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))


def add(found: Declared, headers: Headers, unit: TranslationUnit, own: Container[Path]) -> None:
    """What one language sees. C comes first: C++ adds only what C does not have."""
    declarations: dict[str, list[Cursor]] = defaultdict(list)
    macros = set()
    contents = cache(lambda file: Path(file).read_bytes())
    for cursor in _top_level(unit.cursor):
        if cursor.kind == CursorKind.MACRO_DEFINITION:
            macros.add(cursor.spelling)
        elif not cursor.kind.is_preprocessing():
            is_own = file_of(cursor) in own
            if is_own and cursor.is_definition() and cursor.kind != CursorKind.ENUM_DECL:
                found.bodies[cursor.spelling] |= _words(cursor, contents(cursor.location.file.name))
            if cursor.kind in (CursorKind.FUNCTION_DECL, CursorKind.VAR_DECL):
                declarations[cursor.spelling].append(cursor)
    is_c = headers.language == "c"
    labels = {function.label for function in found.functions.values()}
    for name, cursors in declarations.items():
        # A library's header may declare again what is the C library's, or another library's.
        if name in found.functions or not all(file_of(cursor) in own for cursor in cursors):
            continue
        cursors = [cursor for cursor in cursors if _is_exported(cursor, is_c)]
        if not cursors or cursors[-1].mangled_name in labels:
            continue
        try:
            function = _function(cursors, headers.library.status.type, is_c)
        except Unforwardable as reason:
            found.unforwardable.setdefault(name, str(reason))
            continue
        found.functions[name] = replace(function, is_macro=name in macros)
        labels.add(function.label)


def _top_level(scope: Cursor) -> Iterator[Cursor]:
    for cursor in scope.get_children():
        if cursor.kind in SCOPES:
            yield from _top_level(cursor)
        else:
            yield cursor


def _words(cursor: Cursor, file: bytes) -> set[str]:
    """From the text. If a macro made the cursor, libclang's tokens would start at its #define."""
    text = file[cursor.extent.start.offset : cursor.extent.end.offset]
    return set(WORD.findall(PROSE.sub(" ", text.decode("latin-1"))))


def _is_exported(cursor: Cursor, is_c: bool) -> bool:
    """An inline function of C may have a definition in the library too; one of C++ has none."""
    if cursor.linkage != LinkageKind.EXTERNAL:
        return False
    if cursor.availability == AvailabilityKind.NOT_AVAILABLE:
        return False
    if cursor.get_definition():
        return is_c and cursor.kind == CursorKind.FUNCTION_DECL and "inline " in _printed(cursor)
    return is_c or not cursor.mangled_name.startswith(("_Z", "?"))


def _printed(cursor: Cursor) -> str:
    """Only this shows every attribute, however many macros it came through."""
    text = _CXString.from_result
    register_function(
        conf.lib, ("clang_getCursorPrettyPrinted", [Cursor, c_void_p], _CXString, text), False
    )
    return str(conf.lib.clang_getCursorPrettyPrinted(cursor, None)).partition("{")[0]


def _function(cursors: list[Cursor], status: str, is_c: bool) -> WrappedFunction:
    cursor = cursors[-1]
    if cursor.kind == CursorKind.VAR_DECL:
        raise Unforwardable("data")
    entry = Uses(_spelled if is_c else _spelled_for_c(status)).signature(cursor.type, cursor)
    if entry.get("variadic"):
        raise Unforwardable("variadic")
    printed = " ".join(map(_printed, cursors))
    if "returns_twice" in printed:
        raise Unforwardable("returns twice")
    passed = [cursor.result_type, *(param.type for param in cursor.get_arguments())]
    if any(map(_is_incomplete, passed)):
        raise Unforwardable("passes a struct that is not defined")
    if not is_c and any(each.get_canonical().kind == TypeKind.RECORD for each in passed):
        raise Unforwardable("declared only for C++, and passes a class")
    signature = _renamed(entry)
    return WrappedFunction(
        name=cursor.spelling,
        symbol=cursor.spelling,
        label=cursor.mangled_name,
        header=Path(cursor.location.file.name).name,
        toolkit=0,
        stream="",
        since=0,
        deprecated=0,
        platforms=PLATFORMS,
        result=signature.result,
        params=signature.params,
        attributes=signature.attributes,
        outcome=_outcome(cursor, signature, printed, status),
        in_c=is_c,
    )


def _is_incomplete(type_: Type) -> bool:
    canonical = type_.get_canonical()
    return bool(canonical.kind == TypeKind.RECORD and canonical.get_size() < 0)


def _outcome(cursor: Cursor, signature: Signature, printed: str, status: str) -> Outcome:
    type_ = cursor.type.get_canonical().spelling
    if type_.endswith("((noreturn))") or re.search(r"\b_Noreturn\b|\[\[[\w:]*noreturn", printed):
        return Outcome.NEVER
    if cursor.result_type.get_canonical().kind == TypeKind.VOID:
        return Outcome.NOTHING
    return Outcome.STATUS if signature.result.declare() == status else Outcome.VALUE


def _spelled(type_: Type, cursor: Cursor) -> str:
    spelling = unqualified(type_.spelling)
    if re.search(r"\((unnamed|anonymous)", spelling):
        raise Unforwardable("uses a type that has no name")
    return re.sub(r"^typeof\b", "__typeof__", spelling)


def _spelled_for_c(status: str) -> Callable[[Type, Cursor], str]:
    """C may not know the types of a function that only C++ sees, so they are said by their ABI."""

    def spelled(type_: Type, cursor: Cursor) -> str:
        canonical = type_.get_canonical()
        if unqualified(type_.spelling) == status:
            return status
        if canonical.kind == TypeKind.ENUM:
            canonical = canonical.get_declaration().enum_type.get_canonical()
        if canonical.kind in (TypeKind.POINTER, TypeKind.LVALUEREFERENCE, *ARRAYS):
            return "void *"
        if canonical.kind == TypeKind.BOOL:
            return "unsigned char"
        return "char" if canonical.kind == TypeKind.RECORD else unqualified(canonical.spelling)

    return spelled


def _renamed(entry: Json) -> Signature:
    """A parameter's name may be missing, or be a macro or a type by the time the loader has it."""
    names = {p["name"]: f"{p['name']}_" for p in entry["params"] if "name" in p}

    def follow(use: Json) -> None:
        inner = use["type"]
        if isinstance(inner, dict) and inner["kind"] == "array":
            inner["length"] = WORD.sub(lambda word: names.get(word[0], word[0]), inner["length"])
            follow(inner["element"])

    for param in entry["params"]:
        follow(param)
    signature = read_signature(entry, lambda name: Base(name, Kind.OPAQUE, 0))
    params = (
        Param(names.get(param.name, f"argument{index}"), param.type)
        for index, param in enumerate(signature.params, 1)
    )
    return replace(signature, params=tuple(params))
