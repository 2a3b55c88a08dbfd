"""The first pass over a program's sources: what they include, and what they define."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from cuload_gen.cli.findings import Findings, Obstacle
from cuload_gen.cli.macros import Macros
from cuload_gen.cli.modes import MAJOR, NEVER, SETTINGS, Branches, Modes
from cuload_gen.cli.source import HASH, WORD, Source, is_api_header
from cuload_gen.cli.tree import Tree, identity, implementations, is_system_header
from cuload_gen.errors import InputError
from cuload_gen.model import Api

DIRECTIVE = re.compile(rf"{HASH}(\w*+)[ \t\v]*+((\w*+)(\([^()\n]*+\))?(.*))")
HEADER = re.compile(r'"[^"]*"|<[^>\v]*>')
# What is left of `__has_include(<a/*b>)` once the rest is taken for a comment.
CUT_HEADER = re.compile(r"\(\s*+<[^\s<>]*+\s")
# An include guard, or a default for a setting.
UNLESS_DEFINED = re.compile(r"ifndef\s++(\w++)\s*+#\s*+define\s++\1\b")
OWN_HEADER = re.compile(r"(?:.*/)?cuload(?:_nvrtc|_nvjitlink|_nvml)?\.h")
DEEPEST_INCLUDE = 200  # as in GCC


class Opening(NamedTuple):
    """What a file does up to the API's header, where the settings take effect."""

    settings: frozenset[str] = frozenset()  # those that it surely defines
    binds: bool = False  # whether it may include that header

    def then(self, later: "Opening", surely: bool) -> "Opening":
        settings = self.settings | later.settings if surely and later.settings else self.settings
        return self if self.binds else Opening(settings, later.binds)


class Preprocessor:
    def __init__(self, api: Api, tree: Tree, macros: Macros, findings: Findings) -> None:
        self.api, self.tree, self.macros, self.findings = api, tree, macros, findings
        self.openings: dict[int, Opening] = {}  # of each file that was reached
        self.included: set[int] = set()
        self.outermost: set[frozenset[str]] = set()  # the settings of the files that include those
        self.implementations: list[str] = []  # of the headers
        self.steps: dict[str, int] = {}  # taken so far, on each of the program's own
        self.copies: list[str] = []  # files of cuload, and NVIDIA's headers
        self.values: dict[str, set[int]] = defaultdict(set)  # that each setting gets anywhere

    def read(self, path: str, depth: int = 0) -> Opening:
        if (file := identity(path)) not in self.openings:
            if depth > DEEPEST_INCLUDE:
                raise InputError(f"{path}: includes are nested more than {DEEPEST_INCLUDE} deep")
            self.openings[file] = Opening()  # for a file that includes itself
            source = Source(self.api, self.macros.stem, path)
            if source.provides:
                self.copies.append(path)
            else:
                self.openings[file] = self.follow(source, depth)
                self.steps[path] = source.steps
                self.implementations += implementations(path)
        if depth:
            self.included.add(file)
        elif self.openings[file].binds:
            self.outermost.add(self.openings[file].settings)
        return self.openings[file]

    def modes(self, path: str, given: Modes) -> Modes:
        """Any value that a setting has anywhere, and its default unless it is surely defined."""
        file = identity(path)
        ways = self.outermost if file in self.included else {self.openings[file].settings}
        for name, values in self.values.items():
            field, defined = SETTINGS[name], ways and all(name in way for way in ways)
            changes: list[dict[str, Any]] = [{field: value} for value in values]
            kept = (mode for mode in given if not defined or getattr(mode, field))
            given = frozenset([*kept, *(m._replace(**each) for m in given for each in changes)])
        return given

    def follow(self, source: Source, depth: int) -> Opening:
        if source.odd:
            self.findings.obstruct(Obstacle.ODD, source.path)
        code, opening, branches = source.code, Opening(), Branches()
        surely = [True]  # whether the file is compiled, and then each open #if
        for number, found in enumerate(source.matches(DIRECTIVE, code, 4)):
            at, (directive, rest, name, parameters, body) = found.start(1), found.groups("")
            branches.follow(directive, rest)
            if directive.startswith("if"):
                default = (number == 0 or name in SETTINGS) and UNLESS_DEFINED.match(code, at)
                surely.append(surely[-1] and bool(default))
            elif directive.startswith(("el", "endif")) and surely[1:]:
                surely[-1:] = [] if directive == "endif" else [False]
            if directive in ("if", "elif") and CUT_HEADER.search(rest):
                self.findings.obstruct(Obstacle.CUT_HEADER, source.path, source.place(at))
            if branches.least == NEVER:
                continue
            if directive in ("define", "undef") and name in SETTINGS:
                source.spend(10)
                self.values[name] |= self.values_of(directive, name, body, source.place(at))
                opening = opening.then(Opening(frozenset([name])), surely[-1])
            elif directive == "define":
                words = {each[0] for each in source.matches(WORD, body, 4)}
                source.spend(len(parameters) + len(body) // 10 + 3 * sum(map(body.count, "({")))
                self.macros.define(name, parameters, body, words)
            elif directive in ("include", "include_next", "import"):
                source.spend(60)
                opening = opening.then(self.include(source, rest, at, depth), surely[-1])
        return opening

    def values_of(self, directive: str, name: str, body: str, place: str) -> set[int]:
        if directive == "undef" or name != MAJOR:
            return {directive == "define"}
        values = {int(body)} if re.fullmatch(r"\s*[0-9]{1,9}\s*", body) else set(self.api.majors)
        if values - self.api.majors.keys():
            choices = ", ".join(map(str, self.api.majors))
            raise InputError(f"{place}: {MAJOR} must be one of {choices}")
        return values

    def include(self, source: Source, text: str, at: int, depth: int) -> Opening:
        place = source.place(at)
        if not (found := HEADER.match(text)):
            self.findings.obstruct(Obstacle.COMPUTED_INCLUDE, source.path, place)
            return Opening(binds=True)
        name = found[0][1:-1].encode("latin-1").decode().replace("\\", "/")
        quoted = text.startswith('"')
        if name in ("cuda_runtime.h", "cuda_runtime_api.h"):
            self.findings.obstruct(Obstacle.RUNTIME, source.path, place)
            return Opening()
        api_header = is_api_header(self.api, name)
        if paths := self.tree.headers(source.path, name, quoted):
            first, *others = {self.read(path, depth + 1) for path in paths}
            return Opening(binds=True) if others else first.then(Opening(binds=api_header), True)
        # A program may have a "gpu/cuda.h" of its own.
        known = (api_header and "/" not in name) or OWN_HEADER.fullmatch(name)
        if not known and (quoted or not is_system_header(name)):
            obstacle = Obstacle.ABSENT_HEADER if quoted else Obstacle.UNKNOWN_HEADER
            self.findings.obstruct(obstacle, name, place, name)
        return Opening(binds=api_header or "cuda" in name)
