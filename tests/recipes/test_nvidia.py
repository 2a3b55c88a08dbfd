"""The recipes for NVIDIA's libraries, on their headers and stubs, and on the real NCCL."""

import re
import signal
from pathlib import Path

import pytest

from shared_libraries import exports, shared_library
from support import BUILD, CACHE, ROOT, WARNINGS, fenced, run
from targets import library_path
from wrapping import LIBC, needed

HERE = Path(__file__).parent
NCCL = CACHE / "libraries/nccl-2/lib/libnccl.so.2"
# A function that needs no handle, and its result without the library.
PROBES = {
    "cublas": ("cublasGetProperty", "MAJOR_VERSION, &number", 1),
    "cusolver": ("cusolverGetProperty", "MAJOR_VERSION, &number", 1),
    "cusparse": ("cusparseGetProperty", "MAJOR_VERSION, &number", 1),
    "cufft": ("cufftGetVersion", "&number", 7),
}
SONAMES = {
    "12": {"cublas": 12, "cusolver": 11, "cusparse": 12, "cufft": 11},
    "13": {"cublas": 13, "cusolver": 12, "cusparse": 12, "cufft": 12},
}
each_library = pytest.mark.parametrize("name", PROBES)
each_toolkit = pytest.mark.parametrize("toolkit", SONAMES)


def stub(name, toolkit):
    return CACHE / f"libraries/maths-{toolkit}/lib/stubs/lib{name}.so"


def asking(name):
    function, arguments, _ = PROBES[name]
    return f"""{{
        int number = 0, status = {function}({arguments});
        printf("%d %s\\n", status, status ? cuload_{name}_last_error() : cuload_{name}_path());
    }}"""


def fake(name, path):
    return shared_library(path, f"int {PROBES[name][0]}(void) {{ return 0; }}")


def declared(pair, name):
    """What a C++ compiler's preprocessor leaves of the headers, read without libclang."""
    header = pair.source.with_suffix(".h")
    text = run("c++", *pair.flags, "-E", "-P", "-xc++", header).stdout
    return set(re.findall(rf"\b(p?{name}[A-Z]\w*)\s*\(", text))


@each_toolkit
@each_library
def test_pair_has_all_that_the_headers_declare_and_the_stub_exports(name, toolkit, pair):
    whole = pair(name, toolkit)
    symbols = set(whole.answer["symbols"])
    assert (whole.answer["unforwardable"], whole.answer["notes"]) == ({}, [])
    assert symbols <= declared(whole, name)
    assert declared(whole, name) & exports(stub(name, toolkit)) <= symbols
    # The headers declare these, and the stubs lack them.
    lacking = symbols - exports(stub(name, toolkit))
    assert [s for s in lacking if not re.search("Logger|bufferSizeExt|Xgebsr2csr", s)] == []
    run("cc", *WARNINGS, *whole.flags, "-fsyntax-only", whole.source)


def test_nccl_pair_has_what_the_library_exports(pair):
    assert set(pair("nccl", "13").answer["symbols"]) == exports(NCCL) - {"_init", "_fini"}


@each_toolkit
def test_only_the_headers_major_version_is_taken(toolkit, pair, program, tmp_path):
    """All four pairs lie in one translation unit."""
    pairs = [pair(name, toolkit, only=PROBES[name][0]) for name in PROBES]
    app = program(pairs, "".join(map(asking, PROBES)))
    files = {name: f"lib{name}.so.{major}" for name, major in SONAMES[toolkit].items()}
    right = {name: fake(name, tmp_path / "lib" / file) for name, file in files.items()}
    wrong = {name: fake(name, tmp_path / f"lib/lib{name}.so.99") for name in PROBES}
    found = run(app, env=library_path(tmp_path / "lib")).stdout
    assert found.splitlines() == [f"0 {path}" for path in right.values()]
    refused = run(app, env={f"CULOAD_{name.upper()}": wrong[name] for name in PROBES}).stdout
    assert refused.splitlines() == [
        f"{PROBES[name][2]} cannot use {wrong[name]}: the headers are for {files[name]}"
        for name in PROBES
    ]


