"""cuload.nvml, on the fake of fake_nvml.c and on NVIDIA's libraries without a GPU."""

import ctypes
import importlib
import pickle
import threading

import pytest

from python.binding import FAKE_NVML, FAKE_NVML_535, cu, python, soon
from support import REAL, api, real_library, run


class Fake:
    def __init__(self):
        vars(self)["library"] = ctypes.CDLL(str(FAKE_NVML))
        self.count = self.rises = self.alive = self.waiting = 0

    def __getattr__(self, name):
        return ctypes.c_uint.in_dll(self.library, f"fake_{name}").value

    def __setattr__(self, name, value):
        ctypes.c_uint.in_dll(self.library, f"fake_{name}").value = value


@pytest.fixture
def fake():
    return Fake()


@pytest.fixture
def nvml(fake):
    module = importlib.import_module("cuload.nvml")
    module.load(FAKE_NVML)
    return module


@pytest.fixture
def device(nvml):
    return nvml.nvmlDeviceGetHandleByIndex(0)


def test_the_example_of_the_manual(nvml, fake, capsys):
    fake.count = 2
    nvml.nvmlInit()
    device = nvml.nvmlDeviceGetHandleByIndex(0)
    print(nvml.nvmlDeviceGetName(device), nvml.nvmlDeviceGetPowerUsage(device) / 1000, "W")
    print([each.pid for each in nvml.nvmlDeviceGetComputeRunningProcesses(device)])
    try:
        print(nvml.nvmlDeviceGetFanSpeed(device), "%")
    except nvml.NotSupportedError:
        print("no fan")
    assert capsys.readouterr().out == "Fake GPU 70.0 W\n[100, 101]\nno fan\n"


def test_other_failures_are_not_taken_for_a_lack_of_support(nvml):
    with pytest.raises(nvml.NvmlError, match="INVALID_ARGUMENT") as caught:
        nvml.nvmlDeviceGetHandleByIndex(1)
    assert type(caught.value) is nvml.NvmlError and isinstance(caught.value, cu.LibraryError)
    assert pickle.loads(pickle.dumps(caught.value)).code is nvml.NVML_ERROR_INVALID_ARGUMENT


def test_versions_are_filled_in(nvml, device):
    assert repr(nvml.nvmlDeviceGetMemoryInfo_v2(device)) == f"nvmlMemory_v2_t(total={80 << 30})"
    assert nvml.nvmlSystemGetDriverBranch().branch == "r580_00"
    asked = nvml.nvmlTemperature_t(sensorType=1)
    assert asked.version == nvml.nvmlTemperature_v1
    assert nvml.nvmlDeviceGetTemperatureV(device, asked) is asked and asked.temperature == 41
    assert nvml.nvmlDeviceGetTemperatureV(device, nvml.nvmlTemperature_t(bytes(12))).temperature


def test_the_version_of_another_layout_is_refused(nvml, device):
    with pytest.raises(ValueError, match="version: that of a nvmlTemperature_v1_t is 0x100000c"):
        nvml.nvmlDeviceGetTemperatureV(device, nvml.nvmlTemperature_t(version=nvml.nvmlMemory_v2))


@pytest.mark.parametrize("rises", [0, 2, 20])
@pytest.mark.parametrize("count", [0, 1, 2, 5, 3000])
def test_count_then_fill_gives_the_whole_list(nvml, device, fake, count, rises):
    fake.count, fake.rises = count, rises
    found = nvml.nvmlDeviceGetComputeRunningProcesses(device)
    assert [(p.pid, p.usedGpuMemory) for p in found] == [(100 + i, i) for i in range(fake.count)]
    fake.count, fake.rises = count, rises
    pages = nvml.nvmlDeviceGetRetiredPages_v2(device, 0)
    assert pages == (list(range(fake.count)), list(range(10, 10 + fake.count)))
    fake.count, fake.rises = count, rises
    details = nvml.nvmlProcessDetailList_t(mode=2)
    nvml.nvmlDeviceGetRunningProcessDetailList(device, details)
    assert [each.pid for each in details.procArray] == list(range(200, 200 + fake.count))


