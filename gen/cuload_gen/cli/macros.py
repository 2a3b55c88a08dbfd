"""What a program's macros may do to the code around them. None is ever expanded.

A macro that could undo a guard gets a mark behind each use, and no guard's pattern accepts that.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Collection

from cuload_gen.cli.source import WORD, brackets

# Marks a macro that may be more than one operand or statement, so that only braces contain it.
SPILLS = "@"
# Marks one that has a label or a lone bracket, or redefines a word that the scan relies on.
BREAKS = "`"

TESTS = ("CULOAD_HAS", "cuload_has", "cuload_driver_version")
RELIED_ON = {
    *("if", "else", "switch", "return", "break", "continue", "goto", "throw"),
    *("sizeof", "decltype", "typeof", "__typeof__", "CUresult", "CUDAAPI", "CUDA_VERSION", *TESTS),
}
# Those of common libraries, whose headers are not read.
LIBRARY_PASTES = ("__CONCAT", "_CRT_CONCATENATE", "BOOST_JOIN", "BOOST_PP_CAT", "G_PASTE")
PAIRS = re.compile(brackets("{", "}")), re.compile(brackets("(", ")"))
NUMBER = re.compile(r"\s*+(?:\d\w*+\s*+)?")
# Colons that no jump can lead to.
NO_LABEL = r"::|\?(?:[^;{}:?#`]++|::){0,9}:(?!:)|for\s*+\((?:[^;{}():#`]++|::){0,9}:(?!:)"
# With each pair of brackets as $: one call, one expression, or one do-while.
ENCLOSED = re.compile(r"\s*+(?:(?!if\b)\w*+|do\s*+\$\s*+while)\s*+\$\s*+")
AFTER_OPERATOR = re.compile(r"(?:[-+*/%&|^~!<>]|[=!<>]=|\bnot\b)\s*+(\w++)")
FIRST_PASTED = re.compile(r"\b(\w++)(?:\s*+##\s*+\w*+)++")
# A word that ## could take, and that may begin a name. A lone c is too common to count.
LOOSE = re.compile(
    r"c(?<!\wc)(?<!HAS\(c)(?<!HAS\( c)(?:u\w*+(?=\s*+(?:[,)]|##|\Z))|(?=\s*+(?:,|##)\s*+u))"
)


class Macros:
    def __init__(self, names: Collection[str]) -> None:
        self.names = names  # of the entry points
        self.name_starts = {name[:length] for name in names for length in range(1, len(name))}
        self.users: dict[str, list[str]] = defaultdict(list)  # the macros that name each word
        self.spilling, self.breaking = {"or"}, set[str]()
        self.pasting = set(LIBRARY_PASTES)  # with ## after an argument or the start of a name
        self.starting: set[str] = set()  # with the start of a name

    def define(self, name: str, parameters: str, body: str) -> None:
        arguments = {"__VA_ARGS__", *WORD.findall(parameters)}
        self.breaking |= arguments & RELIED_ON
        if name in self.names or name in RELIED_ON:
            self.breaking.add(name)
        if not parameters and NUMBER.fullmatch(body):
            return
        name, outline = sys.intern(name), body
        for used in set(WORD.findall(body)) - arguments:
            self.users[used].append(name)
        for pair in PAIRS:
            outline = pair.sub("$", outline)
        if re.search("[{}()]", outline) or (":" in body and ":" in re.sub(NO_LABEL, "", body)):
            self.breaking.add(name)
        exposed = [*WORD.findall(outline), *AFTER_OPERATOR.findall(body)]
        if not ENCLOSED.fullmatch(outline) or arguments.intersection(exposed):
            self.spilling.add(name)
        pasted = set(FIRST_PASTED.findall(body))
        if pasted & arguments or pasted & self.name_starts:
            self.pasting.add(name)
        if self.starts(body):
            self.starting.add(name)

    def starts(self, code: str) -> bool:
        return any(found[0] in self.name_starts for found in LOOSE.finditer(code))

    def marked(self) -> dict[str, str]:
        """Adds to each set every macro that leads to it. Returns them all, with any marks."""
        for macros in (self.spilling, self.breaking, self.pasting, self.starting):
            for name in (pending := list(macros)):
                users = set(self.users.get(name, ())) - macros
                macros |= users
                pending += users
        marked = {name: name for name in self.pasting | self.starting}
        marked |= {name: name + SPILLS for name in self.spilling}
        return marked | {name: name + BREAKS for name in self.breaking}
