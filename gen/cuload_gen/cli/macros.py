"""What a program's macros may do to the code around them. None is ever expanded.

A macro has the traits of all its definitions, and of every macro that these name.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable

from cuload_gen.cli.syntax import CASE, CHOICE, PARENS, TESTS, WORD, brackets
from cuload_gen.model import Api

PASTES = 1  # has ## after an argument, or after the first part of an entry point's name
STARTS_NAME = 2  # holds such a first part
SPILLS = 4  # may be more than one operand or statement, so only braces can guard it
BREAKS_BLOCK = 8  # holds a label, or a bracket without its partner
FAKES_TEST = 16  # has the name of one of cuload's tests
REGROUPS = 32  # has an operator right before an argument, which takes the argument's first operand

# Those of common libraries, whose headers are not read.
LIBRARY_PASTES = ("__CONCAT", "_CRT_CONCATENATE", "BOOST_JOIN", "BOOST_PP_CAT", "G_PASTE")
PUNCTUATION = re.compile(r"[{}();,?|:]")
BRACKET = re.compile(r"[{}()]")
BRACES = re.compile(brackets("{", "}"))
SPILL = re.compile(r"[;,?]|\|\||\b(?:if|or)\b|@\s*+(?!while\b|\Z)")  # with each block as @
# A word where ## could take it. A call with plain arguments is matched too, to pass over them.
LOOSE_WORD = re.compile(
    r"(c(?<!\wc)(?<!CULOAD_HAS\(c)(?:u\w*+|(?=\s*+(?:,|##)\s*+u(?:\b|[A-Z]))))"
    r"\s*+(?:(?=[,)]|##|\Z)|\(([^()]*+)\))"
)
AFTER_OPERATOR = re.compile(r"(?:[-+*/%&|^~!<>]|[=!<>]=)\s*+(\w++)")
NOT_LABEL = re.compile(f"{CASE}|{CHOICE}|::")


class Macros:
    def __init__(self, api: Api) -> None:
        self.api = api
        names = {*api.names, *api.functions}
        self.starts = {name[:length] for name in names for length in range(1, len(name))}
        self.traits = dict.fromkeys(LIBRARY_PASTES, PASTES)
        self.users: dict[str, list[str]] = defaultdict(list)  # the macros that name each word
        self.fresh: set[str] = set()  # defined since code was last judged
        self.settled: set[str] = set()  # defined before that
        self.changed = False  # whether one of those has gained a trait since

    def define(self, name: str, parameters: str, body: str) -> None:
        words = set(WORD.findall(body))
        if not words and not parameters and name not in TESTS and not PUNCTUATION.search(body):
            return  # Most macros are numbers.
        name = sys.intern(name)
        self.fresh.add(name)
        arguments = {"__VA_ARGS__", *WORD.findall(parameters)}
        traits = shape(body, arguments) | (FAKES_TEST if name in TESTS else 0)
        if parameters and not arguments.isdisjoint(AFTER_OPERATOR.findall(body)):
            traits |= REGROUPS
        if "##" in body and any(w in arguments or w in self.starts for w in first_operands(body)):
            traits |= PASTES
        if self.starts_name(body):
            traits |= STARTS_NAME
        for used in words - arguments:
            traits |= self.traits.get(used, 0)
            if name not in self.users[used][-1:]:
                self.users[used].append(name)
        self.mark(name, traits)

    def mark(self, name: str, traits: int) -> None:
        pending = [name]
        for each in pending:
            if traits & ~self.traits.get(each, 0):
                self.traits[each] = self.traits.get(each, 0) | traits
                self.changed |= each in self.settled
                pending += self.users.get(each, ())

    def settle(self) -> None:
        """Says that code has been judged by what is known now."""
        self.settled |= self.fresh
        self.fresh.clear()

    def having(self, traits: int, words: Iterable[str]) -> set[str]:
        return {word for word in self.traits.keys() & words if self.traits[word] & traits}

    def starts_name(self, code: str) -> bool:
        for found in LOOSE_WORD.finditer(code):
            name, arguments = found.groups()
            if arguments is None and name in self.starts:
                return True
            if arguments and name not in self.api.names and self.starts_name(arguments):
                return True
        return False


def first_operands(body: str) -> list[str]:
    """The word that begins each chain of ##."""
    return re.findall(r"\b(\w++)(?:\s*+##\s*+\w*+)+", body)


def shape(body: str, arguments: set[str]) -> int:
    outline = PARENS.sub("", BRACES.sub("@", body))
    has_label = ":" in body and ":" in NOT_LABEL.sub("", PARENS.sub("", body))
    has_case = ":" in body and re.search(CASE, body) and "switch" not in body
    if has_label or has_case or BRACKET.search(outline):
        return BREAKS_BLOCK | SPILLS
    has_bare_argument = not arguments.isdisjoint(WORD.findall(outline))
    return SPILLS if has_bare_argument or SPILL.search(outline) else 0
