"""Each way by which a C project takes cuload in."""

import shutil
from pathlib import Path

import pytest

import support
from cuload_gen.project import VERSION
from packages.builders import OTHERS, cmake, make_install, others_work
from support import BUILD, ROOT, need, run

OWN_API = {
    "cuload_driver_path",
    "cuload_driver_version",
    "cuload_has",
    "cuload_last_error",
    "cuload_load",
    "cuload_load_with",
    "cuload_resolve_all",
    "cuload_symbol",
    "cuload_take_error",
}


def works(program, version=VERSION, **env):
    for driver, status in ((BUILD / "fake/libcuda.so.1", 0), ("/absent", 303)):
        said = run(program, env={"CULOAD_DRIVER": driver, **env}).stdout
        assert said == f"cuload {version}: cuInit gives {status}\n"


def exports(library):
    return set(run("nm", "-D", "--defined-only", library).stdout.split()[2::3])


def compiled_others(folder):
    return list(Path(folder).rglob("*cuload_nv*.[oa]"))


def builds_with_cmake(way, *settings):
    cmake("-B", "out", f"-DWAY={way}", *settings)
    cmake("--build", "out")
    assert not compiled_others("out")
    cmake("--build", "out", "--target", "others")
    others_work("out/{}-app", "out/{}-ported")
    works("out/app")
    works("out/ported")
    assert "cuLaunchKernel" not in run("nm", "out/app").stdout
    assert exports("out/libplugin.so") == {"main"}


def builds_with_pkg_config(libdir, **env):
    need("pkg-config", "apt install pkg-config")
    env["PKG_CONFIG_PATH"] = libdir / "pkgconfig"
    assert run("pkg-config", "--modversion", "cuload", env=env).stdout.strip() == VERSION
    run("make", "app", "ported", "others", env=env)
    others_work("./{}-app", "./{}-ported", LD_LIBRARY_PATH=libdir)
    works("./app", LD_LIBRARY_PATH=libdir)
    works("./ported", LD_LIBRARY_PATH=libdir)


def builds_with_nvidias_flags(folder, **env):
    libraries = [f"-L{folder}", "-lnvrtc", "-lnvJitLink", "-lnvidia-ml"]
    for name in OTHERS:
        run("cc", f"-I{ROOT}/include", f"{name}.c", *libraries, "-o", f"{name}-linked")
    others_work("./{}-linked", **env)
    run("cc", f"-I{ROOT}/include", "main.c", f"-L{folder}", "-lcuda", "-o", "linked")
    works("./linked", **env)


def test_the_shared_library_exports_the_api_and_nothing_else():
    library = BUILD / "libcuload.so.1"
    symbols = {f.symbol for f in support.api().functions_on("linux")}
    assert exports(library) == OWN_API | {"cuload_per_thread_flags"} | symbols
    dynamic = run("readelf", "-d", library).stdout
    assert "soname: [libcuload.so.1]" in dynamic
    assert "libcuda" not in dynamic


@pytest.mark.parametrize("name", OTHERS)
def test_each_other_shared_library_exports_its_api_and_nothing_else(name):
    library = BUILD / f"libcuload_{name}.so.1"
    own = {each.replace("driver_", "").replace("cuload", f"cuload_{name}") for each in OWN_API}
    functions = support.api(name).functions_on("linux")
    assert exports(library) == own | {s for f in functions for s in (f.symbol, *f.synonyms)}
    assert f"soname: [{library.name}]" in run("readelf", "-d", library).stdout


def test_the_two_files_copied(consumer):
    shutil.copy(ROOT / "include/cuload.h", consumer)
    shutil.copy(ROOT / "src/cuload.c", consumer)
    run("make", "copied")
    works("./copied")
    for name in OTHERS:
        shutil.copy(ROOT / f"include/cuload_{name}.h", consumer)
        shutil.copy(ROOT / f"src/cuload_{name}.c", consumer)
        run("make", f"{name}-copied")
    others_work("./{}-copied")


def test_make_install_serves_pkg_config_and_cmake(consumer):
    prefix = consumer / "R&D's tools"
    make_install(f"PREFIX={prefix}")
    builds_with_pkg_config(prefix / "lib")
    builds_with_nvidias_flags(prefix / "lib/cuload")
    builds_with_nvidias_flags(prefix / "lib/cuload/shared", LD_LIBRARY_PATH=prefix / "lib")
    builds_with_cmake("find_package", f"-DCMAKE_PREFIX_PATH={prefix}", f"-DWANTED={VERSION}")
    assert "requested version" in cmake("-B", "out", "-DWANTED=99", check=False).stderr
    for tool in ("cuload-info", "cuload-trace"):
        assert VERSION in run(prefix / "bin" / tool, "--version").stdout
    assert not (prefix / "include/cuda.h").exists()
    assert not [*prefix.glob("include/nv*"), *prefix.glob("include/cuload/nv*")]
    assert not [*prefix.glob("lib/libcuda*"), *prefix.glob("lib/libnv*")]


