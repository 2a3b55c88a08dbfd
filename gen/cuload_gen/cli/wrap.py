"""Write a lazy loader for any C library, from its headers."""

from argparse import Namespace
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from cuload_gen import library_file, project
from cuload_gen.cli import mentions, writing
from cuload_gen.cli.answer import Answer, counted, few
from cuload_gen.emit import wrapped
from cuload_gen.errors import InputError
from cuload_gen.library import Library, Places
from cuload_gen.model import Api, WrappedFunction
from cuload_gen.rules_file import Fault

# Where Windows would look for a DLL that is linked, less the working directory.
WINDOWS_FOLDERS = ("<program>", "System32", "$PATH")
MOST_TYPES = 10  # in the list of the functions that abort


def run(options: Namespace) -> Answer:
    try:
        from cuload_gen.wrap.read import read
    except ModuleNotFoundError:
        raise InputError('wrap needs libclang: pip install "libclang>=18,<19"') from None
    writing.check_prefix(options.prefix)
    folders = list(options.include)
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"-I {folder}: no such folder")
    headers = [located(name, folders) for name in options.header]
    library = described(options, headers)
    reading = read(library, tuple(folders))
    api, notes, unforwardable = reading.api, list(reading.notes), reading.api.unforwardable
    if options.only or options.used_by:
        names = writing.listed(
            options.only, {*api.functions, *api.unforwardable, *reading.leads_to}
        )
        labels = {function.exported_as: name for name, function in api.functions.items()}
        own = {file.resolve() for file in reading.files}
        symbols = {*labels, *unforwardable}
        words = mentions.words(options.used_by, symbols, own.__contains__, folders)
        names |= words | {labels[word] for word in words & labels.keys()}
        used = mentions.reached(names, {*api.functions, *unforwardable}, reading.leads_to)
        if used.isdisjoint(api.functions):
            raise writing.nothing_named(options)
        api = replace(api, functions={n: f for n, f in api.functions.items() if n in used})
        unforwardable = {name: why for name, why in unforwardable.items() if name in used}
    if options.prefix and (kept := [n for n, f in api.functions.items() if f.exported_as != n]):
        notes.append(f"no prefix for what has an assembler name: {', '.join(kept)}")

    files = wrapped.emit(api, reading.api, options.prefix or "")
    renamed = [name for name, function in api.functions.items() if function.exported_as == name]
    writing.write(api, files, renamed, words_of(options), options)
    count = counted(len(api.functions), "function")
    of = f" of {len(reading.api.functions)}" if api is not reading.api else ""
    lines = [f"Wrote {', '.join(files)} in {options.output}: {count}{of}."]
    if reading.linked.bound and not reading.linked.is_with_headers:
        lines.append(
            f"Symbol versions are those of {reading.linked.file}. "
            "If the headers are of another release, put its library's folder in LIBRARY_PATH."
        )
    aborting = [f for f in wrapped.functions_of(api) if wrapped.aborts(api, f)]
    if aborting:
        lines += about_aborts(api, aborting)
    if unforwardable:
        lines.append(f"These cannot be forwarded; {library.own('cuload_symbol')} finds them:")
        lines += [f"  {name} ({reason})" for name, reason in unforwardable.items()]
    data = {"files": list(files), "symbols": list(api.functions), "notes": notes}
    data |= {"aborting": [function.symbol for function in aborting]}
    return Answer(data | {"unforwardable": unforwardable}, [*lines, *map("Note: {}".format, notes)])


def about_aborts(api: Api, aborting: list[WrappedFunction]) -> list[str]:
    """Groups the functions by the type that they return, as [results_by_type] would."""
    remedy = f"Test {api.library.own('cuload_load')} first, or give results in a descriptor."
    if len(aborting) == len(api.functions):
        return [f"Without the library, any call aborts. {remedy}"]
    by_type = defaultdict(list)
    for function in aborting:
        by_type[function.result_name].append(function.symbol)
    commonest = sorted(by_type, key=lambda type_: -len(by_type[type_]))
    rows = [f"{type_}: {', '.join(few(by_type[type_]))}" for type_ in commonest]
    return [
        f"Without the library, {counted(len(aborting), 'function')} would abort. {remedy}",
        *(f"  {row}" for row in few(rows, MOST_TYPES)),
    ]


def located(name: str, folders: list[Path]) -> str:
    """A header as an #include names it. One that is given by its path adds its folder."""
    path = Path(name)
    if not path.is_file() or (not path.is_absolute() and any((f / path).exists() for f in folders)):
        return name
    for folder in folders:
        if path.resolve().is_relative_to(folder.resolve()):
            return path.resolve().relative_to(folder.resolve()).as_posix()
    folders.append(path.parent)
    return path.name


def described(options: Namespace, headers: list[str]) -> Library:
    """The recipe or descriptor, if there is one, with what the options add to it."""
    library = Library()
    if options.descriptor in project.RECIPES:
        library = project.library(options.descriptor)
    elif options.descriptor in project.READY:
        raise InputError(
            f"{options.descriptor} has a ready pair: see cuload-gen generate --library"
        )
    elif options.descriptor and not Path(options.descriptor).exists():
        recipes = ", ".join(project.RECIPES)
        raise InputError(f"{options.descriptor}: no such file, and none of the recipes {recipes}")
    elif options.descriptor:
        library = library_file.read(Path(options.descriptor), project.LIBRARIES)
    elif not (options.name and options.header and options.library):
        raise InputError("give a recipe, a descriptor, or all of --name, --header and --library")
    if library.is_ready:
        raise library_file.mistake(library, "", "ready", "only cuload's own pairs have this")

    def amended(base: Library) -> Library:
        files = checked("--library", "files", options.library)
        dlls = tuple(name for name in files if name.lower().endswith(".dll"))
        others = tuple(name for name in files if name not in dlls)
        windows = with_files(base.windows, dlls)
        return replace(
            base,
            name=checked("--name", "name", [options.name])[0] if options.name else base.name,
            headers=base.headers + checked("--header", "headers", headers),
            own_headers=(*base.own_headers, *headers) if base.own_headers else (),
            defines=base.defines + checked("-D", "defines", options.define),
            linux=with_files(base.linux, others),
            other=with_files(base.other, others),
            windows=replace(windows, folders=windows.folders or WINDOWS_FOLDERS),
        )

    when = tuple((condition, amended(each)) for condition, each in library.when)
    return library_file.complete(replace(amended(library), when=when), options.descriptor)


def with_files(places: Places, files: tuple[str, ...]) -> Places:
    return replace(places, files=files or places.files)


def checked(option: str, key: str, texts: list[str]) -> tuple[str, ...]:
    try:
        return tuple(library_file.checked(key, text) for text in texts)
    except Fault as fault:
        raise InputError(f"{option}: {fault}") from None


def words_of(options: Namespace) -> list[str]:
    """The command, less what only says where things lie on this machine."""
    words = ["wrap", writing.portable(Path(options.descriptor))] if options.descriptor else ["wrap"]
    words += ["--name", options.name] if options.name else []
    words += [
        word for name in options.header for word in ("--header", writing.portable(Path(name)))
    ]
    words += [word for name in options.library for word in ("--library", name)]
    return words + [f"-D{define}" for define in options.define]
