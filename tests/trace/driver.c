/* A small driver that writes outputs, lacks most symbols, and has some that the spec does not. */

#define _GNU_SOURCE
#define CULOAD_EVERY_SYMBOL
#include <cuload.h>

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int cudbgSessionId = 77;

int cuFromTheFuture(void) {
    return 42;
}

CUresult cuDriverGetVersion(int *driverVersion) {
    *driverVersion = 12040;
    return CUDA_SUCCESS;
}

/* Returns its flags. */
CUresult cuInit(unsigned Flags) {
    return (CUresult)Flags;
}

CUresult cuCtxSynchronize(void) {
    usleep(20000);
    errno = EDOM;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *dptr, size_t bytesize) {
    if (bytesize > 1 << 30) return CUDA_ERROR_OUT_OF_MEMORY;
    *dptr = 0x7f3a00000000;
    return CUDA_SUCCESS;
}

/* Leaves a name that fills the buffer unterminated. */
CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    (void)dev;
    strncpy(name, "Fake GPU", (size_t)len);
    return CUDA_SUCCESS;
}

/* Reports how many there are, not how many it stored. */
CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes) {
    for (size_t i = 0; nodes && i < *numNodes && i < 20; i++)
        nodes[i] = (CUgraphNode)((char *)hGraph + i + 1);
    *numNodes = 20;
    return CUDA_SUCCESS;
}

/* Calls back at once. */
CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData) {
    (void)hStream;
    fn(userData);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoad(CUmodule *module, const char *fname) {
    *module = NULL;
    return *fname ? CUDA_SUCCESS : CUDA_ERROR_FILE_NOT_FOUND;
}

CUresult cuStreamQuery(CUstream hStream) {
    return hStream ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamQuery_ptsz(CUstream hStream) {
    return hStream ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
    *pStr = error == CUDA_SUCCESS ? "fine" : NULL;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *symbolStatus) {
    Dl_info self;
    char exact[128];
    dladdr(&cudbgSessionId, &self);
    void *library = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    int per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    snprintf(exact, sizeof exact, "%s%s", symbol, per_thread ? "_ptsz" : "_v2");
    *pfn = dlsym(library, exact);
    if (!*pfn) *pfn = dlsym(library, symbol);
    if (symbolStatus) *symbolStatus = (CUdriverProcAddressQueryResult) !*pfn;
    return cudaVersion > 12040 ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}
