"""The headers' macros that would rewrite the loader's own code, such as `#define status 0`."""

import re
from collections.abc import Iterable

from cuload_gen import project
from cuload_gen.files import read_text
from cuload_gen.library import Library
from cuload_gen.wrap.functions import words_in

# The C library may provide these as macros only, so the loader cannot do without them.
NEEDED = re.compile(r"assert|bool|errno|offsetof|stderr|va_\w+")


def clashes(library: Library, macros: Iterable[str]) -> tuple[str, ...]:
    """The runtime's variables, members and attributes all begin with a small letter."""
    runtime = words_in("\n".join(map(read_text, project.RUNTIME.glob("*.[ch]"))))
    status = library.status
    described = words_in(" ".join([status.type, *status.codes.values(), *library.results.values()]))
    shared = runtime.intersection(macros) - described
    return tuple(
        name for name in sorted(shared) if name[0].islower() and not NEEDED.fullmatch(name)
    )
