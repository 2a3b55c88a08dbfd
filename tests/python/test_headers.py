"""Which of CUDA's headers cuload.compile uses, among folders laid out as NVIDIA's are."""

import importlib
import sys
import tomllib

import pytest

from python.binding import BUILT
from support import ROOT

headers = importlib.import_module("cuload._compile_headers") if BUILT else None

RUNTIME, CRT, CCCL = "cuda_fp16.h", "crt/mma.h", "cuda/std/cstdint"
WHEELS = "site/nvidia/cu13/include"


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """The machine's own toolkit, if it has one, is left out."""
    places = headers._places
    monkeypatch.setattr(
        headers, "_places", lambda *given: (p for p in places(*given) if tmp_path in p.parents)
    )
    monkeypatch.setattr(sys, "path", [str(tmp_path / "other"), str(tmp_path / "site")])
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "toolkit"))


def install(folder, version, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    if RUNTIME in names:
        (folder / "cuda_runtime_api.h").write_text(f"#define CUDART_VERSION  {version}\n")


def found(root, major=13):
    folders = headers.find(root / "site/nvidia/cu13/lib/libnvrtc.so", major)
    return [str(each.relative_to(root)) for each in folders]


@pytest.mark.parametrize(
    ("in_wheels", "toolkit", "expected"),
    [
        ([RUNTIME], 13000, ["toolkit/include"]),
        ([RUNTIME, CRT], 13010, ["toolkit/include"]),
        ([RUNTIME], 12090, [WHEELS]),
        ([RUNTIME, CRT, f"cccl/{CCCL}"], 13000, [WHEELS, f"{WHEELS}/cccl"]),
        ([], 12090, ["toolkit/include"]),
    ],
)
def test_a_whole_set_of_the_same_major_version_comes_first(tmp_path, in_wheels, toolkit, expected):
    install(tmp_path / WHEELS, 13000, *in_wheels)
    install(tmp_path / "toolkit/include", toolkit, RUNTIME, CRT, CCCL)
    assert found(tmp_path) == expected


def test_an_older_toolkit_only_adds_the_parts_that_the_wheels_lack(tmp_path):
    install(tmp_path / WHEELS, 13020, RUNTIME)
    install(tmp_path / "toolkit/include", 13000, RUNTIME, CRT, CCCL)
    assert found(tmp_path) == [WHEELS, "toolkit/include"]


def test_the_wheels_of_cuda_12_have_a_folder_each(tmp_path):
    parts = {"cuda_runtime": RUNTIME, "cuda_cccl": CCCL, "cuda_nvcc": CRT}
    for wheel, name in parts.items():
        install(tmp_path / f"site/nvidia/{wheel}/include", 12090, name)
    install(tmp_path / "toolkit/include", 12040, RUNTIME, CRT, CCCL)
    assert found(tmp_path, 12) == [f"site/nvidia/{wheel}/include" for wheel in parts]


def test_a_wheel_that_was_added_in_another_site_packages_is_found(tmp_path):
    install(tmp_path / WHEELS, 13000, RUNTIME)
    install(tmp_path / "other/nvidia/cu13/include", 13000, CRT)
    assert found(tmp_path) == [WHEELS, "other/nvidia/cu13/include"]


def remedy(name, major=13, folders=()):
    log = f'a.cu(1): catastrophic error: cannot open source file "{name}"\n'
    return headers.remedy(log, list(folders), major)


@pytest.mark.parametrize(
    ("name", "new", "old"),
    [
        ("nv/target", "cccl", "cccl"),
        ("cub/block/block_reduce.cuh", "cccl", "cccl"),
        ("crt/mma.h", "crt", "nvcc"),
        ("cuda_bf16.h", "runtime", "runtime"),
        ("cooperative_groups/reduce.h", "runtime", "runtime"),
    ],
)
def test_a_missing_header_leads_to_a_wheel_of_the_extras(name, new, old):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert remedy(name).endswith(f'pip install "nvidia-cuda-{new}==13.*"')
    assert f"nvidia-cuda-{new}>=13,<14" in project["optional-dependencies"]["nvrtc"]
    assert remedy(name, 12).endswith(f"pip install nvidia-cuda-{old}-cu12")
    assert f"nvidia-cuda-{old}-cu12" in project["optional-dependencies"]["nvrtc-cu12"]


def test_no_wheel_is_named_where_it_would_not_help(tmp_path):
    install(tmp_path, 13000, CCCL)
    assert remedy("cuda/std/absent", folders=[tmp_path]) is None
    assert remedy("mine.h") is None
