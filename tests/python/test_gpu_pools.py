"""When PyTorch and CuPy reuse the memory of an array that has gone: `make test-gpu`."""

import os
import sys
import weakref
from textwrap import dedent

import pytest

from python.binding import INSTALLED, cu, python
from python.device import world
from python.device.world import COUNT, Gate, kernels, launch, read

pytestmark = pytest.mark.skipif(not INSTALLED, reason="needs a GPU: make test-gpu")


@pytest.fixture(scope="module", autouse=True)
def started():
    world.start()


@pytest.mark.parametrize("made_on_default", [True, False])
def test_a_tensor_outlives_its_deletion_whichever_stream_is_current(torch, words, made_on_default):
    home, used_on = torch.cuda.default_stream(), torch.cuda.Stream()
    if not made_on_default:
        home, used_on = used_on, home

    def full(value):
        with torch.cuda.stream(home):
            return torch.full((COUNT,), value, dtype=torch.int32, device="cuda")

    assert len([full(0) for _ in range(4)]) == 4
    for turn in range(1, 5):  # New tensors come to have the addresses of old ones.
        tensor = full(7)
        torch.cuda.synchronize()
        gate = Gate(used_on)
        with torch.cuda.stream(used_on):
            launch(kernels.add, used_on, words, tensor)
        del tensor
        others = full(9), full(9)
        home.synchronize()
        gate.open()
        assert (read(words), len(others)) == (7 * turn, 2)
        del others


@pytest.fixture(params=["ExternalStream", "CuPy", "CuPy on cuload's stream", "CuPy's in a tensor"])
def switching(request, torch, cupy, stream):
    """A function that makes an array on the current stream, and two streams that can be current."""
    if request.param == "ExternalStream":
        streams = torch.cuda.Stream(), torch.cuda.ExternalStream(int(stream))
        full = lambda value, size: torch.full((size,), value, dtype=torch.int32, device="cuda")  # noqa: E731
        return full, *((each, lambda each=each: torch.cuda.stream(each)) for each in streams)
    full = lambda value, size: cupy.full(size, value, "i4")  # noqa: E731
    home = cupy.cuda.Stream(non_blocking=True)
    if request.param == "CuPy's in a tensor":
        current = torch.cuda.Stream()
        wrapped = lambda value, size: torch.as_tensor(full(value, size), device="cuda")  # noqa: E731
        return wrapped, (home, lambda: home), (current, lambda: torch.cuda.stream(current))
    own = request.param == "CuPy"
    current = cupy.cuda.Stream(non_blocking=True) if own else cupy.cuda.Stream.from_external(stream)
    return full, (home, lambda: home), (current, lambda: current)


@pytest.mark.parametrize("size", [COUNT, 1 << 20])
def test_an_array_that_was_made_under_another_stream_outlives_its_deletion(switching, words, size):
    full, (home, at_home), (current, under_current) = switching
    with at_home():
        assert len([full(0, size) for _ in range(4)]) == 4
    for turn in range(1, 4):
        with at_home():
            array = full(7, size)
        cu.cuCtxSynchronize()
        gate, alive = Gate(current), weakref.ref(array)
        with under_current():
            launch(kernels.add, current, words, array)
        del array
        with at_home():
            others = full(9, size), full(9, size)
        cu.cuStreamSynchronize(home)
        gate.open()
        assert (read(words), len(others), alive()) == (7 * turn, 2, None)
        del others


@pytest.mark.parametrize("switching", ["ExternalStream", "CuPy"], indirect=True)
def test_a_temporary_on_its_own_stream_is_reused_at_once(switching, words):
    full, *streams = switching
    for stream, under_it in streams:
        with under_it():
            full(0, 1 << 22)
            gate, addresses = Gate(stream), set()
            for _ in range(20):
                array = full(1, 1 << 22)
                addresses.add(int(cu.CUdeviceptr(array)))
                launch(kernels.add, stream, words, array)
                del array
        gate.open()
        assert len(addresses) == 1
    assert read(words) == 40


FAMILIAR = 100  # After this many launches cuload has remembered an array.


@pytest.fixture(params=["PyTorch", "CuPy"])
def family(request, torch, cupy):
    """A function that makes an array, a stream, and what makes that stream current."""
    if request.param == "CuPy":
        stream = cupy.cuda.Stream(non_blocking=True)
        return lambda value: cupy.full(COUNT, value, "i4"), stream, lambda: stream
    stream = torch.cuda.Stream()
    full = lambda value: torch.full((COUNT,), value, dtype=torch.int32, device="cuda")  # noqa: E731
    return full, stream, lambda: torch.cuda.stream(stream)


