"""Runs emitters for the Makefile: python -m cuload_gen.build FOLDER [LIBRARY:]EMITTER..."""

import sys
from functools import cache
from importlib import import_module
from pathlib import Path

from cuload_gen import project
from cuload_gen.errors import InputError
from cuload_gen.files import write_all


def main(folder: str, *emitters: str) -> None:
    """An emitter is a module of cuload_gen.emit or, with a dot in its name, any module."""
    load = cache(project.load)
    files: dict[str, str] = {}
    for word in emitters:
        library, _, name = word.rpartition(":")
        module = import_module(name if "." in name else f"cuload_gen.emit.{name}")
        files |= module.emit(load(library or project.DRIVER))
    write_all(Path(folder), files)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except InputError as error:
        sys.exit(str(error))
