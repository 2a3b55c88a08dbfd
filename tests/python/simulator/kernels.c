/* The work that a stream can be given: copies, fills, host functions, and the kernels of
 * tests/python/device/world.py, which are known by name. */

#include "simulator.h"

#include <time.h>

typedef struct {
    const char *name;
    size_t count, sizes[3];
    int shared;
} kernel;

enum { DEFAULT_SHARED = 48 << 10 };
enum { AFFINE, ADD, HOLD, KERNELS };
static const kernel kernels[KERNELS] = {{"affine", 3, {8, 4, 4}, DEFAULT_SHARED},
                                        {"add", 2, {8, 8}, DEFAULT_SHARED},
                                        {"hold", 2, {8, 8}, DEFAULT_SHARED}};

/* A module is its own copy of the table, and a function is an entry of that. */
CUmodule new_module(void) {
    return memcpy(make(MODULE, sizeof kernels), kernels, sizeof kernels);
}

CUresult cuModuleUnload(CUmodule module) {
    ENTER;
    await_device();
    unmake(MODULE, module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *found, CUmodule module, const char *name) {
    ENTER;
    kernel *table = checked(MODULE, module);
    for (int i = 0; i < KERNELS; i++)
        if (strcmp(table[i].name, name) == 0) *found = (CUfunction)&table[i];
    return *found ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    ENTER;
    const kernel *asked = checked(MODULE, function);
    *value = 0;
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) *value = MOST_THREADS;
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) *value = asked->shared;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    ENTER;
    if (value > MOST_SHARED) return CUDA_ERROR_INVALID_VALUE;
    ((kernel *)checked(MODULE, function))->shared = value;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function) {
    ENTER;
    *name = ((kernel *)checked(MODULE, function))->name;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
    ENTER;
    const kernel *asked = checked(MODULE, function);
    if (index >= asked->count) return CUDA_ERROR_INVALID_VALUE;
    *offset = 8 * index;
    *size = asked->sizes[index];
    return CUDA_SUCCESS;
}

work kernel_work(CUfunction function, unsigned threads, void **arguments) {
    const kernel *launched = checked(MODULE, function);
    work job = {KERNEL, .size = threads, .function = function};
    for (size_t i = 0; i < launched->count; i++)
        memcpy(&job.arguments[i], arguments[i], launched->sizes[i]);
    return job;
}

static bool hold(work *job) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    uint64_t now = time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
    if (!job->position) job->position = now;
    return *(volatile unsigned *)on_device(job->arguments[0], 4) ||
           now - job->position > job->arguments[1];
}

bool run_kernel(work *job) {
    const char *name = ((kernel *)checked(MODULE, job->function))->name;
    if (name == kernels[HOLD].name) return hold(job);
    unsigned *words = on_device(job->arguments[0], 4 * job->size);
    const unsigned *more =
        name == kernels[ADD].name ? on_device(job->arguments[1], 4 * job->size) : NULL;
    for (size_t i = 0; i < job->size; i++)
        words[i] = more ? words[i] + more[i] : words[i] * job->arguments[1] + job->arguments[2];
    return true;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream target,
                        void **arguments, void **extra) {
    ENTER;
    bool fits = (uint64_t)bx * by * bz <= MOST_THREADS && gy <= MOST_ROWS &&
                shared <= (unsigned)((kernel *)checked(MODULE, function))->shared;
    if (!fits || !gx || !gy || !gz || !bx || !by || !bz) return CUDA_ERROR_INVALID_VALUE;
    return submit(target, kernel_work(function, gx * bx, arguments));
}

CUresult cuLaunchHostFunc(CUstream target, CUhostFn function, void *data) {
    ENTER;
    return submit(target, (work){HOST, .to = data, .host = function});
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream target) {
    ENTER;
    return submit(target, (work){FILL, .to_device = true, .to = (void *)to, .size = 4 * count,
                                 .value = value});
}

CUresult cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count) {
    return cuMemsetD32Async(to, value, count, NULL);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream target) {
    ENTER;
    return submit(target,
                  (work){COPY, .to_device = true, .to = (void *)to, .from = from, .size = size});
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream target) {
    ENTER;
    return submit(target,
                  (work){COPY, .from_device = true, .to = to, .from = (void *)from, .size = size});
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream target) {
    ENTER;
    return submit(target, (work){COPY, .to_device = true, .from_device = true, .to = (void *)to,
                                 .from = (void *)from, .size = size});
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size) {
    CUresult status = cuMemcpyHtoDAsync_v2(to, from, size, NULL);
    return status == CUDA_SUCCESS ? cuStreamSynchronize(NULL) : status;
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size) {
    CUresult status = cuMemcpyDtoHAsync_v2(to, from, size, NULL);
    return status == CUDA_SUCCESS ? cuStreamSynchronize(NULL) : status;
}