def test_the_larger_process_entries_of_535_are_refused_with_a_remedy_that_works():
    script = """
from cuload import nvml
device = nvml.nvmlDevice_t(8)
try:
    nvml.nvmlDeviceGetComputeRunningProcesses(device)
except nvml.NvmlError as error:
    assert "call _v2" in str(error)
    found = nvml.nvmlDeviceGetComputeRunningProcesses_v2(device)
    print([(each.pid, each.computeInstanceId) for each in found])
"""
    said = python("-c", script, env={"CULOAD_NVML": FAKE_NVML_535}).stdout
    assert said == "[(100, 0), (101, 1), (102, 2)]\n"


def test_lists_within_an_array_of_structs_are_filled(nvml, device, fake):
    fake.count = 3
    links = [nvml.nvmlNvlinkTelemetrySample_v1_t() for _ in range(2)]
    asked = nvml.nvmlNvlinkTelemetrySamples_v1_t(telemetrySamples=links)
    nvml.nvmlDeviceGetNvLinkTelemetrySamples_v1(device, asked)
    assert [link.samples for link in links] == [(0, 1, 2), (10, 11, 12)]


def test_text_and_bytes_of_any_length_are_whole(nvml, device, fake):
    for fake.count in (5, 1000):
        assert nvml.nvmlDeviceGetPgpuMetadataString(device) == "x" * (fake.count - 1)
        assert nvml.nvmlDeviceGetVgpuMetadata(device) == b"\7" * fake.count
    with pytest.raises(ValueError, match="vgpuMetadata: needs"):
        nvml.nvmlGetVgpuCompatibility(b"short", b"short")
    with pytest.raises(ValueError, match="vgpuMetadata: needs 213 bytes, but the buffer has 212"):
        nvml.nvmlGetVgpuCompatibility(bytes(nvml.nvmlVgpuMetadata_t(opaqueDataSize=5)), bytes(128))


def test_arrays_of_a_given_or_fixed_length(nvml, device):
    assert nvml.nvmlDeviceGetCpuAffinity(device, 2) == [2**64 - 1] * 2
    assert nvml.nvmlDeviceGetSupportedPerformanceStates(device) == list(range(16))


def test_a_field_that_is_not_supported_is_no_zero(nvml, device):
    asked = [nvml.nvmlFieldValue_t(fieldId=each) for each in (2, 3)]
    good, bad = nvml.nvmlDeviceGetFieldValues(device, asked)
    assert good.value.dVal == 0.1 and "NOT_SUPPORTED" in repr(bad)
    with pytest.raises(nvml.NotSupportedError):
        bad.value  # noqa: B018


def test_metrics_have_room_to_grow_and_own_their_names(nvml, fake):
    with nvml.nvmlGpmSampleAlloc() as first, nvml.nvmlGpmSampleAlloc() as second:
        asked = nvml.nvmlGpmMetricsGet_t(numMetrics=2, sample1=first, sample2=second)
        asked.metrics = [{"metricId": 1}, {"metricId": 2}]
        got = nvml.nvmlGpmMetricsGet(asked).metrics
    assert [(each.value, each.metricInfo.shortName) for each in got[:3]] == [
        (0.25, "busy"),
        (0.5, "busy"),
        (0, None),
    ]
    assert fake.alive == 0 and repr(asked).count("metricId") == 2
    with pytest.raises(ValueError, match="nvmlGpmSample_t has been destroyed"):
        nvml.nvmlGpmMetricsGet(asked)
    asked.metrics = got[1::-1]
    assert [each.metricId for each in got[:3]] == [2, 1, 0]


def test_a_count_must_fit_the_array_beside_it(nvml, device):
    with nvml.nvmlGpmSampleAlloc() as sample:
        asked = nvml.nvmlGpmMetricsGet_t(sample1=sample, sample2=sample)
        asked.numMetrics = len(asked.metrics)
        assert nvml.nvmlGpmMetricsGet(asked).metrics[-1].metricInfo.shortName == "busy"
        asked.numMetrics += 1
        with pytest.raises(ValueError, match="numMetrics: must be at most"):
            nvml.nvmlGpmMetricsGet(asked)
    with pytest.raises(ValueError, match="dataSize: must be at most 496"):
        nvml.nvmlDeviceReadWritePRM_v1(device, nvml.nvmlPRMTLV_v1_t(dataSize=497))
    key = nvml.nvmlNvlinkSetupNvleEncryptionKey_v1_t(remoteGpuNvlePrivateInfo={"size": 257})
    with pytest.raises(ValueError, match=r"remoteGpuNvlePrivateInfo\.size: must be at most 256"):
        nvml.nvmlDeviceSetupNvlinkNvleEncryptionKey_v1(device, key)


