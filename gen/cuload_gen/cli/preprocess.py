"""Follows a source's directives: what is included, what is defined, and what may be compiled."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial

from cuload_gen.cli import modes as settings
from cuload_gen.cli.findings import Findings, Obstacle
from cuload_gen.cli.macros import SPILLS, Macros
from cuload_gen.cli.modes import MAJOR, SETTINGS, Modes
from cuload_gen.cli.scan import OF_INTEREST, Passage, Scanner
from cuload_gen.cli.source import JOINED, Source, breaks, is_api_header
from cuload_gen.cli.syntax import ELSE, ENDIF, GAP, IF, WORD
from cuload_gen.cli.tree import Tree, identity
from cuload_gen.errors import InputError
from cuload_gen.model import Api

DIRECTIVE = re.compile(r"\n[ \t\v]*+#[ \t\v]*+(\w*+)[ \t\v]*+(.*)")
DEFINITION = re.compile(r"(\w*+)(\([^()]*+\))?(.*)")
HEADER = re.compile(r'"[^"]*"|<[^>]*>')
INCLUDE_GUARD = re.compile(r"\s*#\s*ifndef\s+(\w+)\s*#\s*define\s+\1\b")
RUNTIME_HEADERS = ("cuda_runtime.h", "cuda_runtime_api.h")
OWN_HEADER = re.compile(r"(?:.*/)?cuload(?:_nvrtc|_nvjitlink|_nvml)?\.h")
DEEPEST_INCLUDE = 200  # as in GCC


class Preprocessor:
    """Reads each file once for each set of modes in which it is included."""

    def __init__(self, api: Api, tree: Tree, macros: Macros, findings: Findings) -> None:
        self.api, self.tree, self.macros, self.findings = api, tree, macros, findings
        self.scanner = Scanner(api, macros, findings)
        self.split: Callable[[Modes, str], tuple[Modes, Modes]]
        self.split = lru_cache(1024)(partial(settings.split, api))
        self.results: dict[tuple[int, Modes], Modes] = {}  # the modes that each file leaves
        self.reached: set[int] = set()
        self.copies: list[str] = []  # files of cuload, and NVIDIA's headers

    def read(self, path: str, modes: Modes, depth: int = 0) -> Modes:
        file = identity(path)
        if (file, modes) not in self.results:
            if depth > DEEPEST_INCLUDE:
                raise InputError(f"{path}: includes are nested more than {DEEPEST_INCLUDE} deep")
            self.results[file, modes] = modes  # for a file that includes itself
            source = Source(self.api, path)
            if source.provides:
                self.copies += [] if file in self.reached else [path]
            self.reached.add(file)
            self.results[file, modes] = Reading(self, source, modes, depth).run()
        return self.results[file, modes]


@cache
def shared(modes: Modes) -> Modes:
    """One object for all equal sets, since one is kept for each file."""
    return modes


@dataclass(slots=True)
class Conditional:
    """An open #if."""

    waiting: Modes  # those that may have taken no branch yet
    done: Modes  # what the earlier branches left
    between_statements: bool  # whether all of its directives so far stand there
    is_include_guard: bool


