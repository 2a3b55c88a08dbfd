/* The kernels of late_driver.c, which are those of KernelFixture.java. There is one kernel at a
 * time, always with the same handle, and one kernel node. It tells no sizes if TELLS_NO_SIZES is
 * set. */
#include "late_driver.h"

#include <string.h>

#define FUNCTION ((CUfunction)80)
#define KERNEL ((CUkernel)96)

enum { PARAMETERS = 3 };

static size_t sizes[PARAMETERS], count;
static CUDA_KERNEL_NODE_PARAMS node;

static CUresult load(const char *text) {
    sizes[0] = sizes[2] = sizeof(uint64_t);
    sizes[1] = strstr(text, ".u32 a") ? sizeof(uint32_t) : sizeof(uint64_t);
    count = strstr(text, "trap") ? 0 : PARAMETERS;
    return CUDA_SUCCESS;
}

static CUresult tell(int is_right_kind, size_t index, size_t *size) {
    if (getenv("TELLS_NO_SIZES")) return CUDA_ERROR_NOT_SUPPORTED;
    if (!is_right_kind) return CUDA_ERROR_INVALID_HANDLE;
    if (index >= count) return CUDA_ERROR_INVALID_VALUE;
    *size = sizes[index];
    return CUDA_SUCCESS;
}

static uint64_t argument(void *const *params, size_t index) {
    uint64_t value = 0;
    memcpy(&value, params[index], sizes[index]);
    return value;
}

static void fail(void *unused) {
    failure = CUDA_ERROR_LAUNCH_FAILED;
}

static CUresult launch(void *const *params) {
    if (count)
        *(uint64_t *)argument(params, 0) = argument(params, 1) + argument(params, 2);
    else
        submit((work){.function = fail});
    return CUDA_SUCCESS;
}

static CUresult set_node(const CUDA_KERNEL_NODE_PARAMS *params) {
    static uint64_t values[PARAMETERS];
    static void *pointers[] = {&values[0], &values[1], &values[2]};
    for (size_t i = 0; i < count; i++)
        values[i] = argument(params->kernelParams, i);
    node = *params;
    node.kernelParams = pointers;
    return CUDA_SUCCESS;
}

/* clang-format off */
CUresult cuModuleLoadData(CUmodule *module, const void *image) { return load(image); }
CUresult cuModuleUnload(CUmodule module) SUCCEEDS()
CUresult cuModuleGetFunction(CUfunction *found, CUmodule module, const char *name) SUCCEEDS(*found = FUNCTION)
CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *options, void **values,
                           unsigned option_count, CUlibraryOption *more, void **more_values, unsigned more_count)
    { return load(code); }
CUresult cuLibraryGetKernel(CUkernel *found, CUlibrary library, const char *name) SUCCEEDS(*found = KERNEL)
CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
    { return tell(function == FUNCTION, index, size); }
CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
    { return tell(kernel == KERNEL, index, size); }
CUresult cuLaunchKernel(CUfunction f, unsigned x, unsigned y, unsigned z, unsigned i, unsigned j, unsigned k,
                        unsigned shared, CUstream stream, void **params, void **extra)
    { return launch(params); }
CUresult cuLaunchCooperativeKernel(CUfunction f, unsigned x, unsigned y, unsigned z, unsigned i, unsigned j,
                                   unsigned k, unsigned shared, CUstream stream, void **params)
    { return launch(params); }
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **params, void **extra)
    { return launch(params); }
CUresult cuGraphAddKernelNode(CUgraphNode *made, CUgraph graph, const CUgraphNode *after, size_t after_count,
                              const CUDA_KERNEL_NODE_PARAMS *params)
    { *made = (CUgraphNode)&node; return set_node(params); }
CUresult cuGraphKernelNodeSetParams(CUgraphNode handle, const CUDA_KERNEL_NODE_PARAMS *params)
    { return set_node(params); }
CUresult cuGraphKernelNodeGetParams(CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS *params) SUCCEEDS(*params = node)