def test_no_handle_outlasts_the_last_shutdown():
    script = """
import ctypes, pytest
from cuload import nvml
nvml.load()
other = ctypes.CDLL(nvml.path())
inits = ctypes.c_uint.in_dll(other, "fake_inits")
nvml.nvmlInit(), nvml.nvmlInit()
device, events = nvml.nvmlDeviceGetHandleByIndex(0), nvml.nvmlEventSetCreate()
request = nvml.nvmlSystemEventSetFreeRequest_t(set=nvml.nvmlSystemEventSetCreate().set)
nvml.nvmlShutdown()
assert nvml.nvmlDeviceGetPowerUsage(device)
nvml.nvmlShutdown()
assert inits.value == 0
other.nvmlInit_v2()
fresh = nvml.nvmlDeviceGetHandleByIndex(0)
for call, stale in (
    (nvml.nvmlDeviceGetPowerUsage, device),
    (nvml.nvmlEventSetFree, events),
    (nvml.nvmlSystemEventSetFree, request),
):
    pytest.raises(ValueError, call, stale).match("destroyed")
other.nvmlShutdown()
assert inits.value == 1 and nvml.nvmlDeviceGetPowerUsage(fresh)
"""
    python("-c", script, env={"CULOAD_NVML": FAKE_NVML})


def test_a_shutdown_frees_nothing_under_a_call_on_another_thread():
    script = """
import ctypes, threading
from cuload import nvml
from python.binding import soon
nvml.nvmlInit()
other = ctypes.CDLL(nvml.path())
inits, waiting = (ctypes.c_uint.in_dll(other, f"fake_{n}") for n in ("inits", "waiting"))
device = nvml.nvmlDeviceGetHandleByIndex(0)
thread = threading.Thread(target=nvml.nvmlDeviceGetTotalEnergyConsumption, args=(device,))
thread.start()
assert soon(lambda: waiting.value)
nvml.nvmlShutdown()
print(inits.value)
waiting.value = 0
thread.join()
nvml.nvmlInit(), nvml.nvmlShutdown()
print(inits.value)
"""
    assert python("-c", script, env={"CULOAD_NVML": FAKE_NVML}).stdout == "1\n0\n"


def test_text_in_a_struct_is_a_str_that_must_fit(nvml):
    assert nvml.nvmlPciInfo_t(busId="0:1").busId == "0:1"
    with pytest.raises(ValueError, match="busId: 32 elements do not fit in 31"):
        nvml.nvmlPciInfo_t(busId="x" * 32)


def test_a_set_cannot_be_freed_while_another_thread_waits_on_it(nvml, device, fake):
    events, got = nvml.nvmlEventSetCreate(), []
    thread = threading.Thread(target=lambda: got.append(nvml.nvmlEventSetWait(events, 9000)))
    thread.start()
    assert soon(lambda: fake.waiting)
    with pytest.raises(RuntimeError, match="another thread is using this"):
        nvml.nvmlEventSetFree(events)
    fake.waiting = 0
    thread.join()
    nvml.nvmlEventSetFree(events)
    assert (got[0].device, fake.alive) == (device, 0)


def test_other_threads_run_during_a_slow_getter(nvml, device, fake):
    waker = threading.Thread(
        target=lambda: soon(lambda: fake.waiting) and setattr(fake, "waiting", 0)
    )
    waker.start()
    assert nvml.nvmlDeviceGetTotalEnergyConsumption(device) == 2**64 - 1
    waker.join()


