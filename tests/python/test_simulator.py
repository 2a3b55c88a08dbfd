"""The tests of device/, on the simulated driver. A process can have only one, so they get their own."""

import re

from python.binding import SIMULATOR, python
from support import ROOT


def test_lifetimes_order_and_threads():
    said = python(
        "-m", "pytest", "-q", ROOT / "tests/python/device", driver=SIMULATOR, cwd=ROOT
    ).stdout
    assert re.search(r"(?m)^\d+ passed in", said), said


def test_random_work_agrees_with_a_model():
    said = python("-m", "python.device.random_work", 1, 6000, driver=SIMULATOR).stdout
    checked, refused = map(
        int, re.match(r"6000 steps: (\d+) results right, (\d+) uses", said).groups()
    )
    assert checked > 500
    assert refused > 10
