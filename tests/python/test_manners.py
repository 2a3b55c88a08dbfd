"""What users of other bindings expect: `with`, help(), hex(), iteration and sizes left out."""

import ctypes
from types import SimpleNamespace

import numpy
import pytest

from python.binding import SIMULATOR, DeviceArray, cu, kernel, launch, python
from support import api


@pytest.mark.parametrize(
    ("make", "symbol"),
    [
        (lambda: cu.cuStreamCreate(0), b"cuStreamDestroy_v2"),
        (lambda: cu.cuMemAlloc(8), b"cuMemFree_v2"),
    ],
)
def test_a_block_destroys_its_handle_whatever_ends_it(fake, make, symbol):
    with pytest.raises(KeyError), make() as handle:
        raise KeyError
    assert fake.symbol == symbol
    with pytest.raises(ValueError, match=r"destroyed|freed"), handle:
        pass


def test_a_block_takes_a_handle_from_among_other_results(fake):
    with cu.cuMemAllocPitch(8, 8, 4)[0]:
        pass
    assert fake.symbol == b"cuMemFree_v2"
    with cu.cuLinkCreate([], []):
        pass
    assert fake.symbol == b"cuLinkDestroy"


def test_a_block_frees_memory_in_the_way_that_it_was_made(fake):
    stream = cu.cuStreamCreate(0)
    with cu.cuMemAllocAsync(8, stream) as pointer:
        pass
    assert (fake.symbol, fake.arguments(2)) == (b"cuMemFreeAsync", [int(pointer), int(stream)])
    with cu.cuMemAddressReserve(4096, 0, 0, 0) as pointer:
        pass
    assert (fake.symbol, fake.arguments(2)) == (b"cuMemAddressFree", [int(pointer), 4096])
    with cu.cuMemAllocHost(8) as pinned:
        pass
    assert "freed" in repr(pinned)


def test_a_block_releases_a_primary_context_and_does_not_destroy_it(fake):
    with cu.cuDevicePrimaryCtxRetain(0), cu.cuDevicePrimaryCtxRetain(0):
        assert fake.retains == 3
    assert fake.retains == 1


def test_a_block_may_destroy_its_handle_itself(fake):
    with cu.cuEventCreate(0) as event:
        cu.cuEventDestroy(event)
        fake.symbol = None
    assert fake.symbol is None


def test_a_block_takes_nothing_that_the_program_did_not_create(fake):
    for other in (cu.CUstream(0x7770), cu.cuMemAlloc(8) + 4, kernel(), cu.CU_STREAM_LEGACY):
        with pytest.raises(TypeError, match="only the result of a call that creates one"), other:
            pass


def refuses_a_block(handle):
    with pytest.raises(TypeError, match="only the result of a call that creates one"), handle:
        pass


def test_a_block_refuses_what_was_looked_up(fake):
    with cu.cuDevicePrimaryCtxRetain(0) as context:
        fake.context = int(context)
        assert cu.cuCtxGetCurrent() == context
        refuses_a_block(cu.cuCtxGetCurrent())
        assert fake.retains == 2
    with cu.cuStreamCreate(0) as stream:
        found = [cu.CUstream(int(stream)), cu.CUlaunchConfig(hStream=stream).hStream]
        for each in found:
            assert each == stream and cu.cuStreamQuery(each)
            refuses_a_block(each)
    with pytest.raises(ValueError, match="this CUstream has been destroyed"):
        cu.cuStreamQuery(found[0])


def test_what_a_look_up_gave_serves_in_calls_but_not_in_a_block(fake):
    with cu.cuCtxCreate_v3([], 0, 0) as context:
        assert cu.cuCtxGetCurrent() == context
        refuses_a_block(cu.cuCtxGetCurrent())
        cu.cuCtxDestroy(cu.cuCtxGetCurrent())
        fake.symbol = None
    assert fake.symbol is None


