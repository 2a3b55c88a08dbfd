"""Reads a file of rules, and fills the model with what it says. docs/checks.md has the format."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from cuload_gen import places
from cuload_gen.c_types import Signature
from cuload_gen.checks import Condition, Need, Scope, Tables
from cuload_gen.meaning import Direction, Null, Rule, Shape, Stamp, Traits, Variant
from cuload_gen.meaning_entry import fit, read_meaning
from cuload_gen.model import BUILTINS, Api, Callback, Function, Kind, Member, Param, Record
from cuload_gen.places import Place, is_pointer
from cuload_gen.rules_file import Entry, Fault, Source, choice, expect, strings

T = TypeVar("T")
Slot = TypeVar("Slot", Param, Member)

TABLES = ("meaning", "null", "codes", "fatal", "arms", "stamps", "traits", "versions", "variants")
FLAGS = ("never_blocks", "query", "reads_only")
VARIANT = re.compile(r"(?:(?P<direction>out|inout) )?(?P<type>.*?)(?P<array>\[\])?")


def apply(api: Api, path: Path) -> Api:
    """`api` with a rule on each pointer, and with each entry point's traits and checks."""
    keys: dict[str, type] = {"swept": int, "too_small": str, "fillers": list}
    source = Source(path, keys | dict.fromkeys(TABLES, dict))
    if "swept" not in source.toml:
        raise source.error("", "swept", "missing; it gives the newest release that has checks")
    return _Rules(api, source).api()


