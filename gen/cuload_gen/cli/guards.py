"""Finds the stretches of code that run only after a test of the driver has passed.

Only the forms in FORMS count. In the patterns, @ and ` are the marks of macros.py.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cuload_gen.cli.branches import Branches
from cuload_gen.cli.macros import BREAKS, NO_LABEL
from cuload_gen.cli.source import GUARD_STEPS, HASH, Source, brackets, word
from cuload_gen.model import Api

EVERY_VERSION = 10**9  # is promised to code that is never compiled
BEHIND, AHEAD = 200, 1000  # the most characters that are read around a test
TEST_OR_DIRECTIVE = re.compile(
    rf"{word('CULOAD_HAS')}\s*+\(\s*+(?P<name>\w++)\s*+\)"
    rf'|{word("cuload_has")}\s*+\(\s*+"(?P<symbol>\w++)"\s*+\)'
    rf"|{word('cuload_driver_version')}\s*+\(\s*+\)\s*+(?P<order>>=|<)\s*+(?P<version>[1-9]\d{{3,4}})"
    rf"|{HASH}(?P<directive>\w*+)(?P<condition>.*)"
)

PARENS = brackets("(", ")", "{};#`")
OPERAND = rf"(?:[^()&|?,=@`;{{}}#]++|==|=(?<=[^<>][!<>]=)|{PARENS}){{1,20}}"
IF_ALL, ALL = rf"\bif\s*+\((?:{OPERAND}&&){{0,9}}", rf"(?:&&{OPERAND}){{0,9}}\)"
IF_ANY, ANY = rf"\bif\s*+\((?:{OPERAND}\|\|){{0,9}}", rf"(?:\|\|{OPERAND}){{0,9}}\)"
EXPRESSION = r"(?:[{;]|[^@`\s]\s*+\(|[^=!<>]=|\breturn)"  # what surely begins one
# As much of a statement as is surely part of it: one call, which may be assigned or returned.
NAME = r"(?:[\w.>*!\[\]-]++|::){1,9}"
CALL = rf"\s*+(?:return\b|\(void\)|{NAME}\s*+[|+]?=)?\s*+{NAME}(?:\s*+{PARENS})?"
BRANCH = rf"(?:\s*+\{{(?!\s*+[,)])|(?P<call>{CALL}))"
FLAT = r"(?:[^;{}:#`]++|::){0,9}"
FLAT_BLOCK = rf"\s*+\{{(?:{FLAT};){{0,20}}"
JUMP = rf"\s*+(?:return|break|continue|goto|throw)\b{FLAT}(?:\{{{FLAT}\}}{FLAT})?;"
CASE = rf"""{word("case")}\s*+(?:[\w"-]++|::){{1,9}}\s*+:|{word("default")}\s*+:"""
STATEMENT = rf"[;{{}}](?:\s*+(?:{CASE}|#\s*+if[^\n]*+)){{0,20}}\s*+"  # what surely begins one

# Whether the test is negated, what precedes it, and what follows it. The guard covers the `call`
# or else the rest of the block.
FORMS = [
    (negated, re.compile(rf"(?s).+{before}\s*+"), re.compile(rf"\s*+{after}"))
    for negated, before, after in [
        (False, IF_ALL, ALL + BRANCH),
        (False, rf"{IF_ALL}\s*+\(", rf"\)\s*+{ALL}{BRANCH}"),
        (False, rf"(?:{EXPRESSION}|&&)", rf"&&(?P<call>{CALL})"),
        (False, EXPRESSION, rf"\?(?P<call>{CALL})"),
        (True, EXPRESSION, rf"(?:\|\||\?[\w\s-]*+:)(?P<call>{CALL})"),
        (True, IF_ANY, rf"{ANY}(?:(?!\s*+if\b){CALL}\s*+;|{FLAT_BLOCK}\s*+\}})\s*+else\b{BRANCH}"),
        (True, STATEMENT + IF_ANY, rf"{ANY}(?P<exit>{JUMP}|{FLAT_BLOCK}{JUMP}\s*+\}})"),
    ]
]
# What may open or close a block, or be a way into it.
LANDMARK = re.compile(
    rf"{HASH}(if|el|endif|).*|{word('switch')}\s*+{PARENS}\s*+\{{|\{{(?:\s*+[,)])?|\}}"
    rf"|{CASE}|{NO_LABEL}|:|{BREAKS}|\Z"
)
CLOSES = {("{", "}"), ("switch", "}"), ("if", "endif")}
STAYS_INSIDE = {("switch", "case"), ("switch", "default"), ("if", "el")}


class Guard(NamedTuple):
    start: int
    end: int
    version: int  # that the driver is known to have
    name: str  # that it is known to have, however that is bound


def guards(api: Api, source: Source, major: int) -> Iterator[Guard]:
    """What precedes a test is read back no further than `floor`, the last directive but an #if."""
    code, floor, counted, parentheses = source.code, 0, 0, 0
    branches = Branches(major)
    for test in source.matches(TEST_OR_DIRECTIVE, code, steps=2):
        if test["directive"] is not None:
            floor = floor if test["directive"].startswith("if") else test.end()
            branches.follow(test["directive"], test["condition"], test.start())
            continue
        source.spend(GUARD_STEPS)
        at = test.start()
        parentheses += code.count("(", counted, at) - code.count(")", counted, at)
        counted, head = at, code[max(floor, at - BEHIND) : at].rstrip()
        is_negated = test["order"] == "<" if test["order"] else head.endswith("!")
        head = head if test["order"] else head.removesuffix("!")
        for negated, before, after in FORMS:
            found = negated == is_negated and after.match(code, test.end(), test.end() + AHEAD)
            if not (found and before.fullmatch(head)):
                continue
            if found.lastgroup == "call":
                yield Guard(*found.span("call"), *promise(api, test))
            elif found.lastgroup != "exit" or parentheses == 1:  # not in a macro's argument
                yield Guard(found.end(), end_of_block(source, found.end()), *promise(api, test))
    yield from (Guard(start, end, EVERY_VERSION, "") for start, end in branches.dead)


def promise(api: Api, test: re.Match[str]) -> tuple[int, str]:
    """A driver may have a symbol as early as `since`."""
    if test["version"]:
        return int(test["version"]), ""
    name = test["name"] or test["symbol"]
    bound = {binding.symbol for binding in api.names.get(test["name"], {}).values()}
    versions = [api.functions[symbol].since for symbol in {name, *bound} & api.functions.keys()]
    return min(versions, default=0), name if test["name"] or name not in api.names else ""


def end_of_block(source: Source, start: int) -> int:
    """Or the first place that can be reached in another way, such as a label or an #else."""
    opened, end = [""], start
    for landmark in LANDMARK.finditer(source.code, start):
        source.spend(2 + (landmark.start() - end) // 40)
        end, kind = landmark.start(), landmark[1] or re.split(r"(?<=\w)\b", landmark[0])[0]
        if kind in ("{", "switch", "if"):
            opened.append(kind)
        elif (opened[-1], kind) in CLOSES:
            opened.pop()
        elif not kind.startswith(("::", "?", "for")) and (opened[-1], kind) not in STAYS_INSIDE:
            break
    return end
