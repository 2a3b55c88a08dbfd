from cuload import *  # noqa: F403
from cuload import __all__ as __all__
from cuload import __version__ as __version__
from cuload import compile as compile
