"""Threads, in a process of their own, since the fault that these look for is a hang."""

from python.binding import SIMULATED, SIMULATOR, python

START = """
import faulthandler, signal, threading, time, cuload as cu
from python.device import world
faulthandler.dump_traceback_later(30, exit=True)
world.start()
stream = cu.cuStreamCreate(1)
"""


def run(script):
    return python("-c", START + script, driver=SIMULATOR if SIMULATED else None).stdout


def test_no_call_deadlocks_while_another_thread_waits_for_a_host_function():
    script = """
for call in (cu.cuCtxGetFlags, cu.cuCtxGetDevice):
    memory, ran = cu.cuMemAlloc(1 << 26), []
    cu.cuLaunchHostFunc(stream, lambda _: ran.append(time.sleep(0.2)))
    freeing = threading.Thread(target=cu.cuMemFree, args=[memory])
    freeing.start()
    time.sleep(0.05)
    call()
    freeing.join()
    print(len(ran))
"""
    assert run(script) == "1\n1\n"


def test_no_call_deadlocks_while_a_kernel_waits_for_another_thread():
    script = """
memory, gate, start = cu.cuMemAlloc(1 << 26), world.Gate(stream), time.monotonic()
threading.Thread(target=cu.cuMemFree, args=[memory]).start()
threading.Timer(0.2, gate.open).start()
time.sleep(0.05)
cu.cuCtxGetDevice()
cu.cuCtxSynchronize()
print(time.monotonic() - start < 4)
"""
    assert run(script) == "True\n"


def test_a_stream_cannot_be_destroyed_under_a_thread_that_waits_for_it():
    script = """
gate = world.Gate(stream)
waiting = threading.Thread(target=cu.cuStreamSynchronize, args=[stream])
waiting.start()
time.sleep(0.2)
try:
    cu.cuStreamDestroy(stream)
except RuntimeError as error:
    print(error)
gate.open()
waiting.join()
cu.cuStreamDestroy(stream)
"""
    assert run(script) == "cuStreamDestroy: a call on another thread is using this\n"


def test_ctrl_c_takes_effect_when_the_wait_is_over():
    script = """
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
gate = world.Gate(stream)
threading.Timer(0.05, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
threading.Timer(0.2, gate.open).start()
try:
    cu.cuStreamSynchronize(stream)
    time.sleep(5)
except KeyboardInterrupt:
    print("done:", cu.cuStreamQuery(stream))
"""
    assert run(script) == "done: True\n"


def test_threads_race_over_the_api():
    driver = SIMULATOR if SIMULATED else None
    assert python("-m", "python.device.race", driver=driver).stdout.startswith("8 threads")
