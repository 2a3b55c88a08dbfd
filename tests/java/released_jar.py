"""For `make release-jar`: the jar runs outside the checkout, on each platform that it is for."""

import os
import re
import shutil
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from cuload_gen import project
from java import numbered
from java.jvm import java, junit, own_launcher
from support import BUILD, CACHE, ROOT, api, lacking, need, run
from targets import WINE, windows_machine

JAR = BUILD / f"untested/cuload-{project.VERSION}.jar"
STEMS = [api(name).library.stem for name in project.READY]


@dataclass
class Platform:
    target: str  # as zig names it
    launcher: list
    separator: str = ":"
    env: dict = field(default_factory=dict)

    @property
    def on_class_path(self):
        path = self.separator.join([JAR.name, "tests", "tools/*"])
        return ["--enable-native-access=ALL-UNNAMED", "-Djava.io.tmpdir=temporary", "-cp", path]

    def java(self, *program, **env):
        arguments = [*self.on_class_path, *program]
        return java(*arguments, launcher=self.launcher, env=self.env | env).stdout

    def library(self, name, *sources):
        flags = ["-O1", "-s", "-shared", "-fPIC", f"-I{ROOT}/include", f"-I{BUILD}/fake"]
        run(os.environ["ZIG"], "cc", "-target", self.target, *flags, *sources, "-o", name)
        return f"./{name}"


def fetched(path, what):
    return path if path.exists() else lacking(what, "`make release-jar` could not fetch it")


@pytest.fixture(params=["Linux-amd64", "Linux-aarch64", "Windows-amd64"])
def platform(request):
    if request.param == "Linux-amd64":
        yield Platform("x86_64-linux-gnu", own_launcher())
    elif request.param == "Linux-aarch64":
        root = fetched(CACHE / "jdk-aarch64", "Java for aarch64")
        qemu = [need("qemu-aarch64", "apt install qemu-user"), "-L", root]
        yield Platform("aarch64-linux-gnu", [*qemu, *root.glob("usr/lib/jvm/java-25-*/bin/java")])
    else:
        program = fetched(CACHE / "jdk-windows/Library/lib/jvm/bin/java.exe", "Java for Windows")
        wine = need("wine", "apt install wine wine64")
        with windows_machine():
            # The JVM warns of each function that Wine lacks.
            yield Platform("x86_64-windows-gnu", [wine, program, "-XX:-PrintWarnings"], ";", WINE)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    shutil.copy(JAR, tmp_path)
    for folder in ("tests", "tools"):
        shutil.copytree(BUILD / "java" / folder, tmp_path / folder)
    (tmp_path / "temporary").mkdir()
    monkeypatch.chdir(tmp_path)


def extracted(pattern):
    with zipfile.ZipFile(JAR) as jar:
        return [Path(jar.extract(name)) for name in jar.namelist() if re.fullmatch(pattern, name)]


def test_each_platform_has_each_loader_and_nothing_else():
    files = {f"{file.parent.name}/{file.name}" for file in extracted(r"cuload/.+/.+")}
    patterns = ["Linux-amd64/lib{}.so", "Linux-aarch64/lib{}.so", "Windows-amd64/{}.dll"]
    assert files == {pattern.format(stem) for pattern in patterns for stem in STEMS}


def test_linux_loaders_need_only_the_glibc_that_the_manifest_states():
    (manifest,) = extracted("META-INF/MANIFEST.MF")
    stated = int(re.search(r"Minimum-Glibc: 2\.(\d+)", manifest.read_text())[1])
    assert stated <= 28
    for loader in extracted(r".*\.so"):
        listing = run("readelf", "--dynamic", "--version-info", loader).stdout
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", listing))) <= stated
        for needed in re.findall(r"Shared library: \[(.*)\]", listing):
            assert re.match(r"(libc|libdl|libpthread|ld-linux.*)\.so", needed)


def test_every_call_of_the_driver_arrives_and_is_checked(platform):
    fake = platform.library("fake.dll", ROOT / "tests/fake/driver.c", ROOT / "tests/fake/call.c")
    env = platform.env | {"CULOAD_DRIVER": fake, "ELF_FILE": extracted(r".*\.so")[0]}
    suites = ("DispatchTest", "SegmentTest", "TypesTest")
    junit(*suites, on_class_path=platform.on_class_path, launcher=platform.launcher, env=env)


def test_every_call_of_the_other_libraries_arrives_and_files_do_not_pile_up(platform):
    Path("all.c").write_text(numbered.source())
    env = numbered.settings(platform.library("all.dll", "all.c"))
    assert sorted(platform.java(*numbered.PROGRAM, **env).splitlines()) == numbered.expected()

    # On Windows a process leaves its loaders for the next one to delete.
    said = platform.java("Graph", CULOAD_DRIVER="./absent")
    assert said.startswith("No GPU: cuInit: CUDA_ERROR_SHARED_OBJECT_INIT_FAILED")
    assert len(list(Path("temporary").iterdir())) == (1 if "windows" in platform.target else 0)


def test_module_says_that_it_has_nothing_for_another_platform():
    module = ["-p", JAR.name, "--add-modules=cuload", "--enable-native-access=cuload"]
    said = java(*module, "-cp", "tests", "-Dos.name=Other", "Graph", check=False).stderr
    assert "this jar has no libcuload for Other-" in said
