"""cuload-gen needs tells a program's own dlopen and dlsym from those of a pair that it contains."""

import pytest

from support import ROOT, need_toolchain, run

PROGRAM = """
#define _GNU_SOURCE
#include "cuload.h"
#include "cuload_nvrtc.h"
#include <dlfcn.h>
%s
int main(int count, char **words) { return cuInit(0) + nvrtcVersion(0, 0) + %s; }
"""
NO_LOOK_UP = ("", "0")
LOOK_UPS = {
    "dlsym": ("", "!dlsym(0, words[1])"),
    "dlopen": ("", "!dlopen(words[1], RTLD_NOW)"),
    "dlvsym": ("", "!dlvsym(0, words[1], words[2])"),
    "pointer": ("void *(*volatile find)(void *, const char *) = dlsym;", "!find(0, words[1])"),
}
COLLECT = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
FIXED = ["-fno-pie", "-no-pie"]
EXPORTING = ["-Wl,--export-dynamic", "-fuse-ld=lld"]  # This leaves a static program weak imports.


@pytest.fixture
def judge(gen, write):
    """What `needs` cannot see in a program with two trimmed pairs."""
    used = write("main.c", PROGRAM % NO_LOOK_UP)
    gen("generate", "-o", ".", "--used-by", used)
    gen("generate", "-o", ".", "--used-by", used, "--library", "nvrtc")

    def judged(parts, command, status):
        compiler, *flags = command
        need_toolchain(compiler, *flags)
        sources = ["cuload.c", "cuload_nvrtc.c", write("main.c", PROGRAM % parts)]
        run(compiler, *sources, *COLLECT, *flags, "-ldl", "-o", "app")
        return gen("needs", "app", "--max", "12.0", status=status).err

    return judged


@pytest.mark.parametrize(
    "command",
    [
        ["cc"],
        ["cc", "-O2", "-s", *FIXED],
        ["cc", "-O2", "-flto", "-fno-plt"],
        ["cc", "-shared", "-fPIC"],
        ["cc", "-fuse-ld=gold", *FIXED],
        ["clang", "-O2", "-fuse-ld=lld"],
        ["clang", "-O2", "-flto", "-fuse-ld=lld", *FIXED],
        ["clang", "-O2", "-flto", "-fuse-ld=bfd"],
        ["clang", "-O2", "-flto=thin", "-fuse-ld=lld"],
        ["musl-gcc"],
        ["aarch64-linux-gnu-gcc"],
    ],
    ids=" ".join,
)
def test_only_the_programs_own_look_up_fails_max(judge, command):
    judge(NO_LOOK_UP, command, status=0)
    assert "looks functions up by name" in judge(LOOK_UPS["dlsym"], command, status=2)


def test_a_pair_that_lto_drops_leaves_no_look_up_behind(judge):
    without_nvrtc = "#undef nvrtcVersion\n#define nvrtcVersion(major, minor) 0", "0"
    judge(without_nvrtc, ["clang", "-O2", "-flto=thin", "-fuse-ld=lld"], status=0)


@pytest.mark.parametrize("name", ["dlopen", "dlvsym", "pointer"])
def test_the_other_ways_to_look_up_fail_max_too(judge, name):
    assert "looks functions up by name" in judge(LOOK_UPS[name], ["cc"], status=2)


@pytest.mark.parametrize("flags", [["-static"], ["-static-pie"], ["-static", *EXPORTING]])
def test_a_static_program_hides_who_calls_dlsym_and_fails_max(judge, flags):
    assert "looks functions up by name" in judge(LOOK_UPS["dlsym"], ["cc", *flags], status=2)


def test_beside_a_weak_dlsym_of_the_programs_own_the_start_of_a_name_fails_max(judge):
    parts = "#pragma weak dlsym", '!dlsym(0, "cuGreenCtx%s")'
    assert "looks functions up by name" in judge(parts, ["cc"], status=2)


def test_a_message_of_the_programs_own_does_not_make_its_pair_the_first_releases(gen, write):
    text = """
        #include "cuload_nvrtc.c"
        int cuInit(int);
        int f(char *name) { return dlsym(0, name) ? cuInit(0) : puts("no CUDA driver found"); }
    """
    run("cc", "-c", f"-I{ROOT}/include", f"-I{ROOT}/src", write("all.c", text))
    assert "looks functions up by name" in gen("needs", "all.o", "--max", "12.0", status=2).err


@pytest.mark.parametrize(
    ("line", "status"), [("", 0), ("void *f(char *n) { return dlsym(0, n); }", 2)]
)
def test_an_object_that_includes_a_pair_is_judged_alike(gen, write, line, status):
    text = (
        f'#include "cuload_nvrtc.c"\nint cuInit(int); int g(void) {{ return cuInit(0); }}\n{line}'
    )
    run("cc", "-c", f"-I{ROOT}/include", f"-I{ROOT}/src", write("all.c", text))
    gen("needs", "all.o", "--max", "12.0", status=status)
