"""A library's API as emitters see it: the spec's facts, joined with the rules' meanings."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from functools import cached_property

from cuload_gen.c_types import ADDRESS as ADDRESS
from cuload_gen.c_types import BUILTINS as BUILTINS
from cuload_gen.c_types import POINTER_SIZE, Signature
from cuload_gen.c_types import Base as Base
from cuload_gen.c_types import Kind as Kind
from cuload_gen.c_types import Param as Param
from cuload_gen.c_types import Prototype as Prototype
from cuload_gen.c_types import Type as Type
from cuload_gen.effects import Effects
from cuload_gen.library import Library
from cuload_gen.meaning import Check, Rule, Stamp, Traits
from cuload_gen.versions import major_of

PLATFORMS = ("linux", "windows")


@dataclass(frozen=True)
class Member:
    name: str  # empty for an anonymous struct or union
    type: Type
    offset: int
    rule: Rule | None = None
    # In a union: it is in use while each of these members of the struct around has that enumerator.
    arm: tuple[tuple[str, str], ...] = ()
    filler: bool = False  # It is padding, reserved or opaque, and so tells a reader nothing.


@dataclass(frozen=True, kw_only=True)
class Declaration:
    name: str
    header: str  # the vendor's header that has it; empty for a type of another API
    toolkit: int  # the first in the spec that has it, such as 12040
    internal: bool = False  # a type of the oldest ABIs, which the vendor keeps from programs


@dataclass(frozen=True, kw_only=True)
class Alias(Declaration):
    """A typedef. No prototype or member uses one that has `older` targets."""

    target: Type
    older: Mapping[int, Type]  # by major version, where it differs

    @property
    def foreign(self) -> bool:
        """Whether it belongs to another API, such as OpenGL; `target` then has its ABI."""
        return not self.header

    def target_at(self, major: int) -> Type:
        return self.older.get(major, self.target)


@dataclass(frozen=True, kw_only=True)
class Handle(Declaration):
    tag: str


@dataclass(frozen=True, kw_only=True)
class Enumerator(Declaration):
    value: int
    older: Mapping[int, int]
    history: Mapping[int, int] = field(default_factory=dict)  # as for a Constant

    def value_at(self, major: int) -> int:
        return self.older.get(major, self.value)


@dataclass(frozen=True, kw_only=True)
class Enum(Declaration):
    tag: str
    values: tuple[Enumerator, ...]


@dataclass(frozen=True, kw_only=True)
class Record(Declaration):
    """A struct or union. A `nested` one has no name in C, and is here called Parent_member."""

    tag: str
    union: bool
    nested: bool
    size: int
    align: int
    older: Mapping[int, int]  # its alignment by major version, where that differs
    members: tuple[Member, ...]
    stamp: Stamp | None = None

    @property
    def keyword(self) -> str:
        return "union" if self.union else "struct"

    @property
    def over_aligned(self) -> bool:
        return self.align > POINTER_SIZE

    def align_at(self, major: int) -> int:
        return self.older.get(major, self.align)


@dataclass(frozen=True, kw_only=True)
class Callback(Declaration, Prototype):
    result: Type
    params: tuple[Param, ...]


@dataclass(frozen=True, kw_only=True)
class Constant(Declaration):
    """A macro: an integer of some type, a string, or another name for an enumerator."""

    type: Type
    value: int
    enumerator: str
    text: str | None = None
    # If its value has changed: the first release, and each that changed it, with the value there.
    history: Mapping[int, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Function(Declaration, Prototype):
    """One export of the library. `name` is `symbol` without its suffixes."""

    symbol: str
    stream: str  # "ptds" or "ptsz" for a per-thread variant, else empty
    since: int  # the release that introduced it
    deprecated: int  # the first toolkit that deprecates it, or 0
    platforms: tuple[str, ...]
    result: Type
    params: tuple[Param, ...]
    dropped: int = 0  # the first toolkit that no longer declares it
    pointer_type: str = ""  # the vendor's typedef for its address, if there is one
    synonyms: tuple[str, ...] = ()  # other symbols for the very same function
    traits: Traits = field(default_factory=Traits)
    checks: tuple[Check, ...] = ()

    @property
    def per_thread(self) -> bool:
        return bool(self.stream)

    @property
    def legacy_symbol(self) -> str:
        """The same ABI on the legacy default stream."""
        return self.symbol.removesuffix(f"_{self.stream}") if self.stream else self.symbol

    @property
    def takes_struct(self) -> bool:
        """Whether it takes one by value."""
        return any(param.type.kind is Kind.RECORD for param in self.params)

    @property
    def exported_as(self) -> str:
        return self.symbol

    @property
    def signature(self) -> Signature:
        return Signature(self.result, self.params)

    @property
    def prototype(self) -> str:
        return self.signature.declare(self.symbol)


class Outcome(StrEnum):
    """What a function returns, and so whether it can say that its library is missing."""

    STATUS = auto()
    VALUE = auto()
    NOTHING = auto()
    NEVER = auto()


@dataclass(frozen=True, kw_only=True)
class WrappedFunction(Function):
    """A function that a user's header declares. `symbol` is its name in C."""

    label: str  # its name to the linker
    attributes: str
    outcome: Outcome
    is_cpp_only: bool  # whether the header hides it from C
    cpp_signature: Signature | None = None  # where C++ is shown other types than C is
    is_macro: bool = False  # whether the header makes its name a macro too

    @property
    def exported_as(self) -> str:
        return self.label

    @property
    def signature(self) -> Signature:
        return Signature(self.result, self.params, attributes=self.attributes)

    @property
    def result_name(self) -> str:
        """The type that it returns, as the header spells it. Any typedef of void is "void"."""
        return "void" if self.outcome is Outcome.NOTHING else self.result.declare()


