"""NVML, which watches and manages GPUs, under NVIDIA's names. Importing does not load it."""

from cuload import _libraries, _nvml

_libraries.provide(globals(), _nvml)
