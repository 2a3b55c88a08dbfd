"""What cuload-trace adds to a call, to memory and to start-up. Usage: bench.py TRACER CALLS"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 3
CHILDREN = 500


def milliseconds(*command: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return (time.perf_counter() - start) * 1e3


def compare(tracer: str, rounds: int, *command: str) -> tuple[float, float]:
    """The best times, untraced and traced."""
    times = [(milliseconds(*command), milliseconds(tracer, *command)) for _ in range(rounds)]
    return min(plain for plain, _ in times), min(traced for _, traced in times)


def main(tracer: str, calls: str, folder: Path) -> None:
    def measure(mode: list[str], *arguments: str) -> dict[str, float]:
        with (folder / "errors").open("w") as errors:
            said = subprocess.check_output([*mode, calls, *arguments], stderr=errors, text=True)
        return {name: float(value) for name, value in map(str.split, said.splitlines())}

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

    before, after = compare(tracer, 20, calls, "1")
    print(f"A program of one call: {before:.1f} ms, and {after:.1f} ms traced")
    before, after = compare(tracer, ROUNDS, "sh", "-c", "/bin/true; " * CHILDREN)
    print(f"Each child without CUDA: {before / CHILDREN:.2f} ms, and {after / CHILDREN:.2f} traced")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], sys.argv[2], Path(temporary))
