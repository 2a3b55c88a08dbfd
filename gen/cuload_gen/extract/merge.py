"""Merges releases into one spec: the newest definitions, and where older releases differ."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from itertools import groupby
from typing import Any

from cuload_gen.errors import InputError
from cuload_gen.extract import abi
from cuload_gen.extract.release import Release
from cuload_gen.library import Library
from cuload_gen.model import PLATFORMS, majors_of
from cuload_gen.spec import FORMAT, Json
from cuload_gen.versions import major_of

SYMBOL = re.compile(r"(?P<name>\w+?)(?:_v(?P<number>\d+))?(?:_(?P<stream>ptds|ptsz))?")
History = dict[int, Any]  # by release, oldest first
Changes = Callable[[History], Json]


def merge(library: Library, releases: list[Release]) -> Json:
    by_version = {release.version: release for release in releases}
    majors = {major: by_version[last] for major, last in majors_of(library, by_version).items()}
    # If programs can choose a major version, changes are kept for each of those, as `older`.
    # Otherwise they are kept for each release, as `history`.
    last = [release.version for release in majors.values()]
    changes = partial(_older, last=last) if library.ready.major_macro else _history
    types = _types(releases, last, changes)
    functions = _functions(library, releases)
    for entry in (*types.values(), *functions.values()):
        _fix_abi(entry, types)
    prefix = library.ready.pointer_prefix
    return {
        "format": FORMAT,
        "toolkits": list(by_version),
        "functions": functions,
        "wrappers": dict(sorted(w for r in releases for w in r.declared.wrappers.items())),
        "names": _names(majors, functions),
        "pointer_aliases": _pointer_aliases(majors, prefix) if prefix else {},
        "types": types,
        "constants": _constants(library, releases),
    }


def _histories(
    releases: list[Release], section: Callable[[Release], Mapping[str, Any]]
) -> dict[str, History]:
    histories: dict[str, History] = defaultdict(dict)
    for release in releases:
        for name, entry in section(release).items():
            histories[name][release.version] = entry
    return dict(sorted(histories.items()))


def _newest(history: History) -> Any:
    return history[max(history)]


def _older(history: History, last: list[int]) -> Json:
    """The value at each major version's `last` release, where it differs from the newest.

    A major version that does not have the name yet takes the value of the next one that does.
    """
    older = {}
    for version in last:
        known = [history[later] for later in last if later >= version and later in history]
        if known and known[0] != _newest(history):
            older[str(major_of(version))] = known[0]
    return {"older": older} if older else {}


def _history(history: History) -> Json:
    """The first value and each change, if there was any."""
    runs = groupby(history, history.get)
    by_first_release = {str(min(releases)): value for value, releases in runs}
    return {"history": by_first_release} if len(by_first_release) > 1 else {}


def _changed(releases: list[Release], name: str, what: str) -> InputError:
    place = next(r.declared.places[name] for r in releases[::-1] if name in r.declared.places)
    return InputError(f"{place}: {name}: {what}")


def _types(releases: list[Release], last: list[int], changes: Changes) -> Json:
    types = {}
    values = _histories(releases, _enumerators)
    for name, history in _histories(releases, lambda r: r.declared.types).items():
        entry: Json = {"toolkit": min(history)}
        if not any(name in release.public_types for release in releases):
            entry["internal"] = True
        entry |= _newest(history)
        alike = {v: old for v, old in history.items() if old["kind"] == entry["kind"]}
        if entry["kind"] == "enum":
            entry = _enum(name, entry, values, changes)
        elif entry["kind"] == "alias":
            entry |= _older({v: old["target"] for v, old in alike.items()}, last)
        elif "members" in entry:
            # A struct that grew has its newest layout, alignment included, in every major.
            same = {
                v: old["align"] for v, old in alike.items() if old["members"] == entry["members"]
            }
            entry |= _older(same, last)
        elif any(old != _newest(history) for old in history.values()):
            raise _changed(releases, name, "its definition changed between releases")
        types[name] = entry
    return types


def _enumerators(release: Release) -> dict[str, tuple[str, int]]:
    return {
        enumerator: (name, value)
        for name, entry in release.declared.types.items()
        for enumerator, value in entry.get("values", {}).items()
    }


def _enum(name: str, entry: Json, values: dict[str, History], changes: Changes) -> Json:
    """With the enumerators that later releases dropped. A renamed enum becomes an alias."""
    own = [value for value, history in values.items() if _newest(history)[0] == name]
    if not own:
        successor = _newest(values[next(iter(entry["values"]))])[0]
        kept = {key: entry[key] for key in ("toolkit", "header")}
        return kept | {"kind": "alias", "target": {"type": successor}}
    merged = []
    current = [value for value in entry["values"] if value in own]
    dropped = [value for value in own if value not in current]
    for value in current + dropped:
        history = {version: number for version, (_, number) in values[value].items()}
        later = {"toolkit": min(history)} if min(history) != entry["toolkit"] else {}
        merged.append({"name": value, "value": _newest(history)} | later | changes(history))
    return entry | {"values": merged}


def _fix_abi(entry: Json, types: Json) -> None:
    """Replaces each typedef that depends on the major version with its target: an ABI is fixed."""
    for use in (*entry.get("params", ()), *entry.get("members", ())):
        if isinstance(use["type"], dict):
            _fix_abi(use["type"], types)
        elif (used := types.get(use["type"], {})).get("kind") == "alias" and "older" in used:
            use["type"] = used["target"]["type"]


def _constants(library: Library, releases: list[Release]) -> Json:
    constants = {}
    enumerators = _histories(releases, _enumerators)
    for name, history in _histories(releases, lambda r: r.constants).items():
        if name in enumerators and max(enumerators[name]) > max(history):
            continue  # The macro stood in for an enumerator that was still to come.
        changes = _history({version: old.get("value") for version, old in history.items()})
        if changes and library.ready.major_macro:
            raise _changed(releases, name, "its value changed between releases")
        constants[name] = {"toolkit": min(history)} | _newest(history) | changes
    return constants


def _functions(library: Library, releases: list[Release]) -> Json:
    functions = {}
    prefix = library.ready.pointer_prefix
    since = _dates(releases, prefix) if prefix else {}
    synonyms = _histories(releases, lambda r: r.declared.synonyms)
    abis = _histories(releases, abi.of_functions)
    for symbol, history in _histories(releases, lambda r: r.declared.functions).items():
        if not all(abi.agree(old, _newest(abis[symbol])) for old in abis[symbol].values()):
            raise _changed(releases, symbol, "its prototype changed between releases")
        name, _, stream = _split(symbol)
        entry, newest = {"name": name, "since": since.get(symbol, min(history))}, _newest(history)
        entry |= {"stream": stream} if stream else {}
        entry |= {"toolkit": min(history), "header": newest["header"]}
        if deprecated := [r.version for r in releases if symbol in r.declared.deprecated]:
            entry["deprecated"] = deprecated[0]
        if later := [r.version for r in releases if r.version > max(history)]:
            entry["dropped"] = later[0]
        if tuple(newest["platforms"]) != PLATFORMS:
            entry["platforms"] = newest["platforms"]
        if symbol in synonyms:
            entry["synonyms"] = list(synonyms[symbol].values())
        functions[symbol] = entry | {k: newest[k] for k in ("result", "params") if k in newest}
    return functions


def _split(symbol: str) -> tuple[str, int, str]:
    match = SYMBOL.fullmatch(symbol)
    assert match
    return match["name"], int(match["number"] or 1), match["stream"] or ""


def _dates(releases: list[Release], prefix: str) -> dict[str, int]:
    """Within a name and stream suffix, the n-th symbol pairs with the n-th pointer type.

    Prototypes cannot do the matching: many ABIs of one name have the same.
    """
    symbols: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    versions: dict[tuple[str, str], set[int]] = defaultdict(set)
    for release in releases:
        for symbol in release.declared.functions:
            name, number, stream = _split(symbol)
            symbols[name, stream][number] = symbol
        for typedef in release.declared.pointer_types:
            name, number, stream = _split(typedef.removeprefix(prefix))
            if (name, stream) not in symbols:
                raise _changed(releases, typedef, "no function goes with this typedef")
            versions[name, stream].add(number)
    since: dict[str, int] = {}
    for key, numbered in symbols.items():
        ranked = [numbered[number] for number in sorted(numbered)]
        if len(ranked) != len(versions[key]):
            problem = f"{len(versions[key])} {prefix} typedefs cannot date {len(ranked)} symbols"
            raise _changed(releases, ranked[-1], problem)
        since |= dict(zip(ranked, sorted(versions[key]), strict=True))
    return since


def _names(majors: dict[int, Release], functions: Json) -> Json:
    """A name that a major lacks binds as in the nearest major that has it."""
    variants = {
        symbol.removesuffix(f"_{function['stream']}"): symbol
        for symbol, function in functions.items()
        if "stream" in function
    }

    def target(name: str, major: int, mode: str) -> str:
        for near in sorted(majors, key=lambda other: abs(other - major)):
            if found := majors[near].bindings.get(name, {}).get(mode):
                return str(found)
        # An older major calls a later ABI by its suffixed name, which must not lose the mode.
        later = major_of(functions[name]["toolkit"]) > min(majors)
        return variants.get(name, name) if later and mode == "per_thread" else name

    names = {}
    plain = {function["name"] for function in functions.values()}
    callables = {*functions, *(name for r in majors.values() for name in r.declared.wrappers)}
    bound = {
        name
        for release in majors.values()
        for name, targets in release.bindings.items()
        if not callables.isdisjoint(targets.values())
    }
    for name in sorted(bound | set(functions)):
        entry = {}
        for major, release in majors.items():
            entry[str(major)] = _brief(
                release.bindings.get(name, {})
                | {mode: target(name, major, mode) for mode in ("legacy", "per_thread")}
            )
        if name in plain or any(targets != {"legacy": name} for targets in entry.values()):
            names[name] = entry
    return names


def _pointer_aliases(majors: dict[int, Release], prefix: str) -> Json:
    return {
        name: {str(major_of(version)): _brief(targets) for version, targets in history.items()}
        for name, history in _histories(list(majors.values()), lambda r: r.bindings).items()
        if name.startswith(prefix)
    }


def _brief(targets: Json) -> Json:
    """Leaves out the per-thread target where it is the legacy one."""
    same = targets["per_thread"] == targets["legacy"]
    keys = ["legacy", "macro"] if same else ["legacy", "per_thread", "macro"]
    return {key: targets[key] for key in keys if key in targets}
