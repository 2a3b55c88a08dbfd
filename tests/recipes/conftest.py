"""Real headers, and the pairs that the recipes make of them."""

import json
import os
import re
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import pytest

from cuload_gen import cli
from cuload_gen.wrap.read import read
from support import CACHE, WARNINGS, lacking, run

LIBRARIES = CACHE / "libraries"
BY_CONDA = "install micromamba and run `make test` again"
# Each set of headers: its folders, a file that shows it to be there, and how to get it.
HEADERS = {
    "12": ([LIBRARIES / "maths-12/include"], "cublas_v2.h", BY_CONDA),
    "13": ([LIBRARIES / "maths-13/include", LIBRARIES / "nccl-2/include"], "nccl.h", BY_CONDA),
    "5": ([Path("/usr/include")], "hip/hip_version.h", "apt install libamdhip64-dev"),
    "newer": ([LIBRARIES / "hip-newer/usr/include"], "hip/hip_version.h", "run `make test`"),
}


@dataclass
class Pair:
    source: Path
    includes: list[Path]
    answer: dict

    @property
    def flags(self):
        """The vendors' headers have warnings of their own."""
        return [f"-I{self.source.parent}", *(f"-isystem{f}" for f in self.includes)]

    def macro(self, name):
        header = self.source.with_suffix(".h")
        return re.search(
            rf"#define {name} (\d+)", run("cc", *self.flags, "-dM", "-E", header).stdout
        )[1]


@pytest.fixture(scope="session")
def pair(tmp_path_factory):
    """Wraps a recipe over one set of HEADERS. With `only`, the pair is cut down to those names."""
    readings = {}

    def read_once(*arguments):
        """Reading takes most of the time, and is the same however the pair is cut."""
        if repr(arguments) not in readings:
            readings[repr(arguments)] = read(*arguments)
        return readings[repr(arguments)]

    def make(recipe, headers, *options, only=""):
        includes, file, remedy = HEADERS[headers]
        if not (includes[-1] / file).exists():
            lacking(includes[-1] / file, remedy)
        includes = [folder for folder in includes if folder != Path("/usr/include")]
        folder = tmp_path_factory.mktemp("pair")
        if only:
            (folder / "only").write_text(only)
            options += ("--only", folder / "only")
        words = ["wrap", recipe, *(f"-I{each}" for each in includes), *options, "-o", folder]
        with patch("cuload_gen.wrap.read.read", read_once), redirect_stdout(StringIO()) as said:
            assert cli.main([*map(str, words), "--json"]) == 0
        return Pair(next(folder.glob("*.c")), includes, json.loads(said.getvalue()))

    return cache(make)


@pytest.fixture
def program(tmp_path):
    """Builds the statements in `body` into one translation unit with the pairs."""

    def build(pairs, body, language="c"):
        source = "".join(f'#include "{each.source}"\n' for each in pairs)
        flags = [flag for each in pairs for flag in each.flags]
        compiler, path = "cc" if language == "c" else "c++", tmp_path / "program"
        source += f"int main(void) {{ {body} return 0; }}"
        run(compiler, *WARNINGS, *flags, "-x", language, "-", "-ldl", "-o", path, input=source)
        return path

    return build


@pytest.fixture(autouse=True)
def no_environment_of_the_users(monkeypatch):
    for name in list(os.environ):
        if re.fullmatch(r"CULOAD_(?!NO_SKIPS).*|(CUDA|ROCM|HIP)_(HOME|PATH)|CONDA_PREFIX", name):
            monkeypatch.delenv(name)
