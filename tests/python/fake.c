/* A driver that touches all the memory that a real one would, and shows tests what it read.
 * Device memory is host memory, and a kernel is only its signature. */

#include "fake_parts.h"

unsigned char fake_seen[65536];
size_t fake_seen_size;
int fake_is_old;        /* it cannot tell the parameters of a kernel */
int fake_retains;       /* of the only context, which is the primary one of device 0 */
int (*fake_hook)(void); /* what some entry points give as their output */

CUresult see(const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        fake_seen[fake_seen_size++ % sizeof fake_seen] = ((const unsigned char *)bytes)[i];
    return fake_result;
}

CUresult cuDriverGetVersion(int *version) {
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

static CUlogsCallback logger;
static void *logger_data;

CUresult cuLogsRegisterCallback(CUlogsCallback callback, void *data, CUlogsCallbackHandle *made) {
    logger = fake_result ? NULL : callback;
    logger_data = data;
    *made = (CUlogsCallbackHandle)&logger;
    return fake_result;
}

CUresult cuLogsUnregisterCallback(CUlogsCallbackHandle handle) {
    if (!fake_result) logger = NULL;
    return fake_result;
}

static void *log_a_line(void *line) {
    if (logger) logger(logger_data, CU_LOG_LEVEL_ERROR, line, 4);
    return NULL;
}

/* It waits for another thread's log callback, as for a lock, and then runs the callback itself. */
CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    pthread_t thread;
    if (logger && pthread_create(&thread, NULL, log_a_line, "away!") == 0)
        pthread_join(thread, NULL);
    log_a_line("here!");
    *device = ordinal;
    return ordinal < 64 ? fake_result : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetCount(int *count) {
    *count = fake_hook ? fake_hook() : 1;
    return fake_result;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    return cuDeviceGetCount(value);
}

CUresult cuCtxGetDevice(CUdevice *device) {
    *device = 0;
    return fake_result;
}

CUresult cuCtxAttach(CUcontext *context, unsigned flags) {
    return cuCtxGetCurrent(context);
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit) {
    *value = fake_hook ? (size_t)fake_hook() : (size_t)limit;
    return fake_result;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    snprintf(name, (size_t)size, "Fake %d", device);
    return fake_result;
}

/* A real NVRTC in the same process asks for these tables, and does without. */
CUresult cuGetExportTable(const void **table, const CUuuid *id) {
    (void)table, (void)id;
    return CUDA_ERROR_INVALID_VALUE;
}

static uintptr_t unique = 0x1000;
CUcontext fake_context = (CUcontext)0xC0;
CUdeviceptr fake_mapped;
MAKES(cuStreamCreate, CUstream, 0x50, unsigned flags)
MAKES(cuEventCreate, CUevent, ++unique, unsigned flags)
MAKES(cuGraphCreate, CUgraph, ++unique, unsigned flags)
MAKES(cuGraphInstantiateWithFlags, CUgraphExec, ++unique, CUgraph graph, unsigned long long flags)
MAKES(cuGraphAddKernelNode_v2, CUgraphNode, ++unique, CUgraph graph, const CUgraphNode *after,
      size_t count, const CUDA_KERNEL_NODE_PARAMS_v2 *parameters)
MAKES(cuGraphAddMemsetNode, CUgraphNode, ++fake_nodes, CUgraph graph, const CUgraphNode *after,
      size_t count, const CUDA_MEMSET_NODE_PARAMS *parameters, CUcontext context)
MAKES(cuTexObjectCreate, CUtexObject, 1, const CUDA_RESOURCE_DESC *resource,
      const CUDA_TEXTURE_DESC *texture, const CUDA_RESOURCE_VIEW_DESC *view)
MAKES(cuMemAlloc_v2, CUdeviceptr, 0x7f0000000000, size_t size)

MAKES(cuIpcOpenMemHandle_v2, CUdeviceptr, 0x7e0000000000, CUipcMemHandle shared, unsigned flags)
MAKES(cuMemAddressReserve, CUdeviceptr, 0x7d0000000000, size_t size, size_t alignment,
      CUdeviceptr wanted, unsigned long long flags)
MAKES(cuGraphicsGLRegisterBuffer, CUgraphicsResource, ++unique, GLuint buffer, unsigned flags)
MAKES(cuGraphicsResourceGetMappedPointer_v2, CUdeviceptr, fake_mapped, size_t *size,
      CUgraphicsResource resource)

CUresult cuCtxGetCurrent(CUcontext *context) {
    *context = fake_context;
    return fake_result;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    fake_retains++;
    return cuCtxGetCurrent(context);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    fake_retains--;
    return fake_result;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    *active = device == 0 && fake_retains > 0;
    return fake_result;
}

CUresult cuCtxGetCacheConfig(CUfunc_cache *config) {
    *config = (CUfunc_cache)12345;
    return fake_result;
}

/* What the binding asks by itself, also from its own thread. These leave no record. */

#define SUCCEEDS(symbol, ...)                                                                      \
    CUresult symbol(__VA_ARGS__) {                                                                 \
        return CUDA_SUCCESS;                                                                       \
    }
SUCCEEDS(cuCtxSetCurrent, CUcontext context)
SUCCEEDS(cuCtxPushCurrent_v2, CUcontext context)
SUCCEEDS(cuCtxPopCurrent_v2, CUcontext *context)
SUCCEEDS(cuCtxGetId, CUcontext context, unsigned long long *id)
SUCCEEDS(cuStreamGetId, CUstream stream, unsigned long long *id)
SUCCEEDS(cuThreadExchangeStreamCaptureMode, CUstreamCaptureMode *mode)
SUCCEEDS(cuEventRecord, CUevent event, CUstream stream)
SUCCEEDS(cuEventDestroy_v2, CUevent event)

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    return cuCtxGetCurrent(context);
}

