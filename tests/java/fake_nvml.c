/* An NVML with one GPU, whose outputs fill all the room that a real one may use. */
#define CULOAD_EVERY_SYMBOL
#define CULOAD_SHARED
#include <cuload_nvml.h>
#include <stdio.h>
#include <string.h>

/* NOLINTBEGIN(readability-non-const-parameter): the prototypes are NVIDIA's. */

enum { PROCESSES = 3, INSTANCES = 4, LARGER_PROCESS_INFO = 32 };

nvmlReturn_t nvmlInit_v2(void) {
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetNVMLVersion(char *version, unsigned length) {
    snprintf(version, length, "%s", getenv("NVML_VERSION"));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length) {
    if (length < sizeof "Fake GPU") return NVML_ERROR_INSUFFICIENT_SIZE;
    snprintf(name, length, "Fake GPU");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    memory->total = 80ULL << 30;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkInfo(nvmlDevice_t device, nvmlNvLinkInfo_t *info) {
    if (info->version != nvmlNvLinkInfo_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    ((nvmlNvLinkInfo_v1_t *)info)->isNvleEnabled = 1;
    return NVML_SUCCESS;
}

/* It clears the room for larger structs. The graphics list has them. */
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_t *infos) {
    unsigned room = *infoCount;
    *infoCount = PROCESSES;
    if (room < PROCESSES) return NVML_ERROR_INSUFFICIENT_SIZE;
    memset(infos, 0, (size_t)room * LARGER_PROCESS_INFO);
    for (unsigned i = 0; i < PROCESSES; i++)
        infos[i].pid = 100 + i;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned *infoCount,
                                                      nvmlProcessInfo_t *infos) {
    memset(infos, 1, (size_t)*infoCount * LARGER_PROCESS_INFO);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *metricsGet) {
    if (metricsGet->version != NVML_GPM_METRICS_GET_VERSION) return NVML_ERROR_INVALID_ARGUMENT;
    memset(metricsGet + 1, 0, sizeof *metricsGet / 2);
    metricsGet->metrics[0].value = metricsGet->metrics[0].metricId / 2.0;
    metricsGet->metrics[0].metricInfo.unit = (char *)"%";
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstances(nvmlDevice_t device, unsigned profileId,
                                       nvmlGpuInstance_t *gpuInstances, unsigned *count) {
    *count = INSTANCES;
    memset(gpuInstances, 1, INSTANCES * sizeof(nvmlGpuInstance_t));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRunningProcessDetailList(nvmlDevice_t device,
                                                   nvmlProcessDetailList_t *plist) {
    unsigned room = plist->numProcArrayEntries;
    if (plist->version != nvmlProcessDetailList_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    plist->numProcArrayEntries = PROCESSES;
    if (room < PROCESSES) return NVML_ERROR_INSUFFICIENT_SIZE;
    plist->procArray[PROCESSES - 1].pid = 102;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCpuAffinity(nvmlDevice_t device, unsigned cpuSetSize,
                                      unsigned long *cpuSet) {
    for (unsigned i = 0; i < cpuSetSize; i++)
        cpuSet[i] = ~0UL - i;
    return NVML_SUCCESS;
}

/* NOLINTEND(readability-non-const-parameter) */
