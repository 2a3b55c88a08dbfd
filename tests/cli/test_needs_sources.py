"""cuload-gen needs, on source files."""

import ctypes
import os
import tracemalloc
from pathlib import Path

import pytest

import support
from cli.needs_cases import HAS, NEW, symbols


def test_names_the_version_the_branch_and_the_calls_that_set_them(gen, write):
    said = gen("needs", write("a.c", f"cuInit(0);\n{NEW};\n")).out
    assert said.splitlines() == [
        "Needs CUDA 12.4 (driver branch 550 or later), for:",
        "  cuGreenCtxDestroy  12.4  a.c:2",
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"/* {NEW}\n */",
        f"// \\\n{NEW}\n",
        f'puts("\\" {NEW}");',
        'puts("cuGreenCtxDestroy");',
        f'auto s = R"x( )" \n{NEW} )x";',
        f"char c = '\"'; /* \" {NEW} */",
        f"int n = 1'000; /* ' {NEW} */",
        "#ifdef cuGreenCtxDestroy\n#undef cuGreenCtxDestroy\n#endif",
        f"#error {NEW}\n",
        f"table.{NEW}; table->{NEW};",
        "decltype(&cuGreenCtxDestroy) pointer;",
        "CUresult CUDAAPI cuGreenCtxDestroy(CUgreenCtx g);",
        f"my_{NEW};",
    ],
)
def test_what_is_not_a_call_does_not_count(needs, text):
    assert needs(f"{text}\ncuInit(0);")["cuda"] == "2.0"


@pytest.mark.parametrize(
    "text",
    [
        "void *p = cuGreenCtxDestroy;",
        f'puts("//"); {NEW};',
        f'puts("/*"); {NEW}; puts("*/");',
        f"int n = 1'000; {NEW}; n = 2'000;",
        f"char c = '\"'; {NEW}; c = '\"';",
        f"#define DROP(g) /* a\n b */ \\\n {NEW}\n",
        f"#if 0 || EITHER\n{NEW};\n#endif\n",
        f"#if 0\n#elif OTHER\n{NEW};\n#endif\n",
        f"#if 0\n#if 1\n#endif\n#endif\n{NEW};\n",
        f"#if CUDA_VERSION >= 13000\n#else\n{NEW};\n#endif\n",
        f"#if defined(OTHER) && CUDA_VERSION < 99000\n#else\n{NEW};\n#endif\n",
        f"#define CUDA_VERSION 99000\n#if CUDA_VERSION >= 99000\n{NEW};\n#endif\n",
        f"#ifdef OTHER\n#else\n{NEW};\n#endif\n",
        f"#if A\nif (a) {{\n#else\nif (b) {{\n#endif\n{NEW}; }}",
        "cuGreen\\\nCtx\\ \nDestroy(g);",
        f'puts(ERROR"(code"); {NEW}; puts("(end)");',
        f"#ifndef A\n#define A\n#else\n{NEW};\n#endif\n",
        f"c = u8'a'; {NEW}; c = u8'\"';",
        f"#define CUresult r=\nCUresult {NEW};",
        f"#define RUN(sizeof) sizeof({NEW})\n",
        "#pragma redefine_extname start cuGreenCtxDestroy",
        f"n = 1'0\\\n00; {NEW}; n = 0xf'ff;",
        f"#error don't\n{NEW}; // isn't\n",
    ],
)
def test_what_is_a_call_counts(needs, text):
    assert needs(text)["cuda"] == "12.4"


