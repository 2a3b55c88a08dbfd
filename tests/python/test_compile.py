"""cuload.compile with the real NVRTC, and a driver that shows what it was given."""

import copy
import ctypes
import shutil
import struct

import numpy
import pytest

from python.binding import SIMULATOR, DeviceArray, cu, python
from python.device import world
from support import CACHE, ROOT, real_library

ADDRESS = 0x7000
# The fake reads only PTX.
PTX = ["-arch=compute_75"]
HEADERS = f"-I{CACHE / 'toolkits/11.8.89'}"


@pytest.fixture(autouse=True)
def compiler(fake):
    from cuload import nvrtc

    nvrtc.load(real_library("nvrtc", "11.8.89"))
    return nvrtc


def kernel(parameters, preface="", options=()):
    source = f'{preface}\nextern "C" __global__ void only({parameters}) {{}}'
    return cu.compile(source, options=[*PTX, *options])["only"]


def array(typestr, address=ADDRESS, **more):
    return DeviceArray(address, typestr=typestr, **more)


def test_plain_numbers_take_the_type_of_their_parameter(fake):
    only = kernel(
        "float a, int b, double c, unsigned d, __half e, __nv_bfloat16 f, float2 g, bool h, Sign i",
        "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\nenum class Sign : short { MINUS = -1 };",
        [HEADERS],
    )
    only(1, 1, 2, 1024 / 2, numpy.float32(3), 3e9, 2, 2, 1 + 2j, True, -1)
    bfloat_two = 0x4000
    assert fake.seen() == struct.pack(
        "<fidIeH2f?h", 2, 512, 3, 3 * 10**9, 2, bfloat_two, 1, 2, 1, -1
    )
    with pytest.raises(OverflowError, match="only: parameter 2: does not fit"):
        only(1, 1, 2, 3e9, 3, 4, 2, 2, 1, True, -1)


def test_arguments_of_the_wrong_sort_are_refused(fake):
    only = kernel("float *a, long long b, Pair c", "struct Pair { int x, y; };")
    right = [array("<f4"), 1, bytes(8)]
    for index, wrong, said in (
        (0, 2.0, "expected a device array or a pointer, not float"),
        (1, array("<i8"), "expected a number, not DeviceArray"),
        (1, None, "expected a value"),
        (2, 5, "expected a struct"),
        (2, bytes(4), "has 4 bytes"),
    ):
        with pytest.raises(TypeError, match=f"only: parameter {index + 1}: {said}"):
            only(1, 1, *right[:index], wrong, *right[index + 1 :])
    with pytest.raises(TypeError, match=r"only: takes 3 arguments after the grid .* but got 2"):
        only(1, 1, *right[:2])
    with pytest.raises(TypeError, match="only: a launch begins with a grid and a block"):
        only(1)
    assert fake.seen() == b""


TYPES = ("|b1", "|i1", "|u1", "<i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8", "<c8", ">f4", "<M8")
TAKEN = {
    "float *": ["<f4"],
    "const double *__restrict__": ["<f8"],
    "volatile int *": ["<i4"],
    "size_t *": ["<u8"],
    "bool *": ["|b1"],
    "char *": ["|i1", "|u1"],
    "__half *": ["<f2"],
    "__nv_bfloat16 *": [],
    "float2 *": ["<f4", "<c8"],
    "int4 *": ["<i4"],
    "Row *": ["<f4"],
    "Complex<float> *": ["<c8"],
    "float **": ["<i8", "<u8"],
    "void *": list(TYPES),
    "Unknown *": list(TYPES),
}


def test_an_array_must_have_the_elements_of_its_pointer():
    preface = """#define T float
        struct __half; struct __nv_bfloat16; struct Unknown; typedef float Row[3];
        template <class R> struct Complex { R x, y; __device__ R imag() const { return y; } };"""
    only = kernel(", ".join(f"{type} p{i}" for i, type in enumerate(TAKEN)), preface)

    def takes(index, typestr):
        try:
            only(1, 1, *(array(typestr) if i == index else None for i in range(len(TAKEN))))
        except TypeError as error:
            assert "expected an array of" in str(error)
            return False
        return True

    found = {type: [each for each in TYPES if takes(i, each)] for i, type in enumerate(TAKEN)}
    assert found == TAKEN


def test_every_protocol_tells_its_elements(fake):
    only, library = kernel("const float *a"), world.Library(0)
    pinned = numpy.zeros(4, "u4")
    for given in (kind(library, ADDRESS) for kind in world.ARRAYS):
        with pytest.raises(TypeError, match="array of float32, not of uint32; convert it first"):
            only(1, 1, given)
        only(1, 1, cu.CUdeviceptr(given))
        assert fake.seen() == struct.pack("P", ADDRESS)
    with pytest.raises(TypeError, match="cannot reach an array on the host"):
        only(1, 1, pinned)


