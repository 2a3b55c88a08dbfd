"""The generated part of the Python binding: tables for bindings/python/src, and the type stubs."""

from cuload_gen.emit.python import plan, stubs, tables
from cuload_gen.model import Api


def emit(api: Api) -> dict[str, str]:
    plans = plan.plans(api)
    return {
        "tables.c": tables.tables(api, plans),
        "wrappers.c": tables.wrappers(api),
        "cuload/__init__.pyi": stubs.stubs(api, plans),
    }
