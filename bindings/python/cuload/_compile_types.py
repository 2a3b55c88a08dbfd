"""Asks the compiler for the types of a kernel's parameters.

C++ that follows the source turns each type into a number. Those numbers become the arguments of a
template, and NVRTC tells the mangled name of that.
"""

import re
import struct
from collections.abc import Collection, Iterator

from cuload import _kernel_types as kinds
from cuload._kernel_types import Exact

# The elements that a pointer takes: DLPack's numbers, and two from src/driver/driver.h.
_INTS = 0
_UINTS = 1
_FLOATS = 2
_BFLOATS = 4
_COMPLEXES = 5
_BOOLS = 6
_E4M3 = 10
_E5M2 = 12
_ANY_INTS = 253
_FLOAT_PAIRS = 254

# The number of a type, from its lowest byte: its kind; the kind and the bits of its elements;
# whether the kernel may write those; their alignment; and its own size.
_CODE = struct.Struct("<BBBBHH")
_MOST_ALIGN = 128  # that fits the byte of a cup_parameter

# A name with $ gets a prefix, so that it is none of the source's.
_GENERAL = """
namespace $types {
typedef unsigned long long $u64;
template <$u64 $Kind, $u64 $Element, $u64 $Bytes> struct $is {
    static const $u64 $code = $Kind | $Element << 8 | 8 * $Bytes << 16;
};
template <bool> struct $only_if {};
template <> struct $only_if<true> { typedef void $void; };

template <class $T, class = void> struct $type : $is<'?', 0, 0> {};
SPECIAL
template <class $T> struct $type<$T *> : $is<'p', ANY_INTS, 8> {};
template <class $T> struct $type<$T, typename $only_if<__is_enum($T)>::$void>
    : $is<($type<__underlying_type($T)>::$code & 255), ANY_INTS, sizeof($T)> {};
template <template <class> class $C> struct $type<$C<float>, decltype(void($C<float>().imag()))>
    : $is<'c', COMPLEXES, 8> {};
template <template <class> class $C> struct $type<$C<double>, decltype(void($C<double>().imag()))>
    : $is<'c', COMPLEXES, 16> {};
template <> struct $type<wchar_t>
    : $is<(wchar_t(-1) > 0 ? 'u' : 'i'), ANY_INTS, sizeof(wchar_t)> {};
#ifdef __cpp_char8_t
template <> struct $type<char8_t> : $type<char> {};
#endif
#if defined __CUDACC_RTC_INT128__ || defined __SIZEOF_INT128__
template <> struct $type<__int128> : $is<'i', ANY_INTS, 16> {};
template <> struct $type<unsigned __int128> : $is<'u', ANY_INTS, 16> {};
#endif
template <class $T, class = void> struct $align { static const $u64 $bytes = 1; };
template <> struct $align<void> { static const $u64 $bytes = 1; };
template <class $T> struct $align<$T, decltype(void(sizeof($T)))> {
    static const $u64 $bytes = alignof($T);
};

template <class $T, $u64 $Writes> struct $pointee {
    static const $u64 $code =
        'p' | ($type<$T>::$code & ~255) | $Writes << 24 | $align<$T>::$bytes << 32 | 8ULL << 48;
};
template <class $T> struct $target : $pointee<$T, 1> {};
template <class $T> struct $target<const $T> : $pointee<$T, 0> {};
template <class $T> struct $target<volatile $T> : $pointee<$T, 1> {};
template <class $T> struct $target<const volatile $T> : $pointee<$T, 0> {};
template <class $T> struct $rows : $target<$T> {};
template <class $T, $u64 $N> struct $rows<$T[$N]> : $rows<$T> {};

template <class $T> struct $parameter {
    static const $u64 $code = $type<$T>::$code | ($u64)sizeof($T) << 48;
};
template <> struct $parameter<long double> : $parameter<double> {};
template <class $T> struct $parameter<$T *> : $rows<$T> {};
template <class $T> struct $parameter<$T *__restrict__> : $rows<$T> {};
template <class $T> struct $parameter<$T &> : $rows<$T> {};
template <class $T> struct $parameter<$T &__restrict__> : $rows<$T> {};

template <$u64...> struct $list {};
template <class... $T> __device__ $list<$parameter<$T>::$code...> $describe(void (*)($T...));
template <class... $T> __device__ auto $choose(void (*)($T...)) -> void (*)($T...);
template <class> __device__ char $answer;
}
"""


def _special_types() -> Iterator[tuple[str, str, int, int | str]]:
    """Each with its kind as a parameter, and the kind and size of its elements in an array."""
    yield "bool", kinds.BOOL, _BOOLS, 1
    yield "char", kinds.EITHER_SIGN, _ANY_INTS, 1
    yield "char16_t", kinds.UNSIGNED, _UINTS, 2
    yield "char32_t", kinds.UNSIGNED, _UINTS, 4
    for name in ("char", "short", "int", "long", "long long"):
        vector, size = name.replace(" ", ""), f"sizeof({name})"
        yield f"signed {name}", kinds.SIGNED, _INTS, size
        yield f"unsigned {name}", kinds.UNSIGNED, _UINTS, size
        for lanes in "1234":
            yield f"::{vector}{lanes}", kinds.UNKNOWN, _INTS, size
            yield f"::u{vector}{lanes}", kinds.UNKNOWN, _UINTS, size
    for name, width in (("float", 4), ("double", 8)):
        yield name, kinds.REAL, _FLOATS, width
        yield f"::{name}2", kinds.COMPLEX, _FLOAT_PAIRS, width
        for lanes in "134":
            yield f"::{name}{lanes}", kinds.UNKNOWN, _FLOATS, width
    yield "__half", kinds.REAL, _FLOATS, 2
    yield "__half2", kinds.UNKNOWN, _FLOATS, 2
    yield "__nv_bfloat16", kinds.BFLOAT, _BFLOATS, 2
    yield "__nv_bfloat162", kinds.UNKNOWN, _BFLOATS, 2
    yield "__nv_fp8_e4m3", kinds.UNKNOWN, _E4M3, 1
    yield "__nv_fp8_e5m2", kinds.UNKNOWN, _E5M2, 1


