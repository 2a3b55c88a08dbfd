"""cuload.c: one function for each entry point, inside the runtime of src/runtime/unit.c."""

from cuload_gen import ctext
from cuload_gen.meaning import Check
from cuload_gen.model import Api, Enumerator, Function, Kind

# src/runtime/results.c defines these, and needs only their slots.
IN_RUNTIME = ("cuGetErrorName", "cuGetErrorString")


def emit(api: Api) -> dict[str, str]:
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
        "slots.inc": ctext.conditional(
            (ctext.on_platform(f), f"    &cul_{f.symbol}.slot,") for f in functions
        ),
        "aliases.inc": "\n".join(
            untyped_alias(f) for f in api.functions_on("linux") if f.takes_struct
        ),
        "exclusions.inc": "\n".join(
            f"    CUL_DO_NOT_EXPORT({f.symbol})" for f in api.functions_on("windows")
        ),
        "results.inc": " \\\n".join(
            ["#define CUL_RESULTS(X)", *map(result, api.enums["CUresult"].values)]
        ),
    }
    if api.functions.keys().isdisjoint(IN_RUNTIME):
        pieces["results.c"] = ""
    return {"cuload.c": ctext.BANNER + ctext.stitch("unit.c", pieces)}


def entry(api: Api, function: Function, shared: dict[str, int]) -> str:
    slot = f"CUL_SLOT({function.symbol}, {api.assured(function)});\n"
    if function.symbol in IN_RUNTIME:
        return slot
    # C++ cannot copy a volatile struct.
    parked = 0 if function.takes_struct else len(function.params)
    call = f"{parked}, ({function.c_types}), ({function.c_args})"
    version = function.traits.asks_for_version
    body = [
        f"CUL_ENTER({function.symbol});",
        *(require(check, shared) for check in function.checks),
        f"CUL_FORWARD_ASKING({version}, {call});" if version else f"CUL_FORWARD({call});",
    ]
    return slot + function.prototype + " {\n" + "".join(f"    {line}\n" for line in body) + "}\n"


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


def result(code: Enumerator) -> str:
    text = code.name.removeprefix("CUDA_").removeprefix("ERROR_").replace("_", " ").lower()
    return f'    X({code.name}, "{text}")'
