"""Holds the compiled checks to what real drivers answered, without a GPU."""

import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from cuload_gen import places, project
from support import BUILD, ROOT, RULES, api, run
from sweep import answers

RECORDINGS = sorted(Path(__file__).parent.glob("driver-*.txt"))
BEYOND_ONE_GPU = [
    "cu{Ctx*PeerAccess,DeviceGetP2P*,Multicast*}",  # need a second GPU
    "cu{MemBatchDecompressAsync,DeviceGetLuid,DeviceGetNvSci*}",  # other hardware or systems
    "cu{*VDPAU*,Stream*CaptureToCig}",  # a display; a context inside a graphics queue
    "cuLibraryGetUnifiedFunction",  # a host table that only a compiler can write
    "cuProfilerInitialize",  # no longer supported
]


@pytest.fixture(scope="module")
def dry():
    return answers.parse(run(BUILD / "sweep" / "sweep", "dry").stdout)


@pytest.fixture(scope="module", params=RECORDINGS, ids=lambda path: path.stem)
def recording(request):
    return answers.read(request.param)


@pytest.fixture(scope="module")
def cases(dry, recording):
    return answers.replay(dry, recording)


def test_the_recording_is_of_todays_cases(dry, recording):
    todays = {(case.call, case.zeroed) for case in dry}
    recorded = {(call, zeroed) for call, cases in recording.items() for zeroed in cases}
    symbols = {call[0] for call in recording}
    lone = {(call, zeroed) for call, zeroed in todays if len(zeroed) < 2 and call[0] in symbols}
    assert lone <= recorded <= todays, "run `make sweep-record` on a GPU"


def test_every_function_with_a_pointer_is_swept_but_for_checkpoints(dry):
    swept = {case.call[0] for case in dry}
    functions = api().functions_on("linux")
    unswept = {f.name for f in functions if f.symbol not in swept and any(p.rule for p in f.params)}
    assert unswept == {f.name for f in functions if f.name.startswith("cuCheckpoint")}


def test_every_function_that_one_gpu_can_run_has_succeeded_on_some_driver():
    functions, recordings = api().functions, [answers.read(path) for path in RECORDINGS]
    outcomes = [(call[0], cases[()]) for each in recordings for call, cases in each.items()]
    tried = {functions[symbol].name for symbol, _ in outcomes}
    succeeded = {functions[symbol].name for symbol, answer in outcomes if answer == "0"}
    assert tried - succeeded == {
        name for pattern in BEYOND_ONE_GPU for name in places.matching(pattern, tried)
    }


def test_no_call_that_the_driver_accepts_is_refused(cases):
    assert [str(case) for case in answers.wrongly_refused(cases)] == []


def test_no_null_that_crashes_the_driver_gets_through(cases):
    assert any(case.driver == "crash" for case in cases)
    assert [str(case) for case in answers.fatal(cases)] == []


def test_refusals_name_the_argument_and_give_the_drivers_code(cases):
    assert answers.agreement(cases) >= answers.LEAST_AGREEMENT


def test_each_code_is_that_of_some_driver(dry):
    """Drivers differ among themselves in a few, and a mock gets the check's own."""
    spared = [replace(case, driver="spared") for case in dry]
    runs = [answers.rejected(answers.replay(spared, answers.read(path))) for path in RECORDINGS]
    refused = [case for run in runs for case in run if case.refusal]
    assert answers.arguments(refused) == answers.arguments([c for c in refused if c.agrees])


def test_every_check_rests_on_an_answer(dry):
    """Some version of the entry point must have failed with the NULL, and not so without it."""
    functions = api().functions
    proven = set()
    for recording in map(answers.read, RECORDINGS):
        for case in answers.replay(dry, recording):
            if case.refusal and case.driver not in ("absent", recording.get(case.call, {}).get(())):
                proven.add((functions[case.call[0]].name, case.refusal.split()[1]))
    checks = {(f.name, check.pointer) for f in functions.values() for check in f.checks}
    assert sorted(checks - proven) == []


def test_a_null_is_kept_from_the_driver_only_if_it_crashed_one(dry):
    functions = api().functions
    runs = [answers.replay(dry, answers.read(path)) for path in RECORDINGS]
    crashes = [case for run in runs for case in run if case.driver == "crash" and case.refusal]
    proven = {(functions[case.call[0]].name, case.refusal.split()[1]) for case in crashes}
    fatal = {(f.name, c.pointer) for f in functions.values() for c in f.checks if c.fatal}
    assert sorted(fatal - proven) == []


def test_the_rules_claim_no_newer_driver_than_was_recorded():
    swept = tomllib.loads(RULES.read_text())["swept"]
    assert RECORDINGS[-1].name == f"driver-{swept}.txt"


def test_no_null_is_passed_on_to_an_older_driver_than_was_recorded():
    oldest = RECORDINGS[0].stem.removeprefix("driver-")
    assert f"CUL_OLDEST_SWEPT = {oldest} " in (project.LIBRARIES / "cuda/driver.c").read_text()


def test_the_docs_give_the_recorded_figures(dry):
    columns = [answers.figures(answers.replay(dry, answers.read(path))) for path in RECORDINGS]
    page = (ROOT / "docs" / "checks.md").read_text()
    for label in columns[0]:
        assert f"| {' | '.join([label, *(column[label] for column in columns)])} |" in page
