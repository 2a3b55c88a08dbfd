"""What cuload-trace adds to a call, to memory and to start-up. Usage: bench.py TRACER CALLS"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 3


def main(tracer: str, calls: str, folder: Path) -> None:
    def measure(mode: list[str], *arguments: str) -> dict[str, float]:
        with (folder / "errors").open("w") as errors:
            said = subprocess.check_output([*mode, calls, *arguments], stderr=errors, text=True)
        return {name: float(value) for name, value in map(str.split, said.splitlines())}

    def milliseconds(mode: list[str]) -> float:
        start = time.perf_counter()
        measure(mode, "1")
        return (time.perf_counter() - start) * 1e3

    modes = {
        "untraced": [],
        "summary": [tracer, "--summary"],
        "lines": [tracer],
        "timeline": [tracer, "--json", str(folder / "json")],
    }
    rounds = [{m: measure(modes[m], "100000", "gpu") for m in modes} for _ in range(ROUNDS)]
    functions = [name for name in rounds[0]["untraced"] if name.startswith("cu")]
    print(f"{'ns per call':24}" + "".join(f"{mode:>10}" for mode in modes))
    for function in functions:
        plain, *traced = (min(each[mode][function] for each in rounds) for mode in modes)
        print(f"{function:24}{plain:10.0f}" + "".join(f"{each - plain:+10.0f}" for each in traced))
    if len(functions) == 1:
        print("Skipped: the other functions need a GPU")

    everything = [tracer, "--lines", "--summary", "-o", os.devnull, "-j", os.devnull]
    for count in (100_000, 10_000_000):
        peak = measure(everything, str(count))
        print(
            f"Peak kB, {count:,} calls: program {peak['program']:.0f}, tracer {peak['parent']:.0f}"
        )

    plain, traced_once = (min(milliseconds(mode) for _ in range(20)) for mode in ([], [tracer]))
    print(f"A program of one call: {plain:.1f} ms, and {traced_once:.1f} ms traced")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], sys.argv[2], Path(temporary))
