"""What a descriptor says of one library. Each field is a key of docs/descriptor.md."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

# These macros and variables serve every loader in a program.
SHARED_NAMES = ("CULOAD_DEBUG", "CULOAD_NO_CHECKS", "CULOAD_SHARED")
OWN_NAME = re.compile(r"\b(cul|CUL|cuload|CULOAD)(_\w+|\.[ch]\b)")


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
    no_function: str = ""
    only_a_stub: str = ""  # these three are `no_library` unless given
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

    pins: str = ""  # its key in spec/toolkits.toml
    wheels: tuple[str, ...] = ()  # the pins are versions of the first
    windows_wheel: bool = False  # whether that has headers which the others lack
    wheels_from_13: tuple[str, ...] = ()
    platforms: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # headers, if they vary
    prelude: str = ""  # a file with the types of other APIs
    emptied: tuple[str, ...] = ()  # other APIs' headers
    scanned: str = ""  # the headers in which...
    declared: str = ""  # ...this expression finds every function's name
    skipped_macros: str = ""  # an expression for those that the pair's own C provides
    wrappers: Mapping[str, str] = field(default_factory=dict)  # inline functions, and their targets
    synonyms: str = ""  # an expression that finds a function's name in another symbol for it


@dataclass(frozen=True)
class Ready:
    """What a pair needs that has a header of its own."""

    rules: str = ""  # these two are files of spec/
    effects: str = ""
    source: str = ""  # these three lie beside the descriptor
    template: str = ""  # in place of src/runtime/header.h
    declarations: str = ""  # what of the vendor's header is code, and so not in the spec
    peers: tuple[str, ...] = ()  # the libraries whose places `source` needs
    guard: str = ""  # of the vendor's main header
    every_symbol: str = ""  # the vendor's macro that uncovers superseded symbols
    imported: bool = False  # the vendor's header says dllimport
    moving: str = ""  # an expression for constants whose value is that of the library in use
    device_pointer: str = ""  # how the names of device addresses begin

    major_macro: str = ""  # chooses the major version by which names bind
    release_macro: str = ""  # receives that version's last release
    release_constant: str = ""  # the vendor's name for that
    per_thread_macro: str = ""
    wrapper_statement: str = ""  # what an inline wrapper does before it calls
    convention: str = ""
    callback_convention: str = ""
    pointer_prefix: str = ""  # of the typedefs that point at entry points

    type_guards: Mapping[str, str] = field(default_factory=dict)  # shared with other headers
    guarded_by_template: tuple[str, ...] = ()  # types of other APIs
    common_macros: tuple[str, ...] = ()  # that programs may have defined for themselves
    prerequisites: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of stand-ins
    empty_stand_ins: tuple[str, ...] = ()

    stem: str = ""  # of the files and names, where that is not cuload_NAME
    setting: str = ""  # the environment variable, where that is not CULOAD_NAME
    class_name: str = ""  # in a language that has the functions in a class
    manual: str = ""  # the address of the vendor's reference, where {} stands for a function's name
    renames: Mapping[str, str] = field(default_factory=dict)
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
    ready: Ready = field(default_factory=Ready)
    extract: Extraction = field(default_factory=Extraction)

    # The reader fills these.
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
        """Each library's stand-ins lie apart, so that nobody gets one that they did not ask for."""
        return "compat" + self.stem.removeprefix("cuload").replace("_", "-", 1)

    @property
    def branches(self) -> dict[int, int]:
        return {int(release): branch for release, branch in self.ready.branches.items()}

    def own(self, text: str) -> str:
        """C that is written for no library in particular, with the names of this one's pair."""
        infix = self.stem.removeprefix("cuload")

        def rename(found: re.Match[str]) -> str:
            if found[0] == "cul_public_status":
                return self.status_type
            if found[0] in SHARED_NAMES:
                return found[0]
            own = found[1] + (infix.upper() if found[1].isupper() else infix) + found[2]
            return self.ready.renames.get(own, own)

        return OWN_NAME.sub(rename, text)


def typedefs_header(header: str) -> str:
    """Where a library with a `pointer_prefix` keeps the pointer types for a header."""
    return header.replace(".h", "Typedefs.h")
