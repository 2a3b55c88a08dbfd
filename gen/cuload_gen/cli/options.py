"""The commands and their options."""

import argparse
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from cuload_gen import project
from cuload_gen.cli import diff, generate, needs, show, wrap

Adder = Callable[..., object]  # add_argument of one command


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="cuload-gen",
        description="Writes cuload's loaders, and answers questions about the CUDA driver API.",
        epilog="Exit status: 0 for an answer, 1 if --max is exceeded, 2 for any other failure.",
    )
    top.add_argument("--version", action="version", version=f"cuload-gen {project.VERSION}")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: ModuleType) -> Adder:
        each = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        each.set_defaults(run=module.run)
        each.add_argument("--json", action="store_true", help="print the answer as JSON")
        return each.add_argument

    add_needs(command("needs", needs))

    add = command("generate", generate)
    add_library(add, project.DRIVER)
    add_writing(add)
    add("--compat", action="store_true", help="also write stand-ins such as cuda.h")

    add_wrap(command("wrap", wrap))

    add = command("show", show)
    add_library(add, None)
    add("name", metavar="NAME", help="a plain name or a symbol, such as cuCtxCreate")

    add = command("diff", diff)
    add_library(add, project.DRIVER)
    add("old", metavar="OLD", help="a CUDA release, such as 12.4")
    add("new", metavar="NEW", help="a later one")
    return top


def add_library(add: Adder, default: str | None) -> None:
    add("--library", choices=project.READY, default=default, help="which of the ready libraries")


def add_needs(add: Adder) -> None:
    add("paths", nargs="+", type=Path, metavar="PATH", help="a source, ELF file, archive or folder")
    add(
        "--max",
        metavar="VERSION",
        help="fail if it needs, or may need, more than this CUDA version",
    )
    add("--cuda-major", type=int, metavar="N", help="as if compiled with -DCULOAD_CUDA_MAJOR=N")
    add("--per-thread", action="store_true", help="as if compiled in per-thread stream mode")
    add(
        "--optional",
        action="append",
        default=[],
        metavar="NAME",
        help="an entry point that the program can do without, or a file that hides only such "
        "calls; may be repeated",
    )


def add_wrap(add: Adder) -> None:
    recipes = ", ".join(project.RECIPES)
    add("descriptor", nargs="?", metavar="RECIPE|FILE", help=f"{recipes}, or a descriptor")
    add("--name", help="the NAME of cuload_NAME.h and cuload_NAME.c")
    for flag, name, kind, metavar, words in [
        ("--header", "header", str, "FILE", "a header, such as zlib.h"),
        ("--library", "library", str, "FILE", "the name of a file to load, such as libz.so.1"),
        ("-I", "include", Path, "DIR", "a folder of headers"),
        ("-D", "define", str, "MACRO", "a macro that the headers need, as NAME or NAME=VALUE"),
    ]:
        text = f"{words}; may be repeated"
        add(flag, dest=name, type=kind, metavar=metavar, action="append", default=[], help=text)
    add_writing(add)


def add_writing(add: Adder) -> None:
    add("-o", "--output", required=True, type=Path, metavar="DIR", help="the folder to write to")
    add(
        "--only",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="keep the entry points, types and constants that this file lists",
    )
    add(
        "--used-by",
        action="extend",
        nargs="+",
        default=[],
        type=Path,
        metavar="PATH",
        help="keep what these sources, ELF files, archives or folders use",
    )
    add("--prefix", help="put this before every symbol; callers' source stays as it is")
