"""The uses of C's types: any declarator, and how to spell it."""

from dataclasses import dataclass, replace
from enum import StrEnum, auto

from cuload_gen.meaning import Rule


class Kind(StrEnum):
    VOID = auto()
    INTEGER = auto()
    FLOAT = auto()
    ENUM = auto()
    DEVICE_POINTER = auto()
    HANDLE = auto()
    CALLBACK = auto()
    RECORD = auto()
    POINTER = auto()
    ARRAY = auto()
    FUNCTION = auto()
    OPAQUE = auto()  # known only by its name, from the header of a wrapped library


@dataclass(frozen=True)
class Base:
    """What a type's name comes to once every alias is followed, on a 64-bit platform."""

    name: str  # of a builtin, or of an Enum, Handle, Callback or Record in `Api.types`
    kind: Kind
    size: int
    signed: bool = False


POINTER_SIZE = 8
ENUM_SIZE = 4
BUILTINS = {
    base.name: base
    for base in (
        Base("void", Kind.VOID, 0),
        Base("char", Kind.INTEGER, 1, signed=True),
        Base("unsigned char", Kind.INTEGER, 1),
        Base("short", Kind.INTEGER, 2, signed=True),
        Base("unsigned short", Kind.INTEGER, 2),
        Base("int", Kind.INTEGER, 4, signed=True),
        Base("unsigned int", Kind.INTEGER, 4),
        Base("long", Kind.INTEGER, 8, signed=True),  # these two have 4 bytes on Windows
        Base("unsigned long", Kind.INTEGER, 8),
        Base("long long", Kind.INTEGER, 8, signed=True),
        Base("unsigned long long", Kind.INTEGER, 8),
        Base("int32_t", Kind.INTEGER, 4, signed=True),
        Base("uint32_t", Kind.INTEGER, 4),
        Base("uint64_t", Kind.INTEGER, 8),
        Base("size_t", Kind.INTEGER, 8),
        Base("float", Kind.FLOAT, 4, signed=True),
        Base("double", Kind.FLOAT, 8, signed=True),
    )
}
# The base of an alias of `void *`, such as EGLImageKHR.
ADDRESS = Base("void *", Kind.POINTER, POINTER_SIZE)


@dataclass(frozen=True)
class Type:
    """A use of a type: `const name **x[dims]`. `const` is said of what `name` names.

    Where C has no name to put there, as for a pointer to a function, `of` stands in its place.
    """

    name: str
    base: Base
    const: bool = False
    pointers: int = 0
    dims: tuple[int, ...] = ()
    volatile: bool = False
    qualifiers: tuple[str, ...] = ()  # those after each `*`; empty if no `*` has any
    of: "Signature | Row | None" = None

    @property
    def kind(self) -> Kind:
        if self.dims:
            return Kind.ARRAY
        if self.base.kind is Kind.FUNCTION and self.pointers == 1:
            return Kind.CALLBACK
        return Kind.POINTER if self.pointers else self.base.kind

    @property
    def size(self) -> int:
        if self.dims:
            return self.dims[0] * self.element.size
        return POINTER_SIZE if self.pointers else self.base.size

    @property
    def element(self) -> "Type":
        """Of an ARRAY."""
        return replace(self, dims=self.dims[1:])

    @property
    def pointee(self) -> "Type":
        """Of a POINTER."""
        if self.pointers:
            return replace(self, pointers=self.pointers - 1, qualifiers=self.qualifiers[:-1])
        return Type("void", BUILTINS["void"])

    def declare(self, name: str = "") -> str:
        """The C declaration of `name`, or with no name the type as a cast spells it."""
        qualifiers = self.qualifiers or [""] * self.pointers
        stars = "".join(f"*{words} " if words else "*" for words in qualifiers)
        declarator = (stars + name).rstrip() + "".join(f"[{dim}]" for dim in self.dims)
        if self.of:
            return self.of.declare(declarator, pointed_at=self.pointers > 0)
        words = ["const" if self.const else "", "volatile" if self.volatile else "", self.name]
        return " ".join(filter(None, [*words, declarator]))

    @property
    def named(self) -> list[str]:
        """The names of the types that it is made of."""
        match self.of:
            case Signature(result, params):
                return [*result.named, *(name for param in params for name in param.type.named)]
            case Row(element):
                return element.named
        return [self.name]


@dataclass(frozen=True)
class Param:
    name: str
    type: Type
    rule: Rule | None = None


class Prototype:
    params: tuple[Param, ...]

    @property
    def c_params(self) -> str:
        return ", ".join(p.type.declare(p.name) for p in self.params) or "void"

    @property
    def c_types(self) -> str:
        return ", ".join(p.type.declare() for p in self.params) or "void"

    @property
    def c_args(self) -> str:
        return ", ".join(p.name for p in self.params)


@dataclass(frozen=True)
class Signature(Prototype):
    """The type of a function."""

    result: Type
    params: tuple[Param, ...]
    variadic: bool = False
    attributes: str = ""  # such as a calling convention, as C spells it

    def declare(self, declarator: str, pointed_at: bool = False) -> str:
        params = f"{self.c_params}, ..." if self.variadic else self.c_params
        if pointed_at:
            return self.result.declare(f"({f'{self.attributes} {declarator}'.strip()})({params})")
        return f"{self.attributes} {self.result.declare(f'{declarator}({params})')}".strip()


@dataclass(frozen=True)
class Row:
    """An array that `Type.dims` cannot say: one that is pointed at, or has no fixed length."""

    element: Type
    length: str  # as C spells it, and perhaps empty

    def declare(self, declarator: str, pointed_at: bool = False) -> str:
        inner = f"({declarator})" if pointed_at else declarator
        return self.element.declare(f"{inner}[{self.length}]")
