"""The installed wheel on a real GPU: `make test-gpu`."""

import array
import gc
import random
import re
import time
import weakref

import pytest

from python.binding import INSTALLED, Runs, cu, python, soon
from python.device.world import copy_node
from support import ROOT, need, run

pytestmark = pytest.mark.skipif(not INSTALLED, reason="needs a GPU: make test-gpu")
PTX = (ROOT / "tests/gpu/kernels.ptx").read_text()
COUNT, SIZE = 64, 256
ONE_BLOCK = {f"{level}Dim{axis}": 1 for level in ("grid", "block") for axis in "XYZ"}
ONE_BLOCK["blockDimX"] = COUNT


@pytest.fixture(scope="module", autouse=True)
def context():
    cu.cuInit(0)
    cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(cu.cuDeviceGet(0)))
    return cu.cuCtxGetCurrent()


@pytest.fixture
def affine():
    """words[i] = words[i] * times + plus"""
    return cu.cuModuleGetFunction(cu.cuModuleLoadData(PTX), "affine")


@pytest.fixture
def stream():
    return cu.cuStreamCreate(0)


@pytest.fixture
def words():
    pointer = cu.cuMemAlloc(SIZE)
    cu.cuMemcpyHtoD(pointer, array.array("I", range(COUNT)), SIZE)
    return pointer


def read(pointer):
    values = array.array("I", bytes(SIZE))
    cu.cuMemcpyDtoH(values, pointer, SIZE)
    return list(values)


def line(times, plus):
    return [i * times + plus for i in range(COUNT)]


def run_graph(executable, stream):
    cu.cuGraphLaunch(executable, stream)
    cu.cuStreamSynchronize(stream)


def test_the_captured_graph_example():
    assert python(ROOT / "examples/graph.py", driver=None).stdout.startswith("Verified 256 squares")


def test_a_graph_built_node_by_node(context, affine, stream, words):
    source, target, runs = array.array("I", range(COUNT)), cu.cuMemAllocHost(SIZE), []
    host, device = cu.CU_MEMORYTYPE_HOST, cu.CU_MEMORYTYPE_DEVICE
    extent = {"WidthInBytes": SIZE, "Height": 1, "Depth": 1}
    copy_in = cu.CUDA_MEMCPY3D(srcMemoryType=host, srcHost=source, **extent)
    copy_in.dstMemoryType, copy_in.dstDevice = device, words
    copy_out = cu.CUDA_MEMCPY3D(dstMemoryType=host, dstHost=target, **extent)
    copy_out.srcMemoryType, copy_out.srcDevice = device, words

    graph = cu.cuGraphCreate(0)
    first = cu.cuGraphAddMemcpyNode(graph, [], copy_in, context)
    step = cu.CUDA_KERNEL_NODE_PARAMS(func=affine, kernelParams=(words, 3, 1), **ONE_BLOCK)
    second = cu.cuGraphAddKernelNode(graph, [first], step)
    third = cu.cuGraphAddMemcpyNode(graph, [second], copy_out, context)
    tell = cu.CUgraphNodeParams(type=cu.CU_GRAPH_NODE_TYPE_HOST)
    tell.host = {"fn": lambda _: runs.append(memoryview(target).cast("I").tolist())}
    fourth = cu.cuGraphAddNode(graph, [third], None, tell)
    assert set(cu.cuGraphGetNodes(graph)) == {first, second, third, fourth}
    assert [len(each) for each in cu.cuGraphGetEdges(graph)] == [3, 3, 3]
    assert cu.cuGraphNodeGetDependencies(first) == ([], [])
    assert cu.cuGraphMemcpyNodeGetParams(first).srcHost is source

    executable = cu.cuGraphInstantiate(graph, 0)
    run_graph(executable, stream)
    step = cu.cuGraphKernelNodeGetParams(second)
    step.kernelParams = (*step.kernelParams[:2], 5)
    cu.cuGraphExecKernelNodeSetParams(executable, second, step)
    run_graph(executable, stream)
    assert runs == [line(3, 1), line(3, 5)]