def test_a_familiar_array_is_kept_by_a_capture(family, words):
    full, stream, under_it = family
    with under_it():
        array = full(1)
        for _ in range(FAMILIAR):
            launch(kernels.add, stream, words, array)
        graph = world.capture(stream, lambda: launch(kernels.add, stream, words, array))  # noqa: F821
        del array
        other = full(9)
        cu.cuGraphLaunch(cu.cuGraphInstantiate(graph, 0), stream)
    assert (read(words), read(other)) == (FAMILIAR + 1, 9)


def test_a_familiar_array_is_waited_for_once_another_stream_is_current(family, words):
    full, stream, under_it = family
    with under_it():
        array, filling = full(0), full(7)
        for _ in range(FAMILIAR):
            launch(kernels.add, stream, words, array)
    cu.cuCtxSynchronize()
    world.delay(None, 20_000)
    launch(kernels.add, None, array, filling)
    launch(kernels.add, stream, words, array)
    assert read(words) == 7


def test_a_strided_view_of_a_familiar_array_is_refused(family, words):
    full, stream, under_it = family
    with under_it():
        array = full(0)
        for _ in range(FAMILIAR):
            launch(kernels.add, stream, words, array[:])
        with pytest.raises(ValueError, match="not C-contiguous"):
            launch(kernels.add, stream, words, array[::2])


@pytest.mark.parametrize("as_parameter", [False, True])
def test_a_familiar_tensor_can_be_swapped(torch, words, as_parameter):
    one, other = (torch.full((COUNT,), x, dtype=torch.int32, device="cuda") for x in (1, 1000))
    if as_parameter:
        one = torch.nn.Parameter(one, requires_grad=False)
    for _ in range(2):
        for _ in range(FAMILIAR):
            launch(kernels.add, None, words, one)
        torch.utils.swap_tensors(one, other)
    assert read(words) == 1001 * FAMILIAR


def test_each_view_of_a_familiar_storage_has_its_own_address(torch, words):
    rows = torch.arange(3, dtype=torch.int32, device="cuda")[:, None].repeat(1, COUNT)
    for _ in range(FAMILIAR):
        for row in rows:
            launch(kernels.add, None, words, row)
    assert read(words) == 3 * FAMILIAR


NEGATIONS = {
    "one element": lambda torch, numbers: numbers[:1].conj().imag,
    "contiguous": lambda torch, numbers: numbers.conj().imag.as_strided([COUNT], [1], 0),
    "private": lambda torch, numbers: torch._neg_view(torch.view_as_real(numbers)),
}


@pytest.mark.parametrize("launches", [0, FAMILIAR])
@pytest.mark.parametrize("negate", NEGATIONS.values(), ids=NEGATIONS)
def test_a_negated_view_is_refused(torch, words, negate, launches):
    numbers = torch.zeros(COUNT, dtype=torch.complex64, device="cuda")
    for _ in range(launches):
        launch(kernels.add, None, words, torch.view_as_real(numbers))
    with pytest.raises(ValueError, match="resolve_neg"):
        launch(kernels.add, None, words, negate(torch, numbers))


def free_and_get_back(torch, tensor, home):
    """Gives the tensor new memory of that stream's, at the same address and full of sevens."""
    storage, address = tensor.untyped_storage(), tensor.data_ptr()
    storage.resize_(0)
    torch.cuda.synchronize()
    with torch.cuda.stream(home):
        storage.resize_(4 * COUNT)
        tensor.fill_(7)
    home.synchronize()
    assert tensor.data_ptr() == address


@pytest.mark.parametrize("kind", ["Tensor", "subclass"])
def test_a_familiar_storage_that_comes_back_to_its_address_is_not_reused_early(torch, words, kind):
    """Sharded training frees its parameters and gets them back in this way."""
    home, used_on, nothing = torch.cuda.Stream(), torch.cuda.Stream(), cu.cuMemAlloc(4 * COUNT)
    with torch.cuda.stream(home):
        tensor = torch.zeros(COUNT, dtype=torch.int32, device="cuda")
    if kind == "subclass":
        tensor = tensor.as_subclass(type("Derived", (torch.Tensor,), {}))
    storage = tensor.untyped_storage()
    with torch.cuda.stream(used_on):
        for _ in range(FAMILIAR):
            launch(kernels.add, used_on, nothing, tensor)
    free_and_get_back(torch, tensor, home)
    gate = Gate(used_on)
    with torch.cuda.stream(used_on):
        launch(kernels.add, used_on, words, tensor)
    storage.resize_(0)
    with torch.cuda.stream(home):
        other = torch.full((COUNT,), 9, dtype=torch.int32, device="cuda")
    home.synchronize()
    gate.open()
    assert (read(words), read(other)) == (7, 9)


