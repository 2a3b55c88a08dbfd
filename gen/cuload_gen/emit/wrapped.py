"""The pair for a wrapped library: the loader, over the vendor's own headers."""

from collections.abc import Iterable, Sequence
from textwrap import fill, wrap

from cuload_gen import ctext, project, unit
from cuload_gen.model import Api, Outcome, WrappedFunction

ONLY_FOR_READY_PAIRS = ("by_value_gcc.c", "checks.c", "describers.c")


def emit(api: Api, whole: Api, prefix: str) -> dict[str, str]:
    """`whole` is `api` before it was cut down."""
    stem = api.library.stem
    return {f"{stem}.h": header(api), f"{stem}.c": source(api, whole, prefix)}


def functions_of(api: Api) -> list[WrappedFunction]:
    return [f for f in api.functions.values() if isinstance(f, WrappedFunction)]


def header(api: Api) -> str:
    library = api.library
    pieces = {
        "vendor.inc": vendor(api),
        "wrapped.inc": "\n".join(
            f"#define {library.own('CULOAD_WRAPPER_')}{f.symbol} ~, {ctext.string(f.label)}"
            for f in functions_of(api)
            if f.label != f.symbol
        ),
    }
    own_api = ctext.part(library, project.RUNTIME / "api.h", pieces)
    pieces["api.h"] = without(api.clashing_macros, own_api)
    return ctext.BANNER + ctext.stitch(library, project.RUNTIME / "wrapped_header.h", pieces)


def source(api: Api, whole: Api, prefix: str) -> str:
    library, functions = api.library, functions_of(api)
    entries = [same_version(api), *(entry(api, f, prefix) for f in functions)]
    forwarders = {"forwarders.inc": "\n".join(entries)}
    # An older release may lack every function that was kept, and must still be recognised.
    names = {"declared.inc": declared(api if library.recognise.symbol else whole)}
    symbols = {symbol_of(f, prefix): f"{library.own('CUL_ENTRY')}({f.symbol})" for f in functions}
    pieces = dict.fromkeys(ONLY_FOR_READY_PAIRS, "")
    pieces |= unit.for_windows(library, symbols, imported=True)
    pieces["source.inc"] = ctext.part(library, project.RUNTIME / "declared.c", names)
    versions = {"known_versions.inc": known_versions(api)}
    pieces["source.inc"] += ctext.part(library, project.RUNTIME / "symbol_versions.c", versions)
    pieces["entries.inc"] = ctext.part(library, project.RUNTIME / "forward.c", forwarders)
    # The vendor's macros come with the pair's header, and all that follows is the loader's code.
    before, include, loader = unit.source(api, pieces).partition(f'#include "{library.stem}.h"\n')
    return before + include + without(api.clashing_macros, loader)


def without(macros: Sequence[str], lines: str) -> str:
    """Lines of C in which these macros are undefined. They are in force again afterwards."""
    hide = "".join(f'#pragma push_macro("{name}")\n#undef {name}\n' for name in macros)
    restore = "".join(f'#pragma pop_macro("{name}")\n' for name in macros)
    return hide + lines + restore


def symbol_of(function: WrappedFunction, prefix: str) -> str:
    """No pragma can change a name that the header has given to the assembler."""
    return prefix + function.label if function.label == function.symbol else function.label


def vendor(api: Api) -> str:
    lines = []
    for define in api.library.defines:
        name, has_value, value = define.partition("=")
        lines += [f"#ifndef {name}", f"#define {name} {value if has_value else 1}", "#endif"]
    lines += [f'#include "{name}"' for name in api.library.headers]
    if api.unforwardable:
        names = ", ".join(f"{name} ({reason})" for name, reason in api.unforwardable.items())
        words = (
            f"These cannot be forwarded. {api.library.own('cuload_symbol')} finds them: {names}."
        )
        lines += ["", fill(words, 97, initial_indent="/* ", subsequent_indent=" * ") + " */"]
    return "\n".join(lines)


def same_version(api: Api) -> str:
    error = '#error "the library\'s file is named for other headers: run cuload-gen wrap again"'
    return ctext.conditional(
        (f"{macro} != {value}", error) for macro, value in api.versions.items()
    )


