"""On a GPU: --pretend and --inject send examples/probe.c down each of its paths.

Usage: fall_backs.py CULOAD-TRACE PROBE
"""

import subprocess
import sys

POOLED, PLAIN = "Allocating with cuMemAllocAsync\n", "Allocating with cuMemAlloc\n"
ON_GPU, ON_CPU = "Verified 256 squares on the GPU\n", "Verified 256 squares on the CPU\n"

# Each option, with the program's status and output, and a part of the trace.
CASES = {
    "--pretend=11.2": (0, POOLED + ON_GPU, "] cuMemAllocAsync("),
    "--pretend=11.1": (0, PLAIN + ON_GPU, "] cuMemAlloc_v2("),
    "--inject=cuInit:error=100": (0, "No GPU: CUDA_ERROR_NO_DEVICE\n" + ON_CPU, "(injected)"),
    "--inject=cuMemAlloc*:error=CUDA_ERROR_OUT_OF_MEMORY": (1, POOLED, "OF_MEMORY (injected)"),
    "--inject=cuMemcpyDtoH:error=2:when=2": (0, POOLED + ON_GPU, "changed no call"),
}


def check(option, tracer, probe):
    status, output, traced = CASES[option]
    done = subprocess.run([tracer, option, probe], capture_output=True, text=True, check=False)
    passed = (done.returncode, done.stdout) == (status, output) and traced in done.stderr
    print(f"{option}: {'as expected' if passed else f'FAILED: {done}'}")
    return passed


if __name__ == "__main__":
    failures = [option for option in CASES if not check(option, *sys.argv[1:])]
    sys.exit(bool(failures))
