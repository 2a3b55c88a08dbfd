"""What is learned of a program from its files. It does not grow with the number of calls."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from cuload_gen.cli.guards import Promise
from cuload_gen.cli.modes import Modes
from cuload_gen.model import Api

MOST_PLACES = 20  # that are kept of each use
MOST_NOTES = 20


class Role(StrEnum):
    CALL = auto()
    REFERENCE = auto()  # without an argument list, as for a pointer or a macro
    MEMBER = auto()
    STRING = auto()
    FOREIGN = auto()  # in a language that is not read
    TEST = auto()


class Obstacle(Enum):
    """Why calls may be out of sight, and what would show them."""

    PASTING = "may paste an entry point's name together", "give the binary instead"
    COMPUTED_INCLUDE = "includes a file that a macro names", "give the binary instead"
    TRIGRAPHS = "has a trigraph", "give the binary instead"
    ASSEMBLY = "names an entry point to the assembler", "give the binary instead"
    ABSENT_HEADER = "includes a header that was not found", "name its folder or give the binary"
    UNREADABLE = "cannot be read", "put that right"
    OWN_LOADER = "looks functions up by name", "call them directly"
    RUNTIME = "uses the CUDA runtime, which has needs of its own", "check those separately"
    STRANGERS = "imports functions that the spec lacks", "use a newer cuload-gen"

    def __init__(self, reason: str, remedy: str) -> None:
        self.reason, self.remedy = reason, remedy

    @property
    def hides_linked_calls(self) -> bool:
        return self not in (Obstacle.OWN_LOADER, Obstacle.RUNTIME, Obstacle.STRANGERS)


class Use(NamedTuple):
    """A name in a source, or with no `modes` a symbol in a binary."""

    name: str
    role: Role
    promise: Promise = frozenset()
    modes: Modes = frozenset()


@dataclass(frozen=True)
class Call:
    name: str  # as the source wrote it, or as a binary's source may have
    symbol: str
    role: Role
    place: str
    optional: str = ""  # why the program runs without it, if it does


@dataclass
class Findings:
    uses: dict[Use, list[str]] = field(default_factory=lambda: defaultdict(list))  # with places
    words: set[str] = field(default_factory=set)  # those of the sources that the API has too
    # By the file to blame, with the sentence that says so.
    obstacles: dict[tuple[Obstacle, str], str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    hidden_guards: bool = False  # A binary may test the driver before it calls.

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

    def calls(self, api: Api, forced: int = 0) -> Iterator[Call]:
        """As the program is built or, if one is `forced`, at that major version."""
        for use, places in self.uses.items():
            name = use.name if use.modes else plain_name(api, use.name)
            for symbol in symbols(api, use, forced):
                guarded = not use.promise.isdisjoint([name, api.assured(api.functions[symbol])])
                for place in places:
                    yield Call(name, symbol, use.role, place, "guarded" if guarded else "")


def symbols(api: Api, use: Use, forced: int) -> list[str]:
    if not use.modes:
        return [rebuilt(api, use.name, forced) if forced else use.name]
    exact = use.role is Role.STRING and use.name in api.functions
    modes = [mode for mode in use.modes if mode.forced == forced]
    return sorted({use.name if exact else mode.bind(api, use.name) for mode in modes})


def plain_name(api: Api, symbol: str) -> str:
    name = api.functions[symbol].name
    return name if any(b.symbol == symbol for b in api.names.get(name, {}).values()) else symbol


def rebuilt(api: Api, symbol: str, major: int) -> str:
    """What a binary would import if its source used the plain name at a lower major version."""
    views = api.names.get(plain_name(api, symbol), {})
    if any(m > major and b.symbol == symbol for (m, _), b in views.items()):
        return views[major, api.functions[symbol].per_thread].symbol
    return symbol
