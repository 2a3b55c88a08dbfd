"""What mypy and pyright make of the stubs."""

import importlib.util
import json
import re
import shutil
import sys
from pathlib import Path

from python.binding import FOLDER
from support import ROOT, lacking, run

TYPED = ROOT / "tests/python/typed.py"
PROGRAMS = [TYPED, *sorted((ROOT / "examples").glob("*.py"))]
LINES = enumerate(TYPED.read_text().splitlines(), 1)
WRONG = {(TYPED.name, number) for number, line in LINES if line.endswith("# wrong")}


def test_mypy_refuses_what_is_wrong_and_nothing_else(tmp_path):
    command = (sys.executable, "-m", "mypy", "--strict", *PROGRAMS)
    said = run(*command, env={"MYPYPATH": FOLDER}, cwd=tmp_path, check=False).stdout
    refused = {(name, int(line)) for name, line in re.findall(r"([^/\n]+):(\d+): error", said)}
    assert refused == WRONG, said


def test_pyright_refuses_what_is_wrong_and_nothing_else(tmp_path):
    """Its Python wrapper would look for a newer release, so node runs it directly."""
    package = importlib.util.find_spec("pyright")
    if not (package and shutil.which("node")):
        lacking("pyright", "pip install pyright, and apt install nodejs")
    (tmp_path / "pyrightconfig.json").write_text(json.dumps({"extraPaths": [str(FOLDER)]}))
    command = ("node", Path(package.origin).parent / "dist/index.js", "--outputjson")
    said = run(
        *command, "--pythonpath", sys.executable, *PROGRAMS, cwd=tmp_path, check=False
    ).stdout
    errors = [
        each for each in json.loads(said)["generalDiagnostics"] if each["severity"] == "error"
    ]
    refused = {(Path(each["file"]).name, each["range"]["start"]["line"] + 1) for each in errors}
    assert refused == WRONG, said
