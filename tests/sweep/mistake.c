/* Makes the named mistake and carries on, as a careless program does. Prints what it was told. */
#include "cuload.h"

#include <stdio.h>
#include <string.h>

static CUresult make(const char *mistake) {
    void *function;
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .dstMemoryType = CU_MEMORYTYPE_HOST,
                          .dstHost = (void *)&function,
                          .WidthInBytes = 1,
                          .Height = 1};
    CUexternalSemaphore semaphore = NULL;
    CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS wait = {0};
    CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS signal = {0};

    if (strcmp(mistake, "pointer") == 0) return cuMemAlloc(NULL, 16);
    if (strcmp(mistake, "handle") == 0) return cuEventRecord(NULL, NULL);
    if (strcmp(mistake, "member") == 0) return cuMemcpy2D(&copy);
    if (strcmp(mistake, "element") == 0)
        return cuWaitExternalSemaphoresAsync(&semaphore, &wait, 1, NULL);
    if (strcmp(mistake, "signal") == 0)
        return cuSignalExternalSemaphoresAsync(&semaphore, &signal, 1, NULL);
    if (strcmp(mistake, "struct") == 0) return cuMemcpy3DPeer(NULL);
    if (strcmp(mistake, "symbol") == 0) return cuGetProcAddress(NULL, &function, 12000, 0, NULL);
    if (strcmp(mistake, "text") == 0) return cuGetErrorName(CUDA_SUCCESS, NULL);
    if (strcmp(mistake, "version") == 0)
        return cuGetProcAddress("cuMemAlloc", &function, CUDA_VERSION, 0, NULL);
    return CUDA_SUCCESS;
}

int main(int argc, char **argv) {
    CUcontext context;
    if (cuInit(0) == CUDA_SUCCESS && cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS)
        cuCtxSetCurrent(context);
    const CUresult result = make(argc > 1 ? argv[1] : "none");
    const char *reason = cuload_take_error(result);
    printf("%d %s\n", result, reason ? reason : "");
}
