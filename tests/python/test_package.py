"""Importing, probing, the stubs and what the manual shows."""

import re
import sys

from cuload_gen.project import VERSION
from python.binding import FAKE, FAKE_NVML, FOLDER, python
from support import ROOT, fenced, real_driver, run


def test_importing_touches_neither_the_driver_nor_other_packages():
    script = """
import atexit, encodings.ascii, sys
before = set(sys.modules)
from cuload import *
import cuload
assert CU_STREAM_LEGACY and "cuInit" in dir(cuload) and not hasattr(cuload, "cuNothing")
with open("/proc/self/maps") as maps:
    assert "libcuda" not in maps.read()
print(cuload.__version__, *sorted(set(sys.modules) - before))
"""
    assert (
        python("-c", script).stdout
        == f"{VERSION} cuload cuload._compile cuload._core cuload._names\n"
    )


def test_importing_another_library_loads_nothing_and_fills_no_module():
    script = """
import sys, cuload
from cuload import nvml, nvrtc
assert "cuInit" not in vars(cuload) and "nvmlInit" not in vars(nvml)
assert nvml.NVML_SUCCESS == nvrtc.NVRTC_SUCCESS and "cuload._nvjitlink" not in sys.modules
with open("/proc/self/maps") as maps:
    print([line for line in maps if "libnv" in line or "libcuda" in line])
"""
    assert python("-c", script, env={"CULOAD_NVML": FAKE_NVML}).stdout == "[]\n"


def test_without_a_driver_calls_say_why_and_loading_can_be_tried_again(tmp_path):
    script = f"""
import cuload as cu
assert (cu.driver_version(), cu.driver_path(), cu.has(cu.cuInit)) == (0, None, False)
for call in (lambda: cu.cuInit(0), lambda: cu.cuLaunchKernel(cu.CUfunction(1), *[0] * 8, (1,))):
    try:
        call()
    except cu.CudaError as error:
        print(error.function, error.name, "absent.so" in error.explanation)
cu.load({str(FAKE)!r})
assert cu.has(cu.cuMemAlloc) and cu.has("cuMemAlloc_v2") and not cu.has("cuNothing")
print(cu.driver_path(), cu.resolve_all() > 600)
"""
    assert python("-c", script, driver=tmp_path / "absent.so").stdout.splitlines() == [
        "cuInit CUDA_ERROR_SHARED_OBJECT_INIT_FAILED True",
        "cuLaunchKernel CUDA_ERROR_SHARED_OBJECT_INIT_FAILED True",
        f"{FAKE} True",
    ]


def test_a_name_stands_for_the_symbol_that_it_calls(tmp_path):
    symbols = "cuInit cuDriverGetVersion cuCtxCreate cuCtxCreate_v2 cuMemcpyHtoD_v2 "
    symbols += "nvmlInit_v2 nvmlErrorString nvmlDeviceGetCount"
    source = "".join(f"int {each}(void) {{ return 0; }}\n" for each in symbols.split())
    (tmp_path / "old.c").write_text(source)
    run("cc", "-shared", "-fPIC", "-o", "old.so", "old.c", cwd=tmp_path)
    script = """
import cuload as cu
from cuload import nvml, per_thread
for module in (cu, per_thread, nvml):
    for name in module.__all__:
        if name.startswith(("cu", "nvml")) and type(getattr(module, name)) is type(len):
            assert module.has(name) == module.has(getattr(module, name)), name
assert not cu.has("cuCtxCreate") and cu.has("cuCtxCreate_v1") and cu.has("cuCtxCreate_v2")
assert cu.has("cuMemcpyHtoD") and not per_thread.has("cuMemcpyHtoD")
assert not per_thread.has("cuMemcpyHtoD_v2") and not cu.has("cuMemcpyHtoD_v2_ptds")
assert not nvml.has("nvmlDeviceGetCount") and nvml.has("nvmlDeviceGetCount_v1")
"""
    python("-c", script, driver=tmp_path / "old.so", env={"CULOAD_NVML": tmp_path / "old.so"})


def test_a_failure_to_load_can_be_the_first_thing_that_happens():
    said = python("-c", "import cuload; cuload.load('/absent.so')", driver=None, check=False).stderr
    assert "CudaError: load: CUDA_ERROR_SHARED_OBJECT_INIT_FAILED (303)" in said


def test_a_real_driver_that_is_too_old_for_a_call_is_named():
    script = """
import cuload as cu
assert cu.cuDriverGetVersion() == cu.driver_version() == 12090
assert cu.cuGetProcAddress("cuInit", 12000, 0)[0] and not cu.has(cu.cuCtxGetDevice_v2)
cu.cuCtxGetDevice_v2(None)
"""
    said = python("-c", script, driver=real_driver("575"), check=False).stderr
    assert "CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER (36): cuCtxGetDevice_v2: " in said


def test_the_example_says_when_there_is_no_gpu():
    said = python(ROOT / "examples/graph.py", driver=real_driver("stub")).stdout
    assert said.startswith("No GPU: cuInit: CUDA_ERROR_STUB_LIBRARY")


def test_the_stubs_match_the_module(tmp_path):
    env = {"PYTHONPATH": FOLDER, "MYPYPATH": FOLDER, "CULOAD_NVML": FAKE_NVML}
    command = (sys.executable, "-m", "mypy.stubtest", "--concise", "cuload")
    said = run(*command, env=env, cwd=tmp_path, check=False).stdout
    # A signature cannot say that a byte count may be left out before a stream that may not.
    count = "ByteCount|N|size|count|length"
    assert re.sub(rf'.*Async.* stub parameter "({count})" has a default.*\n', "", said) == ""


def test_the_stubs_take_numpy_arrays_and_scalars(tmp_path):
    script = """
import cuload as cu, numpy
cu.cuMemcpyHtoD(1, numpy.zeros(4), 32)
cu.cuLaunchKernel(cu.CUfunction(1), 1, 1, 1, 1, 1, 1, 0, None, (numpy.float32(2), 1))
"""
    said = run(sys.executable, "-m", "mypy", "-c", script, env={"MYPYPATH": FOLDER}, cwd=tmp_path)
    assert said.stdout.startswith("Success")


def test_the_code_in_the_manual_is_from_tested_files():
    def lines(text):
        return "".join(line.strip() + "\n" for line in text.splitlines())

    files = (*(ROOT / "examples").glob("*.py"), *(ROOT / "tests/python").glob("*.py"))
    tested = lines("".join(path.read_text() for path in files))
    blocks = fenced("docs/python.md", "python")[1:]  # test_manual.py runs the first
    blocks += fenced("docs/python-libraries.md", "python")
    for block in blocks:
        assert lines(block) in tested


def test_no_arguments_crash_or_leak():
    said = python("-m", "python.any_arguments").stdout
    # The fake has no tables. Its nodes are made of numbers, and such a node takes no callback.
    never = ["cuGetExportTable", "cuGraphHostNodeSetParams"]
    assert re.fullmatch(
        rf"\d+ calls, \d+ accepted; never accepted: {re.escape(str(never))}\n", said
    )
