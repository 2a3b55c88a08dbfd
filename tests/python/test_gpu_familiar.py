"""The short way of a compiled kernel whose tensors are all familiar: `make test-gpu`."""

import threading
import time
import weakref

import pytest

from python.binding import INSTALLED, cu
from python.device import world
from python.device.test_causes import explanation
from python.device.world import COUNT, Gate, read
from python.test_gpu_pools import free_and_get_back

pytestmark = pytest.mark.skipif(not INSTALLED, reason="needs a GPU: make test-gpu")

MANY = 40
SOURCE = f"""
extern "C" __global__ void add(int *y, const int *x, int times) {{
    for (int i = threadIdx.x; i < {COUNT}; i += blockDim.x) y[i] += times * x[i];
}}
extern "C" __global__ void wide(const int4 *x) {{}}
extern "C" __global__ void real(const float *x) {{}}
extern "C" __global__ void __launch_bounds__(64) tell(int *told, float a, short b, int *none) {{
    int all[] = {{int(gridDim.x), int(gridDim.y), int(blockDim.z), int(4 * a), b, none == nullptr}};
    for (int i = 0; i < 6; i++) told[i] = all[i];
}}
extern "C" __global__ void many(int *y, {", ".join(f"int p{i}" for i in range(MANY))}) {{
    *y = {" + ".join(f"p{i}" for i in range(MANY))};
}}
"""


@pytest.fixture(scope="module")
def module():
    world.start()
    return cu.compile(SOURCE)


@pytest.fixture(params=["default stream", "other stream"])
def current(request, torch):
    default = request.param == "default stream"
    stream = torch.cuda.default_stream() if default else torch.cuda.Stream()
    with torch.cuda.stream(stream):
        yield stream
    Gate.open_all()


@pytest.fixture
def full(torch):
    return lambda value: torch.full((COUNT,), value, dtype=torch.int32, device="cuda")


@pytest.fixture
def familiar(module, full):
    def make(value):
        tensor, add = full(value), module["add"]
        for _ in range(100):
            add(1, 32, tensor, tensor, 0)
        return tensor

    return make


@pytest.mark.usefixtures("current")
def test_shapes_numbers_and_views_arrive(module, familiar):
    told = familiar(0)
    module["tell"]((2, 3), (1, 1, 4), told[8:], 1.25, -6, 0)
    module["many"](1, 1, told[7:], *range(MANY))
    assert told[6:15].tolist() == [0, sum(range(MANY)), 2, 3, 4, 5, -6, 1, 0]


WRONG = {
    "parameter 3: expected an integer": lambda torch, x: ("add", x, x, 1.5),
    "parameter 3: does not fit": lambda torch, x: ("add", x, x, 2**31),
    "parameter 3: expected a number": lambda torch, x: ("add", x, x, x),
    "parameter 2: expected a device array": lambda torch, x: ("add", x, 1.5, 1),
    "not C-contiguous": lambda torch, x: ("add", x, x[::2], 1),
    "resolve_neg": lambda torch, x: ("add", x, torch._neg_view(x), 1),
    "not of float32": lambda torch, x: ("add", x, x.view(torch.float32), 1),
    "not of int32": lambda torch, x: ("real", x),
    "multiple of 16 bytes": lambda torch, x: ("wide", x[1:]),
}


@pytest.mark.parametrize("said", WRONG)
def test_a_wrong_argument_is_refused(module, familiar, torch, said):
    x = familiar(1)
    kernel, *arguments = WRONG[said](torch, x)
    with pytest.raises((TypeError, ValueError, OverflowError), match=said):
        module[kernel](1, 32, *arguments)
    assert read(x) == 1


@pytest.mark.usefixtures("current")
def test_a_launch_that_fails_is_explained(module, familiar):
    said = explanation(module["tell"], 1, 128, familiar(0), 1, 1, 0)
    assert "has 128 threads, but this kernel" in said


@pytest.mark.usefixtures("current")
def test_an_unloaded_module_is_refused(familiar):
    own, y = cu.compile(SOURCE), familiar(1)
    add = own["add"]
    add(1, 32, y, y, 1)
    assert read(y) == 2
    cu.cuModuleUnload(own.handle)
    with pytest.raises(ValueError, match="unloaded"):
        add(1, 32, y, y, 1)


def test_a_module_cannot_be_unloaded_while_a_launch_waits_for_room(familiar):
    own, y, x = cu.compile(SOURCE), familiar(0), familiar(1)
    add, more_than_fit = own["add"], 20_000
    add(1, 32, y, x, 0)

    def fill_the_queue():
        for _ in range(more_than_fit):
            add(1, 32, y, x, 1)

    gate, thread = Gate(None), threading.Thread(target=fill_the_queue)
    thread.start()
    time.sleep(0.3)
    with pytest.raises(RuntimeError, match="another thread"):
        cu.cuModuleUnload(own.handle)
    gate.open()
    thread.join()
    assert read(y) == more_than_fit


