"""The tests of device/, on the simulated driver. That needs a process of their own."""

import re

import pytest

from python.binding import SIMULATOR, python
from support import ROOT


def test_lifetimes_order_and_threads():
    said = python(
        "-m", "pytest", "-q", ROOT / "tests/python/device", driver=SIMULATOR, cwd=ROOT
    ).stdout
    assert re.search(r"(?m)^\d+ passed in", said), said


@pytest.mark.parametrize("name", ["counting.py", "interleaving.py"])
def test_what_only_the_simulator_shows(name):
    file = ROOT / "tests/python" / name
    said = python("-m", "pytest", "-q", file, driver=SIMULATOR, cwd=ROOT).stdout
    assert re.search(r"(?m)^\d+ passed in", said), said


def test_random_work_agrees_with_a_model():
    said = python("-m", "python.device.random_work", 1, 6000, driver=SIMULATOR).stdout
    checked, refused = map(
        int, re.match(r"6000 steps: (\d+) results right, (\d+) uses", said).groups()
    )
    assert checked > 500
    assert refused > 10


@pytest.mark.parametrize(("first_has_edge_from", "kept"), [(1, "[1, 2]"), (0, "[0, 1, 2]")])
def test_before_cuda_12_nodes_are_paired_only_if_their_edges_and_their_order_agree(
    first_has_edge_from, kept
):
    script = """
import sys
from python.device.world import *
def built(arrays, edge_from):
    graph, nodes = cu.cuGraphCreate(0), []
    for index, array in enumerate(arrays):
        after = [nodes[edge_from]] if index == 2 else []
        nodes.append(cu.cuGraphAddKernelNode(graph, after, kernel_node(kernels.add, words, array)))
    return graph, nodes
start()
words, library = cu.cuMemAlloc(SIZE), Library(cu.CUstream(0))
arrays = [library.full(value) for value in range(3)]
watched = [weakref.ref(each) for each in arrays]
(first, nodes), (second, _) = built([words] * 3, int(sys.argv[1])), built(arrays, 1)
executable = cu.cuGraphInstantiate(first, 0)
cu.cuGraphExecUpdate(executable, second)
cu.cuGraphDestroy(second)
arrays.clear()
cu.cuGraphExecKernelNodeSetParams(executable, nodes[0], kernel_node(kernels.add, words, words))
print([index for index, alive in enumerate(watched) if alive()])
"""
    old = {"SIMULATOR_VERSION": "11080"}
    said = python("-c", script, first_has_edge_from, driver=SIMULATOR, env=old).stdout
    assert said.strip() == kept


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


@pytest.mark.parametrize("end", ["cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxRelease"])
def test_a_context_ends_only_after_a_finalizers_destroy_that_had_to_wait(end):
    script = """
import sys, threading, time
from python.binding import SIMULATOR
from python.device.world import *
start()
stream, order, done = cu.cuStreamCreate(1), [], threading.Event()
@ctypes.CFUNCTYPE(None)
def in_driver():
    time.sleep(0.05)
    order.append("destroy")
class Job(bytearray):
    def __del__(self):
        time.sleep(0.05)
        ctypes.CDLL(str(SIMULATOR)).simulator_before_next_call(in_driver)
        cu.cuStreamDestroy(stream)
        done.set()
gate = Gate(stream)
cu.cuMemcpyHtoDAsync(cu.cuMemAlloc(SIZE), Job(SIZE), SIZE, stream)
delay(stream, 300_000)
gate.open()
Gate.flags = None
cu.cuStreamSynchronize(stream)
getattr(cu, sys.argv[1])(0)
order.append("end")
print(done.wait(5), *order)
"""
    assert python("-c", script, end, driver=SIMULATOR).stdout == "True destroy end\n"


def test_a_finalizers_destroy_does_not_make_python_wait_for_a_daemon_thread():
    script = """
import threading, time
from python.device.world import *
start()
stream, begun = cu.cuStreamCreate(1), threading.Event()
class Job(bytearray):
    def __del__(self):
        time.sleep(0.1)
        begun.set()
        try: cu.cuStreamDestroy(stream)
        except RuntimeError: pass
gate = Gate(stream)
cu.cuMemcpyHtoDAsync(cu.cuMemAlloc(SIZE), Job(SIZE), SIZE, stream)
Gate(stream)
def wait():
    cu.cuStreamSynchronize(stream)
    print("waited", flush=True)
threading.Thread(target=wait, daemon=True).start()
gate.open()
print(begun.wait(5))
"""
    assert python("-c", script, driver=SIMULATOR).stdout == "True\n"


def test_ptx_with_a_byte_order_mark_is_read_once_and_leaves_no_file(tmp_path):
    script = """
import os, sys, tempfile, cuload as cu
file, tempfile.tempdir = sys.argv[1:]
opened = []
sys.addaudithook(lambda event, given: event == "open" and opened.append(str(given[0])))
cu.cuInit(0)
cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))
cu.cuModuleLoad(file)
print(len([name for name in opened if name.endswith(".ptx") or name.startswith("/proc")]))
descriptors = os.listdir("/proc/self/fd")
cu.cuLibraryUnload(cu.cuLibraryLoadFromFile(file, [], [], [], []))
print(os.listdir("/proc/self/fd") == descriptors, flush=True)
cu.cuLibraryLoadFromFile(file, [], [], [], [])
os._exit(0)
"""
    file = tmp_path / "k.ptx"
    file.write_text(".version 8.0", "utf-8-sig")
    for preface in ("", "import os; del os.memfd_create"):
        said = python("-c", preface + script, file, tmp_path, driver=SIMULATOR).stdout
        assert said == "2\nTrue\n"  # The file was opened to be read, and its copy to be written.
        assert [*tmp_path.iterdir()] == [file]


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
