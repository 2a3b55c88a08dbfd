"""cuload.compile and the causes of errors, on a real GPU: `make test-gpu`."""

import gc
import os
import threading
import weakref

import numpy
import pytest

from python.binding import INSTALLED, cu, python, soon
from python.device import world
from python.device.test_causes import REJECTED, explanation
from support import ROOT, need, run

pytestmark = pytest.mark.skipif(not INSTALLED, reason="needs a GPU: make test-gpu")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
extern "C" __global__ void saxpy(float *y, const float *x, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}
namespace math {
template <class T> __global__ void scale(T *y, const T *x, T a) {
    y[threadIdx.x] = a * x[threadIdx.x];
}
}
__global__ void __launch_bounds__(64) shape(unsigned *sizes) {
    unsigned shared;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared));
    unsigned all[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z, shared};
    for (int i = 0; i < 7; i++) sizes[i] = all[i];
}
"""
TYPES = {"__half": "float16", "__nv_bfloat16": "bfloat16", "double": "float64", "long": "int64"}


@pytest.fixture(scope="module")
def module():
    world.start()
    return cu.compile(SOURCE, instantiations=[f"math::scale<{each}>" for each in TYPES])


@pytest.mark.parametrize(("in_cpp", "name"), TYPES.items())
def test_numbers_and_tensors_of_each_type(module, torch, in_cpp, name):
    scale, x = module[f"math::scale<{in_cpp}>"], torch.arange(8, device="cuda")
    x = x.to(getattr(torch, name))
    y = torch.empty_like(x)
    scale(1, 8, y, x, 3)
    assert y.tolist() == [3 * i for i in range(8)]
    with pytest.raises(TypeError, match=f"expected an array of {name}, not of float32"):
        scale(1, 8, y, x.float(), 3)


def test_the_shape_arrives(module, cupy):
    sizes = cupy.zeros(7, "u4")
    module["shape"]((2, 3, 4), (5, 6), sizes, shared=50_000)
    assert sizes.tolist() == [2, 3, 4, 5, 6, 1, 50_000]
    assert "has 128 threads, but this kernel" in explanation(module["shape"], 1, 128, sizes)


def test_arrays_that_would_give_a_wrong_result(module, torch, cupy):
    saxpy, good = module["saxpy"], torch.ones(8, device="cuda")
    for wrong, said in (
        (cupy.ones(8), "not of float64"),
        (cupy.ones(16, "f4")[::2], "not C-contiguous"),
        (torch.ones(16, device="cuda")[::2], "not C-contiguous"),
        (torch.ones(8), "on the host"),
        (numpy.ones(8, "f4"), "on the host"),
        (torch.ones(8, dtype=torch.int32).pin_memory(), "not of int32"),
        (numpy.frombuffer(cu.cuMemAllocHost(64), "f8"), "not of float64"),
    ):
        with pytest.raises((TypeError, ValueError), match=said):
            saxpy(1, 8, good, wrong, 2, 8)
    saxpy(1, 8, good, torch.ones(8).pin_memory(), 2, 8)
    assert good.tolist() == [3] * 8


def test_a_tensor_that_has_changed_since_its_last_launch(module, torch):
    def familiar():
        x = torch.ones(2, 4, device="cuda")
        for _ in range(200):
            saxpy(1, 8, y, x, 0, 8)
        return x

    saxpy, y = module["saxpy"], torch.zeros(8, device="cuda")
    saxpy(1, 8, y, familiar().set_(torch.full((8,), 3.0, device="cuda")), 1, 8)
    assert y.tolist() == [3] * 8
    with pytest.raises(ValueError, match="not C-contiguous"):
        saxpy(1, 8, y, familiar().t_(), 1, 8)
    with pytest.raises(TypeError, match="not of float32"):
        module["math::scale<double>"](1, 4, y.double(), familiar(), 1)
    x = familiar()
    x.data = x.view(torch.int32)
    with pytest.raises(TypeError, match="not of int32"):
        saxpy(1, 8, y, x, 1, 8)
    x = familiar()
    torch.cuda.synchronize()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        x.fill_(1)
        world.delay(side, 50_000)
        x.fill_(4)
        saxpy(1, 8, y, x, 1, 8, stream=0)
    assert y.tolist() == [7] * 8
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        saxpy(1, 8, y, x, 1, 8)
    graph.replay()
    assert y.tolist() == [11] * 8


def test_jax_gives_inputs_only(module, torch):
    jnp = pytest.importorskip("jax.numpy")
    with torch.cuda.stream(torch.cuda.Stream()):
        y = torch.zeros(8, dtype=torch.bfloat16, device="cuda")
        module["math::scale<__nv_bfloat16>"](1, 8, y, jnp.arange(8, dtype="bfloat16"), 2)
        assert y.tolist() == [2 * i for i in range(8)]
    with pytest.raises(TypeError, match="read-only"):
        module["saxpy"](1, 8, jnp.ones(8), jnp.ones(8), 2, 8)


def test_two_libraries_on_two_streams(module, torch, cupy):
    saxpy, y = module["saxpy"], torch.ones(8, device="cuda")
    with cupy.cuda.Stream(non_blocking=True) as side:
        x = cupy.zeros(8, "f4")
        x.fill(1)
        world.delay(side, 50_000)
        x.fill(5)
        saxpy(1, 8, y, x, 2, 8)
        assert y.tolist() == [11] * 8


def test_a_graph_of_pytorchs_keeps_the_module(module, torch):
    own = cu.compile(SOURCE)
    alive, graph = weakref.ref(own), torch.cuda.CUDAGraph()
    y, x = torch.zeros(8, device="cuda"), torch.ones(8, device="cuda")
    saxpy = own["saxpy"]
    with torch.cuda.graph(graph):
        saxpy(1, 8, y, x + 1, 3, 8)
    del own, saxpy
    gc.collect()
    assert y.tolist() == [0] * 8
    graph.replay()
    graph.replay()
    assert y.tolist() == [12] * 8
    del graph
    assert soon(lambda: alive() is None)


def test_a_new_thread_and_another_context(module, torch):
    saxpy, y = module["saxpy"], torch.ones(8, device="cuda")
    thread = threading.Thread(target=saxpy, args=(1, 8, y, y, 2, 8))
    thread.start()
    thread.join()
    assert y.tolist() == [3] * 8
    context = cu.cuCtxCreate_v2(0, 0)
    try:
        with pytest.raises(ValueError, match="another context"):
            saxpy(1, 8, y, y, 2, 8)
        own = cu.compile(SOURCE)["saxpy"]
        own(1, 8, y, y, 2, 8)
    finally:
        cu.cuCtxPopCurrent()
    assert y.tolist() == [9] * 8
    cu.cuCtxDestroy(context)
    with pytest.raises(ValueError, match="destroyed"):
        own(1, 8, y, y, 2, 8)


def test_a_kernel_after_a_fork():
    script = """
