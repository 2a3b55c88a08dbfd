"""The command cuload-gen. docs/cuload-gen.md is its manual."""

import io
import json
import os
import sys
import traceback
from contextlib import suppress
from typing import TextIO

from cuload_gen.errors import InputError

EXCEEDED = 1
FAILED = 2


def main(arguments: list[str] | None = None) -> int:
    """No exception may escape: Python would exit with 1, which says that --max is exceeded."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A file's name need not be in its encoding.
            stream.reconfigure(errors="backslashreplace")
    try:
        status, failure = run(arguments)
    except InputError as error:
        status, failure = FAILED, str(error)
    except MemoryError:
        status, failure = FAILED, "out of memory"
    except Exception:
        status, failure = FAILED, traceback.format_exc()
    if failure:
        with suppress(InputError):
            say(f"cuload-gen: {failure}", sys.stderr)
    return status


def run(arguments: list[str] | None) -> tuple[int, str]:
    # Imported here, since memory can run out as early as this.
    from cuload_gen.cli.options import parser

    options = parser().parse_args(arguments)
    answer = options.run(options)
    say(json.dumps(answer.data, indent=2) if options.json else "\n".join(answer.lines), sys.stdout)
    return answer.status, answer.failure


def say(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        # Python would try again at exit, and change the status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write the answer: {error.strerror}") from None
