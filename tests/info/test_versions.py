"""cuload-info, cuload-trace and cuload-gen read a CUDA version alike."""

import pytest

from cuload_gen.cli.answer import parse_version
from cuload_gen.errors import InputError
from cuload_gen.versions import release_name
from support import BUILD, ROOT, api, run
from tracing import DRIVER, PROGRAMS, compile_c, trace

VERSIONS = {
    "12": 12000,
    "12.0": 12000,
    "12.4": 12040,
    "12.4.1": 12040,
    "12.4.0": 12040,
    "12.4.127": 12040,
    "12.4." + "9" * 30: 12040,
    "12040": 12040,
    "12000": 12000,
    "9": 9000,
    "9.2": 9020,
    "9020": 9020,
    # A release such as 13.10 will need a change in tools/cuda_version.h.
    **{release_name(release): release for release in api().toolkits},
}
SLIPS = ["12.40", "12.10", "12.04", "12.40.1", "12400", "12100", "12041", "124", "120", "120040"]
NONSENSE = ["", "x", "0", "0.1", "012", "01000", "12.", ".2", "12..4", "12.4.", "12.4x", "1.2.3.4"]
NONSENSE += ["-12", "+12", " 12", "12 ", "12.4\n", "12,4", "12040.1", "100.0", "9" * 30]


@pytest.fixture(scope="module")
def oldest_driver(tmp_path_factory):
    source = (ROOT / "tests" / "loader" / "fake.c").read_text()
    file = tmp_path_factory.mktemp("oldest") / DRIVER.name
    return compile_c(file, source, "-DVERSION=8000", "-shared", "-fPIC", "-ldl")


@pytest.mark.parametrize(("text", "version"), VERSIONS.items())
def test_every_tool_reads_the_same_version(text, version, oldest_driver):
    assert parse_version(api(), text) == version

    env = {"CULOAD_DRIVER": oldest_driver}
    info = run(BUILD / "cuload-info", "--require", text, env=env, check=False)
    assert f"and {release_name(version)} is required" in info.stdout

    traced = trace("--pretend", text, PROGRAMS / "vendored", driver=oldest_driver, check=False)
    assert f"cannot pretend {release_name(version)}: the driver is only" in traced.stderr


@pytest.mark.parametrize("text", SLIPS + NONSENSE)
def test_every_tool_refuses_what_is_no_version(text):
    with pytest.raises(InputError):
        parse_version(api(), text)

    info = run(BUILD / "cuload-info", "--require", text, check=False)
    assert (info.returncode, info.stdout) == (2, "")
    assert f"such as 12.4, not '{text}'" in info.stderr

    traced = trace("--pretend", text, "echo", check=False)
    assert (traced.returncode, traced.stdout) == (125, "")
    assert f"such as 12.2, not '{text}'" in traced.stderr
