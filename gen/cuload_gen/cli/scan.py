"""The second pass: the entry points that a source names, and the signs of calls that it hides."""

import re
from functools import cache, lru_cache

from cuload_gen.cli.findings import MOST_PLACES, Findings, Obstacle, Role, Use
from cuload_gen.cli.guards import NOTHING, Guards
from cuload_gen.cli.macros import PARENS, TESTS, Macros
from cuload_gen.cli.modes import NEVER, SETTINGS, VERSION, Branches, Modes
from cuload_gen.cli.source import HASH, SUSPECT, WORD, Source, word
from cuload_gen.ctext import own_functions
from cuload_gen.model import Api

# What may come right before a name, and the role that this gives it.
CONTEXTS: dict[str, Role | None] = {
    **{word(test) + r'\s*+\([\s"]*+': Role.TEST for test in TESTS[:2]},
    **{word(w) + r"\s*+\([\s&:]*+": None for w in ("decltype", "typeof", "__typeof__", "sizeof")},
    **{word(result) + r"[ \t\v]++": None for result in ("CUresult", "CUDAAPI")},
    r"\.\s*+": Role.MEMBER,
    r"->\s*+": Role.MEMBER,
    '"': Role.STRING,
}
# What is no code: the name in a #define, and all of any other directive but #pragma.
NO_CODE = rf"{HASH}(?:define\s++\w*+|(?!pragma)(?P<directive>\w*+)(?P<rest>.*))"
# A look-up of one name that is not the driver's hides nothing.
OTHER_SYMBOL = rf'\s*+\((?:[^,()]{{1,99}}+|{PARENS.pattern}){{1,9}},\s*+"(?!cu)\w++"\s*+\)'
SIGNS = {
    Obstacle.OWN_LOADER: [
        *(f"{word(name)}(?!{OTHER_SYMBOL})" for name in ("dlsym", "dlvsym", "GetProcAddress")),
        r"cu(?:GetProcAddress|load_symbol\b|daGetDriverEntryPoint)",
        r'"(?<!cuload_load\(")[\w./]{0,200}?(?:libcuda\.so[.1]*|nvcuda(?:\.dll)?)"',
    ],
    Obstacle.RUNTIME: ["<<<(?<!operator<<<)", r"cuda(?<!\wcuda)(?:Malloc|Free|[GS]etDevice)\w*+\("],
}
SIGN_PATTERNS = [(kind, re.compile(sign)) for kind, signs in SIGNS.items() for sign in signs]
# Up to any of the strings that the assembler or a pragma is given.
ASSEMBLY = (
    r'(?:asm(?<![a-z]asm)|_Pragma)(?:\s*+\w{1,20}+){0,3}+\s*+\((?:\s*+\w*+"[^"]*+")*?\s*+\w*+'
)
# Between semicolons or directives.
PIECE = re.compile(rf"{HASH}.*|(?P<code>(?:[^;\n]++|(?!{HASH})\n){{1,200}})(?P<end>;)?")


class Scanner:
    def __init__(self, api: Api, macros: Macros, findings: Findings) -> None:
        self.api, self.macros, self.findings = api, macros, findings
        self.vocabulary = {*vocabulary(api), *SETTINGS, *TESTS}
        self.notable = self.vocabulary | macros.spilling | macros.pasting | macros.starting
        stem = macros.stem
        named = "".join(f"{context}{stem}|" for context in CONTEXTS) + rf"{stem}(?<!\w{stem})"
        self.mention = re.compile(rf"{NO_CODE}|(?P<name>(?:{named})\w*+(?:\s*+\()?)")
        self.assembly = re.compile(ASSEMBLY + rf'(?:{re.escape(SUSPECT)}|"{stem})')
        self.meaning, self.newest = lru_cache(4096)(self.meaning_of), cache(self.newest_of)
        self.compiled = lru_cache(256)(self.compiled_of)

    def scan(self, source: Source, modes: Modes) -> None:
        words = source.among(self.notable, source.code)
        self.findings.words |= words & self.vocabulary
        self.names(source, modes, words)
        self.pasting(source, words & self.macros.pasting, words & self.macros.starting)
        for obstacle, sign in [*SIGN_PATTERNS, (Obstacle.ASSEMBLY, self.assembly)]:
            if found := sign.search(source.code):
                self.findings.obstruct(obstacle, source.path, source.place(found.start()))

    def names(self, source: Source, modes: Modes, words: set[str]) -> None:
        macros, branches, end = self.macros, Branches(), (len(source.code), NOTHING)
        guards = Guards(self.api, source, words & macros.breaking, words & macros.spilling)
        changes = guards.changes() if words.intersection(TESTS) else iter(())
        promise, change = NOTHING, next(changes, end)
        for found in source.matches(self.mention, source.code, 2):
            if found["directive"]:
                branches.follow(found["directive"], found["rest"])
            elif found["name"] and (meaning := self.meaning(found["name"])):
                while change[0] <= found.start():
                    promise, change = change[1], next(changes, end)
                name, role = meaning
                if compiled := self.compiled(modes, branches.least):
                    reached = self.newest(name, compiled) <= promise.version
                    use = Use(name, role, compiled, guarded=reached or name in promise.names)
                    if len(self.findings.uses[use]) < MOST_PLACES:
                        self.findings.use(use, source.place(found.start()))
                        source.spend(10)

    def compiled_of(self, modes: Modes, least: int) -> Modes:
        if VERSION in self.macros.breaking and least != NEVER:
            return modes
        return frozenset(m for m in modes if least <= self.api.majors[m.major_in(self.api)])

    def meaning_of(self, text: str) -> tuple[str, Role] | None:
        """Of a name with its context, unless a macro may have changed that."""
        *before, name = WORD.findall(text)
        if name not in self.macros.names:
            return None
        for context, role in CONTEXTS.items():
            if re.match(context, text) and self.macros.breaking.isdisjoint(before):
                return (name, role) if role else None
        return name, Role.CALL if text.endswith("(") else Role.REFERENCE

    def newest_of(self, name: str, modes: Modes) -> int:
        return max(self.api.assured(self.api.functions[m.bind(self.api, name)]) for m in modes)

    def pasting(self, source: Source, pasting: set[str], starting: set[str]) -> None:
        """Looks for a statement that has both a ## and the start of a name, through any macros."""
        if not pasting or not (starting or self.macros.starts_name(source.code)):
            return
        pastes, starts, parentheses = False, False, 0
        for piece in source.matches(PIECE, source.code, 4):
            code = piece["code"] or ""
            pastes = pastes or bool(source.among(pasting, code))
            starts = starts or bool(source.among(starting, code)) or self.macros.starts_name(code)
            if pastes and starts:
                end = piece.start() + len(code.rstrip())
                self.findings.obstruct(Obstacle.PASTING, source.path, source.place(end))
                return
            # A semicolon among a macro's arguments does not end a statement.
            parentheses += code.count("(") - code.count(")")
            if piece["end"] and parentheses <= 0:
                pastes, starts, parentheses = False, False, 0


def vocabulary(api: Api) -> set[str]:
    """Every name that the API's header declares."""
    names = {*api.names, *api.functions, *api.types, *api.enumerators, *api.constants}
    names |= {function.pointer_type for function in api.functions.values()}
    names |= {getattr(each, "tag", "") for each in api.types.values()} - {""}
    return names | {*api.pointer_aliases, *own_functions(api.library)}
