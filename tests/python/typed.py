"""A program for test_stubs.py, which is never run. Only the lines marked as wrong are refused."""

from pathlib import Path

import cuload as cu
import numpy
from cuload import nvjitlink, nvml, nvrtc


def driver(graph: cu.CUgraph, node: cu.CUgraphNode, host: bytearray) -> None:
    with cu.cuStreamCreate(0) as stream, cu.cuMemAlloc(8) as memory, cu.cuEventCreate(0) as event:
        cu.cuMemcpyHtoD(memory, numpy.zeros(2))
        cu.cuMemcpyHtoDAsync(memory + 4, host, hStream=stream)
        cu.cuMemcpyHtoDAsync(memory, host, stream)
        cu.cuMemcpyDtoHAsync(host, 64, 8, None)
        cu.cuGraphAddEmptyNode(graph, [node])
        print(hex(stream), [cu.cuCtxGetLimit(limit) for limit in cu.CUlimit], len(cu.CUlimit))
        cu.cuCtxGetLimit(0)
        cu.cuStreamSynchronize(event)  # wrong
        cu.cuEventQuery(stream)  # wrong
        cu.cuMemFree(stream)  # wrong
        cu.cuCtxGetLimit(cu.CU_FUNC_CACHE_PREFER_L1)  # wrong
        cu.cuGraphAddEmptyNode(graph, [event])  # wrong
        cu.cuMemcpyHtoD(memory, [1, 2], 8)  # wrong
        cu.cuMemcpyDtoH(memory, host, 8)  # wrong
        cu.cuMemcpyHtoDAsync(memory, host)  # wrong
        cu.cuMemcpyHtoDAsync(memory, host, 0)  # wrong
        cu.CUlaunchConfig(attrs=[stream])  # wrong


def compiler(source: str) -> bytes:
    with nvrtc.nvrtcCreateProgram(source, "a.cu") as program:
        nvrtc.nvrtcSetFlowCallback(program, lambda payload, unused: False)
        try:
            nvrtc.nvrtcCompileProgram(program, ["-G", b"-lineinfo"])
        except nvrtc.NvrtcError as error:
            print(error.log, nvrtc.nvrtcGetErrorString(error.code))
        ptx: str = nvrtc.nvrtcGetPTX(program)
        nvrtc.nvrtcCompileProgram(program, "-G")  # wrong
        nvjitlink.nvJitLinkComplete(program)  # wrong
    with nvjitlink.nvJitLinkCreate(("-arch=sm_80",)) as link:
        nvjitlink.nvJitLinkAddData(link, nvjitlink.NVJITLINK_INPUT_PTX, ptx, "a")
        nvjitlink.nvJitLinkAddFile(link, nvjitlink.NVJITLINK_INPUT_ANY, Path("b"))
        nvjitlink.nvJitLinkAddFile(link, cu.CU_JIT_INPUT_PTX, "b")  # wrong
        return nvjitlink.nvJitLinkGetLinkedCubin(link)


def monitor() -> list[int]:
    device = nvml.nvmlDeviceGetHandleByIndex(0)
    asked = [nvml.nvmlFieldValue_t(fieldId=nvml.NVML_FI_PWR_SMOOTHING_ENABLED)]
    print(nvml.nvmlDeviceGetFieldValues(device, asked)[0].value.dVal + 0.5)
    print(nvml.nvmlDeviceGetPciInfo(device).busId.lower().startswith("0"))
    nvml.nvmlDeviceGetPowerUsage(cu.cuDeviceGet(0))  # wrong
    nvml.nvmlDeviceGetClockInfo(device, nvml.NVML_TEMPERATURE_GPU)  # wrong
    nvml.nvmlDeviceGetFieldValues(device, [1])  # wrong
    return [each.pid for each in nvml.nvmlDeviceGetComputeRunningProcesses(device)]
