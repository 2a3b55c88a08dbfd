"""The libraries that a driver opens by bare name come from beside that driver."""

import pytest

from support import real_driver
from targets import AARCH64, ASAN, GLIBC, library_path, on

# musl matches no bare name against a soname, and NVIDIA has no driver for it.
on_glibc = on(GLIBC, ASAN, AARCH64)
COMPILER = "libnvidia-ptxjitcompiler.so"
NEEDS_COMPILER = {"FAKE_NEEDS_COMPILER": 1, "CUDA_CACHE_DISABLE": 1}


def install(target, folder, release="580.1", kinds=("good", "compiler")):
    """Lays out a driver and its compiler as NVIDIA's installer does."""
    for stem, kind in zip(["libcuda.so", COMPILER], kinds, strict=True):
        file = target.place(kind, folder / f"{stem}.{release}")
        (folder / f"{stem}.1").unlink(missing_ok=True)
        (folder / f"{stem}.1").symlink_to(file.name)
    return folder / "libcuda.so.1"


def load_ptx(target, *before, **env):
    return target.ask(*before, "load_ptx", env=NEEDS_COMPILER | env)[-1]


@on_glibc
def test_driver_off_the_systems_path_loads_ptx(target, tmp_path):
    driver = install(target, tmp_path / "usr/local/nvidia/lib64")
    assert load_ptx(target, TEST_ROOT=tmp_path) == 0
    for file in driver.parent.glob(f"{COMPILER}*"):
        file.unlink()
    assert load_ptx(target, TEST_ROOT=tmp_path) == 221


@on_glibc
def test_named_driver_gets_its_own_compiler_and_not_the_systems(target, tmp_path):
    system = install(target, tmp_path / "system", "535.1", ("old", "old_compiler"))
    driver = install(target, tmp_path / "a [b]*")
    assert load_ptx(target, CULOAD_DRIVER=driver, **library_path(system.parent)) == 0
    assert load_ptx(target, f"load {driver}", **library_path(system.parent)) == 0


@on_glibc
@pytest.mark.parametrize("release", ["535.1", "580.1"])
def test_of_two_releases_in_one_folder_the_drivers_own_is_taken(target, release, tmp_path):
    install(target, tmp_path, "580.1")
    install(target, tmp_path, "535.1", ("old", "old_compiler"))
    assert load_ptx(target, CULOAD_DRIVER=tmp_path / f"libcuda.so.{release}") == 0


@on_glibc
def test_driver_whose_name_tells_no_release_gets_the_compiler_that_the_soname_names(
    target, tmp_path
):
    install(target, tmp_path)
    target.place("old_compiler", tmp_path / f"{COMPILER}.535.1")
    assert load_ptx(target, CULOAD_DRIVER=target.place("good", tmp_path / "driver")) == 0


@on_glibc
def test_compiler_may_lie_beside_the_file_or_beside_the_link_to_it(target, tmp_path):
    link = tmp_path / "libcuda.so.1"
    link.symlink_to(install(target, tmp_path / "real"))
    assert load_ptx(target, CULOAD_DRIVER=link) == 0
    (tmp_path / f"real/{COMPILER}.1").unlink()
    (tmp_path / f"real/{COMPILER}.580.1").rename(tmp_path / f"{COMPILER}.1")
    assert load_ptx(target, CULOAD_DRIVER=link) == 0


@on_glibc
def test_broken_compiler_does_not_keep_the_driver_from_loading(target, tmp_path):
    driver = install(target, tmp_path)
    (tmp_path / f"{COMPILER}.580.1").write_bytes(b"")
    commands = ["init", "dlerror_pending", "error", "load_ptx"]
    assert target.ask(*commands, env=NEEDS_COMPILER | {"CULOAD_DRIVER": driver}) == [0, 0, "", 221]


@on_glibc
@pytest.mark.parametrize("named", ["", "libcuda.so.1"], ids=["searched", "bare_name"])
def test_ordinary_start_opens_no_companion(target, named, tmp_path):
    install(target, tmp_path)
    env = library_path(tmp_path, CULOAD_DRIVER=named, **NEEDS_COMPILER)
    assert target.ask("init", f"is_mapped {COMPILER}.1", "load_ptx", env=env) == [0, 0, 0]


@pytest.mark.parametrize("release", ["575", "595"])
def test_nvidias_compilers_answer_to_their_bare_names_and_its_debugger_stays_shut(release):
    names = [f"{COMPILER}.1", "libnvidia-nvvm.so.4", "libcudadebugger.so.1"]
    commands = [f"load {real_driver(release)}", *(f"is_mapped {name}" for name in names)]
    assert GLIBC.ask(*commands) == [0, 1, 1, 0]
