"""cuload-gen needs: the major version by which names bind, and what it rules out."""

import pytest

import support
from cli.needs_cases import NEW, symbols

LOWER, TIMED = "#define CULOAD_CUDA_MAJOR 12\n", "cuEventElapsedTime(&t, a, b);"


def test_a_lower_major_version_is_offered_only_where_it_helps(gen, needs):
    assert needs(f"cuCtxCreate(); {NEW}; cuMemcpyBatchAsync_v2();")["lower"] == []
    assert needs("cuCtxCreate_v4();")["lower"] == []
    assert [(each["cuda_major"], each["cuda"]) for each in needs("cuCtxCreate();")["lower"]] == [
        (12, "3.2")
    ]
    said = gen("needs", "a.c").out
    assert "-DCULOAD_CUDA_MAJOR=12" in said
    assert "cuCtxCreate_v2, with other arguments" in said


@pytest.mark.parametrize(
    ("top", "options", "expected"),
    [
        ("", [], "cuStreamGetCaptureInfo_v3"),
        ("", ["--cuda-major", "11", "--per-thread"], "cuStreamGetCaptureInfo_ptsz"),
        ("#define CULOAD_CUDA_MAJOR 12 // old", [], "cuStreamGetCaptureInfo_v2"),
        ("#define CUDA_API_PER_THREAD_DEFAULT_STREAM", [], "cuStreamGetCaptureInfo_v3_ptsz"),
        (
            "#ifndef CULOAD_CUDA_MAJOR\n#define CULOAD_CUDA_MAJOR 11\n#endif",
            [],
            "cuStreamGetCaptureInfo",
        ),
        (
            "#ifndef CULOAD_CUDA_MAJOR\n#define CULOAD_CUDA_MAJOR 11\n#endif",
            ["--cuda-major", "11"],
            "cuStreamGetCaptureInfo",
        ),
    ],
)
def test_names_bind_as_the_compiler_would_bind_them(needs, top, options, expected):
    answer = needs(f'{top}\n#include "cuload.h"\ncuStreamGetCaptureInfo();', *options)
    assert symbols(answer["required"]) == [expected]


@pytest.mark.parametrize(
    "top",
    [
        "#ifdef OLD\n#define CULOAD_CUDA_MAJOR 12\n#endif\n#include <cuload.h>",
        "#ifndef A\n#define A\n#else\n#define CULOAD_CUDA_MAJOR 12\n#endif\n#include <cuload.h>",
        "#include <cuload.h>\n#define CULOAD_CUDA_MAJOR 12",
        "#define CULOAD_CUDA_MAJOR 12\n#undef CULOAD_CUDA_MAJOR\n#include <cuload.h>",
    ],
)
def test_a_major_version_that_may_not_take_effect_does_not_count(needs, top):
    answer = needs(f"{top}\ncuCtxCreate();")
    assert symbols(answer["required"]) == ["cuCtxCreate_v4"]


@pytest.mark.parametrize("first", ["p/a.c", "p/gpu.h"])
def test_a_major_version_counts_if_it_begins_every_source_or_every_includer(gen, write, first):
    texts = {"p/a.c": '#include "gpu.h"\ncuCtxCreate();', "p/gpu.h": "#include <cuload.h>"}
    texts[first] = f"#ifndef G\n#define G\n#define CULOAD_CUDA_MAJOR 12\n{texts[first]}\n#endif"
    for name, text in texts.items():
        write(name, text)
    assert symbols(gen("needs", "--json", "p")["required"]) == ["cuCtxCreate_v2"]
    write("p/plain.cpp", "#include <cuload.h>")
    assert symbols(gen("needs", "--json", "p")["required"]) == ["cuCtxCreate_v4"]
    assert gen("needs", "--json", "p", "--cuda-major", "11")["cuda"] == "3.2"


