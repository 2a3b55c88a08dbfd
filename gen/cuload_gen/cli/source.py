"""A C, C++ or CUDA source file, without its comments and the text of its longer strings.

Code is read with regular expressions, since a token at a time would take seconds for a megabyte.
"""

import re
from collections.abc import Iterator

from cuload_gen.errors import InputError
from cuload_gen.files import MEGABYTE

# A step is about a microsecond of work. A file may take this many for each 10 MB or less.
STEPS = 1_300_000
# The steps that it takes to read each of these. A macro takes more, by its length.
INCLUDE_STEPS, GUARD_STEPS, MACRO_STEPS, PLACE_STEPS = 60, 20, 15, 10
MACRO_CHARACTERS_PER_STEP = 3
# Stands for a line break that does not end a directive: after a backslash, or in a comment.
JOINED = "\v"
HASH = r"\n[ \t\v]*+\#[ \t\v]*+"
WORD = re.compile(r"([A-Za-z_\x80-\xff](?<!\w.)\w*)")
# As to a compiler, a quote that is not closed takes the rest of its line.
LEXEME = re.compile(
    r"""  \#[ \t]*+include[ \t]*+(?:"[^"\n]*+"|<[^<>\n]*+>)
        | //.* | /\*(?s:.*?)(?:\*/|(?P<comment>\Z))
        | "(?:(?<=\bR")|(?<=\b[uUL]R")|(?<=\bu8R"))
          (?P<fence>[^\s()\\]{0,16})\((?s:.*?)(?:\)(?P=fence)"|(?P<string>\Z))
        | "[^"\\\n]*+(?:\\\v*+.?[^"\\\n]*+)*+"?
        | '(?!(?:(?<=\d')|(?<=[\da-fA-FxX'][a-fA-F]'))\w(?!'\W))  # unless it separates digits
          [^'\\\n]*+(?:\\\v*+.?[^'\\\n]*+)*+'?
    """,
    re.VERBOSE,
)
KEPT = re.compile(r'#.*|"[\w./+-]{0,200}"')  # It may name a header, a symbol or a library.
# What is left of a longer string that may name an entry point, as one for the assembler may.
SUSPECT, MAY_NAME = '"cu?"', re.compile("cu[A-Z]")
ODDITIES = {
    r"\?\?[/=]": "it has a trigraph",
    r"\(\s*+<[^\s<>]*?/\*": "a header's name has /*",
    r'\)\w*+\v[\w\v]*+"': "a backslash may split the end of a raw string",
}


class Source:
    """`code` begins with a line break, so that every directive follows one."""

    def __init__(self, path: str, text: str, steps: float = 0) -> None:
        """`steps` have been taken on this file before."""
        # A character for each byte of UTF-8, or one emoji would make every character take four.
        text = "\n" + text.encode().decode("latin-1")
        self.path, self.steps = path, steps
        self.most_steps = STEPS * max(1, len(text) / (10 * MEGABYTE))
        self.cursor, self.line = 0, 0
        for space in "\0\f" + JOINED:
            text = text.replace(space, " ")
        self.spend(text.count("\\\n") + text.count("\\ ") + text.count("\\\t"))
        text = re.sub(r"\\[ \t]*+\n", JOINED, text)
        self.oddity = next((what for sign, what in ODDITIES.items() if re.search(sign, text)), "")
        text = re.sub(r"\v(?<=\S\v)\v*+\S[\S\v]*", rejoin, text)
        self.code = LEXEME.sub(self.without_prose, text)

    def without_prose(self, lexeme: re.Match[str]) -> str:
        self.spend(1.5)
        if lexeme.lastgroup in ("comment", "string"):
            self.oddity = f"a {lexeme.lastgroup} never ends"
        if KEPT.fullmatch(text := lexeme[0]):
            return text
        rest = " " if text[0] == "/" else SUSPECT if MAY_NAME.search(text) else '"" '
        return rest + JOINED * breaks(text, 0, len(text))

    def spend(self, steps: float) -> None:
        self.steps += steps
        if self.steps > self.most_steps:
            raise InputError(f"{self.path}: denser than the limit for a source; give the binary")

    def matches(self, pattern: re.Pattern[str], text: str, steps: int) -> Iterator[re.Match[str]]:
        for found in pattern.finditer(text):
            self.spend(steps)
            yield found

    def replace_words(self, replacements: dict[str, str]) -> set[str]:
        """Returns those that were there. A large file has too many words to hold at once."""
        found, pieces = set(), []
        for piece in re.finditer(r"(?s).{1,100000}\w*", self.code):
            parts = WORD.split(piece[0])
            self.spend(len(parts) // 10)
            words = parts[1::2]
            if present := replacements.keys() & words:
                parts[1::2] = map(replacements.get, words, words)
            found |= present
            pieces.append("".join(parts) if present else piece[0])
        self.code = "".join(pieces)
        return found

    def place(self, at: int) -> str:
        """Counts lines from the last place asked for, so that going through a file is linear."""
        self.line += breaks(self.code, self.cursor, at) - breaks(self.code, at, self.cursor)
        self.cursor = at
        return f"{self.path}:{self.line}"


def macro_steps(definition: str) -> int:
    return MACRO_STEPS + len(definition) // MACRO_CHARACTERS_PER_STEP


def rejoin(split: re.Match[str]) -> str:
    """A backslash may break a line in the middle of a token."""
    return split[0].replace(JOINED, "") + JOINED * split[0].count(JOINED)


def breaks(text: str, start: int, end: int) -> int:
    return text.count("\n", start, end) + text.count(JOINED, start, end)


def word(*spellings: str) -> str:
    r"""The pattern of any of these words. Unlike `\bword`, it lets a search skip to the letter."""
    return "|".join(rf"{each}(?<!\w{each})\b" for each in spellings)


def brackets(opener: str, closer: str, barred: str = "") -> str:
    """The pattern of a balanced pair. What is nested or repeated beyond reason does not match."""
    plain = f"[^{opener}{closer}{barred}]*+"
    pattern = rf"\{opener}{plain}\{closer}"
    for _ in range(6):
        pattern = rf"\{opener}{plain}(?:{pattern}{plain}){{0,200}}\{closer}"
    return pattern
