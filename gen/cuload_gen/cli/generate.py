"""Write cuload.h and cuload.c: whole, cut down to what a program uses, or renamed."""

import re
import shlex
from argparse import Namespace
from itertools import product
from pathlib import Path

from cuload_gen import ctext, project
from cuload_gen.cli import program
from cuload_gen.cli.answer import Answer, counted, few, unknown
from cuload_gen.cli.cut import cut, names_for
from cuload_gen.cli.findings import Role
from cuload_gen.cli.modes import EVERY_SYMBOL, Mode
from cuload_gen.cli.scan import vocabulary
from cuload_gen.emit import compat, header, loader
from cuload_gen.errors import InputError
from cuload_gen.files import read_code, write_all
from cuload_gen.model import Api


def run(api: Api, options: Namespace) -> Answer:
    if options.prefix is not None and not re.fullmatch(r"[A-Za-z_]\w*", options.prefix, re.ASCII):
        raise InputError(f"--prefix {options.prefix!r} cannot begin a C identifier; try mylib_")
    whole, notes = len(api.functions), list[str]()
    if options.only or options.used_by:
        api, notes = cut_to(api, options.only, options.used_by)
    files = header.emit(api) | loader.emit(api) | (compat.emit(api) if options.compat else {})
    files = {name: text.removeprefix(ctext.BANNER) for name, text in files.items()}
    if options.prefix:
        files["cuload.h"] = renames(api, options.prefix) + files["cuload.h"]
    write_all(options.output, {name: banner(options) + text for name, text in files.items()})

    written = ", ".join(dict.fromkeys(re.sub("/.*", "/", name) for name in files))
    kept = counted(len(api.functions), "symbol")
    return Answer(
        {"files": list(files), "symbols": list(api.functions), "notes": notes},
        [
            f"Wrote {written} in {options.output}: {kept} of {whole}.",
            *map("Note: {}".format, notes),
        ],
    )


def cut_to(api: Api, lists: list[Path], paths: list[Path]) -> tuple[Api, list[str]]:
    """With the notes on how that went."""
    listed = {name for path in lists for name in read_list(api, path)}
    # The pair must serve whatever flags the sources are compiled with.
    ways = product([0], [0, *api.majors], (False, True), (False, True))
    used = program.read(api, paths, frozenset(Mode(*way) for way in ways))
    if doubts := [
        f"kept everything, since {sentence}; {obstacle.remedy}"
        for (obstacle, _), sentence in used.obstacles.items()
        if obstacle.hides_linked_calls
    ]:
        return api, few(doubts)
    symbols = {use.name for use in used.uses if use.role is Role.CALL and not use.modes}
    symbols |= listed & api.functions.keys() - api.names.keys()
    if not used.words.isdisjoint(EVERY_SYMBOL):
        symbols |= used.words & api.functions.keys()
    names = listed | used.words | names_for(api, symbols)
    if not symbols and not names & {*api.names, *api.functions, *ctext.own_functions(api.library)}:
        raise InputError(f"{', '.join(map(str, lists + paths))}: no entry point is named there")
    return cut(api, names, symbols), used.notes


def read_list(api: Api, path: Path) -> list[str]:
    """Names apart by spaces, commas or lines. `#` starts a comment."""
    known = vocabulary(api)
    names = []
    for number, line in enumerate(read_code(path).split("\n"), 1):
        for name in re.findall(r"[^\s,;]+", line.partition("#")[0]):
            if name not in known:
                raise InputError(
                    f"{path}:{number}: {unknown(name, 'name of the driver API', known)}"
                )
            names.append(name)
    return names


def renames(api: Api, prefix: str) -> str:
    """The pragma expands macros, and NVIDIA's cuda.h may have made one of a symbol's name."""
    macros = {name for name, views in api.names.items() if any(b.macro for b in views.values())}
    pragmas = ctext.conditional(
        (f"!defined({name})" * (name in macros), f"#pragma redefine_extname {name} {prefix}{name}")
        for name in [*ctext.own_functions(api.library), *api.functions]
    )
    return ctext.stitch(api.library, project.RUNTIME / "prefix.h", {"renames.inc": pragmas}) + "\n"


def banner(options: Namespace) -> str:
    words = [word for path in options.only for word in ("--only", portable(path))]
    words += ["--used-by", *map(portable, options.used_by)] if options.used_by else []
    words += ["--prefix", options.prefix] if options.prefix else []
    words += ["--compat"] if options.compat else []
    # Nothing in a file's name may end the comment, nest one or make a trigraph.
    text = shlex.join(words).encode("unicode_escape").decode()
    text = text.replace("*", r"\x2a").replace("?", r"\x3f")
    return ctext.BANNER.replace(". Do not", f" with {text}. Do not") if words else ctext.BANNER


def portable(path: Path) -> str:
    """The output is the same wherever the user's project lies."""
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return path.name if path.is_absolute() else path.as_posix()
