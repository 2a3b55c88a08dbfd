"""A library of our own, with every kind of declaration: wrapped, it does as it does linked."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from support import WARNINGS, need, run
from targets import WINDOWS, WINE, library_path, windows_machine
from wrapping import LIBC, needed, wrap

HERE = Path(__file__).parent
CALLER = HERE / "every_caller.c"
FILES = ["--library", "libevery.so.1", "--library", "every.dll"]
EVERY = ["--name", "every", "--header", HERE / "every.h", *FILES]
DESCRIPTOR = """\
format = 1
name = "every"
headers = ["every.h"]
linux.files = ["libevery.so.1"]

[status]
type = "every_status"
no_library = "EVERY_ERROR_NO_LIBRARY"
no_function = "EVERY_ERROR_TOO_OLD"
texts = ["every_name"]

[results]
every_newer_value = "-9"
every_newer_void = "(void)0"
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("library") / "libevery.so.1"
    run(
        "cc",
        *WARNINGS,
        "-shared",
        "-fPIC",
        f"-Wl,-soname,{path.name}",
        HERE / "every.c",
        "-o",
        path,
    )
    return path


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    wrap(*EVERY, "-o", folder)
    return folder


@pytest.fixture(scope="module")
def described(tmp_path_factory):
    folder = tmp_path_factory.mktemp("described")
    (folder / "every.toml").write_text(DESCRIPTOR)
    wrap(folder / "every.toml", "-I", HERE, "-o", folder)
    return folder


def output(program, library):
    done = run(program, env=library_path(library.parent), check=False)
    assert done.returncode == 3, done.stderr
    return done.stdout


def says(pair, body, tmp_path, **env):
    """Runs the statements in `body` over a pair."""
    source = f'#include "cuload_every.h"\nint main(void) {{ {body} return 0; }}'
    program = tmp_path / "program"
    run(
        "cc",
        f"-I{HERE}",
        f"-I{pair}",
        pair / "cuload_every.c",
        "-xc",
        "-",
        "-o",
        program,
        input=source,
    )
    return run(program, env=env, check=False)


@pytest.mark.parametrize(
    "compiler",
    [["gcc", "-O2", "-DNDEBUG"], ["gcc", "-std=c99"], ["gcc", "-O2", "-flto"], ["clang", "-O2"]],
    ids=" ".join,
)
def test_every_call_gives_what_it_gives_linked(compiler, library, plain, tmp_path):
    need(compiler[0], f"apt install {compiler[0]}")
    # Clang objects to the header's own f(), and to the caller's way of making a complex number.
    lenient = ["-Wno-strict-prototypes"]
    command = [*compiler, *WARNINGS, *lenient, f"-I{HERE}", CALLER]
    run(*command, library, "-o", tmp_path / "linked")
    run(*command, plain / "cuload_every.c", "-ldl", "-o", tmp_path / "wrapped")
    assert needed(tmp_path / "wrapped") <= LIBC
    linked = output(tmp_path / "linked", library)
    assert "every_many(1, 2, 3, 4, 5, 6, 7, &count, 9, 10, pair, 12, 13, 14) = 6" in linked
    assert output(tmp_path / "wrapped", library) == linked


def test_function_that_only_cpp_sees_is_served_to_headers_of_one_version(library, tmp_path):
    cpp = need("g++", "apt install g++")
    assert "every_for_cpp (declared only for C++" in wrap(*EVERY, "-o", tmp_path).stdout

    header = Path(shutil.copy(HERE / "every.h", tmp_path))
    names = "--name", "every", "--header", header, "--library", "libevery.so.{EVERY_MAJOR}"
    wrap(*names, "-I", HERE, "-o", tmp_path)
    build = "cc", *WARNINGS, f"-I{HERE}", "-c", tmp_path / "cuload_every.c", "-o"
    run(*build, tmp_path / "pair.o")
    run(cpp, "-xc++", CALLER, "-xnone", tmp_path / "pair.o", "-ldl", "-o", tmp_path / "wrapped")
    assert "EVERY_RED), out) = 15.000" in output(tmp_path / "wrapped", library)

    header.write_text(header.read_text().replace("EVERY_MAJOR 1", "EVERY_MAJOR 2"))
    assert "wrap again" in run(*build, tmp_path / "outdated.o", check=False).stderr


def test_same_on_windows_whose_header_says_dllimport(tmp_path):
    WINDOWS.file("empty.exe")
    mingw = ["x86_64-w64-mingw32-gcc", "-O2", *WARNINGS, f"-I{HERE}"]
    wrap(*EVERY, "-o", tmp_path, env={"CC": mingw[0]})
    run(*mingw, "-shared", HERE / "every.c", "-o", tmp_path / "every.dll")
    run(*mingw, CALLER, tmp_path / "every.dll", "-o", tmp_path / "linked.exe")
    run(*mingw, CALLER, tmp_path / "cuload_every.c", "-o", tmp_path / "wrapped.exe")
    with windows_machine():
        linked, wrapped = (
            run("wine", tmp_path / name, env=WINE, check=False)
            for name in ("linked.exe", "wrapped.exe")
        )
        assert (wrapped.returncode, wrapped.stdout) == (3, linked.stdout)
        assert "every_foreign(1, 2, 3) = 123.000" in wrapped.stdout

        # The working directory is not searched, and PATH is.
        elsewhere = tmp_path / "elsewhere"
        elsewhere.mkdir()
        shutil.move(tmp_path / "every.dll", elsewhere)
        done = run("wine", tmp_path / "wrapped.exe", env=WINE, cwd=elsewhere, check=False)
        assert "no library every found: tried every.dll" in done.stderr
        on_path = WINE | {"WINEPATH": f"Z:{elsewhere}"}
        assert (
            run("wine", tmp_path / "wrapped.exe", env=on_path, check=False).stdout == linked.stdout
        )


