"""The program behaves as it does untraced, and the trace survives whatever it does."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from collections import defaultdict

import pytest

from support import run
from tracing import (
    LINE,
    NO_CALL,
    PROGRAMS,
    TRACER,
    calls,
    compile_c,
    doubts,
    finding,
    isolated,
    python,
    start,
    summary,
    trace,
)

INIT = "cuInit(Flags=0) = CUDA_SUCCESS"


def test_input_output_arguments_and_status_pass_through():
    script = 'cat; printf "[%s]" "$@"; echo oops >&2; exit 3'
    done = trace("sh", "-c", script, "sh", "-o", "", "a b", input="in", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (3, "in[-o][][a b]", "oops\n" + NO_CALL)


def test_program_inherits_the_same_descriptors_and_signal_state(tmp_path):
    def unusual():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.close(0)

    for program in (["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]):
        traced = trace("-o", tmp_path / "a", "-j", tmp_path / "b", *program, preexec_fn=unusual)
        assert traced.stdout == run(*program, preexec_fn=unusual).stdout


def test_errno_is_the_drivers_or_untouched():
    assert trace("-cl", PROGRAMS / "linked", "errno").stdout == "1 1\n"


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("os._exit(7)", 7),
        ("string_at(8)", -signal.SIGSEGV),
        ("os.kill(os.getpid(), 9)", -signal.SIGKILL),
        ("os.execvp('false', ['false'])", 1),
    ],
)
def test_sudden_end_loses_nothing(ending, status, tmp_path):
    program = python(f"for _ in range(1000): cuda.cuInit(0)\n{ending}")
    done = trace("-cl", "-j", "json", *program, check=False, cwd=tmp_path)
    assert done.returncode == status
    assert done.stderr.count(INIT) == 1000
    assert summary(done.stderr)["cuInit"] == (1000, 0, 0)
    assert len(json.loads((tmp_path / "json").read_text())["traceEvents"]) == 1000


def test_call_that_the_program_died_in_is_named():
    code = """
        print(os.getpid(), flush=True)
        crash = CFUNCTYPE(None)(lambda: (cuda.cuInit(0), string_at(8)))
        cuda.cuLaunchHostFunc(None, crash, None)
    """
    done = trace("--failed", *python(code), check=False)
    assert done.returncode == -signal.SIGSEGV
    assert done.stderr == f"[{done.stdout.strip()}] cuLaunchHostFunc(...) had not returned\n"


def test_crash_is_no_success_for_the_first_process_of_a_container(tmp_path):
    environment = finding() | {"TMPDIR": tmp_path}
    done = run(*isolated("--pid"), TRACER, *python("string_at(8)"), env=environment, check=False)
    assert done.returncode == 128 + signal.SIGSEGV


def test_shared_memory_of_another_namespace_is_left_alone(tmp_path):
    """The first segment of each new namespace has the same id."""
    code = """