def test_arguments_are_checked_however_the_kernel_was_found(stream, words):
    module, library = cu.cuModuleLoadData(PTX), cu.cuLibraryLoadData(PTX, [], [], [], [])
    listed = cu.cuModuleEnumerateFunctions(cu.cuModuleGetFunctionCount(module), module)
    kernel = cu.cuLibraryGetKernel(library, "affine")
    found = [function for function in listed if cu.cuFuncGetName(function) == "affine"]
    found += [kernel, cu.CUfunction(int(kernel)), cu.cuKernelGetFunction(kernel)]
    for function in found:
        for wrong in ((words, 1), (words, 1, bytes(8))):
            with pytest.raises(TypeError, match=r"takes 3 arguments|has 8 bytes"):
                cu.cuLaunchKernel(function, 1, 1, 1, COUNT, 1, 1, 0, stream, wrong)
        cu.cuLaunchKernel(function, 1, 1, 1, COUNT, 1, 1, 0, stream, (words, 1, 1))
    cu.cuLaunchKernel(cu.cuLibraryGetKernel(library, "count"), 1, 1, 1, 1, 1, 1, 0, stream)
    assert read(words) == line(1, 4)


SCALE = """
extern "C" __global__ void scale(float *x, float by, int n) { x[threadIdx.x] *= by * n; }
template <class T> __global__ void generic(T by, T *x, int n) { x[threadIdx.x] *= by * n; }
template __global__ void generic(float, float *, int);
"""


def test_numbers_go_by_the_types_that_nvcc_declares(stream, tmp_path):
    (tmp_path / "k.cu").write_text(SCALE)
    nvcc = need("nvcc", "install the CUDA toolkit")
    for form in ("ptx", "cubin"):
        run(nvcc, "-arch=native", f"-{form}", "k.cu", cwd=tmp_path)
    values, generic = array.array("f", [1] * COUNT), "_Z7genericIfEvT_PS0_i"
    x = cu.cuMemAlloc(SIZE)
    cu.cuMemcpyHtoD(x, values, SIZE)
    module = cu.cuModuleLoadData((tmp_path / "k.ptx").read_text())
    kernel = cu.cuLibraryGetKernel(cu.cuLibraryLoadFromFile(tmp_path / "k.ptx", *[[]] * 4), "scale")
    for function, arguments in (
        (cu.cuModuleGetFunction(module, "scale"), (x, 2)),
        (kernel, (x, 2)),
        (cu.CUfunction(int(kernel)), (x, 2)),
        (cu.cuKernelGetFunction(kernel), (x, 2)),
        (cu.cuModuleGetFunction(cu.cuModuleLoad(tmp_path / "k.cubin"), generic), (2, x)),
    ):
        cu.cuLaunchKernel(function, 1, 1, 1, COUNT, 1, 1, 0, stream, (*arguments, 3))
        with pytest.raises(TypeError, match="element 2: expected an integer"):
            cu.cuLaunchKernel(function, 1, 1, 1, COUNT, 1, 1, 0, stream, (*arguments, 3.5))
    cu.cuMemcpyDtoH(values, x, SIZE)
    assert list(values) == [6**5] * COUNT


def test_a_file_of_ptx_may_begin_with_a_byte_order_mark(tmp_path):
    file = tmp_path / "k.ptx"
    file.write_text(PTX, "utf-8-sig")
    with cu.cuLinkCreate([], []) as link:
        cu.cuLinkAddFile(link, cu.CU_JIT_INPUT_PTX, file, [], [])
    assert cu.cuModuleGetFunction(cu.cuModuleLoad(file), "affine")
    library = cu.cuLibraryLoadFromFile(file, *[[]] * 4)
    assert cu.cuKernelGetFunction(cu.cuLibraryGetKernel(library, "affine"))


def test_a_graph_keeps_a_temporary_buffer(stream, words):
    source = array.array("I", line(7, 1))
    alive = weakref.ref(source)
    cu.cuStreamBeginCapture(stream, cu.CU_STREAM_CAPTURE_MODE_GLOBAL)
    cu.cuMemcpyHtoDAsync(words, source, SIZE, stream)
    graph = cu.cuStreamEndCapture(stream)
    executable = instantiated(graph, stream)
    cu.cuGraphDestroy(graph)
    del source
    run_graph(executable, stream)
    assert (read(words), alive() is not None) == (line(7, 1), True)
    cu.cuGraphExecDestroy(executable)
    cu.cuCtxSynchronize()
    assert soon(lambda: alive() is None)


