/* A driver that does its work later, on a thread of its own. All its streams are one queue, and
 * its device memory is the host's. Like NVIDIA's, it copies pageable memory at once unless the copy
 * is in a graph or SHARES_PAGE_TABLES is set. Two calls that ought to be short are not. */
#include "late_driver.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): most objects are never freed. */

enum { MOST = 4096 };
#define CONTEXT ((CUcontext)16)
#define OTHER_CONTEXT ((CUcontext)64)

struct CUevent_st {
    size_t after;
};

static work queue[MOST];
static _Atomic size_t queued, done;
static const void *_Atomic pinned[MOST];
static pthread_mutex_t context_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local CUcontext current = CONTEXT;
static _Thread_local CUstreamCaptureMode capture_mode;
_Atomic CUresult failure;

/* The stream */

static void perform(const work *one) {
    const CUDA_MEMCPY3D *copy = &one->copy;
    if (failure) return;
    if (one->function) one->function(one->data);
    if (copy->srcHost) memcpy((void *)copy->dstDevice, copy->srcHost, copy->WidthInBytes);
    if (copy->dstHost) memcpy(copy->dstHost, (void *)copy->srcDevice, copy->WidthInBytes);
}

static void *run(void *unused) {
    for (;; done++) {
        while (done == queued)
            usleep(100);
        perform(&queue[done % MOST]);
    }
    return NULL;
}

static void start(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, run, NULL);
}

static void await(size_t count) {
    while (done < count)
        usleep(100);
}

void submit(work one) {
    if (capture) {
        add_captured(one);
    } else {
        queue[queued % MOST] = one;
        queued++;
    }
}

static const void *_Atomic *find_pinned(const void *address) {
    for (size_t i = 0; i < MOST; i++)
        if (pinned[i] == address) return &pinned[i];
    return NULL;
}

static int shares_page_tables(void) {
    return getenv("SHARES_PAGE_TABLES") != NULL;
}

static int is_staged(const void *host) {
    return host && !capture && !find_pinned(host) && !shares_page_tables();
}

static void submit_copy(CUDA_MEMCPY3D copy) {
    if (!copy.WidthInBytes) return;
    if (is_staged(copy.srcHost))
        copy.srcHost = memcpy(malloc(copy.WidthInBytes), copy.srcHost, copy.WidthInBytes);
    submit((work){.copy = copy});
    if (is_staged(copy.dstHost)) await(queued);
}

CUresult cuInit(unsigned Flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream) {
    capture_failed = capture != NULL;
    if (capture) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    await(queued);
    return failure;
}

CUresult cuEventQuery(CUevent hEvent) {
    if (capture && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) capture_failed = 1;
    return done < hEvent->after ? CUDA_ERROR_NOT_READY : failure;
}

/* clang-format off */
CUresult cuDriverGetVersion(int *driverVersion) SUCCEEDS(*driverVersion = CUDA_VERSION)
CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) SUCCEEDS(*pctx = CONTEXT)
CUresult cuDeviceGetCount(int *count) SUCCEEDS(*count = 1)
CUresult cuDevicePrimaryCtxRelease(CUdevice dev) SUCCEEDS()
CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active) SUCCEEDS(*active = 1)
CUresult cuCtxCreate(CUcontext *pctx, CUctxCreateParams *params, unsigned flags, CUdevice dev)
    SUCCEEDS(*pctx = current = OTHER_CONTEXT)
CUresult cuCtxAttach(CUcontext *pctx, unsigned flags) SUCCEEDS(*pctx = current)
CUresult cuCtxDetach(CUcontext ctx) SUCCEEDS()
CUresult cuCtxDestroy(CUcontext ctx) SUCCEEDS(capture = NULL)
CUresult cuCtxSetCurrent(CUcontext ctx) SUCCEEDS(current = ctx)
CUresult cuCtxPushCurrent(CUcontext ctx) SUCCEEDS()
CUresult cuCtxPopCurrent(CUcontext *pctx) SUCCEEDS()
CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) SUCCEEDS(*phStream = (CUstream)current)
CUresult cuStreamDestroy(CUstream hStream) SUCCEEDS(capture = NULL)
CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
    SUCCEEDS(*pctx = hStream == (CUstream)OTHER_CONTEXT ? OTHER_CONTEXT : CONTEXT)
CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
    SUCCEEDS(submit((work){.function = fn, .data = userData}))
CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) SUCCEEDS(*phEvent = malloc(sizeof **phEvent))
CUresult cuEventRecord(CUevent hEvent, CUstream hStream) SUCCEEDS(hEvent->after = queued)
CUresult cuEventSynchronize(CUevent hEvent) SUCCEEDS(await(hEvent->after))
CUresult cuEventDestroy(CUevent hEvent) SUCCEEDS(free(hEvent))

