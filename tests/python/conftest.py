import pytest

from python.binding import BUILT, Fake
from support import lacking


@pytest.fixture(autouse=True, scope="session")
def built():
    if not BUILT:
        lacking("Python.h", "apt install python3-dev")


@pytest.fixture
def fake():
    return Fake()
