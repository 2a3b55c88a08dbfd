"""What cuload costs besides its calls: start-up, bytes, and the time to compile and generate."""

import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from cuload_gen import project, rules, spec
from cuload_gen.emit import compat, header, loader
from cuload_gen.model import release_name

SPEC, RULES = project.SPECS / "cuda.json", project.SPECS / "rules.toml"
HERE = Path(__file__).parent
CC = shlex.split(os.environ.get("CC", "cc"))
SECTIONS = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def row(measure: str, value: str, ratio: str = "") -> None:
    print(f"{measure:<52} {value:>12}  {ratio}".rstrip(), flush=True)


def best_seconds(repeats: int, *actions: Callable[[], object]) -> list[float]:
    """The shortest time of each, taking turns."""
    best = [float("inf")] * len(actions)
    for _ in range(repeats):
        for index, action in enumerate(actions):
            start = time.perf_counter()
            action()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def loaded_bytes(path: Path) -> int:
    """Code, constants, unwind tables, relocations and data, zero-filled data included."""
    return int(run("size", path).splitlines()[1].split()[3])


def first_call(programs: list[Path]) -> None:
    turns = [[float(run(program)) for program in programs] for _ in range(200)]
    medians = [statistics.median(times) for times in zip(*turns, strict=True)]
    for program, median in zip(programs, medians, strict=True):
        ratio = f"{median / medians[0]:.2f}x"
        row(f"Time to a first call: {program.name}", f"{median / 1000:.1f} us", ratio)


def sizes(work: Path, driver: Path) -> None:
    program = [*CC, "-O2", str(HERE / "ten_calls.c"), "-o", str(work / "program")]
    routes: dict[str, list[str | Path]] = {
        "direct": ["-Iinclude", "-DCULOAD_API=", driver],
        "--gc-sections": ["-Iinclude", "src/cuload.c", *SECTIONS, "-ldl"],
        "a cut-down pair": [f"-I{work}", work / "cuload.c", "-ldl"],
    }
    size = {}
    for route, flags in routes.items():
        run(*program, *flags)
        size[route] = loaded_bytes(work / "program")
    for route in list(routes)[1:]:
        row(f"Bytes added to ten calls, by {route}", f"{size[route] - size['direct']:,}")

    whole = work / "whole.o"
    (seconds,) = best_seconds(
        3, lambda: run(*CC, "-O2", "-Iinclude", "-c", "src/cuload.c", "-o", whole)
    )
    row("The whole loader at -O2: bytes", f"{loaded_bytes(whole):,}")
    row("The whole loader at -O2: time to compile", f"{seconds:.2f} s")


def inclusion(work: Path, toolkit: Path) -> None:
    headers = {
        f"cuda.h {toolkit.name}": toolkit / "cuda.h",
        "cuload.h": Path("include/cuload.h"),
        "a cut-down cuload.h": work / "cuload.h",
    }

    def include(path: Path | str) -> Callable[[], object]:
        return lambda: run(*CC, "-fsyntax-only", "-include", path, "-xc", os.devnull)

    empty, *seconds = best_seconds(40, include(os.devnull), *map(include, headers.values()))
    for name, taken in zip(headers, seconds, strict=True):
        ratio = f"{(taken - empty) / (seconds[0] - empty):.2f}x"
        row(
            f"Including {name}, less an empty file's time",
            f"{(taken - empty) * 1000:.1f} ms",
            ratio,
        )


def tenfold_spec() -> str:
    """Each function and its names ten times, with the copies told apart by a later ABI number."""
    facts = json.loads(SPEC.read_text())
    for section in ("functions", "names", "pointer_aliases"):
        text = json.dumps(facts[section])
        for copy in range(1, 10):
            renamed = re.sub(r'("(?:PFN_)?cu[A-Z][^_"]*)', rf"\1_v{copy}00", text)
            facts[section] |= {
                key: entry | ({"name": entry["name"].split("_")[0]} if "name" in entry else {})
                for key, entry in json.loads(renamed).items()
                if "ProcAddress" not in key
            }
    return json.dumps(facts)


def generation(work: Path) -> None:
    def generate(path: Path) -> Callable[[], object]:
        def emit_all() -> object:
            api = rules.apply(spec.load(path, project.library()), RULES)
            return [emitter.emit(api) for emitter in (header, loader, compat)]

        return emit_all

    emitters = sorted(path.stem for path in Path(header.__file__).parent.glob("[a-z]*"))
    command = [sys.executable, "-m", "cuload_gen.build", str(work / "all")]
    pair, everything = best_seconds(
        3, lambda: run(*command, "header", "loader", "compat"), lambda: run(*command, *emitters)
    )
    row("Generating the pair, as a command", f"{pair:.2f} s")
    row("Generating every output, bindings and tracer too", f"{everything:.2f} s")
    (work / "tenfold.json").write_text(tenfold_spec())
    once, tenfold = best_seconds(3, generate(SPEC), generate(work / "tenfold.json"))
    row(
        "Generating the pair from ten times the functions",
        f"{tenfold:.2f} s",
        f"{tenfold / once:.1f}x",
    )


def main(driver: str, toolkits: str, *first_call_programs: str) -> None:
    newest = project.load().toolkits[-1]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        cut = ["generate", "-o", folder, "--used-by", str(HERE / "ten_calls.c")]
        run(sys.executable, "-m", "cuload_gen", *cut)
        first_call([Path(program) for program in first_call_programs])
        sizes(work, Path(driver))
        inclusion(work, Path(toolkits, release_name(newest)))
        generation(work)


if __name__ == "__main__":
    main(*sys.argv[1:])
