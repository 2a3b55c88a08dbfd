"""Runs the built jar, and has the C compiler judge what it believes."""

import os
import re
from pathlib import Path

import pytest

from cuload_gen.model import Alias, Kind
from support import BUILD, ROOT, lacking, run

HERE = Path(__file__).parent
JAR = BUILD / "java/cuload.jar"
CLASSES = {"nvrtc": "Nvrtc", "nvjitlink": "NvJitLink", "nvml": "Nvml"}
ON_CLASS_PATH = [
    "--enable-native-access=ALL-UNNAMED",
    "-cp",
    f"{JAR}:{BUILD}/java/tests:{BUILD}/java/tools/*",
]
JUDGES = """
#include <stddef.h>
#define STRUCT(T, size, align) _Static_assert(sizeof(T) == size && _Alignof(T) == align, #T);
#define MEMBER(T, m, at, size) \\
    _Static_assert(offsetof(T, m) == at && sizeof(((T *)0)->m) == size, #T "." #m);
#define CONSTANT(name, value) _Static_assert((int)(size_t)(name) == value, #name);
"""


def own_launcher():
    home = os.environ.get("CULOAD_JDK") or lacking("JDK 22 and Maven", "run `make test-java`")
    return [Path(home, "bin/java")]


def java(*arguments, launcher=None, driver=None, env=None, **options):
    command = [*(launcher or own_launcher()), "-XX:TieredStopAtLevel=1", *arguments]
    env = (env or {}) | ({"CULOAD_DRIVER": driver} if driver else {})
    return run(*command, env=env, **options)


def junit(*classes, flags=(), on_class_path=ON_CLASS_PATH, **options):
    launch = ["org.junit.platform.console.ConsoleLauncher", "execute", "--fail-if-no-tests"]
    launch += ["--disable-banner", "--disable-ansi-colors"]
    launch += [f"-c={name}" for name in classes]
    report = java(*flags, *on_class_path, *launch, **options).stdout
    if aborted := re.search("Assumption failed: (.*)", report):
        pytest.skip(aborted[1])


def judge(text, *flags):
    run("cc", "-fsyntax-only", *flags, "-xc", "-", input=text)


def built(library, *sources):
    flags = ["-shared", "-fPIC", "-pthread", "-Wl,-Bsymbolic", f"-I{ROOT}/include"]
    run("cc", *flags, *sources, "-o", library)
    return library


def struct_names(model):
    names = [name for name, record in model.records.items() if not record.nested]
    return names + [
        name
        for name, alias in model.types.items()
        if isinstance(alias, Alias) and alias.target.kind is Kind.RECORD
    ]
