"""Which NVRTC and which nvJitLink a program gets on Linux."""

import itertools
import shutil
from pathlib import Path

import pytest

from libraries.layouts import BANNERS, number, soname
from targets import AARCH64, ASAN, GLIBC, MUSL, on

everywhere = on(GLIBC, ASAN, MUSL, AARCH64)
# musl matches no bare name against a soname, and NVIDIA has no library for it.
on_glibc = on(GLIBC, ASAN, AARCH64)
both = pytest.mark.parametrize("name", ["nvrtc", "nvjitlink"])
VENV = {"VIRTUAL_ENV": Path("venv")}


@everywhere
def test_machine_with_nothing_says_where_it_looked(machine):
    answers = machine.ask("nvrtc.compile", "nvrtc.error", "nvjitlink.load", "nvjitlink.error")
    assert answers[::2] == [11, 6]
    assert answers[1].startswith("no NVRTC found: tried libnvrtc.so.13, libnvrtc.so.12 and ")
    assert answers[3].startswith("no nvJitLink found: tried libnvJitLink.so.13 and ")
    assert all(text.endswith("an active virtual environment") for text in answers[1::2])


@everywhere
@both
def test_each_kind_of_installation_is_found_by_its_versioned_name(machine, name):
    places = {
        "on/path": {"LD_LIBRARY_PATH": Path("on/path")},
        "usr/lib64": {},
        "conda/lib": {"CONDA_PREFIX": Path("conda")},
        "home/lib": {"CUDA_HOME": Path("home")},
        "home/lib64": {"CUDA_HOME": Path("home")},
        "path/lib64": {"CUDA_PATH": Path("path")},
        "usr/local/cuda/lib64": {},
        "usr/local/cuda-12.4/lib": {},
        "opt/cuda/lib64": {},
    }
    for folder, settings in places.items():
        file = machine.toolkit(folder, name, "12.4")
        assert machine.ask(f"{name}.path", f"{name}.version", **settings) == [str(file), 12040]
        shutil.rmtree(file.parent)


@everywhere
@both
def test_wheels_are_found_in_both_layouts_whatever_the_environment_is_called(machine, name):
    cases = itertools.product(["VIRTUAL_ENV", "CONDA_PREFIX"], ["12.9", "13.0"])
    folders = ["my env", "a[b]*?{c,d}", "back\\slash:~", "Zoë [驱动]"]
    for (variable, release), folder in zip(cases, folders, strict=True):
        file = machine.wheel(folder, name, release)
        answers = machine.ask("locale C.UTF-8", f"{name}.path", **{variable: Path(folder)})
        assert answers == [1, str(file)]


@everywhere
def test_name_of_an_environment_is_no_pattern(machine):
    machine.wheel("venv", "nvrtc", "12.9")
    for folder in ["v*", "ven?", "[v]env"]:
        assert machine.ask("nvrtc.path", VIRTUAL_ENV=Path(folder)) == ["NULL"]
    assert machine.ask("nvrtc.path", VIRTUAL_ENV="/" + "*" * 9000) == ["NULL"]


@everywhere
@both
def test_nothing_comes_from_the_working_directory(machine, name):
    for folder in [".", "lib", "lib64", "venv/lib"]:
        machine.plain(folder, name, "12.9")
    machine.wheel("venv", name, "12.9")
    settings = {"VIRTUAL_ENV": "venv", "CONDA_PREFIX": "", "CUDA_HOME": ".", "CUDA_PATH": "venv"}
    assert machine.ask(f"{name}.path", cwd=machine.root, **settings) == ["NULL"]


@on_glibc
@pytest.mark.parametrize("release", ["11.8", "12.9", "13.0"])
def test_builtins_come_from_beside_nvrtc(machine, release):
    file = machine.wheel("venv", "nvrtc", release)
    assert machine.ask("nvrtc.compile", **VENV) == [0]
    assert machine.ask("nvrtc.compile", CULOAD_NVRTC=file) == [0]
    assert machine.ask(f"map {file}", "nvrtc.compile") == [1, 0]
    opened = machine.converse(f"map {file}", "nvrtc.version", FAKE_ANNOUNCE=1)[1]
    assert opened.split() == [str(number(release))]


