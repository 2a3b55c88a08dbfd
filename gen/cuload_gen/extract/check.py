"""`make spec-check`: says whether NVIDIA has published a release that the specs lack."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cuload_gen import project
from cuload_gen.errors import InputError
from cuload_gen.extract import toolkits
from cuload_gen.extract.toolkits import Toolkit
from cuload_gen.library import Library


def published(package: str) -> list[Toolkit]:
    """The versions on the index that pip is configured for, without pre-releases."""
    listing = toolkits.pip(f"list the versions of {package}", "index", "versions", package)
    versions = re.findall(r"(?m)^Available versions: (.*)", listing)
    if not versions:
        raise InputError(f"cannot find the versions of {package} in pip's answer:\n{listing}")
    return [Toolkit(*map(int, each)) for each in re.findall(r"(\d+)\.(\d+)\.(\d+)", versions[0])]


def steps(library: Library, pins_file: Path) -> list[str]:
    """The edits that bring a library's pins up to the last patch of every release."""
    key = library.pins
    pinned = toolkits.read(pins_file, key)
    packages = {toolkit.package(library.extract.wheels[0]) for toolkit in pinned}
    candidates = sorted(each for package in packages for each in published(package))
    last_patches = {each.release: each for each in candidates if each >= pinned[0]}
    pins = {toolkit.release: toolkit for toolkit in pinned}
    edits = []
    for release, last in last_patches.items():
        if release not in pins:
            edits.append(f'add "{last}" to {key}')
        elif last > pins[release]:
            edits.append(f'replace "{pins[release]}" with "{last}" in {key}')
    return edits


def main(pins_file: str, *names: str) -> None:
    with ThreadPoolExecutor() as pool:
        found = pool.map(lambda name: steps(project.library(name), Path(pins_file)), names)
        edits = [edit for each in found for edit in each]
    if edits:
        sys.exit(
            f"NVIDIA has published releases that the specs lack. In {pins_file}:\n"
            + "".join(f"  {edit}\n" for edit in edits)
            + "Then run `make spec`. docs/architecture.md has the remaining steps."
        )
    print(f"The specs have every release that NVIDIA has published: {', '.join(names)}.")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except InputError as error:
        sys.exit(str(error))
