"""Holds each library's compiled checks to what its real releases answer, without a GPU."""

from dataclasses import replace

import pytest

from cuload_gen import project
from support import REAL, ROOT, api
from sweep import answers, runs

each_library = pytest.mark.parametrize("name", project.READY)


def every_case(name):
    return [case for replay in runs.replays(name) for case in replay]


def agrees_enough(cases):
    """A fatal check has one code for all releases, and in a small library one is a large share."""
    missed = answers.arguments(answers.missed(cases))
    return len(missed) == 1 or answers.agreement(cases) >= answers.LEAST_AGREEMENT


def check_of(name, case):
    return api(name).functions[case.call[0]].name, case.refusal.split()[1]


@pytest.mark.parametrize("name", ["cuda", "nvml"])
def test_the_recording_is_of_todays_cases(name):
    todays = {(case.call, case.zeroed) for case in runs.dry(name)}
    assert runs.recordings(name)
    for recording in runs.recordings(name):
        recorded = {(call, zeroed) for call, cases in recording.items() for zeroed in cases}
        symbols = {call[0] for call in recording}
        lone = {(call, zeroed) for call, zeroed in todays if len(zeroed) < 2 and call[0] in symbols}
        assert lone <= recorded <= todays, "run `make sweep-record` on a GPU"


@pytest.mark.parametrize("name", runs.LIVE)
def test_every_function_with_a_pointer_has_succeeded_on_some_release(name):
    wanted = {f.symbol for f in api(name).functions.values() if any(p.rule for p in f.params)}
    succeeded = {case.call[0] for case in every_case(name) if case.bare == "0"}
    # This one's result is the status of another call.
    assert wanted - succeeded <= {"nvrtcGetPCHCreateStatus"}


@pytest.mark.parametrize(("name", "version"), [(n, v) for n in runs.LIVE for v in REAL[n]])
def test_a_real_library_answers_through_cuload_as_the_replay_has_it(name, version):
    live = runs.live(name, version)
    replayed = answers.replay(runs.dry(name), answers.by_call(live))
    pairs = [(a, b) for a, b in zip(live, replayed, strict=True) if a.bare != "absent"]
    assert [str(seen) for seen, foreseen in pairs if seen.cuload != foreseen.cuload] == []
    assert agrees_enough(live)


@each_library
def test_no_call_that_a_release_accepts_is_refused(name):
    assert [str(case) for case in answers.wrongly_refused(every_case(name))] == []


@each_library
def test_no_null_that_crashes_a_release_gets_through(name):
    cases = every_case(name)
    assert any(case.bare == "crash" for case in cases)
    assert [str(case) for case in answers.fatal(cases)] == []


@each_library
def test_refusals_name_the_argument_and_give_the_librarys_code(name):
    assert all(map(agrees_enough, runs.replays(name)))


@each_library
def test_each_code_is_that_of_some_release(name):
    """Releases differ among themselves in a few, and a mock gets the check's own."""
    spared = [replace(case, bare="spared") for case in runs.dry(name)]
    replays = [answers.replay(spared, recording) for recording in runs.recordings(name)]
    refused = [case for replay in replays for case in answers.rejected(replay) if case.refusal]
    assert answers.arguments(refused) == answers.arguments([c for c in refused if c.agrees])


@each_library
def test_every_check_rests_on_an_answer(name):
    """Some version of the entry point must have failed with the NULL, and not so without it."""
    proven = set()
    for recording, replay in zip(runs.recordings(name), runs.replays(name), strict=True):
        for case in replay:
            if case.refusal and case.bare not in ("absent", recording.get(case.call, {}).get(())):
                proven.add(check_of(name, case))
    checks = {(f.name, check.pointer) for f in api(name).functions.values() for check in f.checks}
    assert sorted(checks - proven) == []


@each_library
def test_a_null_is_kept_from_the_library_only_if_it_crashed_a_release(name):
    proven = {check_of(name, c) for c in every_case(name) if c.bare == "crash" and c.refusal}
    fatal = {(f.name, c.pointer) for f in api(name).functions.values() for c in f.checks if c.fatal}
    # NVML crashes on a NULL device in so many functions that none gets one.
    assert {pointer for _, pointer in fatal - proven} == ({"device"} if name == "nvml" else set())


def test_the_docs_give_the_recorded_figures():
    swept = [*runs.replays("cuda"), *runs.replays("nvml")]
    swept += [runs.live(name, REAL[name][index]) for name in runs.LIVE for index in (0, -1)]
    columns = list(map(answers.figures, swept))
    page = (ROOT / "docs" / "checks.md").read_text()
    rows = [" | ".join([label, *(column[label] for column in columns)]) for label in columns[0]]
    assert "".join(f"| {row} |\n" for row in rows) in page