@on_glibc
def test_of_several_builtins_in_one_folder_nvrtc_gets_its_own(machine):
    for release in ["11.8", "12.1", "13.0"]:
        machine.plain("usr/lib64", "nvrtc", release, file="other")
    file = machine.toolkit("usr/lib64", "nvrtc", "12.4")
    file.with_name("libnvrtc-builtins.so.12.4").rename(
        f"{file.parent}/libnvrtc-builtins.so.12.4.86"
    )
    assert machine.ask("nvrtc.compile") == [0]


def several(machine, name):
    machine.toolkit("usr/lib64", name, "12.0")
    machine.toolkit("usr/local/cuda-12.4/lib64", name, "12.4")
    machine.toolkit("usr/local/cuda-13.1/lib64", name, "13.1")
    machine.wheel("venv", name, "12.9")


@everywhere
@both
def test_of_several_the_newest_that_the_driver_can_run_is_taken(machine, name):
    several(machine, name)
    assert machine.ask(f"{name}.version", **VENV) == [13010]
    for driver, right in {"13.2": 13010, "13.0": 12090, "12.8": 12040, "11.8": 12000}.items():
        machine.driver(driver)
        assert machine.ask(f"{name}.version", **VENV) == [right]


@everywhere
@both
def test_copy_that_the_program_points_at_comes_before_a_newer_one(machine, name):
    several(machine, name)
    own = [machine.toolkit(f"own/{release}", name, release).parent for release in ("12.2", "13.0")]
    assert machine.ask(f"{name}.version", LD_LIBRARY_PATH=own[0]) == [12020]
    for driver, right in {"13.2": 13000, "12.9": 12020, "12.0": 12020}.items():
        machine.driver(driver)
        assert machine.ask(f"{name}.version", LD_LIBRARY_PATH=f"{own[0]}:{own[1]}") == [right]


@everywhere
def test_driver_that_counts_is_the_one_that_the_program_would_get(machine):
    several(machine, "nvrtc")
    machine.driver("13.2")
    named = machine.driver("12.4", "elsewhere")
    assert machine.ask("nvrtc.version", CULOAD_DRIVER=named, **VENV) == [12040]
    stubs = machine.target.place("stub", machine.root / "stubs/libcuda.so.1").parent
    machine.driver("12.9")
    assert machine.ask("nvrtc.version", LD_LIBRARY_PATH=stubs, **VENV) == [12090]


@everywhere
@both
def test_broken_best_gives_way_to_the_next_best_and_not_to_the_newest(machine, name):
    several(machine, name)
    machine.driver("12.9")
    broken = machine.toolkit("usr/local/cuda-12.9/lib64", name, "12.9")
    broken.write_bytes(b"")
    assert machine.ask(f"{name}.version", **VENV) == [12090]
    assert machine.ask(f"{name}.version") == [12040]


@everywhere
@both
def test_broken_file_is_named_when_there_is_no_other(machine, name):
    file = machine.toolkit("usr/local/cuda/lib64", name, "12.9")
    file.write_bytes(b"")
    assert machine.ask(f"{name}.load", f"{name}.error")[1].startswith(f"cannot use {file}: ")


@everywhere
@both
def test_no_candidate_is_opened_to_look_at_it_and_the_driver_only_for_a_choice(machine, name):
    def opened():
        printed = machine.converse(f"{name}.load", FAKE_ANNOUNCE=1, **VENV)[1]
        return [word for word in printed.split() if word != "builtins"]

    machine.driver("12.8")
    machine.toolkit("opt/cuda/lib64", name, "12.4")
    assert opened() == ["12040"]
    several(machine, name)
    assert opened() == ["12080", "12040"]


@on_glibc
@both
def test_copy_in_the_process_comes_before_any_better_one(machine, name):
    several(machine, name)
    own = machine.plain("framework", name, "12.1")
    assert machine.ask(f"map {own}", f"{name}.path", **VENV) == [1, str(own)]


