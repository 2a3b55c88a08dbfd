"""The files under the paths that a user names, and which of them an #include means."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum
from pathlib import Path

from cuload_gen.cli.findings import Findings
from cuload_gen.errors import InputError

MAGIC = (b"\x7fELF", b"!<arch>\n", b"!<thin>\n")
MAY_BE_BINARY = re.compile(r"[^.]*|.*\.(?:a|o|so[.\d]*)")
is_file = os.path.isfile  # Unlike that of a Path, it does not fail on a name that is too long.


class Kind(Enum):
    """With the suffixes and names that tell it."""

    UNIT = ".c .cc .cpp .cxx .c++ .cp .cu .cppm .ccm .cxxm .c++m .ixx .hip .m .mm"
    HEADER = ".h .hh .hpp .hxx .h++ .cuh .inc .inl .ipp .tcc .tpp .txx .cuinc .def"
    OTHER = """.mk .am .ac .cmake .ninja .bazel .bzl .vcxproj .sh .py .pyx .rs .java .kt .go .cs .jl
    .zig .d .f90 .s .asm makefile gnumakefile cmakelists.txt meson.build compile_commands.json"""
    BINARY = ""


KINDS = {name: kind for kind in Kind for name in kind.value.split()}


class Tree:
    """Paths are kept as strings, since a Path takes several times the memory."""

    def __init__(self, paths: list[Path], folders: Iterable[Path], findings: Findings) -> None:
        """`folders` are only searched for headers."""
        self.named, self.folders, self.findings = paths, folders, findings
        self.files: dict[Kind | None, list[str]] = defaultdict(list)
        self.namesakes: dict[str, list[str]] = defaultdict(list)  # by name, in lower case
        self.sources: list[str] = []  # It grows as they refer to others.
        self.reached: set[int] = set()
        for path in paths:
            try:
                kinds = set(map(self.add, walk(path, set()) if path.is_dir() else [path]))
            except OSError as error:
                raise InputError(f"{error.filename}: {error.strerror}") from None
            if kinds <= {None, Kind.OTHER}:
                raise InputError(f"{path}: holds no C, C++ or CUDA source, ELF file or archive")
        self.binaries = list(self.unmet(self.files[Kind.BINARY]))  # It grows too.
        self.reach(self.files[Kind.UNIT] + self.files[Kind.HEADER])

    def add(self, path: Path) -> Kind | None:
        kind = kind_by_name(path)
        try:
            with path.open("rb") as file:
                kind = Kind.BINARY if file.read(8).startswith(MAGIC) else kind
        except OSError as error:
            if kind or MAY_BE_BINARY.fullmatch(path.name):
                raise
            self.findings.note(f"skipped {path}: {error.strerror}")
        self.files[kind].append(name := str(path))
        if kind is not Kind.BINARY:
            self.namesakes[path.name.lower()].append(name)
        return kind

    def reach(self, files: Iterable[str]) -> None:
        self.sources.extend(self.unmet(files))

    def unmet(self, files: Iterable[str]) -> Iterator[str]:
        """Those that exist, and have not come up before under any path."""
        for file in filter(is_file, files):
            if identity(file) not in self.reached:
                self.reached.add(identity(file))
                yield file

    def headers(self, includer: str, name: str, is_quoted: bool) -> list[str]:
        """The file beside the includer or in `folders`, or else every one whose path ends so."""
        for path in (folder / name for folder in (Path(includer).parent, *self.folders)):
            if (is_quoted or path.suffix) and is_file(path) and not path.samefile(includer):
                return [str(path)]
        ending = "/" + name.lower().rpartition("./")[2]
        namesakes = self.namesakes.get(ending.rpartition("/")[2], ())
        return [file for file in namesakes if f"{Path.cwd()}/{file}".lower().endswith(ending)]


def walk(folder: Path, seen: set[int]) -> Iterator[Path]:
    """Without devices, what starts with a dot, and links to a folder that was `seen`."""
    seen.add(identity(str(folder)))
    names = sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
    for path in map(folder.joinpath, names):
        if path.is_dir() and identity(str(path)) not in seen:
            yield from walk(path, seen)
        elif path.is_file() or not path.exists():
            yield path


def kind_by_name(path: Path) -> Kind | None:
    """A template such as config.h.in is of the kind that it becomes."""
    name = path.name.lower().removesuffix(".in")
    return KINDS.get(name) or KINDS.get(Path(name).suffix)


def identity(file: str) -> int:
    """The same for every path to one file."""
    status = Path(file).stat()
    return status.st_dev << 64 | status.st_ino
