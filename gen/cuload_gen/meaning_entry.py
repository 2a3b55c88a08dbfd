"""An entry of [meaning]: what it says, and whether that fits each place that it selects."""

import re
from dataclasses import replace
from typing import Any

from cuload_gen.checks import Scope
from cuload_gen.meaning import Count, Direction, Length, Lifetime, Rule, Shape
from cuload_gen.model import Api, Kind, Type
from cuload_gen.rules_file import Fault, choice, expect, strings

# The fields of an entry, with their types. A `Rule` takes the PLAIN ones as they are.
PLAIN: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("kept", "code", "grows", "destroys", "explains"), bool),
    **dict.fromkeys(("selector", "sizes", "sized_by", "log"), str),
}
FIELDS: dict[str, type | tuple[type, ...]] = {
    **PLAIN,
    **dict.fromkeys(("shape", "direction", "lifetime", "quotient"), str),
    **dict.fromkeys(("length", "room"), (int, str)),
    "fills": bool,
    "inputs": list,
}
SELECTED = (Shape.ATTRIBUTE, Shape.ATTRIBUTES, Shape.OPTION_VALUES)
LENGTH = re.compile(r"(?P<star>\*)?(?P<name>[A-Za-z_]\w*)(?: - (?P<less>\d+)|(?P<bytes> bytes))?")


def read_meaning(api: Api, too_small: str | None, entry: Any) -> Rule:
    for name, value in expect(entry, dict).items():
        if name not in FIELDS:
            raise Fault(f"unknown field {name!r}; expected {', '.join(sorted(FIELDS))}")
        expect(value, FIELDS[name])
    shape = choice(Shape, entry.get("shape", ""))
    for name, needed in (("selector", shape in SELECTED), ("lifetime", shape is Shape.CALLBACK)):
        if needed != (name in entry):
            raise Fault(f"the shape {shape} {'needs a' if needed else 'takes no'} {name}")
    fills = entry.get("fills", False)
    if fills and not (too_small and "length" in entry):
        raise Fault("fills needs a length, and too_small at the top of the file")
    implied = "inout" if "inputs" in entry else "in"
    if fills or "room" in entry or "sized_by" in entry:
        implied = "out"
    return Rule(
        shape,
        choice(Direction, entry.get("direction", implied)),
        length=_length(api, entry["length"]) if "length" in entry else None,
        lifetime=choice(Lifetime, entry["lifetime"]) if "lifetime" in entry else None,
        quotient=tuple(entry["quotient"].split(" / ")) if "quotient" in entry else (),
        room=_amount(api, entry["room"]) if "room" in entry else None,
        too_small=too_small if fills else None,
        inputs=tuple(strings(entry.get("inputs", []))),
        **{name: entry[name] for name in PLAIN if name in entry},
    )


def _amount(api: Api, value: int | str) -> int:
    if isinstance(value, int) and value > 0:
        return value
    if isinstance(value, str) and value in api.constants:
        return api.constants[value].value
    raise Fault(f"{value!r} is neither a positive number nor a constant of the spec")


def _length(api: Api, value: int | str) -> Length:
    if value in api.constants or (isinstance(value, int) and value > 0):
        return Length(constant=_amount(api, value))
    found = LENGTH.fullmatch(str(value))
    if not found:
        forms = "a positive number, NAME, *NAME, NAME - 1 or NAME bytes"
        raise Fault(f"a length is {forms}, not {value!r}")
    return Length(
        sibling=found["name"],
        indirect=bool(found["star"]),
        less=int(found["less"] or 0),
        in_bytes=bool(found["bytes"]),
    )


def fit(api: Api, rule: Rule, siblings: Scope, name: str) -> Rule:
    """The rule for `name` among its `siblings`, once all that it names is known to be there."""
    owner, type = siblings.owner, siblings[name]
    if rule.length and rule.length.sibling:
        count = _count(siblings, rule.length.sibling, rule.length.indirect)
        rule = replace(rule, length=replace(rule.length, count=count))
    if rule.quotient and [siblings[n].kind for n in rule.quotient] != [Kind.INTEGER] * 2:
        raise Fault(f"{owner}: a quotient is INTEGER / INTEGER")
    if rule.sizes and not siblings[rule.sizes].pointers:
        raise Fault(f"{owner}: {rule.sizes} is not an array")
    if rule.destroys and type.base.kind is not Kind.HANDLE:
        raise Fault(f"{owner}: {name} is not a handle")
    if rule.log and [t.base for t in _parameters(api, rule.log)[:-1]] != [type.base]:
        raise Fault(f"{rule.log} does not take a {type.name} and a buffer")
    if rule.inputs:
        record = api.records.get(type.base.name)
        members = [member.name for member in record.members] if record else []
        if unknown := [each for each in rule.inputs if each not in members]:
            raise Fault(f"{type.name} has no {unknown[0]!r}")
    if rule.sized_by:
        rule = replace(rule, sized_by=_sizing_function(api, rule.sized_by, siblings, name))
    return rule


def _count(siblings: Scope, name: str, indirect: bool) -> Count:
    type = siblings[name]
    if type.base.kind is not Kind.INTEGER or type.pointers != (1 if indirect else 0):
        raise Fault(f"{siblings.owner}: a {type.declare()} cannot give this length")
    return Count(name, list(siblings.types).index(name), type.pointee if indirect else type)


def _sizing_function(api: Api, pattern: str, siblings: Scope, name: str) -> str:
    symbol = pattern.replace("*", siblings.owner)
    theirs, ours = _parameters(api, symbol), siblings.types.items()
    alike = len(theirs) == len(ours) and all(
        (their.base.kind, their.pointers) == (Kind.INTEGER, 1) if each == name else their == our
        for (each, our), their in zip(ours, theirs, strict=True)
    )
    if not alike:
        raise Fault(f"{symbol} does not take the arguments of {siblings.owner}, with a size")
    return symbol


def _parameters(api: Api, symbol: str) -> list[Type]:
    if symbol not in api.functions:
        raise Fault(f"the spec has no function {symbol}")
    return [param.type for param in api.functions[symbol].params]
