"""Whether a symbol's parameters mean the same in two releases, however they are spelled."""

import json
import re
from dataclasses import dataclass, replace

from cuload_gen.extract.release import Release
from cuload_gen.spec import Json


@dataclass(frozen=True)
class Passed:
    """A parameter's type, with its aliases followed."""

    name: str
    pointers: int = 0
    layout: str = ""  # of a struct or union


def of_functions(release: Release) -> dict[str, list[Passed]]:
    return {
        symbol: [_passed(param, release.declared.types) for param in function["params"]]
        for symbol, function in release.declared.functions.items()
    }


def agree(old: list[Passed], new: list[Passed]) -> bool:
    return len(old) == len(new) and all(map(_same, old, new))


def _same(old: Passed, new: Passed) -> bool:
    """A struct may grow under its name, or keep its layout under another."""
    same_layout = bool(old.layout) and old.layout == new.layout
    return old.pointers == new.pointers and (old.name == new.name or same_layout)


def _passed(use: Json, types: Json) -> Passed:
    name, pointers = use["type"], use.get("pointers", 0)
    if isinstance(name, dict):
        return Passed(json.dumps(name), pointers)
    entry = types.get(name, {})
    if "target" in entry:
        inner = _passed(entry["target"], types)
        return replace(inner, pointers=inner.pointers + pointers)
    members = entry.get("members", [])
    # One symbol serves every version of a struct that says which it is.
    says_version = bool(members) and members[0].get("name") == "version"
    plain = re.sub(r"_v\d+" if says_version else r"_v1$", "", name)
    return Passed(plain, pointers, json.dumps(members) if members else "")
