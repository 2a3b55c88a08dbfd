"""NVIDIA's tools see a refused call, and the program still gets the code and the sentence."""

import pytest

from support import BUILD, real_driver, run

MISTAKE = BUILD / "sweep" / "mistake"


def logged(driver, mistake):
    env = {"CULOAD_DRIVER": real_driver(driver), "CUDA_LOG_FILE": "stderr"}
    return run(MISTAKE, mistake, env=env | {"CUDA_VISIBLE_DEVICES": ""})


@pytest.mark.parametrize("driver", ["575", "595"])
@pytest.mark.parametrize(
    ("mistake", "sentence"),
    [
        ("symbol", "cuGetProcAddress_v2: symbol must not be NULL"),
        ("text", "cuGetErrorName: pStr must not be NULL"),
    ],
)
def test_the_drivers_log_has_a_failure_for_a_null_that_would_crash_it(driver, mistake, sentence):
    done = logged(driver, mistake)
    assert done.stdout == f"1 {sentence}\n"
    assert "(CUDA_ERROR_INVALID_VALUE) from cuDriverGetVersion" in done.stderr


def test_a_header_newer_than_the_driver_is_given_as_the_reason():
    said = logged("595", "version").stdout
    assert said.startswith("1 cuGetProcAddress_v2: asked for CUDA 13.")
    assert "the driver reports 13.2 " in said


def test_a_driver_that_takes_a_newer_version_is_left_to():
    assert logged("575", "version").stdout == "0 \n"
