"""The ways in which programs include and link the pair."""

import itertools
import shutil
from pathlib import Path

import pytest

from headers.interop import COMPAT, GRAPHICS, PER_THREAD, all_headers, compiler, includes
from support import BUILD, ROOT, WARNINGS, api, need, run, toolkit

INCLUDE = ROOT / "include"
NEWEST = toolkit(api().toolkits[-1])
PROGRAM = Path(__file__).with_name("program.c")
FAKE = {"CULOAD_DRIVER": BUILD / "fake" / "libcuda.so.1"}
LANGUAGES = {
    "c99": ["-xc", "-std=c99"],
    "c11": ["-xc", "-std=c11"],
    "c++17": ["-xc++", "-std=c++17"],
}


def check_syntax(source, *flags, cc="cc"):
    run(cc, *WARNINGS, "-fsyntax-only", *flags, "-", input=source)


def build_and_run(folder, *sources, flags=(), env=FAKE):
    files = []
    for index, source in enumerate(sources):
        files.append(folder / f"part{index}.c")
        files[-1].write_text(source)
    libraries = [BUILD / "libcuload.a", "-ldl"]
    run("cc", *WARNINGS, f"-I{INCLUDE}", *flags, *files, *libraries, "-o", folder / "program")
    return run(folder / "program", env=env).stdout


def cc_for(name, language):
    if language == "c++17":
        need("g++", "apt install g++")
    return need(name, f"apt install {name}")


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("language", LANGUAGES)
def test_pair_builds_alone_in_any_folder_without_a_warning(cc, language, tmp_path):
    folder = tmp_path / "third party"
    folder.mkdir()
    shutil.copy(INCLUDE / "cuload.h", folder)
    shutil.copy(ROOT / "src" / "cuload.c", folder)
    cc = cc_for(cc, language)
    strict = ["-Wold-style-cast", "-Wzero-as-null-pointer-constant"] if "++" in language else []
    run(
        cc, *WARNINGS, *strict, *LANGUAGES[language], "-O2", "-c", folder / "cuload.c", cwd=tmp_path
    )
    for major, mode in itertools.product(api().majors, [[], [PER_THREAD]]):
        flags = [*LANGUAGES[language], f"-I{folder}", f"-DCULOAD_CUDA_MAJOR={major}", *mode]
        check_syntax(includes(["cuload.h"]), *flags, cc=cc)


@pytest.mark.parametrize("platform", ["linux", "windows"])
def test_stand_ins_build_together_and_each_alone(platform):
    check_syntax(all_headers(platform), "-xc", "-std=c99", f"-I{COMPAT}", cc=compiler(platform))
    for function in {
        f.header: f for f in api().functions_on(platform) if "_" not in f.symbol
    }.values():
        source = includes([function.header.replace(".h", "Typedefs.h")])
        source += f"{function.pointer_type} pointer; size_t size = sizeof &{function.name};"
        flags = ["-xc", f"-I{COMPAT}", "-DCUDA_ENABLE_DEPRECATED"]
        check_syntax(source, *flags, cc=compiler(platform))


def test_interop_functions_are_declared_after_their_graphics_header():
    source = includes(["cuload.h", *GRAPHICS["linux"], "cuload.h"])
    for name in ("cuGLGetDevices", "cuGraphicsEGLRegisterImage", "cuVDPAUGetDevice"):
        source += f"size_t size_of_{name} = sizeof &{name};\n"
    check_syntax(source, "-xc", f"-I{INCLUDE}", cc=compiler("linux"))


@pytest.mark.parametrize(
    "other",
    [
        "cuda.h",
        "cudaTypedefs.h",
        "cudaGL.h",
        "cudaEGL.h",
        "cudaGLTypedefs.h",
        "cudaProfiler.h",
        "cuda_runtime.h",
    ],
)
@pytest.mark.parametrize("language", ["c11", "c++17"])
def test_coexists_with_nvidias_headers_in_either_order(other, language):
    compiler("linux")
    use = "int use(void) { return CULOAD_HAS(cuMemAlloc) + (int)cuInit(0) + (int)sizeof(CUuuid); }"
    for release, mode in itertools.product(api().majors.values(), [[], [PER_THREAD]]):
        # The newest toolkit comes last for its crt/ folder, which the older wheels lack.
        flags = [
            *LANGUAGES[language],
            *mode,
            f"-I{INCLUDE}",
            f"-I{toolkit(release)}",
            f"-I{NEWEST}",
        ]
        if other == "cuda_runtime.h" and toolkit(release) != NEWEST:
            continue
        # NVIDIA's headers are not pedantic, but a macro defined twice must still be an error.
        flags += ["-Wno-pedantic"]
        for order in itertools.permutations(["cuload.h", other]):
            check_syntax(includes(order) + use, *flags, cc=cc_for("gcc", language))


