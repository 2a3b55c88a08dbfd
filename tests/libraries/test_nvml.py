"""Finding NVML on Linux, and what depends on its release."""

import platform

import pytest

from libraries.layouts import BANNERS
from support import ROOT, run
from targets import AARCH64, ASAN, GLIBC, MUSL, on

on_linux = on(GLIBC, ASAN, MUSL, AARCH64)


@on_linux
def test_without_nvml_a_call_says_so_and_codes_have_texts(machine):
    status, error, *texts = machine.ask("nvml.init", "nvml.error", "nvml.text 3", "nvml.text 18")
    assert (status, texts) == (12, ["not supported", "lib rm version mismatch"])
    assert error.startswith("no NVML found: tried libnvidia-ml.so.1 on the system's library path")


@on_linux
def test_it_is_found_by_its_versioned_name_wherever_a_driver_may_be(machine):
    debian = f"usr/lib/{platform.machine()}-linux-gnu/nvidia/current"
    for folder in ["usr/lib64", "usr/local/nvidia/lib64", "usr/lib/wsl/lib", debian]:
        file = machine.nvml(folder)
        assert machine.ask("nvml.init", "nvml.path") == [0, str(file)]
        file.unlink()


@on_linux
def test_nothing_comes_from_the_working_directory(machine):
    machine.nvml(".")
    assert machine.ask("nvml.init", cwd=machine.root) == [12]


@on_linux
def test_stub_is_passed_over_in_silence_and_named_when_it_is_all_there_is(machine):
    stub = machine.nvml("stubs", banner=BANNERS["nvml"])
    reason = f"cannot use {stub}: it is the toolkit's link-time stub"
    assert machine.ask("nvml.init", "nvml.error", LD_LIBRARY_PATH=stub.parent) == [12, reason]
    real = machine.nvml("usr/lib64")
    assert machine.ask("nvml.init", "nvml.path", LD_LIBRARY_PATH=stub.parent) == [0, str(real)]


@on_linux
def test_field_ids_that_moved_have_the_value_of_the_library_in_use(machine):
    commands = ["nvml.version", "nvml.smoothing_field", "nvml.threshold_field"]
    assert machine.ask(*commands) == [0, 251, 200]
    for version, right in {
        "12.555.42.02": [12050, 251, 199],
        "12.565.77": [12060, 251, 199],
        "12.570.86.10": [12080, 251, 200],
        "12.575.57.08": [12090, 256, 200],
        "12.576.02": [12090, 256, 200],  # as on Windows
        "13.580.65.06": [13000, 251, 200],
        "14.700.1": [14000, 251, 200],
    }.items():
        machine.nvml("usr/lib64", version)
        assert machine.ask(*commands) == right, version


def listing_processes(machine, release):
    file = machine.root / "libnvidia-ml.so.1"
    run("cc", "-shared", "-fPIC", f"-D{release}", ROOT / "tests/libraries/processes.c", "-o", file)
    return file


@on(GLIBC, ASAN)
@pytest.mark.parametrize("release", ["BEFORE_535", "NOW"])
def test_process_lists_of_the_declared_size_are_called(machine, release):
    (said,) = machine.ask("nvml.processes", CULOAD_NVML=listing_processes(machine, release))
    assert said == 3 * "0 100:3 101:3 102:3 " + "end"


@on(GLIBC, ASAN)
def test_process_lists_with_larger_entries_count_as_missing(machine):
    has = "nvml.has nvmlDeviceGetComputeRunningProcesses"
    commands = ["nvml.processes", "nvml.error", f"{has}_v3", f"{has}_v2"]
    file = listing_processes(machine, "LARGER_ENTRIES")
    statuses, reason, *exist = machine.ask(*commands, CULOAD_NVML=file)
    assert (statuses, exist) == ("13 13 13 end", [0, 1])
    assert reason.endswith("_v3: this driver's entries have another size: call _v2")
