"""What is quick to test of `make release`. Its parts test their own files as they make them."""

import tarfile
import tomllib
from pathlib import Path

from cuload_gen.project import READY, VERSION
from support import CACHE, ROOT, real_driver, run

PAIRS = f"cuload-pairs-{VERSION}"


def make_release(folder, parts, **options):
    """Leaves out the generator, and the toolchains that only the other parts need."""
    Path(folder, ".cache").symlink_to(CACHE)
    settings = (f"RELEASE_PARTS={parts}", "GENERATE=true")
    left_out = ("--assume-old=release-needs", "--assume-old=setup-java")
    return run("make", "-C", folder, "release", *settings, *left_out, **options)


def test_a_release_is_whole_or_absent_and_its_pairs_are_reproducible(consumer, repository):
    real_driver("595")
    run("git", "clone", "-q", repository, "Pat's clone")
    make_release("Pat's clone", "release-pairs")
    release = Path("Pat's clone/build/release")
    assert run("sha256sum", "-c", "SHA256SUMS", cwd=release).stdout == f"{PAIRS}.tar.gz: OK\n"
    with tarfile.open(release / f"{PAIRS}.tar.gz") as archive:
        names = [name.removeprefix(f"{PAIRS}/") for name in archive.getnames()]
    others = [name for name in names if not name.startswith("include/")]
    assert others[0] == "LICENSE" and len(others) == 1 + len(READY)

    run("git", "clone", "-q", repository, "other", umask=0o077)
    Path("other/include/untracked.h").touch()
    Path("other/build/release").mkdir(parents=True)
    failed = make_release("other", "release-pairs broken-part", check=False)
    assert failed.returncode != 0 and not Path("other/build/release").exists()
    again = Path(f"other/build/releasing/release/{PAIRS}.tar.gz")
    assert again.read_bytes() == (release / again.name).read_bytes()


def test_the_python_package_lists_every_folder_of_the_generator():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT / "gen") for path in (ROOT / "gen").rglob("*.py")}
    assert {".".join(folder.parts) for folder in folders} <= set(listed)


def test_the_python_package_lists_every_file_that_the_generator_reads():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    for package, patterns in settings["package-data"].items():
        if package.startswith("cuload_gen."):
            folder = ROOT / settings["package-dir"][package]
            listed = {path for pattern in patterns for path in folder.glob(pattern)}
            assert listed == {path for path in folder.rglob("*") if path.is_file()}
