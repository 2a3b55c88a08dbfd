"""One parse of one toolkit's headers, for one platform and one set of macros."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from clang.cindex import Cursor, Diagnostic, Index, TranslationUnit

from cuload_gen.errors import InputError

FOREIGN = Path(__file__).with_name("foreign.h")
EMPTIED = ["stdlib.h", "stdint.h", "GL/gl.h", "EGL/egl.h", "EGL/eglext.h", "vdpau/vdpau.h"]
EMPTIED += ["d3d9.h", "D3D10_1.h", "D3D11_1.h", "rpcsal.h"]
STEMS = {
    "linux": ["cuda", "cudaProfiler", "cudaGL", "cudaEGL", "cudaVDPAU"],
    "windows": ["cuda", "cudaProfiler", "cudaGL", "cudaD3D9", "cudaD3D10", "cudaD3D11"],
}


@dataclass(frozen=True)
class Unit:
    folder: Path
    platform: str
    defines: tuple[str, ...] = ()

    @property
    def headers(self) -> list[str]:
        return [stem + end for stem in STEMS[self.platform] for end in (".h", "Typedefs.h")]

    def parse(self, probes: Iterable[str] = ()) -> TranslationUnit:
        """Parses the headers and then `probes`, whose errors are for the caller to judge."""
        source = [f"#include <{header}>" for header in self.headers] + list(probes)
        options = ["-xc", "-std=c11", "--target=x86_64-linux-gnu", "-nostdinc", "-ferror-limit=0"]
        options += ["-include", str(FOREIGN), f"-I{self.folder}", "-I/empty"]
        options += [f"-D{name}" for name in self.defines]
        options += ["-D_WIN32"] if self.platform == "windows" else []
        unit = Index.create().parse(
            "probes.c",
            options,
            [("probes.c", "\n".join(source)), *((f"/empty/{name}", "") for name in EMPTIED)],
            TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
        )
        for problem in unit.diagnostics:
            place = problem.location
            in_probes = place.file.name == "probes.c" and place.line > len(self.headers)
            if problem.severity >= Diagnostic.Error and not in_probes:
                raise InputError(f"{place.file.name}:{place.line}: {problem.spelling}")
        return unit


def header_of(cursor: Cursor) -> str:
    return Path(cursor.location.file.name).name if cursor.location.file else ""


def place_of(cursor: Cursor) -> str:
    return f"{cursor.location.file.name}:{cursor.location.line}"


def not_understood(cursor: Cursor, what: str) -> InputError:
    return InputError(f"{place_of(cursor)}: {cursor.spelling}: cannot extract {what}")
