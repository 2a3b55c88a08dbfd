"""What a line says, and which memory is read to say it."""

import pytest

from support import BUILD, ROOT, api, real_driver, run
from tracing import LINE, PROGRAMS, RECORDER, calls, calls_of, compile_c, python, trace


def test_line_has_thread_arguments_outputs_result_and_time():
    done = trace(*python("cuda.cuCtxSynchronize(); print(os.getpid())"))
    thread, call, time = LINE.fullmatch(done.stderr.strip()).groups()
    assert (thread, call) == (done.stdout.strip(), "cuCtxSynchronize() = CUDA_SUCCESS")
    assert int(time) >= 20000


def test_line_in_the_manual_is_what_the_tracer_writes():
    line = calls(trace(PROGRAMS / "linked").stderr)[0]
    assert line == "cuMemAlloc_v2(dptr=[0x7f3a00000000], bytesize=4096) = CUDA_SUCCESS"
    assert line in (ROOT / "docs" / "trace.md").read_text()


def test_failed_check_names_the_argument_and_is_not_blamed_again():
    assert calls_of("assert cuda.cuMemAlloc_v2(None, c_size_t(1)) == 1; cuda.cuInit(1)") == [
        "cuMemAlloc_v2(dptr=NULL, bytesize=1) = CUDA_ERROR_INVALID_VALUE"
        " (refused: cuMemAlloc_v2: dptr must not be NULL)",
        "cuInit(Flags=1) = CUDA_ERROR_INVALID_VALUE",
    ]


def test_refused_call_still_reaches_a_driver_that_nvidias_tools_watch(tmp_path):
    source = """
        #include <stdio.h>
        void cudbgGetAPI(void) {}
        int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
        int cuMemAlloc_v2(void *dptr) { puts(dptr ? "address" : "NULL"); return 1; }
    """
    driver = compile_c(tmp_path / "libcuda.so.1", source, "-shared", "-fPIC")
    done = trace(*python("cuda.cuMemAlloc_v2(None, c_size_t(1))"), driver=driver)
    assert done.stdout == "NULL\n"
    assert "(refused: cuMemAlloc_v2: dptr must not be NULL)" in done.stderr


def test_call_that_cuload_makes_for_a_mistake_points_to_the_mistake(tmp_path):
    source = '#include "cuload.h"\nint main(void) { return cuMemAlloc(0, 1) != 1; }'
    program = compile_c(tmp_path / "app", source, BUILD / "libcuload.a", "-ldl")
    options = {"driver": real_driver("575"), "env": {"CULOAD_DEBUG": "1"}}
    said = trace("--failed", program, **options).stderr
    assert "or the program's cuload refused another call: see it with CULOAD_DEBUG=1" in said
    assert "cuMemAlloc_v2: dptr must not be NULL" in said


def test_drivers_own_failure_for_a_newer_version_is_no_refusal():
    code = "cuda.cuGetProcAddress_v2(b'cuInit', byref(c_void_p()), 13000, c_uint64(0), None)"
    [line] = calls_of(code)
    assert line.endswith("= CUDA_ERROR_INVALID_VALUE")


def test_output_of_a_failed_call_is_not_read():
    [line] = calls_of("cuda.cuMemAlloc_v2(byref(c_uint64(5)), c_size_t(1 << 40))")
    assert line.startswith("cuMemAlloc_v2(dptr=0x")


def test_unknown_result_is_a_number():
    assert calls_of("cuda.cuInit(12345)") == ["cuInit(Flags=12345) = 12345"]


def test_text_is_read_no_further_than_its_buffer():
    assert calls_of("cuda.cuDeviceGetName(before_hole(b'....'), 4, -1)") == [
        'cuDeviceGetName(name="Fake", len=4, dev=-1) = CUDA_SUCCESS'
    ]


@pytest.mark.parametrize(
    ("room", "shown"),
    [(0, "[]"), (2, "[0x11, 0x12]"), (30, "[0x11, 0x12, 0x13, 0x14, 0x15, 0x16, 0x17, 0x18, ...]")],
)
def test_array_is_read_no_further_than_the_room_given(room, shown):
    code = f"cuda.cuGraphGetNodes(c_void_p(16), (c_void_p * 30)(), byref(c_size_t({room})))"
    assert calls_of(code) == [
        f"cuGraphGetNodes(hGraph=0x10, nodes={shown}, numNodes=[{room} => 20]) = CUDA_SUCCESS"
    ]