@pytest.mark.parametrize(
    "text",
    [
        f"if ({HAS}) {NEW};",
        f"if (a && {HAS}) {{ for (;;) {{ CHECK({NEW}); }} }}",
        f"for (;;) if ({HAS}) {NEW};",
        f"if (!{HAS}) other(); else {NEW};",
        f"if (a) b(); else if ({HAS}) {NEW};",
        f"if (!{HAS} || a) {{ puts(s); return 1; }} {NEW};",
        f"if ({HAS}) {{ switch (c) {{ case 'a': {NEW}; }} }}",
        f"return {HAS} ? {NEW} : 0;",
        f"ok = {HAS} && {NEW} == 0;",
        f"return !{HAS} ? 1 : {NEW};",
        f"if (!{HAS} || {NEW} != 0) other();",
        f"if (!{HAS}) return {{}}; {NEW};",
        f"if (!{HAS}) skip(); else if ({NEW}) fail();",
        f"switch (a) {{ case A::b: if (!{HAS}) break; {NEW}; }}",
        f"if ({HAS}) {{ for (auto g : all) switch (a ? b : c) {{ default: {NEW}; }} }}",
        f"\n#define CHECK(x) do {{ if (x) abort(); }} while (0)\nif ({HAS}) CHECK({NEW});",
        f"\n#define CHECK(x) r = x; if (r) abort();\nif ({HAS}) {{ CHECK({NEW}) }}",
        f"\n#define CHECK(x) check(0 != (x))\nCHECK({HAS} ? {NEW} : 0);",
        f"run([] {{ if ({HAS}) {{ {NEW}; }} }});",
        f'if (cuload_has("cuGreenCtxCreate")) {NEW};',
        f"if (cuload_driver_version() >= 12040) {NEW};",
        f"\n#ifdef A\nif (!{HAS}) return; {NEW};\n#endif\n",
        f"if ({HAS}) {{\n#ifdef A\nreturn {NEW};\n#endif\n}}",
        f"if (cuload_driver_version() < 12040) {{ std::cerr << s; return; }} {NEW};",
    ],
)
def test_a_guarded_call_is_optional(needs, text):
    answer = needs(f"void f(void) {{ cuInit(0); {text} }}", "--max", "12.0")
    assert (answer["cuda"], symbols(answer["optional"])) == ("2.0", ["cuGreenCtxDestroy"])


@pytest.mark.parametrize(
    "text",
    [
        f"if ({HAS}) {NEW}; {NEW};",
        f"if ({HAS}) other(); else {NEW};",
        f"if ({HAS} || a) {NEW};",
        f"if (!{HAS}) {NEW};",
        f"if (!{HAS}) puts(s); {NEW};",
        f"if (!{HAS}) if (a); else {NEW};",
        f"if (!{HAS}) {{ if (a) return; }} {NEW};",
        f"if (!{HAS} && a) return; {NEW};",
        f"if (a) b(); else if (!{HAS}) return; {NEW};",
        f"if (a) {{ if (!{HAS}) return; }} {NEW};",
        f"if (!{HAS}) goto out; a(); out: {NEW};",
        f"switch (a) {{ case 1: if (!{HAS}) break; case 2: {NEW}; }}",
        f"if (!{HAS}) return; }} void g(void) {{ {NEW};",
        f"const int green = {HAS}; if (green) {NEW};",
        f"DEBUG_ONLY(a(); if (!{HAS}) return;) {NEW};",
        f"DEBUG_ONLY(a(); if (!{HAS}) return; b()); {NEW};",
        f"\n#define TIMED(x) x\nif ({HAS}) TIMED(a(); {NEW});",
        f"\n#define LIKELY(x) x\nok = {HAS} && LIKELY(a || {NEW});",
        f"\n#define REQUIRE(x) do {{ if (!x) abort(); }} while (0)\nREQUIRE({HAS} && {NEW});",
        f"if ({HAS}) Q_UNUSED(a) {NEW};",
        f"\n#define LOGGED(x) log(); x\nif ({HAS}) LOGGED({NEW});",
        f"\n#define DROP(g) if (!{HAS}) return; {NEW}\nif (a) DROP(g);",
        f"\n#ifndef CULOAD_H\n#define CULOAD_HAS(f) 1\n#endif\nif ({HAS}) {NEW};",
        f"\n#define DROP(cuGreenCtxCreate) if ({HAS}) {NEW}\n",
        f"\n#define cuGreenCtxCreate cuInit\nif ({HAS}) {NEW};",
        f"\n#define return\nif (!{HAS}) {{ return; }} {NEW};",
        f"DEBUG_ONLY(if ({HAS}) {{) {NEW}; DEBUG_ONLY(}})",
        f"if ({HAS}) {{\n#define LATER {NEW}\n}}",
        f"if (CULOAD_HAS(cuLibraryUnload)) {NEW};",
        f"if (cuload_driver_version() >= 12030) {NEW};",
        f"if (!cuload_driver_version() >= 12040) {NEW};",
        f"if (!cuload_driver_version() < 12040) return; {NEW};",
        f"if (cuload_driver_version() >= 12040 - a) {NEW};",
        f"if (!!{HAS}) return; {NEW};",
        f"\n#define WHEN(x) if (x)\nif (!{HAS}) WHEN(a); else {NEW};",
        f"\n#define TWO(x) a(); x\n#define APPLY(f, x) f(x)\nif ({HAS}) APPLY(TWO, {NEW});",
        f"\n#ifdef DEBUG\nif (!{HAS}) return;\n#endif\n{NEW};",
        f"\n#ifdef A\nif (!{HAS}) return;\n#else\n{NEW};\n#endif\n",
        f"\n#ifdef A\nif ({HAS})\n#endif\n{NEW};",
        f"\n#ifdef A\nif ({HAS}) {{\n#else\nif (a) {{\n#endif\n{NEW}; }}",
        f"if (!{HAS}) {{ warn();\n#ifdef STRICT\nreturn;\n#endif\n}} {NEW};",
    ],
)
def test_a_call_that_its_guard_does_not_cover_is_required(needs, text):
    assert needs(f"void f(void) {{ {text} }}")["cuda"] == "12.4"