def test_whatever_else_would_give_a_wrong_result_is_refused(fake):
    only = kernel("float4 *written, const float *read")
    frozen, plain = array("<f4", readonly=True), array("<f4")
    exchanged = world.ExchangeArray(world.Library(0), ADDRESS)
    exchanged.managed.tensor.kind, exchanged.managed.flags = 2, 1
    only(1, 1, plain, frozen)
    only(1, 1, plain, exchanged)
    fake.seen()
    for read_only in (frozen, exchanged, cu.CUdeviceptr(frozen)):
        with pytest.raises(TypeError, match="read-only, but the kernel's pointer is not to const"):
            only(1, 1, read_only, plain)
    with pytest.raises(ValueError, match="not C-contiguous; make a contiguous copy"):
        only(1, 1, plain, array("<f4", strides=(8,)))
    with pytest.raises(ValueError, match="does not start at a multiple of 16 bytes"):
        only(1, 1, array("<f4", ADDRESS + 4), plain)
    exchanged.managed.tensor.device, exchanged.managed.tensor.data = 1, 1 << 56
    with pytest.raises(ValueError, match="runs on device 0, but an array is on device 1"):
        only(1, 1, plain, exchanged)
    fake.context = 0xD0
    with pytest.raises(ValueError, match="compiled in another context"):
        only(1, 1, plain, plain)
    assert fake.seen() == b""


def test_the_shape_of_a_launch(fake):
    only = kernel("int n")
    only((2, 3), [4, 5, 6], 7, shared=0, stream=None)
    only.__call__(numpy.int64(2), (4,), 8, stream=cu.cuStreamCreate(0))
    assert fake.seen() == struct.pack("2i", 7, 8)
    for grid, error in (
        ((), ValueError),
        ((1,) * 4, ValueError),
        (-1, OverflowError),
        (1.5, TypeError),
    ):
        with pytest.raises(error, match="only: grid"):
            only(grid, 1, 7)
    with pytest.raises(TypeError, match="only: steam: the only keywords are stream and shared"):
        only(1, 1, 7, steam=None)


def test_kernels_go_by_their_names_in_the_source(fake):
    source = """\ufeff#include "more.h"
        namespace outer { namespace inner { __global__ void nested(short n) {} } }
        namespace { __global__ void __launch_bounds__(32) hidden(char n) {} }
        template <class T> __global__ void generic(T n) {}
        // __global__ void commented(int n) {}
    """
    headers = {"more.h": "__global__ void included(WIDE n) {}"}
    module = cu.compile(
        source, options=[*PTX, "-DWIDE=double"], headers=headers, instantiations=["generic<float>"]
    )
    for name in ("outer::inner::nested", "hidden", "included", "generic< float >"):
        module[name](1, 1, 2)
    assert fake.seen() == struct.pack("<hbdf", 2, 2, 2, 2)
    with pytest.raises(KeyError, match=r"commented names no kernel.*has .*outer::inner::nested"):
        module["commented"]
    with pytest.raises(KeyError, match="list it among `instantiations`"):
        module["generic<int>"]
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(module)


def test_kernels_that_only_the_compiler_can_make_out(fake):
    source = """#if 0
        __global__ void absent() {}
        #endif
        __global__ void twice(short n) {}
        __global__ void twice(float n) {}"""
    module = cu.compile(source, options=[*PTX, "--std=c++11"])
    module["(void (*)(float))twice"](1, 1, 2)
    assert fake.seen() == struct.pack("f", 2)


def test_a_reference_is_a_pointer(fake):
    only = kernel("const float &a, Four &b, double &__restrict__ c", "struct Four { int x[4]; };")
    right = [array("<f4", readonly=True), array("<i4"), array("<f8")]
    only(1, 1, *right)
    assert fake.seen() == struct.pack("3P", *[ADDRESS] * 3)
    for index, wrong in enumerate((numpy.float32(2), bytes(16), array("<f8", readonly=True))):
        with pytest.raises(TypeError, match=f"only: parameter {index + 1}"):
            only(1, 1, *right[:index], wrong, *right[index + 1 :])


@pytest.mark.parametrize("other", ["float a", "float a, double b", "float a, int b, int c"])
def test_types_must_have_the_sizes_that_the_driver_tells(other):
    wrong, function = kernel(other).function.argtypes, kernel("float a, int b").function
    with pytest.raises(TypeError, match=r"the kernel's parameters have \[4, 4\] bytes, not"):
        function.argtypes = wrong


