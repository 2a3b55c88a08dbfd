import ctypes
import sys
import threading
import weakref

import pytest

from python.binding import FAKE, Runs, cu, python, soon

pytestmark = pytest.mark.usefixtures("fake")


def test_a_host_function_runs_on_the_drivers_thread_and_is_then_let_go():
    threads, data = [], Runs()
    alive = weakref.ref(data)
    cu.cuLaunchHostFunc(None, lambda got: threads.append((threading.get_ident(), id(got))), data)
    ((thread, identity),) = threads
    assert thread != threading.get_ident()
    assert identity == id(data)
    del data
    cu.cuCtxSynchronize()
    assert alive() is None


def test_a_stream_callback_gets_typed_arguments():
    calls = []
    cu.cuStreamAddCallback(cu.CUstream(5), lambda *given: calls.append(given), "data", 0)
    assert calls == [(cu.CUstream(5), cu.CUDA_ERROR_LAUNCH_FAILED, "data")]


def test_a_captured_callback_runs_at_every_launch_and_goes_with_its_graph(fake):
    fake.capture, runs = 0x60, Runs()
    alive = weakref.ref(runs)
    cu.cuLaunchHostFunc(cu.CUstream(5), lambda runs: runs.append(1), runs)
    del runs
    for _ in range(3):
        cu.cuGraphLaunch(cu.CUgraphExec(1), None)
    assert alive() == [1, 1, 1]
    cu.cuGraphDestroy(cu.CUgraph(0x60))
    assert soon(lambda: alive() is None)


def test_a_refused_callback_is_let_go(fake):
    fake.result, data = 1, Runs()
    before = sys.getrefcount(data)
    with pytest.raises(cu.CudaError):
        cu.cuLaunchHostFunc(None, print, data)
    assert sys.getrefcount(data) == before


def test_a_host_node_gives_its_callable_back_and_holds_it_once():
    data, first = Runs(), cu.CUDA_HOST_NODE_PARAMS(fn=print)
    node = cu.cuGraphAddHostNode(cu.cuGraphCreate(0), [], first)
    cu.cuGraphHostNodeSetParams(node, cu.CUDA_HOST_NODE_PARAMS(fn=len, userData=data))
    before = sys.getrefcount(data)
    cu.cuGraphHostNodeSetParams(node, cu.cuGraphHostNodeGetParams(node))
    assert sys.getrefcount(data) == before
    assert cu.cuGraphHostNodeGetParams(node).userData is data


def test_a_registered_callback_goes_when_it_is_unregistered():
    data = Runs()
    alive, handle = weakref.ref(data), cu.cuLogsRegisterCallback(lambda *given: None, data)
    del data
    assert alive() is not None
    cu.cuLogsUnregisterCallback(handle)
    assert alive() is None


def test_a_user_object_ends_when_its_destructor_has_run():
    data = Runs()
    alive, handle = weakref.ref(data), cu.cuUserObjectCreate(data, len, 1, 1)
    del data
    assert alive() is not None
    cu.cuGraphDestroy(cu.CUgraph(1))
    assert soon(lambda: alive() is None)
    with pytest.raises(ValueError, match="CUuserObject has been destroyed"):
        cu.cuUserObjectRelease(handle, 1)


def test_a_native_function_gets_an_address():
    got = []
    native = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(got.append)
    cu.cuLaunchHostFunc(None, cu.CUhostFn(ctypes.cast(native, ctypes.c_void_p).value), 42)
    assert got == [42]


def test_an_exception_in_a_callback_is_reported(monkeypatch):
    reports = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reports.append(report.exc_type))
    cu.cuLaunchHostFunc(None, sys.exit)
    cu.cuLaunchHostFunc(None, lambda: None)
    assert reports == [SystemExit, TypeError]


def test_a_callback_during_a_call_answers_it_or_raises_from_it():
    def occupancy(shared):
        return cu.cuOccupancyMaxPotentialBlockSize(cu.CUfunction(1), shared, 5, 0)[0]

    assert occupancy(None) == 5
    assert occupancy(lambda outer: outer + occupancy(lambda inner: 1)) == 100
    with pytest.raises(ZeroDivisionError):
        occupancy(lambda size: size // 0)


def test_a_log_callback_can_run_inside_a_call_that_would_keep_the_gil():
    script = "import cuload as cu; cu.cuLogsRegisterCallback(print, 7); cu.cuDeviceGet(0)"
    lines = [f"7 CUlogLevel.CU_LOG_LEVEL_ERROR {text}" for text in ("away", "here")]
    assert python("-c", script).stdout.splitlines() == lines


@pytest.mark.parametrize("last", ["pass", "os.fork() and os.wait()"])
def test_python_exits_cleanly_while_the_driver_keeps_calling(last):
    script = f"""
import ctypes, os, threading, time, warnings, cuload as cu
warnings.simplefilter("ignore", DeprecationWarning)
ran = threading.Event()
node = cu.CUDA_HOST_NODE_PARAMS(fn=lambda _: (ran.set(), time.sleep(0.05)))
cu.cuGraphHostNodeSetParams(cu.cuGraphAddHostNode(cu.cuGraphCreate(0), [], node), node)
ctypes.CDLL({str(FAKE)!r}).fake_keep_calling()
ran.wait()
{last}
"""
    assert python("-c", script).stderr == ""