CUresult cuEventQuery(CUevent event) {
    return fake_result;
}

/* Host memory */

CUresult cuMemAllocHost_v2(void **memory, size_t size) {
    if (fake_result || size > 1 << 24) return CUDA_ERROR_OUT_OF_MEMORY;
    *memory = calloc(size ? size : 1, 1);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size) {
    return see(from, size);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size) {
    memset(to, (int)from, size);
    return fake_result;
}

CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D *c) {
    for (size_t z = 0; z < c->Depth && z < 99 && c->WidthInBytes; z++) {
        for (size_t y = 0; y < c->Height && y < 99; y++) {
            size_t from = ((c->srcZ + z) * c->srcHeight + c->srcY + y) * c->srcPitch;
            size_t to = ((c->dstZ + z) * c->dstHeight + c->dstY + y) * c->dstPitch;
            if (c->srcMemoryType == CU_MEMORYTYPE_HOST)
                see((const char *)c->srcHost + from + c->srcXInBytes, c->WidthInBytes);
            if (c->dstMemoryType == CU_MEMORYTYPE_HOST)
                memset((char *)c->dstHost + to + c->dstXInBytes, 1, c->WidthInBytes);
        }
    }
    return fake_result;
}

enum { ALLOCATION_ALIGNMENT = 4096 };
size_t fake_allocated; /* the size of every allocation, or 0 to tell of none */

/* The top byte of an address is its device. */
CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr pointer) {
    if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) *(unsigned *)value = CU_MEMORYTYPE_DEVICE;
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) *(int *)value = (int)(pointer >> 56);
    if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT) cuCtxGetCurrent(value);
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) *(CUdeviceptr *)value = pointer;
    if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR && fake_allocated)
        *(CUdeviceptr *)value = pointer - pointer % ALLOCATION_ALIGNMENT;
    if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE) *(size_t *)value = fake_allocated;
    return fake_result;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr pointer) {
    for (unsigned i = 0; i < count; i++)
        cuPointerGetAttribute(values[i], attributes[i], pointer);
    return fake_result;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    map->opaque[0] = (uintptr_t)map % 128;
    map->opaque[1] = rank;
    return rank ? see(strides, (rank - 1) * sizeof *strides) : CUDA_ERROR_INVALID_VALUE;
}

/* Kernels. There is room for four, so their addresses are used again. */

typedef struct {
    size_t count, sizes[64];
    char name[64];
} kernel;

static char module[1 << 14];
static kernel kernels[4];
static unsigned looked_up;

static const kernel *kernel_at(const void *handle) {
    uintptr_t offset = (uintptr_t)handle - (uintptr_t)kernels;
    return offset < sizeof kernels && offset % sizeof(kernel) == 0 ? handle : NULL;
}

CUresult cuCtxCreate_v3(CUcontext *made, CUexecAffinityParam *params, int count, unsigned flags,
                        CUdevice device) {
    *made = fake_context = (CUcontext)0xC1;
    return fake_result;
}

CUresult cuModuleLoadData(CUmodule *made, const void *image) {
    snprintf(module, sizeof module, "%s", (const char *)image);
    *made = (CUmodule)module;
    looked_up = 0;
    return fake_result;
}

/* Every file holds what was loaded last. */
CUresult cuModuleLoad(CUmodule *made, const char *file) {
    *made = (CUmodule)module;
    return fake_result;
}

