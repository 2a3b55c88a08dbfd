"""Runs emitters for the Makefile: python -m cuload_gen.build FOLDER EMITTER..."""

import sys
from importlib import import_module
from pathlib import Path

from cuload_gen import project
from cuload_gen.errors import InputError
from cuload_gen.files import write_all


def main(folder: str, *emitters: str) -> None:
    """An emitter is a module of cuload_gen.emit or, with a dot in its name, any module."""
    api = project.load()
    files: dict[str, str] = {}
    for name in emitters:
        files |= import_module(name if "." in name else f"cuload_gen.emit.{name}").emit(api)
    write_all(Path(folder), files)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except InputError as error:
        sys.exit(str(error))
