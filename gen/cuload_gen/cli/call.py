"""One use of an entry point, in a source file or a binary."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Call:
    name: str  # as the source wrote it, or as a binary's source may have
    symbol: str
    place: str
    optional: str = ""  # why the program runs without it, if it does
