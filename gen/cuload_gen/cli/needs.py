"""Print the oldest CUDA version and driver branch that a program runs on, and why."""

import os
import re
import shlex
from argparse import Namespace
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from cuload_gen import project
from cuload_gen.cli import EXCEEDED, FAILED, program
from cuload_gen.cli.answer import Answer, family, few, parse_version, table, with_driver
from cuload_gen.cli.findings import MOST_PLACES, Obstacle, Role, Use
from cuload_gen.cli.modes import MAJOR, Mode
from cuload_gen.errors import InputError
from cuload_gen.model import Api, release_name

# How a name stands where it may or may not lead to a call.
DOUBTFUL = {
    Role.REFERENCE: "without arguments, beside a loader of the program's own",
    Role.MEMBER: "as a member",
    Role.STRING: "as a string",
    Role.FOREIGN: "in a language that is not read",
}


class Call(NamedTuple):
    name: str  # as the source wrote it, or as a binary's source may have
    symbol: str
    since: int
    optional: str  # why the program runs without it, if it does
    places: list[str]

    def facts(self) -> dict[str, Any]:
        facts = {"name": self.name, "symbol": self.symbol, "cuda": release_name(self.since)}
        return (
            facts | ({"reason": self.optional} if self.optional else {}) | {"places": self.places}
        )

    def row(self) -> tuple[str, ...]:
        first, *others = self.places
        more = "many" if len(self.places) == MOST_PLACES else len(others)
        name = self.symbol if self.name == self.symbol else f"{self.symbol} (as {self.name})"
        places = f"{first} and {more} more" if others else first
        return name, release_name(self.since), places, self.optional


class Needs:
    """What a program calls, when built in one way. The newest come first."""

    def __init__(self, calls: list[Call]) -> None:
        self.calls = sorted(calls, key=lambda call: (-call.since, call.symbol))
        self.required = [call for call in self.calls if not call.optional]
        self.floor = self.required[0].since if self.required else 0
        self.symbols = {call.symbol for call in self.required}
        self.optional = [call for call in self.calls if call.symbol not in self.symbols]

    def above(self, version: int) -> list[Call]:
        return [call for call in self.required if call.since > version]


class Judge:
    """Sorts what was found into calls and doubts, given what --optional says."""

    def __init__(self, api: Api, options: Namespace) -> None:
        if options.cuda_major not in (None, *api.majors):
            raise InputError(f"--cuda-major must be one of {', '.join(map(str, api.majors))}")
        files = [text for text in options.optional if is_file_pattern(text)]
        names = " ".join(text for text in options.optional if text not in files)
        self.waived = {s for name in re.findall(r"[^\s,]+", names) for s in symbols_of(api, name)}
        modes = [
            Mode(forced, options.cuda_major or 0, options.per_thread)
            for forced in [0, *list(api.majors)[:-1]]
        ]
        self.api, self.found = api, program.read(api, options.paths, frozenset(modes))
        self.obstacles = [
            f"{sentence}: {obstacle.remedy}, or say --optional {shlex.quote(file)} "
            "if the program runs without what that hides"
            for (obstacle, file), sentence in self.found.obstacles.items()
            if not any(matches(file, pattern) for pattern in files)
        ]
        for pattern in files:
            if not any(matches(file, pattern) for _, file in self.found.obstacles):
                self.found.note(f"--optional {pattern} has no effect: no such file hides calls")
        # Beside a loader of its own, a bare name is more likely a member of its table.
        own_loader = any(obstacle is Obstacle.OWN_LOADER for obstacle, _ in self.found.obstacles)
        self.counted = {Role.CALL} if own_loader else {Role.CALL, Role.REFERENCE}

    def calls(self, roles: Collection[Role], forced: int = 0) -> Needs:
        """As the program is built or, if one is `forced`, at that major version."""
        api, calls = self.api, dict[tuple[str, str, str], Call]()
        for use, places in self.found.uses.items():
            name = use.name if use.modes else plain_name(api, use.name)
            for symbol in bound(api, use, forced) if use.role in roles else ():
                reason = "--optional" if symbol in self.waived else "guarded" if use.guarded else ""
                first = Call(name, symbol, api.assured(api.functions[symbol]), reason, [])
                kept = calls.setdefault((name, symbol, reason), first).places
                kept[:] = [*dict.fromkeys(kept + places)][:MOST_PLACES]
        return Needs(list(calls.values()))

    def doubts(self, needs: Needs, version: int) -> list[str]:
        """Why the program may need more than `version`, though no call in sight does."""
        return self.obstacles + [
            f"{call.places[0]} has {call.name} ({release_name(call.since)}) {how}: "
            f"say --optional {call.name} if the program runs without it"
            for role, how in DOUBTFUL.items()
            for call in self.calls([role]).above(version)
            if call.symbol not in needs.symbols
        ]

    def hints(self, calls: list[Call]) -> list[str]:
        tested = {call.symbol: call.places[0] for call in self.calls([Role.TEST]).calls}
        return [
            f"{tested[call.symbol]} tests for {call.symbol}, but no direct guard covers "
            f"{call.places[0]}; if that call is guarded, say --optional {call.name}"
            for call in calls
            if call.symbol in tested
        ]

    def lower_majors(self, floor: int) -> dict[int, Needs]:
        """Those that would need less, each less than the one before."""
        lower = {}
        for major in reversed(list(self.api.majors)[:-1]):
            if (other := self.calls(self.counted, major)).floor < floor:
                lower[major], floor = other, other.floor
        return lower


