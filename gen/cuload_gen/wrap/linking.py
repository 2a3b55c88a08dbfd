"""Finds the library that a program would be linked to, for the ELF versions that it would bind."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from cuload_gen.wrap import elf
from cuload_gen.wrap.headers import compiler

GLIBC = "libc.so.6"  # Only its programs bind versions. Its file also tells the target's machine.


@dataclass(frozen=True)
class Linking:
    file: Path | None = None
    is_with_headers: bool = False  # If not, it may be of another release than they are.
    bound: dict[str, str] = field(default_factory=dict)  # the version of each symbol that has one
    known: tuple[str, ...] = ()  # every version of the files that have those symbols


def link(names: Collection[str], header: Path, symbols: Collection[str]) -> Linking:
    """`names` are those that the library's file may have, and `header` is one of its own."""
    system = compiler("c")
    nearby = beside(header)
    given = [Path(each) for each in os.environ.get("LIBRARY_PATH", "").split(os.pathsep) if each]
    folders = [*nearby, *given, *system.library_folders]
    # A kit for linking may have only libfoo.so.
    candidates = list(existing([*names, *map(name_for_linking, names)], folders))
    if not candidates:
        return Linking()
    glibc = next(readable(existing([GLIBC], system.library_folders)), None)
    if not glibc:
        return Linking()

    def first(wanted: Collection[str], files: Iterable[Path]) -> elf.Library | None:
        usable = (each for each in readable(files) if each.machine == glibc.machine)
        return next((each for each in usable if {each.file.name, each.soname} & {*wanted}), None)

    library = first(names, candidates)
    if not library:
        return Linking()
    folders.insert(0, library.file.parent)
    missing, bound, known = set(symbols), dict[str, str](), list[str]()
    scope, seen = [library], set(names)
    for each in scope:  # The list grows, in the order in which the dynamic linker searches.
        defaults = each.default_versions(missing)
        missing -= defaults.keys()
        bound |= {symbol: version for symbol, version in defaults.items() if version}
        known += each.versions if any(defaults.values()) else []
        if not missing:
            break
        needed = [name for name in each.needed if name not in seen]
        seen.update(needed)
        places = [*each.run_path, *folders]
        scope += filter(None, (first([name], existing([name], places)) for name in needed))
    is_installed = any(header.is_relative_to(folder) for folder in system.folders)
    is_with_headers = is_installed or library.file.parent in nearby
    return Linking(library.file, is_with_headers, bound, tuple(dict.fromkeys(known)))


def beside(header: Path) -> list[Path]:
    """The folders in which a library that came with this header would lie."""
    prefix = next((each.parent for each in header.parents if each.name == "include"), None)
    if not prefix:
        return [header.parent]
    return [header.parent, *sorted(prefix.glob("lib/*-linux-*")), prefix / "lib64", prefix / "lib"]


def existing(names: Collection[str], folders: Iterable[Path]) -> Iterator[Path]:
    """Of several releases in one folder, the one that -l would take comes first."""

    def inside(folder: Path) -> list[Path]:
        # Unlike Path.is_file, this passes over a folder that may not be read.
        files = filter(os.path.isfile, (folder / name for name in names))
        return sorted(files, key=lambda file: not is_for_linking(file))

    return chain.from_iterable(map(inside, folders))


def name_for_linking(name: str) -> str:
    return name.partition(".so")[0] + ".so"


def is_for_linking(file: Path) -> bool:
    """Whether libfoo.so leads to this libfoo.so.1."""
    plain = file.with_name(name_for_linking(file.name))
    return os.path.realpath(plain) == os.path.realpath(file)


def readable(files: Iterable[Path]) -> Iterator[elf.Library]:
    return filter(None, map(elf.read, files))
