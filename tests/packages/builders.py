"""Runs the build tools as the package tests need them."""

import os
import shutil
from pathlib import Path

from support import BUILD, ROOT, need, run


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
