"""The examples of docs/architecture.md, followed as written in a copy of the checkout."""

import re
import shutil
import sys

import pytest

from support import CACHE, ROOT, WARNINGS, api, lacking, run

PAGE = (ROOT / "docs/architecture.md").read_text()


@pytest.fixture
def checkout(tmp_path):
    """It has no generated files and no downloads but the virtual environment."""
    for folder in ("gen", "libraries", "mk", "spec", "src/runtime", "cmake"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for file in ("Makefile", "VERSION"):
        shutil.copy(ROOT / file, tmp_path)
    (tmp_path / "tools").symlink_to(ROOT / "tools")
    (tmp_path / ".cache").mkdir()
    (tmp_path / ".cache/venv").symlink_to(CACHE / "venv")
    return tmp_path


def follow(heading, checkout, **env):
    """Adds each block to the file that is named before it, and runs the commands of the last."""
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    files = re.findall(r"(?ms)`([\w/.-]+)`:\n\n```\w+\n(.*?)^```", section)
    for name, text in files:
        with (checkout / name).open("a") as file:
            file.write(text)
    (commands,) = re.findall(r"(?ms)^```sh\n(.*?)^```", section)
    env |= {"MAKEFLAGS": "", "BUILD": "build", "CACHE": ".cache", "PYTHON": sys.executable}
    return run("sh", "-ec", commands, cwd=checkout, env=env).stdout


def test_added_library_is_called_through_its_pair(checkout):
    version = re.search(r'nvfatbin = \["(.*)"\]', PAGE)[1]
    wheels = CACHE / "wheels" / f"nvfatbin-{version}"
    if not wheels.exists():
        lacking(f"NVIDIA's nvfatbin ({version})", "`make test` fetches it through pip")
    offline = {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": wheels.as_uri()}
    packages = checkout / "env/lib/python3/site-packages"
    install = sys.executable, "-m", "pip", "install", "--target", packages, "nvidia-nvfatbin"
    run(*install, env=offline)

    said = follow("Adding a library", checkout, VIRTUAL_ENV=checkout / "env", **offline)
    assert re.search(r"\nnvFatbin \d+\.\d+\n$", said)
    assert "cannot use /absent" in run(checkout / "app", env={"CULOAD_NVFATBIN": "/absent"}).stdout
    pair = checkout / "src/cuload_nvfatbin.c"
    run("cc", *WARNINGS, "-shared", "-fPIC", f"-I{checkout}/include", pair, "-o", checkout / "so")
    assert " cuload_nvfatbin_version\n" in run("nm", "--defined-only", checkout / "so").stdout


def test_added_output_is_built(checkout):
    follow("Adding an output", checkout)
    rows = (checkout / "build/since.csv").read_text().splitlines()
    assert len(rows) == len(api().functions)
    assert {"cuMemAlloc_v2,3.2", "cuCtxGetId,12.0"} <= set(rows)
