/* A program that knows nothing of cuload. */
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
    CUresult status = cuInit(0);
    int found = dlsym(RTLD_DEFAULT, "cuMemAlloc_v2") != NULL;
    printf("CUDA %d: cuInit gives %d, dlsym finds %d\n", CUDA_VERSION, status, found);
    return 0;
}
