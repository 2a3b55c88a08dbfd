"""Calls on one graph that fall within each other, at chosen points. Only the simulator can stop a
call halfway: see test_simulator.py."""

import ctypes
import gc
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest

from python.binding import SIMULATOR, cu
from python.device import conftest, world
from python.device.test_graphs import built
from python.device.world import COUNT, Gate, kernel_node, kernels, read

device, idle_afterwards, library = conftest.device, conftest.idle_afterwards, conftest.library
at_each_collection = pytest.mark.parametrize("objects", range(4))


Interlude = ctypes.CFUNCTYPE(None)


def before_next_call(interlude):
    ctypes.CDLL(str(SIMULATOR)).simulator_before_next_call(interlude)


def meanwhile(first, second):
    """Makes the second call on another thread, while the first is inside the driver."""
    context, begun, results = cu.cuCtxGetCurrent(), threading.Event(), []

    def other():
        cu.cuCtxSetCurrent(context)
        begun.set()
        second()

    @Interlude
    def interlude():
        results.append(pool.submit(other))
        begun.wait(5)
        time.sleep(0.02)

    with ThreadPoolExecutor(1) as pool:
        before_next_call(interlude)
        first()
    results[0].result()


@contextmanager
def collecting(action, objects):
    """Runs the action once: in a collection after so many new objects, or else at the end."""
    pending, thresholds = [action], gc.get_threshold()

    def run(*_):
        # cuload's own thread collects too, and the test would not wait for that one.
        if pending and threading.current_thread() is threading.main_thread():
            pending.pop()()

    def arm():
        gc.collect(0)
        held.append([])  # A threshold of 0 would turn the collector off.
        gc.callbacks.append(run)
        gc.set_threshold(gc.get_count()[0] + objects)

    held = [cu.CUgraph(i) for i in range(100)]  # No memory of an old handle is left to reuse.
    try:
        yield arm
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(run)
    run()


def result_after_reuse(library, gate, words):
    others = [library.full(1000) for _ in range(4)]
    cu.cuStreamSynchronize(library.stream)
    gate.open()
    result = read(words)
    others.clear()
    return result


def test_a_launch_that_waits_for_an_update_holds_the_new_arrays(stream, library, words):
    plain, graph = built(stream, words, words), built(stream, words, library.full(1))
    executable, gate = cu.cuGraphInstantiate(plain, 0), Gate(stream)
    meanwhile(
        partial(cu.cuGraphExecUpdate, executable, graph),
        partial(cu.cuGraphLaunch, executable, stream),
    )
    cu.cuGraphExecUpdate(executable, plain)
    cu.cuGraphDestroy(graph)
    assert result_after_reuse(library, gate, words) == 1


@pytest.mark.parametrize("whole", [True, False])
def test_a_launch_waits_for_arrays_that_come_during_an_earlier_wait(stream, library, words, whole):
    changes = []

    class Interrupted(world.InterfaceArray):
        @property
        def __cuda_array_interface__(self):
            while changes:
                before_next_call(changes.pop())
            return super().__cuda_array_interface__

    other = world.Library(cu.cuStreamCreate(cu.CU_STREAM_NON_BLOCKING))
    old, new = other.full(20, Interrupted), library.full(1000)
    first, second = built(stream, words, old), built(stream, words, new)
    executable, (node,) = cu.cuGraphInstantiate(first, 0), cu.cuGraphGetNodes(first)
    gates = []

    @Interlude
    def change():
        if whole:
            cu.cuGraphExecUpdate(executable, second)
        else:
            parameters = kernel_node(kernels.add, words, new)
            cu.cuGraphExecKernelNodeSetParams(executable, node, parameters)
        gates.append(Gate(library.stream))
        cu.cuMemsetD32Async(new.address, 1, COUNT, library.stream)

    changes.append(change)
    cu.cuGraphLaunch(executable, stream)
    time.sleep(0.02)
    gates[0].open()
    assert read(words) == 1


def test_a_child_graph_is_copied_as_it_is_after_a_change(stream, library, words):
    array = library.full(1)
    child, parent, watched = built(stream, words, array), cu.cuGraphCreate(0), weakref.ref(array)
    (node,) = cu.cuGraphGetNodes(child)
    del array
    meanwhile(
        partial(cu.cuGraphKernelNodeSetParams, node, kernel_node(kernels.add, words, words)),
        partial(cu.cuGraphAddChildGraphNode, parent, [], child),
    )
    assert watched() is None


@at_each_collection
def test_an_update_in_a_collection_during_an_update(stream, library, words, objects):
    first, *others = (built(stream, words, library.full(value)) for value in (1, 2, 3))
    executable, update = cu.cuGraphInstantiate(first, 0), cu.cuGraphExecUpdate
    with collecting(lambda: update(executable, others[0]), objects) as arm:
        arm()
        update(executable, others[1])
    for graph in others:
        cu.cuGraphDestroy(graph)
    gate = Gate(stream)
    cu.cuGraphLaunch(executable, stream)
    assert result_after_reuse(library, gate, words) in (2, 3)


@at_each_collection
def test_an_update_in_a_collection_during_a_launch(stream, library, words, objects):
    plain, graph = built(stream, words, words), built(stream, words, library.full(1))
    executable, launch = cu.cuGraphInstantiate(graph, 0), cu.cuGraphLaunch
    cu.cuGraphDestroy(graph)
    launch(executable, stream)
    assert read(words) == 1
    gate = Gate(stream)
    with collecting(lambda: cu.cuGraphExecUpdate(executable, plain), objects) as arm:
        arm()
        launch(executable, stream)
    assert result_after_reuse(library, gate, words) == 2


@at_each_collection
def test_a_change_in_a_collection_during_an_instantiation(stream, library, words, objects):
    graph, instantiate = built(stream, words, library.full(1)), cu.cuGraphInstantiate
    (node,), parameters = cu.cuGraphGetNodes(graph), kernel_node(kernels.affine, words, 0, 1)
    with collecting(lambda: cu.cuGraphKernelNodeSetParams(node, parameters), objects) as arm:
        arm()
        executable = instantiate(graph, 0)
    gate = Gate(stream)
    cu.cuGraphLaunch(executable, stream)
    assert result_after_reuse(library, gate, words) == 1
