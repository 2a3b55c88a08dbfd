"""A graph keeps what its nodes use, for as long as anything can launch them."""

import ctypes
import threading
import time
import weakref

import numpy
import pytest

from python.binding import Runs, cu, soon
from python.device import world
from python.device.world import (
    ARRAYS,
    SIZE,
    Gate,
    capture,
    copy_node,
    filled,
    kernel_node,
    kernels,
    launch,
    read,
)


def built(stream, words, array):
    graph = cu.cuGraphCreate(0)
    cu.cuGraphAddKernelNode(graph, [], kernel_node(kernels.add, words, array))
    return graph


def captured(stream, words, array):
    return capture(stream, lambda: launch(kernels.add, stream, words, array))


def copied(stream, words, array):
    graph, node = cu.cuGraphCreate(0), copy_node(srcDevice=array, dstDevice=words)
    cu.cuGraphAddMemcpyNode(graph, [], node, cu.cuCtxGetCurrent())
    return graph


def cloned(stream, words, array):
    graph = captured(stream, words, array)
    clone = cu.cuGraphClone(graph)
    cu.cuGraphDestroy(graph)
    return clone


def as_child(stream, words, array):
    child, parent = built(stream, words, array), cu.cuGraphCreate(0)
    cu.cuGraphAddChildGraphNode(parent, [], child)
    cu.cuGraphDestroy(child)
    return parent


def set_from_what_was_got(stream, words, array):
    first, second = built(stream, words, array), built(stream, words, words)
    got = cu.cuGraphKernelNodeGetParams(*cu.cuGraphGetNodes(first))
    cu.cuGraphDestroy(first)
    cu.cuGraphKernelNodeSetParams(*cu.cuGraphGetNodes(second), got)
    return second


def copy_set_from_what_was_got(stream, words, array):
    graph = copied(stream, words, array)
    (node,) = cu.cuGraphGetNodes(graph)
    cu.cuGraphMemcpyNodeSetParams(node, cu.cuGraphMemcpyNodeGetParams(node))
    return graph


def of_another_library(stream, words, array):
    graph = world.foreign_graph()
    cu.cuGraphAddKernelNode(graph, [], kernel_node(kernels.add, words, array))
    return graph


MAKERS = [
    built,
    captured,
    copied,
    cloned,
    as_child,
    set_from_what_was_got,
    copy_set_from_what_was_got,
]


@pytest.mark.parametrize("kind", ARRAYS)
@pytest.mark.parametrize("make", [*MAKERS, of_another_library])
def test_an_array_lasts_until_the_last_launch_of_its_graph(stream, library, words, make, kind):
    for _ in [library.full(0), library.full(0)]:
        pass
    array = library.full(7, kind)
    cu.cuCtxSynchronize()
    alive, graph = weakref.ref(array), make(stream, words, array)
    del array
    executable = cu.cuGraphInstantiate(graph, 0)
    cu.cuGraphDestroy(graph)
    cu.cuGraphLaunch(executable, stream)
    cu.cuMemsetD32Async(words, 0, world.COUNT, stream)
    gate = Gate(stream)
    cu.cuGraphLaunch(executable, stream)
    cu.cuGraphExecDestroy(executable)
    other = library.full(9)
    cu.cuStreamSynchronize(library.stream)
    gate.open()
    assert (read(words), read(other)) == (7, 9)
    assert soon(lambda: alive() is None)


@pytest.mark.parametrize("kind", [*ARRAYS, world.ImmutableArray])
@pytest.mark.parametrize("make", [built, captured, cloned, as_child])
@pytest.mark.parametrize("legacy", [False, True])
def test_a_graph_waits_for_the_stream_that_was_writing_its_array(
    stream, library, words, make, kind, legacy
):
    library.stream = cu.CUstream(0) if legacy else library.stream
    library.full(0)
    world.delay(library.stream, 20_000)
    executable = cu.cuGraphInstantiate(make(stream, words, library.full(7, kind)), 0)
    cu.cuGraphLaunch(executable, stream)
    assert read(words) == 7


@pytest.mark.parametrize("kind", ARRAYS)
def test_an_array_that_is_captured_on_its_own_stream_is_kept(library, words, kind):
    graph = captured(library.stream, words, library.full(7, kind))
    other = library.full(9)
    cu.cuGraphLaunch(cu.cuGraphInstantiate(graph, 0), library.stream)
    assert (read(words), read(other)) == (7, 9)


def test_a_captured_buffer_cannot_be_resized_until_its_graphs_are_gone(stream, words):
    buffer = filled(7)
    graph = capture(stream, lambda: cu.cuMemcpyHtoDAsync(words, buffer, SIZE, stream))
    executable = cu.cuGraphInstantiate(graph, 0)
    for destroy, handle in ((cu.cuGraphDestroy, graph), (cu.cuGraphExecDestroy, executable)):
        with pytest.raises(BufferError):
            buffer.extend(b"more")
        destroy(handle)
    buffer.extend(b"more")


