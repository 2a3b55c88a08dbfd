"""The settings that bind names to symbols, and the #if branches that need a newer header."""

import re
from typing import NamedTuple

from cuload_gen.model import Api

MAJOR = "CULOAD_CUDA_MAJOR"
PER_THREAD = "CUDA_API_PER_THREAD_DEFAULT_STREAM"
EVERY_SYMBOL = ("CULOAD_EVERY_SYMBOL", "__CUDA_API_VERSION_INTERNAL")
# The field of a Mode that each macro sets.
SETTINGS = {MAJOR: "major", PER_THREAD: "per_thread", **dict.fromkeys(EVERY_SYMBOL, "every_symbol")}
VERSION = "CUDA_VERSION"
NEVER = 10**9

# In a condition without its spaces. Any other macro could bring operators of its own.
COMPARISON = rf"({VERSION}|{MAJOR})([<>]=?|==)([1-9]\d{{0,5}})"
OPERAND = rf"(?:!?defined(?:\w++|\(\w++\))|{COMPARISON}|\({COMPARISON}\))"
CHAIN = re.compile(rf"{OPERAND}(?:&&{OPERAND}){{0,9}}")


class Mode(NamedTuple):
    """One way in which a source may be compiled."""

    forced: int = 0  # a major version that overrules the program's, to see what that would need
    major: int = 0  # 0 while the macro is not defined
    per_thread: bool = False
    every_symbol: bool = False

    def major_in(self, api: Api) -> int:
        return self.forced or self.major or api.newest_major

    def bind(self, api: Api, name: str) -> str:
        if name in api.functions and (self.every_symbol or name not in api.names):
            return name
        return api.names[name][self.major_in(api), self.per_thread].symbol


Modes = frozenset[Mode]


class Branches:
    """Follows the #if family. `least` is the oldest CUDA_VERSION at which a place is compiled."""

    def __init__(self) -> None:
        self.least = 0
        self.open: list[tuple[int, int]] = []  # `least` outside each #if, and in its next branch

    def follow(self, directive: str, condition: str) -> None:
        if directive.startswith("if"):
            self.open.append((self.least, self.least))
        if directive == "endif" and self.open:
            self.least = self.open.pop()[0]
        elif directive.startswith(("if", "el")) and self.open:
            outside, rest = self.open.pop()
            if_true, if_false = least_for(condition) if directive.endswith("if") else (0, 0)
            self.least = max(rest, if_true)
            self.open.append((outside, max(rest, if_false)))


def least_for(condition: str) -> tuple[int, int]:
    """The oldest versions at which a condition may hold, and at which it may not."""
    text, if_true, if_false = condition[:500], 0, 0
    text = "".join(text.split()) if text == condition else ""
    if text in ("0", "1"):
        return (NEVER, 0) if text == "0" else (0, NEVER)
    for macro, order, number in re.findall(COMPARISON, text) if CHAIN.fullmatch(text) else ():
        version = (int(number) + (order in (">", "<="))) * (1000 if macro == MAJOR else 1)
        if not order.startswith("<"):
            if_true = max(if_true, version)
        elif "&&" not in text:
            if_false = version
    return if_true, if_false
