"""The crate cuload-sys: against the C compiler, over each kind of driver, and as users get it."""

import os
import shutil
import tomllib

import pytest

from cuload_gen import project
from cuload_gen.emit import rust
from rust.cargo import FAKE, LINUX, cargo, packaged, user
from support import ROOT, api, fenced, real_driver, run
from targets import need_no_driver

# The first program of the page.
PROGRAM = fenced("docs/rust.md", "rust")[0]


def test_committed_files_are_what_the_generator_writes():
    folder = "bindings/rust/src/generated"
    files = {name: text for each in project.READY for name, text in rust.emit(api(each)).items()}
    paths = (ROOT / folder).rglob("*.rs")
    assert {str(path.relative_to(ROOT / folder)): path.read_text() for path in paths} == files
    # `make` has just rewritten the files, so only git still knows what was committed.
    if run("git", "status", "--porcelain", "spec", "gen", "VERSION", cwd=ROOT, check=False).stdout:
        return
    assert not run("git", "diff", "--stat", "HEAD", folder, cwd=ROOT, check=False).stdout


def test_crate_has_the_version_of_the_project():
    assert tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"] == project.VERSION


def test_sizes_alignments_and_offsets_are_the_c_compilers(platform, tmp_path):
    facts = platform.cargo("run", "crate", "layouts").splitlines()
    assert "CUtensorMap 128 128" in facts
    assert facts == platform.facts_in_c(tmp_path, arguments=["layouts"])


@pytest.mark.parametrize("per_thread", [False, True])
@pytest.mark.parametrize("major", api().majors)
def test_names_and_values_are_those_of_the_header(platform, major, per_thread, tmp_path):
    module = [] if major == api().newest_major else [f"cuda{major}"]
    flags, copy = [f"-DCULOAD_CUDA_MAJOR={major}"], "cuMemcpyHtoD_v2"
    if per_thread:
        module.append("per_thread")
        flags.append("-DCUDA_API_PER_THREAD_DEFAULT_STREAM")
        copy += "_ptds"
    facts = platform.cargo("run", "::".join(module) or "crate", "view").splitlines()
    assert f"cuMemcpyHtoD {copy}" in facts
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
    not_utf8 = os.fsdecode(b"\xff") if platform is LINUX else ""
    folder = tmp_path / f"pilote é 中{not_utf8}"
    folder.mkdir()
    platform.passes("load_from", FAKE=shutil.copy(platform.fake, folder))


def test_example_says_why_it_cannot_run():
    said = cargo("run", "-q", "--example", "graph", env={"CULOAD_DRIVER": real_driver("stub")})
    assert said.stdout.startswith("No GPU: CUDA_ERROR_STUB_LIBRARY (34): ")


def test_code_in_the_manual_runs():
    assert "ok. 2 passed" in cargo("test", "--doc").stdout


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
    assert not list((tmp_path / "target").rglob("*cuload_nv*.o"))


def test_ignored_result_is_a_warning_and_dependents_are_given_the_header(tmp_path):
    files = {
        "src/main.rs": "fn main() { unsafe { cuload_sys::cuInit(0); } }",
        "build.rs": 'fn main() { std::fs::read(std::env::var("DEP_CULOAD_INCLUDE").unwrap() '
        '+ "/compat/cuda.h").unwrap(); }',
    }
    said = cargo("check", "-q", cwd=user(tmp_path, f'path = "{ROOT}"', files))
    assert "that must be used" in said.stderr
