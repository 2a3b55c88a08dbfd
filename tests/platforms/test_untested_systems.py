"""As near as Linux comes to the systems that CI lacks: their branches of the source."""

from support import ROOT, WARNINGS, need, run
from targets import GLIBC, library_path

NO_DRIVER = """
#include <stdio.h>
int main(void) {
    int status = cuInit(0);
    return printf("%d %s", status, cuload_last_error()) < 0;
}
"""
ATOMICS = """
#include "sync.h"
CUL_THREAD_LOCAL int mine;
CUL_COLD void *use(void **p) {
    cul_store(p, cul_load(p));
    return cul_publish(p, 0, &mine);
}
"""


def test_system_that_is_neither_linux_nor_windows_reports_no_driver(tmp_path):
    GLIBC.place("good", tmp_path / "libcuda.so.1")
    program = tmp_path / "program"
    flags = ["-U__linux__", "-Dissetugid()=0", f"-I{ROOT / 'include'}", f"-I{ROOT / 'src'}"]
    source = f'#include "cuload.c"\n{NO_DRIVER}'
    run("cc", *WARNINGS, *flags, "-xc", "-", "-ldl", "-o", program, input=source)
    assert run(program, env=library_path(tmp_path)).stdout.startswith("100 no CUDA driver")


def test_atomics_for_msvc_compile_with_its_intrinsics(tmp_path):
    clang = need("clang", "apt install clang")
    flags = ["--target=x86_64-pc-windows-msvc", "-U__clang__", "-ffreestanding", "-c"]
    source = ["-I", ROOT / "src/runtime", "-xc", "-", "-o", tmp_path / "sync.obj"]
    run(clang, *WARNINGS, "-Wno-language-extension-token", *flags, *source, input=ATOMICS)
    assert (tmp_path / "sync.obj").stat().st_size > 0
