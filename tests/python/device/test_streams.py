"""What a stream uses stays alive until it is done, and waits for whatever writes it."""

import contextlib
import ctypes
import mmap
import threading
import time
import weakref

import numpy
import pytest

from python.binding import cu, soon
from python.device import world
from python.device.world import ARRAYS, COUNT, SIZE, Gate, filled, kernels, launch, read


def test_uploads_from_temporary_pinned_buffers_each_have_their_value(stream, library):
    targets = [cu.cuMemAlloc(SIZE) for _ in range(4)]
    for _ in [library.pinned(0) for _ in targets]:
        pass
    gate = Gate(stream)
    for value, target in enumerate(targets, 1):
        cu.cuMemcpyHtoDAsync(target, library.pinned(value), SIZE, stream)
    gate.open()
    assert [read(target) for target in targets] == [1, 2, 3, 4]


def wait_by_event(stream):
    event = cu.cuEventCreate(0)
    cu.cuEventRecord(event, stream)
    cu.cuEventSynchronize(event)


def wait_by_another_stream(stream):
    event, other = cu.cuEventCreate(0), cu.cuStreamCreate(1)
    cu.cuEventRecord(event, stream)
    cu.cuStreamWaitEvent(other, event, 0)
    cu.cuStreamSynchronize(other)


WAITS = [
    lambda stream: cu.cuStreamSynchronize(stream),
    lambda stream: cu.cuCtxSynchronize(),
    lambda stream: soon(lambda: cu.cuStreamQuery(stream)),
    wait_by_event,
    wait_by_another_stream,
]


@pytest.mark.parametrize("wait", WAITS)
def test_a_buffer_cannot_be_resized_until_its_copy_is_known_to_be_done(stream, words, wait):
    gate, buffer = Gate(stream), filled(7)
    cu.cuMemcpyHtoDAsync(words, buffer, SIZE, stream)
    with pytest.raises(BufferError):
        buffer.clear()
    gate.open()
    wait(stream)
    buffer.clear()
    assert read(words) == 7


@pytest.mark.parametrize("through_another_stream", [False, True])
def test_a_buffer_is_unlocked_by_its_own_event_while_later_copies_are_pending(
    stream, words, through_another_stream
):
    other, copies = cu.cuStreamCreate(cu.CU_STREAM_NON_BLOCKING), []
    for value in range(5):
        gate, buffer, event = Gate(stream), filled(value), cu.cuEventCreate(0)
        cu.cuMemcpyHtoDAsync(words, buffer, SIZE, stream)
        cu.cuEventRecord(event, stream)
        copies.append((gate, buffer, event))
    for gate, buffer, event in copies:
        with pytest.raises(BufferError):
            buffer.pop()
        gate.open()
        if through_another_stream:
            cu.cuStreamWaitEvent(other, event, 0)
            cu.cuStreamSynchronize(other)
        else:
            cu.cuEventSynchronize(event)
        buffer.pop()


def test_a_copy_to_the_host_shows_that_a_blocking_stream_is_done(words):
    stream, buffer = cu.cuStreamCreate(0), filled(7)
    world.delay(stream, 1000)
    cu.cuMemcpyHtoDAsync(words, buffer, SIZE, stream)
    cu.cuMemcpyDtoH(bytearray(SIZE), words, SIZE)
    buffer.clear()


def test_a_memoryview_may_be_released_while_its_copy_is_under_way(stream, words):
    gate = Gate(stream)
    with memoryview(filled(7)) as view:
        cu.cuMemcpyHtoDAsync(words, view, SIZE, stream)
    gate.open()
    assert read(words) == 7


def test_objects_go_without_any_further_call_even_after_their_stream(stream, library, words):
    gate, array = Gate(stream), library.full(7)
    alive = weakref.ref(array)
    launch(kernels.add, stream, words, array)
    del array
    cu.cuStreamDestroy(stream)
    cu.cuStreamSynchronize(cu.cuStreamCreate(1))
    assert alive()
    gate.open()
    assert soon(lambda: alive() is None)


@pytest.mark.parametrize("kind", ARRAYS)
@pytest.mark.parametrize("flags", [0, 1], ids=["blocking", "non-blocking"])
def test_an_array_outlives_its_deletion_on_another_stream(library, words, kind, flags):
    stream = cu.cuStreamCreate(flags)
    for _ in [library.full(0), library.full(0)]:
        pass
    gate = Gate(stream)
    launch(kernels.add, stream, words, library.full(7, kind))
    other = library.full(9, kind)
    cu.cuStreamSynchronize(library.stream)
    gate.open()
    assert (read(words), read(other)) == (7, 9)


