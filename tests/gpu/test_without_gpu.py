"""What the GPU tests and the examples do where there is no GPU. `make test-gpu` does the rest."""

import re

import pytest

from support import BUILD, lacking, real_driver, run

MODES = ["", "-per-thread"]
PROGRAM = BUILD / "gpu" / "cuda13"


def example(name):
    path = BUILD / "examples" / name
    if name.startswith("vulkan") and not path.exists():
        lacking("Vulkan's headers", "apt install libvulkan-dev")
    return path


def without_gpu(driver):
    return {"CULOAD_DRIVER": real_driver(driver), "CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("major", [11, 12, 13])
def test_gpu_tests_fail_rather_than_skip_without_a_gpu(major, mode):
    program = BUILD / "gpu" / f"cuda{major}{mode}"
    done = run(program, "--filter", "graph/*", check=False, env=without_gpu("stub"))
    assert done.returncode != 0
    assert "cuInit(0) gave CUDA_ERROR_STUB_LIBRARY" in done.stderr
    assert "Passing: 0" in done.stderr


def test_entry_point_that_no_test_called_fails_the_run():
    done = run(PROGRAM, "--filter", "coverage/capture*", check=False)
    assert done.returncode != 0
    assert "no test called cuGraphInstantiateWithFlags" in done.stderr


def test_tests_that_lack_vulkan_are_listed_and_fail_only_where_skips_are_forbidden():
    command = PROGRAM, "--filter", "coverage/external*"
    assert "Skipped external_entry_points" in run(*command, env={"CULOAD_NO_SKIPS": ""}).stderr
    assert run(*command, check=False, env={"CULOAD_NO_SKIPS": 1}).returncode != 0


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["graph", "probe", "vulkan"])
def test_example_does_not_link_a_driver_and_names_the_one_it_misses(name, mode, tmp_path):
    program, absent = example(name + mode), tmp_path / "libcuda.so.1"
    assert not re.search("libcuda|libvulkan", run("readelf", "-d", program).stdout)
    said = run(program, env={"CULOAD_DRIVER": absent}).stdout
    assert said.startswith("No GPU: ")
    assert str(absent) in said


def test_demo_names_the_code_of_a_driver_that_has_no_gpu():
    said = run(example("graph"), env=without_gpu("595")).stdout
    assert re.fullmatch(r"No GPU: CUDA_ERROR_[A-Z_]+\n", said)


def test_probe_falls_back_to_the_cpu():
    said = run(example("probe"), env=without_gpu("595")).stdout
    assert said.endswith("Verified 256 squares on the CPU\n")
