"""What the tests of cuload-trace share."""

import contextlib
import os
import re
import subprocess
import sys
import textwrap
import threading

from support import BUILD, ROOT, lacking, need, run

TRACER = BUILD / "cuload-trace"
PROGRAMS = BUILD / "trace"
DRIVER = PROGRAMS / "driver" / "libcuda.so.1"
RECORDER = BUILD / "fake" / "libcuda.so.1"
TIME_LIMIT = 120
LINE = re.compile(r"\[(\d+(?:/\d+)?)\] (cu\w+\(.*\) = .*) <(\d+(?:\.\d{3})?) µs>")

NO_CALL = "cuload-trace: no call was seen: no traced process loaded a driver\n"
ALLOCATED = "cuMemAlloc_v2(dptr=[0x7f3a00000000], bytesize=4096) = CUDA_SUCCESS"

PRELUDE = """
import os, signal, sys, time
from ctypes import *
cuda = CDLL("libcuda.so.1")

def before_hole(data):
    'The address of `data`, with no memory right behind it.'
    libc = CDLL(None)
    libc.mmap.restype = c_void_p
    page = os.sysconf("SC_PAGESIZE")
    end = libc.mmap(None, c_size_t(2 * page), 3, 0x22, -1, c_size_t(0)) + page
    libc.mprotect(c_void_p(end), c_size_t(page), 0)
    memmove(end - len(data), data, len(data))
    return c_void_p(end - len(data))
"""

GET = """
def get(name, version=12000, flags=0, through=cuda.cuGetProcAddress_v2):
    found = c_void_p()
    through(name.encode(), byref(found), version, c_uint64(flags), None)
    return found.value and CFUNCTYPE(c_int)(found.value)
"""


def python(code):
    """A program that opens the driver itself, as `cuda`."""
    return [sys.executable, "-S", "-c", PRELUDE + textwrap.dedent(code)]


def finding(driver=DRIVER):
    return {"LD_LIBRARY_PATH": str(driver.parent), "CULOAD_DRIVER": ""}


def trace(*arguments, driver=DRIVER, env=None, **options):
    return run(TRACER, *arguments, env=finding(driver) | (env or {}), timeout=TIME_LIMIT, **options)


@contextlib.contextmanager
def start(*arguments, env=None, **options):
    """A running tracer. One that hangs is killed, so that its test fails and the others go on."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | finding() | {name: str(v) for name, v in (env or {}).items()}
    tracer = subprocess.Popen([TRACER, *arguments], env=environment, **pipes | options)
    watchdog = threading.Timer(TIME_LIMIT, tracer.kill)
    watchdog.start()
    try:
        with tracer:
            yield tracer
    finally:
        watchdog.cancel()


def calls(text):
    """The lines of a trace without their threads and times. Any other line is an error."""
    return [LINE.fullmatch(line)[2] for line in text.splitlines()]


def calls_of(code, *options, driver=DRIVER):
    return calls(trace(*options, *python(code), driver=driver).stderr)


def left_in(temporary):
    """What runs have left in the user's folder."""
    return list((temporary / f"cuload-trace-{os.geteuid()}").iterdir())


def doubts(text):
    """The reasons given why calls may be missing."""
    return re.findall(r"(?m)^(?:cuload-trace: c|C)alls may be missing: (.*)$", text)


def compile_c(output, source, *flags):
    run("cc", f"-I{ROOT}/include", "-o", output, "-xc", "-", "-xnone", *flags, input=source)
    return output


def isolated(*namespaces):
    """The words that run a command in new namespaces."""
    command = need("unshare", "install util-linux"), "--map-root-user", "--fork", *namespaces
    if run(*command, "true", check=False).returncode:
        lacking("user namespaces", "allow them")
    return command


def summary(text):
    """Calls, failures and refusals by function."""
    rows = re.findall(r"(?m)^ *(\d+) +(\d+) +(\d+) +[\d.]+ +[\d.]+  (\w+)$", text)
    return {name: tuple(map(int, counts)) for *counts, name in rows}
