"""HIP and hipRTC: Debian's real ones, which need no GPU to load or to compile, and a fake."""

import re
import signal
from collections import Counter
from pathlib import Path

import pytest

from shared_libraries import exports, shared_library
from support import BUILD, ROOT, WARNINGS, lacking, run
from targets import library_path
from wrapping import LIBC, needed

HERE = Path(__file__).parent
PER_THREAD = "-DHIP_API_PER_THREAD_DEFAULT_STREAM"
COUNT = """int count = -1;
    hipError_t status = hipGetDeviceCount(&count);
    const char *why = cuload_hip_take_error(status);
    printf("%s %d %s\\n", hipGetErrorName(status), count, why ? why : cuload_hip_path());"""
each_headers = pytest.mark.parametrize("headers", ["5", "newer"])


@pytest.fixture
def real():
    if Path("/dev/kfd").exists():
        pytest.skip("needs a machine with no AMD GPU")
    found = list(Path("/usr/lib").glob("*/libamdhip64.so.5"))
    return found[0] if found else lacking("HIP 5", "apt install libamdhip64-dev")


@pytest.fixture
def counting(pair):
    return lambda headers: pair("hip", headers, only="hipGetDeviceCount hipGetErrorName")


def fake(pair, path, loud=False):
    flags = [f'-DLOUD="{path}"'] if loud else []
    return shared_library(path, (HERE / "fake_hip.c").read_text(), *pair.flags, *flags)


def file_for(pair):
    return f"libamdhip64.so.{pair.macro('HIP_VERSION_MAJOR')}"


@each_headers
@pytest.mark.parametrize("recipe", ["hip", "hiprtc"])
def test_whole_pair_compiles(recipe, headers, pair):
    whole = pair(recipe, headers)
    assert (whole.answer["unforwardable"], whole.answer["notes"]) == ({}, [])
    for compiler in (["cc"], ["cc", PER_THREAD], ["c++", "-xc++"]):
        run(*compiler, *WARNINGS, *whole.flags, "-fsyntax-only", whole.source)


def test_pairs_have_what_the_real_library_exports(real, pair):
    hip, hiprtc = (set(pair(name, "5").answer["symbols"]) for name in ("hip", "hiprtc"))
    exported = {name for name in exports(real) if name.startswith("hip")}
    assert hiprtc == {name for name in exported if name.startswith("hiprtc")}
    for_profilers = {"hipEnableActivityCallback", "hipGetCmdName", "hipInitActivityCallback"}
    assert exported - hiprtc - hip == for_profilers
    assert hip.isdisjoint(hiprtc)


def test_header_that_is_added_to_the_recipe_is_wrapped(pair):
    more = pair("hip", "newer", "--header", "hip/hip_gl_interop.h")
    assert "hipGLGetDevices" in more.answer["symbols"]


def test_real_runtime_has_no_device_and_hiprtc_compiles(real, pair, program):
    """hipLaunchHostFunc is declared, and not exported."""
    body = f"""{COUNT}
        printf("%s\\n", hipGetErrorName(hipLaunchHostFunc(NULL, NULL, NULL)));
        const char *source = "extern \\"C\\" __global__ void twice(int *x) {{ *x *= 2; }}";
        const char *options[] = {{"--offload-arch=gfx90a"}};
        hiprtcProgram program;
        size_t size;
        if (hiprtcCreateProgram(&program, source, "twice.hip", 0, NULL, NULL) ||
            hiprtcCompileProgram(program, 1, options) || hiprtcGetCodeSize(program, &size))
            return 1;
        char *code = malloc(size);
        if (hiprtcGetCode(program, code)) return 2;
        printf("%d %d", !!memmem(code, size, "--gfx90a", 8), !!memmem(code, size, "twice.kd", 8));
    """
    pairs = [
        pair(name, "5", only=" ".join(re.findall(rf"\b{name}[A-Z]\w+(?=\()", body)))
        for name in ("hip", "hiprtc")
    ]
    app = program(pairs, body)
    assert needed(app) <= LIBC
    count, missing, compiled = run(app).stdout.splitlines()
    assert re.fullmatch(r"hipErrorNoDevice \S+ /.*/libamdhip64.so.5", count)
    assert (missing, compiled) == ("hipErrorNotSupported", "1 1")


def test_without_the_libraries_there_are_codes_and_texts_and_no_invented_name(pair, program):
    pairs = [
        pair("hip", "5", only="hipInit hipGetErrorName hipGetErrorString hipApiName"),
        pair("hiprtc", "5", only="hiprtcVersion hiprtcGetErrorString"),
    ]
    body = """printf("%s, %s, ", hipGetErrorName(hipInit(0)), hipGetErrorString(hipInit(0)));
        puts(hiprtcGetErrorString(hiprtcVersion(NULL, NULL)));
        fflush(stdout);
        hipApiName(0);"""
    env = {"CULOAD_HIP": "/absent", "CULOAD_HIPRTC": "/absent"}
    done = run(program(pairs, body, "c++"), env=env, check=False)
    said = "hipErrorInsufficientDriver, insufficient driver, HIPRTC_ERROR_INTERNAL_ERROR\n"
    assert (done.returncode, done.stdout) == (-signal.SIGABRT, said)


