"""Threads that share a program and NVML's objects, and destroy them under each other. It needs only
cuload, so it also runs where there is no GIL. The settings name the libraries."""

import contextlib
import faulthandler
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from cuload import nvml, nvrtc

THREADS, ROUNDS = 4, 400
shared, start = {}, threading.Barrier(THREADS)


def use_shared(turn):
    program, events = shared["program"], shared["events"]
    nvrtc.nvrtcSetFlowCallback(program, lambda *_: False)
    if turn % 100 == 0:
        nvrtc.nvrtcCompileProgram(program)
    ptx = nvrtc.nvrtcGetPTX(program)
    assert not ptx or ptx.rstrip().endswith("}")
    if turn % 7 == 0:
        renew()
        nvrtc.nvrtcDestroyProgram(program)
        nvml.nvmlEventSetFree(events)


def renew():
    program = nvrtc.nvrtcCreateProgram("__global__ void k() {}")
    shared.update(program=program, events=nvml.nvmlEventSetCreate())


def work(_):
    start.wait()
    device = nvml.nvmlDeviceGetHandleByIndex(0)
    assert nvml.NVML_FI_PWR_SMOOTHING_ENABLED == 251
    renew()
    for turn in range(ROUNDS):
        assert nvml.nvmlDeviceGetName(device) == "Fake GPU"
        assert nvml.nvmlDeviceGetMemoryInfo_v2(device).total == 80 << 30
        with contextlib.suppress(ValueError, RuntimeError):
            use_shared(turn)


faulthandler.dump_traceback_later(120, exit=True)
sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(THREADS) as pool:
    list(pool.map(work, range(THREADS)))
print(f"GIL {'on' if getattr(sys, '_is_gil_enabled', lambda: True)() else 'off'}")
