"""The types of a kernel's parameters. The driver tells only their sizes.

They come from the kernel's PTX, from its C++ name, and from what the program declares.
"""

import functools
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

# The same letters as in src/driver/driver.h.
UNKNOWN, SIGNED, UNSIGNED, EITHER_SIGN, UNKNOWN_SIGN = "?", "i", "u", "n", "w"
BOOL, POINTER, REAL, BFLOAT, COMPLEX = "b", "p", "f", "g", "c"
_FLOATING = (REAL, BFLOAT, COMPLEX)

# A kind and a size. A size of 0 is not known.
Type: TypeAlias = tuple[str, int]
_NOTHING: Type = UNKNOWN, 0
_A_POINTER: Type = POINTER, 8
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
    (BOOL, 1): ("bool", ""),
    (EITHER_SIGN, 1): ("char", ""),
    (SIGNED, 1): ("signed char", "int8"),
    (UNSIGNED, 1): ("unsigned char", "uint8"),
    (SIGNED, 2): ("short", "int16"),
    (UNSIGNED, 2): ("unsigned short", "uint16"),
    (SIGNED, 4): ("int", "int32"),
    (UNSIGNED, 4): ("unsigned, unsigned int", "uint32"),
    (SIGNED, 8): ("long long", "int64, ptrdiff"),
    (UNSIGNED, 8): ("unsigned long long", "uint64, size, uintptr"),
    (REAL, 2): ("__half, _Float16", "half, float16"),
    (BFLOAT, 2): ("__nv_bfloat16", "nv_bfloat16, bfloat16"),
    (REAL, 4): ("float", "float32"),
    (REAL, 8): ("double", "float64"),
    (COMPLEX, 8): ("float2, complex<float>", "cuComplex, cuFloatComplex, complex64"),
    (COMPLEX, 16): ("double2, complex<double>", "cuDoubleComplex, complex128"),
}
_IN_CPP = {name: type for type, (names, _) in _SPELLINGS.items() for name in names.split(", ")}
_IN_CPP |= {"long": (SIGNED, _LONG), "unsigned long": (UNSIGNED, _LONG)}
_NAMED = _IN_CPP | {
    name: type for type, (_, names) in _SPELLINGS.items() for name in names.split(", ") if name
}


def parameters(
    name: bytes | None,
    sizes: Sequence[int] | None,
    image: list[Any] | None,
    argtypes: Sequence[object] | None,
) -> Sequence[Type | Exact] | None:
    """`sizes` is None if the driver is too old to tell. `image` is as `_from_ptx` takes it."""
    exact = [each for each in argtypes or () if isinstance(each, Exact)]
    if exact and len(exact) == len(argtypes or ()):
        ours = [each.size for each in exact]
        if sizes is not None and ours != list(sizes):
            raise TypeError(f"the kernel's parameters have {list(sizes)} bytes, not {ours}")
        return exact
    declared = None if argtypes is None else [_declared(each) for each in argtypes]
    if sizes is None:
        return declared if declared is not None and all(size for _, size in declared) else None
    types = [(UNKNOWN, size) for size in sizes]
    # A name tells more than PTX, which has no signs, pointers or classes.
    for told in (_from_ptx(name, image), _from_name(name)) if name else ():
        if len(told) == len(types):
            types = _refined(types, told)
    if argtypes is None or declared is None:
        return types
    if len(declared) != len(types):
        raise TypeError(f"the kernel has {len(types)} parameters, not {len(declared)}")
    for index, (new, old) in enumerate(zip(declared, types, strict=True)):
        if new != _NOTHING and not _agrees(new, old):
            raise TypeError(f"element {index}: {argtypes[index]!r} is not the kernel's {_say(old)}")
    return _refined(types, declared)


def _refined(types: list[Type], told: list[Type]) -> list[Type]:
    return [new if _fits(new, old) else old for new, old in zip(told, types, strict=True)]


def _fits(new: Type, old: Type) -> bool:
    (kind, size), (_, old_size) = new, old
    return kind != UNKNOWN and size == old_size


