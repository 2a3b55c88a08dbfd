"""The CUDA driver API under NVIDIA's names. Importing it never touches the driver."""

from cuload._names import provide as _provide

_provide(globals(), per_thread=False)
