"""Types and prototypes, from libclang's cursors to the spec's records."""

import re
from dataclasses import dataclass, field
from itertools import islice

from clang.cindex import (
    AvailabilityKind,
    Cursor,
    CursorKind,
    StorageClass,
    TokenKind,
    Type,
    TypeKind,
)

from cuload_gen.c_types import ENUM_SIZE
from cuload_gen.extract.unit import Unit, header_of, not_understood, place_of
from cuload_gen.extract.uses import Uses, bare, unqualified
from cuload_gen.library import Library
from cuload_gen.model import BUILTINS
from cuload_gen.spec import Json

TAGGED = {CursorKind.STRUCT_DECL: "struct", CursorKind.UNION_DECL: "union"}


@dataclass
class Declarations:
    types: dict[str, Json] = field(default_factory=dict)
    functions: dict[str, Json] = field(default_factory=dict)
    # Static inline functions, each with the one entry point that it calls.
    wrappers: dict[str, str] = field(default_factory=dict)
    synonyms: dict[str, str] = field(default_factory=dict)  # by the function's plain name
    deprecated: set[str] = field(default_factory=set)
    # The typedefs for functions' addresses, which alone tell when the library gained each symbol.
    pointer_types: set[str] = field(default_factory=set)
    places: dict[str, str] = field(default_factory=dict)


def read(unit: Unit, cursors: list[Cursor]) -> Declarations:
    found = Declarations()
    reader = _Reader([c for c in cursors if c.kind == CursorKind.TYPEDEF_DECL])
    pointer_prefix = unit.library.ready.pointer_prefix
    for cursor in cursors:
        name = cursor.spelling
        found.places[name] = place_of(cursor)
        if cursor.kind == CursorKind.TYPEDEF_DECL:
            if pointer_prefix and name.startswith(pointer_prefix):
                found.pointer_types.add(name)
            elif not unit.is_foreign(cursor):
                found.types[name] = {"header": header_of(cursor)} | reader.typedef(cursor)
            elif name not in BUILTINS:
                target = reader.use(cursor.underlying_typedef_type, cursor)
                found.types[name] = {"kind": "foreign", "target": target}
        elif cursor.kind == CursorKind.FUNCTION_DECL:
            _add_function(found, unit.library, reader, cursor)
        elif cursor.kind in (*TAGGED, CursorKind.ENUM_DECL):
            if cursor.is_definition() and cursor.get_usr() not in reader.names:
                raise not_understood(cursor, "a struct, union or enum without a typedef")
        else:
            raise not_understood(cursor, f"a declaration of kind {cursor.kind.name}")
    return found


def _add_function(found: Declarations, library: Library, reader: "_Reader", cursor: Cursor) -> None:
    """Code cannot be extracted, so an inline function must be one that the descriptor explains."""
    name, how = cursor.spelling, library.extract
    if name in how.wrappers:
        found.wrappers[name] = how.wrappers[name]
    elif how.synonyms and (plain := re.fullmatch(how.synonyms, name)):
        found.synonyms[plain[1]] = name
    elif cursor.storage_class == StorageClass.STATIC and name not in found.synonyms:
        raise not_understood(cursor, "an inline function")
    else:
        prototype = reader.prototype(cursor.type, cursor)
        if prototype["result"] == {"type": library.status.type}:
            del prototype["result"]
        found.functions[name] = {"header": header_of(cursor)} | prototype
        if cursor.availability == AvailabilityKind.DEPRECATED:
            found.deprecated.add(name)


def _tag(declaration: Cursor) -> Json:
    """libclang spells a tagless declaration by its typedef or its place, so ask the tokens."""
    tokens = (t for t in declaration.get_tokens() if t.kind != TokenKind.COMMENT)
    _keyword, following = islice(tokens, 2)
    return {} if following.spelling == "{" else {"tag": declaration.spelling}


