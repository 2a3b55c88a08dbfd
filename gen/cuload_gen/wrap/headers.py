"""Parses a user's headers as their own compiler would, and tells the library's from the others."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from clang.cindex import Cursor, CursorKind, Diagnostic, Index, TranslationUnit

from cuload_gen.errors import InputError
from cuload_gen.library import Library

MAIN = "wrapped.c"
# The headers of ISO C, POSIX, glibc and Windows, without their ".h".
C_LIBRARY = re.compile(
    r"(sys|bits|gnu|asm|linux|arpa|net|netinet)/.*|std\w+|(std)?int(types)?|(u|w)char|w?ctype"
    r"|aio|alloca|assert|complex|dirent|dlfcn|endian|err(no|or)?|execinfo|fcntl|features|fenv|float"
    r"|fnmatch|ftw|getopt|glob|grp|iconv|langinfo|libgen|libintl|limits|link|locale|malloc|(tg)?math"
    r"|memory|netdb|poll|pthread|pwd|regex|sched|search|semaphore|setjmp|signal|spawn|strings?"
    r"|syslog|termios|threads|time|ucontext|unistd|utime|\w*intrin|io|process|win(dows|sock2?)"
)
# The loader includes these, so what they declare is the C library's wherever else it is declared.
LOADERS_OWN = ("stdio.h", "stdlib.h", "string.h")


@dataclass(frozen=True)
class Compiler:
    """libclang brings no headers, not even stddef.h, so it is told where $CC has them."""

    target: str
    folders: tuple[Path, ...]
    private: Path  # the compiler's own, whose built-in functions libclang does not know
    library_folders: tuple[Path, ...]  # where it has the linker search


@cache
def compiler(language: str) -> Compiler:
    command = shlex.split(os.environ.get("CC", "")) or ["cc"]
    # GCC would list these among its own folders, and Clang would not.
    settings = {name: value for name, value in os.environ.items() if name != "LIBRARY_PATH"}

    def ask(*options: str) -> str:
        try:
            done = subprocess.run(
                [*command, *options],
                capture_output=True,
                text=True,
                stdin=subprocess.DEVNULL,
                env=settings | {"LC_ALL": "C"},
            )
        except OSError as error:
            raise InputError(f"cannot run {command[0]}: {error.strerror}; set CC") from None
        if done.returncode:
            raise InputError(f"{shlex.join([*command, *options])} fails:\n{done.stderr.strip()}")
        return (done.stdout + done.stderr).strip()

    listing = ask("-x", language, "-E", "-v", "-").partition("#include <...> search starts here:")
    folders = listing[2].partition("End of search list")[0].strip().splitlines()
    libraries = ask("-print-search-dirs").partition("libraries: =")[2].partition("\n")[0]
    return Compiler(
        ask("-dumpmachine"),
        tuple(Path(folder.strip()).resolve() for folder in folders),
        Path(ask("-print-file-name=include")).resolve(),
        tuple(Path(folder).resolve() for folder in libraries.split(os.pathsep) if folder),
    )


@cache
def resolved(file: str) -> Path:
    """A header that is a link belongs where the link is."""
    return Path(file).parent.resolve() / Path(file).name


def file_of(cursor: Cursor) -> Path | None:
    return resolved(cursor.location.file.name) if cursor.location.file else None


def blamed(problem: Diagnostic) -> str:
    place = problem.location
    where = f"{place.file.name}:{place.line}: " if place.file and place.file.name != MAIN else ""
    return f"{where}{problem.spelling}"


@dataclass(frozen=True)
class Headers:
    library: Library
    folders: tuple[Path, ...]  # the user's -I
    language: str = "c"

    def parse(self, probes: Iterable[str] = ()) -> tuple[TranslationUnit, dict[int, str]]:
        """Also returns the errors in `probes`, by the probe's index. Any other error is raised."""
        system = compiler(self.language)
        lines = [f"#include <{name}>" for name in (*self.library.headers, *LOADERS_OWN)]
        options = [f"-x{self.language}", f"--target={system.target}", "-nostdinc", "-w"]
        options += ["-ferror-limit=0", "-D_GNU_SOURCE"]
        options += [f"-D{define}" for define in self.library.defines]
        options += [f"-I{folder}" for folder in self.folders]
        options += [f"-isystem{folder}" for folder in system.folders]
        unit = Index.create().parse(
            MAIN,
            options,
            [(MAIN, "\n".join([*lines, *probes]))],
            TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
        )
        failed: dict[int, str] = {}
        for problem in unit.diagnostics:
            file, index = problem.location.file, problem.location.line - len(lines) - 1
            if problem.severity < Diagnostic.Error:
                continue
            if file and file.name == MAIN and index >= 0:
                failed.setdefault(index, problem.spelling)
            elif problem.severity == Diagnostic.Fatal or not self.is_private(problem):
                raise InputError(f"{blamed(problem)}\n{remedy(problem)}")
        return unit, failed

    def is_private(self, problem: Diagnostic) -> bool:
        file = problem.location.file
        return bool(file) and resolved(file.name).is_relative_to(compiler(self.language).private)

    def is_c_library(self, file: Path) -> bool:
        return any(
            C_LIBRARY.fullmatch(file.relative_to(folder).with_suffix("").as_posix())
            for folder in compiler(self.language).folders
            if file.is_relative_to(folder)
        )

    def own(self, unit: TranslationUnit) -> tuple[list[Path], list[Path]]:
        """The library's headers, and those of other libraries that they include."""
        includes: dict[Path | None, list[tuple[Path, bool]]] = {}
        for cursor in unit.cursor.get_children():
            if cursor.kind == CursorKind.INCLUSION_DIRECTIVE:
                file = resolved(cursor.get_included_file().name)
                quoted = [token.spelling for token in cursor.get_tokens()][-1].endswith('"')
                if not self.is_c_library(file) and not re.fullmatch(r"cuload(_\w+)?\.h", file.name):
                    includes.setdefault(file_of(cursor), []).append((file, quoted))
        named = [file for file, _ in includes.get(resolved(MAIN), [])]
        if self.library.own_headers:
            every = dict.fromkeys(file for each in includes.values() for file, _ in each)
            patterns = [f"*/{pattern}" for pattern in self.library.own_headers]
            return [f for f in every if any(fnmatch(f.as_posix(), p) for p in patterns)], []
        own, others = list(named), []
        for header in own:  # The list grows as the loop finds more.
            for file, quoted in includes.get(header, []):
                # Quotes also find other libraries' headers, if there is none of that name nearby.
                is_near = quoted and file.is_relative_to(header.parent)
                is_own = is_near or any(self.goes_with(file, each) for each in named)
                if is_own and file not in own:
                    own.append(file)
                elif not is_own:
                    others.append(file)
        return own, [file for file in dict.fromkeys(others) if file not in own]

    def goes_with(self, file: Path, named: Path) -> bool:
        """In a folder that every library shares, only a name shows what belongs together."""
        if not file.is_relative_to(named.parent):
            return False
        is_shared = named.parent in compiler(self.language).folders
        return not is_shared or file.relative_to(named.parent).parts[0].startswith(named.stem)


def remedy(problem: Diagnostic) -> str:
    if missing := re.fullmatch(r"'(.*)' file not found.*", problem.spelling):
        return f"Name the folder that holds {missing[1]} with -I."
    if re.search(r"unknown type name '(namespace|template|class|using)'|'\('$", problem.spelling):
        return "If this is C++, it cannot be wrapped. If a macro is missing, give it with -D."
    if "unknown type name" in problem.spelling:
        return "Put the header that declares it first, with --header, or define it with -D."
    return "The header may need a macro that its users define: give it with -D."
