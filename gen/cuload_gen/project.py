"""The generator's inputs: the spec, the rules, the C runtime and the version."""

from pathlib import Path

from cuload_gen import rules, spec
from cuload_gen.files import read_text
from cuload_gen.model import Api

ROOT = Path(__file__).resolve().parents[2]
SPEC = ROOT / "spec" / "cuda.json"
RULES = ROOT / "spec" / "rules.toml"
RUNTIME = ROOT / "src" / "runtime"
VERSION = read_text(ROOT / "VERSION").strip()


def load() -> Api:
    return rules.apply(spec.load(SPEC), RULES)
