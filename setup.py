"""Builds the extension module. Everything else about the package is in pyproject.toml."""

import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

GCC_FLAGS = ["-O2", "-g0", "-fvisibility=hidden", "-fno-plt"]


class GenerateAndBuild(build_ext):
    def build_extension(self, extension: Extension) -> None:
        sys.path.insert(0, "gen")
        from cuload_gen.build import main as generate

        folder = Path(self.build_temp)
        generate(str(folder), "python")
        extension.sources = [*extension.sources, *map(str, sorted(folder.glob("*.c")))]
        super().build_extension(extension)
        package = Path(self.get_ext_fullpath(extension.name)).parent
        self.copy_file(str(folder / "cuload" / "__init__.pyi"), str(package))


sources = Path("bindings/python/src")
files = [*sorted(sources.glob("*/*")), *sorted(Path("bindings/common").glob("*"))]
# Python without the GIL has no stable ABI, so there a wheel serves one version.
stable_abi = not sysconfig.get_config_var("Py_GIL_DISABLED")
setup(
    ext_modules=[
        Extension(
            "cuload._core",
            [*(path.as_posix() for path in files if path.suffix == ".c"), "src/cuload.c"],
            depends=[
                *(path.as_posix() for path in files if path.suffix == ".h"),
                "include/cuload.h",
            ],
            include_dirs=[sources.as_posix(), "include"],
            libraries=[] if sys.platform == "win32" else ["dl", "m"],
            extra_compile_args=[] if sys.platform == "win32" else GCC_FLAGS,
            py_limited_api=stable_abi,
        )
    ],
    cmdclass={"build_ext": GenerateAndBuild},
    options={
        "bdist_wheel": {"py_limited_api": "cp311"} if stable_abi else {},
        "build": {"build_base": "build/pip"},
    },
)
