"""Turns any use of a C type, as libclang has it, into the spec's record of it."""

import re
from collections.abc import Callable, Iterator

from clang.cindex import Cursor, CursorKind, Type, TypeKind, conf

from cuload_gen.spec import Json

FUNCTIONS = (TypeKind.FUNCTIONPROTO, TypeKind.FUNCTIONNOPROTO)
ARRAYS = (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY, TypeKind.VARIABLEARRAY)
# libclang's numbers for the conventions that a 64-bit platform has besides its own.
CONVENTIONS = {
    8: "regcall",
    10: "ms_abi",
    11: "sysv_abi",
    12: "vectorcall",
    14: "preserve_most",
    15: "preserve_all",
    16: "aarch64_vector_pcs",
}


def bare(type_: Type) -> Type:
    return type_.get_named_type() if type_.kind == TypeKind.ELABORATED else type_


def qualifiers_of(pointer: Type) -> str:
    words = {
        "const": pointer.is_const_qualified(),
        "volatile": pointer.is_volatile_qualified(),
        "__restrict": pointer.is_restrict_qualified(),
    }
    return " ".join(word for word, present in words.items() if present)


def unqualified(spelling: str) -> str:
    return re.sub(r"^((const|volatile|restrict|__restrict) )+", "", spelling)


class Uses:
    """Describes types. `base` describes what remains once pointers and arrays are taken off.

    Each `cursor` is the declaration that uses the type. It has the names of parameters, and a
    place for error messages.
    """

    def __init__(self, base: Callable[[Type, Cursor], str | Json]) -> None:
        self.base = base

    def use(self, type_: Type, cursor: Cursor) -> Json:
        dims, qualifiers = [], list[str]()
        while type_.kind == TypeKind.CONSTANTARRAY:
            dims.append(type_.element_count)
            type_ = type_.element_type
        while type_.kind == TypeKind.POINTER:
            qualifiers.insert(0, qualifiers_of(type_))
            type_ = type_.get_pointee()
        inner: str | Json
        if type_.kind in FUNCTIONS:
            inner = {"kind": "function"} | self.signature(type_, cursor, named=False)
        elif type_.kind in ARRAYS:
            element = self.use(type_.element_type, cursor)
            inner = {"kind": "array", "element": element, "length": _length(type_)}
        else:
            inner = self.base(bare(type_), cursor)
        is_named = type_.kind not in (*FUNCTIONS, *ARRAYS)
        parts = {
            "const": is_named and type_.is_const_qualified(),
            "volatile": is_named and type_.is_volatile_qualified(),
            "pointers": len(qualifiers),
            "qualifiers": qualifiers if any(qualifiers) else [],
            "dims": dims,
        }
        return {"type": inner} | {key: value for key, value in parts.items() if value}

    def parameter(self, type_: Type, cursor: Cursor) -> Json:
        """Without the qualifiers of the variable itself, which are no part of a function's type."""
        use = self.use(type_, cursor)
        if type_.get_canonical().kind in ARRAYS:
            return use
        if "pointers" not in use:
            return {key: value for key, value in use.items() if key not in ("const", "volatile")}
        *inner, _outermost = use.pop("qualifiers", [""])
        if any(inner):
            use["qualifiers"] = [*inner, ""]
        return use

    def signature(self, type_: Type, cursor: Cursor, named: bool = True) -> Json:
        """`f()` counts as `f(void)`, as it does in C++ and C23."""
        is_prototype = type_.get_canonical().kind == TypeKind.FUNCTIONPROTO
        types = list(_argument_types(type_)) if is_prototype else []
        params = _parameters(cursor)[-len(types) :] if named and types else []
        entry: Json = {"result": self.parameter(type_.get_result(), cursor), "params": []}
        for index, each in enumerate(types):
            declared = params[index] if len(params) == len(types) else None
            name = {"name": declared.spelling} if declared and declared.spelling else {}
            entry["params"].append(name | self.parameter(each, declared or cursor))
        if is_prototype and type_.get_canonical().is_function_variadic():
            entry["variadic"] = True
        if convention := CONVENTIONS.get(conf.lib.clang_getFunctionTypeCallingConv(type_)):
            entry["attributes"] = f"__attribute__(({convention}))"
        return entry


def _argument_types(function: Type) -> Iterator[Type]:
    """The binding's own way does not look through a typedef."""
    for index in range(conf.lib.clang_getNumArgTypes(function)):
        yield conf.lib.clang_getArgType(function, index)


def _parameters(cursor: Cursor) -> list[Cursor]:
    if cursor.kind == CursorKind.FUNCTION_DECL:
        return list(cursor.get_arguments())
    return [child for child in cursor.get_children() if child.kind == CursorKind.PARM_DECL]


def _length(array: Type) -> str:
    """libclang has the expression for a variable length only in the type's spelling."""
    if array.kind != TypeKind.VARIABLEARRAY:
        return str(array.element_count) if array.kind == TypeKind.CONSTANTARRAY else ""
    before = re.split(r"[\[)]", array.element_type.spelling)[0]
    return str(array.spelling[len(before) :].partition("[")[2].partition("]")[0])
