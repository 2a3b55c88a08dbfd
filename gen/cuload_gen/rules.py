"""Reads spec/rules.toml and fills the model with what it says. docs/checks.md has the format."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from cuload_gen import places
from cuload_gen.errors import InputError
from cuload_gen.meaning import (
    Check,
    Direction,
    Length,
    Lifetime,
    Null,
    Rule,
    Shape,
    Traits,
    Variant,
)
from cuload_gen.model import BUILTINS, Api, Callback, Function, Kind, Member, Param, Record, Type
from cuload_gen.places import Place, Reach, is_pointer
from cuload_gen.rules_file import Fault, Source, choice, expect, strings

T = TypeVar("T")
Slot = TypeVar("Slot", Param, Member)

TABLES = ("meaning", "null", "codes", "arms", "traits", "variants")
FIELDS = {
    "shape": str,
    "direction": str,
    "length": (int, str),
    "kept": bool,
    "code": bool,
    "lifetime": str,
    "selector": str,
    "sizes": str,
    "quotient": str,
}
SELECTED = (Shape.ATTRIBUTE, Shape.ATTRIBUTES, Shape.OPTION_VALUES)


def apply(api: Api, path: Path) -> Api:
    """`api` with a rule on each pointer, and with each entry point's traits and checks."""
    source = Source(path, {"swept": int} | dict.fromkeys(TABLES, dict))
    if "swept" not in source.toml:
        raise source.error("", "swept", "missing; it gives the newest driver that has checks")
    return _Rules(api, source).api()


@dataclass(frozen=True)
class _Entry(Generic[T]):
    table: str
    key: str
    value: T


@dataclass(frozen=True)
class _Condition:
    """`name`, `!name` or `name == ENUMERATOR`, of a sibling or with `*` of its first element."""

    name: str
    negated: bool = False
    indirect: bool = False
    equals: str = ""


@dataclass(frozen=True)
class _Need:
    """An entry of [null]. It gives a check unless `conditions` is None."""

    null: Null
    conditions: tuple[_Condition, ...] | None


@dataclass(frozen=True)
class _Scope:
    """The parameters of an entry point or the members of a struct, and how C reaches them."""

    owner: str
    types: Mapping[str, Type]
    prefix: str = ""

    def __getitem__(self, name: str) -> Type:
        if name not in self.types:
            raise Fault(f"{self.owner} has no {name!r}")
        return self.types[name]


# A C expression, with the assignment that makes it true where one is needed.
_Clause = tuple[str, tuple[str, str] | None]


def _length(value: int | str) -> Length:
    if isinstance(value, int) and value > 0:
        return Length(constant=value)
    found = re.fullmatch(r"(\*?)([A-Za-z_]\w*)(?: - (\d+))?", str(value))
    if not found:
        raise Fault(f"a length is a positive number, NAME, *NAME or NAME - 1, not {value!r}")
    return Length(sibling=found[2], indirect=bool(found[1]), less=int(found[3] or 0))


def _meaning(entry: Any) -> Rule:
    for name, value in expect(entry, dict).items():
        if name not in FIELDS:
            raise Fault(f"unknown field {name!r}; expected {', '.join(FIELDS)}")
        expect(value, FIELDS[name])  # type: ignore[arg-type]
    shape = choice(Shape, entry.get("shape", ""))
    for name, needed in (("selector", shape in SELECTED), ("lifetime", shape is Shape.CALLBACK)):
        if needed != (name in entry):
            raise Fault(f"the shape {shape} {'needs a' if needed else 'takes no'} {name}")
    return Rule(
        shape,
        choice(Direction, entry.get("direction", "in")),
        length=_length(entry["length"]) if "length" in entry else None,
        kept=entry.get("kept", False),
        code=entry.get("code", False),
        lifetime=choice(Lifetime, entry["lifetime"]) if "lifetime" in entry else None,
        selector=entry.get("selector"),
        sizes=entry.get("sizes"),
        quotient=tuple(entry["quotient"].split(" / ")) if "quotient" in entry else (),
    )


