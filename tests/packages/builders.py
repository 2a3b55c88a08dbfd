"""Runs the build tools as the package tests need them."""

import os
import shutil
from pathlib import Path

from support import BUILD, ROOT, need, real_library, run

# For each of the other libraries: a real one, and what the consumer's call gives with and without.
OTHERS = {
    "nvrtc": ("12.9.86", 0, 11),
    "nvjitlink": ("12.9.86", 0, 6),
    "nvml": ("535", 1, 12),
}


def others_work(*patterns, **env):
    """Runs the consumer's program for each of the other libraries, which fills the patterns."""
    for name, (version, present, absent) in OTHERS.items():
        for program in (pattern.format(name) for pattern in patterns):
            for library, status in ((real_library(name, version), present), ("/absent", absent)):
                said = run(program, env={f"CULOAD_{name.upper()}": library, **env}).stdout
                assert said == f"{status}\n"


def make_install(*settings, check=True):
    build = f"BUILD={os.path.relpath(BUILD, ROOT)}"
    return run("make", "-C", ROOT, build, "install", *settings, check=check)


def cmake(*arguments, check=True):
    """Runs where Python does not."""
    folder = Path("no-python").resolve()
    if not folder.exists():
        folder.mkdir()
        for name in ("python", "python3"):
            (folder / name).symlink_to(shutil.which("false"))
    path = f"{folder}:{os.environ['PATH']}"
    return run(need("cmake", "apt install cmake"), *arguments, env={"PATH": path}, check=check)
