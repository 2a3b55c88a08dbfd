"""The entry points that an ELF object, program, library or archive uses."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from cuload_gen.cli.call import Call
from cuload_gen.errors import InputError
from cuload_gen.model import Api

# What may come before the name is a copy's --prefix.
ENTRY_POINT = re.compile(r"(\w*)(cu[A-Z]\w*)")
OF_LOADER = re.compile(r"\w*?cu([A-Z]|load_)\w*|_init|_fini|_end|_edata|__bss_start")
# A slot of src/runtime/entry.c: no address yet, a version, and the name. Stripping leaves it.
SLOT = re.compile(rb"cu(?<=\0{8}..\0{6}cu)[A-Z]\w+(?=\0)", re.DOTALL)
SLOT_SIZE = 16
DAMAGE = (ELFError, ConstructError, struct.error, ValueError, LookupError, OverflowError, TypeError)


@dataclass(frozen=True)
class Image:
    imports: dict[str, bool]  # each with whether it is weak
    exports: set[str]
    # Of a linked file: each part's address, its offset in the file and its size there.
    segments: list[tuple[int, int, int]]


def calls(
    api: Api, path: Path, data: bytes, notes: list[str], hidden: list[str]
) -> list[Call] | None:
    """None if all that the file does is to provide the API."""
    files = members(path, data) if data.startswith(b"!") else [(str(path), data)]
    found = [calls_in(api, place, member, notes, hidden) for place, member in files]
    if found and all(each is None for each in found):
        return None
    return [call for each in found for call in each or []]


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
            yield f"{path}({member})", (path.parent / member).read_bytes() if thin else body


def calls_in(
    api: Api, place: str, data: bytes, notes: list[str], hidden: list[str]
) -> list[Call] | None:
    image = read_image(place, data)
    vendored = b"CULOAD_DRIVER" in data
    slots = {s[0].decode(): s.start() - SLOT_SIZE for s in SLOT.finditer(data)} if vendored else {}
    exported = any(name.endswith("cuload_load") for name in image.exports)
    if slots and exported and all(map(OF_LOADER.fullmatch, image.exports)):
        notes.append(f"skipped {place}: it holds all of cuload, and does not show what is called")
        return None
    if not slots and {"cuInit", "cuDriverGetVersion"} <= image.exports:
        notes.append(f"skipped {place}: it is a driver, or stands in for one")
        return None
    if slots and not collected(api, image, data, slots):
        raise InputError(
            f"{place}: cannot be judged: it holds all of its copy of cuload, called or not.\n"
            "Name its sources or objects instead. Or compile cuload.c with -ffunction-sections "
            "-fdata-sections, link with -Wl,--gc-sections, and do not call cuload_resolve_all."
        )

    used, strangers = dict.fromkeys(slots, False), slots.keys() - api.functions.keys()
    for name, weak in image.imports.items():
        if parts := ENTRY_POINT.fullmatch(name):
            used[parts[2]] = weak and used.get(parts[2], True)
            strangers |= {name} - api.functions.keys() if not parts[1] else set()
    found = [
        Call(plain_name(api, symbol), symbol, place, "weak import" * weak)
        for symbol, weak in used.items()
        if symbol in api.functions
    ]
    if strangers:
        notes.append(f"{place} also uses what the spec lacks: {', '.join(sorted(strangers))}")
    if found and (slots or any(name.endswith("cuload_has") for name in image.imports)):
        notes.append("a binary does not show what CULOAD_HAS guards: see --optional")
    runtime = b"libcudart.so" in data or b"__cudaRegisterFatBinary" in data
    if runtime or (not found and not vendored and b"libcuda.so" in data):
        way = "the CUDA runtime" if runtime else "a loader of its own"
        if image.segments and not found and not vendored:
            raise InputError(f"{place}: cannot be judged: it reaches the driver through {way}")
        hidden.append(f"{place} uses {way}, which has needs of its own")
    return found


def read_image(place: str, data: bytes) -> Image:
    if not data.startswith(b"\x7fELF"):
        raise InputError(f"{place}: cannot be judged: it is not an ELF file")
    image = Image({}, set(), [])
    try:
        elf = ELFFile(io.BytesIO(data))
        for load in elf.iter_segments("PT_LOAD"):
            image.segments.append((load["p_vaddr"], load["p_offset"], load["p_filesz"]))
        sections = elf.iter_sections("SHT_DYNSYM" if image.segments else "SHT_SYMTAB")
        tables: list[object] = [*sections] or [*elf.iter_segments("PT_DYNAMIC")]
        if not tables and not image.segments and elf.num_sections() == 0:
            raise ELFError("it has no sections")
        for table in tables:
            assert isinstance(table, SymbolTableSection | DynamicSegment)
            for symbol in table.iter_symbols():
                binding = symbol["st_info"]["bind"]
                if symbol["st_shndx"] == "SHN_UNDEF":
                    image.imports[symbol.name] = binding == "STB_WEAK"
                elif binding != "STB_LOCAL":
                    image.exports.add(symbol.name)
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


def plain_name(api: Api, symbol: str) -> str:
    name = api.functions[symbol].name
    return name if any(b.symbol == symbol for b in api.names.get(name, {}).values()) else symbol
