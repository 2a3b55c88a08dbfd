"""A source as NVRTC is given it: with options for the device, and with CUDA's headers."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cuload as cu
from cuload import _compile_types as types
from cuload import nvrtc
from cuload._kernel_types import Exact

_ARCHITECTURE = "(?:-arch|--gpu-architecture)"


class Output(NamedTuple):
    image: bytes | str
    log: str
    lowered: dict[str, str]


class Told(NamedTuple):
    symbol: str
    parameters: list[Exact]


class Source:
    def __init__(
        self, text: str, name: str, headers: dict[str, str], options: list[str], device: int
    ) -> None:
        self._text, self._name, self._headers = text, name, headers
        self._options = _completed(options, device)
        self._told: dict[str, Told] = {}
        self._names: list[str] = []

    def compile(self, instantiations: list[str]) -> Output:
        """Asks about the kernels that it can foresee too, which saves a pass for each."""
        self._names = list(dict.fromkeys([*types.likely_kernels(self._text), *instantiations]))
        with suppress(nvrtc.NvrtcError):
            return self._ask(self._names, self._options)
        # An error in the source must not come with those that it caused in the questions.
        return self._run(self._text, instantiations, self._options)

    def tell(self, name: str) -> Told:
        if name not in self._told:
            try:
                self._ask([name], [*map(_for_asking, self._options)])
            except nvrtc.NvrtcError as error:
                seen = f"; the source has {', '.join(self._names)}" if self._names else ""
                raise KeyError(f"{name} names no kernel, or several{seen}") from error
        return self._told[name]

    def _ask(self, names: list[str], options: list[str]) -> Output:
        questions = [*map(types.question, names)]
        output = self._run(self._text + types.EPILOGUE, names + questions, options)
        for name, question in zip(names, questions, strict=True):
            told = Told(output.lowered[name], types.read_answer(output.lowered[question]))
            self._told[name] = told
            self._told.setdefault(told.symbol, told)
        return output

    def _run(self, text: str, expressions: Sequence[str], options: list[str]) -> Output:
        headers = self._headers
        with nvrtc.nvrtcCreateProgram(text, self._name, [*headers.values()], [*headers]) as program:
            for each in expressions:
                nvrtc.nvrtcAddNameExpression(program, each)
            nvrtc.nvrtcCompileProgram(program, options)
            return Output(
                nvrtc.nvrtcGetCUBIN(program) or nvrtc.nvrtcGetPTX(program),
                nvrtc.nvrtcGetProgramLog(program),
                {each: nvrtc.nvrtcGetLoweredName(program, each) for each in expressions},
            )


def load(image: bytes | str) -> cu.CUmodule:
    try:
        return cu.cuModuleLoadData(image)
    except cu.CudaError as error:
        ours, drivers = nvrtc.nvrtcVersion(), divmod(cu.driver_version() // 10, 100)
        if ours > drivers:
            error.add_note(
                f"NVRTC {ours[0]}.{ours[1]} is newer than the driver, which is for CUDA "
                f"{drivers[0]}.{drivers[1]}. Update the driver, or install NVRTC of its release."
            )
        raise


# Options


def _for_asking(option: str) -> str:
    """The questions need C++14, and no machine code."""
    option = re.sub(r"^(--?std=c\+\+)(03|11)$", r"\g<1>14", option)
    return re.sub(rf"^({_ARCHITECTURE}=)sm_", r"\1compute_", option)


def _completed(options: list[str], device: int) -> list[str]:
    def lacks(flag: str) -> bool:
        return not any(re.match(rf"{flag}\b", each) for each in options)

    added = [f"-I{folder}" for folder in _include_folders()]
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


def _include_folders() -> list[Path]:
    """The first of CUDA's headers that is found, with those that belong beside them."""
    found = next((each for each in _places() if os.access(each / "cuda_fp16.h", os.R_OK)), None)
    if found is None:
        return []
    folders = [found, found / "cccl"]
    if found.parent.name == "cuda_runtime":
        folders += [found.parent.parent / wheel / "include" for wheel in ("cuda_cccl", "cuda_nvcc")]
    return [each for each in folders if each.is_dir()]


def _places() -> Iterator[Path]:
    """Those of NVRTC's own installation come first."""
    major = nvrtc.nvrtcVersion()[0]
    wheel = "cuda_runtime" if major < 13 else f"cu{major}"
    for folder in Path(nvrtc.path() or "").resolve().parents[1:3]:
        yield folder / "include"
        yield folder / wheel / "include"
    for site in map(Path, sys.path):
        if site.is_absolute():
            yield site / "nvidia" / wheel / "include"
    for name in ("CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"):
        root = Path(os.environ.get(name, ""))
        if root.is_absolute():
            yield from (root / "include", *root.glob("targets/*/include"), root / "Library/include")
    yield from map(Path, ("/usr/local/cuda/include", "/opt/cuda/include"))
