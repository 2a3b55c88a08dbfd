"""Finds the calls in source code, and which of them run only on a driver that has them.

The walk carries `known`: the CUDA version that the conditions around a place promise.
"""

from collections.abc import Iterator, Sequence

from cuload_gen.cli.call import Call
from cuload_gen.cli.preprocess import Passage
from cuload_gen.cli.source import tokens
from cuload_gen.cli.syntax import Nodes, integer, nest, reading, split, texts
from cuload_gen.model import Api, Function

TESTS = ("CULOAD_HAS", "cuload_has")
ASSIGNMENTS = ("=", "|=", "&=", "^=", "+=", "-=")
JUMPS = ("return", "break", "continue", "goto", "throw")
# After these, an entry point's name is being declared or is a member of something else.
NO_CALL = ("CUresult", "CUDAAPI", ".", "->")


def calls(api: Api, passages: Sequence[Passage]) -> tuple[list[Call], dict[str, str]]:
    """The calls, and a place where each symbol is tested for."""
    found: list[Call] = []
    tested: dict[str, str] = {}
    for passage in passages:
        walk = Walk(api, passage)
        with reading(passage.path):
            found += walk.file()
        tested |= walk.tested
    return found, tested


class Walk:
    def __init__(self, api: Api, passage: Passage) -> None:
        self.api, self.passage = api, passage
        self.calls: list[Call] = []
        self.tested: dict[str, str] = {}
        self.flags: dict[str, int] = {}  # variables that hold a test's result
        self.declared: list[str] = []  # those that the open blocks have declared

    def file(self) -> list[Call]:
        code: list[tuple[str, int]] = []
        for part in self.passage.parts:
            if part.directive:
                self.block(nest(tokens(part))[1:], 0)
            else:
                code += tokens(part)
        self.block(nest(code), 0)
        return self.calls

    def function(self, name: str) -> Function | None:
        if name in self.api.names and not self.passage.every_symbol:
            name = self.api.names[name][self.passage.major, self.passage.per_thread].symbol
        return self.api.functions.get(name)

    def block(self, nodes: Nodes, outer: int) -> None:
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
        after, falls_through = known, False
        while texts(nodes[at : at + 2]) == ["if", "("]:
            condition = nodes[at + 1].inside
            self.expression(condition, known)
            end, _ = self.statement(nodes, at + 2, max(known, self.promise(condition, True)))
            known = max(known, self.promise(condition, False))
            falls_through |= not jumps(nodes[at + 2 : end])
            after = after if falls_through else known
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
                self.flags[name] = self.promise(value, True) if "=" in texts(clause) else 0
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
            place = f"{self.passage.path}:{node.line}"
            if previous in TESTS:
                if function := self.subject(previous, node.inside):
                    self.tested[function.symbol] = place
            elif node.text == "{":
                self.block(node.inside, known)
            elif node.inside and previous not in ("decltype", "typeof", "__typeof__", "sizeof"):
                self.expression(node.inside, known)
            elif previous not in NO_CALL and (function := self.function(node.text)):
                optional = "guarded" * (self.api.assured(function) <= known)
                self.calls.append(Call(node.text, function.symbol, place, optional))
            previous = node.text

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
                return bound if outcome == order.startswith(">") else 0
            case [*_, ("==" | "!=") as equality, "0"]:
                return self.promise(nodes[:-2], outcome == (equality == "!="))
            case ["!", *_]:
                return self.promise(nodes[1:], not outcome)
            case ["("]:
                return self.promise(nodes[0].inside, outcome)
            case [test, "("] if outcome and test in TESTS:
                function = self.subject(test, nodes[1].inside)
                return self.api.assured(function) if function else 0
            case [flag] | [_, "." | "->", flag] if outcome:
                return self.flags.get(flag, 0)
        return 0


def matching_colons(words: list[str], ask: int) -> Iterator[int]:
    depth = 0
    for at in range(ask, len(words)):
        depth += (words[at] == "?") - (words[at] == ":")
        if depth == 0:
            yield at


def jumps(statement: Nodes) -> bool:
    """Whether a statement, or the last of a block, leaves."""
    if texts(statement) == ["{"]:
        statements = [part for part in split(statement[0].inside, ";", "{") if part]
        statement = statements[-1] if statements else []
    return bool(statement) and statement[0].text in JUMPS
