"""Reads the paths that a user names: sources, binaries and folders of either."""

import re
import stat
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path

from cuload_gen.cli.answer import counted
from cuload_gen.cli.findings import Call, Findings, Obstacle, Role, Use
from cuload_gen.cli.macros import Macros
from cuload_gen.cli.modes import Mode, Modes
from cuload_gen.cli.preprocess import Preprocessor
from cuload_gen.cli.tree import Tree, identity, walk
from cuload_gen.errors import InputError
from cuload_gen.files import read_code
from cuload_gen.model import Api


class Kind(Enum):
    UNIT = auto()
    HEADER = auto()
    BINARY = auto()
    FOREIGN = auto()


SUFFIXES = {
    Kind.UNIT: ".c .cc .cpp .cxx .c++ .cu .cppm .ixx .hip .m .mm",
    Kind.HEADER: ".h .hh .hpp .hxx .h++ .cuh .inc .inl .ipp .tcc .tpp .txx .cuinc .def",
    Kind.FOREIGN: ".py .pyx .rs .java .kt .go .cs .jl .zig .d .f90 .s .asm",
}
KINDS = {suffix: kind for kind, suffixes in SUFFIXES.items() for suffix in suffixes.split()}
MAGIC = (b"\x7fELF", b"!<arch>\n", b"!<thin>\n")
MAY_BE_BINARY = re.compile(r"[^.]*|.*\.(?:a|o|so[.\d]*)")


def read(api: Api, paths: list[Path], modes: Modes) -> Findings:
    """With each source compiled in any of `modes`."""
    program = Program(api)
    for path in paths:
        program.add(path)
    callers = program.read_sources(modes)
    callers |= program.read_binaries()
    program.read_other_languages(modes)
    if paths and not callers:
        reasons = [*program.findings.obstacles.values(), *program.findings.notes]
        raise InputError("\n".join(["cannot be judged: no file here is a caller", *reasons]))
    return program.findings


class Program:
    def __init__(self, api: Api) -> None:
        self.api, self.tree, self.findings = api, Tree(), Findings()
        self.files: dict[Kind, list[str]] = defaultdict(list)
        self.named: set[str] = set()  # singly, and not by their folder
        self.beside_sources: set[str] = set()  # the binaries of a folder that has sources too

    def add(self, path: Path) -> None:
        try:
            if path.is_dir():
                return self.add_folder(path)
            kind = Kind.BINARY if is_binary(path) else kind_by_name(path)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        if kind in (None, Kind.FOREIGN):
            raise InputError(f"{path}: cannot be judged: it is not C, C++, CUDA, ELF or an archive")
        if kind is not Kind.BINARY:
            self.tree.add(str(path))
        self.files[kind].append(str(path))
        self.named.add(str(path))

    def add_folder(self, folder: Path) -> None:
        found: dict[Kind, list[str]] = defaultdict(list)
        for path in walk(folder, self.unreadable):
            file, kind = str(path), kind_by_name(path)
            try:
                if not stat.S_ISREG(path.stat().st_mode):
                    continue
                kind = kind or (Kind.BINARY if is_binary(path) else None)
            except OSError as error:
                if kind or MAY_BE_BINARY.fullmatch(path.name):
                    self.unreadable(error)
                else:
                    self.findings.note(f"skipped {file}: {error.strerror}")
                continue
            if kind is not Kind.BINARY:
                self.tree.add(file)
            if kind:
                found[kind].append(file)
        if not found.keys() - {Kind.FOREIGN}:
            raise InputError(
                f"{folder}: holds no C, C++ or CUDA source, and no ELF file or archive"
            )
        if Kind.UNIT in found:
            self.beside_sources.update(found[Kind.BINARY])
        for kind, files in found.items():
            self.files[kind] += files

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
            detail = str(error).removeprefix(f"{file}: ")
            self.findings.obstruct(Obstacle.UNREADABLE, file, detail=detail)

    def read_sources(self, modes: Modes) -> bool:
        """Whether any is the program's own. A header is bound as the files that include it are."""
        macros = Macros(self.api)
        reader = self.preprocess(macros, modes)
        if macros.changed:  # A header was judged before all that its macros can do was known.
            self.findings.uses.clear()
            reader = self.preprocess(macros, modes)
        if reader.copies:
            copies = f"{counted(len(reader.copies), 'file')}, such as {reader.copies[0]}"
            self.findings.note(f"skipped what holds all of the API, not calls: {copies}")
        return len(reader.reached) > len(reader.copies)

    def preprocess(self, macros: Macros, modes: Modes) -> Preprocessor:
        reader = Preprocessor(self.api, self.tree, macros, self.findings)
        for kind in (Kind.UNIT, Kind.HEADER):
            for file in self.files[kind]:
                with self.reading(file):
                    if kind is Kind.UNIT or identity(file) not in reader.reached:
                        reader.read(file, modes)
        return reader

    def read_binaries(self) -> bool:
        callers, sources = False, list(self.findings.calls(self.api))
        obstacles = {obstacle for obstacle, _ in self.findings.obstacles}
        for file in self.files[Kind.BINARY]:
            if sources and file in self.beside_sources and file not in self.named:
                self.read_beside_sources(file, sources, obstacles)
            else:
                with self.reading(file):
                    callers |= read_binary(self.api, file, self.findings)
        return callers

    def read_beside_sources(self, file: str, calls: list[Call], obstacles: set[Obstacle]) -> None:
        """Takes from a binary what the sources' `calls` and `obstacles` do not account for.

        It may be built from them, and they show its guards. But it may be somebody else's too.
        """
        its, functions = Findings(), self.api.functions
        try:
            read_binary(self.api, file, its)
        except InputError:
            self.findings.note(f"took the sources to speak for {file}")
        named = {functions[call.symbol].legacy_symbol for call in calls}
        called = {
            functions[call.symbol].legacy_symbol
            for call in calls
            if call.role in (Role.CALL, Role.REFERENCE) and (its.hidden_guards or not call.optional)
        }
        for use, places in its.uses.items():
            known = called if use.role is Role.CALL else named
            if functions[use.name].legacy_symbol not in known:
                self.findings.use(use, places[0])
        for (obstacle, _), sentence in its.obstacles.items():
            if obstacle not in obstacles:
                self.findings.obstacles[obstacle, file] = sentence

    def read_other_languages(self, modes: Modes) -> None:
        bound = frozenset(Mode(mode.forced) for mode in modes)
        for file in self.files[Kind.FOREIGN]:
            with self.reading(file):
                for found in re.finditer(r"cu(?<!\wcu)[A-Z]\w*", read_code(Path(file))):
                    if found[0] in self.api.names or found[0] in self.api.functions:
                        self.findings.use(Use(found[0], Role.FOREIGN, modes=bound), file)


def read_binary(api: Api, file: str, findings: Findings) -> bool:
    try:
        from cuload_gen.cli import binary  # Everything else needs only the standard library.
    except ModuleNotFoundError:
        raise InputError(f"{file}: reading a binary needs `pip install pyelftools`") from None
    return binary.read(api, Path(file), findings)


def kind_by_name(path: Path) -> Kind | None:
    """A template such as config.h.in is of the kind that it becomes."""
    return KINDS.get(Path(path.name.lower().removesuffix(".in")).suffix)


def is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8).startswith(MAGIC)
