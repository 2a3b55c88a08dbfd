"""What every pair's C file has, ready or wrapped: the pieces of src/runtime/unit.c."""

import re
from collections.abc import Iterable, Mapping
from itertools import dropwhile

from cuload_gen import ctext, project
from cuload_gen.library import Library, Places
from cuload_gen.model import Api, Function

# What src/runtime/search.c has room for when it says where it looked, less the usual folders.
LONGEST_MESSAGE = 300
# How the C file chooses among `Library.places`.
DIRECTIVES = {
    "windows": "#if defined(_WIN32)",
    "linux": "#elif defined(__linux__)",
    "other": "#else",
}


def emit(api: Api, pieces: Mapping[str, str], switches: Iterable[str] = ()) -> dict[str, str]:
    """A ready pair's file. `pieces` hold its entry points, written with the runtime's names."""
    library = api.library
    own = {name: library.own(text) for name, text in pieces.items()}
    on_windows = [name for f in api.functions_on("windows") for name in (f.symbol, *f.synonyms)]
    own |= for_windows(library, {name: name for name in on_windows}, library.ready.imported)
    file = library.ready.source
    path = library.folder / file if file else project.RUNTIME / "no_version.c"
    own["source.inc"] = ctext.part(library, path, {})
    return {f"{library.stem}.c": source(api, own, switches)}


def source(api: Api, pieces: Mapping[str, str], switches: Iterable[str] = ()) -> str:
    """The text of unit.c, with what all pairs share and with `pieces`, which go in unchanged.

    `switches` are macros of the runtime's, to be defined ahead of it.
    """
    library = api.library
    functions = sorted(api.functions.values(), key=lambda function: function.exported_as)
    generic = {
        "order.inc": order(library),
        "slots.inc": ctext.conditional(
            (ctext.on_platform(f), f"    &cul_slot_{f.symbol}.slot,") for f in functions
        ),
    }
    if api.describers.isdisjoint(api.functions):
        generic |= {"results.c": "", "describers.c": ""}
    else:
        generic["results.inc"] = results(api)
    shared = {name: library.own(text) for name, text in generic.items()}
    shared["descriptor.inc"] = descriptor(api)
    start = ctext.BANNER + "".join(f"#define {library.own(name)}\n" for name in switches)
    return start + ctext.stitch(library, project.RUNTIME / "unit.c", {**shared, **pieces})


def for_windows(library: Library, functions: Mapping[str, str], imported: bool) -> dict[str, str]:
    """The pieces of exports_windows.c. `functions` maps each symbol to its name in C, and
    `imported` says whether callers may have declared them dllimport."""
    importable, exclude = library.own("CUL_IMPORTABLE"), library.own("CUL_DO_NOT_EXPORT")
    names = [*ctext.own_functions(library), *functions.values()]
    return {
        "imports.inc": "\n".join(
            f"{importable}(__imp_{symbol}, {name})"
            for symbol, name in functions.items()
            if imported and symbol.isidentifier()
        ),
        "exclusions.inc": "\n".join(f"    {exclude}({name})" for name in names),
    }


def order(library: Library) -> str:
    """Refuses a translation unit that has declared the API before it includes the C file."""
    guards, headers = ["CULOAD_H"], ["cuload.h"]
    if library.ready.guard:
        guards.append(library.ready.guard)
        headers.append(library.headers[0])
    error = f'#error "cuload.c must come before {" and ".join(headers)} in its translation unit"'
    return ctext.conditional([(" || ".join(f"defined({guard})" for guard in guards), error)])


def table_for(api: Api, describer: Function) -> str:
    return "cul_code_names" if describer.symbol in api.library.status.names else "cul_code_texts"


def results(api: Api) -> str:
    """A code's text is the words of its name, less those that all the failures begin with."""
    words = {code.name: re.findall(r"[A-Z]*[a-z0-9]+|[A-Z0-9]+", code.name) for code in api.codes}
    failures = [words[code.name] for code in api.codes if code.value]
    common = {word for word in failures[0] if all(word in each[:-1] for each in failures)}
    lines = ["#define CUL_RESULTS(X)"]
    for name, each in words.items():
        text = " ".join(dropwhile(common.__contains__, each))
        lines.append(f'    X({name}, "{text.lower()}")')
    return " \\\n".join(lines)


