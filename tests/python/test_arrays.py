"""Other libraries' arrays, streams and handles: what is taken, and what is refused."""

import copy
import gc
import pickle
import weakref

import numpy
import pytest

from python.binding import DeviceArray, cu, kernel, launch
from python.device.world import DLPackArray, ExchangeArray, ImmutableArray, Library, kernel_node

pytestmark = pytest.mark.usefixtures("fake")


def described(kind, **changes):
    """256 bytes at 0x1000, on the legacy stream."""
    array = kind(Library(cu.CUstream(0)), 0x1000)
    for name, value in changes.items():
        setattr(array.managed if name in ("flags", "major") else array.managed.tensor, name, value)
    return array


def copy_2d(**members):
    kinds = {"srcMemoryType": cu.CU_MEMORYTYPE_DEVICE, "dstMemoryType": cu.CU_MEMORYTYPE_DEVICE}
    return cu.CUDA_MEMCPY2D(srcDevice=64, WidthInBytes=4, dstPitch=8, **kinds, **members)


def memset_node(target, size):
    node = cu.CUgraphNodeParams(type=cu.CU_GRAPH_NODE_TYPE_MEMSET)
    node.memset = {"dst": target, "elementSize": 4, "width": size // 4, "height": 1}
    cu.cuGraphAddNode(cu.CUgraph(1), [], None, node)


def write_value(target, size):
    operation = cu.CUstreamBatchMemOpParams()
    address = cu.CUdeviceptr(target) + size - 8
    operation.writeValue = {"operation": cu.CU_STREAM_MEM_OP_WRITE_VALUE_64, "address": address}
    cu.cuStreamBatchMemOp(None, [operation], 0)


WRITERS = [
    lambda target, size: cu.cuMemcpyHtoD(target, bytes(size), size),
    lambda target, size: cu.cuMemcpyAsync(target, 64, size, None),
    lambda target, size: cu.cuMemsetD32(target, 0, size // 4),
    lambda target, size: cu.cuMemsetD2D16Async(target, size // 2, 0, size // 4, 2, None),
    lambda target, size: cu.cuMemsetD8(cu.CUdeviceptr(target) + 8, 0, size - 8),
    lambda target, size: cu.cuMemcpy2D(copy_2d(dstDevice=target, dstXInBytes=4, Height=size // 8)),
    lambda target, size: cu.cuMemcpyBatchAsync(
        [64, target], [64, 64], [999, size], [], [], cu.CUstream(5)
    ),
    memset_node,
    write_value,
]


@pytest.mark.parametrize("write", WRITERS)
def test_an_array_is_written_to_its_last_byte_and_no_further(write):
    for array in (DeviceArray(0x1000, (8, 8)), described(DLPackArray), described(ExchangeArray)):
        write(array, 256)
        with pytest.raises(ValueError, match=r"needs \d+ bytes, but the buffer has"):
            write(array, 264)


@pytest.mark.parametrize("write", WRITERS)
def test_a_read_only_array_is_not_written(write):
    arrays = [described(DLPackArray, flags=1), described(ExchangeArray, flags=1)]
    for array in (DeviceArray(0x1000, (64,), readonly=True), described(ImmutableArray), *arrays):
        with pytest.raises(TypeError, match="read-only"):
            write(array, 256)
        cu.cuMemcpyDtoH(bytearray(256), array, 256)
        launch(kernel("u64"), (array,))


def test_an_array_whose_interface_fails_for_its_type_is_taken_as_read_only():
    class Bfloat(DLPackArray):
        @property
        def __cuda_array_interface__(self):
            raise AttributeError

    cu.cuMemcpyDtoH(bytearray(256), described(Bfloat), 256)
    with pytest.raises(TypeError, match="read-only"):
        cu.cuMemsetD8(described(Bfloat), 0, 1)


@pytest.mark.parametrize(
    ("array", "error", "message"),
    [
        (lambda: DeviceArray(64, mask=DeviceArray(128)), ValueError, "has a mask"),
        (lambda: DeviceArray(64, (3, 2), (4, 12)), ValueError, "not C-contiguous"),
        (lambda: DeviceArray(None), ValueError, "no memory"),
        (lambda: DeviceArray(64, (-1,)), TypeError, "'shape' of __cuda_array_interface__"),
        (lambda: DeviceArray(64, typestr="f"), TypeError, "'typestr'"),
        (lambda: DeviceArray(64, stream="1"), TypeError, "'stream'"),
        (lambda: described(DLPackArray, major=2), BufferError, "version 2 of DLPack"),
        (lambda: described(DLPackArray, flags=2), BufferError, "only a copy"),
        (lambda: described(ExchangeArray, place=10), TypeError, "nor on a CUDA device"),
        (lambda: described(ExchangeArray, place=1), TypeError, "array on the host"),
    ],
)
def test_what_is_not_plain_memory_of_the_device_is_refused(fake, array, error, message):
    with pytest.raises(error, match=f"dstDevice: .*{message}"):
        cu.cuMemsetD8(array(), 1, 1)
    assert fake.symbol != b"cuMemsetD8_v2"


def test_an_array_gives_its_address(fake):
    arrays = (
        DeviceArray(None, (0,)),
        described(DLPackArray, offset=8),
        described(ExchangeArray, rank=0),
    )
    launch(kernel("u64", "u64", "u64"), arrays)
    assert numpy.frombuffer(fake.seen(), "u8").tolist() == [0, 0x1008, 0x1000]


def test_an_array_with_gaps_is_taken_on_request_as_far_as_it_reaches():
    pointer = cu.CUdeviceptr(DeviceArray(0x1000, (3, 2), (16, 4)))
    cu.cuMemsetD8(pointer, 0, 40)
    for start, size in ((pointer, 41), (pointer - 1, 1)):
        with pytest.raises(ValueError, match="needs"):
            cu.cuMemsetD8(start, 0, size)


def test_a_pointer_keeps_its_array_and_notices_if_that_moves():
    array = DeviceArray(0x1000)
    alive, pointer = weakref.ref(array), cu.CUdeviceptr(array) + 4
    array.pointer = pointer
    del array
    alive().__cuda_array_interface__["data"] = 0x2000, False
    with pytest.raises(ValueError, match="has moved"):
        cu.cuMemsetD8(pointer, 0, 1)
    del pointer
    gc.collect()
    assert alive() is None


def test_an_array_on_the_host_is_a_buffer(fake):
    class OnlyDLPack:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    values = numpy.zeros(4, "u1")
    cu.cuMemcpyDtoH(OnlyDLPack(values), 7, 4)
    assert values.tolist() == [7] * 4
    values.flags.writeable = False
    for wrong, error in ((values, TypeError), (numpy.zeros(8)[::2], ValueError)):
        with pytest.raises(error, match="dstHost"):
            cu.cuMemcpyDtoH(OnlyDLPack(wrong), 7, 4)
    with pytest.raises(TypeError, match="not an array on the device"):
        cu.cuMemcpyDtoH(DeviceArray(64), 7, 4)


def test_a_texture_keeps_its_array_though_another_context_has_the_same_number(fake):
    watched = []
    for fake.context in (0xC0, 0xC1):
        array = DeviceArray(0x1000)
        watched.append(weakref.ref(array))
        linear = {"linear": {"devPtr": array, "sizeInBytes": 16}}
        resource = cu.CUDA_RESOURCE_DESC(resType=cu.CU_RESOURCE_TYPE_LINEAR, res=linear)
        assert cu.cuTexObjectCreate(resource, cu.CUDA_TEXTURE_DESC()) == 1
    del array, linear, resource
    cu.cuSurfObjectDestroy(1)
    for fake.context, alive in zip((0xC0, 0xC1), watched, strict=True):
        assert alive() is not None
        cu.cuTexObjectDestroy(1)
        assert alive() is None


def takes_a_map():
    module = cu.cuModuleLoadData(".entry mapped(.param .align 64 .b8 p0[128])")
    return cu.cuModuleGetFunction(module, "mapped")


def tensor_map(array, rows=8, kind="FLOAT32", interleave=0):
    """Rows of four elements, 32 bytes apart."""
    element = getattr(cu, f"CU_TENSOR_MAP_DATA_TYPE_{kind}")
    box = [1, 1], [1, 1]
    return cu.cuTensorMapEncodeTiled(element, array, [4, rows], [32], *box, interleave, 0, 0, 0)


@pytest.mark.parametrize(("kind", "size"), [("FLOAT32", 240), ("UINT8", 228), ("INT64", 256)])
def test_a_tensor_map_is_measured_against_each_array_that_it_is_given(kind, size):
    exact, short = (DeviceArray(0x1000, (each,), typestr="|u1") for each in (size, size - 1))
    made = tensor_map(exact, kind=kind)
    cu.cuTensorMapReplaceAddress(made, exact)
    for give in (
        lambda: tensor_map(short, kind=kind),
        lambda: cu.cuTensorMapReplaceAddress(made, short),
        lambda: cu.cuTensorMapReplaceAddress(tensor_map(64, kind=kind), short),
    ):
        with pytest.raises(ValueError, match=f"globalAddress: needs {size} bytes"):
            give()


def test_a_tensor_map_of_unknown_reach_takes_only_an_address():
    array, from_bytes = DeviceArray(0x1000, (64,)), pickle.loads(pickle.dumps(tensor_map(64)))
    assert from_bytes == tensor_map(64)
    for give in (
        lambda each: tensor_map(each, interleave=1),
        lambda each: cu.cuTensorMapReplaceAddress(from_bytes, each),
    ):
        give(int(cu.CUdeviceptr(array)))
        with pytest.raises(TypeError, match="cannot tell how much"):
            give(array)


def test_a_tensor_map_keeps_its_array_and_so_does_a_graph_that_is_given_it():
    first, second = DeviceArray(0x1000, (64,)), DeviceArray(0x2000, (64,))
    watched, made = [weakref.ref(first), weakref.ref(second)], tensor_map(first)
    del first
    graph, function = cu.cuGraphCreate(0), takes_a_map()
    cu.cuGraphAddKernelNode(graph, [], kernel_node(function, copy.copy(made)))
    cu.cuTensorMapReplaceAddress(made, second)
    del second
    assert all(each() for each in watched)
    cu.cuGraphDestroy(graph)
    assert [each() is None for each in watched] == [True, False]
    del made
    assert watched[1]() is None


def test_a_tensor_map_of_memory_that_has_gone_is_refused_until_it_has_other():
    pointer, function = cu.cuMemAlloc(256), takes_a_map()
    made = tensor_map(pointer)
    cu.cuMemFree(pointer)
    with pytest.raises(ValueError, match="element 0: its array: this memory has been freed"):
        launch(function, (made,))
    cu.cuTensorMapReplaceAddress(made, cu.cuMemAlloc(256))
    launch(function, (made,))


def test_streams_go_both_ways(fake):
    class Stream:
        def __cuda_stream__(self):
            return 0, 77

    cu.cuMemsetD8Async(0x1000, 1, 2, Stream())
    assert fake.arguments(4) == [0x1000, 1, 2, 77]
    assert cu.CUstream(Stream()).__cuda_stream__() == (0, 77)
    for destroy, foreign in ((cu.cuStreamDestroy, Stream()), (cu.cuMemFree, DeviceArray(64))):
        with pytest.raises(TypeError, match="another library's"):
            destroy(foreign)


def peer(module, name, **members):
    return type(name, (), {"__module__": module, **members})()


def test_other_libraries_handles_are_known_by_their_class(fake):
    event = peer(
        "cuda.bindings.driver", "CUevent", __int__=lambda self: 9, __index__=lambda self: 9
    )
    for each in (
        event,
        peer("cuda.core._event", "Event", handle=event),
        peer("cupy.cuda", "Event", ptr=9),
    ):
        cu.cuEventSynchronize(each)
        assert fake.arguments(1) == [9]
    cu.cuMemsetD8(peer("cuda.bindings.driver", "CUdeviceptr", __int__=lambda self: 64), 1, 2)
    assert fake.arguments(3) == [64, 1, 2]
    for call in (cu.cuStreamSynchronize, cu.cuMemFree):
        with pytest.raises(TypeError, match="not CUevent"):
            call(event)
    with pytest.raises(TypeError, match="expected CUevent"):
        cu.cuEventSynchronize(peer("threading", "Event", ptr=9))
