"""Which library the loader takes, and what it says when it takes none."""

import os
import shutil
import struct

import pytest

from support import BUILD, lacking, real_driver, run
from targets import AARCH64, ASAN, GLIBC, MUSL, library_path, need_no_driver, on, on_linux

NAME = "libcuda.so.1"
GOOD, OLD = 13000, 12020
ELF32 = b"\x7fELF\1\1\1".ljust(16, b"\0") + struct.pack("<HHI", 3, 3, 1).ljust(1024, b"\0")
UNUSABLE = ["empty", "32-bit", "text", "folder", "needy", "unresolved", "unrelated"]


def place_unusable(target, kind, path):
    contents = {"empty": b"", "32-bit": ELF32, "text": b"INPUT(libcuda.so.580)\n" * 50}
    path.parent.mkdir(exist_ok=True)
    if kind == "folder":
        path.mkdir()
    elif kind in contents:
        path.write_bytes(contents[kind])
    else:
        target.place(kind, path)
    return path


@on_linux
def test_no_driver_gives_100_and_names_the_places(target):
    *answers, error = target.ask("init", "query", "version", "path", "has cuInit", "error")
    assert answers == [100, 100, 0, "NULL", 0]
    assert error.index(NAME) < error.index("/usr/local/nvidia/lib64") < error.index("/usr/lib/wsl")


@on_linux
@pytest.mark.parametrize("name", [NAME, "libcuda.so"])
def test_either_name_alone_is_found(target, name, tmp_path):
    driver = target.place("good", tmp_path / name)
    assert target.ask("init", "path", env=library_path(tmp_path)) == [0, str(driver)]


@on_linux
def test_versioned_name_anywhere_comes_before_the_plain_one(target, tmp_path):
    target.place("old", tmp_path / "libcuda.so")
    target.place("good", tmp_path / "usr/lib/wsl/lib" / NAME)
    assert target.ask("version", env=library_path(tmp_path, TEST_ROOT=tmp_path)) == [GOOD]


@on_linux
@pytest.mark.parametrize(
    "folder",
    [
        "usr/local/nvidia/lib64",
        "run/opengl-driver/lib",
        "usr/lib/wsl/lib",
        "usr/lib/aarch64-linux-gnu/tegra",
        "usr/lib/aarch64-linux-gnu/nvidia",
    ],
)
def test_driver_off_the_search_path_is_found_after_the_systems_own(target, folder, tmp_path):
    target.place("good", tmp_path / folder / NAME)
    target.place("old", tmp_path / NAME)
    assert target.ask("version", env={"TEST_ROOT": tmp_path}) == [GOOD]
    assert target.ask("version", env=library_path(tmp_path, TEST_ROOT=tmp_path)) == [OLD]


@on_linux
def test_compat_folders_and_the_working_directory_are_not_searched(target, tmp_path):
    for folder in ["usr/local/cuda/compat", "usr/local/nvidia/lib64/compat", "."]:
        target.place("good", tmp_path / folder / NAME)
    assert target.ask("init", env={"TEST_ROOT": tmp_path}, cwd=tmp_path) == [100]


@on_linux
def test_relative_entry_after_a_stub_counts_only_where_the_system_vouches_for_it(target, tmp_path):
    stub = target.place("stub", tmp_path / "stubs" / NAME)
    target.place("good", tmp_path / NAME)
    status = target.ask("init", env=library_path(stub.parent, "", "."), cwd=tmp_path)
    assert status == [34 if target is MUSL else 0]
    assert target.ask("init", env=library_path(stub.parent), cwd=tmp_path) == [34]


@on_linux
def test_stub_ahead_of_driver_is_closed_and_skipped(target, tmp_path):
    stub = target.place("stub", tmp_path / "stubs" / NAME)
    driver = target.place("good", tmp_path / "lib" / NAME)
    answers = target.ask(
        "init", "path", f"is_mapped {stub}", env=library_path(stub.parent, driver.parent)
    )
    assert answers == [0, str(driver), target is MUSL]  # musl never unloads anything


@on_linux
def test_stub_ahead_of_a_driver_in_the_systems_folder_is_skipped(target, tmp_path):
    target.place("stub", tmp_path / NAME)
    target.place("good", tmp_path / "usr/lib64" / NAME)
    assert target.ask("version", env=library_path(tmp_path, TEST_ROOT=tmp_path)) == [GOOD]


@on_linux
def test_stub_that_the_host_holds_open_is_skipped(target, tmp_path):
    stub = target.place("stub", tmp_path / "stubs" / NAME)
    target.place("good", tmp_path / NAME)
    assert target.ask(f"map {stub}", "version", env=library_path(tmp_path)) == [1, GOOD]


@on_linux
def test_only_a_stub_gives_34_and_its_path(target, tmp_path):
    stub = target.place("stub", tmp_path / NAME)
    *answers, error = target.ask("init", "query", "version", "error", env=library_path(tmp_path))
    assert answers == [34, 34, 0]
    assert str(stub) in error


