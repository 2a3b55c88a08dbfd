"""Files of code that a library is given by name. Pipes are left alone, as they can be read once."""

import codecs
import os
from pathlib import Path

# Of a cubin, a fat binary and an archive.
_BINARY_STARTS = (b"\x7fELF", b"\x50\xed\x55\xba", b"!<ar")


def image_in(name: bytes) -> bytes | None:
    path = Path(os.fsdecode(name))
    return path.read_bytes() if path.is_file() else None


def text_in(name: bytes) -> bytes | None:
    """None for a binary, which may be large. The library reports a file that cannot be read."""
    path = Path(os.fsdecode(name))
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            start = file.read(len(_BINARY_STARTS[0]))
            return None if start in _BINARY_STARTS else start + file.read()
    except OSError:
        return None


class CopyWithoutBom:
    """A temporary file for as long as this lasts. It has the same name, for the library's logs."""

    def __init__(self, name: bytes, text: bytes) -> None:
        import shutil
        import tempfile
        import weakref

        folder = tempfile.mkdtemp(prefix="cuload-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self._path = Path(folder, Path(os.fsdecode(name)).name)
        self._path.write_bytes(text.removeprefix(codecs.BOM_UTF8))

    def __fspath__(self) -> str:
        return str(self._path)
