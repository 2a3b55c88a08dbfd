"""examples/jit.c on machines with all, some or none of its libraries. `make test-gpu` has a GPU."""

import itertools
import re

import pytest

from support import BUILD, ROOT, WARNINGS, real_driver, real_library, run

PROGRAM = BUILD / "examples/jit"
MISSING = {"DRIVER": "GPU", "NVRTC": "NVRTC", "NVJITLINK": "nvJitLink", "NVML": "NVML"}
VERIFIED = "Verified 262144 sequences: the longest, from 230631, takes 442 steps\n"


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    fake = tmp_path_factory.mktemp("jit") / "machine.so"
    source = ROOT / "tests/examples/machine.c"
    run("cc", *WARNINGS, f"-I{ROOT}/include", "-shared", "-fPIC", source, "-o", fake)
    nvrtc, linker = real_library("nvrtc", "12.9.86"), real_library("nvjitlink", "12.9.86")
    return {"DRIVER": fake, "NVRTC": nvrtc, "NVJITLINK": linker, "NVML": fake}


def example(libraries, check=True, **env):
    named = {f"CULOAD_{name}": path for name, path in libraries.items()}
    return run(PROGRAM, env=named | env, check=check)


def test_it_links_only_libc():
    needed = set(re.findall(r"NEEDED.*\[(\w+)", run("readelf", "-d", PROGRAM).stdout))
    assert needed - {"libdl", "ld"} == {"libc"}  # both are parts of the C library


@pytest.mark.parametrize(
    "absent",
    [names for count in (1, 2, 3, 4) for names in itertools.combinations(MISSING, count)],
    ids="-".join,
)
def test_it_names_what_is_missing_and_goes_as_far_as_it_can(libraries, absent):
    done = example(libraries | {name: f"/absent/{name}" for name in absent})
    said = re.findall(r"(?m)^No (\w+): cannot use /absent/(\w+)", done.stdout)
    assert (said, done.stderr) == ([(MISSING[name], name) for name in absent], "")
    assert ("Compiled two parts" in done.stdout) == {"NVRTC", "NVJITLINK"}.isdisjoint(absent)
    assert (VERIFIED in done.stdout) == (absent == ("NVML",))
    assert "Power" not in done.stdout


@pytest.mark.parametrize(
    ("nvrtc", "linker"), [("11.8.89", "12.0.140"), ("12.9.86", "12.9.86"), ("13.0.88", "13.5.79")]
)
def test_real_libraries_of_each_major_version_build_it_without_a_gpu(nvrtc, linker):
    real = {"DRIVER": real_driver("595"), "NVML": real_library("nvml", "535")}
    real |= {"NVRTC": real_library("nvrtc", nvrtc), "NVJITLINK": real_library("nvjitlink", linker)}
    said = example(real, CUDA_VISIBLE_DEVICES="").stdout
    assert re.fullmatch(r"(?s)No GPU: CUDA_ERROR_.*linked them into \d+ bytes for sm_80\n", said)


def test_a_linker_that_is_too_old_fails_with_its_log(libraries):
    done = example(libraries | {"NVJITLINK": real_library("nvjitlink", "12.0.140")}, check=False)
    assert (done.returncode, "Unsupported .version" in done.stderr) == (1, True)


def test_it_meters_the_gpu_with_the_same_uuid(libraries):
    said = example(libraries).stdout
    assert f"for sm_86\n{VERIFIED}Metering GPU-00112233-4455-6677-8899-aabbccddeeff\n" in said
    assert said.endswith("Power: 123.4 W\nEnergy: 98.7 J\n")


def test_a_sensor_that_is_not_supported_is_not_shown_as_a_number(libraries):
    said = example(libraries, FAKE_SENSORS=3).stdout
    assert said.endswith("Power: not supported\nEnergy: not supported\n")


def test_an_nvml_that_does_not_start_is_explained(libraries):
    said = example(libraries, FAKE_NVML_INIT=18).stdout
    assert said.endswith(f"{VERIFIED}No NVML for this GPU: lib rm version mismatch\n")


def test_a_wrong_result_fails(libraries):
    done = example(libraries, check=False, FAKE_MISCOUNT=1)
    assert (done.returncode, done.stderr) == (1, "27 takes 111 steps, not 112\n")