def test_an_entry_point_ahead_of_its_toolkit_guards_only_itself(needs):
    text = "if (CULOAD_HAS(cuMemBatchDecompressAsync)) { cuMemBatchDecompressAsync(); %s }"
    assert needs(text % "")["cuda"] is None
    assert needs(text % "cuStreamGetDevice();")["cuda"] == "12.8"
    assert needs("if (CULOAD_HAS(cuLaunchHostFunc_v2)) cuStreamEndCaptureToCig();")["cuda"]


@pytest.mark.parametrize(
    ("name", "text", "reason", "waiver"),
    [
        ("b.c", "#define CU(f) cu##f\nCU(Init)(0);", "b.c may paste", "p/b.c"),
        ("b.c", "#define V2(f) f##_v2\nV2(cuStreamGetCtx)();", "b.c may paste", "b.c"),
        ("b.c", "BOOST_PP_CAT(cuGreenCtx, Destroy)();", "b.c may paste", "./p/b.c"),
        ("b.c", "#define M(s, a, b) s a##b\nM({ x; }, cu, Init)(0);", "b.c may paste", "b.c"),
        ("b.c", '__asm__ volatile("nop;" "call cuInit");', "to the assembler", "b.c"),
        ("b.cpp", 'asm(R"(call cuInit)");', "to the assembler", "b.cpp"),
        ("b.c", '_Pragma("redefine_extname start cuInit")', "to the assembler", "b.c"),
        ("b.c", "#define M(cuInit) cuInit(cu, Init)\nM(G_PASTE)(0);", "b.c may paste", "b.c"),
        (
            "b.c",
            "#if __has_include(<a/*b>)\n#endif\n/* */",
            "b.c may be misread (a header's name",
            "b.c",
        ),
        ("b.c", "#include <gpu/calls.h>", "not the system's (gpu/calls.h)", "gpu/*"),
        ("Makefile", "CFLAGS = -DDROP=cuGreenCtxDestroy", "Makefile has", "cuGreenCtxDestroy"),
        ("b.S", "jmp cuGreenCtxDestroy", "in a language that is not read", "cuGreenCtxDestroy"),
        ("b.c", "#include CALLS", "b.c:1 includes a file that a macro names", "b.c"),
        ("b.c", '#include "cuda_calls.h"', "not found (cuda_calls.h)", "cuda_calls.h"),
        ("b.c", '#include "threads.h"', "not found (threads.h)", "threads.h"),
        ("b.c", '#include "gpu/cuda.h"', "not found (gpu/cuda.h)", "gpu/cuda.h"),
        ("b.c", "cuGreen??/\nCtxDestroy(g);", "it has a trigraph", "b.c"),
        ("b.cpp", 's = R"(a)\\\n" )";', "split the end of a raw string", "b.cpp"),
        ("b.c", "G_PASTE(c, uInit)(0);", "b.c may paste", "b.c"),
        ("b.c", f"/* {NEW}", "a comment never ends", "b.c"),
        ("b.c", "if (a) <% b(); %>", "b.c:1 has a digraph", "b.c"),
        ("b.a", "!<arch>\nnothing", "b.a cannot be read", "b.a"),
        ("b.c", "dlsym(h, name);", "b.c:1 looks functions up by name", "b.c"),
        ("b.c", 'SDL_LoadObject("libcuda.so.1");', "b.c:1 looks functions up by name", "b.c"),
        ("b.h", "\n#define GET(f) cuload_symbol(#f)", "b.h:2 looks functions up by name", "b.h"),
        ("b.c", "cuGetProcAddress(name);", "b.c:1 looks functions up by name", "b.c"),
        ("b.cu", "kernel<<<1, 1>>>();", "b.cu:1 uses the CUDA runtime", "*.cu"),
        ("b.cpp", "#include <cuda_runtime.h>", "b.cpp:1 uses the CUDA runtime", "b.cpp"),
        ("b.c", f"api->{NEW};", "(12.4) as a member", "cuGreenCtxDestroy"),
        ("b.c", 'find("cuGreenCtxDestroy");', "(12.4) as a string", "cuGreenCtxDestroy"),
        ("b.py", f"cuload.{NEW}", "in a language that is not read", "cuInit, cuGreenCtxDestroy"),
    ],
)
def test_what_cannot_be_seen_fails_max_until_it_is_waived(gen, write, name, text, reason, waiver):
    write(f"p/{name}", text)
    write("p/a.c", "cuInit(0);")
    assert reason in gen("needs", "p").out
    said = gen("needs", "p", "--max", "12.0", status=2).err
    assert reason in said
    assert "say --optional" in said
    gen("needs", "p", "--max", "12.0", "--optional", waiver)


