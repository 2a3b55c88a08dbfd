"""Debian's zlib, SQLite and OpenCL, wrapped with no descriptor."""

from pathlib import Path

import pytest

from support import ROOT, WARNINGS, lacking, run
from wrapping import LIBC, cuload_gen, need_header, needed, wrap

HERE = Path(__file__).parent
LIBRARIES = {
    "zlib": ("zlib.h", "libz.so.1", "zlib1g-dev"),
    "sqlite": ("sqlite3.h", "libsqlite3.so.0", "libsqlite3-dev"),
    "opencl": ("CL/cl.h", "libOpenCL.so.1", "ocl-icd-opencl-dev pocl-opencl-icd"),
}


def wrapped(name, folder, *options):
    header, file, packages = LIBRARIES[name]
    need_header(header, packages)
    wrap("--name", name, "--header", header, "--library", file, "-o", folder, *options)
    return folder / f"cuload_{name}.c"


@pytest.mark.parametrize("cut", [False, True], ids=["whole", "cut"])
@pytest.mark.parametrize("name", LIBRARIES)
def test_program_gives_the_same_output_wrapped_and_linked(name, cut, tmp_path):
    source = HERE / f"{name}.c"
    options = ["-DCL_TARGET_OPENCL_VERSION=300"] if name == "opencl" else []
    pair = wrapped(name, tmp_path, *options, *(["--used-by", source] if cut else []))
    run("cc", *WARNINGS, source, f"-l:{LIBRARIES[name][1]}", "-o", tmp_path / "linked")
    run("cc", *WARNINGS, source, pair, "-ldl", "-o", tmp_path / "wrapped")
    assert needed(tmp_path / "wrapped") <= LIBC
    env = {"POCL_CACHE_DIR": tmp_path}
    linked = run(tmp_path / "linked", tmp_path / "a.gz", env=env).stdout
    if linked.startswith("no platform"):
        lacking("an OpenCL device", "apt install pocl-opencl-icd")
    assert linked.endswith("verified\n")
    assert run(tmp_path / "wrapped", tmp_path / "b.gz", env=env).stdout == linked


def test_callers_flags_may_choose_other_functions_than_the_generators_did(tmp_path):
    pair = wrapped("zlib", tmp_path, "--used-by", HERE / "zlib.c")
    run("cc", *WARNINGS, "-D_FILE_OFFSET_BITS=64", HERE / "zlib.c", pair, "-o", tmp_path / "large")
    assert run(tmp_path / "large", tmp_path / "a.gz").stdout.endswith("verified\n")


@pytest.mark.parametrize("language", ["c", "c++"])
def test_wrapped_and_ready_pairs_share_a_translation_unit(language, tmp_path):
    files = [ROOT / "src/cuload_nvrtc.c", wrapped("zlib", tmp_path), wrapped("sqlite", tmp_path)]
    source = "".join(f'#include "{file}"\n' for file in files)
    source += 'int main(void) { return printf("%lx %d", crc32(0, (const Bytef *)"a", 1), '
    source += 'sqlite3_complete("select 1;")) < 0; }'
    flags = [*WARNINGS, f"-I{ROOT / 'include'}", "-x", language]
    run("cc", *flags, "-", "-ldl", "-o", tmp_path / "program", input=source)
    assert run(tmp_path / "program").stdout == "e8b7be43 1"


def test_needs_reads_what_a_wrapped_pairs_header_includes(tmp_path):
    (tmp_path / "my.h").write_text(
        '#include "cuload.h"\nint my_run(void);\n'
        "static inline int device(CUdevice *out) { return cuStreamGetDevice(0, out); }\n"
    )
    flags = ["--name", "my", "--header", "my.h", "--library", "libmy.so", f"-I{ROOT / 'include'}"]
    wrap(*flags, "-o", ".", cwd=tmp_path)
    (tmp_path / "app.c").write_text('#include "cuload_my.h"\nint main(void) { return cuInit(0); }')
    done = cuload_gen("needs", "--max", "12.0", "app.c", cwd=tmp_path, check=False)
    assert (done.returncode, "cuStreamGetDevice" in done.stdout) == (1, True)
