"""A context with its kernels, and a small library of arrays that behaves as the real ones do."""

import ctypes
import weakref
from types import SimpleNamespace

import numpy

from python.binding import cu
from support import ROOT

COUNT, SIZE = 64, 256
PTX = (ROOT / "tests/gpu/kernels.ptx").read_text()
PTX += (ROOT / "tests/python/device/add.ptx").read_text()
ONE_BLOCK = {f"{level}Dim{axis}": 1 for level in ("grid", "block") for axis in "XYZ"}
ONE_BLOCK["blockDimX"] = COUNT
kernels = SimpleNamespace()


def start():
    cu.cuInit(0)
    cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))
    module = cu.cuModuleLoadData(PTX)
    for name in ("affine", "add", "hold"):
        setattr(kernels, name, cu.cuModuleGetFunction(module, name))
    Gate.flags = numpy.frombuffer(cu.cuMemAllocHost(4 * 1024), "u4")
    Gate.flags[:] = 1
    # The driver loads its own kernels at their first use, and waits for the device to do so.
    cu.cuMemsetD32(cu.cuMemAlloc(SIZE), 0, COUNT)
    cu.cuCtxSynchronize()


def launch(kernel, stream, *arguments):
    cu.cuLaunchKernel(kernel, 1, 1, 1, COUNT, 1, 1, 0, stream, arguments)


def delay(stream, microseconds):
    """A wait for a flag that is never set."""
    Gate.flags[0] = 0
    launch(kernels.hold, stream, cu.address_of(Gate.flags), 1000 * microseconds)


class Gate:
    """Holds a stream back until it is opened."""

    flags, count = None, 0

    def __init__(self, stream):
        Gate.count += 1
        self.index = 1 + Gate.count % (len(self.flags) - 1)
        self.flags[self.index] = 0
        launch(kernels.hold, stream, cu.address_of(self.flags) + 4 * self.index, 5 * 10**9)

    def open(self):
        self.flags[self.index] = 1

    @classmethod
    def open_all(cls):
        cls.flags[1:] = 1


def read(memory):
    """The one value that all its words have, once the device is idle."""
    cu.cuCtxSynchronize()
    values = numpy.empty(COUNT, "u4")
    cu.cuMemcpyDtoH(values, memory, SIZE)
    (value,) = set(values.tolist())
    return value


def filled(value):
    return bytearray(numpy.full(COUNT, value, "u4"))


def capture(stream, work):
    cu.cuStreamBeginCapture(stream, cu.CU_STREAM_CAPTURE_MODE_GLOBAL)
    try:
        work()
    finally:
        graph = cu.cuStreamEndCapture(stream)
    return graph


def kernel_node(kernel, *arguments):
    return cu.CUDA_KERNEL_NODE_PARAMS(func=kernel, kernelParams=arguments, **ONE_BLOCK)


def copy_node(**sides):
    """Takes srcHost or srcDevice, and dstHost or dstDevice."""
    types = {"Host": cu.CU_MEMORYTYPE_HOST, "Device": cu.CU_MEMORYTYPE_DEVICE}
    kinds = {f"{side[:3]}MemoryType": types[side[3:]] for side in sides}
    return cu.CUDA_MEMCPY3D(WidthInBytes=SIZE, Height=1, Depth=1, **kinds, **sides)


# The library

ON_CUDA, UNSIGNED = 2, 1  # as DLPack numbers them


class Memory:
    def __init__(self, library, address):
        self.library, self.address = library, address

    @property
    def stream(self):
        return int(self.library.stream) or 1


class InterfaceArray(Memory):
    @property
    def __cuda_array_interface__(self):
        described = {"shape": (COUNT,), "typestr": "<u4", "data": (self.address, False)}
        return described | {"stream": self.stream, "version": 3}


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        *((name, ctypes.c_int32) for name in ("place", "device", "rank")),
        *(("kind", ctypes.c_uint8), ("bits", ctypes.c_uint8), ("lanes", ctypes.c_uint16)),
        *((name, ctypes.POINTER(ctypes.c_int64)) for name in ("shape", "strides")),
        ("offset", ctypes.c_uint64),
    )


