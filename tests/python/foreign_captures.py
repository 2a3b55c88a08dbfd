"""Another library captures a stream while cuload holds arrays on it. Prints how many captures ran.

This needs a process of its own. Some frameworks leave a thread that calls cuStreamQuery now and
then, which would end any such capture.
"""

import ctypes
import itertools
import operator
import sys
import weakref

from python.binding import cu
from python.device import world
from python.device.world import SIZE, kernels, launch, read

world.start()
driver, graph = ctypes.CDLL(cu.driver_path()), ctypes.c_void_p()
stream, library = cu.cuStreamCreate(1), world.Library(cu.cuStreamCreate(1))
handle, words = ctypes.c_void_p(int(stream)), cu.cuMemAlloc(SIZE)
CAPTURE = [
    (driver.cuStreamBeginCapture_v2, handle, cu.CU_STREAM_CAPTURE_MODE_GLOBAL),
    (driver.cuStreamEndCapture, handle, ctypes.byref(graph)),
    (driver.cuGraphDestroy, graph),
]


def launch_on_a_temporary(times):
    array = library.full(1)
    for _ in range(times):
        launch(kernels.add, stream, words, array)
    return weakref.ref(array)


def between_steps_of_python():
    captures = 0
    cu.cuMemsetD32Async(words, 0, world.COUNT, stream)
    for _ in range(100):
        world.delay(stream, 8000)
        alive = launch_on_a_temporary(1)
        while alive():
            assert [function(*arguments) for function, *arguments in CAPTURE] == [0, 0, 0]
            captures += 1
        assert cu.cuStreamQuery(stream)
    assert read(words) == 100
    return captures


def within_one_call():
    """No Python code runs between these captures, so the array must stay until they are over."""
    captures = 1_000_000
    calls = captures * CAPTURE
    for _ in range(10):  # until the call begins with an array that has no mark
        alive = launch_on_a_temporary(3)
        *results, array = itertools.starmap(operator.call, itertools.chain(calls, [(alive,)]))
        assert not any(results)
        if array is not None:
            return captures
    sys.exit("another thread touched the stream")


print(globals()[sys.argv[1]]())
