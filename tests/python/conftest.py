import pytest

from python.binding import Fake
from support import need_python_headers


@pytest.fixture(autouse=True, scope="session")
def built():
    need_python_headers()


@pytest.fixture
def fake():
    return Fake()
