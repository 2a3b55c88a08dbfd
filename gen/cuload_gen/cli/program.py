"""Reads the paths that a user names: sources, binaries and folders of either."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from cuload_gen.cli.answer import counted
from cuload_gen.cli.call import Call
from cuload_gen.cli.source import Source
from cuload_gen.errors import InputError
from cuload_gen.model import Api

UNITS = {".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".cppm", ".ixx"}
HEADERS = {".h", ".hh", ".hpp", ".hxx", ".h++", ".cuh", ".inc", ".inl", ".ipp", ".tcc", ".tpp"}
MAGIC = (b"\x7fELF", b"!<arch>\n", b"!<thin>\n")


@dataclass
class Program:
    paths: list[Path]
    # By resolved path: those that were named, and all that they include.
    sources: dict[Path, Source] = field(default_factory=dict)
    named: list[Path] = field(default_factory=list)
    includes: dict[tuple[Path, str], Path] = field(default_factory=dict)  # by includer and name
    imports: list[Call] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read(api: Api, paths: list[Path]) -> Program:
    program, judged = Program(paths), False
    try:
        for path in paths:
            for file in files_in(path, program.notes) if path.is_dir() else [path]:
                judged |= add(api, program, file, file.read_bytes())
        follow_includes(api, program)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    if paths and not judged:
        raise InputError("\n".join(["cannot be judged: no file here is a caller", *program.notes]))
    return program


def add(api: Api, program: Program, path: Path, data: bytes) -> bool:
    """False for a file that provides the API, and so tells nothing of what is called."""
    if data.startswith(MAGIC):
        # Everything else needs only the standard library.
        try:
            from cuload_gen.cli import binary
        except ModuleNotFoundError:
            raise InputError(f"{path}: reading a binary needs `pip install pyelftools`") from None
        calls = binary.calls(api, path, data, program.notes)
        program.imports += calls or []
        return calls is not None
    source = Source(path, data)
    if source.provides(api):
        program.notes.append(f"skipped {path}: it holds all of the API, not calls to it")
        return False
    program.sources[path.resolve()] = source
    return True


def follow_includes(api: Api, program: Program) -> None:
    """To the file beside the includer, or else to the one named file whose path ends that way."""
    program.named = list(program.sources)
    by_name = defaultdict(list)
    for path in program.named:
        by_name[path.name].append(path)
    pending = list(program.named)
    for includer in pending:
        source = program.sources[includer]
        for quote, name in source.includes:
            beside = source.path.parent / name
            if quote == '"' and beside.is_file():
                matches = [beside.resolve()]
                if matches[0] not in program.sources:
                    if (header := Source(beside, beside.read_bytes())).provides(api):
                        continue
                    program.sources[matches[0]] = header
                    pending += matches
            else:
                ending = f"/{name}"
                matches = [p for p in by_name[beside.name] if p.as_posix().endswith(ending)]
            if len(matches) == 1:
                program.includes[includer, name] = matches[0]


def files_in(folder: Path, notes: list[str]) -> list[Path]:
    """A source tree gives its sources, since its binaries hide guards and may be stale."""

    def fail(error: OSError) -> None:
        raise error

    files, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        real = Path(parent).resolve()
        folders[:] = sorted(name for name in folders if name[0] != "." and real not in seen)
        files += [
            Path(parent, name) for name in sorted(names) if name[0] != "." and real not in seen
        ]
        seen.add(real)
    files = [file for file in files if file.is_file()]
    sources = [file for file in files if file.suffix.lower() in UNITS | HEADERS]
    binaries = [file for file in files if is_binary(file)]
    if not sources and not binaries:
        raise InputError(f"{folder}: holds no C, C++ or CUDA source, and no ELF file or archive")
    if not any(file.suffix.lower() in UNITS for file in sources):
        return sources + binaries
    if binaries:
        left = counted(len(binaries), "binary file")
        notes.append(f"read the sources in {folder}, and not its {left}, such as {binaries[0]}")
    return sources


def is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8).startswith(MAGIC)
