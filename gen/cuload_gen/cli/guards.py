"""Finds the calls in source code, and which of them run only on a driver that has them.

The walk carries `known`: the CUDA version that the conditions around a place promise.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from cuload_gen.cli.call import Call
from cuload_gen.cli.preprocess import Passage
from cuload_gen.cli.source import Part, tokens
from cuload_gen.cli.syntax import Node, Nodes, integer, nest, reading, split, texts, without
from cuload_gen.model import Api, Function

TESTS = ("CULOAD_HAS", "cuload_has")
ASSIGNMENTS = ("=", "|=", "&=", "^=", "+=", "-=")
JUMPS = ("return", "break", "continue", "goto", "throw")
ASKS = re.compile("|".join([*TESTS, "cuload_driver_version"]))
# Each change to a variable that may make it true: perhaps a type, the name, and how.
CHANGE = re.compile(
    r"(?:\b(?!else\b|do\b)(\w+)\s+)?\b(\w+)\s*(?:[|^+-]?=(?!=|\s*(?:0|false)\s*[;,])|\+\+|--)"
)
ESCAPE = re.compile(r"(?:(?<!&)&(?!&)|\+\+|--)\s*(?:\w+(?:\.|->))*(\w+)")


@dataclass
class Findings:
    calls: list[Call] = field(default_factory=list)
    # Entry points named as a member or in a string, as with a loader of the program's own.
    mentions: list[Call] = field(default_factory=list)
    tested: dict[str, str] = field(default_factory=dict)  # a place where each symbol is tested for


def find(api: Api, passages: Sequence[Passage]) -> Findings:
    found = Findings()
    for passage in passages:
        with reading(passage.path):
            Walk(api, passage, found).file()
    return found


@cache  # Each major version walks the same trees.
def trees(parts: tuple[Part, ...]) -> list[Nodes]:
    """Of each macro's body, and of the code."""
    code = nest(token for part in parts if not part.directive for token in tokens(part))
    return [*(nest(tokens(part))[1:] for part in parts if part.directive), code]


def unsteady(code: str) -> set[str]:
    """The variables that more than one place may make true."""
    changes = CHANGE.findall(code)
    counts = Counter(name for declared, name in changes if not declared)
    counts.update({name for declared, name in changes if declared})
    return {name for name, count in counts.items() if count > 1} | set(ESCAPE.findall(code))


