"""How each parameter and member meets Python. The binding's tables.h has the shapes."""

import keyword
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cuload_gen.effects import Role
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
Slot = Param | Member

ON_NO_STREAM, ON_DEFAULT_STREAM = -1, -2
NODE_ROLES = (Role.ADD_NODE, Role.SET_NODE, Role.SET_EXEC_NODE)
# The roles whose arguments are used on the default stream, or by a graph, which has none yet.
DEFAULT_STREAM_ROLES = (Role.ENQUEUE_DEFAULT, Role.COPY_TO_HOST, *NODE_ROLES)
KEEPING_ROLES = (Role.CREATE, Role.CREATE_IN_CONTEXT, Role.LOAD_LIBRARY)


class Field(NamedTuple):
    """As `cup_field`. `shape` may also be one of the driver's own: see `tables.CUSTOM`."""

    name: str
    shape: str
    base: Base  # of the value, the pointee, or the selector
    also: Base | None = None
    reads: bool = True
    writes: bool = False
    optional: bool = False
    once: bool = False
    link: bool = False
    unwanted: bool = False
    offset: int = 0
    extent: int = 0
    less: int = 0
    length: int = -1
    divisor: int = -1
    selector: int = -1
    partner: int = -1
    given: int = -1
    returned: bool = False

    @property
    def in_place(self) -> bool:
        return self.shape in ("VALUE", "ARM")

    @property
    def counter(self) -> int:
        """The sibling that counts its elements, or -1."""
        counted = ("ARRAY", "TEXT", "OPTIONS", "ATTRIBUTE", "ATTRIBUTES", "LENT_ARRAY")
        return self.length if self.shape in counted else -1


@dataclass(frozen=True)
class Plan:
    """An entry point as Python calls it. The numbers index fields, as in `cup_function`."""

    fields: tuple[Field, ...]
    role: Role | None
    filled: int
    owner: int
    stream: int
    keeps: bool

    @property
    def arguments(self) -> list[Field]:
        return sorted((f for f in self.fields if f.given >= 0), key=lambda f: f.given)

    @property
    def required(self) -> int:
        """Optional pointers at the end may be left out; a stream or context must be named."""
        needed = (f.given for f in self.arguments if not f.optional or f.in_place)
        return max(needed, default=-1) + 1

    def default(self, field: Field) -> str:
        """As Python spells it, or empty for an argument that is required."""
        if field.given < self.required:
            return ""
        return "True" if field.unwanted else "None"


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
        reads=rule.reads,
        writes=rule.writes,
        optional=rule.optional,
        extent=(rule.length and rule.length.constant) or 0,
        less=rule.length.less if rule.length else 0,
        length=length,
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
            return field._replace(shape="LENT_ARRAY", base=value_of(type.pointee.pointee))
        case Shape.ARRAY if rule.quotient:
            return field._replace(length=named(rule.quotient[0]), divisor=named(rule.quotient[1]))
        case Shape.BYTES if rule.code:
            return field._replace(shape="IMAGE")
        case Shape.BYTES if field.extent:
            return field._replace(shape="ARRAY", base=BYTE)
        case Shape.BYTES if length < 0:
            return field._replace(shape="PITCHED")
        case Shape.CALLBACK:
            once = rule.lifetime is Lifetime.ONCE
            return field._replace(partner=shaped(Shape.USER_DATA), once=once)
        case Shape.KERNEL_PARAMS | Shape.KERNEL_EXTRA:
            return field._replace(selector=typed("CUfunction"), partner=shaped(Shape.KERNEL_EXTRA))
        case Shape.OPTION_VALUES | Shape.ATTRIBUTE | Shape.ATTRIBUTES:
            selector = named(rule.selector)
            return field._replace(
                shape="OPTIONS" if rule.shape is Shape.OPTION_VALUES else field.shape,
                base=slots[selector].type.base,
                optional=False,
                selector=selector,
                partner=named(rule.sizes),
            )
    return field


def _fields(api: Api, owner: str, slots: Sequence[Slot]) -> list[Field]:
    fields = [_plain(slot, slots) for slot in slots]
    measured = {extent.pointer for extent in api.effects.extents.get(owner, ())}
    for field in fields:
        no_count = field.shape == "ARRAY" and field.length < 0 and not field.extent
        if no_count or (field.shape == "PITCHED" and field.name not in measured):
            raise InputError(f"{owner}.{field.name}: the Python binding needs a length for it")
    return fields


def plans(api: Api) -> dict[str, Plan]:
    """By legacy symbol: a per-thread variant shares the plan, and so the names of parameters."""
    return {symbol: _plan(api, f) for symbol, f in api.functions.items() if not f.per_thread}


