"""Buffers, and whatever else tells the driver how much memory it may touch."""

import array
import struct
import weakref

import numpy
import pytest

from python.binding import cu, kernel, launch, soon

pytestmark = pytest.mark.usefixtures("fake")


def test_any_contiguous_buffer_is_host_memory(fake):
    for source in (
        b"abcd",
        bytearray(b"abcd"),
        array.array("H", b"abcd"),
        memoryview(b"-abcd")[1:],
    ):
        cu.cuMemcpyHtoD(1, source, 4)
        assert fake.seen() == b"abcd"
    target = bytearray(3)
    cu.cuMemcpyDtoH(target, 7, 2)
    assert target == b"\7\7\0"


def test_a_wrong_buffer_never_reaches_the_driver(fake):
    with pytest.raises(ValueError, match="srcHost: needs 1048576 bytes, but the buffer has 4"):
        cu.cuMemcpyHtoD(1, b"abcd", 1 << 20)
    with pytest.raises(BufferError, match=r"srcHost: .*contiguous"):
        cu.cuMemcpyHtoD(1, memoryview(b"abcd")[::2], 2)
    with pytest.raises(TypeError, match="read-only"):
        cu.cuMemcpyDtoH(b"abcd", 1, 4)
    with pytest.raises(TypeError, match="host_view"):
        cu.cuMemcpyHtoD(1, 0x1000, 4)
    assert fake.seen() == b""


def test_an_address_becomes_a_buffer_on_request(fake):
    text = b"abcd"
    cu.cuMemcpyHtoD(1, cu.host_view(cu.address_of(text), 4), 4)
    assert fake.seen() == b"abcd"


def test_pinned_memory_cannot_be_freed_in_use_or_used_when_freed(fake):
    pinned = cu.cuMemAllocHost(16)
    with memoryview(pinned) as view, pytest.raises(BufferError, match="still uses"):
        assert len(view) == len(pinned) == 16
        cu.cuMemFreeHost(int(pinned))
    fake.result = 1
    with pytest.raises(cu.CudaError):
        cu.cuMemFreeHost(pinned)
    assert bytes(pinned) == bytes(16)
    fake.result = 0
    cu.cuMemFreeHost(pinned)
    for use in (bytes, cu.cuMemFreeHost):
        with pytest.raises(ValueError, match="has been freed"):
            use(pinned)


CONTEXT_ENDINGS = [
    lambda: cu.cuCtxDestroy(cu.cuCtxGetCurrent()),
    lambda: cu.cuDevicePrimaryCtxReset(0),
]


@pytest.mark.parametrize("end", [*CONTEXT_ENDINGS, lambda: cu.cuDevicePrimaryCtxRelease(0)])
def test_pinned_memory_ends_with_its_context_and_with_no_other(end):
    pinned = cu.cuMemAllocHost(16)
    cu.cuCtxDestroy(cu.CUcontext(1))
    cu.cuDevicePrimaryCtxReset(1)
    cu.cuDevicePrimaryCtxRetain(0)
    cu.cuDevicePrimaryCtxRelease(0)
    assert bytes(pinned) == bytes(16)
    end()
    with pytest.raises(ValueError, match="has been freed"):
        bytes(pinned)


@pytest.mark.parametrize("end", CONTEXT_ENDINGS)
def test_a_context_cannot_end_under_an_array_in_its_pinned_memory(fake, end):
    with memoryview(cu.cuMemAllocHost(16)), pytest.raises(BufferError, match="of this context"):
        end()
    assert fake.symbol is None


def test_pinned_memory_in_use_keeps_its_primary_context_until_it_is_freed(fake):
    cu.cuCtxDestroy(cu.cuCtxGetCurrent())
    first, second = cu.cuMemAllocHost(16), cu.cuMemAllocHost(16)
    with memoryview(first), memoryview(second):
        cu.cuDevicePrimaryCtxRelease(0)
    cu.cuMemFreeHost(first)
    assert (fake.retains, bytes(second)) == (1, bytes(16))
    cu.cuMemFreeHost(second)
    assert fake.retains == 0


@pytest.mark.parametrize(
    "add",
    [
        lambda buffer: cu.cuMemcpyHtoDAsync(1, buffer, 53, cu.CUstream(5)),
        lambda buffer: cu.cuMemcpy3DAsync(box("dst", buffer), cu.CUstream(5)),
        lambda buffer: cu.cuGraphAddMemcpyNode(cu.CUgraph(0x60), [], box("src", buffer), None),
    ],
)
def test_a_graph_keeps_the_buffer_of_its_copy(fake, add):
    fake.capture, buffer = 0x60, array.array("B", bytes(53))
    alive = weakref.ref(buffer)
    add(buffer)
    del buffer
    assert alive() is not None
    cu.cuGraphDestroy(cu.CUgraph(0x60))
    assert soon(lambda: alive() is None)


