"""To whoever signals them, and to their terminal, the launcher and the program are one process."""

import contextlib
import fcntl
import os
import pty
import select
import shlex
import signal
import subprocess
import termios
import time

import pytest

from support import need, run
from tracing import TRACER, calls, finding, python, start, summary


@pytest.mark.parametrize(
    "name", ["TERM", "INT", "USR1", "XCPU", "PROF", "PIPE", "SEGV", "URG", "TSTP", "CONT", "RTMIN"]
)
def test_signal_to_the_launcher_reaches_the_program(name):
    code = f"""
        signal.signal(signal.SIG{name}, lambda *_: os._exit(cuda.cuInit(9)))
        print(flush=True)
        for _ in range(200):
            time.sleep(0.1)
    """
    with start("-c", *python(code), process_group=0) as tracer:
        tracer.stdout.readline()
        tracer.send_signal(signal.Signals[f"SIG{name}"])
        assert summary(tracer.stderr.read())["cuInit"] == (1, 1, 0)
    assert tracer.returncode == 9


def counting(name, first=""):
    """A program that prints a line for each such signal, and ends when they have stopped coming."""
    return python(f"""
        {first}
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIG{name}])
        cuda.cuInit(0)
        time.sleep(0.1)
        print(flush=True)
        patience = 20
        while signal.sigtimedwait([signal.SIG{name}], patience):
            patience = 0.5
            print("signal", flush=True)
    """)


@pytest.mark.parametrize(
    ("name", "first"), [("TERM", ""), ("CONT", ""), ("RTMIN", ""), ("TERM", "os.setpgrp()")]
)
def test_signal_to_the_group_arrives_once_and_hides_no_later_one(name, first):
    with start(*counting(name, first), process_group=0) as tracer:
        tracer.stdout.readline()
        for send in (os.killpg, os.kill, os.killpg, os.killpg, os.kill):
            send(tracer.pid, signal.Signals[f"SIG{name}"])
            assert tracer.stdout.readline() == "signal\n"
            time.sleep(0.1)
        assert (tracer.stdout.read(), tracer.wait()) == ("", 0)


