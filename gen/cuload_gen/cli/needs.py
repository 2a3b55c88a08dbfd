"""Print the oldest CUDA version and driver branch that a program runs on, and why."""

import os
import re
import shlex
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from cuload_gen import project
from cuload_gen.cli import EXCEEDED, FAILED, program
from cuload_gen.cli.answer import Answer, family, few, parse_version, table, with_driver
from cuload_gen.cli.findings import MOST_PLACES, Call, Obstacle, Role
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


class Needs:
    """What a program calls, when built in one way."""

    def __init__(self, api: Api, calls: Iterable[Call]) -> None:
        self.api = api
        self.calls = sorted(dict.fromkeys(calls), key=lambda c: (-self.since(c), c.symbol))
        self.required = [call for call in self.calls if not call.optional]
        self.floor = max(map(self.since, self.required), default=0)
        symbols = {call.symbol for call in self.required}
        self.optional = [call for call in self.calls if call.symbol not in symbols]

    def since(self, call: Call) -> int:
        return self.api.assured(self.api.functions[call.symbol])

    def above(self, version: int) -> list[Call]:
        return [call for call in self.required if self.since(call) > version]

    def facts(self, calls: list[Call]) -> list[dict[str, Any]]:
        """One entry for each name and symbol."""
        entries: dict[tuple[str, str], dict[str, Any]] = {}
        for call in calls:
            entry = {
                "name": call.name,
                "symbol": call.symbol,
                "cuda": release_name(self.since(call)),
            }
            entry |= {"reason": call.optional} if call.optional else {}
            places = entries.setdefault((call.name, call.symbol), {**entry, "places": []})["places"]
            if call.place not in places and len(places) < MOST_PLACES:
                places.append(call.place)
        return list(entries.values())

    def rows(self, calls: list[Call]) -> list[str]:
        return table(
            [
                (
                    each["symbol"] + f" (as {each['name']})" * (each["name"] != each["symbol"]),
                    each["cuda"],
                    summary(each["places"]),
                    each.get("reason", ""),
                )
                for each in self.facts(calls)
            ]
        )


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

    def calls(self, roles: Iterable[Role], forced: int = 0) -> Needs:
        calls = (call for call in self.found.calls(self.api, forced) if call.role in roles)
        return Needs(
            self.api,
            (replace(c, optional="--optional") if c.symbol in self.waived else c for c in calls),
        )

    def doubts(self, version: int) -> list[str]:
        """Why the program may need more than `version`, though no call in sight does."""
        required = {call.symbol for call in self.calls(self.counted).required}
        named = self.calls(DOUBTFUL.keys() - self.counted)
        first = {c.symbol: c for c in reversed(named.above(version)) if c.symbol not in required}
        return self.obstacles + [
            f"{call.place} has {call.name} ({release_name(named.since(call))}) "
            f"{DOUBTFUL[call.role]}: say --optional {call.name} if the program runs without it"
            for call in reversed(first.values())
        ]

    def hints(self, calls: list[Call]) -> list[str]:
        tested = {call.symbol: call.place for call in self.calls([Role.TEST]).calls}
        first = {call.symbol: call for call in reversed(calls) if call.symbol in tested}
        return [
            f"{tested[call.symbol]} tests for {call.symbol}, but no direct guard covers "
            f"{call.place}; if that call is guarded, say --optional {call.name}"
            for call in reversed(first.values())
        ]

    def lower_majors(self, floor: int) -> dict[int, Needs]:
        """Those that would need less, each less than the one before."""
        lower = {}
        for major in reversed(list(self.api.majors)[:-1]):
            if (other := self.calls(self.counted, major)).floor < floor:
                lower[major], floor = other, other.floor
        return lower


def run(api: Api, options: Namespace) -> Answer:
    limit = 0 if options.max is None else parse_version(api, options.max)
    judge = Judge(api, options)
    needs = judge.calls(judge.counted)
    doubts = judge.doubts(needs.floor)
    if not needs.calls and (doubts or limit):
        raise InputError("\n".join(["cannot be judged: no call is in sight", *few(doubts)]))
    setting = needs.above(needs.floor - 1)
    shown = needs.above(limit) if 0 < limit < needs.floor else setting
    notes = judge.found.notes + judge.hints(shown)
    lower = judge.lower_majors(needs.floor)
    data = version_facts(needs.floor) | {
        "set_by": needs.facts(setting),
        "required": needs.facts(needs.required),
        "optional": needs.facts(needs.optional),
        "lower": [{"cuda_major": m, **version_facts(other.floor)} for m, other in lower.items()],
        "unseen": doubts,
        "notes": notes,
    }
    lines = report(needs, shown, lower)
    lines += (
        ["It may need more, since:", *table([[each] for each in few(doubts)])] if doubts else []
    )
    lines += [f"Note: {note}" for note in notes]
    if not limit:
        return Answer(data, lines)
    data |= {"max": release_name(limit), "above_max": needs.facts(needs.above(limit))}
    if needs.floor > limit:
        failure = f"needs CUDA {release_name(needs.floor)}, above --max {release_name(limit)}"
        return Answer(data, lines, EXCEEDED, failure)
    if reasons := few(judge.doubts(limit)):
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


def summary(places: list[str]) -> str:
    if len(places) == MOST_PLACES:
        return f"{places[0]} and many more"
    return f"{places[0]} and {len(places) - 1} more" if places[1:] else places[0]


def version_facts(version: int) -> dict[str, Any]:
    name = release_name(version) if version else None
    return {
        "cuda": name,
        "version": version,
        "driver_branch": project.library().branches.get(version),
    }


def report(needs: Needs, shown: list[Call], lower: dict[int, Needs]) -> list[str]:
    if needs.floor:
        lines = [f"Needs {with_driver(needs.floor)}, for:", *needs.rows(shown)]
    else:
        lines = [f"Found no{' required' * bool(needs.calls)} call to the driver API."]
    if newer := [call for call in needs.optional if needs.since(call) > needs.floor]:
        lines += ["Optional, on newer drivers:", *needs.rows(newer)]
    for major, other in lower.items():
        floor = f"only {with_driver(other.floor)}" if other.floor else "no call"
        lines.append(f"With -D{MAJOR}={major} it would need {floor}:")
        lines += table(changes(needs, other))
        needs = other
    return lines


def changes(needs: Needs, other: Needs) -> list[tuple[str, ...]]:
    """What becomes of the calls that stand in the way."""
    rebound = {(call.name, call.place): call.symbol for call in other.calls}
    rows = []
    for call in needs.above(other.floor):
        old = needs.api.functions[call.symbol]
        if symbol := rebound.get((call.name, call.place)):
            differs = needs.api.functions[symbol].c_types != old.c_types
            rows.append((call.name, f"binds to {symbol}" + ", with other arguments" * differs))
        else:
            rows.append((call.name, f"is not compiled at {call.place}"))
    return list(dict.fromkeys(rows))
