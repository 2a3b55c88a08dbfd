"""The options, the summary, the timeline, and mistakes on the command line."""

import json
import os
import re
import resource
import signal

import pytest

from support import ROOT, fenced, run
from tracing import PROGRAMS, RECORDER, TRACER, calls, calls_of, left_in, python, summary, trace

MIXED = """
    cuda.cuInit(0), cuda.cuInit(2)
    cuda.cuMemAlloc_v2(None, c_size_t(1))
    cuda.cuStreamQuery(c_void_p(1)), cuda.cuStreamQuery_ptsz(c_void_p(1))
"""


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        (["--failed"], "cuInit cuMemAlloc_v2 cuStreamQuery_ptsz"),
        (["--filter", "cuStreamQuery"], "cuStreamQuery cuStreamQuery_ptsz"),
        (["-e", "*_ptsz,cuMem*"], "cuMemAlloc_v2 cuStreamQuery_ptsz"),
        (["-e", "!cuStream*", "-e", "*_ptsz", "-Z"], "cuInit cuMemAlloc_v2 cuStreamQuery_ptsz"),
        (["-e", "cuStream*,!*_ptsz"], "cuStreamQuery"),
    ],
)
def test_selection(options, shown):
    assert [call.partition("(")[0] for call in calls_of(MIXED, *options)] == shown.split()


def test_summary_counts_calls_failures_and_refusals():
    said = trace("--summary", *python(MIXED)).stderr
    assert "(" not in said
    assert summary(said) == {
        "cuInit": (2, 1, 0),
        "cuMemAlloc_v2": (1, 1, 1),
        "cuStreamQuery": (1, 0, 0),
        "cuStreamQuery_ptsz": (1, 1, 0),
        "total": (5, 3, 1),
    }


def test_summary_counts_every_thread_and_process():
    assert summary(trace("-c", PROGRAMS / "linked", "threads").stderr)["total"] == (80002, 0, 0)


def test_summary_counts_more_threads_than_it_has_room_for():
    code = """
        import threading
        work = lambda: [cuda.cuInit(0) for _ in range(100)]
        for _ in range(300):
            threading.Thread(target=work).start()
    """
    assert summary(trace("-c", *python(code)).stderr)["total"] == (30000, 0, 0)


def test_summary_puts_the_slowest_first():
    first = trace("-c", *python("cuda.cuInit(0), cuda.cuCtxSynchronize()")).stderr.splitlines()[1]
    assert first.endswith("cuCtxSynchronize")
    assert float(first.split()[3]) >= 20000


def test_summary_ends_with_the_oldest_driver_even_for_calls_not_shown():
    code = "cuda.cuInit(0), cuda.cuFuncLoad(c_void_p(1))"
    said = trace("-c", "-e", "cuInit", *python(code), driver=RECORDER).stderr
    assert list(summary(said)) == ["cuInit", "total"]
    assert said.endswith("Oldest driver for this run: CUDA 12.4 (driver 550), for cuFuncLoad\n")


def test_oldest_driver_is_the_one_that_cuload_gen_shows():
    """The symbol's own version is 12.9, and the driver of 12.9 lacks it."""
    code = "cuda.cuGreenCtxGetId(c_void_p(1), byref(c_uint64()))"
    said = trace("-c", *python(code), driver=RECORDER).stderr
    assert said.endswith("CUDA 13.0 (driver 580), for cuGreenCtxGetId\n")


def test_timeline_has_complete_events_and_keeps_text_as_text(tmp_path):
    code = r"""
        cuda.cuModuleLoad(byref(c_void_p()), b'"\\\n\xff'), cuda.cuDeviceGet(None, 0)
        print(os.getpid())
    """
    done = trace("--json", tmp_path / "json", *python(code), driver=RECORDER)
    first, second = json.loads((tmp_path / "json").read_text())["traceEvents"]
    assert done.stderr == ""
    assert (first["name"], first["ph"]) == ("cuModuleLoad", "X")
    assert first["pid"] == first["tid"] == int(done.stdout)
    assert 0 < first["ts"] < first["ts"] + first["dur"] < second["ts"]
    assert first["args"] == {
        "arguments": r'module=[NULL], fname="\"\\\x0a\xff"',
        "result": "CUDA_SUCCESS",
    }
    assert second["args"]["refused"] == "cuDeviceGet: device must not be NULL"


