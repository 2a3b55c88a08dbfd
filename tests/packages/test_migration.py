"""Projects that were written for -lcuda and the flags of the other libraries, on cuload."""

import re
import shlex
from pathlib import Path

import pytest

from packages.builders import OTHERS, cmake, make_install, others_work
from support import (
    BUILD,
    CACHE,
    ROOT,
    need_toolchain,
    real_driver,
    real_headers,
    real_library,
    run,
    toolkit,
)

FAKE = BUILD / "fake/libcuda.so.1"
STATIC, SHARED = BUILD / "cuload", BUILD / "cuload/shared"
ON_SHARED = {"LD_LIBRARY_PATH": BUILD, "CULOAD_DRIVER": FAKE}


def one_flag(folder):
    return f"CC=cc -L{shlex.quote(str(folder))}"


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def cuda(consumer):
    """NVIDIA's headers of 12.9 and its libraries, with as much of a toolkit as CMake looks for."""
    folder = consumer / "cuda"
    (folder / "lib64/stubs").mkdir(parents=True)
    (folder / "include").mkdir()
    headers = [real_headers(name, "12.9.86") for name in ("nvrtc", "nvjitlink")]
    for each in (toolkit(12090), CACHE / "toolkits/nvml/12.9", *headers):
        for header in each.glob("*.h"):
            (folder / "include" / header.name).symlink_to(header)
    for name, (version, _, _) in OTHERS.items():
        library = real_library(name, version)
        (folder / "lib64" / f"{library.name.split('.')[0]}.so").symlink_to(library)
    (folder / "lib64/stubs/libcuda.so").symlink_to(real_driver("stub"))
    (folder / "lib64/libcudart.so").touch()
    script(folder / "bin/nvcc", "echo 'Cuda compilation tools, release 12.9, V12.9.79'")
    return folder


def runs_on_cuload(program, version=12090):
    assert "libcuda" not in run("readelf", "-d", program).stdout
    for driver, status in ((FAKE, 0), ("/absent", 303)):
        said = run(program, env={"CULOAD_DRIVER": driver}).stdout
        assert said.startswith(f"CUDA {version}: cuInit gives {status},")


def build_with_cmake(project, cuda, *settings):
    cmake("-S", project, "-B", "out", f"-DCUDAToolkit_ROOT={cuda}", *settings)
    cmake("--build", "out")
    return "out/app"


def make(cuda, *settings):
    run("make", "-B", "-C", "unchanged", f"CUDA={cuda}", *settings)
    return "unchanged/app"


def test_makefile_gets_cuload_by_one_flag(cuda):
    assert "libcuda.so.1" in run("readelf", "-d", make(cuda)).stdout
    runs_on_cuload(make(cuda, one_flag(STATIC)))


def nvidias_libraries(pattern):
    dynamic = run("readelf", "-d", *(pattern.format(name) for name in OTHERS)).stdout
    return re.findall(r"NEEDED.*(libnv\S+)\.so", dynamic)


@pytest.mark.parametrize("folder", [STATIC, SHARED], ids=["static", "shared"])
def test_the_same_flag_serves_the_other_libraries(cuda, folder):
    make(cuda, "others")
    assert nvidias_libraries("unchanged/{}-app") == ["libnvrtc", "libnvJitLink", "libnvidia-ml"]
    make(cuda, "others", one_flag(folder))
    assert nvidias_libraries("unchanged/{}-app") == []
    others_work("unchanged/{}-app", LD_LIBRARY_PATH=BUILD)


def test_makefile_can_keep_one_of_nvidias_libraries(cuda):
    make(cuda, "nvrtc-app", one_flag(STATIC), "LIBS=-l:libnvrtc.so")
    assert "libnvrtc.so.12" in run("readelf", "-d", "unchanged/nvrtc-app").stdout


def test_lcuda_twice_is_one_copy_and_unused_entry_points_are_dropped(cuda):
    flags = [f"-L{STATIC}", "-lcuda", "-Wl,--gc-sections", f"-I{cuda}/include"]
    run("cc", *flags, "unchanged/app.c", "-lcuda", "-o", "app")
    runs_on_cuload("./app")
    assert "cuLaunchKernel" not in run("nm", "app").stdout


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("kind", ["static", "dynamic"])
def test_each_linker_takes_cuload_for_either_kind_of_library(cuda, linker, kind):
    flags = [f"-fuse-ld={linker}", f"-I{cuda}/include", f"-L{STATIC}", f"-L{cuda}/lib64/stubs"]
    need_toolchain("cc", *flags)
    run("cc", *flags, f"-Wl,-B{kind}", "-lcuda", "-Wl,-Bdynamic", "unchanged/app.c", "-o", "app")
    runs_on_cuload("./app")