class _Rules:
    def __init__(self, facts: Api, source: Source) -> None:
        self.facts, self.source = facts, source
        self.traits = self.read_traits()
        self.read_asks_for_version()
        self.functions = {
            symbol: replace(f, traits=self.traits[f.name]) for symbol, f in facts.functions.items()
        }
        routes = places.Routes(facts)
        self.routes = {symbol: routes.of(f) for symbol, f in facts.functions.items()}
        pointers = self.index_pointers()
        arms = self.index_members(record for record in facts.records.values() if record.union)
        with source.blame("", "too_small"):
            too_small = self.code(source.toml["too_small"]) if "too_small" in source.toml else None
        self.tables = Tables(
            facts,
            source,
            meanings=self.cascade("meaning", pointers, partial(read_meaning, facts, too_small)),
            needs=self.cascade("null", pointers, self.need),
            codes=self.cascade("codes", pointers, self.code),
            fatal=self.cascade("fatal", pointers, lambda value: expect(value, bool)),
            arms=self.cascade("arms", arms, self.arm),
        )
        self.stamps = self.read_stamps()
        self.fillers = self.read_fillers()
        self.variants = {
            name: self.read_variants(name, table)
            for name, table in source.toml.get("variants", {}).items()
        }

    # What selectors choose among

    def index_pointers(self) -> places.Index:
        pointers = places.Index(self.facts)
        for symbol, function in self.functions.items():
            for route in self.routes[symbol]:
                pointers.add(function, route.path, route.type)
            for param in function.params:
                for inner in _unnamed_callback_params(param):
                    pointers.add(function, inner.name, inner.type)
        for owner in self.facts.types.values():
            for slot in _slots(owner):
                if places.has_pointers(slot.type):
                    pointers.add(owner, slot.name, slot.type)
                if element := places.pointer_in(slot.type):
                    pointers.add(owner, f"{slot.name}[]", element)
        return pointers

    def index_members(self, records: Iterable[Record]) -> places.Index:
        members = places.Index(self.facts)
        for record in records:
            for member in record.members:
                members.add(record, member.name, member.type)
        return members

    # Reading the tables

    def cascade(
        self, table: str, index: places.Index, read: Callable[[Any], T]
    ) -> dict[Place, Entry[T]]:
        """For each place, the last entry that selects it."""
        chosen: dict[Place, Entry[T]] = {}
        for key, value in self.source.toml.get(table, {}).items():
            with self.source.blame(table, key):
                chosen |= dict.fromkeys(index.select(key), Entry(table, key, read(value)))
        return chosen

    def enumerator(self, name: Any) -> str:
        if expect(name, str) not in self.facts.enumerators:
            raise Fault(f"the spec has no enumerator {name!r}")
        return str(name)

    def code(self, name: Any) -> str:
        failures = [code.name for code in self.facts.codes if code.value]
        if self.enumerator(name) not in failures:
            raise Fault(f"{name} is not an error code")
        return str(name)

    def conditions(self, texts: list[str]) -> tuple[Condition, ...]:
        conditions = tuple(map(Condition.parse, texts))
        for condition in conditions:
            for name in condition.equals:
                self.enumerator(name)
        return conditions

    def arm(self, texts: Any) -> tuple[Condition, ...]:
        conditions = self.conditions(strings(texts))
        if any(len(condition.equals) != 1 for condition in conditions):
            raise Fault("the condition of an arm is NAME == ENUMERATOR")
        return conditions

    def need(self, value: Any) -> Need:
        if value == "always":
            return Need(Null.REQUIRED, (), always=True)
        words = strings(value if isinstance(value, list) else [value])
        word, *texts = words or [""]
        null = choice(Null, word)
        is_checked = null is Null.REQUIRED or bool(texts)
        return Need(null, self.conditions(texts) if is_checked else None)

    def read_stamps(self) -> dict[str, Stamp]:
        members = places.Index(self.facts)
        for record in self.facts.records.values():
            if record.members and record.members[0].type.kind is Kind.INTEGER:
                members.add(record, record.members[0].name, record.members[0].type)
        stamps = {}
        entries = self.cascade("stamps", members, lambda value: expect(value, str))
        for (name, member), entry in entries.items():
            constant = entry.value.replace("*", name.removesuffix("_t"))
            if constant not in self.facts.constants:
                raise self.source.error("stamps", entry.key, f"the spec has no {constant}")
            stamps[name] = Stamp(member, constant)
        return stamps

    def read_fillers(self) -> set[Place]:
        members = self.index_members(self.facts.records.values())
        with self.source.blame("", "fillers"):
            selectors = strings(self.source.toml.get("fillers", []))
            return {place for selector in selectors for place in members.select(selector)}

    def read_traits(self) -> dict[str, Traits]:
        traits = {function.name: Traits() for function in self.facts.functions.values()}
        for trait, patterns in self.source.toml.get("traits", {}).items():
            with self.source.blame("traits", trait):
                if trait not in FLAGS:
                    raise Fault(f"unknown trait; expected {', '.join(FLAGS)}")
                flag: dict[str, Any] = {trait: True}
                for pattern in strings(patterns):
                    for name in places.matching(pattern, traits):
                        traits[name] = replace(traits[name], **flag)
        return traits

    def read_asks_for_version(self) -> None:
        """Adds the table [versions] to the traits."""
        for name, parameter in self.source.toml.get("versions", {}).items():
            with self.source.blame("versions", name):
                family = [f for f in self.facts.functions.values() if f.name == name]
                if not family:
                    raise Fault("matches nothing")
                for function in family:
                    siblings = Scope(function.symbol, {p.name: p.type for p in function.params})
                    if siblings[expect(parameter, str)].kind is not Kind.INTEGER:
                        raise Fault(f"{parameter} is not a number")
                self.traits[name] = replace(self.traits[name], asks_for_version=parameter)

    def read_variants(self, enum: str, table: Any) -> tuple[Variant, ...]:
        with self.source.blame("", f"variants.{enum}"):
            if enum not in self.facts.enums:
                raise Fault("the spec has no such enum")
            names = [value.name for value in self.facts.enums[enum].values]
            chosen = {}
            for key, patterns in expect(table, dict).items():
                with self.source.blame(f"variants.{enum}", key):
                    found = VARIANT.fullmatch(key)
                    if not found or not self.is_type(found["type"]):
                        raise Fault("the spec has no such type")
                    direction, array = Direction(found["direction"] or "in"), bool(found["array"])
                    for pattern in strings(patterns):
                        for name in places.matching(pattern, names):
                            chosen[name] = Variant(name, found["type"], array, direction)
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
                members = (self.member(name, m) for m in self.ruled(name, owner.members))
                types[name] = replace(owner, members=tuple(members), stamp=self.stamps.get(name))
            elif isinstance(owner, Callback):
                types[name] = replace(owner, params=self.ruled(name, owner.params))
        functions = {symbol: self.function(f) for symbol, f in self.functions.items()}
        return replace(self.facts, types=types, functions=functions)

    def member(self, record: str, member: Member) -> Member:
        place = record, member.name
        entry = self.tables.arms.get(place)
        conditions = entry.value if entry else ()
        arm = tuple((c.name, name) for c in conditions for name in c.equals)
        return replace(member, arm=arm, filler=place in self.fillers)

    def function(self, function: Function) -> Function:
        params = self.ruled(function.symbol, function.params)
        params = tuple(self.with_callback_ruled(function.symbol, param) for param in params)
        if function.since > self.source.toml["swept"]:
            return replace(function, params=tuple(map(_unchecked, params)))
        checks = self.tables.checks(function, self.routes[function.symbol])
        return replace(function, params=params, checks=checks)

    def with_callback_ruled(self, symbol: str, param: Param) -> Param:
        if not isinstance(signature := param.type.of, Signature):
            return param
        ruled = self.ruled(symbol, _unnamed_callback_params(param))
        params = (replace(p, rule=r.rule) for p, r in zip(signature.params, ruled, strict=True))
        return replace(param, type=replace(param.type, of=replace(signature, params=tuple(params))))

    def ruled(self, owner: str, slots: tuple[Slot, ...]) -> tuple[Slot, ...]:
        siblings = Scope(owner, {slot.name: slot.type for slot in slots})
        rules = {s.name: self.rule((owner, s.name), siblings) for s in slots if is_pointer(s.type)}
        # The count of a count-then-fill call is both read and written.
        for rule in list(rules.values()):
            if rule.too_small and rule.length and rule.length.sibling in rules:
                count = rule.length.sibling
                rules[count] = replace(rules[count], direction=Direction.INOUT)
        return tuple(replace(s, rule=rules[s.name]) if s.name in rules else s for s in slots)

    def rule(self, place: Place, siblings: Scope) -> Rule:
        entry = self.source.covering("meaning", self.tables.meanings, place)
        _, name = place
        try:
            rule = fit(self.facts, entry.value, siblings, name)
            if rule.selector:
                enum = siblings[rule.selector].base.name
                if enum not in self.variants:
                    raise Fault(f"there is no table [variants.{enum}]")
                rule = replace(rule, variants=self.variants[enum])
        except Fault as fault:
            raise self.source.error(entry.table, entry.key, str(fault)) from None
        if rule.shape is Shape.ONE:
            rule = replace(rule, stamp=self.stamps.get(siblings[name].base.name))
        null = self.source.covering("null", self.tables.needs, place).value.null
        return replace(rule, null=null)


def _slots(owner: object) -> tuple[Param, ...] | tuple[Member, ...]:
    if isinstance(owner, Record):
        return owner.members
    return owner.params if isinstance(owner, Callback) else ()


def _unnamed_callback_params(param: Param) -> tuple[Param, ...]:
    """The parameters of a callback whose type has no name. Selectors call them "callback.1"."""
    inner = param.type.of.params if isinstance(param.type.of, Signature) else ()
    return tuple(replace(p, name=f"{param.name}.{n}") for n, p in enumerate(inner, 1))


def _unchecked(param: Param) -> Param:
    if param.rule and param.rule.null is Null.REQUIRED:
        return replace(param, rule=replace(param.rule, null=Null.UNCHECKED))
    return param
