"""The sweeps that the tests judge: dry, live on the libraries that need no GPU, and recorded."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from support import BUILD, REAL, api, real_library, run
from sweep import answers

LIVE = ("nvrtc", "nvjitlink")


def sweep(name, mode, **libraries):
    env = {
        f"CULOAD_{each.upper()}": real_library(each, version) for each, version in libraries.items()
    }
    return answers.parse(run(BUILD / "sweep" / name / "sweep", mode, env=env).stdout)


@cache
def dry(name):
    cases = sweep(name, "dry")
    if name == "cuda":
        return cases
    # The dry library is a mock, which no refused call reaches. A real one gets all but the fatal.
    fatal = {
        (f.symbol, c.pointer) for f in api(name).functions.values() for c in f.checks if c.fatal
    }
    return [
        replace(case, bare="reached")
        if case.refusal and (case.call[0], case.refusal.split()[1]) not in fatal
        else case
        for case in cases
    ]


@cache
def live(name, version):
    """nvJitLink gets its LTO-IR from the newest NVRTC that is no newer."""
    compiler = max(each for each in REAL["nvrtc"] if each <= version)
    return sweep(name, 120, **{"nvrtc": compiler, name: version})


def recorded_files(name):
    return sorted((Path(__file__).parent / name).glob("*.txt"))


@cache
def recordings(name):
    """What each release answered, oldest first."""
    if name in LIVE:
        return [answers.by_call(live(name, version)) for version in REAL[name]]
    return [answers.read(path) for path in recorded_files(name)]


@cache
def replays(name):
    return [answers.replay(dry(name), recording) for recording in recordings(name)]