@each_headers
@pytest.mark.parametrize("suffix", ["", "_spt"])
def test_copies_and_fences_keep_the_stream_mode_in_a_cut_down_pair(suffix, headers, pair, tmp_path):
    source = HERE / "hip_spaces.c"
    cut = pair("hip", headers, "--used-by", source)
    assert len(cut.answer["symbols"]) < 30
    library = fake(cut, tmp_path / file_for(cut))
    compile_ = ["cc", *WARNINGS, *cut.flags, *([PER_THREAD] if suffix else []), source]
    run(*compile_, library, "-o", tmp_path / "linked")
    run(*compile_, cut.source, "-ldl", "-o", tmp_path / "wrapped")
    said = run(tmp_path / "wrapped", env=library_path(tmp_path)).stdout
    assert said == run(tmp_path / "linked", env=library_path(tmp_path)).stdout
    assert Counter(said.splitlines()) == {
        "gfx90a, in warps of 64": 1,
        f"hipMemcpy{suffix}": 18,
        f"hipMemcpyAsync{suffix}": 36,
        "  on the default": 18,
        "  on its stream": 18,
        "hipDeviceSynchronize": 18,
        f"hipStreamSynchronize{suffix}": 18,
    }


@each_headers
def test_process_keeps_to_one_runtime(headers, counting, program, tmp_path):
    cut = counting(headers)
    app, name = program([cut], COUNT), file_for(cut)
    other_name = "libamdhip64.so.6" if headers == "5" else "libamdhip64.so.5"
    first, second, other = (
        fake(cut, tmp_path / path, loud=True)
        for path in (f"first/{name}", f"second/{name}", f"first/{other_name}")
    )

    def said(**env):
        return run(app, env=library_path(first.parent, second.parent) | env).stdout.splitlines()

    # The fake has no hipGetErrorName, so the pair names the codes itself.
    assert said() == [f"loaded {first}", f"hipSuccess 1 {first}"]
    assert said(LD_PRELOAD=second) == [f"loaded {second}", f"hipSuccess 1 {second}"]
    assert said(LD_PRELOAD=other) == [
        f"loaded {other}",
        f"hipErrorInsufficientDriver -1 cannot use {other}: the headers are for {name}",
    ]


def test_compiler_beside_the_runtime_is_loaded_with_it(counting, program, tmp_path):
    cut = counting("newer")
    folder = tmp_path / "rocm/lib"
    fake(cut, folder / file_for(cut))
    shared_library(folder / "libamd_comgr.so.99", "")
    body = COUNT + 'printf("%d", dlopen("libamd_comgr.so.99", RTLD_NOW) != NULL);'
    said = run(program([cut], body), env={"ROCM_PATH": folder.parent}).stdout
    assert said == f"hipSuccess 1 {folder / file_for(cut)}\n1"


def test_hiprtc_pair_outlasts_a_minor_version_where_its_file_does(pair, tmp_path):
    cut = pair("hiprtc", "newer", only="hiprtcVersion")
    header = (cut.includes[0] / "hip/hip_version.h").read_text()
    (tmp_path / "hip").mkdir()
    for part, compiles in [("MINOR", True), ("MAJOR", False)]:
        changed = re.sub(rf"(define HIP_VERSION_{part}) \d+", r"\1 99", header)
        (tmp_path / "hip/hip_version.h").write_text(changed)
        done = run("cc", f"-I{tmp_path}", *cut.flags, "-fsyntax-only", cut.source, check=False)
        assert (done.returncode == 0) == compiles


def test_example_chooses_by_which_has_a_device(real, pair, tmp_path):
    source, app = ROOT / "examples/either_gpu.c", tmp_path / "app"
    cut = pair("hip", "5", "--used-by", source)
    driver = [f"-I{ROOT}/include", BUILD / "libcuload.a", "-ldl"]
    run("cc", *WARNINGS, *cut.flags, source, cut.source, *driver, "-o", app)
    assert needed(app) <= LIBC
    amd = fake(cut, tmp_path / "libamdhip64.so.5")
    fake_cuda = (HERE / "fake_cuda.c").read_text()
    nvidia = shared_library(tmp_path / "libcuda.so.1", fake_cuda, f"-I{ROOT}/include")

    def said(hip, cuda):
        return run(app, env={"CULOAD_HIP": hip, "CULOAD_DRIVER": cuda}).stdout

    assert said(amd, "/absent").endswith("Verified 256 values through HIP\n")
    through_cuda = "Verified 256 values through CUDA\n"
    assert said(real, nvidia) == "HIP has no device: hipErrorNoDevice\n" + through_cuda
    assert said("/absent", nvidia).endswith(through_cuda)
    assert re.fullmatch(r"HIP has no device: cannot .*\nNo GPU: cannot .*\n", said("/a", "/b"))
