/* A program that knows nothing of cuload. It prints the name of cuInit's result. */

#include <cuda.h>
#include <cudaTypedefs.h>
#include <stdio.h>

#if CUDA_VERSION < 11080
#  error "CUDA_VERSION must work in #if"
#endif

static void CUDA_CB nothing(void *unused) {
    (void)unused;
}

int main(void) {
    PFN_cuInit_v2000 init = cuInit;
    const char *name = NULL;
    CUdeviceptr memory = 0;
    cuGetErrorName(init(0), &name);
    cuMemAlloc(&memory, 4);
    cuLaunchHostFunc(CU_STREAM_PER_THREAD, nothing, NULL);
    cuMemcpyHtoD(memory, "text", 4);
    return puts(name) < 0;
}
