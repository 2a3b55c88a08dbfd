"""cuload.nvrtc and cuload.nvjitlink, on NVIDIA's libraries. They need no GPU."""

import re

import pytest

from python.binding import python
from support import REAL, ROOT, real_library


def test_the_newest_releases_in_depth():
    assert all(real_library(name, REAL[name][-1]) for name in ("nvrtc", "nvjitlink"))
    said = python("-m", "pytest", "-q", ROOT / "tests/python/compilers.py", cwd=ROOT).stdout
    assert re.search(r"(?m)^\d+ passed in", said), said


EVERY_RELEASE = """
import locale
from cuload import nvjitlink as j, nvrtc as n
before = locale.setlocale(locale.LC_ALL, "C.UTF-8")
def log_of(call, *arguments):
    try:
        call(*arguments)
    except (n.NvrtcError, j.NvJitLinkError) as error:
        assert error.log and error.log in str(error) and "\\0" not in error.log, repr(error)
        return error.log
assert "bad.cu(1)" in log_of(n.nvrtcCompileProgram, n.nvrtcCreateProgram("?", "bad.cu"))
program = n.nvrtcCreateProgram('extern "C" __global__ void twice(float *x) { *x *= 2; }')
n.nvrtcCompileProgram(program, ["-arch=compute_80"])
assert n.nvrtcGetProgramLog(program) == "" and 80 in n.nvrtcGetSupportedArchs()
assert "-nothing" in log_of(j.nvJitLinkCreate, ["-arch=sm_80", "-nothing"])
link, ptx = j.nvJitLinkCreate(["-arch=sm_80"]), n.nvrtcGetPTX(program).encode()
assert j.nvJitLinkGetErrorLog(link) == j.nvJitLinkGetInfoLog(link) == ""
j.nvJitLinkAddData(link, j.NVJITLINK_INPUT_PTX, memoryview(ptx + b"junk")[:-4], "twice")
j.nvJitLinkComplete(link)
assert b"twice" in j.nvJitLinkGetLinkedCubin(link)
link = j.nvJitLinkCreate(["-arch=sm_80"])
def link_nonsense():
    j.nvJitLinkAddData(link, j.NVJITLINK_INPUT_PTX, ptx + b"?", "bad")
    j.nvJitLinkComplete(link)
assert log_of(link_nonsense)
assert (locale.setlocale(locale.LC_ALL), locale.getencoding()) == (before, "UTF-8")
print(n.version(), j.version())
"""


@pytest.mark.parametrize(
    ("compiler", "linker", "expected"),
    [
        ("11.8.89", "12.0.140", "11080 12000"),
        ("12.9.86", "12.9.86", "12090 12090"),
        ("13.0.88", "13.5.79", "13000 13050"),
    ],
)
def test_each_release_compiles_links_and_gives_its_logs(compiler, linker, expected):
    env = {
        "CULOAD_NVRTC": real_library("nvrtc", compiler),
        "CULOAD_NVJITLINK": real_library("nvjitlink", linker),
    }
    assert python("-c", EVERY_RELEASE, env=env).stdout.strip() == expected
