/* A small driver for scenarios. Macros choose its kind, and FAKE_* variables what it answers. */
#define CULOAD_EVERY_SYMBOL
#include "cuload.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>
#ifndef _WIN32
#  include <dlfcn.h>
#endif

#ifndef VERSION
#  define VERSION 13000
#endif

static int setting(const char *name, int otherwise) {
    const char *value = getenv(name);
    return value ? (int)strtol(value, NULL, 10) : otherwise;
}

#ifndef _WIN32
void host_constructor_hook(void) __attribute__((weak));

__attribute__((constructor)) static void loaded(void) {
    if (setting("FAKE_ANNOUNCE", 0)) fprintf(stderr, "loaded %d\n", VERSION);
    if (host_constructor_hook) host_constructor_hook();
}
#endif

#ifdef UNRESOLVED
CUresult defined_nowhere(void);
CUresult cuCtxSynchronize(void) {
    return defined_nowhere();
}
#endif

#ifdef COMPILER
int compiler_version = VERSION;
#endif

#ifndef NOT_A_DRIVER
CUresult cuDriverGetVersion(int *version) {
#  ifdef STUB
    (void)version;
    return CUDA_ERROR_STUB_LIBRARY;
#  else
    *version = VERSION;
    return CUDA_SUCCESS;
#  endif
}
#endif

/* Like NVIDIA's, it is of no use to the child of a process that has initialised it. */
CUresult cuInit(unsigned flags) {
    static int owner;
    int earlier = __sync_val_compare_and_swap(&owner, 0, getpid());
    (void)flags;
    if (earlier && earlier != getpid()) return CUDA_ERROR_NOT_INITIALIZED;
    return (CUresult)setting("FAKE_INIT", 0);
}

#if VERSION >= 12050
CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *params, unsigned flags, CUdevice d) {
    (void)context, (void)params, (void)flags, (void)d;
    return CUDA_SUCCESS;
}
#endif

/* This is from 12.8, so the 12.8 stand-in promises it and lacks it. */
#if VERSION > 12080
CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end) {
    (void)milliseconds, (void)start, (void)end;
    return CUDA_SUCCESS;
}
#endif

CUresult cuStreamQuery(CUstream stream) {
    (void)stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery_ptsz(CUstream stream) {
    (void)stream;
    return CUDA_ERROR_NOT_READY;
}

CUresult cuDeviceGetCount(int *count) {
    *count = setting("FAKE_DEVICES", 1);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return ordinal == setting("FAKE_LOST_DEVICE", -1) ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    snprintf(name, (size_t)size, "Fake \"GPU\" %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : device;
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    *bytes = (size_t)(80 + device) << 30;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    for (int i = 0; i < 16; i++)
        uuid->bytes[i] = (char)(0x11 * i + device);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    (void)context, (void)device;
    return (CUresult)setting("FAKE_CONTEXT", 0);
}

CUresult cuCtxSetCurrent(CUcontext context) {
    (void)context;
    return CUDA_SUCCESS;
}

/* With FAKE_NEEDS_COMPILER it opens its compiler as NVIDIA's does, unless it has a cache. */
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    *module = (CUmodule)(uintptr_t)image;
    if (setting("CUDA_DISABLE_PTX_JIT", 0)) return CUDA_ERROR_JIT_COMPILATION_DISABLED;
#ifndef _WIN32
    if (!setting("FAKE_NEEDS_COMPILER", 0) || !setting("CUDA_CACHE_DISABLE", 0))
        return CUDA_SUCCESS;
    void *compiler = dlopen("libnvidia-ptxjitcompiler.so.1", RTLD_NOW);
    if (!compiler) return CUDA_ERROR_JIT_COMPILER_NOT_FOUND;
    if (*(int *)dlsym(compiler, "compiler_version") != VERSION)
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
#endif
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *kernel, CUmodule module, const char *name) {
    (void)kernel, (void)module, (void)name;
    return CUDA_SUCCESS;
}