def test_output_file_is_replaced(tmp_path):
    (tmp_path / "a b").write_text("old\n" * 100)
    assert trace("--output", tmp_path / "a b", PROGRAMS / "linked").stderr == ""
    assert len(calls((tmp_path / "a b").read_text())) == 1


def test_output_to_the_programs_own_file_overwrites_nothing(tmp_path):
    script = 'exec > log; echo first; "$0" -o /dev/stdout "$1"'
    trace("sh", "-c", script, PROGRAMS.parent / "cuload-trace", PROGRAMS / "linked", cwd=tmp_path)
    first, *rest = (tmp_path / "log").read_text().splitlines()
    assert (first, len(rest), "0 7f3a00000000" in rest) == ("first", 2, True)


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ([], 125, "no program"),
        (["--nonsense", "echo"], 125, "--nonsense"),
        (["-e", "cuMemAloc", "echo"], 125, "no driver function matches 'cuMemAloc'"),
        (["-j", "no/folder", "echo"], 125, "no/folder: No such file"),
        (["-j", "./kept", "echo"], 125, "the same file"),
        (["no-such-program"], 127, "no-such-program: No such file"),
        (["./kept"], 126, "kept: Permission denied"),
    ],
)
def test_mistake_is_named_and_nothing_is_run_or_lost(arguments, status, said, tmp_path):
    (tmp_path / "kept").write_text("earlier")
    done = trace("-o", "kept", *arguments, check=False, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (status, "")
    assert said in done.stderr
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["earlier"]


@pytest.mark.parametrize("name", ["absent", "a:b", "$LIB", "long" * 50])
def test_unusable_temporary_folder_is_named(name, tmp_path):
    if name != "absent":
        (tmp_path / name).mkdir()
    done = trace("true", env={"TMPDIR": tmp_path / name}, check=False)
    assert done.returncode == 125
    assert name in done.stderr


def test_folder_that_others_could_write_to_is_refused(tmp_path):
    home = tmp_path / f"cuload-trace-{os.geteuid()}"
    home.mkdir()
    home.chmod(0o777)
    done = trace("echo", env={"TMPDIR": tmp_path}, check=False)
    assert (done.returncode, done.stdout) == (125, "")
    assert f"{home} is not a private folder" in done.stderr


def test_trace_that_cannot_be_written_is_an_error_after_the_program_has_run():
    done = trace("-o", "/dev/full", PROGRAMS / "linked", check=False)
    assert (done.returncode, done.stdout) == (125, "0 7f3a00000000\n")
    assert "/dev/full: No space left" in done.stderr


def limited(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


def test_file_size_limit_is_the_tracers_failure_and_leaves_no_part_of_a_file(tmp_path):
    small = {"preexec_fn": limited(resource.RLIMIT_FSIZE, 4096), "check": False}
    done = trace("echo", env={"TMPDIR": tmp_path}, **small)
    assert (done.returncode, done.stdout, left_in(tmp_path)) == (125, "", [])
    assert "File too large" in done.stderr

    trace("true", env={"TMPDIR": tmp_path})
    for option in ("--output", "--json"):
        arguments = option, tmp_path / "out", PROGRAMS / "linked", "threads"
        done = trace(*arguments, env={"TMPDIR": tmp_path}, **small)
        assert done.returncode == 125
        assert "out: File too large" in done.stderr


def test_program_that_meets_the_file_size_limit_dies_of_it(tmp_path):
    script = "ulimit -f 0; echo full > file"
    assert trace("sh", "-c", script, cwd=tmp_path, check=False).returncode == -signal.SIGXFSZ


def test_lack_of_memory_is_the_tracers_failure():
    done = trace("echo", preexec_fn=limited(resource.RLIMIT_AS, 16 << 20), check=False)
    assert (done.returncode, done.stdout) == (125, "")
    assert "cannot create shared memory" in done.stderr


def test_help_that_cannot_be_written_is_a_failure():
    assert run("sh", "-c", '"$0" --help > /dev/full', TRACER, check=False).returncode == 125


def test_manual_has_every_option_and_its_commands_run(tmp_path):
    manual = (ROOT / "docs" / "trace.md").read_text()
    assert all(option in manual for option in re.findall(r"--\w+", trace("--help").stdout))
    (tmp_path / "app").symlink_to(PROGRAMS / "linked")
    commands = "".join(fenced("docs/trace.md", "sh"))
    trace("sh", "-ec", f'PATH="{PROGRAMS.parent}:$PATH"\n{commands}', cwd=tmp_path)
    assert json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]