def epilogue(taken: Collection[str]) -> str:
    """It declares the classes of CUDA's headers, but for those whose names the source has taken."""
    types = [each for each in _special_types() if each[0] not in taken]
    special = "".join(
        f"template <> struct $type<{name}> : $is<'{kind}', {element}, {size}> {{}};\n"
        for name, kind, element, size in types
    )
    text = _GENERAL.replace("SPECIAL", special)
    text = text.replace("ANY_INTS", str(_ANY_INTS)).replace("COMPLEXES", str(_COMPLEXES))
    # The source's macros must not change this text.
    words = set(re.findall(r"(?<![$'\w])[A-Za-z_]\w*", re.sub(r"(?m)^#.*", "", text)))
    start = "".join(f"#undef {word}\n" for word in sorted(words - {"__device__"}))
    for name in (name for name, *_ in types if name.startswith("__")):
        start += f'#line 1 "cuload {name}"\nstruct {name};\n'
    # Newer headers deprecate some of the vectors.
    start += '#line 1 "cuload"\n#pragma nv_diag_suppress 1215, 1444\n'
    return f"\n\n{start}{text.replace('$', 'cuload_')}"


def taken_names(log: str) -> set[str]:
    """Those that the epilogue has failed to declare."""
    return set(re.findall(r"cuload (\w+)\(1\): error", log))


def questions(kernel: str) -> tuple[str, str]:
    """The name expressions that tell the symbol of this one, and its types.

    The cast tells a kernel from functions of the same name that return something.
    """
    return (
        f"(decltype(cuload_types::cuload_choose({kernel}))){kernel}",
        f"&cuload_types::cuload_answer<decltype(cuload_types::cuload_describe({kernel}))>",
    )


def read_answer(lowered: str) -> list[Exact]:
    return [_decode(int(code)) for code in re.findall(r"Ly(\d+)E", lowered)]


def _decode(code: int) -> Exact:
    kind, element, bits, writes, align, size = _CODE.unpack(code.to_bytes(_CODE.size, "little"))
    if chr(kind) == kinds.POINTER:
        if (element, bits) == (_ANY_INTS, 128):
            bits = 0  # no array has such elements
        return Exact(kinds.POINTER, size, bool(writes), min(align, _MOST_ALIGN), element, bits)
    # A class that looks like a number may have more members.
    number_bits = 2 * bits if element == _FLOAT_PAIRS else bits
    is_number = 8 * size == number_bits
    return Exact(chr(kind) if is_number else kinds.UNKNOWN, size)


def entries(ptx: str) -> dict[str, str]:
    """The code of each kernel by its symbol."""
    found = re.finditer(r"(?ms)^(?:\.\w+ )*\.entry ([^\s(]+)(.*?)^\}", ptx)
    return {each[1]: each[2] for each in found}


def is_same_code(one: str, other: str) -> bool:
    """Labels and calls are numbered through the whole file."""
    numbered = re.compile(r"(\$L__\D+|depot|callseq |prototype_)\d+")
    return numbered.sub("", one) == numbered.sub("", other)


def spell(symbol: str) -> tuple[str, str]:
    """The name of a kernel, and an expression that also tells it from its overloads."""
    text = kinds.demangled(symbol.encode()).replace("(anonymous namespace)::", "")
    if not text.endswith(")"):
        return symbol, symbol
    listed = ",".join(kinds.last_list(text))
    name = text[: -len(listed) - 2].removeprefix("void ")
    return name, f"(void (*)({listed})){name}"


_TOKEN = re.compile(
    r"""//.*|/\*(?s:.*?)(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])'|\#(?:\\\r?\n|.)*"""
    r"|\b(?:namespace\s+(?P<space>[\w:]+)\s*\{|(?P<called>\w+)\s*\(|\w+)|[{};]"
)


def likely_kernels(source: str) -> list[str]:
    """Those that show without a preprocessor, templates aside. A mistake here costs only time."""
    names, scopes, words = [], list[str](), set[str]()
    for token in _TOKEN.finditer(source):
        text, called = token[0], token["called"]
        if text == "}":
            del scopes[-1:]
        elif text == "{" or token["space"]:
            scopes.append(f"{token['space']}::" if token["space"] else "")
        elif called and not called.startswith("__") and "__global__" in words:
            if "template" not in words:
                names.append("".join(scopes) + called)
        elif text != ";":
            words.add(text)
            continue
        words.clear()
    return names


def likely_casts(kernel: str, source: str) -> list[str]:
    """Expressions that tell a kernel from its overloads, by the parameters in its declarations."""
    code = re.sub(r"//.*|/\*(?s:.*?)\*/", " ", source)
    found = re.findall(rf"__global__[^;{{]*?\b{re.escape(kernel)}\s*\(([^()]*)\)", code)
    return [f"(void (*)({' '.join(listed.split())})){kernel}" for listed in found]
