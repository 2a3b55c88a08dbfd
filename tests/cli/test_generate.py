"""cuload-gen generate."""

import os
import random
import re
from pathlib import Path

import pytest

import support
from cuload_gen.cli.cut import cut
from cuload_gen.emit import header, loader
from cuload_gen.files import write_all
from support import BUILD, ROOT, WARNINGS, need, run

FAKE = {"CULOAD_DRIVER": BUILD / "fake" / "libcuda.so.1"}
PER_THREAD = "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"
LIBRARY = ROOT / "tests" / "cli" / "library.c"


def defined(path):
    lines = run("nm", "-g", "--defined-only", path).stdout.splitlines()
    return {line.split()[-1] for line in lines}


def test_without_options_it_writes_the_committed_files(gen):
    written = gen("generate", "-o", "new/folder", "--json")["files"]
    assert written == ["cuload.h", "cuload.c"]
    for name in written:
        committed = ROOT / ("src" if name == "cuload.c" else "include") / name
        assert Path("new/folder", name).read_text() == committed.read_text()


def single_entry_points():
    """A sample, or with CULOAD_EXHAUSTIVE set every one of them, which takes some minutes."""
    api = support.api()
    names = sorted({*api.names, *api.functions})
    if os.environ.get("CULOAD_EXHAUSTIVE"):
        return names
    odd = ["cuGetErrorName", "cuGetProcAddress", "cuProfilerStop", "cuGraphInstantiate"]
    odd += ["cuD3D11GetDevice", "cuGLGetDevices", "cuEGLStreamProducerPresentFrame"]
    return odd + random.Random(1).sample(names, 12)


@pytest.mark.parametrize("name", single_entry_points())
def test_a_pair_for_any_one_entry_point_builds_without_warnings(tmp_path, name):
    api = cut(support.api(), {name}, set())
    write_all(tmp_path, header.emit(api) | loader.emit(api))
    run("cc", *WARNINGS, "-std=c99", "-c", "cuload.c", cwd=tmp_path)
    symbols = {f.symbol for f in api.functions_on("linux")}
    own = {symbol for symbol in defined(BUILD / "cuload.o") if symbol.startswith("cuload_")}
    if name != "cuGetProcAddress":
        own.remove("cuload_per_thread_flags")
    assert defined(tmp_path / "cuload.o") == symbols | own
    assert len(symbols) <= 7


@pytest.mark.parametrize(
    "compiler", [["clang"], ["g++", "-xc++"], ["clang++", "-xc++"], ["x86_64-w64-mingw32-gcc"]]
)
def test_a_cut_and_renamed_pair_builds_with_other_compilers(gen, compiler):
    need(compiler[0], "install the packages of .ci/packages")
    gen("generate", "-o", ".", "--used-by", LIBRARY, "--prefix", "x_")
    run(*compiler, *WARNINGS, "-O2", "-I.", "-DLIBRARY=f", "-c", "cuload.c", LIBRARY)
    assert {name[:4] for name in defined("cuload.o")} == {"x_cu"}
    assert "U x_cuMemAlloc_v2" in run("nm", "library.o").stdout


# The example with HIP needs its headers, and is tested with that recipe.
EXAMPLES = [path for path in sorted(ROOT.glob("examples/*.c")) if path.stem != "either_gpu"]


@pytest.mark.parametrize("source", EXAMPLES, ids=lambda path: path.name)
def test_an_example_links_with_the_pair_cut_for_it_in_every_mode(gen, source):
    if source.stem == "vulkan" and not Path("/usr/include/vulkan").exists():
        support.lacking("Vulkan's headers", "apt install libvulkan-dev")
    assert len(gen("generate", "-o", ".", "--used-by", source, "--json")["symbols"]) < 80
    for name in re.findall(r"#include .cuload_(nv\w+)\.h", source.read_text()):
        gen("generate", "--library", name, "-o", ".", "--used-by", source)
    run("cc", "-c", *Path().glob("cuload*.c"))
    objects = list(Path().glob("cuload*.o"))
    for flags in ([], [PER_THREAD], ["-DCULOAD_CUDA_MAJOR=12"], ["-DCULOAD_CUDA_MAJOR=11"]):
        if "CUDA_MAJOR" in str(flags) and "#define CULOAD_CUDA_MAJOR" in source.read_text():
            continue
        run("cc", *WARNINGS, *flags, "-I.", source, *objects, "-ldl")


