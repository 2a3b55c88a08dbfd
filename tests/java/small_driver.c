/* A driver of CUDA 12.2 with three entry points. Like NVIDIA's, it logs from the call that fails.
 */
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

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    char message[] = "no such device";
    *device = ordinal;
    if (logger) logger(NULL, CU_LOG_LEVEL_ERROR, message, sizeof message - 1);
    return CUDA_ERROR_INVALID_DEVICE;
}