def said_by(script):
    """In a process of its own, for what changes PyTorch for good."""
    start = "import torch\nfrom python.device.world import *\nstart()\n"
    path = os.pathsep.join(sys.path)
    return python("-c", start + dedent(script), driver=None, env={"PYTHONPATH": path}).stdout


@pytest.mark.usefixtures("torch")
def test_a_tensor_is_taken_when_cuda_is_not_pytorchs_accelerator():
    script = """
        tensor = torch.ones(COUNT, dtype=torch.int32, device="cuda")
        torch.utils.rename_privateuse1_backend("other")
        launch(kernels.add, None, tensor, tensor)
        print(read(tensor.data_ptr()))
    """
    assert said_by(script) == "2\n"


@pytest.mark.usefixtures("torch")
def test_a_pluggable_allocator_gets_no_memory_back_while_it_is_in_use():
    script = """
        import os
        from ctypes import CFUNCTYPE, c_void_p, cast
        memory, freed = cu.cuMemAlloc(SIZE), []
        allocate = CFUNCTYPE(c_void_p)(lambda: int(memory))
        free = CFUNCTYPE(None, c_void_p)(freed.append)
        addresses = (cast(each, c_void_p).value for each in (allocate, free))
        torch._C._cuda_changeCurrentAllocator(torch._C._cuda_customAllocator(*addresses))
        tensor, gate = torch.empty(COUNT, dtype=torch.int32, device="cuda"), Gate(None)
        launch(kernels.affine, None, tensor, 1, 1)
        del tensor
        print(len(freed))
        gate.open()
        cu.cuCtxSynchronize()
        print(len(freed), flush=True)
        os._exit(0)
    """
    assert said_by(script) == "0\n1\n"


def test_a_view_of_a_storage_that_was_emptied_is_refused(torch, words):
    view = torch.zeros(2 * COUNT, dtype=torch.int32, device="cuda")[COUNT:]
    for _ in range(FAMILIAR):
        launch(kernels.add, None, words, view)
    view.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="no memory"):
        launch(kernels.add, None, words, view)


def test_a_graph_is_refused_once_its_tensor_has_other_memory(torch, words, stream):
    tensor = torch.ones(COUNT, dtype=torch.int32, device="cuda")
    graph = world.capture(stream, lambda: launch(kernels.add, stream, words, tensor))
    executable = cu.cuGraphInstantiate(graph, 0)
    cu.cuGraphLaunch(executable, stream)
    tensor.data = torch.ones_like(tensor)
    with pytest.raises(ValueError, match="given other memory"):
        cu.cuGraphLaunch(executable, stream)
    assert read(words) == 1


def test_a_strided_or_derived_array_of_cupys_is_held_as_well(cupy, words):
    derived = type("Derived", (cupy.ndarray,), {})
    home, current = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
    for view in (lambda x: cu.CUdeviceptr(x[::2]), lambda x: x.view(type=derived)):
        with home:
            array = cupy.full(COUNT, 7, "i4")
        home.synchronize()
        gate = Gate(current)
        with current:
            launch(kernels.add, current, words, view(array))
        address = array.data.ptr
        del array
        with home:
            assert cupy.empty(COUNT, "i4").data.ptr != address
        gate.open()


@pytest.mark.parametrize("current", [True, False])
def test_a_tensor_may_be_resized_wherever_pytorch_could_write_it(torch, words, current):
    """That is on the stream of the launch, or on one that has been made to wait for it."""
    full = lambda value: torch.full((COUNT,), value, dtype=torch.int32, device="cuda")  # noqa: E731
    side, tensor, _ = torch.cuda.Stream(), full(7), len([full(0) for _ in range(10)])
    side.wait_stream(torch.cuda.current_stream())
    world.delay(side, 50_000)
    with torch.cuda.stream(side if current else None):
        launch(kernels.add, side, words, tensor)
        if not current:
            torch.cuda.current_stream().wait_stream(side)
        tensor.resize_(4 * COUNT)
    others = [full(9) for _ in range(8)]
    assert (read(words), len(others)) == (7, 8)


def test_a_tensor_may_outlast_a_stream_that_was_current(torch, stream):
    tensor = torch.zeros(COUNT, dtype=torch.int32, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.ExternalStream(int(stream))):
        launch(kernels.affine, stream, tensor, 1, 1)
    assert read(tensor) == 1
    cu.cuStreamDestroy(stream)
    del tensor
    assert torch.ones(COUNT, device="cuda").sum() == COUNT
