"""What a pair costs besides its calls: costs.py NAME SHARED_LIBRARY FIRST_CALL_PROGRAM..."""

import statistics
import sys
import tempfile
from pathlib import Path

from measure import CC, HERE, best_seconds, cut_down, row, run

from cuload_gen import project

SECTIONS = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]


def loaded_bytes(path: Path) -> int:
    """Code, constants, unwind tables, relocations and data, zero-filled data included."""
    return int(run("size", path).splitlines()[1].split()[3])


def first_call(state: str, programs: list[Path]) -> None:
    turns = [[float(run(program)) for program in programs] for _ in range(200)]
    medians = [statistics.median(times) for times in zip(*turns, strict=True)]
    for program, median in zip(programs, medians, strict=True):
        ratio = f"{median / medians[0]:.2f}x"
        row(f"Time to a first call, {state}: {program.name}", f"{median / 1000:.1f} us", ratio)


def sizes(work: Path, name: str, shared: str) -> None:
    """The baseline links a shared library, and any with the same functions will do."""
    stem = project.library(name).stem
    program = [*CC, "-O2", str(HERE / name / "ten_calls.c"), "-o", str(work / "program")]
    cut_down(name, work)
    routes: dict[str, list[str | Path]] = {
        "direct": ["-Iinclude", f"-D{stem.upper()}_API=", shared],
        "--gc-sections": ["-Iinclude", f"src/{stem}.c", *SECTIONS, "-ldl"],
        "a cut-down pair": [f"-I{work}", work / f"{stem}.c", "-ldl"],
    }
    size = {}
    for route, flags in routes.items():
        run(*program, *flags)
        size[route] = loaded_bytes(work / "program")
    for route in list(routes)[1:]:
        row(f"Bytes added to ten calls, by {route}", f"{size[route] - size['direct']:,}")

    whole = work / "whole.o"
    (seconds,) = best_seconds(
        3, lambda: run(*CC, "-O2", "-Iinclude", "-c", f"src/{stem}.c", "-o", whole)
    )
    row("The whole loader at -O2: bytes", f"{loaded_bytes(whole):,}")
    row("The whole loader at -O2: time to compile", f"{seconds:.2f} s")


def main(name: str, shared: str, *first_call_programs: str) -> None:
    programs = [Path(program) for program in first_call_programs]
    for state in ("unmapped", "mapped"):
        first_call(state, [program for program in programs if program.parent.name == state])
    with tempfile.TemporaryDirectory() as folder:
        sizes(Path(folder), name, shared)


if __name__ == "__main__":
    main(*sys.argv[1:])
