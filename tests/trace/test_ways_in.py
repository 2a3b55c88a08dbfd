"""However a program reaches the driver, it is traced and sees the driver that it would have."""

import json
import shutil

import pytest

from support import api, real_driver, run
from tracing import (
    DRIVER,
    NO_CALL,
    PROGRAMS,
    TRACER,
    calls,
    calls_of,
    finding,
    left_in,
    python,
    summary,
    trace,
)

ALLOCATED = "cuMemAlloc_v2(dptr=[0x7f3a00000000], bytesize=4096) = CUDA_SUCCESS"
GET = """
def get(name, version=12000, flags=0, through=cuda.cuGetProcAddress_v2):
    found = c_void_p()
    through(name.encode(), byref(found), version, c_uint64(flags), None)
    return found.value and CFUNCTYPE(c_int)(found.value)
"""


@pytest.mark.parametrize("program", ["linked", "vendored"])
@pytest.mark.parametrize("env", [{}, {"LD_LIBRARY_PATH": "", "CULOAD_DRIVER": DRIVER}])
def test_program_is_traced_whether_the_driver_is_found_or_named(program, env):
    """The linked one has the driver's folder as its RUNPATH."""
    done = trace(PROGRAMS / program, env=env)
    assert (done.stdout, calls(done.stderr)[-1]) == ("0 7f3a00000000\n", ALLOCATED)


def test_both_names_of_the_library_are_one_stand_in():
    code = "other = CDLL('libcuda.so'); assert other._handle == cuda._handle; other.cuInit(0)"
    assert calls_of(code) == ["cuInit(Flags=0) = CUDA_SUCCESS"]


def test_relative_driver_survives_a_change_of_folder():
    named = {"CULOAD_DRIVER": "./libcuda.so.1", "LD_LIBRARY_PATH": ""}
    done = trace("env", "-C", "/", PROGRAMS / "vendored", env=named, cwd=DRIVER.parent)
    assert calls(done.stderr)[-1] == ALLOCATED


def test_stub_ahead_of_the_driver_is_skipped(tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(real_driver("stub"))
    done = trace(PROGRAMS / "vendored", env={"LD_LIBRARY_PATH": f"{tmp_path}:{DRIVER.parent}"})
    assert calls(done.stderr)[-1] == ALLOCATED


def test_addresses_from_cuGetProcAddress_are_traced_as_their_own_symbols():
    code = GET + "get('cuStreamQuery', flags=2, through=get('cuGetProcAddress'))(None)"
    names = [call.partition("(")[0] for call in calls_of(code)]
    assert names == ["cuGetProcAddress_v2", "cuGetProcAddress_v2", "cuStreamQuery_ptsz"]


def test_what_the_spec_lacks_passes_through_untraced():
    code = """
assert get('cuFromTheFuture')() == cuda.cuFromTheFuture() == 42
assert c_int.in_dll(cuda, 'cudbgSessionId').value == 77
assert get('cuMemFree') is None
"""
    assert calls_of(GET + code, "-e", "!cuGetProcAddress") == []


def test_code_that_the_driver_cannot_name_stays_unnamed():
    code = "name = c_char_p(); print(cuda.cuGetErrorName(2, byref(name)), name.value)"
    assert trace(*python(code)).stdout == "1 None\n"


@pytest.mark.parametrize("name", ["575", "595"])
def test_real_driver_has_the_same_symbols_and_each_address_is_swapped(name):
    driver = real_driver(name)
    listed = run("nm", "-D", "--defined-only", "--just-symbols", driver).stdout.split()
    functions = [(f.symbol, f.name, f.since, 1 + f.per_thread) for f in api().functions.values()]
    code = """
import json
listed, functions = json.load(sys.stdin)
address = lambda function: cast(function, c_void_p).value
print([hasattr(cuda, symbol) for symbol in listed + [f[0] for f in functions]])
print([s for s, *how in functions if hasattr(cuda, s) and address(get(*how)) == address(cuda[s])])
"""
    program, given = python(GET + code), json.dumps([listed, functions])
    plain = run(*program, env=finding(driver), input=given)
    assert trace("-c", *program, driver=driver, input=given).stdout == plain.stdout
    assert plain.stdout.count("'cu") > 600


def test_without_a_driver_the_program_runs_as_it_would(tmp_path):
    nowhere = {"CULOAD_DRIVER": tmp_path / "none.so"}
    done = trace("-c", "-j", tmp_path / "json", PROGRAMS / "vendored", env=nowhere)
    assert done.stdout == run(PROGRAMS / "vendored", env=nowhere).stdout == "303 0\n"
    assert "untraced" in done.stderr
    assert "none.so" in done.stderr
    assert done.stderr.endswith("No call to the driver was seen.\n")
    assert json.loads((tmp_path / "json").read_text())["traceEvents"] == []


def test_program_that_bypasses_the_stand_in_is_not_taken_for_one_without_failures():
    done = trace("--failed", "env", f"LD_LIBRARY_PATH={DRIVER.parent}", PROGRAMS / "linked")
    assert (done.stdout, done.stderr) == ("0 7f3a00000000\n", NO_CALL)
    assert trace("--failed", "-e", "cuInit", PROGRAMS / "linked").stderr == ""


def test_nested_tracers_both_see_the_call(tmp_path):
    done = trace("-c", TRACER, "-o", tmp_path / "inner", PROGRAMS / "linked")
    assert calls((tmp_path / "inner").read_text()) == [ALLOCATED]
    assert summary(done.stderr)["cuMemAlloc_v2"] == (1, 0, 0)


def test_executable_needs_no_other_file_and_leaves_none(tmp_path):
    copy = shutil.copy(TRACER, tmp_path / "a copy")
    done = run(copy, PROGRAMS / "linked", env=finding() | {"TMPDIR": "."}, cwd=tmp_path)
    assert calls(done.stderr) == [ALLOCATED]
    assert (len(list(tmp_path.iterdir())), left_in(tmp_path)) == (2, [])
