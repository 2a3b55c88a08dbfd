import shutil

import pytest

from support import ROOT, need, run


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as a git repository elsewhere, with nothing built."""
    need("git", "apt install git")
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", f"--git-dir={folder}/.git"]
    run("git", "init", "-q", "-b", "main", folder)
    run(*git, f"--work-tree={ROOT}", "add", "-A", cwd=ROOT)
    run(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "Test", cwd=folder)
    run(*git, "reset", "-q", "--hard", cwd=folder)
    return folder


@pytest.fixture
def consumer(tmp_path, monkeypatch):
    """Works in a copy of the consumer project, out of reach of the make that runs the tests."""
    for name in ("MAKEFLAGS", "MAKELEVEL", "BUILD", "CACHE", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    folder = shutil.copytree(ROOT / "tests/packages/consumer", tmp_path / "consumer")
    monkeypatch.chdir(folder)
    return folder
