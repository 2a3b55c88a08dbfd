"""The files under the paths that a user names, and which of them an #include means."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from cuload_gen.errors import InputError


class Tree:
    """Paths are kept as strings, since a Path takes several times the memory."""

    def __init__(self) -> None:
        self.namesakes: dict[str, list[str]] = defaultdict(list)  # by name, in lower case

    def add(self, file: str) -> None:
        self.namesakes[Path(file).name.lower()].append(file)

    def headers(self, includer: str, name: str, quoted: bool) -> list[str]:
        """The file beside the includer, or else every named file whose path ends that way."""
        beside = Path(includer).parent / name
        if (quoted or beside.suffix) and beside.is_file() and not beside.samefile(includer):
            return [str(beside)]
        ending = "/" + name.lower().rpartition("./")[2]
        namesakes = self.namesakes.get(beside.name.lower(), ())
        return [file for file in namesakes if f"{Path.cwd()}/{file}".lower().endswith(ending)]


def identity(file: str) -> int:
    """The same for every path to one file."""
    try:
        status = Path(file).stat()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    return status.st_dev << 64 | status.st_ino


def walk(folder: Path, failed: Callable[[OSError], None]) -> Iterator[Path]:
    """Without the files and folders whose names start with a dot."""
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=failed, followlinks=True):
        if (key := identity(parent)) in seen:
            folders.clear()
            continue
        seen.add(key)
        folders[:] = sorted(name for name in folders if name[0] != ".")
        yield from (Path(parent, name) for name in sorted(names) if name[0] != ".")
