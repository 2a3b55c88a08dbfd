"""The end of a context on a real GPU, each in a process of its own: `make test-gpu`."""

import pytest

from python.binding import INSTALLED, python

pytestmark = pytest.mark.skipif(not INSTALLED, reason="needs a GPU: make test-gpu")


def test_pinned_memory_never_outlives_its_context():
    script = """
import cuload as cu
cu.cuInit(0)
for end in (cu.cuCtxDestroy, lambda _: cu.cuDevicePrimaryCtxRelease(0)):
    made = end is cu.cuCtxDestroy
    context = cu.cuCtxCreate_v2(0, 0) if made else cu.cuDevicePrimaryCtxRetain(0)
    cu.cuCtxSetCurrent(context)
    memories = cu.cuMemAllocHost(16), cu.cuMemHostAlloc(16, cu.CU_MEMHOSTALLOC_PORTABLE)
    end(context)
    print(*("freed" in repr(each) for each in memories))
cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))
pinned = cu.cuMemAllocHost(16)
with memoryview(pinned) as view:
    cu.cuDevicePrimaryCtxRelease(0)
    view[0] = 7
    print(view[0], cu.cuDevicePrimaryCtxGetState(0)[1])
cu.cuMemFreeHost(pinned)
print(cu.cuDevicePrimaryCtxGetState(0)[1])
"""
    assert python("-c", script, driver=None).stdout == "True True\nTrue True\n7 1\n0\n"


def test_detaching_ends_pinned_memory_only_with_the_last_reference():
    script = """
import cuload as cu
cu.cuInit(0)
context = cu.cuCtxCreate_v2(0, 0)
pinned, stream = cu.cuMemAllocHost(16), cu.cuStreamCreate(0)
with memoryview(pinned) as view:
    cu.cuCtxDetach(cu.cuCtxAttach(0))
    view[0] = 7
    try:
        cu.cuCtxDetach(context)
    except BufferError:
        print(view[0])
cu.cuMemcpyHtoDAsync(cu.cuMemAlloc(16), bytearray(16), 16, stream)
cu.cuCtxDetach(context)
print("freed" in repr(pinned))
"""
    assert python("-c", script, driver=None).stdout == "7\nTrue\n"


def test_a_green_context_that_has_the_last_reference_leaves_pinned_memory_in_use():
    script = """
import cuload as cu
cu.cuInit(0)
whole = cu.cuDeviceGetDevResource(0, cu.CU_DEV_RESOURCE_TYPE_SM)
green = cu.cuGreenCtxCreate(cu.cuDevResourceGenerateDesc([whole]), 0, 1)
cu.cuCtxSetCurrent(cu.cuCtxFromGreenCtx(green))
pinned, stream = cu.cuMemAllocHost(16), cu.cuGreenCtxStreamCreate(green, 1, 0)
cu.cuMemcpyHtoDAsync(cu.cuMemAlloc(16), bytearray(16), 16, stream)
cu.cuStreamDestroy(stream)
with memoryview(pinned) as view:
    cu.cuGreenCtxDestroy(green)
    view[0] = 7
    print(view[0], cu.cuDevicePrimaryCtxGetState(0)[1])
"""
    assert python("-c", script, driver=None).stdout == "7 1\n"