@pytest.mark.parametrize("header", ["<cuda.h>", '"cuda.h"', "<cudaGL.h>", "<cupti.h>", '"util.h"'])
@pytest.mark.parametrize("then", ["", '#include "cuload.h"'])
def test_a_toolkits_header_may_override_the_major_version(gen, write, header, then):
    write("util.h", "#include <cuda.h>")
    write("a.c", f"{LOWER}#include {header}\n{then}\n{TIMED}")
    assert "give --cuda-major" in gen("needs", "a.c", "--max", "12.2", status=1).out
    gen("needs", "a.c", "--max", "12.2", "--cuda-major", "12")


def test_a_folder_named_cuda_does_not_make_culoads_header_a_toolkits(gen, write):
    write("a.c", f'{LOWER}#include "cuda/cuload.h"\n{TIMED}')
    gen("needs", "a.c", "--max", "12.2")


def test_a_major_version_in_a_build_file_may_not_reach_every_source(gen, write):
    write("p/a.c", TIMED)
    write("p/Makefile", "old.o: CFLAGS += -DCULOAD_CUDA_MAJOR=12")
    assert "give --cuda-major" in gen("needs", "p", "--max", "12.2", status=1).out


@pytest.mark.parametrize(
    "opening",
    [
        "#if 0 /* old */",
        "#if 0\n#ifdef OTHER\n#endif",
        "#if 1\n#elif OTHER\n#else",
        "#if defined(OTHER) && (CUDA_VERSION >= 13000)",
        "#if CULOAD_CUDA_MAJOR < 13\n#else",
    ],
)
def test_a_branch_that_is_never_compiled_requires_nothing(needs, opening):
    text = f"cuInit(0);\n{opening}\n{NEW};\n#endif"
    assert needs(text, "--cuda-major", "12")["cuda"] == "2.0"


def test_a_branch_for_a_newer_header_counts_at_that_major_version(needs):
    assert needs(f"#if CUDA_VERSION >= 13000\n{NEW};\n#endif")["cuda"] == "12.4"


def test_the_newest_binding_of_a_name_needs_the_most():
    """So one major version and stream mode can stand for those of all the files."""
    api = support.api()
    for name, views in api.names.items():
        need = {view: api.assured(api.functions[each.symbol]) for view, each in views.items()}
        for (major, per_thread), version in need.items():
            assert version <= need[min(major + 1, api.newest_major), per_thread], name
            assert version <= need[major, True], name
            assert name not in api.functions or api.assured(api.functions[name]) <= version, name


@pytest.mark.parametrize(
    "files",
    [
        {"a.c": "#include <cuda_backend.h>\ncuInit(0);"},
        {"a.c": "#include <cublas_utils.h>\ncuInit(0);"},
        {"a.c": '#include "u/cuda.h"\ncuInit(0);', "u/cuda.h": f"// NVIDIA CORPORATION\n{NEW};"},
        {"a.c": TIMED, "old.c": f'{LOWER}#include "cuload.h"'},
        {"a.c": f'{LOWER}#include "cuload.h"\n{TIMED}', "Makefile": "X = -DCULOAD_CUDA_MAJOR=13"},
        {"a.c": f'{LOWER}#include <cuda.h>\n#include "cuload.h"\n{TIMED}'},
        {"a.c": f"#include <time.h>\n{LOWER}{TIMED}", "time.h": '#include "cuload.h"'},
        {"a.c": "cuInit(0);", "b.ccm": f"{NEW};"},
    ],
)
def test_what_only_looks_like_a_vendors_file_or_an_old_build_does_not_pass(gen, write, files):
    for name, text in files.items():
        write(f"p/{name}", text)
    status = 1 if len(files) > 1 or TIMED in files["a.c"] else 2
    assert "--max 12.2" in gen("needs", "p", "--max", "12.2", status=status).err


def test_standard_headers_hide_nothing_and_may_precede_the_major_version(needs):
    top = (
        f'#include <stdio.h>\n#include <vector>\n{LOWER}#include "stdlib.h"\n#include "cuload.h"\n'
    )
    answer = needs(f"{top}{TIMED} if ((CULOAD_HAS(cuGreenCtxDestroy))) {NEW};")
    assert (answer["cuda"], answer["unseen"], answer["notes"]) == ("2.0", [], [])
