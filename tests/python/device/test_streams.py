"""What a stream uses stays alive until it is done, and waits for whatever writes it."""

import ctypes
import mmap
import threading
import weakref

import numpy
import pytest

from python.binding import INSTALLED, SIMULATOR, Runs, cu, soon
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


@pytest.mark.skipif(bool(INSTALLED), reason="only the simulator counts calls")
@pytest.mark.parametrize("kind", [world.InterfaceArray, world.ExchangeArray])
def test_an_array_on_its_own_stream_costs_only_the_question_of_capture(library, kind):
    count = ctypes.CDLL(str(SIMULATOR)).simulator_calls
    for library.stream, extra in ((cu.CUstream(0), 0), (cu.cuStreamCreate(1), 1)):
        array = library.full(1, kind)
        launch(kernels.add, library.stream, array, array)
        before = count()
        launch(kernels.add, library.stream, array, array)
        assert count() - before == 1 + extra
        assert read(array) == 4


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


def test_no_garbage_is_collected_on_the_drivers_thread(stream):
    threads = []

    def callback(_):
        garbage = Runs()
        garbage.append(garbage)
        weakref.finalize(garbage, lambda: threads.append(threading.get_ident()))
        del garbage
        threads.append(len([[] for _ in range(100_000)]))

    cu.cuLaunchHostFunc(stream, callback)
    cu.cuStreamSynchronize(stream)
    assert soon(lambda: len([[] for _ in range(100_000)]) and len(threads) == 2)
    assert threads[0] == 100_000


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


def test_a_finalizer_may_destroy_the_stream_that_is_waited_for(stream, words):
    class Job(bytearray):
        def __del__(self):
            cu.cuStreamDestroy(stream)

    world.delay(stream, 1000)
    cu.cuMemcpyHtoDAsync(words, Job(SIZE), SIZE, stream)
    cu.cuStreamSynchronize(stream)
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