def test_what_cannot_be_forwarded_is_listed_and_nothing_of_the_c_library_is_wrapped(tmp_path):
    answer = json.loads(wrap(*EVERY, "-o", tmp_path, "--json").stdout)
    answer["unforwardable"].pop("every_for_cpp", None)  # It is seen only with a C++ compiler.
    assert answer["unforwardable"] == {
        "every_print": "variadic",
        "every_counter": "data",
        "every_mark": "returns twice",
        "every_reveal": "passes a struct that is not defined",
    }
    assert "every_in_part" in answer["symbols"]
    assert [name for name in answer["symbols"] if not name.startswith("every_")] == []
    assert {"every_inline", "every_mangled"}.isdisjoint(answer["symbols"])
    assert "every_print (variadic)" in (tmp_path / "cuload_every.h").read_text()


def test_questions_about_the_library(library, plain, tmp_path):
    body = """
        printf("%d %s\\n", cuload_every_load(NULL), cuload_every_path());
        printf("%d%d%d%d ", CULOAD_EVERY_HAS(every_try), CULOAD_EVERY_HAS(every_labelled),
               CULOAD_EVERY_HAS(every_renamed), CULOAD_EVERY_HAS(every_newer));
        printf("%d%d ", cuload_every_has("every_print"), cuload_every_has("printf"));
        printf("%d ", *(int *)cuload_every_symbol("every_counter"));
        printf("%d", cuload_every_resolve_all() > 30 && CULOAD_EVERY_HAS(every_labelled));
    """
    done = says(plain, body, tmp_path, CULOAD_EVERY=library)
    assert done.stdout == f"0 {library}\n1110 10 41 1"


@pytest.mark.parametrize("call", ["every_old()", "every_store(NULL)", "every_try(NULL)"])
def test_without_a_descriptor_no_result_is_invented(call, plain, tmp_path):
    done = says(plain, f"if (!cuload_every_load(NULL)) return 1; {call};", tmp_path)
    assert done.returncode == -signal.SIGABRT
    name = call.partition("(")[0]
    assert done.stderr.startswith(
        f"cuload: cannot call {name}: no library every found: tried libevery"
    )


def test_missing_function_aborts_with_the_file_that_lacks_it(library, plain, tmp_path):
    done = says(plain, "every_newer_value();", tmp_path, CULOAD_EVERY=library)
    assert done.returncode == -signal.SIGABRT
    assert f"every_newer_value: not in {library}" in done.stderr


def test_descriptor_gives_codes_values_and_texts(library, described, tmp_path):
    body = """
        every_status status = every_newer();
        printf("%d %.16s, ", status, cuload_every_take_error(status));
        every_newer_void();
        printf("%d, %s", every_newer_value(), every_name(status));
    """
    assert says(described, body, tmp_path).stdout == "-4 no library every, -9, no library"
    done = says(described, body, tmp_path, CULOAD_EVERY=library)
    assert done.stdout == "7 every_newer: not, -9, the library's failure"


def test_mock_takes_the_place_of_the_library(plain, tmp_path):
    body = """
        void *lookup(const char *, void *);
        printf("%d ", cuload_every_load_with(lookup, NULL));
        printf("%d", every_helper(-4)); }
        void *lookup(const char *symbol, void *user) { return symbol[6] == 'h' ? abs : user; }
        int unused(void) {
    """
    assert says(plain, body, tmp_path).stdout == "0 4"


def test_copy_is_hidden_though_the_header_says_otherwise(plain, tmp_path):
    plugin = tmp_path / "plugin.so"
    run("cc", "-shared", "-fPIC", f"-I{HERE}", CALLER, plain / "cuload_every.c", "-o", plugin)
    assert run("nm", "-D", "--defined-only", "-j", plugin).stdout.split() == ["main"]


def test_cut_down_and_prefixed_pair_serves_the_program(library, tmp_path):
    answer = wrap(*EVERY, "-o", tmp_path, "--used-by", CALLER, "--prefix", "my_", "--json")
    symbols = json.loads(answer.stdout)["symbols"]
    assert {"every_a_thing", "every_helper", "every_renamed_v2"} <= set(symbols)
    assert "every_newer" not in symbols
    flags = [f"-I{HERE}", "-include", tmp_path / "cuload_every.h"]
    run("cc", *flags, "-c", CALLER, "-o", tmp_path / "caller.o")
    run(
        "cc",
        f"-I{HERE}",
        tmp_path / "caller.o",
        tmp_path / "cuload_every.c",
        "-o",
        tmp_path / "app",
    )
    run("cc", CALLER, library, "-o", tmp_path / "linked")
    assert output(tmp_path / "app", library) == output(tmp_path / "linked", library)
    names = run("nm", "-gj", tmp_path / "caller.o").stdout.split()
    assert [name for name in names if name.startswith("every_")] == ["every_label_v2"]


def test_object_file_and_list_cut_the_pair_too(tmp_path):
    source = '#include "every.h"\nint main(void) { return every_labelled(every_old()); }'
    run("cc", f"-I{HERE}", "-c", "-xc", "-", "-o", tmp_path / "main.o", input=source)
    (tmp_path / "list").write_bytes(b"\xef\xbb\xbfevery_inline  # caf\xe9\r\n")
    cuts = ["--used-by", tmp_path / "main.o", "--only", tmp_path / "list"]
    answer = json.loads(wrap(*EVERY, "-o", tmp_path, *cuts, "--json").stdout)
    assert sorted(answer["symbols"]) == ["every_helper", "every_labelled", "every_old"]