def test_a_list_keeps_the_flags_aliases_and_values_that_its_calls_take(gen, write):
    listed = "cuStreamCreate cuMemHostAlloc cuGraphAddKernelNode cuPointerGetAttribute CUtensorMap"
    gen("generate", "-o", ".", "--only", write("list", listed))
    text = """#include "cuload.h"
        int flags = CU_STREAM_NON_BLOCKING | CU_MEMHOSTALLOC_PORTABLE | CU_MEMORYTYPE_HOST;
        CUstream stream = CU_STREAM_PER_THREAD;
        CUDA_KERNEL_NODE_PARAMS node;
        CUDA_POINTER_ATTRIBUTE_P2P_TOKENS tokens;
        CUtensorMap map;
    """
    run("cc", *WARNINGS, "-c", write("a.c", text))
    assert "CUDA_MEMCPY3D" not in Path("cuload.h").read_text()


def test_sources_keep_whatever_they_mention(gen, write):
    text = """#include <cuda.h>
        #include <cudaTypedefs.h>
        int values = CU_AD_FORMAT_FLOAT + CU_KERNEL_NODE_ATTRIBUTE_PRIORITY + CU_DEVICE_CPU;
        struct CUipcMemHandle_st handle;
        PFN_cuMemAlloc_v3020 allocate;
        int f(void) { return cuInit(0) + CULOAD_HAS(cuCtxCreate); } /* cuLaunchKernel */
    """
    gen("generate", "-o", ".", "--compat", "--used-by", write("a.c", text))
    run("cc", *WARNINGS, "-Icompat", "-c", "a.c")
    assert "cuLaunchKernel" not in Path("cuload.c").read_text()


def test_sources_keep_what_their_words_could_be_pasted_into(gen, write):
    text = "#define CU(name) cu##name\nCU(MemFree)(0);"
    answer = gen("generate", "-o", "out", "--used-by", write("a.c", text), "--json")
    assert answer["symbols"] == ["cuDriverGetVersion", "cuMemFree_v2"]


@pytest.mark.parametrize("text", ['asm("call cuInit");', "#include CALLS", '#include "absent.h"'])
def test_sources_that_may_hide_a_call_keep_everything(gen, write, text):
    answer = gen("generate", "-o", "out", "--used-by", write("a.c", text), "--json")
    assert answer["symbols"] == list(support.api().functions)
    assert answer["notes"][0].startswith("kept everything, since a.c:")


def test_sources_keep_what_any_flags_would_compile(gen, write):
    write("old.h", "cuMemFree(0);")
    text = '#include <cuda.h>\n#if CUDA_VERSION < 12000\n#include "old.h"\n#endif\n'
    answer = gen("generate", "-o", "out", "--used-by", write("a.c", text), "--json")
    assert answer["symbols"] == ["cuDriverGetVersion", "cuMemFree_v2"]


def test_an_object_gives_a_pair_that_its_source_builds_with(gen):
    run("cc", f"-I{ROOT}/include", "-DLIBRARY=f", "-c", LIBRARY)
    gen("generate", "-o", ".", "--used-by", "library.o")
    run(
        "cc", *WARNINGS, "-I.", "-DLIBRARY=f", "-fPIC", "-shared", "-Wl,-zdefs", LIBRARY, "cuload.c"
    )


def test_cuload_symbol_is_kept_for_a_source_an_object_or_a_list_that_names_it(gen, write):
    text = '#include "cuload.h"\nint main(void) { return cuInit(0) + !cuload_symbol(""); }'
    run("cc", f"-I{ROOT}/include", "-c", write("a.c", text))
    write("list", "cuInit cuload_symbol")
    for cutting in (["--used-by", "a.c"], ["--used-by", "a.o"], ["--only", "list"]):
        gen("generate", "-o", "out", *cutting)
        run("cc", "a.o", "out/cuload.c", "-ldl")


def test_a_trimmed_pair_links_on_windows(gen):
    compiler = need("x86_64-w64-mingw32-gcc", "install the packages of .ci/packages")
    gen("generate", "-o", ".", "--used-by", LIBRARY)
    run(compiler, "-I.", "-DLIBRARY=f", "-shared", "cuload.c", LIBRARY)


