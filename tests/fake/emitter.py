"""The fake driver's entry points, and a caller for each."""

from cuload_gen import ctext
from cuload_gen.model import Kind


def emit(api):
    def each(write):
        return ctext.conditional((ctext.on_platform(f), write(f)) for f in api.functions.values())

    table = each(lambda f: f'    {{"{f.symbol}", call_{f.symbol}}},')
    return {
        "fake_driver.inc": f"{ctext.BANNER}{each(entry)}\n",
        "fake_callers.inc": f"{ctext.BANNER}{each(caller)}\n"
        f"static const caller callers[] = {{\n{table}\n}};\n",
    }


def entry(function):
    records = "".join(f" RECORD({param.name});" for param in function.params)
    return f"{function.prototype} {{ BEGIN;{records} return finish(); }}"


def caller(function):
    """A count in a struct would be half an address. One among the arguments is too wild to use."""
    lines = [f"static CUresult call_{function.symbol}(trip *t) {{", "    (void)t;"]
    for param in function.params:
        choose = "POINTER" if param.type.kind is Kind.POINTER else "BYTES"
        lines.append(f"    {param.type.declare(param.name)}; {choose}({param.name});")
    counts = {check.count for check in function.checks if check.count and "->" in check.count}
    lines += [f"    *(unsigned *)&{count} = 1;" for count in sorted(counts)]
    return "\n".join([*lines, f"    return {function.symbol}({function.c_args});", "}"])
