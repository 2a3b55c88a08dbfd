"""The second pass over a program: each use of an entry point in its sources."""

import re
from functools import lru_cache
from pathlib import Path

from cuload_gen.cli import binary
from cuload_gen.cli.findings import MOST_PLACES, Findings, Obstacle, Role, Use
from cuload_gen.cli.guards import Guard, guards
from cuload_gen.cli.program import MAJOR, Program
from cuload_gen.cli.source import HASH, PLACE_STEPS, WORD, Source, word
from cuload_gen.cli.tree import Kind
from cuload_gen.errors import InputError
from cuload_gen.files import read_code
from cuload_gen.model import Api

# What may come right before a name, and the role that this gives it, if any.
OPERATORS = ("CULOAD_HAS", "cuload_has", "decltype", "typeof", "__typeof__", "sizeof")
CONTEXTS: dict[str, Role | None] = {
    **{word(operator) + r'\s*+\([\s&:"]*+': None for operator in OPERATORS},
    **{word(result) + r"[ \t\v]++": None for result in ("CUresult", "CUDAAPI")},
    r"\.\s*+": Role.MEMBER,
    r"->\s*+": Role.MEMBER,
    '"': Role.STRING,
}
# What is no code: the name in a #define, and all of any other directive but #pragma.
NO_CODE = rf"{HASH}(?:define\s++\w*+|(?!pragma).*)"
START = "".join(f"{context}cu|" for context in CONTEXTS) + r"cu(?<!\wcu)"
MENTION = re.compile(rf"{NO_CODE}|((?:{START})\w*+(?:\s*+\()?)")


def scan(api: Api, paths: list[Path], major: int | None, per_thread: bool) -> Findings:
    """`major` and `per_thread` are what the build's flags set."""
    program = Program(paths, {*api.names, *api.functions})
    findings, macros, marked = program.findings, program.macros, program.macros.marked()
    major = newest_major(api, program, major)
    bindings = api.bindings(major, per_thread or program.per_thread)
    symbols = {s: s for s in api.functions} | {name: b.symbol for name, b in bindings.items()}
    for source in filter(None, map(program.source, program.steps)):
        used = source.replace_words(marked)
        scan_source(api, source, major, symbols, findings)
        if used & macros.pasting and (used & macros.starting or macros.starts(source.code)):
            findings.obstruct(Obstacle.PASTING, source.path, detail=min(used & macros.pasting))
    for path in program.tree.files[Kind.OTHER]:
        for name in sorted(symbols.keys() & re.findall(r"\bcu\w+", read_code(Path(path)))):
            findings.use(Use(name, symbols[name], Role.OTHER), path)
    binary.scan_all(api, program.tree)
    return findings


def newest_major(api: Api, program: Program, given: int | None) -> int:
    """Of those that any file may be compiled with. A name never needs more at an older one."""
    known = {str(major): major for major in api.majors}
    places = {str(given): "--cuda-major"} | program.majors
    for text, place in places.items():
        if text.isdigit() and text not in known:
            raise InputError(f"{place}: {MAJOR} must be one of {', '.join(known)}")
    majors = [known.get(text, api.newest_major) for text in program.majors]
    if given or program.may_miss_major:
        majors.append(given or api.newest_major)
    if min(majors) < max(majors) and not given:
        program.findings.note(f"some file may miss the {MAJOR} that is defined: give --cuda-major")
    return max(majors)


def scan_source(
    api: Api, source: Source, major: int, symbols: dict[str, str], findings: Findings
) -> None:
    coming, active = sorted(guards(api, source, major), reverse=True), list[Guard]()
    for found in source.matches(MENTION, source.code, steps=2):
        name, role = meaning(found[1]) if found[1] else ("", None)
        if not role or name not in symbols:
            continue
        # Beside a loader of the program's own, a bare name is more likely a member of its table.
        if role is Role.REFERENCE and not findings.has_own_loader:
            role = Role.CALL
        symbol = name if role is Role.STRING and name in api.functions else symbols[name]
        at, needed = found.start(), api.assured(api.functions[symbol])
        while coming and coming[-1].start <= at:
            active.append(coming.pop())
        if active:
            source.spend(len(active))
            active = [guard for guard in active if at < guard.end]
        guarded = bool(active) and any(name == g.name or needed <= g.version for g in active)
        if len(findings.uses[use := Use(name, symbol, role, guarded)]) < MOST_PLACES:
            source.spend(PLACE_STEPS)
            findings.use(use, source.place(at))


@lru_cache(4096)
def meaning(mention: str) -> tuple[str, Role | None]:
    name = WORD.findall(mention)[-1]
    for context, role in CONTEXTS.items():
        if re.match(context, mention):
            return name, role
    return name, Role.CALL if mention.endswith("(") else Role.REFERENCE