@everywhere
@both
def test_named_library_is_the_only_one_tried(machine, name):
    several(machine, name)
    setting = f"CULOAD_{name.upper()}"
    own = machine.plain("own", name, "12.1")
    assert machine.ask(f"{name}.version", **{setting: own}) == [12010]
    assert machine.ask(f"{name}.load {own}", f"{name}.version") == [0, 12010]
    assert machine.ask(f"{name}.version", **{setting: Path("gone")}) == [0]
    unrelated = machine.target.place("unrelated", machine.root / "unrelated.so")
    assert ": it is not " in machine.ask(f"{name}.load {unrelated}", f"{name}.error")[1]


@everywhere
def test_stub_is_passed_over_in_silence_and_named_when_it_is_all_there_is(machine):
    stub = machine.plain("stubs", "nvrtc", "13.2", banner=BANNERS["nvrtc"])
    path = {"LD_LIBRARY_PATH": stub.parent}
    reason = f"cannot use {stub}: it is the toolkit's link-time stub"
    assert machine.ask("nvrtc.compile", "nvrtc.error", **path) == [11, reason]
    machine.toolkit("usr/local/cuda/lib64", "nvrtc", "13.0")
    assert machine.ask("nvrtc.version", **path) == [13000]
    assert machine.ask(f"map {stub}", "nvrtc.version", **path) == [1, 13000]


@everywhere
def test_linker_matches_the_nvrtc_that_the_program_would_get(machine):
    several(machine, "nvjitlink")
    old = machine.toolkit("conda/lib", "nvrtc", "12.4")
    conda = {"CONDA_PREFIX": Path("conda")}
    assert machine.ask("nvjitlink.version", "nvrtc.version", **conda, **VENV) == [12090, 12040]
    machine.toolkit("opt/cuda/lib64", "nvrtc", "13.0")
    assert machine.ask("nvjitlink.version", "nvrtc.version", **conda, **VENV) == [13010, 13000]
    for named in [old, soname("nvrtc", "12.4")]:
        assert machine.ask("nvjitlink.version", CULOAD_NVRTC=named, **VENV) == [12090]
    machine.driver("12.4")
    assert machine.ask("nvjitlink.version", "nvrtc.version", **conda, **VENV) == [12090, 12040]
    assert machine.ask("nvjitlink.version", "nvrtc.version", **VENV) == [13010, 13000]


@on_glibc
def test_linker_matches_the_nvrtc_that_the_process_has(machine):
    several(machine, "nvjitlink")
    machine.toolkit("usr/local/cuda-13.1/lib64", "nvrtc", "13.1")
    own = machine.plain("own", "nvrtc", "12.1")
    assert machine.ask(f"nvrtc.load {own}", "nvjitlink.version", **VENV) == [0, 12090]


@everywhere
@pytest.mark.parametrize(("compiler", "linker"), [("12.9", "12.0"), ("12.1", "12.9")])
def test_linker_in_a_wheel_is_not_taken_for_the_release_of_the_nvrtc_there(
    machine, compiler, linker
):
    machine.wheel("venv", "nvrtc", compiler)
    machine.wheel("venv", "nvjitlink", linker)
    machine.toolkit("usr/local/cuda/lib64", "nvjitlink", "12.6")
    assert machine.ask("nvjitlink.version", **VENV) == [max(number(linker), 12060)]


@everywhere
def test_nvrtc_names_its_codes_without_the_library_and_where_the_library_does_not(machine):
    commands = ["nvrtc.text 6", "nvrtc.text 999"]
    assert machine.ask(*commands) == ["NVRTC_ERROR_COMPILATION", "unknown error"]
    fake = machine.target.file("nvrtc/recorder.so")
    assert machine.ask(*commands, CULOAD_NVRTC=fake) == ["fake text"] * 2
    machine.toolkit("usr/lib64", "nvrtc", "12.4")
    assert machine.ask(*commands) == ["NVRTC_ERROR_COMPILATION", "unknown error"]
