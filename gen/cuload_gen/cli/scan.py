"""Finds the entry points that a source names, and the signs of calls that it does not show."""

import io
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial

from cuload_gen.cli.findings import MOST_PLACES, Findings, Obstacle, Role, Use
from cuload_gen.cli.guards import Guards, Promise, Tests
from cuload_gen.cli.macros import FAKES_TEST, PASTES, STARTS_NAME, Macros
from cuload_gen.cli.modes import SETTINGS, Modes
from cuload_gen.cli.source import JOINED, Source, breaks
from cuload_gen.cli.syntax import PARENS, TESTS, WORD, brackets, word, words_in
from cuload_gen.ctext import own_functions
from cuload_gen.model import Api

UNEVALUATED = ("decltype", "typeof", "__typeof__", "sizeof")
# What may come right before a name, and the role that this gives it.
CONTEXTS: dict[str, Role | None] = {
    **{word(test) + r'\s*+\([\s"]*+': Role.TEST for test in TESTS[:2]},
    **{word(keyword) + r"\s*+\([\s&:]*+": None for keyword in UNEVALUATED},
    **{word(result) + r"\s++": None for result in ("CUresult", "CUDAAPI")},
    r"\.\s*+": Role.MEMBER,
    r"->\s*+": Role.MEMBER,
    '"': Role.STRING,
}
NAME = re.compile(
    "(?:" + "".join(f"{context}cu|" for context in CONTEXTS) + r"cu(?<!\wcu))[A-Z]\w*+(?:\s*+\()?"
)
# A look-up of one name that is not the driver's hides nothing.
OTHER_SYMBOL = rf'\s*+\((?:[^,()]++|{PARENS.pattern}){{1,9}},\s*+"(?!cu)\w++"\s*+\)'
SIGNS = {
    Obstacle.OWN_LOADER: [
        *(f"{word(name)}(?!{OTHER_SYMBOL})" for name in ("dlsym", "dlvsym", "GetProcAddress")),
        r"cu(?:GetProcAddress|load_symbol\b|daGetDriverEntryPoint)",
        r'"(?<!cuload_load\(")[\w./]*?(?:libcuda\.so[.1]*|nvcuda(?:\.dll)?)"',
    ],
    Obstacle.RUNTIME: ["<<<(?<!operator<<<)", r"cuda(?<!\wcuda)(?:Malloc|Free|[GS]etDevice)\w*\("],
}
SIGN_PATTERNS = [(kind, re.compile(sign)) for kind, signs in SIGNS.items() for sign in signs]
# A semicolon among a macro's arguments does not end one.
STATEMENT = re.compile(rf"(?:[^;(]++|{brackets('(', ')')}|\()++")
OF_INTEREST = re.compile("cu|<<<|dlv?sym|GetProcAddress")


class Passage:
    """The code of a file, or the bodies of its macros. Everything is on its original line."""

    def __init__(self, path: str) -> None:
        self.path, self.buffer, self.code = path, io.StringIO(), ""
        self.modes: list[tuple[int, Modes]] = [(0, frozenset())]  # from each place on
        self.lines = 0  # written so far
        self.cursor, self.cursor_line = 0, 0

    def write(self, text: str, line: int, modes: Modes) -> None:
        if modes != self.modes[-1][1]:
            self.modes.append((self.buffer.tell(), modes))
        self.buffer.write(JOINED * (line - self.lines) + text)
        self.lines = line + breaks(text, 0, len(text))

    def close(self) -> None:
        self.code = self.buffer.getvalue()
        self.buffer.close()

    def place(self, at: int) -> str:
        """Counts lines from the last place asked for, so that going through a file is linear."""
        self.cursor_line += breaks(self.code, self.cursor, at) - breaks(self.code, at, self.cursor)
        self.cursor = at
        return f"{self.path}:{self.cursor_line}"


class Scanner:
    def __init__(self, api: Api, macros: Macros, findings: Findings) -> None:
        self.api, self.macros, self.findings = api, macros, findings
        self.tests = Tests(api)
        self.vocabulary = {*vocabulary(api), *SETTINGS}
        self.meaning = lru_cache(4096)(self.meaning_of)

    def scan(self, source: Source, whole: Passage, bodies: Passage) -> None:
        if source.trigraphs:
            self.findings.obstruct(Obstacle.TRIGRAPHS, source.path)
        if source.assembly:
            self.findings.obstruct(Obstacle.ASSEMBLY, source.path)
        used: set[str] = set()  # the macros that have traits
        for words in words_in(source.code):
            used |= self.macros.traits.keys() & words
            self.findings.words |= words & self.vocabulary
        self.macros.settle()
        self.pasting(whole, used)
        having = partial(self.macros.having, words=used)
        trusted = not having(FAKES_TEST)
        for passage in (whole, bodies):
            promises: Iterable[tuple[int, Promise]] = ()
            if trusted and any(test in passage.code for test in TESTS):
                promises = Guards(self.tests, passage.code, having).stretches()
            self.names(passage, iter(promises))
            for obstacle, sign in SIGN_PATTERNS:
                if found := sign.search(passage.code):
                    self.findings.obstruct(obstacle, source.path, passage.place(found.start()))

    def names(self, passage: Passage, promises: Iterator[tuple[int, Promise]]) -> None:
        uses, changes = self.findings.uses, iter(passage.modes)
        promise: Promise = frozenset()
        modes: Modes = frozenset()
        promises_end, modes_end = (len(passage.code), promise), (len(passage.code), modes)
        next_promise, next_modes = next(promises, promises_end), next(changes)
        for found in NAME.finditer(passage.code):
            if meaning := self.meaning(found[0]):
                at = found.start()
                while next_promise[0] <= at:
                    promise, next_promise = next_promise[1], next(promises, promises_end)
                while next_modes[0] <= at:
                    modes, next_modes = next_modes[1], next(changes, modes_end)
                use = Use(*meaning, promise, modes)
                if len(uses[use]) < MOST_PLACES:
                    self.findings.use(use, passage.place(at))

    def meaning_of(self, text: str) -> tuple[str, Role] | None:
        """Of a match of NAME."""
        name = WORD.findall(text)[-1]
        if name not in self.api.names and name not in self.api.functions:
            return None
        for context, role in CONTEXTS.items():
            if re.match(context, text):
                return (name, role) if role else None
        return name, Role.CALL if text.endswith("(") else Role.REFERENCE

    def pasting(self, whole: Passage, used: set[str]) -> None:
        """Looks for a statement that has both a ## and the start of a name, through any macros."""
        macros, code = self.macros, whole.code
        pasting, starting = macros.having(PASTES, used), macros.having(STARTS_NAME, used)
        if not pasting or not (starting or macros.starts_name(code)):
            return
        for statement in STATEMENT.finditer(code):
            words = WORD.findall(statement[0])
            if pasting.isdisjoint(words):
                continue
            if not starting.isdisjoint(words) or macros.starts_name(statement[0]):
                at = next(w for w in WORD.finditer(code, *statement.span()) if w[0] in pasting)
                self.findings.obstruct(Obstacle.PASTING, whole.path, whole.place(at.start()))
                return


def vocabulary(api: Api) -> set[str]:
    """Every name that the API's header declares."""
    names = {*api.names, *api.functions, *api.types, *api.enumerators, *api.constants}
    names |= {function.pointer_type for function in api.functions.values()}
    names |= {getattr(each, "tag", "") for each in api.types.values()} - {""}
    return names | {*api.pointer_aliases, *own_functions(api.library)}
