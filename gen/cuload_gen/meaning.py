"""What a library's rules say about parameters, struct members and entry points."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cuload_gen.c_types import Type


class Direction(StrEnum):
    """Who writes what a pointer points at. Handles, callbacks and addresses are always IN."""

    IN = auto()
    OUT = auto()
    INOUT = auto()


class Null(StrEnum):
    """What NULL means. Only REQUIRED gives rise to a check."""

    REQUIRED = auto()  # The library refuses it or crashes, perhaps only under a condition.
    OPTIONAL = auto()  # It has a use: the default stream, "none", "do not tell me".
    UNCHECKED = auto()  # It has no documented use, but the library takes it or may take it.


class Shape(StrEnum):
    """What is at the other end. For `T **` or `Handle *` this describes the outer pointer."""

    HANDLE = auto()  # An object of the library.
    ONE = auto()  # One element of the pointee's type; a `void *` element is an address.
    ARRAY = auto()  # `Rule.length` elements; elements that are pointers are addresses.
    BYTES = auto()  # Host memory of `Rule.length` bytes, or of a size that no argument gives.
    STRING = auto()  # A NUL-terminated string.
    STRINGS = auto()  # `Rule.length` pointers to such strings.
    TEXT = auto()  # A buffer of `Rule.length` bytes that receives a NUL-terminated string.
    IMAGE = auto()  # A cubin or fat binary, which gives its own size, or NUL-terminated PTX.
    ADDRESS = auto()  # A number to the caller: an allocation, or an object of another API.
    CALLBACK = auto()  # A function that the library may call for `Rule.lifetime`.
    USER_DATA = auto()  # Passed back to the callback beside it, and never read.
    KERNEL_PARAMS = auto()  # One pointer per parameter of a kernel.
    KERNEL_EXTRA = auto()  # Keys and values that describe a launch, up to a key that ends them.
    OPTION_VALUES = auto()  # `Rule.length` pointer-sized values, typed by the array `selector`.
    ATTRIBUTE = auto()  # A value whose type `Rule.variants` gives for the enumerator `selector`.
    ATTRIBUTES = auto()  # `Rule.length` pointers to such values; `selector` is an array.
    # Receives a pointer to a NUL-terminated string that the library owns, or NULL; a member is
    # that pointer itself. The next call may take the string away.
    DRIVER_STRING = auto()
    DRIVER_ARRAY = auto()  # Receives a pointer to `Rule.length` elements that the library owns.


class Lifetime(StrEnum):
    """How long the library may call a callback."""

    CALL = auto()  # Until the call returns.
    ONCE = auto()  # Once, later; but at every launch if a graph captures the call.
    REGISTERED = auto()  # Until it is unregistered or its owner is destroyed.


@dataclass(frozen=True)
class Count:
    """The parameter or member that gives a length."""

    name: str
    position: int  # among the function's `params`, or the struct's `members`
    type: "Type"  # of the number, and so what an indirect one points at


@dataclass(frozen=True)
class Length:
    """A number of elements: a constant, or a sibling (an argument, or a member of the struct).

    An `indirect` sibling points at the number. If that sibling is INOUT it receives how many
    were filled; and if the array is also OPTIONAL the call is count-then-fill: with NULL for the
    array it stores how many there are. `less` is subtracted from the sibling's value.
    `in_bytes` says that the sibling counts the bytes of the elements.
    """

    constant: int | None = None
    sibling: str | None = None
    indirect: bool = False
    less: int = 0
    in_bytes: bool = False
    count: Count | None = field(default=None, compare=False)  # The `sibling`, looked up.


@dataclass(frozen=True)
class Stamp:
    """The `member` by which the library knows a struct's layout, and the `constant` it takes."""

    member: str
    constant: str


