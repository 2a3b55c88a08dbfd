"""One parse of one toolkit's headers, for one platform and one set of macros."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from clang.cindex import Cursor, Diagnostic, Index, TranslationUnit

from cuload_gen.errors import InputError
from cuload_gen.library import Library, typedefs_header

STANDARD = Path(__file__).with_name("standard.h")
MAIN = "probes.c"  # the file, in memory, that includes the headers


@dataclass(frozen=True)
class Unit:
    library: Library
    folder: Path
    platform: str
    defines: tuple[str, ...] = ()

    @property
    def headers(self) -> list[str]:
        own = self.library.extract.platforms.get(self.platform, self.library.headers)
        if not self.library.ready.pointer_prefix:
            return list(own)
        return [name for header in own for name in (header, typedefs_header(header))]

    @property
    def preludes(self) -> list[Path]:
        own = self.library.extract.prelude
        return [STANDARD, self.library.folder / own] if own else [STANDARD]

    def is_foreign(self, cursor: Cursor) -> bool:
        return any(header_of(cursor) == prelude.name for prelude in self.preludes)

    def parse(self, probes: Iterable[str] = ()) -> TranslationUnit:
        """Parses the headers and then `probes`, whose errors are for the caller to judge."""
        source = [f"#include <{header}>" for header in self.headers] + list(probes)
        options = ["-xc", "-std=c11", "--target=x86_64-linux-gnu", "-nostdinc", "-ferror-limit=0"]
        options += [f"-include{prelude}" for prelude in self.preludes]
        options += [f"-I{self.folder}", "-I/empty"]
        options += [f"-D{name}" for name in self.defines]
        options += ["-D_WIN32"] if self.platform == "windows" else []
        emptied = ["stddef.h", "stdint.h", "stdlib.h", *self.library.extract.emptied]
        unit = Index.create().parse(
            MAIN,
            options,
            [(MAIN, "\n".join(source)), *((f"/empty/{name}", "") for name in emptied)],
            TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
        )
        for problem in unit.diagnostics:
            place = problem.location
            in_probes = place.file.name == MAIN and place.line > len(self.headers)
            if problem.severity >= Diagnostic.Error and not in_probes:
                raise InputError(f"{place.file.name}:{place.line}: {problem.spelling}")
        return unit


def header_of(cursor: Cursor) -> str:
    return Path(cursor.location.file.name).name if cursor.location.file else ""


def place_of(cursor: Cursor) -> str:
    return f"{cursor.location.file.name}:{cursor.location.line}"


def not_understood(cursor: Cursor, what: str) -> InputError:
    return InputError(f"{place_of(cursor)}: {cursor.spelling}: cannot extract {what}")
