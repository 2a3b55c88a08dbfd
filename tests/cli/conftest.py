import functools
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from cuload_gen import cli, project

load_once, facts_once = functools.cache(project.load), functools.cache(project.facts)


@pytest.fixture
def gen(tmp_path, monkeypatch, capsys):
    """Runs cuload-gen in an empty folder, and checks its exit status."""
    monkeypatch.setattr(project, "load", load_once)
    monkeypatch.setattr(project, "facts", facts_once)
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        actual = cli.main([str(word) for word in arguments])
        out, err = capsys.readouterr()
        assert actual == status, out + err
        return (
            json.loads(out) if "--json" in arguments and out else SimpleNamespace(out=out, err=err)
        )

    return run


@pytest.fixture
def write(gen):
    def to_file(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    return to_file


@pytest.fixture
def needs(gen, write):
    return lambda text, *options: gen("needs", "--json", write("a.c", text), *options)
