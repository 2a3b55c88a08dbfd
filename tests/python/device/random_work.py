"""Random launches, copies, captures, updates, frees and collections, compared with a NumPy model.

    python -m python.device.random_work SEED STEPS [peers]

With `peers`, PyTorch and CuPy supply arrays and pinned buffers too. The test orders its own streams
one after another. Waiting for the arrays' streams, and keeping things alive, is left to cuload.
"""

import ctypes
import faulthandler
import gc
import random
import sys
import weakref
from dataclasses import dataclass, field

import numpy

from python.binding import SIMULATED, SIMULATOR, Runs, cu, soon
from python.device import world
from python.device.world import COUNT, SIZE, copy_node, kernel_node, kernels


@dataclass(eq=False)
class Value:
    """What some memory holds once all the work so far is done."""

    words: numpy.ndarray
    freed: bool = False


@dataclass(eq=False)
class Step:
    """The model of one piece of work. It refers to nothing that cuload has to keep alive."""

    kind: str
    values: tuple
    apply: object


@dataclass(eq=False)
class Graph:
    handle: object
    steps: list
    nodes: list = field(default_factory=list)  # of an executable graph, those of its original
    original: object = None


class Test:
    def __init__(self, seed, peers):
        self.random, self.context = random.Random(seed), cu.cuCtxGetCurrent()
        self.libraries = [world.Library(cu.CUstream(0)), world.Library(cu.cuStreamCreate(1))]
        self.streams = [
            cu.cuStreamCreate(1),
            cu.cuStreamCreate(0),
            *(x.stream for x in self.libraries),
        ]
        self.stream, self.event = self.streams[0], cu.cuEventCreate(0)
        self.arrays, self.graphs, self.executables = [], [], []
        self.downloads, self.watched, self.calls, self.expected_calls = {}, set(), [], []
        self.checked = self.refused = 0
        self.makers = [self.library_array] * 3 + [self.allocation]
        self.buffers = [world.filled, self.plain_buffer, self.libraries[0].pinned]
        if peers:
            self.add_peers()

    # Memory

    def number(self):
        return self.random.randrange(1 << 31)

    def watch(self, thing):
        token = object()
        self.watched.add(token)
        weakref.finalize(thing, self.watched.remove, token)
        return thing

    def library_array(self, value):
        library = self.random.choice(self.libraries)
        if self.random.random() < 0.3:
            world.delay(library.stream, 200)
        return self.watch(library.full(value, self.random.choice(world.ARRAYS)))

    def allocation(self, value):
        pointer = cu.cuMemAlloc(SIZE)
        cu.cuMemsetD32Async(pointer, value, COUNT, self.stream)
        return pointer

    def plain_buffer(self, value):
        return self.watch(numpy.full(COUNT, value, "u4"))

    def add_peers(self):
        import cupy
        import torch

        def tensor(value):
            world.delay(None, 100)
            return self.watch(torch.full((COUNT,), value, dtype=torch.int32, device="cuda"))

        def pinned(value):
            return self.watch(torch.full((COUNT,), value, dtype=torch.int32, pin_memory=True))

        def array(value):
            return self.watch(cupy.full(COUNT, value, "u4"))

        def on_a_side_stream(value):
            """Its memory goes to the next such array, whatever stream is current later."""
            with side:
                made = array(value)
            cupy.cuda.get_current_stream().wait_event(side.record())
            return made

        side = cupy.cuda.Stream(non_blocking=True)
        self.makers += [tensor, tensor, array, on_a_side_stream]
        self.makers += [lambda value: self.watch(torch.from_dlpack(on_a_side_stream(value)))]
        self.buffers += [pinned, lambda value: pinned(value).numpy()]

    def make_array(self):
        value = self.number()
        self.arrays.append(
            (self.random.choice(self.makers)(value), Value(numpy.full(COUNT, value, "u4")))
        )
        if len(self.arrays) > 10:
            self.drop_array()

    def drop_array(self):
        if len(self.arrays) <= 2:
            return
        array, value = self.arrays.pop(self.random.randrange(len(self.arrays)))
        if isinstance(array, cu.CUdeviceptr):
            cu.cuMemFree(array)
            value.freed = True
        elif self.random.random() < 0.3:
            cycle = [array]
            cycle.append(cycle)

    # Work. Each kind gives its model, a function that puts it on a stream, and its node.

    def affine(self):
        (array, value), times, plus = (
            self.random.choice(self.arrays),
            self.number() | 1,
            self.number(),
        )

        def apply():
            value.words = value.words * numpy.uint32(times) + numpy.uint32(plus)

        return self.kernel(
            Step("affine", (value,), apply), kernels.affine, array, times, numpy.int64(plus)
        )

    def add(self):
        (first, total), (second, more) = self.random.sample(self.arrays, 2)

        def apply():
            total.words = total.words + more.words

        return self.kernel(Step("add", (total, more), apply), kernels.add, first, second)

    def kernel(self, step, kernel, *arguments):
        return (
            step,
            lambda on: world.launch(kernel, on, *arguments),
            kernel_node(kernel, *arguments),
        )

    def upload(self):
        (array, value), number = self.random.choice(self.arrays), self.number()
        source = self.random.choice(self.buffers)(number)
        step = Step(
            "upload", (value,), lambda: setattr(value, "words", numpy.full(COUNT, number, "u4"))
        )
        node = copy_node(srcHost=source, dstDevice=array)
        return step, lambda on: cu.cuMemcpyHtoDAsync(array, source, SIZE, on), node

    def copy(self):
        (target, value), (source, copied) = self.random.sample(self.arrays, 2)
        step = Step("copy", (value, copied), lambda: setattr(value, "words", copied.words))
        node = copy_node(srcDevice=source, dstDevice=target)
        return step, lambda on: cu.cuMemcpyDtoDAsync(target, source, SIZE, on), node

    def call(self):
        number, calls = self.number(), self.calls
        node = cu.CUDA_HOST_NODE_PARAMS(fn=calls.extend, userData=self.watch(Runs([number])))
        step = Step("call", (), lambda: self.expected_calls.append(number))
        return step, lambda on: cu.cuLaunchHostFunc(on, node.fn, node.userData), node

    def work(self, kind=None):
        kinds = ["affine", "add", "upload", "copy"] * 3 + ["call"]
        return getattr(self, kind or self.random.choice(kinds))()

    def enqueue(self):
        step, put_on, _ = self.work()
        put_on(self.stream)
        step.apply()

    def download(self):
        array, value = self.random.choice(self.arrays)
        target = self.random.choice([self.plain_buffer, *[self.libraries[0].pinned] * 5])(0)
        cu.cuMemcpyDtoHAsync(target, array, SIZE, self.stream)
        self.downloads[id(target)] = target, value.words

    def delay(self):
        world.delay(self.stream, 300)

    def change_stream(self):
        cu.cuEventRecord(self.event, self.stream)
        if self.stream is self.streams[0] and self.random.random() < 0.2:
            cu.cuStreamDestroy(self.stream)
            self.streams[0] = cu.cuStreamCreate(1)
        self.stream = self.random.choice(self.streams)
        cu.cuStreamWaitEvent(self.stream, self.event, 0)

    def check(self):
        if self.random.random() < 0.5:
            cu.cuStreamSynchronize(self.stream)
        else:
            cu.cuEventRecord(self.event, self.stream)
            cu.cuEventSynchronize(self.event)
        for got, expected in self.downloads.values():
            assert numpy.array_equal(got, expected), f"got {got[0]}, not {expected[0]}"
        assert self.calls == self.expected_calls
        self.checked += len(self.downloads) + len(self.calls)
        for done in (self.downloads, self.calls, self.expected_calls):
            done.clear()

    def collect(self):
        gc.collect(1)

    # Graphs

    def node_call(self, verb, step, *before, node):
        name = {"affine": "Kernel", "add": "Kernel", "call": "Host"}.get(step.kind, "Memcpy")
        context = [self.context] if name == "Memcpy" and verb != "cuGraph{}NodeSetParams" else []
        return getattr(cu, verb.format(name))(*before, node, *context)

    def new_graph(self, kinds):
        """A chain of nodes. The libraries make their arrays before the capture begins."""
        pieces = [self.work(kind) for kind in kinds]
        if self.random.random() < 0.5:
            on = self.random.choice([self.streams[0], self.libraries[1].stream])
            handle = world.capture(on, lambda: [put_on(on) for _, put_on, _ in pieces])
        else:
            handle, last = cu.cuGraphCreate(0), []
            for step, _, node in pieces:
                last = [self.node_call("cuGraphAdd{}Node", step, handle, last, node=node)]
        return Graph(handle, [step for step, _, _ in pieces], in_order(handle))

    def make_graph(self):
        self.graphs.append(self.new_graph([None] * self.random.randint(1, 4)))
        if len(self.graphs) > 4:
            self.destroy_graph()

    def unless_freed(self, graph, call):
        """Whether the call went through, which it must not if the graph uses freed memory."""
        if not uses_freed(graph):
            return call() or True
        try:
            call()
        except ValueError:
            self.refused += 1
            return False
        raise AssertionError("a graph that uses freed memory was not refused")

    def clone_graph(self):
        graph = self.random.choice(self.graphs)
        if clone := self.unless_freed(graph, lambda: cu.cuGraphClone(graph.handle)):
            self.graphs.append(Graph(clone, list(graph.steps), in_order(clone)))
            self.destroy_graph()

    def destroy_graph(self):
        if len(self.graphs) > 1:
            cu.cuGraphDestroy(self.graphs.pop(self.random.randrange(len(self.graphs))).handle)

    def set_node(self):
        graph = self.random.choice(self.graphs)
        index = self.random.randrange(len(graph.steps))
        graph.steps[index], _, node = self.work(graph.steps[index].kind)
        self.node_call("cuGraph{}NodeSetParams", graph.steps[index], graph.nodes[index], node=node)

    def instantiate(self):
        graph = self.random.choice(self.graphs)
        if handle := self.unless_freed(graph, lambda: cu.cuGraphInstantiate(graph.handle, 0)):
            self.executables.append(Graph(handle, list(graph.steps), graph.nodes, graph))
        if len(self.executables) > 3:
            cu.cuGraphExecDestroy(self.executables.pop(self.random.randrange(4)).handle)

    def set_exec_node(self):
        executable = self.random.choice(self.executables)
        index = self.random.randrange(len(executable.steps))
        # The driver cannot change between pinned and pageable memory in an executable graph.
        if executable.original in self.graphs and executable.steps[index].kind != "upload":
            step, _, node = self.work(executable.steps[index].kind)
            handles = executable.handle, executable.nodes[index]
            self.node_call("cuGraphExec{}NodeSetParams", step, *handles, node=node)
            executable.steps[index] = step

    def update_exec(self):
        executable = self.random.choice(self.executables)
        kinds = [step.kind for step in executable.steps]
        alike = [each for each in self.graphs if [step.kind for step in each.steps] == kinds]
        graph = self.random.choice([*alike, None])
        if graph is None or uses_freed(graph):
            graph = self.new_graph(kinds)
            if len(self.graphs) < 6 and self.random.random() < 0.5:
                self.graphs.append(graph)
        try:
            cu.cuGraphExecUpdate(executable.handle, graph.handle)
            executable.steps = list(graph.steps)
        except cu.CudaError as error:
            assert error.code == cu.CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE
        if graph not in self.graphs:
            cu.cuGraphDestroy(graph.handle)

    def launch_graph(self):
        executable = self.random.choice(self.executables)
        if self.unless_freed(executable, lambda: cu.cuGraphLaunch(executable.handle, self.stream)):
            for step in executable.steps:
                step.apply()

    # The whole

    def run(self, steps):
        weights = {
            **{self.enqueue: 30, self.download: 12, self.make_array: 8, self.drop_array: 4},
            **{self.delay: 3, self.change_stream: 4, self.check: 3, self.collect: 1},
            **{self.make_graph: 3, self.clone_graph: 1, self.destroy_graph: 1, self.set_node: 3},
            **{
                self.instantiate: 4,
                self.set_exec_node: 6,
                self.update_exec: 6,
                self.launch_graph: 12,
            },
        }
        first = [self.make_array] * 3 + [self.make_graph, self.instantiate]
        for step in first + self.random.choices(list(weights), list(weights.values()), k=steps):
            step()
        self.check()

    def end(self):
        for array, value in self.arrays:
            assert world.read(array) == value.words[0]
        for destroy, graphs in (
            (cu.cuGraphDestroy, self.graphs),
            (cu.cuGraphExecDestroy, self.executables),
        ):
            while graphs:
                destroy(graphs.pop().handle)
        for array in [array for array, _ in self.arrays if isinstance(array, cu.CUdeviceptr)]:
            cu.cuMemFree(array)
        self.arrays = array = None
        assert soon(lambda: gc.collect() >= 0 and not self.watched), f"{len(self.watched)} leaked"
        for library in self.libraries:
            library.close()
        for stream in filter(None, self.streams):
            cu.cuStreamDestroy(stream)
        cu.cuEventDestroy(self.event)


