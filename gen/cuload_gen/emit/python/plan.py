"""How each parameter and member meets Python. bindings/python/src/tables.h defines the shapes."""

import keyword
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cuload_gen.errors import InputError
from cuload_gen.meaning import Lifetime, Rule, Shape
from cuload_gen.model import (
    ADDRESS,
    BUILTINS,
    Alias,
    Api,
    Base,
    Callback,
    Function,
    Kind,
    Member,
    Param,
    Record,
    Type,
)

STRING = Base("char *", Kind.POINTER, 8)
DEVICE_POINTER = Base("unsigned long long", Kind.DEVICE_POINTER, 8)
BYTE = Base("byte", Kind.INTEGER, 1)
# For one side of a copy, the members of cup_geometry as NVIDIA names them.
GEOMETRY = (
    *("{}MemoryType", "{}XInBytes", "{}Y", "{}Z", "{}Pitch", "{}Height"),
    *("WidthInBytes", "Height", "Depth"),
)
CODE = ("CUmodule", "CUlibrary", "CUfunction", "CUkernel")
Slot = Param | Member


class Field(NamedTuple):
    name: str
    shape: str
    base: Base  # of the value, the pointee, or the selector
    reads: bool = True
    writes: bool = False
    optional: bool = False
    once: bool = False
    link: bool = False
    offset: int = 0
    extent: int = 0
    less: int = 0
    siblings: tuple[int, int, int] = (-1, -1, -1)
    geometry: tuple[int, ...] = ()
    given: int = -1
    returned: bool = False

    @property
    def in_place(self) -> bool:
        return self.shape in ("VALUE", "ARM")

    @property
    def length(self) -> int:
        """The sibling that counts its elements, or -1."""
        counted = ("ARRAY", "TEXT", "OPTIONS", "ATTRIBUTE", "ATTRIBUTES", "DRIVER_ARRAY")
        return self.siblings[0] if self.shape in counted else -1


@dataclass(frozen=True)
class Plan:
    """An entry point as Python calls it."""

    fields: tuple[Field, ...]
    filled: int  # the count of a count-then-fill call, or -1
    keeper: int  # the field whose value the arguments must outlive, or -1
    origin: int  # the image, file or handle that the result's kernels come from, or -1

    @property
    def arguments(self) -> list[Field]:
        return sorted((f for f in self.fields if f.given >= 0), key=lambda f: f.given)

    @property
    def required(self) -> int:
        """Optional pointers at the end may be left out; a stream or context must be named."""
        needed = (f.given for f in self.arguments if not f.optional or f.in_place)
        return max(needed, default=-1) + 1


def python_name(name: str) -> str:
    return name + "_" * keyword.iskeyword(name)


def value_of(type: Type) -> Base:
    """What a value of the type, or each element of it, is to Python."""
    if type.pointers or type.base.kind is Kind.POINTER:
        return ADDRESS
    if type.base.kind is Kind.DEVICE_POINTER and type.base.size < 8:
        return replace(type.base, kind=Kind.INTEGER)
    is_byte = type.base.kind is Kind.VOID or (type.base.name.endswith("char") and bool(type.dims))
    return BYTE if is_byte else type.base


