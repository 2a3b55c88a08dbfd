"""Names, arguments, results and errors."""

import copy
import inspect
import pickle

import pytest

from python.binding import cu, python
from support import api

pytestmark = pytest.mark.usefixtures("fake")


def test_every_symbol_has_a_name():
    reached = {getattr(getattr(cu, name), "__name__", None) for name in dir(cu)}
    assert reached >= {f.symbol for f in api().functions_on("linux")}


def test_plain_names_bind_as_in_the_newest_header():
    import cuload.per_thread

    for module, per_thread in ((cu, False), (cuload.per_thread, True)):
        for name, binding in api().bindings(api().newest_major, per_thread).items():
            if "linux" in api().functions[binding.symbol].platforms:
                assert getattr(module, name).__name__ == binding.symbol


def test_per_thread_mode_reaches_its_own_symbols(fake):
    import cuload.per_thread

    cuload.per_thread.cuStreamSynchronize(None)
    assert fake.symbol == b"cuStreamSynchronize_ptsz"
    cuload.per_thread.cuGetProcAddress("cuInit", 13000, 0)
    assert fake.seen()[0] == cu.CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
    assert cuload.per_thread.CUstream is cu.CUstream


def test_superseded_abis_have_explicit_names(fake):
    cu.cuMemFree_v1(4)
    assert fake.symbol == b"cuMemFree"
    cu.cuCtxCreate_v2(1, 2)
    assert fake.symbol == b"cuCtxCreate_v2"
    with pytest.raises(OverflowError):
        cu.cuMemFree_v1(1 << 32)


def test_outputs_are_returned():
    assert cu.cuInit(0) is None
    assert cu.cuDeviceGetName(3) == "Fake 3"
    assert cu.cuStreamCreate(0) == cu.CUstream(0x50)
    assert cu.cuMemGetInfo() == (0, 0)
    assert cu.cuGetErrorName(cu.CUDA_ERROR_NOT_READY) == "CUDA_ERROR_NOT_READY"


def test_arguments_may_be_keywords(fake):
    cu.cuMemsetD16(1, N=3, us=2)
    assert fake.arguments(3) == [1, 2, 3]
    assert list(inspect.signature(cu.cuMemsetD16).parameters) == ["dstDevice", "us", "N"]
    for arguments, keywords, message in (
        ((1, 2), {}, "lacks the argument 'N'"),
        ((1, 2, 3, 4), {}, "takes 3 arguments, not 4"),
        ((1, 2, 3), {"us": 2}, "two values for the argument 'us'"),
        ((1, 2, 3), {"n": 2}, "unexpected argument 'n'"),
    ):
        with pytest.raises(TypeError, match=message):
            cu.cuMemsetD16(*arguments, **keywords)


@pytest.mark.parametrize("value", [-1, 256, 1 << 64, -(1 << 64)])
def test_integers_out_of_range_raise(value):
    with pytest.raises(OverflowError, match=r"^cuMemsetD8: uc: must be from 0 to 255$"):
        cu.cuMemsetD8(1, value, 1)


def test_sizes_have_all_64_bits(fake):
    cu.cuMemsetD16(2**64 - 1, 255, 2**64 - 1)
    assert fake.arguments(3) == [2**64 - 1, 255, 2**64 - 1]
    for wrong in (-1, 2**64):
        with pytest.raises(OverflowError):
            cu.cuMemsetD16(1, 1, wrong)
    for wrong in (1.0, "1", None, cu.CUdeviceptr(1), cu.CUstream(1)):
        with pytest.raises(TypeError, match="N: expected an int"):
            cu.cuMemsetD16(1, 1, wrong)


def test_a_failure_raises_with_its_details(fake):
    fake.result = 2
    with pytest.raises(
        cu.CudaError, match=r"^cuMemAlloc: CUDA_ERROR_OUT_OF_MEMORY \(2\)"
    ) as caught:
        cu.cuMemAlloc(1)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.code is cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY
    assert (error.name, error.function) == ("CUDA_ERROR_OUT_OF_MEMORY", "cuMemAlloc")


def test_the_loaders_explanation_goes_only_with_its_own_failure(fake):
    with pytest.raises(cu.CudaError, match="hEvent must not be NULL") as caught:
        cu.cuEventSynchronize(None)
    assert caught.value.explanation == cu.last_error()
    assert str(caught.value).count("cuEventSynchronize") == 1
    fake.result = caught.value.code
    with pytest.raises(cu.CudaError) as caught:
        cu.cuEventSynchronize(cu.CUevent(1))
    assert caught.value.explanation == ""


