"""Beside PyTorch, CuPy, JAX and NVIDIA's own packages on a real GPU: `make test-gpu`."""

import ctypes
import gc
import os
import re
import weakref

import numpy
import pytest

from python.binding import INSTALLED, cu, python, soon
from python.device import world
from python.device.world import COUNT, SIZE, Gate, capture, kernel_node, kernels, launch, read
from support import need, run

pytestmark = pytest.mark.skipif(not INSTALLED, reason="needs a GPU: make test-gpu")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(scope="module", autouse=True)
def started():
    world.start()


@pytest.fixture
def jnp():
    return pytest.importorskip("jax.numpy")


@pytest.fixture(params=["torch", "cupy"])
def full(request):
    """Makes an array on the library's current stream. It has its kernel, and spare memory."""
    library = pytest.importorskip(request.param)
    options = {"dtype": library.int32} | ({"device": "cuda"} if request.param == "torch" else {})
    make = lambda value: library.full((COUNT,), value, **options)  # noqa: E731
    assert len([make(1), make(1)]) == 2
    cu.cuCtxSynchronize()
    return make


def test_an_array_outlives_its_deletion_on_another_stream(full, stream, words):
    gate = Gate(stream)
    launch(kernels.add, stream, words, full(7))
    other = full(9)
    cu.cuStreamSynchronize(None)
    gate.open()
    assert (read(words), read(other)) == (7, 9)


def test_work_waits_for_the_stream_that_is_writing_its_array(full, stream, words):
    world.delay(None, 50_000)
    launch(kernels.add, stream, words, full(7))
    assert read(words) == 7


def test_an_array_in_a_node_or_a_captured_copy_is_kept(full, stream, words):
    built = cu.cuGraphCreate(0)
    cu.cuGraphAddKernelNode(built, [], kernel_node(kernels.add, words, full(20)))
    source = [full(1)]
    copy = capture(stream, lambda: cu.cuMemcpyDtoDAsync(words, source.pop(), SIZE, stream))
    others = full(9), full(9)
    for graph in (copy, built):
        cu.cuGraphLaunch(cu.cuGraphInstantiate(graph, 0), stream)
    assert (read(words), len(others)) == (21, 2)


def test_a_kernel_on_a_tensor_and_its_stream(torch):
    affine, stream = kernels.affine, torch.cuda.Stream()
    with torch.cuda.stream(stream):
        tensor = torch.arange(COUNT, dtype=torch.int32, device="cuda")
        cu.cuLaunchKernel(affine, 1, 1, 1, COUNT, 1, 1, 0, stream, (tensor, 3, 1))
        assert tensor.tolist() == list(range(1, 3 * COUNT, 3))


def test_a_launch_keeps_the_memory_of_a_tensor_that_is_given_other(torch, stream, words):
    full = lambda value: torch.full((COUNT,), value, dtype=torch.int32, device="cuda")  # noqa: E731
    tensor, _ = full(7), len([full(0) for _ in range(10)])
    gate = Gate(stream)
    launch(kernels.add, stream, words, tensor)
    tensor.data = full(8)
    others = [full(9) for _ in range(8)]
    cu.cuStreamSynchronize(None)
    gate.open()
    assert (read(words), len(others)) == (7, 8)


@pytest.mark.parametrize("device", ["cuda", "cpu"])
@pytest.mark.parametrize("move", [lambda t: t.resize_(1 << 20), lambda t: t.set_(t.clone())])
def test_a_graph_whose_tensor_has_moved_is_refused(torch, stream, words, device, move):
    tensor = torch.full((COUNT,), 7, dtype=torch.int32, device=device)
    copy = cu.cuMemcpyHtoDAsync if device == "cpu" else cu.cuMemcpyDtoDAsync
    executable = cu.cuGraphInstantiate(
        capture(stream, lambda: copy(words, tensor, SIZE, stream)), 0
    )
    cu.cuGraphLaunch(executable, stream)
    assert read(words) == 7
    move(tensor)
    with pytest.raises(ValueError, match="an array of the graph: it has been resized"):
        cu.cuGraphLaunch(executable, stream)


def test_a_graph_waits_for_an_input_that_is_filled_anew(full, stream, words):
    array = full(1)
    array += 0
    executable = cu.cuGraphInstantiate(
        capture(stream, lambda: launch(kernels.add, stream, words, array)), 0
    )
    for _ in range(2):
        world.delay(None, 20_000)
        array += 10
        cu.cuGraphLaunch(executable, stream)
        cu.cuStreamSynchronize(stream)
    assert read(words) == 11 + 21