def test_the_folder_on_a_run_path_does_not_change_the_search(cuda):
    plain = run(make(cuda, one_flag(STATIC))).stdout
    program = make(cuda, f"{one_flag(STATIC)} -Wl,-rpath,{shlex.quote(str(STATIC))}")
    assert run(program).stdout == plain


def test_cmake_project_gets_cuload_by_one_flag(cuda):
    flag = f"-DCUDA_cuda_driver_LIBRARY={STATIC}/libcuda.a"
    runs_on_cuload(build_with_cmake("unchanged", cuda, flag))


def test_configured_cmake_project_gets_all_four_by_one_flag(cuda):
    cmake("-S", "unchanged", "-B", "out", f"-DCUDAToolkit_ROOT={cuda}")
    runs_on_cuload(build_with_cmake("unchanged", cuda, "-C", STATIC / "drop-in.cmake"))
    cmake("--build", "out", "--target", "others")
    assert nvidias_libraries("out/{}-app") == []
    others_work("out/{}-app")


@pytest.mark.parametrize("tool", ["make", "cmake"])
def test_shared_library_keeps_dlsym_and_preloaded_shims_working(cuda, tool):
    if tool == "make":
        program = make(cuda, one_flag(SHARED))
    else:
        flag = f"-DCUDA_cuda_driver_LIBRARY={BUILD}/libcuload.so"
        program = build_with_cmake("unchanged", cuda, flag)
    run("cc", "-shared", "-fPIC", "unchanged/shim.c", "-o", "shim.so", "-ldl")
    said = run(program, env=ON_SHARED | {"LD_PRELOAD": "./shim.so"}).stdout
    assert said == "The shim sees cuInit\nCUDA 12090: cuInit gives 0, dlsym finds 1\n"


def test_shim_that_links_the_driver_can_be_named_for_a_hidden_copy(cuda):
    program = make(cuda, one_flag(STATIC))
    run("cc", "-shared", "-fPIC", "unchanged/shim.c", "-Wl,--no-as-needed", FAKE, "-o", "shim.so")
    env = {"CULOAD_DRIVER": "./shim.so", "LD_LIBRARY_PATH": FAKE.parent}
    assert run(program, env=env).stdout.startswith(
        "The shim sees cuInit\nCUDA 12090: cuInit gives 0"
    )


def test_remedies_for_linking_beside_a_library_that_used_lcuda(cuda):
    def link_library(folder):
        source = "int cuInit(unsigned); int start(void) { return cuInit(0); }"
        flags = ["-shared", "-fPIC", f"-L{folder}", "-lcuda", "-o", "libold.so"]
        run("cc", "-xc", "-", "-xnone", *flags, input=source)

    def link_program(*flags):
        inputs = ["unchanged/app.c", f"-I{cuda}/include", "-Wl,--no-as-needed", "./libold.so"]
        run("cc", *inputs, *flags, "-lcuda", "-o", "app")

    link_library(cuda / "lib64/stubs")
    Path("stubs").mkdir()
    Path("stubs/libcuda.so.1").symlink_to(real_driver("stub"))
    link_program(f"-L{STATIC}", "-Wl,-rpath-link,stubs")
    assert "gives 0" in run("./app", env={"LD_LIBRARY_PATH": FAKE.parent}).stdout
    link_program(f"-L{SHARED}")
    assert "gives 0" in run("./app", env={"LD_LIBRARY_PATH": f"{BUILD}:{FAKE.parent}"}).stdout

    link_library(STATIC)
    link_program(f"-L{STATIC}")
    runs_on_cuload("./app")


def test_compat_as_a_subproject_keeps_the_toolkits_header(cuda):
    runs_on_cuload(build_with_cmake("migrated", cuda, f"-DCULOAD_FOLDER={ROOT}"))
    cmake("--build", "out", "--target", "linker")
    (compiled,) = Path("out").rglob("nvjitlink.c.o")
    assert "__nvJitLinkCreate_12_9" in run("nm", compiled).stdout


@pytest.mark.parametrize(("flags", "version"), [("", 12090), ("-DCULOAD_CUDA_MAJOR=11", 11080)])
@pytest.mark.parametrize("like_nvcc", [False, True], ids=["cc", "like_nvcc"])
def test_installed_compat_gives_every_compiler_the_same_header(cuda, like_nvcc, flags, version):
    """nvcc adds its toolkit by -I, after the caller's flags."""
    prefix = Path("prefix").resolve()
    make_install(f"PREFIX={prefix}")
    added = f"-I{cuda}/include" if like_nvcc else ""
    compiler = script(cuda / "bin/cc", f'exec cc "$@" {added}')
    settings = [f"-DCMAKE_C_COMPILER={compiler}", f"-DCMAKE_C_FLAGS={flags}"]
    program = build_with_cmake("migrated", cuda, f"-DCMAKE_PREFIX_PATH={prefix}", *settings)
    runs_on_cuload(program, version)
