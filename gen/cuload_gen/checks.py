"""Turns what the rules say of NULL into an entry point's checks, as C expressions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from cuload_gen.meaning import Check, Null, Rule, Shape
from cuload_gen.model import Api, Function, Kind, Record, Type
from cuload_gen.places import Place, Route, expand, is_pointer
from cuload_gen.rules_file import Entry, Fault, Source

LISTS = (Shape.ARRAY, Shape.STRINGS, Shape.ATTRIBUTES, Shape.OPTION_VALUES)
CONDITION = re.compile(
    r"(?P<not>!)?(?P<star>\*)?(?P<name>\w+)(?P<each>\[\])?(?: == (?P<equals>[\w{,}]+))?"
)


@dataclass(frozen=True)
class Condition:
    """`name`, `!name` or `name == ENUMERATOR`, of a sibling or of what that points at."""

    name: str
    negated: bool = False
    indirect: bool = False  # `*name`
    indexed: bool = False  # `name[]`: each element of an array as long as the one in hand
    equals: tuple[str, ...] = ()  # any of these

    @staticmethod
    def parse(text: str) -> "Condition":
        found = CONDITION.fullmatch(text)
        if not found or (found["not"] and found["equals"]) or (found["star"] and found["each"]):
            raise Fault(f"a condition is NAME, !NAME, *NAME or NAME[] == VALUE, not {text!r}")
        return Condition(
            found["name"],
            negated=bool(found["not"]),
            indirect=bool(found["star"]),
            indexed=bool(found["each"]),
            equals=expand(found["equals"]) if found["equals"] else (),
        )


@dataclass(frozen=True)
class Need:
    """An entry of [null]. It gives a check unless `conditions` is None."""

    null: Null
    conditions: tuple[Condition, ...] | None
    always: bool = False  # even while the length is zero


@dataclass(frozen=True)
class Scope:
    """The parameters of an entry point or the members of a struct, and how C reaches them."""

    owner: str
    types: Mapping[str, Type]
    prefix: str = ""

    def __getitem__(self, name: str) -> Type:
        if name not in self.types:
            raise Fault(f"{self.owner} has no {name!r}")
        return self.types[name]


@dataclass(frozen=True)
class Access:
    """How C gets at a pointer. The other fields grow into those of a `Check`."""

    pointer: str
    siblings: Scope
    guards: tuple[str, ...] = ()
    when: tuple[str, ...] = ()
    given: tuple[tuple[str, str], ...] = ()
    count: str | None = None

    def provided(self, condition: Condition, scope: Scope) -> "Access":
        """The same access, which now applies only while the condition holds."""
        name, type, guards = scope.prefix + condition.name, scope[condition.name], self.guards
        if condition.indirect or condition.indexed:
            if type.kind is not Kind.POINTER:
                raise Fault(f"{name} is not a pointer")
            guards += (name,)
            name, type = f"*{name}" if condition.indirect else f"{name}[i]", type.pointee
        zero = "NULL" if is_pointer(type) else "0"
        if condition.equals or condition.negated:
            value, *others = condition.equals or (zero,)
            text = " || ".join(f"{name} == {each}" for each in (value, *others))
            text = f"({text})" if others else text
        else:
            value = "" if is_pointer(type) else "1"
            text = f"{name} != {zero}"
        given = (*self.given, (name, value)) if value else self.given
        return replace(self, guards=guards, when=(*self.when, text), given=given)


@dataclass(frozen=True)
class Tables:
    """The tables of a file of rules. Each has, for a place, the entry that selects it."""

    api: Api
    source: Source
    meanings: Mapping[Place, Entry[Rule]]
    needs: Mapping[Place, Entry[Need]]
    codes: Mapping[Place, Entry[str]]
    fatal: Mapping[Place, Entry[bool]]
    arms: Mapping[Place, Entry[tuple[Condition, ...]]]

    def checks(self, function: Function, routes: list[Route]) -> tuple[Check, ...]:
        """The fatal ones come first: when another fails, the call goes on to the library."""
        pointers = [route for route in routes if is_pointer(route.type)]
        found = [check for route in pointers if (check := self.check(function, route))]
        return tuple(sorted(found, key=lambda check: not check.fatal))

    def check(self, function: Function, route: Route) -> Check | None:
        """What is said of a member in one entry point overrides what is said of it in general."""
        use = function.symbol, route.path
        need = self.needs.get(use) or self.source.covering("null", self.needs, route.place)
        conditions = need.value.conditions
        if conditions is None or not (access := self.access(function, route)):
            return None
        if not (route.is_element or need.value.always):
            rule = self.meanings[route.place].value
            if any(condition.indexed for condition in conditions):
                with self.source.blame(need.table, need.key):
                    access = _over_elements(access, rule)
            # The length of the library's own array is an output, which holds anything beforehand.
            elif rule.length and rule.length.sibling and rule.shape is not Shape.DRIVER_ARRAY:
                length = Condition(rule.length.sibling, indirect=rule.length.indirect)
                conditions = (length, *conditions)
        with self.source.blame(need.table, need.key):
            for condition in dict.fromkeys(conditions):
                access = access.provided(condition, access.siblings)
        code = self.codes.get(use) or self.source.covering("codes", self.codes, route.place)
        fatal = self.fatal.get(use) or self.fatal.get(route.place)
        return Check(
            access.pointer,
            " && ".join(access.when) or None,
            code.value,
            access.given,
            access.guards,
            access.count,
            fatal=bool(fatal and fatal.value),
        )

    def access(self, function: Function, route: Route) -> Access | None:
        """None where a check may not look: in an output, or at what it cannot know to be there."""
        if route.via is None:
            parameters = {param.name: param.type for param in function.params}
            return Access(route.path, Scope(function.symbol, parameters))
        via, outer = route.via, self.access(function, route.via)
        if outer is None:
            return None
        name, inner = outer.pointer, replace(outer, guards=outer.guards + outer.when, when=())
        if via.type.kind is Kind.RECORD:
            return self.member(inner, f"{name}.", route)
        rule = self.source.covering("meaning", self.meanings, via.place).value
        if not rule.leads_on:
            return None
        if rule.shape is Shape.ONE:
            element, prefix = f"*{name}", f"{name}->"
        elif rule.shape in LISTS and _is_counted(rule) and not outer.count:
            inner = _over_elements(inner, rule)
            element, prefix = f"{name}[i]", f"{name}[i]."
        else:
            return None
        is_there = f"{inner.count} <= {via.type.dims[0]}" if via.type.dims else name
        inner = replace(inner, pointer=element, guards=(*inner.guards, is_there))
        return inner if route.is_element else self.member(inner, prefix, route)

    def member(self, access: Access, prefix: str, route: Route) -> Access | None:
        """Goes on from a struct, whose members C reaches by `prefix`, to the route's member."""
        assert route.via and route.reach
        record, reach = self.api.records[route.via.type.base.name], route.reach
        for arm in reach.arms:
            entry = self.arms.get(arm.place)
            # A union that has a name is also passed on its own, apart from what selects the arm.
            if entry is None or arm.record is record:
                return None
            around = (arm.scope, prefix + arm.prefix) if arm.record.nested else (record, prefix)
            with self.source.blame(entry.table, entry.key):
                for condition in entry.value:
                    access = access.provided(condition, self.scope(*around))
        siblings = self.scope(reach.scope, prefix + reach.prefix)
        return replace(access, pointer=prefix + reach.path, siblings=siblings)

    def scope(self, record: Record, prefix: str) -> Scope:
        return Scope(record.name, {m.name: m.type for m in self.api.fields(record)}, prefix)


def _is_counted(rule: Rule) -> bool:
    length = rule.length
    return bool(length and length.sibling and not length.indirect and not length.less)


def _over_elements(access: Access, rule: Rule) -> Access:
    if not (rule.length and _is_counted(rule)):
        raise Fault(f"no argument counts the elements of {access.pointer}")
    return replace(access, count=f"{access.siblings.prefix}{rule.length.sibling}")
