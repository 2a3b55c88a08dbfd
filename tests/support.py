"""Paths and helpers that every pytest suite shares."""

import functools
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from cuload_gen import project
from cuload_gen.versions import release_name

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("BUILD", "build")
CACHE = ROOT / os.environ.get("CACHE", ".cache")
SPEC, RULES = ROOT / "spec/cuda.json", ROOT / "spec/rules.toml"
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def run(*command, check=True, env=None, timeout=900, **options):
    """Runs a command with `env` added to the environment; a failure shows all that it printed."""
    words = [str(word) for word in command]
    added = {name: str(value) for name, value in (env or {}).items()}
    done = subprocess.run(
        words, capture_output=True, text=True, env=os.environ | added, timeout=timeout, **options
    )
    assert not check or done.returncode == 0, (
        f"{' '.join(words)} exited with {done.returncode}\n{done.stdout}{done.stderr}"
    )
    return done


def lacking(what, remedy):
    """Skips the test for want of an optional tool. CI installs them all, so there it fails."""
    stop = pytest.fail if os.environ.get("CULOAD_NO_SKIPS") else pytest.skip
    stop(f"needs {what}: {remedy}")


def need(program, remedy):
    """The path of an optional program."""
    return shutil.which(program) or lacking(program, remedy)


def need_toolchain(compiler, *flags):
    """The compiler, and any linker that its flags choose."""
    linkers = [flag.replace("-fuse-ld=", "ld.") for flag in flags if flag.startswith("-fuse-ld=")]
    for program in (compiler, *linkers):
        need(program, "see .ci/packages")


def need_python_headers():
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        lacking("Python.h", "apt install python3-dev")


def real_driver(name):
    """NVIDIA's libcuda "575" or "595", which loads without a GPU, or the toolkit's "stub"."""
    path = CACHE / "drivers" / name / ("libcuda.so" if name == "stub" else "libcuda.so.1")
    if not path.exists():
        lacking(f"NVIDIA's libcuda ({name})", "install micromamba and run `make test` again")
    return path


# What mk/setup.mk fetches of each other library, oldest first. NVRTC and NVML also have a "stub".
REAL = {
    "nvrtc": ("11.8.89", "12.9.86", "13.0.88", "13.5.79"),
    "nvjitlink": ("12.0.140", "12.9.86", "13.5.79"),
    "nvml": ("470", "535", "550"),
}


def real_folder(name, version):
    """Where a real library is unpacked: a wheel as in site-packages, a Debian package as in /."""
    folder = CACHE / "libraries" / f"{name}-{version}"
    if not folder.exists():
        source = "micromamba" if version == "stub" else "apt's mirror" if name == "nvml" else "pip"
        lacking(f"NVIDIA's {name} ({version})", f"`make test` fetches it through {source}")
    return folder


def real_library(name, version):
    """NVIDIA's library under its soname, if it has that, as in real_library("nvrtc", "12.9.86")."""
    stem = {"nvrtc": "libnvrtc", "nvjitlink": "libnvJitLink", "nvml": "libnvidia-ml"}[name]
    files = sorted(real_folder(name, version).rglob(f"{stem}.so*"))
    return next((file for file in files if file.suffix != ".so"), files[0])


def real_headers(name, version):
    """The folder of the header that comes with a real NVRTC or nvJitLink."""
    return real_library(name, version).parent.parent / "include"


@functools.cache
def api(name=project.DRIVER):
    """The model of a ready library, with its rules applied."""
    return project.load(name)


def toolkit(version):
    """The folder of NVIDIA's headers for a release such as 12040."""
    return CACHE / "toolkits" / release_name(version)


def fenced(page, language):
    """The code blocks of one language in a page of the manual, which must have some."""
    blocks = re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())
    assert blocks
    return blocks