def test_an_unknown_code_raises_and_unwritten_outputs_are_not_followed(fake):
    fake.result = 12345
    with pytest.raises(cu.CudaError, match=r"unknown error \(12345\)") as caught:
        cu.cuFuncGetName(cu.CUfunction(1))
    assert (caught.value.code, caught.value.code.name) == (12345, None)
    assert caught.value.outputs == (None,)


def test_outputs_that_describe_a_failure_come_with_it(fake):
    fake.result = cu.CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE
    with pytest.raises(cu.CudaError) as caught:
        cu.cuGraphExecUpdate(cu.CUgraphExec(1), cu.CUgraph(2))
    assert caught.value.outputs == (cu.CUgraphExecUpdateResultInfo(),)


def test_queries_give_a_bool(fake):
    assert cu.cuStreamQuery(None) is True
    fake.result = cu.CUDA_ERROR_NOT_READY
    assert cu.cuEventQuery(cu.CUevent(1)) is False
    fake.result = cu.CUDA_ERROR_LAUNCH_FAILED
    with pytest.raises(cu.CudaError):
        cu.cuStreamQuery(None)


def test_enums_are_open_integers():
    config = cu.cuCtxGetCacheConfig()
    assert (config, config.name, repr(config)) == (12345, None, "CUfunc_cache(12345)")
    assert cu.cuCtxGetLimit(cu.CUlimit(999)) == cu.cuCtxGetLimit(999) == 999
    assert cu.CUlimit(0) is cu.CU_LIMIT_STACK_SIZE is cu.CUlimit.__members__["CU_LIMIT_STACK_SIZE"]
    assert repr(cu.CU_LIMIT_STACK_SIZE) == "CUlimit.CU_LIMIT_STACK_SIZE"
    assert pickle.loads(pickle.dumps(cu.CU_LIMIT_STACK_SIZE, 0)) is cu.CU_LIMIT_STACK_SIZE
    with pytest.raises(TypeError, match="expected CUlimit, not CUresult"):
        cu.cuCtxGetLimit(cu.CUDA_SUCCESS)


def test_enumerators_and_constants_have_the_specs_values():
    for each in (*api().enumerators.values(), *api().constants.values()):
        assert int(getattr(cu, each.name)) == each.value


def test_handles_are_typed_hashable_numbers():
    stream = cu.CUstream(0x1234)
    assert (int(stream), repr(stream), bool(cu.CUstream())) == (0x1234, "CUstream(0x1234)", False)
    assert {stream: 1}[copy.deepcopy(stream)] == 1
    assert stream != cu.CUevent(0x1234)
    assert [int(each) for each in [cu.CUstream(n) for n in (1, 2, 1)]] == [1, 2, 1]
    for wrong in (cu.CUevent(1), 0x1234, cu.CUdeviceptr(1)):
        with pytest.raises(TypeError, match="hStream: expected CUstream, not"):
            cu.cuStreamSynchronize(wrong)
    with pytest.raises(TypeError):
        cu.CUstream(cu.CUevent(1))


def test_an_int_for_a_handle_is_refused_with_the_remedy():
    for name, use in (
        ("CUstream", cu.cuStreamSynchronize),
        ("CUevent", cu.cuEventQuery),
        ("CUstream", lambda number: cu.CUlaunchConfig(hStream=number)),
    ):
        with pytest.raises(TypeError, match=rf"not int; pass the object itself, or {name}\(n\)"):
            use(0x1234)


def test_nothing_that_is_an_address_in_this_process_can_be_pickled():
    stream, pointer = cu.cuStreamCreate(0), cu.cuMemAlloc(4)
    for each in (stream, pointer, cu.CUDA_MEMSET_NODE_PARAMS(dst=pointer)):
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(each)
    for each in (cu.CUstream(), cu.CU_STREAM_PER_THREAD, cu.CUDA_MEMSET_NODE_PARAMS(width=4)):
        assert pickle.loads(pickle.dumps(each)) == each


