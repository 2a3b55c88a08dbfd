"""What `generate` and `wrap` share: lists of names, the prefix, and writing the pair."""

import re
import shlex
from argparse import Namespace
from collections.abc import Collection, Iterable
from pathlib import Path

from cuload_gen import ctext, project
from cuload_gen.cli.answer import unknown
from cuload_gen.errors import InputError
from cuload_gen.files import read_code, write_all
from cuload_gen.model import Api


def check_prefix(prefix: str | None) -> None:
    if prefix is not None and not re.fullmatch(r"[A-Za-z_]\w*", prefix, re.ASCII):
        raise InputError(f"--prefix {prefix!r} cannot begin a C identifier; try mylib_")


def listed(paths: list[Path], known: Collection[str]) -> set[str]:
    """Names apart by spaces, commas or lines. `#` starts a comment."""
    names = set()
    for path in paths:
        for number, line in enumerate(read_code(path).split("\n"), 1):
            for name in re.findall(r"[^\s,;]+", line.partition("#")[0]):
                if name not in known:
                    raise InputError(f"{path}:{number}: {unknown(name, 'name of this API', known)}")
                names.add(name)
    return names


def nothing_named(options: Namespace) -> InputError:
    paths = ", ".join(map(str, options.only + options.used_by))
    return InputError(f"{paths}: no entry point is named there")


def write(
    api: Api, files: dict[str, str], symbols: Iterable[str], words: list[str], options: Namespace
) -> None:
    """`symbols` get the prefix. The banner has `words`, then the options that cut and rename."""
    texts = {name: text.removeprefix(ctext.BANNER) for name, text in files.items()}
    if options.prefix:
        header = f"{api.library.stem}.h"
        texts[header] = renames(api, symbols, options.prefix) + texts[header]
    words = [*words, *(word for path in options.only for word in ("--only", portable(path)))]
    words += ["--used-by", *map(portable, options.used_by)] if options.used_by else []
    words += ["--prefix", options.prefix] if options.prefix else []
    words += ["--compat"] if getattr(options, "compat", False) else []
    write_all(options.output, {name: banner(words) + text for name, text in texts.items()})


def renames(api: Api, symbols: Iterable[str], prefix: str) -> str:
    """The pragma expands macros, and the vendor's header may have made one of a symbol's name."""
    macros = {name for name, views in api.names.items() if any(b.macro for b in views.values())}
    pragmas = ctext.conditional(
        (
            f"!defined({name})" if name in macros else "",
            f"#pragma redefine_extname {name} {prefix}{name}",
        )
        for name in [*ctext.own_functions(api.library), *symbols]
    )
    return ctext.stitch(api.library, project.RUNTIME / "prefix.h", {"renames.inc": pragmas}) + "\n"


def banner(words: list[str]) -> str:
    # Nothing in a file's name may end the comment, nest one or make a trigraph.
    text = shlex.join(words).encode("unicode_escape").decode()
    text = text.replace("*", r"\x2a").replace("?", r"\x3f")
    return ctext.BANNER.replace(". Do not", f" with {text}. Do not") if words else ctext.BANNER


def portable(path: Path) -> str:
    """The output is the same wherever the user's project lies."""
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return path.name if path.is_absolute() else path.as_posix()
