"""The settings that bind names to symbols, and the #if conditions that they decide.

A place in a source has a set of modes: every way in which the compiler may reach it.
"""

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

from cuload_gen.cli.syntax import implied
from cuload_gen.model import Api

MAJOR = "CULOAD_CUDA_MAJOR"
PER_THREAD = "CUDA_API_PER_THREAD_DEFAULT_STREAM"
EVERY_SYMBOL = ("CULOAD_EVERY_SYMBOL", "__CUDA_API_VERSION_INTERNAL")
VERSION = "CUDA_VERSION"
SETTINGS = (MAJOR, PER_THREAD, *EVERY_SYMBOL, VERSION)
COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
COMPARISON = re.compile(r"(\w+)(?:\s*([<>]=?|[=!]=)\s*(\w+))?")
DEFINED = re.compile(r"defined\b[\s(]*(\w+)[\s)]*")
DECIDABLE = re.compile("|".join([*SETTINGS, r"\b[01]\b"]))


class Mode(NamedTuple):
    forced: int = 0  # a major version that overrules the program's, to see what that would need
    major: int = 0  # 0 while the macro is not defined
    per_thread: bool = False
    every_symbol: bool = False
    bound: bool = False  # The API's header is in, so the settings have had their effect.
    tampered: bool = False  # Their macros no longer tell what that effect was.

    def major_in(self, api: Api) -> int:
        return self.forced or self.major or api.newest_major

    def bind(self, api: Api, name: str) -> str:
        if name in api.functions and (self.every_symbol or name not in api.names):
            return name
        return api.names[name][self.major_in(api), self.per_thread].symbol

    def setting(self, name: str, value: int) -> "Mode":
        """After a #define, or with 0 an #undef."""
        if name == MAJOR:
            after = self._replace(major=value)
        elif name == PER_THREAD:
            after = self._replace(per_thread=bool(value))
        elif name in EVERY_SYMBOL:
            after = self._replace(every_symbol=bool(value))
        else:
            after = self._replace(tampered=True)
        return self._replace(tampered=True) if self.bound and after != self else after

    def values(self, api: Api, word: str) -> list[int]:
        """What a word of an #if may stand for. Empty if it may be anything."""
        major = self.major_in(api)
        if digits := re.fullmatch(r"(0|[1-9][0-9]{0,17})[uUlL]*", word):
            return [int(digits[1])]
        if self.tampered:
            return []
        if word == VERSION:  # NVIDIA's header of any release may speak for cuload's.
            return [v for v in api.toolkits if v // 1000 == major] + ([] if self.bound else [0])
        if word == MAJOR:
            return [major] if self.major or self.bound else [major, 0]
        return []

    def outcome(self, api: Api, test: str) -> bool | None:
        """Of a condition without && or ||, if it is certain."""
        if (found := DEFINED.fullmatch(test)) and not self.tampered:
            return {
                MAJOR: True if self.major else None if self.bound else False,
                PER_THREAD: self.per_thread,
                VERSION: self.bound or None,
                EVERY_SYMBOL[0]: None if self.every_symbol else False,
            }.get(found[1])
        if found := COMPARISON.fullmatch(test):
            lefts, rights = self.values(api, found[1]), self.values(api, found[3] or "0")
            outcomes = {COMPARISONS[found[2] or "!="](a, b) for a in lefts for b in rights}
            return outcomes.pop() if len(outcomes) == 1 else None
        return None


Modes = frozenset[Mode]


def split(api: Api, modes: Modes, condition: str) -> tuple[Modes, Modes]:
    """The modes in which a condition may hold, and those in which it may not."""

    def ruled_out(test: str, outcome: bool) -> Modes:
        return frozenset(mode for mode in modes if mode.outcome(api, test) == (not outcome))

    if not DECIDABLE.search(condition):
        return modes, modes
    return modes - implied(condition, True, ruled_out), modes - implied(condition, False, ruled_out)
