"""A pair compiles against the headers that it was written for, and fails once they change."""

import shutil

import pytest

from cuload_gen import cli
from support import WARNINGS, need, run

START = """\
#include <stdbool.h>
#ifdef __cplusplus
#  define EXPORTED extern "C"
#  define NOEXCEPT noexcept
#  define REFERENCE &
#else
#  define EXPORTED
#  define NOEXCEPT
#  define REFERENCE *
#endif
#if defined(__cplusplus) && __cplusplus >= 201703L
#  define NOEXCEPT_FROM_17 noexcept
#else
#  define NOEXCEPT_FROM_17
#endif
"""
DECLARATIONS = {
    "plain": "EXPORTED int plain(NUMBER n, bool negate);",
    "safe": "EXPORTED int safe(NUMBER n) NOEXCEPT;",
    "newly_safe": "EXPORTED int newly_safe(NUMBER n) NOEXCEPT_FROM_17;",
    "calls_back": "EXPORTED int calls_back(NUMBER n, void (*back)(int) NOEXCEPT) NOEXCEPT;",
    "by_reference": "EXPORTED int by_reference(const NUMBER REFERENCE n);",
    "tagged": "struct tagged;\nEXPORTED int tagged(NUMBER n, bool all, struct tagged *out);",
    "mangled": "int mangled(NUMBER n);",
    "inlined": "EXPORTED inline int inlined(NUMBER n) { return n > 0; }",
    "quits": "EXPORTED __attribute__((noreturn)) void quits(NUMBER n);",
    "constant": "EXPORTED __attribute__((const)) int constant(NUMBER n);",
    "masked": "EXPORTED int masked(NUMBER n);\n#define masked(n) 0",
    "overloaded": "EXPORTED int overloaded(NUMBER n);\n"
    "#ifdef __cplusplus\nint overloaded(char *, char *);\n#endif",
    "debugs": "#ifndef NDEBUG\nEXPORTED int debugs(NUMBER n) NOEXCEPT;\n#endif",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    (folder / "my.h").write_text(START + "\n".join(DECLARATIONS.values()) + "\n")
    flags = ["--name", "my", "--header", "my.h", "--library", "libmy.so", "-DNUMBER=int"]
    assert cli.main(["wrap", *flags, f"-I{folder}", f"-o{folder}"]) == 0
    return folder


@pytest.mark.parametrize(
    "compiler", ["gcc -xc", "clang -xc", "g++ -xc++ -std=c++11", "clang++ -xc++ -std=c++17"]
)
def test_every_changed_function_is_an_error(compiler, folder, tmp_path):
    need(compiler.split()[0], "install the packages of .ci/packages")
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    command = [*compiler.split(), *WARNINGS, "-c", tmp_path / "cuload_my.c", "-o", tmp_path / "o"]
    run(*command)
    run(*command, "-DNDEBUG")

    header = tmp_path / "my.h"
    header.write_text(header.read_text().replace("NUMBER", "long"))
    errors = run(*command, "-w", check=False).stderr
    assert [name for name in DECLARATIONS if f"AS_DECLARED({name}," not in errors] == []