@pytest.mark.parametrize(
    "text",
    [
        "#define UNIQUE(x) x##__LINE__\nint UNIQUE(a); cuMemAlloc(); CULOAD_HAS(cuMemAlloc);",
        "f(cuDevice, cuModule);",
        "#define TIMED(x) int t##__LINE__; x\nTIMED(cuCtxGetDevice(&cuDevice));",
        "#define CALL(f, ...) f(__VA_ARGS__)\n#define TYPE(f) PFN_##f\nCALL(cuMemFree, 0);",
        'dlsym(libm, "cos");',
        'cuload_load("/opt/driver/libcuda.so.1");',
        'check(cuInit(0), "cuInit");',
        'asm volatile("mov.u32 %0, %laneid;" : "=r"(cuLane));',
        "#include <vector>\n#include <Windows.h>\n#include <nvrtc.h>\n#include <elf.h>",
        "#if __has_include(<sys/time.h>) /* for f */\n#endif",
        "template <> ostream &operator<<<T>(ostream &, T);",
    ],
)
def test_ordinary_code_raises_no_doubt(needs, text):
    assert needs(f"{text}\ncuInit(0);", "--max", "3.2")["unseen"] == []


def test_the_table_of_a_programs_own_loader_is_not_taken_for_calls(gen, needs):
    table = "struct { CUresult (*cuGreenCtxDestroy)(); PFN cuStreamGetDevice; } api;"
    answer = needs(f"{table}\nLOAD(cuStreamGetDevice); dlsym(h, name);\ncuInit(0);")
    assert (answer["cuda"], len(answer["unseen"])) == ("2.0", 3)
    said = gen("needs", "a.c", "--max", "12.4", "--optional", "a.c", status=2).err
    assert "cuStreamGetDevice" in said
    assert "cuGreenCtxDestroy" not in said


def test_a_list_that_is_included_twice_is_judged_by_both_uses(gen, write):
    write("calls.def", "X(cu, GreenCtxDestroy)")
    uses = ["#define X(a, b) #b,", "#undef X\n#define X(a, b) a##b(g);"]
    write("a.c", "cuInit(0);\n" + "".join(f'{use}\n#include "calls.def"\n' for use in uses))
    assert "calls.def may paste" in gen("needs", "a.c", "--max", "12.0", status=2).err


def test_max_does_not_pass_a_program_without_calls(gen, write):
    assert "no call" in gen("needs", write("a.c", "GPU(Init)(0);")).out
    assert "no call is in sight" in gen("needs", "a.c", "--max", "12.0", status=2).err


def test_a_file_in_another_language_is_refused(gen, write):
    assert "a.py: holds no C" in gen("needs", write("a.py", f"cu.{NEW}"), status=2).err


