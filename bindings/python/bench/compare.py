"""Times cuload beside NVIDIA's cuda.bindings, CuPy and C: python compare.py FROM_C.so"""

import ctypes
import functools
import importlib
import importlib.metadata
import importlib.util
import itertools
import platform
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from typing import Any

import cases
import cuload
from world import ONE_THREAD, filled, make_world, variables

ROUNDS, UNROLLED = 40, 10
Timer = Callable[[int], float]


def python_timer(statement: str, names: dict[str, Any]) -> Timer:
    timer = timeit.Timer("\n".join([statement] * UNROLLED), globals=names)
    return lambda count: timer.timeit(count // UNROLLED)


class Bench:
    def __init__(self, from_c: str) -> None:
        self.handles, arrays = make_world()
        self.ours = variables(cuload, self.handles) | arrays
        self.theirs = (
            variables(importlib.import_module("cuda.bindings.driver"), self.handles) | arrays
        )
        self.time_in_c = ctypes.CDLL(from_c).time_calls
        self.time_in_c.restype = ctypes.c_double
        self.buffers = [*map(cuload.address_of, arrays.values())]

    def use(self, **handles: Any) -> None:
        """Puts other handles in place of the world's."""
        self.handles |= handles
        self.ours |= handles
        for name, each in handles.items():
            self.theirs[name] = type(self.theirs[name])(int(each))

    def c_timer(self, name: str, size: int = 0, checked: bool = True) -> Timer:
        addresses = [*map(int, self.handles.values()), *self.buffers]
        world = (ctypes.c_uint64 * len(addresses))(*addresses)
        timer = functools.partial(self.time_in_c, name.encode(), world, size)
        assert not checked or timer(1) > 0, f"{name} fails from C"
        return timer

    def python_timers(self, statements: list[str]) -> list[Timer]:
        """The peer's status is looked at once, where the statement is only a call."""
        theirs = statements[-1]
        if theirs.startswith("cu.cu") and theirs != cases.FAILING_CALL:
            assert eval(theirs, self.theirs)[0] == 0, f"{theirs} fails"
        return [python_timer(statements[0], self.ours), python_timer(theirs, self.theirs)]


def measure(timers: list[Timer], count: int, pick: Callable[..., float]) -> list[float]:
    """Nanoseconds for each, in interleaved rounds."""
    times: list[list[float]] = [[] for _ in timers]
    for _ in range(ROUNDS):
        for timer, column in zip(timers, times, strict=True):
            cuload.cuCtxSynchronize()
            column.append(timer(count) / count * 1e9)
    return [pick(column) for column in times]


def time_overheads(bench: Bench) -> None:
    print(f"\n{'ns, and ns more than from C':52}{'C':>8}{'cuload':>8}{'peer':>8}{'ratio':>8}")
    ratios = {}
    for name, statements in (
        cases.CALLS | cases.GRAPHS | cases.OBJECTS | cases.UNCHECKED_FAILURE
    ).items():
        timers = bench.python_timers(statements)
        from_c = [] if name in cases.OBJECTS else [bench.c_timer(name)]
        own, peer, *in_c = measure([*timers, *from_c], 2000, min)
        c = in_c[0] if in_c else 0
        ratios[name] = (peer - c) / max(own - c, 1)
        print(f"{name:52}{c:8.0f}{own - c:8.0f}{peer - c:8.0f}{ratios[name]:7.1f}x")
    for label, names in (("calls", cases.CALLS | cases.GRAPHS), ("all", ratios)):
        chosen = [ratios[name] for name in names]
        mean = statistics.geometric_mean(chosen)
        print(f"Geometric mean of {label}: {mean:.2f}x, least {min(chosen):.2f}x")


def print_beside_c(label: str, timers: list[Timer], count: int = 500) -> None:
    c, *others = measure(timers, count, statistics.median)
    print(f"{label:60}{c:8.0f}" + "".join(f"{each:8.0f}{each / c:6.2f}x" for each in others))


def time_work(bench: Bench) -> None:
    print(f"\n{'ns, and times C':60}{'C':>8}{'cuload':>15}{'peer':>15}{'same job':>15}")
    for name, statements in cases.LAUNCHES.items():
        timers = [bench.c_timer(name), *bench.python_timers(statements)]
        if name in cases.BY_HAND:
            timers.append(python_timer(cases.BY_HAND[name], bench.theirs))
        print_beside_c(name, timers)
    for name, template in cases.COPIES.items():
        for size, count in ((cases.SMALL, 500), (cases.LARGE, UNROLLED)):
            statements = cases.calls({name: [template.format(size)]})[name]
            timers = [bench.c_timer(name, size), *bench.python_timers(statements)]
            print_beside_c(f"{name}, {size} B", timers, count)


LAUNCH = "cu.cuLaunchKernel(arrays, 1, 1, 1, 1, 1, 1, 0, {}, {})"
ADDRESSES = "((a.data_ptr(), b.data_ptr(), c.data_ptr()), types)"


def time_tensors(bench: Bench, torch: Any) -> None:
    """Three tensors as they are. The peer takes their addresses."""
    given = {name: torch.ones(64, device="cuda") for name in "abc"}
    given |= {"torch": torch, "current": torch.cuda.current_stream()}
    given["offsets"] = itertools.cycle(range(32))
    bench.ours |= given
    bench.theirs |= given | {"types": (ctypes.c_void_p,) * 3}

    def time(label: str, on: str, before: str = "", by_hand: str = "") -> None:
        statements = [before + LAUNCH.format(on, each) for each in ("(a, b, c)", f"{ADDRESSES}, 0")]
        timers = [bench.c_timer(f"arrays on {on}"), *bench.python_timers(statements)]
        if by_hand:
            timers.append(python_timer(by_hand.format(statements[1]), bench.theirs))
        print_beside_c(f"3 tensors, {label}", timers)

    stream, recorded = bench.handles["stream"], "{}; c.record_stream(current)"
    time("on their default stream", "0")
    time("one of them a new view each time", "0", "c = a.detach(); ", recorded)
    time("one of them a slice at a new offset each time", "0", "c = a[next(offsets) :]; ", recorded)
    time("one of them allocated each time", "0", "c = torch.empty_like(a); ", recorded)
    with torch.cuda.stream(torch.cuda.ExternalStream(int(stream))):
        time("on a current stream of cuload's", "stream")
    with torch.cuda.stream(side := torch.cuda.Stream()):
        bench.use(stream=cuload.CUstream(side.cuda_stream))
        time("on a current stream of PyTorch's", "stream")
        bench.use(stream=stream)
    time("on another stream", "stream", by_hand=cases.WAIT_FOR_TENSORS + "; {}")


def node_over(kernel: Any, tensor: Any) -> Any:
    cu: Any = cuload
    return cu.CUDA_KERNEL_NODE_PARAMS(func=kernel, kernelParams=(tensor,) * 3, **ONE_THREAD)


def chain_over(kernel: Any, tensors: list[Any]) -> Any:
    graph, last = cuload.cuGraphCreate(0), list[Any]()
    for each in tensors:
        last = [cuload.cuGraphAddKernelNode(graph, last, node_over(kernel, each))]
    return graph


def time_updates(bench: Bench, many: list[Any]) -> None:
    """The executable graph was made from the world's `graph`. The peer's job is to keep `many`."""
    kernel, first = bench.handles["arrays"], bench.handles["graph"]
    update, label = "cu.cuGraphExecUpdate(executable, graph)", f"{len(many)} tensors, an update"
    bench.use(kernel_node=cuload.cuGraphGetNodes(first)[0], other_graph=chain_over(kernel, many))
    bench.ours["launch"] = node_over(kernel, many[0])
    their_node = bench.theirs["cu"].CUDA_KERNEL_NODE_PARAMS()
    bench.theirs["launch"] = filled(their_node, func=bench.theirs["arrays"], **ONE_THREAD)
    change = (
        f"launch.kernelParams = {{}}; cu.cuGraphKernelNodeSetParams(kernel_node, launch); {update}"
    )
    for name, statements in {
        "from its own graph": [update],
        "after a node has changed": [change.format(each) for each in ("a, b, c", ADDRESSES)],
        "from each of two graphs": [f"cu.cuGraphExecUpdate(executable, other_graph); {update}"],
    }.items():
        timers = python_timer(statements[0], bench.ours), python_timer(statements[-1], bench.theirs)
        print_beside_c(f"{label} {name}", [bench.c_timer(name), *timers], UNROLLED)

    def with_new_graph(time_once: Callable[[], float]) -> Timer:
        def timer(_count: int) -> float:
            with chain_over(kernel, many) as graph:
                bench.use(graph=graph)
                return time_once()

        return timer

    def once(statement: str, names: dict[str, Any]) -> Callable[[], float]:
        return functools.partial(timeit.Timer(statement, globals=names).timeit, 1)

    each_once = [
        lambda: bench.c_timer("from its own graph", checked=False)(1),
        once(update, bench.ours),
        once(update, bench.theirs),
        once(f"{update}; kept = many[:]", bench.theirs),
    ]
    print_beside_c(f"{label} from a new graph", [*map(with_new_graph, each_once)], 1)


def time_graphs(bench: Bench, torch: Any) -> None:
    """Each kernel has a tensor of its own. The rounds are short, to fit into the stream's queue."""
    for count in (100, 1000):
        many = [torch.ones(64, device="cuda") for _ in range(count)]
        graph = chain_over(bench.handles["arrays"], many)
        bench.use(graph=graph, executable=cuload.cuGraphInstantiate(graph, 0))
        bench.theirs |= {"many": many, "addresses": [each.data_ptr() for each in many]}
        launch = cases.LAUNCHES["cuGraphLaunch"]
        unmoved = "assert [each.data_ptr() for each in many] == addresses"
        by_hand = python_timer(f"{unmoved}; {cases.WAIT_FOR_TENSORS}; {launch[0]}", bench.theirs)
        timers = [bench.c_timer("cuGraphLaunch"), *bench.python_timers(launch), by_hand]
        print_beside_c(f"{count} tensors, cuGraphLaunch", timers, UNROLLED)
        time_updates(bench, many)


def time_cupy(bench: Bench, cupy: Any) -> None:
    """Three arrays as they are. The peer is CuPy's RawKernel."""
    source = 'extern "C" __global__ void arrays(float *a, float *b, float *c) {}'
    bench.theirs["raw"] = cupy.RawKernel(source, "arrays")
    bench.theirs["done"] = cupy.cuda.Event(disable_timing=True)

    def make_arrays() -> None:
        given = {name: cupy.ones(64, "f4") for name in "xyz"} | {"cupy": cupy}
        bench.ours |= given
        bench.theirs |= given

    def time(label: str, on: str, before: str = "", by_hand: str = "") -> None:
        launches = LAUNCH.format(on, "(x, y, z)"), "raw((1,), (1,), (x, y, z))"
        timers = bench.python_timers([before + each for each in launches])
        if by_hand:
            timers.append(python_timer(f"{before}{launches[1]}; {by_hand}", bench.theirs))
        print_beside_c(f"3 CuPy arrays, {label}", [bench.c_timer(f"arrays on {on}"), *timers])

    stream = bench.handles["stream"]
    make_arrays()
    time("on their default stream", "0")
    time("one of them a new view each time", "0", "z = x.view(); ")
    # Without knowing an array's stream, the peer's program must keep it until an event is done.
    time("one of them allocated each time", "0", "z = cupy.empty(64, 'f4'); ", "done.record()")
    make_arrays()
    with cupy.cuda.Stream.from_external(stream):
        time("on a current stream of cuload's", "stream")
    with cupy.cuda.Stream(non_blocking=True) as side:
        bench.use(stream=cuload.CUstream(side.ptr))
        time("on a current stream of CuPy's", "stream")
        make_arrays()
        time("on that stream and made under it", "stream")
        bench.use(stream=stream)


def time_arrays(bench: Bench) -> None:
    if not (importlib.util.find_spec("torch") and importlib.util.find_spec("cupy")):
        print("Launches with arrays are skipped: they need PyTorch and CuPy")
        return
    time_tensors(bench, importlib.import_module("torch"))
    time_cupy(bench, importlib.import_module("cupy"))
    time_graphs(bench, importlib.import_module("torch"))


def time_import(module: str, then: str = "pass") -> float:
    """Milliseconds in a new process: the least of several."""
    script = f"import time; t = time.perf_counter(); import {module} as cu; {then}; "
    command = [sys.executable, "-c", script + "print(time.perf_counter() - t)"]
    return 1e3 * min(float(subprocess.check_output(command)) for _ in range(9))


def main(from_c: str) -> None:
    bench = Bench(from_c)
    name = cuload.cuDeviceGetName(0)
    print(
        f"{name}, CUDA {cuload.driver_version()}, Python {platform.python_version()}, "
        f"cuda-bindings {importlib.metadata.version('cuda-bindings')}"
    )
    time_overheads(bench)
    time_work(bench)
    if not name.startswith("Fake"):
        time_arrays(bench)
    print(f"\n{'ms':60}{'cuload':>8}{'peer':>8}{'ratio':>8}")
    for label, then in (("import", "pass"), ("import and first use of a name", "cu.CUstream")):
        own, peer = time_import("cuload", then), time_import("cuda.bindings.driver", then)
        print(f"{label:60}{own:8.2f}{peer:8.2f}{peer / own:7.1f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
