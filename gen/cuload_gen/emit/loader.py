"""A ready pair's C file: a function for each entry point, inside src/runtime/unit.c."""

from cuload_gen import ctext, unit
from cuload_gen.errors import InputError
from cuload_gen.meaning import Check
from cuload_gen.model import Api, Function, Kind


def emit(api: Api, with_look_up: bool = True) -> dict[str, str]:
    """`with_look_up` says whether the file defines cuload_symbol."""
    functions = sorted(api.functions.values(), key=lambda function: function.symbol)
    checks = (check for function in functions for check in function.checks if not is_plain(check))
    shared = {text: index for index, text in enumerate(dict.fromkeys(map(description, checks)))}
    pieces = {
        "checks.inc": "\n".join(f"CUL_CHECK({index}, {text});" for text, index in shared.items()),
        "parks.inc": "\n".join(
            f"#  define CUL_PARK_{n + 1}(first, ...) CUL_PARK(first, CUL_PARK_{n}(__VA_ARGS__))"
            for n in range(1, max(len(function.params) for function in functions))
        ),
        "entries.inc": "\n"
        + ctext.grouped((ctext.on_platform(f), entry(api, f, shared)) for f in functions),
        "aliases.inc": "\n".join(
            untyped_alias(f) for f in api.functions_on("linux") if f.takes_struct
        ),
    }
    return unit.emit(api, pieces, switches=[] if with_look_up else ["CUL_WITHOUT_SYMBOL"])


def entry(api: Api, function: Function, shared: dict[str, int]) -> str:
    is_describer = function.symbol in api.describers
    body = describe(api, function) if is_describer else forward(api, function, shared)
    slot = f"CUL_SLOT({function.symbol}, {api.assured(function)});\n"
    synonyms = "".join(synonym(function, name) for name in function.synonyms)
    lines = "".join(f"    {line}\n" for line in body)
    return f"{slot}{function.prototype} {{\n{lines}}}\n{synonyms}"


def forward(api: Api, function: Function, shared: dict[str, int]) -> list[str]:
    if function.result != api.status:
        raise InputError(f"{function.symbol} has no way to say that the library is missing")
    # C++ cannot copy a volatile struct.
    parked = 0 if function.takes_struct else len(function.params)
    call = f"{parked}, ({function.c_types}), ({function.c_args})"
    version = function.traits.asks_for_version
    return [
        f"CUL_ENTER({function.symbol});",
        *(require(check, shared) for check in function.checks),
        f"CUL_FORWARD_ASKING({version}, {call});" if version else f"CUL_FORWARD({call});",
    ]


def describe(api: Api, function: Function) -> list[str]:
    way = "STORE" if function.result == api.status else "RETURN"
    table = unit.table_for(api, function)
    return [f"CUL_{way}_STRING({function.symbol}, {table}, {function.c_args});"]


def synonym(function: Function, name: str) -> str:
    prototype = function.signature.declare(name)
    return f"CUL_SYNONYM({prototype}, {function.symbol}({function.c_args}))\n"


def untyped_alias(function: Function) -> str:
    types = ", ".join(
        "struct cul_any" if param.type.kind is Kind.RECORD else param.type.declare()
        for param in function.params
    )
    return f"CUL_UNTYPED_ALIAS({function.symbol}, ({types}))"


def is_plain(check: Check) -> bool:
    return not (check.when or check.guards or check.fatal)


def description(check: Check) -> str:
    words = f"{check.pointer} when {check.when}" if check.when else check.pointer
    return f'{check.code}, {int(check.fatal)}, "{words}"'


def require(check: Check, shared: dict[str, int]) -> str:
    if is_plain(check):
        return f"CUL_REQUIRE({check.pointer}, {check.code});"
    subject = f"{check.pointer}, {shared[description(check)]}"
    if check.count:
        guard = ctext.both(*check.guards) or 1
        return f"CUL_REQUIRE_EACH({guard}, {check.count}, {check.when or 1}, {subject});"
    return f"CUL_REQUIRE_WHEN({ctext.both(*check.guards, check.when or '') or 1}, {subject});"
