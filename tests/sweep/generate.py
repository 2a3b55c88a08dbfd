"""Writes the tables of calls.h: `generate.py LIBRARY FOLDER`."""

import re
import sys
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cuload_gen import places, project
from cuload_gen.ctext import both
from cuload_gen.files import write_all
from cuload_gen.meaning import Check, Shape
from cuload_gen.model import Api, Function, Kind, Param, Type
from cuload_gen.places import Place, is_pointer

HERE = Path(__file__).parent
LOADER = """\
static int load_with(Lookup lookup) { return cuload_load_with(lookup, NULL); }
static const char *take_error(int code) { return cuload_take_error(code); }
const Loader loader = {load_with, cuload_symbol, cuload_last_error, take_error};"""


@dataclass
class Arguments:
    """C that declares an entry point's arguments, and the lvalues that the sweep may zero."""

    lines: list[str] = field(default_factory=list)
    pointers: list[str] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)


def assignable(type: Type) -> Type:
    """The type, with no const on the elements or members that it points at."""
    return replace(type, const=type.const and type.pointers > 1, qualifiers=())


def variable(param: Param) -> str:
    return assignable(param.type).declare(param.name)


def is_call(value: str) -> bool:
    """Whether a struct's value is a whole one, rather than a list of its members."""
    return re.fullmatch(r"\*?\w+\(\)", value) is not None


def members(api: Api, param: Param, value: str, into: Arguments) -> tuple[str, list[str]]:
    """A struct's initialiser, and the assignments that go through its pointers and arrays.

    Notes the members that `value` sets, and drops those that this version of the struct lacks.
    """
    record = api.records[param.type.base.name]
    types = {reach.path: reach.member.type for reach in places.reachable(api, record)}
    start = f"{param.name}->" if param.type.pointers else f"{param.name}."
    if param.rule and param.rule.shape is Shape.ARRAY:
        start = f"{param.name}[0]."
    kept, assignments = [], []
    for item in re.split(r", (?=\.)", value):
        path, _, assigned = item.removeprefix(".").partition(" = ")
        if "[" in path or "->" in path:
            assignments.append(f"{start}{path} = {assigned};")
            is_enumerator = assigned.isupper()
            if not is_enumerator:
                into.pointers.append(start + path)
            continue
        if path in types and types[path].kind not in (Kind.ENUM, Kind.DEVICE_POINTER):
            knobs = into.pointers if is_pointer(types[path]) else into.numbers
            knobs.append(start + path)
        inner = [known for known in types if known.startswith(f"{path}.")]
        if path in types or inner or not item.startswith("."):
            kept.append(item)
    return ", ".join(kept), assignments


def declare_elements(api: Api, param: Param, value: str, into: Arguments) -> None:
    name, type, rule = param.name, param.type, param.rule
    assert rule
    into.pointers.append(name)
    elements, assignments = value, list[str]()
    if type.pointee.kind is Kind.RECORD and value and not is_call(value):
        elements, assignments = members(api, param, value, into)
        elements = f"{{{elements}}}"
    elif value and is_pointer(type.pointee) and rule.leads_on and rule.shape is Shape.ONE:
        into.pointers.append(f"*{name}")
    elif value and is_pointer(type.pointee) and rule.leads_on and rule.length:
        for index, item in enumerate(value.split(", ")):
            knobs = into.numbers if item.startswith("(void *)") else into.pointers
            knobs.append(f"{name}[{index}]")
    elif value.isdigit() and rule.reads and rule.writes:
        into.numbers.append(f"*{name}")
    room = 512 if rule.writes and rule.shape is not Shape.ONE else 8
    storage = assignable(type).pointee.declare(f"{name}_[{room}]")
    into.lines.append(f"{storage} = {{{elements or 0}}};")
    if rule.stamp:
        assignments.append(f"{name}->{rule.stamp.member} = {rule.stamp.constant};")
    into.lines += [f"{variable(param)} = {name}_;", *assignments]


def declare(api: Api, param: Param, value: str | None, into: Arguments) -> None:
    name, type = param.name, param.type
    is_typed = type.base.name not in ("void", "char") and type.kind is not Kind.CALLBACK
    holds_elements = type.pointers > 1 or (type.pointers and is_typed)
    if type.kind is Kind.RECORD and value and is_call(value):
        into.lines.append(f"{variable(param)} = {value};")
    elif type.kind is Kind.RECORD:
        initialiser, assignments = members(api, param, value or "0", into)
        into.lines += [f"{variable(param)} = {{{initialiser}}};", *assignments]
    elif holds_elements and value != "NULL":
        declare_elements(api, param, value or "", into)
    else:
        if value is None and type.pointers and type.name in ("void", "char"):
            value = "scratch()"
        cast = replace(type, const=False).declare()
        through = "(uintptr_t)" if type.kind is Kind.POINTER else ""
        into.lines.append(f"{variable(param)} = ({cast}){through}({value or 0});")
        if is_pointer(type):
            into.pointers.append(name)
        elif value not in (None, "0") and type.kind is not Kind.DEVICE_POINTER:
            into.numbers.append(name)


def alternatives(api: Api, param: Param, values: list[str]) -> list[str]:
    if values != ["*"]:
        return values
    return [v.name for v in api.enums[param.type.base.name].values if not v.name.endswith("_MAX")]


