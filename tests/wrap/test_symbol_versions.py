"""A library with ELF versions: a wrapped program gets what linking gives, or is told why not."""

import shutil
from pathlib import Path

import pytest

from cuload_gen import cli
from shared_libraries import shared_library
from support import WARNINGS, need, need_toolchain, run
from targets import library_path

HEADER = """\
#ifdef __cplusplus
extern "C"
#endif
int my_size(void);
int my_plain(void);
extern int my_limit;
"""
DESCRIPTOR = """\
format = 1
name = "my"
headers = ["my.h"]
linux.files = ["libmy.so.2", "libmy.so.1"]
status = { type = "int", no_library = -1, no_function = -2 }
"""
CALLER = '#include <stdio.h>\n#include "my.h"\nint main(void) { printf("%d", my_size()); }'
# The definitions of my_size in each release, with what they return. "" has no version.
RELEASES = {
    "unversioned": {"": 1},
    "first": {"@@MY_1": 1},
    "second": {"@MY_1": 1, "@@MY_2": 2},
    "third": {"@MY_1": 1, "@MY_2": 2, "@@MY_3": 3},
    "versioned late": {"@": 1, "@@MY_2": 2},
    "withdrawn": {"@MY_1": 1},
    "replaced": {"@@MY_2": 2},
    "aliased": {"@MY_1": 1, "@@MY_2": 1},
}


def library(path, definitions, *flags, nodes=("MY_1", "MY_2", "MY_3")):
    """It defines `nodes` as far as the last that `definitions` use. It needs libc, as most do."""
    source = "#include <stdio.h>\nint my_plain(void) { return getchar(); }\n"
    for result in set(definitions.values()):
        source += f"int size_{result}(void) {{ return {result}; }}\n"
    for number, (version, result) in enumerate(definitions.items()):
        name = f"alias_{number}" if version else "my_size"
        source += f'int {name}(void) __attribute__((alias("size_{result}")));\n'
        source += f'__asm__(".symver {name}, my_size{version}");\n' if version else ""
    if last := list(definitions)[-1].lstrip("@"):
        script = path.with_suffix(".map")
        script.parent.mkdir(parents=True, exist_ok=True)
        script.write_text("".join(f"{node} {{}};" for node in nodes[: nodes.index(last) + 1]))
        flags += (f"-Wl,--version-script={script}",)
    return shared_library(path, source, *flags)


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """The folder of each release's libmy.so.1."""
    folders = {name: tmp_path_factory.mktemp("release") for name in RELEASES}
    for name, folder in folders.items():
        library(folder / "libmy.so.1", RELEASES[name])
    return folders


@pytest.fixture
def wrap(releases, tmp_path, monkeypatch, capsys):
    """Wraps include/my.h, with that release in lib/. Gives what the command printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LIBRARY_PATH", raising=False)
    Path("include").mkdir()
    Path("my.toml").write_text(DESCRIPTOR)

    def command(release=None, header=HEADER):
        Path("include/my.h").write_text(header)
        if release:
            shutil.copytree(releases[release], "lib", dirs_exist_ok=True)
        assert cli.main(["wrap", "my.toml", f"-I{tmp_path}/include", "-o."]) == 0
        return capsys.readouterr().out

    return command


def build(body, *flags, compiler="cc"):
    source = f'#include "cuload_my.c"\nint main(void) {{ {body}; return 0; }}\n'
    run(compiler, *WARNINGS, "-I.", "-Iinclude", *flags, "-", "-ldl", input=source)


def said(*folders):
    return run("./a.out", env=library_path(*folders)).stdout


def size_and_error(*folders):
    build('int size = my_size(); printf("%d%s", size, cuload_my_last_error())', "-xc")
    return said(*folders)


def linked_and_wrapped(*folders):
    start = "cc", "-Iinclude", "-xc", "-", "-xnone"
    run(*start, "lib/libmy.so.1", "-o", "linked", input=CALLER)
    run(*start, "cuload_my.c", "-ldl", input=CALLER)
    return run("./linked", env=library_path(*folders), check=False).stdout, said(*folders)


@pytest.mark.parametrize(
    ("built_for", "installed", "size"),
    [
        ("first", "first", "1"),
        ("first", "second", "1"),
        ("first", "withdrawn", "1"),
        ("first", "unversioned", "1"),
        ("second", "second", "2"),
        ("second", "third", "2"),
        ("unversioned", "first", "1"),
        ("unversioned", "withdrawn", "1"),
        ("unversioned", "aliased", "1"),
    ],
)
def test_program_keeps_the_version_that_linking_binds(built_for, installed, size, wrap, releases):
    wrap(built_for)
    assert linked_and_wrapped(releases[installed]) == (size, size)


@pytest.mark.parametrize(
    ("built_for", "installed", "version"),
    [("second", "first", "MY_2"), ("third", "second", "MY_3"), ("first", "replaced", "MY_1")],
)
def test_other_version_is_refused_as_it_is_linked(built_for, installed, version, wrap, releases):
    wrap(built_for)
    assert linked_and_wrapped(releases[installed]) == ("", "-2")
    assert size_and_error(releases[installed]) == (
        f"-2my_size: this program needs version {version}, "
        f"which {releases[installed]}/libmy.so.1 lacks"
    )


@pytest.mark.parametrize("installed", ["second", "versioned late"])
@pytest.mark.parametrize("built_for", [None, "unversioned"])
def test_no_guess_is_made_among_several_definitions(built_for, installed, wrap, releases):
    wrap(built_for)
    assert size_and_error(releases[installed]) == (
        f"-2my_size: {releases[installed]}/libmy.so.1 has several versions of it; "
        "wrap again with its folder in LIBRARY_PATH"
    )
    build('printf("%d%d", CULOAD_MY_HAS(my_size), CULOAD_MY_HAS(my_plain))', "-xc")
    assert said(releases[installed]) == "01"


def test_refused_function_still_identifies_the_library(wrap, releases):
    Path("my.toml").write_text(DESCRIPTOR + 'recognise.symbol = "my_size"')
    wrap()
    assert "several versions" in size_and_error(releases["second"])


def test_headers_alone_serve_a_library_with_one_definition(wrap, releases):
    wrap()
    assert size_and_error(releases["replaced"]) == "2"


def test_lone_definition_serves_where_versions_have_other_names(wrap, tmp_path):
    """So it is with another soname, or with another distribution's build."""
    wrap("first")
    other = library(tmp_path / "other/libmy.so.2", {"@@libmy.so.2": 7}, nodes=["libmy.so.2"])
    assert size_and_error(other.parent) == "7"


