"""The pair built by MinGW and run by Wine, with a fake nvcuda.dll."""

import json

import pytest

from support import ROOT, run
from targets import SYSTEM_DRIVER, WINDOWS, WINE, dll_exports, windows_machine, windows_path


@pytest.fixture(autouse=True)
def system32():
    with windows_machine():
        yield


def ask(*commands, env=None, **options):
    return WINDOWS.converse(*commands, program="probe.exe", env=WINE | (env or {}), **options)[0]


def test_driver_planted_in_the_working_directory_or_on_path_is_ignored(tmp_path):
    WINDOWS.place("old", tmp_path / "nvcuda.dll")
    planted = {"cwd": tmp_path, "env": {"WINEPATH": windows_path(tmp_path)}}
    status, error = ask("init", "error", **planted)
    assert (status, "nvcuda.dll" in error) == (100, True)
    WINDOWS.place("good", SYSTEM_DRIVER)
    version, path = ask("version", "path", **planted)
    assert (version, path.lower()) == (13000, r"c:\windows\system32\nvcuda.dll")


def test_bare_name_means_system32_and_only_a_path_means_the_working_directory(tmp_path):
    WINDOWS.place("old", tmp_path / "nvcuda.dll")
    assert ask("load nvcuda.dll", cwd=tmp_path) == [303]
    WINDOWS.place("good", SYSTEM_DRIVER)
    assert ask("load nvcuda.dll", "version", cwd=tmp_path) == [0, 13000]
    assert ask("load .\\nvcuda.dll", "version", cwd=tmp_path) == [0, 12020]


def test_driver_already_in_the_process_comes_before_system32(tmp_path):
    WINDOWS.place("good", SYSTEM_DRIVER)
    own = windows_path(WINDOWS.place("old", tmp_path / "nvcuda.dll"))
    assert ask(f"map {own}", "version", "path") == [1, 12020, own]


def test_path_outside_ascii_works_as_argument_and_as_setting(tmp_path):
    path = windows_path(WINDOWS.place("good", tmp_path / "Zoë 驱动 🙂" / "nvcuda.dll"))
    assert ask(f"load {path}", "path", f"load {path.replace(chr(92), '/')}") == [0, path, 0]
    assert ask("init", "path", env={"CULOAD_DRIVER": path}) == [0, path]


def test_failures_have_the_codes_that_they_have_on_linux(tmp_path):
    SYSTEM_DRIVER.write_bytes(b"")
    paths = [WINDOWS.place(kind, tmp_path / f"{kind}.dll") for kind in ["stub", "unrelated"]]
    stub, unrelated = map(windows_path, paths)
    status, error, *others = ask("init", "error", f"load {stub}", f"load {unrelated}", "load gone")
    assert (status, others) == (303, [34, 303, 303])
    assert "nvcuda.dll: " in error
    assert "(error " in error


def test_path_too_long_or_not_utf8_is_refused_and_not_cut():
    WINDOWS.place("good", SYSTEM_DRIVER)
    assert ask(f"load {'x' * 50_000}", "load \udcff.dll") == [303, 303]
    assert ask("init", env={"CULOAD_DRIVER": "x" * 5000}) == [303]


def test_older_driver_second_driver_stream_modes_and_exit(tmp_path):
    WINDOWS.place("old", SYSTEM_DRIVER)
    second = windows_path(WINDOWS.place("good", tmp_path / "nvcuda.dll"))
    commands = ["errno_kept", "create", f"load {second}", "query_per_thread", "call_at_exit"]
    assert ask(*commands) == [1, 36, 303, 600, 1, 0, 0]


def test_64_threads_race_over_every_entry_point():
    WINDOWS.place("recorder", SYSTEM_DRIVER)
    assert int(WINDOWS.run("stress.exe", "nvcuda.dll", 1, env=WINE).stdout) > 700


def test_cuload_info_reports_the_driver_and_its_device():
    WINDOWS.place("good", SYSTEM_DRIVER)
    report = json.loads(WINDOWS.run("cuload-info.exe", "--json", env=WINE).stdout)
    assert report["driver"]["version"] == 13000
    assert report["devices"][0]["memory_bytes"] == 80 << 30


@pytest.mark.parametrize(("visible", "kind"), [("7", "devices_hidden"), ("0", "no_device")])
def test_cuload_info_gives_no_remedy_that_is_for_linux(visible, kind):
    WINDOWS.place("good", SYSTEM_DRIVER)
    env = WINE | {"FAKE_INIT": 100, "CUDA_VISIBLE_DEVICES": visible}
    done = WINDOWS.run("cuload-info.exe", "--json", env=env, check=False)
    problem = json.loads(done.stdout)["problem"]
    assert problem["kind"] == kind
    assert not any(word in problem["remedy"] for word in ["modprobe", "dmesg"])


def test_dll_with_no_dllexport_exports_its_own_functions_and_none_of_culoads(tmp_path):
    source = '#include "cuload.h"\nint plugin_start(void) { return cuInit(0); }'
    inputs = [f"-I{ROOT}/include", "-xc", "-", "-xnone", WINDOWS.file("cuload.o")]
    run("x86_64-w64-mingw32-gcc", "-shared", *inputs, "-o", tmp_path / "p.dll", input=source)
    assert dll_exports(tmp_path / "p.dll") == ["plugin_start"]
