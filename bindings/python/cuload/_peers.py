"""The handles and pointers of other libraries. They are known by name, so none is ever imported."""

from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter
from typing import Any

# For each package and kind of handle: the class that owns one, and its attribute for the number.
_OWNERS = {
    ("torch", "CUstream"): ("Stream", "cuda_stream"),
    ("torch", "CUevent"): ("Event", "cuda_event"),
    ("cupy", "CUstream"): ("_BaseStream", "ptr"),
    ("cupy", "CUevent"): ("Event", "ptr"),
    ("cupy", "CUdeviceptr"): ("MemoryPointer", "ptr"),
    ("cupy", "CUfunction"): ("Function", "ptr"),
    ("cupy", "CUgraph"): ("Graph", "graph"),
    ("cupy", "CUgraphExec"): ("Graph", "graphExec"),
    ("cuda.core", "CUevent"): ("Event", "handle"),
    ("cuda.core", "CUcontext"): ("Context", "handle"),
    ("cuda.core", "CUkernel"): ("Kernel", "handle"),
    ("cuda.core", "CUgraphExec"): ("Graph", "handle"),
}


def address_of(given: Any, kind: str) -> tuple[int, bool] | None:
    """The number of a handle of this kind, and whether the object is what keeps that alive."""
    read = _remembered_reader(given.__class__, kind)
    if read is None:
        return None
    is_mere_number = read is int
    return int(read(given)), not is_mere_number


def _reader(given: type, kind: str) -> Callable[[Any], Any] | None:
    for each in given.__mro__:
        module = f"{each.__module__}."
        if module.startswith("cuda.bindings."):
            if each.__name__ == kind:
                return int
            if each.__name__.startswith("CU"):
                raise TypeError(f"expected {kind}, not {each.__name__}")
        for (package, owned), (name, attribute) in _OWNERS.items():
            if module.startswith(f"{package}.") and (owned, name) == (kind, each.__name__):
                return attrgetter(attribute)
    return None


_remembered_reader = lru_cache(256)(_reader)
