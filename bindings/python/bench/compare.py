"""Times cuload beside NVIDIA's cuda.bindings, CuPy and C: python compare.py FROM_C.so"""

import ctypes
import functools
import importlib
import importlib.metadata
import importlib.util
import platform
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from typing import Any

import cases
import cuload
from world import make_world, variables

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
        addresses = [*map(int, self.handles.values()), *map(cuload.address_of, arrays.values())]
        self.world = (ctypes.c_uint64 * len(addresses))(*addresses)

    def c_timer(self, name: str, size: int = 0) -> Timer:
        timer = functools.partial(self.time_in_c, name.encode(), self.world, size)
        assert timer(1) > 0, f"{name} fails from C"
        return timer

    def python_timers(self, statements: list[str]) -> list[Timer]:
        """The peer's status is looked at once, where the statement is only a call."""
        theirs = statements[-1]
        if theirs.startswith("cu.cu") and "99" not in theirs:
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
        own, peer, c, *_ = *measure([*timers, *from_c], 2000, min), 0.0
        ratios[name] = (peer - c) / max(own - c, 1)
        print(f"{name:52}{c:8.0f}{own - c:8.0f}{peer - c:8.0f}{ratios[name]:7.1f}x")
    for label, names in (("calls", cases.CALLS | cases.GRAPHS), ("all", ratios)):
        chosen = [ratios[name] for name in names]
        mean = statistics.geometric_mean(chosen)
        print(f"Geometric mean of {label}: {mean:.2f}x, least {min(chosen):.2f}x")


def print_beside_c(label: str, timers: list[Timer], count: int = 500) -> None:
    c, own, peer = measure(timers, count, statistics.median)
    print(f"{label:60}{c:8.0f}{own:8.0f}{own / c:6.2f}x{peer:8.0f}{peer / c:6.2f}x")


def time_work(bench: Bench) -> None:
    print(f"\n{'ns, and times C':60}{'C':>8}{'cuload':>15}{'peer':>15}")
    for name, statements in cases.LAUNCHES.items():
        print_beside_c(name, [bench.c_timer(name), *bench.python_timers(statements)])
    for name, template in cases.COPIES.items():
        for size, count in ((cases.SMALL, 500), (cases.LARGE, UNROLLED)):
            statements = cases.calls({name: [template.format(size)]})[name]
            timers = [bench.c_timer(name, size), *bench.python_timers(statements)]
            print_beside_c(f"{name}, {size} B", timers, count)


def time_arrays(bench: Bench) -> None:
    """Three arrays as they are. The peer takes the addresses of tensors, or is CuPy's RawKernel."""
    if not (importlib.util.find_spec("torch") and importlib.util.find_spec("cupy")):
        print("Launches with arrays are skipped: they need PyTorch and CuPy")
        return
    torch, cupy = importlib.import_module("torch"), importlib.import_module("cupy")
    source = 'extern "C" __global__ void arrays(float *a, float *b, float *c) {}'
    given = {name: torch.ones(64, device="cuda") for name in "abc"}
    given |= {name: cupy.ones(64, "f4") for name in "xyz"}
    given |= {"raw": cupy.RawKernel(source, "arrays"), "types": (ctypes.c_void_p,) * 3}
    bench.ours |= given
    bench.theirs |= given
    stream, launch = (
        bench.handles["stream"],
        "cu.cuLaunchKernel(arrays, 1, 1, 1, 1, 1, 1, 0, {}, {})",
    )
    addresses = "((a.data_ptr(), b.data_ptr(), c.data_ptr()), types), 0"

    def with_tensors(label: str, on: str, before: str = "") -> None:
        statements = [before + launch.format(on, each) for each in ("(a, b, c)", addresses)]
        print_beside_c(
            f"3 tensors, {label}",
            [bench.c_timer(f"arrays on {on}"), *bench.python_timers(statements)],
        )

    def with_cupy(label: str, on: str) -> None:
        statements = [launch.format(on, "(x, y, z)"), "raw((1,), (1,), (x, y, z))"]
        timers = [bench.c_timer(f"arrays on {on}"), *bench.python_timers(statements)]
        print_beside_c(f"3 CuPy arrays, {label}", timers)

    with_tensors("on their default stream", "0")
    with_tensors("one of them made anew each time", "0", "c = a.detach(); ")
    with_cupy("on their default stream", "0")
    with (
        torch.cuda.stream(torch.cuda.ExternalStream(int(stream))),
        cupy.cuda.Stream.from_external(stream),
    ):
        with_tensors("on their current stream", "stream")
        with_cupy("on their current stream", "stream")
    with_tensors("on another stream, which only cuload orders", "stream")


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
