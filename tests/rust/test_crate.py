"""The crate cuload-sys: against the C compiler, over each kind of driver, and as users get it."""

import os
import re
import shutil
import tarfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from cuload_gen import project
from cuload_gen.emit import rust
from support import BUILD, ROOT, api, fenced, lacking, need, real_driver, run
from targets import WINE, need_no_driver, windows_machine

HERE = ROOT / "tests" / "rust"
TARGET = BUILD / "rust"
CASES = TARGET / "cases"
FAKE = BUILD / "fake" / "libcuda.so.1"
WINDOWS_TRIPLE = "x86_64-pc-windows-gnu"
# The first program of the page.
PROGRAM = fenced("docs/rust.md", "rust")[0]


def cargo(*arguments, cwd=ROOT, env=None, **options):
    program = need("cargo", "install Rust from https://rustup.rs")
    env = {"CARGO_TARGET_DIR": TARGET, "CASES": CASES} | (env or {})
    return run(program, *arguments, cwd=cwd, env=env, **options)


@dataclass
class Platform:
    triple: str
    compiler: str = "cc"
    runner: tuple = ()
    fake: object = FAKE
    env: dict = field(default_factory=dict)

    def cargo(self, command, *arguments, **env):
        target = ["--target", self.triple] if self.triple else []
        return cargo(command, "-q", *target, *arguments, cwd=HERE, env=self.env | env).stdout

    def passes(self, suite, **env):
        assert re.search(r"ok\. [1-9]\d* passed", self.cargo("test", "--test", suite, **env))

    def facts_in_c(self, folder, flags=(), arguments=()):
        program = folder / "facts.exe"
        run(
            self.compiler,
            f"-I{ROOT}/include",
            f"-I{CASES}",
            *flags,
            HERE / "facts.c",
            "-o",
            program,
        )
        return run(*self.runner, program, *arguments, env=self.env).stdout.splitlines()


LINUX = Platform("")


@pytest.fixture(scope="module")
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


def test_committed_files_are_what_the_generator_writes():
    folder = "bindings/rust/src/generated"
    files = rust.emit(api())
    assert {path.name: path.read_text() for path in (ROOT / folder).iterdir()} == files
    # `make` has just rewritten the files, so only git still knows what was committed.
    if run("git", "status", "--porcelain", "spec", "gen", "VERSION", cwd=ROOT, check=False).stdout:
        return
    assert not run("git", "diff", "--stat", "HEAD", folder, cwd=ROOT, check=False).stdout


def test_crate_has_the_version_of_the_project():
    assert tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"] == project.VERSION


def test_sizes_alignments_and_offsets_are_the_c_compilers(platform, tmp_path):
    facts = platform.cargo("run", "layouts").splitlines()
    assert "CUtensorMap 128 128" in facts
    assert facts == platform.facts_in_c(tmp_path, arguments=["layouts"])


@pytest.mark.parametrize("per_thread", [False, True])
@pytest.mark.parametrize("major", api().majors)
def test_names_and_values_are_those_of_the_header(platform, major, per_thread, tmp_path):
    module = [f"cuda{major}"] * (major != api().newest_major) + ["per_thread"] * per_thread
    flags = [f"-DCULOAD_CUDA_MAJOR={major}"] + ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM"] * per_thread
    facts = platform.cargo("run", "::".join(module) or "crate").splitlines()
    assert "cuMemcpyHtoD cuMemcpyHtoD_v2" + "_ptds" * per_thread in facts
    assert facts == platform.facts_in_c(tmp_path, flags)


def test_over_the_fake_driver(platform):
    platform.passes("fake", CULOAD_DRIVER=platform.fake)


def test_over_a_real_driver():
    LINUX.passes("real", CULOAD_DRIVER=real_driver("575"))


def test_without_a_driver(platform):
    if platform is LINUX:
        need_no_driver()
    platform.passes("no_driver")


def test_path_need_not_be_ascii(platform, tmp_path):
    folder = tmp_path / ("pilote é 中" + os.fsdecode(b"\xff") * (platform is LINUX))
    folder.mkdir()
    platform.passes("load_from", FAKE=shutil.copy(platform.fake, folder))


def test_example_says_why_it_cannot_run():
    said = cargo("run", "-q", "--example", "graph", env={"CULOAD_DRIVER": real_driver("stub")})
    assert said.stdout.startswith("No GPU: CUDA_ERROR_STUB_LIBRARY (34): ")


def test_code_in_the_manual_runs():
    assert "ok. 2 passed" in cargo("test", "--doc").stdout


def user(folder, source, files):
    """A package that depends on the crate."""
    manifest = '[package]\nname = "user"\nedition = "2021"\n[workspace]\n[dependencies]\n'
    for name, text in (files | {"Cargo.toml": f"{manifest}cuload-sys.{source}\n"}).items():
        (folder / "user" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "user" / name).write_text(text)
    return folder / "user"


def packaged(folder):
    cargo("package", "--allow-dirty", "--no-verify", "--target-dir", folder)
    name = f"cuload-sys-{project.VERSION}"
    with tarfile.open(folder / "package" / f"{name}.crate") as archive:
        archive.extractall(folder, filter="data")
    return f'path = "{folder / name}"'


def cloned(folder):
    """A repository of the working tree, so that uncommitted work is what gets tested."""
    git = ["git", f"--git-dir={folder}/cuload.git", "-c", "user.name=test", "-c", "user.email=test"]
    run(*git, "init", "--bare")
    run(*git, f"--work-tree={ROOT}", "add", "--all", cwd=ROOT)
    run(*git, f"--work-tree={ROOT}", "commit", "--message=test", cwd=ROOT)
    return f'git = "{(folder / "cuload.git").as_uri()}"'


@pytest.mark.parametrize("source", [packaged, cloned])
def test_program_of_the_manual_builds_as_users_get_the_crate(source, tmp_path):
    package = user(tmp_path, source(tmp_path), {"src/main.rs": PROGRAM})
    env = {"CULOAD_DRIVER": FAKE, "CARGO_TARGET_DIR": tmp_path / "target"}
    said = cargo("run", "-q", cwd=package, env=env)
    assert said.stdout == f"Driver: Some({api().toolkits[-1]})\nGreen contexts: true\nGPUs: 0\n"
    assert not said.stderr
    symbols = run("nm", "--format=just-symbols", tmp_path / "target/debug/user").stdout.split()
    assert "cuDeviceGetCount" in symbols and "cuLaunchKernel" not in symbols


def test_ignored_result_is_a_warning_and_dependents_are_given_the_header(tmp_path):
    files = {
        "src/main.rs": "fn main() { unsafe { cuload_sys::cuInit(0); } }",
        "build.rs": 'fn main() { std::fs::read(std::env::var("DEP_CULOAD_INCLUDE").unwrap() '
        '+ "/compat/cuda.h").unwrap(); }',
    }
    said = cargo("check", "-q", cwd=user(tmp_path, f'path = "{ROOT}"', files))
    assert "that must be used" in said.stderr
