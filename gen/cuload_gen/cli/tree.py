"""The files under the paths that a user names, and which of them an #include means."""

import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from cuload_gen.errors import InputError

# Those that need not be installed here: of C, POSIX, compilers, other systems and the toolkit.
SYSTEM_HEADERS = """
    assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal string
    stdalign stdarg stdatomic stdbit stdbool stdckdint stddef stdint stdio stdlib stdnoreturn
    tgmath threads time uchar wchar wctype alloca dirent dlfcn fcntl getopt libgen malloc memory
    netdb poll pthread pwd sched semaphore spawn strings syslog termios unistd arpa/* linux/* net/*
    netinet/* sys/* omp cpuid cxxabi *intrin arm_neon mach/* mach-o/* targetconditionals windows
    winsock2 ws2tcpip winternl versionhelpers aclapi sddl conio direct io process tchar strsafe
    psapi crtdbg d3d* dxgi* wrl wrl/* gl/* egl/* gles*/* opengl/* glut/* vulkan/* vdpau/* x11/*
    builtin_types driver_types vector_types vector_functions device_launch_parameters cuda_fp*
    cuda_bf16 cooperative_groups nvrtc nvjitlink nvml nvtoolsext nvtx3/* cublas* cufft* curand*
    cusolver* cusparse* cupti*
"""
SYSTEM_HEADER = re.compile("|".join(fnmatch.translate(f"{h}.h") for h in SYSTEM_HEADERS.split()))
is_file = os.path.isfile  # Unlike that of a Path, it does not fail on a name that is too long.


class Tree:
    """Paths are kept as strings, since a Path takes several times the memory."""

    def __init__(self) -> None:
        self.namesakes: dict[str, list[str]] = defaultdict(list)  # by name, in lower case

    def add(self, file: str) -> None:
        self.namesakes[Path(file).name.lower()].append(file)

    def headers(self, includer: str, name: str, quoted: bool) -> list[str]:
        """The file beside the includer, or else every named file whose path ends that way."""
        beside = Path(includer).parent / name
        if (quoted or beside.suffix) and is_file(beside) and not beside.samefile(includer):
            return [str(beside)]
        ending = "/" + name.lower().rpartition("./")[2]
        namesakes = self.namesakes.get(beside.name.lower(), ())
        return [file for file in namesakes if f"{Path.cwd()}/{file}".lower().endswith(ending)]


def is_system_header(name: str) -> bool:
    """C++'s own have neither a folder nor a suffix."""
    known = name.isidentifier() or bool(SYSTEM_HEADER.match(name.lower()))
    return known or is_file(f"/usr/include/{name}")


def implementations(header: str) -> Iterator[str]:
    """The sources that lie beside a header and have its name."""
    stem, _, suffix = header.rpartition(".")
    suffixes = ("c", "cc", "cpp", "cxx", "cu") if "h" in suffix else ()
    return filter(is_file, (f"{stem}.{each}" for each in suffixes))


def identity(file: str) -> int:
    """The same for every path to one file."""
    try:
        status = Path(file).stat()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    return status.st_dev << 64 | status.st_ino


def walk(folder: Path, failed: Callable[[OSError], None]) -> Iterator[Path]:
    """Without the files and folders whose names start with a dot."""
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=failed, followlinks=True):
        if (key := identity(parent)) in seen:
            folders.clear()
            continue
        seen.add(key)
        folders[:] = sorted(name for name in folders if name[0] != ".")
        yield from (Path(parent, name) for name in sorted(names) if name[0] != ".")
