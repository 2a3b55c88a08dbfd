"""Which NVRTC and nvJitLink Python gets, among fakes that are laid out as the real ones are."""

import pytest

from libraries.layouts import Machine
from python.binding import python
from targets import GLIBC

PACKAGES = "venv/lib/python3.12/site-packages"


@pytest.fixture
def machine(tmp_path):
    return Machine(GLIBC, tmp_path)


def chosen(machine, driver, before=""):
    """The environment is not activated."""
    script = f"""
import sys
sys.path[:] = [each for each in sys.path if "-packages" not in each]
sys.path.append({str(machine.root / PACKAGES)!r})
{before}
from cuload import nvjitlink, nvrtc
for library in (nvjitlink, nvrtc):
    print(library.version(), library.path().removeprefix({str(machine.root)!r}).split("/")[1])
"""
    env = {"CUDA_HOME": machine.root / "toolkit"}
    linker, compiler = python(
        "-c", script, driver=machine.driver(driver), env=env
    ).stdout.splitlines()
    return compiler, linker


def install(machine, toolkit, *wheels):
    for name in ("nvrtc", "nvjitlink"):
        machine.toolkit("toolkit/lib64", name, toolkit)
        for release in wheels:
            machine.wheel("venv", name, release)


@pytest.mark.parametrize(
    ("driver", "toolkit", "wheels", "expected"),
    [
        ("13.2", "13.1", ["12.6"], "12060 venv"),
        ("13.2", "13.1", ["13.1"], "13010 venv"),
        ("13.2", "12.8", ["12.6", "13.0"], "13000 venv"),
        ("12.9", "12.8", ["12.6", "13.0"], "12060 venv"),
        ("12.9", "12.8", ["13.0"], "12080 toolkit"),
    ],
)
def test_wheels_come_first_if_the_driver_can_run_them(machine, driver, toolkit, wheels, expected):
    install(machine, toolkit, *wheels)
    assert chosen(machine, driver) == (expected, expected)


def test_a_copy_that_the_process_has_comes_before_the_wheels(machine):
    install(machine, "12.8", "13.0")
    before = f"import ctypes; ctypes.CDLL({str(machine.root / 'toolkit/lib64/libnvrtc.so.12')!r})"
    assert chosen(machine, "13.2", before) == ("12080 toolkit", "12080 toolkit")
