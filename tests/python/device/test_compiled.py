"""The kernels of cuload.compile keep the rules of order and lifetime."""

import gc
import threading
import weakref

import pytest

from python.binding import SIMULATED, cu, soon
from python.device import world
from python.device.world import COUNT, Gate, capture, read
from support import real_library

# The simulator knows these by name.
SOURCE = """
extern "C" __global__ void affine(unsigned *words, unsigned scale, unsigned offset) {
    words[threadIdx.x] = words[threadIdx.x] * scale + offset;
}
extern "C" __global__ void add(unsigned *words, const unsigned *more) {
    words[threadIdx.x] += more[threadIdx.x];
}
"""


@pytest.fixture(scope="module")
def module():
    if SIMULATED:
        from cuload import nvrtc

        nvrtc.load(real_library("nvrtc", "11.8.89"))
    return cu.compile(SOURCE)


@pytest.fixture(autouse=True)
def current_stream(library):
    """A kernel asks the exchange table for it before any array is described."""
    world.Exchanged.current = int(library.stream)


@pytest.fixture(params=[world.InterfaceArray, world.ExchangeArray])
def kind(request):
    """Of the arrays that tell their stream."""
    return request.param


def value_on(stream, array):
    """As the array's own library would read it."""
    value = cu.cuMemAllocHost(4)
    cu.cuMemcpyDtoHAsync(value, array.address, 4, stream)
    cu.cuStreamSynchronize(stream)
    return int.from_bytes(value, "little")


def test_it_runs_on_the_stream_of_its_arrays(module, library, kind):
    array = library.full(5, kind)
    graph = capture(library.stream, lambda: module["affine"](1, COUNT, array, 3, 1))
    assert read(array.address) == 5
    cu.cuGraphLaunch(cu.cuGraphInstantiate(graph, 0), library.stream)
    assert read(array.address) == 16


def test_a_stream_that_is_being_captured_comes_first(module, library, stream):
    add, first, second = module["add"], library.full(5), world.Library(stream).full(2)
    graph = capture(stream, lambda: add(1, COUNT, first, second))
    assert read(first.address) == 5
    cu.cuGraphLaunch(cu.cuGraphInstantiate(graph, 0), stream)
    assert read(first.address) == 7


@pytest.mark.parametrize("other", [*world.ARRAYS, world.ImmutableArray])
def test_it_waits_for_the_stream_of_every_array(module, library, stream, other):
    add, words = module["add"], world.Library(stream).full(1)
    world.delay(library.stream, 20_000)
    add(1, COUNT, words, library.full(7, other))
    assert value_on(stream, words) == 8


def test_the_stream_of_every_array_waits_for_it(module, library, stream):
    add, first, second = module["add"], world.Library(stream).full(1), library.full(7)
    cu.cuCtxSynchronize()
    world.delay(stream, 20_000)
    add(1, COUNT, first, second)
    cu.cuMemsetD32Async(second.address, 100, COUNT, library.stream)
    assert read(first.address) == 8


def test_an_array_outlives_its_deletion_on_another_stream(module, library, kind, stream, words):
    add = module["add"]
    gate = Gate(stream)
    add(1, COUNT, words, library.full(7, kind), stream=stream)
    other = library.full(9, kind)
    cu.cuStreamSynchronize(library.stream)
    gate.open()
    assert (read(words), read(other.address)) == (7, 9)


def test_a_thread_without_a_context_launches_and_compiles(module, words):
    def work(kernel):
        cu.cuCtxSetCurrent(None)
        kernel()(1, COUNT, words, 2, 1)

    for kernel in (lambda known=module["affine"]: known), lambda: cu.compile(SOURCE)["affine"]:
        thread = threading.Thread(target=work, args=[kernel])
        thread.start()
        thread.join()
    assert read(words) == 3


def test_shared_memory_needs_no_asking_for(module, words):
    module["affine"](1, COUNT, words, 1, 4, shared=60_000)
    assert read(words) == 4
    with pytest.raises(cu.CudaError, match="but the device allows"):
        module["affine"](1, COUNT, words, 1, 4, shared=1 << 20)


def test_a_module_goes_with_its_last_kernel_but_its_work_is_done(module, stream, words):
    own = cu.compile(SOURCE)
    handle, affine = own.handle, own["affine"]
    del own
    world.delay(stream, 20_000)
    affine(1, COUNT, words, 1, 6, stream=stream)
    del affine
    assert read(words) == 6
    with pytest.raises(ValueError, match="destroyed"):
        cu.cuModuleGetFunction(handle, "affine")


def test_a_graph_keeps_the_module(module, stream, words):
    own = [cu.compile(SOURCE)]
    alive = weakref.ref(own[0])
    graph = capture(stream, lambda: own.pop()["affine"](1, COUNT, words, 2, 1, stream=stream))
    executable = cu.cuGraphInstantiate(graph, 0)
    cu.cuGraphDestroy(graph)
    gc.collect()
    cu.cuGraphLaunch(executable, stream)
    assert read(words) == 1
    cu.cuGraphExecDestroy(executable)
    assert soon(lambda: alive() is None)


def test_another_librarys_graph_keeps_the_module(module, words):
    own, graph = cu.compile(SOURCE), world.foreign_graph()
    alive = weakref.ref(own)
    cu.cuGraphAddKernelNode(graph, [], world.kernel_node(own["affine"].function, words, 2, 1))
    del own
    assert alive()
    cu.cuGraphDestroy(graph)
    assert soon(lambda: alive() is None)


def test_a_module_may_come_and_go_during_a_capture(module, stream, words):
    def work():
        affine(1, COUNT, words, 1, 2, stream=stream)
        doomed.clear()
        cu.compile(SOURCE)["affine"](1, COUNT, words, 1, 3, stream=stream)

    affine, doomed = module["affine"], [cu.compile(SOURCE)["affine"]]
    doomed[0](1, COUNT, words, 1, 1, stream=stream)
    cu.cuGraphLaunch(cu.cuGraphInstantiate(capture(stream, work), 0), stream)
    assert read(words) == 6