/* Memory */

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t size) SUCCEEDS(*dptr = (CUdeviceptr)malloc(size))
CUresult cuMemAllocHost(void **pp, size_t size) SUCCEEDS(*find_pinned(NULL) = *pp = malloc(size))
CUresult cuMemFreeHost(void *p) SUCCEEDS(await(queued); *find_pinned(p) = NULL; free(p))
CUresult cuMemHostRegister(void *p, size_t size, unsigned Flags) SUCCEEDS(*find_pinned(NULL) = p)
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) SUCCEEDS(memcpy((void *)to, from, size))
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) SUCCEEDS(memcpy(to, (void *)from, size))
CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D *pCopy, CUstream hStream) SUCCEEDS(submit_copy(*pCopy))
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream hStream)
    SUCCEEDS(submit_copy((CUDA_MEMCPY3D){.srcHost = from, .dstDevice = to, .WidthInBytes = size}))
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream hStream)
    SUCCEEDS(submit_copy((CUDA_MEMCPY3D){.srcDevice = from, .dstHost = to, .WidthInBytes = size}))
    /* clang-format on */

    CUresult cuMemHostUnregister(void *p) {
    if (!find_pinned(p)) return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    *find_pinned(p) = NULL;
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetFlags(unsigned *pFlags, void *p) {
    return find_pinned(p) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr ptr) {
    int known = find_pinned((void *)ptr) != NULL;
    if (*attributes == CU_POINTER_ATTRIBUTE_CONTEXT)
        *(CUcontext *)*data = known ? CONTEXT : NULL;
    else
        *(unsigned *)*data = known ? CU_MEMORYTYPE_HOST : 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev) {
    await(queued);
    for (size_t i = 0; i < MOST; i++)
        pinned[i] = NULL;
    failure = CUDA_SUCCESS;
    return CUDA_SUCCESS;
}

/* clang-format off */
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
    SUCCEEDS(CUstreamCaptureMode before = capture_mode; capture_mode = *mode; *mode = before)

/* Other objects. A linker is its option values, of which the first is a log. */

CUresult cuUserObjectCreate(CUuserObject *made, void *ptr, CUhostFn destroy, unsigned count, unsigned flags)
    SUCCEEDS(*made = memcpy(malloc(sizeof(work)), &(work){.function = destroy, .data = ptr}, sizeof(work)))
CUresult cuUserObjectRelease(CUuserObject object, unsigned count) SUCCEEDS(submit(*(work *)object))
CUresult cuLogsRegisterCallback(CUlogsCallback callback, void *data, CUlogsCallbackHandle *made)
    SUCCEEDS(*made = (CUlogsCallbackHandle)48)
CUresult cuLogsUnregisterCallback(CUlogsCallbackHandle callback) SUCCEEDS()
CUresult cuLinkCreate(unsigned count, CUjit_option *options, void **values, CUlinkState *made)
    SUCCEEDS(*made = (CUlinkState)values)
CUresult cuLinkDestroy(CUlinkState state) SUCCEEDS()
    /* clang-format on */

    CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void *data, size_t size,
                           const char *name, unsigned count, CUjit_option *options, void **values) {
    memcpy(*(void **)state, "no", sizeof "no");
    return CUDA_ERROR_INVALID_PTX;
}

/* Calls that block. Each fails after some seconds, where a real deadlock would never end. */

enum { PATIENCE_MS = 5000 };

CUresult cuMemFree(CUdeviceptr dptr) {
    pthread_mutex_lock(&context_lock);
    for (int ms = 0; ms < PATIENCE_MS && done < queued; ms++)
        usleep(1000);
    CUresult result = done < queued ? CUDA_ERROR_TIMEOUT : CUDA_SUCCESS;
    pthread_mutex_unlock(&context_lock);
    return result;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    pthread_mutex_lock(&context_lock);
    *pctx = current;
    pthread_mutex_unlock(&context_lock);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetFlags(unsigned *flags) {
    CUcontext context;
    return cuCtxGetCurrent(&context);
}

/* For a clock rate, waits for the program to put another number in place of -1. */
CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    volatile int *value = pi;
    *value = attrib == CU_DEVICE_ATTRIBUTE_CLOCK_RATE ? -1 : shares_page_tables();
    for (int ms = 0; ms < PATIENCE_MS && *value == -1; ms++)
        usleep(1000);
    return *value == -1 ? CUDA_ERROR_TIMEOUT : CUDA_SUCCESS;
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */
