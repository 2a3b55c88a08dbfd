"""Print the oldest CUDA version and driver branch that a program runs on, and why."""

import os
import re
import shlex
from argparse import Namespace
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from cuload_gen import project
from cuload_gen.cli import EXCEEDED, FAILED
from cuload_gen.cli.answer import Answer, family, few, parse_version, table, with_driver
from cuload_gen.cli.findings import MOST_PLACES, Findings, Role
from cuload_gen.cli.program import MAJOR
from cuload_gen.cli.scan import scan
from cuload_gen.errors import InputError
from cuload_gen.model import Api, Function
from cuload_gen.versions import release_name


class Call(NamedTuple):
    name: str
    function: Function
    since: int
    excuse: str  # why the program runs without it, if it does
    places: list[str]

    def at(self, api: Api, major: int) -> "Call":
        """As an older major version would bind it, if that needs less."""
        binding = api.names.get(self.name, {}).get((major, self.function.per_thread))
        older = api.functions[binding.symbol] if binding else self.function
        since = api.assured(older)
        return self._replace(function=older, since=since) if since < self.since else self

    def facts(self) -> dict[str, Any]:
        names = {"name": self.name, "symbol": self.function.symbol}
        reason = {"reason": self.excuse} if self.excuse else {}
        return {**names, "cuda": release_name(self.since), **reason, "places": self.places}

    def row(self) -> tuple[str, ...]:
        symbol, (first, *others) = self.function.symbol, self.places
        more = "many" if len(self.places) == MOST_PLACES else len(others)
        name = symbol if self.name == symbol else f"{symbol} (as {self.name})"
        places = f"{first} and {more} more" if others else first
        return name, release_name(self.since), places, self.excuse


def run(options: Namespace) -> Answer:
    api = project.facts()
    limit = 0 if options.max is None else parse_version(api, options.max)
    files = [text for text in options.optional if re.search("[./*]", text) or os.path.lexists(text)]
    names = " ".join(text for text in options.optional if text not in files)
    waived = {symbol for name in re.findall(r"[^\s,]+", names) for symbol in symbols_of(api, name)}
    found = scan(api, options.paths, options.cuda_major, options.per_thread)

    uses = by_role(api, found, waived)
    calls = uses.pop(Role.CALL)
    required = [call for call in calls if not call.excuse]
    floor = required[0].since if required else 0
    symbols = {call.function.symbol for call in required}
    optional = [call for call in calls if call.function.symbol not in symbols]
    unseen = obstacles(found, files) + doubts(uses, floor)
    if not calls and (unseen or limit or found.notes):
        reasons = few(unseen + found.notes)
        raise InputError("\n".join(["cannot be judged: no call is in sight", *reasons]))

    setting = [call for call in required if call.since == floor]
    above = [call for call in required if 0 < limit < call.since]
    lower = list(lower_majors(api, required))
    data = version_facts(api, floor) | {
        "set_by": [call.facts() for call in setting],
        "required": [call.facts() for call in required],
        "optional": [call.facts() for call in optional],
        "lower": [{"cuda_major": major, **version_facts(api, less)} for major, less, _ in lower],
        "unseen": unseen,
        "notes": found.notes,
    }
    if required:
        lines = [f"Needs {with_driver(floor)}, for:", *table([c.row() for c in above or setting])]
    else:
        lines = [f"Found no {'required call' if calls else 'call'} to the driver API."]
    if newer := [call.row() for call in optional if call.since > floor]:
        lines += ["Optional, on newer drivers:", *table(newer)]
    for major, less, rows in lower:
        lines += [f"With -D{MAJOR}={major} it would need only {with_driver(less)}:", *table(rows)]
    if unseen:
        lines += ["It may need more, since:", *(f"  {reason}" for reason in few(unseen))]
    lines += [f"Note: {note}" for note in found.notes]
    if not limit:
        return Answer(data, lines)

    data |= {"max": release_name(limit), "above_max": [call.facts() for call in above]}
    if above:
        failure = f"needs CUDA {release_name(floor)}, above --max {release_name(limit)}"
        return Answer(data, lines, EXCEEDED, f"{failure}. If a guard was missed, see --optional.")
    if reasons := few(obstacles(found, files) + doubts(uses, limit)):
        failure = f"cannot be judged against --max {release_name(limit)}:"
        return Answer(data, lines, FAILED, "\n  ".join([failure, *reasons]))
    return Answer(data, lines)


def by_role(api: Api, found: Findings, waived: set[str]) -> dict[Role, list[Call]]:
    """The newest come first."""
    uses: dict[Role, list[Call]] = {role: [] for role in Role}
    for use in sorted(found.uses, key=lambda u: (-api.assured(api.functions[u.symbol]), u.symbol)):
        function, places = api.functions[use.symbol], found.uses[use]
        excuse = "--optional" if use.symbol in waived else ""
        if use.guarded:
            excuse = "guarded"
        uses[use.role].append(Call(use.name, function, api.assured(function), excuse, places))
    return uses


def doubts(uses: dict[Role, list[Call]], version: int) -> list[str]:
    """The names that may be calls, and would then need more than `version`."""
    return [
        f"{use.places[0]} has {use.name} ({release_name(use.since)}) {role.value}: "
        f"say --optional {use.name} if the program runs without it"
        for role in uses
        for use in uses[role]
        if not use.excuse and use.since > version
    ]


def obstacles(found: Findings, waived: list[str]) -> list[str]:
    """Those in files that no pattern of --optional matches."""
    patterns = [os.path.normpath(pattern) for pattern in waived]
    return [
        f"{sentence}: {obstacle.remedy}, or say --optional {shlex.quote(file)} "
        "if the program runs without what that hides"
        for (obstacle, file), sentence in found.obstacles.items()
        if (path := os.path.normpath(file)) not in patterns
        and not any(fnmatchcase(f"/{path}", f"*/{pattern}") for pattern in patterns)
    ]


def symbols_of(api: Api, name: str) -> set[str]:
    """A plain name stands for its whole family, and a symbol for itself in both stream modes."""
    return {f.symbol for f in family(api, name) if name in (f.name, f.symbol, f.legacy_symbol)}


def version_facts(api: Api, version: int) -> dict[str, Any]:
    name = release_name(version) if version else None
    return {"cuda": name, "version": version, "driver_branch": api.library.branches.get(version)}


def lower_majors(api: Api, calls: list[Call]) -> Iterator[tuple[int, int, list[tuple[str, str]]]]:
    """Each major version that needs less than the last, with that need and the names it rebinds."""
    for major in sorted(api.majors, reverse=True)[1:]:
        older, rows = [call.at(api, major) for call in calls], {}
        floor = max((call.since for call in older), default=0)
        for was, now in zip(calls, older, strict=True):
            if was.since > floor:
                differs = now.function.c_types != was.function.c_types
                suffix = ", with other arguments" if differs else ""
                rows[was.name] = f"binds to {now.function.symbol}{suffix}"
        if rows:
            yield major, floor, list(rows.items())
            calls = older