@dataclass(frozen=True)
class Variant:
    """What one enumerator selects: one value of a type, or an array of them.

    `type` is a name in the spec, a C scalar type, "void *" (an address) or "char *" (a string);
    an array of "char" is text. Zero a value before the library fills it: some are written narrow.
    An option's value sits in the pointer-sized slot itself, and its array is pointed at from
    there; only options have a `direction` of their own.
    """

    enumerator: str
    type: str
    array: bool = False
    direction: Direction = Direction.IN


@dataclass(frozen=True)
class Rule:
    """The meaning of one pointer, handle or callback, as a parameter or as a struct member.

    `length` is None where it does not apply or is unknown. For an ATTRIBUTE it is the size in
    bytes, if an argument gives that; `sizes` names the array of such sizes for ATTRIBUTES.
    `kept` says that the library may go on using the memory after the call has returned.
    BYTES that are `code` hold an IMAGE, which the library reads to its own end despite `length`.
    An ARRAY with a `quotient` of two siblings has that many elements, rounded up, and no `length`.
    A ONE with a `length` is a struct with a text inside, of which that is the size.
    """

    shape: Shape
    direction: Direction = Direction.IN
    null: Null = Null.UNCHECKED
    length: Length | None = None
    kept: bool = False
    code: bool = False
    lifetime: Lifetime | None = None
    selector: str | None = None
    sizes: str | None = None
    quotient: tuple[str, ...] = ()
    variants: tuple[Variant, ...] = ()

    # The size of an output, which bindings find by themselves.
    # This function gives it, from the same arguments with a pointer to the size in this one's
    # place. The size may be zero. Zero a TEXT first: some releases count its NUL and write none.
    # Leave room for one byte even then: others write a NUL into a log of size zero.
    sized_by: str | None = None
    # This many elements are enough. If the library reads `length`, pass it this number.
    room: int | None = None
    # Count-then-fill: the code for a `length` that is too small, which then receives the one that
    # is needed, and on success the number filled. The first call has `room` if there is one; else
    # it has NULL and zero, and may also succeed with the count. The count can rise between calls.
    too_small: str | None = None
    grows: bool = False  # Some releases write a larger struct, so leave room for twice the size.

    # Of a ONE that is a struct.
    stamp: Stamp | None = None  # The library reads this member, even of an output.
    inputs: tuple[str, ...] = ()  # Of an INOUT: the only members for which a caller has values.

    # Of a HANDLE, or a ONE that is a handle.
    destroys: bool = False  # The call ends the object's life.
    # After a failure this function gives, for the handle, a TEXT that says why. An output may have
    # received a handle despite the failure; that one has a log too, and must be destroyed.
    log: str | None = None

    explains: bool = False  # Of a DRIVER_STRING: it is no result, but says why the call failed.

    @property
    def optional(self) -> bool:
        return self.null is Null.OPTIONAL

    @property
    def reads(self) -> bool:
        return self.direction is not Direction.OUT

    @property
    def leads_on(self) -> bool:
        """Whether the library follows the pointers at the other end, if only to write there."""
        return self.reads or self.shape is Shape.ATTRIBUTES

    @property
    def writes(self) -> bool:
        return self.direction is not Direction.IN


@dataclass(frozen=True)
class Traits:
    """What holds for an entry point as a whole."""

    never_blocks: bool = False  # It never waits, and runs no callback but a logger.
    query: bool = False  # "Not ready" is an answer, not a failure.
    reads_only: bool = False  # It is known to change nothing on a device.
    asks_for_version: str = ""  # The parameter with a release, which the library may be below.


@dataclass(frozen=True)
class Check:
    """`pointer` must not be NULL `when` a condition holds, or the call returns `code`.

    These are C expressions over the parameters, safe to evaluate once the `guards` hold. With a
    `count`, they are said of each element `i` below it. `given` lists the assignments (C lvalue,
    C value) that bring the check into force, for arguments that have no NULL in them.
    """

    pointer: str
    when: str | None
    code: str
    given: tuple[tuple[str, str], ...] = ()
    guards: tuple[str, ...] = ()
    count: str | None = None
    fatal: bool = False  # Some release crashes on this NULL, so it must reach none.
