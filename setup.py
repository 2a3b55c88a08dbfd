"""Builds the extension modules. Everything else about the package is in pyproject.toml."""

import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

GCC_FLAGS = ["-O2", "-g0", "-fvisibility=hidden", "-fno-plt"]
# Each of these libraries has an extension of its own, beside the driver's `core`.
OTHER_LIBRARIES = ("nvrtc", "nvjitlink", "nvml")


class GenerateAndBuild(build_ext):
    def build_extension(self, extension: Extension) -> None:
        sys.path.insert(0, "gen")
        from cuload_gen.build import main as generate

        name = extension.name.removeprefix("cuload._")
        folder = Path(self.build_temp, "generated", name)
        library = "cuda" if name == "core" else name
        generate(str(folder), f"{library}:python")
        extension.sources = [*extension.sources, *map(str, sorted(folder.rglob("*.c")))]
        super().build_extension(extension)
        package = Path(self.get_ext_fullpath(extension.name)).parent
        for stubs in folder.rglob("*.pyi"):
            self.copy_file(str(stubs), str(package))


sources = Path("bindings/python/src")
files = [*sorted(sources.glob("*/*")), *sorted(Path("bindings/common").glob("*"))]
headers = [path.as_posix() for path in files if path.suffix == ".h"]
core = [path.as_posix() for path in files if path.suffix == ".c"]
# Python without the GIL has no stable ABI, so there a wheel serves one version.
stable_abi = not sysconfig.get_config_var("Py_GIL_DISABLED")


def extension(name: str, stem: str, hand_written: list[str]) -> Extension:
    return Extension(
        f"cuload._{name}",
        hand_written,
        depends=[*headers, f"include/{stem}.h", f"src/{stem}.c"],
        include_dirs=[sources.as_posix(), "include", "src"],
        libraries=[] if sys.platform == "win32" else ["dl", "m", "pthread"],
        extra_compile_args=[] if sys.platform == "win32" else GCC_FLAGS,
        py_limited_api=stable_abi,
    )


setup(
    ext_modules=[
        extension("core", "cuload", [*core, "src/cuload.c"]),
        *(extension(name, f"cuload_{name}", []) for name in OTHER_LIBRARIES),
    ],
    cmdclass={"build_ext": GenerateAndBuild},
    options={
        "bdist_wheel": {"py_limited_api": "cp311"} if stable_abi else {},
        "build": {"build_base": "build/pip"},
    },
)