def test_a_tensor_that_is_negated_only_in_name_is_refused(torch, words):
    with pytest.raises(ValueError, match="resolve_neg"):
        cu.cuMemcpyDtoD(words, torch.tensor([1 + 2j], device="cuda").conj().imag, 4)


def test_a_tensor_goes_once_pytorch_alone_has_waited(torch, stream):
    before, tensor = torch.cuda.memory_allocated(), torch.ones(1 << 24, device="cuda")
    launch(kernels.affine, stream, tensor, 1, 1)
    del tensor
    torch.cuda.synchronize()
    assert soon(lambda: torch.cuda.memory_allocated() <= before)


def test_uploads_from_temporary_pinned_tensors(torch, stream):
    pinned = lambda value: torch.full((COUNT,), value, dtype=torch.int32).pin_memory()  # noqa: E731
    targets = [cu.cuMemAlloc(SIZE) for _ in [pinned(0) for _ in range(4)]]
    gate = Gate(stream)
    for value, target in enumerate(targets, 1):
        cu.cuMemcpyHtoDAsync(
            target, pinned(value).numpy() if value % 2 else pinned(value), SIZE, stream
        )
    gate.open()
    assert [read(target) for target in targets] == [1, 2, 3, 4]


def test_tensors_are_released_where_their_finalizers_may_call_cuda(torch, stream, words):
    pinned = torch.ones(COUNT, dtype=torch.int32).pin_memory()
    pinned.to("cuda", non_blocking=True)
    tensor = torch.ones(COUNT, device="cuda")
    tensor.record_stream(torch.cuda.Stream())
    alive, sources = weakref.ref(tensor), [pinned.numpy()]
    del pinned
    cu.cuGraphDestroy(
        capture(stream, lambda: cu.cuMemcpyHtoDAsync(words, sources.pop(), SIZE, stream))
    )
    cu.cuLaunchHostFunc(stream, lambda tensor: tensor, tensor)
    del tensor
    assert soon(lambda: alive() is None)
    assert torch.ones(1, device="cuda").item() == 1


def test_a_graph_that_pytorch_captures_keeps_what_cuload_adds(torch, cupy):
    total, more = torch.zeros(COUNT, dtype=torch.int32, device="cuda"), cupy.full(COUNT, 7, "i4")
    alive, graph = weakref.ref(more), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        launch(kernels.add, torch.cuda.current_stream(), total, more)
    del more
    other = cupy.full(COUNT, 9, "i4")
    graph.replay()
    assert (read(total), read(other)) == (7, 9)
    del graph
    gc.collect()
    assert soon(lambda: alive() is None)


def test_every_kind_of_tensor_is_taken_or_refused(torch, stream):
    ones = torch.ones(128, device="cuda")
    for tensor in (
        torch.nn.Parameter(ones),
        ones.to(torch.float8_e4m3fn),
        ones.bfloat16(),
        ones[5],
    ):
        cu.cuMemsetD8Async(tensor, 0, tensor.nbytes, stream)
        cu.cuStreamSynchronize(stream)
        assert not tensor.float().any()
        with pytest.raises(ValueError, match=f"but the buffer has {tensor.nbytes}$"):
            cu.cuMemcpyHtoD(tensor, bytes(1024), 1024)
    launch(kernels.hold, stream, torch.ones(1, dtype=torch.int32).pin_memory(), ones[:0])
    for wrong, error in (
        (ones[::2], ValueError),
        (ones.cpu(), TypeError),
        (torch.complex(ones, ones).conj(), ValueError),
        (ones.to_sparse(), RuntimeError),
    ):
        with pytest.raises(error):
            launch(kernels.affine, stream, wrong, 1, 1)
    on_host = torch.empty(128)
    cu.cuMemcpyDtoH(on_host, ones + 7, on_host.nbytes)
    assert set(on_host.tolist()) == {7}


