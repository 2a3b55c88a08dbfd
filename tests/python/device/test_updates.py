"""An update gives an executable graph what another graph uses, and lets go of the rest."""

import weakref

import pytest

from python.binding import cu
from python.device.test_graphs import built
from python.device.world import Gate, capture, kernel_node, kernels, launch, read


def test_an_update_takes_over_what_the_other_graph_uses(stream, library, words):
    old, new = library.full(1), library.full(20)
    graphs, watched = [built(stream, words, each) for each in (old, new)], weakref.ref(old)
    executable = cu.cuGraphInstantiate(graphs[0], 0)
    cu.cuGraphExecUpdate(executable, graphs[1])
    del old, new
    for graph in graphs:
        cu.cuGraphDestroy(graph)
    others = library.full(300), library.full(300)
    cu.cuGraphLaunch(executable, stream)
    assert (read(words), watched(), len(others)) == (20, None, 2)


@pytest.mark.parametrize("index", range(3))
def test_a_node_that_is_set_after_an_update_lets_go_of_what_its_counterpart_had(
    stream, library, words, index
):
    def chain(arrays):
        return capture(stream, lambda: [launch(kernels.add, stream, words, x) for x in arrays])

    first, arrays = chain([words] * 3), [library.full(value) for value in (1, 20, 300)]
    watched, executable = [weakref.ref(each) for each in arrays], cu.cuGraphInstantiate(first, 0)
    second = chain(arrays)
    cu.cuGraphExecUpdate(executable, second)
    cu.cuGraphDestroy(second)
    arrays.clear()
    node = cu.cuGraphGetNodes(first)[index]
    cu.cuGraphExecKernelNodeSetParams(executable, node, kernel_node(kernels.affine, words, 1, 0))
    assert [each() is None for each in watched] == [i == index for i in range(3)]
    cu.cuGraphLaunch(executable, stream)
    assert read(words) == 321 - (1, 20, 300)[index]


def test_an_update_from_the_first_graph_follows_the_changes_to_both(stream, library, words):
    arrays = [library.full(value) for value in (1, 20, 300, 4000)]
    watched = [weakref.ref(each) for each in arrays]
    graph = capture(stream, lambda: [launch(kernels.add, stream, words, x) for x in arrays[:2]])
    (first, second), executable = cu.cuGraphGetNodes(graph), cu.cuGraphInstantiate(graph, 0)
    cu.cuGraphKernelNodeSetParams(first, kernel_node(kernels.add, words, arrays[2]))
    changed = kernel_node(kernels.add, words, arrays[3])
    cu.cuGraphExecKernelNodeSetParams(executable, second, changed)
    cu.cuGraphExecUpdate(executable, graph)
    cu.cuGraphDestroy(graph)
    del changed, arrays[:]
    assert [each() is None for each in watched] == [True, False, False, True]
    cu.cuGraphLaunch(executable, stream)
    assert read(words) == 320


def one_node_graphs(stream, library, words, values):
    """The graphs, their nodes, and weak references to their arrays."""
    arrays = [library.full(value) for value in values]
    graphs = [built(stream, words, each) for each in arrays]
    return graphs, [cu.cuGraphGetNodes(each)[0] for each in graphs], [*map(weakref.ref, arrays)]


def test_graphs_that_take_turns_in_updates_keep_their_arrays_for_each_launch(
    stream, library, words
):
    graphs, _, watched = one_node_graphs(stream, library, words, (1, 20, 300))
    executable = cu.cuGraphInstantiate(graphs[0], 0)
    gate = Gate(stream)
    for graph in graphs * 2:
        cu.cuGraphExecUpdate(executable, graph)
        cu.cuGraphLaunch(executable, stream)
    for graph in graphs:
        cu.cuGraphDestroy(graph)
    assert all(each() for each in watched)
    gate.open()
    assert read(words) == 642
    assert [each() is None for each in watched] == [True, True, False]


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("in_use", [False, True])
def test_a_change_to_a_graph_shows_in_its_next_update(stream, library, words, index, in_use):
    graphs, nodes, watched = one_node_graphs(stream, library, words, (1, 20))
    executable, new = cu.cuGraphInstantiate(graphs[0], 0), library.full(300)
    for turn in (1, 0, index if in_use else 1 - index):
        cu.cuGraphExecUpdate(executable, graphs[turn])
    cu.cuGraphKernelNodeSetParams(nodes[index], kernel_node(kernels.add, words, new))
    assert (watched[index]() is not None) == in_use
    cu.cuGraphExecUpdate(executable, graphs[index])
    cu.cuGraphDestroy(graphs[index])
    alive = weakref.ref(new)
    del new
    cu.cuGraphLaunch(executable, stream)
    assert (read(words), watched[index](), alive() is None) == (300, None, False)


@pytest.mark.parametrize("index", [0, 1])
def test_a_repeated_update_undoes_a_change_to_a_node(stream, library, words, index):
    graphs, nodes, watched = one_node_graphs(stream, library, words, (1, 20))
    executable, passing = cu.cuGraphInstantiate(graphs[0], 0), library.full(300)
    alive = weakref.ref(passing)
    cu.cuGraphExecUpdate(executable, graphs[index])
    cu.cuGraphExecKernelNodeSetParams(
        executable, nodes[0], kernel_node(kernels.add, words, passing)
    )
    del passing
    cu.cuGraphExecUpdate(executable, graphs[index])
    cu.cuGraphDestroy(graphs[index])
    cu.cuGraphLaunch(executable, stream)
    assert (read(words), alive(), watched[index]() is None) == ((1, 20)[index], None, False)


def test_updates_go_on_once_the_first_graph_has_gone(stream, library, words):
    graphs, nodes, watched = one_node_graphs(stream, library, words, (1, 20))
    executable = cu.cuGraphInstantiate(graphs[0], 0)
    cu.cuGraphDestroy(graphs[0])
    cu.cuGraphExecUpdate(executable, graphs[1])
    cu.cuGraphKernelNodeSetParams(nodes[1], kernel_node(kernels.add, words, library.full(300)))
    assert [each() is None for each in watched] == [True, False]
    cu.cuGraphExecUpdate(executable, graphs[1])
    cu.cuGraphLaunch(executable, stream)
    assert (read(words), watched[1]()) == (300, None)


def test_each_executable_graph_follows_the_changes_to_their_graph(stream, library, words):
    (graph,), (node,), (old,) = one_node_graphs(stream, library, words, [1])
    executables = [cu.cuGraphInstantiate(graph, 0) for _ in range(3)]
    cu.cuGraphKernelNodeSetParams(node, kernel_node(kernels.add, words, library.full(20)))
    for executable in executables:
        assert old() is not None
        cu.cuGraphExecUpdate(executable, graph)
    cu.cuGraphDestroy(graph)
    for executable in executables:
        cu.cuGraphLaunch(executable, stream)
    assert (read(words), old()) == (60, None)
