import array
import ctypes
import enum
import struct

import numpy
import pytest

from python.binding import DeviceArray, cu, kernel, launch
from support import need, run

pytestmark = pytest.mark.usefixtures("fake")


def test_numbers_take_the_size_of_their_parameter(fake):
    function = kernel("u64", "f32", "f64", "u8", "s16", "u32", "u64", "u8")
    launch(function, (cu.CUdeviceptr(64), 2.0, 0.1, 255, -2, cu.CUlimit(7), 2**64 - 1, True))
    assert fake.seen() == struct.pack("<QfdBhIQ?", 64, 2.0, 0.1, 255, -2, 7, 2**64 - 1, True)


def test_arrays_handles_and_sized_values_are_arguments(fake):
    function = kernel("u64", "u64", "u64", "f16", "s32", "b64")
    location = cu.CUmemLocation(type=1, id=2)
    launch(function, [DeviceArray(64), None, cu.CUevent(5), b"ab", ctypes.c_int(-1), location])
    assert fake.seen() == struct.pack("<3Q2s3i", 64, 0, 5, b"ab", -1, 1, 2)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (None, TypeError, "takes 2 arguments, not 0"),
        ((1,), TypeError, "takes 2 arguments, not 1"),
        ((1, 2, 3), TypeError, "takes 2 arguments, not 3"),
        ((1 << 32, 0), OverflowError, "element 0: does not fit in 4 bytes"),
        ((-(1 << 31) - 1, 0), OverflowError, "element 0: does not fit"),
        ((1e39, 0), OverflowError, "too large for a 32-bit float"),
        ((0, 1.0), TypeError, "element 1: a float cannot fill a parameter of 2 bytes"),
        ((ctypes.c_double(), 0), TypeError, "has 8 bytes, but the kernel's parameter has 4"),
        ((DeviceArray(1), 0), TypeError, "has 8 bytes"),
        ((array.array("f", [1]), 0), TypeError, "cannot reach an array on the host"),
        (("text", 0), TypeError, "not str"),
        ((numpy.array(1, ">i4"), 0), ValueError, "big-endian"),
        (b"ab", TypeError, "expected a tuple of the kernel's arguments, not bytes"),
        (numpy.zeros(2, "u4"), TypeError, "expected a tuple"),
    ],
)
def test_wrong_arguments_never_reach_the_kernel(fake, arguments, error, message):
    with pytest.raises(error, match=message):
        launch(kernel("b32", "b16"), arguments)
    assert fake.seen() == b""


def test_a_new_kernel_at_an_old_address_has_its_own_signature(fake):
    old = kernel("u8")
    launch(old, (1,))
    new = kernel("u16", "u16")
    assert new == old
    launch(new, (2, 3))
    cu.cuModuleUnload(cu.CUmodule(1))
    launch(old, (4, 5))
    assert fake.seen() == b"\1\2\0\3\0\4\0\5\0"


def test_a_library_kernel_launches_too(fake):
    launch(cu.CUkernel(int(kernel("u8"))), (9,))
    assert fake.seen() == b"\t"


def test_an_old_driver_needs_sized_numbers(fake):
    fake.is_old = True
    function = kernel("u64", "f32")
    with pytest.raises(TypeError, match=r"element 1: .* ctypes\.c_int32"):
        launch(function, (cu.CUdeviceptr(1), 2.0))
    launch(function, (cu.CUdeviceptr(1), ctypes.c_float(2)))
    assert fake.seen() == struct.pack("<Qf", 1, 2)


def test_an_old_driver_reads_only_our_memory_if_arguments_are_missing(fake):
    fake.is_old = True
    launch(kernel(*["u64"] * 60), (b"a",))
    assert len(fake.seen()) == 480


def test_packed_arguments_must_be_long_enough(fake):
    function = kernel("u32", "u16")
    launch(function, extra=b"abcdef")
    assert fake.seen() == b"abcdef"
    with pytest.raises(ValueError, match="extra: needs 6 bytes"):
        launch(function, extra=b"abcde")


