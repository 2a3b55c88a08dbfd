"""What is learned of a program from its files. It does not grow with the number of calls."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from cuload_gen.cli.modes import Modes

MOST_PLACES = 20  # that are kept of each use
MOST_NOTES = 20


class Role(StrEnum):
    CALL = auto()
    REFERENCE = auto()  # without an argument list, as for a pointer or a macro
    MEMBER = auto()
    STRING = auto()
    FOREIGN = auto()  # in a build file, or a language that is not read
    TEST = auto()


class Obstacle(Enum):
    """Why calls may be out of sight, and what would show them."""

    PASTING = "may paste an entry point's name together", "give the binary instead"
    COMPUTED_INCLUDE = "includes a file that a macro names", "give the binary instead"
    ODD = "has a trigraph, or splits the end of a raw string", "give the binary instead"
    CUT_HEADER = "has a header's name that looks like a comment", "give the binary instead"
    ASSEMBLY = "names an entry point to the assembler", "give the binary instead"
    ABSENT_HEADER = "includes a header that was not found", "name its folder or give the binary"
    UNKNOWN_HEADER = (
        "includes a header that is not the system's",
        "name its folder or give the binary",
    )
    UNREADABLE = "cannot be read", "put that right"
    OWN_LOADER = "looks functions up by name", "call them directly"
    RUNTIME = "uses the CUDA runtime, which has needs of its own", "check those separately"
    STRANGERS = "imports functions that the spec lacks", "use a newer cuload-gen"

    def __init__(self, reason: str, remedy: str) -> None:
        self.reason, self.remedy = reason, remedy

    @property
    def hides_linked_calls(self) -> bool:
        """Whether a cut-down pair must keep everything. An unknown header is a library's, there."""
        return self.name not in ("OWN_LOADER", "RUNTIME", "STRANGERS", "UNKNOWN_HEADER")


class Use(NamedTuple):
    """A name in a source, or with no `modes` a symbol in a binary."""

    name: str
    role: Role
    modes: Modes = frozenset()
    guarded: bool = False


@dataclass
class Findings:
    uses: dict[Use, list[str]] = field(default_factory=lambda: defaultdict(list))  # with places
    words: set[str] = field(default_factory=set)  # those of the sources that the API has too
    # By the file to blame, with the sentence that says so.
    obstacles: dict[tuple[Obstacle, str], str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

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
