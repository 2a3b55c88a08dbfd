"""The first pass over a program: what its files include and define, and signs of hidden calls."""

import fnmatch
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from cuload_gen.cli.findings import Findings, Obstacle
from cuload_gen.cli.macros import NUMBER, Macros
from cuload_gen.cli.source import HASH, INCLUDE_STEPS, SUSPECT, Source, macro_steps, word
from cuload_gen.cli.tree import Kind, Tree, is_file, kind_by_name
from cuload_gen.files import read_code

MAJOR, PER_THREAD = "CULOAD_CUDA_MAJOR", "CUDA_API_PER_THREAD_DEFAULT_STREAM"
DIRECTIVE = re.compile(rf"{HASH}(\w*+)[ \t\v]*+((\w*+)(\([^()\n]*+\))?(.*))")
C_HEADERS = """
    assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal string
    stdalign stdarg stdatomic stdbit stdbool stdckdint stddef stdint stdio stdlib stdnoreturn
    tgmath threads time uchar wchar wctype dlfcn fcntl pthread unistd
"""
STANDARD_HEADER = rf"(?:{'|'.join(C_HEADERS.split())})\.h"
# Any other name in quotes may be the program's own, as "threads.h" and "time.h" often are.
STANDARD_IN_QUOTES = ("stddef.h", "stdint.h", "stdio.h", "stdlib.h")
# The start of a file that sets MAJOR before all but macros, standard headers and an include guard.
SETS_MAJOR = re.compile(
    r"(?:\s*+#ifndef (\w++)\s*+#define \1\b)?"
    rf"(?:\s*+#(?:define|pragma|include\s*+<(?:\w++|{STANDARD_HEADER})>).*+){{0,40}}?"
    rf"(?:\s*+#ifndef {MAJOR})?\s*+#\s*+define {MAJOR}\b"
)
# In a build file: a macro, with or without -D, and a source.
DEFINITION = re.compile(r"""(-D\s*+|\b)(\w++)(\([\w, ]*+\))?=[\\"']*+(\w++)""")
SOURCE_NAME = re.compile(r"(?<![\w./+-])/?([\w./+-]{1,200}\.(?:c|cc|cpp|cxx|cu|h|hpp|cuh))\b")

API_HEADER = re.compile(
    r"(?:(?:.*/)?cuload(?:_nvrtc|_nvjitlink|_nvml)?|nvrtc|nvJitLink|nvml"
    r"|cuda(?:D3D\d+|E?GL|Profiler|VDPAU|_runtime|_runtime_api)?(?:Typedefs)?)\.h"
)
MAY_INCLUDE_CUDA_H = re.compile(r"(?i)(?:cuda|cupti)(?!.*/cuload\w*\.h)")
# A program may have a header of the same name, but not with the same include guard.
NVIDIAS_GUARD = re.compile(
    r"#\s*+define (?:__cuda_cuda_h__|__nvml_nvml_h__|__NVRTC_H__|nvJitLink_INCLUDED|cuda_profiler_H"
    r"|__CUDA_RUNTIME(?:_API)?_H__|CUDA(?:D3D\d+|E?GL|VDPAU|\w*TYPEDEFS)_H)\b"
)
# Others that need not be installed here: of POSIX, compilers, other systems and the toolkit.
SYSTEM_HEADERS = """
    alloca dirent getopt libgen malloc memory netdb poll pwd sched semaphore spawn strings syslog
    termios arpa/inet net/if linux/* netinet/* sys/* omp cpuid cxxabi *intrin arm_neon mach/*
    mach-o/* targetconditionals windows winsock2 ws2tcpip winternl versionhelpers aclapi sddl conio
    direct io process tchar strsafe psapi crtdbg d3d[0-9]* d3dcompiler dxgi dxgi1_? wrl wrl/* gl/*
    egl/* gles*/* opengl/* glut/* vulkan/* vdpau/* x11/* builtin_types driver_types vector_types
    vector_functions device_launch_parameters cupti cuda_fp[0-9] cuda_[fb][fp]16 cooperative_groups
    nvtx3/* nvtoolsext cublas cublas_v2 cublaslt cufft cufftxt curand curand_kernel cusolverdn
    cusolversp cusparse
"""
SYSTEM_HEADER = re.compile("|".join(fnmatch.translate(f"{h}.h") for h in SYSTEM_HEADERS.split()))

OTHER_SYMBOL = r'\([^,()]{1,99}+,\s*+"(?!cu)\w++"\)'  # To look up one such name hides nothing.
SIGNS = {
    rf"(?:{word('dlsym', 'dlvsym', 'GetProcAddress')})(?!{OTHER_SYMBOL})": Obstacle.OWN_LOADER,
    r"cu(?:GetProcAddress|load_symbol\b|daGetDriverEntryPoint)": Obstacle.OWN_LOADER,
    r'"(?<!cuload_load\(")[\w./]*?(?:libcuda\.so[.1]*|nvcuda(?:\.dll)?)"': Obstacle.OWN_LOADER,
    r"<<<(?<!operator<<<)": Obstacle.RUNTIME,
    r'cuda_runtime(?:_api)?\.h[">]': Obstacle.RUNTIME,
    r"cuda(?<!\wcuda)(?:Malloc|Free|[GS]etDevice)\w*+\(": Obstacle.RUNTIME,
    r"%[:>]": Obstacle.DIGRAPH,
    r'(?:asm(?<![a-z]asm)|_Pragma)(?:\s*+\w{1,20}+){0,3}+\s*+\((?:\s*+\w*+"[^"]*+")*?\s*+\w*+'
    rf'(?:{re.escape(SUSPECT)}|"cu)': Obstacle.ASSEMBLY,
}