from ctypes import *
libc = CDLL(None)
libc.shmat.restype = c_void_p
own = libc.shmat(libc.shmget(0, c_size_t(4096), 0o600), None, 0)
print(CDLL("libcuda.so.1").cuInit(0), any(string_at(own, 4096)))
"""
    apart, environment = isolated("--ipc"), finding() | {"TMPDIR": tmp_path}
    assert (
        run(*apart, TRACER, *apart, sys.executable, "-c", code, env=environment).stdout
        == "0 False\n"
    )


def test_lines_of_threads_and_forked_children_are_whole_and_in_order():
    by_thread = defaultdict(list)
    for line in trace(PROGRAMS / "linked", "threads").stderr.splitlines():
        thread, call, _ = LINE.fullmatch(line).groups()
        by_thread[thread].append(call)
    counted = [
        f"cuMemAlloc_v2(dptr=[0x7f3a00000000], bytesize={size}) = CUDA_SUCCESS"
        for size in range(5000)
    ]
    assert sorted(by_thread.values()) == [[INIT]] * 2 + [counted] * 16
    assert len({thread.partition("/")[0] for thread in by_thread}) == 2


def test_children_that_are_killed_in_a_call_do_not_stop_the_trace():
    done = trace(PROGRAMS / "linked", "kill")
    finished = re.sub(r"\[\d+\] cuInit\(\.\.\.\) had not returned\n", "", done.stderr)
    assert calls(finished)[-1].startswith("cuMemAlloc_v2")


def test_children_that_are_stopped_in_a_call_do_not_hold_up_their_parent():
    done = trace(PROGRAMS / "linked", "stop")
    assert (done.stdout, done.stderr.count("Flags=1")) == ("0 7f3a00000000\n", 200)


def test_calls_that_take_turns_in_two_processes_stay_in_order():
    """A third process keeps the queue busy, so that they use more than one of its lanes."""
    code = """
        busy = os.fork()
        while not busy:
            cuda.cuStreamQuery(None)
        there, back = os.pipe(), os.pipe()
        child = os.fork()
        mine, theirs = (there, back) if child else (back, there)
        for turn in range(0 if child else 1, 2000, 2):
            if turn:
                os.read(mine[0], 1)
            cuda.cuInit(10000 + turn)
            os.write(theirs[1], b".")
        if child:
            os.waitpid(child, 0), os.kill(busy, 9), os.wait()
    """
    said = trace("-o", "/dev/stdout", *python(code)).stdout
    assert re.findall(r"Flags=(\d+)", said) == [str(10000 + turn) for turn in range(2000)]


def test_calls_from_a_signal_handler_have_their_lines():
    done = trace("-cl", "-o", "/dev/stdout", PROGRAMS / "linked", "interrupted")
    assert done.stdout.count("] cu") == summary(done.stdout)["total"][0] > 100_000


def test_child_is_traced_and_its_captured_errors_stay_its_own():
    done = trace("sh", "-c", 'echo "<$("$0" 2>&1)>"', PROGRAMS / "linked")
    assert (done.stdout, len(calls(done.stderr))) == ("<0 7f3a00000000>\n", 1)


def test_program_may_close_and_reuse_every_descriptor(tmp_path):
    code = """
        os.closerange(0, 1024)
        for _ in range(20):
            os.open("own", os.O_WRONLY | os.O_CREAT)
        cuda.cuInit(0)
    """
    assert calls(trace(*python(code), cwd=tmp_path).stderr) == [INIT]
    assert (tmp_path / "own").read_text() == ""


def test_reader_sees_the_end_when_the_program_closes_its_output():
    with start("sh", "-c", "exec >&-; read line", stdin=subprocess.PIPE) as tracer:
        assert tracer.stdout.read() == ""
        assert tracer.poll() is None


def test_failed_call_is_shown_before_the_programs_complaint():
    code = "for _ in range(50): cuda.cuInit(0); cuda.cuInit(1); os.write(2, b'failed\\n')"
    assert trace(*python(code)).stderr.splitlines()[2::3] == ["failed"] * 50


def test_on_a_terminal_every_line_keeps_its_place():
    master, slave = pty.openpty()
    code = "for _ in range(20): cuda.cuInit(0); os.write(2, b'next\\n')"
    with start(*python(code), stderr=slave), os.fdopen(master) as screen:
        lines = [screen.readline() for _ in range(40)]
    os.close(slave)
    assert lines[1::2] == ["next\n"] * 20


@pytest.mark.parametrize("killed", [False, True])
def test_descendant_that_outlives_the_launcher_runs_on(killed, tmp_path):
    code = """
        if os.fork():
            print(flush=True)
            os._exit(time.sleep(60) if sys.argv[1] == "True" else 0)
        sys.stdin.read()
        print(sum(cuda.cuInit(1) for _ in range(50000)))
    """
    options = {"stdin": subprocess.PIPE, "env": {"TMPDIR": str(tmp_path)}}
    with start(*python(code), str(killed), **options) as tracer:
        tracer.stdout.readline()
        if killed:
            tracer.kill()
        tracer.wait()
        tracer.stdin.close()
        assert tracer.stdout.read() == "50000\n"


def test_daemon_starts_programs_undisturbed_after_the_trace_has_ended(tmp_path):
    script = 'exec 3<&0; (read _ <&3; exec "$0" 2>&1) &'
    program = with_thread_locals(tmp_path, 100_000)
    with start("sh", "-c", script, program, stdin=subprocess.PIPE) as tracer:
        tracer.wait()
        tracer.stdin.close()
        assert tracer.stdout.read() == f"app [{program}]\n"


def with_thread_locals(folder, size):
    """A program that prints its name and arguments. Its library has that much static TLS."""
    library = f"__thread char room[{size}]; char *get(void) {{ return room; }}"
    compile_c(folder / "lib.so", library, "-shared", "-fPIC", "-ftls-model=initial-exec")
    source = r"""
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/prctl.h>
        char *get(void);
        int main(int argc, char **argv) {
            prctl(PR_GET_NAME, get());
            printf("%s", get());
            while (*argv) printf(" [%s]", *argv++);
            puts("");
            fflush(stdout);
            return getenv("THEN") ? system(getenv("THEN")) : 0;
        }
    """
    return compile_c(folder / "app", source, folder / "lib.so")


@pytest.mark.parametrize("size", [100, 3000, 800_000])
@pytest.mark.parametrize("tracers", [[], [TRACER, "-c"]])
def test_program_starts_whatever_static_tls_its_libraries_need(size, tracers, tmp_path):
    """Under a bare LD_AUDIT, the larger two do not. Theirs are jemalloc's and libtsan's sizes."""
    app, script = with_thread_locals(tmp_path, size), tmp_path / "script"
    script.write_text(f"#!{app} option\n")
    script.chmod(0o755)
    command = "sh", "-c", '"$0" "" "$0"; "$1" "$1"', app, script
    done = trace(*tracers, *command)
    assert (done.stdout, doubts(done.stderr)) == (run(*command).stdout, [])


@pytest.mark.parametrize(
    "command",
    [
        './ld.so ./app "" "a b"',
        './ld.so --library-path "" ./app $(seq 5000)',
        "exec -a other ./ld.so ./app",
        "./script argument",
    ],
)
@pytest.mark.parametrize("size", [100, 200_000])
def test_program_starts_through_the_linker_whatever_static_tls_it_needs(command, size, tmp_path):
    with_thread_locals(tmp_path, size)
    linker = re.search(r"interpreter: (.*)\]", run("readelf", "-l", tmp_path / "app").stdout)[1]
    (tmp_path / "ld.so").symlink_to(linker)
    (tmp_path / "script").write_text("#!./ld.so ./app\n")
    (tmp_path / "script").chmod(0o755)
    untraced = run("bash", "-c", command, cwd=tmp_path)
    done = trace("bash", "-c", command, cwd=tmp_path)
    assert (done.stdout, doubts(done.stderr)) == (untraced.stdout, [])


def test_room_for_large_static_tls_is_not_passed_on_to_children(tmp_path):
    env = {"THEN": "echo $GLIBC_TUNABLES", "GLIBC_TUNABLES": "glibc.malloc.arena_max=1"}
    ordinary = trace("sh", "-c", env["THEN"], env=env).stdout
    assert ordinary.startswith("glibc.malloc.arena_max=1:")
    assert trace(with_thread_locals(tmp_path, 800_000), env=env).stdout.endswith("\n" + ordinary)


def test_library_does_without_gettid_which_glibc_lacks_before_2_30():
    assert "gettid" not in run("nm", "-D", "--undefined-only", PROGRAMS / "library.so").stdout


def test_reader_that_leaves_early_does_not_harm_the_program():
    with start(*python("print(sum(cuda.cuInit(1) for _ in range(5000)))")) as tracer:
        tracer.stderr.close()
        assert (tracer.stdout.read(), tracer.wait()) == ("5000\n", 0)


def test_memory_stays_flat_over_ten_million_calls():
    def peaks(count):
        everything = "-cl", "-o", os.devnull, "-j", os.devnull
        said = trace(*everything, PROGRAMS / "calls", count).stdout
        return sum(int(line.split()[1]) for line in said.splitlines()[-2:])

    assert peaks(10_000_000) < peaks(100_000) + 1024
