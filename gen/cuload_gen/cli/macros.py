"""What a program's macros may do to the code around them. None is ever expanded."""

import os
import re
import sys
from collections import defaultdict

from cuload_gen.cli.modes import VERSION
from cuload_gen.cli.source import WORD, brackets
from cuload_gen.model import Api

TESTS = ("CULOAD_HAS", "cuload_has", "cuload_driver_version")
# Guards, declarations and #ifs are known by these words, unless a program redefines them.
RELIED_ON = {
    *("if", "else", "switch", "return", "break", "continue", "goto", "throw"),
    *("sizeof", "decltype", "typeof", "__typeof__", "CUresult", "CUDAAPI", VERSION, *TESTS),
}
# Those of common libraries, whose headers are not read.
LIBRARY_PASTES = ("__CONCAT", "_CRT_CONCATENATE", "BOOST_JOIN", "BOOST_PP_CAT", "G_PASTE")
PARENS, BRACES = re.compile(brackets("(", ")", "{};#")), re.compile(brackets("{", "}"))
ANY_PARENS = re.compile(brackets("(", ")"))
NUMBER = re.compile(r"\s*+(?:\d\w*+\s*+)?")
# Colons that no jump can lead to.
NO_LABEL = r"::|\?(?:[^;{}:?#]++|::){0,9}:(?!:)|for\s*+\((?:[^;{}():#]++|::){0,9}:(?!:)"
SPILL = re.compile(r"[;,?]|\|\||\bif\b|@\s*+(?!while\b|\Z)")  # with each block as @
AFTER_OPERATOR = re.compile(r"(?:[-+*/%&|^~!<>]|[=!<>]=|\bnot\b)\s*+(\w++)")
FIRST_PASTED = re.compile(r"\b(\w++)(?:\s*+##\s*+\w*+)++")


class Macros:
    """Sets of names. Once it is `close`d, each also has every macro that leads to one of them."""

    def __init__(self, api: Api) -> None:
        self.names = {*api.names, *api.functions}
        self.starts = {name[:length] for name in self.names for length in range(1, len(name))}
        self.stem = os.path.commonprefix(list(self.names))  # noqa: RUF071 (they are no paths)
        first, second = self.stem[:1], self.stem[1:2]
        # A word that ## could take. A lone letter is too common, so the next must be beside it.
        self.loose = re.compile(
            rf"{first}(?<!\w{first})(?:{second}\w*+(?=\s*+(?:[,)]|##|\Z))"
            rf"|(?=\s*+(?:,|##)\s*+{second}(?![a-z])))"
        )
        self.users: dict[str, list[str]] = defaultdict(list)  # the macros that name each word
        self.pasting = set(LIBRARY_PASTES)  # with ## after an argument or the start of a name
        self.starting: set[str] = set()  # with the first part of an entry point's name
        self.breaking: set[str] = set()  # with a label or a lone bracket, which end any guard
        self.spilling = {"or"}  # perhaps more than one operand or statement, so it needs braces

    def define(self, name: str, parameters: str, body: str, words: set[str]) -> None:
        """`words` are those of the body."""
        if name in self.names or name in RELIED_ON:
            self.breaking.add(name)
        if not parameters and NUMBER.fullmatch(body):
            return
        name, arguments = sys.intern(name), {"__VA_ARGS__", *WORD.findall(parameters)}
        for used in words - arguments:
            self.users[used].append(name)
        self.breaking |= arguments & RELIED_ON
        outline = ANY_PARENS.sub("", BRACES.sub("@", body))
        has_label = ":" in body and ":" in re.sub(NO_LABEL, "", PARENS.sub("", body))
        if has_label or re.search("[{}()]", outline):
            self.breaking.add(name)
        exposed = [*WORD.findall(outline), *AFTER_OPERATOR.findall(body)] if parameters else []
        if SPILL.search(outline) or not arguments.isdisjoint(exposed):
            self.spilling.add(name)
        pasted = set(FIRST_PASTED.findall(body)) if "##" in body else set()
        if pasted & arguments or pasted & self.starts:
            self.pasting.add(name)
        if self.starts_name(body):
            self.starting.add(name)

    def starts_name(self, code: str) -> bool:
        return any(found[0] in self.starts for found in self.loose.finditer(code))

    def close(self) -> None:
        self.spilling |= self.breaking
        for macros in (self.pasting, self.starting, self.breaking, self.spilling):
            pending = list(macros)
            for name in pending:
                users = set(self.users.get(name, ())) - macros
                macros |= users
                pending += users
