"""`make spec`: fetches a ready library's pinned headers, and with --spec extracts them."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from cuload_gen import project
from cuload_gen.errors import InputError
from cuload_gen.extract import layout, merge, release, toolkits
from cuload_gen.files import write_all


def main() -> None:
    parser = argparse.ArgumentParser(prog="cuload_gen.extract", description=__doc__)
    parser.add_argument("library", help="the name of its descriptor in libraries/")
    parser.add_argument("cache", type=Path, help="the folder that keeps its headers")
    parser.add_argument("--spec", action="store_true", help="write its spec")
    args = parser.parse_args()
    library = project.library(args.library)
    if not library.extract.wheels:
        raise InputError(f"{library.path}: [extract] names no wheels")
    pinned = toolkits.read(project.SPECS / "toolkits.toml", library.pins)
    toolkits.fetch(library.extract, pinned, args.cache)
    if args.spec:
        folders = [args.cache / toolkit.release for toolkit in pinned]
        with ProcessPoolExecutor() as pool:
            read = partial(release.read, library)
            releases = list(pool.map(read, folders, [t.version for t in pinned]))
        write_all(project.SPECS, {library.spec_file: layout.dumps(merge.merge(library, releases))})


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
