"""Whether another library keeps an array's memory from reuse until its current stream is done.

Whatever is in doubt gives False, and cuload then holds the array itself.
"""

import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import cuload

_LEGACY_STREAM = 1
# Smaller tensors are held without asking: a whole queue of launches holds little memory that way.
_WORTH_ASKING = 1 << 20
_MOST_SEGMENTS = 4096
# The stream of each segment of PyTorch's, by the driver's ID, which no other allocation ever gets.
_segment_streams: dict[int, int | None] = {}


def cupy_pools_on(array: Any, stream: int) -> bool:
    """CuPy has an arena for each stream. Only the state for pickling shows an array's."""
    try:
        memory = array.data.mem
        arena = memory.pool()._arena(0 if stream == _LEGACY_STREAM else stream)
        return memory.__reduce__()[2][0].arena is arena
    except (AttributeError, IndexError, TypeError):
        return False


def owner_of(stream: int) -> object:
    """CuPy's current stream, if it is this one and lasts as long as that object. Otherwise None."""
    cuda = sys.modules.get("cupy.cuda")
    if cuda is None or not hasattr(cuda, "get_current_stream"):
        return None
    current = cuda.get_current_stream()
    if type(current) is not cuda.Stream or current.ptr != stream or current.device_id < 0:
        return None
    return current if getattr(current, "_foreign_stream_ref", None) is None else None


def _make_judge(kind: type, device: int, stream: int) -> Callable[[Any, Any], bool]:
    """A function of a tensor and its storage, for the stream that is current now.

    A storage that cannot be resized is another library's memory, which PyTorch cannot hold back.
    """
    torch = sys.modules.get("torch")
    if torch is None or not issubclass(kind, torch.Tensor):
        return lambda _tensor, _storage: False
    current = torch.cuda.current_stream(device)

    def tell(tensor: Any, storage: Any) -> bool:
        if not storage.resizable():
            return False
        tensor.record_stream(current)
        return True

    def ask(_tensor: Any, storage: Any) -> bool:
        if storage.nbytes() < _WORTH_ASKING or not storage.resizable():
            return False
        return _torch_pools_on(storage.data_ptr(), stream)

    # PyTorch must not be told of an ExternalStream, which may be gone when it frees the tensor.
    is_external = stream != _LEGACY_STREAM and current.stream_id == stream
    return ask if is_external else tell


judge_of = lru_cache(256)(_make_judge)


def _torch_pools_on(address: int, stream: int) -> bool:
    """A snapshot is slow, so each segment takes only one. Some allocators give none."""
    if len(_segment_streams) >= _MOST_SEGMENTS:
        _segment_streams.clear()
    try:
        allocation: Any = cuload.cuPointerGetAttribute(
            cuload.CU_POINTER_ATTRIBUTE_BUFFER_ID, address
        )
        if allocation not in _segment_streams:
            _segment_streams[allocation] = _segment_stream(address)
    except RuntimeError:
        return False
    return _segment_streams.get(allocation) == stream


def _segment_stream(address: int) -> int | None:
    for segment in sys.modules["torch"].cuda.memory_snapshot():
        if 0 <= address - segment["address"] < segment["total_size"]:
            return int(segment["stream"])
    return None


def torch_inner(tensor: Any) -> tuple[int, tuple[int, ...]] | None:
    """PyTorch's own object, and the C functions that read it. A subclass may have more state."""
    torch = sys.modules.get("torch")
    if torch is None or type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        return None
    getters = _remembered_getters(torch._C.__file__)
    return (tensor._cdata, getters) if getters else None


def _getters(library: str) -> tuple[int, ...]:
    import ctypes

    names = ("get_data_ptr", "get_dtype", "is_contiguous")
    try:
        found = [ctypes.CDLL(library)[f"aoti_torch_{name}"] for name in names]
    except (AttributeError, OSError):
        return ()
    return tuple(ctypes.cast(each, ctypes.c_void_p).value or 0 for each in found)


_remembered_getters = lru_cache(1)(_getters)