def _plain(slot: Slot, slots: Sequence[Slot]) -> Field:
    """What the slot's own rule says."""

    def named(name: str | None) -> int:
        return next((i for i, each in enumerate(slots) if each.name == name), -1)

    def typed(name: str) -> int:
        return next((i for i, each in enumerate(slots) if each.type.declare() == name), -1)

    def shaped(shape: Shape) -> int:
        return next((i for i, s in enumerate(slots) if s.rule and s.rule.shape is shape), -1)

    type, rule = slot.type, slot.rule or Rule(Shape.HANDLE)
    length = named(rule.length.sibling) if rule.length and rule.length.sibling else -1
    field = Field(
        python_name(slot.name),
        rule.shape.name,
        value_of(type.pointee) if type.kind is Kind.POINTER else value_of(type),
        rule.reads,
        rule.writes,
        rule.optional,
        extent=(rule.length and rule.length.constant) or 0,
        less=rule.length.less if rule.length else 0,
        siblings=(length, -1, -1),
    )
    match rule.shape:
        case Shape.HANDLE | Shape.ADDRESS:
            extent = type.dims[0] if type.dims else 0
            return field._replace(shape="VALUE", base=value_of(type), extent=extent)
        case Shape.ONE if field.base.kind is not Kind.RECORD:
            return field._replace(shape="CELL")
        case Shape.DRIVER_STRING:
            return field._replace(shape="CELL", base=STRING)
        case Shape.DRIVER_ARRAY:
            return field._replace(base=value_of(type.pointee.pointee))
        case Shape.ARRAY if rule.quotient:
            return field._replace(siblings=(named(rule.quotient[0]), named(rule.quotient[1]), -1))
        case Shape.BYTES if rule.code:
            return field._replace(shape="IMAGE")
        case Shape.BYTES if field.extent:
            return field._replace(shape="ARRAY", base=BYTE)
        case Shape.BYTES if length < 0:
            side = slot.name.removesuffix("Host")
            geometry = tuple(named(name.format(side)) for name in GEOMETRY)
            return field._replace(shape="PITCHED", geometry=geometry)
        case Shape.CALLBACK:
            siblings = shaped(Shape.USER_DATA), -1, -1
            return field._replace(siblings=siblings, once=rule.lifetime is Lifetime.ONCE)
        case Shape.KERNEL_PARAMS | Shape.KERNEL_EXTRA:
            siblings = shaped(Shape.KERNEL_EXTRA), typed("CUfunction"), typed("CUkernel")
            return field._replace(siblings=siblings)
        case Shape.OPTION_VALUES | Shape.ATTRIBUTE | Shape.ATTRIBUTES:
            selector = named(rule.selector)
            return field._replace(
                shape="OPTIONS" if rule.shape is Shape.OPTION_VALUES else field.shape,
                base=slots[selector].type.base,
                optional=False,
                siblings=(length, selector, named(rule.sizes)),
            )
    return field


def _fields(owner: str, slots: Sequence[Slot]) -> list[Field]:
    fields = [_plain(slot, slots) for slot in slots]
    for field in fields:
        unmeasured = field.shape == "ARRAY" and field.length < 0 and not field.extent
        if unmeasured or field.geometry[:1] == (-1,):
            raise InputError(f"{owner}.{field.name}: the Python binding needs a length for it")
    return fields


def plans(api: Api) -> dict[str, Plan]:
    """By legacy symbol: a per-thread variant shares the plan, and so the names of parameters."""
    return {symbol: _plan(api, f) for symbol, f in api.functions.items() if not f.per_thread}


def _plan(api: Api, function: Function) -> Plan:
    params = function.params
    fields = _fields(function.symbol, params)
    implied, unreturned, filled = set(), set(), -1
    for i, field in enumerate(fields):
        if field.shape == "VALUE" and field.base.kind is Kind.RECORD:
            fields[i] = field._replace(shape="ONE")
        elif field.shape == "KERNEL_PARAMS":
            fields[field.siblings[1]] = fields[field.siblings[1]]._replace(shape="KERNEL")
        elif field.shape == "CELL" and api.effects.roles.get(function.name) == "allocate_pinned":
            fields[i] = field._replace(shape="HOST_MEMORY", siblings=(i + 1, -1, -1))
        if field.length < 0:
            continue
        count = fields[field.length]
        unreturned.add(field.length)
        if field.shape == "ARRAY" and not field.reads:
            filled = field.length if count.shape == "CELL" and field.optional else filled
        elif field.shape != "ATTRIBUTE" or count.shape == "CELL":
            implied.add(field.length)

    order = [
        i
        for i, field in enumerate(fields)
        if (field.reads or field.shape == "BYTES") and i not in implied and i != filled
    ]
    if filled >= 0:
        order.append(filled)
        fields[filled] = fields[filled]._replace(optional=True)
    for i, field in enumerate(fields):
        returned = (
            field.writes and i not in unreturned and (field.shape == "CELL" or i not in order)
        )
        fields[i] = field._replace(
            offset=8 * i, given=order.index(i) if i in order else -1, returned=returned
        )
    return Plan(tuple(fields), filled, _keeper(params, fields), _origin(fields))


def _keeper(params: Sequence[Param], fields: Sequence[Field]) -> int:
    """What the driver goes on using, unless a stream does, goes with the new handle."""
    kept = [i for i, param in enumerate(params) if param.rule and param.rule.kept]
    if not kept or any(field.base.name == "CUstream" for field in fields):
        return -1
    return next((i for i, field in enumerate(fields) if field.returned), kept[0])


