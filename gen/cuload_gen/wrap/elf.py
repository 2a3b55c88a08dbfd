"""The symbol versions of one shared library."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any, TypeVar

from cuload_gen import elf_files

VER_FLG_BASE = 1  # This version only names the file.
HIDDEN = 0x8000  # This definition is not the default one: it is f@V, and not f@@V.
T = TypeVar("T")


@dataclass(frozen=True)
class Library:
    file: Path
    machine: tuple[str, int]
    soname: str
    needed: tuple[str, ...]
    run_path: tuple[Path, ...]
    by_index: dict[int, str]  # the versions that it defines

    @property
    def versions(self) -> list[str]:
        return list(self.by_index.values())

    def default_versions(self, symbols: Collection[str]) -> dict[str, str]:
        """Those of `symbols` that a program can be linked to, each with its version or ""."""

        def find(elf: Any) -> dict[str, str]:
            table = next(elf.iter_sections("SHT_DYNSYM"))
            indices = next(elf.iter_sections("SHT_GNU_versym"), None)
            names = table.stringtable.data()
            if not any(f"{symbol}\0".encode() in names for symbol in symbols):
                return {}  # Reading every symbol of a large dependency would take seconds.
            found = {}
            for number, symbol in enumerate(table.iter_symbols()):
                if symbol.name in symbols and symbol["st_shndx"] != "SHN_UNDEF":
                    index = indices.get_symbol(number)["ndx"] if indices else 0
                    if isinstance(index, str) or not index & HIDDEN:  # The first two have names.
                        found[symbol.name] = self.by_index.get(index, "")
            return found

        return parsed(self.file, find) or {}


def read(file: Path) -> Library | None:
    def describe(elf: Any) -> Library:
        dynamic = list(next(elf.iter_sections("SHT_DYNAMIC")).iter_tags())

        def entries(kind: str) -> tuple[str, ...]:
            return tuple(getattr(entry, kind) for entry in dynamic if hasattr(entry, kind))

        by_index = {
            version["vd_ndx"]: next(names).name
            for section in elf.iter_sections("SHT_GNU_verdef")
            for version, names in section.iter_versions()
            if not version["vd_flags"] & VER_FLG_BASE
        }
        folders = filter(None, ":".join(entries("runpath") or entries("rpath")).split(":"))
        run_path = tuple(Path(Template(f).safe_substitute(ORIGIN=file.parent)) for f in folders)
        machine, soname = (elf["e_machine"], elf.elfclass), "".join(entries("soname"))
        return Library(file, machine, soname, entries("needed"), run_path, by_index)

    return parsed(file, describe)


def parsed(file: Path, reader: Callable[[Any], T]) -> T | None:
    """None for a file that is no shared library, or that cannot be read."""
    try:
        with file.open("rb") as stream, elf_files.opened(stream, str(file)) as elf:
            return reader(elf)
    except (OSError, StopIteration, elf_files.DamagedError):
        return None