class Pair(ctypes.Structure):
    _fields_ = (("x", ctypes.c_float), ("y", ctypes.c_float))


class Byte(ctypes.Union):
    _fields_ = (("x", ctypes.c_uint8),)


def test_structs_and_numbers_do_not_stand_for_each_other(fake):
    only = kernel("int2 a, char1 b, double c, float *d, float2 e")
    record = numpy.zeros((), [("a>b", "i4"), ("c", "i4")])
    right = [record, Byte(1), 2, None, Pair(1, 2)]
    only(1, 1, *right)
    assert fake.seen() == struct.pack("<2iBdQ2f", 0, 0, 1, 2, 0, 1, 2)
    eight_bytes = numpy.float64(2), ctypes.c_int64(2), array("<i4"), cu.CUdeviceptr(ADDRESS)
    for index, wrongs, said in (
        (0, eight_bytes, "expected a struct"),
        (1, (numpy.uint8(2), ctypes.c_uint8(2), numpy.True_), "expected a struct"),
        (0, (numpy.zeros((), "i4, >i4"),), "is big-endian"),
        (2, (Pair(), record), "expected a number"),
        (3, (Pair(), record), "expected a device array or a pointer"),
        (2, (numpy.ma.masked, numpy.ma.array(2.0, mask=True)), "a masked array"),
    ):
        for wrong in wrongs:
            with pytest.raises((TypeError, ValueError), match=f"parameter {index + 1}: {said}"):
                only(1, 1, *right[:index], wrong, *right[index + 1 :])


def test_the_rarer_integers(fake):
    only = kernel("wchar_t a, __int128 b, unsigned __int128 c", options=["--device-int128"])
    only(1, 1, 65, -(2**100), numpy.int8(3))
    assert fake.seen() == struct.pack("<iQq2Q", 65, 0, -(2**36), 3, 0)
    for wide in ((2**127, 0), (0, -1), (0, 2**128)):
        with pytest.raises(OverflowError, match="does not fit"):
            only(1, 1, 65, *wide)


def test_a_long_double_is_a_double_on_the_device(fake):
    kernel("long double a")(1, 1, numpy.longdouble(2))
    assert fake.seen() == struct.pack("d", 2)


def test_a_tensor_on_the_host_without_axes_is_a_number(fake):
    only, scalar = kernel("float a"), world.ExchangeArray(world.Library(0), ADDRESS)
    scalar.ndim, scalar.item = 0, lambda: 2.5
    with pytest.raises(TypeError, match="expected a number"):
        only(1, 1, scalar)
    scalar.managed.tensor.place = 1
    only(1, 1, scalar)
    assert fake.seen() == struct.pack("f", 2.5)


INCLUDED = """extern "C" __global__ void plain(float a) {}
    namespace outer { namespace { __global__ void hidden(float a) {} } }
    template <class T> __global__ void generic(T a) {}
    template __global__ void generic<float>(float);
    namespace c { extern "C" __global__ void spaced(float a) {} }
    namespace c { extern "C" __global__ void changed(float a) {} }"""


def test_an_included_file_may_change_or_go(fake, tmp_path):
    header = tmp_path / "kernels.h"
    header.write_text(INCLUDED)
    module = cu.compile('#include "kernels.h"', options=[*PTX, f"-I{tmp_path}"])
    header.write_text(INCLUDED.replace("changed(float", "changed(int"))
    module["c::spaced"](1, 1, 2)
    with pytest.raises(RuntimeError, match="c::changed has changed since it was compiled"):
        module["c::changed"]
    header.unlink()
    for name in ("plain", "outer::hidden", "generic<float>"):
        module[name](1, 1, 2)
    assert fake.seen() == struct.pack("4f", *[2] * 4)


def test_a_kernel_that_is_left_out_costs_no_later_pass(compiler, monkeypatch):
    source = "#if 0\n__global__ void absent() {}\n#endif\n__global__ void only(int a) {}"
    module = cu.compile(source, options=PTX)
    assert "absent" not in module
    monkeypatch.setattr(compiler, "nvrtcCompileProgram", None)
    assert "only" in module and module["only"].name == "only"


def test_the_source_may_use_any_name(fake):
    source = """typedef unsigned short __half;
        namespace mine { struct float3 { float x; }; }
        using namespace mine;
        #define imag(z) ((z).y)
        #define float double
        __device__ void step(int, int) {}
        __global__ void step(float a) {}
        __global__ void max(__half a) {}
        extern "C" __global__ void norm(float a) {}
        __device__ void fill(int, int) {}
        extern "C" __global__ void fill(/* all */
            short a) {}"""
    module = cu.compile(source, options=[*PTX, "-Dbool=int"])
    for name in ("step", "max", "norm", "fill"):
        module[name](1, 1, 2)
    assert fake.seen() == struct.pack("<dHdh", 2, 2, 2, 2)


