"""Fills a module with the API when one of its names is first used."""

from cuload import _core


def provide(module: dict[str, object], *, per_thread: bool) -> None:
    def fill() -> None:
        names = own | _core.api(per_thread)
        module.update(names, __all__=list(names))
        # Python looks up the names of a module several times faster if it has no __getattr__.
        module.pop("__getattr__", None)
        module.pop("__dir__", None)

    def find(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            fill()
        if name not in module:
            raise AttributeError(f"module {module['__name__']!r} has no attribute {name!r}")
        return module[name]

    def every_name() -> list[str]:
        fill()
        return list(module)

    own = {name: value for name, value in vars(_core).items() if name[0] != "_" and name != "api"}
    module.update(own, __version__=_core.__version__, __getattr__=find, __dir__=every_name)


def _imported_from_c() -> None:
    """Never called. Tools that freeze a program find its modules by their import statements."""
    from cuload import _kernel_types, _peers, _pools  # noqa: F401
