"""Which code of a program is compiled, and how its names are bound there.

Only the macros that choose the binding are known. Code under any other condition counts.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from cuload_gen.cli.program import Program
from cuload_gen.cli.source import Part, Source, tokens
from cuload_gen.cli.syntax import COMPARISONS, Nodes, integer, nest, reading, split, texts
from cuload_gen.errors import InputError
from cuload_gen.model import Api

MAJOR = "CULOAD_CUDA_MAJOR"
PER_THREAD = "CUDA_API_PER_THREAD_DEFAULT_STREAM"
EVERY_SYMBOL = "CULOAD_EVERY_SYMBOL"


@dataclass(frozen=True)
class Passage:
    """The parts of one file that one translation unit compiles."""

    path: Path
    parts: tuple[Part, ...]
    doubtful: tuple[range, ...]  # the lines of each branch that may or may not be compiled
    major: int
    per_thread: bool
    every_symbol: bool


def passages(
    api: Api, program: Program, defined: Mapping[str, int], major: int | None
) -> list[Passage]:
    """With `defined` on the command line. A `major` overrules even the sources."""
    found: dict[Passage, None] = {}
    read: set[Path] = set()
    included = set(program.includes.values())
    # A header is bound as the files that include it are, so those go first.
    for path in sorted(program.named, key=lambda path: path in included):
        if path not in read:
            unit = Unit(api, program, dict(defined), major)
            with reading(program.sources[path].path):
                unit.read(path, certain=True)
            found |= dict.fromkeys(unit.passages())
            read |= unit.parts.keys()
    return list(found)


def narrow(api: Api, program: Program) -> None:
    """Drops the sources that have no bearing on a call, even through what they include."""
    includers = defaultdict(list)
    for (includer, _), path in program.includes.items():
        includers[path].append(includer)
    signs = (MAJOR, PER_THREAD, EVERY_SYMBOL, "cuload.h", "cuda.h")
    pending = [
        path
        for path, source in program.sources.items()
        if source.may_call(api) or any(sign in source.text for sign in signs)
    ]
    kept = set()
    for path in pending:
        if path not in kept:
            kept.add(path)
            pending += includers[path]
    program.named = [path for path in program.named if path in kept]
    program.includes = {key: path for key, path in program.includes.items() if path in kept}


class Unit:
    """One translation unit."""

    def __init__(
        self, api: Api, program: Program, macros: dict[str, int], major: int | None
    ) -> None:
        self.api, self.program, self.macros, self.forced = api, program, macros, major
        self.parts: dict[Path, list[Part]] = {}
        self.doubtful: dict[Path, list[range]] = defaultdict(list)
        self.bound = False  # Once the API's header is in, its settings have had their effect.

    @property
    def major(self) -> int:
        return self.forced or self.macros.get(MAJOR, self.api.newest_major)

    def passages(self) -> Iterator[Passage]:
        for path, parts in self.parts.items():
            modes = PER_THREAD in self.macros, EVERY_SYMBOL in self.macros
            if (source := self.program.sources[path]).may_call(self.api):
                doubtful = tuple(self.doubtful[path])
                yield Passage(source.path, tuple(parts), doubtful, self.major, *modes)

    def read(self, path: Path, certain: bool) -> None:
        source = self.program.sources[path]
        kept = self.parts[path] = []
        # For each open #if: whether this branch is taken, whether an earlier one was, and its line.
        # None is "perhaps".
        branches: list[tuple[bool | None, bool | None, int]] = []
        for index, part in enumerate(source.parts):
            directive = part.directive or ""
            if directive.startswith(("el", "endif")) and branches and branches[-1][0] is None:
                self.doubtful[path].append(range(branches[-1][2], part.line))
            if directive.startswith("if"):
                taken = is_guard(source.parts, index) or self.holds(part)
                branches.append((taken, False, part.line))
            elif directive.startswith("el") and branches:
                earlier = either(*branches[-1][:2])
                taken = True if directive == "else" else self.holds(part)
                branches[-1] = negated(either(earlier, negated(taken))), earlier, part.line
            elif directive == "endif":
                branches = branches[:-1]
            elif all(taken is not False for taken, *_ in branches):
                sure = certain and all(taken for taken, *_ in branches)
                if directive == "include":
                    self.include(path, part, sure)
                elif directive in ("define", "undef"):
                    self.define(source, part, sure)
                if part.directive in (None, "define"):
                    kept.append(part)

    def include(self, includer: Path, part: Part, certain: bool) -> None:
        path = self.program.includes.get((includer, part.included))
        if path is None:
            self.bound |= Path(part.included).name in ("cuload.h", *self.api.headers)
        elif path not in self.parts:
            self.read(path, certain)

    def define(self, source: Source, part: Part, certain: bool) -> None:
        if not part.text.lstrip().startswith((MAJOR, PER_THREAD, EVERY_SYMBOL)):
            return
        name, *body = nest(tokens(part))
        place = f"{source.path}:{part.line}"
        major = self.value(body) if name.text == MAJOR and part.directive == "define" else 1
        if self.bound or not certain or major is None:
            cause = "comes after the header" if self.bound else "depends on other macros"
            self.program.notes.append(f"ignored {name.text} at {place}: it {cause}")
        elif part.directive == "undef":
            self.macros.pop(name.text, None)
        elif name.text == MAJOR and major not in self.api.majors:
            choices = ", ".join(map(str, self.api.majors))
            raise InputError(f"{place}: {MAJOR} must be one of {choices}")
        else:
            self.macros[name.text] = major

    def holds(self, condition: Part) -> bool | None:
        nodes, directive = nest(tokens(condition)), condition.directive or ""
        if directive.endswith("def") and nodes:
            defined = self.defined(nodes[0].text)
            return negated(defined) if directive.endswith("ndef") else defined
        return truth(self.value(nodes))

    def defined(self, name: str) -> bool | None:
        if name in (MAJOR, "CUDA_VERSION") and self.bound:
            return True
        return name in self.macros if name in (MAJOR, PER_THREAD, EVERY_SYMBOL) else None

    def value(self, nodes: Nodes) -> int | None:
        if "?" in (words := texts(nodes)):
            return None
        if "||" in words:
            return either(*(truth(self.value(part)) for part in split(nodes, "||")))
        if "&&" in words:
            return negated(either(*(negated(truth(self.value(p))) for p in split(nodes, "&&"))))
        for at, word in reversed(list(enumerate(words))):
            if word in COMPARISONS:
                left, right = self.value(nodes[:at]), self.value(nodes[at + 1 :])
                return None if left is None or right is None else COMPARISONS[word](left, right)
        match words:
            case ["!", *_]:
                return negated(truth(self.value(nodes[1:])))
            case ["("]:
                return self.value(nodes[0].inside)
            case ["defined", _]:
                return self.defined((nodes[1].inside or nodes[1:])[0].text)
            case [word]:
                known = {MAJOR: self.major, "CUDA_VERSION": self.api.majors[self.major]}
                return known.get(word, integer(word))
        return None


def is_guard(parts: list[Part], index: int) -> bool:
    """Whether this is `#ifndef X`, `#define X`, at the top of a file."""
    if index != 1 or len(parts) < 4 or parts[1].directive != "ifndef":
        return False
    name = parts[1].text.split()
    return parts[3].directive == "define" and parts[3].text.split()[:1] == name != [MAJOR]


def truth(value: int | None) -> bool | None:
    return None if value is None else bool(value)


def negated(value: bool | None) -> bool | None:
    return None if value is None else not value


def either(*values: bool | None) -> bool | None:
    return True if any(values) else None if None in values else False