class Program:
    def __init__(
        self,
        paths: list[Path],
        names: Collection[str] = (),
        is_vendors: Callable[[Path], bool] = lambda header: False,
        folders: Iterable[Path] = (),
    ) -> None:
        """`names` are the entry points that macros may touch. A vendor's header is not read."""
        self.findings, self.macros = Findings(), Macros(names)
        self.tree = Tree(paths, folders, self.findings)
        self.steps: dict[str, float] = {}  # taken so far, on each of the program's own sources
        self.majors: dict[str, str] = {}  # each value that MAJOR is given, with a place
        self.per_thread = self.defines_major = self.includes_cuda_h = False
        # Whether some file that does not begin by setting MAJOR is a unit, or includes the API.
        self.unit_lacks_major, self.includer_lacks_major = not self.tree.files[Kind.UNIT], False
        for file in self.tree.files[Kind.OTHER]:
            self.read_build_file(Path(file))
        for file in self.tree.sources:
            if not is_vendors(Path(file).resolve()) and (source := self.source(file)):
                self.read(source)

    @property
    def may_miss_major(self) -> bool:
        """A toolkit's cuda.h ignores MAJOR, and cuload.h adds nothing to it."""
        is_left_out = self.unit_lacks_major and self.includer_lacks_major
        return not self.defines_major or is_left_out or self.includes_cuda_h

    def read_build_file(self, path: Path) -> None:
        text = read_code(path)
        for flag, name, parameters, body in set(DEFINITION.findall(text)):
            if name == MAJOR:
                self.majors.setdefault(body, str(path))
            elif flag or body.startswith("cu"):
                self.macros.define(name, parameters, body)
        self.tree.reach(str(path.parent / name) for name in SOURCE_NAME.findall(text))

    def source(self, path: str) -> Source | None:
        """None for a file of cuload's or NVIDIA's, which names all of the API and calls none."""
        text = read_code(Path(path))
        top = text[:400].lower()
        is_pair = "/* generated by cuload-gen " in top
        if is_pair and " with wrap " in top and path.endswith(".h"):  # It leads to the library's.
            text = "".join(f"#include <{h}>\n" for h in re.findall(r'\n#include "(.*)"', text))
        elif is_pair or (API_HEADER.fullmatch(Path(path).name) and NVIDIAS_GUARD.search(text)):
            self.findings.note("skipped the copies of cuload and of NVIDIA's headers")
            return None
        return Source(path, text, self.steps.get(path, 0))

    def read(self, source: Source) -> None:
        path, kind = source.path, kind_by_name(Path(source.path))
        lacks_major = not SETS_MAJOR.match(source.code)
        gets_api_by_flag = kind is Kind.UNIT and "include" not in source.code
        self.includer_lacks_major |= gets_api_by_flag and lacks_major and "cu" in source.code
        may_come_first = kind is Kind.UNIT or bool(re.fullmatch(STANDARD_HEADER, Path(path).name))
        self.unit_lacks_major |= lacks_major and may_come_first
        if source.oddity:
            self.findings.obstruct(Obstacle.ODD, path, detail=source.oddity)
        for sign, obstacle in SIGNS.items():
            if found := re.search(sign, source.code):
                self.findings.obstruct(obstacle, path, source.place(found.start()))
        for found in source.matches(DIRECTIVE, source.code, steps=4):
            directive, rest, name, parameters, body = found.groups("")
            if directive in ("define", "undef") and name == MAJOR:
                self.majors.setdefault(body.strip(), source.place(found.start(1)))
                self.defines_major = True
            elif directive == "define":
                source.spend(0 if NUMBER.fullmatch(body) else macro_steps(rest))
                self.macros.define(name, parameters, body)
                self.per_thread |= name == PER_THREAD
            elif directive in ("include", "include_next", "import"):
                source.spend(INCLUDE_STEPS)
                if self.include(path, source.place(found.start(1)), rest):
                    self.includer_lacks_major |= lacks_major
                    self.includes_cuda_h |= bool(MAY_INCLUDE_CUDA_H.search(rest))
        self.steps[path] = source.steps
        if kind is Kind.HEADER:  # gpu.c beside gpu.h
            self.tree.reach(path.rpartition(".")[0] + suffix for suffix in Kind.UNIT.value.split())

    def include(self, includer: str, place: str, text: str) -> bool:
        """Returns whether the header may be the API's."""
        if not (found := re.match(r'"[^"]*"|<[^>\v]*>', text)):
            self.findings.obstruct(Obstacle.COMPUTED_INCLUDE, includer, place)
            return True
        name = found[0][1:-1].encode("latin-1").decode().replace("\\", "/")
        is_quoted = text.startswith('"')
        if paths := self.tree.headers(includer, name, is_quoted):
            self.tree.reach(paths)
            return bool(API_HEADER.fullmatch(Path(name).name))
        if name in STANDARD_IN_QUOTES or (not is_quoted and is_system_header(name)):
            # With -I, the program's own header of that name would come first.
            self.tree.reach([f"include/{name}", f"{Path(includer).parent}/../include/{name}"])
            return "cuload" in name or bool(MAY_INCLUDE_CUDA_H.search(name))
        if not API_HEADER.fullmatch(name):
            obstacle = Obstacle.ABSENT_HEADER if is_quoted else Obstacle.LIBRARY_HEADER
            self.findings.obstruct(obstacle, name, place, name)
        return True


def is_system_header(name: str) -> bool:
    """C++'s own have neither a folder nor a suffix."""
    is_known = re.fullmatch(STANDARD_HEADER, name) or SYSTEM_HEADER.match(name.lower())
    return name.isidentifier() or bool(is_known) or is_file(f"/usr/include/{name}")
