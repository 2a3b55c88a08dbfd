"""JSON with one line per entry, member and enumerator, so that a new toolkit reads as a diff."""

import json
from typing import Any

from cuload_gen.spec import Json

ONE_PER_LINE = ("members", "values")


def dumps(spec: Json) -> str:
    sections = [
        f'"{key}": ' + (_section(value) if isinstance(value, dict) else json.dumps(value))
        for key, value in spec.items()
    ]
    return _block("{", sections, "}", 0) + "\n"


def _section(entries: Json) -> str:
    return _block(
        "{", [f'"{name}": {_inline(entry, 2)}' for name, entry in entries.items()], "}", 1
    )


def _inline(value: Any, depth: int) -> str:
    if not isinstance(value, dict):
        return json.dumps(value)
    pairs = []
    for key, item in value.items():
        if key in ONE_PER_LINE:
            text = _block("[", [_inline(element, depth + 1) for element in item], "]", depth)
        else:
            text = _inline(item, depth)
        pairs.append(f'"{key}": {text}')
    return "{" + ", ".join(pairs) + "}"


def _block(opening: str, lines: list[str], closing: str, depth: int) -> str:
    indent = "\n" + "  " * depth
    return opening + ",".join(f"{indent}  {line}" for line in lines) + indent + closing
