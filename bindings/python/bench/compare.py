"""Times cuload beside NVIDIA's cuda.bindings and C: python compare.py FROM_C.so"""

import ctypes
import functools
import importlib
import importlib.metadata
import platform
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from typing import Any

import cuload
import numpy

ROUNDS, UNROLLED = 40, 10
# The arguments of each call, then the peer's where they differ. Its status goes unchecked.
# These copies are of no bytes, since a real one varies by more than a binding costs: see COPIES.
CALLS = {
    "cuDriverGetVersion": [""],
    "cuDeviceGetAttribute": ["warp_size, 0"],
    "cuDeviceGetName": ["0", "256, 0"],
    "cuCtxGetCurrent": [""],
    "cuCtxSetCurrent": ["context"],
    "cuStreamGetFlags": ["stream"],
    "cuStreamQuery": ["stream"],
    "cuEventQuery": ["event"],
    "cuFuncGetAttribute": ["registers, three"],
    "cuOccupancyMaxActiveBlocksPerMultiprocessor": ["three, 256, 0"],
    "cuMemGetAddressRange": ["pointer"],
    "cuPointerGetAttribute": ["memory_type, pointer"],
    "cuDeviceGetUuid": ["0"],
    "cuGraphMemsetNodeGetParams": ["node"],
    "cuGraphMemsetNodeSetParams": ["node, fill"],
    "cuPointerGetAttributes": ["asked, pointer", "3, asked, pointer"],
    "cuGraphGetNodes": ["graph", "graph, cu.cuGraphGetNodes(graph)[2]"],
    "cuTensorMapEncodeTiled": [
        "float32, pointer, sizes, strides, box, steps, m0, m1, m2, m3",
        "float32, 2, int(pointer), sizes, strides, box, steps, m0, m1, m2, m3",
    ],
    "cuMemcpyHtoD": ["pointer, buffer, 0"],
    "cuMemcpyDtoHAsync": ["buffer, pointer, 0, stream"],
}
LAUNCHES = {
    f"{count} arguments": [
        f"{kernel}, 1, 1, 1, 1, 1, 1, 0, stream, {kernel}_values",
        f"{kernel}, 1, 1, 1, 1, 1, 1, 0, stream, ({kernel}_values, {kernel}_types), 0",
    ]
    for count, kernel in ((3, "three"), (16, "sixteen"))
}
SMALL, LARGE = 256, 4 << 20
COPIES = {
    "cuMemcpyHtoD, NumPy": "pointer, pageable, {}",
    "cuMemcpyDtoH, NumPy": "pageable, pointer, {}",
    "cuMemcpyHtoDAsync, NumPy": "pointer, pageable, {}, stream",
    "cuMemcpyDtoHAsync, pinned NumPy": "pinned, pointer, {}, stream",
}
PARAMETERS = (("u64", None), ("f32", ctypes.c_float), ("u32", ctypes.c_int)) * 6


def make_world() -> dict[str, Any]:
    cu = cuload
    cu.cuInit(0)
    context = cu.cuDevicePrimaryCtxRetain(0)
    cu.cuCtxSetCurrent(context)
    ptx = ".version 6.3\n.target sm_50\n.address_size 64\n"
    for name, count in (("three", 3), ("sixteen", 16)):
        listed = ", ".join(f".param .{PARAMETERS[i][0]} p{i}" for i in range(count))
        ptx += f".visible .entry {name}({listed}) {{ ret; }}\n"
    module, pointer, graph = cu.cuModuleLoadData(ptx), cu.cuMemAlloc(LARGE), cu.cuGraphCreate(0)
    fill = cu.CUDA_MEMSET_NODE_PARAMS(dst=pointer, elementSize=4, width=16, height=1)
    nodes = [cu.cuGraphAddMemsetNode(graph, [], fill, context) for _ in range(8)]
    return {
        "context": context,
        "stream": cu.cuStreamCreate(1),
        "event": cu.cuEventCreate(0),
        "pointer": pointer,
        "three": cu.cuModuleGetFunction(module, "three"),
        "sixteen": cu.cuModuleGetFunction(module, "sixteen"),
        "graph": graph,
        "node": nodes[0],
    }


