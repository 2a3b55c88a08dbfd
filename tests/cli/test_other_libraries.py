"""`generate`, `show` and `diff` for NVRTC, nvJitLink and NVML."""

import json

import pytest

from cuload_gen import project
from support import ROOT, WARNINGS, run
from wrapping import cuload_gen

PROGRAMS = {
    "nvrtc": ("int a, b; return nvrtcVersion(&a, &b);", "nvrtc.h", {"nvrtcVersion"}),
    "nvjitlink": ("return nvJitLinkComplete(0);", "nvJitLink.h", {"nvJitLinkComplete"}),
    "nvml": (
        "int v = NVML_STRUCT_VERSION(Memory, 2) + NVML_FI_PWR_SMOOTHING_ENABLED;"
        "return v ? nvmlInit() + !nvmlErrorString(0) : 0;",
        "nvml.h",
        {"nvmlInit_v2", "nvmlErrorString"},
    ),
}


def answer(*arguments):
    return json.loads(cuload_gen(*arguments, "--json").stdout)


@pytest.mark.parametrize("name", PROGRAMS)
def test_whole_pair_is_the_committed_one(name, tmp_path):
    cuload_gen("generate", "--library", name, "-o", tmp_path)
    for folder, file in [("include", f"cuload_{name}.h"), ("src", f"cuload_{name}.c")]:
        ours, theirs = (path.read_text() for path in (tmp_path / file, ROOT / folder / file))
        assert ours.partition("\n")[2] == theirs.partition("\n")[2]


@pytest.mark.parametrize("prefix", ["", "my_"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_cut_down_pair_serves_the_program_and_its_object(name, prefix, tmp_path):
    body, header, called = PROGRAMS[name]
    source, vendor = tmp_path / "main.c", tmp_path / "vendor"
    source.write_text(f"#include <{header}>\nint main(void) {{ {body} }}\n")
    options = [
        "--library",
        name,
        "--compat",
        "-o",
        vendor,
        *(["--prefix", prefix] if prefix else []),
    ]
    # The second time, the folder holds the pair too.
    for _ in range(2):
        symbols = set(answer("generate", *options, "--used-by", tmp_path)["symbols"])
        assert called <= symbols
        assert len(symbols) <= 4
    run("cc", *WARNINGS, f"-I{vendor}/compat-{name}", "-c", source, "-o", tmp_path / "main.o")
    assert called <= set(answer("generate", *options, "--used-by", tmp_path / "main.o")["symbols"])
    program = tmp_path / "main"
    run("cc", *WARNINGS, tmp_path / "main.o", vendor / f"cuload_{name}.c", "-ldl", "-o", program)
    assert f"{prefix}{min(called)}" in run("nm", "-j", program).stdout.split()
    status = project.library(name).status.no_library
    codes = {code.name: code.value for code in project.load(name).codes}
    done = run(program, env={f"CULOAD_{name.upper()}": "/nonexistent"}, check=False)
    assert done.returncode == codes[status]


def test_object_built_under_nvidias_header_keeps_the_function_behind_its_suffix(tmp_path):
    source = "int F(void *); int main(void) { return F(0); }".replace(
        "F", "__nvJitLinkComplete_12_4"
    )
    run("cc", "-c", "-xc", "-", "-o", tmp_path / "main.o", input=source)
    cuload_gen("generate", "--library", "nvjitlink", "--used-by", tmp_path, "-o", tmp_path)
    run("cc", tmp_path / "main.o", tmp_path / "cuload_nvjitlink.c", "-ldl", "-o", tmp_path / "main")
    assert run(tmp_path / "main", env={"CULOAD_NVJITLINK": "/none"}, check=False).returncode == 6


def test_show_tells_the_library_by_the_name():
    init = answer("show", "nvmlInit")
    assert [each["symbol"] for each in init["symbols"]] == ["nvmlInit", "nvmlInit_v2"]
    assert "binds to nvmlInit_v2" in cuload_gen("show", "nvmlInit").stdout
    assert "NVRTC 12.8" in cuload_gen("show", "nvrtcSetFlowCallback").stdout
    assert answer("show", "__nvJitLinkCreate_13_0")["name"] == "nvJitLinkCreate"
    assert "nearest: nvrtcVersion" in cuload_gen("show", "nvrtcVersoin", check=False).stderr


def test_diff_has_what_was_dropped_and_what_moved():
    nvrtc = answer("diff", "--library", "nvrtc", "12.9", "13.0")
    assert nvrtc["dropped"] == [{"symbol": "nvrtcGetNVVM"}, {"symbol": "nvrtcGetNVVMSize"}]
    moved = {"name": "NVML_FI_PWR_SMOOTHING_ENABLED", "old": "251", "new": "256"}
    assert moved in answer("diff", "--library", "nvml", "12.8", "12.9")["revalued"]
    since_then = answer("diff", "--library", "nvml", "12.8", "13.0")["revalued"]
    assert moved["name"] not in [row["name"] for row in since_then]
