/* Enough of NVML for each way in which the binding passes something. Tests set the variables. */

#define CULOAD_NVML_EVERY_SYMBOL
#include "cuload_nvml.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter): the header decides these. */

unsigned fake_count; /* of each list */
unsigned fake_rises; /* how many more calls find a list longer by one */
unsigned fake_alive; /* event sets, samples and instances */
unsigned fake_inits; /* that have not been shut down */
_Atomic unsigned fake_waiting;

static char objects[4096];

static void *create(void) {
    static unsigned made;
    fake_alive++;
    return &objects[++made % sizeof objects];
}

static nvmlReturn_t destroy(void) {
    fake_alive--;
    return NVML_SUCCESS;
}

/* Whether there is room for the list. */
static int count_into(unsigned *count) {
    unsigned room = *count;
    if (fake_rises) fake_rises--, fake_count++;
    *count = fake_count;
    return room >= fake_count;
}

static int is_woken(unsigned milliseconds) {
    for (fake_waiting = 1; fake_waiting && milliseconds; milliseconds--)
        usleep(1000);
    return milliseconds > 0;
}

static nvmlReturn_t give_text(char *text, unsigned size, const char *value) {
    return (unsigned)snprintf(text, size, "%s", value) < size ? NVML_SUCCESS
                                                              : NVML_ERROR_INSUFFICIENT_SIZE;
}

nvmlReturn_t nvmlInit_v2(void) {
    fake_inits++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void) {
    if (!fake_inits) return NVML_ERROR_UNINITIALIZED;
    fake_inits--;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetNVMLVersion(char *version, unsigned length) {
    const char *asked = getenv("FAKE_NVML_VERSION");
    return give_text(version, length, asked ? asked : "13.580.1");
}

nvmlReturn_t nvmlSystemGetDriverBranch(nvmlSystemDriverBranchInfo_t *branchInfo, unsigned length) {
    if (branchInfo->version != nvmlSystemDriverBranchInfo_v1)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    return give_text(branchInfo->branch, length, "r580_00");
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *deviceCount) {
    *deviceCount = 1;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    *device = (nvmlDevice_t)objects;
    return index ? NVML_ERROR_INVALID_ARGUMENT : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t device, char *serial, unsigned length) {
    snprintf(serial, length, "%u", fake_count);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *energy) {
    *energy = UINT64_MAX;
    return is_woken(9000) ? NVML_SUCCESS : NVML_ERROR_TIMEOUT;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length) {
    return give_text(name, length, "Fake GPU");
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power) {
    *power = 70000;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetFanSpeed(nvmlDevice_t device, unsigned *speed) {
    *speed = 0;
    return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    if (memory->version != nvmlMemory_v2) return NVML_ERROR_FUNCTION_NOT_FOUND;
    memory->total = 80ULL << 30;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t *temperature) {
    if (temperature->version != nvmlTemperature_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    temperature->temperature = 40 + (int)temperature->sensorType;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCpuAffinity(nvmlDevice_t device, unsigned cpuSetSize,
                                      unsigned long *cpuSet) {
    memset(cpuSet, 0xFF, cpuSetSize * sizeof *cpuSet);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSupportedPerformanceStates(nvmlDevice_t device, nvmlPstates_t *pstates,
                                                     unsigned size) {
    for (unsigned i = 0; i < size / sizeof *pstates; i++)
        pstates[i] = (nvmlPstates_t)i;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_t *infos) {
    if (!count_into(infoCount)) return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < fake_count; i++)
        infos[i] = (nvmlProcessInfo_t){.pid = 100 + i, .usedGpuMemory = i};
    return NVML_SUCCESS;
}

/* Asked with NULL, this one succeeds. */
nvmlReturn_t nvmlDeviceGetRetiredPages_v2(nvmlDevice_t device, nvmlPageRetirementCause_t cause,
                                          unsigned *pageCount, unsigned long long *addresses,
                                          unsigned long long *timestamps) {
    if (!count_into(pageCount)) return addresses ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
    for (unsigned i = 0; i < fake_count; i++)
        addresses[i] = i, timestamps[i] = 10 + i;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRunningProcessDetailList(nvmlDevice_t device,
                                                   nvmlProcessDetailList_t *plist) {
    if (plist->version != nvmlProcessDetailList_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    if (!count_into(&plist->numProcArrayEntries)) return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < fake_count; i++)
        plist->procArray[i].pid = 100 * plist->mode + i;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkTelemetrySamples_v1(nvmlDevice_t device,
                                                    nvmlNvlinkTelemetrySamples_v1_t *samples) {
    nvmlReturn_t status = NVML_SUCCESS;
    for (unsigned i = 0; i < samples->telemetryCount; i++) {
        nvmlNvlinkTelemetrySample_v1_t *each = &samples->telemetrySamples[i];
        if (!count_into(&each->sampleCount)) status = NVML_ERROR_INSUFFICIENT_SIZE;
        for (unsigned j = 0; j < fake_count && status == NVML_SUCCESS; j++)
            each->samples[j] = 10 * i + j;
    }
    return status;
}

nvmlReturn_t nvmlDeviceGetPgpuMetadataString(nvmlDevice_t device, char *pgpuMetadata,
                                             unsigned *bufferSize) {
    if (!count_into(bufferSize)) return NVML_ERROR_INSUFFICIENT_SIZE;
    memset(pgpuMetadata, 'x', fake_count - 1);
    pgpuMetadata[fake_count - 1] = 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetVgpuMetadata(nvmlDevice_t device, nvmlVgpuPgpuMetadata_t *pgpuMetadata,
                                       unsigned *bufferSize) {
    if (!count_into(bufferSize)) return NVML_ERROR_INSUFFICIENT_SIZE;
    memset(pgpuMetadata, 7, fake_count);
    return NVML_SUCCESS;
}

/* Only even IDs are supported. */
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int valuesCount,
                                      nvmlFieldValue_t *values) {
    for (int i = 0; i < valuesCount; i++) {
        values[i].nvmlReturn = values[i].fieldId % 2 ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
        values[i].value.dVal = values[i].nvmlReturn ? 0 : 0.1;
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *gpmSample) {
    *gpmSample = create();
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t gpmSample) {
    return destroy();
}

/* As a later release would, it writes beyond the struct. */
nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *metricsGet) {
    static char name[] = "busy";
    if (metricsGet->version != NVML_GPM_METRICS_GET_VERSION) return NVML_ERROR_INVALID_ARGUMENT;
    memset(metricsGet + 1, 0xFF, sizeof *metricsGet);
    for (unsigned i = 0; i < metricsGet->numMetrics; i++) {
        metricsGet->metrics[i].value = metricsGet->metrics[i].metricId / 4.0;
        metricsGet->metrics[i].metricInfo.shortName = name;
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set) {
    *set = create();
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set) {
    return destroy();
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *data, unsigned timeoutms) {
    data->device = (nvmlDevice_t)objects;
    return is_woken(timeoutms) ? NVML_SUCCESS : NVML_ERROR_TIMEOUT;
}

nvmlReturn_t nvmlSystemEventSetCreate(nvmlSystemEventSetCreateRequest_t *request) {
    request->set = create();
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemEventSetFree(nvmlSystemEventSetFreeRequest_t *request) {
    return destroy();
}

nvmlReturn_t nvmlDeviceGetGpuInstanceById(nvmlDevice_t device, unsigned id,
                                          nvmlGpuInstance_t *gpuInstance) {
    *gpuInstance = (nvmlGpuInstance_t)&objects[id];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpuInstanceDestroy(nvmlGpuInstance_t gpuInstance) {
    return destroy();
}
/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
