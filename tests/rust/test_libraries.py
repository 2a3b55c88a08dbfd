"""The crate's features nvrtc, nvjitlink and nvml."""

import re

import pytest

from cuload_gen import project
from cuload_gen.versions import major_of, release_name
from headers.ready import RELEASES, nvidias
from rust.cargo import CASES, LINUX, cargo, packaged, user
from support import api, fenced, real_driver, real_library, run
from targets import GLIBC, WINDOWS

NAMES = [name for name in project.READY if name != project.DRIVER]
HEADERS = RELEASES | {"nvml": list(map(release_name, api("nvml").toolkits))}
ABSENT = {api(name).library.setting: "/nonexistent/absent.so" for name in NAMES}


def real(**versions):
    return {api(n).library.setting: real_library(n, version) for n, version in versions.items()}


def subject(line):
    return re.search(r"\((\w+)", line)[1]


def ask_nvidias_header(platform, name, release, lines, folder):
    """Answers those of facts.c's lines whose subject this release has, and returns the rest too."""
    header = nvidias(name, release) / api(name).headers[0]
    words = set(re.findall(r"\w+", run("cc", "-E", "-P", "-dD", header).stdout))
    rest = [line for line in lines if subject(line) not in words]
    if rest == lines:
        return [], rest
    (folder / "layouts.inc").write_text("")
    (folder / "view.inc").write_text("\n".join(line for line in lines if subject(line) in words))
    return platform.facts_in_c(folder, [f'-DHEADER="{header}"'], cases=folder), rest


def facts_in_rust(platform, name, part, nvml_version="13.999.1"):
    return platform.cargo("run", name, part, nvml_version).splitlines()


@pytest.mark.parametrize("name", NAMES)
def test_layouts_values_and_names_are_those_of_nvidias_last_header_with_them(
    platform, name, tmp_path
):
    parts = ("layouts", "view")
    lines = [x for part in parts for x in (CASES / name / f"{part}.inc").read_text().splitlines()]
    theirs = []
    for release in reversed(HEADERS[name]):
        if lines:
            answers, lines = ask_nvidias_header(platform, name, release, lines, tmp_path)
            theirs += answers
    ours = [fact for part in parts for fact in facts_in_rust(platform, name, part)]
    assert sorted(ours) == sorted(theirs) != []


@pytest.mark.parametrize("release", [12040, 12050, 12060, 12080, 12090, 13000])
def test_field_ids_are_those_of_the_nvml_in_use(release, tmp_path):
    fields = [name for name in api("nvml").constants if re.match("NVML_FI_(?!MAX)", name)]
    lines = [f"VALUE({name});" for name in fields]
    theirs, _ = ask_nvidias_header(LINUX, "nvml", release_name(release), lines, tmp_path)
    assert len(theirs) > 150
    version = f"{major_of(release)}.{api('nvml').library.branches[release]}.1"
    assert set(theirs) - set(facts_in_rust(LINUX, "nvml", "view", version)) == set()


def test_over_the_fakes(platform):
    target = GLIBC if platform is LINUX else WINDOWS
    fakes = {api(name).library.setting: target.file(f"{name}/recorder.so") for name in NAMES}
    platform.passes("fake_libraries", **fakes)


def test_over_real_libraries():
    LINUX.passes("real_libraries", **real(nvrtc="12.9.86", nvjitlink="12.0.140", nvml="535"))


def test_without_the_libraries(platform):
    platform.passes("no_libraries", **ABSENT)


def example(libraries):
    env = ABSENT | libraries | {"CULOAD_DRIVER": real_driver("stub")}
    return cargo("run", "-q", "--all-features", "--example", "jit", env=env).stdout.splitlines()


def test_example_says_what_is_missing():
    missing = [line.partition(":")[0] for line in example({})]
    assert missing == ["No GPU", "No NVRTC", "No nvJitLink", "No NVML"]


@pytest.mark.parametrize(
    ("nvrtc", "nvjitlink"), [("11.8.89", "12.0.140"), ("12.9.86",) * 2, ("13.5.79",) * 2]
)
def test_example_compiles_and_links_without_a_gpu(nvrtc, nvjitlink):
    said = example(real(nvrtc=nvrtc, nvjitlink=nvjitlink))
    assert re.fullmatch(r"Compiled two parts and linked them into \d{4,} bytes for sm_80", said[-1])


def test_program_of_the_manual_holds_only_the_library_that_it_calls(tmp_path):
    source = f'{packaged(tmp_path)}, features = ["nvrtc", "nvml"]'
    package = user(tmp_path, source, {"src/main.rs": fenced("docs/rust.md", "rust,ignore")[0]})
    libraries = real(nvrtc="12.9.86", nvml="535") | {"CARGO_TARGET_DIR": tmp_path / "target"}
    said = cargo("run", "-q", cwd=package, env=libraries)
    assert ".entry fill" in said.stdout and not said.stderr
    symbols = run("nm", "--format=just-symbols", tmp_path / "target/debug/user").stdout.split()
    assert "nvrtcGetPTX" in symbols
    assert not [symbol for symbol in symbols if symbol.startswith(("nvml", "nvJitLink"))]
