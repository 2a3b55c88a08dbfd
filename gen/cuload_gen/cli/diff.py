"""Print what was added and rebound between two CUDA releases."""

from argparse import Namespace
from collections.abc import Mapping

from cuload_gen import project
from cuload_gen.cli.answer import Answer, parse_version, table
from cuload_gen.errors import InputError
from cuload_gen.model import Alias, Api, Constant, Declaration, Enumerator, Record
from cuload_gen.versions import major_of, release_name

Rows = list[dict[str, str]]
TITLES = {
    "added": "Added symbols",
    "dropped": "Dropped symbols",
    "rebound": "Rebound names",
    "deprecated": "Deprecated",
    "changed": "Changed, from the last release of one major version to that of the other",
    "revalued": "Changed values",
    "added_types": "Added types",
    "added_constants": "Added constants",
}
COLUMNS = {"new": "-> {}", "since": "since {}"}


def run(options: Namespace) -> Answer:
    api = project.facts(options.library)
    old, new = release(api, options.old), release(api, options.new)
    if old > new:
        raise InputError(f"name the older release first: diff {options.new} {options.old}")

    def added(declarations: Mapping[str, Declaration]) -> list[str]:
        return sorted(name for name, each in declarations.items() if old < each.toolkit <= new)

    named = {n: t for n, t in api.types.items() if not (isinstance(t, Record) and t.nested)}
    sections: dict[str, Rows] = {
        "added": [
            {"symbol": symbol, "since": since(api, symbol)} for symbol in added(api.functions)
        ],
        "dropped": [{"symbol": s} for s, f in api.functions.items() if old < f.dropped <= new],
        "rebound": rebound(api, old, new),
        "deprecated": [
            {"symbol": s} for s, f in api.functions.items() if old < f.deprecated <= new
        ],
        "changed": changed(api, old, new),
        "revalued": revalued(api, old, new),
        "added_types": [{"name": name} for name in added(named)],
        "added_constants": [{"name": name} for name in added({**api.enumerators, **api.constants})],
    }
    lines = [f"From CUDA {release_name(old)} to {release_name(new)}"]
    for title, rows in sections.items():
        if rows:
            lines += ["", f"{TITLES[title]} ({len(rows)}):"]
            lines += table([[COLUMNS.get(k, "{}").format(v) for k, v in r.items()] for r in rows])
    if not any(sections.values()):
        lines.append("Nothing was added or rebound.")
    return Answer({"old": release_name(old), "new": release_name(new), **sections}, lines)


def release(api: Api, text: str) -> int:
    version = parse_version(api, text)
    if version not in api.toolkits:
        known = ", ".join(map(release_name, api.toolkits))
        raise InputError(f"the spec has no release {release_name(version)}; it has {known}")
    return version


def since(api: Api, symbol: str) -> str:
    return release_name(api.assured(api.functions[symbol]))


def rebound(api: Api, old: int, new: int) -> Rows:
    """The plain names that the old release had, and that now call another symbol."""
    if len(api.majors) == 1:
        return []
    before, after = api.bindings(major_of(old)), api.bindings(major_of(new))
    return [
        {
            "name": name,
            "old": before[name].symbol,
            "new": after[name].symbol,
            "since": since(api, after[name].symbol),
        }
        for name in api.names
        if before[name].symbol != after[name].symbol
        and api.functions[before[name].symbol].toolkit <= old
    ]


def changed(api: Api, old: int, new: int) -> Rows:
    """The values, typedefs and alignments that differ under one name."""

    def meanings(major: int) -> dict[str, str]:
        found = {n: str(e.value_at(major)) for n, e in api.enumerators.items() if e.toolkit <= old}
        for name, each in api.types.items():
            if isinstance(each, Alias) and each.toolkit <= old:
                found[name] = each.target_at(major).declare()
            elif isinstance(each, Record) and each.toolkit <= old:
                found[name] = f"aligned to {each.align_at(major)}"
        return found

    before, after = meanings(major_of(old)), meanings(major_of(new))
    return [{"name": n, "old": before[n], "new": after[n]} for n in before if before[n] != after[n]]


def revalued(api: Api, old: int, new: int) -> Rows:
    """The same for a library whose spec has each release's values."""
    rows = []
    values: list[Constant | Enumerator] = [*api.constants.values(), *api.enumerators.values()]
    for each in values:
        before = [value for since, value in each.history.items() if since <= old]
        after = [value for since, value in each.history.items() if since <= new]
        if before and before[-1] != after[-1]:
            rows.append({"name": each.name, "old": str(before[-1]), "new": str(after[-1])})
    return rows
