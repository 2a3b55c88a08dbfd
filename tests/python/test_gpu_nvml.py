"""cuload.nvml on a real GPU, where only functions that read are called: `make test-gpu`."""

import pytest

from python.binding import INSTALLED, python

pytestmark = pytest.mark.skipif(not INSTALLED, reason="needs a GPU: make test-gpu")

START = """
import uuid
import cuload as cu
from cuload import nvml
cu.cuInit(0)
cu.cuCtxSetCurrent(cu.cuDevicePrimaryCtxRetain(0))
nvml.nvmlInit()
device = nvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid.UUID(bytes=cu.cuDeviceGetUuid(0).bytes)}")
"""


def test_its_answers_agree_with_the_driver_and_with_each_other():
    script = """
assert nvml.nvmlDeviceGetUUID(device).replace("-", "") == "GPU" + cu.cuDeviceGetUuid(0).bytes.hex()
assert nvml.nvmlDeviceGetName(device) == cu.cuDeviceGetName(0)
assert nvml.nvmlSystemGetCudaDriverVersion_v2() == cu.driver_version()
assert nvml.nvmlDeviceGetPciInfo(device).busId.lower().endswith(cu.cuDeviceGetPCIBusId(0).lower())
assert 1000 < nvml.nvmlDeviceGetPowerUsage(device) < 2_000_000
before = nvml.nvmlDeviceGetMemoryInfo_v2(device)
with cu.cuMemAlloc(256 << 20):
    assert nvml.nvmlDeviceGetMemoryInfo_v2(device).used - before.used >= 256 << 20
heat = nvml.nvmlDeviceGetTemperatureV(device, nvml.nvmlTemperature_t()).temperature
assert abs(heat - nvml.nvmlDeviceGetTemperature(device, nvml.NVML_TEMPERATURE_GPU)) < 5 < heat
memory = max(nvml.nvmlDeviceGetSupportedMemoryClocks(device))
clocks = nvml.nvmlDeviceGetSupportedGraphicsClocks(device, memory)
assert len(clocks) > 1
assert max(clocks) == nvml.nvmlDeviceGetMaxClockInfo(device, nvml.NVML_CLOCK_GRAPHICS)
energy, absent = nvml.nvmlDeviceGetFieldValues(device, [
    nvml.nvmlFieldValue_t(fieldId=nvml.NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION),
    nvml.nvmlFieldValue_t(fieldId=nvml.NVML_FI_DEV_NVLINK_REMOTE_NVLINK_ID, scopeId=999),
])
assert 0 < energy.value.ullVal <= nvml.nvmlDeviceGetTotalEnergyConsumption(device)
try:
    print(absent.value)
except nvml.NvmlError:
    print("refused")
"""
    assert python("-c", START + script, driver=None).stdout == "refused\n"


def test_each_getter_that_takes_only_a_device_gives_a_result_or_its_failure():
    script = """
import inspect
from support import api
answered = 0
for function in api("nvml").functions.values():
    entry = getattr(nvml, function.symbol)
    reads = function.traits.reads_only and entry.__name__ == function.symbol
    if reads and list(inspect.signature(entry).parameters) == ["device"]:
        try:
            answered += bool(repr(entry(device)))
        except nvml.NvmlError as error:
            assert error.code != nvml.NVML_ERROR_INSUFFICIENT_SIZE, error
print(answered)
"""
    assert int(python("-c", START + script, driver=None).stdout) > 50
