import pytest

from python.binding import Fake, cu
from python.device.world import COUNT, SIZE, Gate
from support import need_python_headers


@pytest.fixture(autouse=True, scope="session")
def built():
    need_python_headers()


@pytest.fixture
def fake():
    return Fake()


# For the tests beside other libraries, on a GPU.


@pytest.fixture
def stream():
    yield cu.cuStreamCreate(cu.CU_STREAM_NON_BLOCKING)
    Gate.open_all()


@pytest.fixture
def words():
    pointer = cu.cuMemAlloc(SIZE)
    cu.cuMemsetD32(pointer, 0, COUNT)
    cu.cuCtxSynchronize()
    return pointer


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")