@pytest.mark.parametrize("made_here", [False, True])
def test_an_array_outlives_its_deletion_on_a_stream_that_is_only_current(library, words, made_here):
    home, current = library.stream, cu.cuStreamCreate(1) if made_here else cu.CUstream(0)
    array, _ = library.full(7, world.ExchangeArray), len([library.full(0)])
    cu.cuCtxSynchronize()
    library.stream, gate = current, Gate(current)
    launch(kernels.add, current, words, array)
    alive, library.stream = weakref.ref(array), home
    del array
    other = library.full(9)
    cu.cuStreamSynchronize(home)
    gate.open()
    assert (read(words), read(other)) == (7, 9)
    assert soon(lambda: alive() is None)


def test_an_array_goes_while_another_is_in_constant_use(stream, library, words):
    once, always = library.full(7), library.full(1)
    alive = weakref.ref(once)
    launch(kernels.add, stream, words, once)
    del once
    assert soon(lambda: launch(kernels.add, stream, words, always) or alive() is None)


def test_an_array_goes_while_the_main_thread_waits_for_just_that(stream, library, words):
    array, gone = library.full(7), threading.Event()
    weakref.finalize(array, gone.set)
    for _ in range(3):
        launch(kernels.add, stream, words, array)
    del array
    assert gone.wait(5)


def test_a_capture_that_cuload_did_not_begin_is_left_alone(stream, library, words):
    driver, graph = ctypes.CDLL(cu.driver_path()), ctypes.c_void_p()
    handle, array = ctypes.c_void_p(int(stream)), library.full(7)
    alive, gate = weakref.ref(array), Gate(stream)
    launch(kernels.add, stream, words, array)
    assert driver.cuStreamBeginCapture_v2(handle, 0) == 0
    del array
    time.sleep(0.02)
    assert driver.cuStreamEndCapture(handle, ctypes.byref(graph)) == 0
    assert alive()
    gate.open()
    assert soon(lambda: alive() is None)


USES = [
    lambda words, array, stream: launch(kernels.add, stream, words, array),
    lambda words, array, stream: cu.cuMemcpyDtoDAsync(words, array, SIZE, stream),
    lambda words, array, stream: launch(kernels.add, None, words, array),
    lambda words, array, stream: launch(kernels.add, stream, words, cu.CUdeviceptr(array) + 4 - 4),
]


@pytest.mark.parametrize("kind", [*ARRAYS, world.ImmutableArray])
@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("legacy", [False, True])
def test_work_waits_for_the_stream_that_is_writing_its_array(
    stream, library, words, kind, use, legacy
):
    library.stream = cu.CUstream(0) if legacy else library.stream
    library.full(0)
    world.delay(library.stream, 10_000)
    use(words, library.full(7, kind), stream)
    assert read(words) == 7


@pytest.mark.parametrize("kind", ARRAYS)
def test_a_copy_to_the_host_waits_for_its_array(library, kind):
    library.full(0)
    world.delay(library.stream, 10_000)
    values = numpy.zeros(COUNT, "u4")
    cu.cuMemcpyDtoH(values, library.full(7, kind), SIZE)
    assert set(values) == {7}


def test_user_data_is_released_on_a_thread_that_may_call_the_driver(stream):
    threads = {}

    class Data:
        def __del__(self):
            cu.cuMemFree(cu.cuMemAlloc(4))
            threads["finalizer"] = threading.get_ident()

    def callback(data):
        threads["driver"] = threading.get_ident()
        return data

    cu.cuLaunchHostFunc(stream, callback, Data())
    assert soon(lambda: len(threads) == 2)
    assert threads["finalizer"] != threads["driver"]


def test_pinned_memory_and_its_views_are_memory_of_the_device(stream):
    pinned, registered = cu.cuMemAllocHost(2 * SIZE), numpy.full(COUNT, 3, "u4")
    cu.cuMemHostRegister(registered, SIZE, cu.CU_MEMHOSTREGISTER_DEVICEMAP)
    values = numpy.frombuffer(pinned, "u4")
    values[:] = 1
    launch(kernels.add, stream, values[COUNT:], registered)
    launch(kernels.add, stream, pinned, values[COUNT:])
    cu.cuMemHostUnregister(registered)
    assert values.tolist() == [5] * COUNT + [4] * COUNT
    with pytest.raises(TypeError, match="cannot reach an array on the host"):
        launch(kernels.add, stream, pinned, registered)


def test_freeing_pinned_memory_waits_for_a_copy_from_a_temporary_view(stream, words):
    pinned = cu.cuMemAllocHost(SIZE)
    numpy.frombuffer(pinned, "u4")[:] = 7
    world.delay(stream, 20_000)
    cu.cuMemcpyHtoDAsync(words, numpy.frombuffer(pinned, "u4"), SIZE, stream)
    cu.cuMemFreeHost(pinned)
    assert read(words) == 7