def test_a_graph_that_keeps_a_buffer_can_be_a_body_or_be_made_for_the_device(
    context, stream, words
):
    source = array.array("I", line(7, 1))
    cu.cuMemHostRegister(source, SIZE, 0)
    copy = cu.CUDA_MEMCPY3D(WidthInBytes=SIZE, Height=1, Depth=1, srcHost=source, dstDevice=words)
    copy.srcMemoryType, copy.dstMemoryType = cu.CU_MEMORYTYPE_HOST, cu.CU_MEMORYTYPE_DEVICE
    plain, outer = cu.cuGraphCreate(0), cu.cuGraphCreate(0)
    handle = cu.cuGraphConditionalHandleCreate(outer, context, 1, cu.CU_GRAPH_COND_ASSIGN_DEFAULT)
    node = cu.CUgraphNodeParams(type=cu.CU_GRAPH_NODE_TYPE_CONDITIONAL)
    node.conditional = {"handle": handle, "size": 1, "ctx": context}
    cu.cuGraphAddNode(outer, [], None, node)
    for inner, graph, flags in (
        (node.conditional.phGraph_out[0], outer, 0),
        (plain, plain, cu.CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH),
    ):
        cu.cuMemsetD8(words, 0, SIZE)
        cu.cuGraphAddMemcpyNode(inner, [], copy, context)
        run_graph(cu.cuGraphInstantiate(graph, flags), stream)
        assert read(words) == line(7, 1)
    cu.cuMemHostUnregister(source)


def test_pinned_memory_is_not_freed_by_its_device_pointer():
    pinned = cu.cuMemAllocHost(SIZE)
    with pytest.raises(TypeError, match="pinned memory of the host"):
        cu.cuMemFree(cu.cuMemHostGetDevicePointer(pinned, 0))
    cu.cuMemFreeHost(pinned)


def test_a_child_graph_that_is_moved_keeps_what_it_is_given_afterwards(affine, stream, words):
    child, parent, source = cu.cuGraphCreate(0), cu.cuGraphCreate(0), array.array("I", line(7, 1))
    node = cu.CUgraphNodeParams(type=cu.CU_GRAPH_NODE_TYPE_GRAPH)
    node.graph = {"graph": child, "ownership": cu.CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE}
    first = cu.cuGraphAddMemcpyNode(
        child, [], copy_node(srcHost=source, dstDevice=words), cu.cuCtxGetCurrent()
    )
    cu.cuGraphAddNode(parent, [], None, node)
    cu.cuGraphAddHostNode(
        child, [first], cu.CUDA_HOST_NODE_PARAMS(fn=len, userData=(data := Runs()))
    )
    watched, executable = [weakref.ref(source), weakref.ref(data)], cu.cuGraphInstantiate(parent, 0)
    del source, data
    cu.cuGraphDestroy(parent)
    run_graph(executable, stream)
    assert (read(words), [each() is not None for each in watched]) == (line(7, 1), [True, True])
    cu.cuGraphExecDestroy(executable)
    assert [each() for each in watched] == [None, None]


def test_a_graph_allocates_and_frees_at_every_launch(affine, stream, words):
    cu.cuStreamBeginCapture(stream, cu.CU_STREAM_CAPTURE_MODE_GLOBAL)
    scratch = cu.cuMemAllocAsync(SIZE, stream)
    cu.cuMemcpyDtoDAsync(scratch, words, SIZE, stream)
    cu.cuLaunchKernel(affine, 1, 1, 1, COUNT, 1, 1, 0, stream, (scratch, 1, 1))
    cu.cuMemcpyDtoDAsync(words, scratch, SIZE, stream)
    cu.cuMemFreeAsync(scratch, stream)
    executable = cu.cuGraphInstantiate(cu.cuStreamEndCapture(stream), 0)
    for _ in range(2):
        run_graph(executable, stream)
    assert read(words) == line(1, 2)


