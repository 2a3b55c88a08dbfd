"""The generator's inputs: the spec, the rules, the C runtime and the version."""

from pathlib import Path

from cuload_gen import effects_file, rules, spec
from cuload_gen.files import read_text
from cuload_gen.model import Api

# An installed package carries its inputs, laid out as they are in a checkout.
_PACKAGE = Path(__file__).resolve().parent
_INSTALLED = (_PACKAGE / "data").is_dir()

ROOT = _PACKAGE / "data" if _INSTALLED else _PACKAGE.parents[1]
SPEC = ROOT / "spec" / "cuda.json"
RULES = ROOT / "spec" / "rules.toml"
EFFECTS = ROOT / "spec" / "effects.toml"
RUNTIME = ROOT / "src" / "runtime"

if _INSTALLED:
    from importlib.metadata import version

    VERSION = version("cuload")
else:
    VERSION = read_text(ROOT / "VERSION").strip()


def load() -> Api:
    return effects_file.apply(rules.apply(spec.load(SPEC), RULES), EFFECTS)