def scenarios(api: Api, function: Function, values: dict[Place, list[str]]) -> Iterator[Arguments]:
    lengths = {p.rule.length.sibling for p in function.params if p.rule and p.rule.length}
    choices: list[Sequence[str | None]] = []
    for param in function.params:
        if given := values.get((function.symbol, param.name)):
            choices.append(alternatives(api, param, given))
        else:
            choices.append(["1"] if param.name in lengths else [None])
    for scenario in range(max(map(len, choices), default=0)):
        arguments = Arguments()
        for param, choice in zip(function.params, choices, strict=True):
            declare(api, param, choice[scenario if scenario < len(choice) else 0], arguments)
        if arguments.pointers:
            yield arguments


def callable_functions(api: Api, table: dict[str, Any]) -> list[Function]:
    patterns = table.get("left_out", [])
    left_out = {name for pattern in patterns for name in places.matching(pattern, api.names)}
    functions = [f for f in api.functions_on("linux") if f.name not in left_out]
    return functions if table.get("may_write") else [f for f in functions if f.traits.reads_only]


def calls(api: Api) -> str:
    path = HERE / api.library.name / "arguments.toml"
    table = tomllib.loads(path.read_text())
    index = places.Index(api)
    for function in api.functions.values():
        for param in function.params:
            index.add(function, param.name, param.type)
    values: dict[Place, list[str]] = {}
    for key, value in table["values"].items():
        try:
            values |= dict.fromkeys(
                index.select(key), value if isinstance(value, list) else [value]
            )
        except places.SelectorError as error:
            sys.exit(f"{path}: {key}: {error}")
    never_zero = {place for each in table.get("never_zero", []) for place in index.select(each)}

    code, rows = [f'#include "{api.library.name}/{name}"' for name in table["headers"]], []
    for f in callable_functions(api, table):
        for number, arguments in enumerate(scenarios(api, f, values)):
            numbers = [name for name in arguments.numbers if (f.symbol, name) not in never_zero]
            make, knobs = f"make_{f.symbol}_{number}", arguments.pointers + numbers
            # A member, element or count is zeroed before the pointer that leads to it.
            order = sorted(enumerate(knobs), key=lambda knob: -len(knob[1]))
            code += [f"static int {make}(Address call, uint32_t zeroed) {{", *arguments.lines]
            code += [f"if (zeroed >> {bit} & 1) {knob} = 0;" for bit, knob in order]
            cast = f.signature.declare("*", pointed_at=True)
            code += ["about_to_call();", f"return (({cast})call)({f.c_args});}}"]
            names = ", ".join(f'"{knob}"' for knob in knobs)
            counts = f"{len(arguments.pointers)}, {len(knobs)}"
            rows.append(
                f'"{f.symbol}", {number}, (Address){f.symbol}, {make}, {counts}, {{{names}}}'
            )
    return with_table(api, code, "Call", rows)


def satisfy(check: Check) -> str:
    """C that keeps a check from failing."""
    in_range = both(*check.guards, f"i < (size_t){check.count or 1}")
    missing = both(check.when or "", f"!{check.pointer}")
    return f"for (size_t i = 0; {in_range}; i++) if ({missing}) give_room(&{check.pointer});"


def enforce(check: Check) -> str:
    """C that brings a check into force, for the last of two elements if it has any."""
    pointers = [guard for guard in check.guards if " " not in guard]
    assignments = [*check.given, (check.count, "2")] if check.count else check.given
    rooms = "".join(f"give_room(&{pointer}); " for pointer in pointers)
    return rooms + "".join(f"{lvalue} = {value}; " for lvalue, value in assignments)


def provocations(api: Api) -> str:
    code, rows = ["enum { i = 1 };"], []
    for f in api.functions_on("linux"):
        checked = [check.pointer for check in f.checks]
        free = [p.name for p in f.params if p.rule and p.name not in checked]
        cases = [*f.checks, *(Check(name, None, "0") for name in free)]
        if not cases:
            continue
        code.append(f"static int make_{f.symbol}(int which) {{")
        code += [
            f"{variable(p)} = {{{int(not p.rule and p.type.kind != Kind.RECORD)}}};"
            for p in f.params
        ]
        code += [f"give_room(&{p.name});" for p in f.params if p.rule]
        code += [f"if (which == {n}) {{ {enforce(case)}}}" for n, case in enumerate(cases)]
        code += map(satisfy, sorted(f.checks, key=lambda check: len(check.pointer)))
        for which, case in enumerate(cases):
            code.append(f"if (which == {which}) {case.pointer} = NULL;")
            facts = f"{case.code}, {int(case.fatal)}, {int(bool(case.count))}"
            rows.append(f'"{f.symbol}", "{case.pointer}", {facts}, make_{f.symbol}, {which}')
        code.append(f"return {f.symbol}({f.c_args});}}")
    return with_table(api, code, "Provocation", rows)


def with_table(api: Api, code: list[str], type: str, rows: list[str]) -> str:
    library = api.library
    every_symbol = library.own("#define CULOAD_EVERY_SYMBOL")
    code = [every_symbol, f'#include "{library.stem}.h"', '#include "calls.h"', *code]
    code.append(library.own(LOADER))
    table = [f"const {type} {type.lower()}s[] = {{", *(f"{{{row}}}," for row in rows), "};"]
    return "\n".join([*code, *table, f"const size_t {type.lower()}_count = {len(rows)};\n"])


if __name__ == "__main__":
    model = project.load(sys.argv[1])
    write_all(Path(sys.argv[2]), {"calls.c": calls(model), "provocations.c": provocations(model)})