def test_a_capture_that_fails_lets_go_of_its_buffers(stream, words):
    buffer = bytearray(SIZE)
    cu.cuStreamBeginCapture(stream, cu.CU_STREAM_CAPTURE_MODE_GLOBAL)
    cu.cuMemcpyHtoDAsync(words, buffer, SIZE, stream)
    for call in (cu.cuStreamSynchronize, cu.cuStreamEndCapture):
        with pytest.raises(cu.CudaError):
            call(stream)
    buffer.clear()


def test_objects_are_released_during_a_capture_without_ending_it(stream, words):
    other, source = cu.cuStreamCreate(1), array.array("I", range(COUNT))
    alive = weakref.ref(source)
    cu.cuMemcpyHtoDAsync(words, source, SIZE, other)
    cu.cuStreamBeginCapture(stream, cu.CU_STREAM_CAPTURE_MODE_GLOBAL)
    del source
    assert soon(lambda: alive() is None)
    time.sleep(0.05)
    assert cu.cuStreamEndCapture(stream)


def test_launches_with_attributes_and_with_packed_arguments(affine, stream, words):
    priority = cu.CUlaunchAttribute(id=cu.CU_LAUNCH_ATTRIBUTE_PRIORITY, value={"priority": -1})
    config = cu.CUlaunchConfig(hStream=stream, attrs=[priority], **ONE_BLOCK)
    cu.cuLaunchKernelEx(config, affine, (words, 2, 0))
    packed = array.array("Q", [int(words), 1 | 7 << 32])
    cu.cuLaunchKernelEx(config, affine, extra=packed)
    assert read(words) == line(2, 7)


def test_a_2d_copy_touches_just_the_bytes_that_were_measured(words):
    room = bytearray(b"-" * 64)
    copy = cu.CUDA_MEMCPY2D(srcMemoryType=cu.CU_MEMORYTYPE_DEVICE, srcDevice=words, srcPitch=4)
    copy.dstMemoryType, copy.dstHost = cu.CU_MEMORYTYPE_HOST, memoryview(room)[:31]
    copy.dstXInBytes, copy.dstY, copy.dstPitch, copy.WidthInBytes, copy.Height = 3, 1, 8, 4, 3
    cu.cuMemcpy2D(copy)
    assert room.rstrip(b"-") == b"-" * 11 + b"\0\0\0\0----\1\0\0\0----\2\0\0\0"
    copy.dstHost = memoryview(room)[:30]
    with pytest.raises(ValueError, match="needs 31 bytes"):
        cu.cuMemcpy2D(copy)


def test_no_3d_copy_goes_beyond_what_was_measured():
    choose, source, copied = random.Random(1).choice, cu.cuMemAlloc(1 << 16), 0
    cu.cuMemsetD8(source, 1, 1 << 16)
    for _ in range(1000):
        copy = cu.CUDA_MEMCPY3D(srcMemoryType=cu.CU_MEMORYTYPE_DEVICE, srcDevice=source)
        copy.srcPitch, copy.srcHeight = 16, 16
        copy.dstMemoryType, copy.dstHost = cu.CU_MEMORYTYPE_HOST, bytearray()
        for member in ("dstXInBytes", "dstY", "dstZ", "WidthInBytes", "Height", "Depth"):
            setattr(copy, member, choose((0, 1, 1, 2, 3)))
        copy.dstPitch, copy.dstHeight = choose((0, 1, 3, 8)), choose((0, 1, 3, 8))
        room, needed = bytearray(4096), 0
        try:
            cu.cuMemcpy3D(copy)
        except ValueError as error:
            needed = int(re.search(r"needs (\d+)", str(error))[1])
        except cu.CudaError:
            pass
        copy.dstHost = room
        try:
            cu.cuMemcpy3D(copy)
        except cu.CudaError:
            continue
        assert len(room.rstrip(b"\0")) == needed, copy
        if needed:
            copied += 1
    assert copied > 50


def captured_callback(stream):
    runs = Runs()
    cu.cuStreamBeginCapture(stream, cu.CU_STREAM_CAPTURE_MODE_GLOBAL)
    cu.cuLaunchHostFunc(stream, lambda runs: runs.append(1), runs)
    return cu.cuStreamEndCapture(stream), weakref.ref(runs)