@pytest.mark.parametrize("first", ["", "os.setpgrp()"])
def test_signal_from_timeout_arrives_once(first):
    """timeout signals its child and then its group, when its alarm goes off."""
    command = "timeout", "60", TRACER, "-Z", *counting("TERM", first)
    options = {"env": os.environ | finding(), "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as timeout:
        timeout.stdout.readline()
        timeout.send_signal(signal.SIGALRM)
        assert (timeout.stdout.read(), timeout.wait()) == ("signal\n", 124)


def test_signals_still_arrive_if_the_group_was_stopped_and_only_the_launcher_continued():
    with start(*counting("TERM"), process_group=0) as tracer:
        tracer.stdout.readline()
        os.killpg(tracer.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)
        tracer.send_signal(signal.SIGCONT)
        tracer.terminate()
        assert (tracer.stdout.read(), tracer.wait()) == ("signal\n", 0)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_program_that_ends_when_asked_to_stop_ends_the_launcher(send):
    code = """
        signal.signal(signal.SIGTSTP, lambda *_: os._exit(9))
        if os.fork() == 0:  # The launcher waits a moment for this helper.
            os.setsid()
            time.sleep(0.1)
            print(flush=True)
            time.sleep(2)
            os._exit(0)
        time.sleep(20)
    """
    with start(*python(code), process_group=0) as tracer:
        tracer.stdout.readline()
        send(tracer.pid, signal.SIGTSTP)
        assert tracer.wait() == 9


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_stop_that_is_cancelled_at_once_stops_nothing(send):
    """With its witness stopped, the launcher takes a second over the first signal."""
    pkill = need("pkill", "apt install procps")
    with start(*counting("TERM"), process_group=0) as tracer:
        tracer.stdout.readline()
        run(pkill, "-STOP", f"--parent={tracer.pid}", "signal-witness")
        send(tracer.pid, signal.SIGTSTP)
        time.sleep(0.1)
        send(tracer.pid, signal.SIGCONT)
        time.sleep(0.2)
        tracer.terminate()
        assert (tracer.wait(), tracer.stdout.read()) == (0, "signal\n")


@pytest.mark.parametrize("ending", ["", "signal.sigwait([signal.SIGTSTP]); time.sleep(0.2)"])
def test_launcher_that_its_reader_holds_up_stops_without_the_program(ending):
    code = f"""
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
        for _ in range(3000):
            cuda.cuInit(0)
        os.close(1)
        {ending}
    """
    with start(*python(code), process_group=0) as tracer:
        tracer.stdout.read()
        time.sleep(0.2)
        os.killpg(tracer.pid, signal.SIGTSTP)
        change = os.waitid(os.P_PID, tracer.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert change.si_status == signal.SIGTSTP
        os.killpg(tracer.pid, signal.SIGCONT)
        assert (len(calls(tracer.stderr.read())), tracer.wait()) == (3000, 0)


def test_stop_that_the_program_declined_does_not_strike_at_its_end():
    code = """
        signal.signal(signal.SIGTSTP, signal.SIG_IGN)
        print(flush=True)
        time.sleep(4)
        for _ in range(3000):
            cuda.cuInit(0)
    """
    with start(*python(code), process_group=0) as tracer:
        tracer.stdout.readline()
        tracer.send_signal(signal.SIGTSTP)
        tracer.stdout.read()
        time.sleep(3)
        assert (len(calls(tracer.stderr.read())), tracer.wait()) == (3000, 0)


@pytest.mark.parametrize("how", [[], ["--full"]])
def test_only_the_launcher_goes_by_its_name_and_it_leaves_no_process(how):
    need("pgrep", "apt install procps")
    with start(*counting("TERM"), process_group=0) as tracer:
        tracer.stdout.readline()
        pgrep = "pgrep", f"--pgroup={tracer.pid}"
        assert run(*pgrep, *how, TRACER.name).stdout == f"{tracer.pid}\n"
        tracer.terminate()
        tracer.wait()
    assert run(*pgrep, check=False).stdout == ""


@contextlib.contextmanager
def shell():
    """An interactive shell. Yields a function that types, and then waits for a text to appear."""
    master, slave = pty.openpty()
    screen = b""

    def converse(keys, expected):
        nonlocal screen
        os.write(master, keys.encode())
        while expected.encode() not in screen:
            assert select.select([master], [], [], 30)[0], screen
            screen += os.read(master, 4096)
        before, _, screen = screen.partition(expected.encode())
        return before.decode()

    with subprocess.Popen(
        ["bash", "--norc", "--noediting", "+o", "history", "-i"],
        env=os.environ | finding() | {"PS1": "ready ", "LC_ALL": "C"},
        **dict.fromkeys(["stdin", "stdout", "stderr"], slave),
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    ):
        try:
            converse("", "ready ")
            yield converse
        finally:
            os.close(master)
            os.close(slave)


def traced(code, folder, *options):
    """The shell's command that traces it."""
    *interpreter, _, source = python(code)
    (folder / "app.py").write_text(source)
    return shlex.join([str(TRACER), *options, *interpreter, str(folder / "app.py")])


@pytest.mark.parametrize("first", ["", "os.setpgrp()"])
def test_interrupt_from_the_terminal_arrives_once_and_the_summary_follows(first, tmp_path):
    code = f"""
        {first}
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        print("running")
        patience = 20
        while signal.sigtimedwait([signal.SIGINT], patience):
            patience = 0.5
            cuda.cuInit(0)
    """
    with shell() as converse:
        converse(traced(code, tmp_path, "-c") + "\n", "running")
        assert summary(converse("\x03", "ready ").replace("\r", ""))["cuInit"] == (1, 0, 0)


@pytest.mark.parametrize("first", ["", "os.setpgrp()"])
def test_job_stops_once_the_program_has_and_continues_with_it(first, tmp_path):
    code = f"""
        {first}
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
        print("running")
        signal.sigtimedwait([signal.SIGTSTP], 20)
        time.sleep(0.3)
        print("tidied")
        os.kill(os.getpid(), signal.SIGSTOP)
        print("continued")
    """
    with shell() as converse:
        converse(traced(code, tmp_path, "-c") + "\n", "running")
        assert "tidied" in converse("\x1a", "Stopped")
        converse("fg\n", "continued")


def test_program_that_is_stopped_and_continued_on_its_own_leaves_the_launcher_running():
    code = "print(os.getpid(), flush=True); os.kill(os.getpid(), signal.SIGSTOP); cuda.cuInit(0)"
    with start(*python(code), process_group=0) as tracer:
        program = int(tracer.stdout.readline())
        for _ in range(100):
            time.sleep(0.2)
            if tracer.poll() is not None:
                break
            with contextlib.suppress(ProcessLookupError):
                os.kill(program, signal.SIGCONT)
        assert (tracer.poll(), len(calls(tracer.stderr.read()))) == (0, 1)


@pytest.mark.parametrize("ending", ["", "os.close(1); time.sleep(60)"])
def test_one_signal_ends_a_launcher_whose_reader_has_stalled(ending):
    program = python(f"for _ in range(3000): cuda.cuInit(0)\n{ending}")
    with start(*program) as tracer:
        tracer.stdout.read()
        tracer.terminate()
        assert tracer.wait(30) == -signal.SIGTERM


def test_pager_gets_every_line_of_an_interrupted_program(tmp_path):
    code = "for _ in range(3000): cuda.cuInit(0)\nos.write(0, b'running'); time.sleep(20)"
    pager = "2>&1 | (trap '' INT; read _ </dev/tty; sleep 3; echo lines $(grep -c '] cuInit'))"
    with shell() as converse:
        converse(f"{traced(code, tmp_path)} {pager}\n", "running")
        converse("\x03", "^C")
        converse("\n", "lines 3000")


def test_slow_reader_gets_every_line_of_a_program_that_signalled_its_own_group():
    code = """
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        for _ in range(3000):
            cuda.cuInit(0)
        os.killpg(0, signal.SIGTERM)
    """
    with start(*python(code), process_group=0) as tracer:
        tracer.stdout.read()
        time.sleep(3)
        assert (len(calls(tracer.stderr.read())), tracer.wait()) == (3000, 0)