SHOWN = {
    "enumerator": (
        "cuCtxSetLimit(1, c_size_t(2**64 - 1))",
        "limit=CU_LIMIT_PRINTF_FIFO_SIZE, value=18446744073709551615",
    ),
    "unknown enumerator": ("cuCtxSetCacheConfig(99)", "config=99"),
    "float": ("cuTexRefSetMipmapLevelBias(p, c_float(-0.25))", "hTexRef=0x10, bias=-0.25"),
    "fixed array": ("cuTexRefSetBorderColor(p, (c_float * 4)(1, 2, 3, 4))", "Color=[1, 2, 3, 4]"),
    "struct": (
        "cuArrayCreate_v2(out, (c_uint64 * 3)(640, 480, 0x20 | 4 << 32))",
        "[{Width=640, Height=480, Format=CU_AD_FORMAT_FLOAT, NumChannels=4}]",
    ),
    "array in a struct": (
        "cuLaunchKernelEx((c_uint64 * 7)(0, 0, 0, 0, 0, addressof(cluster), 1), p, None, None)",
        "attrs=[{id=CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, value={clusterDim={x=2, y=3, z=1}}}], ",
    ),
    "union that an argument picks from": (
        "cuStreamSetAttribute(p, 8, before_hole(bytes(c_int(-1))))",
        "attr=CU_LAUNCH_ATTRIBUTE_PRIORITY, param=[-1])",
    ),
    "union with an unknown choice": ("cuStreamSetAttribute(p, 99, p)", "attr=99, param=0x10)"),
    "union": (
        "cuSurfObjectCreate(out, (c_uint64 * 18)(0, 0xa0))",
        "{resType=CU_RESOURCE_TYPE_ARRAY, res={array={hArray=0xa0}}, flags=0}",
    ),
    "attribute": (
        "cuMemPoolSetAttribute(p, 4, byref(c_uint64(1 << 40)))",
        "attr=CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, value=[1099511627776])",
    ),
    "bytes": ("cuGetExportTable(out, bytes(range(16)))", "000102030405060708090a0b0c0d0e0f"),
    "escapes": (
        r"""cuModuleLoad(out, b'a"\\\n\x1b\xc3\xa9')""",
        r'fname="a\"\\\x0a\x1b\xc3\xa9")',
    ),
    "long string": ("cuModuleLoad(out, b'x' * 9999)", f'fname="{"x" * 256}"...)'),
    "string before a hole": (r"cuModuleLoad(out, before_hole(b'end\0'))", 'fname="end")'),
    "struct cut short": ("cuArrayCreate_v2(out, before_hole(bytes(16)))", "pAllocateArray=0x"),
}


@pytest.mark.parametrize("kind", SHOWN)
def test_argument_is_shown(kind):
    call, shown = SHOWN[kind]
    values = "p, out, cluster = c_void_p(16), byref(c_void_p()), (c_int * 18)(4, 0, 2, 3, 1)"
    [line] = calls_of(f"{values}; cuda.{call}", driver=RECORDER)
    assert shown in line


def test_address_sanitizer_finds_no_read_beyond_a_string(tmp_path):
    source = ROOT / "tests" / "trace" / "program.c"
    sanitized = "cc", "-fsanitize=address", "-pthread", f"-I{ROOT}/include"
    run(*sanitized, source, BUILD / "libcuload.a", "-ldl", "-o", tmp_path / "app")
    done = trace(tmp_path / "app", "string")
    assert calls(done.stderr)[-1] == 'cuModuleLoad(module=[NULL], fname="short") = CUDA_SUCCESS'


def test_wild_input_that_the_driver_never_reads_does_not_crash():
    code = """
        wild = c_void_p(0x10000)
        cuda.cuModuleLoad(wild, wild)
        cuda.cuGraphGetNodes(wild, wild, byref(c_size_t(3)))
        cuda.cuMemSetAccess(wild, c_size_t(1), wild, c_size_t(2))
    """
    assert calls_of(code, driver=real_driver("595")) == [
        "cuModuleLoad(module=0x10000, fname=0x10000) = CUDA_ERROR_NOT_INITIALIZED",
        "cuGraphGetNodes(hGraph=0x10000, nodes=0x10000, numNodes=[3]) = CUDA_ERROR_NOT_INITIALIZED",
        "cuMemSetAccess(ptr=0x10000, size=1, desc=0x10000, count=2) = CUDA_ERROR_NOT_INITIALIZED",
    ]


@pytest.mark.parametrize("result", [0, 999])
def test_every_entry_point_forwards_its_arguments_and_has_a_line(result):
    done = trace(PROGRAMS / "every_call", RECORDER, result, driver=RECORDER, errors="replace")
    assert done.stdout == ""
    shown = {found[2].partition("(")[0] for found in LINE.finditer(done.stderr)}
    assert shown == {function.symbol for function in api().functions_on("linux")}


def test_string_of_the_real_driver_is_shown():
    assert calls_of("cuda.cuGetErrorString(2, byref(c_char_p()))", driver=real_driver("595")) == [
        'cuGetErrorString(error=CUDA_ERROR_OUT_OF_MEMORY, pStr=["out of memory"]) = CUDA_SUCCESS'
    ]
