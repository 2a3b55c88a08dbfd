"""Print the oldest CUDA version and driver branch that a program runs on, and why."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from cuload_gen.cli import guards, program
from cuload_gen.cli.answer import Answer, family, few, parse_version, table, with_driver
from cuload_gen.cli.call import Call
from cuload_gen.cli.preprocess import MAJOR, PER_THREAD, narrow, passages
from cuload_gen.errors import InputError
from cuload_gen.model import DRIVER_BRANCHES, Api, release_name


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
            places.append(call.place)
        return list(entries.values())

    def rows(self, calls: list[Call]) -> list[str]:
        return table(
            [
                (
                    each["symbol"] + f" (as {each['name']})" * (each["name"] != each["symbol"]),
                    each["cuda"],
                    each["places"][0] + (f" and {more} more" if more else ""),
                    each.get("reason", ""),
                )
                for each in self.facts(calls)
                for more in [len(each["places"]) - 1]
            ]
        )


def run(api: Api, options: Namespace) -> Answer:
    limit = None if options.max is None else parse_version(options.max)
    if options.cuda_major not in (None, *api.majors):
        raise InputError(f"--cuda-major must be one of {', '.join(map(str, api.majors))}")
    defined = {MAJOR: options.cuda_major} if options.cuda_major else {}
    defined |= {PER_THREAD: 1} if options.per_thread else {}
    waived = {symbol for name in options.optional for symbol in symbols_of(api, name)}
    used = program.read(api, options.paths)
    narrow(api, used)

    def judge(major: int | None) -> tuple[Needs, guards.Findings]:
        found = guards.find(api, passages(api, used, defined, major))
        calls = found.calls + [rebuilt(api, c, major) if major else c for c in used.imports]
        calls = [replace(c, optional="--optional") if c.symbol in waived else c for c in calls]
        return Needs(api, calls), found

    needs, found = judge(None)
    hidden = used.hidden + unseen(needs, [c for c in found.mentions if c.symbol not in waived])
    if hidden and not needs.calls:
        raise InputError("\n".join(["cannot be judged: no call is in sight, but", *few(hidden)]))
    setting = needs.above(needs.floor - 1)
    shown = needs.above(limit) if limit and needs.floor > limit else setting
    notes = used.notes + few(hidden)
    notes += [
        f"{found.tested[call.symbol]} tests for {call.symbol}, but no guard is in sight at "
        f"{call.place}; if there is one, say --optional {call.name}"
        for call in shown
        if call.symbol in found.tested
    ]
    notes = list(dict.fromkeys(notes))
    lower: dict[int, Needs] = {}
    for major in reversed(list(api.majors)[:-1]):
        if (other := judge(major)[0]).floor < min(n.floor for n in [needs, *lower.values()]):
            lower[major] = other

    data = version_facts(needs.floor) | {
        "set_by": needs.facts(setting),
        "required": needs.facts(needs.required),
        "optional": needs.facts(needs.optional),
        "lower": [{"cuda_major": m, **version_facts(other.floor)} for m, other in lower.items()],
        "notes": notes,
    }
    failure = ""
    if limit and needs.floor > limit:
        failure = f"needs CUDA {release_name(needs.floor)}, above --max {release_name(limit)}"
    if limit:
        data |= {"max": release_name(limit), "above_max": needs.facts(needs.above(limit))}
    return Answer(data, report(needs, shown, lower) + [f"Note: {note}" for note in notes], failure)


def unseen(needs: Needs, mentions: list[Call]) -> list[str]:
    """The signs in the code that it calls more than it shows."""
    fetches = [c for c in needs.calls if needs.api.functions[c.symbol].name == "cuGetProcAddress"]
    called = {call.name for call in needs.calls}
    newer = [c for c in Needs(needs.api, mentions).above(needs.floor) if c.name not in called]
    return [
        f"{call.place} fetches functions by name, which do not count" for call in fetches[:1]
    ] + [
        f"{each['places'][0]} has {each['name']} ({each['cuda']}) as a member or a string, "
        "which does not count"
        for each in needs.facts(newer)
    ]


def symbols_of(api: Api, name: str) -> set[str]:
    """A plain name stands for its whole family, and a symbol for itself in both stream modes."""
    members = family(api, name)
    return {f.symbol for f in members if name in (f.name, f.symbol, f.legacy_symbol)}


def rebuilt(api: Api, call: Call, major: int) -> Call:
    """What a binary would import if its source used the plain name at a lower major version."""
    function = api.functions[call.symbol]
    views = api.names.get(call.name, {})
    if not any(m > major and b.symbol == call.symbol for (m, _), b in views.items()):
        return call
    return replace(call, symbol=views[major, function.per_thread].symbol)


def version_facts(version: int) -> dict[str, Any]:
    name = release_name(version) if version else None
    return {"cuda": name, "version": version, "driver_branch": DRIVER_BRANCHES.get(version)}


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