def _clause(condition: _Condition, scope: _Scope) -> _Clause:
    name, type = scope.prefix + condition.name, scope[condition.name]
    if condition.indirect and type.kind is not Kind.POINTER:
        raise Fault(f"{name} is not a pointer")
    if condition.indirect:
        text, assignment = _comparison(condition, f"*{name}", type.pointee)
        return f"{name} != NULL && {text}", assignment
    return _comparison(condition, name, type)


def _comparison(condition: _Condition, name: str, type: Type) -> _Clause:
    if condition.equals:
        return f"{name} == {condition.equals}", (name, condition.equals)
    if condition.negated:
        return f"{name} == {'NULL' if is_pointer(type) else 0}", (name, "0")
    return (f"{name} != NULL", None) if is_pointer(type) else (f"{name} != 0", (name, "1"))


class _Rules:
    def __init__(self, facts: Api, source: Source) -> None:
        self.facts, self.source = facts, source
        self.reaches = {
            name: [r for r in places.reachable(facts, record) if is_pointer(r.member.type)]
            for name, record in facts.records.items()
        }
        pointers, arms = places.Index(facts), places.Index(facts)
        for owner in (*facts.functions.values(), *facts.types.values()):
            for slot in _slots(owner):
                if is_pointer(slot.type):
                    pointers.add(owner, slot.name, slot.type)
                if isinstance(owner, Record) and owner.union:
                    arms.add(owner, slot.name, slot.type)
                elif isinstance(owner, Function) and isinstance(slot, Param):
                    for reach in self.behind(slot):
                        pointers.add(owner, f"{slot.name}.{reach.path}", reach.member.type)
        self.meanings = self.cascade("meaning", pointers, _meaning)
        self.needs = self.cascade("null", pointers, self.need)
        self.codes = self.cascade("codes", pointers, self.code)
        self.arms = self.cascade("arms", arms, lambda texts: self.conditions(strings(texts)))
        self.traits = self.read_traits()
        self.variants = {
            name: self.read_variants(name, table)
            for name, table in source.toml.get("variants", {}).items()
        }

    def behind(self, param: Param) -> list[Reach]:
        record = places.record_behind(self.facts, param)
        return self.reaches[record.name] if record else []

    # Reading the tables

    def cascade(
        self, table: str, index: places.Index, read: Callable[[Any], T]
    ) -> dict[Place, _Entry[T]]:
        """For each place, the last entry that selects it."""
        chosen: dict[Place, _Entry[T]] = {}
        for key, value in self.source.toml.get(table, {}).items():
            with self.source.blame(table, key):
                chosen |= dict.fromkeys(index.select(key), _Entry(table, key, read(value)))
        return chosen

    def enumerator(self, name: Any) -> str:
        if expect(name, str) not in self.facts.enumerators:
            raise Fault(f"the spec has no enumerator {name!r}")
        return str(name)

    def code(self, name: Any) -> str:
        if not self.enumerator(name).startswith("CUDA_ERROR_"):
            raise Fault(f"{name} is not an error code")
        return str(name)

    def conditions(self, texts: list[str]) -> tuple[_Condition, ...]:
        conditions = []
        for text in texts:
            found = re.fullmatch(r"(!?)(\*?)(\w+)(?: == (\w+))?", text)
            if not found or (found[1] and found[4]):
                raise Fault(f"a condition is NAME, !NAME, *NAME or NAME == VALUE, not {text!r}")
            equals = self.enumerator(found[4]) if found[4] else ""
            conditions.append(_Condition(found[3], bool(found[1]), bool(found[2]), equals))
        return tuple(conditions)

    def need(self, value: Any) -> _Need:
        word, *texts = strings(value if isinstance(value, list) else [value]) or [""]
        null = choice(Null, word)
        return _Need(null, self.conditions(texts) if texts or null is Null.REQUIRED else None)

    def read_traits(self) -> dict[str, Traits]:
        traits = {function.name: Traits() for function in self.facts.functions.values()}
        for trait, patterns in self.source.toml.get("traits", {}).items():
            with self.source.blame("traits", trait):
                if trait not in vars(Traits()):
                    raise Fault(f"unknown trait; expected {', '.join(vars(Traits()))}")
                for pattern in strings(patterns):
                    for name in places.matching(pattern, traits):
                        traits[name] = replace(traits[name], **{trait: True})
        return traits

    def read_variants(self, enum: str, table: Any) -> tuple[Variant, ...]:
        with self.source.blame("", f"variants.{enum}"):
            if enum not in self.facts.enums:
                raise Fault("the spec has no such enum")
            names = [value.name for value in self.facts.enums[enum].values]
            chosen = {}
            for key, patterns in expect(table, dict).items():
                with self.source.blame(f"variants.{enum}", key):
                    found = re.fullmatch(r"(?:(out|inout) )?(.*?)(\[\])?", key)
                    if not found or not self.is_type(found[2]):
                        raise Fault("the spec has no such type")
                    direction = Direction(found[1] or "in")
                    for pattern in strings(patterns):
                        for name in places.matching(pattern, names):
                            chosen[name] = Variant(name, found[2], bool(found[3]), direction)
            if missing := [name for name in names if name not in chosen]:
                raise Fault(f"no entry covers {missing[0]}")
        return tuple(chosen[name] for name in names if chosen[name].type != "void")

    def is_type(self, name: str) -> bool:
        return name in self.facts.types or name in BUILTINS or name in ("void *", "char *")

    # Filling the model

    def api(self) -> Api:
        types = dict(self.facts.types)
        for name, owner in types.items():
            if isinstance(owner, Record):
                members = (self.armed(name, m) for m in self.ruled(name, owner.members))
                types[name] = replace(owner, members=tuple(members))
            elif isinstance(owner, Callback):
                types[name] = replace(owner, params=self.ruled(name, owner.params))
        functions = {symbol: self.function(f) for symbol, f in self.facts.functions.items()}
        return replace(self.facts, types=types, functions=functions)

    def armed(self, union: str, member: Member) -> Member:
        entry = self.arms.get((union, member.name))
        return (
            replace(member, arm=tuple((c.name, c.equals) for c in entry.value)) if entry else member
        )

    def function(self, function: Function) -> Function:
        params = self.ruled(function.symbol, function.params)
        checks: tuple[Check, ...] = ()
        if function.since <= self.source.toml["swept"]:
            checks = tuple(self.checks(function.symbol, params))
        else:
            params = tuple(map(_unchecked, params))
        return replace(function, params=params, traits=self.traits[function.name], checks=checks)

    def covering(self, table: str, entries: Mapping[Place, _Entry[T]], place: Place) -> _Entry[T]:
        if place not in entries:
            line = self.source.line(table)
            cause = f"no entry of [{table}] covers {'.'.join(place)}"
            raise InputError(f"{self.source.path}:{line}: {cause}")
        return entries[place]

    def ruled(self, owner: str, slots: tuple[Slot, ...]) -> tuple[Slot, ...]:
        siblings = _Scope(owner, {slot.name: slot.type for slot in slots})
        return tuple(
            replace(slot, rule=self.rule((owner, slot.name), siblings))
            if is_pointer(slot.type)
            else slot
            for slot in slots
        )

    def rule(self, place: Place, siblings: _Scope) -> Rule:
        entry = self.covering("meaning", self.meanings, place)
        rule, variants = entry.value, tuple[Variant, ...]()
        try:
            if rule.length and rule.length.sibling:
                count = siblings[rule.length.sibling]
                if (count.base.kind, count.pointers) != (Kind.INTEGER, rule.length.indirect):
                    raise Fault(f"{place[0]}: a {count.declare()} cannot give this length")
            if rule.quotient and [siblings[n].kind for n in rule.quotient] != [Kind.INTEGER] * 2:
                raise Fault(f"{place[0]}: a quotient is INTEGER / INTEGER")
            if rule.sizes and not siblings[rule.sizes].pointers:
                raise Fault(f"{place[0]}: {rule.sizes} is not an array")
            if rule.selector:
                enum = siblings[rule.selector].base.name
                if enum not in self.variants:
                    raise Fault(f"there is no table [variants.{enum}]")
                variants = self.variants[enum]
        except Fault as fault:
            raise self.source.error(entry.table, entry.key, str(fault)) from None
        null = self.covering("null", self.needs, place).value.null
        return replace(rule, null=null, variants=variants)

    # Checks

    def checks(self, symbol: str, params: tuple[Param, ...]) -> Iterator[Check]:
        """Arguments come first, so that a member is read only through a pointer known good."""
        siblings = _Scope(symbol, {param.name: param.type for param in params})
        known = set()
        for param in params:
            place = symbol, param.name
            if param.rule and (check := self.check(place, place, siblings, [])):
                known |= set() if check.when else {param.name}
                yield check
        for param in params:
            if param.rule and param.rule.shape is Shape.ONE and param.rule.reads:
                guard: list[_Clause] = [(f"{param.name} != NULL", None)] * (param.name not in known)
                for reach in self.behind(param):
                    if check := self.member_check(symbol, param.name, reach, guard):
                        yield check

    def member_check(
        self, symbol: str, via: str, reach: Reach, guard: list[_Clause]
    ) -> Check | None:
        for arm in reach.arms:
            entry = self.arms.get(arm.place)
            # A union that has a name is also passed on its own, apart from what selects the arm.
            if entry is None or not arm.record.nested:
                return None
            guard = guard + self.clauses(entry, entry.value, self.scope(via, arm))
        use = symbol, f"{via}.{reach.path}"
        return self.check(reach.place, use, self.scope(via, reach), guard)

    def scope(self, via: str, reach: Reach) -> _Scope:
        members = {member.name: member.type for member in self.facts.fields(reach.scope)}
        return _Scope(reach.scope.name, members, f"{via}->{reach.prefix}")

    def check(
        self, general: Place, use: Place, siblings: _Scope, guard: list[_Clause]
    ) -> Check | None:
        """What is said of a member in one entry point overrides what is said of it in general."""
        entry = self.needs.get(use) or self.needs[general]
        conditions = entry.value.conditions
        if conditions is None:
            return None
        rule = self.meanings[general].value
        length = rule.length
        # The length of the driver's own array is an output, which holds anything before the call.
        if length and length.sibling and rule.shape is not Shape.DRIVER_ARRAY:
            # First, because a later condition may read an element.
            conditions = (_Condition(length.sibling, indirect=length.indirect), *conditions)
        clauses = guard + self.clauses(entry, conditions, siblings)
        code = self.codes.get(use) or self.covering("codes", self.codes, general)
        when = " && ".join(text for text, _ in clauses) or None
        given = tuple(assignment for _, assignment in clauses if assignment)
        return Check(use[1].replace(".", "->", 1), when, code.value, given)

    def clauses(
        self, entry: _Entry[Any], conditions: tuple[_Condition, ...], siblings: _Scope
    ) -> list[_Clause]:
        try:
            return [_clause(condition, siblings) for condition in conditions]
        except Fault as fault:
            raise self.source.error(entry.table, entry.key, str(fault)) from None


def _slots(owner: object) -> tuple[Param, ...] | tuple[Member, ...]:
    if isinstance(owner, Record):
        return owner.members
    return owner.params if isinstance(owner, Function | Callback) else ()


def _unchecked(param: Param) -> Param:
    if param.rule and param.rule.null is Null.REQUIRED:
        return replace(param, rule=replace(param.rule, null=Null.UNCHECKED))
    return param
