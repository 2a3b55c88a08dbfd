"""On a GPU: each framework gives the same results traced as untraced, and no call is refused.

Usage: frameworks.py CULOAD-TRACE FOLDER. Run it with the Python that has the frameworks. The traces
stay in FOLDER.
"""

import importlib.util
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Each program, with its module and the start of a name that its trace must have.
PROGRAMS = {
    "torch_step": ("torch", "cuGraphLaunch"),
    "triton_kernel": ("triton", "cuLaunchKernel"),
    "cupy_arrays": ("cupy", "cuTexObjectCreate"),
    "jax_gradient": ("jax", "cuLaunchKernel"),
}


def check(name, tracer, folder):
    """Returns whether it passed, and what to say."""
    module, expected = PROGRAMS[name]
    if not importlib.util.find_spec(module):
        return not os.environ.get("CULOAD_NO_SKIPS"), f"skipped: needs {module} for CUDA, from pip"
    program = [sys.executable, Path(__file__).parent / "programs" / f"{name}.py"]
    lines, timeline = Path(folder, f"{name}.txt"), Path(folder, f"{name}.json")
    commands = program, [tracer, "--lines", "--summary", "-o", lines, "-j", timeline, *program]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    plain, traced = [(run.communicate()[0], run.returncode) for run in running]
    if plain != traced or plain[1] != 0:
        return False, f"FAILED: output and status were {plain} untraced and {traced} traced"

    events = json.loads(timeline.read_text())["traceEvents"]
    symbols = {event["name"] for event in events}
    if refused := {event["args"].get("refused") for event in events} - {None}:
        return False, f"FAILED: refused {sorted(refused)}"
    if not any(symbol.startswith(expected) for symbol in symbols):
        return False, f"FAILED: {expected} is not in the trace"
    said = f"same results; {len(events)} calls of {len(symbols)} symbols, none refused"
    doubts = [line for line in lines.read_text().splitlines() if line.startswith("Calls may")]
    return True, "\n    ".join([said, *doubts])


if __name__ == "__main__":
    with ThreadPoolExecutor(len(PROGRAMS)) as pool:
        outcomes = list(pool.map(lambda name: check(name, *sys.argv[1:]), PROGRAMS))
    for name, (_, said) in zip(PROGRAMS, outcomes, strict=True):
        print(f"{name}: {said}")
    sys.exit(not all(passed for passed, _ in outcomes))
