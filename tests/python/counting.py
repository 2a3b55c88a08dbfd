"""How often cuload calls the driver by itself. Only the simulator counts: see test_simulator.py."""

import ctypes
import sys
import threading
import weakref
from types import SimpleNamespace

import pytest

from python.binding import SIMULATOR, cu
from python.device import world
from python.device.world import SIZE, Exchanged, Gate, filled, kernels, launch, read


@pytest.fixture(autouse=True, scope="module")
def started():
    world.start()


def calls_of(work):
    count = ctypes.CDLL(str(SIMULATOR)).simulator_calls
    before = count()
    work()
    return count() - before


def calls_of_a_launch(stream, array):
    """The fewest of several, since a late mark can come at any time."""
    return min(calls_of(lambda: launch(kernels.add, stream, array, array)) for _ in range(5))


class Storage:
    def __init__(self, own):
        self.resizable, self.streams, self.sent, self._cdata = lambda: own, [], False, self

    def nbytes(self):
        return SIZE


class Tensor(Exchanged):
    """As much of PyTorch as tells its allocator of a stream."""

    def untyped_storage(self):
        return self.storage

    def record_stream(self, stream):
        self.storage.streams.append(stream)


@pytest.fixture
def torch(monkeypatch):
    cuda = SimpleNamespace(
        current_stream=lambda device: SimpleNamespace(stream_id=0, cuda_stream=Exchanged.current),
        get_allocator_backend=lambda: "native",
    )
    core = SimpleNamespace(_has_Standard_Deleter=lambda storage: not storage.sent)
    module = SimpleNamespace(Tensor=Tensor, UntypedStorage=Storage, cuda=cuda, _C=core)
    monkeypatch.setitem(sys.modules, "torch", module)


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize("kind", [world.InterfaceArray, Tensor])
def test_an_array_on_its_own_stream_costs_only_the_question_of_capture(kind):
    for stream, extra in ((cu.CUstream(0), 0), (cu.cuStreamCreate(1), 1)):
        array = world.Library(stream).full(1, kind)
        array.storage, alive = Storage(own=True), weakref.ref(array)
        assert calls_of_a_launch(stream, array) == 1 + extra
        del array
        assert alive() is None


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize("own", [True, False])
def test_pytorch_is_told_of_each_use_of_its_own_memory_and_any_other_is_held(own):
    library = world.Library(cu.CUstream(0))
    gate, tensor, storage = Gate(None), library.full(1, Tensor), Storage(own)
    watched = []
    for _ in range(100):
        view = Tensor(library, tensor.address)
        view.storage = storage
        watched.append(weakref.ref(view))
        launch(kernels.affine, None, view, 1, 1)
    del view
    assert len(storage.streams) == (100 if own else 0)
    assert [each() is None for each in watched] == [own] * 100
    gate.open()
    assert read(tensor.address) == 101


@pytest.mark.usefixtures("torch")
def test_a_tensor_is_held_once_it_has_been_sent_to_another_process():
    tensor = world.Library(cu.CUstream(0)).full(1, Tensor)
    tensor.storage, alive = Storage(own=True), weakref.ref(tensor)
    for _ in range(100):
        launch(kernels.affine, None, tensor, 1, 1)
    gate, tensor.storage.sent = Gate(None), True
    launch(kernels.affine, None, tensor, 1, 1)
    del tensor
    assert alive() is not None
    gate.open()


@pytest.mark.usefixtures("torch")
def test_a_tensor_is_held_only_for_the_call_during_which_the_current_stream_changes():
    class Switching:
        def __index__(self):
            Exchanged.current = 0
            return 1

    stream = cu.cuStreamCreate(1)
    gate, tensor, storage = Gate(stream), world.Library(stream).full(1, Tensor), Storage(own=True)
    tensor.storage, alive = storage, weakref.ref(tensor)
    launch(kernels.affine, stream, tensor, 1, Switching())
    del tensor
    assert (storage.streams, alive() is not None) == ([], True)
    later = world.Library(stream).full(1, Tensor)
    later.storage = storage
    launch(kernels.affine, stream, later, 1, 1)
    assert len(storage.streams) == 1
    gate.open()


@pytest.mark.usefixtures("torch")
def test_a_contiguous_tensor_that_is_negated_only_in_name_is_refused():
    tensor = world.Library(cu.CUstream(0)).full(1, Tensor)
    tensor.is_neg = lambda: True
    with pytest.raises(ValueError, match="resolve_neg"):
        launch(kernels.affine, None, tensor, 1, 1)


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_another_librarys_array_does_not_start_a_lazy_import(monkeypatch, name):
    class Lazy:
        def __getattr__(self, attribute):
            raise ImportError(f"{name} was imported for {attribute}")

    array = world.Library(cu.CUstream(0)).full(1, type("New", (world.InterfaceArray,), {}))
    monkeypatch.setitem(sys.modules, name, Lazy())
    launch(kernels.add, None, array, array)
    assert read(array.address) == 2


@pytest.mark.usefixtures("torch")
def test_a_tensor_gets_no_weak_reference_which_would_keep_pytorch_from_swapping_it():
    library = world.Library(cu.CUstream(0))
    owner = library.full(1, Tensor)
    tensor = Tensor(library, owner.address)
    tensor.storage = Storage(own=True)
    for _ in range(100):
        launch(kernels.affine, None, tensor, 1, 1)
    assert (read(owner.address), weakref.getweakrefs(tensor)) == (101, [])


def test_holding_an_array_costs_no_event_unless_another_thread_could_capture_its_stream():
    stream, done = cu.cuStreamCreate(1), threading.Event()
    array = world.Library(stream).full(1, world.ExchangeArray)

    def fewest_calls():
        cu.cuStreamSynchronize(stream)
        return calls_of_a_launch(stream, array)

    assert fewest_calls() == 2
    threading.Thread(target=done.wait, args=[5]).start()
    assert fewest_calls() == 3
    done.set()


def test_a_wait_does_not_ask_about_streams_that_it_says_nothing_of():
    words, idle, event = cu.cuMemAlloc(SIZE), cu.cuStreamCreate(1), cu.cuEventCreate(0)
    gates = []
    for _ in range(50):
        stream = cu.cuStreamCreate(1)
        gates.append(Gate(stream))
        cu.cuMemcpyHtoDAsync(words, filled(1), SIZE, stream)
    cu.cuEventRecord(event, idle)
    assert calls_of(lambda: cu.cuEventSynchronize(event)) == 1
    assert calls_of(lambda: cu.cuStreamSynchronize(idle)) == 1
    Gate.open_all()
    cu.cuCtxSynchronize()
