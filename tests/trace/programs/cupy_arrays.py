"""Uses a compiled kernel, streams, a graph, a memory pool, a texture and the maths libraries."""

import hashlib

import cupy as cp
import numpy as np
from cupy.cuda import runtime, texture

SOURCE = """extern "C" __global__ void doubled(cudaTextureObject_t image, float *out) {
    out[blockIdx.x * 64 + threadIdx.x] = 2 * tex2D<float>(image, threadIdx.x, blockIdx.x);
}"""

cp.cuda.set_allocator(cp.cuda.MemoryAsyncPool().malloc)
host = np.random.default_rng(0).random((64, 64), dtype=np.float32)
channel = texture.ChannelFormatDescriptor(32, 0, 0, 0, runtime.cudaChannelFormatKindFloat)
array = texture.CUDAarray(channel, 64, 64)
array.copy_from(host)
image = texture.TextureObject(
    texture.ResourceDescriptor(runtime.cudaResourceTypeArray, cuArr=array),
    texture.TextureDescriptor(readMode=runtime.cudaReadModeElementType),
)
matrix = cp.empty((64, 64), cp.float32)
cp.RawKernel(SOURCE, "doubled")((64,), (64,), (image, matrix))
np.testing.assert_array_equal(matrix.get(), 2 * host)

with cp.cuda.Stream(non_blocking=True) as stream:
    matrix += 1
    stream.begin_capture()
    matrix += 1
    stream.end_capture().launch()
    stream.record().synchronize()
np.testing.assert_allclose(matrix.get(), 2 * host + 2, rtol=1e-6)

results = matrix @ matrix, cp.fft.fft2(matrix), cp.linalg.inv(matrix), cp.sort(matrix.ravel())
print(hashlib.sha256(b"".join(result.get().tobytes() for result in results)).hexdigest())