def variables(cu: Any, world: dict[str, Any]) -> dict[str, Any]:
    """The same objects and constants, in the types of either binding."""
    names = {name: getattr(cu, type(each).__name__)(int(each)) for name, each in world.items()}
    fill = cu.CUDA_MEMSET_NODE_PARAMS()
    fill.dst, fill.value, fill.elementSize, fill.width, fill.height = names["pointer"], 1, 4, 16, 1
    wide, narrow = (int, int) if cu is cuload else (cu.cuuint64_t, cu.cuuint32_t)
    asked = [cu.CUpointer_attribute(value) for value in (2, 3, 12)]
    modes = ("Interleave", "Swizzle", "L2promotion", "FloatOOBfill")
    for kernel, count in (("three", 3), ("sixteen", 16)):
        names[f"{kernel}_values"] = ((names["pointer"], 2.0, 1) * 6)[:count]
        names[f"{kernel}_types"] = tuple(type for _, type in PARAMETERS[:count])
    return names | {
        "cu": cu,
        "fill": fill,
        "buffer": bytearray(256),
        "warp_size": cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE,
        "registers": cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NUM_REGS,
        "memory_type": asked[0],
        "asked": asked,
        "float32": cu.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        "sizes": [wide(64), wide(64)],
        "strides": [wide(256)],
        "box": [narrow(8), narrow(8)],
        "steps": [narrow(1), narrow(1)],
        **{f"m{i}": getattr(cu, f"CUtensorMap{mode}")(0) for i, mode in enumerate(modes)},
    }


def python_timer(statement: str, names: dict[str, Any]) -> Callable[[int], float]:
    result = eval(statement, names)
    assert names["cu"] is cuload or result[0] == 0, f"{statement} gives {result}"
    timer = timeit.Timer("; ".join([statement] * UNROLLED), globals=names)
    return lambda count: timer.timeit(count // UNROLLED)


def time_import(module: str, then: str = "pass") -> float:
    """Milliseconds in a new process: the least of several."""
    script = f"import time; t = time.perf_counter(); import {module} as cu; {then}; "
    command = [sys.executable, "-c", script + "print(time.perf_counter() - t)"]
    return 1e3 * min(float(subprocess.check_output(command)) for _ in range(9))


def main(from_c: str) -> None:
    world = make_world()
    arrays = {
        "pageable": numpy.ones(LARGE // 4, "f4"),
        "pinned": numpy.frombuffer(memoryview(cuload.cuMemAllocHost(LARGE)), "f4"),
    }
    ours = variables(cuload, world) | arrays
    theirs = variables(importlib.import_module("cuda.bindings.driver"), world) | arrays
    in_c = ctypes.CDLL(from_c).time_calls
    in_c.restype = ctypes.c_double
    addresses = [*map(int, world.values()), *map(cuload.address_of, arrays.values())]
    handles = (ctypes.c_uint64 * len(addresses))(*addresses)

    def measure(
        name: str,
        function: str,
        arguments: list[str],
        count: int,
        pick: Callable[..., float],
        size: int = 0,
    ) -> list[float]:
        """Nanoseconds from C, cuload and the peer, in interleaved rounds."""
        timers: list[Callable[[int], float]] = [
            functools.partial(in_c, name.encode(), handles, size),
            python_timer(f"cu.{function}({arguments[0]})", ours),
            python_timer(f"cu.{function}({arguments[-1]})", theirs),
        ]
        times: list[list[float]] = [[], [], []]
        for _ in range(ROUNDS):
            for timer, column in zip(timers, times, strict=True):
                cuload.cuStreamSynchronize(world["stream"])
                column.append(timer(count) / count * 1e9)
        assert min(times[0]) > 0, f"{name} fails from C"
        return [pick(column) for column in times]

    print(
        f"{cuload.cuDeviceGetName(0)}, CUDA {cuload.driver_version()}, Python "
        f"{platform.python_version()}, cuda-bindings {importlib.metadata.version('cuda-bindings')}"
    )
    print(f"\n{'ns, and ns more than from C':44}{'C':>8}{'cuload':>8}{'peer':>8}{'ratio':>8}")
    ratios = []
    for name, arguments in CALLS.items():
        c, own, peer = measure(name, name, arguments, 2000, min)
        ratios.append((peer - c) / max(own - c, 1))
        print(f"{name:44}{c:8.0f}{own - c:8.0f}{peer - c:8.0f}{ratios[-1]:7.1f}x")
    print(f"Geometric mean {statistics.geometric_mean(ratios):.2f}x, least {min(ratios):.2f}x")

    print(f"\n{'ns, and times C':44}{'C':>8}{'cuload':>15}{'peer':>15}")
    real = [(name, "cuLaunchKernel", arguments, 0) for name, arguments in LAUNCHES.items()]
    for name, template in COPIES.items():
        real += [(name, name.split(",")[0], [template.format(n)], n) for n in (SMALL, LARGE)]
    for name, function, arguments, size in real:
        count = UNROLLED if size == LARGE else 500
        c, own, peer = measure(name, function, arguments, count, statistics.median, size)
        label = f"{name}, {size} B" if size else f"Launch with {name}"
        print(f"{label:44}{c:8.0f}{own:8.0f}{own / c:6.2f}x{peer:8.0f}{peer / c:6.2f}x")

    print(f"\n{'ms':52}{'cuload':>8}{'peer':>8}{'ratio':>8}")
    for name, then in (("import", "pass"), ("import and first use of a name", "cu.CUstream")):
        own, peer = time_import("cuload", then), time_import("cuda.bindings.driver", then)
        print(f"{name:52}{own:8.2f}{peer:8.2f}{peer / own:7.1f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
