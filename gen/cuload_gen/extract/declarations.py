"""Types and prototypes, from libclang's cursors to the spec's records."""

from dataclasses import dataclass, field

from clang.cindex import AvailabilityKind, Cursor, CursorKind, StorageClass, Type, TypeKind

from cuload_gen.extract.unit import FOREIGN, header_of, not_understood, place_of
from cuload_gen.model import BUILTINS
from cuload_gen.spec import Json

TAGGED = {CursorKind.STRUCT_DECL: "struct", CursorKind.UNION_DECL: "union"}


@dataclass
class Declarations:
    types: dict[str, Json] = field(default_factory=dict)
    functions: dict[str, Json] = field(default_factory=dict)
    # Static inline functions, each with the one entry point that it calls.
    wrappers: dict[str, str] = field(default_factory=dict)
    deprecated: set[str] = field(default_factory=set)
    # The PFN_ typedefs, which alone tell when the driver gained each symbol.
    pointer_types: set[str] = field(default_factory=set)
    places: dict[str, str] = field(default_factory=dict)


def read(cursors: list[Cursor]) -> Declarations:
    found = Declarations()
    reader = _Reader([c for c in cursors if c.kind == CursorKind.TYPEDEF_DECL])
    for cursor in cursors:
        name, header = cursor.spelling, header_of(cursor)
        found.places[name] = place_of(cursor)
        if cursor.kind == CursorKind.TYPEDEF_DECL:
            if name.startswith("PFN_"):
                found.pointer_types.add(name)
            elif header != FOREIGN.name:
                found.types[name] = {"header": header} | reader.typedef(cursor)
            elif name not in BUILTINS:
                target = reader.use(cursor.underlying_typedef_type, cursor)
                found.types[name] = {"kind": "foreign", "target": target}
        elif cursor.kind == CursorKind.FUNCTION_DECL:
            if cursor.storage_class == StorageClass.STATIC:
                found.wrappers[name] = _wrapped(cursor)
                continue
            prototype = reader.prototype(cursor.type, cursor)
            if prototype.pop("result") != {"type": "CUresult"}:
                raise not_understood(cursor, "a function that does not return CUresult")
            found.functions[name] = {"header": header} | prototype
            if cursor.availability == AvailabilityKind.DEPRECATED:
                found.deprecated.add(name)
        elif cursor.kind in (*TAGGED, CursorKind.ENUM_DECL):
            if cursor.is_definition() and cursor.get_usr() not in reader.names:
                raise not_understood(cursor, "a struct, union or enum without a typedef")
        else:
            raise not_understood(cursor, f"a declaration of kind {cursor.kind.name}")
    return found


def _wrapped(cursor: Cursor) -> str:
    """Code cannot be extracted, so only the wrappers whose effect api.h has are let through."""
    if cursor.spelling not in ("cuGetProcAddress_ptsz", "cuGetProcAddress_v2_ptsz"):
        raise not_understood(cursor, "an inline function")
    return str(cursor.spelling).removesuffix("_ptsz")


def _bare(type_: Type) -> Type:
    return type_.get_named_type() if type_.kind == TypeKind.ELABORATED else type_


def _tag(declaration: Cursor) -> Json:
    """libclang spells a tagless declaration by its typedef or its place, so ask the tokens."""
    after_keyword = list(declaration.get_tokens())[1].spelling
    return {} if after_keyword == "{" else {"tag": declaration.spelling}


class _Reader:
    def __init__(self, typedefs: list[Cursor]) -> None:
        # The first typedef of a struct, union or enum is its name; later ones are aliases.
        self.names: dict[str, str] = {}
        for typedef in typedefs:
            target = _bare(typedef.underlying_typedef_type)
            if target.kind in (TypeKind.RECORD, TypeKind.ENUM):
                self.names.setdefault(target.get_declaration().get_usr(), typedef.spelling)

    def typedef(self, cursor: Cursor) -> Json:
        target = _bare(cursor.underlying_typedef_type)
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
        if target.kind == TypeKind.POINTER or target.is_const_qualified():
            raise not_understood(cursor, "a typedef of a pointer or of a const type")
        return {"kind": "alias", "target": self.use(target, cursor)}

    def enum(self, cursor: Cursor) -> Json:
        if cursor.type.get_size() != 4:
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
        # An alignment on the first member is the record's own, which the spec has.
        if attributes and (attributes != [CursorKind.ALIGNED_ATTR] or offset):
            raise not_understood(cursor, "a member with an attribute")
        name = {"name": cursor.spelling} if cursor.spelling.isidentifier() else {}
        return name | {"offset": offset} | self.use(cursor.type, cursor)

    def prototype(self, type_: Type, cursor: Cursor) -> Json:
        canonical = type_.get_canonical()
        if canonical.kind != TypeKind.FUNCTIONPROTO or canonical.is_function_variadic():
            raise not_understood(cursor, "a function without a fixed list of parameters")
        params = [c for c in cursor.get_children() if c.kind == CursorKind.PARM_DECL]
        if not all(param.spelling for param in params):
            raise not_understood(cursor, "a parameter without a name")
        return {
            "result": self.use(type_.get_result(), cursor),
            "params": [{"name": p.spelling} | self.use(p.type, p) for p in params],
        }

    def use(self, type_: Type, cursor: Cursor) -> Json:
        """A use of a type: a name or a nested record, under `const`, pointers and dimensions."""
        dims, pointers = [], 0
        while type_.kind == TypeKind.CONSTANTARRAY:
            dims.append(type_.element_count)
            type_ = type_.element_type
        if dims and cursor.kind != CursorKind.FIELD_DECL:
            raise not_understood(cursor, "an array outside a struct")
        while type_.kind == TypeKind.POINTER:
            if pointers and type_.is_const_qualified():
                raise not_understood(cursor, "a pointer to a const pointer")
            pointers += 1
            type_ = type_.get_pointee()
        if type_.is_volatile_qualified():
            raise not_understood(cursor, "a volatile type")
        parts = {"const": type_.is_const_qualified(), "pointers": pointers, "dims": dims}
        return {"type": self.base(_bare(type_), cursor)} | {k: v for k, v in parts.items() if v}

    def base(self, type_: Type, cursor: Cursor) -> str | Json:
        declaration = type_.get_declaration()
        if type_.kind == TypeKind.TYPEDEF:
            return str(declaration.spelling)
        if type_.kind in (TypeKind.RECORD, TypeKind.ENUM) and declaration.get_usr() in self.names:
            return self.names[declaration.get_usr()]
        if type_.kind == TypeKind.RECORD and declaration.is_definition():
            return self.record(declaration)
        name = str(type_.spelling).removeprefix("const ")
        if name not in BUILTINS:
            raise not_understood(cursor, f"the type {name}")
        return name
