"""cuload-gen needs, on what compilers and linkers make."""

import random
import tarfile
from pathlib import Path

import pytest

from cuload_gen import cli
from support import BUILD, ROOT, need, real_driver, run

PROGRAM = """
#include "cuload.h"
int main(void) {
    float ms;
    return cuInit(0) + cuEventElapsedTime(&ms, 0, 0) + cuStreamSynchronize(0);
}
"""
LINKS_F = '#include "cuload.h"\nint f(void); int main(void) { return cuInit(0) + f(); }'
CALLED = ["cuEventElapsedTime_v2", "cuInit", "cuStreamSynchronize"]
SHARED = [f"-L{BUILD}", "-lcuload"]
VENDORED = [BUILD / "libcuload.a", "-ldl"]
COLLECT = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]


@pytest.fixture
def build(write):
    def compiled(output, *flags, text=PROGRAM, compiler="cc"):
        run(compiler, f"-I{ROOT}/include", write("main.c", text), *flags, "-o", output)
        return output

    return compiled


@pytest.fixture
def first_release(gen):
    """The flags that build with its pair, as it was committed."""
    with tarfile.open(ROOT / "tests/cli/pair-0.1.0.tar.xz") as pair:
        pair.extractall(filter="data")
    return ["-Iinclude", "src/cuload.c", "-ldl"]


def required(answer):
    return sorted(call["symbol"] for call in answer["required"])


@pytest.mark.parametrize(
    "flags",
    [
        ["-c"],
        SHARED,
        ["-s", *SHARED],
        ["-shared", "-fPIC"],
        [*VENDORED, *COLLECT],
        [*VENDORED, *COLLECT, "-s"],
        [*VENDORED, *COLLECT, "-s", "-no-pie"],
        [*VENDORED, *COLLECT, "-s", "-shared", "-fPIC"],
    ],
    ids=lambda flags: " ".join(Path(flag).name for flag in flags),
)
def test_a_binary_gives_exactly_what_it_calls(gen, build, flags):
    answer = gen("needs", "--json", build("app", *flags))
    assert (answer["cuda"], answer["driver_branch"], required(answer)) == ("12.8", 570, CALLED)
    assert answer["lower"][0]["cuda_major"] == 12


def test_another_architecture_is_read_too(gen, build):
    compiler = need("aarch64-linux-gnu-gcc", "apt install gcc-aarch64-linux-gnu")
    assert required(gen("needs", "--json", build("a.o", "-c", compiler=compiler))) == CALLED


def test_a_program_without_section_headers_is_refused(gen, build):
    data = bytearray(Path(build("app", *SHARED)).read_bytes())
    data[40:48], data[60:64] = bytes(8), bytes(4)
    Path("app").write_bytes(data)
    assert "no section headers" in gen("needs", "app", status=2).err


@pytest.mark.parametrize("mode", ["rcs", "rcsT"])
def test_an_archive_is_judged_by_its_callers_and_not_by_its_loader(gen, build, mode):
    run("ar", mode, "libx.a", BUILD / "cuload.o", build("a_member_with_a_long_name.o", "-c"))
    answer = gen("needs", "--json", "libx.a")
    assert required(answer) == CALLED
    assert answer["set_by"][0]["places"] == ["libx.a(a_member_with_a_long_name.o)"]


def test_a_weak_import_is_required_since_its_guard_does_not_show(gen, build):
    build("a.o", "-c", text=PROGRAM + "#pragma weak cuEventElapsedTime_v2\n")
    assert gen("needs", "--json", "a.o")["cuda"] == "12.8"
    assert gen("needs", "--json", "a.o", "--optional", "cuEventElapsedTime")["cuda"] == "2.0"


def test_an_import_that_the_spec_lacks_fails_max(gen, build):
    text = PROGRAM + "int cuFromTheFuture(void); int f(void) { return cuFromTheFuture(); }"
    said = gen("needs", build("a.o", "-c", text=text), "--max", "13.0", status=2)
    assert "cuFromTheFuture" in said.err


