"""Nvrtc, NvJitLink and Nvml: over real libraries and fakes, and against NVIDIA's headers."""

import re
from itertools import chain

import pytest

from cuload_gen import project
from headers.ready import nvidias
from java import numbered
from java.jvm import CLASSES, HERE, JUDGES, ON_CLASS_PATH, built, java, judge, junit, struct_names
from support import ROOT, api, real_driver, real_library, run

# Java has no unsigned types, so 32 bits are compared as such.
VALUES = """
#define NUMBER(name, value) _Static_assert( \\
    sizeof(name) == 8 ? (long long)(name) == value##LL : (int)(name) == value##LL, #name);
#define MOVING NUMBER
#define TEXT(name, value) _Static_assert(!__builtin_strcmp(name, value), #name);
"""


def header_of(name, release=None):
    return nvidias(name, release) / api(name).library.headers[0]


def words_of(header):
    return set(re.findall(r"\w+", run("cc", "-E", "-dD", header).stdout))


def facts(*arguments, **options):
    return java(*ON_CLASS_PATH, "LibraryFacts", *arguments, **options).stdout


@pytest.fixture(scope="module")
def fake_nvml(tmp_path_factory):
    sources = [ROOT / "tests/python/fake_nvml.c", HERE / "fake_nvml.c"]
    return built(tmp_path_factory.mktemp("nvml") / "libnvidia-ml.so.1", *sources)


@pytest.mark.parametrize(("version", "release"), [("12.9.86", 12090), ("13.5.79", 13050)])
def test_real_libraries_compile_and_link(version, release):
    env = {
        api(name).library.setting: real_library(name, version) for name in ("nvrtc", "nvjitlink")
    }
    junit("CompileTest", env=env | {"RELEASE": release})


def test_nvml_over_a_fake(fake_nvml):
    functions = run("nm", "--dynamic", fake_nvml).stdout.count(" T nvml")
    env = {"CULOAD_NVML": fake_nvml, "FAKE_NVML_VERSION": "12.575.57.08", "FUNCTIONS": functions}
    junit("NvmlTest", env=env)


def test_debians_nvml():
    junit("RealNvmlTest", env={"CULOAD_NVML": real_library("nvml", "550")})


def test_every_name_reaches_its_symbol(tmp_path):
    (tmp_path / "all.c").write_text(numbered.source())
    env = numbered.settings(built(tmp_path / "all.so", tmp_path / "all.c"))
    said = java(*ON_CLASS_PATH, *numbered.PROGRAM, env=env).stdout
    assert sorted(said.splitlines()) == numbered.expected()


def test_every_struct_is_laid_out_as_nvidias():
    names = {name: struct_names(api(name)) for name in CLASSES}
    lines = java(*ON_CLASS_PATH, "Facts", "structs", *chain(*names.values())).stdout.splitlines()
    for name, structs in names.items():
        own = [line for line in lines if re.split("[(,]", line)[1] in structs]
        assert sum(line.startswith("STRUCT(") for line in own) == len(structs)
        judge("\n".join([f"#include <cuload_{name}.h>", JUDGES, *own]), f"-I{ROOT}/include")

        declared = words_of(header_of(name))
        theirs = [line for line in own if re.split("[(,]", line)[1] in declared]
        assert len(theirs) >= 0.95 * len(own)
        judge("\n".join([JUDGES, *theirs]), "-include", header_of(name))


def test_every_constant_is_nvidias(fake_nvml):
    env = {"CULOAD_NVML": fake_nvml, "FAKE_NVML_VERSION": "13.595.1"}
    said = facts("constants", *CLASSES.values(), env=env)
    for name, view in CLASSES.items():
        lines = re.findall(rf"(?m)^{view} (.*)", said)
        assert len(lines) == len(api(name).enumerators) + len(api(name).constants)
        declared = words_of(header_of(name))
        theirs = [line for line in lines if re.split("[(,]", line)[1] in declared]
        assert len(theirs) >= 0.95 * len(lines)
        judge("\n".join([VALUES, *theirs]), "-include", header_of(name))


@pytest.mark.parametrize(("version", "release"), [("12.560.35", "12.6"), ("12.575.57", "12.9")])
def test_field_ids_are_those_of_the_library_in_use(version, release, fake_nvml):
    said = facts("constants", "Nvml", env={"CULOAD_NVML": fake_nvml, "FAKE_NVML_VERSION": version})
    declared = words_of(header_of("nvml", release))
    fields = re.findall(r"(\w+\((NVML_FI_(?!MAX)\w+), .*)", said)
    theirs = [line for line, field in fields if field in declared]
    assert any(line.startswith("MOVING") for line in theirs)
    judge("\n".join([VALUES, *theirs]), "-include", header_of("nvml", release))


def test_missing_library_is_explained_and_the_drivers_loader_is_not_opened():
    env = {api(name).library.setting: f"/no/such/{name}" for name in CLASSES}
    flags = ["-Dcuload.library=/no/such/loader", *ON_CLASS_PATH]
    said = java(*flags, "LibraryFacts", "load", *CLASSES.values(), env=env).stdout
    for name in CLASSES:
        assert re.search(f"(?m)^cuload_{name}_load: {name.upper()}_ERROR_.*/no/such/{name}", said)


def test_each_loader_can_be_named():
    flags = ["-Dcuload.library.nvml=/no/such/loader", *ON_CLASS_PATH]
    said = java(*flags, "LibraryFacts", "load", "Nvml", check=False).stderr
    assert "-Dcuload.library.nvml must name a build of libcuload_nvml" in said


def test_example_says_why_there_is_no_gpu():
    done = java(*ON_CLASS_PATH, "Jit", driver=real_driver("stub"))
    assert done.stdout.startswith("No GPU: cuInit: CUDA_ERROR_STUB_LIBRARY (34): ")


def test_what_the_libraries_share_knows_nothing_of_the_driver():
    source = ROOT / "bindings/java/src"
    drivers = "|".join(path.stem for path in source.glob("driver/java/cuload/*.java"))
    fronts = {"Cuload.java", "CudaException.java", "Library.java", "package-info.java"}
    shared = [path for path in source.glob("main/java/cuload/*.java") if path.name not in fronts]
    assert drivers
    assert shared
    for path in shared:
        assert not re.findall(rf"\b(?:{drivers}|Cuda)\.\w+|\bCU[a-z_]\w+", path.read_text()), path


def test_emitter_names_nothing_of_any_library():
    known = {word for name in project.READY for word in (*api(name).types, *api(name).names)}
    known |= {word for name in project.READY for word in api(name).enumerators}
    for path in (ROOT / "gen/cuload_gen/emit/java").glob("*.py"):
        assert not known & set(re.findall(r"\w+", path.read_text())), path
