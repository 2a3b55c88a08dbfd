"""Threads that use the same objects at once, and destroy them under each other. It needs only
cuload, so it also runs where there is no GIL: python -m python.device.race [ROUNDS]"""

import array
import contextlib
import faulthandler
import gc
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cuload as cu

THREADS, ROUNDS, COUNT = 8, int(sys.argv[1]) if sys.argv[1:] else 150, 64
PTX = (Path(__file__).parents[2] / "gpu/kernels.ptx").read_text()
ONE_BLOCK = {f"{level}Dim{axis}": 1 for level in ("grid", "block") for axis in "XYZ"}
shared, start = {}, threading.Barrier(THREADS)


class Array:
    def __init__(self, pointer):
        described = {"shape": (COUNT,), "typestr": "<u4", "data": (int(pointer), False)}
        self.__cuda_array_interface__ = described | {"stream": 1, "version": 3}


def own_work(affine, stream, words, value):
    result, ran = array.array("I", bytes(4 * COUNT)), []
    cu.cuMemcpyHtoDAsync(words, array.array("I", [value] * COUNT), 4 * COUNT, stream)
    cu.cuLaunchKernel(affine, 1, 1, 1, COUNT, 1, 1, 0, stream, (Array(words), 3, 1))
    cu.cuLaunchHostFunc(stream, ran.append, value)
    cu.cuMemcpyDtoHAsync(result, words, 4 * COUNT, stream)
    cu.cuStreamSynchronize(stream)
    assert (set(result), ran) == ({3 * value + 1}, [value])


def work_of_a_sleeping_thread(stream, words):
    """Without the GIL, what a thread has made is apt to last until that thread next runs."""
    pinned, buffer, context = cu.cuMemAllocHost(8), bytearray(8), cu.cuCtxGetCurrent()
    sent, end = threading.Event(), threading.Event()

    def send():
        cu.cuCtxSetCurrent(context)
        for source in (pinned, buffer):
            cu.cuMemcpyHtoDAsync(words, source, 8, stream)
        sent.set()
        end.wait()

    threading.Thread(target=send, daemon=True).start()
    sent.wait()
    cu.cuStreamSynchronize(stream)
    buffer.clear()
    cu.cuMemFreeHost(pinned)
    end.set()


def replace(name, make, destroy):
    old, shared[name] = shared.get(name), make()
    if old is not None:
        destroy(old)


def new_node(affine, words):
    node = cu.CUDA_KERNEL_NODE_PARAMS(func=affine, **ONE_BLOCK)
    node.kernelParams = Array(words), 1, 1
    return node


def shared_work(choose, affine, words):
    """Another thread may have destroyed any of these, or be using it."""
    node = shared.setdefault("node", new_node(affine, words))
    steps = (
        lambda: replace("stream", lambda: cu.cuStreamCreate(1), cu.cuStreamDestroy),
        lambda: replace("graph", lambda: cu.cuGraphCreate(0), cu.cuGraphDestroy),
        lambda: replace(
            "exec", lambda: cu.cuGraphInstantiate(shared["graph"], 0), cu.cuGraphExecDestroy
        ),
        lambda: replace("pinned", lambda: cu.cuMemAllocHost(4 * COUNT), cu.cuMemFreeHost),
        lambda: cu.cuMemcpyHtoDAsync(words, shared["pinned"], 4 * COUNT, shared["stream"]),
        lambda: cu.cuStreamSynchronize(shared["stream"]),
        lambda: (
            setattr(node, "func", affine),
            setattr(node, "kernelParams", (Array(words), 1, 1)),
        ),
        lambda: cu.cuGraphAddKernelNode(shared["graph"], [], node),
        lambda: [
            cu.cuGraphKernelNodeGetParams(each) for each in cu.cuGraphGetNodes(shared["graph"])
        ],
        lambda: cu.cuGraphLaunch(shared["exec"], shared["stream"]),
        lambda: (repr(node), cu.CUDA_KERNEL_NODE_PARAMS(node) == node, bytes(shared["pinned"])),
        lambda: setattr(affine, "argtypes", ["unsigned *", "unsigned", "unsigned"]),
    )
    with contextlib.suppress(KeyError, ValueError, BufferError, RuntimeError):
        choose(steps)()


def shared_updates(choose, affine, words):
    """Two graphs of one node each take turns in updating an executable graph."""
    name, node = choose(("left", "right")), new_node(affine, words)

    def new_graph():
        graph = cu.cuGraphCreate(0)
        cu.cuGraphAddKernelNode(graph, [], node)
        return graph

    def instantiate():
        return cu.cuGraphInstantiate(shared[name], 0)

    def its_node():
        return cu.cuGraphGetNodes(shared[name])[0]

    steps = (
        lambda: replace(name, new_graph, cu.cuGraphDestroy),
        lambda: replace("updated", instantiate, cu.cuGraphExecDestroy),
        lambda: cu.cuGraphKernelNodeSetParams(its_node(), node),
        lambda: cu.cuGraphExecKernelNodeSetParams(shared["updated"], its_node(), node),
        lambda: cu.cuGraphLaunch(shared["updated"], shared["stream"]),
        *[lambda: cu.cuGraphExecUpdate(shared["updated"], shared[name])] * 3,
    )
    with contextlib.suppress(KeyError, ValueError, RuntimeError):
        choose(steps)()


def work(seed):
    start.wait()
    cu.cuInit(0)
    cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))
    module = shared.setdefault("module", cu.cuModuleLoadData(PTX))
    affine, choose = cu.cuModuleGetFunction(module, "affine"), random.Random(seed).choice
    stream, words, scratch = (
        cu.cuStreamCreate(1),
        cu.cuMemAlloc(4 * COUNT),
        cu.cuMemAlloc(4 * COUNT),
    )
    for turn in range(ROUNDS):
        own_work(affine, stream, words, seed * ROUNDS + turn)
        for _ in range(10):
            shared_work(choose, affine, scratch)
            shared_updates(choose, affine, scratch)
        if turn % 50 == seed:
            gc.collect()


faulthandler.dump_traceback_later(240, exit=True)
sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(THREADS) as pool:
    list(pool.map(work, range(THREADS)))
cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))
work_of_a_sleeping_thread(cu.cuStreamCreate(1), cu.cuMemAlloc(8))
print(
    f"{THREADS} threads, GIL {'on' if getattr(sys, '_is_gil_enabled', lambda: True)() else 'off'}"
)
