"""The pages on wrapping and on descriptors show what happens."""

import dataclasses
import re

from cuload_gen.library import Library, Places, Recognition, Status
from support import ROOT, WARNINGS, fenced, run
from wrapping import cuload_gen, need_header, wrap


def test_first_example(tmp_path):
    need_header("zlib.h", "zlib1g-dev")
    (session,), (source,) = fenced("docs/wrap.md", "console"), fenced("docs/wrap.md", "c")
    command, printed = session.split("\n", 1)
    # The count depends on the release of zlib.
    said = cuload_gen(*command.split()[2:], cwd=tmp_path).stdout
    assert re.sub(r"\d+", "N", said) == re.sub(r"\d+", "N", printed)
    run("cc", *WARNINGS, "-Ivendor", "vendor/cuload_z.c", "-xc", "-", input=source, cwd=tmp_path)
    assert run(tmp_path / "a.out").stdout == "e8b7be43\n"
    assert run(tmp_path / "a.out", env={"CULOAD_Z": "/none"}).stdout.startswith("cannot use /none")


def test_descriptor_for_opencl(tmp_path):
    need_header("CL/cl.h", "ocl-icd-opencl-dev")
    (tmp_path / "opencl.toml").write_text(*fenced("docs/descriptor.md", "toml"))
    wrap("opencl.toml", "-o", ".", cwd=tmp_path)
    source = """#include "cuload_opencl.c"
        int main(void) {
            cl_context none = clCreateContext(NULL, 0, NULL, NULL, NULL, NULL);
            return printf("%d %d", clGetPlatformIDs(0, NULL, NULL), none == NULL) < 0;
        }"""
    run("cc", *WARNINGS, "-I.", "-xc", "-", input=source, cwd=tmp_path)
    assert run(tmp_path / "a.out", env={"CULOAD_OPENCL": "/none"}).stdout == "-1001 1"


def test_every_key_is_described():
    page = (ROOT / "docs/descriptor.md").read_text()
    fields = [
        f for kind in (Library, Places, Recognition, Status) for f in dataclasses.fields(kind)
    ]
    keys = [field.name for field in fields if field.metadata.get("key", True)]
    assert [key for key in keys if f"`{key}`" not in page and f"[{key}]" not in page] == []