@pytest.mark.parametrize(
    ("look_up", "flags", "reason"),
    [
        ('dlsym(dlopen("libcuda.so.1", RTLD_NOW), name)', SHARED, "looks functions up by name"),
        ("dlsym(0, name)", [*SHARED, "-s"], "looks functions up by name"),
        ("cuload_symbol(name)", [*SHARED, "-s"], "looks functions up by name"),
        ("cuGetProcAddress(name, 0, 0, 0, 0)", [*VENDORED, *COLLECT], "looks functions up by name"),
        ('cuload_symbol("cuGreenCtxGetId")', [*VENDORED, *COLLECT], "cuGreenCtxGetId (13.0)"),
        ("cuload_symbol(name)", [*VENDORED, *COLLECT], "looks functions up by name"),
        ("cuload_symbol(name)", [*VENDORED, *COLLECT, "-s"], "up by name"),
        ("CULOAD_HAS(cuInit); cuload_symbol(name)", [*VENDORED, *COLLECT], "up by name"),
        ('dlsym(dlopen("libcuda.so.1", 2), name)', [*VENDORED, *COLLECT, "-s"], "up by name"),
        ('dlvsym(0, name, "")', [*VENDORED, *COLLECT, "-D_GNU_SOURCE"], "up by name"),
        ('dlsym(0, getenv("CULOAD_DEBUG")); getenv("CULOAD_DRIVER")', SHARED, "up by name"),
        ('name = "GreenCtxGetId"', [*VENDORED, *COLLECT, "-s"], "cuGreenCtxGetId (13.0)"),
    ],
)
def test_a_look_up_beside_direct_calls_fails_max(gen, build, look_up, flags, reason):
    text = f"#include <dlfcn.h>\n{PROGRAM} __attribute__((constructor)) void f(void) {{ \
        extern char **environ; const char *name = *environ; (void)name; {look_up}; }}"
    said = gen("needs", build("app", *flags, "-ldl", text=text), "--max", "12.8", status=2)
    assert reason in said.err


def test_beside_the_first_releases_pair_the_start_of_a_name_fails_max(gen, write, first_release):
    source = write("main.c", PROGRAM + 'const char *name = "cuGreenCtx%s";')
    run("cc", source, *first_release, *COLLECT, "-Wl,-u,name", "-s")
    assert "up by name" in gen("needs", "a.out", "--max", "12.8", status=2).err


@pytest.mark.parametrize("flags", [SHARED, [*VENDORED, *COLLECT]], ids=["shared", "vendored"])
def test_cuload_is_not_taken_for_a_loader_of_the_programs_own(gen, build, flags):
    text = '#include "cuload.h"\nint main(void) { return CULOAD_HAS(cuInit) && cuInit(0); }'
    assert gen("needs", "--json", build("app", *flags, text=text), "--max", "2.0")["unseen"] == []


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", [[], ["-O2", "-s"], [*COLLECT, "-O2", "-g"]], ids=" ".join)
@pytest.mark.parametrize(
    ("call", "status"), [('cuload_load("/opt/libcuda.so.1")', 0), ("!cuload_symbol(*v)", 2)]
)
def test_a_trimmed_pair_fails_max_only_if_the_program_looks_up(
    gen, write, compiler, flags, call, status
):
    text = f'#include "cuload.h"\nint main(int c, char **v) {{ \
        return {call} + CULOAD_HAS(cuInit) + cuInit(0); }}'
    gen("generate", "-o", ".", "--used-by", write("main.c", text))
    run(need(compiler, f"apt install {compiler}"), "main.c", "cuload.c", *flags, "-ldl")
    gen("needs", "a.out", "--max", "12.0", status=status)


def test_a_library_that_is_linked_fails_max_until_it_is_named_or_waived(gen, build):
    build("libf.so.1.2", "-shared", "-fPIC", "-Dmain=f", "-Wl,-soname,libf.so.1")
    build("app", "libf.so.1.2", *SHARED, "-lm", text=LINKS_F)
    said = gen("needs", "app", "--max", "12.8", status=2).err
    assert "app links a library that is not the system's (libf.so.1)" in said
    gen("needs", "app", "--max", "12.2", "--optional", "libf.so.1")
    gen("needs", "app", "libf.so.1.2", "--max", "12.2", status=1)
    gen("needs", "app", "libf.so.1.2", "--max", "12.8")