def test_a_getter_takes_and_refuses_what_any_function_does(nvml, device, fake):
    for fake.count in (12, 12, 1, 123):
        assert nvml.nvmlDeviceGetSerial(device) == str(fake.count)
    assert nvml.nvmlDeviceGetHandleByIndex(index=False) == device
    with pytest.raises(OverflowError, match="index: must be from 0"):
        nvml.nvmlDeviceGetHandleByIndex(2**32)
    for number in (0, 1, int(device)):
        with pytest.raises(TypeError, match="expected nvmlDevice_t, not int"):
            nvml.nvmlDeviceGetName(number)
    with pytest.raises(TypeError, match="expected nvmlClockType_t, not nvmlReturn_t"):
        nvml.nvmlDeviceGetClockInfo(device, nvml.NVML_SUCCESS)
    with pytest.raises(
        nvml.NvmlError, match=r"^nvmlDeviceGetClockInfo: \S+ \(13\): not in .*libnvidia"
    ):
        nvml.nvmlDeviceGetClockInfo(device, 0)


def test_a_handle_in_a_struct_is_freed_only_once(nvml, fake):
    made = nvml.nvmlSystemEventSetCreate()
    nvml.nvmlSystemEventSetFree(nvml.nvmlSystemEventSetFreeRequest_t(set=made.set))
    with pytest.raises(ValueError, match="destroyed"):
        nvml.nvmlSystemEventSetFree(nvml.nvmlSystemEventSetFreeRequest_t(set=made.set))
    assert fake.alive == 0


def test_a_block_does_not_destroy_a_mig_instance(nvml, device, fake):
    fake.alive = 1
    instance, again = (nvml.nvmlDeviceGetGpuInstanceById(device, 1) for _ in range(2))
    with pytest.raises(TypeError, match="would destroy this nvmlGpuInstance_t"), instance:
        pass
    nvml.nvmlGpuInstanceDestroy(instance)
    with pytest.raises(ValueError, match="destroyed"):
        nvml.nvmlGpuInstanceDestroy(again)
    assert fake.alive == 0


@pytest.mark.parametrize(
    ("version", "expected"), [("12.570.1", 251), ("12.575.1", 256), ("13.580.1", 251)]
)
@pytest.mark.parametrize(
    "first", ["pass", "nvml.nvmlInit(); assert '__getattr__' not in vars(nvml)"]
)
def test_a_moved_field_has_the_id_of_the_library_in_use(version, expected, first):
    script = f"from cuload import nvml; {first}; print(nvml.NVML_FI_PWR_SMOOTHING_ENABLED)"
    said = python("-c", script, env={"CULOAD_NVML": FAKE_NVML, "FAKE_NVML_VERSION": version})
    assert int(said.stdout) == expected


def test_without_the_library_only_what_needs_it_fails():
    script = """
from cuload.nvml import *
from cuload import nvml
print(nvmlErrorString(NVML_ERROR_TIMEOUT) != "", NVML_FI_DEV_ECC_CURRENT, path(), version())
for use in (nvmlInit, lambda: nvml.NVML_FI_PWR_SMOOTHING_ENABLED):
    try:
        use()
    except NvmlError as error:
        print(error.name, "absent.so" in error.explanation)
"""
    said = python("-c", script, env={"CULOAD_NVML": "/absent.so"}).stdout
    assert said.splitlines() == ["True 1 None 0", *2 * ["NVML_ERROR_LIBRARY_NOT_FOUND True"]]


@pytest.mark.parametrize("version", REAL["nvml"])
def test_a_real_library_gives_its_own_failure(version):
    script = "from cuload import nvml; nvml.nvmlDeviceGetCount()"
    said = python("-c", script, env={"CULOAD_NVML": real_library("nvml", version)}, check=False)
    assert "nvmlDeviceGetCount: NVML_ERROR_UNINITIALIZED (1): call nvmlInit() first" in said.stderr


def test_every_function_can_be_called(tmp_path):
    """Its library does nothing, and says that it succeeded."""
    symbols = api("nvml").functions.keys() - api("nvml").describers
    (tmp_path / "idle.c").write_text("".join(f"int {s}(void) {{ return 0; }}\n" for s in symbols))
    run("cc", "-shared", "-fPIC", "-o", "idle.so", "idle.c", cwd=tmp_path)
    said = python("-m", "python.every_nvml_call", tmp_path / "idle.so").stdout
    assert said == f"{len(api('nvml').functions)} called\n"
