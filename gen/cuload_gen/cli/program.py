"""Reads the paths that a user names: sources, binaries and folders of either."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from cuload_gen.cli.answer import counted
from cuload_gen.cli.call import Call
from cuload_gen.cli.source import Source
from cuload_gen.errors import InputError
from cuload_gen.model import Api

UNITS = {".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".cppm", ".ixx", ".hip", ".m", ".mm"}
HEADERS = {".h", ".hh", ".hpp", ".hxx", ".h++", ".cuh", ".inc", ".inl", ".ipp", ".tcc", ".tpp"}
HEADERS |= {".txx", ".cuinc", ".def", ".in"}
OTHER_LANGUAGES = {".py", ".pyx", ".rs", ".java", ".kt", ".go", ".cs", ".jl", ".zig", ".d", ".f90"}
KNOWN = ("cuda", "cuload")  # how the names of NVIDIA's headers and of ours begin
MAGIC = (b"\x7fELF", b"!<arch>\n", b"!<thin>\n")


@dataclass
class Program:
    paths: list[Path]
    # By resolved path: those that were named, and all that they include.
    sources: dict[Path, Source] = field(default_factory=dict)
    named: list[Path] = field(default_factory=list)
    includes: dict[tuple[Path, str], Path] = field(default_factory=dict)  # by includer and name
    imports: list[Call] = field(default_factory=list)
    copies: list[Path] = field(default_factory=list)  # files of cuload, and NVIDIA's headers
    notes: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)  # signs of calls that cannot be seen


def read(api: Api, paths: list[Path]) -> Program:
    program, judged = Program(paths), False
    try:
        for path in paths:
            for file in files_in(api, program, path) if path.is_dir() else [path]:
                judged |= add(api, program, file, file.read_bytes())
        follow_includes(api, program)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    if program.copies:
        copies = f"{counted(len(program.copies), 'file')}, such as {program.copies[0]}"
        program.notes.append(f"skipped what holds all of the API, not calls to it: {copies}")
    if paths and not judged:
        raise InputError("\n".join(["cannot be judged: no file here is a caller", *program.notes]))
    heads = {head for source in program.sources.values() for head in source.pasted_heads}
    for source in program.sources.values():
        source.paste(api, heads)
        program.hidden += source.hidden_ways()
    return program


def add(api: Api, program: Program, path: Path, data: bytes) -> bool:
    """False for a file that provides the API, and so tells nothing of what is called."""
    if data.startswith(MAGIC):
        # Everything else needs only the standard library.
        try:
            from cuload_gen.cli import binary
        except ModuleNotFoundError:
            raise InputError(f"{path}: reading a binary needs `pip install pyelftools`") from None
        calls = binary.calls(api, path, data, program.notes, program.hidden)
        program.imports += calls or []
        return calls is not None
    if path.suffix.lower() not in UNITS | HEADERS:
        raise InputError(f"{path}: cannot be judged: it is not C, C++, CUDA, ELF or an archive")
    source = Source(path, data)
    if source.provides(api):
        program.copies.append(path)
        return False
    program.sources[path.resolve()] = source
    return True


def follow_includes(api: Api, program: Program) -> None:
    """To the file beside the includer, or else to the one named file whose path ends that way."""
    program.named = list(program.sources)
    by_name = defaultdict(list)
    for path in program.named:
        by_name[path.name].append(path)
    pending, absent = list(program.named), {}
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
            elif quote == '"' and not by_name[beside.name] and not beside.name.startswith(KNOWN):
                absent[name] = source.path
    if absent:
        name, path = min(absent.items())
        program.notes.append(
            f'did not find {counted(len(absent), "header")}, such as "{name}" of {path}: '
            "name the folder of any that makes calls"
        )


def files_in(api: Api, program: Program, folder: Path) -> list[Path]:
    """Sources that make the calls stand for their binaries, which hide guards and may be stale."""
    files = walk(folder)
    sources = [file for file in files if file.suffix.lower() in UNITS | HEADERS]
    binaries = [file for file in files if is_binary(file)]
    if not sources and not binaries:
        raise InputError(f"{folder}: holds no C, C++ or CUDA source, and no ELF file or archive")
    for file in files:
        if file.suffix.lower() in OTHER_LANGUAGES:
            names = re.findall(r"cu[A-Z]\w*", file.read_text("latin-1"))
            if not api.names.keys().isdisjoint(names):
                program.hidden.append(f"{file} names entry points, in a language that is not read")
    if binaries and any(file.suffix.lower() in UNITS for file in sources):
        texts = (Source(file, file.read_bytes()) for file in sources)
        if any(source.may_call(api) and not source.provides(api) for source in texts):
            left = f"{counted(len(binaries), 'binary file')}, such as {binaries[0]}"
            program.notes.append(f"read the sources in {folder}, and not its {left}")
            return sources
    return sources + binaries


def walk(folder: Path) -> list[Path]:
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
    return [file for file in files if file.is_file()]


def is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8).startswith(MAGIC)
