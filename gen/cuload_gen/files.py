"""Reading what people save, and writing so that a failure leaves earlier output as it was."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from cuload_gen.errors import InputError

MEGABYTE = 1 << 20
TEXT_LIMIT = 256 * MEGABYTE


def read_bytes(path: Path, limit: int) -> bytes:
    """A pipe or a device has no size to refuse it by, so it is read only as far as the limit."""
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            data = b"" if size > limit else file.read(-1 if path.is_file() else limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if max(size, len(data)) > limit:
        raise InputError(f"{path}: larger than the limit of {limit // MEGABYTE} MB")
    return data


def read_code(path: Path) -> str:
    """A user's source or list. Only its ASCII matters, so any comment's encoding will do."""
    data = read_bytes(path, TEXT_LIMIT)
    text = data.decode(json.detect_encoding(data), "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text") from None


def write_all(folder: Path, files: Mapping[str, str]) -> None:
    """Writes every file beside its place, and moves them in only once all are whole."""
    drafts: dict[Path, Path] = {}
    try:
        for name, text in files.items():
            path = folder / name
            if path.exists() and path.read_bytes() == text.encode():
                continue  # Its date stays, so nothing is rebuilt.
            path.parent.mkdir(parents=True, exist_ok=True)
            drafts[path] = path.with_name(f".{path.name}.{os.getpid()}")
            drafts[path].write_text(text, encoding="utf-8", newline="\n")
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from None
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