def test_device_pointers_do_arithmetic():
    base = cu.CUdeviceptr(0x1000)
    assert base + 16 == 16 + base == base - -16 == cu.CUdeviceptr(0x1010)
    assert (base + 16) - base == 16
    assert base - 1 < base
    for wrong in (lambda: base + base, lambda: 1 - base, lambda: base + 1.0):
        with pytest.raises(TypeError):
            wrong()
    for wrong in (lambda: base - 0x1001, lambda: cu.CUdeviceptr(2**64 - 1) + 1):
        with pytest.raises(OverflowError):
            wrong()


@pytest.mark.parametrize("count", [0, 1, 1000])
def test_count_then_fill_gives_a_list(fake, count):
    fake.nodes = count
    nodes = [cu.CUgraphNode(i + 1) for i in range(count)]
    assert cu.cuGraphGetNodes(cu.CUgraph(1)) == nodes
    assert cu.cuGraphGetNodes(cu.CUgraph(1), numNodes=2) == nodes[:2]


def test_counts_are_implied_and_must_agree(fake):
    graph, node = cu.CUgraph(1), cu.CUgraphNode(2)
    cu.cuGraphAddDependencies(graph, [node] * 3, (node,) * 3)
    assert fake.arguments(5)[3:] == [0, 3]
    with pytest.raises(ValueError, match="to: has 1 elements, but needs 2"):
        cu.cuGraphAddDependencies(graph, [node] * 2, [node])
    with pytest.raises(TypeError, match="from_: element 1: expected CUgraphNode, not CUgraph"):
        cu.cuGraphAddDependencies(graph, [node, graph], [node, node])


def test_arrays_may_be_shorter_than_their_count(fake):
    made = cu.cuTensorMapEncodeTiled(0, 64, [8, 8], [48], [1, 1], [1, 1], 0, 0, 0, 0)
    assert made.opaque[:2] == (0, 2)
    assert fake.seen()[0] == 48
    with pytest.raises(ValueError, match="globalStrides: has 0 elements, but needs 1"):
        cu.cuTensorMapEncodeTiled(0, 64, [8, 8], [], [1, 1], [1, 1], 0, 0, 0, 0)


def test_an_output_array_has_room_for_every_piece():
    assert len(cu.cuMemGetLocationInfo(1, 10, 3, 0)) == 4


def test_attributes_have_the_type_that_their_selector_gives():
    asked = [cu.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, cu.CU_POINTER_ATTRIBUTE_DEVICE_POINTER]
    assert cu.cuPointerGetAttribute(asked[0], 64) is cu.CU_MEMORYTYPE_DEVICE
    assert cu.cuPointerGetAttributes(asked, 64) == [cu.CU_MEMORYTYPE_DEVICE, cu.CUdeviceptr(64)]
    assert cu.cuMemRangeGetAttribute(12, cu.CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY, 64, 1) == [0] * 3
    with pytest.raises(ValueError, match="999 selects no known type"):
        cu.cuPointerGetAttribute(999, 64)


def test_the_gil_is_kept_only_by_short_calls_while_nothing_can_be_waiting_for_it():
    script = """
import ctypes
from python.binding import Fake, cu
Fake().hook = ctypes.cast(ctypes.pythonapi.PyGILState_Check, ctypes.c_void_p).value
ask = lambda name: cu.cuDeviceGetAttribute(getattr(cu, "CU_DEVICE_ATTRIBUTE_" + name), 0)
print(cu.cuDeviceGetCount(), cu.cuCtxGetLimit(0), ask("WARP_SIZE"), ask("CLOCK_RATE"))
graph = cu.cuGraphCreate(0)
cu.cuGraphAddHostNode(graph, [], cu.CUDA_HOST_NODE_PARAMS(fn=print))
print(cu.cuDeviceGetCount(), cu.cuGraphDestroy(graph), cu.cuDeviceGetCount())
cu.cuStreamWaitValue32(None, 64, 1, 0)
print(cu.cuDeviceGetCount())
"""
    assert python("-c", script).stdout == "1 0 1 0\n0 None 1\n0\n"


def test_an_optional_result_can_be_left_out():
    groups = [cu.CU_DEV_SM_RESOURCE_GROUP_PARAMS()]
    assert (len(cu.cuDevSmResourceSplit(cu.CUdevResource(), 0, groups)[0]), groups[0].smCount) == (
        1,
        8,
    )
    result, _ = cu.cuDevSmResourceSplit(cu.CUdevResource(), 0, groups, result=None)
    assert (result, groups[0].smCount) == ([], 4)
