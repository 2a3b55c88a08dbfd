/* A small driver of CUDA 12.2. Like NVIDIA's, it logs from the call that fails. */
#include <cuload.h>

static CUlogsCallback logger;

CUresult cuDriverGetVersion(int *driverVersion) {
    *driverVersion = 12020;
    return CUDA_SUCCESS;
}

CUresult cuLogsRegisterCallback(CUlogsCallback callbackFunc, void *userData,
                                CUlogsCallbackHandle *callback_out) {
    (void)userData;
    (void)callback_out;
    logger = callbackFunc;
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxPotentialBlockSize(int *minGridSize, int *blockSize, CUfunction func,
                                          CUoccupancyB2DSize blockSizeToDynamicSMemSize,
                                          size_t dynamicSMemSize, int blockSizeLimit) {
    (void)func;
    *minGridSize = (int)dynamicSMemSize;
    *blockSize = (int)blockSizeToDynamicSMemSize(blockSizeLimit);
    return CUDA_SUCCESS;
}

static CUresult fail(void) {
    char message[] = "no such device";
    if (logger) logger(NULL, CU_LOG_LEVEL_ERROR, message, sizeof message - 1);
    return CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return fail();
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    (void)dev;
    *pctx = NULL;
    return fail();
}