def test_an_array_that_holds_no_buffer_keeps_its_pinned_memory_all_the_same():
    pinned = cu.cuMemAllocHost(SIZE)
    values = numpy.ndarray(COUNT, "u4", buffer=pinned)
    values[:] = 7
    cu.cuMemFreeHost(pinned)
    assert "freed" in repr(pinned)
    assert read(int(pinned)) == values[0] == 7


def test_a_read_only_mapping_is_registered_only_for_reading(tmp_path, words):
    (tmp_path / "data").write_bytes(filled(7) * 16)
    with (tmp_path / "data").open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ)
    with pytest.raises(TypeError, match="needs CU_MEMHOSTREGISTER_READ_ONLY"):
        cu.cuMemHostRegister(mapping, len(mapping), 0)
    cu.cuMemHostRegister(mapping, len(mapping), cu.CU_MEMHOSTREGISTER_READ_ONLY)
    with pytest.raises(TypeError, match="read-only"):
        cu.cuMemsetD32(mapping, 0, 1)
    cu.cuMemcpyHtoD(words, mapping, SIZE)
    cu.cuMemHostUnregister(mapping)
    mapping.close()
    assert read(words) == 7


def test_whatever_has_been_destroyed_is_refused_under_every_name(stream, words):
    module = cu.cuModuleLoadData(world.PTX)
    affine, alias, inside = (
        cu.cuModuleGetFunction(module, "affine"),
        cu.CUstream(int(stream)),
        words + 4,
    )
    node = world.copy_node(srcHost=filled(1), dstDevice=words)
    cu.cuModuleUnload(module)
    cu.cuStreamDestroy(stream)
    cu.cuMemFree(int(words))
    cu.cuStreamCreate(0), cu.cuMemAlloc(SIZE)
    for use in (
        lambda: launch(affine, None, 0, 1, 1),
        lambda: cu.cuStreamSynchronize(alias),
        lambda: cu.cuStreamDestroy(stream),
        stream.__cuda_stream__,
        lambda: cu.cuMemFree(words),
        lambda: launch(kernels.affine, None, inside, 1, 1),
        lambda: cu.cuGraphAddMemcpyNode(cu.cuGraphCreate(0), [], node, cu.cuCtxGetCurrent()),
    ):
        with pytest.raises(ValueError, match=r"has been (destroyed|freed)"):
            use()


@pytest.mark.parametrize("later_work", [0, 50_000], ids=["after the wait", "during the wait"])
def test_a_finalizer_may_destroy_the_stream_that_is_waited_for(stream, words, later_work):
    destroyed = threading.Event()

    class Job(bytearray):
        def __del__(self):
            cu.cuStreamDestroy(stream)
            destroyed.set()

    gate = Gate(stream)
    cu.cuMemcpyHtoDAsync(words, Job(SIZE), SIZE, stream)
    world.delay(stream, later_work)
    gate.open()
    with contextlib.suppress(ValueError):  # The finalizer may even come before the wait.
        cu.cuStreamSynchronize(stream)
    assert destroyed.wait(5)
    with pytest.raises(ValueError, match="has been destroyed"):
        cu.cuStreamQuery(stream)


def test_a_slow_finalizer_keeps_no_other_buffer_locked(stream, words):
    finalizing, finish = threading.Event(), threading.Event()

    class Slow(bytearray):
        def __del__(self):
            finalizing.set()
            finish.wait(5)

    buffer = filled(1)
    gate = Gate(stream)
    cu.cuMemcpyHtoDAsync(words, Slow(SIZE), SIZE, stream)
    cu.cuMemcpyHtoDAsync(words, buffer, SIZE, stream)
    gate.open()
    assert finalizing.wait(5)
    cu.cuStreamSynchronize(stream)
    buffer.clear()
    finish.set()


def test_a_scalar_in_pinned_memory_is_no_pointer_and_no_number(stream):
    scalar = numpy.frombuffer(cu.cuMemAllocHost(8), "u8").reshape(())
    with pytest.raises(TypeError, match="its value or its address"):
        launch(kernels.affine, stream, scalar, 1, 1)


def test_memory_is_freed_through_a_wrapper_only_if_it_was_allocated_here(library, words):
    cu.cuMemFree(world.InterfaceArray(library, int(words)))
    with pytest.raises(ValueError, match="has been freed"):
        read(words)
    with pytest.raises(TypeError, match="another library's object"):
        cu.cuMemFree(world.InterfaceArray(library, 4096))
