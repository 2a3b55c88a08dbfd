"""Times cuload.compile beside CuPy, cuda.core and Triton on a GPU: python compiled.py FROM_C.so"""

import importlib
import os
import statistics
import subprocess
import sys
import tempfile
from typing import Any

import cuload
from compare import Bench, measure, python_timer

PACKAGES = {"torch": "torch", "cupy": "cupy", "core": "cuda.core", "triton": "triton"}
EMPTY = 'extern "C" __global__ void arrays(float *a, float *b, float *c) {}'
OURS = {
    "cuload, PyTorch's tensors": "kernel(1, 1, a, b, c)",
    "cuload, with the making of a new view each time": "kernel(1, 1, a, b, c.detach())",
    "cuload, CuPy's arrays": "kernel(1, 1, x, y, z)",
}
PEERS = {
    "CuPy's RawKernel, its arrays": "raw((1,), (1,), (x, y, z))",
    "cuda.core, its buffers": "launch(stream, config, built, p, q, r)",
    "Triton, PyTorch's tensors": "jitted[(1,)](a, b, c)",
}


def empty(a, b, c):  # type: ignore[no-untyped-def]  # Triton reads annotations
    pass


def launchers(torch: Any, cupy: Any, core: Any, triton: Any) -> dict[str, Any]:
    """Their arrays are made on the current streams of PyTorch and CuPy, which are the same."""
    device = core.Device(0)
    device.set_current()
    current = torch.cuda.current_stream()
    stream = device.create_stream(current) if current.cuda_stream else device.default_stream
    program = core.Program(EMPTY, "c++", core.ProgramOptions(arch=f"sm_{device.arch}"))
    return {
        **{name: torch.ones(64, device="cuda") for name in "abc"},
        **{name: cupy.ones(64, "f4") for name in "xyz"},
        **{name: device.allocate(256, stream=stream) for name in "pqr"},
        "kernel": cuload.compile(EMPTY)["arrays"],
        "raw": cupy.RawKernel(EMPTY, "arrays"),
        "launch": core.launch,
        "stream": stream,
        "config": core.LaunchConfig(grid=1, block=1),
        "built": program.compile("cubin").get_kernel("arrays"),
        "jitted": triton.jit(empty),
    }


def time_launches(bench: Bench, title: str, on: str, names: dict[str, Any]) -> None:
    """Each takes turns with C by itself, since C's own time drifts by more than the least adds."""
    in_c, statements = bench.c_timer(f"arrays on {on}"), OURS | PEERS
    pairs: dict[str, list[list[float]]] = {label: [] for label in statements}
    for _ in range(7):
        for label, statement in statements.items():
            timers = [in_c, python_timer(statement, names)]
            pairs[label].append(measure(timers, 100, statistics.median))
    added = {label: statistics.median(t - c for c, t in each) for label, each in pairs.items()}
    c = statistics.median(c for each in pairs.values() for c, _ in each)
    best = min(added[label] for label in PEERS)
    print(f"\nThree arrays on {title}: ns more than C's {c:.0f}, and beside the best peer")
    for label, time in added.items():
        print(f"{label:48}{time:8.0f}{time / best:7.2f}x")


# The driver's own start comes before the clock's.
FIRST_RESULT = """
import ctypes, time
driver = ctypes.CDLL({driver!r})
assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
source = 'extern "C" __global__ void fill(int *x) {{ x[threadIdx.x] = 7; }}'
result = (ctypes.c_int * 32)()
start = time.perf_counter()
{script}
print(time.perf_counter() - start)
assert list(result) == [7] * 32
"""
SCRIPTS = {
    "cuload": """
import cuload
fill = cuload.compile(source)["fill"]
x = cuload.cuMemAlloc(128)
fill(1, 32, x)
cuload.cuMemcpyDtoH(result, x, 128)""",
    "CuPy": """
import cupy
x = cupy.empty(32, "i4")
cupy.RawKernel(source, "fill")((1,), (32,), (x,))
result = x.get()""",
    "cuda.core": """
from cuda import core
from cuda.bindings import driver
device = core.Device(0)
device.set_current()
program = core.Program(source, "c++", core.ProgramOptions(arch=f"sm_{device.arch}"))
fill, stream = program.compile("cubin").get_kernel("fill"), device.default_stream
x = device.allocate(128, stream=stream)
core.launch(stream, core.LaunchConfig(grid=1, block=32), fill, x)
driver.cuMemcpyDtoH(ctypes.addressof(result), x.handle, 128)""",
}


def first_result(script: str, caches: str) -> float:
    """Milliseconds in a new process, with the driver's and CuPy's caches in this folder."""
    text = FIRST_RESULT.format(driver=cuload.driver_path(), script=script)
    env = os.environ | {"CUDA_CACHE_PATH": caches, "CUPY_CACHE_DIR": caches}
    return 1e3 * float(subprocess.check_output([sys.executable, "-c", text], env=env))


def time_first_results(rounds: int = 3) -> None:
    print(f"\n{'Import to first result: ms, and times cuload':48}{'cold':>15}{'warm':>15}")
    least: dict[str, list[float]] = {}
    for name, script in SCRIPTS.items():
        pairs = []
        for _ in range(rounds):
            with tempfile.TemporaryDirectory() as caches:
                pairs.append((first_result(script, caches), first_result(script, caches)))
        least[name] = [min(column) for column in zip(*pairs, strict=True)]
        both = zip(least[name], least["cuload"], strict=True)
        print(f"{name:48}" + "".join(f"{time:8.0f}{time / ours:6.1f}x" for time, ours in both))


def main(from_c: str) -> None:
    try:
        peers = {name: importlib.import_module(module) for name, module in PACKAGES.items()}
    except ModuleNotFoundError as error:
        print(f"cuload.compile is skipped: its peers need {error.name}")
        return
    bench, torch = Bench(from_c), peers["torch"]
    versions = ", ".join(f"{each.__name__} {each.__version__}" for each in peers.values())
    print(f"{cuload.cuDeviceGetName(0)}, {versions}")
    time_launches(bench, "the default stream", "0", launchers(**peers))
    side = torch.cuda.Stream()
    bench.use(stream=cuload.CUstream(side.cuda_stream))
    with torch.cuda.stream(side), peers["cupy"].cuda.Stream.from_external(side):
        time_launches(bench, "a current stream of PyTorch's", "stream", launchers(**peers))
    time_first_results()


if __name__ == "__main__":
    main(*sys.argv[1:])
