"""Headers, descriptors and options with a mistake in them, and files as people save them."""

import json

import pytest

from cuload_gen import cli
from support import WARNINGS, need, run
from targets import library_path

HEADER = """\
#define MY_MAJOR 3
typedef enum { MY_OK, MY_FAILED } my_status;
my_status my_run(void);
int my_count(void);
__attribute__((noreturn)) void my_exit(void);
"""
DESCRIPTOR = """\
format = 1
name = "my"
headers = ["my.h"]

[linux]
files = ["libmy.so.{MY_MAJOR}"]
folders = ["$MY_HOME/lib*"]

[recognise]
symbol = "my_run"
exact = true

[status]
type = "my_status"
no_library = "MY_FAILED"
no_function = "MY_FAILED"

[results]
my_count = "0"
"""
REPORT = """#include "out/cuload_my.c"
int main(void) { return puts(my_run() ? cuload_my_last_error() : cuload_my_path()) < 0; }"""
FLAGS = ["--name", "my", "--header", "my.h", "--library", "libmy.so.3"]


@pytest.fixture
def wrap(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that has my.h and my.toml. Gives its status and all it said."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.h").write_text(HEADER)
    (tmp_path / "my.toml").write_text(DESCRIPTOR)

    def command(*arguments):
        status = cli.main(["wrap", "-I", ".", "-o", "out", *arguments])
        assert (tmp_path / "out").exists() == (status == 0)
        return status, "".join(capsys.readouterr())

    return command


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("format = 1", "newer = 3\nformat = 2", 2, "format = 1"),
        ("format = 1", "format = true", 1, "format = 1"),
        ("exact = true", '[windows]\nrivals = ["my.dll"]', 12, "needs exact"),
        ("files =", 'rivals = ["libmy.so.{MY_MAJOR}"]\nfiles =', 6, "whole name"),
        ('"my"', '"My Library"', 2, "small letters"),
        ('"my"', '"debug"', 2, "use of its own"),
        ('["my.h"]', '"my.h"', 3, "expected list"),
        ('["my.h"]', '["my.h"', 5, "Unclosed array"),
        ("files =", "file =", 6, "unknown; expected files, folders"),
        ("libmy.so", "/opt/libmy.so", 6, "without a folder"),
        ("MY_MAJOR", "MY_MINOR", 6, "undeclared identifier 'MY_MINOR'"),
        ("$MY_HOME/lib*", "lib", 7, "begins with / or a $VARIABLE"),
        ("$MY_HOME", "/opt/$MY_RELEASE", 7, "no other $"),
        ("$MY_HOME", "$ORIGIN", 7, "-Wl,-rpath,'$ORIGIN/lib'"),
        ("$MY_HOME", "${ORIGIN}", 7, "-Wl,-rpath,'$ORIGIN/lib'"),
        ("[recognise]", "[windows]\nfolders = ['$ORIGIN']\n[recognise]", 10, "<program>"),
        ("libmy.so.{MY_MAJOR}", "my", 6, "such as libz.so.1"),
        ('"my_run"', '"my_walk"', 10, "no function my_walk"),
        ("true", '"yes"', 11, "expected bool"),
        ('no_library = "MY_FAILED"\n', "", 13, "needs both type and no_library"),
        ('no_library = "MY_FAILED"', "no_library = 0", 15, "use [results_by_type]"),
        ('no_library = "MY_FAILED"', "no_library = true", 15, "expected str"),
        ('no_library = "MY_FAILED"', 'no_library = "my_run()"', 15, "constant expression"),
        ('"my_status"', '"my_state"', 14, "my_state"),
        ('no_library = "MY_FAILED"', 'no_library = "MY_GONE"', 15, "MY_GONE"),
        ('no_function = "MY_FAILED"', 'no_function = "MY_OK"', 16, "0 means success"),
        ("\n[results]", 'texts = ["my_count"]\n[results]', 17, "expected const char *my_count"),
        ('my_count = "0"', 'my_count = "nothing"', 19, "undeclared identifier 'nothing'"),
        ('my_count = "0"', 'my_exit = "0"', 19, "does not return"),
        ('my_count = "0"', "my_count = 0.5", 19, "expected str"),
        ("[results]\nmy_count", "[results_by_type]\nmy_state", 19, "nearest: my_status"),
        ("[results]\nmy_count", "[results_by_type]\nvoid", 19, "no function returns"),
        ("[results]", '[results_by_type]\nmy_status = "gone"\n[results]', 19, "'gone'"),
        ("format = 1", 'format = 1\nextends = "rocn"', 2, "no descriptor is called 'rocn'"),
        ("[results]", '[ready]\nsource = "my.c"\n[results]', 18, "only cuload's own"),
    ],
)
def test_mistake_in_a_descriptor_gets_its_line_and_cause(old, new, line, cause, wrap, tmp_path):
    (tmp_path / "my.toml").write_text(DESCRIPTOR.replace(old, new, 1))
    status, said = wrap("my.toml")
    assert status == 2
    assert said.startswith(f"cuload-gen: my.toml:{line}: ")
    assert cause in said


