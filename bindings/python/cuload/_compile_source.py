"""A source as NVRTC is given it: with options for the device, and with CUDA's headers."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cuload as cu
from cuload import _compile_headers, nvrtc
from cuload import _compile_types as types
from cuload._kernel_types import Exact

_ARCHITECTURE = "(?:-arch|--gpu-architecture)"


class Output(NamedTuple):
    image: bytes | str
    log: str
    lowered: dict[str, str]
    entries: dict[str, str]


class Source:
    """Included files may change or go later, so `compile` finds out every kernel that it can."""

    def __init__(
        self, text: str, name: str, headers: dict[str, str], options: list[str], device: int
    ) -> None:
        self._text, self._name, self._headers = text, name, headers
        self._major = nvrtc.nvrtcVersion()[0]
        self._folders = _compile_headers.find(Path(nvrtc.path() or ""), self._major)
        self._options = _completed(options, self._folders, device)
        self._instantiations: list[str] = []
        self._taken: set[str] = set()
        self._entries: dict[str, str] = {}
        self._symbols: dict[str, str] = {}  # by name
        self._types: dict[str, list[Exact]] = {}  # by symbol

    def compile(self, instantiations: list[str]) -> Output:
        """Compiles once if it has guessed the name of every kernel, and otherwise again."""
        self._instantiations = instantiations
        likely = [*types.likely_kernels(self._text), *instantiations]
        # An error in the source must not come with those that it caused in the questions.
        output = self._learn(likely) or self._run(self._text, instantiations, self._options)
        if missed := [each for each in output.entries if each not in self._types]:
            output = self._learn([*self._symbols, *self._guesses(missed)]) or output
        asked_in_newer_cpp = [*map(_with_cpp14, self._options)] != self._options
        if asked_in_newer_cpp:
            output = self._run(self._text, instantiations, self._options)
        self._entries = output.entries
        self._symbols |= {each: output.lowered[each] for each in instantiations}
        self._name_the_rest()
        return output

    def tell(self, name: str) -> tuple[str, list[Exact]]:
        """The symbol of a kernel, and its parameters."""
        symbol = self._symbols.get(name, name)
        if symbol not in self._types:
            symbol = self._symbols[name] = self._ask_late(name)
        return symbol, self._types[symbol]

    def _guesses(self, symbols: list[str]) -> list[str]:
        """The symbol of an extern "C" kernel shows neither its namespace nor its parameters."""
        seen = [name for text in self._headers.values() for name in types.likely_kernels(text)]
        qualified = {name.rpartition("::")[2]: name for name in seen}
        casts = [cast for each in symbols for cast in types.likely_casts(each, self._text)]
        return casts + [qualified.get(each) or types.spell(each)[1] for each in symbols]

    def _name_the_rest(self) -> None:
        """A kernel that has no overloads needs no cast."""
        names = {each: types.spell(each)[0] for each in self._entries}
        counts = Counter(names.values())
        unique = {name: symbol for symbol, name in names.items() if counts[name] == 1}
        self._symbols = unique | self._symbols

    def _learn(self, names: list[str]) -> Output | None:
        """Leaves out the names that are no kernel's. Gives None if anything else is wrong."""
        names = list(dict.fromkeys(names))
        try:
            output = self._ask(names, self._options)
        except nvrtc.NvrtcError as error:
            rest, taken = _unblamed(names, error.log), types.taken_names(error.log) - self._taken
            self._taken |= taken
            if taken:
                return self._learn(names)
            return self._learn(rest) if rest != names else None
        self._symbols, self._types = {}, {}
        for name in names:
            symbol, answer = (output.lowered[each] for each in types.questions(name))
            self._symbols[name], self._types[symbol] = symbol, types.read_answer(answer)
        return output

    def _ask_late(self, name: str) -> str:
        """For another spelling, or a kernel whose symbol did not lead to its name."""
        try:
            output = self._ask([name], [*map(_without_machine_code, self._options)])
        except nvrtc.NvrtcError as error:
            raise KeyError(self._why_not(name, error.log)) from error
        symbol, answer = (output.lowered[each] for each in types.questions(name))
        if symbol not in self._entries:
            raise KeyError(f"{name} was not compiled: list it among `instantiations`")
        if symbol not in self._types:
            if not types.is_same_code(self._entries[symbol], output.entries.get(symbol, "")):
                raise RuntimeError(f"{name} has changed since it was compiled; compile it again")
            self._types[symbol] = types.read_answer(answer)
        return symbol

    def _why_not(self, name: str, log: str) -> str:
        names = [types.spell(each)[0] for each in self._entries]
        if _unblamed([name], log):
            return f"{name} could not be looked up, since the compiler now says: {log}"
        if name in names:
            return f"{name} is ambiguous: give its namespace, or a cast as in (void (*)(int)){name}"
        return f"{name} names no kernel; the source has {', '.join(names) or 'none'}"

    def _ask(self, names: list[str], options: list[str]) -> Output:
        questions = [each for name in names for each in types.questions(name)]
        expressions, options = questions + self._instantiations, [*map(_with_cpp14, options)]
        return self._run(self._text + types.epilogue(self._taken), expressions, options)

    def _run(self, text: str, expressions: Sequence[str], options: list[str]) -> Output:
        headers = self._headers
        with nvrtc.nvrtcCreateProgram(text, self._name, [*headers.values()], [*headers]) as program:
            for each in expressions:
                nvrtc.nvrtcAddNameExpression(program, each)
            try:
                nvrtc.nvrtcCompileProgram(program, options)
            except nvrtc.NvrtcError as error:
                if remedy := _compile_headers.remedy(error.log, self._folders, self._major):
                    error.add_note(remedy)
                raise
            ptx = nvrtc.nvrtcGetPTX(program)
            return Output(
                nvrtc.nvrtcGetCUBIN(program) or ptx,
                nvrtc.nvrtcGetProgramLog(program),
                {each: nvrtc.nvrtcGetLoweredName(program, each) for each in expressions},
                types.entries(ptx),
            )


