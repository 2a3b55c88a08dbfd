"""NVML's sweep runs on real GPUs, so it must be unable to change one."""

import re
import tomllib

import pytest

from cuload_gen import places, project
from support import BUILD, REAL, api, run
from sweep import answers, runs

CHANGES = re.compile(
    "Set|Reset|Clear|Create|Destroy|Remove|Register|Freeze|Drain|Discover|Modify|Lock|Force|Update"
    "|Activate|Validate|Alloc|Free|Wait|PRM|Attestation|Certificate|SampleGet|Throughput|Log"
)
NOUNS = re.compile("Settings|TopologyGpuSet")


def readers():
    return {f.symbol for f in api("nvml").functions.values() if f.traits.reads_only}


def test_the_list_of_functions_that_read_names_each_one():
    """A wildcard would take in whatever NVIDIA adds next."""
    patterns = tomllib.loads((project.SPECS / "nvml-rules.toml").read_text())["traits"][
        "reads_only"
    ]
    listed = {name for pattern in patterns for name in places.expand(pattern)}
    assert listed == {api("nvml").functions[symbol].name for symbol in readers()}


def test_no_function_on_the_list_has_a_change_in_its_name():
    assert [symbol for symbol in readers() if CHANGES.search(NOUNS.sub("", symbol))] == []


def test_the_sweep_has_no_other_function_in_it_to_call():
    """It calls cuload's functions by their symbols, and the library's by their names."""
    program, functions = BUILD / "sweep" / "nvml" / "sweep", api("nvml").functions
    words = set(re.findall(r"\bnvml\w+", run("nm", program).stdout))
    words |= {case.call[0] for case in runs.dry("nvml")}
    assert "nvmlDeviceGetName" in words
    assert words & set(functions) <= readers()


def test_every_function_on_the_list_that_takes_a_pointer_is_swept():
    functions = api("nvml").functions
    wanted = {symbol for symbol in readers() if any(p.rule for p in functions[symbol].params)}
    assert {case.call[0] for case in runs.dry("nvml")} == wanted


def test_no_other_function_has_a_check():
    """provoke.c shows on a mock that each NULL without a check is passed on."""
    assert {f.symbol for f in api("nvml").functions.values() if f.checks} <= readers()


def test_null_with_a_zero_count_is_taken_wherever_the_rules_say_to_ask_so():
    asked = 0
    for case in runs.replays("nvml")[0]:
        for param in api("nvml").functions[case.call[0]].params:
            rule = param.rule
            asks = rule and rule.too_small and not rule.room
            if asks and case.zeroed == (param.name, f"*{rule.length.sibling}"):
                assert case.accepted or case.bare == runs.recordings("nvml")[0][case.call][()]
                asked += case.accepted
    assert asked > 15


@pytest.mark.parametrize("version", REAL["nvml"])
def test_before_nvml_is_started_nothing_crashes_and_no_valid_call_is_refused(version):
    cold = runs.sweep("nvml", "cold", nvml=version)
    assert sum(case.bare == "1" for case in cold) > 500
    assert answers.fatal(cold) == []
    # "Not initialised" is not blamed on a NULL.
    assert {case.cuload for case in cold if case.refusal} == {"2"}
    assert answers.wrongly_refused(answers.replay(runs.dry("nvml"), answers.by_call(cold))) == []
