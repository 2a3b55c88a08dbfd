"""How each parameter and member meets Python. The binding's tables.h has the shapes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cuload_gen.effects import Extent, Role, Thing
from cuload_gen.emit.python import names
from cuload_gen.emit.python.names import BYTE, STRING
from cuload_gen.errors import InputError
from cuload_gen.meaning import Lifetime, Rule, Shape
from cuload_gen.model import ADDRESS, Api, Base, Callback, Function, Kind, Member, Param, Record

Slot = Param | Member

WORD = 8  # The size of a call's cells, and of the part of a struct that one slot stands for.
ON_NO_STREAM, ON_DEFAULT_STREAM = -1, -2
NODE_ROLES = (Role.ADD_NODE, Role.SET_NODE, Role.SET_EXEC_NODE)
# The roles whose arguments are used on the default stream, or by a graph, which has none yet.
DEFAULT_STREAM_ROLES = (Role.ENQUEUE_DEFAULT, Role.COPY_TO_HOST, *NODE_ROLES)
COPYING_ROLES = (Role.ENQUEUE, Role.ENQUEUE_DEFAULT, Role.COPY_TO_HOST)
KEEPING_ROLES = (Role.CREATE, Role.CREATE_IN_CONTEXT, Role.LOAD_LIBRARY)


class Field(NamedTuple):
    """As `cup_field`. `shape` may also be one of the driver's own: see `type_tables.CUSTOM`."""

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
    fills: bool = False
    grows: bool = False
    in_bytes: bool = False
    source: bool = False
    code_file: bool = False
    has_tail: bool = False
    sized: bool = False  # Another function gives its size.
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
        counted = ("ARRAY", "TEXT", "OPTIONS", "ATTRIBUTE", "ATTRIBUTES", "LENT_ARRAY", "ONE")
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
    measured: int

    @property
    def arguments(self) -> list[Field]:
        return sorted((f for f in self.fields if f.given >= 0), key=lambda f: f.given)

    @property
    def required(self) -> int:
        """Optional pointers at the end may be left out; a stream or context must be named."""
        needed = (
            f.given
            for i, f in enumerate(self.fields)
            if (not f.optional or f.in_place) and i != self.measured
        )
        return max(needed, default=-1) + 1

    def default(self, field: Field) -> str:
        """As Python spells it, or empty for an argument that is required."""
        if field.given < self.required:
            return ""
        return "True" if field.unwanted else "None"


def _plain(api: Api, owner: str, slot: Slot, slots: Sequence[Slot]) -> Field:
    """What the slot's own rule says."""

    def named(name: str | None) -> int:
        return next((i for i, each in enumerate(slots) if each.name == name), -1)

    def shaped(shape: Shape) -> int:
        return next((i for i, s in enumerate(slots) if s.rule and s.rule.shape is shape), -1)

    type, rule = slot.type, slot.rule or Rule(Shape.HANDLE)
    # Anonymous members are drawn up here, so the position in the model may not be this one.
    length = named(rule.length.count.name) if rule.length and rule.length.count else -1
    field = Field(
        names.python_name(slot.name),
        rule.shape.name,
        names.value_of(api, type.pointee if type.kind is Kind.POINTER else type),
        reads=rule.reads,
        writes=rule.writes and not rule.destroys,
        optional=rule.optional,
        fills=bool(rule.too_small),
        grows=rule.grows,
        in_bytes=bool(rule.length and rule.length.in_bytes),
        source=rule.shape is Shape.IMAGE
        or rule.code
        or f"{owner}_{slot.name}" in api.effects.sources,
        code_file=f"{owner}_{slot.name}" in api.effects.code_files,
        sized=bool(rule.sized_by),
        extent=(rule.length and rule.length.constant) or rule.room or 0,
        less=rule.length.less if rule.length else 0,
        length=length,
    )
    match rule.shape:
        case Shape.HANDLE | Shape.ADDRESS:
            extent = type.dims[0] if type.dims else 0
            return field._replace(shape="VALUE", base=names.value_of(api, type), extent=extent)
        case Shape.ONE if field.base.kind is not Kind.RECORD:
            return field._replace(shape="CELL")
        case Shape.DRIVER_STRING:
            return field._replace(
                shape="CELL" if isinstance(slot, Param) else "STRING", base=STRING
            )
        case Shape.STRINGS:
            return field._replace(shape="ARRAY", base=STRING, optional=True)
        case Shape.DRIVER_ARRAY:
            return field._replace(
                shape="LENT_ARRAY", base=names.value_of(api, type.pointee.pointee)
            )
        case Shape.ARRAY if rule.quotient:
            return field._replace(length=named(rule.quotient[0]), divisor=named(rule.quotient[1]))
        case Shape.BYTES if rule.code:
            return field._replace(shape="IMAGE")
        case Shape.BYTES if field.extent or field.fills or field.sized:
            return field._replace(shape="ARRAY", base=BYTE)
        case Shape.BYTES if field.base.kind is Kind.RECORD:
            has_tail = field.base.name in api.effects.tails
            return field._replace(base=BYTE, extent=field.base.size, has_tail=has_tail)
        case Shape.BYTES if length < 0:
            return field._replace(shape="PITCHED")
        case Shape.CALLBACK:
            once = rule.lifetime is Lifetime.ONCE
            base = api.bases[f"{owner}_{slot.name}"] if type.of else field.base
            return field._replace(base=base, partner=shaped(Shape.USER_DATA), once=once)
        case Shape.KERNEL_PARAMS | Shape.KERNEL_EXTRA:
            kernels = names.of_thing(api, Thing.KERNEL)
            kernel = next(i for i, each in enumerate(slots) if each.type.declare() in kernels)
            return field._replace(selector=kernel, partner=shaped(Shape.KERNEL_EXTRA))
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
    fields = [_plain(api, owner, slot, slots) for slot in slots]
    measured = {extent.pointer for extent in api.effects.extents.get(owner, ())}
    for field in fields:
        no_count = field.shape == "ARRAY" and field.length < 0 and not (field.extent or field.sized)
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
            kernel = fields[field.selector]
            (other,) = set(names.of_thing(api, Thing.KERNEL)) - {kernel.base.name}
            fields[field.selector] = kernel._replace(also=api.bases[other])
        elif field.shape == "BYTES" and function.name in api.effects.read_only_flags:
            fields[i] = field._replace(writes=False)
    if function.result != api.status:
        fields.append(Field("text", "CELL", STRING, reads=False, writes=True))
    return fields