def test_jax_arrays_are_read_when_ready_and_never_written(jnp, stream, words):
    slow = pytest.importorskip("jax").jit(
        lambda x: (x @ x @ x @ x @ x)[0, :COUNT].astype("int32") + 7
    )
    large = jnp.zeros((8192, 8192))
    slow(large + 1).block_until_ready()
    result = slow(large)
    assert not result.is_ready()
    launch(kernels.add, stream, words, result)
    assert read(words) == 7
    pending = [slow(large)]
    graph = capture(stream, lambda: launch(kernels.add, stream, words, pending.pop()))
    cu.cuGraphLaunch(cu.cuGraphInstantiate(graph, 0), stream)
    assert read(words) == 14
    for array in (jnp.ones(COUNT), jnp.ones(COUNT, "bfloat16")):
        copied = numpy.empty(COUNT, array.dtype)
        cu.cuMemcpyDtoH(copied.view("u1"), array, array.nbytes)
        assert (copied == 1).all()
        for write in (
            cu.cuMemsetD8,
            lambda target, _, size: cu.cuMemcpyHtoD(target, bytes(size), size),
        ):
            with pytest.raises(TypeError, match="read-only"):
                write(array, 0, 4)


def test_pytorch_takes_a_stream_and_pinned_memory(torch, stream):
    pinned = cu.cuMemAllocHost(SIZE)
    tensor = torch.frombuffer(pinned, dtype=torch.int32)
    with torch.cuda.stream(torch.cuda.ExternalStream(int(stream))):
        tensor.copy_(torch.full((COUNT,), 7, device="cuda", dtype=torch.int32), non_blocking=True)
    assert (tensor.is_pinned(), read(pinned)) == (True, 7)
    with pytest.raises(BufferError):
        cu.cuMemFreeHost(pinned)
    del tensor
    cu.cuMemFreeHost(pinned)


def test_cupy_takes_a_stream_and_pinned_memory(cupy, stream):
    pinned = cu.cuMemAllocHost(SIZE)
    with cupy.cuda.Stream.from_external(stream):
        cupy.asarray(pinned).view("i4")[:] = 7
    cu.cuStreamSynchronize(stream)
    assert set(memoryview(pinned).cast("i")) == {7}
    cu.cuMemFreeHost(pinned)


def test_cuda_core_takes_a_stream_and_pinned_memory_and_gives_its_own(stream):
    core, pinned = pytest.importorskip("cuda.core"), cu.cuMemAllocHost(SIZE)
    device = core.Device()
    device.set_current()
    theirs = device.create_stream(stream)
    view = pytest.importorskip("cuda.core.utils").StridedMemoryView.from_dlpack(pinned, -1)
    assert (int(theirs.handle), view.ptr, view.shape) == (int(stream), int(pinned), (SIZE,))
    buffer, event = device.allocate(SIZE, stream=theirs), theirs.record()
    cu.cuEventSynchronize(event)
    cu.cuMemsetD32Async(buffer, 7, COUNT, theirs)
    assert read(buffer) == 7
    assert cu.CUcontext(device.context) == cu.cuCtxGetCurrent()


def test_the_handles_of_other_libraries_are_taken(torch, cupy):
    driver = pytest.importorskip("cuda.bindings.driver")
    (_, pointer), (_, event), (_, stream) = (
        driver.cuMemAlloc(SIZE),
        driver.cuEventCreate(0),
        driver.cuStreamCreate(0),
    )
    cu.cuMemsetD32Async(pointer, 3, COUNT, stream)
    launch(kernels.add, stream, pointer, cupy.full(COUNT, 4, "i4").data)
    recorded = torch.cuda.Event()
    recorded.record()
    for each in (event, recorded, cupy.cuda.Event()):
        cu.cuEventRecord(each, stream)
        cu.cuEventSynchronize(each)
    assert read(pointer) == 7
    cu.cuMemFree(pointer)
    cu.cuStreamDestroy(stream)


SCALARS = """
#include <cuda_fp16.h>
#include <cuda_bf16.h>
#define BODY { out[0] = f; out[1] = i; out[2] = h; out[3] = b; out[4] = c.x; out[5] = c.y; }
extern "C" __global__ void plain(float *out, float f, int i, __half h, __nv_bfloat16 b, float2 c)
BODY
template <class T> __global__ void generic(T *out, T f, int i, __half h, __nv_bfloat16 b, float2 c)
BODY
template __global__ void generic(float *, float, int, __half, __nv_bfloat16, float2);
"""


