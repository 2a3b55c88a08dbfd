"""Judges the output of sweep.c, and keeps the library's side of it as data.

answers.py OUTPUT [FOLDER]    prints the figures and faults; with FOLDER, records the answers there
"""

import re
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

LEAST_AGREEMENT = 0.96
# The answers that stand when a NULL goes on to the driver. For any other, the check gives the code.
# Every answer of the other libraries stands.
PASSED_ON = ("1", "400", "crash", "hang")
# NVML's answer to a call that asks for a count.
NVML_TOO_SMALL = "7"
BANNER = """\
# What a library answered to sweep.c; written by `make sweep-record`. One line per symbol and
# scenario, then ZEROED:ANSWER. A case that is not listed was answered as its first NULL alone.
"""

Call = tuple[str, str]  # symbol and scenario
Recording = dict[Call, dict[tuple[str, ...], str]]


@dataclass(frozen=True)
class Case:
    call: Call
    zeroed: tuple[str, ...]
    bare: str
    cuload: str
    refusal: str

    def __str__(self) -> str:
        what = f"{'/'.join(self.call)} with {', '.join(self.zeroed) or 'nothing'} zeroed"
        return f"{what}: the library gives {self.bare}, cuload {self.cuload} {self.refusal}"

    @property
    def accepted(self) -> bool:
        counted = self.call[0].startswith("nvml") and self.bare == NVML_TOO_SMALL
        return counted or self.bare.rstrip("!") == "0"

    @property
    def agrees(self) -> bool:
        """Whether cuload refuses by name, and with the library's code if it lives to give one."""
        pointer = re.sub(r"\[\d+\]", "[i]", self.zeroed[0])
        named = self.refusal.startswith(f"{self.call[0]}: {pointer} ")
        return named and self.bare in (self.cuload, "crash")


def parse(output: str) -> list[Case]:
    rows = (line.split("\t") for line in output.splitlines() if not line.startswith("#"))
    return [Case((row[0], row[1]), knobs(row[2]), *row[3:]) for row in rows]


def knobs(text: str) -> tuple[str, ...]:
    return tuple(text.split(",")) if text else ()


def by_call(cases: list[Case]) -> Recording:
    """The bare library's answers, for the functions that it has."""
    calls: Recording = defaultdict(dict)
    for case in cases:
        calls[case.call][case.zeroed] = case.bare
    return {call: answers for call, answers in calls.items() if answers[()] != "absent"}


def record(cases: list[Case]) -> str:
    lines = []
    for call, answers in by_call(cases).items():
        # The case with every knob shows whether the sweep still has the same ones.
        telling = (0, 1, max(map(len, answers)))
        kept = [k for k, answer in answers.items() if len(k) in telling or answer != answers[k[:1]]]
        lines.append(" ".join([*call, *(f"{','.join(k)}:{answers[k]}" for k in kept)]) + "\n")
    return BANNER + "".join(lines)


def read(path: Path) -> Recording:
    rows = (line.split() for line in path.read_text().splitlines() if not line.startswith("#"))
    return {
        (row[0], row[1]): {knobs(k): answer for k, answer in (word.split(":") for word in row[2:])}
        for row in rows
    }


def replay(dry: list[Case], recording: Recording) -> list[Case]:
    """What a run on the recorded library would give with today's checks."""
    cases = []
    for case in dry:
        answers = recording.get(case.call, {})
        answer = answers.get(case.zeroed) or answers.get(case.zeroed[:1], "absent")
        stands = answer in PASSED_ON or not case.call[0].startswith("cu")
        passed_on = case.bare == "reached" and stands
        cuload = case.cuload if case.refusal and not passed_on else answer
        cases.append(replace(case, bare=answer, cuload=cuload))
    return cases


def wrongly_refused(cases: list[Case]) -> list[Case]:
    return [case for case in cases if case.refusal and case.accepted]


def fatal(cases: list[Case]) -> list[Case]:
    return [case for case in cases if case.cuload in ("crash", "hang")]


def lone_nulls(cases: list[Case]) -> list[Case]:
    """The cases with one NULL, in calls that succeed without it."""
    valid = {case.call for case in cases if not case.zeroed and case.bare == "0"}
    return [case for case in cases if len(case.zeroed) == 1 and case.call in valid]


def rejected(cases: list[Case]) -> list[Case]:
    return [case for case in lone_nulls(cases) if not case.accepted]


def arguments(cases: list[Case]) -> set[tuple[str, ...]]:
    """Each argument or member once, however many scenarios it is in."""
    return {(case.call[0], *case.zeroed) for case in cases}


def missed(cases: list[Case]) -> list[Case]:
    return [case for case in rejected(cases) if not case.agrees]


def agreement(cases: list[Case]) -> float:
    return 1 - len(arguments(missed(cases))) / len(arguments(rejected(cases)))


def figures(cases: list[Case]) -> dict[str, str]:
    cases = [case for case in cases if case.bare != "absent"]
    lone, refusable = lone_nulls(cases), arguments(rejected(cases))
    crashes = [case for case in cases if case.bare == "crash"]
    counts = {
        "Entry points swept": len({case.call[0] for case in cases}),
        "Entry points given arguments that succeed": len({case.call[0] for case in lone}),
        "Calls made, each bare and through cuload": len(cases),
        "Calls that the library accepts and cuload refuses": len(wrongly_refused(cases)),
        "Calls that crash the bare library": len(crashes),
        "Arguments and members whose NULL alone crashes it": len(
            arguments([c for c in crashes if len(c.zeroed) == 1])
        ),
        "Calls that crash or hang through cuload": len(fatal(cases)),
        "Arguments and members made NULL with the rest valid": len(arguments(lone)),
        "Such NULLs that the library rejects or crashes on": len(refusable),
    }
    agreed = f"{len(refusable - arguments(missed(cases))):,} ({agreement(cases):.1%})"
    rows = {label: f"{count:,}" for label, count in counts.items()}
    return rows | {"Such NULLs that cuload names, with the library's code": agreed}


def main(output: str, folder: str | None = None) -> None:
    text = Path(output).read_text()
    cases = parse(text)
    for label, figure in figures(cases).items():
        print(f"{label:<55}{figure}")
    left_out = Counter(case.refusal for case in cases if case.bare == "absent" and case.refusal)
    for failed, count in left_out.items():
        print(f"SKIPPED {count} calls, since this failed: {failed}")
    if folder:
        _, name, version = text.partition("\n")[0].split()
        Path(folder, f"{name}-{version}.txt").write_text(record(cases))
    faults = [str(case) for case in wrongly_refused(cases) + fatal(cases)]
    if agreement(cases) < LEAST_AGREEMENT:
        faults += map(str, missed(cases))
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