def test_a_buffer_that_is_replaced_goes_when_the_launches_before_are_done(stream, library, words):
    context, total = cu.cuCtxGetCurrent(), library.full(0)
    for _ in [library.pinned(0) for _ in range(4)]:
        pass
    upload = lambda: cu.cuMemcpyHtoDAsync(words, library.pinned(1000), SIZE, stream)  # noqa: E731
    graph = capture(stream, upload)
    (node,), executable, watched = cu.cuGraphGetNodes(graph), cu.cuGraphInstantiate(graph, 0), []
    gate = Gate(stream)
    for value in (1, 20, 300):
        source = library.pinned(value)
        watched.append(weakref.ref(source))
        cu.cuGraphExecMemcpyNodeSetParams(
            executable, node, copy_node(srcHost=source, dstDevice=words), context
        )
        del source
        cu.cuGraphLaunch(executable, stream)
        launch(kernels.add, stream, total, words)
    gate.open()
    assert read(total) == 321
    assert [each() is not None for each in watched] == [False, False, True]


def test_changing_a_captured_node_lets_go_of_what_it_had(stream, library, words):
    arrays = [library.full(1), library.full(20)]
    watched = [weakref.ref(array) for array in arrays]
    graph = capture(stream, lambda: [launch(kernels.add, stream, words, each) for each in arrays])
    arrays.clear()
    for node in cu.cuGraphGetNodes(graph):
        cu.cuGraphKernelNodeSetParams(node, kernel_node(kernels.add, words, words))
    assert [each() for each in watched] == [None, None]


@pytest.mark.parametrize("replaced", [0, 1])
def test_a_launch_waits_for_the_arrays_that_are_left(stream, library, words, replaced):
    arrays = [library.full(1, world.ExchangeArray) for _ in range(2)]
    graph = capture(stream, lambda: [launch(kernels.add, stream, words, x) for x in arrays])
    executable, idle = cu.cuGraphInstantiate(graph, 0), kernel_node(kernels.affine, words, 1, 0)
    cu.cuGraphExecKernelNodeSetParams(executable, cu.cuGraphGetNodes(graph)[replaced], idle)
    cu.cuGraphLaunch(executable, stream)
    cu.cuStreamSynchronize(stream)
    world.delay(library.stream, 10_000)
    cu.cuMemsetD32Async(arrays[1 - replaced], 20, world.COUNT, library.stream)
    cu.cuGraphLaunch(executable, stream)
    assert read(words) == 21


def test_a_launch_looks_only_at_the_arrays_that_the_nodes_have_now(stream, library, words):
    shared, other = (library.full(value, world.ExchangeArray) for value in (1, 20))
    graph = capture(stream, lambda: [launch(kernels.add, stream, words, shared) for _ in range(2)])
    executable = cu.cuGraphInstantiate(graph, 0)
    shared.managed.tensor.data += SIZE
    for node in cu.cuGraphGetNodes(graph):
        with pytest.raises(ValueError, match="it has been resized"):
            cu.cuGraphLaunch(executable, stream)
        cu.cuGraphExecKernelNodeSetParams(executable, node, kernel_node(kernels.add, words, other))
    cu.cuGraphLaunch(executable, stream)
    assert read(words) == 40


def test_a_graph_that_uses_freed_memory_is_refused_until_it_is_changed(stream, words):
    more = cu.cuMemAlloc(SIZE)
    graph = captured(stream, words, more + 0)
    executable = cu.cuGraphInstantiate(graph, 0)
    cu.cuMemFree(more)
    for use in (
        lambda: cu.cuGraphLaunch(executable, stream),
        lambda: cu.cuGraphInstantiate(graph, 0),
    ):
        with pytest.raises(ValueError, match=r"a node of the graph uses .* has been freed"):
            use()
    (node,) = cu.cuGraphGetNodes(graph)
    cu.cuGraphExecKernelNodeSetParams(executable, node, kernel_node(kernels.affine, words, 1, 5))
    cu.cuGraphLaunch(executable, stream)
    assert read(words) == 5


def test_a_graph_whose_module_or_registration_has_gone_is_refused(stream, words):
    module, buffer = cu.cuModuleLoadData(world.PTX), numpy.zeros(2 * SIZE, "u1")
    cu.cuMemHostRegister(buffer, len(buffer), 0)
    affine = cu.cuModuleGetFunction(module, "affine")
    for work, end in (
        (lambda: launch(affine, stream, words, 1, 1), lambda: cu.cuModuleUnload(module)),
        (
            lambda: cu.cuMemcpyHtoDAsync(words, buffer[SIZE:], SIZE, stream),
            lambda: cu.cuMemHostUnregister(buffer),
        ),
    ):
        executable = cu.cuGraphInstantiate(capture(stream, work), 0)
        end()
        with pytest.raises(ValueError, match="a node of the graph uses"):
            cu.cuGraphLaunch(executable, stream)


