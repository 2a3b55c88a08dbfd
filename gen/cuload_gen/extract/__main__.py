"""`make spec`: fetches the pinned toolkits' headers, and with --spec extracts them."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from cuload_gen.errors import InputError
from cuload_gen.extract import layout, merge, release, toolkits
from cuload_gen.files import write_all


def main() -> None:
    parser = argparse.ArgumentParser(prog="cuload_gen.extract", description=__doc__)
    parser.add_argument("pins", type=Path, help="spec/toolkits.toml")
    parser.add_argument("cache", type=Path, help="the folder that keeps the headers")
    parser.add_argument("--spec", type=Path, help="the file to write")
    args = parser.parse_args()
    pinned = toolkits.read(args.pins)
    toolkits.fetch(pinned, args.cache)
    if args.spec:
        folders = [args.cache / toolkit.release for toolkit in pinned]
        with ProcessPoolExecutor() as pool:
            releases = list(pool.map(release.read, folders, [t.version for t in pinned]))
        write_all(args.spec.parent, {args.spec.name: layout.dumps(merge.merge(releases))})


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(str(error))
