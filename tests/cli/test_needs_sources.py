"""cuload-gen needs, on source files."""

import ctypes
from pathlib import Path

import pytest

import support

# cuGreenCtxCreate and cuGreenCtxDestroy came with 12.4, cuLibraryUnload with 12.0, cuInit with 2.0.
NEW = "cuGreenCtxDestroy(g)"
HAS = "CULOAD_HAS(cuGreenCtxCreate)"


@pytest.fixture
def needs(gen, write):
    return lambda text, *options: gen("needs", "--json", write("a.c", text), *options)


def symbols(calls):
    return [call["symbol"] for call in calls]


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
        f"#if 0\n{NEW};\n#endif\n",
        f"#if 1\n#elif OTHER\n{NEW};\n#else\n{NEW};\n#endif\n",
        f"#if defined(OTHER) && CUDA_VERSION < 12000\n{NEW};\n#endif\n",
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
        f"#ifdef OTHER\n#else\n{NEW};\n#endif\n",
        f"#if A\nif (a) {{\n#else\nif (b) {{\n#endif\n{NEW}; }}",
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
        f"if ({HAS} == 0) return; {NEW};",
        f"return {HAS} ? {NEW} : 0;",
        f"ok = {HAS} && {NEW} == 0;",
        f"const int green = {HAS}; if (green) {NEW};",
        f'if (cuload_has("cuGreenCtxCreate")) {NEW};',
        f"if (cuload_driver_version() >= 12040) {NEW};",
        f"int ok = 0; if (a) ok = {HAS}; if (ok) {NEW};",
        f"int ok = {HAS}; if (ok) {NEW}; }} void g(void) {{ int ok = {HAS}; if (a && ok) {NEW};",
        f"\n#ifdef A\nif (!{HAS}) return; {NEW};\n#endif\n",
        f"\n#ifdef A\nif (!{HAS}) return;\n#else\nif (!{HAS}) throw e;\n#endif\n{NEW};",
        f"if ({HAS}) {{\n#ifdef A\nreturn {NEW};\n#endif\n}}",
        f"\n#define DROP(g) do {{ if ({HAS}) {NEW}; }} while (0)\n",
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
        f"if (!{HAS}) {{ if (a) return; }} {NEW};",
        f"if (!{HAS} && a) return; {NEW};",
        f"if (a) b(); else if (!{HAS}) return; {NEW};",
        f"if (a) {{ if (!{HAS}) return; }} {NEW};",
        f"if (!{HAS}) goto out; a(); out: {NEW};",
        f"switch (a) {{ case 1: if (!{HAS}) break; case 2: {NEW}; }}",
        f"if (!{HAS}) return; }} void g(void) {{ {NEW};",
        f"green = {HAS}; green = 1; if (green) {NEW};",
        f"green = {HAS}; green |= forced; if (green) {NEW};",
        f"int ok = {HAS}; }} void g(int ok) {{ if (ok) {NEW};",
        f"if (CULOAD_HAS(cuLibraryUnload)) {NEW};",
        f"if (cuload_driver_version() >= 12030) {NEW};",
        f"int ok = 1; if (careful) ok = {HAS}; if (ok) {NEW};",
        f"if (forced) ok = 1; else ok = {HAS}; if (ok) {NEW};",
        f"ok = {HAS}; option(&ok); if (ok) {NEW};",
        f"ok = {HAS}; if (ok) {NEW}; }} void force(void) {{ ok = true;",
        f"\n#ifdef DEBUG\nif (!{HAS}) return;\n#endif\n{NEW};",
        f"\n#ifdef A\nif (!{HAS}) return;\n#else\n{NEW};\n#endif\n",
        f"\n#ifdef A\nif ({HAS})\n#endif\n{NEW};",
        f"\n#ifdef A\nif ({HAS}) {{\n#else\nif (a) {{\n#endif\n{NEW}; }}",
        f"int ok = {HAS};\n#ifdef A\nif (ok)\n#endif\n{NEW};",
        f"if (!{HAS}) {{ warn();\n#ifdef STRICT\nreturn;\n#endif\n}} {NEW};",
    ],
)
def test_a_call_that_its_guard_does_not_cover_is_required(needs, text):
    assert needs(f"void f(void) {{ {text} }}")["cuda"] == "12.4"


def test_an_entry_point_ahead_of_its_toolkit_guards_only_itself(needs):
    text = "if (CULOAD_HAS(cuMemBatchDecompressAsync)) { cuMemBatchDecompressAsync(); %s }"
    assert needs(text % "")["cuda"] is None
    assert needs(text % "cuStreamGetDevice();")["cuda"] == "12.8"


@pytest.mark.parametrize(
    ("macro", "use"),
    [
        ("CU(f, ...) check(cu##f(__VA_ARGS__))", "CU(GreenCtxDestroy, g)"),
        ("CU(call) check(cu ## call)", "CHECK(CU(GreenCtxDestroy(g)))"),
        ("CAT(a, b) a##b", "CAT(cu, GreenCtxDestroy)(g)"),
        ("GREEN(g, f) cuGreenCtx##f(g)", "GREEN(g,\n Destroy)"),
    ],
)
def test_a_name_that_a_macro_pastes_together_counts(gen, write, macro, use):
    write("p/gpu.h", f"#define {macro}\n")
    write("p/a.cpp", f'#include "gpu.h"\n{use};')
    assert gen("needs", "--json", "p")["cuda"] == "12.4"
    assert "cuGreenCtxDestroy" in gen("generate", "-o", "o", "--used-by", "p", "--json")["symbols"]