@pytest.mark.parametrize(
    "view", [lambda pinned: pinned, lambda pinned: numpy.frombuffer(pinned, "u4")]
)
def test_pinned_memory_cannot_be_freed_while_a_graph_uses_it(stream, words, view):
    pinned = cu.cuMemAllocHost(SIZE)
    graph = capture(stream, lambda: cu.cuMemcpyHtoDAsync(words, view(pinned), SIZE, stream))
    executable = cu.cuGraphInstantiate(graph, 0)
    cu.cuGraphDestroy(graph)
    with pytest.raises(BufferError, match="a graph still uses"):
        cu.cuMemFreeHost(pinned)
    world.delay(stream, 10_000)
    cu.cuGraphLaunch(executable, stream)
    cu.cuGraphExecDestroy(executable)
    cu.cuMemFreeHost(pinned)


def test_the_nodes_of_a_destroyed_graph_are_refused(stream, words):
    graph = built(stream, words, words)
    (node,) = cu.cuGraphGetNodes(graph)
    cu.cuGraphDestroy(graph)
    with pytest.raises(ValueError, match="CUgraphNode has been destroyed"):
        cu.cuGraphKernelNodeGetParams(node)


@pytest.mark.parametrize("create", [lambda: cu.cuGraphCreate(0), world.foreign_graph])
def test_a_host_node_runs_at_every_launch_and_is_never_released_by_the_driver(stream, create):
    graph, runs, threads = create(), Runs(), []
    weakref.finalize(
        runs, lambda: threads.append((threading.get_ident(), cu.cuStreamQuery(stream)))
    )
    note = cu.CUDA_HOST_NODE_PARAMS(
        fn=lambda runs: runs.append(threading.get_ident()), userData=runs
    )
    cu.cuGraphAddHostNode(graph, [], note)
    alive, executable = weakref.ref(runs), cu.cuGraphInstantiate(graph, 0)
    del runs, note
    cu.cuGraphDestroy(graph)
    for _ in range(3):
        cu.cuGraphLaunch(executable, stream)
    cu.cuStreamSynchronize(stream)
    drivers = list(alive())
    cu.cuGraphExecDestroy(executable)
    assert soon(lambda: threads)
    assert len(drivers) == 3
    assert threads[0][0] not in drivers


@pytest.mark.parametrize("kind", ARRAYS)
@pytest.mark.parametrize("make", [built, captured, cloned, as_child])
def test_each_launch_waits_for_arrays_that_are_filled_anew(stream, library, words, make, kind):
    array = library.full(1, kind)
    executable = cu.cuGraphInstantiate(make(stream, words, array), 0)
    for value in (20, 300):
        world.delay(library.stream, 10_000)
        cu.cuMemsetD32Async(array, value, world.COUNT, library.stream)
        cu.cuGraphLaunch(executable, stream)
        cu.cuStreamSynchronize(stream)
    assert read(words) == 320


def test_a_graph_waits_for_the_stream_on_which_its_array_was_captured(stream, library, words):
    library.full(0)
    world.delay(library.stream, 20_000)
    executable = cu.cuGraphInstantiate(captured(library.stream, words, library.full(7)), 0)
    library.stream = stream
    cu.cuGraphLaunch(executable, stream)
    assert read(words) == 7


def test_the_parameters_of_a_node_in_a_child_graph_keep_their_buffer(stream, words):
    child, parent, flat = (cu.cuGraphCreate(0) for _ in range(3))
    context, source = cu.cuCtxGetCurrent(), filled(7)
    cu.cuGraphAddMemcpyNode(child, [], copy_node(srcHost=source, dstDevice=words), context)
    node = cu.cuGraphAddChildGraphNode(parent, [], child)
    (inner,) = cu.cuGraphGetNodes(cu.cuGraphChildGraphNodeGetGraph(node))
    parameters = cu.cuGraphMemcpyNodeGetParams(inner)
    assert parameters.srcHost is source
    cu.cuGraphAddMemcpyNode(flat, [], parameters, context)
    cu.cuGraphDestroy(child)
    cu.cuGraphDestroy(parent)
    with pytest.raises(BufferError):
        source.clear()


