"""`make spec-check`, against a package index in a folder."""

import os
import sys

import pytest

from support import ROOT, run


@pytest.fixture
def check(tmp_path):
    """Publishes the versions of each package, and checks nvJitLink's pins against them."""

    def check(pins, packages):
        for package, versions in packages.items():
            wheels = (f"{package.replace('-', '_')}-{each}-py3-none-any.whl" for each in versions)
            (tmp_path / package).mkdir()
            links = "".join(f'<a href="{wheel}">{wheel}</a>' for wheel in wheels)
            (tmp_path / package / "index.html").write_text(f"<!DOCTYPE html>{links}")
        (tmp_path / "pins.toml").write_text(f"nvjitlink = {pins}")
        env = {name: "" for name in os.environ if name.startswith("PIP_")}
        env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": tmp_path.as_uri()}
        command = sys.executable, "-m", "cuload_gen.extract.check", tmp_path / "pins.toml"
        return run(*command, "nvjitlink", env=env | {"PYTHONPATH": ROOT / "gen"}, check=False)

    return check


def test_older_releases_earlier_patches_and_pre_releases_are_not_missed(check):
    done = check(
        ["13.1.115"], {"nvidia-nvjitlink": ["13.0.88", "13.1.80", "13.1.115", "13.2.1rc1"]}
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "every release" in done.stdout


def test_each_missing_release_and_later_patch_is_named_with_its_step(check):
    packages = {
        "nvidia-nvjitlink-cu12": ["12.8.93", "12.9.86", "12.10.3"],
        "nvidia-nvjitlink": ["13.0.88", "13.0.100", "13.1.80", "13.1.115", "13.2.86", "14.0.1"],
    }
    done = check(["12.8.93", "12.9.86", "13.0.88", "13.2.86"], packages)
    assert done.returncode == 1
    assert done.stderr.splitlines()[1:-1] == [
        '  add "12.10.3" to nvjitlink',
        '  replace "13.0.88" with "13.0.100" in nvjitlink',
        '  add "13.1.115" to nvjitlink',
        '  add "14.0.1" to nvjitlink',
    ]
    assert "make spec" in done.stderr


def test_index_that_does_not_answer_is_not_taken_for_no_news(check):
    done = check(["13.0.88"], {})
    assert done.returncode == 1
    assert done.stderr.startswith("cannot list the versions of nvidia-nvjitlink:")
