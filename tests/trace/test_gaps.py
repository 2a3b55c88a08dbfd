"""A trace that may lack calls says so, and a whole one does not."""

import os
import shutil
import sys

import pytest

from support import ROOT, lacking
from tracing import DRIVER, PROGRAMS, compile_c, doubts, isolated, python, summary, trace

LINKED = PROGRAMS / "linked"
EXEC = """
import shlex
libc = CDLL(None)
path, command = sys.argv[1].encode(), shlex.quote(sys.argv[1]).encode()
if sys.argv[2] == "cleared":
    libc.clearenv()
argv, envp = (c_char_p * 2)(path), c_void_p.in_dll(libc, "environ")
descriptor = lambda: os.open(path, os.O_RDONLY) if os.path.exists(path) else 99
"""
WAYS_TO_START = [
    "libc.execl(path, path, None)",
    "libc.execle(path, path, None, envp)",
    "libc.execlp(path, path, None)",
    "libc.execv(path, argv)",
    "libc.execve(path, argv, envp)",
    "libc.execveat(-100, path, argv, envp, 0)",
    "libc.execvp(path, argv)",
    "libc.execvpe(path, argv, envp)",
    "libc.fexecve(descriptor(), argv, envp or (c_char_p * 1)())",
    "libc.posix_spawn(None, path, None, None, argv, envp) or os.wait()",
    "libc.posix_spawnp(None, path, None, None, argv, envp) or os.wait()",
    "libc.system(command)",
    "libc.popen(b'exec >&2; ' + command, b'w'), os.wait()",
]


def untraced(said):
    return [doubt.partition(" ran untraced")[0] for doubt in doubts(said)]


@pytest.mark.parametrize("way", WAYS_TO_START)
def test_child_is_traced_or_else_named_however_it_is_started(way):
    kept = trace("-c", *python(EXEC + way), LINKED, "kept")
    assert (summary(kept.stderr)["total"], doubts(kept.stderr)) == ((1, 0, 0), [])

    cleared = trace("-c", *python(EXEC + way), LINKED, "cleared")
    assert "0 7f3a00000000" in cleared.stdout + cleared.stderr
    assert len(untraced(cleared.stderr)) == 1

    assert doubts(trace("-c", *python(EXEC + way), "/absent", "kept").stderr) == []


def test_lists_of_arguments_arrive_whole():
    code = "CDLL(None).execlp(b'printf', b'printf', b'[%s]', *[b'a', b''] * 9, None)"
    assert trace(*python(code)).stdout == "[a][]" * 9


def test_oldest_driver_of_a_partial_trace_is_not_given_as_that_of_the_run(tmp_path):
    trace("-c", "-o", tmp_path / "out", "sh", "-c", '"$0"; env -i "$0"; env -i "$0"', LINKED)
    said = (tmp_path / "out").read_text()
    assert untraced(said) == ["linked"]
    assert said.endswith("Oldest driver for the calls seen: CUDA 3.2, for cuMemAlloc_v2\n")


@pytest.mark.parametrize("options", [[], ["--failed"], ["-o", os.devnull], ["-j", os.devnull]])
def test_without_a_summary_the_warning_is_on_standard_error(options):
    said = trace(*options, "sh", "-c", '"$0"; env -u LD_AUDIT "$0"', LINKED).stderr
    assert "cuload-trace: calls may be missing: linked ran untraced" in said


def test_static_program_is_named_and_its_children_are_traced(tmp_path):
    source = "#include <unistd.h>\nint main(int n, char **v) { return execv(v[1], v + 1); }"
    said = trace("-c", compile_c(tmp_path / "fixed", source, "-static"), LINKED).stderr
    assert (untraced(said), summary(said)["total"]) == (["fixed"], (1, 0, 0))


def test_program_that_changes_its_identity_is_named(tmp_path):
    program = shutil.copy(shutil.which("id"), tmp_path / "other")
    try:
        os.chown(program, 65534, -1)
    except OSError:
        lacking("the right to give a file away", "run as root")
    program.chmod(0o4755)
    done = trace("-c", program, "-u")
    if done.stdout != "65534\n":
        lacking("set-user-ID programs in the temporary folder", "mount it without nosuid")
    assert untraced(done.stderr) == ["other"]


def test_program_in_another_ipc_namespace_is_named():
    assert untraced(trace("-c", *isolated("--ipc"), LINKED).stderr) == ["linked"]


def test_process_that_outlives_the_program_is_mentioned():
    code = (
        "parent, _ = os.pipe(); cuda.cuInit(0)\nif not os.fork(): os.close(_); os.read(parent, 1)"
    )
    assert doubts(trace("-c", *python(code + "; os._exit(0)")).stderr) == []
    assert doubts(trace("-c", *python(code + "; time.sleep(1)")).stderr) == [
        "some processes were still running when the program ended"
    ]


def test_driver_newer_than_the_tracer_is_mentioned(tmp_path):
    source = (ROOT / "tests" / "trace" / "driver.c").read_text().replace("12040", "99010")
    driver = compile_c(tmp_path / DRIVER.name, source, "-shared", "-fPIC")
    [doubt] = doubts(trace("-c", LINKED, driver=driver).stderr)
    assert doubt.startswith("the driver is CUDA 99.1,")
    assert doubts(trace("-c", "--pretend", "12.2", LINKED, driver=driver).stderr) == []


def test_scripts_and_many_children_at_once_raise_no_doubt(tmp_path):
    for name, first_line in [("marked", "#!/bin/sh"), ("bare", "")]:
        (tmp_path / name).write_text(f'{first_line}\nfor _ in $(seq 20); do "$1" & done; wait\n')
        (tmp_path / name).chmod(0o755)
        said = trace("-c", tmp_path / name, LINKED).stderr
        assert (summary(said)["total"], doubts(said)) == ((20, 0, 0), [])


def test_long_list_is_cut_short_and_names_stay_on_their_lines(tmp_path):
    code = """
import os, subprocess
for n in range(20):
    os.symlink("/bin/true", name := f"./odd\\n{n}")
    subprocess.run([name], env={})
"""
    said = trace("-c", sys.executable, "-c", code, cwd=tmp_path).stderr
    assert untraced(said) == [*(f"odd?{n}" for n in range(16)), "more than can be listed"]
