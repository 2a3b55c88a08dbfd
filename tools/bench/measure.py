"""What the benchmarks of costs and of build times share."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).parent
CC = shlex.split(os.environ.get("CC", "cc"))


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


def cut_down(name: str, folder: Path) -> None:
    """Writes the pair that has only the library's ten calls."""
    options = ["--library", name, "--used-by", str(HERE / name / "ten_calls.c")]
    run(sys.executable, "-m", "cuload_gen", "generate", *options, "-o", folder)
