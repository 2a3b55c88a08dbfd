"""The types of a kernel's parameters. The driver tells only their sizes, if that.

They come from the kernel's PTX, from its C++ name, and from what the program declares.
"""

import functools
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

# The same letters as in src/driver/driver.h.
UNKNOWN, SIGNED, UNSIGNED, EITHER_SIGN, UNKNOWN_SIGN = "?", "i", "u", "n", "w"
BOOL, POINTER, REAL, BFLOAT, COMPLEX = "b", "p", "f", "g", "c"
_FLOATING = (REAL, BFLOAT, COMPLEX)


class Type(NamedTuple):
    kind: str
    size: int  # 0 if it is not known


_NOTHING = Type(UNKNOWN, 0)
_A_POINTER = Type(POINTER, 8)
_LONG = 4 if sys.platform == "win32" else 8


class Exact(NamedTuple):
    """A type as the compiler has told it. All but the first two are of what a pointer points at."""

    kind: str
    size: int
    writes: bool = False
    align: int = 1
    element: int = 0
    bits: int = 0


# For each type, its names in C++, and then those that only a declaration may use.
_SPELLINGS: dict[Type, tuple[str, str]] = {
    Type(BOOL, 1): ("bool", ""),
    Type(EITHER_SIGN, 1): ("char", ""),
    Type(SIGNED, 1): ("signed char", "int8"),
    Type(UNSIGNED, 1): ("unsigned char", "uint8"),
    Type(SIGNED, 2): ("short", "int16"),
    Type(UNSIGNED, 2): ("unsigned short", "uint16"),
    Type(SIGNED, 4): ("int", "int32"),
    Type(UNSIGNED, 4): ("unsigned, unsigned int", "uint32"),
    Type(SIGNED, 8): ("long long", "int64, ptrdiff"),
    Type(UNSIGNED, 8): ("unsigned long long", "uint64, size, uintptr"),
    Type(REAL, 2): ("__half, _Float16", "half, float16"),
    Type(BFLOAT, 2): ("__nv_bfloat16", "nv_bfloat16, bfloat16"),
    Type(REAL, 4): ("float", "float32"),
    Type(REAL, 8): ("double", "float64"),
    Type(COMPLEX, 8): ("float2, complex<float>", "cuComplex, cuFloatComplex, complex64"),
    Type(COMPLEX, 16): ("double2, complex<double>", "cuDoubleComplex, complex128"),
}
_IN_CPP = {name: type for type, (names, _) in _SPELLINGS.items() for name in names.split(", ")}
_IN_CPP |= {"long": Type(SIGNED, _LONG), "unsigned long": Type(UNSIGNED, _LONG)}
_NAMED = _IN_CPP | {
    name: type for type, (_, names) in _SPELLINGS.items() for name in names.split(", ") if name
}


def parameters(
    name: bytes | None,
    sizes: Sequence[int] | None,
    in_ptx: Mapping[bytes, list[Type]] | None,
    argtypes: Sequence[object] | None,
) -> Sequence[Type | Exact] | None:
    """`sizes` is None if the driver is too old to tell. `in_ptx` is what `kernels_in` gave."""
    exact = [each for each in argtypes or () if isinstance(each, Exact)]
    if exact and len(exact) == len(argtypes or ()):
        ours = [each.size for each in exact]
        if sizes is not None and ours != list(sizes):
            raise TypeError(f"the kernel's parameters have {list(sizes)} bytes, not {ours}")
        return exact
    name = name or b""
    from_driver = None if sizes is None else [Type(UNKNOWN, size) for size in sizes]
    from_ptx = in_ptx.get(name) if in_ptx else None
    is_count_told = from_driver is not None or from_ptx is not None
    from_name = _from_name(name) if is_count_told or not _NUMBAS_TAG.search(name) else None
    # A name tells more than PTX, which has no signs, pointers or classes.
    types = _combined(from_driver, from_ptx, from_name)
    if argtypes is not None:
        return _as_declared(types, argtypes)
    if from_ptx is None and from_driver != [] and _is_mangled(name) and not _demangler():
        raise TypeError(
            f"the kernel's types are in its C++ name, and reading that needs {_CPP_LIBRARY}; "
            "install it, or declare the types in kernel.argtypes"
        )
    return types


