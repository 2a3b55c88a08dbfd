"""The generated part of the Python binding: tables for bindings/python/src, and the type stubs."""

from cuload_gen.emit.python import guest, names, plan, stubs, tables
from cuload_gen.model import Api


def emit(api: Api) -> dict[str, str]:
    api = names.with_named_callbacks(api)
    plans, name = plan.plans(api), api.library.name
    if names.is_guest(api):
        return {
            f"{name}/tables.c": tables.tables(api, plans),
            f"{name}/loader.c": guest.loader(api),
            f"cuload/{name}.pyi": stubs.stubs(api, plans),
        }
    return {
        "tables.c": tables.tables(api, plans),
        "wrappers.c": tables.wrappers(api),
        "cuload/__init__.pyi": stubs.stubs(api, plans),
    }
