"""However a program reaches the driver, it is traced and sees the driver that it would have."""

import json
import re
import shutil
import sys

import pytest

from support import BUILD, ROOT, api, real_driver, run
from tracing import (
    ALLOCATED,
    DRIVER,
    GET,
    PROGRAMS,
    RECORDER,
    TRACER,
    calls,
    calls_of,
    compile_c,
    doubts,
    finding,
    left_in,
    python,
    summary,
    trace,
)

NOWHERE = {"LD_LIBRARY_PATH": "", "CULOAD_DRIVER": ""}
INIT = "cuInit(Flags=0) = CUDA_SUCCESS"


def bare_python(code):
    return sys.executable, "-S", "-c", f"from ctypes import *\n{code}"


@pytest.mark.parametrize("program", ["linked", "vendored"])
@pytest.mark.parametrize("env", [{}, {"LD_LIBRARY_PATH": "", "CULOAD_DRIVER": DRIVER}])
def test_program_is_traced_whether_the_driver_is_found_or_named(program, env):
    """The linked one has the driver's folder as its RUNPATH."""
    done = trace(PROGRAMS / program, env=env)
    assert (done.stdout, calls(done.stderr)[-1]) == ("0 7f3a00000000\n", ALLOCATED)


@pytest.mark.parametrize(
    ("flags", "env"),
    [
        (["-Wl,--enable-new-dtags"], {"LD_LIBRARY_PATH": "", "CULOAD_DRIVER": RECORDER}),
        (["-Wl,--disable-new-dtags"], finding(RECORDER)),
        (["-fno-plt", "-Wl,-z,now"], NOWHERE),
        (["-no-pie", "-fno-pic"], NOWHERE),
    ],
)
def test_program_keeps_the_driver_of_its_run_path(flags, env, tmp_path):
    source = (ROOT / "tests" / "trace" / "program.c").read_text()
    link = DRIVER, "-pthread", f"-Wl,-rpath,{DRIVER.parent}"
    done = trace(compile_c(tmp_path / "app", source, *link, *flags), env=env)
    assert calls(done.stderr) == [ALLOCATED]


def test_child_keeps_the_driver_that_it_puts_first_on_the_library_path():
    script = f'LD_LIBRARY_PATH="{DRIVER.parent}:$LD_LIBRARY_PATH" "$0"'
    done = trace("sh", "-c", script, PROGRAMS / "vendored", driver=RECORDER)
    assert calls(done.stderr)[-1] == ALLOCATED


@pytest.mark.parametrize("name", ["libcuda.so.1", "renamed.so"])
def test_driver_opened_by_its_full_path_is_traced(name, tmp_path):
    copy = shutil.copy(DRIVER, tmp_path / name)
    assert calls(trace(*bare_python(f"CDLL('{copy}').cuInit(0)"), env=NOWHERE).stderr) == [INIT]


def test_driver_opened_in_a_namespace_of_its_own_is_traced():
    code = """
libc = CDLL(None)
libc.dlmopen.restype = c_void_p
CDLL("", handle=libc.dlmopen(c_long(-1), b"libcuda.so.1", 2)).cuInit(0)
"""
    assert calls(trace(*bare_python(code)).stderr) == [INIT]


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_library_of_any_name_is_traced_if_CULOAD_DRIVER_names_it(hash_style, tmp_path):
    source = (ROOT / "tests" / "trace" / "driver.c").read_text()
    flags = "-shared", "-fPIC", f"-Wl,--hash-style={hash_style},-z,noseparate-code"
    mock = compile_c(tmp_path / "mock.so", source, *flags)
    assert calls(trace(PROGRAMS / "vendored", env={"CULOAD_DRIVER": mock}).stderr)[-1] == ALLOCATED


