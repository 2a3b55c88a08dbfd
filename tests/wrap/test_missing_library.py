"""What a wrapped program does without its library, and what the command says of that."""

import json

import pytest

from cuload_gen import cli
from shared_libraries import shared_library
from support import WARNINGS, need, run

HEADER = """\
#ifdef __cplusplus
extern "C" {
#endif
enum my_answer { MY_NO, MY_YES };
typedef int my_status;
typedef void my_nothing;
enum my_answer my_parse(void), my_resume(void), my_is_idle(void);
my_status my_run(void);
const char *my_text(void);
int my_count(void);
void my_end(void);
my_nothing my_reset(void);
__attribute__((noreturn)) void my_exit(void);
#ifdef __cplusplus
}
#endif
"""
START = 'format = 1\nname = "my"\nheaders = ["my.h"]\nlinux.files = ["libmy.so.1"]\n'
STATUS = '[status]\ntype = "my_status"\nno_library = -1\n'


@pytest.fixture
def wrap(tmp_path, monkeypatch, capsys):
    """Wraps my.h by a descriptor with these tables. Gives what the command printed."""
    monkeypatch.chdir(tmp_path)

    def command(tables, *arguments, header=HEADER):
        (tmp_path / "my.h").write_text(header)
        (tmp_path / "my.toml").write_text(START + tables)
        assert cli.main(["wrap", "my.toml", "-I.", "-o.", *arguments]) == 0
        return capsys.readouterr().out

    return command


def build(body, language="c"):
    source = f'#include "cuload_my.c"\nint main(void) {{ {body} return 0; }}'
    run("cc", *WARNINGS, "-I.", "-x", language, "-", "-ldl", input=source)


@pytest.mark.parametrize("language", ["c", "c++"])
def test_one_line_serves_every_function_that_returns_a_type(language, wrap):
    if language == "c++":
        need("g++", "apt install g++")
    tables = """
        [results_by_type]
        "enum my_answer" = 0
        "const char*" = '"none"'
        int = -7
        void = 0
        [results]
        my_is_idle = "MY_YES"
    """
    assert json.loads(wrap(tables, "--json"))["aborting"] == ["my_run", "my_exit"]
    body = """my_end(); my_reset();
        printf("%d%d%d %s %d", my_parse(), my_resume(), my_is_idle(), my_text(), my_count());
        printf(" %d", cuload_my_load(NULL));"""
    build(body, language)
    assert run("./a.out").stdout == "001 none -7 -1"


@pytest.mark.parametrize(("code", "value"), [("-1", -1), ('"-MY_YES - 1"', -2)])
def test_code_is_a_number_or_expression_and_serves_a_missing_function(code, value, wrap, tmp_path):
    wrap(STATUS.replace("-1", code))
    build('printf("%d %d", cuload_my_load(NULL), my_run());')
    older = shared_library(tmp_path / "older.so", "void my_end(void) {}")
    assert run("./a.out").stdout == f"{value} {value}"
    assert run("./a.out", env={"CULOAD_MY": older}).stdout == f"0 {value}"


def test_functions_that_would_abort_are_listed_by_type(wrap):
    assert wrap(STATUS + "[results]\nmy_count = 0").splitlines()[1:5] == [
        "Without the library, 7 functions would abort. "
        "Test cuload_my_load first, or give results in a descriptor.",
        "  enum my_answer: my_parse, my_resume, my_is_idle",
        "  void: my_end, my_reset, my_exit",
        "  const char *: my_text",
    ]
    assert "any call aborts" in wrap("")
    assert "abort" not in wrap(STATUS, header="typedef int my_status; my_status my_run(void);")


def test_list_of_functions_that_would_abort_is_bounded(wrap):
    many = "".join(f"struct s{n % 20} *f{n}(void);" for n in range(200))
    lines = wrap(STATUS, header=f"typedef int my_status; my_status my_run(void);{many}").split("\n")
    assert "200 functions would abort" in lines[1]
    assert lines[2] == "  struct s0 *: f0, f20, f40, f60, f80, and 5 more"
    assert [line for line in lines[12:] if line.startswith(" ")] == ["  and 10 more"]


@pytest.mark.parametrize("cut", [[], ["--only", "list"]], ids=["whole", "cut"])
def test_other_library_is_refused_and_an_older_release_is_not(cut, wrap, tmp_path):
    (tmp_path / "list").write_text("my_parse")
    wrap("", *cut)
    build("puts(cuload_my_load(NULL) ? cuload_my_last_error() : cuload_my_path());")
    older = shared_library(tmp_path / "older/libmy.so.1", "void my_end(void) {}")
    other = shared_library(tmp_path / "other/libmy.so.1", "void other_end(void) {}")
    assert run("./a.out", env={"CULOAD_MY": older}).stdout == f"{older}\n"
    refusal = f"cannot use {other}: it is not library my\n"
    assert run("./a.out", env={"CULOAD_MY": other}).stdout == refusal
    both = {"LD_LIBRARY_PATH": f"{other.parent}:{older.parent}"}
    assert run("./a.out", env=both).stdout == f"{older}\n"