def test_a_program_keeps_its_own_max_planes_beside_egl():
    source = "#define MAX_PLANES 4\n" + includes([*GRAPHICS["linux"], "cuload.h"])
    source += "typedef char kept[MAX_PLANES == 4 && sizeof(CUeglFrame) == 64 ? 1 : -1];"
    check_syntax(source, "-xc", f"-I{INCLUDE}", cc=compiler("linux"))


def test_stand_in_typedefs_follow_nvidias_cuda_h_if_that_came_first():
    oldest = toolkit(api().toolkits[0])
    source = f'#include "{oldest}/cuda.h"\n#include <cudaTypedefs.h>\nPFN_cuMemAlloc pointer;'
    check_syntax(source, "-xc", f"-I{COMPAT}", f"-I{oldest}")


@pytest.mark.parametrize("mode", [[], [PER_THREAD]], ids=["legacy", "per_thread"])
@pytest.mark.parametrize(
    "headers", [*map(toolkit, api().majors.values()), COMPAT], ids=lambda p: p.name
)
def test_program_for_cuda_h_links_with_cuload_in_place_of_libcuda(headers, mode, tmp_path):
    search = ["-I" if headers == COMPAT else "-isystem", headers]  # NVIDIA's are not pedantic.
    printed = build_and_run(tmp_path, PROGRAM.read_text(), flags=[*search, *mode])
    assert printed == "CUDA_SUCCESS\n"
    assert "libcuda" not in run("readelf", "-d", tmp_path / "program").stdout
    missing = {"CULOAD_DRIVER": tmp_path / "absent"}
    assert run(tmp_path / "program", env=missing).stdout == "CUDA_ERROR_SHARED_OBJECT_INIT_FAILED\n"


# A driver that prints each symbol asked of it, and has none.
SPY = """
#include "cuload.h"
#include <stdio.h>
#include <string.h>
static void *spy(const char *symbol, void *user) {
    if (strcmp(symbol, "cuDriverGetVersion")) puts(symbol);
    return user;
}
void elsewhere(void);
int main(void) { cuload_load_with(spy, NULL); elsewhere(); %s return 0; }
"""


def test_each_source_file_keeps_its_own_stream_mode(tmp_path):
    per_thread = """
        #define CUDA_API_PER_THREAD_DEFAULT_STREAM
        #include "cuload.h"
        void elsewhere(void) { cuStreamQuery(0); cuMemsetD8(0, 0, 0); }"""
    printed = build_and_run(tmp_path, SPY % "cuStreamQuery(0);", per_thread)
    assert printed.split() == ["cuStreamQuery_ptsz", "cuMemsetD8_v2_ptds", "cuStreamQuery"]


@pytest.mark.parametrize(
    ("setting", "symbols"),
    [
        ("CULOAD_CUDA_MAJOR 11", "cuCtxCreate_v2 cuGetProcAddress cuMemcpyBatchAsync_v2"),
        ("CULOAD_CUDA_MAJOR 13", "cuCtxCreate_v4 cuGetProcAddress_v2 cuMemcpyBatchAsync_v2"),
        (
            "CUDA_API_PER_THREAD_DEFAULT_STREAM",
            "cuCtxCreate_v4 cuGetProcAddress_v2 cuMemcpyBatchAsync_v2_ptsz",
        ),
    ],
)
def test_has_asks_for_the_export_that_a_name_binds_to(setting, symbols, tmp_path):
    source = f"""
        #define {setting}
        #include "cuload.h"
        void elsewhere(void) {{
            CULOAD_HAS(cuCtxCreate); CULOAD_HAS(cuGetProcAddress);
            CULOAD_HAS(cuMemcpyBatchAsync_v2);
        }}"""
    assert build_and_run(tmp_path, SPY % "", source).split() == symbols.split()


def test_get_proc_address_defaults_to_the_per_thread_flag_in_that_mode(tmp_path):
    source = """
        #define CUDA_API_PER_THREAD_DEFAULT_STREAM
        #include "cuload.h"
        #include <stdio.h>
        static CUresult echo(const char *symbol, void **pfn, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status) {
            return (void)symbol, (void)pfn, (void)version, (void)status, (CUresult)flags;
        }
        static void *lookup(const char *symbol, void *user) {
            return symbol[2] == 'G' ? (void *)(uintptr_t)echo : user;
        }
        int main(void) {
            void *pfn;
            cuload_load_with(lookup, NULL);
            for (cuuint64_t flags = 0; flags < 3; flags++)
                printf("%d ", (int)cuGetProcAddress("cuInit", &pfn, 12000, flags, NULL));
        }"""
    assert build_and_run(tmp_path, source) == "2 1 2 "