def test_library_path_names_the_library_and_changes_nothing_else(wrap, releases, monkeypatch):
    monkeypatch.setenv("LIBRARY_PATH", f"/none:{releases['first']}")
    assert f"Symbol versions are those of {releases['first']}/libmy.so.1." in wrap()
    pair = Path("cuload_my.c").read_text()
    monkeypatch.setenv("LIBRARY_PATH", str(releases["second"]))
    assert "Symbol versions" not in wrap("first")
    assert Path("cuload_my.c").read_text() == pair


def test_of_two_sonames_the_one_for_linking_is_read(wrap, releases, tmp_path):
    library(tmp_path / "lib/libmy.so.2", RELEASES["third"])
    Path("lib/libmy.so").symlink_to("libmy.so.1")
    wrap("first")
    assert size_and_error(releases["third"]) == "1"


@pytest.mark.parametrize(("soname", "expected"), [("libmy.so.1", "1"), ("libmy.so.7", "-2my_size")])
def test_lone_file_for_linking_is_read_if_it_has_the_soname(
    soname, expected, wrap, releases, tmp_path
):
    library(tmp_path / "lib" / soname, RELEASES["first"]).rename("lib/libmy.so")
    wrap()
    assert size_and_error(releases["second"]).startswith(expected)


@pytest.mark.parametrize("spoil", ["text", "cut short", "other machine"])
def test_file_that_the_linker_cannot_use_is_passed_over(spoil, wrap, releases):
    image = (releases["second"] / "libmy.so.1").read_bytes()
    spoilt = {
        "text": b"INPUT(libother.so)",
        "cut short": image[:1000],
        "other machine": image[:18] + b"\x02\x00" + image[20:],
    }
    Path("include/libmy.so.1").write_bytes(spoilt[spoil])
    wrap("first")
    assert size_and_error(releases["second"]) == "1"


@pytest.mark.parametrize(("is_there", "expected"), [(True, "1"), (False, "-2my_size: ")])
def test_function_of_a_library_that_this_one_needs(is_there, expected, wrap, tmp_path):
    for folder, release in [("lib" if is_there else "unused", "first"), ("new", "second")]:
        base = library(tmp_path / folder / "libbase.so", RELEASES[release])
        shared_library(base.with_name("libmy.so.1"), "", "-Wl,--no-as-needed", base)
    wrap()
    assert size_and_error(tmp_path / "new").startswith(expected)


@pytest.mark.parametrize("tags", ["enable", "disable"])
def test_needed_library_is_found_by_the_run_path(tags, wrap, tmp_path):
    base = library(tmp_path / "lib/private/libbase.so", RELEASES["second"])
    flags = f"-Wl,--no-as-needed,--{tags}-new-dtags,-rpath,$ORIGIN/private"
    shared_library(tmp_path / "lib/libmy.so.1", "", flags, base)
    wrap()
    assert size_and_error(tmp_path / "lib") == "2"