def defines(library: Library, macros: Mapping[str, str]) -> str:
    return "\n".join(f"#define {library.own(name)} {text}" for name, text in macros.items())


def descriptor(api: Api) -> str:
    library, status = api.library, api.library.status
    own_type, no_library = library.own("cul_status"), status.no_library or "-1"
    codes = {"CUL_SUCCESS": "0"}
    codes |= {f"CUL_{key.upper()}": code or no_library for key, code in status.codes.items()}
    title = library.title or f"library {library.name}"
    texts = {
        "CUL_TITLE": title.removeprefix("a "),
        "CUL_A_TITLE": title,
        "CUL_NOUN": library.noun,
        "CUL_SETTING": library.setting,
        "CUL_WITNESS": library.recognise.symbol,
        "CUL_ANY_FUNCTION": library.recognise.symbol or next(iter(api.functions)),
        "CUL_STUB_TEXT": library.recognise.stub,
    }
    macros = {name: f"(({own_type})({code}))" for name, code in codes.items()}
    macros |= {name: ctext.string(text) for name, text in texts.items()}
    macros["CUL_EXACT"] = str(int(library.recognise.exact))
    macros |= {f"CUL_OF_{p.name.upper()}_SETTING": ctext.string(p.setting) for p in library.peers}
    if library.branches:
        macros["CUL_BRANCHES"] = ", ".join(f"{{{r}, {b}}}" for r, b in library.branches.items())
    lines = [f"typedef {library.status_type} {own_type};", defines(library, macros)]
    for platform, directive in DIRECTIVES.items():
        lines += [directive, defines(library, on_platform(library, platform))]
    return "\n".join([*lines, "#endif"])


def on_platform(library: Library, platform: str) -> dict[str, str]:
    places = library.places[platform]
    # On Linux the runtime puts the release where the * is.
    stems = [name.rstrip("*") if platform == "linux" else name for name in places.companions]
    macros = {
        "CUL_FILES": listed(places.files),
        "CUL_FILES_IN_WORDS": ctext.string(in_words(places.files)),
        "CUL_FOLDERS": folders(library, platform, places),
        "CUL_RIVALS": listed(places.rivals),
        "CUL_COMPANIONS": listed(tuple(stems)),
    }
    every_folder = list(places.folders)
    for peer in library.peers:
        theirs = peer.places[platform]
        macros[f"CUL_OF_{peer.name.upper()}_FILES"] = listed(theirs.files)
        macros[f"CUL_OF_{peer.name.upper()}_FOLDERS"] = folders(library, platform, theirs)
        every_folder += theirs.folders
    macros["CUL_HAS_PATTERNS"] = str(int(any(re.search(r"[$*]", f) for f in every_folder)))
    return macros | tried(library, platform, places)


def tried(library: Library, platform: str, places: Places) -> dict[str, str]:
    """What a failed search says that it tried, in two parts: the files, and then the folders."""
    first = "on the system's library path" if platform != "windows" else "in the process"
    text, rest = f"{in_words(places.files)} {first} and in ", library.own("CUL_FOLDERS")
    if not places.files:
        text, rest = "nothing, since there is none for this system", '""'
    elif platform == "other":
        text, rest = text.removesuffix(" and in "), '""'
    elif library.where:
        rest = ctext.string(library.where)
    elif len(library.title + library.name + text + ":".join(places.folders)) > LONGEST_MESSAGE:
        rest = ctext.string("the folders of its descriptor")
    return {"CUL_TRIED": ctext.string(text), "CUL_TRIED_FOLDERS": rest}


def folders(library: Library, platform: str, places: Places) -> str:
    if platform == "windows":
        return ctext.string(";".join(places.folders))
    own = ctext.string("".join(f":{folder}" for folder in places.folders))
    return f"{library.own('CUL_USUAL_FOLDERS')} {own}" if platform == "linux" else '""'


def listed(names: tuple[str, ...]) -> str:
    return ctext.string("".join(f"{name}\0" for name in names))


def in_words(names: tuple[str, ...]) -> str:
    """As in "a, b and c"."""
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"