class _Reader:
    def __init__(self, typedefs: list[Cursor]) -> None:
        self.uses = Uses(self.base)
        # The first typedef of a struct, union or enum is its name; later ones are aliases.
        self.names: dict[str, str] = {}
        for typedef in typedefs:
            target = bare(typedef.underlying_typedef_type)
            if target.kind in (TypeKind.RECORD, TypeKind.ENUM):
                self.names.setdefault(target.get_declaration().get_usr(), typedef.spelling)

    def typedef(self, cursor: Cursor) -> Json:
        target = bare(cursor.underlying_typedef_type)
        declaration = target.get_declaration()
        if self.names.get(declaration.get_usr()) == cursor.spelling:
            if not declaration.get_definition():
                raise not_understood(cursor, "a type that is never defined")
            describe = self.enum if target.kind == TypeKind.ENUM else self.record
            return describe(declaration.get_definition())
        if target.kind == TypeKind.POINTER:
            pointee = target.get_pointee().get_canonical()
            if pointee.kind == TypeKind.FUNCTIONPROTO:
                return {"kind": "callback"} | self.prototype(target.get_pointee(), cursor)
            if pointee.kind == TypeKind.RECORD and not pointee.get_declaration().is_definition():
                return {"kind": "handle", "tag": pointee.get_declaration().spelling}
        use = self.use(target, cursor)
        if use.keys() != {"type"} or not isinstance(use["type"], str):
            raise not_understood(cursor, "a typedef of a pointer, an array or a qualified type")
        return {"kind": "alias", "target": use}

    def enum(self, cursor: Cursor) -> Json:
        if cursor.type.get_size() != ENUM_SIZE:
            raise not_understood(cursor, "an enum that is not 32 bits wide")
        values = {child.spelling: child.enum_value for child in cursor.get_children()}
        return {"kind": "enum"} | _tag(cursor) | {"values": values}

    def record(self, cursor: Cursor) -> Json:
        if any(child.kind.is_attribute() for child in cursor.get_children()):
            raise not_understood(cursor, "a struct or union with an attribute")
        layout = {"size": cursor.type.get_size(), "align": cursor.type.get_align()}
        members = [self.member(member) for member in cursor.type.get_fields()]
        return {"kind": TAGGED[cursor.kind]} | _tag(cursor) | layout | {"members": members}

    def member(self, cursor: Cursor) -> Json:
        offset = cursor.get_field_offsetof() // 8
        attributes = [c.kind for c in cursor.get_children() if c.kind.is_attribute()]
        if cursor.is_bitfield():
            raise not_understood(cursor, "a bit-field")
        in_struct = cursor.semantic_parent.kind == CursorKind.STRUCT_DECL
        if in_struct and cursor.type.spelling in ("long", "unsigned long"):
            raise not_understood(cursor, "the type long, whose size differs on Windows")
        # An alignment on the first member is the record's own, which the spec has.
        if attributes and (attributes != [CursorKind.ALIGNED_ATTR] or offset):
            raise not_understood(cursor, "a member with an attribute")
        name = {"name": cursor.spelling} if cursor.spelling.isidentifier() else {}
        return name | {"offset": offset} | self.use(cursor.type, cursor)

    def prototype(self, type_: Type, cursor: Cursor) -> Json:
        entry = self.uses.signature(type_, cursor)
        if "variadic" in entry or type_.get_canonical().kind != TypeKind.FUNCTIONPROTO:
            raise not_understood(cursor, "a function without a fixed list of parameters")
        if not all("name" in param for param in entry["params"]):
            raise not_understood(cursor, "a parameter without a name")
        return entry

    def use(self, type_: Type, cursor: Cursor) -> Json:
        return self.uses.use(type_, cursor)

    def base(self, type_: Type, cursor: Cursor) -> str | Json:
        declaration = type_.get_declaration()
        if type_.kind == TypeKind.TYPEDEF:
            return str(declaration.spelling)
        if type_.kind in (TypeKind.RECORD, TypeKind.ENUM) and declaration.get_usr() in self.names:
            return self.names[declaration.get_usr()]
        if type_.kind == TypeKind.RECORD and declaration.is_definition():
            return self.record(declaration)
        name = unqualified(type_.spelling)
        if name not in BUILTINS:
            raise not_understood(cursor, f"the type {name}")
        return name
