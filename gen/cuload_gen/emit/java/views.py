"""The classes that programs import: the entry points and constants of one version and mode."""

from collections.abc import Iterator
from functools import cache

from cuload_gen.emit.java.syntax import INTEGERS, block, parameters
from cuload_gen.model import Api, Binding, Function, release_name


def classes(api: Api) -> dict[str, str]:
    @cache
    def shared(name: str, binding: Binding, deprecated: bool) -> str:
        """Most methods are the same in every class."""
        return method(name, binding, api.functions[binding.symbol], deprecated)

    def view(name: str, summary: str, major: int, bindings: dict[str, Binding]) -> str:
        members = [f"private {name}() {{}}", values[major], has(bindings)]
        for plain, binding in sorted(bindings.items()):
            deprecated = 0 < api.functions[binding.symbol].deprecated // 1000 <= major
            members.append(shared(plain, binding, deprecated))
        return f"/** {summary} */\n" + block(f"public final class {name}", members, "\n\n")

    values = {major: "\n".join(constants(api, major)) for major in api.majors}
    exact = {symbol: Binding(symbol) for symbol in api.functions}
    legacy = {symbol: exact[symbol] for symbol, f in api.functions.items() if not f.per_thread}
    summary = "Every export of the driver under its exact name, with none renamed."
    found = {"Symbols": view("Symbols", summary, api.newest_major, exact)}
    for major in api.majors:
        for per_thread, mode in ((False, "legacy"), (True, "per-thread")):
            name = f"Cuda{'' if major == api.newest_major else major}{'PerThread' * per_thread}"
            summary = f"The API as CUDA {major} names it, on the {mode} default stream."
            found[name] = view(name, summary, major, legacy | api.bindings(major, per_thread))
    return found


def constants(api: Api, major: int) -> Iterator[str]:
    yield constant("CUDA_VERSION", api.majors[major], 4)
    for macro in api.constants.values():
        value = api.enumerators[macro.enumerator].value_at(major) if macro.enumerator else None
        yield constant(macro.name, macro.value if value is None else value, macro.type.size)
    for enum in api.enums.values():
        yield f"\n// {enum.name}"
        yield from (constant(each.name, each.value_at(major), 4) for each in enum.values)


def constant(name: str, value: int, size: int) -> str:
    literal = (hex(value) if value >= 1 << 16 else str(value)) + "L" * (size == 8)
    return f"public static final {INTEGERS[size]} {name} = {literal};"


def has(bindings: dict[str, Binding]) -> str:
    """The switch is in a class of its own, so that only programs that ask pay for loading it."""
    cases = [f'case "{n}" -> "{b.symbol}";' for n, b in bindings.items() if n != b.symbol]
    switch = block("return switch (name)", [*cases, "default -> name;"]) + ";"
    symbol = block("static String symbol(String name)", [switch])
    return (
        "/** Whether the driver has the symbol that the method of this name calls. */\n"
        + block(
            "public static boolean has(String name)",
            ["return Cuload.hasSymbol(Names.symbol(name));"],
        )
        + "\n\n"
        + block("private static final class Names", [symbol])
    )


def method(name: str, binding: Binding, function: Function, deprecated: bool) -> str:
    body = ["flags = Cuload.perThreadByDefault(flags);"] if binding.wrapper else []
    body.append(f"return Calls.{function.symbol}.call({function.c_args});")
    return (
        f"/** {{@code {function.prototype}}}, since CUDA {release_name(function.since)}. */\n"
        + "@Deprecated\n" * deprecated
        + block(f"public static int {name}({parameters(function)})", body)
    )