def test_only_the_last_detachment_can_end_a_context(fake):
    cu.cuCtxDestroy(cu.cuCtxGetCurrent())
    fake.retains, pinned = 0, cu.cuMemAllocHost(16)
    context = cu.cuCtxAttach(0)
    with memoryview(pinned):
        cu.cuCtxDetach(context)
        with pytest.raises(BufferError, match="of this context"):
            cu.cuCtxDetach(context)
        cu.cuDevicePrimaryCtxRetain(0)
        cu.cuCtxDetach(context)
    assert bytes(pinned) == bytes(16)


@pytest.mark.parametrize("end", CONTEXT_ENDINGS)
def test_the_objects_of_a_context_end_with_it(end):
    stream, pointer, function = cu.cuStreamCreate(0), cu.cuMemAlloc(4), kernel()
    end()
    for use in (
        lambda: cu.cuStreamQuery(stream),
        lambda: cu.cuMemFree(pointer),
        lambda: launch(function),
    ):
        with pytest.raises(ValueError, match=r"has been (destroyed|freed)"):
            use()


def test_a_destruction_that_fails_leaves_the_handle_usable(fake):
    stream, fake.result = cu.cuStreamCreate(0), 1
    with pytest.raises(cu.CudaError):
        cu.cuStreamDestroy(stream)
    fake.result = 0
    assert cu.cuStreamQuery(stream)


def test_pinned_memory_goes_out_by_dlpack_and_is_in_use_until_it_comes_back():
    pinned = cu.cuMemAllocHost(4)
    for take in (numpy.from_dlpack, lambda memory: memory.__dlpack__()):
        taken = take(pinned)
        with pytest.raises(BufferError, match="still uses"):
            cu.cuMemFreeHost(pinned)
        del taken
    numpy.from_dlpack(pinned)[:] = 7
    assert bytes(pinned) == b"\7" * 4
    cu.cuMemFreeHost(pinned)


def test_pinned_memory_that_went_out_without_a_lease_is_freed_with_its_object(fake):
    pinned = cu.cuMemAllocHost(4)
    assert pinned.__cuda_array_interface__["data"] == (int(pinned), False)
    cu.cuMemFreeHost(pinned)
    with pytest.raises(BufferError, match="of this context"):
        cu.cuDevicePrimaryCtxReset(0)
    assert fake.symbol != b"cuMemFreeHost"
    del pinned
    assert fake.symbol == b"cuMemFreeHost"


def test_numpy_arrays_are_copied_only_if_their_bytes_are_their_values(fake):
    for fine in (numpy.zeros(2, "M8[s]"), numpy.zeros(2, [("Offset", "f8")]), numpy.zeros((0, 3))):
        cu.cuMemcpyHtoD(1, fine, fine.nbytes)
        assert fake.seen() == fine.tobytes()
    for wrong, error, message in (
        (numpy.empty(2, object), TypeError, "Python objects"),
        (numpy.empty(2, "f8,O"), TypeError, "Python objects"),
        (numpy.zeros((2, 3)).T, ValueError, "not C-contiguous"),
        (numpy.frombuffer(bytes(8)), TypeError, "read-only"),
    ):
        with pytest.raises(error, match=f"dstHost: .*{message}"):
            cu.cuMemcpyDtoH(wrong, 1, 8)


def test_a_registered_buffer_stays_in_place_until_it_is_unregistered():
    buffer = bytearray(64)
    with pytest.raises(TypeError, match="pinned memory, not bytearray"):
        cu.cuMemHostGetDevicePointer(buffer, 0)
    cu.cuMemHostRegister(buffer, 64, 0)
    with pytest.raises(BufferError):
        buffer.clear()
    cu.cuMemHostUnregister(buffer)
    buffer.clear()


def box(side, buffer):
    """Two layers of two rows of three bytes, whose last byte is the 53rd."""
    where = {"XInBytes": 2, "Y": 1, "Z": 1, "Pitch": 6, "Height": 3}
    where |= {"MemoryType": cu.CU_MEMORYTYPE_HOST, "Host": buffer}
    members = {side + name: value for name, value in where.items()}
    return cu.CUDA_MEMCPY3D(WidthInBytes=3, Height=2, Depth=2, **members)


def test_a_3d_copy_may_reach_the_last_byte_and_no_further():
    target = bytearray(53)
    cu.cuMemcpy3D(box("dst", target))
    assert (target[-1], sum(target)) == (1, 12)
    for side in ("src", "dst"):
        with pytest.raises(ValueError, match=f"pCopy: {side}Host: needs 53 bytes"):
            cu.cuMemcpy3D(box(side, bytearray(52)))


def test_sizes_that_wrap_round_in_64_bits_are_refused():
    copy = cu.CUDA_MEMCPY2D(srcMemoryType=cu.CU_MEMORYTYPE_HOST, srcHost=b"ab", WidthInBytes=1)
    copy.Height, copy.srcPitch = 3, 1 << 63
    with pytest.raises(ValueError, match="srcHost: needs"):
        cu.cuMemcpy2D(copy)