@dataclass(frozen=True)
class Binding:
    """What a name in a program's source stands for, at one major version and stream mode."""

    symbol: str
    # An inline function in between, which calls `symbol` with the per-thread flag by default.
    wrapper: str = ""
    macro: bool = False  # whether the vendor's header makes the name a macro

    @property
    def expansion(self) -> str:
        return self.wrapper or self.symbol


TypeDeclaration = Alias | Handle | Enum | Record | Callback
View = tuple[int, bool]  # a major version, and whether in per-thread mode


@dataclass(frozen=True)
class Api:
    library: Library
    toolkits: tuple[int, ...]  # oldest first
    headers: tuple[str, ...]  # those of the vendor's that declare functions
    types: Mapping[str, TypeDeclaration]
    bases: Mapping[str, Base]  # of every builtin and type
    constants: Mapping[str, Constant]
    functions: Mapping[str, Function]  # by symbol
    # Every plain name, and each suffixed name that is a macro in some view.
    names: Mapping[str, Mapping[View, Binding]]
    # The unversioned macros for pointer types, in the views that have them.
    pointer_aliases: Mapping[str, Mapping[View, str]]
    effects: Effects = field(default_factory=Effects)

    # Only a wrapped library has these.
    unforwardable: Mapping[str, str] = field(default_factory=dict)  # exports left out, and why
    versions: Mapping[str, int] = field(default_factory=dict)  # the macros in its files' names
    # The ELF version to which linking would bind each export, where that is known.
    symbol_versions: Mapping[str, str] = field(default_factory=dict)
    known_versions: tuple[str, ...] = ()  # all that the library defines
    clashing_macros: tuple[str, ...] = ()  # those named like something in the runtime

    @cached_property
    def majors(self) -> dict[int, int]:
        """The major versions that programs can choose, oldest first, with their last releases."""
        return majors_of(self.library, self.toolkits)

    @property
    def status(self) -> Type:
        return self.type_named(self.library.status.type)

    @property
    def codes(self) -> tuple[Enumerator, ...]:
        return self.enums[self.status.base.name].values

    @cached_property
    def describers(self) -> set[str]:
        """The functions that give a status code's name or text, and work without the library."""
        return {*self.library.status.names, *self.library.status.texts}

    @property
    def newest_major(self) -> int:
        return major_of(self.toolkits[-1])

    @cached_property
    def enums(self) -> dict[str, Enum]:
        return {name: t for name, t in self.types.items() if isinstance(t, Enum)}

    @cached_property
    def records(self) -> dict[str, Record]:
        return {name: t for name, t in self.types.items() if isinstance(t, Record)}

    @cached_property
    def enumerators(self) -> dict[str, Enumerator]:
        return {value.name: value for enum in self.enums.values() for value in enum.values}

    @cached_property
    def wrappers(self) -> dict[str, Function]:
        """The header's inline functions, each with the entry point that it calls."""
        bindings = (binding for views in self.names.values() for binding in views.values())
        return {b.wrapper: self.functions[b.symbol] for b in bindings if b.wrapper}

    @cached_property
    def twins(self) -> dict[str, str]:
        """Each symbol that has a per-thread variant, with that variant."""
        return {f.legacy_symbol: f.symbol for f in self.functions.values() if f.per_thread}

    @cached_property
    def anonymous(self) -> set[str]:
        """The records that are members without a name. `fields` gives their members instead."""
        return {m.type.name for r in self.records.values() for m in r.members if not m.name}

    def moves(self, constant: Constant) -> bool:
        """Whether its value must be that of the library in use, and so is no constant."""
        return bool(constant.history and re.fullmatch(self.library.ready.moving, constant.name))

    def enum_of(self, enumerator: str) -> Enum:
        return next(e for e in self.enums.values() if self.enumerators[enumerator] in e.values)

    def type_named(self, name: str) -> Type:
        """A builtin or a type of the spec; with " *" after it, as in a `Variant`, a pointer."""
        if name.endswith(" *"):
            return replace(self.type_named(name.removesuffix(" *")), pointers=1)
        return Type(name, self.bases[name])

    def assured(self, function: Function) -> int:
        """The version from which every library has it: `since` may precede its first toolkit."""
        return function.toolkit if function.toolkit > self.toolkits[0] else function.since

    def functions_on(self, platform: str) -> list[Function]:
        return [f for f in self.functions.values() if platform in f.platforms]

    def bindings(self, major: int, per_thread: bool = False) -> dict[str, Binding]:
        return {name: views[major, per_thread] for name, views in self.names.items()}

    def fields(self, record: Record) -> Iterator[Member]:
        """The members that C can name, including those of anonymous structs and unions."""
        for member in record.members:
            if member.name:
                yield member
            else:
                for inner in self.fields(self.records[member.type.name]):
                    yield replace(inner, offset=member.offset + inner.offset)

    def needed_types(self, names: Iterable[str]) -> list[TypeDeclaration]:
        """The named types and all that they use, each after those that it uses."""
        seen = set(BUILTINS)
        order: list[TypeDeclaration] = []

        def visit(name: str) -> None:
            if name not in seen:
                seen.add(name)
                for used in _uses(self.types[name]):
                    for inner in used.named:
                        visit(inner)
                order.append(self.types[name])

        for name in names:
            visit(name)
        return order


def _uses(declaration: TypeDeclaration) -> list[Type]:
    match declaration:
        case Alias():
            return [declaration.target, *declaration.older.values()]
        case Record():
            return [member.type for member in declaration.members]
        case Callback():
            return [declaration.result, *(param.type for param in declaration.params)]
    return []


def majors_of(library: Library, toolkits: Iterable[int]) -> dict[int, int]:
    """Each major version with its last release. Without a macro to choose by, only the newest."""
    every = {major_of(toolkit): toolkit for toolkit in toolkits}
    return every if library.ready.major_macro else {max(every): every[max(every)]}
