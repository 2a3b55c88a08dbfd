"""What other libraries' headers do, in small."""

import json

import pytest

from cuload_gen import cli
from shared_libraries import shared_library
from support import WARNINGS, run
from targets import library_path

FLAGS = ["--name", "my", "--library", "libmy.so.1"]


@pytest.fixture
def wrap(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that has this my.h. Gives all that it said."""
    monkeypatch.chdir(tmp_path)

    def command(header, *arguments):
        (tmp_path / "my.h").write_text(header)
        cli.main(["wrap", f"-I{tmp_path}", "-o.", *arguments])
        return "".join(capsys.readouterr())

    return command


def test_what_is_declared_is_found_in_a_library_that_this_one_needs(wrap, tmp_path):
    """So it is with OpenSSL's libcrypto, and the libtinfo of ncurses."""
    wrap("extern int my_rows; int my_columns(void);", *FLAGS, "--header", "my.h")
    source = "int my_rows = 24, stranger; int my_columns(void) { return 80; }"
    base = shared_library(tmp_path / "libbase.so", source)
    shared_library(tmp_path / "libmy.so.1", "", "-Wl,--no-as-needed", base)
    source = """#include "cuload_my.c"
        int main(void) {
            printf("%d %d ", my_columns(), *(int *)cuload_my_symbol("my_rows"));
            printf("%d%d", CULOAD_MY_HAS(my_columns), cuload_my_has("stranger"));
            return cuload_my_has("puts") + cuload_my_has("");
        }"""
    run("cc", *WARNINGS, "-I.", "-xc", "-", "-ldl", input=source)
    assert run("./a.out", env=library_path(tmp_path)).stdout == "80 24 10"


def test_inline_function_that_a_macro_made_keeps_only_what_it_calls(wrap, tmp_path):
    header = """#define STACK(name) static inline int name(void) { return my_count(); }
        int my_count(void), my_other(void);
        STACK(count_keys)
        static inline int count_all(void) { /* not my_other */ return count_keys(); }"""
    (tmp_path / "list").write_text("count_all")
    said = wrap(header, *FLAGS, "--header", "my.h", "--only", "list", "--json")
    assert json.loads(said)["symbols"] == ["my_count"]


def test_program_is_told_which_of_its_calls_cannot_be_forwarded(wrap, tmp_path):
    header = "int my_run(void), my_set(int, ...), my_get(int, ...);"
    (tmp_path / "main.c").write_text("int main(void) { return my_set(1) + my_run(); }")
    said = wrap(header, *FLAGS, "--header", "my.h", "--used-by", "main.c")
    assert "finds them:\n  my_set (variadic)\n" in said
    assert "my_get" not in said


def test_c_librarys_header_is_refused_with_the_reason(wrap):
    assert "the C library's headers are never wrapped" in wrap("", *FLAGS, "--header", "math.h")


def test_header_that_needs_one_of_the_c_librarys_first(wrap):
    """So does jpeglib.h."""
    header = "int my_save(FILE *file);"
    assert "first, with --header" in wrap(header, *FLAGS, "--header", "my.h")
    assert "1 function" in wrap(header, *FLAGS, "--header", "stdio.h", "--header", "my.h")
    run("cc", *WARNINGS, "-fsyntax-only", "cuload_my.c")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('[when."1"]\nheaders = ["other.h"]', "cannot change headers"),
        ('own_headers = ["mine.h"]', "own_headers matches no header"),
    ],
)
def test_descriptor_that_would_wrap_less_than_it_says_is_refused(entry, cause, wrap, tmp_path):
    start = 'format = 1\nname = "my"\nheaders = ["my.h"]\nlinux.files = ["libmy.so"]\n'
    (tmp_path / "my.toml").write_text(start + entry)
    assert cause in wrap("int my_run(void);", "my.toml")
