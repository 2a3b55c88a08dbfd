"""What libclang's Python binding lacks for reading other people's headers."""

from contextlib import suppress
from ctypes import c_char_p, c_void_p, cast
from functools import cache

from clang import cindex

KINDS = 1000  # more than libclang has, of types or of cursors


@cache
def complete() -> None:
    """Patches the binding, which raises for a kind that it has no name for and for Latin-1 text.

    Also declares the one function of libclang that `printed` needs.
    """
    for kinds in (cindex.TypeKind, cindex.CursorKind):
        for number in range(KINDS):
            with suppress(ValueError):  # It has this one.
                kinds(number)

    def value(string: c_char_p) -> str | None:
        raw = cast(string, c_char_p).value
        return None if raw is None else raw.decode(errors="replace")

    cindex.c_interop_string.value = property(value)
    string = cindex._CXString
    printer = (
        "clang_getCursorPrettyPrinted",
        [cindex.Cursor, c_void_p],
        string,
        string.from_result,
    )
    cindex.register_function(cindex.conf.lib, printer, False)


def printed(cursor: cindex.Cursor) -> str:
    """The declaration as Clang prints it: the only way to see attributes that macros gave."""
    return str(cindex.conf.lib.clang_getCursorPrettyPrinted(cursor, None)).partition("{")[0]
