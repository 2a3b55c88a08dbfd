/* Tests a program's out-of-memory path with no GPU, by standing in for the driver. */
#include <cuload.h>
#include <stdio.h>
#include <string.h>

/* The code under test: settles for less when memory is short. */
static size_t allocate_up_to(CUdeviceptr *buffer, size_t size) {
    while (size && cuMemAlloc(buffer, size) != CUDA_SUCCESS)
        size /= 2;
    return size;
}

static CUresult CUDAAPI small_gpu_alloc(CUdeviceptr *buffer, size_t size) {
    if (size > 1000) return CUDA_ERROR_OUT_OF_MEMORY;
    *buffer = 0x1000;
    return CUDA_SUCCESS;
}

static void *lookup(const char *symbol, void *user) {
    (void)user;
    if (strcmp(symbol, "cuMemAlloc_v2") == 0) return (void *)(uintptr_t)small_gpu_alloc;
    return NULL;
}

int main(void) {
    CUdeviceptr buffer;
    if (cuload_load_with(lookup, NULL) != CUDA_SUCCESS) return 1;
    printf("Asked for 4096 bytes and got %d\n", (int)allocate_up_to(&buffer, 4096));
    return 0;
}
