"""As much of C's grammar as guards and #if need.

Code is read with regular expressions, since a token at a time would take seconds for a megabyte.
"""

import re
from collections.abc import Callable, Iterator
from functools import reduce
from typing import TypeVar

Fact = TypeVar("Fact")

TESTS = ("CULOAD_HAS", "cuload_has", "cuload_driver_version")
# What stands in the code for a directive, or with GAP for code that is somewhere else.
IF, ELSE, ENDIF, GAP = MARKS = "\x01\x02\x03\x04"


def brackets(opener: str, closer: str, barred: str = "") -> str:
    """The pattern of a balanced pair. What is nested or repeated beyond reason does not match."""
    plain = f"[^{opener}{closer}{barred}]*+"
    pattern = rf"\{opener}{plain}\{closer}"
    for _ in range(8):
        pattern = rf"\{opener}{plain}(?:{pattern}{plain}){{0,200}}\{closer}"
    return pattern


def word(*spellings: str) -> str:
    r"""The pattern of any of these words. Unlike `\bword`, it lets a search skip to the letter."""
    return "|".join(rf"{each}(?<!\w{each})\b" for each in spellings)


PARENS = re.compile(brackets("(", ")", "{}" + MARKS))
# The colons that no goto can jump to are those that these end with.
UP_TO_COLON = rf"(?:[^;{{}}:?{MARKS}]{{1,200}}+|::){{0,9}}:(?!:)"
CASE = "|".join(word(keyword) + UP_TO_COLON for keyword in ("case", "default"))
CHOICE = r"\?" + UP_TO_COLON
WORD = re.compile(r"\b[^\W\d]\w*")
LOOSER_THAN_OR = re.compile(r"[?,;()]|\bor\b|(?<![=!<>])=(?!=)|<<=|>>=")
OPERAND = r"[!\s]*+[\w\s]*+@*+\s*+"  # with parentheses and their contents as @


def words_in(code: str) -> Iterator[set[str]]:
    """A piece at a time, since a large file has too many to hold."""
    for piece in re.finditer(r"(?s).{1,100000}\w*", code):
        yield set(WORD.findall(piece[0]))


def implied(
    condition: str, outcome: bool, leaf: Callable[[str, bool], frozenset[Fact]]
) -> frozenset[Fact]:
    """What is known if a condition comes out as `outcome`, given that of its simple parts."""
    text = condition.strip()
    flat = PARENS.sub(lambda found: "@" * len(found[0]), text)
    if len(text) > 500 or LOOSER_THAN_OR.search(flat):
        return frozenset()
    for operator, all_hold in (("||", not outcome), ("&&", outcome)):
        if operator in flat:
            facts, at = [], 0
            for part in flat.split(operator):
                facts.append(implied(text[at : at + len(part)], outcome, leaf))
                at += len(part) + len(operator)
            return reduce(frozenset.union if all_hold else frozenset.intersection, facts)
    if zero := re.fullmatch(rf"({OPERAND})([=!])=\s*0", flat):
        return implied(text[: zero.end(1)], outcome == (zero[2] == "!"), leaf)
    if flat.startswith("!") and re.fullmatch(OPERAND, flat):
        return implied(text[1:], not outcome, leaf)
    if PARENS.fullmatch(text):
        return implied(text[1:-1], outcome, leaf)
    return leaf(text, outcome)