@pytest.mark.parametrize(
    ("text", "causes"),
    [
        ('#include "gone.h"', ["my.h:1: 'gone.h' file not found", "gone.h with -I"]),
        ("#ifndef MY_OS\n#error define MY_OS\n#endif", ["my.h:2: define MY_OS", "with -D"]),
        ("int my_save(my_file *file);", ["my.h:1: unknown type name 'my_file'", "--header"]),
        ("namespace my { int run(); }", ["my.h:1: ", "C++"]),
        ("typedef int my_number;", ["my.h: no function there"]),
        ("int cul_run(void);", ["cannot wrap cul_run"]),
    ],
)
def test_header_that_cannot_be_used_gets_the_cause_and_a_remedy(text, causes, wrap, tmp_path):
    (tmp_path / "my.h").write_text(text)
    status, said = wrap(*FLAGS)
    assert status == 2
    assert [cause for cause in causes if cause not in said] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give a recipe, a descriptor, or all of"),
        (["cublass"], "none of the recipes hip, hiprtc, cublas"),
        (["nvml"], "generate --library"),
        (["cublas"], "Name the folder that holds cublas_v2.h with -I"),
        ([*FLAGS, "-I", "nowhere"], "-I nowhere: no such folder"),
        ([*FLAGS, "--library", "/opt/libmy.so"], "--library: expected a file's name"),
        ([*FLAGS, "--library", "png"], "--library: expected the whole name of a shared library"),
        ([*FLAGS, "--library", "python3.11"], "such as libz.so.1"),
        ([*FLAGS, "--library", "libpng.a"], "such as libz.so.1"),
        ([*FLAGS, "--library", "PNG.LIB"], "such as libz.so.1"),
        ([*FLAGS, "-D", "1=2"], "-D: expected NAME or NAME=VALUE"),
        ([*FLAGS, "--prefix", "1"], "cannot begin a C identifier"),
        ([*FLAGS, "--used-by", "my.toml/x"], "my.toml/x: Not a directory"),
        ([*FLAGS, "--only", "my.h"], "my.h:2: 'typedef' is no name"),
    ],
)
def test_bad_option_is_named(arguments, cause, wrap):
    status, said = wrap(*arguments)
    assert status == 2
    assert cause in said