def test_a_block_refuses_a_graph_that_was_looked_up_during_its_capture():
    script = """
import cuload as cu
from python.test_manners import refuses_a_block
cu.cuInit(0)
cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))
stream = cu.cuStreamCreate(0)
cu.cuStreamBeginCapture(stream, 0)
found = cu.cuStreamGetCaptureInfo_v2(stream)[2]
with cu.cuStreamEndCapture(stream) as graph:
    assert found == graph
    refuses_a_block(found)
"""
    python("-c", script, driver=SIMULATOR)


def test_each_retain_is_released_once(fake):
    first, second = cu.cuDevicePrimaryCtxRetain(0), cu.cuDevicePrimaryCtxRetain(0)
    with first, first:
        pass
    refuses_a_block(first)
    with cu.cuDevicePrimaryCtxRetain(0):
        cu.cuDevicePrimaryCtxRelease(0)
    released = cu.cuDevicePrimaryCtxRetain(0)
    cu.cuDevicePrimaryCtxRelease(0)
    refuses_a_block(released)
    with second:
        assert fake.retains == 2
    assert fake.retains == 1


def test_retains_that_were_dropped_still_count(fake):
    kept = cu.cuDevicePrimaryCtxRetain(0)
    for call in (cu.cuDevicePrimaryCtxRetain, cu.cuDevicePrimaryCtxRelease):
        for _ in range(5):
            call(0)
    with kept:
        assert fake.retains == 2
    assert fake.retains == 1


def test_a_block_does_not_free_again_what_a_graph_frees(fake):
    stream = cu.cuStreamCreate(0)
    cu.cuStreamBeginCapture(stream, 0)
    with cu.cuMemAllocAsync(8, stream) as pointer:
        cu.cuMemFreeAsync(pointer, stream)
        fake.symbol = None
    assert fake.symbol is None
    refuses_a_block(pointer)
    cu.cuStreamEndCapture(stream)


def test_the_driver_gets_ptx_whole_and_without_a_byte_order_mark(fake, tmp_path):
    ptx = b".version 8.0\n.entry only()"
    link = cu.cuLinkCreate([], [])
    for load in (
        cu.cuModuleLoadData,
        lambda code: cu.cuModuleLoadDataEx(code, [], []),
        lambda code: cu.cuLibraryLoadData(code, [], [], [], []),
        lambda code: cu.cuLinkAddData(link, cu.CU_JIT_INPUT_PTX, code, len(code), "a", [], []),
    ):
        load(ptx + b"\0\n")
        with pytest.raises(ValueError, match="NUL at byte 12, before its end"):
            load(ptx.replace(b"\n", b"\0"))
    (tmp_path / "a.ptx").write_bytes(ptx.replace(b"\n", b"\0"))
    with pytest.raises(ValueError, match="fname: this PTX has a NUL"):
        cu.cuModuleLoad(tmp_path / "a.ptx")
    module = cu.cuModuleLoadData("\ufeff" + ptx.decode())
    assert ctypes.string_at(int(module)).strip() == ptx  # the fake's module is its text


def test_a_frame_has_no_more_planes_than_its_array(fake):
    with pytest.raises(ValueError, match="planeCount: must be at most 3"):
        cu.cuEGLStreamProducerPresentFrame(
            cu.CUeglStreamConnection(8), cu.CUeglFrame(planeCount=4), None
        )


def test_a_handle_has_hex_but_passes_for_no_number(fake):
    stream = cu.CUstream(0x1230)
    assert hex(stream) == "0x1230"
    for use in (
        lambda: cu.cuMemFree(stream),
        lambda: cu.cuMemAlloc(stream),
        lambda: cu.CUdeviceptr(stream),
        lambda: cu.CUdeviceptr(8) + stream,
        lambda: cu.CUevent(stream),
        lambda: cu.CUDA_MEMCPY2D(srcDevice=stream),
        lambda: launch(kernel("f64"), (stream,)),
        lambda: launch(kernel("u32"), (stream,)),
    ):
        with pytest.raises(TypeError):
            use()


