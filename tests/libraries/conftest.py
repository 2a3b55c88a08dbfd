import pytest

from libraries.layouts import Machine


@pytest.fixture
def machine(target, tmp_path):
    return Machine(target, tmp_path)