def test_stub_ahead_of_the_driver_is_skipped(tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(real_driver("stub"))
    done = trace(PROGRAMS / "vendored", env={"LD_LIBRARY_PATH": f"{tmp_path}:{DRIVER.parent}"})
    assert calls(done.stderr)[-1] == ALLOCATED


def test_each_of_several_drivers_in_a_process_gets_its_own_calls():
    code = f"""
stub, real = CDLL("{real_driver("stub")}"), CDLL("{real_driver("575")}")
version = c_int()
for driver in (cuda, real, stub, cuda):
    print(driver.cuDriverGetVersion(byref(version)), version.value)
"""
    done = trace(*python(code))
    assert done.stdout == "0 12040\n0 12090\n34 12090\n0 12040\n"
    assert len(calls(done.stderr)) == 4


def test_closed_drivers_make_room_and_one_too_many_is_named(tmp_path):
    copies = [str(shutil.copy(DRIVER, tmp_path / f"{n}.so")) for n in range(5)]
    opened = f"import _ctypes\nfor path in {copies}: (cuda := CDLL(path)).cuInit(0)"
    closed = trace(*bare_python(opened + "; _ctypes.dlclose(cuda._handle)"))
    assert calls(closed.stderr) == [INIT] * 5
    said = trace(*bare_python(opened)).stderr
    assert doubts(said) == [f"the functions of {copies[4]} could not be traced"]


def test_call_that_a_shim_under_the_drivers_name_passes_on_counts_once(tmp_path):
    source = f"""
        #include <dlfcn.h>
        int cuDriverGetVersion(int *version) {{ return 0; }}
        int cuInit(int flags) {{
            return ((int (*)(int))dlsym(dlopen("{DRIVER}", RTLD_NOW), "cuInit"))(flags);
        }}
    """
    shim = compile_c(tmp_path / "libcuda.so.1", source, "-shared", "-fPIC")
    assert calls_of("cuda.cuInit(0)", driver=shim) == [INIT]


def test_cuload_under_the_drivers_name_is_not_the_one_traced(tmp_path):
    shutil.copy(BUILD / "libcuload.so.1", tmp_path / "libcuda.so.1")
    env = {"LD_LIBRARY_PATH": tmp_path, "CULOAD_DRIVER": DRIVER}
    done = trace("-c", *python("cuda.cuInit(0), cuda.cuMemFree_v2(1)"), env=env)
    counts = summary(done.stderr)
    assert (counts["cuInit"], "cuMemFree_v2" in counts) == ((1, 0, 0), False)


def test_program_finds_the_drivers_own_file_behind_its_functions():
    code = """
about = (c_char_p * 4)()
CDLL(None).dladdr(cuda.cuInit, about)
print(about[0], about[2], cast(about, POINTER(c_void_p))[3] == cast(cuda.cuInit, c_void_p).value)
"""
    assert trace(*python(code)).stdout == f"{bytes(DRIVER)!r} b'cuInit' True\n"


def test_driver_off_the_library_path_still_gets_its_ptx_compiler():
    driver = real_driver("595")
    code = f"""
CDLL("{BUILD}/libcuload.so.1").cuload_load(b"{driver}")
CDLL("libnvidia-ptxjitcompiler.so.1")
"""
    assert "cuDriverGetVersion" in trace(*bare_python(code), env=NOWHERE).stderr


def test_addresses_from_cuGetProcAddress_are_traced_as_their_own_symbols():
    code = GET + "get('cuStreamQuery', flags=2, through=get('cuGetProcAddress'))(None)"
    names = [call.partition("(")[0] for call in calls_of(code)]
    assert names == ["cuGetProcAddress_v2", "cuGetProcAddress_v2", "cuStreamQuery_ptsz"]


def test_what_the_spec_lacks_passes_through_untraced_and_is_named():
    code = """
assert get('cuFromTheFuture')() == cuda.cuFromTheFuture() == 42
assert c_int.in_dll(cuda, 'cudbgSessionId').value == 77
assert get('cuMemFree') is None
"""
    said = trace("-e", "!cuGetProcAddress,!cuMemFree", *python(GET + code)).stderr
    assert said.count("\n") == 1
    assert doubts(said) == [
        "the program asked for cuFromTheFuture, which this tracer does not know"
    ]


def test_code_that_the_driver_cannot_name_stays_unnamed():
    code = "name = c_char_p(); print(cuda.cuGetErrorName(2, byref(name)), name.value)"
    assert trace(*python(code)).stdout == "1 None\n"


@pytest.mark.parametrize("name", ["575", "595"])
def test_real_driver_has_the_same_symbols_and_each_address_is_swapped(name):
    driver = real_driver(name)
    listed = run("nm", "-D", "--defined-only", "--just-symbols", driver).stdout.split()
    functions = [
        (f.symbol, f.name, f.since, 2 if f.per_thread else 1) for f in api().functions.values()
    ]
    code = """
import json
listed, functions = json.load(sys.stdin)
address = lambda function: cast(function, c_void_p).value
print([hasattr(cuda, symbol) for symbol in listed + [f[0] for f in functions]])
print([s for s, *how in functions if hasattr(cuda, s) and address(get(*how)) == address(cuda[s])])
"""
    program, given = python(GET + code), json.dumps([listed, functions])
    plain = run(*program, env=finding(driver), input=given)
    traced = trace("-c", *program, driver=driver, input=given)
    assert (traced.stdout, doubts(traced.stderr)) == (plain.stdout, [])
    assert plain.stdout.count("'cu") > 600


def test_without_a_driver_the_program_runs_as_it_would(tmp_path):
    nowhere = {"CULOAD_DRIVER": tmp_path / "none.so"}
    done = trace("-c", "-j", tmp_path / "json", PROGRAMS / "vendored", env=nowhere)
    assert done.stdout == run(PROGRAMS / "vendored", env=nowhere).stdout == "303 0\n"
    assert done.stderr == "No call to the driver was seen: no traced process loaded a driver.\n"
    assert json.loads((tmp_path / "json").read_text())["traceEvents"] == []


def test_program_without_calls_is_not_taken_for_one_without_failures():
    assert trace("--failed", *python("")).stderr == "cuload-trace: no call was seen\n"
    assert trace("--failed", "-e", "cuInit", PROGRAMS / "linked").stderr == ""


def test_program_that_is_started_through_the_linker_is_traced():
    linker = re.search(r"interpreter: (.*)\]", run("readelf", "-l", PROGRAMS / "linked").stdout)[1]
    assert calls(trace(linker, PROGRAMS / "linked").stderr) == [ALLOCATED]


def test_nested_tracers_both_see_the_call(tmp_path):
    done = trace("-c", TRACER, "-o", tmp_path / "inner", PROGRAMS / "linked")
    assert calls((tmp_path / "inner").read_text()) == [ALLOCATED]
    assert (summary(done.stderr)["cuMemAlloc_v2"], doubts(done.stderr)) == ((1, 0, 0), [])


def test_another_audit_library_keeps_working(tmp_path):
    source = '#include <unistd.h>\nint la_version(int v) { write(1, "*", 1); return v; }'
    other = compile_c(tmp_path / "audit.so", source, "-shared", "-fPIC")
    done = trace(PROGRAMS / "linked", env={"LD_AUDIT": other})
    assert (done.stdout, calls(done.stderr)) == ("**0 7f3a00000000\n", [ALLOCATED])


def test_executable_needs_no_other_file_and_its_runs_share_one(tmp_path):
    copy = shutil.copy(TRACER, tmp_path / "a copy")
    for _ in range(2):
        done = run(copy, PROGRAMS / "linked", env=finding() | {"TMPDIR": "."}, cwd=tmp_path)
        assert calls(done.stderr) == [ALLOCATED]
        [library] = left_in(tmp_path)
        library.write_bytes(b"")  # as a power cut may leave it
