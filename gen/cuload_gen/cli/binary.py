"""The entry points that an ELF object, program, library or archive uses."""

import io
import re
from collections.abc import Iterator
from itertools import filterfalse, starmap
from pathlib import Path
from string import Template
from typing import Any

from cuload_gen import elf_files
from cuload_gen.cli.answer import few
from cuload_gen.cli.findings import Findings, Obstacle, Role, Use
from cuload_gen.cli.macros import TESTS
from cuload_gen.cli.tree import Kind, Tree, is_file
from cuload_gen.errors import InputError
from cuload_gen.files import MEGABYTE, read_bytes
from cuload_gen.model import Api

LIMIT = 4096 * MEGABYTE
NEARLY_ALL = 0.9  # A binary with this share of the functions has kept them all, called or not.
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR = 1, 2, 4
OF_LOADER = re.compile(r"\w*?cu([A-Z]|load_)\w*|_init|_fini|_end|_edata|__bss_start")
# A string that may be a name, its start, a format for it, or the name without its "cu". Or
# the label that a pair's cuload_symbol prints.
NAME_OR_PART = re.compile(rb"(cu[A-Z]\w++|cu(?=%s)|cuload_symbol|[A-Z](?<=\0.)\w++)(?:%s|\0)")
LOOKS_UP = re.compile(r"\w*?(?:cuload_symbol|cuGetProcAddress\w*)|dlmopen")
DL_FUNCTIONS = {"dlopen", "dlsym", "dlvsym"}  # A pair imports them weakly, and a program strongly.
PAIRS_TEXTS = (b"CULOAD_DEBUG\0", b"cuload: %s%s%s\n", b"it is cuload itself")  # in every release
# Not in a path, which cuload_load takes, nor in the list of names that a pair has.
DRIVERS_FILE = re.compile(rb"libcuda\.so\.1\0(?<!/.{13})(?!libcuda\.so\0\0)")
# Those that need not be installed here: cuload, NVIDIA's, and the dynamic linker of any machine.
KNOWN_LIBRARY = re.compile(r"ld-linux|lib(cuload(_nv\w+)?|cuda|cudart|nvrtc|nvJitLink|nvidia-ml)\.")
MULTIARCH_FOLDERS = Path("/usr/lib").glob("*-linux-*")
SYSTEM_FOLDERS = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", *map(str, MULTIARCH_FOLDERS)]


class Image:
    """One ELF file."""

    def __init__(self, place: str, data: bytes) -> None:
        self.place, self.data = place, data
        self.imports: dict[str, str] = {}  # with the binding of each
        self.exports: dict[str, str] = {}  # with the type of each
        self.strings: set[str] = set()  # that may be names or parts of them
        self.writable: set[str] = set()  # among those
        self.names_driver = False
        self.dynamic: list[Any] = []  # the entries of that section
        with elf_files.opened(io.BytesIO(data), place) as elf:
            self.read(elf)

    def read(self, elf: Any) -> None:
        if elf.num_sections() == 0:
            raise ValueError("it has no section headers")
        self.is_linked = elf.num_segments() > 0
        for section in elf.iter_sections("SHT_DYNAMIC"):
            self.dynamic += section.iter_tags()
        for part in elf.iter_sections("SHT_PROGBITS"):
            start, end = part["sh_offset"], part["sh_offset"] + part["sh_size"]
            flags = part["sh_flags"]
            if flags & (SHF_ALLOC | SHF_EXECINSTR) == SHF_ALLOC:
                texts = NAME_OR_PART.findall(self.data, start, end)
                self.names_driver |= bool(DRIVERS_FILE.search(self.data, start, end))
                self.strings.update(map(bytes.decode, texts))
                self.writable.update(map(bytes.decode, texts if flags & SHF_WRITE else []))
        for table in elf.iter_sections("SHT_DYNSYM" if self.is_linked else "SHT_SYMTAB"):
            for symbol in table.iter_symbols():
                if symbol["st_shndx"] == "SHN_UNDEF":
                    self.imports[symbol.name] = symbol["st_info"]["bind"]
                elif symbol["st_info"]["bind"] != "STB_LOCAL":
                    self.exports[symbol.name] = symbol["st_info"]["type"]

    def entries(self, kind: str) -> list[str]:
        texts = [getattr(entry, kind) for entry in self.dynamic if hasattr(entry, kind)]
        origin = Path(self.place).resolve().parent
        return [Template(text).safe_substitute(ORIGIN=origin) for text in texts]

    def folders(self, kind: str) -> list[str]:
        folders = ":".join(self.entries(kind)).split(":")
        return [folder for folder in folders if folder not in ("", *SYSTEM_FOLDERS)]

    @property
    def provides_api(self) -> bool:
        """Whether it is a driver, or cuload and nothing else."""
        if any(name.endswith("cuload_load") for name in self.exports):
            return all(map(OF_LOADER.fullmatch, self.exports))
        return self.exports.get("cuInit") == self.exports.get("cuDriverGetVersion") == "STT_FUNC"


def images(tree: Tree) -> Iterator[tuple[str, Image]]:
    """Each binary or member of an archive, with its file, unless it only provides the API."""
    for file in tree.binaries:
        try:
            for image in starmap(Image, members(Path(file))):
                if image.provides_api:
                    tree.findings.note(f"skipped {image.place}: it is a driver, or all of cuload")
                else:
                    yield file, image
        except InputError as error:  # One in a folder does not stop the scan.
            if Path(file) in tree.named:
                raise
            tree.findings.obstruct(Obstacle.DAMAGED, file, detail=str(error))


