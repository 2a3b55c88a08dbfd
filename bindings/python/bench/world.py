"""The objects that the cases use, in the types of either binding."""

import ctypes
from typing import Any

import cuload
import numpy
from cases import LARGE, SMALL

PARAMETERS = (("u64", None), ("f32", ctypes.c_float), ("u32", ctypes.c_int)) * 6
KERNELS = {"three": 3, "four": 4, "sixteen": 16}
ONE_THREAD = {f"{level}Dim{axis}": 1 for level in ("grid", "block") for axis in "XYZ"}


def make_world() -> tuple[dict[str, Any], dict[str, Any]]:
    """The handles and the arrays, both in the order of `world` in from_c.c."""
    cu: Any = cuload
    cu.cuInit(0)
    context = cu.cuDevicePrimaryCtxRetain(0)
    cu.cuCtxSetCurrent(context)
    ptx = ".version 6.3\n.target sm_50\n.address_size 64\n"
    ptx += ".visible .entry arrays(.param .u64 a, .param .u64 b, .param .u64 c) { ret; }\n"
    for name, count in KERNELS.items():
        listed = ", ".join(f".param .{PARAMETERS[i][0]} p{i}" for i in range(count))
        ptx += f".visible .entry {name}({listed}) {{ ret; }}\n"
    module, pointer, stream = cu.cuModuleLoadData(ptx), cu.cuMemAlloc(LARGE), cu.cuStreamCreate(1)
    kernels = {name: cu.cuModuleGetFunction(module, name) for name in (*KERNELS, "arrays")}
    arrays = {
        "pageable": numpy.ones(LARGE // 4, "f4"),
        "pinned": numpy.frombuffer(cu.cuMemAllocHost(LARGE), "f4"),
    }

    filling, launching, uploading = (cu.cuGraphCreate(0) for _ in range(3))
    fill = cu.CUDA_MEMSET_NODE_PARAMS(dst=pointer, elementSize=4, width=16, height=1)
    nodes = [cu.cuGraphAddMemsetNode(filling, [], fill, context) for _ in range(8)]
    launch = cu.CUDA_KERNEL_NODE_PARAMS(func=kernels["four"], **ONE_THREAD)
    launch.kernelParams = pointer, 2.0, 1, pointer
    kernel_node = cu.cuGraphAddKernelNode(launching, [], launch)
    upload = cu.CUDA_MEMCPY3D(WidthInBytes=SMALL, Height=1, Depth=1)
    upload.srcMemoryType, upload.srcHost = cu.CU_MEMORYTYPE_HOST, arrays["pinned"]
    upload.dstMemoryType, upload.dstDevice = cu.CU_MEMORYTYPE_DEVICE, pointer
    cu.cuGraphAddMemcpyNode(uploading, [], upload, context)
    handles = {
        "context": context,
        "stream": stream,
        "event": cu.cuEventCreate(0),
        "other_event": cu.cuEventCreate(2),
        "pointer": pointer,
        "module": module,
        **kernels,
        "graph": filling,
        "other_graph": launching,
        "node": nodes[0],
        "kernel_node": kernel_node,
        "executable": cu.cuGraphInstantiate(launching, 0),
        "uploading": cu.cuGraphInstantiate(uploading, 0),
    }
    return handles, arrays


def filled(struct: Any, **members: Any) -> Any:
    for name, value in members.items():
        setattr(struct, name, value)
    return struct


def variables(cu: Any, handles: dict[str, Any]) -> dict[str, Any]:
    names = {name: getattr(cu, type(each).__name__)(int(each)) for name, each in handles.items()}
    pointer, ours = names["pointer"], cu is cuload
    for kernel, count in KERNELS.items():
        names[f"{kernel}_values"] = ((pointer, 2.0, 1) * 6)[:count]
        names[f"{kernel}_types"] = tuple(type for _, type in PARAMETERS[:count])
    arguments = names["four_values"] if ours else (names["four_values"], names["four_types"])
    wide, narrow = (int, int) if ours else (cu.cuuint64_t, cu.cuuint32_t)
    asked = [
        getattr(cu.CUpointer_attribute, f"CU_POINTER_ATTRIBUTE_{name}")
        for name in ("MEMORY_TYPE", "DEVICE_POINTER", "RANGE_SIZE")
    ]
    modes = ("Interleave", "Swizzle", "L2promotion", "FloatOOBfill")
    on_device = cu.CUmemorytype.CU_MEMORYTYPE_DEVICE
    sides = {f"{side}MemoryType": on_device for side in ("src", "dst")}
    fill = {"dst": pointer, "value": 1, "elementSize": 4, "width": 16, "height": 1}
    return names | {
        "cu": cu,
        "fill": filled(cu.CUDA_MEMSET_NODE_PARAMS(), **fill),
        "launch": filled(
            cu.CUDA_KERNEL_NODE_PARAMS(), func=names["four"], kernelParams=arguments, **ONE_THREAD
        ),
        "config": filled(cu.CUlaunchConfig(), hStream=names["stream"], **ONE_THREAD),
        "no_rows": filled(cu.CUDA_MEMCPY2D(), srcDevice=pointer, dstDevice=pointer, **sides),
        "properties": cu.CUmemAllocationProp(),
        "buffer": bytearray(256),
        "warp_size": cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE,
        "registers": cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NUM_REGS,
        "memory_type": asked[0],
        "asked": asked,
        "float32": cu.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        "sizes": [wide(64), wide(64)],
        "strides": [wide(256)],
        "box": [narrow(8), narrow(8)],
        "steps": [narrow(1), narrow(1)],
        **{f"m{i}": getattr(cu, f"CUtensorMap{mode}")(0) for i, mode in enumerate(modes)},
    }
