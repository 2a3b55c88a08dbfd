import json
from pathlib import Path
from types import SimpleNamespace

import pytest

import support
from cuload_gen import cli, project


@pytest.fixture
def gen(tmp_path, monkeypatch, capsys):
    """Runs cuload-gen in an empty folder, and checks its exit status."""
    api = support.api()
    monkeypatch.setattr(project, "load", lambda: api)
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
