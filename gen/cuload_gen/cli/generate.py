"""Write a ready pair: whole, cut down to what a program uses, or renamed."""

import re
from argparse import Namespace
from dataclasses import replace

from cuload_gen import ctext, project
from cuload_gen.cli import mentions, writing
from cuload_gen.cli.answer import Answer, counted, few
from cuload_gen.cli.cut import cut, names_for
from cuload_gen.cli.findings import Obstacle
from cuload_gen.cli.program import Program
from cuload_gen.emit import compat, header, loader
from cuload_gen.model import Api

# What hides no call that is linked to the pair.
HARMLESS = (Obstacle.OWN_LOADER, Obstacle.RUNTIME, Obstacle.LIBRARY_HEADER)
# The driver's pair keeps this only for a program that names it, which `needs` then cannot judge.
LOOK_UP = "cuload_symbol"


def run(options: Namespace) -> Answer:
    writing.check_prefix(options.prefix)
    api = project.load(options.library)
    is_driver = options.library == project.DRIVER
    whole, notes, looks_up = len(api.functions), list[str](), True
    if options.only or options.used_by:
        api, notes, looks_up = cut_down(api, options, is_driver)
    files = header.emit(api) | loader.emit(api, with_look_up=looks_up or not is_driver)
    files |= compat.emit(api) if options.compat else {}
    symbols = [name for f in api.functions.values() for name in (f.symbol, *f.synonyms)]
    symbols += [f"__imp_{name}" for name in api.functions if api.library.ready.imported]
    writing.write(api, files, symbols, [] if is_driver else ["--library", options.library], options)

    written = ", ".join(dict.fromkeys(re.sub("/.*", "/", name) for name in files))
    kept = counted(len(api.functions), "symbol")
    return Answer(
        {"files": list(files), "symbols": list(api.functions), "notes": notes},
        [
            f"Wrote {written} in {options.output}: {kept} of {whole}.",
            *map("Note: {}".format, notes),
        ],
    )


def cut_down(api: Api, options: Namespace, is_driver: bool) -> tuple[Api, list[str], bool]:
    """With the notes on how that went, and whether the program may call LOOK_UP."""
    synonyms = {name: [f.symbol] for f in api.functions.values() for name in f.synonyms}
    known = {*vocabulary(api), *synonyms}
    listed = writing.listed(options.only, known)
    program = Program(options.used_by)
    words = listed | mentions.in_sources(program)
    imports = mentions.in_binaries(program, {*api.functions, *synonyms, LOOK_UP})
    if doubts := [
        f"kept everything, since {sentence}; {obstacle.remedy}"
        for (obstacle, _), sentence in program.findings.obstacles.items()
        if obstacle not in HARMLESS
    ]:
        return api, few(doubts), True

    names = mentions.reached(words, known, synonyms)
    symbols = mentions.reached(imports | (listed - api.names.keys()), api.functions, synonyms)
    # A plain name is also the oldest symbol, which a program of the driver's must ask for.
    if not is_driver or words & {"CULOAD_EVERY_SYMBOL", "__CUDA_API_VERSION_INTERNAL"}:
        symbols |= names & api.functions.keys()
    if not symbols and not names & {*api.names, *api.functions, *ctext.own_functions(api.library)}:
        raise writing.nothing_named(options)
    less = cut(api, names | names_for(api, symbols), symbols)
    if not is_driver:  # Their headers' macros paste together the names of types and constants.
        less = replace(api, functions=less.functions, names=less.names)
    return less, program.findings.notes, LOOK_UP in names | imports


def vocabulary(api: Api) -> set[str]:
    """Every name that the API's header declares."""
    names = {*api.names, *api.functions, *api.types, *api.enumerators, *api.constants}
    names |= {function.pointer_type for function in api.functions.values()}
    names |= {getattr(each, "tag", "") for each in api.types.values()} - {""}
    return names | {*api.pointer_aliases, *ctext.own_functions(api.library)}
