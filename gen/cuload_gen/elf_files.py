"""Opens ELF files with pyelftools, which is imported only once there is one to read."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from cuload_gen.errors import InputError

# What pyelftools raises for a damaged file, besides its own errors.
DAMAGE = (struct.error, ValueError, LookupError, OverflowError, TypeError, AttributeError)


class DamagedError(InputError):
    """The file is no ELF file, or not a whole one."""


@contextmanager
def opened(stream: BinaryIO, place: str) -> Iterator[Any]:
    """The file is parsed as it is used, so damage may show anywhere in the block."""
    try:
        from elftools.common.exceptions import ELFError
        from elftools.construct import ConstructError
        from elftools.elf.elffile import ELFFile
    except ModuleNotFoundError:
        raise InputError(f"{place}: reading it needs `pip install pyelftools`") from None
    try:
        yield ELFFile(stream)
    except (ELFError, ConstructError, *DAMAGE) as error:
        raise DamagedError(f"{place}: damaged, or no ELF file: {error}") from None