def _agrees(declared: Type, known: Type) -> bool:
    """Some compilers declare a 16-bit float as an integer."""
    (kind, size), (known_kind, known_size) = declared, known
    vague = known_kind == UNKNOWN or (size == 2 and known_kind in (EITHER_SIGN, UNKNOWN_SIGN))
    floating = kind in _FLOATING or known_kind in _FLOATING
    kinds_agree = vague or kind in (known_kind, UNKNOWN) or not floating
    return size == known_size and kinds_agree


def _say(type: Type) -> str:
    kind, size = type
    if kind == UNKNOWN:
        return f"parameter of {size} bytes"
    return f"{'float' if kind in _FLOATING else 'integer'} of {size} bytes"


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
        return UNKNOWN, ctypes.sizeof(given)
    if not issubclass(given, ctypes._SimpleCData):
        return None
    kinds = {"bhilq": SIGNED, "BHILQ": UNSIGNED, "c": EITHER_SIGN, "?": BOOL, "fd": REAL}
    letter = given._type_  # type: ignore[attr-defined]
    kind = next((kind for letters, kind in kinds.items() if letter in letters), UNKNOWN)
    return POINTER if letter in "Pz" else kind, ctypes.sizeof(given)


def _from_class(given: Any) -> Type:
    """Python's own int and float have no size, and so are not among these."""
    from cuload._core import Handle, Struct

    if isinstance(given, type) and issubclass(given, Handle):
        return _A_POINTER
    if isinstance(given, type) and issubclass(given, Struct):
        return UNKNOWN, len(bytes(given()))
    if getattr(given, "names", None):
        return UNKNOWN, int(given.itemsize)
    name = given.__name__ if isinstance(given, type) else str(given).removeprefix("torch.")
    sized = name.removesuffix("_") == "bool" or re.search(r"\d$", name)
    return _NAMED.get(name.removesuffix("_"), _NOTHING) if sized else _NOTHING


# PTX

_COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.S)
_ENTRY = re.compile(rb"\.entry\s+([\w$%]+)\s*\(([^)]*)\)")
_SCALAR = re.compile(rb"\s*\.param\s*\.([fus])(8|16|32|64)\b[^[]*")


def _from_ptx(name: bytes, image: list[Any] | None) -> list[Type]:
    """`image` has one item: None for a binary, or the text, which this replaces by its kernels."""
    kernels = image[0] if image else None
    if image and isinstance(kernels, bytes):
        kernels = image[0] = _kernels_in(kernels)
    return list(kernels.get(name, [])) if kernels else []


def _kernels_in(text: bytes) -> dict[bytes, list[Type]]:
    # Compilers, which all sign their work, declare every integer as unsigned.
    compiled = b"Generated by" in text[:4096]
    kinds = {b"f": REAL, b"s": SIGNED, b"u": UNKNOWN_SIGN if compiled else EITHER_SIGN}

    def read(parameter: bytes) -> Type:
        scalar = _SCALAR.fullmatch(parameter)
        return (kinds[scalar[1]], int(scalar[2]) // 8) if scalar else _NOTHING

    entries = _ENTRY.findall(_COMMENT.sub(b" ", text))
    return {name: [read(each) for each in listed.split(b",")] for name, listed in entries}


# C++ names


def demangled(symbol: bytes) -> str:
    """Empty unless the symbol is of C++, and can be decoded."""
    demangle = _demangler() if symbol.startswith(b"_Z") else None
    return demangle(symbol) if demangle else ""


def _from_name(name: bytes) -> list[Type]:
    text = demangled(name)
    return [_named(each, _IN_CPP) for each in last_list(text)] if text.endswith(")") else []


def last_list(text: str) -> list[str]:
    """The items between the last parenthesis of the text and its mate."""
    items, depth, end = [], 0, len(text) - 1
    for index in reversed(range(len(text))):
        if text[index] in ")>]}":
            depth += 1
        elif text[index] in "(<[{":
            depth -= 1
        if depth == 0 or (depth == 1 and text[index] == ","):
            items.append(text[index + 1 : end])
            end = index
        if depth == 0:
            return items[::-1]
    return []


def _find_demangler() -> Callable[[bytes], str] | None:
    """That of the C++ library. Without one, a name tells nothing."""
    try:
        import ctypes

        library = ctypes.CDLL("libstdc++.so.6")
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
