"""From CUDA C++ to kernels that can be called. The launch itself is in src/driver/launch.c.

This is imported when cuload is first used, so whatever takes time waits for the first compilation.
"""

import sys

import cuload as cu
from cuload import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping

    from cuload._compile_source import Source


def compile(
    source: str,
    *,
    options: "Iterable[str]" = (),
    headers: "Mapping[str, str] | None" = None,
    instantiations: "Iterable[str]" = (),
    name: str = "source.cu",
) -> "Module":
    """Compiles CUDA C++ for the current device, and loads it.

    `options` are NVRTC's, `headers` gives the text of each name that the source includes, and
    `instantiations` are of templates, as in "scale<float>". `name` is the source's in messages.
    """
    from cuload._compile_source import Source, load

    source = _text("source", source)
    headers = {file: _text(file, text) for file, text in (headers or {}).items()}
    options, instantiations = _list("options", options), _list("instantiations", instantiations)
    _enter_context()
    given = Source(source, name, headers, options, cu.cuCtxGetDevice())
    output = given.compile(instantiations)
    return Module(load(output.image), output.log, given)


class Module:
    """What `compile` returns. It gives kernels by name, and is unloaded once none can be launched.

    `handle` is its CUmodule, and `log` has the compiler's warnings.
    """

    __slots__ = ("__weakref__", "_context", "_device", "_source", "handle", "log")

    def __init__(self, handle: "cu.CUmodule", log: str, source: "Source") -> None:
        self.handle, self.log, self._source = handle, log, source
        self._context, self._device = cu.cuCtxGetCurrent(), cu.cuCtxGetDevice()

    def __getitem__(self, name: str) -> _core.Kernel:
        symbol, parameters = self._source.tell(_text("the name of a kernel", name))
        function = cu.cuModuleGetFunction(self.handle, symbol)
        function.argtypes = parameters
        return _core._make_kernel(name, function, self, int(self._context), self._device)

    def __contains__(self, name: str) -> bool:
        try:
            self._source.tell(_text("the name of a kernel", name))
        except KeyError:
            return False
        return True

    def __reduce__(self) -> str:
        raise TypeError("a Module cannot be copied or pickled; compile its source again")

    def __del__(self, is_finalizing: "Callable[[], bool]" = sys.is_finalizing) -> None:
        if is_finalizing() or not hasattr(self, "_context"):
            return
        try:
            _unload(self.handle, self._context)
        except (ValueError, cu.CudaError):
            return  # its context has ended, or has failed


def _text(what: str, given: str) -> str:
    if not isinstance(given, str):
        raise TypeError(f"{what}: expected a str, not {type(given).__name__}")
    return given


def _list(what: str, given: "Iterable[str]") -> list[str]:
    if isinstance(given, str):
        raise TypeError(f"{what}: expected a list of str, not one str")
    return [_text(what, each) for each in given]


def _enter_context() -> None:
    """As CUDA's runtime does, this leaves the primary context retained and current."""
    cu.cuInit(0)
    if not cu.cuCtxGetCurrent():
        cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(cu.cuDeviceGet(0)))


def _unload(module: "cu.CUmodule", context: "cu.CUcontext") -> None:
    """On any thread, and whatever is being captured there."""
    cu.cuCtxPushCurrent(context)
    mode = cu.cuThreadExchangeStreamCaptureMode(cu.CU_STREAM_CAPTURE_MODE_RELAXED)
    try:
        cu.cuModuleUnload(module)
    finally:
        cu.cuThreadExchangeStreamCaptureMode(mode)
        cu.cuCtxPopCurrent()
