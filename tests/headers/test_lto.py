"""GCC's link-time optimiser compares the types in cuload.c with those of each caller."""

import re

import pytest

from support import ROOT, api, need, run, toolkit

INCLUDE = ROOT / "include"
LTO = ["-O1", "-flto", "-Werror", "-DCUDA_ENABLE_DEPRECATED"]


@pytest.fixture(scope="module", params=["c", "c++"])
def loader(request, tmp_path_factory):
    need("g++", "apt install g++")
    path = tmp_path_factory.mktemp("lto") / f"{request.param}.o"
    run("gcc", *LTO, f"-I{INCLUDE}", f"-x{request.param}", "-c", ROOT / "src/cuload.c", "-o", path)
    return path


def links_every_function(loader, language, *flags):
    text = run("gcc", "-E", "-P", *flags, "-xc", "-", input="#include <cuda.h>").stdout
    names = re.findall(r"CUresult\s+(cu\w+)\s*\(", text)
    assert len(names) > 300
    casts = ", ".join(f"(Any){name}" for name in names)
    source = f"#include <cuda.h>\ntypedef void (*Any)(void);\nAny all[] = {{{casts}}};"
    caller = loader.with_name("caller.o")
    run("gcc", *LTO, *flags, f"-x{language}", "-c", "-", "-o", caller, input=source)
    # This stops once the declarations are merged, before any code is generated.
    merge = ["-r", "-flinker-output=rel", "-o", loader.with_name("merged.o")]
    assert run("gcc", *LTO, *merge, caller, loader).stderr == ""


@pytest.mark.parametrize("major", api().majors)
def test_cpp_callers_at_any_major_version_agree_with_the_loader(loader, major):
    links_every_function(loader, "c++", f"-I{INCLUDE}/compat", f"-DCULOAD_CUDA_MAJOR={major}")


@pytest.mark.parametrize("loader", ["c"], indirect=True)
@pytest.mark.parametrize("release", [11080, 12020, 13020, api().toolkits[-1]])
def test_callers_under_nvidias_headers_agree_with_the_loader_compiled_as_c(loader, release):
    links_every_function(loader, "c", f"-I{toolkit(release)}")