def instantiated(graph, stream):
    return cu.cuGraphInstantiate(graph, 0)


def cloned(graph, stream):
    clone = cu.cuGraphClone(graph)
    executable = cu.cuGraphInstantiate(clone, 0)
    cu.cuGraphDestroy(clone)
    return executable


def updated(graph, stream):
    executable = cu.cuGraphInstantiate(captured_callback(stream)[0], 0)
    cu.cuGraphExecUpdate(executable, graph)
    return executable


def as_child(graph, stream):
    parent = cu.cuGraphCreate(0)
    cu.cuGraphAddChildGraphNode(parent, [], graph)
    executable = cu.cuGraphInstantiate(parent, 0)
    cu.cuGraphDestroy(parent)
    return executable


def as_new_child(graph, stream):
    parent = cu.cuGraphCreate(0)
    node = cu.cuGraphAddChildGraphNode(parent, [], captured_callback(stream)[0])
    executable = cu.cuGraphInstantiate(parent, 0)
    cu.cuGraphExecChildGraphNodeSetParams(executable, node, graph)
    return executable


@pytest.mark.parametrize("use", [instantiated, cloned, updated, as_child, as_new_child])
def test_a_captured_callback_lasts_as_long_as_anything_can_launch_it(stream, use):
    graph, runs = captured_callback(stream)
    executable = use(graph, stream)
    cu.cuGraphDestroy(graph)
    time.sleep(0.05)
    for _ in range(3):
        run_graph(executable, stream)
    assert runs() == [1, 1, 1]
    cu.cuGraphExecDestroy(executable)
    cu.cuCtxSynchronize()
    assert soon(lambda: runs() is None)


def test_callbacks_run_in_stream_order_and_may_outlast_python(stream, affine):
    calls = []
    cu.cuLaunchHostFunc(stream, calls.append, "first")
    cu.cuStreamAddCallback(stream, lambda *given: calls.append(given), "second", 0)
    cu.cuStreamSynchronize(stream)
    assert calls == ["first", (stream, cu.CUDA_SUCCESS, "second")]
    assert cu.cuOccupancyMaxPotentialBlockSize(affine, lambda size: 4 * size, 0, 128)[1] == 128
    script = """
import time, cuload as cu
cu.cuInit(0)
cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))
for _ in range(200):
    cu.cuLaunchHostFunc(None, time.sleep, 0.02)
"""
    assert python("-c", script, driver=None).stderr == ""


