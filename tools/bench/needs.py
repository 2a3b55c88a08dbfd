"""The CPU time and peak memory of `cuload-gen needs`, on large inputs of several shapes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

MEGABYTE = 1_000_000
START = '#include "cuload.h"\nint main(void) { return cuInit(0); }\n'
GUARD = "if (CULOAD_HAS(cuStreamGetDevice)) cuStreamGetDevice(0, &device);\n"
FUNCTION = f"""
/* Copies part $N, and waits. */
static int copy_$N(CUdeviceptr to, const char *from, size_t size) {{
    if (size > LIMIT) return fail("part $N is too large: %zu", size);
    CHECK(cuMemcpyHtoD(to + $N, from, size));
    {GUARD}    return cuStreamSynchronize(0) != CUDA_SUCCESS;
}}
"""
# What is repeated to make a source, with $N counting up.
SHAPES = {
    "ordinary functions": FUNCTION,
    "a byte array": "0x7f, 0x45, 0x4c, 0x46, 0x02, 0x01, 0x01, 0x33, 0x07, 0x00, 0x00, 0x00,\n",
    "strings": '"\\x7f\\x45\\x4c\\x46 mov.u32 %r$N, %tid.x;\\n"\n',
    "nothing but calls": "cuMemFree(pointer);\n",
    "nothing but guards": GUARD,
    "nothing but early returns": "if (!CULOAD_HAS(cuStreamGetDevice)) return $N;\n",
    "nothing but #ifdefs around guards": f"#ifdef OPTION_$N\n{GUARD}#endif\n",
    "nothing but macros": "#define REGISTER_$N(base) read_word((base) + OFFSET_$N)\n",
    "nothing but constants": "#define DEVICE_REGISTER_BLOCK_$N__FIELD_NAME_MASK    0x0000FFFFL\n",
}
# So that every part of the scan has to look at what follows.
OPENING = (
    "\n#define END }\nEND G_PASTE(a, b); f(cuInit); if (!CULOAD_HAS(cuInit)) return; // \U0001f600"
)
# The same for sources that nobody writes. These may be refused, but not slowly.
DEGENERATE = [
    *("#if A\n", "#\n", "#include <a$N.h>\n", "#define A$N B$N\n"),
    "#define CULOAD_CUDA_MAJOR 12\n",
    *("#define A(x) x##x ((((((((((((((((((((\n", "#define A$N(x) f({x}, (x), a ? b : c)\n"),
    *("{", "{}", "(", "/", "/**/", '""', "'", "\\\n", "a$N\\\n", "\n", " ", "a ", "a$N "),
    *(".", "?", ":", "<", "case ", "switch (", "for(", "sizeof(", "dlsym(", 'asm("', "END ", "or "),
    *("c", "cu ", "cuInit ", "G_PASTE(a);cuInit,;", "CULOAD_HAS ", "if ((CULOAD_HAS(cuInit)"),
    *("if (CULOAD_HAS(cuInit)) {", "cuload_driver_version()>=$N?cuInit:"),
    "if(" * 60 + "a&&(b)&&CULOAD_HAS(cuInit))",
]


def write(path: Path, piece: str, pieces: int, opening: str = "") -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.write(START + f"void f(void) {{ {opening}\n")
        file.writelines(piece.replace("$N", str(n)) for n in range(10_000, 10_000 + pieces))
        file.write("\ncuInit(0); }\n")
    return path


def measure(title: str, path: Path) -> None:
    command = [sys.executable, "-m", "cuload_gen", "needs", str(path)]
    runs = []
    for _ in range(3):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        refusal = process.stderr.read() if process.stderr else b""
        _, status, usage = os.wait4(process.pid, 0)
        if status and b"denser than the limit" not in refusal:
            sys.exit(f"{title}: {refusal.decode()}")
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / MEGABYTE))
    seconds, megabytes = min(runs)
    print(
        f"{title:<44} {seconds:5.2f} s {megabytes:5.0f} MB{'  refused' if status else ''}",
        flush=True,
    )


def main(folder: Path) -> None:
    source = folder / "one.c"
    measure("One small file", write(source, FUNCTION, 1))
    for title, piece in SHAPES.items():
        size = len(piece.replace("$N", "10000"))
        measure(f"10 MB: {title}", write(source, piece, 10 * MEGABYTE // size))
    for piece in DEGENERATE:
        pieces = 10 * MEGABYTE // len(piece.replace("$N", "100000"))
        measure(f"10 MB of {piece[-30:]!r}", write(source, piece, pieces, OPENING))
    measure("A 2 MB cubin as an array", write(source, SHAPES["a byte array"], 2 * MEGABYTE // 12))
    measure(
        "1,000 #ifdefs around guards",
        write(source, SHAPES["nothing but #ifdefs around guards"], 1000),
    )
    for files in (1_000, 10_000):
        (tree := folder / str(files)).mkdir()
        for number in range(files):
            write(tree / f"file{number}.c", FUNCTION, 5)
        measure(f"{files:,} files of five functions", tree)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
