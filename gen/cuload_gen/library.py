"""What a descriptor says of one library. Each field is a key of docs/descriptor.md."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

# These macros and variables serve every loader in a program.
SHARED_NAMES = ("CULOAD_DEBUG", "CULOAD_NO_CHECKS", "CULOAD_SHARED")
OWN_NAME = re.compile(r"\b(?P<prefix>cul|CUL|cuload|CULOAD)(?P<rest>_\w+|\.[ch]\b)")


@dataclass(frozen=True)
class Places:
    """Where one platform keeps the library."""

    files: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    companions: tuple[str, ...] = ()
    rivals: tuple[str, ...] = ()  # the sonames of which a process can hold only one


@dataclass(frozen=True)
class Recognition:
    symbol: str = ""  # that every release exports
    stub: str = ""  # text that only a link-time stub holds
    exact: bool = False  # a file under another soname has another ABI


@dataclass(frozen=True)
class Status:
    """The type in which functions report failure, with the codes that the loader gives."""

    type: str = ""
    no_library: str = ""
    no_function: str = ""  # these four are `no_library` unless given
    only_a_stub: str = ""
    unusable_file: str = ""
    bad_argument: str = ""
    names: tuple[str, ...] = ()  # functions that give a code's name
    texts: tuple[str, ...] = ()  # and those that describe it

    @property
    def codes(self) -> dict[str, str]:
        """Each failure code by its key, and empty where the descriptor gives none."""
        keys = ("no_library", "no_function", "only_a_stub", "unusable_file", "bad_argument")
        return {key: getattr(self, key) for key in keys}


@dataclass(frozen=True)
class Extraction:
    """How to get a ready library's headers, and what in them needs special reading."""

    pins: str = ""  # its list in spec/toolkits.toml; by default the library's name
    wheels: tuple[str, ...] = ()  # NVIDIA's, without -cu12. The pins are versions of the first.
    windows_wheel: bool = False  # whether the first has more headers on Windows
    wheels_from_13: tuple[str, ...] = ()  # further wheels, from CUDA 13 on
    platforms: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # headers, if they vary
    prelude: str = ""  # a file that declares the types of other APIs, such as OpenGL
    emptied: tuple[str, ...] = ()  # those APIs' headers, which are read as empty
    skipped_macros: str = ""  # a regex for the macros to leave out of the spec
    wrappers: Mapping[str, str] = field(default_factory=dict)  # inline functions, and their targets
    synonyms: str = ""  # a regex that finds a function's name in another symbol for it

    # A search of the text makes sure that libclang has missed no function.
    scanned: str = ""  # a glob for the headers to search; by default the main one
    declared: str = ""  # a regex for a function's name; by default what follows the status type


@dataclass(frozen=True)
class Ready:
    """What a pair needs that has a header of its own. Only `guard` is required."""

    guard: str = ""  # the include guard of the vendor's main header

    # Files in spec/.
    rules: str = ""  # by default NAME-rules.toml
    effects: str = ""

    # Files beside the descriptor.
    source: str = ""  # the library's own C: see src/runtime/hooks.h
    template: str = ""  # used in place of src/runtime/header.h
    declarations: str = ""  # what the vendor's header has as code, which a spec cannot hold

    peers: tuple[str, ...] = ()  # the libraries whose files and folders `source` needs to know
    every_symbol: str = ""  # the vendor's macro that declares superseded symbols
    imported: bool = False  # whether the vendor's header says dllimport
    moving: str = ""  # a regex for constants whose value depends on the release in use
    device_pointer: str = ""  # how the names of the types of device addresses begin

    # For a header that binds names by major version and stream mode, as the driver's does.
    major_macro: str = ""  # the macro by which a program chooses a major version
    release_macro: str = ""  # the macro that then holds that version's last release
    release_constant: str = ""  # the vendor's name for `release_macro`
    per_thread_macro: str = ""  # the macro that chooses the per-thread default stream
    wrapper_statement: str = ""  # what an inline wrapper does before it calls
    convention: str = ""  # the vendor's macro for the calling convention
    callback_convention: str = ""
    pointer_prefix: str = ""  # how the names of the typedefs for entry points' addresses begin

    # For sharing a translation unit with other headers.
    type_guards: Mapping[str, str] = field(default_factory=dict)  # by type, the guard around it
    guarded_by_template: tuple[str, ...] = ()  # other APIs' types that `template` declares itself
    common_macros: tuple[str, ...] = ()  # macros that programs may have defined already
    # For each compat header, the headers that it includes first.
    prerequisites: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    empty_stand_ins: tuple[str, ...] = ()  # vendor's headers that programs include and never use

    stem: str = ""  # how the pair's files and names begin; by default cuload_NAME
    setting: str = ""  # the environment variable; by default CULOAD_NAME
    class_name: str = ""  # for a language that keeps the functions in a class
    manual: str = ""  # the address of the vendor's reference, where {} stands for a function's name
    renames: Mapping[str, str] = field(default_factory=dict)  # of the runtime's functions
    branches: Mapping[str, int] = field(default_factory=dict)  # the first driver of each release


