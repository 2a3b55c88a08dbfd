"""Runs cargo on the crate, on its tests, and on packages that use it."""

import re
import tarfile
from dataclasses import dataclass, field

from cuload_gen import project
from support import BUILD, ROOT, need, run

HERE = ROOT / "tests" / "rust"
CRATE = f"cuload-sys-{project.VERSION}"
TARGET = BUILD / "rust"
CASES = TARGET / "cases"
FAKE = BUILD / "fake" / "libcuda.so.1"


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

    def facts_in_c(self, folder, flags=(), arguments=(), cases=CASES / "cuda"):
        program = folder / "facts.exe"
        run(
            self.compiler,
            f"-I{ROOT}/include",
            f"-I{cases}",
            *flags,
            HERE / "facts.c",
            "-o",
            program,
        )
        return run(*self.runner, program, *arguments, env=self.env).stdout.splitlines()


LINUX = Platform("")


def user(folder, source, files):
    """A package that depends on the crate."""
    manifest = '[package]\nname = "user"\nedition = "2021"\n[workspace]\n[dependencies]\n'
    for name, text in (files | {"Cargo.toml": f"{manifest}cuload-sys = {{ {source} }}\n"}).items():
        (folder / "user" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "user" / name).write_text(text)
    return folder / "user"


def unpacked(crate, folder):
    with tarfile.open(crate) as archive:
        archive.extractall(folder, filter="data")
    return folder / CRATE


def packaged(folder):
    cargo("package", "--allow-dirty", "--no-verify", "--target-dir", folder)
    return f'path = "{unpacked(folder / "package" / f"{CRATE}.crate", folder)}"'