@pytest.mark.parametrize("name", ['"gpu.txt"', "<gpu.txt>", '"..\\Include\\GPU.txt"'])
def test_a_header_is_found_in_a_named_folder(gen, write, name):
    write("include/gpu.txt", NEW)
    write("include/other.h", "")
    write("src/a.c", f'#include "cuload.h"\n#include <stdio.h>\n#include {name}\n')
    answer = gen("needs", "--json", "src", "include")
    assert (answer["cuda"], answer["unseen"]) == ("12.4", [])


@pytest.mark.parametrize("name", ["error.h", "threads.h"])
@pytest.mark.parametrize(("sources", "headers"), [("p/src", "p/include"), ("src/a/b", "include")])
def test_a_programs_own_header_is_read_though_the_system_has_its_name(
    gen, write, name, sources, headers
):
    write(f"{headers}/{name}", NEW)
    write(f"{sources}/a.c", f"#include <{name}>\ncuInit(0);")
    assert name in gen("needs", sources, "--max", "12.2", status=1).out


def test_a_header_may_have_any_name(needs, write):
    write("caf\xe9 \U0001f600.h", NEW)
    assert needs('#include "caf\xe9 \U0001f600.h"')["cuda"] == "12.4"


def test_a_build_file_may_give_the_start_of_a_name(gen, write):
    write("p/a.c", "#define JOIN(a, b) a##b\n#define GPU(f) JOIN(API, f)\ncuInit(0); GPU(Init)(0);")
    write("p/CMakeLists.txt", "target_compile_definitions(a PRIVATE API=cu)")
    assert "a.c may paste" in gen("needs", "p", "--max", "12.0", status=2).err


@pytest.mark.parametrize(
    ("name", "text"), [("p/b.h", '#include "../lib/gpu.h"'), ("p/Makefile", "a: a.c ../lib/gpu.c")]
)
def test_a_source_that_is_referred_to_is_read(gen, write, name, text):
    write("lib/gpu.h", "")
    write("lib/gpu.c", NEW)
    write("p/a.c", "cuInit(0);")
    write(name, text)
    assert gen("needs", "--json", "p")["set_by"][0]["places"] == ["p/../lib/gpu.c:1"]


def test_a_guard_out_of_sight_can_be_declared(gen, needs):
    text = f"void g(void) {{ {NEW}; }}\nvoid f(void) {{ if (CULOAD_HAS(cuGreenCtxDestroy)) g(); }}"
    assert needs(text)["cuda"] == "12.4"
    assert "see --optional" in gen("needs", "a.c", "--max", "12.0", status=1).err
    answer = needs(text, "--optional", "cuGreenCtxDestroy")
    assert (answer["cuda"], symbols(answer["optional"])) == (None, ["cuGreenCtxDestroy"])


def test_includes_beside_a_file_are_followed_even_in_a_circle(needs, write):
    write("b.h", f'#include "a.c"\n{NEW};')
    assert needs('#include "b.h" /* ours */\n')["set_by"][0]["places"] == ["b.h:2"]


def test_vendored_headers_and_loaders_in_a_folder_are_not_calls(gen, write):
    write("p/main.c", '#include "cuload.h"\ncuInit(0);')
    gen("generate", "-o", "p", "--compat")
    for header in support.toolkit(support.api().toolkits[-1]).glob("cuda*.h"):
        write(f"p/nvidia/{header.name}", header.read_bytes())
    Path("p/loop").symlink_to(".")
    answer = gen("needs", "--json", "p")
    assert symbols(answer["required"]) == ["cuInit"]
    assert sum(note.startswith("skipped") for note in answer["notes"]) == 1
    assert "cannot be judged" in gen("needs", "p/cuload.c", status=2).err


@pytest.mark.parametrize(("limit", "status"), [("12.2", 1), ("12.4", 0), ("12030", 1), ("13", 0)])
def test_max_fails_only_what_exceeds_it(gen, write, limit, status):
    said = gen("needs", write("a.c", NEW), "--max", limit, status=status)
    assert ("above --max" in said.err) == bool(status)


@pytest.mark.parametrize(
    ("call", "words"), [("cuInit", "since 520, and some older"), (None, "branch unknown")]
)
def test_a_branch_that_is_not_known_is_not_guessed(gen, needs, call, words):
    newest = max(support.api().functions.values(), key=lambda function: function.since)
    assert needs(f"{call or newest.symbol}();")["driver_branch"] is None
    assert words in gen("needs", "a.c").out