def test_files_read_the_same_as_windows_saves_them(wrap, tmp_path):
    wrap("my.toml")
    clean = (tmp_path / "out/cuload_my.c").read_bytes()
    for name, comment in [("my.h", b"/* caf\xe9 */\n"), ("my.toml", "# café\n".encode())]:
        text = comment + (tmp_path / name).read_bytes()
        (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    assert wrap("my.toml")[0] == 0
    assert (tmp_path / "out/cuload_my.c").read_bytes() == clean


def test_other_librarys_header_is_left_out_and_named(wrap, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/other.h").write_text("int other_run(void);")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/part.h").write_text("int my_part(void);")
    (tmp_path / "mine/all.h").write_text(
        '#include <other.h>\n#include <mine/part.h>\n#include "math.h"'
    )
    flags = ["--name", "my", "--header", "mine/all.h", "--library", "libmy.so", "-Iother", "--json"]
    answer = json.loads(wrap(*flags)[1])
    assert answer["symbols"] == ["my_part"]
    assert "other.h; --header adds one" in answer["notes"][-1]
    assert json.loads(wrap(*flags, "--header", "other.h")[1])["symbols"] == ["other_run", "my_part"]


def test_descriptor_finds_only_the_headers_major_version(wrap, tmp_path):
    odd = 'a "b\\ ??/ cuload_x %s é'
    folder = tmp_path / odd / "lib"
    text = DESCRIPTOR.replace('"$MY_HOME/lib*"', f"'$MY_HOME/lib*', '{folder}'")
    (tmp_path / "my.toml").write_text(text, encoding="utf-8")
    assert wrap("my.toml")[0] == 0
    for major, place in [(3, folder), (3, tmp_path / "[home]/lib64"), (2, tmp_path / "old")]:
        place.mkdir(parents=True)
        file = place / f"libmy.so.{major}"
        source = "int my_run(void) { return 0; }"
        run("cc", "-shared", f"-Wl,-soname,{file.name}", "-xc", "-", "-o", file, input=source)
    run("cc", "-std=c99", "-I.", "-xc", "-", "-o", "program", input=REPORT)

    def found(**env):
        return run("./program", env=library_path(tmp_path / "old") | env).stdout.strip()

    assert found() == f"{folder}/libmy.so.3"
    assert found(MY_HOME=tmp_path / "[home]") == f"{tmp_path}/[home]/lib64/libmy.so.3"
    assert found(CULOAD_MY=tmp_path / "old/libmy.so.2").endswith("the headers are for libmy.so.3")


@pytest.mark.parametrize("rivals", ["", 'rivals = ["libmy.so.3"]'], ids=["alone", "rivals"])
def test_named_copy_is_taken_beside_another_unless_there_is_no_room(rivals, wrap, tmp_path):
    (tmp_path / "my.toml").write_text(DESCRIPTOR.replace("[linux]", f"[linux]\n{rivals}"))
    wrap("my.toml")
    first, second = tmp_path / "first.so", tmp_path / "second.so"
    for file in (first, second):
        source = "int my_run(void) { return 0; }"
        run("cc", "-shared", "-Wl,-soname,libmy.so.3", "-xc", "-", "-o", file, input=source)
    run("cc", "-I.", "-xc", "-", "-o", "program", input=REPORT)

    def found(named):
        return run("./program", env={"LD_PRELOAD": first, "CULOAD_MY": named}).stdout.strip()

    assert found(first) == str(first)
    refusal = f"cannot use {second}: the process has another libmy.so.3, and no room for two"
    assert found(second) == (refusal if rivals else str(second))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b"double odd();", "no prototype"),
        (b'#ifdef __cplusplus\nextern "C"\n#endif\ndouble odd();', None),
        (
            b"typedef float wide __attribute__((vector_size(32)));\n"
            b'__attribute__((target("avx"))) wide odd(wide a);',
            "passes vectors of an instruction set of its own",
        ),
        (b"void odd(_Float16 *half);", None),
        (b'__attribute__((deprecated("caf\xe9"))) int odd(void);', None),
        (b"int odd(int n, int a[*], int b[n], int c[*][*]);", None),
        (b'#include "ifaddrs.h"\nint odd(void);', None),
    ],
)
def test_unusual_declaration_is_wrapped_or_listed(text, reason, wrap, tmp_path):
    (tmp_path / "my.h").write_bytes(b"int usual(void);\n" + text)
    answer = json.loads(wrap(*FLAGS, "--json")[1])
    assert answer["unforwardable"] == ({"odd": reason} if reason else {})
    assert answer["symbols"] == (["usual"] if reason else ["usual", "odd"])
    run("cc", "-fsyntax-only", "-I.", "out/cuload_my.c")


def test_programs_own_header_is_read_though_the_library_has_one_of_that_name(wrap, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/my.h").write_text("#define COUNT my_count()")
    assert json.loads(wrap(*FLAGS, "--used-by", "src", "--json")[1])["symbols"] == ["my_count"]


@pytest.mark.parametrize("language", ["c", "c++"])
def test_macros_named_like_the_runtimes_words_break_nothing_and_stay(language, wrap, tmp_path):
    if language == "c++":
        need("g++", "apt install g++")
    words = ["status", "name", "path", "symbol", "address", "slot", "cold", "noreturn"]
    macros = "".join(f"#define {word} {n}\n" for n, word in enumerate(words, 1))
    header = f'#ifdef __cplusplus\nextern "C" {{\n#endif\n{HEADER}#ifdef __cplusplus\n}}\n#endif\n'
    (tmp_path / "my.h").write_text(f"{header}{macros}#define search(a, b, c) (a + b + c)\n")
    assert wrap("my.toml")[0] == 0
    program = """#include "out/cuload_my.c"
    int main(void) { return printf("%d %d", search(status, name, path), (int)my_run()) < 0; }"""
    run("cc", *WARNINGS, "-I.", "-x", language, "-", "-ldl", "-o", "app", input=program)
    assert run("./app").stdout == "6 1"
    caller = '#include "out/cuload_my.h"\nchar kept[path == 3 ? 1 : -1];'
    run("cc", *WARNINGS, "-I.", "-fsyntax-only", "-x", language, "-", input=caller)