def test_a_new_thread_gets_the_context_and_another_context_is_refused(module, familiar):
    add, y = module["add"], familiar(1)
    thread = threading.Thread(target=add, args=(1, 32, y, y, 1))
    thread.start()
    thread.join()
    with cu.cuCtxCreate_v2(0, 0), pytest.raises(ValueError, match="another context"):
        add(1, 32, y, y, 1)
    assert read(y) == 2


@pytest.mark.usefixtures("current")
@pytest.mark.parametrize("familiar_there", ["neither", "y", "x"])
def test_the_stream_is_the_one_that_is_current_now(module, familiar, torch, familiar_there):
    add, side, y, x = module["add"], torch.cuda.Stream(), familiar(0), familiar(0)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        y = familiar(0) if familiar_there == "y" else y
        x = familiar(0) if familiar_there == "x" else x
        world.delay(side, 50_000)
        x.fill_(7)
        add(1, 32, y, x, 1)
    assert read(y) == 7


def send(torch, tensor):
    """What a queue does, and then the receiver when it drops the tensor."""
    *_, counter, offset, _, _ = tensor.untyped_storage()._share_cuda_()
    torch.UntypedStorage._release_ipc_counter_cuda(counter, offset)


@pytest.mark.parametrize("way", ["short", "keyword", "cuLaunchKernel"])
@pytest.mark.parametrize("launches", [0, 100])
@pytest.mark.parametrize("kind", ["Tensor", "subclass"])
def test_a_tensor_that_was_sent_to_another_process_is_not_reused_early(
    module, familiar, full, torch, kind, launches, way
):
    kernel, home, y = module["add"], torch.cuda.Stream(), familiar(0)
    add = {
        "short": lambda *arguments: kernel(1, 32, *arguments),
        "keyword": lambda *arguments: kernel(1, 32, *arguments, shared=0),
        "cuLaunchKernel": lambda *arguments: world.launch(kernel.function, None, *arguments),
    }[way]
    with torch.cuda.stream(home):
        x = full(0)
    if kind == "subclass":
        x = x.as_subclass(type("Derived", (torch.Tensor,), {}))
    for _ in range(launches):
        add(y, x, 0)
    free_and_get_back(torch, x, home)  # PyTorch forgets what those launches told it.
    send(torch, x)
    gate = Gate(None)
    add(y, x, 1)
    del x
    with torch.cuda.stream(home):
        others = [full(9) for _ in range(8)]
    home.synchronize()
    gate.open()
    assert (read(y), len(others)) == (7, 8)


def test_a_familiar_tensor_is_neither_held_nor_asked_through_python(
    module, familiar, torch, current, monkeypatch
):
    """This fails if a new PyTorch cannot be asked and told from C, which no result would show."""
    add, y, gate = module["add"], familiar(1), Gate(current)
    for name in ("untyped_storage", "record_stream", "is_neg", "__dlpack__"):
        monkeypatch.setattr(torch.Tensor, name, None)
    add(1, 32, y, y, 1)
    alive = weakref.ref(y)
    del y
    assert alive() is None
    gate.open()


def test_a_change_of_stream_during_a_launch_does_not_mislead_later_ones(module, full, torch):
    class Switching:
        def __index__(self):
            torch.cuda.set_stream(second)
            return 0

    add, first, second, x = module["add"], torch.cuda.Stream(), torch.cuda.Stream(), full(0)
    torch.cuda.synchronize()
    with torch.cuda.stream(first):
        other = full(0)
        add(1, 32, other, other, 0)
    for _ in range(100):
        with torch.cuda.stream(first):
            add(1, 32, x, x, Switching())
    torch.cuda.synchronize()
    with torch.cuda.stream(second):
        world.delay(second, 50_000)
        x.fill_(7)
        add(1, 32, x, x, 1)
    assert read(x) == 14


def test_a_capture_keeps_the_tensors(module, familiar, torch):
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        add, y, x = module["add"], familiar(0), familiar(3)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
            add(1, 32, y, x, 1)
        alive = weakref.ref(x)
        del x
        graph.replay()
        assert (read(y), alive() is not None) == (3, True)


@pytest.mark.parametrize(("sent", "others"), [(False, 0), (True, 0), (True, 1)])
def test_a_storage_that_comes_back_to_its_address_is_not_reused_early(
    module, familiar, full, torch, current, sent, others
):
    """cuload remembers one answer in a few, and a launch with another tensor changes which."""
    add, home, y = module["add"], torch.cuda.Stream(), familiar(0)
    with torch.cuda.stream(home):
        x = full(0)
    if sent:
        send(torch, x)
    for _ in range(others):
        add(1, 32, y, full(0), 0)
    for _ in range(100):
        add(1, 32, y, x, 0)
    free_and_get_back(torch, x, home)
    gate = Gate(current)
    add(1, 32, y, x, 1)
    x.untyped_storage().resize_(0)
    with torch.cuda.stream(home):
        other = full(9)
    home.synchronize()
    gate.open()
    assert (read(y), read(other)) == (7, 9)
