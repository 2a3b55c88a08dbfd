"""The generator's inputs: the descriptors, specs and rules, the C runtime and the version."""

from functools import cache
from pathlib import Path

from cuload_gen import effects_file, library_file, rules, spec
from cuload_gen.files import read_text
from cuload_gen.library import Library
from cuload_gen.model import Api

# An installed package carries its inputs, laid out as they are in a checkout.
_PACKAGE = Path(__file__).resolve().parent
_INSTALLED = (_PACKAGE / "data").is_dir()

ROOT = _PACKAGE / "data" if _INSTALLED else _PACKAGE.parents[1]
SPECS = ROOT / "spec"
LIBRARIES = ROOT / "libraries"
RUNTIME = ROOT / "src" / "runtime"

if _INSTALLED:
    from importlib.metadata import version

    VERSION = version("cuload")
else:
    VERSION = read_text(ROOT / "VERSION").strip()


DRIVER = "cuda"
READY = (DRIVER, "nvrtc", "nvjitlink", "nvml")
RECIPES = ("hip", "hiprtc", "cublas", "cusolver", "cusparse", "cufft", "nccl")


@cache
def library(name: str = DRIVER) -> Library:
    """One of the descriptors that come with cuload."""
    path = LIBRARIES / f"{name}.toml"
    return library_file.complete(library_file.read(path, LIBRARIES), str(path))


def facts(name: str = DRIVER) -> Api:
    """What a ready library's headers say. Its rules and effects take far longer to apply."""
    described = library(name)
    return spec.load(SPECS / described.spec_file, described)


def load(name: str = DRIVER) -> Api:
    """The whole model of a ready library."""
    described = library(name)
    api = rules.apply(facts(name), SPECS / described.rules_file)
    effects = described.ready.effects
    return effects_file.apply(api, SPECS / effects) if effects else api
