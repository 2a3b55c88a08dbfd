"""What the commands share: the form of an answer, and how names and versions are read and said."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import zip_longest
from typing import Any

from cuload_gen import project
from cuload_gen.errors import InputError
from cuload_gen.model import Api, Function
from cuload_gen.versions import minor_of, release_name, version_of


@dataclass(frozen=True)
class Answer:
    data: dict[str, Any]  # for --json
    lines: list[str]
    status: int = 0
    failure: str = ""  # why the status is not 0


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    return [("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows]


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def few(lines: list[str], most: int = 5) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"and {len(lines) - most} more"]


def unknown(name: str, kind: str, known: Iterable[str]) -> str:
    spellings = {each.lower(): each for each in sorted(known)}
    nearest = [spellings[match] for match in get_close_matches(name.lower(), spellings)]
    return f"{name!r} is no {kind}" + (f"; nearest: {', '.join(nearest)}" if nearest else "")


def family(api: Api, name: str) -> list[Function]:
    """Every symbol of the function that `name` is or stands for, oldest first."""
    if name not in api.names and name not in api.functions:
        raise InputError(unknown(name, "entry point", {*api.names, *api.functions}))
    stem = api.functions[name].name if name in api.functions else name
    bound = {binding.symbol for binding in api.names.get(stem, {}).values()}
    members = [f for f in api.functions.values() if f.name == stem or f.symbol in bound]
    return sorted(members, key=lambda f: (f.since, f.symbol))


def parse_version(api: Api, text: str) -> int:
    """12040 for "12.4", for "12.4.1" and for "12040". "12.40" and "12400" are slips for it."""
    version = 0
    if re.fullmatch(r"[1-9][0-9]{2,3}0", text):
        version = int(text)
    elif found := re.fullmatch(r"([1-9][0-9]?)(?:\.(0|[1-9][0-9]?)(?:\.[0-9]+)?)?", text):
        version = version_of(int(found[1]), int(found[2] or 0))
    if not version or (minor_of(version) > 9 and version not in api.toolkits):
        raise InputError(f"{text!r} is no CUDA version; write one such as 12.4")
    return version


def with_driver(version: int) -> str:
    """A CUDA version and the drivers that have it."""
    branches = project.library().branches
    oldest = min(branches)
    if version in branches:
        driver = f"driver branch {branches[version]} or later"
    elif version < oldest:
        driver = f"any driver branch since {branches[oldest]}, and some older"
    else:
        below = max(known for known in branches if known < version)
        driver = f"driver branch unknown, but later than {branches[below]}"
    return f"CUDA {release_name(version)} ({driver})"
