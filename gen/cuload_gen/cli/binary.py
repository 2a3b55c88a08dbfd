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
from cuload_gen.cli.syntax import TESTS
from cuload_gen.errors import InputError
from cuload_gen.files import MEGABYTE, read_bytes
from cuload_gen.model import Api

LIMIT = 4096 * MEGABYTE
# What may come before the name is a copy's --prefix.
ENTRY_POINT = re.compile(r"(\w*)(cu[A-Z]\w*)")
OF_LOADER = re.compile(r"\w*?cu([A-Z]|load_)\w*|_init|_fini|_end|_edata|__bss_start")
# A slot of src/runtime/entry.c: no address yet, a version, and the name. Stripping leaves it.
SLOT = re.compile(rb"cu(?<=\0{8}..\0{6}cu)(?<!\0{8}cu)[A-Z]\w+(?=\0)", re.DOTALL)
SLOT_SIZE = 16
# A name, which a linker may store as the tail of another string; a format for one; the driver.
STRING = re.compile(rb"cu(?:[A-Z]\w*+(?=\0)|%s|(?<=libcu)da\.so)")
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


def read(api: Api, path: Path, findings: Findings) -> bool:
    """False if all that the file does is to provide the API."""
    data = read_bytes(path, LIMIT)
    files = members(path, data) if data.startswith(b"!") else [(str(path), data)]
    callers = [read_member(api, str(path), place, member, findings) for place, member in files]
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


def read_member(api: Api, file: str, place: str, data: bytes, findings: Findings) -> bool:
    image = read_image(place, data)
    vendored = b"CULOAD_DRIVER" in data
    slots = {s[0].decode(): s.start() - SLOT_SIZE for s in SLOT.finditer(data)} if vendored else {}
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

    imported = [parts for name in image.imports if (parts := ENTRY_POINT.fullmatch(name))]
    called = {*slots, *(parts[2] for parts in imported)} & api.functions.keys()
    for symbol in sorted(called):
        findings.use(Use(symbol, Role.CALL), place)
    unprefixed = {*slots, *(parts[0] for parts in imported if not parts[1])}
    if strangers := unprefixed - called:
        findings.obstruct(Obstacle.STRANGERS, file, place, ", ".join(few(sorted(strangers))))
    if b"libcudart.so" in data or b"__cudaRegisterFatBinary" in data:
        findings.obstruct(Obstacle.RUNTIME, file, place)

    strings = {
        found[0].decode()
        for offset, size in image.constants
        for found in STRING.finditer(data, offset, offset + size)
    } - called
    # A vendored cuload opens the driver and asks for its version, whether the program does or not.
    if vendored:
        strings -= {"cuDriverGetVersion"}
    for symbol in sorted(strings & api.functions.keys()):
        findings.use(Use(symbol, Role.STRING), place)
    signs = {"cu%s"} if vendored else {"cu%s", "cuda.so", *api.functions}
    opens = image.imports & {"dlopen", "dlsym", "dlvsym"} and strings & signs
    if opens or any(map(LOOKS_UP.fullmatch, [*image.imports, *slots])):
        findings.obstruct(Obstacle.OWN_LOADER, file, place)
    if slots or any(name.endswith(TESTS) for name in image.imports):
        findings.hidden_guards = True
        findings.note("a binary does not show what CULOAD_HAS guards: see --optional")
    return True


def read_image(place: str, data: bytes) -> Image:
    if not data.startswith(b"\x7fELF"):
        raise InputError(f"{place}: cannot be judged: it is not an ELF file")
    image = Image(set(), set(), set(), [], [])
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
