"""These tests run on a GPU by `make test-gpu`, and on the simulator by test_simulator.py."""

import gc

import pytest

from python.binding import INSTALLED, SIMULATED, cu
from python.device import world


@pytest.fixture(autouse=True, scope="session")
def device():
    if not (INSTALLED or SIMULATED):
        pytest.skip("needs a GPU: make test-gpu")
    world.start()


@pytest.fixture(autouse=True)
def idle_afterwards(device):
    yield
    world.Gate.open_all()
    cu.cuCtxSynchronize()
    gc.collect()


@pytest.fixture
def stream():
    return cu.cuStreamCreate(cu.CU_STREAM_NON_BLOCKING)


@pytest.fixture
def library():
    return world.Library(cu.cuStreamCreate(cu.CU_STREAM_NON_BLOCKING))


@pytest.fixture
def words():
    pointer = cu.cuMemAlloc(world.SIZE)
    cu.cuMemsetD32(pointer, 0, world.COUNT)
    cu.cuCtxSynchronize()
    return pointer
