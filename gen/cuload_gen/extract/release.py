"""Everything that one toolkit's headers declare, over both platforms and both stream modes."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from clang.cindex import Cursor, CursorKind

from cuload_gen.errors import InputError
from cuload_gen.extract import declarations, macros
from cuload_gen.extract.unit import Unit, place_of
from cuload_gen.library import Library
from cuload_gen.model import PLATFORMS
from cuload_gen.spec import Json


@dataclass
class Release:
    version: int
    declared: declarations.Declarations = field(default_factory=declarations.Declarations)
    constants: dict[str, Json] = field(default_factory=dict)
    public_types: set[str] = field(default_factory=set)
    # name -> stream mode -> what a program that writes the name gets
    bindings: dict[str, Json] = field(default_factory=dict)


def read(library: Library, folder: Path, version: int) -> Release:
    release, ready = Release(version), library.ready
    # Headers that are the same everywhere are parsed once.
    platforms = {name: [name] for name in library.extract.platforms} or {"linux": list(PLATFORMS)}
    for platform, served in platforms.items():
        # This macro uncovers the superseded symbols and their types, but also enumerators that
        # are not public. The ordinary parses come later, and replace the enums that they see.
        found, _ = _parse(Unit(library, folder, platform, _given(ready.every_symbol)))
        _add_types(release, found)
        release.declared.pointer_types |= found.pointer_types
        release.declared.synonyms |= found.synonyms
        for symbol, function in found.functions.items():
            known = release.declared.functions.setdefault(symbol, function)
            known.setdefault("platforms", []).extend(served)
    for platform in platforms:
        _add_public_view(release, Unit(library, folder, platform), "legacy")
        per_thread = Unit(library, folder, platform, _given(ready.per_thread_macro))
        _add_public_view(release, per_thread, "per_thread")
    _check_nothing_is_missed(release, library, folder)
    return release


def _given(macro: str) -> tuple[str, ...]:
    return (macro,) if macro else ()


def _parse(unit: Unit) -> tuple[declarations.Declarations, list[Cursor]]:
    cursors = [c for c in unit.parse().cursor.get_children() if c.location.file]
    defined = [c for c in cursors if c.kind == CursorKind.MACRO_DEFINITION]
    found = declarations.read(unit, [c for c in cursors if not c.kind.is_preprocessing()])
    return found, [c for c in defined if not unit.is_foreign(c)]


def _add_types(release: Release, found: declarations.Declarations) -> None:
    release.declared.types |= found.types
    release.declared.places |= found.places


def _add_public_view(release: Release, unit: Unit, mode: str) -> None:
    found, definitions = _parse(unit)
    callables = {*release.declared.functions, *found.functions, *found.wrappers}
    defined = macros.read(unit, definitions, callables, found.types)
    found.types |= defined.types
    _add_types(release, found)
    release.public_types |= found.types.keys()
    release.declared.deprecated |= found.deprecated
    release.declared.wrappers |= found.wrappers
    release.constants |= defined.constants
    release.declared.places |= {macro.spelling: place_of(macro) for macro in definitions}
    for name, target in ({name: name for name in found.functions} | defined.renames).items():
        binding = release.bindings.setdefault(name, {})
        binding[mode] = target
        if mode == "legacy" and defined.renames.get(name) == name:
            binding["macro"] = True


def _check_nothing_is_missed(release: Release, library: Library, folder: Path) -> None:
    """A new header, or an #if that no parse enters, would hide declarations from libclang."""
    declared = library.extract.declared or rf"\b{library.status.type}\s+(\w+)\s*\("
    for header in sorted(folder.glob(library.extract.scanned or library.headers[0])):
        text = header.read_text(encoding="latin-1")
        for match in re.finditer(declared, text):
            if match[1] not in release.declared.functions and match[1] not in release.bindings:
                line = text.count("\n", 0, match.start(1)) + 1
                raise InputError(f"{header}:{line}: {match[1]}: no parse reached this declaration")