def test_unversioned_library_in_front_of_the_real_one_gets_the_call(wrap, tmp_path):
    wrap("first")
    real = library(tmp_path / "new/libreal.so", RELEASES["second"])
    library(real.with_name("libmy.so.1"), {"": 9}, "-Wl,--no-as-needed", real)
    assert linked_and_wrapped(real.parent) == ("9", "9")


def test_header_may_ask_for_an_old_version(wrap, releases):
    """So does ALSA's, under ALSA_PCM_OLD_HW_PARAMS_API."""
    wrap("second", HEADER + '__asm__(".symver my_size,my_size@MY_1");')
    assert linked_and_wrapped(releases["second"]) == ("1", "1")


def test_header_that_binds_a_function_to_another_symbol(wrap):
    header = HEADER + '__asm__(".symver my_plain, my_size@MY_1");'
    assert "my_plain (stands for my_size@MY_1)" in wrap("second", header)


def test_look_up_by_name_gives_the_same_versions(wrap, tmp_path):
    old = "int my_size(void) { return 1; } int my_limit = 10;"
    new = """int size_1(void) { return 1; } int size_2(void) { return 2; }
        int limit_1 = 10, limit_2 = 20;
        __asm__(".symver size_1, my_size@MY_1; .symver size_2, my_size@@MY_2");
        __asm__(".symver limit_1, my_limit@MY_1; .symver limit_2, my_limit@@MY_2");"""
    Path("map").write_text("MY_1 { my_*; }; MY_2 {};")
    for folder, source in [("lib", old), ("new", new)]:
        shared_library(tmp_path / folder / "libmy.so.1", source, "-Wl,--version-script=map")
    wrap()
    size = '((int (*)(void))(uintptr_t)cuload_my_symbol("my_size"))()'
    build(f'printf("%d %d", {size}, *(int *)cuload_my_symbol("my_limit"))', "-xc")
    assert said(tmp_path / "new") == "1 10"


def test_reason_outlasts_resolve_all_and_the_host_sees_no_error(wrap, releases):
    wrap()
    body = """printf("%d ", cuload_my_resolve_all()); printf("%d ", dlerror() == NULL);
        my_size(); puts(cuload_my_last_error())"""
    build(body, "-xc")
    assert said(releases["second"]).startswith(f"1 1 my_size: {releases['second']}/libmy.so.1 has")


@pytest.mark.parametrize(
    "command",
    [
        "g++ -xc++",
        "clang -xc -O2",
        "clang -xc -O2 -flto=thin -fuse-ld=lld",
        "gcc -xc -std=c99 -O2 -fuse-ld=lld",
        "gcc -xc -O2 -flto -fno-pie -no-pie",
        "gcc -xc -static -Wl,-u,dlopen,-u,dlsym,-u,dlvsym",
    ],
)
def test_other_compilers_and_linkers(command, wrap, releases):
    compiler, *flags = command.split()
    need_toolchain(compiler, *flags)
    wrap("first")
    build('printf("%d", my_size())', *flags, compiler=compiler)
    assert said(releases["second"]) == "1"


@pytest.mark.parametrize(
    ("compiler", "package"),
    [("musl-gcc", "musl-tools"), ("x86_64-w64-mingw32-gcc", "gcc-mingw-w64-x86-64")],
)
def test_pair_with_versions_builds_where_there_are_none(compiler, package, wrap):
    wrap("second")
    flags = [*WARNINGS, "-Iinclude", "cuload_my.c", "-xc", "-"]
    run(need(compiler, f"apt install {package}"), *flags, input=CALLER)


def test_needs_takes_no_look_up_of_a_version_for_the_programs_own(wrap):
    wrap("second")
    calls = "int main(void) { return cuInit(0) + my_size(); }"
    Path("main.c").write_text(f'#include "cuload.h"\n#include "my.h"\n{calls}')
    assert cli.main(["generate", "--used-by", "main.c", "-o."]) == 0
    collect = "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"
    run("cc", *collect, "-Iinclude", "main.c", "cuload.c", "cuload_my.c", "-ldl")
    assert cli.main(["needs", "a.out", "--max", "12.0"]) == 0


def test_compilers_own_library_is_found(wrap, tmp_path):
    """glibc 2.29 gave exp a second definition."""
    Path("m.h").write_text("double exp(double);")
    names = "--name=m", f"--header={tmp_path}/m.h", "--library=libm.so.6"
    assert cli.main(["wrap", *names, "-o."]) == 0
    source = """#include "cuload_m.c"
        int main(void) {
            void *address = cuload_m_symbol("exp");
            return !address || address != dlsym(dlopen("libm.so.6", RTLD_NOW), "exp");
        }"""
    run("cc", "-I.", "-xc", "-", "-ldl", input=source)
    run("./a.out")