def members(path: Path) -> Iterator[tuple[str, bytes]]:
    """Those of an archive, or else the file itself."""
    if not (data := read_bytes(path, LIMIT)).startswith(b"!"):
        yield str(path), data
        return
    at, long_names, thin = len("!<arch>\n"), b"", data.startswith(b"!<thin>")
    while at < len(data):
        if not (header := re.compile(rb"(?s)(.{16}).{32}(?=.{10}`\n)(\d+) *`\n").match(data, at)):
            raise InputError(f"{path}: damaged archive: no member begins at byte {at}")
        name, size, at = header[1].strip(), int(header[2]), header.end()
        is_index = name in (b"/", b"//", b"/SYM64/")
        stored = size if is_index or not thin else 0
        body, at = data[at : at + stored], at + stored + stored % 2
        if len(body) < stored:
            raise InputError(f"{path}: damaged archive: it ends inside a member")
        if name == b"//":
            long_names = body
        elif not is_index:
            if name.startswith(b"/") and name[1:].isdigit():
                name = long_names[int(name[1:]) :].partition(b"\n")[0]
            member = name.rstrip(b"/").decode(errors="surrogateescape")
            yield f"{path}({member})", read_bytes(path.parent / member, LIMIT) if thin else body


def scan_all(api: Api, tree: Tree) -> None:
    """The binaries of `tree`, and the libraries that they link by a path or a run path."""
    scanned, wanted = {Path(file).name for file in tree.files[Kind.BINARY]}, dict[str, str]()
    inherited: dict[str, list[str]] = {}  # An rpath, unlike a runpath, serves those libraries too.
    for file, image in images(tree):
        scan(api, file, image, tree.findings)
        scanned.update(image.entries("soname"))
        rpath = image.folders("rpath") + inherited.get(file, [])
        folders = image.folders("runpath") or rpath
        for name in filterfalse(KNOWN_LIBRARY.match, image.entries("needed")):
            paths = [name] if "/" in name else [f"{folder}/{name}" for folder in folders]
            inherited |= dict.fromkeys(paths, rpath)
            tree.binaries.extend(tree.unmet(paths))
            if not any(map(is_file, paths + [f"{folder}/{name}" for folder in SYSTEM_FOLDERS])):
                wanted.setdefault(Path(name).name, file)
    for name in sorted(wanted.keys() - scanned):
        tree.findings.obstruct(Obstacle.LIBRARY, name, wanted[name], name)


def scan(api: Api, file: str, image: Image, findings: Findings) -> None:
    place, data = image.place, image.data
    if "__gnu_lto_slim" in image.exports:
        findings.obstruct(Obstacle.LTO, file, place)
    # A pair, of any library, keeps a name in writable data for each function that is linked in.
    has_pair = all(text in data for text in PAIRS_TEXTS)
    linked_in = {name for name in image.writable if has_pair and re.match("cu[A-Z]", name)}
    has_all = len(linked_in) > NEARLY_ALL * len(api.functions_on("linux"))
    if has_all or (linked_in and not image.is_linked):
        findings.obstruct(Obstacle.WHOLE_COPY, file, place)
        return
    called = set(linked_in)
    for name in image.imports:  # A copy's --prefix may come before the name.
        tails = {name[at.start() :] for at in re.finditer("cu", name)} & api.functions.keys()
        called |= tails or ({name} if re.match("cu[A-Z]", name) else set())
    for symbol in sorted(called & api.functions.keys()):
        name = api.functions[symbol].name  # The source is taken to have used the plain name.
        is_plain = any(binding.symbol == symbol for binding in api.names.get(name, {}).values())
        findings.use(Use(name if is_plain else symbol, symbol, Role.CALL), place)
    if strangers := sorted(called - api.functions.keys()):
        findings.obstruct(Obstacle.NOT_IN_SPEC, file, place, ", ".join(few(strangers)))
    if b"libcudart.so" in data or b"__cudaRegisterFatBinary" in data:
        findings.obstruct(Obstacle.RUNTIME, file, place)
    strings = image.strings - called - {"cuDriverGetVersion"}  # A pair has it.
    for symbol in sorted({*strings, *(f"cu{s}" for s in strings)} & api.functions.keys() - called):
        findings.use(Use(symbol, symbol, Role.STRING), place)

    own = {name for name, bind in image.imports.items() if bind != "STB_WEAK" or not has_pair}
    looks_up = bool(own & DL_FUNCTIONS) or image.names_driver
    # The pair of release 0.1 opens no companions. It has a strong dlsym and the driver's lone name.
    if has_pair and b"CUDA driver found: tried libcuda" in data and b"libnvidia-nvvm" not in data:
        looks_up = "dlvsym" in own
    if has_pair:  # No import shows a look-up if the program is static, or its own dlsym is weak.
        starts = tuple(text for text in strings - api.functions.keys() if text.startswith("cu"))
        is_static = not any(own)
        looks_up |= is_static or any(name.startswith(starts) for name in api.functions)
    if looks_up or any(map(LOOKS_UP.fullmatch, [*image.imports, *called, *strings])):
        findings.obstruct(Obstacle.OWN_LOADER, file, place)
    if linked_in or any(name.endswith(TESTS) for name in image.imports):
        findings.note("a binary shows no guards, and may hold unused calls: name only the sources")