class Walk:
    def __init__(self, api: Api, passage: Passage, found: Findings) -> None:
        self.api, self.passage, self.found = api, passage, found
        code = "\n".join(part.text for part in passage.parts)
        # Most files test for nothing, and then their statements do not matter.
        self.asks = bool(ASKS.search(code))
        self.unsteady = unsteady(code) if self.asks else set()
        self.steering: set[int] = set()  # the lines of this block's tests, and of their jumps
        self.doubtful: dict[int, list[range]] = defaultdict(list)  # the branches around each line
        for lines in passage.doubtful if self.asks else ():
            for line in lines:
                self.doubtful[line].append(lines)
        self.flags: dict[str, int] = {}  # variables that hold a test's result
        self.declared: list[str] = []  # those that the open blocks have declared

    def file(self) -> None:
        for tree in trees(self.passage.parts):
            (self.block if self.asks else self.operands)(tree, 0)

    def level(self, function: Function) -> int:
        """One that came ahead of its toolkit does not promise the rest of that toolkit."""
        assured = self.api.assured(function)
        return assured - (assured != function.since)

    def function(self, name: str) -> Function | None:
        if name in self.api.names and not self.passage.every_symbol:
            name = self.api.names[name][self.passage.major, self.passage.per_thread].symbol
        return self.api.functions.get(name)

    def block(self, nodes: Nodes, outer: int) -> None:
        """A guard counts only if it also holds without each branch that may not be compiled."""
        steering, doubtful, self.steering = self.steering, self.doubtful, set()
        self.statements(nodes, outer)
        self.doubtful = {}  # One branch at a time.
        for lines in dict.fromkeys(b for n in sorted(self.steering) for b in doubtful.get(n, ())):
            self.statements(without(nodes, lines), outer)
        self.steering, self.doubtful = steering, doubtful

    def statements(self, nodes: Nodes, outer: int) -> None:
        at, known, depth = 0, outer, len(self.declared)
        while at < len(nodes):
            # A label is reached without passing the statements above it.
            if nodes[at].text == "case" or texts(nodes[at + 1 : at + 2]) == [":"]:
                known = outer
            at, known = self.statement(nodes, at, known)
        while len(self.declared) > depth:
            self.flags.pop(self.declared.pop(), None)

    def statement(self, nodes: Nodes, at: int, known: int) -> tuple[int, int]:
        """Where the next one starts, and what is known there."""
        if texts(nodes[at : at + 2]) != ["if", "("]:
            end = at
            while end < len(nodes) and nodes[end].text not in (";", "{"):
                end += 1
                if texts(nodes[end : end + 1]) == ["if"]:  # the body of a loop or a label
                    self.expression(nodes[at:end], known)
                    return self.statement(nodes, end, known)[0], known
            self.expression(nodes[at : end + 1], known)
            return end + 1, known
        before, after, exits = known, known, []
        while texts(nodes[at : at + 2]) == ["if", "("]:
            condition = nodes[at + 1].inside
            self.expression(condition, known)
            end, _ = self.statement(nodes, at + 2, max(known, self.promise(condition, True)))
            known = max(known, self.promise(condition, False))
            exits.append(jump(nodes[at + 2 : end]))
            after = known if all(exits) else after
            self.steering.update(exits if after > before else ())
            if texts(nodes[end : end + 1]) != ["else"]:
                return end, after
            at = end + 1
        return self.statement(nodes, at, known)[0], after

    def expression(self, nodes: Nodes, known: int) -> None:
        for clause in split(nodes, ",", ";", "return"):
            *targets, value = split(clause, *ASSIGNMENTS)
            for target in filter(None, targets):
                self.operands(target, known)
                *before, name = texts(target)
                steady = "=" in texts(clause) and name not in self.unsteady
                self.flags[name] = self.promise(value, True) if steady else 0
                if before and before[-1].isidentifier():
                    self.declared.append(name)
            self.choice(value, known)

    def choice(self, nodes: Nodes, known: int) -> None:
        words = texts(nodes)
        if "?" in words and ":" in words[(ask := words.index("?")) :]:
            colon = next(matching_colons(words, ask), len(words))
            self.choice(nodes[:ask], known)
            self.choice(nodes[ask + 1 : colon], max(known, self.promise(nodes[:ask], True)))
            self.choice(nodes[colon + 1 :], max(known, self.promise(nodes[:ask], False)))
            return
        for operator, goes_on in (("||", False), ("&&", True)):
            if operator in words:
                for part in split(nodes, operator):
                    self.choice(part, known)
                    known = max(known, self.promise(part, goes_on))
                return
        self.operands(nodes, known)

    def operands(self, nodes: Nodes, known: int) -> None:
        previous = ""
        for node in nodes:
            if previous in TESTS:
                if function := self.subject(previous, node.inside):
                    self.found.tested[function.symbol] = self.place(node)
            elif node.inside and previous not in ("decltype", "typeof", "__typeof__", "sizeof"):
                inner = self.block if node.text == "{" else self.expression
                (inner if self.asks else self.operands)(node.inside, known)
            elif node.text.startswith(("cu", '"cu')) and previous not in ("CUresult", "CUDAAPI"):
                self.name(node, known, member=previous in (".", "->"))
            previous = node.text

    def name(self, node: Node, known: int, member: bool) -> None:
        name = node.text.strip('"')
        if function := self.function(name) if name == node.text else self.api.functions.get(name):
            guarded = self.level(function) <= known
            calls = self.found.mentions if member or name != node.text else self.found.calls
            calls.append(Call(name, function.symbol, self.place(node), "guarded" * guarded))

    def place(self, node: Node) -> str:
        return f"{self.passage.path}:{node.line}"

    def subject(self, test: str, arguments: Nodes) -> Function | None:
        name = "".join(texts(arguments))
        return self.function(name) if test == TESTS[0] else self.api.functions.get(name[1:-1])

    def promise(self, nodes: Nodes, outcome: bool) -> int:
        """The least version that the driver has if this condition comes out as `outcome`."""
        if {"?", ",", ";", *ASSIGNMENTS} & set(words := texts(nodes)):
            return 0
        for operator, all_hold in (("||", not outcome), ("&&", outcome)):
            if operator in words:
                versions = [self.promise(part, outcome) for part in split(nodes, operator)]
                return max(versions) if all_hold else min(versions)
        match words:
            case ["cuload_driver_version", "(", (">=" | ">" | "<" | "<=") as order, number]:
                bound = (integer(number) or 0) + 10 * (order in (">", "<="))
                return self.steer(nodes, bound) if outcome == order.startswith(">") else 0
            case [*_, ("==" | "!=") as equality, "0"]:
                return self.promise(nodes[:-2], outcome == (equality == "!="))
            case ["!", *_]:
                return self.promise(nodes[1:], not outcome)
            case ["("]:
                return self.promise(nodes[0].inside, outcome)
            case [test, "("] if outcome and test in TESTS:
                function = self.subject(test, nodes[1].inside)
                return self.steer(nodes, self.level(function)) if function else 0
            case [flag] | [_, "." | "->", flag] if outcome:
                return self.steer(nodes, self.flags.get(flag, 0))
        return 0

    def steer(self, test: Nodes, version: int) -> int:
        if version:
            self.steering.add(test[0].line)
        return version


def matching_colons(words: list[str], ask: int) -> Iterator[int]:
    depth = 0
    for at in range(ask, len(words)):
        depth += (words[at] == "?") - (words[at] == ":")
        if depth == 0:
            yield at


def jump(statement: Nodes) -> int:
    """The line on which a statement, or the last of a block, leaves; or 0."""
    if texts(statement) == ["{"]:
        statements = [part for part in split(statement[0].inside, ";", "{") if part]
        statement = statements[-1] if statements else []
    return statement[0].line if statement and statement[0].text in JUMPS else 0
