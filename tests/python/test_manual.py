"""The programs that open the README and docs/python.md, with the real NVRTC and a fake driver."""

import functools
import struct
import sys
from types import SimpleNamespace

import pytest

from python.binding import DeviceArray, cu
from support import fenced, real_library

ADDRESS = 0x7000


def ones(count, device):
    return DeviceArray(ADDRESS, shape=(count,))


@pytest.mark.parametrize(
    ("page", "arguments"),
    [
        ("README.md", struct.pack("<Qf", ADDRESS, 2)),
        ("docs/python.md", struct.pack("<QQfi", ADDRESS, ADDRESS, 2, 1000)),
    ],
    ids=["readme", "python"],
)
def test_opening_program_launches_its_kernel(page, arguments, fake, monkeypatch):
    from cuload import nvrtc

    nvrtc.load(real_library("nvrtc", "11.8.89"))
    # The fake reads only PTX, and PyTorch is not among the tests' tools.
    monkeypatch.setattr(cu, "compile", functools.partial(cu.compile, options=["-arch=compute_75"]))
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(ones=ones))
    exec(fenced(page, "python")[0], {})
    assert fake.seen() == arguments
