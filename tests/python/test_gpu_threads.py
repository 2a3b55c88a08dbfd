"""Holds the list of calls that never block to a real driver: `make test-gpu`."""

import contextlib
import ctypes
import threading
import time

import pytest

from python.binding import INSTALLED, cu
from python.device import world
from support import api

pytestmark = pytest.mark.skipif(not INSTALLED, reason="needs a GPU: make test-gpu")


@pytest.fixture(scope="module")
def calls():
    """Valid arguments for each. The tensor maps stand for one another."""
    world.start()
    context, stream, memory = cu.cuCtxGetCurrent(), cu.cuStreamCreate(1), cu.cuMemAlloc(1 << 16)
    graph, array = (
        cu.cuGraphCreate(0),
        cu.cuArrayCreate(cu.CUDA_ARRAY_DESCRIPTOR(Width=8, Format=1, NumChannels=1)),
    )
    fill = cu.CUDA_MEMSET_NODE_PARAMS(dst=memory, elementSize=4, width=4, height=1)
    copy = world.copy_node(srcDevice=memory, dstDevice=memory + 4096)
    launch = world.kernel_node(world.kernels.add, memory, memory)
    node = cu.cuGraphAddMemsetNode(graph, [], fill, context)
    by_type = {"CUcontext": context, "CUstream": stream, "CUgraph": graph, "CUgraphNode": node}
    by_type |= {"CUarray": array, "CUdeviceptr": memory, "CUevent": cu.cuEventCreate(0)}
    special = {
        "cuDeviceGetAttribute": (cu.CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0),
        "cuPointerGetAttribute": (cu.CU_POINTER_ATTRIBUTE_MEMORY_TYPE, memory),
        "cuPointerGetAttributes": ([cu.CU_POINTER_ATTRIBUTE_RANGE_SIZE], memory),
        "cuFuncGetAttribute": (cu.CU_FUNC_ATTRIBUTE_NUM_REGS, world.kernels.add),
        "cuThreadExchangeStreamCaptureMode": (0,),
        "cuGraphMemcpyNodeGetParams": (cu.cuGraphAddMemcpyNode(graph, [], copy, context),),
        "cuGraphHostNodeGetParams": (
            cu.cuGraphAddHostNode(graph, [], cu.CUDA_HOST_NODE_PARAMS(fn=print)),
        ),
        "cuGraphMemsetNodeSetParams": (node, fill),
        "cuGraphKernelNodeGetParams": (cu.cuGraphAddKernelNode(graph, [], launch),),
        "cuTensorMapEncodeTiled": (7, memory, [64, 64], [256], [8, 8], [1, 1], 0, 0, 0, 0),
    }
    found = {}
    for name, binding in api().bindings(api().newest_major).items():
        function = api().functions[binding.symbol]
        if not function.traits.never_blocks or (
            name.startswith("cuTensorMap") and name not in special
        ):
            continue
        inputs = [by_type.get(p.type.name, 0) for p in function.params if not p.type.pointers]
        found[name] = special.get(name, inputs[1:] if name == "cuDeviceGetName" else inputs)
    return found


def free_memory():
    memory = cu.cuMemAlloc(1 << 26)
    return lambda: cu.cuMemFree(memory)


def free_pinned():
    """By ctypes, since the binding would do its waiting outside the driver."""
    driver, address = ctypes.CDLL(cu.driver_path()), ctypes.c_void_p()
    assert driver.cuMemAllocHost_v2(ctypes.byref(address), ctypes.c_size_t(64)) == 0
    return lambda: driver.cuMemFreeHost(address)


def load_module():
    return lambda: cu.cuModuleLoadData(world.PTX)


@pytest.mark.parametrize("prepare", [free_memory, free_pinned, load_module])
def test_only_a_call_that_is_not_listed_waits_for_a_thread_that_waits_for_the_device(
    calls, prepare
):
    context, returned, go = cu.cuCtxGetCurrent(), [], threading.Event()
    calls = calls | {"cuCtxGetFlags": ()}

    def start(work):
        thread = threading.Thread(target=lambda: (cu.cuCtxSetCurrent(context), work()))
        thread.start()
        return thread

    def call(name):
        return lambda: (go.wait(), getattr(cu, name)(*calls[name]), returned.append(name))

    threads, wait = [start(call(name)) for name in calls], prepare()
    (stream,), (event,) = calls["cuStreamQuery"], calls["cuEventQuery"]
    gate = world.Gate(stream)
    cu.cuEventRecord(event, stream)
    threads.append(start(wait))
    time.sleep(0.1)
    go.set()
    time.sleep(0.3)
    waiting = calls.keys() - returned
    gate.open()
    for thread in threads:
        thread.join()
    assert (waiting, len(returned)) == ({"cuCtxGetFlags"}, len(calls))


def test_a_question_about_a_function_that_is_not_loaded_yet_does_not_wait_for_the_device(calls):
    module, (stream,) = cu.cuModuleLoadData(world.PTX), calls["cuStreamQuery"]
    functions = cu.cuModuleEnumerateFunctions(cu.cuModuleGetFunctionCount(module), module)
    gate = world.Gate(stream)
    for attribute in cu.CUfunction_attribute:
        with contextlib.suppress(cu.CudaError):
            cu.cuFuncGetAttribute(attribute, functions[0])
    assert not cu.cuStreamQuery(stream)
    gate.open()
