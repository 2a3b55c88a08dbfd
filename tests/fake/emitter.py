"""A fake library's entry points, and a caller for each."""

from cuload_gen import ctext
from cuload_gen.model import Kind

LIBRARY = """\
#define CULOAD_EVERY_SYMBOL
#include "cuload.h"
typedef cul_public_status fake_status;
#define OWN(name) {stem}_##name
#define FAKE_NO_LIBRARY {status.no_library}
#define FAKE_NO_FUNCTION {status.no_function}
"""


def emit(api):
    def each(write):
        functions = api.functions.values()
        return ctext.conditional((ctext.on_platform(f), write(api, f)) for f in functions)

    library = api.library
    return {
        "fake_library.h": ctext.BANNER
        + library.own(LIBRARY).format(stem=library.stem, status=library.status),
        "fake_driver.inc": f"{ctext.BANNER}{each(entry)}\n",
        "fake_callers.inc": f"{ctext.BANNER}{each(caller)}\n"
        f"static const caller callers[] = {{\n{each(row)}\n}};\n",
    }


def row(api, function):
    describes = int(function.symbol in api.describers)
    return f'    {{"{function.symbol}", call_{function.symbol}, {describes}}},'


def entry(api, function):
    records = "".join(f" RECORD({param.name});" for param in function.params)
    end = "return finish();" if function.result == api.status else 'finish(); return "fake text";'
    return f"{function.prototype} {{ BEGIN;{records} {end} }}"


def caller(api, function):
    """A count in a struct would be half an address. One among the arguments is too wild to use."""
    lines = [f"static fake_status call_{function.symbol}(trip *t) {{", "    (void)t;"]
    for param in function.params:
        choose = "POINTER" if param.type.kind is Kind.POINTER else "BYTES"
        lines.append(f"    {param.type.declare(param.name)}; {choose}({param.name});")
    counts = {check.count for check in function.checks if check.count and "->" in check.count}
    lines += [f"    *(unsigned *)&{count} = 1;" for count in sorted(counts)]
    call = f"{function.symbol}({function.c_args})"
    result = call if function.result == api.status else f"(fake_status)!{call}"
    return "\n".join([*lines, f"    return {result};", "}"])
