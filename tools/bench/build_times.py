"""The time to include the driver's header, and to generate its pair: build_times.py TOOLKITS"""

import json
import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from measure import CC, best_seconds, cut_down, row, run

from cuload_gen import project, rules, spec
from cuload_gen.emit import compat, header, loader
from cuload_gen.versions import release_name

SPEC, RULES = project.SPECS / "cuda.json", project.SPECS / "rules.toml"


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

    every = {path.stem for path in Path(header.__file__).parent.glob("[a-z]*")}
    emitters = sorted(every - {"wrapped"})  # which needs a user's headers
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


def main(toolkits: str) -> None:
    newest = project.load().toolkits[-1]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        cut_down(project.DRIVER, work)
        inclusion(work, Path(toolkits, release_name(newest)))
        generation(work)


if __name__ == "__main__":
    main(*sys.argv[1:])