@pytest.mark.parametrize(
    "flags",
    [
        ["./libz.so.1"],
        ["-L.", "-l:libz.so.1", "-Wl,-rpath,/absent:$ORIGIN/.."],
        ["-L.", "-l:libz.so.1", "-Wl,--disable-new-dtags,-rpath,${ORIGIN}/.."],
    ],
)
def test_a_library_is_followed_by_its_path_though_the_system_has_its_name(gen, build, flags):
    Path("bin").mkdir()
    build("libz.so.1", "-shared", "-fPIC", "-Dmain=f")
    build("bin/app", *flags, *SHARED, text=LINKS_F)
    assert "libz.so.1" in gen("needs", "bin/app", "--max", "12.2", status=1).out
    assert len(gen("needs", "--json", ".", "--max", "12.8")["set_by"][0]["places"]) == 1


@pytest.mark.parametrize(("tags", "status"), [("disable", 1), ("enable", 2)])
def test_an_rpath_also_serves_the_libraries_of_a_library(gen, build, tags, status):
    build("libf.so", "-shared", "-fPIC", "-Dmain=f")
    build("libg.so", "-shared", "-fPIC", "-Dmain=g", "-L.", "-lf", text=LINKS_F)
    run_path = f"-Wl,--{tags}-new-dtags,-rpath,$ORIGIN"
    build("app", "-L.", "-lg", run_path, "-Df=g", *SHARED, text=LINKS_F)
    gen("needs", "app", "--max", "12.2", status=status)


def test_every_command_gives_one_version_for_a_function_ahead_of_its_toolkit(
    gen, build, first_release
):
    """The loader of the first release stored 12.9 for it, and its binaries are still read."""
    text = PROGRAM.replace("cuInit(0)", "cuInit(0) + cuGreenCtxGetId(0, 0)")
    build("new", *VENDORED, *COLLECT, "-s", text=text)
    run("cc", "main.c", *first_release, *COLLECT, "-s", "-o", "old")
    for path in ("main.c", "new", "old"):
        answer = gen("needs", "--json", path, "--max", "13.0")
        assert (answer["cuda"], required(answer)) == ("13.0", sorted([*CALLED, "cuGreenCtxGetId"]))
    added = gen("diff", "12.9", "13.0", "--json")["added"]
    assert {"symbol": "cuGreenCtxGetId", "since": "13.0"} in added
    assert gen("show", "cuGreenCtxGetId", "--json")["symbols"][0]["since"] == "13.0"
    assert "12.9" not in gen("show", "cuGreenCtxGetId").out


@pytest.mark.parametrize(
    "flags", [[], ["-s"], ["-shared", "-fPIC"], [*COLLECT, "-Wl,-u,cuload_resolve_all"], ["-r"]]
)
def test_a_binary_that_holds_all_of_cuload_is_not_judged(gen, build, flags):
    said = gen("needs", build("app", BUILD / "libcuload.a", *flags), status=2)
    assert "app holds all of its copy" in said.err
    assert "--gc-sections" in said.err
    assert not said.out


@pytest.mark.parametrize("name", ["libcuload.so", "libcuload.a", "cuload.o"])
def test_the_library_itself_is_not_judged(gen, name):
    assert "or all of cuload" in gen("needs", BUILD / name, status=2).err


def test_a_program_that_exports_only_the_linkers_symbols_is_not_taken_for_the_library(gen, build):
    exported = ["-Wl,-u,_end,--export-dynamic-symbol=_end"]
    assert required(gen("needs", "--json", build("app", *VENDORED, *COLLECT, *exported))) == CALLED


def test_a_prefix_that_looks_like_an_entry_point_hides_nothing(gen, write):
    gen("generate", "-o", ".", "--used-by", write("main.c", PROGRAM), "--prefix", "cuDF_")
    run("cc", "-c", "main.c")
    assert required(gen("needs", "--json", "main.o")) == CALLED


def test_a_driver_is_not_judged(gen):
    assert "it is a driver" in gen("needs", real_driver("575"), status=2).err