@pytest.mark.parametrize("cutting", [[], ["--used-by", LIBRARY]])
def test_two_static_libraries_each_carry_a_copy_with_their_source_unchanged(gen, write, cutting):
    for name, flags in (("one", []), ("two", [PER_THREAD])):
        gen("generate", "-o", name, "--prefix", f"{name}_", *cutting)
        run(
            "cc", *WARNINGS, *flags, "-I.", f"-DLIBRARY={name}", "-c", "cuload.c", LIBRARY, cwd=name
        )
        run("ar", "rcs", f"lib{name}.a", f"{name}/cuload.o", f"{name}/library.o")
    main = "void one(int), two(int); int main(void) { one(1); two(0); }"
    libraries = ["-Wl,--whole-archive", "libone.a", "libtwo.a", "-Wl,--no-whole-archive"]
    run("cc", write("main.c", main), *libraries, "-ldl")
    assert run("./a.out", env=FAKE).stdout.splitlines() == [
        "cuMemAlloc_v2: has 0 0 0, gives 36",
        "cuMemAlloc_v2: has 1 1 1, gives 0",
    ]


def test_a_renamed_copy_stays_hidden(gen):
    gen("generate", "-o", ".", "--prefix", "x_", "--used-by", LIBRARY)
    run("cc", "-I.", "-DLIBRARY=own", "-fPIC", "-shared", "cuload.c", LIBRARY)
    assert run("nm", "-D", "--defined-only", "a.out").stdout.split()[2::3] == ["own"]


def test_the_prefix_also_holds_after_nvidias_header(gen):
    gen("generate", "-o", ".", "--prefix", "x_")
    nvidia = support.toolkit(12040) / "cuda.h"
    run("cc", *WARNINGS, "-include", nvidia, "-I.", "-DLIBRARY=f", "-c", LIBRARY)
    imports = run("nm", "-u", "library.o").stdout.split()
    assert "x_cuMemAlloc_v2" in imports
    assert not [name for name in imports if name.startswith("cu")]


def test_the_banner_records_the_options_and_no_folder_of_the_users(gen, write):
    gen(
        "generate",
        "-o",
        "out",
        "--only",
        Path(write("my list", "cuInit")).resolve(),
        "--prefix",
        "x_",
    )
    for name in ("cuload.h", "cuload.c"):
        assert "with --only 'my list' --prefix x_." in Path("out", name).read_text().split("\n")[0]


@pytest.mark.parametrize("name", ["a*/ int x = ; /*b", "a\n#error b", "a??/", "a\u202e\udcff\\"])
def test_options_in_the_banner_stay_text(gen, write, name):
    gen("generate", "-o", ".", "--only", write(name + "z", "cuInit"))
    assert Path("cuload.h").read_text().split("\n")[0].endswith("Do not edit. */")
    run("cc", *WARNINGS, "-std=c99", "-fsyntax-only", "cuload.c")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "utf-16"])
def test_a_list_saved_elsewhere_reads_as_a_clean_one(gen, write, encoding):
    text = "# caf\xe9\r\n\r\n  cuInit  # first\rcuMemFree,\tcuCtxCreate_v3\r\ncuInit"
    write("list", text.encode(encoding))
    assert gen("generate", "-o", ".", "--only", "list", "--json")["symbols"] == [
        "cuCtxCreate_v3",
        "cuDriverGetVersion",
        "cuInit",
        "cuMemFree_v2",
    ]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "cuInit\n\ncuMemAloc",
            [],
            "list:3: 'cuMemAloc' is no name of this API; nearest: cuMemAlloc",
        ),
        (b"cuInit\n\xff", [], "list:2: '\ufffd' is no name"),
        ("# none", [], "list: no entry point"),
        ("cuInit", ["--prefix", "my-lib"], "cannot begin a C identifier"),
        ("cuInit", ["--prefix", ""], "cannot begin a C identifier"),
        ("cuInit", ["--used-by", "absent.c"], "absent.c: No such file"),
        ("cuInit", ["--compat"], "cannot write"),
    ],
)
def test_a_failed_run_leaves_earlier_output_as_it_was(gen, write, text, options, message):
    earlier = {write(f"out/{name}", name): name for name in ("cuload.h", "cuload.c", "compat")}
    said = gen("generate", "-o", "out", "--only", write("list", text), *options, status=2)
    assert message in said.err
    assert {str(path): path.read_text() for path in Path("out").iterdir()} == earlier
