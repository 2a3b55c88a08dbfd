"""Which parameters of a kernel are floating-point. The driver tells only their sizes.

The answer has a letter for each: "f", "i" for an integer or a pointer, or "?". It may stop short.
"""

import functools
import itertools
import os
import re
from pathlib import Path

_COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.S)
_ENTRY = re.compile(rb"\.entry\s+([\w$%]+)\s*\(([^)]*)\)")
_SCALAR = re.compile(rb"\s*\.param\s*\.(?:(f)|[us])\d+\b[^[]*")

# In a C++ name: qualifiers, then a literal, a builtin, a back-reference, a template's parameter
# or the length of an identifier. Whatever else comes up ends the reading.
_TYPE = re.compile(r"([PKVr]*)(?:L[a-z]n?\d+E|([abcdfhijlmstvwxy])|S[0-9A-Z]*_|T(\d*)_|(\d+))")
_LENGTH = re.compile(r"L?(\d+)")


def in_image(image: bytes) -> dict[bytes, str]:
    """By the name of each kernel. A binary image declares nothing."""
    return {
        name: "".join(_declared(parameter) for parameter in parameters.split(b","))
        for name, parameters in _ENTRY.findall(_COMMENT.sub(b" ", image))
    }


def in_file(name: bytes) -> dict[bytes, str]:
    path = Path(os.fsdecode(name))
    if not path.is_file():
        return {}
    with path.open("rb") as file:
        start = file.read(16)
        return {} if b"\0" in start else in_image(start + file.read())


def of_kernel(name: bytes, declared: dict[bytes, str] | None) -> bytes:
    return _remembered(name, declared.get(name, "") if declared else "")


def _declared(parameter: bytes) -> str:
    scalar = _SCALAR.fullmatch(parameter)
    return "?" if not scalar else "f" if scalar[1] else "i"


def _merged(name: bytes, declared: str) -> bytes:
    pairs = itertools.zip_longest(declared, _mangled(name.decode("latin-1")), fillvalue="?")
    return "".join(named if said == "?" else said for said, named in pairs).encode()


# A graph's node asks again at every update.
_remembered = functools.lru_cache(1024)(_merged)


def _mangled(name: str) -> str:
    if not name.startswith("_Z"):
        return ""
    nested = name.startswith("_ZN")
    rest = name[2 + nested :]
    while length := _LENGTH.match(rest):
        rest = rest[length.end() + int(length[1]) :]
        if not nested:
            break
    template, end = "", "E" * nested
    if rest.startswith("I"):
        template, rest = _types(rest[1:], "")
        end += "Ev"
    return _types(rest[len(end) :], template)[0] if rest.startswith(end) else ""


def _types(text: str, template: str) -> tuple[str, str]:
    """The kinds of the types that `text` starts with, and what follows them."""
    kinds = ""
    while match := _TYPE.match(text):
        qualifiers, builtin, index, length = match.groups()
        text = text[match.end() + int(length or 0) :]
        if "P" in qualifiers or builtin:
            kinds += "f" if builtin in ("f", "d") and "P" not in qualifiers else "i"
        elif index is not None:
            kinds += template[int(index or -1) + 1 :][:1] or "?"
        else:
            kinds += "?"
    return kinds, text
