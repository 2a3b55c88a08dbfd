/* One binary for AMD's GPUs and NVIDIA's, which links neither vendor's library. HIP's pair is from
 *
 *     cuload-gen wrap hip -I /opt/rocm/include --used-by examples/either_gpu.c -o vendor
 *
 * A library may be installed where its vendor has no GPU, so it is the device that decides. */
#include "cuload_hip.h"
#include "example.h"

enum { COUNT = 256, BYTES = COUNT * sizeof(unsigned) };

#define CHECK_HIP(call) check_hip(call, #call)
static void check_hip(hipError_t result, const char *call) {
    if (result == hipSuccess) return;
    const char *why = cuload_hip_take_error(result);
    fprintf(stderr, "%s: %s %s\n", call, hipGetErrorName(result), why ? why : "from the runtime");
    exit(EXIT_FAILURE);
}

static int has_hip_device(void) {
    int count = 0;
    hipError_t result = hipGetDeviceCount(&count);
    if (result == hipSuccess && count > 0) return 1;
    const char *why = cuload_hip_take_error(result);
    printf("HIP has no device: %s\n", why ? why : hipGetErrorName(result));
    return 0;
}

static void fill_with_hip(unsigned *values, unsigned value) {
    void *on_device;
    CHECK_HIP(hipMalloc(&on_device, BYTES));
    CHECK_HIP(hipMemsetD32(on_device, (int)value, COUNT));
    CHECK_HIP(hipMemcpy(values, on_device, BYTES, hipMemcpyDeviceToHost));
    CHECK_HIP(hipFree(on_device));
}

static void fill_with_cuda(unsigned *values, unsigned value) {
    CUdeviceptr on_device;
    CHECK(cuMemAlloc(&on_device, BYTES));
    CHECK(cuMemsetD32(on_device, value, COUNT));
    CHECK(cuMemcpyDtoH(values, on_device, BYTES));
    CHECK(cuMemFree(on_device));
}

int main(void) {
    CUdevice device;
    int is_hip = has_hip_device();
    if (!is_hip && !open_gpu(&device)) return EXIT_SUCCESS;

    unsigned values[COUNT] = {0};
    (is_hip ? fill_with_hip : fill_with_cuda)(values, 42);
    for (int i = 0; i < COUNT; i++) {
        if (values[i] == 42) continue;
        fprintf(stderr, "Value %d came out as %u\n", i, values[i]);
        return EXIT_FAILURE;
    }
    printf("Verified %d values through %s\n", COUNT, is_hip ? "HIP" : "CUDA");
    return EXIT_SUCCESS;
}
