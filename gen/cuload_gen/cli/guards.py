"""Finds the stretches of code that run only after a test of the driver has passed.

Only plain forms are recognised. A call that none of them covers is required.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

from cuload_gen.cli import syntax
from cuload_gen.cli.macros import BREAKS_BLOCK, REGROUPS, SPILLS
from cuload_gen.cli.syntax import CASE, CHOICE, ELSE, ENDIF, IF, MARKS, WORD, implied, word
from cuload_gen.model import Api

# The CUDA versions that the driver is known to reach, and the names that it is known to have.
Promise = frozenset[int | str]

PARENS = syntax.PARENS.pattern
TEST = "|".join(syntax.TESTS)
NAME_TEST = re.compile(r'CULOAD_HAS\((\w+)\)|cuload_has\("(\w+)"\)')
VERSION_TEST = re.compile(r"cuload_driver_version\(\)([<>]=?)([1-9]\d{0,5})")
VARIABLE = re.compile(r"\b(?!cu|CULOAD_HAS\b|or\b|\d)\w+")

# Statements
TESTING_IF = re.compile(rf"{word('if')}\s*+(?=[^;{{}}]{{0,500}}?(?:{TEST}))({PARENS})\s*+")
FLAT = rf"[^;{{}}{MARKS}]{{0,2000}}+"
REST = rf"{FLAT}(?:\{{{FLAT}\}}{FLAT}){{0,20}}"  # of a statement
JUMP = rf"(?:return|break|continue|goto|throw)\b{REST}"
# As much of a statement as is surely part of it, even if a macro brings its own semicolon.
SIMPLE = re.compile(
    rf"""(?: {JUMP}
           | [\w.>*\[\]-]++\s*+[|+]?={REST}
           | (?:\(void\)\s*+)?(?:[\w.>-]++|::){{1,9}}(?:\s*+{PARENS}|\s*+<<{REST})?
         )(?P<whole>\s*+;)?""",
    re.VERBOSE,
)
CONTROL = re.compile(rf"(?:(?:if|for|while|switch)\s*+{PARENS}\s*+|do\b\s*+){{1,8}}")
ELSE_WORD = re.compile(r"\s*+else\b\s*+")
JUMPS = re.compile(JUMP)
ENDS_IN_JUMP = re.compile(rf"[;{{}}]\s*+{JUMP};\s*+\}}\Z")
ARGUMENT_END = re.compile(r"\s*+[,)]")
AFTER_CASE = re.compile(rf"[;{{}}](?:\s*+(?:{CASE}))*\Z")

# Expressions
TESTING_OPERAND = re.compile(
    rf"((?:{word(*syntax.TESTS)})\s*+\([^()]*+\)(?:\s*+[<>=!]=?\s*+\d++)?)(\s*+\))?\s*+(&&|\|\||\?)"
)
BEFORE_OPERAND = re.compile(r"([(,;{}?:]|(?<![=!<>])=|\breturn|&&|\|\|)(\s*+!?\s*+)\Z")
OPERANDS = re.compile(rf"(?:[^(){{}};,?:|\w{MARKS}]++|(?!or\b)\w++|::|{PARENS}){{0,200}}")

# What may end a guarded stretch
SWITCH = rf"{word('switch')}\s*+{PARENS}\s*+\{{"
# Passed over, since their colons and semicolons would be taken for a way in.
HARMLESS = [CHOICE, "::", rf"{word('for')}\s*+{PARENS}"]
# A label, and the end of statements that are a macro's argument.
WAYS_IN = [":", r";\s*+\)"]
LANDMARKS = [r"\{", r"\}", SWITCH, CASE, *MARKS, *HARMLESS, *WAYS_IN]


class Guard(NamedTuple):
    start: int
    end: int
    promise: Promise


class Tests:
    """What conditions promise."""

    def __init__(self, api: Api) -> None:
        self.api = api
        versions = {api.assured(function) for function in api.functions.values()}
        self.levels = {v: frozenset(e for e in versions if e <= v) for v in versions | {0}}
        # Conditions repeat, above all once their variables are made alike.
        self.promise = lru_cache(1024)(self.of_condition)
        self.implied = lru_cache(1024)(partial(implied, leaf=lru_cache(1024)(self.of_test)))

    def of_condition(self, text: str, outcome: bool) -> Promise:
        return self.implied(VARIABLE.sub("x", text), outcome)

    def of_test(self, text: str, outcome: bool) -> Promise:
        text = "".join(text.split())
        if found := VERSION_TEST.fullmatch(text):
            if outcome == found[1].startswith(">"):
                return self.up_to(int(found[2]) + (10 if found[1] in (">", "<=") else 0))
        elif outcome and (found := NAME_TEST.fullmatch(text)):
            return self.of_name(found[1] or found[2], exact=not found[1])
        return frozenset()

    def of_name(self, name: str, exact: bool) -> Promise:
        """It holds however the name is bound. A driver may have a symbol as early as `since`."""
        api = self.api
        bound = [api.functions[binding.symbol] for binding in api.names.get(name, {}).values()]
        itself = [api.functions[name]] if name in api.functions else []
        if not (tested := itself if exact else itself + bound):
            return frozenset()
        promise = self.up_to(min(function.since for function in tested))
        same = not exact or all(api.assured(f) <= api.assured(tested[0]) for f in bound)
        return promise | {name} if same else promise

    def up_to(self, version: int) -> Promise:
        return self.levels[max(level for level in self.levels if level <= version)]


@lru_cache(1024)  # Many places share each result.
def both(one: Promise, other: Promise) -> Promise:
    return one | other


class Guards:
    """Those of one piece of code, given those of its macros that are `having` a trait."""

    def __init__(self, tests: Tests, code: str, having: Callable[[int], set[str]]) -> None:
        self.tests, self.code = tests, code
        self.spilling, self.breaking = having(SPILLS), having(BREAKS_BLOCK)
        self.regrouping = having(REGROUPS)

    def stretches(self) -> Iterator[tuple[int, Promise]]:
        """Each place where the promise changes, with what it becomes."""
        guards = [*self.of_statements(), *self.of_operands()]
        guards.sort(key=lambda guard: (guard.start, -guard.end))
        around: list[tuple[int, Promise]] = [(len(self.code) + 1, frozenset())]
        for start, end, promise in [*guards, Guard(len(self.code), len(self.code), frozenset())]:
            while around[-1][0] <= start:
                yield around.pop()[0], around[-1][1]
            outer_end, outer = around[-1]
            around.append((min(end, outer_end), both(outer, promise)))
            yield start, around[-1][1]

    def of_statements(self) -> Iterator[Guard]:
        """The branches of each `if`, and what follows one that leaves."""
        code, promise = self.code, self.tests.promise
        ifs = [
            (found.start(), found.end(), promise(found[1], True), promise(found[1], False))
            for found in TESTING_IF.finditer(code)
            if self.plain(*found.span(1))
        ]
        bodies = (body for _, body, if_true, _ in ifs if if_true or code.startswith("{", body))
        blocks = self.ends(map(self.block_start, bodies))
        pending: dict[int, Promise] = {}  # to hold from a place to the end of its block
        for start, body, if_true, if_false in ifs:
            end, whole = self.statement(body, blocks)
            if if_true:
                yield Guard(body, end, if_true)
            if not (if_false and whole):
                continue
            if self.leaves(body, end) and self.stands_alone(start, end):
                pending[end] = if_false
            elif otherwise := ELSE_WORD.match(code, end):
                yield Guard(end, self.statement(otherwise.end(), {})[0], if_false)
                pending[self.block_start(otherwise.end())] = if_false
        ends = self.ends(pending)
        depths = self.depths([*ends, *ends.values()])
        for start, end in ends.items():
            if depths[start] <= depths[end]:  # or else it runs out of a macro's arguments
                yield Guard(start, end, pending[start])

    def depths(self, places: list[int]) -> dict[int, int]:
        """How many parentheses are open at each place."""
        code, depths = self.code, {0: 0}
        for last, at in pairwise([0, *sorted(places)]):
            depths[at] = depths[last] + code.count("(", last, at) - code.count(")", last, at)
        return depths

    def after_control(self, at: int) -> int:
        heads = CONTROL.match(self.code, at)
        return heads.end() if heads and self.plain(*heads.span()) else at

    def block_start(self, at: int) -> int:
        """Just inside the braces of the statement that begins here, or 0 if it has none."""
        at = self.after_control(at)
        return at + 1 if self.code.startswith("{", at) else 0

    def statement(self, start: int, blocks: dict[int, int]) -> tuple[int, bool]:
        """How far the statement that begins here surely goes, and whether it ends there."""
        at = self.after_control(start)
        if end := blocks.get(at + 1):
            closed = self.code.startswith("}", end)
            return end + closed, closed and at == start
        simple = SIMPLE.match(self.code, at)
        if not simple or not self.plain(*simple.span()):
            return at, False
        return simple.end(), bool(simple["whole"]) and at == start

    def leaves(self, start: int, end: int) -> bool:
        if self.code[start] == "{":
            return bool(ENDS_IN_JUMP.search(self.code, max(start, end - 500), end))
        return bool(JUMPS.match(self.code, start))

    def stands_alone(self, start: int, end: int) -> bool:
        """Whether a statement is neither the body of another nor the end of a macro's argument."""
        if ARGUMENT_END.match(self.code, end):
            return False
        before = self.code[max(0, start - 200) : start].rstrip()
        return before.endswith((";", "{", "}")) or bool(AFTER_CASE.search(before))

    def plain(self, start: int, end: int) -> bool:
        return not self.spilling or self.spilling.isdisjoint(WORD.findall(self.code, start, end))

    def of_operands(self) -> Iterator[Guard]:
        """`TEST && here`, `!TEST || here` and `TEST ? here : or_here`."""
        code = self.code
        for found in TESTING_OPERAND.finditer(code):
            test, closed, operator = found.groups()
            before = BEFORE_OPERAND.search(code, max(0, found.start() - 40), found.start())
            if before and closed and before[1] == "(":
                test = f"({before[2]}{test})"
                before = BEFORE_OPERAND.search(code, max(0, before.start() - 40), before.start())
            elif closed:
                continue
            if not before or (before[1] in ("&&", "||") and operator not in (before[1], "&&")):
                continue
            if before[1] in "(," and self.may_be_regrouped(before.start()):
                continue
            test, start = before[2] + test, found.end()
            for outcome in {"&&": [True], "||": [False], "?": [True, False]}[operator]:
                operands = OPERANDS.match(code, start)
                if not operands or not self.plain(*operands.span()):
                    break
                if promise := self.tests.promise(test, outcome):
                    yield Guard(start, operands.end(), promise)
                if not code.startswith(":", operands.end()):
                    break
                start = operands.end() + 1

    def may_be_regrouped(self, at: int) -> bool:
        """Whether an argument that begins here may be that of a macro such as `!argument`."""
        statement = self.code[max(0, at - 500) : at].rpartition(";")[2]
        return bool(self.regrouping) and not self.regrouping.isdisjoint(WORD.findall(statement))

    def ends(self, starts: Iterable[int]) -> dict[int, int]:
        """From each start, how far the code runs only if that start was passed.

        That is to the end of its block or #if branch, or to where a jump could come in.
        """
        initials = {name[0] for name in self.breaking}
        landmarks = "|".join([*LANDMARKS, *(rf"{c}(?<!\w{c})\w*+" for c in sorted(initials))])
        pattern, waiting = re.compile(landmarks), sorted(filter(None, starts), reverse=True)
        ends: dict[int, int] = {}
        while waiting:
            passed = [waiting.pop()]
            for at, since in self.boundaries(pattern.finditer(self.code, passed[0])):
                while waiting and waiting[-1] <= at:
                    passed.append(waiting.pop())
                while passed and passed[-1] > since:
                    ends[passed.pop()] = at
                if not passed:
                    break
            else:
                break
        return ends

    def boundaries(self, landmarks: Iterable[re.Match[str]]) -> Iterator[tuple[int, int]]:
        """Each place that can be reached without the code before it, and how far back that goes."""
        blocks: list[tuple[int, int]] = []  # where each begins, and where its switch does
        branches: list[tuple[int, int]] = []  # where each #if is, and in how many blocks
        for landmark in landmarks:
            at, text = landmark.start(), landmark[0]
            switch = blocks[-1][1] if blocks else -1
            if text[-1] == "{":
                blocks.append((at, switch if text == "{" else at))
            elif text == "}":
                yield at, blocks.pop()[0] if blocks else -1
            elif text == IF:
                branches.append((at, len(blocks)))
            elif text in (ELSE, ENDIF) and branches:
                start, depth = branches.pop() if text == ENDIF else branches[-1]
                yield at, start if depth == len(blocks) else -1
            elif text[-1] == ":" and text.startswith(("case", "default")):
                yield at, switch
            elif text in (":", *MARKS) or text[0] == ";" or text in self.breaking:
                yield at, -1