def test_a_kernel_node_is_checked_as_a_launch_is(fake):
    node = cu.CUgraphNodeParams(type=cu.CU_GRAPH_NODE_TYPE_KERNEL)
    node.kernel = {"kernelParams": (1, 2), "func": kernel("u8", "u16")}
    cu.cuGraphAddNode(cu.CUgraph(1), [], None, node)
    assert fake.seen() == b"\1\2\0"
    node.kernel.func = kernel("u8", "u16", "u8")
    with pytest.raises(TypeError, match="kernel: kernelParams: the kernel takes 3 arguments"):
        cu.cuGraphAddNode(cu.CUgraph(1), [], None, node)


def test_an_int_becomes_a_float_where_the_kernel_declares_one(fake):
    class Meters(float):
        pass

    three = enum.IntEnum("Numbers", "one two three").three
    launch(kernel("f32", "f64", "f32", "f32", "f32"), (2, -(2**70), True, three, Meters(4)))
    assert fake.seen() == struct.pack("<fdfff", 2, -(2**70), 1, 3, 4)


@pytest.mark.parametrize(
    ("type", "argument"),
    [
        *(("u32", 2.0), ("s32", numpy.float32(2)), ("u64", ctypes.c_double(2))),
        *(("f32", ctypes.c_int(2)), ("f64", numpy.int64(2)), ("f64", cu and cu.CUdeviceptr(2))),
        *(("f64", None), ("f64", DeviceArray(2))),
    ],
)
def test_a_value_of_the_other_kind_is_refused(fake, type, argument):
    wanted = "a float" if type[0] == "f" else "an integer or a pointer"
    with pytest.raises(TypeError, match=f"element 0: expected {wanted}, not"):
        launch(kernel(type), (argument,))
    assert fake.seen() == b""


def test_bytes_and_halves_pass_whatever_the_kernel_declares(fake):
    launch(kernel("f32", "u16"), (b"abcd", numpy.float16(1)))
    assert fake.seen() == b"abcd\0\x3c"


def test_a_kernel_node_knows_the_kinds_too(fake):
    node = cu.CUgraphNodeParams(type=cu.CU_GRAPH_NODE_TYPE_KERNEL)
    node.kernel = {"kernelParams": (2,), "func": kernel("f32")}
    cu.cuGraphAddNode(cu.CUgraph(1), [], None, node)
    assert fake.seen() == struct.pack("f", 2)


def test_kinds_come_from_the_file_that_was_loaded_and_from_no_earlier_image(fake, tmp_path):
    kernel("u32")
    ptx, binary = tmp_path / "k.ptx", tmp_path / "k.cubin"
    ptx.write_bytes(
        b".entry only( // a, b\r\n.param .f32 a\r\n)\r\n/* .entry only(.param .u32 a) */"
    )
    binary.write_bytes(b"\x7fELF\0.entry only(.param .u32 a)")
    for file, argument in ((ptx, 2), (binary, 2.0)):
        launch(cu.cuModuleGetFunction(cu.cuModuleLoad(file), "only"), (argument,))
        assert fake.seen() == struct.pack("f", 2)


def test_kinds_come_from_a_cpp_name_where_the_image_tells_none(fake):
    launch(kernel("b64", "b32", "b32", name="_Z5scalePffi"), (None, 2, 3))
    assert fake.seen() == struct.pack("<Qfi", 0, 2, 3)


def test_kinds_are_read_from_the_names_that_a_compiler_makes(tmp_path):
    from cuload._kinds import of_kernel

    source = tmp_path / "kernels.cpp"
    source.write_text("""
struct pair { float a, b; };
template <class T> struct box {};
void plain(const float *, float *__restrict *, double, bool, pair, pair, float, unsigned long) {}
namespace a::b { void nested(void *, float, pair *, char) {} }
template <class T, int N, class U> void generic(U, T, T *, T, double) {}
template void generic<float, -3, long>(long, float, float *, float, double);
void boxed(float, box<double>, int) {}
void called(int, void (*)(float), float) {}
template <class T> void inner(T, float) {}
template void inner<box<float>>(box<float>, float);
extern "C" void fd(float, double) {}
""")
    run(need("g++", "apt install g++"), "-std=c++17", "-c", source, "-o", tmp_path / "kernels.o")
    names = run("nm", "--format=just-symbols", tmp_path / "kernels.o").stdout.split()
    assert sorted(of_kernel(name.encode(), None) for name in names) == sorted(
        [b"iifi??fi", b"ifii", b"ifi?f", b"f?", b"i", b"", b""]
    )