class Managed(ctypes.Structure):
    _fields_ = (
        *(("major", ctypes.c_uint32), ("minor", ctypes.c_uint32)),
        *(("owner", ctypes.c_void_p), ("release", ctypes.c_void_p)),
        *(("flags", ctypes.c_uint64), ("tensor", Tensor)),
    )


_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


class Described(Memory):
    def __init__(self, library, address):
        super().__init__(library, address)
        shape = (ctypes.c_int64 * 1)(COUNT)
        tensor = Tensor(address, ON_CUDA, rank=1, kind=UNSIGNED, bits=32, lanes=1, shape=shape)
        self.managed = Managed(major=1, minor=1, tensor=tensor)


class DLPackArray(Described):
    def __dlpack_device__(self):
        return ON_CUDA, 0

    def __dlpack__(self, *, stream, max_version):
        if stream not in (None, self.stream):
            event = cu.cuEventCreate(cu.CU_EVENT_DISABLE_TIMING)
            cu.cuEventRecord(event, self.library.stream)
            cu.cuStreamWaitEvent(cu.CUstream(stream), event, 0)
            cu.cuEventDestroy(event)
        return _new_capsule(ctypes.addressof(self.managed), b"dltensor_versioned", None)


class ImmutableArray(DLPackArray):
    """As JAX's, it says in one protocol that it is read-only, and in the other when it is ready."""

    @property
    def __cuda_array_interface__(self):
        return {"shape": (COUNT,), "typestr": "<u4", "data": (self.address, True), "version": 2}


class Exchanged(Described):
    """As in PyTorch, the table tells the current stream: here that of the last array."""

    current = 0

    @ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(ctypes.c_void_p))
    def _export(self, result):
        Exchanged.current, result[0] = int(self.library.stream), ctypes.addressof(self.managed)
        return 0

    @ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(Tensor))
    def _describe(self, result):
        Exchanged.current, result[0] = int(self.library.stream), self.managed.tensor
        return 0

    @ctypes.PYFUNCTYPE(
        ctypes.c_int, ctypes.c_int32, ctypes.c_int32, ctypes.POINTER(ctypes.c_void_p)
    )
    def _current_stream(place, device, result):
        result[0] = Exchanged.current
        return 0

    _functions = (None, _export, None, _describe, _current_stream)
    _label = b"dlpack_exchange_api"

    def __init_subclass__(cls):
        """A table has one current stream at a time, so each library needs a class of its own."""
        functions = (ctypes.cast(each, ctypes.c_void_p) for each in cls._functions)
        version_1_3 = 1 | 3 << 32
        cls._table = (ctypes.c_void_p * 7)(version_1_3, None, *functions)
        cls.__dlpack_c_exchange_api__ = _new_capsule(ctypes.addressof(cls._table), cls._label, None)


class ExchangeArray(Exchanged):
    pass


ARRAYS = (InterfaceArray, DLPackArray, ExchangeArray)


class Library:
    """Fills its arrays on its own stream, and gives the memory of one that has gone to the next."""

    def __init__(self, stream):
        self.stream, self.allocations, self.free, self.free_pinned = stream, [], [], []
        self.own_classes = {ExchangeArray: type("Tensor", (Exchanged,), {})}

    def full(self, value, kind=InterfaceArray):
        if not self.free:
            self.allocations.append(cu.cuMemAlloc(SIZE))
            self.free.append(int(self.allocations[-1]))
        array = self.own_classes.get(kind, kind)(self, self.free.pop())
        weakref.finalize(array, self.free.append, array.address)
        cu.cuMemsetD32Async(array.address, value, COUNT, self.stream)
        return array

    def pinned(self, value):
        if not self.free_pinned:
            self.allocations.append(cu.cuMemAllocHost(SIZE))
            self.free_pinned.append(int(self.allocations[-1]))
        address = self.free_pinned.pop()
        array = numpy.frombuffer(cu.host_view(address, SIZE), "u4")
        weakref.finalize(array, self.free_pinned.append, address)
        array[:] = value
        return array

    def close(self):
        for each in self.allocations:
            (cu.cuMemFreeHost if isinstance(each, cu.HostMemory) else cu.cuMemFree)(each)


def foreign_graph():
    """One that the binding did not see being made."""
    graph = ctypes.c_void_p()
    assert ctypes.CDLL(cu.driver_path()).cuGraphCreate(ctypes.byref(graph), 0) == 0
    return cu.CUgraph(graph.value)