CUresult cuModuleGetFunction(CUfunction *made, CUmodule in, const char *name) {
    const char *at = strstr(module, name), *end = at ? strchr(at, ')') : NULL;
    if (!end) return CUDA_ERROR_NOT_FOUND;
    kernel *found = &kernels[looked_up % 4];
    for (unsigned i = 0; i < looked_up && i < 4; i++)
        if (strcmp(kernels[i].name, name) == 0) found = &kernels[i];
    if (found == &kernels[looked_up % 4]) looked_up++;
    found->count = 0;
    snprintf(found->name, sizeof found->name, "%s", name);
    while ((at = strstr(at + 1, ".param .")) != NULL && at < end) {
        const char *next = strpbrk(at, "[,)");
        found->sizes[found->count++] = *next == '[' && strncmp(at, ".param .align", 13) == 0
                                           ? strtoul(next + 1, NULL, 10)
                                           : strtoul(at + sizeof ".param .", NULL, 10) / 8;
    }
    *made = (CUfunction)found;
    return fake_result;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
    const kernel *found = kernel_at(function);
    if (fake_is_old) return CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER;
    if (!found) return CUDA_ERROR_INVALID_HANDLE;
    if (index >= found->count) return CUDA_ERROR_INVALID_VALUE;
    *offset = 0;
    for (size_t i = 0; i < index; i++)
        *offset += found->sizes[i];
    *size = found->sizes[index];
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function) {
    if (kernel_at(function) && !fake_result) *name = kernel_at(function)->name;
    return fake_result;
}

CUresult cuKernelGetName(const char **name, CUkernel handle) {
    return cuFuncGetName(name, (CUfunction)handle);
}

CUresult cuKernelGetParamInfo(CUkernel handle, size_t index, size_t *offset, size_t *size) {
    return cuFuncGetParamInfo((CUfunction)handle, index, offset, size);
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream, void **values,
                        void **extra) {
    const kernel *found = kernel_at(function);
    if (!found) return CUDA_ERROR_INVALID_HANDLE;
    if (extra) return see(extra[1], *(size_t *)extra[3]);
    if (found->count && !values) return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < found->count; i++)
        see(values[i], found->sizes[i]);
    return fake_result;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **values,
                          void **extra) {
    see(config->attrs, config->numAttrs * sizeof *config->attrs);
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, values, extra);
}

/* The linker writes to its options long after it was given them. */
static void **link_values;

CUresult cuLinkCreate_v2(unsigned count, CUjit_option *options, void **values, CUlinkState *made) {
    link_values = count >= 2 && options[0] == CU_JIT_INFO_LOG_BUFFER ? values : NULL;
    *made = (CUlinkState)0x11;
    return fake_result;
}

/* As the real one does with PTX, this ignores the size. */
CUresult cuLinkAddData_v2(CUlinkState state, CUjitInputType type, void *data, size_t size,
                          const char *name, unsigned count, CUjit_option *options, void **values) {
    return see(data, strlen(data));
}

CUresult cuLinkComplete(CUlinkState state, void **image, size_t *size) {
    if (link_values) snprintf(link_values[0], (size_t)link_values[1], "linked");
    link_values = NULL;
    *image = "cubin";
    *size = 5;
    return fake_result;
}

/* With no result it only says what it would do. */
CUresult cuDevSmResourceSplit(CUdevResource *result, unsigned count, const CUdevResource *input,
                              CUdevResource *rest, unsigned flags,
                              CU_DEV_SM_RESOURCE_GROUP_PARAMS *groups) {
    if (count) groups[0].smCount = result ? 8 : 4;
    return fake_result;
}

CUresult cuOccupancyMaxPotentialBlockSize(int *grid, int *block, CUfunction function,
                                          CUoccupancyB2DSize shared, size_t size, int limit) {
    *grid = (int)(shared ? shared(32) + shared(64) : size);
    return fake_result;
}

/* For the benchmark's peer, which finds everything this way. */
CUresult cuGetProcAddress_v2(const char *name, void **address, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *found) {
#define ENTRY_POINT(symbol, since) {#symbol, since, (void (*)(void))(symbol)},
    static const struct {
        const char *symbol;
        int since;
        void (*function)(void);
    } entries[] = {
#include "entry_points.inc"
    };
    size_t length = strlen(name);
    int best = 0;
    *address = NULL;
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
        const char *symbol = entries[i].symbol;
        if (strncmp(symbol, name, length) != 0 || (symbol[length] && symbol[length] != '_') ||
            strstr(symbol, "_pt") || entries[i].since > version || entries[i].since < best)
            continue;
        best = entries[i].since;
        *address = (void *)(uintptr_t)entries[i].function;
    }
    return see(&flags, sizeof flags);
}
