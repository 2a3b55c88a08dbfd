"""Garbage is collected while a callback runs, but never on the driver's thread."""

import gc
import threading
import weakref
from contextlib import contextmanager

from python.binding import Runs, cu, soon


def make_garbage(finalized_on):
    garbage = Runs()
    garbage.append(garbage)
    weakref.finalize(garbage, lambda: finalized_on.append(threading.get_ident()))


@contextmanager
def callback_running(stream):
    inside, leave = threading.Event(), threading.Event()
    cu.cuLaunchHostFunc(stream, lambda _: (inside.set(), leave.wait(10)))
    assert inside.wait(5)
    try:
        yield
    finally:
        leave.set()
        cu.cuStreamSynchronize(stream)


def test_a_callbacks_garbage_is_collected_on_another_thread(stream):
    finalized_on, drivers = [], []

    def callback(_):
        drivers.append(threading.get_ident())
        make_garbage(finalized_on)
        return [[] for _ in range(100_000)]

    cu.cuLaunchHostFunc(stream, callback)
    cu.cuStreamSynchronize(stream)
    gc.collect()
    assert len(finalized_on) == 1
    assert finalized_on != drivers


def test_garbage_is_collected_while_a_callback_waits(stream):
    finalized_on = []
    with callback_running(stream):
        assert gc.isenabled()
        for _ in range(20_000):
            make_garbage(finalized_on)
        assert soon(lambda: len(finalized_on) > 10_000)


def test_what_the_program_sets_during_a_callback_stays(stream):
    before = gc.get_threshold()
    try:
        with callback_running(stream):
            gc.disable()
        assert (gc.isenabled(), gc.get_threshold()) == (False, before)
        with callback_running(stream):
            gc.set_threshold(1234, *before[1:])
        assert gc.get_threshold()[0] == 1234
    finally:
        gc.enable()
        gc.set_threshold(*before)
