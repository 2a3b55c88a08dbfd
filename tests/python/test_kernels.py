import array
import ctypes
import enum
import struct

import numpy
import pytest

from python.binding import DeviceArray, cu, kernel, launch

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
        ((1 << 32, b"ab"), OverflowError, "element 0: does not fit"),
        ((-(1 << 31) - 1, b"ab"), OverflowError, "element 0: does not fit"),
        ((0, ctypes.c_double()), TypeError, "has 8 bytes, but the kernel's parameter has 2"),
        ((DeviceArray(1), b"ab"), TypeError, "has 8 bytes"),
        ((array.array("f", [1]), b"ab"), TypeError, "cannot reach an array on the host"),
        (("text", b"ab"), TypeError, "not str"),
        ((numpy.array(1, ">i4"), b"ab"), ValueError, "big-endian"),
        (b"ab", TypeError, "expected a tuple of the kernel's arguments, not bytes"),
        (numpy.zeros(2, "u4"), TypeError, "expected a tuple"),
    ],
)
def test_wrong_arguments_never_reach_the_kernel(fake, arguments, error, message):
    with pytest.raises(error, match=message):
        launch(kernel("u32", "b16"), arguments)
    assert fake.seen() == b""


def test_a_new_kernel_at_an_old_address_has_its_own_signature(fake):
    old = kernel("u8")
    launch(old, (1,))
    new = kernel("u16", "u16")
    assert new == old
    launch(new, (2, 3))
    with pytest.raises(ValueError, match="has been destroyed"):
        launch(old, (4, 5))
    assert fake.seen() == b"\1\2\0\3\0"


def test_a_library_kernel_launches_too(fake):
    launch(cu.CUkernel(int(kernel("u8"))), (numpy.uint8(9),))
    assert fake.seen() == b"\t"


@pytest.fixture
def in_binary(tmp_path):
    """Makes a kernel whose PTX the fake knows, but the binding does not."""
    binary = tmp_path / "k.cubin"
    binary.write_bytes(b"\x7fELF\0")

    def make(*types, name="only"):
        kernel(*types, name=name)
        return cu.cuModuleGetFunction(cu.cuModuleLoad(binary), name)

    return make


def test_an_old_driver_needs_sized_numbers_for_a_c_kernel_in_a_binary(fake, in_binary):
    fake.is_old = True
    function = in_binary("u64", "f32")
    with pytest.raises(TypeError, match=r"element 1: .* numpy\.float32"):
        launch(function, (cu.CUdeviceptr(1), 2.0))
    launch(function, (cu.CUdeviceptr(1), ctypes.c_float(2)))
    for argtypes in (["float *", "float"], [None, "float"]):
        function.argtypes = argtypes
        launch(function, (cu.CUdeviceptr(1), 2))
    assert fake.seen() == 3 * struct.pack("<Qf", 1, 2)


@pytest.mark.parametrize("argtypes", [None, ["size_t"]])
def test_an_old_driver_reads_only_our_memory_if_arguments_are_missing(fake, in_binary, argtypes):
    fake.is_old = True
    function = in_binary(*["u64"] * 60)
    function.argtypes = argtypes
    launch(function, (bytes(8),))
    assert len(fake.seen()) == 480


@pytest.mark.parametrize("told_by", ["ptx", "name"])
def test_an_old_drivers_kernel_is_checked_against_its_ptx_or_its_name(fake, in_binary, told_by):
    fake.is_old, types = True, ("f32", "u64", "s32")
    function = kernel(*types) if told_by == "ptx" else in_binary(*types, name="_Z1kfPfi")
    with pytest.raises(TypeError, match="takes 3 arguments, not 1"):
        launch(function, (numpy.float32(1),))
    with pytest.raises(TypeError, match=r"element 1: has 4 bytes, but .* has 8"):
        launch(function, (1, b"abcd", 3))
    with pytest.raises(TypeError, match="has 3 parameters, not 1"):
        function.argtypes = ["float"]
    with pytest.raises(ValueError, match="extra: needs 20 bytes"):
        launch(function, extra=bytes(16))
    launch(function, (numpy.int32(2), None, 3))
    assert fake.seen() == struct.pack("<fQi", 2, 0, 3)


def test_a_name_of_numbas_does_not_count_the_parameters(fake, in_binary):
    fake.is_old, name = True, "_ZN8__main__3addB2v1E5ArrayIfLi1E1C7mutable7alignedE"
    launch(in_binary(*["u64"] * 7, name=name), tuple(numpy.arange(7, dtype="u8")))
    assert fake.seen() == struct.pack("7Q", *range(7))


def test_an_old_drivers_kernel_may_have_no_parameters(fake, in_binary):
    fake.is_old = True
    for make in (kernel, lambda: in_binary(name="_Z1kv")):
        launch(make(), ())
        with pytest.raises(TypeError, match="takes 0 arguments, not 1"):
            launch(make(), (b"a",))


def test_on_an_old_driver_ptx_tells_the_size_of_a_struct_and_a_name_does_not(fake, in_binary):
    fake.is_old, types, name = True, ("align 4 .b8 pair[12]", "f32"), "_Z1k4pairf"
    module = cu.cuModuleLoadData(f".entry {name}(.param .{types[0]}, .param .f32 x)")
    with pytest.raises(TypeError, match=r"element 0: has 8 bytes, but .* has 12"):
        launch(cu.cuModuleGetFunction(module, name), (bytes(8), 2))
    launch(in_binary(*types, name=name), (bytes(12), 2))
    assert fake.seen() == bytes(12) + struct.pack("f", 2)


def test_a_cpp_name_that_cannot_be_read_needs_a_declaration(fake, in_binary, monkeypatch):
    monkeypatch.setattr("cuload._kernel_types._demangler", lambda: None)
    function = in_binary("f32", name="_Z1kf")
    with pytest.raises(TypeError, match=r"libstdc\+\+\.so\.6.*argtypes"):
        launch(function, (numpy.int32(2),))
    function.argtypes = ["float"]
    launch(function, (numpy.int32(2),))
    launch(kernel("f32", name="_Z1kf"), (numpy.int32(2),))
    assert fake.seen() == 2 * struct.pack("f", 2)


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
    launch(cu.cuModuleGetFunction(cu.cuModuleLoad(ptx), "only"), (2,))
    assert fake.seen() == struct.pack("f", 2)
    with pytest.raises(TypeError, match="is not known"):
        launch(cu.cuModuleGetFunction(cu.cuModuleLoad(binary), "only"), (2,))


def test_kinds_come_from_a_cpp_name_where_the_image_tells_none(fake):
    launch(kernel("b64", "b32", "b32", name="_Z5scalePffi"), (None, 2, 3))
    assert fake.seen() == struct.pack("<Qfi", 0, 2, 3)


def test_a_class_of_the_programs_own_is_no_number_whatever_its_name():
    with pytest.raises(TypeError, match="is not known"):
        launch(kernel("b64", name="_Z1k4size"), (2,))