@on(GLIBC, ASAN)
@pytest.mark.parametrize(("release", "version"), [("575", 12090), ("595", 13020)])
def test_nvidias_stub_gives_way_to_nvidias_driver(target, release, version, tmp_path):
    (tmp_path / NAME).symlink_to(real_driver("stub"))
    driver = real_driver(release)
    status, error = target.ask("init", "error", env=library_path(tmp_path))
    assert (status, str(tmp_path) in error) == (34, True)
    answers = target.ask("version", "path", env=library_path(tmp_path, driver.parent))
    assert answers == [version, str(driver)]


@on_linux
@pytest.mark.parametrize("kind", UNUSABLE)
def test_unusable_file_gives_303_alone_and_is_passed_over_otherwise(target, kind, tmp_path):
    if kind == "32-bit":
        need_no_driver()  # the system's own search goes on past this file
    bad = place_unusable(target, kind, tmp_path / "bad" / NAME)
    target.place("good", tmp_path / NAME)
    status, error = target.ask("init", "error", env=library_path(bad.parent))
    assert status == 303
    assert str(bad) in error
    reasons = {
        "needy": "libgone.so",
        "unresolved": "defined_nowhere",
        "unrelated": "not a CUDA driver",
    }
    assert reasons.get(kind, ": ") in error
    assert target.ask("version", env=library_path(bad.parent, tmp_path)) == [GOOD]


@on(GLIBC, ASAN, AARCH64)
@pytest.mark.parametrize("kind", ["empty", "needy"])
def test_unusable_file_where_only_the_system_looks_is_not_called_absent(target, kind, tmp_path):
    place_unusable(target, kind, tmp_path / "bad" / NAME)
    assert target.ask("init", env=library_path("bad"), cwd=tmp_path) == [303]


@on_linux
def test_broken_driver_outweighs_a_stub_in_the_report(target, tmp_path):
    target.place("stub", tmp_path / NAME)
    bad = place_unusable(target, "empty", tmp_path / "bad" / NAME)
    status, error = target.ask("init", "error", env=library_path(tmp_path, bad.parent))
    assert (status, str(bad) in error) == (303, True)


@on_linux
def test_dangling_link_is_no_driver(target, tmp_path):
    (tmp_path / NAME).symlink_to("libcuda.so.580.1")
    assert target.ask("init", env=library_path(tmp_path)) == [100]


@on_linux
@pytest.mark.parametrize("kind", ["good", "nameless"])
@pytest.mark.parametrize("mapped", ["libcuda.so", "libcuda.so.1.1"])
def test_copy_already_in_the_process_is_the_only_one_used(target, kind, mapped, tmp_path):
    for name in [NAME, mapped]:
        target.place(kind, tmp_path / name)
    answers, printed = target.converse(
        f"map {tmp_path / mapped}", "path", env=library_path(tmp_path, FAKE_ANNOUNCE=1)
    )
    assert answers == [1, str(tmp_path / mapped)]
    assert printed.count("loaded") == 1


@on(GLIBC, ASAN)
def test_culoads_own_library_under_the_drivers_name_is_skipped(target, tmp_path):
    shutil.copy(BUILD / "libcuload.so.1", tmp_path / NAME)
    driver = target.place("good", tmp_path / "lib" / NAME)
    assert target.ask("init", env=library_path(tmp_path)) == [100]
    assert target.ask("path", env=library_path(tmp_path, driver.parent)) == [str(driver)]
    status, error = target.ask(f"load {tmp_path / NAME}", "error")
    assert (status, "cuload itself" in error) == (303, True)


def test_interposer_with_a_loader_of_its_own_passes_over_itself(tmp_path):
    GLIBC.place("interposer", tmp_path / NAME)
    driver = GLIBC.place("good", tmp_path / "lib" / NAME)
    assert GLIBC.ask("version", env=library_path(tmp_path, driver.parent)) == [GOOD]


def test_program_linked_to_cuload_under_the_drivers_name_does_not_recurse(tmp_path):
    need_no_driver()
    shutil.copy(BUILD / "libcuload.so.1", tmp_path / NAME)
    driver = GLIBC.place("good", tmp_path / "lib" / NAME)
    script = f"import ctypes; print(ctypes.CDLL('{NAME}').cuInit(0))"
    for folders, status in [([tmp_path], 100), ([tmp_path, driver.parent], 0)]:
        assert int(run("python3", "-c", script, env=library_path(*folders)).stdout) == status


@on_linux
def test_failed_search_is_remembered_until_load_tries_again(target, tmp_path):
    target.place("good", tmp_path / f"{NAME}.new")
    commands = ["init", f"install {tmp_path / NAME}", "init", "version", "load", "init"]
    assert target.ask(*commands, env=library_path(tmp_path)) == [100, 0, 100, 0, 0, 0]


