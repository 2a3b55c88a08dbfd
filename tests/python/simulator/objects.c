/* Handles, memory and the one context. */

#include "simulator.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    char *start;
    size_t size;
    kind what;
} object;

static object objects[1 << 16];
int simulator_objects;

/* Like the real driver, it gives the address of a destroyed handle to the next of its kind. */
static char *spare[REGISTERED];

void crash(const char *why) {
    fprintf(stderr, "simulator: %s\n", why);
    abort();
}

static object *find(const void *address) {
    for (object *each = objects + simulator_objects; each-- > objects;)
        if ((size_t)((const char *)address - each->start) < each->size) return each;
    return NULL;
}

static void *add(kind what, void *start, size_t size) {
    if (simulator_objects == sizeof objects / sizeof *objects) crash("too many objects");
    objects[simulator_objects++] = (object){start, size, what};
    return start;
}

void *make(kind what, size_t size) {
    char *start = what < DEVICE && spare[what] ? memset(spare[what], 0, size) : calloc(1, size);
    spare[what] = NULL;
    return add(what, start, size);
}

void *checked(kind what, const void *handle) {
    const object *found = find(handle);
    if (!found || found->what != what) crash("a handle was used after its end");
    return (void *)handle;
}

void unmake(kind what, void *handle) {
    object *found = find(checked(what, handle));
    if (what != REGISTERED) {
        free(spare[what]);
        spare[what] = memset(handle, 0xDD, found->size);
    }
    *found = objects[--simulator_objects];
}

void *on_device(CUdeviceptr address, size_t size) {
    const object *found = find((void *)address);
    if (size &&
        (!found || found->what < DEVICE || address + size > (size_t)found->start + found->size))
        crash("the device touched memory that is not its own");
    return (void *)address;
}

/* The context. A thread that frees memory holds its lock until the device is idle. */

static pthread_mutex_t context_lock = PTHREAD_MUTEX_INITIALIZER;
static int retains;
#define THE_CONTEXT ((CUcontext)0xC0)

CUresult cuDriverGetVersion(int *version) {
    const char *claimed = getenv("SIMULATOR_VERSION");
    *version = claimed ? (int)strtol(claimed, NULL, 10) : 13000;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    *count = 1;
    return CUDA_SUCCESS;
}

/* Such as 90 for sm_90. */
int simulator_capability = 90;

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        *value = simulator_capability / 10;
        break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        *value = simulator_capability % 10;
        break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        *value = MOST_SHARED;
        break;
    default:
        *value = attribute <= CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z ? MOST_THREADS : MOST_ROWS;
    }
    return CUDA_SUCCESS;
}

static pid_t process;

CUresult cuInit(unsigned flags) {
    if (!process) process = getpid();
    return process == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

/* Every thread has the context until it gives that up. */
static _Thread_local bool lacks_context;

CUresult cuCtxSetCurrent(CUcontext context) {
    lacks_context = !context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    *context = lacks_context ? NULL : THE_CONTEXT;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context) {
    ENTER;
    stream_of(handle);
    *context = THE_CONTEXT;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER;
    retains++;
    *context = THE_CONTEXT;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    ENTER;
    retains--;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    ENTER;
    *active = retains > 0;
    return CUDA_SUCCESS;
}

static CUresult take_context_lock(void) {
    pthread_mutex_lock(&context_lock);
    pthread_mutex_unlock(&context_lock);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetFlags(unsigned *flags) {
    return take_context_lock();
}

/* The rules say that this never blocks. Here they are wrong. */
CUresult cuCtxGetDevice(CUdevice *device) {
    *device = 0;
    return take_context_lock();
}

/* Memory */

static CUresult release(kind what, void *start) {
    CUresult status = CUDA_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&context_lock);
    {
        ENTER;
        await_device();
        const object *found = find(start);
        if (found && found->start == start && found->what == what) {
            unmake(what, start);
            status = CUDA_SUCCESS;
        }
    }
    pthread_mutex_unlock(&context_lock);
    return status;
}

CUresult cuMemAlloc_v2(CUdeviceptr *made, size_t size) {
    if (process != getpid()) return CUDA_ERROR_NOT_INITIALIZED;
    if (lacks_context) return CUDA_ERROR_INVALID_CONTEXT;
    ENTER;
    *made = (CUdeviceptr)make(DEVICE, size);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost_v2(void **made, size_t size) {
    ENTER;
    *made = make(PINNED, size);
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *start, size_t size, unsigned flags) {
    ENTER;
    add(REGISTERED, start, size);
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr start) {
    return release(DEVICE, (void *)start);
}

CUresult cuMemFreeHost(void *start) {
    return release(PINNED, start);
}

CUresult cuMemHostUnregister(void *start) {
    return release(REGISTERED, start);
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *asked, void **answers,
                                CUdeviceptr address) {
    ENTER;
    const object *found = find((void *)address);
    for (unsigned i = 0; i < count && found && found->what >= DEVICE; i++) {
        if (asked[i] == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) *(CUdeviceptr *)answers[i] = address;
        if (asked[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) *(char **)answers[i] = found->start;
        if (asked[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE) *(size_t *)answers[i] = found->size;
    }
    return CUDA_SUCCESS;
}
