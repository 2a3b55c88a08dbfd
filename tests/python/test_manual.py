"""The launches in the README and docs/python.md, with the real NVRTC and a fake driver."""

import functools
import struct
import sys
from types import SimpleNamespace

import pytest

from python.binding import DeviceArray, cu, kernel
from support import fenced, real_library

ADDRESS, COUNT = 0x7000, 256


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


def test_launch_with_an_attribute(fake):
    square, on_device, stream = kernel("u64"), cu.CUdeviceptr(ADDRESS), cu.cuStreamCreate(0)
    priority = cu.CUlaunchAttribute(id=cu.CU_LAUNCH_ATTRIBUTE_PRIORITY, value={"priority": -1})
    config = cu.CUlaunchConfig(gridDimX=1, gridDimY=1, gridDimZ=1, hStream=stream, attrs=[priority])
    config.blockDimX, config.blockDimY, config.blockDimZ = COUNT, 1, 1
    cu.cuLaunchKernelEx(config, square, (on_device,))
    assert fake.seen() == bytes(priority) + struct.pack("Q", ADDRESS)