def run(options: Namespace) -> Answer:
    api = project.load()
    limit = 0 if options.max is None else parse_version(api, options.max)
    judge = Judge(api, options)
    needs = judge.calls(judge.counted)
    doubts = judge.doubts(needs, needs.floor)
    if not needs.calls and (doubts or limit):
        raise InputError("\n".join(["cannot be judged: no call is in sight", *few(doubts)]))
    setting = needs.above(needs.floor - 1)
    shown = needs.above(limit) if 0 < limit < needs.floor else setting
    notes = judge.found.notes + judge.hints(shown)
    lower = judge.lower_majors(needs.floor)
    data = version_facts(api, needs.floor) | {
        "set_by": [call.facts() for call in setting],
        "required": [call.facts() for call in needs.required],
        "optional": [call.facts() for call in needs.optional],
        "lower": [
            {"cuda_major": m, **version_facts(api, other.floor)} for m, other in lower.items()
        ],
        "unseen": doubts,
        "notes": notes,
    }
    lines = report(api, needs, shown, lower)
    if doubts:
        lines += ["It may need more, since:", *(f"  {doubt}" for doubt in few(doubts))]
    lines += [f"Note: {note}" for note in notes]
    if not limit:
        return Answer(data, lines)
    data |= {"max": release_name(limit), "above_max": [c.facts() for c in needs.above(limit)]}
    if needs.floor > limit:
        failure = f"needs CUDA {release_name(needs.floor)}, above --max {release_name(limit)}"
        return Answer(data, lines, EXCEEDED, failure)
    if reasons := few(judge.doubts(needs, limit)):
        failure = f"cannot be judged against --max {release_name(limit)}:"
        return Answer(data, lines, FAILED, "\n  ".join([failure, *reasons]))
    return Answer(data, lines)


def is_file_pattern(text: str) -> bool:
    return bool(re.search("[./*]", text)) or os.path.lexists(text)


def matches(file: str, pattern: str) -> bool:
    file, pattern = os.path.normpath(file), os.path.normpath(pattern)
    return file == pattern or fnmatchcase(f"/{file}", f"*/{pattern}")


def symbols_of(api: Api, name: str) -> set[str]:
    """A plain name stands for its whole family, and a symbol for itself in both stream modes."""
    members = family(api, name)
    return {f.symbol for f in members if name in (f.name, f.symbol, f.legacy_symbol)}


def plain_name(api: Api, symbol: str) -> str:
    name = api.functions[symbol].name
    return name if any(b.symbol == symbol for b in api.names.get(name, {}).values()) else symbol


def bound(api: Api, use: Use, forced: int) -> set[str]:
    """The symbols that a use stands for. A binary's source is taken to have used plain names."""
    if use.modes:
        exact = use.role is Role.STRING and use.name in api.functions
        return {
            use.name if exact else m.bind(api, use.name) for m in use.modes if m.forced == forced
        }
    views = api.names.get(plain_name(api, use.name), {})
    if forced and any(major > forced and b.symbol == use.name for (major, _), b in views.items()):
        return {views[forced, api.functions[use.name].per_thread].symbol}
    return {use.name}


def version_facts(api: Api, version: int) -> dict[str, Any]:
    name = release_name(version) if version else None
    return {"cuda": name, "version": version, "driver_branch": api.library.branches.get(version)}


def report(api: Api, needs: Needs, shown: list[Call], lower: dict[int, Needs]) -> list[str]:
    if needs.floor:
        lines = [f"Needs {with_driver(needs.floor)}, for:", *table([call.row() for call in shown])]
    else:
        lines = [f"Found no{' required' * bool(needs.calls)} call to the driver API."]
    if newer := [call.row() for call in needs.optional if call.since > needs.floor]:
        lines += ["Optional, on newer drivers:", *table(newer)]
    for major, other in lower.items():
        floor = f"only {with_driver(other.floor)}" if other.floor else "no call"
        lines.append(f"With -D{MAJOR}={major} it would need {floor}:")
        lines += table(changes(api, needs, other))
        needs = other
    return lines


def changes(api: Api, needs: Needs, other: Needs) -> list[tuple[str, ...]]:
    """What becomes of the calls that stand in the way."""
    rebound = {(call.name, place): call.symbol for call in other.calls for place in call.places}
    rows = []
    for call in needs.above(other.floor):
        old = api.functions[call.symbol]
        if symbol := rebound.get((call.name, call.places[0])):
            differs = api.functions[symbol].c_types != old.c_types
            rows.append((call.name, f"binds to {symbol}" + ", with other arguments" * differs))
        else:
            rows.append((call.name, f"is not compiled at {call.places[0]}"))
    return list(dict.fromkeys(rows))
