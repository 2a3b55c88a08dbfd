"""Reads the paths that a user names: sources, binaries and folders of either."""

import re
import stat
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from itertools import chain
from pathlib import Path

from cuload_gen.cli.answer import counted
from cuload_gen.cli.findings import Findings, Obstacle, Role, Use
from cuload_gen.cli.macros import Macros
from cuload_gen.cli.modes import Mode, Modes
from cuload_gen.cli.preprocess import Preprocessor
from cuload_gen.cli.scan import Scanner
from cuload_gen.cli.source import Source
from cuload_gen.cli.tree import Tree, identity, is_file, walk
from cuload_gen.errors import InputError
from cuload_gen.files import read_code
from cuload_gen.model import Api


class Kind(Enum):
    UNIT = auto()
    HEADER = auto()
    BINARY = auto()
    BUILD = auto()
    FOREIGN = auto()


NAMES = {
    Kind.UNIT: ".c .cc .cpp .cxx .c++ .cu .cppm .ixx .hip .m .mm",
    Kind.HEADER: ".h .hh .hpp .hxx .h++ .cuh .inc .inl .ipp .tcc .tpp .txx .cuinc .def",
    Kind.BUILD: ".mk .am .ac .cmake .ninja .bazel .bzl .vcxproj .sh makefile gnumakefile "
    "cmakelists.txt meson.build compile_commands.json setup.py build.rs",
    Kind.FOREIGN: ".py .pyx .rs .java .kt .go .cs .jl .zig .d .f90 .s .asm",
}
KINDS = {name: kind for kind, names in NAMES.items() for name in names.split()}
MAGIC = (b"\x7fELF", b"!<arch>\n", b"!<thin>\n")
MAY_BE_BINARY = re.compile(r"[^.]*|.*\.(?:a|o|so[.\d]*)")
# In a build file
DEFINITION = re.compile(r"""(-D\s*+|\b)(\w++)(\([\w, ]*+\))?=[\\"']*+(\w++)""")
FILE_NAME = re.compile(r"(?<![\w./+-])/?([\w./+-]{1,200}\.[ch]\w{0,2})\b")


def read(api: Api, paths: list[Path], modes: Modes) -> Findings:
    """With each source compiled in any of `modes`."""
    program = Program(api)
    for path in paths:
        program.add(path)
    program.read_other_languages(modes)
    callers = program.read_sources(modes)
    callers |= program.read_binaries()
    if paths and not callers:
        reasons = [*program.findings.obstacles.values(), *program.findings.notes]
        raise InputError("\n".join(["cannot be judged: no file here is a caller", *reasons]))
    return program.findings


class Program:
    def __init__(self, api: Api) -> None:
        self.api, self.tree, self.macros, self.findings = api, Tree(), Macros(api), Findings()
        self.files: dict[Kind | None, list[str]] = defaultdict(list)
        self.named: set[str] = set()  # singly, and not by their folder

    def add(self, path: Path) -> None:
        try:
            if path.is_dir():
                kinds = {self.add_found(file) for file in walk(path, self.unreadable)}
                if kinds.isdisjoint([Kind.UNIT, Kind.HEADER, Kind.BINARY]):
                    raise InputError(f"{path}: holds no C, C++ or CUDA source, ELF file or archive")
                return
            kind = Kind.BINARY if is_binary(path) else kind_by_name(path)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        if kind in (None, Kind.FOREIGN):
            raise InputError(f"{path}: cannot be judged: it is not C, C++, CUDA, ELF or an archive")
        self.named.add(str(path))
        self.keep(str(path), kind)

    def add_found(self, path: Path) -> Kind | None:
        kind = kind_by_name(path)
        try:
            if stat.S_ISREG(path.stat().st_mode):
                return self.keep(str(path), kind or (Kind.BINARY if is_binary(path) else None))
        except OSError as error:
            if kind or MAY_BE_BINARY.fullmatch(path.name):
                self.unreadable(error)
            else:
                self.findings.note(f"skipped {path}: {error.strerror}")
        return None

    def keep(self, file: str, kind: Kind | None) -> Kind | None:
        self.files[kind].append(file)
        if kind is not Kind.BINARY:
            self.tree.add(file)
        return kind

    def unreadable(self, error: OSError) -> None:
        self.findings.obstruct(Obstacle.UNREADABLE, error.filename, detail=error.strerror or "")

    @contextmanager
    def reading(self, file: str) -> Iterator[None]:
        """One bad file in a folder does not stop the scan of the others."""
        try:
            yield
        except InputError as error:
            if file in self.named:
                raise
            detail = str(error).removeprefix(f"{file}: ").partition("\n")[0]
            self.findings.obstruct(Obstacle.UNREADABLE, file, detail=detail)

    def read_other_languages(self, modes: Modes) -> None:
        bound = frozenset(Mode(mode.forced) for mode in modes)
        for kind in (Kind.BUILD, Kind.FOREIGN):
            for file in self.files[kind]:
                with self.reading(file):
                    text = read_code(Path(file))
                    for found in re.finditer(rf"\b{self.macros.stem}\w+", text):
                        if found[0] in self.macros.names:
                            self.findings.use(Use(found[0], Role.FOREIGN, bound), file)
                    if kind is Kind.BUILD:
                        self.read_build_file(Path(file).parent, text)

    def read_build_file(self, folder: Path, text: str) -> None:
        """It may define macros, with or without -D, and refer to sources that were not named."""
        for flag, name, parameters, body in set(DEFINITION.findall(text)):
            if body in self.macros.names:
                self.findings.words.add(body)
            if flag or body in self.macros.starts:
                self.macros.define(name, parameters, body, {body})
        for path in sorted({folder / name for name in FILE_NAME.findall(text)}):
            if (kind := kind_by_name(path)) in (Kind.UNIT, Kind.HEADER) and is_file(path):
                self.files[kind].append(str(path))

    def read_sources(self, given: Modes) -> bool:
        """Whether any is the program's own."""
        reader = Preprocessor(self.api, self.tree, self.macros, self.findings)
        for file in chain(self.files[Kind.UNIT], self.files[Kind.HEADER], reader.implementations):
            with self.reading(file):
                if kind_by_name(Path(file)) is Kind.UNIT or identity(file) not in reader.openings:
                    reader.read(file)
        self.macros.close()
        scanner = Scanner(self.api, self.macros, self.findings)
        for file, steps in reader.steps.items():
            with self.reading(file):
                source = Source(self.api, self.macros.stem, file, steps)
                scanner.scan(source, reader.modes(file, given))
        if reader.copies:
            copies = f"{counted(len(reader.copies), 'file')}, such as {reader.copies[0]}"
            self.findings.note(f"skipped what holds all of the API, not calls: {copies}")
        return bool(reader.steps)

    def read_binaries(self) -> bool:
        callers = False
        for file in self.files[Kind.BINARY]:
            with self.reading(file):
                try:
                    from cuload_gen.cli import binary  # All else needs only the standard library.
                except ModuleNotFoundError:
                    raise InputError(f"{file}: reading it needs `pip install pyelftools`") from None
                callers |= binary.read(self.api, self.macros.stem, Path(file), self.findings)
        return callers


def kind_by_name(path: Path) -> Kind | None:
    """A template such as config.h.in is of the kind that it becomes."""
    name = path.name.lower().removesuffix(".in")
    return KINDS.get(name) or KINDS.get(Path(name).suffix)


def is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8).startswith(MAGIC)
