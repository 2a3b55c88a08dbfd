/* A driver for examples/either_gpu.c, with one device whose memory is the host's. */
#include "cuload.h"

#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define DOES(prototype, action)                                                                    \
    CUresult prototype {                                                                           \
        action;                                                                                    \
        return CUDA_SUCCESS;                                                                       \
    }

static unsigned memory[1024];

DOES(cuDriverGetVersion(int *version), *version = 13000)
DOES(cuInit(unsigned flags), (void)0)
DOES(cuDeviceGet(CUdevice *device, int ordinal), *device = ordinal)
DOES(cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device), *context = (CUcontext)memory)
DOES(cuCtxSetCurrent(CUcontext context), (void)0)
DOES(cuMemAlloc(CUdeviceptr *address, size_t size), *address = 1)
DOES(cuMemFree(CUdeviceptr address), (void)0)
DOES(cuMemsetD32(CUdeviceptr address, unsigned value, size_t count),
     while (count) memory[--count] = value)
DOES(cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size), memcpy(to, memory, size))
