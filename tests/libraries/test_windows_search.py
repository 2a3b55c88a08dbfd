"""Finding the three on Windows, under Wine."""

import shutil
from pathlib import Path

import pytest

from libraries.layouts import Machine
from targets import SYSTEM_DRIVER, WINDOWS, WINE_PREFIX, windows_machine, windows_path

SYSTEM32 = SYSTEM_DRIVER.parent
NVIDIA = WINE_PREFIX / "drive_c/Program Files/NVIDIA Corporation"
BOTH = ["nvrtc.path", "nvjitlink.path", "nvrtc.compile"]


@pytest.fixture
def machine(tmp_path):
    with windows_machine():
        try:
            yield Machine(WINDOWS, tmp_path)
        finally:
            (SYSTEM32 / "nvml.dll").unlink(missing_ok=True)
            shutil.rmtree(NVIDIA, ignore_errors=True)


def test_nvml_is_in_system32_or_else_under_nvsmi(machine):
    machine.fake(NVIDIA / "NVSMI/nvml.dll", release="11.470.1")
    assert machine.ask("nvml.path")[0].endswith(r"\NVIDIA Corporation\NVSMI\nvml.dll")
    machine.fake(SYSTEM32 / "nvml.dll", release="12.576.02")
    assert machine.ask("nvml.version", "nvml.smoothing_field") == [12090, 256]


def test_working_directory_is_never_searched_and_path_not_for_nvml(machine):
    machine.fake("planted/nvml.dll")
    assert machine.ask("nvml.init", WINEPATH=Path("planted"), cwd=machine.root / "planted") == [12]
    for folder in [".", "bin"]:
        machine.plain(folder, "nvrtc", "12.9")
    relative = {"WINEPATH": ".;bin;Z:bin", "CUDA_PATH": "."}
    assert machine.ask("nvrtc.path", cwd=machine.root, **relative) == ["NULL"]


@pytest.mark.parametrize(
    ("variable", "inside", "release"),
    [
        ("WINEPATH", "", "12.4"),
        ("CUDA_PATH", "bin", "12.4"),
        ("CUDA_PATH", "bin/x64", "13.0"),
        ("CONDA_PREFIX", "Library/bin", "12.4"),
    ],
)
def test_toolkits_and_conda_are_found_with_their_builtins(machine, variable, inside, release):
    files = [machine.plain(Path("a b", inside), name, release) for name in ["nvrtc", "nvjitlink"]]
    assert machine.ask(*BOTH, **{variable: Path("a b")}) == [*map(windows_path, files), 0]


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
@pytest.mark.parametrize("release", ["12.9", "13.0"])
def test_wheels_are_found_with_their_builtins(machine, variable, release):
    files = [machine.wheel("Zoë [1]", name, release) for name in ["nvrtc", "nvjitlink"]]
    assert machine.ask(*BOTH, **{variable: Path("Zoë [1]")}) == [*map(windows_path, files), 0]


def test_of_several_the_driver_decides_and_the_linker_matches(machine):
    for name in ["nvrtc", "nvjitlink"]:
        machine.plain("toolkit/bin", name, "12.4")
        machine.plain("toolkit/bin", name, "13.1")
        machine.wheel("venv", name, "12.9")
    places = {"CUDA_PATH": Path("toolkit"), "VIRTUAL_ENV": Path("venv")}
    commands = ["nvjitlink.version", "nvrtc.version", "nvrtc.compile"]
    assert machine.ask(*commands, **places) == [13010, 13010, 0]
    machine.fake(SYSTEM_DRIVER, release=12080)
    assert machine.ask(*commands, **places) == [12090, 12040, 0]
    own = windows_path(machine.plain("framework", "nvrtc", "13.0"))
    assert machine.ask(f"map {own}", *commands, **places) == [1, 13010, 13000, 0]