def test_a_cut_down_copy_counts_whole_until_the_linker_has_dropped_the_rest(gen, write):
    gen("generate", "-o", ".", "--used-by", write("main.c", PROGRAM), "--prefix", "x_")
    sources = ["main.c", "cuload.c", "-O2", "-DCULOAD_CUDA_MAJOR=12", "-ldl"]
    run("cc", *sources, "-o", "whole")
    run("cc", *sources, *COLLECT, "-o", "small")
    run("cc", "-c", "main.c")
    assert "may hold unused calls" in gen("needs", "whole", "--max", "12.0", status=1).out
    assert gen("needs", "--json", "small")["cuda"] == "2.0"
    assert required(gen("needs", "--json", "main.o")) == CALLED


def test_a_binary_that_hides_its_calls_is_not_judged(gen, build):
    text = '#include <dlfcn.h>\nint main(void) { return !dlopen("libcuda.so.1", RTLD_NOW); }'
    assert "up by name" in gen("needs", build("app", "-ldl", text=text), status=2).err
    assert "up by name" in gen("needs", build("a.o", "-c", text=text), status=2).err
    assert "-flto" in gen("needs", build("a.o", "-c", "-flto", compiler="gcc"), status=2).err


def test_a_binary_beside_sources_counts_as_any_other(gen, build, write):
    write("tree/x.c", "if (CULOAD_HAS(cuEventElapsedTime)) cuEventElapsedTime();")
    build("tree/libx.so.1", "-shared", "-fPIC")
    assert required(gen("needs", "--json", "tree")) == CALLED
    build("tree/whole", *VENDORED)
    assert "tree/whole holds all" in gen("needs", "tree", "--max", "12.8", status=2).err
    gen("needs", "tree", "--max", "12.8", "--optional", "tree/whole")


def test_the_slots_of_other_libraries_are_ignored(gen, build):
    slots = "".join(
        f"struct {{ void *a; int v, pad; char name[24]; }} s{n} __attribute__((used, retain)) = "
        f'{{0, 11000, 0, "{name}"}};'
        for n, name in enumerate(["nvmlInit_v2", "nvrtcVersion", "cublasCreate_v2"])
    )
    build("app", *VENDORED, *COLLECT, "-s", text=PROGRAM + slots)
    assert b"cublasCreate_v2" in Path("app").read_bytes()
    assert required(gen("needs", "--json", "app", "--max", "12.8")) == CALLED


@pytest.mark.parametrize("flags", [SHARED, VENDORED], ids=["shared", "vendored"])
def test_the_pair_of_another_library_is_no_loader_of_the_programs_own(gen, build, flags):
    text = '#include "cuload_nvrtc.h"\n' + PROGRAM.replace("return", "return nvrtcVersion(0, 0) +")
    build("app", ROOT / "src/cuload_nvrtc.c", *flags, *COLLECT, "-s", text=text)
    assert required(gen("needs", "--json", "app", "--max", "12.8")) == CALLED


def test_a_damaged_binary_never_gives_a_traceback(gen, build):
    run("ar", "rcs", "libx.a", build("a.o", "-c"))
    chance = random.Random(1)
    for name in ("a.o", "libx.a", build("app", *SHARED)):
        whole = Path(name).read_bytes()
        Path("bad").write_bytes(whole[: len(whole) // 2])
        assert "bad: damaged" in gen("needs", "bad", status=2).err
        for _ in range(60):
            data = bytearray(whole)
            for _ in range(8):
                data[chance.randrange(-700, 700)] = chance.randrange(256)
            Path("bad").write_bytes(data)
            assert cli.main(["needs", "bad"]) in (0, 2)


def test_fetching_the_drivers_own_look_up_is_a_loader_beside_a_pair_too(gen, write):
    text = """#include "cuload.h"
        #include <dlfcn.h>
        int main(void) { return cuInit(0) || !dlsym(0, "cuGetProcAddress"); }"""
    flags = [f"-I{ROOT}/include", write("own.c", text), BUILD / "libcuload.a", "-Wl,--gc-sections"]
    run("cc", *flags, "-ldl", "-o", "own")
    gen("needs", "--max", "12.0", "own", status=2)