class Reading:
    """Of one file. It takes the directives and the dead branches out of the code."""

    def __init__(self, owner: Preprocessor, source: Source, modes: Modes, depth: int) -> None:
        self.owner, self.source, self.modes, self.depth = owner, source, modes, depth
        self.api, self.findings = owner.api, owner.findings
        self.code, self.bodies = Passage(source.path), Passage(source.path)
        self.open: list[Conditional] = []
        self.between_statements = True
        self.line = 0

    @property
    def place(self) -> str:
        return f"{self.source.path}:{self.line}"

    def run(self) -> Modes:
        text, at = self.source.code, 0
        guard = INCLUDE_GUARD.match(text)
        for found in DIRECTIVE.finditer(text):
            self.copy(text[at : found.start() + 1])
            name, rest = found.groups()
            if name.startswith(("if", "el", "endif")):
                self.branch(name, rest, bool(guard) and at == 0)
            elif self.modes and name in ("define", "undef"):
                self.define(name, rest)
            elif self.modes and name in ("include", "include_next", "import"):
                self.include(rest)
            self.line += found[0].count(JOINED)
            at = found.end()
        self.copy(text[at:])
        self.code.close()
        self.bodies.close()
        self.owner.scanner.scan(self.source, self.code, self.bodies)
        return shared(self.modes.union(*(each.waiting | each.done for each in self.open)))

    def copy(self, text: str) -> None:
        if self.modes and (last := text.rstrip()[-1:]):
            self.between_statements = last in ";{}"
            self.code.write(text, self.line, self.modes)
        self.line += breaks(text, 0, len(text))

    def mark(self, mark: str) -> None:
        """With a semicolon if one would change nothing, to show that a statement may begin."""
        self.code.buffer.write(mark + ";" if self.between_statements else mark)

    def branch(self, directive: str, condition: str, is_include_guard: bool) -> None:
        if directive.startswith("if"):
            self.open.append(Conditional(self.modes, frozenset(), True, is_include_guard))
            mark = IF
        elif self.open:
            self.open[-1].done |= self.modes
            mark = ENDIF if directive == "endif" else ELSE
        else:
            return
        conditional = self.open[-1]
        conditional.between_statements &= self.between_statements
        self.between_statements = conditional.between_statements
        self.mark(mark)
        if directive == "endif":
            self.open.pop()
            # Whoever skips a guarded header has had its settings before.
            skipping = frozenset() if conditional.is_include_guard else conditional.waiting
            self.modes = (conditional.done | skipping) or conditional.waiting
        elif directive == "else":
            self.modes, conditional.waiting = conditional.waiting, frozenset()
        else:
            if directive.endswith("def"):
                condition = ("!" if directive.endswith("ndef") else "") + "defined " + condition
            elif self.owner.macros.having(SPILLS, WORD.findall(condition)):
                condition = ""
            self.modes, conditional.waiting = self.owner.split(conditional.waiting, condition)

    def define(self, directive: str, text: str) -> None:
        found = DEFINITION.match(text)
        assert found
        name, parameters, body = found.groups("")
        if name in SETTINGS:
            values = self.values(name, body.strip()) if directive == "define" else [0]
            if any(m.bound and m.setting(name, v) != m for m in self.modes for v in values):
                self.findings.note(f"{name} at {self.place} comes after the header")
            self.modes = frozenset(m.setting(name, value) for m in self.modes for value in values)
        elif directive == "define":
            self.owner.macros.define(name, parameters, body)
            if OF_INTEREST.search(body):
                self.bodies.write(body + GAP, self.line, self.modes)

    def values(self, name: str, body: str) -> list[int]:
        if name != MAJOR:
            return [1]
        if not re.fullmatch("[0-9]{1,9}", body):
            return list(self.api.majors)
        if int(body) not in self.api.majors:
            choices = ", ".join(map(str, self.api.majors))
            raise InputError(f"{self.place}: {MAJOR} must be one of {choices}")
        return [int(body)]

    def include(self, text: str) -> None:
        self.mark(GAP)
        if not (found := HEADER.match(text)):
            self.findings.obstruct(Obstacle.COMPUTED_INCLUDE, self.source.path, self.place)
            return
        name, quoted = found[0][1:-1].replace("\\", "/"), text.startswith('"')
        if name in RUNTIME_HEADERS:
            self.findings.obstruct(Obstacle.RUNTIME, self.source.path, self.place)
            return
        if paths := self.owner.tree.headers(self.source.path, name, quoted):
            after = [self.owner.read(path, shared(self.modes), self.depth + 1) for path in paths]
            self.modes = frozenset().union(*after)
        elif quoted and not self.holds_no_calls(name):
            self.findings.obstruct(Obstacle.ABSENT_HEADER, name, self.place, name)
        if is_api_header(self.api, name):
            self.modes = frozenset(mode._replace(bound=True) for mode in self.modes)

    def holds_no_calls(self, header: str) -> bool:
        """A program may have a "gpu/cuda.h" of its own."""
        nvidias = "/" not in header and is_api_header(self.api, header)
        return nvidias or bool(OWN_HEADER.fullmatch(header))
