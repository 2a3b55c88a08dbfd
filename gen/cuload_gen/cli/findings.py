"""What is learned of a program from its files. It does not grow with the number of calls."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

MOST_PLACES = 20  # that are kept of each use
MOST_NOTES = 20


class Role(Enum):
    """How a program has an entry point's name."""

    CALL = "as a call"
    REFERENCE = "without arguments"
    MEMBER = "as a member"
    STRING = "as a string"
    OTHER = "in a language that is not read"


class Obstacle(Enum):
    """Why calls may be out of sight, and what would show them."""

    PASTING = "may paste an entry point's name together", "give the binary instead"
    COMPUTED_INCLUDE = "includes a file that a macro names", "give the binary instead"
    ODD = "may be misread", "give the binary instead"
    DIGRAPH = "has a digraph", "give the binary instead"
    ASSEMBLY = "names an entry point to the assembler", "give the binary instead"
    ABSENT_HEADER = "includes a header that was not found", "name its folder or give the binary"
    LIBRARY_HEADER = "includes a header that is not the system's", "name its folder"
    LIBRARY = "links a library that is not the system's", "name that too"
    DAMAGED = "cannot be read", "put that right"
    LTO = "was compiled with -flto", "name its sources or the linked file"
    WHOLE_COPY = "holds all of its copy of cuload", "name its sources, or link with --gc-sections"
    OWN_LOADER = "looks functions up by name", "call them directly"
    RUNTIME = "uses the CUDA runtime, which has needs of its own", "check those separately"
    NOT_IN_SPEC = "imports functions that the spec lacks", "use a newer cuload-gen"

    def __init__(self, reason: str, remedy: str) -> None:
        self.reason, self.remedy = reason, remedy


class Use(NamedTuple):
    name: str  # as the source wrote it, or as a binary's source may have
    symbol: str
    role: Role
    guarded: bool = False


@dataclass
class Findings:
    uses: dict[Use, list[str]] = field(default_factory=lambda: defaultdict(list))  # with places
    # By the file to blame, with the sentence that says so.
    obstacles: dict[tuple[Obstacle, str], str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    has_own_loader: bool = False

    def note(self, sentence: str) -> None:
        if len(self.notes) < MOST_NOTES and sentence not in self.notes:
            self.notes.append(sentence)

    def use(self, use: Use, place: str) -> None:
        places = self.uses[use]
        if len(places) < MOST_PLACES and place not in places:
            places.append(place)

    def obstruct(self, obstacle: Obstacle, file: str, place: str = "", detail: str = "") -> None:
        sentence = f"{place or file} {obstacle.reason}" + (f" ({detail})" if detail else "")
        self.obstacles.setdefault((obstacle, file), sentence)
        self.has_own_loader |= obstacle is Obstacle.OWN_LOADER
