"""One fake for NVRTC, nvJitLink and NVML, in which each function returns a number of its own."""

from java.jvm import CLASSES
from support import api

# Prints each method's name and result.
PROGRAM = ["LibraryFacts", "calls", *CLASSES.values(), "NvmlSymbols"]


def functions():
    return [function for name in CLASSES for function in api(name).functions.values()]


def answers():
    """A function that gives a size must succeed, since the binding calls it before another."""
    sizers = {p.rule.sized_by for f in functions() for p in f.params if p.rule}
    return {f.symbol: 0 if f.symbol in sizers else n for n, f in enumerate(functions(), 1000)}


def source():
    answer = answers()
    return "\n".join(
        f'const char *{f.symbol}() {{ return "{answer[f.symbol]}"; }}'
        if f.result.pointers
        else f"int {f.symbol}() {{ return {answer[f.symbol]}; }}"
        for f in functions()
    )


def settings(library):
    return {api(name).library.setting: library for name in CLASSES}


def expected():
    """The lines that PROGRAM prints, sorted."""
    answer = answers()
    lines = [f"NvmlSymbols.{symbol} {answer[symbol]}" for symbol in api("nvml").functions]
    for name, view in CLASSES.items():
        symbols = {symbol: symbol for symbol in api(name).functions}
        bindings = api(name).bindings(api(name).newest_major)
        symbols |= {plain: binding.symbol for plain, binding in bindings.items()}
        lines += (f"{view}.{plain} {answer[symbol]}" for plain, symbol in symbols.items())
    return sorted(lines)
