"""nvJitLink, which links device code, under NVIDIA's names. Importing does not load it."""

from cuload import _libraries, _nvjitlink

_libraries.prefer_wheels(_nvjitlink)
_libraries.provide(globals(), _nvjitlink)
