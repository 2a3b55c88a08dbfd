#include "cuload_nvml.h"

typedef struct {
    nvmlDevice_t device;
} bench_objects;

#define FIRST_CALL(X) X(nvmlDeviceGetCount, NVML_ERROR_UNINITIALIZED, unsigned, output)

#define CASES(X)                                                                                   \
    X(nvmlDeviceGetCount, 2000, 0, unsigned, &output)                                              \
    X(nvmlDeviceGetName, 2000, 1, char[96], on->device, output, sizeof output)                     \
    X(nvmlDeviceGetPowerUsage, 500, 1, unsigned, on->device, &output)
