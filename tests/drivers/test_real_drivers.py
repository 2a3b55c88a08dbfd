"""The spec against NVIDIA's own libcuda, which answers these questions without a GPU."""

import re
from pathlib import Path

import pytest

from support import BUILD, ROOT, api, real_driver, run

VERSIONS = {"575": 12090, "595": 13020}
EXPORTED_BUT_UNDECLARED = {
    "cuDriverGetGpuCodeIsaVersion",
    "cuEGLApiInit",
    "cuMemGetAttribute",
    "cuMemGetAttribute_v2",
}
DECLARED_BUT_NOT_EXPORTED = {
    "575": {"cuEventCreateFromEGLSync", "cuGreenCtxGetId"},
    "595": {"cuEventCreateFromEGLSync"},
}


def exports(branch):
    table = run("nm", "-D", "--defined-only", real_driver(branch)).stdout
    return set(re.findall(r"\bcu[A-Z]\w*", table))


@pytest.mark.parametrize("branch", VERSIONS)
def test_driver_exports_the_symbols_up_to_its_version(branch):
    expected = {f.symbol for f in api().functions_on("linux") if f.since <= VERSIONS[branch]}
    assert exports(branch) - EXPORTED_BUT_UNDECLARED == expected - DECLARED_BUT_NOT_EXPORTED[branch]


@pytest.mark.parametrize("branch", VERSIONS)
def test_get_proc_address_confirms_each_version_and_stream_variant(branch, tmp_path):
    source, oracle = Path(__file__).with_name("oracle.c"), tmp_path / "oracle"
    run("cc", f"-I{ROOT}/include", source, BUILD / "libcuload.a", "-ldl", "-o", oracle)
    functions = api().functions_on("linux")
    questions = "".join(
        f"{f.symbol} {f.name} {f.since} {2 if f.per_thread else 1}\n" for f in functions
    )

    lines = run(oracle, input=questions, env={"CULOAD_DRIVER": real_driver(branch)}).stdout
    answers = dict(line.split(" ", 1) for line in lines.splitlines())

    present = exports(branch)
    # Present and found at its version but not below; or absent.
    assert {s for s in present & answers.keys() if answers[s] != "1 1 0"} == set()
    assert {s for s in answers.keys() - present if answers[s][0] != "0"} == set()
    assert len(answers) == len(functions)