def test_the_compiler_and_linker_fill_their_logs(stream, words):
    log = bytearray(1000)
    options = [cu.CU_JIT_ERROR_LOG_BUFFER, cu.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    with pytest.raises(cu.CudaError, match="INVALID_PTX"):
        cu.cuModuleLoadDataEx(PTX.replace("ret;", "wrong;"), options, [log, len(log)])
    assert b"wrong" in log
    state = cu.cuLinkCreate([*options, cu.CU_JIT_WALL_TIME], [bytearray(1000), 1000, 0])
    gc.collect()
    cu.cuLinkAddData(state, cu.CU_JIT_INPUT_PTX, PTX.encode(), len(PTX), None, [], [])
    cubin = cu.cuLinkComplete(state)
    cu.cuLinkDestroy(state)
    with pytest.raises(ValueError, match="cut short"):
        cu.cuModuleLoadData(cubin[:-1])
    affine = cu.cuModuleGetFunction(cu.cuModuleLoadData(cubin), "affine")
    affine.argtypes = ["unsigned *", "unsigned", "unsigned"]
    cu.cuLaunchKernel(affine, 1, 1, 1, COUNT, 1, 1, 0, stream, (words, 5, 2))
    assert read(words) == line(5, 2)


def test_attributes_and_registered_memory(context, words):
    asked = [cu.CU_POINTER_ATTRIBUTE_CONTEXT, cu.CU_POINTER_ATTRIBUTE_RANGE_SIZE]
    assert cu.cuPointerGetAttributes(asked, words + 4) == [context, SIZE]
    pool, threshold = cu.cuDeviceGetDefaultMemPool(0), cu.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    cu.cuMemPoolSetAttribute(pool, threshold, 2**64 - 1)
    assert cu.cuMemPoolGetAttribute(pool, threshold) == 2**64 - 1
    assert cu.cuCoredumpGetAttributeGlobal(cu.CU_COREDUMP_ENABLE_ON_EXCEPTION) == 0
    assert isinstance(cu.cuCoredumpGetAttributeGlobal(cu.CU_COREDUMP_FILE), str)
    values = array.array("I", range(COUNT))
    cu.cuMemHostRegister(values, SIZE, cu.CU_MEMHOSTREGISTER_DEVICEMAP)
    assert read(cu.cuMemHostGetDevicePointer(values, 0)) == line(1, 0)
    cu.cuMemHostUnregister(values)


def test_structs_that_the_driver_fills(context):
    graph = cu.cuGraphCreate(0)
    handle = cu.cuGraphConditionalHandleCreate(graph, context, 0, 0)
    node = cu.CUgraphNodeParams(type=cu.CU_GRAPH_NODE_TYPE_CONDITIONAL)
    node.conditional = {"handle": handle, "size": 1, "ctx": context}
    cu.cuGraphAddNode(graph, [], None, node)
    assert cu.cuGraphGetNodes(node.conditional.phGraph_out[0]) == []
    whole = cu.cuDeviceGetDevResource(0, cu.CU_DEV_RESOURCE_TYPE_SM)
    groups, rest = cu.cuDevSmResourceSplitByCount(whole, 0, 8)
    assert sum(group.sm.smCount for group in (*groups, rest)) == whole.sm.smCount
    assert len(cu.cuDevSmResourceSplitByCount(whole, 0, 8, nbGroups=1)[0]) == 1


def test_a_launch_stores_its_device_node_in_the_attribute(affine, stream, words):
    updatable = cu.CUlaunchAttribute(id=cu.CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE)
    updatable.value.deviceUpdatableKernelNode.deviceUpdatable = 1
    cu.cuStreamBeginCapture(stream, cu.CU_STREAM_CAPTURE_MODE_GLOBAL)
    config = cu.CUlaunchConfig(hStream=stream, attrs=[updatable], **ONE_BLOCK)
    cu.cuLaunchKernelEx(config, affine, (words, 1, 1))
    cu.cuStreamEndCapture(stream)
    assert updatable.value.deviceUpdatableKernelNode.devNode


def test_pinned_memory_that_is_given_as_an_address_is_measured(words):
    with pytest.raises(ValueError, match="dst: needs 256 bytes"):
        cu.cuMemcpy(cu.cuMemAllocHost(SIZE - 1), words, SIZE)


def test_the_linker_reads_no_further_than_its_size():
    state, text = cu.cuLinkCreate([], []), memoryview(f"{PTX} wrong;".encode())[: len(PTX)]
    cu.cuLinkAddData(state, cu.CU_JIT_INPUT_PTX, text, len(text), None, [], [])
    assert cu.cuLinkComplete(state).startswith(b"\x7fELF")


def test_the_null_stream_is_the_threads_own_in_per_thread_mode(affine, words):
    import cuload.per_thread as own

    own.cuStreamBeginCapture(None, cu.CU_STREAM_CAPTURE_MODE_GLOBAL)
    own.cuLaunchKernel(affine, 1, 1, 1, COUNT, 1, 1, 0, None, (words, 1, 1))
    own.cuLaunchHostFunc(None, (runs := []).append, 1)
    executable = own.cuGraphInstantiate(own.cuStreamEndCapture(None), 0)
    for _ in range(2):
        run_graph(executable, cu.CU_STREAM_PER_THREAD)
    assert (read(words), runs) == (line(1, 2), [1, 1])


def test_the_log_reaches_a_callback_from_calls_that_never_block():
    lines = []
    handle = cu.cuLogsRegisterCallback(lambda data, level, line: lines.append(line))
    with pytest.raises(cu.CudaError, match="INVALID_DEVICE"):
        cu.cuDeviceGet(9999)
    cu.cuLogsUnregisterCallback(handle)
    assert any("cuDeviceGet" in line for line in lines), lines
