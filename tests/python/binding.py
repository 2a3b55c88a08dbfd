"""The binding under test, and a window into the fake driver of fake.c."""

import ctypes
import os
import sys
import time
from pathlib import Path

from support import BUILD, ROOT, run

INSTALLED = os.environ.get("CULOAD_INSTALLED")
FOLDER = Path(INSTALLED or BUILD / "python")
FAKE = BUILD / "python/fake/libcuda.so.1"
FAKE_NVML = BUILD / "python/nvml/libnvidia-ml.so.1"
FAKE_NVML_535 = BUILD / "python/nvml-535/libnvidia-ml.so.1"
SIMULATOR = BUILD / "python/simulator/libcuda.so.1"
SIMULATED = os.environ.get("CULOAD_DRIVER") == str(SIMULATOR)
BUILT = (FOLDER / "cuload/_core.abi3.so").exists()

sys.path.insert(0, str(FOLDER))
cu = __import__("cuload") if BUILT else None


def python(*arguments, driver=FAKE, env=None, **options):
    """Runs a new interpreter that has the binding."""
    path = os.pathsep.join(map(str, (FOLDER, ROOT / "gen", ROOT / "tests")))
    env = {"PYTHONPATH": path} | (env or {})
    env |= {"CULOAD_DRIVER": driver} if driver else {}
    return run(sys.executable, "-X", "dev", *arguments, env=env, timeout=300, **options)


def kernel(*types, name="only", preface=""):
    """Loads a kernel with parameters of these PTX types in place of the fake's last module."""
    listed = ", ".join(f".param .{type} p{i}" for i, type in enumerate(types))
    return cu.cuModuleGetFunction(cu.cuModuleLoadData(f"{preface}.entry {name}({listed})"), name)


def launch(function, *arguments, **keywords):
    cu.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, *arguments, **keywords)


def soon(condition):
    """Makes no call of cuload's while it waits."""
    deadline = time.monotonic() + 5
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.001)
    return condition()


class Runs(list):
    """User data that a weak reference can watch."""


class DeviceArray:
    def __init__(self, address, shape=(4,), strides=None, readonly=False, **more):
        self.__cuda_array_interface__ = {
            "data": (address, readonly),
            "shape": shape,
            "strides": strides,
            "typestr": "<f4",
            "version": 3,
        } | more


def _variable(name, type):
    return property(
        lambda self: type.in_dll(self.library, name).value,
        lambda self, value: setattr(type.in_dll(self.library, name), "value", value),
    )


class Fake:
    result = _variable("fake_result", ctypes.c_int)
    is_old = _variable("fake_is_old", ctypes.c_int)
    retains = _variable("fake_retains", ctypes.c_int)
    nodes = _variable("fake_nodes", ctypes.c_size_t)
    capture = _variable("fake_capture", ctypes.c_size_t)
    context = _variable("fake_context", ctypes.c_size_t)
    mapped = _variable("fake_mapped", ctypes.c_size_t)
    allocated = _variable("fake_allocated", ctypes.c_size_t)
    hook = _variable("fake_hook", ctypes.c_size_t)
    symbol = _variable("fake_symbol", ctypes.c_char_p)
    _seen_size = _variable("fake_seen_size", ctypes.c_size_t)

    def __init__(self):
        cu.load(FAKE)
        self.library = ctypes.CDLL(str(FAKE))
        self.result = self.is_old = self.nodes = self.capture = self.hook = self._seen_size = 0
        self.symbol, self.retains, self.context, self.allocated = None, 1, 0xC0, 0

    def arguments(self, count):
        """Of the last call that fake.c has no behaviour for."""
        return list((ctypes.c_uint64 * count).in_dll(self.library, "fake_arguments"))

    def seen(self):
        """What the driver has read since this was last asked."""
        size, self._seen_size = self._seen_size, 0
        return bytes((ctypes.c_char * size).in_dll(self.library, "fake_seen"))