@pytest.mark.parametrize(
    ("name", "text", "sign"),
    [
        ("b.c", f"api->{NEW};", "b.c:1 has cuGreenCtxDestroy (12.4) as a member"),
        ("b.c", 'dlsym(h, "cuGreenCtxDestroy");', "b.c:1 has cuGreenCtxDestroy (12.4)"),
        ("b.h", "#define NEWER(f) f##_v2", "b.h pastes a version"),
        ("b.cu", "kernel<<<1, 1>>>();", "b.cu uses the CUDA runtime"),
        ("b.cpp", "#include <cuda_runtime.h>", "b.cpp uses the CUDA runtime"),
        ("b.py", f"cuload.{NEW}", "b.py names entry points"),
    ],
)
def test_calls_that_cannot_be_seen_are_never_passed_over_in_silence(gen, write, name, text, sign):
    write(f"p/{name}", text)
    write("p/a.c", "int main(void);")
    assert sign in gen("needs", "p", "--max", "12.0", status=2).err
    write("p/a.c", "cuInit(0);")
    assert sign in gen("needs", "p").out


def test_fetching_by_name_is_pointed_out(needs):
    assert "a.c:1 fetches functions by name" in needs("cuGetProcAddress(name);")["notes"][0]


def test_a_file_in_another_language_is_refused(gen, write):
    assert "a.py: cannot be judged" in gen("needs", write("a.py", f"cu.{NEW}"), status=2).err


def test_a_header_that_was_not_found_is_pointed_out(gen, needs, write):
    write("include/gpu.h", NEW)
    (note,) = needs('#include "cuload.h"\n#include <stdio.h>\n#include "gpu.h"\n')["notes"]
    assert '1 header, such as "gpu.h" of a.c' in note
    answer = gen("needs", "--json", "a.c", "include")
    assert (answer["cuda"], answer["notes"]) == ("12.4", [])


def test_a_guard_out_of_sight_is_pointed_out_and_can_be_declared(needs):
    text = f"void g(void) {{ {NEW}; }}\nvoid f(void) {{ if (CULOAD_HAS(cuGreenCtxDestroy)) g(); }}"
    assert "--optional cuGreenCtxDestroy" in needs(text)["notes"][0]
    answer = needs(text, "--optional", "cuGreenCtxDestroy")
    assert (answer["cuda"], symbols(answer["optional"])) == (None, ["cuGreenCtxDestroy"])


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
        ("#define CULOAD_EVERY_SYMBOL", [], "cuStreamGetCaptureInfo"),
        (
            "#ifndef CULOAD_CUDA_MAJOR\n#define CULOAD_CUDA_MAJOR 11\n#endif",
            [],
            "cuStreamGetCaptureInfo",
        ),
        (
            "#ifndef CULOAD_CUDA_MAJOR\n#define CULOAD_CUDA_MAJOR 11\n#endif",
            ["--cuda-major", "12"],
            "cuStreamGetCaptureInfo_v2",
        ),
        ("#include <cuda.h>\n#define CULOAD_CUDA_MAJOR 12", [], "cuStreamGetCaptureInfo_v3"),
        ("#ifdef OLD\n#define CULOAD_CUDA_MAJOR 12\n#endif", [], "cuStreamGetCaptureInfo_v3"),
    ],
)
def test_names_bind_as_the_compiler_would_bind_them(needs, top, options, expected):
    answer = needs(f'{top}\n#include "cuload.h"\ncuStreamGetCaptureInfo();', *options)
    assert symbols(answer["required"]) == [expected]


def test_a_setting_in_a_header_holds_for_just_the_files_that_include_it(gen, write):
    write(
        "p/inc/gpu.h", "#ifndef G\n#define G\n#define CULOAD_CUDA_MAJOR 12\ncuMemAdvise();\n#endif"
    )
    write("p/old.c", "#include <gpu.h>\ncuCtxCreate();")
    write("p/plain.cpp", "cuDeviceGetUuid();")
    assert symbols(gen("needs", "--json", "p")["required"]) == [
        "cuDeviceGetUuid_v2",
        "cuMemAdvise",
        "cuCtxCreate_v2",
    ]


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


@pytest.mark.parametrize("ending", [b"\r\n", b"\r"])
def test_a_file_saved_elsewhere_reads_as_a_clean_one(needs, ending):
    text = b"#define CULOAD_CUDA_MAJOR \\\n 12\n// caf\xe9\n\ncuCtxCreate();\n"
    assert needs(b"\xef\xbb\xbf" + text.replace(b"\n", ending))["set_by"] == [
        {"name": "cuCtxCreate", "symbol": "cuCtxCreate_v2", "cuda": "3.2", "places": ["a.c:5"]}
    ]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (f"\n/* {NEW}", [], "a.c:2: this comment never ends"),
        (NEW.encode("utf-16"), [], "a.c:1: not UTF-8"),
        ("\n#define CULOAD_CUDA_MAJOR 10", [], "a.c:2: CULOAD_CUDA_MAJOR must be one of 11, 12"),
        ("(" * 5000 + NEW, [], "a.c: nested too deeply"),
        (f"{NEW};\n#if " + "(" * 5000, [], "a.c: nested too deeply"),
        ("", ["--max", "twelve"], "'twelve' is no CUDA version"),
        ("", ["--cuda-major", "9"], "must be one of 11, 12"),
        ("", ["--optional", "cuInti"], "nearest: cuInit"),
        ("", ["absent.c"], "absent.c: No such file"),
        ("", ["empty"], "empty: holds no C"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_gets_its_place_and_cause(gen, write, text, options, message):
    Path("empty").mkdir()
    assert message in gen("needs", write("a.c", text), *options, status=2).err