def _origin(fields: Sequence[Field]) -> int:
    """A call that gives code takes the code's source before any other string."""
    returned = [field.base.name for field in fields if field.returned]
    if len(returned) != 1 or returned[0] not in CODE:
        return -1
    sources = (
        i
        for i, field in enumerate(fields)
        if field.shape in ("IMAGE", "STRING") or (field.in_place and field.base.name in CODE)
    )
    return next(sources, -1)


def callback_fields(callback: Callback) -> list[Field]:
    """`given` says which the Python callable gets: text arrives as a str, without its length."""
    fields = _fields(callback.name, callback.params)
    fields = [f._replace(shape="TEXT") if f.shape == "BYTES" else f for f in fields]
    lengths = {field.length for field in fields}
    return [f._replace(offset=8 * i, given=-1 if i in lengths else i) for i, f in enumerate(fields)]


def _in_unions(api: Api, record: Record) -> Iterator[str]:
    for member in record.members:
        if not member.name:
            yield from _in_unions(api, api.records[member.type.name])
        elif record.union:
            yield member.name


def member_fields(api: Api, record: Record) -> list[Field]:
    members = list(api.fields(record))
    fields = _fields(record.name, members)
    in_unions = set(_in_unions(api, record))
    for i, (member, field) in enumerate(zip(members, fields, strict=True)):
        inner = api.records.get(field.base.name) if field.in_place else None
        link = any(f.link for f in member_fields(api, inner)) if inner else not field.in_place
        field = field._replace(
            offset=member.offset,
            link=link,
            given=member.offset // 8 if link else -1,
            optional=field.optional or field.shape == "ONE",
        )
        if link and member.name in in_unions:
            if len(member.arm) != 1 or not inner:
                raise InputError(f"{record.name}.{member.name}: [arms] must say when it is in use")
            ((selector, enumerator),) = member.arm
            siblings = -1, [each.name for each in members].index(selector), -1
            value = api.enumerators[enumerator].value
            field = field._replace(shape="ARM", siblings=siblings, extent=value)
        fields[i] = field
    return fields


def variant_type(api: Api, name: str) -> Base:
    """What `Variant.type` comes to."""
    special = {"void *": ADDRESS, "char *": STRING, "char": BYTE}
    return special.get(name) or base_named(api, name)


def base_named(api: Api, name: str) -> Base:
    """A callback's class is a handle, which holds the address of a native function."""
    base = value_of(api.type_named(name))
    return replace(base, kind=Kind.HANDLE) if base.kind is Kind.CALLBACK else base


def constant_type(api: Api, name: str) -> Base:
    constant = api.constants[name]
    if constant.enumerator:
        return base_named(api, api.enum_of(constant.enumerator).name)
    return constant.type.base if constant.type.kind is Kind.HANDLE else BUILTINS["long long"]


def classes(api: Api) -> dict[str, Base]:
    """The types that have a class, by its name. An anonymous member has none of its own."""
    named = (name for name, each in api.types.items() if not isinstance(each, Alias))
    found = {name: base_named(api, name) for name in named if name not in api.anonymous}
    return {"CUdeviceptr": DEVICE_POINTER} | found


def aliases(api: Api) -> dict[str, Base]:
    """The other names of types, where an integer's is another name for `int`."""
    named = (n for n, each in api.types.items() if isinstance(each, Alias) and not each.foreign)
    return {name: base_named(api, name) for name in named if name != "CUdeviceptr"}


def function_names(api: Api) -> dict[str, tuple[str, str]]:
    """Each name in Python, with the symbol or wrapper it calls in legacy and in per-thread mode."""
    names = {symbol: (symbol, api.twins.get(symbol, symbol)) for symbol in api.functions}
    revised = {f.name for f in api.functions.values() if f.legacy_symbol != f.name}
    for name, views in api.names.items():
        legacy, per_thread = (views[api.newest_major, mode].expansion for mode in (False, True))
        # The symbol of the oldest ABI is the plain name, which may now stand for a newer one.
        if name in revised and name in api.functions:
            names[f"{name}_v1"] = names[name]
        names[name] = legacy, per_thread
    return dict(sorted(names.items()))


def function_of(api: Api, name: str) -> Function:
    return api.wrappers.get(name) or api.functions[name]
