"""NVRTC, which compiles CUDA C++, under NVIDIA's names. Importing does not load it."""

from cuload import _libraries, _nvrtc

_libraries.prefer_wheels(_nvrtc)
_libraries.provide(globals(), _nvrtc)
