/* What NvmlTest needs beyond tests/python/fake_nvml.c, with which this is linked. */
#define CULOAD_NVML_EVERY_SYMBOL
#include <cuload_nvml.h>
#include <string.h>

enum { PROCESSES = 3, INSTANCES = 4 };

extern unsigned fake_count;

static __attribute__((constructor)) void start_processes(void) {
    fake_count = PROCESSES;
}

nvmlReturn_t nvmlDeviceGetNvLinkInfo(nvmlDevice_t device, nvmlNvLinkInfo_t *info) {
    if (info->version != nvmlNvLinkInfo_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    ((nvmlNvLinkInfo_v1_t *)info)->isNvleEnabled = 1;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstances(nvmlDevice_t device, unsigned profileId,
                                       nvmlGpuInstance_t *gpuInstances, unsigned *count) {
    *count = INSTANCES;
    memset(gpuInstances, 1, INSTANCES * sizeof(nvmlGpuInstance_t));
    return NVML_SUCCESS;
}