def test_a_node_of_another_librarys_graph_lets_go_of_what_is_replaced(stream, library, words):
    graph, arrays = world.foreign_graph(), [library.full(value) for value in (1, 20, 300)]
    watched = [weakref.ref(each) for each in arrays]
    node = cu.cuGraphAddKernelNode(graph, [], kernel_node(kernels.add, words, arrays.pop(0)))
    first = cu.cuGraphInstantiate(graph, 0)
    while arrays:
        cu.cuGraphKernelNodeSetParams(node, kernel_node(kernels.add, words, arrays.pop(0)))
    assert soon(lambda: [each() is None for each in watched] == [False, True, False])
    cu.cuCtxSynchronize()
    for executable in (first, cu.cuGraphInstantiate(graph, 0)):
        cu.cuGraphLaunch(executable, stream)
    assert read(words) == 301


def test_a_node_of_another_librarys_graph_gives_back_what_it_was_given(stream, library, words):
    graph, context, source = world.foreign_graph(), cu.cuCtxGetCurrent(), library.pinned(7)
    node = cu.cuGraphAddMemcpyNode(graph, [], copy_node(srcHost=source, dstDevice=words), context)
    alive, parameters = weakref.ref(source), cu.cuGraphMemcpyNodeGetParams(node)
    assert parameters.srcHost is source
    cu.cuGraphMemcpyNodeSetParams(node, parameters)
    del source, parameters
    time.sleep(0.02)
    assert alive() is not None
    cu.cuGraphDestroy(graph)
    assert soon(lambda: alive() is None)


def test_host_memory_that_another_library_gave_a_node_is_only_an_address(stream, words):
    graph, context, node = world.foreign_graph(), cu.cuCtxGetCurrent(), ctypes.c_void_p()
    source = filled(7)
    copy = ctypes.create_string_buffer(bytes(copy_node(srcHost=source, dstDevice=words)))
    handles = [ctypes.c_void_p(int(each)) for each in (graph, context)]
    add = ctypes.CDLL(cu.driver_path()).cuGraphAddMemcpyNode
    assert add(ctypes.byref(node), handles[0], None, ctypes.c_size_t(0), copy, handles[1]) == 0
    (node,) = cu.cuGraphGetNodes(graph)
    parameters = cu.cuGraphMemcpyNodeGetParams(node)
    assert int(parameters.srcHost) == cu.address_of(source)
    with pytest.raises(TypeError):
        memoryview(parameters.srcHost)
    cu.cuGraphMemcpyNodeSetParams(node, copy_node(srcHost=parameters.srcHost, dstDevice=words))
    cu.cuGraphLaunch(cu.cuGraphInstantiate(graph, 0), stream)
    assert read(words) == 7


def test_a_node_of_no_known_graph_takes_no_objects(library, words):
    added = cu.cuGraphAddKernelNode(
        world.foreign_graph(), [], kernel_node(kernels.add, words, words)
    )
    node = cu.CUgraphNode(int(added))
    cu.cuGraphKernelNodeSetParams(node, kernel_node(kernels.add, words, words))
    with pytest.raises(ValueError, match="graph is not known"):
        cu.cuGraphKernelNodeSetParams(node, kernel_node(kernels.add, words, library.full(1)))


def test_an_array_may_change_its_class_within_its_library(stream, library, words):
    array = library.full(7, world.ExchangeArray)
    graph, original = built(stream, words, array), type(array)
    executable = cu.cuGraphInstantiate(graph, 0)
    cu.cuGraphLaunch(executable, stream)
    array.__class__ = type("OfAnotherLibrary", (original,), {})
    with pytest.raises(ValueError, match="an array of the graph: it has been given the class of"):
        cu.cuGraphLaunch(executable, stream)
    array.__class__ = type("Parameter", (original,), {})
    del array.__class__.__dlpack_c_exchange_api__
    cu.cuGraphLaunch(executable, stream)
    assert read(words) == 14
    (node,) = cu.cuGraphGetNodes(graph)
    cu.cuGraphKernelNodeSetParams(node, kernel_node(kernels.add, words, words))
    cu.cuGraphExecUpdate(executable, graph)
    del array
    cu.cuGraphLaunch(executable, stream)
    assert read(words) == 28


def test_a_graph_whose_array_has_moved_is_refused(stream, library, words):
    first, second = (library.full(7, world.ExchangeArray) for _ in range(2))
    work = lambda: [launch(kernels.add, stream, words, each) for each in (first, second)]  # noqa: E731
    executable = cu.cuGraphInstantiate(capture(stream, work), 0)
    for array in (first, second):
        array.managed.tensor.data += SIZE
        with pytest.raises(ValueError, match="an array of the graph: it has been resized"):
            cu.cuGraphLaunch(executable, stream)
        array.managed.tensor.data -= SIZE
    cu.cuGraphLaunch(executable, stream)
    assert read(words) == 14
