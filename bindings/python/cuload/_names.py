"""Fills a module with the API when one of its names is first used."""

from cuload import _core

# `from cuload import nvml` asks for the name before it imports the module.
SUBMODULES = ("nvjitlink", "nvml", "nvrtc", "per_thread")

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def provide_lazily(
    module: dict[str, object], own: dict[str, object], api: "Callable[[], dict[str, object]]"
) -> "tuple[Callable[[], None], Callable[[str], object]]":
    """Returns what fills the module, and its __getattr__."""

    def fill() -> None:
        if "__all__" in module:
            return
        names = own | api()
        module.update(names, __all__=list(names))
        # Python looks up the names of a module several times faster if it has no __getattr__.
        if module.get("__getattr__") is find:
            module.pop("__getattr__", None)
        module.pop("__dir__", None)

    def find(name: str) -> object:
        if name == "__all__" or not (name.startswith("_") or name in SUBMODULES):
            fill()
        if name not in module:
            raise AttributeError(f"module {module['__name__']!r} has no attribute {name!r}")
        return module[name]

    def every_name() -> list[str]:
        fill()
        return list(module)

    module.pop("__all__", None)
    module.update(own, __getattr__=find, __dir__=every_name)
    return fill, find


def provide(module: dict[str, object], *, per_thread: bool) -> None:
    def api() -> dict[str, object]:
        from cuload import _compile

        # This is not in __all__, so that `import *` does not hide Python's own `compile`.
        module["compile"] = _compile.compile
        return _core.api(per_thread) | {"Module": _compile.Module}

    own = {name: value for name, value in vars(_core).items() if name[0] != "_" and name != "api"}
    if per_thread:
        own["has"] = _core._has_per_thread
    module["__version__"] = _core.__version__
    provide_lazily(module, own, api)


def _imported_from_c() -> None:
    """Never called. Tools that freeze a program find its modules by their import statements."""
    from cuload import _files, _kernel_types, _peers, _pools  # noqa: F401