def test_an_enum_gives_each_value_once():
    assert list(cu.CUfunc_cache) == [0, 1, 2, 3] and len(cu.CUfunc_cache) == 4
    assert cu.CU_LIMIT_STACK_SIZE in cu.CUlimit
    assert len(set(cu.CUctx_flags)) == len(cu.CUctx_flags) < len(cu.CUctx_flags.__members__)


def test_an_object_gives_the_size_of_a_copy(fake):
    cu.cuMemcpyHtoD(64, b"abc")
    assert fake.seen() == b"abc"
    cu.cuMemcpyDtoD(64, DeviceArray(128))
    assert fake.arguments(3) == [64, 128, 16]
    cu.cuMemcpyDtoDAsync(cu.CUdeviceptr(DeviceArray(64)) + 4, 128, hStream=None)
    assert fake.arguments(3) == [68, 128, 12]


def test_a_size_that_is_in_doubt_must_be_given(fake):
    with pytest.raises(ValueError, match="ByteCount: must be given, since one side has"):
        cu.cuMemcpyHtoD(DeviceArray(64), b"abc")
    with pytest.raises(TypeError, match="ByteCount: must be given, since no argument"):
        cu.cuMemcpyDtoD(64, cu.cuMemAlloc(8))
    with pytest.raises(TypeError, match=r"lacks the argument 'hStream'$"):
        cu.cuMemcpyHtoDAsync(64, b"abc")


def test_a_stream_may_take_the_place_of_the_size(fake):
    for stream in (cu.CUstream(0x70), SimpleNamespace(__cuda_stream__=lambda: (0, 0x70))):
        cu.cuMemcpyDtoDAsync(64, DeviceArray(128), stream)
        assert fake.arguments(4) == [64, 128, 16, 0x70]
    for size_or_stream in (0, 16, None, numpy.int64(16)):
        with pytest.raises(TypeError, match=r"to leave out ByteCount, .* as in hStream="):
            cu.cuMemcpyDtoDAsync(64, DeviceArray(128), size_or_stream)


def test_an_overrun_that_the_driver_refuses_is_explained(fake):
    start, kind = 0x7000, cu.CU_MEMORYTYPE_DEVICE
    rows = cu.CUDA_MEMCPY2D(
        dstMemoryType=kind, dstDevice=start, dstPitch=32, WidthInBytes=8, Height=2
    )
    fake.result, fake.allocated = cu.CUDA_ERROR_INVALID_VALUE, 16
    for call, said in (
        (lambda: cu.cuMemcpyDtoD(start, start, 64), "needs 64 bytes, but its .* ends after 16$"),
        (lambda: cu.cuMemsetD32(start + 4, 0, 4), "dstDevice: needs 16 bytes, .* after 12$"),
        (lambda: cu.cuMemcpy2D(rows), "dstDevice: needs 40 bytes"),
    ):
        with pytest.raises(cu.CudaError, match=said):
            call()
    for address, size in ((start, 16), (start + 32, 64)):
        with pytest.raises(cu.CudaError) as caught:
            cu.cuMemsetD8(address, 0, size)
        assert caught.value.explanation == ""


def test_a_union_shows_the_member_that_was_set():
    attribute = cu.CUlaunchAttribute(value={"priority": -1})
    assert repr(attribute) == "CUlaunchAttribute(value=CUlaunchAttributeValue(priority=-1))"
    value = cu.CUlaunchAttributeValue()
    value.clusterDim.x = 2
    assert repr(value).count("=") == 2 and "x=2" in repr(value)
    assert "pad" not in repr(cu.CUlaunchAttributeValue(bytes(value)))
    assert repr(cu.CUuuid(bytes=b"a")) == "CUuuid(bytes=b'a')"


def test_help_has_the_prototype_the_release_and_a_link():
    text = cu.cuCtxGetDevice_v2.__doc__
    assert text.startswith("CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext ctx);")
    assert "Needs CUDA driver 13.0 (branch 580) or later.\nhttps://docs.nvidia.com/" in text
    assert "Needs CUDA driver 3.2 or later." in cu.cuMemcpyHtoDAsync.__doc__
    for function in api().functions_on("linux"):
        assert "https://" in getattr(cu, function.symbol).__doc__
