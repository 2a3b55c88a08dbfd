/* A program of ten calls, to be measured and never run. */

#include "cuload.h"

int main(int argc, char **argv) {
    CUdevice device = 0;
    CUcontext context = NULL;
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    CUdeviceptr memory = 0;
    void *arguments[] = {&memory};
    return cuInit(0) || cuDeviceGet(&device, 0) || cuDevicePrimaryCtxRetain(&context, device) ||
           cuCtxSetCurrent(context) || cuModuleLoadData(&module, argv[1]) ||
           cuModuleGetFunction(&kernel, module, argv[2]) || cuMemAlloc(&memory, sizeof argc) ||
           cuMemcpyHtoD(memory, &argc, sizeof argc) ||
           cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL) ||
           cuMemcpyDtoH(&argc, memory, sizeof argc);
}