def _plan(api: Api, function: Function) -> Plan:
    fields = _parameters(api, function)
    guest = names.is_guest(api)
    unreturned = {
        i for i, param in enumerate(function.params) if param.rule and param.rule.explains
    }
    implied, filled, unwanted = set(), -1, []
    for i, field in enumerate(fields):
        if field.shape == "IMAGE" and guest:
            implied.add(field.length)
        if field.counter < 0:
            continue
        count = fields[field.counter]
        unreturned.add(field.counter)
        if field.shape != "ARRAY" or field.reads or field.fills or field.extent:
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
        is_output = field.shape == "CELL" or i not in order or guest
        fields[i] = field._replace(
            offset=WORD * i,
            given=arguments.index(i) if i in arguments else -1,
            returned=field.writes and is_output and i not in unreturned,
            unwanted=i in unwanted,
        )
    role = api.effects.roles.get(function.name)
    if function.name in api.effects.removes_edges:
        role = Role.REORDER_GRAPH
    keeps = role in KEEPING_ROLES and any(p.rule and p.rule.kept for p in function.params)
    owner, stream = _owner(api, function), _stream(api, function, role)
    measured = _measured(api, function, fields) if role in COPYING_ROLES else -1
    return Plan(tuple(fields), role, filled, owner, stream, keeps, measured)


def _measured(api: Api, function: Function, fields: Sequence[Field]) -> int:
    """The parameter that gives the number of bytes behind every pointer, if there is one."""
    counts = {fields[field.length].name for field in fields if field.shape == "BYTES"}
    for extent in api.effects.extents.get(function.symbol, ()):
        if extent != Extent(extent.pointer, extent.writes, width=extent.width):
            return -1
        counts.add(extent.width)
    found = (i for i, f in enumerate(fields) if counts == {f.name} and f.shape == "VALUE")
    return next(found, -1)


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


class Undo(NamedTuple):
    symbol: str
    given: int  # the argument of the maker that it takes too, or -1


def undo(api: Api, function: Function, how: Plan) -> Undo | None:
    """What destroys the result. The oldest ABIs return mere numbers, and have none."""
    name = api.effects.undone_by.get(function.name)
    made = (f.base for f in how.fields if f.returned and f.shape == "CELL")
    handle = next((base for base in made if is_reference(base)), None)
    if not name or not handle:
        return None
    symbol = names.bound(api, name, function.per_thread)
    taken = (names.value_of(api, param.type) for param in api.functions[symbol].params)
    others = set(taken) - {handle, ADDRESS}
    given = (field.given for field in how.arguments if field.base in others)
    return Undo(symbol, next(given) if others else -1)


def callback_fields(api: Api, callback: Callback) -> list[Field]:
    """`given` says which the Python callable gets: text arrives as a str, without its length."""
    fields = _fields(api, callback.name, callback.params)
    fields = [f._replace(shape="TEXT") if f.shape == "BYTES" else f for f in fields]
    lengths = {field.counter for field in fields}
    return [
        f._replace(offset=WORD * i, given=-1 if i in lengths else i) for i, f in enumerate(fields)
    ]


def in_unions(api: Api, record: Record) -> Iterator[str]:
    for member in record.members:
        if not member.name:
            yield from in_unions(api, api.records[member.type.name])
        elif record.union:
            yield member.name


def is_reference(base: Base) -> bool:
    return base.kind in (Kind.POINTER, Kind.HANDLE, Kind.DEVICE_POINTER)


def member_fields(api: Api, record: Record) -> list[Field]:
    """`given` is the first slot of a member that has any."""
    members = list(api.fields(record))
    fields = _fields(api, record.name, members)
    position = {member.name: i for i, member in enumerate(members)}
    overlapping = set(in_unions(api, record))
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
            given=member.offset // WORD if has_slots else -1,
            optional=field.optional or field.shape == "ONE",
        )
        if status := api.effects.statuses.get(f"{record.name}.{member.name}"):
            field = field._replace(selector=position[status])
        if link and member.name in overlapping:
            if len(member.arm) != 1 or not inner:
                raise InputError(f"{record.name}.{member.name}: [arms] must say when it is in use")
            ((selector, enumerator),) = member.arm
            field = field._replace(
                shape="ARM",
                selector=position[selector],
                extent=api.enumerators[enumerator].value,
            )
        fields[i] = field
    return fields
