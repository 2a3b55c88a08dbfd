"""Parameters and struct members, and the selectors of the rules that pick them out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from cuload_gen.model import Alias, Api, Declaration, Function, Kind, Member, Record, Type

# The symbol or type that holds it, and its name there: "dptr", or for a member that an entry
# point reaches through a parameter, a path such as "pCopy.srcHost". The pointers that an
# array holds are "dependencies[]".
Place = tuple[str, str]


class SelectorError(Exception):
    """What is wrong with a selector; the caller knows where it stands."""


def is_pointer(type: Type) -> bool:
    return type.kind in (Kind.POINTER, Kind.HANDLE, Kind.CALLBACK)


def key_of(owner: Declaration) -> str:
    return owner.symbol if isinstance(owner, Function) else owner.name


def names_of(owner: Declaration) -> tuple[str, ...]:
    """The name that covers every version, and those that pick a version, stream mode or trait."""
    if isinstance(owner, Function):
        has_no_suffix = owner.legacy_symbol == owner.name
        names = [owner.name, f"{owner.name}_v1" if has_no_suffix else owner.legacy_symbol]
        if not owner.per_thread:
            names.append(f"legacy {owner.name}")
        if owner.traits.reads_only:
            names.append(f"reads_only {owner.name}")
        return tuple(names)
    return re.sub(r"_([vV]|anonymous)\d+", "", owner.name), owner.name


@dataclass(frozen=True)
class Reach:
    """A member as seen from the outermost struct."""

    path: str  # "res.array.hArray"
    member: Member
    record: Record  # that declares it
    scope: Record  # the innermost one around it that has a name in C
    prefix: str  # the path of `scope`: empty, or ending in a dot
    arms: tuple["Reach", ...] = ()  # the members of unions on the way, itself included

    @property
    def place(self) -> Place:
        return self.record.name, self.member.name


def reachable(api: Api, record: Record, outer: Reach | None = None) -> Iterator[Reach]:
    """Every member that is not itself a struct or union."""
    path, arms = (outer.path, outer.arms) if outer else ("", ())
    if outer and outer.member.name:
        path += "."
    scope, prefix = (outer.scope, outer.prefix) if outer and record.nested else (record, path)
    for member in record.members:
        reach = Reach(path + member.name, member, record, scope, prefix, arms)
        if record.union:
            reach = replace(reach, arms=(*reach.arms, reach))
        if member.type.kind is Kind.RECORD:
            yield from reachable(api, api.records[member.type.base.name], reach)
        else:
            yield reach


def pointer_in(type: Type) -> Type | None:
    """The type of the elements, if a pointer or an array has pointers for elements."""
    if type.kind not in (Kind.POINTER, Kind.ARRAY):
        return None
    element = type.element if type.dims else type.pointee
    return element if is_pointer(element) else None


def has_pointers(type: Type) -> bool:
    return is_pointer(type) or pointer_in(type) is not None


@dataclass(frozen=True)
class Route:
    """A pointer that an entry point is given, or a struct or array on the way to one."""

    path: str  # "nodeParams.extSemArray[]"
    place: Place  # where it is declared
    type: Type
    via: "Route | None" = None
    reach: Reach | None = None  # for a member of the struct that `via` is or points at

    @property
    def is_element(self) -> bool:
        return self.via is not None and self.reach is None


class Routes:
    """Finds every pointer that the types lead to, whether or not a call would read it."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.members = {
            name: [reach for reach in reachable(api, record) if has_pointers(reach.member.type)]
            for name, record in api.records.items()
        }

    def of(self, function: Function) -> list[Route]:
        """The arguments come first, and each route before those that go through it."""
        params = [p for p in function.params if is_pointer(p.type) or p.type.kind is Kind.RECORD]
        routes = [Route(p.name, (function.symbol, p.name), p.type) for p in params]
        for route in routes:  # The list grows as the loop finds more.
            routes += self.beyond(route)
        return routes

    def beyond(self, via: Route) -> list[Route]:
        owner, name = via.place
        is_linked_list = via.type.base.name == owner  # It would lead on for ever.
        if via.is_element or is_linked_list:
            return []
        if element := pointer_in(via.type):
            return [Route(f"{via.path}[]", (owner, f"{name}[]"), element, via)]
        return [
            Route(f"{via.path}.{reach.path}", reach.place, reach.member.type, via, reach)
            for reach in self.members.get(via.type.base.name, ())
        ]


@cache
def expand(pattern: str) -> tuple[str, ...]:
    """The patterns that `{a,b}` stands for."""
    found = re.search(r"\{([^{}]*)\}", pattern)
    if not found:
        return (pattern,)
    head, tail = pattern[: found.start()], pattern[found.end() :]
    return tuple(p for choice in found[1].split(",") for p in expand(head + choice + tail))


def _among(pattern: str, lines: str) -> list[str]:
    """The lines that match. One scan of a text is many times faster than one match per name."""
    expression = "[^.\n]*".join(map(re.escape, pattern.split("*")))
    return re.findall(f"^{expression}$", lines, re.MULTILINE)


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    lines = "\n".join(names)
    found = [name for choice in expand(pattern) for name in _among(choice, lines)]
    if not found:
        raise SelectorError(f"{pattern} matches nothing")
    return found


class _Names:
    """Finds places by one of their names."""

    def __init__(self) -> None:
        self.places: defaultdict[str, set[Place]] = defaultdict(set)
        self.found: dict[str, set[Place]] = {}

    def __getitem__(self, pattern: str) -> set[Place]:
        if "*" not in pattern or pattern in self.places:
            return self.places.get(pattern, set())
        if pattern not in self.found:
            names = _among(pattern, "\n".join(self.places))
            self.found[pattern] = set().union(*(self.places[name] for name in names))
        return self.found[pattern]


class Index:
    """Finds the places that a selector picks out. Add every place first, then select."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.owners, self.names, self.types = _Names(), _Names(), _Names()

    def add(self, owner: Declaration, name: str, type: Type) -> None:
        place = key_of(owner), name
        for owner_name in names_of(owner):
            self.owners.places[owner_name].add(place)
        self.names.places[name].add(place)
        if "." not in name:
            for type_name in (type.declare(), self._class_of(type)):
                self.types.places[type_name].add(place)

    def _class_of(self, type: Type) -> str:
        alias = self.api.types.get(type.name)
        if type.kind is not Kind.POINTER:
            return type.kind.name
        if isinstance(alias, Alias) and alias.foreign and type.pointers < 2:
            return "FOREIGN"
        if type.pointers == 1 and type.name not in ("void", "char"):
            return "const T *" if type.const else "T *"
        return type.declare()

    def select(self, selector: str) -> set[Place]:
        """A `*` in a type is a pointer, and no wildcard. Only the selector as a whole must match,
        not each choice of a `{a,b}`, so that two such lists can be combined."""
        places: set[Place] = set()
        for choice in expand(selector):
            places |= self._select_one(choice)
        if not places:
            raise SelectorError("matches nothing")
        return places

    def _select_one(self, selector: str) -> set[Place]:
        """It is TYPE, OWNER.NAME or OWNER.NAME: TYPE."""
        if "." not in selector:
            return self.types.places.get(selector, set())
        where, _, type = selector.partition(": ")
        owner, _, name = where.partition(".")
        places = self.owners[owner] & self.names[name]
        return places & self.types.places.get(type, set()) if type else places
