"""A file of rules: its tables, the types of their values, and the line to blame for a fault."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Generic, TypeVar

from cuload_gen.errors import InputError
from cuload_gen.files import read_text
from cuload_gen.places import Place, SelectorError

E = TypeVar("E", bound=StrEnum)
T = TypeVar("T")


class Fault(Exception):
    """What is wrong with an entry; `Source.blame` adds where it stands."""


@dataclass(frozen=True)
class Entry(Generic[T]):
    table: str
    key: str
    value: T


class Source:
    """A TOML file, whose errors name their line. With None for `keys`, any key is allowed."""

    def __init__(self, path: Path, keys: Mapping[str, type] | None) -> None:
        self.path = path
        self.text = read_text(path)
        try:
            self.toml = tomllib.loads(self.text)
        except tomllib.TOMLDecodeError as error:
            line = re.search(r"at line (\d+)", str(error))
            raise InputError(f"{path}:{line[1] if line else self.line()}: {error}") from None
        if keys is not None:
            self.expect_keys(keys)

    def expect_keys(self, keys: Mapping[str, type]) -> None:
        """`keys` are those that the top level may have, each with the type of its value."""
        for key, value in self.toml.items():
            with self.blame("", key):
                if key not in keys:
                    raise Fault(f"unknown; expected {', '.join(keys)}")
                expect(value, keys[key])

    def line(self, table: str = "", key: str | None = None) -> int:
        """The line of a key, or else of its table, or else the last. tomllib keeps no positions."""
        lines = self.text.splitlines()
        start = next((n for n, text in enumerate(lines) if text.startswith(f"[{table}]")), 0)
        if key:
            entry = re.compile(rf"""\s*\[?["']?{re.escape(key)}["']?\s*[=\].]""")
            for number, text in enumerate(lines[start:], start + 1):
                if entry.match(text):
                    return number
        return start + 1 if table else len(lines)

    @contextmanager
    def blame(self, table: str, key: str) -> Iterator[None]:
        try:
            yield
        except (Fault, SelectorError) as fault:
            raise self.error(table, key, str(fault)) from None

    def error(self, table: str, key: str, cause: str) -> InputError:
        return InputError(f'{self.path}:{self.line(table, key)}: "{key}": {cause}')

    def covering(self, table: str, entries: Mapping[Place, Entry[T]], place: Place) -> Entry[T]:
        if place not in entries:
            cause = f"no entry of [{table}] covers {'.'.join(place)}"
            raise InputError(f"{self.path}:{self.line(table)}: {cause}")
        return entries[place]


def expect(value: Any, kind: type | tuple[type, ...]) -> Any:
    if not isinstance(value, kind):
        wanted = " or ".join(k.__name__ for k in (kind if isinstance(kind, tuple) else (kind,)))
        raise Fault(f"expected {wanted}, found {value!r}")
    return value


def strings(value: Any) -> list[str]:
    return [expect(item, str) for item in expect(value, list)]


def choice(choices: type[E], word: str) -> E:
    if word not in list(choices):
        raise Fault(f"unknown {choices.__name__.lower()} {word!r}; expected {', '.join(choices)}")
    return choices(word)
