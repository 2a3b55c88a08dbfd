"""Times cuload.nvrtc and cuload.nvml beside cuda.bindings: python libraries.py FROM_C.so"""

import ctypes
import functools
import gc
import importlib
import sys
import threading
from typing import Any

from compare import Timer, python_timer, time_import
from cuload import nvml, nvrtc

ROUNDS = 60

# cuload's name, the peer's, and their arguments. All of these only read.
GETTERS = [
    ("nvmlDeviceGetCount", "device_get_count_v2", ""),
    ("nvmlDeviceGetHandleByIndex", "device_get_handle_by_index_v2", "0"),
    ("nvmlDeviceGetIndex", "device_get_index", "device"),
    ("nvmlDeviceGetName", "device_get_name", "device"),
    ("nvmlDeviceGetUUID", "device_get_uuid", "device"),
    ("nvmlDeviceGetCudaComputeCapability", "device_get_cuda_compute_capability", "device"),
    ("nvmlDeviceGetPowerUsage", "device_get_power_usage", "device"),
    ("nvmlDeviceGetPerformanceState", "device_get_performance_state", "device"),
    ("nvmlDeviceGetClockInfo", "device_get_clock_info", "device, 1"),
    ("nvmlDeviceGetUtilizationRates", "device_get_utilization_rates", "device"),
    ("nvmlDeviceGetMemoryInfo_v2", "device_get_memory_info_v2", "device"),
]


def fetch(what: str, program: str, text: bool = False) -> tuple[str, str]:
    """The peer needs a call for the size, and a buffer."""
    theirs = f"out = bytes(m.nvrtcGet{what}Size({program})[1]); m.nvrtcGet{what}({program}, out)"
    return f"m.nvrtcGet{what}({program})", theirs + ("; out[:-1].decode()" if text else "")


# cuload's statement, and the peer's.
COMPILER = {
    "nvrtcVersion": ("m.nvrtcVersion()",) * 2,
    "nvrtcGetErrorString": ("m.nvrtcGetErrorString(code)",) * 2,
    "nvrtcGetSupportedArchs": ("m.nvrtcGetSupportedArchs()",) * 2,
    "nvrtcGetPTXSize": ("m.nvrtcGetPTXSize(small)",) * 2,
    "nvrtcGetLoweredName": ("m.nvrtcGetLoweredName(small, b'k<0>')",) * 2,
    "nvrtcGetProgramLog": fetch("ProgramLog", "small", text=True),
    "nvrtcGetPTX, small": fetch("PTX", "small", text=True),
    "nvrtcGetPTX, large": fetch("PTX", "large", text=True),
    "nvrtcGetCUBIN, small": fetch("CUBIN", "small"),
    "nvrtcGetCUBIN, large": fetch("CUBIN", "large"),
    "create and destroy": (
        "m.nvrtcDestroyProgram(m.nvrtcCreateProgram(source, b'k.cu'))",
        "m.nvrtcDestroyProgram(m.nvrtcCreateProgram(source, b'k.cu', 0, [], [])[1])",
    ),
}
COMPILE = (
    "p = m.nvrtcCreateProgram(source, b'k.cu'); "
    "m.nvrtcCompileProgram(p, options); m.nvrtcDestroyProgram(p)",
    "p = m.nvrtcCreateProgram(source, b'k.cu', 0, [], [])[1]; "
    "m.nvrtcCompileProgram(p, 1, options); m.nvrtcDestroyProgram(p)",
)
SOURCE = b"template <int N> __global__ void k(float *x) { *x = sinf(*x) + N; }"
OPTIONS = [b"-arch=sm_80"]


