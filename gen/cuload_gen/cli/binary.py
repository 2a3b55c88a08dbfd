"""The entry points that an ELF object, program, library or archive uses."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from cuload_gen.cli.answer import few
from cuload_gen.cli.findings import Findings, Obstacle, Role, Use
from cuload_gen.cli.macros import TESTS
from cuload_gen.errors import InputError
from cuload_gen.files import MEGABYTE, read_bytes
from cuload_gen.model import Api

LIMIT = 4096 * MEGABYTE
OF_LOADER = re.compile(r"\w*?cu([A-Z]|load_)\w*|_init|_fini|_end|_edata|__bss_start")
# A slot of the runtime begins with no address yet, and a version. Stripping leaves its name.
SLOT = r"(?s){0}(?<=\0{{8}}..\0{{6}}{0})(?<!\0{{8}}{0})\w+(?=\0)"
SLOT_SIZE = 16
# A name, which a linker may store as the tail of another string; a part of one; the driver.
STRING = r"{0}(?:[A-Z]\w*+(?:%s|(?=\0))|%s|(?<=\0{0})(?=\0)|(?<=libcu)da\.so)|[A-Z](?<=\0.)\w++\0"
LOOKS_UP = re.compile(r"\w*?(?:cuload_symbol|cuGetProcAddress\w*)")
DAMAGE = (ELFError, ConstructError, struct.error, ValueError, LookupError, OverflowError, TypeError)


@dataclass(frozen=True)
class Image:
    imports: set[str]
    exports: set[str]
    functions: set[str]  # among the exports
    # Of a linked file: each part's address, its offset in the file and its size there.
    segments: list[tuple[int, int, int]]
    constants: list[tuple[int, int]]  # the offset and size of each part that holds its strings
    names: bytearray  # of all its symbols, unless it is stripped


def read(api: Api, stem: str, path: Path, findings: Findings) -> bool:
    """False if all that the file does is to provide the API, whose names begin with `stem`."""
    data = read_bytes(path, LIMIT)
    files = members(path, data) if data.startswith(b"!") else [(str(path), data)]
    callers = [read_member(api, stem, str(path), *member, findings) for member in files]
    return any(callers) or not callers


def members(path: Path, data: bytes) -> Iterator[tuple[str, bytes]]:
    at, long_names, thin = 8, b"", data.startswith(b"!<thin>")
    while at < len(data):
        header = re.fullmatch(rb"(?s)(.{16}).{32}(?=.{12}\Z)(\d+) *`\n", data[at : at + 60])
        if not header:
            raise InputError(f"{path}: damaged archive: no member begins at byte {at}")
        name, size, at = header[1].strip(), int(header[2]), at + 60
        index = name in (b"/", b"//", b"/SYM64/")
        stored = size if index or not thin else 0
        body, at = data[at : at + stored], at + stored + stored % 2
        if len(body) < stored:
            raise InputError(f"{path}: damaged archive: it ends inside a member")
        if name == b"//":
            long_names = body
        elif not index:
            if name.startswith(b"/") and name[1:].isdigit():
                name = long_names[int(name[1:]) :].partition(b"\n")[0]
            member = name.rstrip(b"/").decode(errors="surrogateescape")
            yield f"{path}({member})", read_bytes(path.parent / member, LIMIT) if thin else body


def read_member(
    api: Api, stem: str, file: str, place: str, data: bytes, findings: Findings
) -> bool:
    image = read_image(place, data)
    vendored = b"CULOAD_DRIVER" in data or b"CULOAD_DEBUG" in data  # the pair of any library
    found = re.finditer(SLOT.format(stem).encode(), data) if vendored else ()
    slots = {slot[0].decode(): slot.start() - SLOT_SIZE for slot in found}
    # Other libraries have slots too, such as cublasCreate_v2.
    slots = {s: at for s, at in slots.items() if s in api.functions or re.match(f"{stem}[A-Z]", s)}
    exported = any(name.endswith("cuload_load") for name in image.exports)
    if slots and exported and all(map(OF_LOADER.fullmatch, image.exports)):
        findings.note(f"skipped {place}: it holds all of cuload, called or not")
        return False
    if not slots and {"cuInit", "cuDriverGetVersion"} <= image.functions:
        findings.note(f"skipped {place}: it is a driver, or stands in for one")
        return False
    if slots and not collected(api, image, data, slots):
        raise InputError(
            f"{place}: cannot be judged: it holds all of its copy of cuload, called or not.\n"
            "Name its sources or objects instead. Or link with -Wl,--gc-sections and do not call "
            "cuload_resolve_all; if you compile cuload.c, add -ffunction-sections -fdata-sections."
        )

    # A copy's --prefix may come before the name.
    called = {*slots}
    for name in image.imports:
        tails = {name[at.start() :] for at in re.finditer(stem, name)} & api.functions.keys()
        called |= tails or ({name} if re.match(f"{stem}[A-Z]", name) else set())
    for symbol in sorted(called & api.functions.keys()):
        findings.use(Use(symbol, Role.CALL), place)
    if strangers := called - api.functions.keys():
        findings.obstruct(Obstacle.STRANGERS, file, place, ", ".join(few(sorted(strangers))))
    if b"libcudart.so" in data or b"__cudaRegisterFatBinary" in data:
        findings.obstruct(Obstacle.RUNTIME, file, place)

    pattern = re.compile(STRING.format(stem).encode())
    parts = (pattern.findall(data, at, at + size) for at, size in image.constants)
    strings = {text.decode().rstrip("\0") for part in parts for text in part} - called
    if vendored:  # The loader has these, whether the program does or not.
        strings -= {stem, "cuda.so", "cuDriverGetVersion"}
    for symbol in sorted({*strings, *(stem + s for s in strings)} & api.functions.keys() - called):
        findings.use(Use(symbol, Role.STRING), place)
    # A copy's own dlsym is no sign of a loader, so beside one it takes a name that is not whole.
    signs = {
        text.removesuffix("%s") for text in strings if not (vendored and text in api.functions)
    }
    named = "cuda.so" in signs or any(name.startswith(tuple(signs)) for name in api.functions)
    opens = named and image.imports & {"dlopen", "dlsym", "dlvsym"}
    fetched = strings if image.imports & {"dlsym", "dlvsym"} else set()
    # A copy's cuload_has calls its cuload_symbol.
    kept = b"cuload_symbol\0" in image.names and b"cuload_has\0" not in image.names
    if opens or kept or any(map(LOOKS_UP.fullmatch, [*image.imports, *slots, *fetched])):
        findings.obstruct(Obstacle.OWN_LOADER, file, place)
    if slots or any(name.endswith(TESTS) for name in image.imports):
        findings.note("a binary does not show guards: name only the sources, or see --optional")
    return True


def read_image(place: str, data: bytes) -> Image:
    if not data.startswith(b"\x7fELF"):
        raise InputError(f"{place}: cannot be judged: it is not an ELF file")
    image = Image(set(), set(), set(), [], [], bytearray())
    try:
        elf = ELFFile(io.BytesIO(data))
        for load in elf.iter_segments("PT_LOAD"):
            image.segments.append((load["p_vaddr"], load["p_offset"], load["p_filesz"]))
        for section in elf.iter_sections("SHT_PROGBITS"):
            if (
                section["sh_flags"] & (SH_FLAGS.SHF_ALLOC | SH_FLAGS.SHF_EXECINSTR)
                == SH_FLAGS.SHF_ALLOC
            ):
                image.constants.append((section["sh_offset"], section["sh_size"]))
        if names := elf.get_section_by_name(".strtab"):
            image.names.extend(data[names["sh_offset"] : names["sh_offset"] + names["sh_size"]])
        if elf.num_sections() == 0:
            image.constants.append((0, len(data)))
        sections = elf.iter_sections("SHT_DYNSYM" if image.segments else "SHT_SYMTAB")
        tables: list[object] = [*sections] or [*elf.iter_segments("PT_DYNAMIC")]
        if not tables and not image.segments and elf.num_sections() == 0:
            raise ELFError("it has no sections")
        for table in tables:
            assert isinstance(table, SymbolTableSection | DynamicSegment)
            for symbol in table.iter_symbols():
                if symbol["st_shndx"] == "SHN_UNDEF":
                    image.imports.add(symbol.name)
                elif symbol["st_info"]["bind"] != "STB_LOCAL":
                    image.exports.add(symbol.name)
                    if symbol["st_info"]["type"] == "STT_FUNC":
                        image.functions.add(symbol.name)
    except (*DAMAGE, AssertionError) as error:
        raise InputError(f"{place}: damaged ELF file: {error}") from None
    if "__gnu_lto_slim" in image.exports:
        raise InputError(
            f"{place}: cannot be judged: -flto hides its calls. "
            "Name its sources or the linked file, or add -ffat-lto-objects."
        )
    return image


def collected(api: Api, image: Image, data: bytes, slots: dict[str, int]) -> bool:
    """Whether the linker has dropped the slots that nothing calls.

    It has not if nearly all are there, nor, in a cut-down copy, if the table of them all is.
    """
    if not image.segments or len(slots) > 0.9 * len(api.functions_on("linux")):
        return False
    return not all(
        any(
            data.find(struct.pack("<Q", address + slot - offset), start, start + length) >= 0
            for address, offset, size in image.segments
            if offset <= slot < offset + size
            for _, start, length in image.segments
        )
        for slot in slots.values()
    )
