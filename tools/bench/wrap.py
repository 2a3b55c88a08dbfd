"""wrap.py TOOLKIT: what it costs to wrap cuBLAS, whose headers and stub are in that folder."""

import ctypes
import re
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from costs import SECTIONS, loaded_bytes
from measure import CC, HERE, row, run

CALLS = HERE / "wrap_calls.c"
SONAME = "libcublas.so.13"


def wrap(*options: str | Path) -> float:
    """The least processor time of three runs of the command."""

    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def once() -> float:
        before = used()
        run(sys.executable, "-m", "cuload_gen", "wrap", *options)
        return used() - before

    return min(once() for _ in range(3))


def copies(whole: Path, count: int) -> str:
    """cuBLAS's prototypes under other names, each with an inline function that a macro makes."""
    lines = [
        "#include <cublas_v2.h>",
        "#include <cublasXt.h>",
        "#define USE(f) static inline int use_##f(void) { return sizeof &f; }",
    ]
    found = re.findall(r"(?m)^typedef (.*)cul_cublas_type_(\w+)(\(.*)$", whole.read_text())
    for copy in range(count):
        lines += [f"{a}{name}_{copy}{b} USE({name}_{copy})" for a, name, b in found]
    return "\n".join(lines)


def generation(work: Path, include: str) -> None:
    row("Wrapping cuBLAS", f"{wrap('cublas', include, '-o', work / 'whole'):.2f} s")
    seconds = []
    for count in (1, 10):
        (work / "many.h").write_text(copies(work / "whole/cuload_cublas.c", count))
        named = ["--name", "many", "--library", "libmany.so", "--header", str(work / "many.h")]
        seconds.append(wrap(*named, include, "-o", work))
    row(
        "Wrapping ten times the functions", f"{seconds[1]:.2f} s", f"{seconds[1] / seconds[0]:.1f}x"
    )


def calls(work: Path, include: str) -> None:
    """The two routes take turns, and a ratio is the median of those within a turn."""
    shared = [*CC, "-O2", "-falign-loops=64", "-fPIC", "-shared", include, str(CALLS)]
    run(*shared, "-DLIBRARY", f"-Wl,-soname,{SONAME}", "-o", work / SONAME)
    run(*shared, work / SONAME, "-o", work / "linked.so")
    run(*shared, work / "cut/cuload_cublas.c", "-ldl", "-o", work / "wrapped.so")
    _, *routes = [ctypes.CDLL(str(work / name)) for name in (SONAME, "linked.so", "wrapped.so")]

    def nanoseconds(route: ctypes.CDLL, loop: str, count: int = 100_000) -> float:
        function, start = getattr(route, loop), time.perf_counter_ns()
        if function(count):
            sys.exit(f"{loop} fails")
        return (time.perf_counter_ns() - start) / count

    for loop in ("two_arguments", "fourteen_arguments"):
        turns = [[nanoseconds(route, loop) for route in routes] for _ in range(1001)]
        taken = statistics.median(wrapped for _, wrapped in turns)
        ratio = statistics.median(wrapped / linked for linked, wrapped in turns)
        row(f"A call with {loop.replace('_', ' ')}", f"{taken:.2f} ns", f"{ratio:.3f}x linking")


def sizes(work: Path, include: str, stub: Path) -> None:
    def size(*flags: str | Path) -> int:
        run(*CC, "-O2", include, "-DTEN_CALLS", CALLS, *flags, "-o", work / "program")
        return loaded_bytes(work / "program")

    linked = size(stub)
    routes = {
        "--gc-sections": size(work / "whole/cuload_cublas.c", *SECTIONS, "-ldl"),
        "a cut-down pair": size(work / "cut/cuload_cublas.c", "-ldl"),
    }
    for route, total in routes.items():
        row(f"Bytes added to ten calls, by {route}", f"{total - linked:,}")


def main(toolkit: str) -> None:
    include = f"-I{toolkit}/include"
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        generation(work, include)
        wrap("cublas", include, "--used-by", CALLS, "-o", work / "cut")
        calls(work, include)
        sizes(work, include, Path(toolkit, "lib/stubs/libcublas.so"))


if __name__ == "__main__":
    main(*sys.argv[1:])