def test_a_buffer_in_a_struct_is_measured_when_it_is_used():
    source = bytearray(53)
    node = cu.CUgraphNodeParams(type=cu.CU_GRAPH_NODE_TYPE_MEMCPY)
    node.memcpy.copyParams = box("src", source)
    source.pop()
    with pytest.raises(ValueError, match="nodeParams: memcpy: copyParams: srcHost: needs 53"):
        cu.cuGraphAddNode(cu.CUgraph(1), [], None, node)


def test_text_images_end_even_if_their_buffer_goes_on():
    cu.cuModuleLoadData(memoryview(b".entry a() .entry b()")[:10])
    with pytest.raises(cu.CudaError, match="NOT_FOUND"):
        cu.cuModuleGetFunction(cu.CUmodule(1), "b(")


def test_the_linker_gets_text_that_ends_at_its_size(fake):
    cu.cuLinkAddData(cu.CUlinkState(1), cu.CU_JIT_INPUT_PTX, b"abcd", 2, None, [], [])
    assert fake.seen() == b"ab"
    with pytest.raises(ValueError, match="data: needs 5 bytes"):
        cu.cuLinkAddData(cu.CUlinkState(1), cu.CU_JIT_INPUT_PTX, "abcd", 5, None, [], [])


def test_a_binary_image_that_is_cut_short_is_refused():
    elf = struct.pack("<4s28xQQ6xHHHH2x", b"\x7fELF", 0, 64, 0, 0, 64, 2)
    elf += bytes(64) + struct.pack("<4xI16xQQ24x", 1, 192, 8) + bytes(8)
    fat = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 8) + bytes(8)
    for image in (elf, fat):
        cu.cuModuleLoadData(image)
        for size in range(4, len(image)):
            with pytest.raises(ValueError, match="cut short"):
                cu.cuModuleLoadData(image[:size])


def test_strings_cannot_hide_a_nul():
    with pytest.raises(ValueError, match="fname: embedded null"):
        cu.cuModuleLoad("a\0b")


def test_a_log_buffer_needs_a_size_that_fits():
    log, size = cu.CU_JIT_ERROR_LOG_BUFFER, cu.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES
    cu.cuModuleLoadDataEx("", [log, size], [bytearray(8), 8])
    for options, values in (
        ([log, size], [bytearray(8), 9]),
        ([log], [bytearray(8)]),
        ([size], [1]),
    ):
        with pytest.raises(ValueError, match="must go with"):
            cu.cuModuleLoadDataEx("", options, values)


def test_the_linker_keeps_its_options_until_it_is_destroyed():
    log = bytearray(16)
    options = [cu.CU_JIT_INFO_LOG_BUFFER, cu.CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES]
    state = cu.cuLinkCreate(options, [log, len(log)])
    with pytest.raises(BufferError):
        log.clear()
    assert cu.cuLinkComplete(state) == b"cubin"
    assert log.startswith(b"linked\0")
    cu.cuLinkDestroy(state)
    log.clear()


def assert_gone(pointer):
    with pytest.raises(ValueError, match="has been freed"):
        cu.cuMemsetD8(pointer, 0, 1)


def test_shared_memory_ends_when_it_has_been_closed_as_often_as_opened():
    first, second = (cu.cuIpcOpenMemHandle(cu.CUipcMemHandle(), 1) for _ in range(2))
    inside = first + 4
    cu.cuIpcCloseMemHandle(second)
    cu.cuMemsetD8(inside, 0, 1)
    cu.cuIpcCloseMemHandle(first)
    assert_gone(inside)
    assert_gone(second)


def test_a_reserved_range_ends_when_it_is_freed():
    reserved = cu.cuMemAddressReserve(4096, 0, 0, 0)
    cu.cuMemAddressFree(reserved, 4096)
    assert_gone(reserved)


def test_a_graphics_pointer_serves_only_while_it_is_mapped_at_that_address(fake):
    resource, fake.mapped = cu.cuGraphicsGLRegisterBuffer(1, 0), 0x5000
    inside = cu.cuGraphicsResourceGetMappedPointer(resource)[0] + 4
    for address in (0x5000, 0x6000):
        cu.cuMemsetD8(inside, 0, 1)
        cu.cuGraphicsUnmapResources([resource], None)
        assert_gone(inside)
        fake.mapped = address
        cu.cuGraphicsMapResources([resource], None)
        pointer, _ = cu.cuGraphicsResourceGetMappedPointer(resource)
    assert_gone(inside)
    cu.cuMemsetD8(pointer, 0, 1)
    cu.cuGraphicsUnregisterResource(resource)
    with pytest.raises(ValueError, match="has been destroyed"):
        cu.cuMemsetD8(pointer, 0, 1)
