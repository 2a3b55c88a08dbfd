"""The program behaves as it does untraced, and the trace survives whatever it does."""

import fcntl
import json
import os
import pty
import signal
import subprocess
import termios
import time
from collections import defaultdict

import pytest

from support import run
from tracing import LINE, PROGRAMS, TRACER, calls, finding, python, summary, trace

INIT = "cuInit(Flags=0) = CUDA_SUCCESS"
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def start(*arguments, env=None, **options):
    environment = os.environ | finding() | (env or {})
    return subprocess.Popen([TRACER, *arguments], env=environment, **PIPES | options)


def test_input_output_arguments_and_status_pass_through():
    script = 'cat; printf "[%s]" "$@"; echo oops >&2; exit 3'
    done = trace("sh", "-c", script, "sh", "-o", "", "a b", input="in", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (3, "in[-o][][a b]", "oops\n")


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
    assert calls(done.stderr)[-1].startswith("cuMemAlloc_v2")


def test_call_from_a_signal_handler_does_not_deadlock():
    done = trace("-cl", "-o", "/dev/stdout", PROGRAMS / "linked", "interrupted")
    assert done.stdout.count("] cuMemAlloc_v2(") == summary(done.stdout)["cuMemAlloc_v2"][0]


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


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_signal_to_the_launcher_reaches_the_program(number):
    code = f"""
        signal.signal({number}, lambda *_: os._exit(cuda.cuInit(9)))
        print(flush=True)
        time.sleep(60)
    """
    with start("-c", *python(code)) as tracer:
        tracer.stdout.readline()
        tracer.send_signal(number)
        assert summary(tracer.stderr.read())["cuInit"] == (1, 1, 0)
    assert tracer.returncode == 9


def test_interrupt_from_the_terminal_arrives_once_and_the_summary_follows():
    code = """
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        print(flush=True)
        patience = 60
        while signal.sigtimedwait([signal.SIGINT], patience):
            patience = 0.5
            cuda.cuInit(0)
    """
    master, slave = pty.openpty()
    own_terminal = {"stdin": slave, "start_new_session": True}
    own_terminal["preexec_fn"] = lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    with start("-c", *python(code), **own_terminal) as tracer:
        tracer.stdout.readline()
        os.write(master, b"\x03")
        assert summary(tracer.stderr.read())["cuInit"] == (1, 0, 0)
    os.close(master)
    os.close(slave)


def test_launcher_whose_reader_has_stalled_can_be_stopped(tmp_path):
    program = python("for _ in range(3000): cuda.cuInit(0)\nprint(flush=True)")
    with start(*program, env={"TMPDIR": str(tmp_path)}) as tracer:
        tracer.stdout.read()
        for _ in range(300):
            tracer.terminate()
            time.sleep(0.1)
            if tracer.poll() is not None:
                break
        assert tracer.returncode == -signal.SIGTERM
    assert list(tmp_path.iterdir()) == []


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