@each_toolkit
@each_library
def test_stub_is_passed_over_in_silence(name, toolkit, pair, program, tmp_path):
    app = program([pair(name, toolkit, only=PROBES[name][0])], asking(name))
    real = fake(name, tmp_path / f"real/lib{name}.so.{SONAMES[toolkit][name]}")
    stubs = tmp_path / "stubs"
    shared_library(stubs / f"libnvJitLink.so.{toolkit}", "")  # cuSPARSE's stub needs it
    (stubs / real.name).symlink_to(stub(name, toolkit))
    done = run(app, env=library_path(stubs, real.parent))
    assert (done.stdout, done.stderr) == (f"0 {real}\n", "")
    done = run(app, env=library_path(stubs) | {f"CULOAD_{name.upper()}": stubs / real.name})
    assert re.fullmatch(rf"{PROBES[name][2]} cannot use .*link-time stub\n", done.stdout)


def test_codes_and_their_texts_without_the_library_or_the_function(pair, program, tmp_path):
    calls = {
        "cublas": ("cublasDestroy(NULL)", "cublasGetStatusName", "cublasGetStatusString"),
        "cusparse": ("cusparseDestroy(NULL)", "cusparseGetErrorName", "cusparseGetErrorString"),
        "cusolver": ("cusolverDnDestroy(NULL)",),
        "cufft": ("cufftDestroy(0)",),
        "nccl": ("ncclCommDestroy(NULL)", "ncclGetErrorString", "pncclGetErrorString"),
    }
    body = ""
    for call, *describers in calls.values():
        body += f'printf("%d", (int){call});'
        body += "".join(f'printf(", %s", {each}({call}));' for each in describers) + 'puts("");'
    (tmp_path / "body.c").write_text(body + "ncclGetLastError")
    pairs = [pair(name, "13", "--used-by", tmp_path / "body.c") for name in calls]
    app = program(pairs, body + "puts(ncclGetLastError(NULL));", "c++")

    absent = {f"CULOAD_{name.upper()}": "/absent" for name in calls}
    *lines, why = run(app, env=absent).stdout.splitlines()
    assert lines == [
        "1, CUBLAS_STATUS_NOT_INITIALIZED, not initialized",
        "1, CUSPARSE_STATUS_NOT_INITIALIZED, not initialized",
        "1",
        "7",
        "2, system error, system error",
    ]
    assert why.startswith("cannot use /absent")

    for name, major in SONAMES["13"].items():
        fake(name, tmp_path / f"lib{name}.so.{major}")
    shared_library(tmp_path / "libnccl.so.2", "void ncclGetVersion(void) {}")
    assert run(app, env=library_path(tmp_path)).stdout.splitlines()[:5] == [
        "15, CUBLAS_STATUS_NOT_SUPPORTED, not supported",
        "10, CUSPARSE_STATUS_NOT_SUPPORTED, not supported",
        "9",
        "16",
        "5, invalid usage, invalid usage",
    ]


@pytest.mark.parametrize(
    ("name", "call"),
    [("cublas", "cublasGetCudartVersion()"), ("cusparse", "cusparseGetMatType(0)")],
)
def test_function_without_a_status_invents_no_result(name, call, pair, program):
    function = call.partition("(")[0]
    app = program([pair(name, "13", only=function)], f"(void){call};")
    done = run(app, env={f"CULOAD_{name.upper()}": "/absent"}, check=False)
    assert done.returncode == -signal.SIGABRT
    assert done.stderr.startswith(f"cuload: cannot call {function}: cannot use /absent")


