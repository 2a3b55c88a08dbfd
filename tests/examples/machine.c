/* A driver and an NVML for examples/jit.c, in one file. The kernel's results come from the CPU.
 * FAKE_* variables give the codes of calls that are to fail. */
#define CULOAD_CUDA_MAJOR 12
#include "cuload.h"
#include "cuload_nvml.h"

#include <string.h>
#include <unistd.h>

static int setting(const char *name) {
    const char *value = getenv(name);
    return value ? (int)strtol(value, NULL, 10) : 0;
}

/* NOLINTBEGIN(readability-non-const-parameter): the prototypes are NVIDIA's. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define SUCCEEDS(prototype)                                                                        \
    prototype {                                                                                    \
        return 0;                                                                                  \
    }
SUCCEEDS(CUresult cuDriverGetVersion(int *version))
SUCCEEDS(CUresult cuInit(unsigned flags))
SUCCEEDS(CUresult cuDeviceGet(CUdevice *device, int ordinal))
SUCCEEDS(CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device))
SUCCEEDS(CUresult cuDevicePrimaryCtxRelease(CUdevice device))
SUCCEEDS(CUresult cuCtxSetCurrent(CUcontext context))
SUCCEEDS(CUresult cuModuleUnload(CUmodule module))
SUCCEEDS(CUresult cuMemAlloc(CUdeviceptr *memory, size_t size))
SUCCEEDS(CUresult cuMemFree(CUdeviceptr memory))
SUCCEEDS(CUresult cuLaunchKernel(CUfunction kernel, unsigned gx, unsigned gy, unsigned gz,
                                 unsigned bx, unsigned by, unsigned bz, unsigned shared,
                                 CUstream stream, void **arguments, void **extra))
SUCCEEDS(nvmlReturn_t nvmlShutdown(void))
/* NOLINTEND(readability-non-const-parameter) */

static int object;

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 8 : 6;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    for (int i = 0; i < 16; i++)
        uuid->bytes[i] = (char)(i * 0x11);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    *module = (CUmodule)&object;
    return memcmp(image, "\177ELF", 4) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleGetFunction(CUfunction *kernel, CUmodule module, const char *name) {
    *kernel = (CUfunction)&object;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    return (CUresult)usleep(100000);
}

/* Unlike the example, this follows each sequence only down to a number that it has done. */
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
    unsigned *steps = to;
    steps[0] = 0;
    for (size_t start = 2; start <= size / sizeof *steps; start++) {
        unsigned taken = 0;
        size_t n = start;
        for (; n >= start; taken++)
            n = n % 2 ? 3 * n + 1 : n / 2;
        steps[start - 1] = taken + steps[n - 1];
    }
    steps[26] += (unsigned)setting("FAKE_MISCOUNT");
    return CUDA_SUCCESS;
}

nvmlReturn_t nvmlInit(void) {
    return (nvmlReturn_t)setting("FAKE_NVML_INIT");
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device) {
    *device = (nvmlDevice_t)&object;
    return strcmp(uuid, "GPU-00112233-4455-6677-8899-aabbccddeeff") == 0 ? NVML_SUCCESS
                                                                         : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts) {
    *milliwatts = 123400;
    return (nvmlReturn_t)setting("FAKE_SENSORS");
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device,
                                                 unsigned long long *millijoules) {
    static unsigned long long total = 5000000000;
    *millijoules = total += 98700;
    return (nvmlReturn_t)setting("FAKE_SENSORS");
}
