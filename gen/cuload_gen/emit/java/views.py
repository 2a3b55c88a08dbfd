"""The classes that programs import: the entry points and constants of one version and mode."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from cuload_gen import ctext
from cuload_gen.emit.java.syntax import INTEGERS, block, class_of, library_of, parameters, result_of
from cuload_gen.model import Api, Binding, Constant
from cuload_gen.versions import major_of, release_name

INT_SIZE = 4
# Larger constants are masks and versioned sizes, which read better in hexadecimal.
LARGEST_DECIMAL = 0xFFFF

# The driver's are in Cuload.java.
PROBES = """\
/** Searches for the library, as the first call does. It may be tried again after a failure. */
public static int load() {{ return {library}.load(); }}

/** Loads this file and no other, and returns a result. */
public static int load(java.nio.file.Path file) {{ return {library}.load(file); }}

/** Looks up every entry point now, and returns how many the library has. */
public static int resolveAll() {{ return {library}.resolveAll(); }}

/** The release in use, such as 12040 for 12.4, or 0 if there is none or it does not say. */
public static int version() {{ return {library}.version(); }}

/** The library's file, if there is one. */
public static java.util.Optional<java.nio.file.Path> path() {{ return {library}.path(); }}"""


def classes(api: Api) -> dict[str, str]:
    @cache
    def shared(name: str, binding: Binding, deprecated: bool) -> str:
        """Most methods are the same in every class."""
        return method(api, name, binding, deprecated)

    def view(name: str, summary: str, major: int, bindings: dict[str, Binding]) -> str:
        members = [f"private {name}() {{}}", values[major], has(api, bindings)]
        if not ready.stem:  # Only the driver's pair has a stem of its own.
            members.append(PROBES.format(library=library_of(api)))
        for plain, binding in sorted(bindings.items()):
            since = api.functions[binding.symbol].deprecated
            deprecated = since != 0 and major_of(since) <= major
            members.append(shared(plain, binding, deprecated))
        return f"/** {summary} */\n" + block(f"public final class {name}", members, "\n\n")

    ready, found = api.library.ready, {}
    values = {major: "\n".join(constants(api, major)) for major in api.majors}
    exact = {symbol: Binding(symbol) for symbol in api.functions}
    legacy = {symbol: exact[symbol] for symbol, f in api.functions.items() if not f.per_thread}
    if ready.every_symbol:
        name = class_of(api, "Symbols")
        summary = f"Every export of the {api.library.noun} under its exact name, with none renamed."
        found[name] = view(name, summary, api.newest_major, exact)
    for major in api.majors:
        name = f"{ready.class_name}{'' if major == api.newest_major else major}"
        summary = f"The API as {api.library.headers[0]} of release {major} names it"
        found[name] = view(name, f"{summary}.", major, legacy | api.bindings(major))
        if ready.per_thread_macro:
            name, summary = f"{name}PerThread", f"{summary}, on the per-thread default stream."
            found[name] = view(name, summary, major, legacy | api.bindings(major, per_thread=True))
    return found


def constants(api: Api, major: int) -> Iterator[str]:
    if api.library.ready.release_constant:
        yield constant(api.library.ready.release_constant, api.majors[major], INT_SIZE)
    for macro in api.constants.values():
        if macro.text is not None:
            yield f"public static final String {macro.name} = {ctext.string(macro.text)};"
        elif api.moves(macro):
            yield moving(macro)
        else:
            value = api.enumerators[macro.enumerator].value_at(major) if macro.enumerator else None
            yield constant(macro.name, macro.value if value is None else value, macro.type.size)
    for enum in api.enums.values():
        yield f"\n// {enum.name}"
        yield from (constant(each.name, each.value_at(major), INT_SIZE) for each in enum.values)


def constant(name: str, value: int, size: int) -> str:
    digits = hex(value) if value > LARGEST_DECIMAL else str(value)
    suffix = "L" if INTEGERS[size] == "long" else ""
    return f"public static final {INTEGERS[size]} {name} = {digits}{suffix};"


def moving(macro: Constant) -> str:
    """A method, since a field would be set before the program could choose its library."""
    body = ["int release = version();"]
    body += (
        f"if (release >= {start} && release < {end}) return {macro.history[start]};"
        for start, end in pairwise(macro.history)
        if macro.history[start] != macro.value
    )
    return (
        "/** Its value differs between releases, and is that of the library in use. */\n"
        + block(f"public static int {macro.name}()", [*body, f"return {macro.value};"])
    )


def has(api: Api, bindings: dict[str, Binding]) -> str:
    """The switch is in a class of its own, so that only programs that ask pay for loading it."""
    cases = [f'case "{n}" -> "{b.symbol}";' for n, b in bindings.items() if n != b.symbol]
    switch = block("return switch (name)", [*cases, "default -> name;"]) + ";"
    symbol = block("static String symbol(String name)", [switch])
    return (
        f"/** Whether the {api.library.noun} has the symbol that this name calls. */\n"
        + block(
            "public static boolean has(String name)",
            [f"return {library_of(api)}.has(Names.symbol(name));"],
        )
        + "\n\n"
        + block("private static final class Names", [symbol])
    )


def method(api: Api, name: str, binding: Binding, deprecated: bool) -> str:
    function = api.functions[binding.symbol]
    body = []
    if binding.wrapper:
        body.append(f'flags = {library_of(api)}.own("per_thread_flags").call(flags);')
    body.append(f"return {class_of(api, 'Calls')}.{function.symbol}.call({function.c_args});")
    return (
        f"/** {{@code {function.prototype}}}, since release {release_name(function.since)}. */\n"
        + ("@Deprecated\n" if deprecated else "")
        + block(f"public static {result_of(function)} {name}({parameters(function)})", body)
    )
