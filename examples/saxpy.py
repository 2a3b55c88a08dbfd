"""Compiles a kernel, runs it on the arrays of PyTorch, CuPy and JAX, and reads the GPU's power."""

import array
import importlib
import importlib.util
import sys
import uuid
from typing import Any

import cuload as cu
from cuload import nvml, nvrtc

SOURCE = """
__global__ void saxpy(float *y, const float *x, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
"""
COUNT, BLOCK = 1000, 256
GRID = (COUNT + BLOCK - 1) // BLOCK

try:
    saxpy = cu.compile(SOURCE)["saxpy"]
except cu.CudaError as error:
    print(f"No GPU: {error}")
    sys.exit()
except nvrtc.NvrtcError as error:
    print(f"No compiler: {error}")
    sys.exit()


def verify(library: str, y: Any) -> None:
    if y.tolist() != [1 + 2 * i for i in range(COUNT)]:
        sys.exit(f"With {library}, the results came out as {y.tolist()}")
    print(f"Verified {COUNT} results with {library}")


def installed(name: str) -> Any:
    return importlib.util.find_spec(name) and importlib.import_module(name)


def run_into_own_memory(library: str, x: Any) -> None:
    y, on_device = array.array("f", [1] * COUNT), cu.cuMemAlloc(4 * COUNT)
    cu.cuMemcpyHtoD(on_device, y, 4 * COUNT)
    saxpy(GRID, BLOCK, on_device, x, 2, COUNT)
    cu.cuMemcpyDtoH(y, on_device, 4 * COUNT)
    cu.cuMemFree(on_device)
    verify(library, y)


x = cu.cuMemAlloc(4 * COUNT)
cu.cuMemcpyHtoD(x, array.array("f", range(COUNT)), 4 * COUNT)
run_into_own_memory("the driver's memory", x)
cu.cuMemFree(x)

if (torch := installed("torch")) and torch.cuda.is_available():
    y, x = torch.ones(COUNT, device="cuda"), torch.arange(COUNT, device="cuda").float()
    saxpy(GRID, BLOCK, y, x, 2, len(x))
    verify("PyTorch", y)

if cupy := installed("cupy"):
    y, x = cupy.ones(COUNT, "float32"), cupy.arange(COUNT, dtype="float32")
    saxpy(GRID, BLOCK, y, x, 2, len(x))
    verify("CuPy", y)

# JAX's arrays are read-only, so they serve as inputs.
if (jax := installed("jax")) and jax.default_backend() == "gpu":
    run_into_own_memory("JAX", jax.numpy.arange(COUNT, dtype="float32"))

# NVML's index is not CUDA's ordinal.
device = cu.cuCtxGetDevice()
try:
    nvml.nvmlInit()
    same = nvml.nvmlDeviceGetHandleByUUID(
        f"GPU-{uuid.UUID(bytes=bytes(cu.cuDeviceGetUuid(device)))}"
    )
    print(f"{cu.cuDeviceGetName(device)} draws {nvml.nvmlDeviceGetPowerUsage(same) / 1000:.0f} W")
    nvml.nvmlShutdown()
except nvml.NvmlError as error:
    print(f"No power reading: {error}")