def test_cublas_calls_reach_the_symbols_that_linking_would(pair, tmp_path):
    """The legacy cublasSgemm has other arguments, and only C++ sees cublasHgemm."""
    source = tmp_path / "caller.cpp"
    source.write_text("""#include "cuload_cublas.h"
        #include <cstdio>
        #define ARGUMENTS nullptr, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, 0, 0, 1, 0, 1, 0, 0
        int main() {
            printf("%d ", cublasSgemm(ARGUMENTS, 2));
            printf("%d ", cublasSgemm_64(ARGUMENTS, 3LL << 32));
            printf("%d ", cublasHgemm(ARGUMENTS, 4));
            printf("%d", CULOAD_CUBLAS_HAS(cublasDgemm));
        }""")
    others = ", ".join(f"long a{i}" for i in range(13))
    library = f"""void cublasGetProperty(void) {{}}
        int cublasSgemm(void) {{ return 99; }}
        int cublasDgemm(void) {{ return 99; }}
        int cublasSgemm_v2({others}, int last) {{ return last; }}
        int cublasSgemm_v2_64({others}, long last) {{ return last >> 32; }}
        int cublasHgemm({others}, int last) {{ return last; }}"""
    shared_library(tmp_path / "libcublas.so.13", library)
    cut = pair("cublas", "13", "--used-by", source)
    assert "cublasSgemm" not in pair("cublas", "13").answer["symbols"]
    run("cc", *WARNINGS, *cut.flags, "-c", cut.source, "-o", tmp_path / "pair.o")
    run("c++", *cut.flags, source, tmp_path / "pair.o", "-ldl", "-o", tmp_path / "app")
    assert run(tmp_path / "app", env=library_path(tmp_path)).stdout == "2 3 4 0"


def test_legacy_cublas_takes_a_descriptor_of_four_lines(pair, tmp_path):
    (tmp_path / "legacy.toml").write_text(*fenced("docs/wrap.md", "toml"))
    legacy = pair(tmp_path / "legacy.toml", "13")
    assert {"cublasSgemm", "cublasInit"} <= set(legacy.answer["symbols"])
    assert set(legacy.answer["symbols"]) <= exports(stub("cublas", "13"))
    run("cc", *WARNINGS, *legacy.flags, "-fsyntax-only", legacy.source)


def test_cusparse_pair_is_silent_though_its_header_is_no_system_header(pair):
    cut = pair("cusparse", "13", only="cusparseGetProperty")
    run("cc", *WARNINGS, *(f"-I{folder}" for folder in cut.includes), "-fsyntax-only", cut.source)


def test_real_nccl_answers_from_a_wheels_folder(pair, program, tmp_path):
    cut = pair("nccl", "13", only="ncclGetVersion ncclGetErrorString")
    body = """int version = 0, status = ncclGetVersion(&version);
        printf("%d %d %s", status, version == NCCL_VERSION_CODE, ncclGetErrorString(ncclSuccess));
    """
    folder = tmp_path / "lib/python3.12/site-packages/nvidia/nccl/lib"
    folder.mkdir(parents=True)
    (folder / NCCL.name).symlink_to(NCCL)
    env = {"VIRTUAL_ENV": tmp_path, "NCCL_SOCKET_IFNAME": "lo"}
    said = run(program([cut], body + "puts(cuload_nccl_path());"), env=env).stdout
    if str(folder) not in said and said.startswith("0 "):
        pytest.skip("needs a machine with no NCCL installed")
    assert said == f"0 1 no error{folder / NCCL.name}\n"


def test_program_for_the_gpu_links_only_libc_and_fails_without_one(pair, tmp_path):
    source = HERE / "dense.c"
    pairs = [pair(name, "13", "--used-by", source) for name in ("cublas", "cusolver")]
    parts = [part for each in pairs for part in (*each.flags, each.source)]
    driver = [f"-I{ROOT}/include", BUILD / "libcuload.a", "-ldl"]
    run("cc", *WARNINGS, source, *parts, *driver, "-o", tmp_path / "dense")
    assert needed(tmp_path / "dense") <= LIBC
    done = run(tmp_path / "dense", env={"CULOAD_DRIVER": "/absent"}, check=False)
    assert (done.returncode, done.stdout[:7]) == (1, "No GPU:")
