"""What calls do to objects and memory, as spec/effects.toml says, for bindings that keep track."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto


class Role(StrEnum):
    """What a function does. "Its subject" is its first parameter that is a handle or an address."""

    CREATE = auto()  # Returns a new object, which may use the arguments for as long as it lives.
    CREATE_IN_CONTEXT = auto()  # The same, and the object ends with the current context.
    GET_IN_CONTEXT = auto()  # Returns the form that its subject has in the current context.
    DESTROY = auto()  # Ends its subject.
    LOAD_MODULE = auto()  # CREATE_IN_CONTEXT, of code in an image or a file.
    LOAD_LIBRARY = auto()  # CREATE, likewise.
    FIND_KERNEL = auto()  # Returns the kernel of that name in its subject.

    ALLOCATE_ON_STREAM = auto()  # CREATE, unless it is captured: the graph then owns the memory.
    FREE_ON_STREAM = auto()  # DESTROY, unless it is captured.
    ALLOCATE_PINNED = auto()  # Returns host memory of as many bytes as it is next told.
    REGISTER_PINNED = auto()  # Pins its buffer until FREE_PINNED.
    FREE_PINNED = auto()
    OPEN_SHARED = auto()  # CREATE_IN_CONTEXT, or one more reference if that address is open.
    CLOSE_SHARED = auto()  # Drops one. The last ends its subject.
    GET_MAPPED = auto()  # What it returns lasts while its subject is mapped.
    UNMAP = auto()
    ENCODE_MAP = auto()  # Returns a tensor map, through which kernels use the memory.
    READDRESS_MAP = auto()  # Gives a tensor map other memory of the same shape.

    CREATE_CONTEXT = auto()
    ATTACH_CONTEXT = auto()  # Adds a reference to the context that it returns.
    DETACH_CONTEXT = auto()  # Drops one. The last ends a context, unless that is a primary one.
    DESTROY_CONTEXT = auto()
    RETAIN_PRIMARY = auto()
    RESET_PRIMARY = auto()  # Ends all that is in the device's primary context.
    RELEASE_PRIMARY = auto()  # The same, if it drops the last reference.
    CREATE_GREEN = auto()  # CREATE, with a reference to the device's primary context.
    DESTROY_GREEN = auto()  # DESTROY and RELEASE_PRIMARY.

    ENQUEUE = auto()  # The device uses its arguments later: on its stream, or in a captured graph.
    ENQUEUE_DEFAULT = auto()  # On the default stream. It is done with host memory on return.
    ENQUEUE_ON_MANY = auto()  # On several streams.
    COPY_TO_HOST = auto()  # On the default stream. It is done with all memory on return.
    AWAIT_STREAM = auto()  # Success says that all earlier work of its stream is done.
    AWAIT_CONTEXT = auto()
    AWAIT_EVENT = auto()
    RECORD_EVENT = auto()  # Its subject then stands for all earlier work of its stream.
    WAIT_ON_STREAM = auto()  # Later work of its stream waits for an event.

    BEGIN_CAPTURE = auto()
    GET_CAPTURE = auto()
    END_CAPTURE = auto()
    ADD_NODE = auto()  # The node that it returns uses the arguments at every launch.
    SET_NODE = auto()  # Its subject uses these arguments in place of those before.
    GET_NODE = auto()  # Returns what its subject was given.
    DESTROY_NODE = auto()
    REORDER_GRAPH = auto()  # May change which nodes UPDATE_EXEC pairs, as `removes_edges` do.
    CLONE_GRAPH = auto()
    INSTANTIATE = auto()
    SET_EXEC_NODE = auto()  # SET_NODE, in an executable graph alone.
    UPDATE_EXEC = auto()  # An executable graph uses what another graph does.
    LAUNCH_GRAPH = auto()


class Thing(StrEnum):
    """What a type stands for, where a role concerns more than one object."""

    DEVICE = auto()
    STREAM = auto()
    CODE = auto()  # Holds kernels, which end with it.
    KERNEL = auto()
    GRAPH = auto()
    NODE = auto()
    EXECUTABLE = auto()


@dataclass(frozen=True)
class Extent:
    """How much memory is touched behind one pointer of a function or a struct.

    Each text is a parameter, or the path of a member from that struct, such as "extent.width".
    An empty one is absent. The row has `width` elements (one if absent), each of `unit` bytes times
    the value of `element`. The rest are as in bindings/common/extent.h. If `pointer` is an array of
    pointers, `width` is an array beside it.
    """

    pointer: str
    writes: bool = False
    unmeasured: bool = False  # The arguments do not tell how much is touched.
    when: tuple[tuple[str, str], ...] = ()  # It applies if each of these has that enumerator.
    unit: int = 1
    element: str = ""
    width: str = ""
    height: str = ""
    depth: str = ""
    x: str = ""
    y: str = ""
    z: str = ""
    pitch: str = ""
    rows: str = ""


# The fields of an Extent that name a number.
SIZES = ("element", "width", "height", "depth", "x", "y", "z", "pitch", "rows")


@dataclass(frozen=True)
class Bound:
    """An unsigned member of 4 bytes, by which the library goes through an array in the struct."""

    path: str
    offset: int
    most: int


@dataclass(frozen=True)
class Effects:
    """Functions go by `Function.name`, except in `extents`."""

    roles: Mapping[str, Role] = field(default_factory=dict)
    # The type of the parameter whose end also ends the handles that the function returns.
    owners: Mapping[str, str] = field(default_factory=dict)
    # By symbol, or by the name of a struct. A struct's do not repeat those of the structs in it.
    extents: Mapping[str, tuple[Extent, ...]] = field(default_factory=dict)
    # Functions that return handles with the same owner as their subject.
    siblings: frozenset[str] = frozenset()
    # Functions of FREE_PINNED that leave the memory itself.
    unpins: frozenset[str] = frozenset()
    # Functions that programs call in their inner loops, so a binding may spend code on them.
    frequent: frozenset[str] = frozenset()
    # Functions after which the device may wait for something that only the program will do.
    waits_for_host: frozenset[str] = frozenset()
    # The types of handle that a graph goes on using.
    used_by_graphs: frozenset[str] = frozenset()
    # The types of parameter that give a call its stream.
    streams: frozenset[str] = frozenset()
    # The types of handle that only one thread may use at a time, with all that they own.
    unlocked: frozenset[str] = frozenset()
    # Enumerators with which a function that never blocks is slow all the same.
    slow: frozenset[str] = frozenset()
    # The flag with which a function only reads the buffer that it would otherwise write.
    read_only_flags: Mapping[str, str] = field(default_factory=dict)
    # By the name of a type.
    things: Mapping[str, Thing] = field(default_factory=dict)
    # Functions that make a context current on the calling thread, besides those that create one.
    makes_current: frozenset[str] = frozenset()
    # Functions that take edges out of a graph. Their first array has the nodes where those begin.
    removes_edges: frozenset[str] = frozenset()
    # The function that destroys what a function has made. Its parameters are that object, or else
    # one of the maker's, by type.
    undone_by: Mapping[str, str] = field(default_factory=dict)
    # By "STRUCT.MEMBER": the member beside it whose status says whether the library has set it.
    statuses: Mapping[str, str] = field(default_factory=dict)
    # By struct, with those of the structs in it. The file has "STRUCT.COUNT" = "ARRAY".
    bounds: Mapping[str, tuple[Bound, ...]] = field(default_factory=dict)
    # As FUNCTION_PARAMETER: the strings that are the text of a source file.
    sources: frozenset[str] = frozenset()
    # As FUNCTION_PARAMETER: the names of files that may hold PTX.
    code_files: frozenset[str] = frozenset()
    # Structs that end in a 4-byte count and then that many bytes, of which they declare only 4.
    tails: frozenset[str] = frozenset()
    # The library counts calls of these. The close that matches the first open ends every handle.
    opens: frozenset[str] = frozenset()
    closes: frozenset[str] = frozenset()
    # As FUNCTION_PARAMETER: the callbacks that cancel a call by returning 1, and must keep to that.
    cancelling: frozenset[str] = frozenset()
    # Functions that change the locale of the process, or of their thread, in some releases.
    sets_locale: frozenset[str] = frozenset()
    # The codes, if any, which say that this device or system does not have what was asked for.
    unsupported: frozenset[str] = frozenset()
