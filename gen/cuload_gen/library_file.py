"""Reads a library's descriptor. docs/descriptor.md has the format."""

import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from cuload_gen.errors import InputError
from cuload_gen.library import Library, Status
from cuload_gen.rules_file import Fault, Source, expect

FORMAT = 1

IDENTIFIER = r"[A-Za-z_]\w*"
FILE = (r"[\w.+{}:*-]+", "a file's name, without a folder")
WORDS = (r"[\w ,.'()/+-]{1,100}", "a few plain words")
POSIX_FOLDER = (
    rf"(/|\${IDENTIFIER}(/|$))[^:;$\0]*",
    "a folder that begins with / or a $VARIABLE, and has no other $",
)
WINDOWS_FOLDER = (
    rf"([A-Za-z]:|System32|<program>|\${IDENTIFIER})(\\[^;*\0]*)?",
    r"a folder that begins with a drive, System32, <program> or a $VARIABLE",
)
# What the text of each key must look like, since it becomes part of a C file.
FORMS = {
    "name": (r"[a-z][a-z0-9_]{0,30}", "a name of small letters, digits and _"),
    "title": WORDS,
    "noun": WORDS,
    "where": WORDS,
    "headers": (r"[^<>\"\\\n\r\0]+", "a header's name, as an #include has it"),
    "defines": (rf"{IDENTIFIER}(=[^\n\r\\]*)?", "NAME or NAME=VALUE"),
    "files": FILE,
    "companions": FILE,
    "rivals": (r"[\w.+-]+", "a file's whole name, without a folder"),
    "linux.folders": POSIX_FOLDER,
    "other.folders": ("", "nothing: there, only the system's own search is used"),
    "windows.folders": WINDOWS_FOLDER,
    "symbol": (IDENTIFIER, "a function's name"),
    "type": (rf"{IDENTIFIER}( {IDENTIFIER})*", "a type's name"),
}
# These hold C expressions, which the compiler checks. An integer needs no quotes there.
EXPRESSIONS = (*Status().codes, "results", "results_by_type")
# The names that these would give to variables and functions are taken.
RESERVED = ("debug", "driver", "no_checks", "shared")


def read(path: Path, shipped: Path) -> Library:
    """`shipped` is the folder of the descriptors that this one may name."""
    source = _source(path)
    table = dict(source.toml)
    del table["format"]
    base = Library()
    if "extends" in table:
        with source.blame("", "extends"):
            base = _shipped(table.pop("extends"), shipped)
    conditions = table.pop("when", {})
    library = _with(source, table, replace(base, path=path))
    with source.blame("ready", "peers"):
        peers = tuple(_shipped(name, shipped) for name in library.ready.peers)
    # The base's [when] tables get this file's entries too, and come after its own.
    inherited = [
        (condition, _with(source, table, replace(each, path=path))) for condition, each in base.when
    ]
    with source.blame("", "when"):
        own = [
            (checked("when", condition), _with(source, expect(entries, dict), library))
            for condition, entries in conditions.items()
        ]
    return replace(library, peers=peers, when=(*own, *inherited))


def mistake(library: Library, table: str, key: str, cause: str) -> InputError:
    """The error for a mistake in a descriptor that only the headers reveal."""
    return _source(library.path).error(table, key, cause)


def _source(path: Path) -> Source:
    """Checks the format before the keys, since a later format may have other keys."""
    source = Source(path, None)
    if repr(source.toml.get("format")) != str(FORMAT):
        raise source.error("", "format", f"expected the line: format = {FORMAT}")
    keys: dict[str, type] = dict.fromkeys(_keys(Library), object)
    source.expect_keys({"format": int, "extends": str, "when": dict} | keys)
    return source


def _with(source: Source, entries: Mapping[str, Any], base: Library) -> Library:
    """`base` with these entries, once they are known to agree with each other."""
    library: Library = _filled(source, "", entries, base)
    status = library.status
    if status != Status() and not (status.type and status.no_library):
        raise source.error("", "status", "needs both type and no_library")
    for platform, places in library.places.items():
        if places.rivals and not library.recognise.exact:
            raise source.error(platform, "rivals", "needs exact = true in [recognise]")
    return library


def complete(library: Library, origin: str) -> Library:
    """Refuses a descriptor that is only a part of one, such as another may extend."""
    for key in ("name", "headers"):
        if not getattr(library, key):
            raise InputError(f"{origin}: {key} is missing")
    if not any(places.files for places in library.places.values()):
        raise InputError(f"{origin}: no platform has files, so there is nothing to load")
    return library


def checked(key: str, text: str, table: str = "") -> str:
    if key == "folders" and re.search(r"\$\{?ORIGIN\b", text):
        raise Fault(
            "only the linker knows $ORIGIN. To find a library beside the program, link with "
            "-Wl,-rpath,'$ORIGIN/lib', or on Windows write <program>"
        )
    form, wanted = FORMS.get(f"{table}.{key}") or FORMS.get(key) or (r"[^\n\r\0]+", "one line")
    if not text or not re.fullmatch(form, text, re.ASCII):
        raise Fault(f"expected {wanted}, found {text!r}")
    if key == "name" and text in RESERVED:
        raise Fault(f"cuload has a use of its own for the name {text!r}")
    if key == "files" and not _is_loadable(text):
        raise Fault(
            f"expected the whole name of a shared library, such as libz.so.1 or zlib1.dll, found "
            f"{text!r}. On Linux, ldconfig -p lists those that are installed"
        )
    return text


def _is_loadable(file: str) -> bool:
    """False for what only a linker takes, such as png, libpng.a and png.lib."""
    has_extension = bool(re.search(r"\.[A-Za-z]", file))
    return has_extension and not file.lower().endswith((".a", ".lib"))


def _shipped(name: str, folder: Path) -> Library:
    known = sorted(path.stem for path in folder.glob("*.toml"))
    if name not in known:
        raise Fault(f"no descriptor is called {name!r}; there are {', '.join(known)}")
    return read(folder / f"{name}.toml", folder)


def _keys(record: Any) -> list[str]:
    return [each.name for each in fields(record) if each.metadata.get("key", True)]


def _filled(source: Source, table: str, entries: Mapping[str, Any], base: Any) -> Any:
    """The dataclass `base` with a table's entries for its fields. Folders and maps add up."""
    hints, values = get_type_hints(type(base)), {}
    for key, value in entries.items():
        with source.blame(table, key):
            if key not in _keys(base):
                raise Fault(f"unknown; expected {', '.join(_keys(base))}")
            if is_dataclass(hints[key]):
                values[key] = _filled(source, key, expect(value, dict), getattr(base, key))
            elif get_origin(hints[key]) is Mapping:
                values[key] = dict(getattr(base, key))
                for name, item in expect(value, dict).items():
                    with source.blame(f"{table}.{key}".lstrip("."), name):
                        values[key][name] = _value(get_args(hints[key])[1], item, table, key)
            else:
                values[key] = _value(hints[key], value, table, key)
    if "folders" in values:
        values["folders"] = base.folders + values["folders"]
    return replace(base, **values)


def _value(hint: Any, value: Any, table: str, key: str) -> Any:
    if get_origin(hint) is tuple:
        return tuple(_value(str, item, table, key) for item in expect(value, list))
    if key in EXPRESSIONS and type(value) is int:
        return str(value)
    expect(value, hint)
    return checked(key, value, table) if hint is str else value
