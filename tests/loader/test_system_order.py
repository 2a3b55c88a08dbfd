"""A stub changes nothing: the driver is the one that glibc would have found without it."""

import random
import shutil

import pytest

from support import ROOT, run
from targets import ASAN, CLEAN, GLIBC, library_path, on

NAME = "libcuda.so.1"
# Given an argument, it asks the system alone.
WHICH = """
#define _GNU_SOURCE
#include <cuload.h>
#include <dlfcn.h>
#include <stdio.h>
int main(int count, char **arguments) {
    Dl_info found;
    if (count == 1) return puts(cuload_driver_path()) < 0;
    dladdr(dlsym(dlopen(arguments[1], RTLD_NOW), "cuInit"), &found);
    return puts(found.dli_fname) < 0;
}
"""


@pytest.mark.parametrize("tag", ["--enable-new-dtags", "--disable-new-dtags"])
def test_run_paths_and_the_library_path_keep_their_order(tag, tmp_path):
    program, rng = tmp_path / "which", random.Random(12)
    flags = [f"-I{ROOT}/include", f"-Wl,{tag},-rpath,$ORIGIN/a:$ORIGIN/b", "-o", program]
    run("cc", "-xc", "-", "-xnone", GLIBC.file("cuload.o"), *flags, "-ldl", input=WHICH)
    command = [*CLEAN, f"LD_LIBRARY_PATH={tmp_path}/c:d:$ORIGIN/e", program]
    for _ in range(25):
        files = [tmp_path / folder / NAME for folder in rng.sample("abcde", 5)]
        drivers, stubs = files[:2], files[2 : rng.randint(3, 5)]
        for file in files:
            file.unlink(missing_ok=True)
        for file in drivers:
            GLIBC.place("good", file)
        expected = run(*command, NAME, cwd=tmp_path).stdout
        for file in stubs:
            GLIBC.place("stub", file)
        assert run(*command, cwd=tmp_path).stdout == expected


def make_cache(root, *folders, layout="new"):
    (root / "etc").mkdir(exist_ok=True)
    (root / "etc/ld.so.conf").write_text("".join(f"/{folder}\n" for folder in folders))
    run(shutil.which("ldconfig") or "/sbin/ldconfig", "-X", "-c", layout, "-r", root)
    return root / "etc/ld.so.cache"


@on(GLIBC, ASAN)
@pytest.mark.parametrize("layout", ["new", "compat"])
def test_cache_comes_after_the_library_path_and_before_the_usual_folders(target, layout, tmp_path):
    stubs = target.place("stub", tmp_path / "usr/lib64/stubs" / NAME).parent
    target.place("good", tmp_path / "usr/lib64/nvidia" / NAME)
    make_cache(tmp_path, "usr/lib64/stubs", "usr/lib64/nvidia", layout=layout)
    target.place("old", tmp_path / "usr/lib64" / NAME)
    target.place("old", tmp_path / "usr/lib" / NAME)
    assert target.ask("version", env=library_path(stubs, TEST_ROOT=tmp_path)) == [13000]
    env = library_path(stubs, "/usr/lib", TEST_ROOT=tmp_path)
    assert target.ask("version", env=env) == [12020]


@on(GLIBC, ASAN)
def test_damaged_cache_is_passed_over(target, tmp_path):
    target.place("good", tmp_path / "usr/lib64/nvidia" / NAME)
    cache, rng = make_cache(tmp_path, "usr/lib64/nvidia"), random.Random(5)
    whole = cache.read_bytes()
    target.place("old", tmp_path / "usr/lib/wsl/lib" / NAME)
    damaged = [whole[:size] for size in (0, 20, 47, 60, 72, 90)]
    damaged += [whole[:at] + rng.randbytes(4) + whole[at + 4 :] for at in (0, 20, 48, 52, 56)]
    for data in damaged:
        cache.write_bytes(data)
        assert target.ask("version", env={"TEST_ROOT": tmp_path}) == [12020]
