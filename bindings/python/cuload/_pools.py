"""Whether another library keeps an array's memory from reuse until its current stream is done.

Whatever is in doubt gives False, and cuload then holds the array itself.
"""

import sys
from functools import lru_cache
from typing import Any

import cuload

_LEGACY_STREAM = 1
# Smaller tensors are held without asking: a whole queue of launches holds little memory that way.
_WORTH_ASKING = 1 << 20
_MOST_SEGMENTS = 4096
# The stream of each segment of PyTorch's, by the driver's ID, which no other allocation ever gets.
_segment_streams: dict[int, int | None] = {}
# In the order of cup_meet_torch. PyTorch keeps its C functions stable. The three of C++ have their
# types in their names, and without them tensors are asked and told through Python.
_TORCH_FUNCTIONS = (
    "aoti_torch_get_data_ptr",
    "aoti_torch_get_storage_offset",
    "aoti_torch_get_dtype",
    "aoti_torch_is_contiguous",
    "_ZN3c104cuda20getCurrentCUDAStreamEa",
    "_ZN2at6native6is_negERKNS_6TensorE",
    "_ZN2at6native18record_stream_cudaERNS_6TensorEN3c106StreamE",
)


def cupy_pools_on(array: Any, stream: int) -> bool:
    """CuPy has an arena for each stream. Only the state for pickling shows an array's."""
    try:
        memory = array.data.mem
        arena = memory.pool()._arena(0 if stream == _LEGACY_STREAM else stream)
        _rebuild, _arguments, state, *_ = memory.__reduce__()
        chunk, *_ = state
        return chunk.arena is arena
    except (AttributeError, TypeError, ValueError):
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


def _torch_stream(kind: type, device: int, stream: int) -> Any:
    """PyTorch's object for its current stream, if record_stream may be given that. Otherwise None.

    PyTorch must not be told of an ExternalStream, which may be gone when it frees the tensor. A
    pluggable allocator may ignore what it is told.

    If Python code has changed the current stream during the call, this raises LookupError, so that
    no answer is cached.
    """
    torch = sys.modules.get("torch")
    if torch is None or not issubclass(kind, torch.Tensor):
        return None
    if torch.cuda.get_allocator_backend() not in ("native", "cudaMallocAsync"):
        return None
    current = torch.cuda.current_stream(device)
    if (current.cuda_stream or _LEGACY_STREAM) != stream:
        raise LookupError(stream)
    is_external = stream != _LEGACY_STREAM and current.stream_id == stream
    return None if is_external else current


# As a decorator, the cache would fail mypy's stubtest.
torch_stream = lru_cache(256)(_torch_stream)


def has_torchs_deleter(storage: Any) -> bool:
    """PyTorch ignores record_stream for a storage that has any other."""
    try:
        return bool(sys.modules["torch"]._C._has_Standard_Deleter(storage._cdata))
    except AttributeError:
        return False


def torch_pools_on(storage: Any, stream: int) -> bool:
    """A snapshot of the allocator is slow, so each segment takes only one. Some give none."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(storage, torch.UntypedStorage):
        return False
    if storage.nbytes() < _WORTH_ASKING or not storage.resizable():
        return False
    if len(_segment_streams) >= _MOST_SEGMENTS:
        _segment_streams.clear()
    address = storage.data_ptr()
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


def torch_functions() -> tuple[tuple[type, type], tuple[Any, int, int, int], list[int]] | None:
    """PyTorch's two classes of tensor, a sample with its three addresses, and its functions."""
    import ctypes

    torch = sys.modules["torch"]
    try:
        library = ctypes.CDLL(torch._C.__file__)
        found = [ctypes.cast(library[name], ctypes.c_void_p) for name in _TORCH_FUNCTIONS]
    except (AttributeError, OSError):
        return None
    sample = torch.empty(1, device="cpu")
    return (
        (torch.Tensor, torch.nn.Parameter),
        (sample, sample._cdata, sample.untyped_storage()._cdata, sample.data_ptr()),
        [each.value or 0 for each in found],
    )
