/* The NVML calls of libraries.py, made from C. They only read. */

#include "cuload_nvml.h"

#include <string.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* PyEval_SaveThread and PyEval_RestoreThread. */
typedef struct {
    void *(*release)(void);
    void (*retake)(void *thread);
} gil_functions;

#define TIME(function, ...)                                                                        \
    if (strcmp(name, #function) == 0) {                                                            \
        double start = now();                                                                      \
        for (int i = 0; i < count; i++) {                                                          \
            void *thread = gil ? gil->release() : NULL;                                            \
            nvmlReturn_t status = function(__VA_ARGS__);                                           \
            if (gil) gil->retake(thread);                                                          \
            if (status != NVML_SUCCESS) return -1;                                                 \
        }                                                                                          \
        return now() - start;                                                                      \
    }

/* Seconds, or -1 for a failure. With `gil`, each call is made without the caller's GIL. */
double time_calls(const char *name, void *handle, const gil_functions *gil, int count) {
    unsigned number;
    int major, minor;
    char text[NVML_DEVICE_NAME_V2_BUFFER_SIZE];
    nvmlDevice_t device;
    nvmlUtilization_t rates;
    nvmlPstates_t state;
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    TIME(nvmlDeviceGetCount, &number)
    TIME(nvmlDeviceGetHandleByIndex, 0, &device)
    TIME(nvmlDeviceGetIndex, handle, &number)
    TIME(nvmlDeviceGetName, handle, text, sizeof text)
    TIME(nvmlDeviceGetUUID, handle, text, sizeof text)
    TIME(nvmlDeviceGetCudaComputeCapability, handle, &major, &minor)
    TIME(nvmlDeviceGetPowerUsage, handle, &number)
    TIME(nvmlDeviceGetPerformanceState, handle, &state)
    TIME(nvmlDeviceGetClockInfo, handle, NVML_CLOCK_SM, &number)
    TIME(nvmlDeviceGetUtilizationRates, handle, &rates)
    TIME(nvmlDeviceGetMemoryInfo_v2, handle, &memory)
    return -1;
}