def least(timers: list[Timer], count: int, rounds: int = ROUNDS) -> list[float]:
    """Nanoseconds for each, in interleaved rounds."""
    times = [[timer(count) / count * 1e9 for timer in timers] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def compiled(kernels: int) -> nvrtc.nvrtcProgram:
    program = nvrtc.nvrtcCreateProgram(SOURCE)
    for i in range(kernels):
        nvrtc.nvrtcAddNameExpression(program, f"k<{i}>")
    nvrtc.nvrtcCompileProgram(program, OPTIONS)
    return program


def time_compiler() -> None:
    """The peer finds the library that the process has by then, and reads the same programs."""
    programs = {"small": compiled(1), "large": compiled(100)}
    peer: Any = importlib.import_module("cuda.bindings.nvrtc")
    common = {"source": SOURCE, "options": OPTIONS}
    ours = common | programs | {"m": nvrtc, "code": nvrtc.NVRTC_SUCCESS}
    theirs = common | {name: peer.nvrtcProgram(int(each)) for name, each in programs.items()}
    theirs |= {"m": peer, "code": peer.nvrtcResult(0)}
    print(f"\n{f'NVRTC {nvrtc.version()}, ns':46}{'cuload':>10}{'peer':>10}{'ratio':>8}")
    for name, statements in (COMPILER | {"create, compile and destroy": COMPILE}).items():
        timers = [python_timer(*each) for each in zip(statements, (ours, theirs), strict=True)]
        own, other = least(timers, 10, 8) if statements is COMPILE else least(timers, 200)
        print(f"{name:46}{own:10.0f}{other:10.0f}{other / own:7.2f}x")


def time_getters(from_c: str, label: str) -> None:
    try:
        nvml.nvmlInit()
    except nvml.NvmlError as error:
        print(f"\nNVML's getters are skipped: {error.name}")
        return
    device = nvml.nvmlDeviceGetHandleByIndex(0)
    ours = {"m": nvml, "device": device}
    theirs = {"m": importlib.import_module("cuda.bindings.nvml"), "device": int(device)}
    time_in_c = ctypes.PyDLL(from_c).time_calls
    time_in_c.restype = ctypes.c_double
    functions = ctypes.pythonapi.PyEval_SaveThread, ctypes.pythonapi.PyEval_RestoreThread
    gil = (ctypes.c_void_p * 2)(*(ctypes.cast(each, ctypes.c_void_p) for each in functions))
    empty_call = python_timer("gc.isenabled()", {"gc": gc})
    title = f"{nvml.nvmlDeviceGetName(device)}, {label}"
    print("\nns, and ns more than from C. The floor is an empty call and a release of the GIL.")
    print(f"{title:48}{'C':>8}{'cuload':>8}{'peer':>8}{'ratio':>8}{'GIL':>8}{'floor':>8}")
    for name, peer_name, arguments in GETTERS:
        in_c = functools.partial(time_in_c, name.encode(), ctypes.c_void_p(int(device)))
        if in_c(None, 1) < 0:
            print(f"{name:48}not supported")
            continue
        timers: list[Timer] = [
            functools.partial(in_c, None),
            functools.partial(in_c, gil),
            python_timer(f"m.{name}({arguments})", ours),
            python_timer(f"m.{peer_name}({arguments})", theirs),
            empty_call,
        ]
        c, released, own, peer, empty = least(timers, 1000 if in_c(None, 10) < 1e-4 else 20)
        print(
            f"{name:48}{c:8.0f}{own - c:8.0f}{peer - c:8.0f}{(peer - c) / max(own - c, 1):7.1f}x"
            f"{released - c:8.0f}{released - c + empty:8.0f}"
        )


def time_imports() -> None:
    print(f"\n{'ms':56}{'cuload':>8}{'peer':>8}{'ratio':>8}")
    for name, use in (("nvml", "cu.nvmlInit"), ("nvrtc", "cu.nvrtcVersion")):
        peer = time_import(f"cuda.bindings.{name}")
        for label, then in (("", "pass"), (" and first use of a name", use)):
            own = time_import(f"cuload.{name}", then)
            print(f"{f'import {name}{label}':56}{own:8.2f}{peer:8.2f}{peer / own:7.1f}x")


if __name__ == "__main__":
    time_compiler()
    time_getters(sys.argv[1], "one thread")
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    time_getters(sys.argv[1], "a second thread asleep")
    time_imports()
