"""Reads a wrapped library's headers and descriptor into the model."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from cuload_gen.c_types import ENUM_SIZE, Base, Kind
from cuload_gen.errors import InputError
from cuload_gen.files import read_code
from cuload_gen.library import OWN_NAME, Library
from cuload_gen.model import Api
from cuload_gen.wrap import binding, descriptor, functions, linking
from cuload_gen.wrap.clashes import clashes
from cuload_gen.wrap.headers import Headers

DEFINE = re.compile(r"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)((?:.*\\\n)*.*)")
NOT_THE_C_LIBRARY = "the C library's headers are never wrapped, since the loader needs that library"


@dataclass(frozen=True)
class Reading:
    api: Api
    files: list[Path]  # the library's own headers
    # What each macro and inline function may stand for, under any flags. It has "##" if it pastes.
    leads_to: dict[str, set[str]]
    notes: list[str]
    linked: linking.Linking


def read(library: Library, folders: tuple[Path, ...]) -> Reading:
    binding.complete()
    headers, found, notes = Headers(library, folders), functions.Declared(), []
    unit, _ = headers.parse()
    own, others = headers.own(unit)
    functions.add(found, headers, unit, set(own))
    try:
        for_cpp = replace(headers, language="c++")
        unit, _ = for_cpp.parse()
        own = list(dict.fromkeys([*own, *for_cpp.own(unit)[0]]))
        functions.add(found, for_cpp, unit, set(own))
    except InputError as error:
        cause = str(error).splitlines()[0].rstrip(":")
        notes.append(f"any function that only C++ sees is left out, since {cause}")
    if others:
        names = ", ".join(file.name for file in others)
        notes.append(f"left out as other libraries' headers: {names}; --header adds one")
    if not own:
        notes.append("own_headers matches no header" if library.own_headers else NOT_THE_C_LIBRARY)
    library, versions = descriptor.chosen(headers)
    if not versions:
        _drop_cpp_only(found)
    _drop_renamed(found)
    if not found.functions:
        raise InputError(
            f"{', '.join(library.headers)}: no function there can be wrapped"
            + "".join(f"\nNote: {note}" for note in notes)
        )
    for name in found.functions:
        if OWN_NAME.match(name):
            raise InputError(f"cannot wrap {name}: the loader's own names begin like that")

    results = descriptor.results(library, found.functions)
    enum = descriptor.status_enum(replace(headers, library=library), found.functions, results)
    library = replace(library, results={name: entry.text for name, entry in results.items()})
    exports = {*(function.label for function in found.functions.values()), *found.unforwardable}
    linked = linking.link(library.linux.files, own[0], exports)
    pinned = {
        label: version
        for label, (name, version) in found.pinned.items()
        if label == name and label in exports
    }
    api = Api(
        library,
        toolkits=(0,),
        headers=library.headers,
        types={enum.name: enum} if enum else {},
        bases={enum.name: Base(enum.name, Kind.ENUM, ENUM_SIZE)} if enum else {},
        constants={},
        functions=found.functions,
        names={},
        pointer_aliases={},
        unforwardable=found.unforwardable,
        versions=versions,
        symbol_versions=linked.bound | pinned,
        known_versions=tuple(dict.fromkeys([*linked.known, *pinned.values()])),
        clashing_macros=clashes(library, found.macros),
    )
    return Reading(api, own, _with_macros(found.bodies, own), notes, linked)


def _drop_cpp_only(found: functions.Declared) -> None:
    """C cannot see whether such a function has changed, so the headers' version has to tell."""
    for name, function in list(found.functions.items()):
        if function.is_cpp_only:
            del found.functions[name]
            found.unforwardable[name] = "declared only for C++, and --library has no {VERSION}"


def _drop_renamed(found: functions.Declared) -> None:
    """The header binds such a function to another symbol than the one of its name."""
    for name, function in list(found.functions.items()):
        symbol, version = found.pinned.get(function.label, (function.label, ""))
        if symbol != function.label:
            del found.functions[name]
            found.unforwardable[name] = f"stands for {symbol}@{version}"


def _with_macros(bodies: defaultdict[str, set[str]], files: list[Path]) -> dict[str, set[str]]:
    """Reads the text, since a caller's flags may choose another definition than ours did."""
    for file in files:
        for name, body in DEFINE.findall(read_code(file)):
            bodies[name] |= set(re.findall(r"\w+|##", body))
    return dict(bodies)