def test_a_kernel_says_that_its_module_was_unloaded():
    module = cu.compile("__global__ void only() {}", options=PTX)
    only = module["only"]
    cu.cuModuleUnload(module.handle)
    with pytest.raises(ValueError, match="only: its module has been unloaded"):
        only(1, 1)


def test_the_function_is_checked_in_the_drivers_own_calls(fake):
    function = kernel("float *a, float b").function
    cu.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, (array("<f4"), 2))
    assert fake.seen() == struct.pack("<Qf", ADDRESS, 2)
    with pytest.raises(TypeError, match="expected an array of float32, not of int32"):
        cu.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, (array("<i4"), 2))


def test_a_driver_that_cannot_tell_the_parameters(fake):
    fake.is_old = 1
    only = kernel("float a, Pair b", "struct Pair { int x, y; };")
    only(1, 1, 2, bytes((ctypes.c_int * 2)(3, 4)))
    assert fake.seen() == struct.pack("f2i", 2, 3, 4)


def test_errors_and_warnings_are_the_sources_own(compiler):
    with pytest.raises(compiler.NvrtcError, match=r"mine.cu\(2\): error.*missing") as raised:
        cu.compile("\n__global__ void broken() { missing(); }", name="mine.cu", options=PTX)
    assert "cuload" not in str(raised.value)
    log = cu.compile("__global__ void idle() { int unused; }", options=PTX).log
    assert log.count("warning") == 1


@pytest.mark.parametrize("header", ["stdint.h", "cstdint"])
def test_a_header_of_the_c_library_leads_to_cudas_own(compiler, header):
    with pytest.raises(compiler.NvrtcError, match=r"NVRTC has no C .* <cuda/std/cstdint>"):
        cu.compile(f"#include <{header}>", options=PTX)


@pytest.mark.parametrize(
    "wrong", [{"options": "-G"}, {"headers": {"a.h": b""}}, {"instantiations": [1]}]
)
def test_arguments_that_are_not_text(wrong):
    with pytest.raises(TypeError, match="expected a"):
        cu.compile("", **wrong)


def test_without_a_gpu_the_example_says_what_is_missing(tmp_path):
    said = python(ROOT / "examples/saxpy.py", driver=tmp_path / "absent.so").stdout
    assert said.startswith("No GPU") and "absent.so" in said


def test_a_star_import_leaves_pythons_own_compile():
    assert "compile" not in cu.__all__


# Each of these needs an NVRTC of its own.

ON_SIMULATOR = """
import ctypes, sys
import cuload as cu
from cuload import _compile_source, nvrtc
sys.path.append(sys.argv[2])
nvrtc.load(sys.argv[1])
def load(image, real=_compile_source.load):
    print(type(image).__name__, ".target sm_90" in str(image))
    return real(image)
_compile_source.load = load
capability = ctypes.c_int.in_dll(ctypes.CDLL(cu.driver_path()), "simulator_capability")
for capability.value in map(int, sys.argv[4:]):
    try:
        cu.compile(sys.argv[3])
    except RuntimeError as error:
        print(error, *getattr(error, "__notes__", ()))
"""


def compile_on_simulator(library, source, *capabilities, site=""):
    arguments = library, site, source, *capabilities
    return python("-c", ON_SIMULATOR, *arguments, driver=SIMULATOR).stdout.splitlines()


def test_a_gpu_that_is_newer_or_older_than_nvrtc():
    known, newer, older = compile_on_simulator(real_library("nvrtc", "11.8.89"), "", 86, 120, 30)
    assert (known, newer) == ("bytes False", "str True")
    assert "is sm_30" in older and "only for sm_35 and later. Install an older NVRTC" in older


def test_an_nvrtc_that_is_too_new_for_the_driver_is_named():
    source = "__global__ void bogus() {}"
    said = compile_on_simulator(real_library("nvrtc", "13.5.79"), source, 999)
    assert "NVRTC 13.5 is newer than the driver, which is for CUDA 13.0" in said[-1]


@pytest.mark.parametrize("folder", ["include", "nvidia/cuda_runtime/include"])
def test_cudas_headers_are_found_in_a_toolkit_or_a_wheel(tmp_path, monkeypatch, folder):
    shutil.copytree(CACHE / "toolkits/11.8.89", tmp_path / folder)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    source = "#include <cuda_fp16.h>\n__global__ void one(__half *x) { *x = __float2half(1); }"
    said = compile_on_simulator(real_library("nvrtc", "11.8.89"), source, 86, site=tmp_path)
    assert said == ["bytes False"]