import os, cuload as cu
idle = cu.compile("__global__ void idle() {}")["idle"]
if os.fork() == 0:
    try: idle(1, 1)
    except cu.CudaError as error: print(error.explanation, flush=True)
    os._exit(0)
os.wait()
"""
    assert "this process is a fork" in python("-c", script, driver=None).stdout


def test_modules_do_not_pile_up(module):
    source = "__device__ char large[64 << 20]; __global__ void use() { large[0] = 1; }"
    before = cu.cuMemGetInfo()[0]
    for _ in range(8):
        cu.compile(source)["use"](1, 1)
    assert before - cu.cuMemGetInfo()[0] < 128 << 20


def test_the_opening_of_the_manual(cupy):
    script = f"""
import cupy
SOURCE, GRID, BLOCK = {SOURCE!r}, 1, 4
y, x = cupy.ones(4, "f4"), cupy.ones(4, "f4")
import cuload as cu

saxpy = cu.compile(SOURCE)["saxpy"]
saxpy(GRID, BLOCK, y, x, 2, len(x))
print(y.tolist())
"""
    assert python("-c", script, driver=None).stdout == "[3.0, 3.0, 3.0, 3.0]\n"


def test_the_example(torch, cupy):
    pytest.importorskip("jax")
    said = python(ROOT / "examples/saxpy.py", driver=None).stdout
    for each in ("the driver", "PyTorch", "CuPy", "JAX"):
        assert f"results with {each}" in said
    assert " draws " in said


# What the simulator does not have


def use_library(load, source):
    library = load(source, [], [], [], [])
    cu.cuKernelGetFunction(cu.cuLibraryGetKernel(library, "broken"))


def test_a_library_that_is_rejected_carries_the_log(module, tmp_path):
    (tmp_path / "a.ptx").write_text(REJECTED)
    assert "bogus" in explanation(use_library, cu.cuLibraryLoadData, REJECTED)
    assert "bogus" in explanation(use_library, cu.cuLibraryLoadFromFile, tmp_path / "a.ptx")


def test_a_fat_binary_that_is_rejected_carries_the_log(module, tmp_path):
    (tmp_path / "a.ptx").write_text(REJECTED)
    image = f"--image3=kind=ptx,sm=75,file={tmp_path / 'a.ptx'}"
    run(need("fatbinary", "install the CUDA toolkit"), f"--create={tmp_path / 'a.fatbin'}", image)
    binary = (tmp_path / "a.fatbin").read_bytes()
    assert "bogus" in explanation(cu.cuModuleLoadFatBinary, binary)
    assert "bogus" in explanation(cu.cuModuleLoad, tmp_path / "a.fatbin")
    assert "bogus" in explanation(use_library, cu.cuLibraryLoadData, binary)


def test_a_link_that_fails_carries_the_log(module):
    ptx = REJECTED.replace("bogus.u32 1", "call absent").replace(
        ".vis", ".extern .func absent();\n.vis"
    )
    linker = cu.cuLinkCreate([], [])
    cu.cuLinkAddData(linker, cu.CU_JIT_INPUT_PTX, ptx, len(ptx), "a", [], [])
    assert "absent" in explanation(cu.cuLinkComplete, linker)
    assert "absent" in explanation(cu.cuModuleLoadData, ptx)
    assert "99.9" in explanation(cu.cuModuleLoadData, REJECTED.replace("6.3", "99.9"))


def test_every_way_to_launch_says_what_does_not_fit(module, words):
    affine, arguments = world.kernels.affine, (words, 1, 1)
    shape = world.ONE_BLOCK | {"blockDimY": 32}
    node = cu.CUDA_KERNEL_NODE_PARAMS(func=affine, kernelParams=arguments, **shape)
    kernel = cu.cuLibraryGetKernel(cu.cuLibraryLoadData(world.PTX, [], [], [], []), "affine")
    for call in (
        (cu.cuLaunchKernelEx, cu.CUlaunchConfig(**shape), affine, arguments),
        (cu.cuLaunchCooperativeKernel, affine, *shape.values(), 0, None, arguments),
        (cu.cuGraphAddKernelNode, cu.cuGraphCreate(0), [], node),
        (cu.cuLaunchKernel, kernel, *shape.values(), 0, None, arguments),
    ):
        assert "the block has 2048 threads" in explanation(*call)


def test_a_copy_beyond_an_allocation_is_explained(module):
    with cu.cuMemAlloc(16) as small:
        said = explanation(cu.cuMemcpyHtoD, small, bytes(64))
    assert said == "dstDevice: needs 64 bytes, but its allocation ends after 16"


@pytest.mark.parametrize("header", ["cooperative_groups.h", "mma.h", "cuda/std/cstdint"])
def test_headers_beyond_the_runtimes_wheel_are_found(header):
    assert "only" in cu.compile(f"#include <{header}>\n__global__ void only() {{}}")
