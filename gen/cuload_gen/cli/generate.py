"""Write a ready pair: whole, cut down to what a program uses, or renamed."""

import re
from argparse import Namespace
from dataclasses import replace
from itertools import product

from cuload_gen import ctext, project
from cuload_gen.cli import mentions, program, writing
from cuload_gen.cli.answer import Answer, counted, few
from cuload_gen.cli.cut import cut, names_for
from cuload_gen.cli.findings import Role
from cuload_gen.cli.modes import EVERY_SYMBOL, Mode
from cuload_gen.cli.scan import vocabulary
from cuload_gen.emit import compat, header, loader
from cuload_gen.model import Api


def run(options: Namespace) -> Answer:
    writing.check_prefix(options.prefix)
    api = project.load(options.library)
    is_driver = options.library == project.DRIVER
    whole, notes = len(api.functions), list[str]()
    if (options.only or options.used_by) and is_driver:
        api, notes = cut_driver(api, options)
    elif options.only or options.used_by:
        api = cut_by_words(api, options)
    files = header.emit(api) | loader.emit(api) | (compat.emit(api) if options.compat else {})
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


def cut_driver(api: Api, options: Namespace) -> tuple[Api, list[str]]:
    """With the notes on how that went."""
    listed = writing.listed(options.only, vocabulary(api), "name of the driver API")
    # The pair must serve whatever flags the sources are compiled with.
    ways = product([0], [0, *api.majors], (False, True), (False, True))
    used = program.read(api, options.used_by, frozenset(Mode(*way) for way in ways))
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
    if not symbols and not names & callable_names(api):
        raise writing.nothing_named(options)
    return cut(api, names, symbols), used.notes


def cut_by_words(api: Api, options: Namespace) -> Api:
    """Only functions are cut: a macro may paste together the name of any type or constant."""
    leads_to = {
        name: [function.symbol] for function in api.functions.values() for name in function.synonyms
    }
    known = {*vocabulary(api), *leads_to}
    names = writing.listed(options.only, known)
    names |= mentions.words(
        options.used_by, {*api.functions, *leads_to}, lambda file: file.name in api.headers
    )
    used = mentions.reached(names, callable_names(api), leads_to)
    if not used:
        raise writing.nothing_named(options)
    # A plain name is also the oldest symbol, which a program may have asked for.
    symbols = used & api.functions.keys()
    less = cut(api, used | names_for(api, symbols), symbols)
    return replace(api, functions=less.functions, names=less.names)


def callable_names(api: Api) -> set[str]:
    return {*api.names, *api.functions, *ctext.own_functions(api.library)}
