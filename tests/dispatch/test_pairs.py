"""Every entry point of NVRTC, nvJitLink and NVML, over a recording fake, on every target."""

import contextlib

import pytest

from support import REAL, api
from targets import (
    AARCH64,
    ASAN,
    GLIBC,
    MUSL,
    TSAN,
    WINDOWS,
    WINE,
    on,
    windows_machine,
    windows_path,
)

pytestmark = [on(GLIBC, ASAN, TSAN, MUSL, AARCH64, WINDOWS), pytest.mark.parametrize("name", REAL)]
MISSING = {
    "nvrtc": "nvrtcGetPTX",
    "nvjitlink": "nvJitLinkGetLinkedPtx",
    "nvml": "nvmlDeviceGetComputeRunningProcesses_v3",
}


def run_over_fake(target, name, program, *arguments, named=False):
    fake, env, machine = target.file(f"{name}/recorder.so"), {}, contextlib.nullcontext()
    if target is WINDOWS:
        fake, env, machine, program = windows_path(fake), WINE, windows_machine(), f"{program}.exe"
    if named:
        env = env | {api(name).library.setting: fake}
    with machine:
        return target.run(f"{name}/{program}", fake, *arguments, env=env).stdout.strip()


def function_count(target, name):
    return len(api(name).functions_on("windows" if target is WINDOWS else "linux"))


def test_every_function_arrives_intact_on_first_and_later_calls(target, name):
    resolved = run_over_fake(target, name, "pair", "every_function")
    assert int(resolved) == function_count(target, name)


def test_without_the_library_every_function_says_so_and_a_later_load_mends_it(target, name):
    assert run_over_fake(target, name, "pair", "no_library").startswith("cannot use /nonexistent: ")


def test_missing_function_fails_alone_and_no_other_abi_stands_in(target, name):
    message = run_over_fake(target, name, "pair", "one_missing", MISSING[name])
    assert message == f"{MISSING[name]}: not in cuload_{name}_load_with"


def test_64_threads_race_over_every_entry_point(target, name):
    for seed in range(20 if target is GLIBC else 1):
        called = run_over_fake(target, name, "stress", seed + 1, named=True)
        assert int(called) == function_count(target, name)