def rows_of(names: Iterable[str]) -> list[str]:
    """Lists of names, a line long, since a pointer to each would be relocated at start-up."""
    rows = wrap(" ".join(names), 80, break_long_words=False, break_on_hyphens=False)
    return [row.replace(" ", "\0") for row in rows]


def room_for(texts: Iterable[str]) -> int:
    """A list of names ends in two NULs."""
    return max(len(text.encode()) for text in texts) + 2


def declared(api: Api) -> str:
    """The oldest versions come first: an older release is then recognised soonest."""
    by_version: dict[str, list[str]] = {version: [] for version in ("", *api.known_versions)}
    for name in [*(f.exported_as for f in api.functions.values()), *api.unforwardable]:
        by_version[api.symbol_versions.get(name, "")].append(name)
    rows = [(version, row) for version, names in by_version.items() for row in rows_of(names)]
    versions, lists = zip(*rows, strict=True)
    members = f"char version[{room_for(versions)}], names[{room_for(lists)}];"
    start = f"static const struct {{\n    {members}\n}} {api.library.own('cul_declared')}[] = {{"
    lines = (f"    {{{ctext.string(version)}, {ctext.string(row)}}}," for version, row in rows)
    return "\n".join([start, *lines, "};"])


def known_versions(api: Api) -> str:
    rows = rows_of(api.known_versions) or [""]
    start = f"static const char {api.library.own('cul_known_versions')}[][{room_for(rows)}] = {{"
    return "\n".join([start, *(f"    {ctext.string(row)}," for row in rows), "};"])


def entry(api: Api, function: WrappedFunction, prefix: str) -> str:
    own, name, signature = api.library.own, function.symbol, function.signature
    label_and_version = f"{function.label}\0{api.symbol_versions.get(function.label, '')}"
    lines = [
        f"{own('CUL_SLOT_AS(cul_slot_')}{name}, {ctext.string(label_and_version)}, 0);",
        f"typedef {signature.declare(own('cul_type_') + name)};",
        *as_declared(api, function),
        f"static {own('CUL_COLD')} {signature.declare(own('cul_first_') + name)} {{",
        f"    if ({own('CUL_IS_MISSING')}({name})) {otherwise(api, function)}",
        f"    {call(function, own('CUL_TARGET') + f'({name})')}",
        "}",
        f"{own('CUL_DECLARE')}({name}, {ctext.string(symbol_of(function, prefix))});",
        f"{signature.declare(own('CUL_ENTRY') + f'({name})')} {{",
        f"    {own('CUL_CHOOSE')}({name});",
        f"    {call(function, own('cul_target'))}",
        "}",
    ]
    return "\n".join(lines) + "\n"


def as_declared(api: Api, function: WrappedFunction) -> list[str]:
    """Makes the compiler object if the header has changed the function."""
    own, name = api.library.own, function.symbol
    if function.is_cpp_only:
        return []

    def check(type_: str) -> str:
        return f"{own('CUL_AS_DECLARED')}({name}, {type_});\n"

    text = check(own("cul_type_") + name)
    if function.cpp_signature:
        cpp_type = own("cul_cpp_type_") + name
        typedef = f"typedef {function.cpp_signature.declare(cpp_type)};\n"
        text = f"#ifdef __cplusplus\n{typedef}{check(cpp_type)}#else\n{text}#endif\n"
    return without([name] if function.is_macro else [], text).splitlines()


def call(function: WrappedFunction, target: str) -> str:
    is_void = function.result_name == "void"
    return f"{'' if is_void else 'return '}{target}({function.c_args});"


def aborts(api: Api, function: WrappedFunction) -> bool:
    """Whether a call has nothing to return when the library or the function is missing."""
    is_given = function.symbol in api.library.results or function.symbol in api.describers
    return not is_given and function.outcome is not Outcome.STATUS


def otherwise(api: Api, function: WrappedFunction) -> str:
    """What a call does when the library or the function is missing."""
    own, value = api.library.own, api.library.results.get(function.symbol)
    if aborts(api, function):
        return f"{own('CUL_ABORT')}({function.symbol});"
    if value and function.outcome is Outcome.NOTHING:
        return f"{{ {value}; return; }}"
    if value:
        return f"return {value};"
    if function.symbol in api.describers:
        table = unit.table_for(api, function)
        return own(f'return cul_describe(&{table}, {function.c_args}, "unknown error");')
    return own("return CUL_FAILURE;")
