"""cuload.c: one function for each entry point, inside the runtime of src/runtime/unit.c."""

from cuload_gen import ctext
from cuload_gen.meaning import Check
from cuload_gen.model import Api, Enumerator, Function, Kind

# src/runtime/results.c defines these, and needs only their slots.
IN_RUNTIME = ("cuGetErrorName", "cuGetErrorString")


def emit(api: Api) -> dict[str, str]:
    functions = sorted(api.functions.values(), key=lambda function: function.symbol)
    conditional = (check for function in functions for check in function.checks if check.when)
    shared = {text: index for index, text in enumerate(dict.fromkeys(map(words, conditional)))}
    pieces = {
        "words.inc": "\n".join(f"CUL_WORDS({index}, {text});" for text, index in shared.items()),
        "parks.inc": "\n".join(
            f"#  define CUL_PARK_{n + 1}(first, ...) CUL_PARK(first, CUL_PARK_{n}(__VA_ARGS__))"
            for n in range(1, max(len(function.params) for function in functions))
        ),
        "entries.inc": "\n"
        + ctext.grouped((ctext.on_platform(f), entry(f, shared)) for f in functions),
        "slots.inc": ctext.conditional(
            (ctext.on_platform(f), f"    &cul_{f.symbol}.slot,") for f in functions
        ),
        "results.inc": " \\\n".join(
            ["#define CUL_RESULTS(X)", *map(result, api.enums["CUresult"].values)]
        ),
    }
    if api.functions.keys().isdisjoint(IN_RUNTIME):
        pieces["results.c"] = ""
    return {"cuload.c": ctext.BANNER + ctext.stitch("unit.c", pieces)}


def entry(function: Function, shared: dict[str, int]) -> str:
    slot = f"CUL_SLOT({function.symbol}, {function.since});\n"
    if function.symbol in IN_RUNTIME:
        return slot
    # C++ cannot copy a volatile struct.
    by_value = any(param.type.kind is Kind.RECORD for param in function.params)
    parked = 0 if by_value else len(function.params)
    body = [
        f"CUL_ENTER({function.symbol});",
        *(require(check, shared) for check in function.checks),
        f"CUL_FORWARD({parked}, ({function.c_types}), ({function.c_args}));",
    ]
    return slot + function.prototype + " {\n" + "".join(f"    {line}\n" for line in body) + "}\n"


def words(check: Check) -> str:
    return f'"{check.pointer} when {check.when}"'


def require(check: Check, shared: dict[str, int]) -> str:
    if not check.when:
        return f"CUL_REQUIRE({check.pointer}, {check.code});"
    return f"CUL_REQUIRE_WHEN({check.when}, {check.pointer}, {check.code}, {shared[words(check)]});"


def result(code: Enumerator) -> str:
    text = code.name.removeprefix("CUDA_").removeprefix("ERROR_").replace("_", " ").lower()
    return f'    X({code.name}, "{text}")'