def test_code_after_cuload_c_in_one_translation_unit_binds_as_usual(tmp_path):
    source = f'#include "{ROOT}/src/cuload.c"\n' + SPY % "cuMemFree(0);" + "void elsewhere(void) {}"
    assert build_and_run(tmp_path, source) == "cuMemFree_v2\n"


def test_no_checks_lets_a_null_through_to_the_driver(tmp_path):
    main = '#include "cuload.h"\nint main(void) { return cuMemAlloc(NULL, 1); }'
    loader = f'#define CULOAD_NO_CHECKS\n#include "{ROOT}/src/cuload.c"'
    assert build_and_run(tmp_path, main, loader) == ""


def test_vendored_symbols_are_hidden(tmp_path):
    whole = ["-Wl,--whole-archive", BUILD / "libcuload.a", "-Wl,--no-whole-archive"]
    run("cc", "-shared", *whole, "-o", tmp_path / "plugin.so")
    assert run("nm", "-D", "--defined-only", tmp_path / "plugin.so").stdout == ""


def test_tensor_map_keeps_its_alignment_in_c99():
    source = '#include "cuload.h"\ntypedef char aligned[__alignof__(CUtensorMap) == 128 ? 1 : -1];'
    check_syntax(source, *LANGUAGES["c99"], f"-I{INCLUDE}")


def test_unknown_major_is_an_error_that_lists_the_choices():
    done = run("cc", "-fsyntax-only", "-DCULOAD_CUDA_MAJOR=10", INCLUDE / "cuload.h", check=False)
    assert done.returncode and "must be one of 11, 12, 13" in done.stderr


@pytest.mark.parametrize("mode", [[], [PER_THREAD]], ids=["legacy", "per_thread"])
@pytest.mark.parametrize("before", [[], ["cuda.h"]], ids=["alone", "after_the_stand_in"])
def test_cuload_h_declares_the_symbols_of_both_stream_modes(before, mode):
    source = includes([*before, "cuload.h"])
    source += "size_t size = sizeof &cuMemcpyHtoD_v2 + sizeof &cuMemcpyHtoD_v2_ptds;"
    for major in api().majors:
        flags = [*mode, f"-DCULOAD_CUDA_MAJOR={major}", f"-I{COMPAT}", f"-I{INCLUDE}"]
        check_syntax(source, "-xc", *flags)


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("first", ["cuda.h", "cudaGL.h", "cudaTypedefs.h"])
@pytest.mark.parametrize(
    ("setting", "version"), [([], 12040), (["-DCULOAD_CUDA_MAJOR=11"], 11080)], ids=["kept", "own"]
)
def test_stand_ins_keep_a_toolkit_unless_a_major_version_is_chosen(setting, version, first, cc):
    compiler("linux")
    source = includes([first, "cuda.h", "cudaGL.h", "cudaTypedefs.h"])
    source += f"typedef char same[CUDA_VERSION == {version} ? 1 : -1]; PFN_cuMemAlloc pointer;"
    source += "int use(void) { return CULOAD_HAS(cuGLGetDevices) + (int)sizeof &cuGLGetDevices; }\n"
    flags = ["-xc", *setting, f"-I{COMPAT}", "-isystem", toolkit(12040)]
    check_syntax(source, *flags, cc=cc_for(cc, "c"))


def test_builtin_types_h_is_the_toolkits_where_there_is_one_and_otherwise_empty():
    source = includes(["builtin_types.h", "cuda.h"])
    check_syntax(source, "-xc", f"-I{COMPAT}")
    check_syntax(source + "dim3 grid;", "-xc", f"-I{COMPAT}", "-isystem", NEWEST)


@pytest.mark.parametrize(
    ("platform", "other", "function"),
    [
        ("linux", "GL", "cuGraphicsGLRegisterBuffer"),
        ("linux", "EGL", "cuGraphicsEGLRegisterImage"),
        ("linux", "VDPAU", "cuVDPAUGetDevice"),
        ("windows", "GL", "cuWGLGetDevice"),
        ("windows", "D3D9", "cuGraphicsD3D9RegisterResource"),
        ("windows", "D3D10", "cuGraphicsD3D10RegisterResource"),
        ("windows", "D3D11", "cuGraphicsD3D11RegisterResource"),
    ],
)
def test_interop_can_be_declared_without_the_other_apis_header(platform, other, function):
    source = f'#include "cuload.h"\nsize_t size = sizeof &{function};'
    check_syntax(source, "-xc", f"-DCULOAD_WITH_{other}", f"-I{INCLUDE}", cc=compiler(platform))


def test_opengls_header_may_still_follow():
    source = includes(["cuload.h", "GL/gl.h"])
    check_syntax(source, "-xc", "-DCULOAD_WITH_GL", f"-I{INCLUDE}", cc=compiler("linux"))
