"""The same as `cuload`, with the NULL stream standing for the calling thread's own."""

from cuload._names import provide as _provide

_provide(globals(), per_thread=True)