def uses_freed(graph):
    return any(value.freed for step in graph.steps for value in step.values)


def in_order(graph):
    nodes = cu.cuGraphGetNodes(graph)
    after = {tuple(cu.cuGraphNodeGetDependencies_v1(node)): node for node in nodes}
    chain = [after[()]]
    while len(chain) < len(nodes):
        chain.append(after[chain[-1],])
    return chain


def driver_objects():
    return ctypes.c_int.in_dll(ctypes.CDLL(str(SIMULATOR)), "simulator_objects").value


def run_once(seed, steps, peers):
    test = Test(seed, peers)
    test.run(steps)
    test.end()
    return test.checked, test.refused


def main(seed, steps, peers=""):
    faulthandler.dump_traceback_later(280, exit=True)
    world.start()
    objects = driver_objects() if SIMULATED else None
    run_once(0, 1000, peers)
    gc.collect()
    gc.freeze()
    blocks = sys.getallocatedblocks()
    checked, refused = run_once(int(seed), int(steps), peers)
    gc.collect()
    grown = sys.getallocatedblocks() - blocks
    assert grown < 100, f"{grown} more blocks of Python's memory"
    assert not SIMULATED or soon(lambda: driver_objects() == objects)
    print(
        f"{steps} steps: {checked} results right, {refused} uses of freed memory refused, "
        f"{grown} blocks"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