@on_linux
def test_bad_explicit_path_is_never_replaced_by_another_driver(target, tmp_path):
    target.place("good", tmp_path / NAME)
    env = library_path(tmp_path)
    *answers, error = target.ask("load /gone/x.so", "init", "error", env=env)
    assert (answers, "/gone/x.so" in error) == ([303, 303], True)
    assert target.ask("load ", "init", "load", "init", env=env) == [303, 303, 0, 0]
    assert target.ask("init", "load", env=env | {"CULOAD_DRIVER": "/gone/x.so"}) == [303, 303]


@on_linux
def test_argument_outranks_the_setting_which_outranks_the_search(target, tmp_path):
    target.place("good", tmp_path / NAME)
    env = library_path(tmp_path, CULOAD_DRIVER=target.file("old.so"))
    assert target.ask("version", env=env) == [OLD]
    assert target.ask(f"load {target.file('stand_in.so')}", "version", env=env) == [0, 12080]
    assert target.ask("version", env=env | {"CULOAD_DRIVER": ""}) == [GOOD]
    assert target.ask("init", env=env | {"CULOAD_DRIVER": target.file("stub.so")}) == [34]


@on_linux
def test_named_library_may_be_relative_and_a_bare_name_is_the_systems_to_find(target, tmp_path):
    target.place("old", tmp_path / "driver.so")
    env = library_path(target.place("good", tmp_path / "lib/driver.so").parent)
    assert target.ask("load ./driver.so", "version", env=env, cwd=tmp_path) == [0, OLD]
    assert target.ask("load driver.so", "version", env=env, cwd=tmp_path) == [0, GOOD]
    assert target.ask("load driver.so", cwd=tmp_path) == [303]


@on_linux
def test_second_driver_is_refused_unopened_and_the_same_one_is_not(target, tmp_path):
    first, second = target.file("good.so"), target.file("old.so")
    (tmp_path / "alias").symlink_to(first)
    loads = [f"load {path}" for path in (first, tmp_path / "alias", second)]
    (*answers, error), printed = target.converse(
        *loads, "load", "version", "error", env={"FAKE_ANNOUNCE": 1}
    )
    assert answers == [0, 0, 303, 0, GOOD]
    assert error == f"cannot use {second}: a driver is already loaded, from {first}"
    assert printed == f"loaded {GOOD}\n"


@on_linux
def test_debug_prints_the_search_and_every_failure(target, tmp_path):
    stub = target.place("stub", tmp_path / NAME)
    env = library_path(tmp_path, CULOAD_DEBUG=1)
    _, printed = target.converse("init", "query", env=env)
    assert "cuload: /usr/lib/libcuda.so: not found\n" in printed
    assert f"cuload: cannot use {stub}" in printed
    assert printed.endswith("cuload: no usable driver, as above\n")
    assert target.ask("init", env=env | {"CULOAD_DEBUG": 0}) == [34]


def test_set_user_id_program_ignores_the_settings():
    need_no_driver()
    as_root = [] if os.geteuid() == 0 else ["sudo", "-n"]
    if as_root and not os.environ.get("CULOAD_NO_SKIPS"):
        lacking("root, to run a program with two user IDs", "run .ci/run, which uses sudo")
    settings = ["env", f"CULOAD_DRIVER={GLIBC.file('good.so')}", "CULOAD_DEBUG=1"]
    done = run(*as_root, *settings, "setpriv", "--ruid=65534", GLIBC.file("probe"), input="init")
    assert (done.stdout, done.stderr) == ("100\n", "")


@on_linux
def test_long_search_list_is_walked_to_its_end(target, tmp_path):
    stub = target.place("stub", tmp_path / "stubs" / NAME)
    target.place("good", tmp_path / NAME)
    folders = [stub.parent, *(f"/nonexistent/{i}" for i in range(3000)), "/" + "x" * 9000, tmp_path]
    assert target.ask("version", env=library_path(*folders)) == [GOOD]


@on(GLIBC, ASAN, MUSL)
@pytest.mark.parametrize("cut", [255, 259, 511, 1023, 4095])
def test_long_path_is_never_cut_to_another_name(target, cut, tmp_path):
    stub = target.place("stub", tmp_path / "stubs" / NAME)
    target.place("good", tmp_path / "libcuda")
    folder = str(tmp_path).rjust(cut - len("/libcuda"), "/")
    assert target.ask("init", env=library_path(stub.parent, folder)) == [34]
    assert target.ask("init", env={"CULOAD_DRIVER": f"{folder}/{NAME}"}) == [303]
    assert target.ask(f"load {folder}/libcuda", "version") == [0, GOOD]


@on_linux
def test_message_for_a_long_path_keeps_its_end_and_the_reason(target):
    path = "/" + "é/" * 1000 + "last.so"
    status, error = target.ask(f"load {path}", "error")
    assert status == 303
    assert error.startswith("cannot use ...")
    assert "/last.so: " in error
    assert error.endswith("No such file or directory")
    assert error.isprintable()
    assert target.ask(f"load /{'x' * 100_000}") == [303]
