"""On a GPU, each of NVIDIA's tools reports each kind of refused call: `make test-sweep-tools`."""

import pytest

from support import BUILD, need, run

MISTAKE = BUILD / "sweep" / "mistake"
INVALID_VALUE, INVALID_HANDLE = "CUDA_ERROR_INVALID_VALUE", "CUDA_ERROR_INVALID_HANDLE"
TOOLKIT = "install the CUDA toolkit"

# What the program is told, and the error and function that a tool reports.
each_mistake = pytest.mark.parametrize(
    ("mistake", "told", "error", "function"),
    [
        ("pointer", "1 cuMemAlloc_v2: dptr ", INVALID_VALUE, "cuMemAlloc"),
        ("handle", "400 cuEventRecord: hEvent ", INVALID_HANDLE, "cuEventRecord"),
        ("member", "1 cuMemcpy2D_v2: pCopy->srcHost ", INVALID_VALUE, "cuMemcpy2D"),
        ("element", "1 cuWaitExternalSemaphoresAsync: extSemArray[i] ", INVALID_VALUE, "cuWait"),
        ("signal", "1 cuSignalExternalSemaphoresAsync: ", INVALID_VALUE, "cuDriverGetVersion"),
        ("struct", "1 cuMemcpy3DPeer: pCopy ", INVALID_VALUE, "cuDriverGetVersion"),
        ("symbol", "1 cuGetProcAddress_v2: symbol ", INVALID_VALUE, "cuDriverGetVersion"),
        ("text", "1 cuGetErrorName: pStr ", INVALID_VALUE, "cuDriverGetVersion"),
    ],
)


def sanitized(mistake):
    sanitizer = need("compute-sanitizer", TOOLKIT)
    return run(sanitizer, "--error-exitcode=9", MISTAKE, mistake, check=False, timeout=60)


def debugged(mistake):
    commands = ["set cuda api_failures stop", "run", "backtrace", "continue"]
    options = [f"--eval-command={command}" for command in commands]
    debugger = need("cuda-gdb", TOOLKIT)
    done = run(debugger, "--batch", *options, "--args", MISTAKE, mistake, check=False, timeout=60)
    return done.stdout + done.stderr


def logged(mistake):
    return run(MISTAKE, mistake, env={"CUDA_LOG_FILE": "stderr"})


@each_mistake
def test_compute_sanitizer_fails_the_run(mistake, told, error, function):
    done = sanitized(mistake)
    assert done.returncode == 9, done.stdout
    assert all(text in done.stdout for text in (told, error, f"API call to {function}"))


@each_mistake
def test_cuda_gdb_stops_in_the_call(mistake, told, error, function):
    said = debugged(mistake)
    assert all(text in said for text in (told, function, "API error detected", "mistake.c")), said


@each_mistake
def test_the_drivers_log_has_it(mistake, told, error, function):
    done = logged(mistake)
    assert done.stdout.startswith(told)
    assert f"({error}) from {function}" in done.stderr


def test_no_tool_reports_a_program_without_a_mistake():
    assert sanitized("none").returncode == 0
    assert "API error" not in debugged("none")
    assert logged("none").stderr == ""