def _parameters(api: Api, function: Function) -> list[Field]:
    fields = _fields(api, function.symbol, function.params)
    for i, field in enumerate(fields):
        if field.shape == "VALUE" and field.base.kind is Kind.RECORD:
            fields[i] = field._replace(shape="ONE")
        elif field.shape == "KERNEL_PARAMS":
            fields[field.selector] = fields[field.selector]._replace(also=api.bases["CUkernel"])
        elif field.shape == "BYTES" and function.name in api.effects.read_only_flags:
            fields[i] = field._replace(writes=False)
    return fields


def _plan(api: Api, function: Function) -> Plan:
    fields = _parameters(api, function)
    implied, unreturned, filled, unwanted = set(), set(), -1, []
    for i, field in enumerate(fields):
        if field.counter < 0:
            continue
        count = fields[field.counter]
        unreturned.add(field.counter)
        if field.shape != "ARRAY" or field.reads:
            if field.shape != "ATTRIBUTE" or count.shape == "CELL":
                implied.add(field.counter)
        elif field.optional and count.shape == "CELL":
            filled = field.counter
        elif field.optional:
            unwanted.append(i)

    order = [
        i
        for i, field in enumerate(fields)
        if (field.reads or field.shape == "BYTES") and i not in implied and i != filled
    ]
    if filled >= 0:
        order.append(filled)
        fields[filled] = fields[filled]._replace(optional=True)
    arguments = order + unwanted
    for i, field in enumerate(fields):
        is_output = field.shape == "CELL" or i not in order
        fields[i] = field._replace(
            offset=8 * i,
            given=arguments.index(i) if i in arguments else -1,
            returned=field.writes and is_output and i not in unreturned,
            unwanted=i in unwanted,
        )
    role = api.effects.roles.get(function.name)
    if function.name in api.effects.removes_edges:
        role = Role.REORDER_GRAPH
    keeps = role in KEEPING_ROLES and any(p.rule and p.rule.kept for p in function.params)
    return Plan(
        tuple(fields), role, filled, _owner(api, function), _stream(api, function, role), keeps
    )


def _owner(api: Api, function: Function) -> int:
    if function.name in api.effects.siblings:
        return 0
    types = [param.type.declare() for param in function.params]
    owner = api.effects.owners.get(function.name)
    return types.index(owner) if owner else -1


def _stream(api: Api, function: Function, role: Role | None) -> int:
    if role in DEFAULT_STREAM_ROLES:
        return ON_DEFAULT_STREAM
    for i, param in enumerate(function.params):
        if role and param.type.name in api.effects.streams and param.rule and param.rule.reads:
            return i
    return ON_NO_STREAM


def callback_fields(api: Api, callback: Callback) -> list[Field]:
    """`given` says which the Python callable gets: text arrives as a str, without its length."""
    fields = _fields(api, callback.name, callback.params)
    fields = [f._replace(shape="TEXT") if f.shape == "BYTES" else f for f in fields]
    lengths = {field.counter for field in fields}
    return [f._replace(offset=8 * i, given=-1 if i in lengths else i) for i, f in enumerate(fields)]


def _in_unions(api: Api, record: Record) -> Iterator[str]:
    for member in record.members:
        if not member.name:
            yield from _in_unions(api, api.records[member.type.name])
        elif record.union:
            yield member.name


def is_reference(base: Base) -> bool:
    return base.kind in (Kind.POINTER, Kind.HANDLE, Kind.DEVICE_POINTER)


def member_fields(api: Api, record: Record) -> list[Field]:
    """`given` is the first slot of a member that has any."""
    members = list(api.fields(record))
    fields = _fields(api, record.name, members)
    in_unions = set(_in_unions(api, record))
    for i, (member, field) in enumerate(zip(members, fields, strict=True)):
        inner = api.records.get(field.base.name) if field.in_place else None
        if inner:
            within = member_fields(api, inner)
            link, has_slots = any(f.link for f in within), any(f.given >= 0 for f in within)
        else:
            link = not field.in_place
            has_slots = link or (is_reference(field.base) and not field.extent)
        field = field._replace(
            offset=member.offset,
            link=link,
            given=member.offset // 8 if has_slots else -1,
            optional=field.optional or field.shape == "ONE",
        )
        if link and member.name in in_unions:
            if len(member.arm) != 1 or not inner:
                raise InputError(f"{record.name}.{member.name}: [arms] must say when it is in use")
            ((selector, enumerator),) = member.arm
            field = field._replace(
                shape="ARM",
                selector=[each.name for each in members].index(selector),
                extent=api.enumerators[enumerator].value,
            )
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