def test_make_install_stages_under_destdir_without_recording_it(consumer):
    stage, libdir = consumer / "stage", "/opt/x/lib/x86_64-linux-gnu"
    make_install(f"DESTDIR={stage}", "PREFIX=/opt/x", f"LIBDIR={libdir}")
    assert [path.name for path in stage.glob("*/*")] == ["x"]
    assert not run("grep", "-rlF", stage, stage, check=False).stdout
    builds_with_pkg_config(stage / libdir[1:], PKG_CONFIG_SYSROOT_DIR=stage)
    builds_with_cmake("find_package", f"-Dcuload_DIR={stage}{libdir}/cmake/cuload")


def test_make_install_refuses_a_relative_prefix(consumer):
    done = make_install(f"DESTDIR={consumer}/stage/", "PREFIX=here", check=False)
    assert "PREFIX must be an absolute path" in done.stderr
    assert not Path("stage").exists()


def test_cmake_installs_a_package_that_can_be_moved(consumer, repository):
    cmake(
        "-S", repository, "-B", "cuload", "-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_INSTALL_LIBDIR=lib"
    )
    assert cmake("--install", "cuload", "--prefix", "unbuilt", check=False).returncode != 0
    cmake("--build", "cuload")
    cmake("--install", "cuload", "--prefix", "first")
    prefix = Path("first").rename(consumer / "second")
    builds_with_cmake("find_package", f"-DCMAKE_PREFIX_PATH={prefix}")
    builds_with_pkg_config(prefix / "lib")
    builds_with_nvidias_flags(prefix / "lib/cuload")


def test_cmake_fetches_from_a_git_url(consumer, repository):
    builds_with_cmake("FetchContent", f"-DCULOAD_URL={repository.as_uri()}")
    cmake("--install", "out", "--prefix", "installed")
    assert not Path("installed").exists()


def test_meson_takes_it_as_a_subproject(consumer, repository):
    shutil.copytree(repository, "subprojects/cuload", ignore=shutil.ignore_patterns(".git"))
    run(need("meson", "apt install meson"), "setup", "out", "--werror", "--warnlevel=3")
    run("meson", "compile", "-C", "out")
    assert not compiled_others("out")
    run("meson", "compile", "-C", "out", "others")
    others_work("out/{}-app", "out/{}-ported")
    works("out/app")
    works("out/ported")
    assert exports("out/libplugin.so") == {"main"}


def test_cmake_exports_a_static_library_that_links_a_subproject(consumer, repository):
    Path("exporting/third_party").mkdir()
    Path("exporting/third_party/cuload").symlink_to(repository)
    prefix = consumer / "prefix"
    cmake("-S", "exporting", "-B", "out", f"-DCMAKE_INSTALL_PREFIX={prefix}")
    cmake("-S", "exporting", "-B", "out", "-DCULOAD_INSTALL=ON")
    cmake("--build", "out", "--target", "install")
    assert not [*compiled_others("out"), *prefix.rglob("*nvrtc*")]
    cmake("-S", "exporting", "-B", "out", "-DWITH_NVRTC=ON")
    cmake("--build", "out", "--target", "install")
    assert not list(prefix.rglob("*nvml*"))
    cmake("-S", "exporting/user", "-B", "user", f"-DCMAKE_PREFIX_PATH={prefix}")
    cmake("--build", "user")
    works("user/app")


def test_the_dist_archive_serves_add_subdirectory_and_make(consumer, repository):
    run("git", "clone", "-q", repository, "clone")
    run("make", "-C", "clone", "dist")
    run("tar", "-xf", f"clone/build/cuload-{VERSION}.tar.gz")
    Path("third_party").mkdir()
    unpacked = Path(f"cuload-{VERSION}").rename("Pat's cuload")
    Path("third_party/cuload").symlink_to(unpacked.resolve())
    builds_with_cmake("add_subdirectory", "-DBUILD_SHARED_LIBS=ON")
    run("make", "-C", unpacked, "install", "CFLAGS=-O0", f"PREFIX={consumer}/prefix")
    builds_with_pkg_config(consumer / "prefix/lib")


def test_make_carries_a_new_version_to_cargo_and_maven(consumer, repository):
    run("git", "clone", "-q", repository, "clone")
    Path("clone/VERSION").write_text("7.8.9\n")
    run("make", "-C", "clone", "dist")
    changes = run("git", "diff", "-U0", "Cargo.toml", "bindings/java", cwd="clone").stdout
    added = [line for line in changes.splitlines() if line[0] == "+" and line[:3] != "+++"]
    assert added == ['+version = "7.8.9"', "+  <version>7.8.9</version>"]


@pytest.mark.parametrize(
    "place", ["CMakeLists.txt", "cmake", "meson.build", "mk", "pyproject.toml", "gen"]
)
def test_no_build_file_repeats_the_version(place):
    assert not run("grep", "-rIlwF", VERSION, ROOT / place, check=False).stdout
