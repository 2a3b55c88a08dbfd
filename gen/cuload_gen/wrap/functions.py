"""The functions that a library's headers declare, and what else they export."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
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
)

from cuload_gen import c_types
from cuload_gen.c_types import Base, Kind, Param, Signature
from cuload_gen.extract.uses import ARRAYS, Uses, unqualified
from cuload_gen.model import PLATFORMS, Outcome, WrappedFunction
from cuload_gen.spec import Json, read_signature
from cuload_gen.wrap import binding
from cuload_gen.wrap.headers import Headers, file_of

WORD = re.compile(r"[A-Za-z_]\w*")
PROSE = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'\\?"'""", re.DOTALL)
SYMVER = re.compile(r"\.symver\s+(\w+)\s*,\s*(\w+)@+([\w.+-]+)")
SCOPES = (CursorKind.LINKAGE_SPEC, CursorKind.UNEXPOSED_DECL, CursorKind.NAMESPACE)
KEYWORDS = {
    CursorKind.STRUCT_DECL: "struct ",
    CursorKind.UNION_DECL: "union ",
    CursorKind.ENUM_DECL: "enum ",
}
CPP_SYMBOLS = ("_Z", "?")  # how mangled names begin, with GCC and with MSVC


class Unforwardable(Exception):
    """A function cannot be wrapped. The message is the reason that the user is shown."""


@dataclass
class Declared:
    functions: dict[str, WrappedFunction] = field(default_factory=dict)
    unforwardable: dict[str, str] = field(default_factory=dict)  # each with the reason
    # The words in each inline function, template and class: what using it may call.
    bodies: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    macros: set[str] = field(default_factory=set)  # of every header, the C library's included
    # By label, the name and version that a header binds it to, as ALSA's does for its old API.
    pinned: dict[str, tuple[str, str]] = field(default_factory=dict)


def add(found: Declared, headers: Headers, unit: TranslationUnit, own: Container[Path]) -> None:
    """Adds what the headers declare in one language. Give C first: C++ adds only what C lacks."""
    declarations: dict[str, list[Cursor]] = defaultdict(list)
    macros = set()
    contents = cache(lambda file: Path(file).read_bytes())
    for cursor in _top_level(unit.cursor):
        if cursor.kind == CursorKind.MACRO_DEFINITION:
            macros.add(cursor.spelling)
        elif _is_asm(cursor):
            directives = SYMVER.findall(binding.printed(cursor).replace("\\t", " "))
            found.pinned |= {label: (name, version) for label, name, version in directives}
        elif not cursor.kind.is_preprocessing():
            is_own = file_of(cursor) in own
            if is_own and cursor.is_definition() and cursor.kind != CursorKind.ENUM_DECL:
                found.bodies[cursor.spelling] |= _words(cursor, contents(cursor.location.file.name))
            if cursor.kind in (CursorKind.FUNCTION_DECL, CursorKind.VAR_DECL):
                declarations[cursor.spelling].append(cursor)
    found.macros |= macros
    is_c = headers.language == "c"
    labels = {function.label for function in found.functions.values()}
    for name, cursors in declarations.items():
        # A library's header may declare again what is the C library's, or another library's.
        if not all(file_of(cursor) in own for cursor in cursors):
            continue
        exported = [cursor for cursor in cursors if _is_exported(cursor, is_c)]
        if name in found.functions and cursors[-1].kind == CursorKind.FUNCTION_DECL:
            # C++ exports none of these if the header leaves extern "C" to its users.
            found.functions[name] = _with_cpp(found.functions[name], (exported or cursors)[-1])
        if not exported or exported[-1].mangled_name in labels:
            continue
        try:
            _check_prototype(exported[-1], contents(exported[-1].location.file.name))
            function = _function(exported, headers.library.status.type, is_c)
        except Unforwardable as reason:
            found.unforwardable.setdefault(name, str(reason))
            continue
        found.functions[name] = function
        found.unforwardable.pop(name, None)
        labels.add(function.label)
    for name in macros & found.functions.keys():
        found.functions[name] = replace(found.functions[name], is_macro=True)


def _with_cpp(function: WrappedFunction, cursor: Cursor) -> WrappedFunction:
    """Notes the function's type in C++, if that is not spelled as it is in C."""
    with suppress(Unforwardable):
        signature = _renamed(Uses(_spelled).signature(cursor.type, cursor))
        params = map(_with_noexcept, signature.params, cursor.get_arguments())
        signature = replace(signature, params=tuple(params))
        if signature.declare("") != function.signature.declare(""):
            return replace(function, cpp_signature=signature)
    return function


