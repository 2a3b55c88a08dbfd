"""Runs what mk/loader.mk builds for each platform and sanitizer."""

import contextlib
import fcntl
import functools
import os
import re
import shutil
import subprocess
from dataclasses import dataclass

import pytest

from support import BUILD, lacking, run

# The machine's own settings must not reach a scenario.
SETTINGS = [
    *(f"CULOAD_{name}" for name in ("DRIVER", "NVRTC", "NVJITLINK", "NVML", "DEBUG")),
    *("LD_LIBRARY_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"),
    *("CUDA_VISIBLE_DEVICES", "CUDA_HOME", "CUDA_PATH"),
]
CLEAN = ("env", *(f"-u{name}" for name in SETTINGS))


@dataclass(frozen=True)
class Target:
    name: str
    packages: str
    runner: tuple = ()

    def file(self, name):
        if not works(self):
            lacking(f"to build and run {self.name} programs", f"apt install {self.packages}")
        return BUILD / "targets" / self.name / name

    def place(self, kind, path):
        """Copies a kind of fake driver, or the plugin, to `path`."""
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(self.file(f"{kind}.so"), path)
        return path

    def run(self, program, *arguments, env=None, **options):
        """Runs a program of this target, which does not see the machine's own driver."""
        hidden = (
            {"TEST_ROOT": "/nonexistent", "TEST_HIDE_DRIVER": 1} if machine_has_driver() else {}
        )
        settings = [f"{name}={value}" for name, value in (hidden | (env or {})).items()]
        command = (*CLEAN, *settings, *self.runner, self.file(program), *arguments)
        return run(*command, timeout=120, encoding="utf-8", errors="surrogateescape", **options)

    def converse(self, *commands, program="probe", **options):
        """Gives tests/loader/probe.c its commands. Returns its answers and its standard error."""
        done = self.run(program, input="".join(f"{c}\n" for c in commands), **options)
        lines = done.stdout.split("\n")[:-1]
        return [int(line) if line.lstrip("-").isdigit() else line for line in lines], done.stderr

    def ask(self, *commands, **options):
        """The answers alone: the loader prints nothing unless it is asked to."""
        answers, printed = self.converse(*commands, **options)
        assert printed == ""
        return answers


def succeeds(*command):
    return bool(shutil.which(command[0])) and run(*command, check=False).returncode == 0


@functools.cache
def works(target):
    """Whether make built a program for the target, and this machine can run it."""
    empty = BUILD / "targets" / target.name / "empty.exe"
    if not empty.exists():
        return False
    return bool(shutil.which("wine")) if target is WINDOWS else succeeds(*target.runner, empty)


# Sanitizers older than GCC 14's crash at the address randomisation of some newer kernels.
FIXED_ADDRESSES = ("setarch", "-R") if succeeds("setarch", "-R", "true") else ()

GLIBC = Target("glibc", "gcc libc6-dev")
ASAN = Target("asan", "gcc, or libclang-rt-dev for clang", FIXED_ADDRESSES)
TSAN = Target("tsan", ASAN.packages, FIXED_ADDRESSES)
MUSL = Target("musl", "musl-tools")
AARCH64 = Target(
    "aarch64",
    "gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user",
    ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"),
)
WINDOWS = Target("windows", "gcc-mingw-w64-x86-64 wine wine64", ("wine",))


WINE_PREFIX = BUILD / "targets/wine"
SYSTEM_DRIVER = WINE_PREFIX / "drive_c/windows/system32/nvcuda.dll"
WINE = {
    "WINEPREFIX": str(WINE_PREFIX),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
    "LC_ALL": "C.UTF-8",
}


@contextlib.contextmanager
def windows_machine():
    """The tests take turns with one installation of Windows, which has no driver at first."""
    with WINDOWS.file("wine.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        WINE_PREFIX.mkdir(exist_ok=True)
        # Started by a test's program, Wine's services would hold its output open for seconds.
        for command in [["wineserver", "--persistent=5"], ["wine", "cmd", "/c", "exit"]]:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            subprocess.run(command, env=os.environ | WINE, timeout=600, check=False, **quiet)
        SYSTEM_DRIVER.unlink(missing_ok=True)
        yield


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def dll_exports(file):
    listing = run("x86_64-w64-mingw32-objdump", "-p", file).stdout
    table = listing.partition("[Ordinal/Name Pointer] Table")[2].partition("\n\n")[0]
    return re.findall(r"(?m)(\S+)$", table)


def on(*targets):
    return pytest.mark.parametrize("target", targets, ids=lambda target: target.name)


on_linux = on(GLIBC, ASAN, TSAN, MUSL, AARCH64)


def library_path(*folders, **more):
    return {"LD_LIBRARY_PATH": ":".join(str(folder) for folder in folders), **more}


@functools.cache
def machine_has_driver():
    return run(*CLEAN, GLIBC.file("probe"), input="load").stdout != "100\n"


def need_no_driver():
    """For scenarios from which the machine's own driver cannot be hidden."""
    if machine_has_driver():
        pytest.skip("needs a machine with no CUDA driver installed")
