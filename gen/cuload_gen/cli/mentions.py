"""--used-by: which functions a program may call, judged by its words alone.

To keep too much costs a few bytes, and to keep too little is an error of the linker."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from cuload_gen.cli import binary
from cuload_gen.cli.macros import LIBRARY_PASTES
from cuload_gen.cli.program import Program

TOKEN = re.compile(r"\w+|##")
PASTES = {"##", *LIBRARY_PASTES}


def words(
    paths: list[Path],
    names: Collection[str],
    is_vendors: Callable[[Path], bool],
    folders: Iterable[Path] = (),
) -> set[str]:
    """Those of the sources, and the `names` in the binaries."""
    program = Program(paths, (), is_vendors, folders)
    return in_sources(program) | in_binaries(program, names)


def in_sources(program: Program) -> set[str]:
    found = set(program.macros.users)  # with those that a build file defines
    for source in filter(None, map(program.source, program.steps)):
        found.update(token[0] for token in TOKEN.finditer(source.code))
    return found


def in_binaries(program: Program, names: Collection[str]) -> set[str]:
    """A linker may store a name as the tail of another, and a copy may have a prefix."""
    found, lengths = set[str](), {len(name) for name in names}
    for _, image in binary.images(program.tree):
        strings = {each[1].decode() for each in re.finditer(rb"(?<!\w)(\w++)\0", image.data)}
        found |= {text[-n:] for text in strings for n in lengths if text[-n:] in names}
    return found


def reached(
    found: set[str], names: Collection[str], leads_to: Mapping[str, Collection[str]]
) -> set[str]:
    """The `names` that these words are, lead to, or could be pasted into."""
    known: set[str] = set()
    while found:
        known |= found
        found = {word for name in found for word in leads_to.get(name, ())} - known
        if not found and known & PASTES:
            found = {n for n in (*names, *leads_to) if n not in known and is_made_of(n, known)}
    return known.intersection(names)


def is_made_of(name: str, pieces: set[str]) -> bool:
    ends = [0]
    for end in range(1, len(name) + 1):
        if any(name[start:end] in pieces for start in ends):
            ends.append(end)
    return ends[-1] == len(name)
