"""Captures a copy, a kernel and a copy back into a graph, launches it and verifies the numbers."""

import array
import sys

import cuload as cu

COUNT = 256
SQUARE = """
.version 6.3
.target sm_50
.address_size 64
.visible .entry square(.param .u64 values) {
    .reg .u32 index, value;
    .reg .u64 element;
    ld.param.u64 element, [values];
    mov.u32 index, %tid.x;
    mad.wide.u32 element, index, 4, element;
    ld.u32 value, [element];
    mul.lo.u32 value, value, value;
    st.u32 [element], value;
    ret;
}
"""

try:
    cu.cuInit(0)
except cu.CudaError as error:
    print(f"No GPU: {error}")
    sys.exit()

device = cu.cuDeviceGet(0)
cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(device))
square = cu.cuModuleGetFunction(cu.cuModuleLoadData(SQUARE), "square")
pinned = cu.cuMemAllocHost(4 * COUNT)
on_device = cu.cuMemAlloc(len(pinned))
stream = cu.cuStreamCreate(cu.CU_STREAM_NON_BLOCKING)

cu.cuStreamBeginCapture(stream, cu.CU_STREAM_CAPTURE_MODE_GLOBAL)
cu.cuMemcpyHtoDAsync(on_device, pinned, len(pinned), stream)
cu.cuLaunchKernel(square, 1, 1, 1, COUNT, 1, 1, 0, stream, (on_device,))
cu.cuMemcpyDtoHAsync(pinned, on_device, len(pinned), stream)
graph = cu.cuStreamEndCapture(stream)
executable = cu.cuGraphInstantiate(graph, 0)

# Capture ran nothing: the graph reads its input when it is launched.
with memoryview(pinned).cast("I") as values:
    values[:] = array.array("I", range(COUNT))
    cu.cuGraphLaunch(executable, stream)
    cu.cuStreamSynchronize(stream)
    if values.tolist() != [i * i for i in range(COUNT)]:
        sys.exit(f"The squares came out as {values.tolist()}")
print(f"Verified {COUNT} squares from a captured graph on {cu.cuDeviceGetName(device)}")

cu.cuGraphExecDestroy(executable)
cu.cuGraphDestroy(graph)
cu.cuStreamDestroy(stream)
cu.cuMemFree(on_device)
cu.cuMemFreeHost(pinned)
cu.cuDevicePrimaryCtxRelease(device)