def _combined(*sources: list[Type] | None) -> list[Type] | None:
    """The first source that knows decides the count and each size, and the last each kind."""
    types = None
    for told in sources:
        if types is None:
            types = told
        elif told is not None and len(told) == len(types):
            types = [new if _fits(new, old) else old for new, old in zip(told, types, strict=True)]
    return types


def _as_declared(types: list[Type] | None, argtypes: Sequence[object]) -> list[Type] | None:
    declared = [_declared(each) for each in argtypes]
    if types is None:
        return declared
    if len(declared) != len(types):
        raise TypeError(f"the kernel has {len(types)} parameters, not {len(declared)}")
    for index, (new, old) in enumerate(zip(declared, types, strict=True)):
        if _NOTHING not in (new, old) and not _agrees(new, old):
            raise TypeError(f"element {index}: {argtypes[index]!r} is not the kernel's {_say(old)}")
    return _combined(types, declared)


def _fits(new: Type, old: Type) -> bool:
    return old == _NOTHING or (new.kind != UNKNOWN and new.size == old.size)


def _agrees(declared: Type, known: Type) -> bool:
    """Some compilers declare a 16-bit float as an integer."""
    may_be_half = known.size == 2 and known.kind in (EITHER_SIGN, UNKNOWN_SIGN)
    vague = known.kind == UNKNOWN or may_be_half
    floating = declared.kind in _FLOATING or known.kind in _FLOATING
    kinds_agree = vague or declared.kind in (known.kind, UNKNOWN) or not floating
    return declared.size == known.size and kinds_agree


def _say(type: Type) -> str:
    if type.kind == UNKNOWN:
        return f"parameter of {type.size} bytes"
    return f"{'float' if type.kind in _FLOATING else 'integer'} of {type.size} bytes"


# Names of types


def _named(text: str, names: dict[str, Type]) -> Type:
    text = " ".join(re.sub(r"\b(const|volatile|restrict|__restrict(__)?)\b", " ", text).split())
    if text.endswith("*"):
        return _A_POINTER
    text = re.sub(r"^(cuda::)?(std|thrust)::([\w:]*::)?", "", text)
    return names.get(text, _NOTHING)


def _declared(given: Any) -> Type:
    """A C type as text; a type of ctypes, NumPy or PyTorch; a struct's class; or None."""
    if given is None:
        return _NOTHING
    if isinstance(given, str):
        found = _named(re.sub(r"_t$", "", given.strip()), _NAMED)
    else:
        found = _from_ctypes(given) or _from_class(given)
    if found == _NOTHING:
        raise TypeError(
            f"{given!r} is no type of known size: give one such as 'float', 'int *', "
            "numpy.float32 or ctypes.c_int, or None to leave a parameter as it is"
        )
    return found


def _from_ctypes(given: Any) -> Type | None:
    ctypes = sys.modules.get("ctypes")
    if not ctypes or not isinstance(given, type):
        return None
    if issubclass(given, ctypes._Pointer):
        return _A_POINTER
    if issubclass(given, ctypes.Structure | ctypes.Union | ctypes.Array):
        return Type(UNKNOWN, ctypes.sizeof(given))
    if not issubclass(given, ctypes._SimpleCData):
        return None
    kinds = {"bhilq": SIGNED, "BHILQ": UNSIGNED, "c": EITHER_SIGN, "?": BOOL, "fd": REAL}
    letter = given._type_  # type: ignore[attr-defined]
    kind = next((kind for letters, kind in kinds.items() if letter in letters), UNKNOWN)
    return Type(POINTER if letter in "Pz" else kind, ctypes.sizeof(given))


