"""Fills the module of a library beside the driver, from the extension that has its tables."""

import os
import sys
from types import ModuleType

from cuload._names import provide_lazily

# Within a wheel's folder below site-packages/nvidia.
_INNER = (r"bin\x86_64", "bin") if sys.platform == "win32" else ("lib",)


def wheel_folders() -> list[str]:
    """Where this interpreter has the libraries of NVIDIA's wheels."""
    found: list[str] = []
    for site in sys.path:
        top = os.path.join(site, "nvidia") if isinstance(site, str) else ""  # noqa: PTH118
        if not os.path.isabs(top):  # noqa: PTH117
            continue
        try:
            wheels = sorted(os.listdir(top))  # noqa: PTH208
        except OSError:
            continue
        found += [f"{top}{os.sep}{wheel}{os.sep}{inner}" for wheel in wheels for inner in _INNER]
    return found


def prefer_wheels(guest: ModuleType) -> None:
    guest._search_first(b"".join(os.fsencode(folder) + b"\0" for folder in wheel_folders()))


def provide(module: dict[str, object], guest: ModuleType) -> None:
    """A constant that has moved between releases joins the module once the library is loaded."""
    moving = guest._moving(False)

    def settle() -> bool:
        loaded = guest.path() is not None
        if loaded:
            fill()
            module.update(guest._moving(True))
            module.pop("__getattr__", None)
        return loaded

    def find(name: str) -> object:
        if name in moving:
            guest.load()
            settle()
        return find_fixed(name)

    own = {name: value for name, value in vars(guest).items() if name[0] != "_"}
    fill, find_fixed = provide_lazily(module, own, guest._api)
    if moving:
        module["__getattr__"] = find
        guest._watch(settle)
