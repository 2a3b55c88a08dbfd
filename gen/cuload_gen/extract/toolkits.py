"""The pinned toolkits, and fetching their headers from NVIDIA's wheels."""

import re
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from cuload_gen.errors import InputError
from cuload_gen.files import read_text
from cuload_gen.library import Extraction
from cuload_gen.versions import release_name, version_of

LINUX = [f"manylinux{tag}_x86_64" for tag in ("1", "2010", "2014", "_2_28")]
WINDOWS = ["win_amd64"]


@dataclass(frozen=True, order=True)
class Toolkit:
    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return f"{self.release}.{self.patch}"

    @property
    def release(self) -> str:
        return release_name(self.version)

    @property
    def version(self) -> int:
        return version_of(self.major, self.minor)

    def package(self, wheel: str) -> str:
        """Before 13, the name of a wheel ends in its major version."""
        return wheel if self.major >= 13 else f"{wheel}-cu{self.major}"

    def wheels(self, how: Extraction) -> list[tuple[str, list[str]]]:
        """Requirements, each with its platforms."""
        first, *others = [*how.wheels, *(how.wheels_from_13 if self.major >= 13 else ())]
        pinned = f"{self.package(first)}=={self}"
        wheels = [
            (pinned, LINUX),
            *((f"{self.package(name)}=={self.release}.*", LINUX) for name in others),
        ]
        return [(pinned, WINDOWS), *wheels] if how.windows_wheel else wheels


def read(path: Path, key: str) -> list[Toolkit]:
    try:
        pins = tomllib.loads(read_text(path)).get(key)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(pins, list) or not pins:
        raise InputError(f"{path}: expected a list named {key}")
    toolkits: dict[str, Toolkit] = {}
    for pin in pins:
        if not re.fullmatch(r"\d+\.\d+\.\d+", str(pin)):
            raise InputError(f'{path}: {pin!r} is not a version such as "12.4.127"')
        toolkit = Toolkit(*map(int, pin.split(".")))
        if toolkits.setdefault(toolkit.release, toolkit) is not toolkit:
            raise InputError(f"{path}: release {toolkit.release} is listed twice")
    return sorted(toolkits.values())


def pip(task: str, *arguments: str) -> str:
    """Runs pip and returns what it printed. `task` follows "cannot" if it fails."""
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"cannot {task}:\n{done.stderr.strip()}")
    return done.stdout


def fetch(how: Extraction, toolkits: list[Toolkit], cache: Path) -> None:
    """Leaves each toolkit's headers in cache/RELEASE, a link to a folder named for its pin."""
    cache.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda toolkit: _fetch(how, toolkit, cache), toolkits))


def _fetch(how: Extraction, toolkit: Toolkit, cache: Path) -> None:
    folder = cache / str(toolkit)
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=cache) as work:
            for requirement, platforms in toolkit.wheels(how):
                _unpack_headers(requirement, platforms, Path(work, "include"))
            Path(work, "include").rename(folder)
    link = cache / toolkit.release
    if link.resolve() != folder.resolve():
        link.unlink(missing_ok=True)
        link.symlink_to(folder.name)


def _unpack_headers(requirement: str, platforms: list[str], into: Path) -> None:
    with tempfile.TemporaryDirectory() as work:
        options = ["-q", "--no-deps", "--only-binary=:all:", f"--dest={work}"]
        options += [f"--platform={platform}" for platform in platforms]
        pip(f"download {requirement}", "download", *options, requirement)
        with zipfile.ZipFile(next(Path(work).iterdir())) as wheel:
            for member in wheel.infolist():
                _, found, member.filename = member.filename.partition("/include/")
                if found and member.filename:
                    wheel.extract(member, into)
