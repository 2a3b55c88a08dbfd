"""The tests of device/, on the simulated driver. That needs a process of their own."""

import re

from python.binding import SIMULATOR, python
from support import ROOT


def test_lifetimes_order_and_threads():
    said = python(
        "-m", "pytest", "-q", ROOT / "tests/python/device", driver=SIMULATOR, cwd=ROOT
    ).stdout
    assert re.search(r"(?m)^\d+ passed in", said), said


def test_the_calls_that_cuload_adds():
    counting = ROOT / "tests/python/counting.py"
    said = python("-m", "pytest", "-q", counting, driver=SIMULATOR, cwd=ROOT).stdout
    assert re.search(r"(?m)^\d+ passed in", said), said


def test_random_work_agrees_with_a_model():
    said = python("-m", "python.device.random_work", 1, 6000, driver=SIMULATOR).stdout
    checked, refused = map(
        int, re.match(r"6000 steps: (\d+) results right, (\d+) uses", said).groups()
    )
    assert checked > 500
    assert refused > 10


def test_a_finalizer_may_free_pinned_memory_at_the_end_of_a_context():
    script = """
from python.device.world import *
start()
Gate.flags = None
class Owner(bytearray):
    def __del__(self):
        try: cu.cuMemFreeHost(None)
        finally: print("finalized")
for stream in (cu.cuStreamCreate(1), cu.cuStreamCreate(1)):
    cu.cuMemcpyHtoDAsync(cu.cuMemAlloc(SIZE), Owner(SIZE), SIZE, stream)
cu.cuDevicePrimaryCtxReset(0)
"""
    assert python("-c", script, driver=SIMULATOR).stdout == "finalized\n" * 2


def test_a_copy_that_is_done_does_not_keep_its_context():
    script = """
import cuload as cu
cu.cuInit(0)
cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))
cu.cuMemcpyHtoDAsync(cu.cuMemAlloc(8), cu.cuMemAllocHost(8), 8, cu.cuStreamCreate(0))
cu.cuDevicePrimaryCtxRelease(0)
print(cu.cuDevicePrimaryCtxGetState(0)[1])
"""
    assert python("-c", script, driver=SIMULATOR).stdout == "0\n"


def test_a_child_that_is_forked_during_a_callback_collects_garbage():
    script = """
import gc, os, threading
from python.device.world import *
start()
before = gc.get_threshold()
inside, go = threading.Event(), threading.Event()
cu.cuLaunchHostFunc(cu.cuStreamCreate(1), lambda _: (inside.set(), go.wait()), None)
inside.wait()
if os.fork() == 0:
    os._exit(gc.get_threshold() == before)
print(os.waitstatus_to_exitcode(os.wait()[1]))
go.set()
"""
    assert python("-c", script, driver=SIMULATOR).stdout == "1\n"