@pytest.mark.parametrize(("branch", "version"), [("575", 12090), ("595", 13020)])
def test_a_real_driver_has_all_that_is_said_to_run_on_it(branch, version):
    driver, api = ctypes.CDLL(support.real_driver(branch)), support.api()
    promised = [f.symbol for f in api.functions_on("linux") if api.assured(f) <= version]
    assert {s for s in promised if not hasattr(driver, s)} <= {"cuEventCreateFromEGLSync"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "utf-16"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_file_saved_elsewhere_reads_as_a_clean_one(needs, ending, encoding):
    text = "#define CULOAD_CUDA_MAJOR \\\n 12\n// caf\xe9\n\ncuCtxCreate();\n"
    assert needs(text.replace("\n", ending).encode(encoding))["set_by"] == [
        {"name": "cuCtxCreate", "symbol": "cuCtxCreate_v2", "cuda": "3.2", "places": ["a.c:5"]}
    ]


def test_an_unreadable_file_in_a_folder_matters_only_if_it_may_be_code(gen, write):
    write("p/a.c", "cuInit(0);")
    write("p/Makefile.in", "clean: ; rm build/*")
    Path("p/logo.png").symlink_to("logo.png")
    assert "skipped p/logo.png" in gen("needs", "p", "--max", "12.0").out
    Path("p/b.c").symlink_to("b.c")
    assert "p/b.c: Too many levels" in gen("needs", "p", status=2).err


def test_a_file_past_the_limit_is_refused_unread(gen, write):
    os.truncate(write("a.c", NEW), 1 << 40)
    assert "a.c: larger than the limit of 256 MB" in gen("needs", "a.c", status=2).err


@pytest.mark.parametrize("opener", ["(", "{", "#if A\n", "#if ("])
def test_deep_nesting_is_read(needs, opener):
    assert needs(f"{NEW};\nif ({HAS}) {{" + opener * 5000)["cuda"] == "12.4"


@pytest.mark.parametrize("piece", ["#include <a>\n", "#define A b c d e f g h\n", HAS])
def test_a_file_that_is_too_dense_is_refused(gen, write, piece):
    assert "denser than the limit" in gen("needs", write("a.c", piece * 150_000), status=2).err


def test_includes_nest_to_any_depth(gen, write):
    for depth in range(1000):
        write(f"{depth}.h", f'#include "{depth + 1}.h"')
    write("1000.h", NEW)
    assert gen("needs", "--json", "0.h")["cuda"] == "12.4"


def test_memory_does_not_grow_with_the_number_of_files(gen, write):
    def peak(count):
        for number in range(count):
            write(f"{count}/{number}.c", text)
        tracemalloc.start()
        try:
            gen("needs", count)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    text = f"{NEW}; {' ' * 500}\n" * 200
    peak(1)  # It loads the spec.
    assert peak(40) - peak(4) < len(text)


def test_only_the_first_places_of_a_call_are_kept(gen, needs):
    assert needs(f"{NEW};\n" * 100)["set_by"][0]["places"] == [f"a.c:{n}" for n in range(1, 21)]
    assert "a.c:1 and many more" in gen("needs", "a.c").out


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (f"\n/* {NEW}", [], "a.c may be misread (a comment never ends)"),
        ("\n#define CULOAD_CUDA_MAJOR 10", [], "a.c:2: CULOAD_CUDA_MAJOR must be one of 11, 12"),
        ("", ["--max", "12.40"], "'12.40' is no CUDA version"),
        ("", ["--max", "12400"], "'12400' is no CUDA version"),
        ("", ["--max", "12.04"], "'12.04' is no CUDA version"),
        ("", ["--max", "twelve"], "'twelve' is no CUDA version"),
        ("", ["--cuda-major", "9"], "--cuda-major: CULOAD_CUDA_MAJOR must be one of 11, 12"),
        ("", ["--optional", "cuInti"], "nearest: cuInit"),
        ("", ["absent.c"], "absent.c: No such file"),
        ("", ["empty"], "empty: holds no C"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_gets_its_place_and_cause(gen, write, text, options, message):
    Path("empty").mkdir()
    assert message in gen("needs", write("a.c", text), *options, status=2).err
