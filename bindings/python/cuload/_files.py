"""Files of code that a library is given by name. Pipes are left alone, as they can be read once."""

import os
import sys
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


class Copy:
    """A file with this text, for as long as this object lasts.

    It is in no folder, so nothing is left however the process ends. Windows has no such files.
    """

    def __init__(self, text: bytes) -> None:
        import tempfile
        import weakref

        if sys.platform == "win32":
            descriptor, self._path = tempfile.mkstemp(".ptx", "cuload-")
            os.close(descriptor)
            weakref.finalize(self, os.remove, self._path)
        else:
            if hasattr(os, "memfd_create"):
                descriptor = os.memfd_create("cuload")
            else:
                descriptor, name = tempfile.mkstemp()
                Path(name).unlink()
            # The library may still want the file while Python exits.
            weakref.finalize(self, os.close, descriptor).atexit = False
            self._path = f"/proc/self/fd/{descriptor}"
        Path(self._path).write_bytes(text)

    def __fspath__(self) -> str:
        return self._path
