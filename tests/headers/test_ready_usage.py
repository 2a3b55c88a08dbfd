"""The ways in which programs include and link the pairs of NVRTC, nvJitLink and NVML."""

import re
import shutil

import pytest

from headers.ready import (
    INCLUDE,
    RELEASES,
    functions_in,
    include,
    nvidias,
    preprocessed,
    stand_in,
)
from support import ROOT, WARNINGS, api, need, run
from targets import GLIBC, WINDOWS, dll_exports

each_library = pytest.mark.parametrize("name", RELEASES)
STEMS = ["cuload", *(f"cuload_{name}" for name in RELEASES)]
STRICT = [*WARNINGS, "-Wshadow", "-Wundef", "-Wcast-qual"]
LANGUAGES = {
    "c99": ["-xc", "-std=c99", "-Wstrict-prototypes"],
    "c++11": ["-xc++", "-std=c++11", "-Wzero-as-null-pointer-constant"],
}
each_compiler = pytest.mark.parametrize("cc", ["gcc", "clang"])
each_language = pytest.mark.parametrize("language", LANGUAGES)
MINGW = "x86_64-w64-mingw32-gcc"
CALLS = {
    "nvrtc": "nvrtcDestroyProgram((nvrtcProgram *)any)",
    "nvjitlink": "nvJitLinkDestroy((nvJitLinkHandle *)any)",
    "nvml": "nvmlDeviceGetCount((unsigned *)any)",
}


def check_syntax(cc, source, *flags):
    need("g++", "apt install g++")
    run(need(cc, f"apt install {cc}"), "-fsyntax-only", *flags, "-", input=source)


def using(name):
    has = f"CULOAD_{name.upper()}_HAS({CALLS[name].partition('(')[0]})"
    return f"int use_{name}(void *any) {{ return {has} ? (int){CALLS[name]} : -1; }}\n"


@each_compiler
@each_language
def test_all_four_pairs_build_in_one_translation_unit_without_a_warning(cc, language, tmp_path):
    for stem in STEMS:
        shutil.copy(INCLUDE / f"{stem}.h", tmp_path)
        shutil.copy(ROOT / f"src/{stem}.c", tmp_path)
    uses = "".join(map(using, RELEASES))
    flags = [*LANGUAGES[language], f"-I{tmp_path}", "-DNVRTC_GET_TYPE_NAME=1"]
    check_syntax(cc, "".join(f'#include "{s}.h"\n' for s in STEMS) + uses, *STRICT, *flags)
    check_syntax(cc, "".join(f'#include "{s}.c"\n' for s in STEMS) + uses, *WARNINGS, *flags)


@pytest.mark.parametrize(
    ("cc", "system"),
    [(MINGW, []), ("gcc", ["-U__linux__", "-Dissetugid()=0"])],
    ids=["windows", "other"],
)
def test_all_four_pairs_build_in_one_translation_unit_for_other_systems(cc, system):
    source = "".join(f'#include "{stem}.c"\n' for stem in STEMS) + "".join(map(using, RELEASES))
    flags = [*WARNINGS, *system, *LANGUAGES["c99"], f"-I{INCLUDE}", f"-I{ROOT}/src"]
    check_syntax(cc, source, *flags)


@each_library
@each_compiler
def test_pair_builds_alone_and_optimised_without_a_warning(name, cc, tmp_path):
    """LTO leaves out the entry points that are not called, which for NVML would take seconds."""
    flags = ["-O2", "-D_FORTIFY_SOURCE=2", "-flto", f"-I{INCLUDE}"]
    main = f'#include "cuload_{name}.c"\n{using(name)}int main(void) {{ return use_{name}(0); }}\n'
    need(cc, f"apt install {cc}")
    run(
        cc, *WARNINGS, *flags, f"-I{ROOT}/src", "-xc", "-", "-ldl", "-o", tmp_path / "a", input=main
    )


@each_library
@each_language
def test_nvidias_header_may_come_before_ours_or_after(name, language):
    ours = f'#include "cuload_{name}.h"\n'
    for release in RELEASES[name]:
        flags = [
            *WARNINGS,
            *LANGUAGES[language],
            f"-I{INCLUDE}",
            "-isystem",
            nvidias(name, release),
        ]
        for includes in [ours + include(name), include(name) + ours]:
            check_syntax("gcc", includes + using(name), *flags)


@each_library
def test_stand_in_gives_way_to_a_toolkit_and_adds_our_functions_either_way(name):
    oldest = nvidias(name, RELEASES[name][0])
    own = functions_in(preprocessed(name, oldest))
    assert functions_in(preprocessed(name, stand_in(name), f"-I{oldest}")) == own
    assert len(functions_in(preprocessed(name, stand_in(name)))) > len(own)
    for toolkit in [[], [f"-I{oldest}"]]:
        flags = [*WARNINGS, "-xc", f"-I{stand_in(name)}", *toolkit]
        check_syntax("gcc", include(name) + using(name), *flags)


def calling_everything(name, folder, *flags):
    names = functions_in(preprocessed(name, folder, *flags))
    assert len(names) > 10
    casts = ", ".join(f"(Any){function}" for function in sorted(names))
    return f"{include(name)}typedef void (*Any)(void);\nAny all[] = {{{casts}}};\n"


@each_library
@pytest.mark.parametrize("language", ["c", "c++"])
def test_pair_replaces_the_link_flag_under_each_of_nvidias_headers_even_with_lto(
    name, language, tmp_path
):
    lto = ["-O1", "-flto", "-Werror", "-Wno-deprecated-declarations"]
    pair, caller, merged = (tmp_path / f"{part}.o" for part in ["pair", "caller", "merged"])
    need("g++", "apt install g++")
    run("gcc", *lto, f"-I{INCLUDE}", "-c", ROOT / f"src/cuload_{name}.c", "-o", pair)
    for release in RELEASES[name]:
        folder = nvidias(name, release)
        source = calling_everything(name, folder)
        run("gcc", *lto, f"-I{folder}", f"-x{language}", "-c", "-", "-o", caller, input=source)
        # This stops once the declarations are merged, before any code is generated.
        assert (
            run("gcc", *lto, "-r", "-flinker-output=rel", caller, pair, "-o", merged).stderr == ""
        )
        flags = ["-w", f"-I{folder}", "-fPIC", "-shared", "-Wl,-z,defs", f"-x{language}", "-"]
        objects = ["-xnone", GLIBC.file(f"{name}/pair.o"), "-ldl"]
        run("gcc", *flags, *objects, "-o", tmp_path / "all.so", input=source)


@each_library
def test_dll_under_nvidias_header_links_and_exports_nothing_of_the_pair(name, tmp_path):
    """nvml.h says dllimport, so a call goes through a pointer that the pair must have."""
    pair, dll = WINDOWS.file(f"{name}/pair.o"), tmp_path / "plugin.dll"
    source = f"{include(name)}int plugin_start(void *any) {{ return {CALLS[name]}; }}"
    flags = [*WARNINGS, "-isystem", nvidias(name), "-shared", "-xc", "-", "-xnone"]
    run(MINGW, *flags, pair, "-o", dll, input=source)
    assert dll_exports(dll) == ["plugin_start"]


def test_driver_alone_has_nothing_of_the_others():
    headers = {header for name in RELEASES for header in api(name).headers}
    on_path = {file.name for folder in [INCLUDE, INCLUDE / "compat"] for file in folder.iterdir()}
    assert headers.isdisjoint(on_path)
    for file in [INCLUDE / "cuload.h", ROOT / "src/cuload.c"]:
        assert not re.search(r"(?i)nvrtc|nvjitlink|nvml", file.read_text())
