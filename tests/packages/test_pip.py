"""pip install, into an environment that has nothing else."""

import json
import sys
from pathlib import Path

import clang
import elftools
import pytest

import support
from cuload_gen.project import VERSION
from support import BUILD, ROOT, run

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "-q"]
FAKE = {"CULOAD_DRIVER": BUILD / "fake/libcuda.so.1"}
OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation"]


def sdist(repository):
    run("git", "clone", "-q", repository, "clone")
    script = "from setuptools.build_meta import build_sdist; build_sdist('..')"
    run(sys.executable, "-c", script, cwd="clone")
    return Path(f"cuload-{VERSION}.tar.gz").resolve()


@pytest.mark.parametrize(
    "origin", [sdist, lambda folder: f"git+{folder.as_uri()}"], ids=["sdist", "git"]
)
def test_pip_builds_a_wheel_that_needs_no_checkout(consumer, repository, origin):
    support.need_python_headers()
    run(*PIP, "wheel", *OFFLINE, origin(repository))
    (wheel,) = Path().glob(f"cuload-{VERSION}-*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    run(*PIP, "--python", "env/bin/python", "install", *OFFLINE, wheel)
    command = consumer / "env/bin/cuload-gen"

    assert run(command, "--version").stdout == f"cuload-gen {VERSION}\n"
    assert json.loads(run(command, "needs", "--json", "main.c").stdout)["cuda"] == "2.0"
    run(command, "generate", "-o", "whole")
    assert Path("whole/cuload.c").read_text() == (ROOT / "src/cuload.c").read_text()
    run(command, "generate", "-o", ".", "--used-by", "main.c", "--prefix", "x_")
    run("make", "copied")
    said = run("./copied", env=FAKE).stdout
    assert said == f"cuload {VERSION}: cuInit gives 0\n"

    script = "import cuload; print(cuload.driver_version())"
    said = run("env/bin/python", "-c", script, env=FAKE).stdout
    assert said == f"{support.api().toolkits[-1]}\n"

    # Only binaries need the one dependency, which this environment lacks.
    assert "pip install pyelftools" in run(command, "needs", "copied", check=False).stderr
    assert (
        "Requires: pyelftools"
        in run(*PIP[:-1], "--python", "env/bin/python", "show", "cuload").stdout
    )

    # Only wrap needs libclang, which it may borrow here along with that dependency.
    wrap = [
        command,
        "wrap",
        "--name",
        "z",
        "--header",
        "zlib.h",
        "--library",
        "libz.so.1",
        "-o",
        "z",
    ]
    assert 'pip install "libclang>=18,<19"' in run(*wrap, check=False).stderr
    Path("borrowed").mkdir()
    for package in (clang, elftools):
        Path("borrowed", package.__name__).symlink_to(Path(package.__file__).parent)
    run(*wrap, env={"PYTHONPATH": consumer / "borrowed"})
    run("cc", "-c", "z/cuload_z.c")
    run(command, "generate", "--library", "nvjitlink", "-o", "whole")
    assert "cul_nvjitlink_rank" in Path("whole/cuload_nvjitlink.c").read_text()