def _unblamed(names: list[str], log: str) -> list[str]:
    """NVRTC quotes each name expression that it rejects, with spaces of its own."""
    said = "".join(log.split())
    return [name for name in names if "".join(types.questions(name)[0].split()) not in said]


def _major_and_minor(version: int) -> tuple[int, int]:
    """12040 as (12, 4)."""
    return version // 1000, version % 1000 // 10


def load(image: bytes | str) -> cu.CUmodule:
    try:
        return cu.cuModuleLoadData(image)
    except cu.CudaError as error:
        ours, drivers = nvrtc.nvrtcVersion(), _major_and_minor(cu.driver_version())
        if ours > drivers:
            error.add_note(
                f"NVRTC {ours[0]}.{ours[1]} is newer than the driver, which is for CUDA "
                f"{drivers[0]}.{drivers[1]}. Update the driver, or install NVRTC of its release."
            )
        raise


# Options


def _with_cpp14(option: str) -> str:
    """The questions about types need C++14."""
    return re.sub(r"^(--?std=c\+\+)(03|11)$", r"\g<1>14", option)


def _without_machine_code(option: str) -> str:
    return re.sub(rf"^({_ARCHITECTURE}=)sm_", r"\1compute_", option)


def _completed(options: list[str], folders: list[Path], device: int) -> list[str]:
    def lacks(flag: str) -> bool:
        return not any(re.match(rf"{flag}\b", each) for each in options)

    added = [f"-I{folder}" for folder in folders]
    if lacks(_ARCHITECTURE):
        added.append(f"-arch={_architecture(device)}")
    if lacks("--?std"):
        added.append("-std=c++17")
    return options + added


def _architecture(device: int) -> str:
    """Machine code also suits a driver that is a few releases older than NVRTC, as PTX does not.

    A driver for a GPU that NVRTC does not know is the newer of the two, and compiles its PTX.
    """
    major = cu.cuDeviceGetAttribute(cu.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
    minor = cu.cuDeviceGetAttribute(cu.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
    known, wanted = nvrtc.nvrtcGetSupportedArchs(), 10 * major + minor
    if wanted < min(known):
        raise RuntimeError(
            f"{cu.cuDeviceGetName(device)} is sm_{wanted}, but {nvrtc.path()} compiles only for "
            f"sm_{min(known)} and later. Install an older NVRTC."
        )
    best = max(each for each in known if each <= wanted)
    return f"sm_{best}" if best == wanted else f"compute_{best}"
