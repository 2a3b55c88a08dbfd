"""Print an entry point's symbols, prototypes, versions and rules."""

from argparse import Namespace
from dataclasses import asdict
from typing import Any

from cuload_gen import project
from cuload_gen.cli.answer import Answer, family, table, with_driver
from cuload_gen.meaning import Length, Rule
from cuload_gen.model import PLATFORMS, Api, Function
from cuload_gen.versions import release_name


def run(options: Namespace) -> Answer:
    api = project.load(options.library or library_of(options.name))
    options.name = next(
        (s for s, f in api.functions.items() if options.name in f.synonyms), options.name
    )
    functions = family(api, options.name)
    name = api.functions[options.name].name if options.name in api.functions else options.name
    views = api.names.get(name, {})
    bindings = {
        str(major): {"legacy": views[major, False].symbol, "per_thread": views[major, True].symbol}
        for major in api.majors
        if views
    }
    lines = [f"{name}, of {functions[0].header}"]
    if views and (macro := api.library.ready.major_macro):
        rows = [(major, *modes.values()) for major, modes in bindings.items()]
        lines[0] += ", binds to"
        lines += table([(macro, "legacy stream", "per-thread stream"), *rows])
    elif views:
        lines[0] += f", binds to {views[api.newest_major, False].symbol}"
    for function in functions:
        lines += ["", *describe(api, function)]
    symbols = [facts(api, function) for function in functions]
    return Answer({"name": name, "bindings": bindings, "symbols": symbols}, lines)


def library_of(name: str) -> str:
    """An entry point's name begins with that of its library, except in the driver."""
    start = name.lower().lstrip("_")
    return next((library for library in project.READY if start.startswith(library)), project.DRIVER)


def facts(api: Api, function: Function) -> dict[str, Any]:
    return {
        "symbol": function.symbol,
        "prototype": function.prototype,
        "header": function.header,
        "since": release_name(api.assured(function)),
        "needs": release_name(api.assured(function)),
        "driver_branch": api.library.branches.get(api.assured(function)),
        "deprecated": release_name(function.deprecated) if function.deprecated else None,
        "platforms": function.platforms,
        "traits": asdict(function.traits),
        "params": [
            {"name": p.name, "type": p.type.declare(), "rule": p.rule and asdict(p.rule)}
            for p in function.params
        ],
        "checks": [{"pointer": c.pointer, "when": c.when, "code": c.code} for c in function.checks],
    }


def describe(api: Api, function: Function) -> list[str]:
    assured = api.assured(function)
    if api.library.branches:  # It comes with the driver.
        rows = [("needs", with_driver(assured))]
    else:
        rows = [("needs", f"{api.library.title} {release_name(assured)}")]
    if function.deprecated:
        rows.append(("deprecated", f"in toolkit {release_name(function.deprecated)}"))
    if function.platforms != PLATFORMS:
        rows.append(("only on", ", ".join(function.platforms)))
    rows += [
        ("trait", name.replace("_", " ")) for name, on in asdict(function.traits).items() if on
    ]
    rows += [("rule", f"{p.name}: {meaning(p.rule)}") for p in function.params if p.rule]
    for check in function.checks:
        when = f" when {check.when}" if check.when else ""
        rows.append(("check", f"{check.code} if {check.pointer} is NULL{when}"))
    return [function.prototype, *table(rows)]


def meaning(rule: Rule) -> str:
    words = [
        rule.direction,
        rule.shape.replace("_", " ") + (f" of length {length(rule.length)}" if rule.length else ""),
        rule.null,
        rule.selector and f"typed by {rule.selector}",
        rule.lifetime and f"lifetime: {rule.lifetime}",
        "kept after the call" if rule.kept else "",
    ]
    return ", ".join(filter(None, words))


def length(count: Length) -> str:
    if count.sibling is None:
        return str(count.constant)
    value = f"*{count.sibling}" if count.indirect else count.sibling
    return f"{value} - {count.less}" if count.less else value