def test_numbers_are_right_or_refused_in_every_kind_of_image(stream, tmp_path):
    (tmp_path / "k.cu").write_text(SCALARS)
    for form in ("ptx", "cubin", "fatbin"):
        run(
            need("nvcc", "install the CUDA toolkit"),
            "-arch=native",
            f"-{form}",
            "k.cu",
            cwd=tmp_path,
        )
    images = [(tmp_path / f"k.{form}").read_bytes() for form in ("ptx", "cubin", "fatbin")]
    generic, state = re.search(rb"_Z7generic\w+", images[0])[0], cu.cuLinkCreate([], [])
    cu.cuLinkAddData(state, cu.CU_JIT_INPUT_PTX, images[0], len(images[0]), None, [], [])
    out = numpy.frombuffer(cu.cuMemAllocHost(24), "f4")

    def check(function, whole=1024 / 2):
        out[:] = 0
        launch(function, stream, out, 2, whole, 2, numpy.float16(1.5), 1 + 2j)
        cu.cuStreamSynchronize(stream)
        assert out.tolist() == [2, 512, 2, 1.5, 1, 2]

    for image in (*images, cu.cuLinkComplete(state)):
        module, library = cu.cuModuleLoadData(image), cu.cuLibraryLoadData(image, [], [], [], [])
        check(cu.cuModuleGetFunction(module, generic))
        check(cu.cuLibraryGetKernel(library, generic), numpy.prod((2, 256)))
        kernel = cu.cuLibraryGetKernel(library, "plain")
        with pytest.raises(TypeError, match="not known"):
            check(kernel)
        kernel.argtypes = [
            "float *",
            ctypes.c_float,
            numpy.int32,
            "__half",
            "__nv_bfloat16",
            "float2",
        ]
        for function in (kernel, cu.cuKernelGetFunction(kernel), cu.CUfunction(int(kernel))):
            check(function)
            with pytest.raises(OverflowError):
                check(function, 3e9)


# Adds a row of words, which the tensor memory accelerator fetches.
MAPPED = r"""
#include <cuda.h>
extern "C" __global__ void add_mapped(unsigned *words, const __grid_constant__ CUtensorMap map) {
    __shared__ alignas(128) unsigned row[64];
    __shared__ alignas(8) unsigned long long barrier;
    unsigned to = __cvta_generic_to_shared(row), done = __cvta_generic_to_shared(&barrier);
    if (threadIdx.x == 0)
        asm volatile(
            "{ .reg .pred arrived; mbarrier.init.shared.b64 [%1], 1; fence.proxy.async;"
            "mbarrier.arrive.expect_tx.shared.b64 _, [%1], 256;"
            "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes"
            " [%0], [%2, {%3}], [%1];"
            "again: mbarrier.try_wait.parity.shared.b64 arrived, [%1], 0; @!arrived bra again; }"
            :: "r"(to), "r"(done), "l"(&map), "r"(0) : "memory");
    __syncthreads();
    words[threadIdx.x] += row[threadIdx.x];
}
"""


def test_a_tensor_map_keeps_and_waits_for_its_array(full, stream, words, tmp_path):
    if cu.cuDeviceComputeCapability(0) < (9, 0):
        pytest.skip("needs a GPU with tensor maps")
    (tmp_path / "k.cu").write_text(MAPPED)
    run(need("nvcc", "install the CUDA toolkit"), "-arch=native", "-cubin", "k.cu", cwd=tmp_path)
    add = cu.cuModuleGetFunction(cu.cuModuleLoad(tmp_path / "k.cubin"), "add_mapped")

    def mapped(array, count=COUNT):
        kind = cu.CU_TENSOR_MAP_DATA_TYPE_UINT32
        return cu.cuTensorMapEncodeTiled(kind, array, [count], [], [COUNT], [1], 0, 0, 0, 0)

    with pytest.raises(ValueError, match="needs 260 bytes, but the buffer has 256"):
        mapped(full(0), COUNT + 1)
    launch(add, stream, words, mapped(full(0)))
    world.delay(None, 50_000)
    gate = Gate(stream)
    launch(add, stream, words, mapped(full(7)))
    others = [full(9)]
    gate.open()
    assert read(words) == 7
    graph = cu.cuGraphCreate(0)
    node = cu.cuGraphAddKernelNode(graph, [], kernel_node(add, words, mapped(full(20))))
    cu.cuGraphKernelNodeSetParams(node, cu.cuGraphKernelNodeGetParams(node))
    others += [full(9) for _ in range(4)]
    cu.cuGraphLaunch(cu.cuGraphInstantiate(graph, 0), stream)
    assert read(words) == 27


def test_a_stream_is_not_sent_to_another_process(stream):
    with pytest.raises(TypeError, match="another process"):
        pytest.importorskip("multiprocessing").get_context("spawn").Process(
            target=print, args=[stream]
        ).start()


@pytest.mark.usefixtures("torch", "cupy")
def test_random_work_agrees_with_a_model():
    said = python("-m", "python.device.random_work", 1, 100_000, "peers", driver=None).stdout
    print(said)
    assert said.startswith("100000 steps")