@dataclass(frozen=True)
class Library:
    name: str = ""
    title: str = ""
    noun: str = "library"
    where: str = ""
    headers: tuple[str, ...] = ()
    own_headers: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    linux: Places = Places()
    windows: Places = Places()
    other: Places = Places()
    recognise: Recognition = Recognition()
    status: Status = Status()
    results: Mapping[str, str] = field(default_factory=dict)
    results_by_type: Mapping[str, str] = field(default_factory=dict)
    ready: Ready = field(default_factory=Ready)
    extract: Extraction = field(default_factory=Extraction)

    # These are no keys: library_file.py fills them.
    path: Path = field(default=Path(), metadata={"key": False})
    when: tuple[tuple[str, "Library"], ...] = field(default=(), metadata={"key": False})
    peers: tuple["Library", ...] = field(default=(), metadata={"key": False})

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def is_ready(self) -> bool:
        """Whether it has a [ready] table. Any library of the driver's inherits the `branches`."""
        return self.ready != Ready(branches=self.ready.branches)

    @property
    def spec_file(self) -> str:
        return f"{self.name}.json"

    @property
    def rules_file(self) -> str:
        return self.ready.rules or f"{self.name}-rules.toml"

    @property
    def pins(self) -> str:
        return self.extract.pins or self.name

    @property
    def places(self) -> dict[str, Places]:
        """By the platform's table in the descriptor."""
        return {"linux": self.linux, "windows": self.windows, "other": self.other}

    @property
    def stem(self) -> str:
        return self.ready.stem or f"cuload_{self.name}"

    @property
    def setting(self) -> str:
        return self.ready.setting or self.stem.upper()

    @property
    def status_type(self) -> str:
        return self.status.type or "int"

    @property
    def compat_folder(self) -> str:
        """Each library's compat headers lie apart, so that nobody gets one unasked."""
        return self.stem.replace("cuload", "compat", 1).replace("_", "-", 1)

    @property
    def branches(self) -> dict[int, int]:
        return {int(release): branch for release, branch in self.ready.branches.items()}

    def own(self, text: str) -> str:
        """Puts this library's name into the runtime's names: cul_fail becomes cul_nvml_fail."""
        infix = self.stem.removeprefix("cuload")

        def rename(found: re.Match[str]) -> str:
            if found[0] == "cul_public_status":
                return self.status_type
            if found[0] in SHARED_NAMES:
                return found[0]
            prefix = found["prefix"]
            own = prefix + (infix.upper() if prefix.isupper() else infix) + found["rest"]
            return self.ready.renames.get(own, own)

        return OWN_NAME.sub(rename, text)


def typedefs_header(header: str) -> str:
    """Where a library with a `pointer_prefix` keeps the pointer types for a header."""
    return header.replace(".h", "Typedefs.h")
