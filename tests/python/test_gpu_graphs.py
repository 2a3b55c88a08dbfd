"""What only the real driver can show of graphs: `make test-gpu`."""

import random
import weakref

import pytest

from python.binding import INSTALLED, cu, python
from python.device import world
from python.device.world import SIZE, capture, filled, kernel_node, kernels, launch, read
from support import ROOT

pytestmark = pytest.mark.skipif(not INSTALLED, reason="needs a GPU: make test-gpu")
NODES = 6


@pytest.fixture(scope="module", autouse=True)
def started():
    world.start()


def by_hand(arrays, shape, chance):
    """Its nodes are made in any order, which may keep the driver from updating another with it."""
    graph, order = cu.cuGraphCreate(0), list(range(NODES))
    first, second = chance.sample(order, 2)
    order[first], order[second] = second, first
    nodes = {
        i: cu.cuGraphAddKernelNode(graph, [], kernel_node(kernels.affine, arrays[i], 1, 1))
        for i in order
    }
    for i, parents in enumerate(shape):
        for parent in parents:
            cu.cuGraphAddDependencies_v1(graph, [nodes[parent]], [nodes[i]])
    return graph


def with_a_node_destroyed(arrays, shape, chance):
    graph = by_hand(arrays, shape, chance)
    cu.cuGraphDestroyNode(cu.cuGraphAddEmptyNode(graph, [chance.choice(cu.cuGraphGetNodes(graph))]))
    return graph


def captured(arrays, shape, chance):
    """Each node has a stream, and those join in any order."""
    origin, *streams = (cu.cuStreamCreate(1) for _ in range(1 + NODES))
    fork, *events = (cu.cuEventCreate(0) for _ in range(1 + NODES))

    def work():
        cu.cuEventRecord(fork, origin)
        for array, parents, stream, event in zip(arrays, shape, streams, events, strict=True):
            for awaited in (fork, *(events[parent] for parent in parents)):
                cu.cuStreamWaitEvent(stream, awaited, 0)
            launch(kernels.affine, stream, array, 1, 1)
            cu.cuEventRecord(event, stream)
        for event in chance.sample(events, NODES):
            cu.cuStreamWaitEvent(origin, event, 0)

    return capture(origin, work)


@pytest.mark.parametrize("make", [by_hand, captured, with_a_node_destroyed])
def test_a_node_that_is_set_after_an_update_lets_go_of_no_other_than_its_counterparts_array(make):
    chance, library, updates = random.Random(1), world.Library(cu.CUstream(0)), 0
    spare = cu.cuMemAlloc(SIZE)
    for _ in range(300):
        shape = [chance.sample(range(i), chance.randint(0, min(i, 2))) for i in range(NODES)]
        arrays = [library.full(0) for _ in range(NODES)]
        first, second = (make(each, shape, chance) for each in ([spare] * NODES, arrays))
        executable = cu.cuGraphInstantiate(first, 0)
        try:
            cu.cuGraphExecUpdate(executable, second)
        except cu.CudaError:
            continue
        finally:
            cu.cuGraphDestroy(second)
        watched = {each.address: weakref.ref(each) for each in arrays}
        arrays.clear()
        node, idle = (
            chance.choice(cu.cuGraphGetNodes(first)),
            kernel_node(kernels.add, spare, spare),
        )
        cu.cuGraphExecKernelNodeSetParams(executable, node, idle)
        cu.cuGraphLaunch(executable, None)
        unused = [address for address in watched if read(address) == 0]
        gone = [address for address, alive in watched.items() if alive() is None]
        assert len(unused) == 1
        assert gone == unused or (make is with_a_node_destroyed and not gone)
        updates += 1
    assert updates > 20


def test_a_captured_copy_from_within_a_buffer_gives_that_buffer_back():
    stream, source = cu.cuStreamCreate(1), filled(7)
    copy = cu.CUDA_MEMCPY2D(srcHost=source, srcXInBytes=4, srcY=1, srcPitch=32, dstPitch=32)
    copy.srcMemoryType, copy.dstMemoryType = cu.CU_MEMORYTYPE_HOST, cu.CU_MEMORYTYPE_DEVICE
    copy.dstDevice, copy.WidthInBytes, copy.Height = cu.cuMemAlloc(SIZE), 8, 2
    (node,) = cu.cuGraphGetNodes(capture(stream, lambda: cu.cuMemcpy2DAsync(copy, stream)))
    assert cu.cuGraphMemcpyNodeGetParams(node).srcHost is source


@pytest.mark.parametrize("when", ["between_steps_of_python", "within_one_call"])
def test_captures_by_another_library_race_with_the_release_of_arrays(when):
    done = python(ROOT / "tests/python/foreign_captures.py", when, driver=None)
    assert int(done.stdout) >= 100
