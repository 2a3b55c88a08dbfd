/* One binary for every machine: squares numbers on the GPU if there is one, or else on the CPU. */
#include "example.h"

enum { COUNT = 256, BYTES = COUNT * sizeof(unsigned) };

static void square_on_gpu(unsigned *values) {
    /* A driver may be older than the header, so ask before using what came late. To see the
     * fall-back on a new driver: cuload-trace --pretend 11.1 build/examples/probe */
    int pooled = 0;
    CUdevice device;
    CHECK(cuCtxGetDevice(&device));
    if (CULOAD_HAS(cuMemAllocAsync))
        CHECK(cuDeviceGetAttribute(&pooled, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device));

    printf("Allocating with %s\n", pooled ? "cuMemAllocAsync" : "cuMemAlloc");
    CUdeviceptr on_device;
    void *arguments[] = {&on_device};
    CHECK(pooled ? cuMemAllocAsync(&on_device, BYTES, NULL) : cuMemAlloc(&on_device, BYTES));
    CHECK(cuMemcpyHtoD(on_device, values, BYTES));
    CHECK(cuLaunchKernel(load_square(), 1, 1, 1, COUNT, 1, 1, 0, NULL, arguments, NULL));
    CHECK(cuMemcpyDtoH(values, on_device, BYTES));
    CHECK(cuMemFree(on_device));
}

static void square_on_cpu(unsigned *values) {
    for (unsigned i = 0; i < COUNT; i++)
        values[i] *= values[i];
}

int main(void) {
    unsigned values[COUNT];
    for (unsigned i = 0; i < COUNT; i++)
        values[i] = i;

    CUdevice device;
    int has_gpu = open_gpu(&device);
    if (has_gpu)
        square_on_gpu(values);
    else
        square_on_cpu(values);

    verify_squares(values, COUNT);
    printf("Verified %d squares on the %s\n", COUNT, has_gpu ? "GPU" : "CPU");
    return EXIT_SUCCESS;
}
