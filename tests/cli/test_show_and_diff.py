"""cuload-gen show and diff, and the command as a process."""

import re
import sys

import pytest

import support
from cuload_gen import project
from support import ROOT, run

COMMAND = [sys.executable, "-m", "cuload_gen"]
ENVIRONMENT = {"PYTHONPATH": ROOT / "gen"}


@pytest.mark.parametrize("name", ["cuMemcpyHtoD", "cuMemcpyHtoD_v2_ptds"])
def test_show_gives_every_symbol_of_a_function_by_any_of_its_names(gen, name):
    answer = gen("show", name, "--json")
    assert answer["bindings"]["12"] == {
        "legacy": "cuMemcpyHtoD_v2",
        "per_thread": "cuMemcpyHtoD_v2_ptds",
    }
    assert [(each["symbol"], each["since"]) for each in answer["symbols"]] == [
        ("cuMemcpyHtoD", "2.0"),
        ("cuMemcpyHtoD_v2", "3.2"),
        ("cuMemcpyHtoD_v2_ptds", "7.0"),
    ]


def test_show_gives_prototypes_versions_and_rules(gen):
    said = gen("show", "cuCtxCreate").out
    assert "CUresult cuCtxCreate_v2(CUcontext *pctx, unsigned int flags, CUdevice dev)" in said
    assert "CUDA 12.5 (driver branch 555 or later)" in said
    assert "paramsArray: in, array of length numParams" in said
    assert "CUDA_ERROR_INVALID_VALUE if pctx is NULL" in said


def test_show_answers_for_every_name(gen):
    for name in support.api().names:
        assert gen("show", name, "--json")["symbols"]


@pytest.mark.parametrize("name", ["cuMemAloc", "cumemalloc", "cudaMemAlloc"])
def test_an_unknown_name_gets_the_nearest(gen, name):
    assert "nearest: cuMemAlloc," in gen("show", name, status=2).err


def test_diff_gives_what_was_added_and_rebound(gen):
    answer = gen("diff", "12.4", "13.0", "--json")
    rebinding = {"name": "cuCtxCreate", "old": "cuCtxCreate_v2", "new": "cuCtxCreate_v4"}
    assert rebinding | {"since": "12.5"} in answer["rebound"]
    assert {"symbol": "cuCtxCreate_v4", "since": "12.5"} in answer["added"]
    assert re.search(
        "cuCtxCreate +cuCtxCreate_v2 +-> cuCtxCreate_v4", gen("diff", "12.4", "13").out
    )


@pytest.mark.parametrize(("old", "new"), [(11080, 12000), (12020, 12040), (12040, 13000)])
def test_diff_agrees_with_nvidias_headers(gen, old, new):
    def exports(version):
        flags = ["-E", "-P", "-D__CUDA_API_VERSION_INTERNAL"]
        text = run("cc", *flags, support.toolkit(version) / "cuda.h").stdout
        return set(re.findall(r"CUresult\s+(cu\w+)\s*\(", text)) & support.api().functions.keys()

    def renames(version):
        text = run("cc", "-E", "-dM", support.toolkit(version) / "cuda.h").stdout
        return dict(re.findall(r"#define (cu\w+) (?:__CUDA_API_PT..\()?(\w+)", text))

    answer = gen("diff", old, new, "--json")
    added = {each["symbol"] for each in answer["added"]}
    assert added == exports(new) - exports(old)
    before, after = renames(old), renames(new)
    moved = {n for n in exports(old) if before.get(n, n) != after.get(n, n)}
    assert {each["name"] for each in answer["rebound"]} == moved


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("12.7", "13.0", "no release 12.7; it has 11.8, "), ("13.0", "12.4", "older release first")],
)
def test_diff_refuses_what_it_cannot_compare(gen, old, new, message):
    assert message in gen("diff", old, new, status=2).err


def test_the_module_is_the_command():
    assert run(*COMMAND, "--version", env=ENVIRONMENT).stdout == f"cuload-gen {project.VERSION}\n"
    assert run(*COMMAND, "show", "none", env=ENVIRONMENT, check=False).returncode == 2


def test_a_reader_that_stops_early_causes_no_traceback():
    script = '"$@" diff 11.8 13.0 | true'
    assert not run("sh", "-c", script, "sh", *COMMAND, env=ENVIRONMENT).stderr


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('"$@" diff 11.8 13.0 >/dev/full', "cannot write the answer"),
        ('ulimit -f 8; "$@" generate -o .', "cuload.h: cannot write"),
        ('truncate -s 200M .a.c; ulimit -v 150000; "$@" needs .a.c --max 12.2', "out of memory"),
    ],
)
def test_running_out_of_room_is_not_taken_for_exceeding_max(tmp_path, script, message):
    done = run("sh", "-c", script, "sh", *COMMAND, env=ENVIRONMENT, cwd=tmp_path, check=False)
    assert (done.returncode, message in done.stderr) == (2, True)
    assert list(tmp_path.glob("*cuload*")) == []
