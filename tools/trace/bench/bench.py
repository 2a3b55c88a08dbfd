"""What cuload-trace adds to a call, to memory and to start-up. Usage: bench.py TRACER CALLS"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FUNCTIONS = {
    "cuDriverGetVersion": 200_000,
    "cuDeviceGetAttribute": 200_000,
    "cuMemcpy3DAsync": 100_000,
    "cuLaunchKernel": 20_000,
}
ROUNDS = 3


def measure(command: list[str], errors: Path) -> list[float]:
    with errors.open("w") as file:
        said = subprocess.run(command, stdout=subprocess.PIPE, stderr=file, check=True).stdout
    return [float(word) for word in said.split()]


def main(tracer: str, calls: str, folder: Path) -> None:
    errors = folder / "errors"
    modes = {
        "untraced": [],
        "summary": [tracer, "--summary"],
        "lines": [tracer],
        "timeline": [tracer, "--json", str(folder / "json")],
    }
    print(f"{'ns per call':24}{'untraced':>10}" + "".join(f"{m:>10}" for m in list(modes)[1:]))
    for function, count in FUNCTIONS.items():
        if not measure([calls, function, "1"], errors):
            print(f"{function:24}skipped: needs a GPU")
            continue
        rounds = [
            [measure([*mode, calls, function, str(count)], errors)[0] for mode in modes.values()]
            for _ in range(ROUNDS)
        ]
        plain, *traced = map(min, zip(*rounds, strict=True))
        print(f"{function:24}{plain:10.0f}" + "".join(f"{each - plain:+10.0f}" for each in traced))

    everything = [tracer, "--lines", "--summary", "-o", os.devnull, "-j", os.devnull]
    for count in (100_000, 10_000_000):
        _, program, launcher = measure(
            [*everything, calls, "cuDriverGetVersion", str(count)], errors
        )
        print(f"Peak kB after {count:,} calls: program {program:.0f}, cuload-trace {launcher:.0f}")

    def seconds(mode: list[str]) -> float:
        start = time.perf_counter()
        measure([*mode, calls, "cuDriverGetVersion", "1"], errors)
        return time.perf_counter() - start

    plain, traced_once = (min(seconds(mode) for _ in range(20)) for mode in ([], [tracer]))
    print(f"A program of one call: {plain * 1e3:.1f} ms, and {traced_once * 1e3:.1f} ms traced")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], sys.argv[2], Path(temporary))
