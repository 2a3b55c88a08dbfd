"""For `make release-crate`: the crate's files, and a program outside the checkout that uses it."""

import re
import tomllib

import pytest

from rust.cargo import CRATE, cargo, unpacked, user
from support import BUILD, api, real_library


@pytest.fixture
def crate(tmp_path):
    return unpacked(BUILD / f"rust/package/{CRATE}.crate", tmp_path)


def test_crate_holds_only_what_builds_it(crate):
    wanted = r"""\.cargo_vcs_info\.json | Cargo\.(lock|toml|toml\.orig) | LICENSE | docs/rust\.md
        | bindings/rust/(build|src/.*|examples/.*)\.rs | include/.*\.h | src/cuload\w*\.c"""
    files = [str(path.relative_to(crate)) for path in crate.rglob("*") if path.is_file()]
    assert [file for file in files if not re.fullmatch(wanted, file, re.VERBOSE)] == []


def test_manifest_has_what_a_registry_shows(crate):
    package = tomllib.loads((crate / "Cargo.toml").read_text())["package"]
    shown = {"description", "license", "documentation", "keywords", "categories", "rust-version"}
    assert shown <= package.keys()
    assert (crate / package["readme"]).read_text()


def test_program_with_every_feature_builds_and_runs(crate, tmp_path):
    features = list(tomllib.loads((crate / "Cargo.toml").read_text())["features"])
    example = (crate / "bindings/rust/examples/jit.rs").read_text()
    package = user(tmp_path, f'path = "{crate}", features = {features}', {"src/main.rs": example})
    releases = {"nvrtc": "13.5.79", "nvjitlink": "13.5.79", "nvml": "550"}
    env = {api(name).library.setting: real_library(name, of) for name, of in releases.items()}
    env |= {"CULOAD_DRIVER": "/absent", "CARGO_TARGET_DIR": tmp_path / "target"}
    said = cargo("run", "-q", cwd=package, env=env)
    assert "Compiled two parts and linked them" in said.stdout
    assert not said.stderr