def _with_noexcept(param: Param, cursor: Cursor) -> Param:
    """A callback's noexcept is part of its type, and only libclang's own spelling has it."""
    spelling = cursor.type.spelling
    if not re.search(r"\b(noexcept|throw)\b", spelling):
        return param
    return Param("", c_types.Type(spelling, Base(spelling, Kind.OPAQUE, 0)))


def _check_prototype(cursor: Cursor, header: bytes) -> None:
    """Before C23, f() may take any arguments. It takes none if its header also serves C++."""
    if cursor.type.get_canonical().kind == TypeKind.FUNCTIONNOPROTO and b'extern "C"' not in header:
        raise Unforwardable("no prototype")


def _top_level(scope: Cursor) -> Iterator[Cursor]:
    for cursor in scope.get_children():
        if cursor.kind in SCOPES and not _is_asm(cursor):
            yield from _top_level(cursor)
        else:
            yield cursor


def _is_asm(cursor: Cursor) -> bool:
    is_bare = cursor.kind == CursorKind.UNEXPOSED_DECL and not list(cursor.get_children())
    return is_bare and binding.printed(cursor).startswith("__asm")


def _words(cursor: Cursor, file: bytes) -> set[str]:
    """Reads the text: if a macro made the cursor, libclang's tokens would start at its #define."""
    text = file[cursor.extent.start.offset : cursor.extent.end.offset]
    return words_in(text.decode("latin-1"))


def words_in(code: str) -> set[str]:
    """The identifiers outside comments and strings."""
    return set(WORD.findall(PROSE.sub(" ", code)))


def _is_exported(cursor: Cursor, is_c: bool) -> bool:
    """An inline function of C may have a definition in the library too; one of C++ has none."""
    if cursor.linkage != LinkageKind.EXTERNAL:
        return False
    if cursor.availability == AvailabilityKind.NOT_AVAILABLE:
        return False
    if cursor.get_definition():
        return (
            is_c
            and cursor.kind == CursorKind.FUNCTION_DECL
            and "inline " in binding.printed(cursor)
        )
    return is_c or not cursor.mangled_name.startswith(CPP_SYMBOLS)


def _function(cursors: list[Cursor], status: str, is_c: bool) -> WrappedFunction:
    cursor = cursors[-1]
    if cursor.kind == CursorKind.VAR_DECL:
        raise Unforwardable("data")
    entry = Uses(_spelled if is_c else _spelled_for_c(status)).signature(cursor.type, cursor)
    if entry.get("variadic"):
        raise Unforwardable("variadic")
    printed = " ".join(map(binding.printed, cursors))
    if "returns_twice" in printed:
        raise Unforwardable("returns twice")
    passed = [cursor.result_type, *(param.type for param in cursor.get_arguments())]
    if any(map(_is_incomplete, passed)):
        raise Unforwardable("passes a struct that is not defined")
    if "((target(" in printed and any(t.get_canonical().kind == TypeKind.VECTOR for t in passed):
        raise Unforwardable("passes vectors of an instruction set of its own")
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
        is_cpp_only=not is_c,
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
    is_reference = type_.kind == TypeKind.LVALUEREFERENCE  # Its const is the target's.
    spelling = type_.spelling if is_reference else unqualified(type_.spelling)
    if re.search(r"\((unnamed|anonymous)", spelling):
        raise Unforwardable("uses a type that has no name")
    # In C++ libclang drops the keyword, without which a function of that name would hide the type.
    keyword = KEYWORDS.get(type_.get_declaration().kind, "")
    if type_.kind in (TypeKind.RECORD, TypeKind.ENUM) and not spelling.startswith(keyword):
        return keyword + spelling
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


def _is_row(use: Json) -> bool:
    return isinstance(use["type"], dict) and use["type"]["kind"] == "array"


def _renamed(entry: Json) -> Signature:
    """A parameter's name may be missing, or be a macro or a type by the time the loader has it."""
    names = {p["name"]: f"{p['name']}_" for p in entry["params"] if "name" in p}

    def follow(use: Json) -> None:
        if _is_row(use):
            inner = use["type"]
            length = WORD.sub(lambda word: names.get(word[0], word[0]), inner["length"])
            inner["length"] = "1" if length == "*" else length
            follow(inner["element"])

    for param in entry["params"]:
        follow(param)
        # C++ has no variable lengths, and the outermost one means nothing in a parameter.
        if param.keys() <= {"name", "type"} and _is_row(param):
            param["type"]["length"] = ""
    signature = read_signature(entry, lambda name: Base(name, Kind.OPAQUE, 0))
    params = (
        Param(names.get(param.name, f"argument{index}"), param.type)
        for index, param in enumerate(signature.params, 1)
    )
    return replace(signature, params=tuple(params))
