from pathlib import Path

import pytest

from rust.cargo import FAKE, HERE, LINUX, Platform
from support import ROOT, lacking, need, run
from targets import WINE, windows_machine

WINDOWS_TRIPLE = "x86_64-pc-windows-gnu"


@pytest.fixture(scope="session")
def windows(tmp_path_factory):
    compiler = need("x86_64-w64-mingw32-gcc", "apt install gcc-mingw-w64-x86-64")
    wine = need("wine", "apt install wine wine64")
    rustc = need("rustc", "install Rust from https://rustup.rs")
    libraries = run(rustc, "--print", "target-libdir", "--target", WINDOWS_TRIPLE).stdout.strip()
    if not Path(libraries).exists():
        lacking("Rust for Windows", f"rustup target add {WINDOWS_TRIPLE}")
    folder = tmp_path_factory.mktemp("windows")
    driver = folder / "fake.dll"
    fake = [f"-I{ROOT}/include", f"-I{FAKE.parent}", "tests/fake/driver.c", "tests/fake/call.c"]
    run(compiler, "-shared", "-static", *fake, "-o", driver, cwd=ROOT)
    run(compiler, "-shared", HERE / "bcryptprimitives.c", "-o", folder / "bcryptprimitives.dll")
    env = WINE | {"WINEPATH": folder, "CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER": wine}
    return Platform(WINDOWS_TRIPLE, compiler, (wine,), driver, env)


@pytest.fixture(params=["linux", "windows"])
def platform(request):
    if request.param == "linux":
        yield LINUX
    else:
        with windows_machine():
            yield request.getfixturevalue("windows")
