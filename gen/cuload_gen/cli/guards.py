"""Finds the stretches of code that run only after a test of the driver has passed.

Only the plainest forms are recognised. A call that none of them covers is required.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cuload_gen.cli.macros import NO_LABEL, PARENS, TESTS
from cuload_gen.cli.source import HASH, Source, word
from cuload_gen.model import Api

REACH = 1000  # the most characters of a condition or a simple statement

# Conditions. A TEST has had its spaces taken out.
TEST = re.compile(
    r"""(?P<not>!)? (?P<open>\()?
        (?: CULOAD_HAS\((?P<name>\w+)\) | cuload_has\("(?P<symbol>\w+)"\)
          | (?<!!)cuload_driver_version\(\) (?P<order>[<>]=?) (?P<version>[1-9]\d{0,5}) )
        (?(open)\)) (?P<zero>==0)?""",
    re.VERBOSE,
)
OPERAND = re.compile(rf"(?:[^()&|?,=]++|==|=(?<=[^<>][!<>]=)|{PARENS.pattern}){{1,20}}")
LAST_IF = re.compile(r"(?s).*\b(if)\s*+(?=\()")
BARE_TEST = re.compile(r"\w++\s*+\([^()]*+\)(?:\s*+[<>=]=?\s*+\d++)?")
BEFORE_TEST = re.compile(r"(?s).*(?:[({;]|[^=!<>]=|\breturn|(&&))(\s*+!?\s*+)")
# What leads from a test to an operand that needs it to be true, or false.
TO_OPERAND = {True: re.compile(r"\s*+(&&|\?)"), False: re.compile(r"\s*+(\|\||\?[\w\s-]*+:)")}

# Statements. SIMPLE is as much of one as is surely part of it, even if a macro ends it early.
NAME = r"(?:[\w.>*!\[\]-]++|::){1,9}"
SIMPLE = re.compile(
    rf"\s*+(?:return\b|\(void\)|{NAME}\s*+[|+]?=)?\s*+{NAME}(?:\s*+{PARENS.pattern})?"
)
FLAT = r"(?:[^;{}:#]++|::){0,9}"
JUMP = rf"\s*+(?:return|break|continue|goto|throw)\b{FLAT}(?:\{{{FLAT}\}}{FLAT})?;"
FLAT_BLOCK = rf"\s*+\{{(?:{FLAT};){{0,20}}"
EXIT = re.compile(rf"{JUMP}|{FLAT_BLOCK}{JUMP}\s*+\}}")
TO_ELSE = re.compile(rf"(?:(?!\s*+if\b){SIMPLE.pattern}\s*+;|{FLAT_BLOCK}\s*+\}})\s*+else\b")
BLOCK = re.compile(r"\s*+\{(?!\s*+[,)])")
CASE = rf"{word('case')}\s*+(?:[\w'-]++|::){{1,9}}\s*+:|{word('default')}\s*+:"
AFTER_STATEMENT = re.compile(rf"(?s).*[;{{}}](?:\s*+(?:{CASE}|#\s*+if[^\n]*+)){{0,20}}\s*+")

# A guard may begin at one of the first, and end at one of the second.
OPENINGS = re.compile(rf"{word(*TESTS)}|{HASH}(?P<directive>if|el|endif|).*")
SWITCH = rf"{word('switch')}\s*+\([^(){{}};#]*+(?:\([^(){{}};#]*+\)\s*+)?\)\s*+\{{"
LANDMARKS = re.compile(rf"{OPENINGS.pattern}|{SWITCH}|\{{(?:\s*+[,)])?|\}}|{CASE}|{NO_LABEL}|:")


class Promise(NamedTuple):
    """What the driver is known to have."""

    version: int = 0
    names: tuple[str, ...] = ()  # the last few that were tested, however they are bound

    def join(self, other: "Promise") -> "Promise":
        return Promise(max(self.version, other.version), (self.names + other.names)[-8:])


NOTHING = Promise()


def promise_of(api: Api, text: str, outcome: bool) -> Promise:
    """Of one test. A driver may have a symbol as early as `since`."""
    test = TEST.fullmatch("".join(text.split()))
    if not test:
        return NOTHING
    passed = outcome ^ bool(test["not"]) ^ bool(test["zero"])
    if test["order"] and passed == test["order"].startswith(">"):
        return Promise(int(test["version"]) + (10 if test["order"] in (">", "<=") else 0))
    name = test["name"] or test["symbol"]
    tested = {name} & api.functions.keys()
    if test["name"]:
        tested |= {binding.symbol for binding in api.names.get(name, {}).values()}
    if not (passed and tested):
        return NOTHING
    version = min(api.functions[symbol].since for symbol in tested)
    return Promise(version, (name,) if test["name"] or name not in api.names else ())


class Guards:
    def __init__(self, api: Api, source: Source, breaking: set[str], spilling: set[str]) -> None:
        self.api, self.source, self.code = api, source, source.code
        self.breaking, self.spilling = breaking, spilling
        self.held = NOTHING
        self.around: list[tuple[str, Promise]] = []  # what is open, and what held before it
        self.at = 0  # how far the code is read
        self.floor = 0  # the end of the last directive that is not an #if
        self.counted, self.parentheses = 0, 0  # how many are open at that place

    def changes(self) -> Iterator[tuple[int, Promise]]:
        """Each place where the promise may change, with what it becomes."""
        while found := (OPENINGS if self.held == NOTHING else LANDMARKS).search(self.code, self.at):
            self.source.spend(2)
            if self.held == NOTHING:
                self.around.clear()
            elif self.has(self.breaking, self.at, found.end()):
                self.held = NOTHING
                yield self.at, NOTHING
            self.at = found.end()
            if found[0] in TESTS:
                self.source.spend(10)
                yield from self.of_operand(found.start())
                yield from self.of_if(found.start())
            elif (held := self.after(found)) != self.held:
                self.held = held
                yield found.start(), held
        yield self.at, NOTHING  # Only a macro can have closed what is still open.

    def has(self, macros: set[str], start: int, end: int) -> bool:
        return bool(macros and self.source.among(macros, self.code[start:end]))

    def after(self, landmark: re.Match[str]) -> Promise:
        """A block or an #if gives back what held before it. Any other way in ends all guards."""
        text = landmark[0] if landmark["directive"] is None else "#" + landmark["directive"]
        opener, outer = self.around[-1] if self.around else ("", NOTHING)
        if text == "#if" or text.endswith("{"):
            self.around.append((text, self.held))
            return self.held
        if text.startswith("#"):
            self.floor = self.at
        if (text == "#endif" and opener == "#if") or (text == "}" and opener.endswith("{")):
            return self.around.pop()[1]
        in_switch = text.startswith(("case", "default")) and opener.startswith("switch")
        if in_switch or (text == "#el" and opener == "#if"):
            return outer
        return self.held if text.startswith(("::", "?", "for")) else NOTHING

    def of_operand(self, at: int) -> Iterator[tuple[int, Promise]]:
        """`TEST && here`, `!TEST || here` and `TEST ? here : or_here`."""
        code, start = self.code, max(self.floor, at - 100)
        test = BARE_TEST.match(code, at, at + REACH)
        for outcome, pattern in TO_OPERAND.items():
            way = test and pattern.match(code, test.end(), at + REACH)
            before = way and BEFORE_TEST.fullmatch(code, start, at)
            if not (test and way and before) or (before[1] and way[1] != "&&"):
                continue
            promise = promise_of(self.api, before[2] + test[0], outcome)
            if not self.has(self.spilling, max(start, code.rfind(";", start, at)), way.end()):
                yield from self.of_simple(way.end(), promise)

    def of_if(self, at: int) -> Iterator[tuple[int, Promise]]:
        """Its branches, and what follows it if it leaves."""
        code = self.code
        head = LAST_IF.match(code, max(self.floor, at - 200), at)
        condition = head and PARENS.match(code, head.end(), at + REACH)
        if not (head and condition) or condition.end() < at:
            return
        start, body = head.start(1), condition.end()
        if self.has(self.spilling, start, body):
            return
        if (promise := self.of_condition(condition[0][1:-1], True)) != NOTHING:
            yield from self.of_branch(body, promise)
            return
        promise = self.of_condition(condition[0][1:-1], False)
        leaves = self.stands_alone(start) and EXIT.match(code, body, body + REACH)
        passed = leaves or TO_ELSE.match(code, body, body + REACH)
        harmful = self.breaking if BLOCK.match(code, body) else self.spilling
        if promise == NOTHING or not passed or self.has(harmful, body, passed.end()):
            return
        if leaves:
            self.at, self.held = passed.end(), self.held.join(promise)
            yield self.at, self.held
        else:
            yield from self.of_branch(passed.end(), promise)

    def of_condition(self, text: str, outcome: bool) -> Promise:
        """A chain of && that holds, or of || that does not, tells of each of its operands."""
        promise, operands = NOTHING, OPERAND.findall(text)
        self.source.spend(len(operands))
        if ("&&" if outcome else "||").join(operands) == text:
            for operand in operands:
                promise = promise.join(promise_of(self.api, operand, outcome))
        return promise

    def of_branch(self, at: int, promise: Promise) -> Iterator[tuple[int, Promise]]:
        if block := BLOCK.match(self.code, at):
            self.around.append(("{", self.held))
            self.at, self.held = block.end(), self.held.join(promise)
            yield self.at, self.held
        else:
            yield from self.of_simple(at, promise)

    def of_simple(self, at: int, promise: Promise) -> Iterator[tuple[int, Promise]]:
        simple = promise != NOTHING and SIMPLE.match(self.code, at, at + REACH)
        if simple and not self.has(self.spilling, at, simple.end()):
            self.at = simple.end()
            yield at, self.held.join(promise)
            yield self.at, self.held

    def stands_alone(self, at: int) -> bool:
        """Whether a statement is neither the body of another nor part of a macro's argument."""
        between = self.code[self.counted : at]
        self.parentheses += between.count("(") - between.count(")")
        self.counted = max(self.counted, at)
        start = max(self.floor, at - 200)
        return not self.parentheses and bool(AFTER_STATEMENT.fullmatch(self.code, start, at))
