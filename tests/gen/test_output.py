"""Reading the spec, and writing the generated files."""

import functools
import sys

import pytest

from cuload_gen import project, spec
from cuload_gen.emit import compat, header, loader
from cuload_gen.errors import InputError
from cuload_gen.files import write_all
from support import ROOT, SPEC, api, run

INPUTS = ["libraries", "spec", "gen", "src/runtime", "VERSION"]


@functools.cache
def generated():
    outputs = [("include", header), ("include", compat), ("src", loader)]
    return {
        f"{folder}/{name}": text
        for library in project.READY
        for folder, emitter in outputs
        for name, text in emitter.emit(api(library)).items()
    }


def test_committed_pair_is_what_the_generator_writes():
    # `make` has just rewritten the files, so only git still knows what was committed.
    status = run("git", "status", "--porcelain", *INPUTS, cwd=ROOT, check=False)
    inputs_are_committed = status.returncode == 0 and not status.stdout
    for name, text in generated().items():
        assert (ROOT / name).read_text() == text, name
        if inputs_are_committed:
            assert run("git", "show", f"HEAD:./{name}", cwd=ROOT).stdout == text, name


def test_generating_needs_only_the_standard_library_and_no_hash_order(tmp_path):
    env = {"PYTHONPATH": ROOT / "gen", "PYTHONHASHSEED": 7}
    run(sys.executable, "-S", "-m", "cuload_gen.build", tmp_path, "header", "loader", env=env)
    assert (tmp_path / "cuload.h").read_text() == generated()["include/cuload.h"]
    assert (tmp_path / "cuload.c").read_text() == generated()["src/cuload.c"]


def test_failed_write_leaves_earlier_output_as_it_was(tmp_path):
    (tmp_path / "first").write_text("old")
    (tmp_path / "second").mkdir()
    with pytest.raises(InputError, match="second: cannot write"):
        write_all(tmp_path, {"first": "new", "second": "new"})
    assert (tmp_path / "first").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first", "second"]


def test_spec_reads_the_same_as_windows_saves_it(tmp_path):
    saved = tmp_path / "cuda.json"
    saved.write_bytes(b"\xef\xbb\xbf" + SPEC.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert spec.load(saved, project.library()) == spec.load(SPEC, project.library())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "format 1, found format 2"),
        ('"format": 1,', '"format": 1', r"cuda\.json:3: Expecting"),
        ('"cuInit", "since"', '"cuInit", "sinse"', "cuInit: 'since' is missing"),
        (
            '"dptr", "type": "CUdeviceptr"',
            '"dptr", "type": "CUnone"',
            "'CUnone' is missing or unknown",
        ),
    ],
)
def test_damaged_spec_is_named_with_its_cause(old, new, message, tmp_path):
    (tmp_path / "cuda.json").write_text(SPEC.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        spec.load(tmp_path / "cuda.json", project.library())
