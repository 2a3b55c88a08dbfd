"""Uses each module of an installed package. CULOAD_DRIVER and CULOAD_NVML name the fakes of the
Python tests, and PYTHONPATH has NVIDIA's wheels of NVRTC and nvJitLink."""

import importlib
import os
import pkgutil
import platform
import shutil
import sys
import sysconfig
from importlib.metadata import version
from pathlib import Path

import cuload
from cuload import nvjitlink, nvml, nvrtc, per_thread

import cuload_gen


def check_files():
    folder = Path(cuload.__file__).parent
    assert folder.is_relative_to(sys.prefix) and not shutil.which("cc")
    assert cuload.__version__ == version("cuload")
    assert (folder / "py.typed").exists()
    for name in ("__init__", "per_thread", "nvrtc", "nvjitlink", "nvml"):
        assert (folder / f"{name}.pyi").read_text()


def check_imports():
    # These two need the extra that brings libclang.
    left_out = ("cuload_gen.extract.", "cuload_gen.wrap.")
    for package in (cuload, cuload_gen):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.startswith(left_out) and not module.name.endswith("__main__"):
                importlib.import_module(module.name)


def check_driver():
    cuload.cuInit(0)
    cuload.cuCtxSetCurrent(cuload.cuDevicePrimaryCtxRetain(0))
    sent, received, pointer = bytes(range(256)), bytearray(256), cuload.cuMemAlloc(256)
    cuload.cuMemcpyHtoD(pointer, sent, 256)
    cuload.cuMemcpyDtoH(received, pointer, 256)
    assert received == sent
    assert per_thread.cuCtxGetCurrent() == cuload.cuCtxGetCurrent()


def check_compilers():
    with nvrtc.nvrtcCreateProgram('extern "C" __global__ void twice(int *x) { *x *= 2; }') as code:
        nvrtc.nvrtcCompileProgram(code, ["-arch=compute_80"])
        ptx = nvrtc.nvrtcGetPTX(code)
    with nvjitlink.nvJitLinkCreate(["-arch=sm_80"]) as link:
        nvjitlink.nvJitLinkAddData(link, nvjitlink.NVJITLINK_INPUT_PTX, ptx, "twice.ptx")
        nvjitlink.nvJitLinkComplete(link)
        cubin = nvjitlink.nvJitLinkGetLinkedCubin(link)
    assert cubin.startswith(b"\x7fELF") and b".text.twice" in cubin


def check_nvml():
    nvml.nvmlInit()
    device = nvml.nvmlDeviceGetHandleByIndex(0)
    assert nvml.nvmlDeviceGetName(device) == "Fake GPU"
    assert nvml.nvmlDeviceGetMemoryInfo_v2(device).total == 80 << 30


check_files()
check_imports()
check_driver()
check_compilers()
check_nvml()
if sysconfig.get_config_var("Py_GIL_DISABLED"):
    assert not sys._is_gil_enabled()
print(
    f"Python {platform.python_version()}, {os.confstr('CS_GNU_LIBC_VERSION')}: every module works"
)