def _from_class(given: Any) -> Type:
    """Python's own int and float have no size, and so are not among these."""
    from cuload._core import Handle, Struct

    if isinstance(given, type) and issubclass(given, Handle):
        return _A_POINTER
    if isinstance(given, type) and issubclass(given, Struct):
        return Type(UNKNOWN, len(bytes(given())))
    if getattr(given, "names", None):
        return Type(UNKNOWN, int(given.itemsize))
    name = given.__name__ if isinstance(given, type) else str(given).removeprefix("torch.")
    sized = name.removesuffix("_") == "bool" or re.search(r"\d$", name)
    return _NAMED.get(name.removesuffix("_"), _NOTHING) if sized else _NOTHING


# PTX

_COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.S)
_ENTRY = re.compile(rb"\.entry\s+([\w$%]+)\s*\(([^)]*)\)")
_PARAMETER = re.compile(
    rb"\s*\.param\s*(?:\.align\s+\d+\s*)?\.(?P<letter>[bfus])(?P<bits>8|16|32|64|128)\b"
    rb"[^[]*(?:\[\s*(?P<length>[1-9]\d*)\s*\]\s*)?"
)


def kernels_in(text: bytes) -> dict[bytes, list[Type]]:
    # Compilers, which all sign their work, declare every integer as unsigned.
    compiled = b"Generated by" in text[:4096]
    unsigned = UNKNOWN_SIGN if compiled else EITHER_SIGN
    kinds = {b"b": UNKNOWN, b"f": REAL, b"s": SIGNED, b"u": unsigned}

    def read(parameter: bytes) -> Type:
        found = _PARAMETER.fullmatch(parameter)
        if not found:
            return _NOTHING
        size = int(found["bits"]) // 8
        if found["length"]:
            return Type(UNKNOWN, size * int(found["length"]))
        return Type(kinds[found["letter"]], size)

    return {
        name: [read(each) for each in listed.split(b",") if each.strip()]
        for name, listed in _ENTRY.findall(_COMMENT.sub(b" ", text))
    }


# C++ names

_CPP_LIBRARY = "libstdc++.so.6"
# Numba's names have the tag [abi:vN]. They show an array as one parameter, but it takes several.
_NUMBAS_TAG = re.compile(rb"B\dv\d")
_CLOSERS = {"(": ")", "<": ">", "[": "]", "{": "}"}


def _is_mangled(symbol: bytes) -> bool:
    return symbol.startswith(b"_Z")


def demangled(symbol: bytes) -> str:
    """Empty unless the symbol is of C++, and can be decoded."""
    demangle = _demangler() if _is_mangled(symbol) else None
    return demangle(symbol) if demangle else ""


def _from_name(name: bytes) -> list[Type] | None:
    text = demangled(name)
    items = last_list(text) if text.endswith(")") else []
    # An empty list, or an empty pack in one, shows as a blank item.
    return [_named(each, _IN_CPP) for each in items if each.strip()] if items else None


def last_list(text: str) -> list[str]:
    """The items between the last parenthesis of the text and its mate.

    There are none if the brackets do not pair, as when one is an operator.
    """
    items, closers, end = [], [], len(text) - 1
    for index, letter in reversed([*enumerate(text)]):
        if letter in _CLOSERS.values():
            closers.append(letter)
        elif letter in _CLOSERS and closers.pop() != _CLOSERS[letter]:
            return []
        if not closers or (len(closers) == 1 and letter == ","):
            items.append(text[index + 1 : end])
            end = index
        if not closers:
            return items[::-1]
    return []


def _find_demangler() -> Callable[[bytes], str] | None:
    """That of the C++ library. Without one, a name tells nothing."""
    try:
        import ctypes

        library = ctypes.CDLL(_CPP_LIBRARY)
    except (ImportError, OSError):
        return None
    demangle, free = library["__cxa_demangle"], ctypes.CDLL(None)["free"]
    demangle.restype = ctypes.c_void_p

    def run(name: bytes) -> str:
        address = demangle(name, None, None, None)
        text = ctypes.string_at(address).decode(errors="replace") if address else ""
        free(ctypes.c_void_p(address))
        return text

    return run


_demangler = functools.cache(_find_demangler)
