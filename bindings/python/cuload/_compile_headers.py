"""Where CUDA's headers are, and what to do about one that is missing.

A toolkit has them all. NVIDIA's wheels have them in parts, and PyTorch installs only the first.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class _Part(NamedTuple):
    landmark: str  # a header that shows it to be there
    headers: str  # a pattern for the names of all
    wheel: str
    old_wheel: str  # before CUDA 13, without its suffix


_RUNTIME = _Part(
    "cuda_fp16.h",
    r"(cuda|cuComplex|cooperative_groups|mma|math_constants|vector_|device_)[\w/]*\.h",
    "nvidia-cuda-runtime",
    "nvidia-cuda-runtime",
)
_PARTS = (
    _Part("crt/mma.h", r"crt/.*", "nvidia-cuda-crt", "nvidia-cuda-nvcc"),
    _Part("cuda/std/cstdint", r"(nv|cuda|cub|thrust)/.*", "nvidia-cuda-cccl", "nvidia-cuda-cccl"),
    _RUNTIME,
)
_STANDARD = (
    r"(assert|complex|ctype|errno|float|inttypes|limits|math|std[a-z]+|string|time)\.h|[a-z_]+"
)
_FIRST_WITH_ONE_FOLDER = 13  # Earlier wheels have a folder each.


def find(compiler: Path, major: int) -> list[Path]:
    """The folders to search, for an NVRTC of this file and major version."""
    releases = {
        place: _release_of(place) for place in _places(compiler, major) if _has([place], _RUNTIME)
    }
    fitting = [place for place, release in releases.items() if release[0] == major]
    if not fitting:
        return _with_neighbours(next(iter(releases))) if releases else []
    nearest, whole = fitting[0], [each for each in fitting if _is_whole(each)]
    # Parts of one release go together best, but an older release lacks some headers.
    for place in whole:
        if releases[place] >= releases[nearest]:
            return _with_neighbours(place)
    # pip puts a missing wheel in its own site-packages, which may not be where the others are.
    places = [nearest, *_wheels(major), *whole]
    return list(dict.fromkeys(each for place in places for each in _with_neighbours(place)))


def remedy(log: str, folders: list[Path], major: int) -> str | None:
    """For a header that the log says is missing."""
    missing = re.search(r'(?:cannot|could not) open source file "(.+?)"', log)
    if not missing:
        return None
    header = missing[1]
    for part in _PARTS:
        if re.fullmatch(part.headers, header) and not _has(folders, part):
            is_old = major < _FIRST_WITH_ONE_FOLDER
            wheel = f"{part.old_wheel}-cu{major}" if is_old else f'"{part.wheel}=={major}.*"'
            return f"To get <{header}>, run: pip install {wheel}"
    if re.fullmatch(_STANDARD, header):
        return (
            "NVRTC has no C or C++ library. CUDA has its own for much of them: for <stdint.h> or "
            "<cstdint>, include <cuda/std/cstdint>. printf and the math functions need no header."
        )
    return None


def _has(folders: list[Path], part: _Part) -> bool:
    return any(os.access(each / part.landmark, os.R_OK) for each in folders)


def _is_whole(place: Path) -> bool:
    return all(_has(_with_neighbours(place), part) for part in _PARTS)


def _release_of(place: Path) -> tuple[int, int]:
    """The major and minor version, or zeros."""
    try:
        text = (place / "cuda_runtime_api.h").read_bytes()
    except OSError:
        return 0, 0
    found = re.search(rb"#define CUDART_VERSION +(\d+)(\d\d)\d\b", text)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _with_neighbours(place: Path) -> list[Path]:
    folders = [place, place / "cccl"]
    if place.parent.name == "cuda_runtime":
        folders += [place.parent.parent / wheel / "include" for wheel in ("cuda_cccl", "cuda_nvcc")]
    return [each for each in folders if os.path.isdir(each)]  # noqa: PTH112 (Path's may raise)


def _wheel_folder(major: int) -> str:
    return "cuda_runtime" if major < _FIRST_WITH_ONE_FOLDER else f"cu{major}"


def _wheels(major: int) -> Iterator[Path]:
    for site in map(Path, sys.path):
        if site.is_absolute():
            yield site / "nvidia" / _wheel_folder(major) / "include"


def _places(compiler: Path, major: int) -> Iterator[Path]:
    """Those of NVRTC's own installation come first."""
    for folder in compiler.resolve().parents[1:3]:
        yield folder / "include"
        yield folder / _wheel_folder(major) / "include"
    yield from _wheels(major)
    for name in ("CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"):
        root = Path(os.environ.get(name, ""))
        if root.is_absolute():
            yield from (root / "include", *root.glob("targets/*/include"), root / "Library/include")
    for root in map(Path, ("/usr/local/cuda", f"/usr/local/cuda-{major}", "/opt/cuda")):
        yield root / "include"
