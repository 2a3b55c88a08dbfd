"""As much of C's grammar as guards and #if need: tokens nested by their brackets."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from cuload_gen.errors import InputError

CLOSERS = {"(": ")", "[": "]", "{": "}"}
COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


@dataclass(slots=True)
class Node:
    """A token, or an opening bracket with all that lies `inside` it."""

    text: str
    line: int
    inside: list["Node"] = field(default_factory=list)


Nodes = Sequence[Node]


def nest(tokens: Iterable[tuple[str, int]]) -> list[Node]:
    """Brackets need not balance, as when both branches of an #if open one."""
    stack = [Node("", 0)]
    for text, line in tokens:
        if text == CLOSERS.get(stack[-1].text):
            stack.pop()
            continue
        stack[-1].inside.append(node := Node(text, line))
        if text in CLOSERS:
            stack.append(node)
    return stack[0].inside


def without(nodes: Nodes, lines: range) -> list[Node]:
    """What a bracket on those lines holds beyond them takes its place."""
    kept = []
    for node in nodes:
        inside = without(node.inside, lines)
        kept += inside if node.line in lines else [Node(node.text, node.line, inside)]
    return kept


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Around a walk, which recurses as deep as the brackets go."""
    try:
        yield
    except RecursionError:
        raise InputError(f"{path}: nested too deeply to read") from None


def texts(nodes: Nodes) -> list[str]:
    return [node.text for node in nodes]


def split(nodes: Nodes, *separators: str) -> list[list[Node]]:
    parts: list[list[Node]] = [[]]
    for node in nodes:
        if node.text in separators:
            parts.append([])
        else:
            parts[-1].append(node)
    return parts


def integer(text: str) -> int | None:
    digits = re.fullmatch(r"(0|[1-9][0-9]{0,17})[uUlL]*", text)
    return int(digits[1]) if digits else None
