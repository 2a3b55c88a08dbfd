"""Makes small shared libraries, and says what real ones export."""

from support import run


def exports(library):
    """The functions of a shared library."""
    lines = map(str.split, run("nm", "-D", "--defined-only", library).stdout.splitlines())
    return {name.partition("@")[0] for _, kind, name in lines if kind in "TW"}


def shared_library(path, source, *flags):
    """Compiles `source` into a library whose soname is the name of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    link = ["-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-o", path]
    run("cc", "-xc", "-", "-xnone", *flags, *link, input=source)
    return path
