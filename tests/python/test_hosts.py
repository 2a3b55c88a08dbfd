"""What Python runs in: frozen, embedding, with subinterpreters, and without the GIL."""

import os
import shutil
import sys
import sysconfig

from python.binding import FAKE, FAKE_NVML, FOLDER, SIMULATOR, python
from support import CACHE, REAL, ROOT, lacking, real_library, run

CALLBACK = """
ran = []
cu.cuLaunchHostFunc(None, ran.append, 1)
print(ran, flush=True)
"""
IF_IT_IMPORTS = f"""
try:
    import cuload as cu
except ImportError as error:
    print(error, flush=True)
else:
    exec({CALLBACK!r})
"""


def need_shared_python():
    if not sysconfig.get_config_var("Py_ENABLE_SHARED") and not shutil.which("python3-config"):
        lacking("libpython", "apt install python3-dev")


def test_a_frozen_program_has_the_modules_that_c_imports(tmp_path):
    need_shared_python()
    (tmp_path / "app.py").write_text("""
import cuload as cu
kernel = cu.cuModuleGetFunction(cu.cuModuleLoadData(".entry _Z1kf(.param .b32 x)"), "_Z1kf")
cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, (2,))
try:
    cu.cuEventQuery(object())
except TypeError as error:
    print(error)
from cuload import nvml
print(nvml.nvmlDeviceGetCount())
""")
    python("-m", "PyInstaller", "--log-level", "ERROR", "app.py", cwd=tmp_path)
    said = run(
        tmp_path / "dist/app/app", env={"CULOAD_DRIVER": FAKE, "CULOAD_NVML": FAKE_NVML}
    ).stdout
    assert said == "cuEventQuery: hEvent: expected CUevent, not object\n1\n"


def test_a_subinterpreter_is_refused_and_does_the_main_one_no_harm():
    script = f"""
import _testcapi
for _ in range(2):
    _testcapi.run_in_subinterp({IF_IT_IMPORTS!r})
    exec({IF_IT_IMPORTS!r})
"""
    if sysconfig.get_config_var("TEST_MODULES") != "yes":
        lacking("Python's test modules", "build Python with them")
    lines = python("-c", script).stdout.splitlines()
    assert lines == 2 * [
        "cuload works only in the main interpreter, not in a subinterpreter",
        "[1]",
    ]


def test_a_second_life_of_an_embedded_python_is_refused(tmp_path):
    need_shared_python()
    folder, version = sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("LDVERSION")
    flags = [f"-I{sysconfig.get_path('include')}", f"-L{folder}", f"-Wl,-rpath,{folder}"]
    run(
        "cc",
        ROOT / "tests/python/embedded.c",
        *flags,
        f"-lpython{version}",
        "-o",
        tmp_path / "host",
    )
    env = {"PYTHONHOME": sys.base_prefix, "PYTHONPATH": FOLDER, "CULOAD_DRIVER": FAKE}
    first, second = run(tmp_path / "host", IF_IT_IMPORTS, env=env).stdout.splitlines()
    assert first == "[1]"
    assert second.endswith("cannot start again after Py_Finalize")


def test_a_second_copy_of_the_package_is_refused(tmp_path):
    shutil.copytree(FOLDER / "cuload", tmp_path / "cuload")
    script = f"""
import sys
import cuload as first
for name in [name for name in sys.modules if name.startswith("cuload")]:
    del sys.modules[name]
sys.path.insert(0, {str(tmp_path)!r})
exec({IF_IT_IMPORTS!r})
"""
    assert python("-c", script).stdout == "another copy of cuload is already in this process\n"


def test_the_package_can_be_imported_afresh():
    script = f"""
import sys, cuload.nvml
before = cuload.CUstream, cuload.CudaError, cuload.nvml.nvmlDevice_t, cuload.nvml.NvmlError
for name in [name for name in sys.modules if name.startswith("cuload")]:
    del sys.modules[name]
import cuload as cu
from cuload import nvml
assert cu is not cuload and before == (cu.CUstream, cu.CudaError, nvml.nvmlDevice_t, nvml.NvmlError)
{CALLBACK}"""
    assert python("-c", script).stdout == "[1]\n"


def other_libraries():
    return {"CULOAD_NVML": FAKE_NVML, "CULOAD_NVRTC": real_library("nvrtc", REAL["nvrtc"][0])}


def test_threads_race_cleanly_over_the_other_libraries():
    done = python("-m", "python.library_race", env=other_libraries())
    assert (done.stdout, done.stderr) == ("GIL on\n", "")


def test_threads_race_cleanly_where_there_is_no_gil(tmp_path):
    interpreter = CACHE / "python-free/bin/python"
    if not interpreter.exists():
        lacking("free-threaded Python", "install micromamba and run `make test` again")
    ignored = shutil.ignore_patterns(".*", "build", "tests", "target", "*.egg-info")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)
    options = ["--no-index", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site"]
    run(interpreter, "-m", "pip", "install", "-q", *options, source)
    env = {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path / "site", ROOT / "tests")))}
    done = run(
        interpreter, "-X", "dev", "-m", "python.device.race", env=env | {"CULOAD_DRIVER": SIMULATOR}
    )
    assert (done.stdout, done.stderr) == ("8 threads, GIL off\n", "")
    done = run(interpreter, "-X", "dev", "-m", "python.library_race", env=env | other_libraries())
    assert (done.stdout, done.stderr) == ("GIL off\n", "")
