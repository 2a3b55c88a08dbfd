"""Runs `cuload-gen wrap` as a user would, for the suites that test what it writes."""

import sys
from pathlib import Path

from support import ROOT, lacking, run


def cuload_gen(*arguments, env=None, **options):
    env = {"PYTHONPATH": ROOT / "gen"} | (env or {})
    return run(sys.executable, "-m", "cuload_gen", *arguments, env=env, **options)


def wrap(*arguments, **options):
    return cuload_gen("wrap", *arguments, **options)


def need_header(header, packages):
    if not Path("/usr/include", header).exists():
        lacking(header, f"apt install {packages}")


def needed(program):
    """The libraries that a program is linked to."""
    lines = run("readelf", "-d", program).stdout.splitlines()
    return {line.split("[")[1].rstrip("]") for line in lines if "(NEEDED)" in line}


LIBC = {"libc.so.6", "libdl.so.2", "ld-linux-x86-64.so.2", "ld-linux-aarch64.so.1"}
