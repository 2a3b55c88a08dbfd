"""--inject: chosen calls fail, and do not reach the driver."""

import json

import pytest

from tracing import GET, PROGRAMS, calls, python, summary, trace

EIGHT = "print(*(cuda.cuInit(0) for _ in range(8)), sep='')"


def injecting(*rules):
    return [f"--inject={rule}" for rule in rules]


@pytest.mark.parametrize("program", ["linked", "vendored"])
def test_call_fails_without_reaching_the_driver_and_is_marked(program, tmp_path):
    options = "--inject", "cuMemAlloc:error=CUDA_ERROR_OUT_OF_MEMORY", "-e", "cuMem*"
    done = trace(*options, "-cl", "-j", tmp_path / "json", PROGRAMS / program)
    assert done.stdout == "2 0\n"
    assert calls(done.stderr.splitlines()[0])[0].endswith("= CUDA_ERROR_OUT_OF_MEMORY (injected)")
    assert summary(done.stderr)["cuMemAlloc_v2"] == (1, 1, 0)
    [event] = json.loads((tmp_path / "json").read_text())["traceEvents"]
    assert event["args"]["injected"] is True


@pytest.mark.parametrize(
    ("rules", "results"),
    [
        (["cuInit:error=2"], "22222222"),
        (["cuInit:error=2:when=3"], "00200000"),
        (["cuInit:when=3+:error=2"], "00222222"),
        (["cuInit:error=2:when=2+3"], "02002002"),
        (["cuInit:error=2:when=2..4"], "02220000"),
        (["cuInit:error=2:when=2..4+"], "02220000"),
        (["cuInit:error=2:when=1..6+2"], "20202000"),
        (["cuInit:error=2:when=1..3", "cuI*:error=3:when=3..4"], "22330000"),
    ],
)
def test_when_chooses_calls_as_in_strace(rules, results):
    assert trace(*injecting(*rules), *python(EIGHT)).stdout == results + "\n"


def test_calls_count_by_name_whatever_the_variant_the_way_in_and_the_filter():
    code = """
query = cuda.cuStreamQuery, cuda.cuInit, get("cuStreamQuery", flags=2), cuda.cuInit
print(*(function(None) for function in query))
"""
    options = *injecting("cuStreamQuery,cuInit:error=2:when=2"), "-e", "cuMemAlloc"
    assert trace(*options, *python(GET + code)).stdout == "0 0 2 2\n"


def test_threads_count_together_and_each_process_from_the_start():
    options = *injecting("cuMemAlloc:error=2:when=40000", "cuInit:error=3:when=1"), "-c"
    counted = summary(trace(*options, PROGRAMS / "linked", "threads").stderr)
    assert (counted["cuMemAlloc_v2"], counted["cuInit"]) == ((80000, 2, 0), (2, 2, 0))


def test_rule_that_changed_nothing_is_named():
    said = trace(*injecting("cuMemAlloc:error=2:when=2"), PROGRAMS / "linked").stderr
    assert said.endswith("--inject cuMemAlloc:error=2:when=2 changed no call\n")


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("", "no driver function matches ''"),
        ("cuMemAloc:error=2", "no driver function matches 'cuMemAloc'"),
        ("cuInit", "lacks :error=CODE"),
        ("cuInit:retval=2", "not 'retval=2'"),
        ("cuInit:error=2:error=3", "not 'error=3'"),
        *[
            (f"cuInit:error={code}", f"'{code}' is no error")
            for code in ["", "0", "-2", "2x", "4294967298", "ENOMEM", "CUDA_SUCCESS"]
        ],
        *[
            (f"cuInit:error=2:when={when}", f"not '{when}'")
            for when in ["", "0", "-1", "x", "3..", "3..2", "1+0", "1+x", "1.5", "9" * 30]
        ],
    ],
)
def test_bad_rule_is_refused(rule, said):
    done = trace("--inject", rule, "echo", check=False)
    assert (done.returncode, done.stdout) == (125, "")
    assert said in done.stderr


def test_too_many_rules_are_refused():
    done = trace(*injecting(*["cuInit:error=2"] * 33), "echo", check=False)
    assert (done.returncode, done.stdout) == (125, "")
    assert "at most 32 times" in done.stderr
