"""What compare.py times. Each case is a statement for cuload, then the peer's if that differs.

The peer's status goes unchecked. from_c.c has each case that calls the driver, by the same name.
"""

from typing import TypeAlias

Cases: TypeAlias = dict[str, list[str]]


def calls(arguments: dict[str, list[str]]) -> Cases:
    """Cases of one call each, named for the function and for anything after a comma."""
    return {
        name: [f"cu.{name.split(',')[0]}({each})" for each in given]
        for name, given in arguments.items()
    }


FAILING_CALL = "cu.cuDeviceGet(99)"

# These copies are of no bytes, since a real one varies by more than a binding costs: see COPIES.
CALLS = calls(
    {
        "cuDriverGetVersion": [""],
        "cuDeviceGetAttribute": ["warp_size, 0"],
        "cuDeviceGetName": ["0", "256, 0"],
        "cuCtxGetCurrent": [""],
        "cuCtxSetCurrent": ["context"],
        "cuStreamGetFlags": ["stream"],
        "cuStreamQuery": ["stream"],
        "cuEventQuery": ["event"],
        "cuFuncGetAttribute": ["registers, three"],
        "cuOccupancyMaxActiveBlocksPerMultiprocessor": ["three, 256, 0"],
        "cuMemGetAddressRange": ["pointer"],
        "cuPointerGetAttribute": ["memory_type, pointer"],
        "cuDeviceGetUuid": ["0"],
        "cuGraphMemsetNodeGetParams": ["node"],
        "cuGraphMemsetNodeSetParams": ["node, fill"],
        "cuPointerGetAttributes": ["asked, pointer", "3, asked, pointer"],
        "cuGraphGetNodes": ["graph", "graph, cu.cuGraphGetNodes(graph)[2]"],
        "cuTensorMapEncodeTiled": [
            "float32, pointer, sizes, strides, box, steps, m0, m1, m2, m3",
            "float32, 2, int(pointer), sizes, strides, box, steps, m0, m1, m2, m3",
        ],
        "cuMemcpyHtoD": ["pointer, buffer, 0"],
        "cuMemcpyDtoHAsync": ["buffer, pointer, 0, stream"],
        "cuCtxGetFlags": [""],
        "cuEventRecord": ["other_event, stream"],
        "cuStreamWaitEvent": ["stream, event, 0"],
        "cuStreamGetCaptureInfo": ["stream"],
        "cuModuleGetFunction": ["module, b'three'"],
        "cuMemcpy2DAsync": ["no_rows, stream"],
    }
) | {
    "An event, made and destroyed": [
        "cu.cuEventDestroy(cu.cuEventCreate(2))",
        "cu.cuEventDestroy(cu.cuEventCreate(2)[1])",
    ],
    "A failing call, caught": [
        f"try: {FAILING_CALL}\nexcept cu.CudaError: pass",
        f"try:\n status, _ = {FAILING_CALL}\n if status: raise RuntimeError(status)\n"
        "except RuntimeError: pass",
    ],
}

SET_ARGUMENTS = [
    "launch.kernelParams = four_values",
    "launch.kernelParams = four_values, four_types",
]
GRAPHS = {
    "A graph, made with a kernel node and destroyed": [
        f"{SET_ARGUMENTS[0]}; g = cu.cuGraphCreate(0)\n"
        "cu.cuGraphAddKernelNode(g, (), launch); cu.cuGraphDestroy(g)",
        f"{SET_ARGUMENTS[1]}; g = cu.cuGraphCreate(0)[1]\n"
        "cu.cuGraphAddKernelNode(g, None, 0, launch); cu.cuGraphDestroy(g)",
    ],
    "cuGraphExecKernelNodeSetParams, new arguments": [
        f"{each}; cu.cuGraphExecKernelNodeSetParams(executable, kernel_node, launch)"
        for each in SET_ARGUMENTS
    ],
    **calls({"cuGraphExecKernelNodeSetParams": ["executable, kernel_node, launch"]}),
    **calls({"cuGraphKernelNodeGetParams": ["kernel_node"]}),
}

OBJECTS = {
    "Reading a member": ["fill.width"],
    "Reading a nested member": ["properties.location.id"],
    "Writing a member": ["fill.width = 16"],
    "Writing a pointer member": ["fill.dst = pointer"],
    "Making a struct": ["cu.CUDA_MEMCPY3D()"],
    "Making a handle of an int": ["cu.CUstream(64)"],
    "Moving a pointer": ["pointer + 16", "cu.CUdeviceptr(int(pointer) + 16)"],
}

# The peer returns its status, which a program must still test.
UNCHECKED_FAILURE = {
    "A failing call, beside the peer's unchecked": [
        CALLS["A failing call, caught"][0],
        FAILING_CALL,
    ]
}

# What gives the device real work.
LAUNCHES = {
    f"Launch with {count} arguments": [
        f"cu.cuLaunchKernel({kernel}, 1, 1, 1, 1, 1, 1, 0, stream, {kernel}_values)",
        f"cu.cuLaunchKernel({kernel}, 1, 1, 1, 1, 1, 1, 0, stream, "
        f"({kernel}_values, {kernel}_types), 0)",
    ]
    for count, kernel in ((3, "three"), (16, "sixteen"))
} | calls(
    {
        "cuLaunchKernelEx": [
            "config, three, three_values",
            "config, three, (three_values, three_types), 0",
        ],
        "cuMemsetD32Async": ["pointer, 0, 16, stream"],
        "cuGraphLaunch": ["executable, stream"],
        "cuGraphLaunch, holding a buffer": ["uploading, stream"],
    }
)

# What a program of the peer's has to add, to do what cuload does unasked.
RECORD = "cu.cuEventRecord(other_event, stream)"
WAIT_FOR_TENSORS = "cu.cuEventRecord(other_event, 0); cu.cuStreamWaitEvent(stream, other_event, 0)"
BY_HAND = {"cuGraphLaunch, holding a buffer": f"cu.cuGraphLaunch(uploading, stream); {RECORD}"}

SMALL, LARGE = 256, 4 << 20
COPIES = {
    "cuMemcpyHtoD, NumPy": "pointer, pageable, {}",
    "cuMemcpyDtoH, NumPy": "pageable, pointer, {}",
    "cuMemcpyHtoDAsync, NumPy": "pointer, pageable, {}, stream",
    "cuMemcpyDtoHAsync, pinned NumPy": "pinned, pointer, {}, stream",
    "cuMemcpyDtoHAsync, pinned NumPy, legacy stream": "pinned, pointer, {}, 0",
}
