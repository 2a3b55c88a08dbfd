/* Makes the calls of Calls.java straight into the driver, and prints the least time of each. */
#include <cuload.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#define EMPTY_PTX                                                                                  \
    ".version 6.3\n.target sm_50\n.address_size 64\n.entry empty(.param .u64 a) { ret; }"

enum { ROUNDS = 9 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void check(CUresult result) {
    if (result == CUDA_SUCCESS) return;
    fprintf(stderr, "a call failed with %d %s\n", result, cuload_last_error());
    exit(EXIT_FAILURE);
}

#define TIME(function, count, ...)                                                                 \
    {                                                                                              \
        __typeof__(function) *direct;                                                              \
        double least = HUGE_VAL;                                                                   \
        check(cuGetProcAddress(#function, (void **)&direct, 12000, 0, NULL));                      \
        for (int round = 0; round < ROUNDS; round++) {                                             \
            double start = now();                                                                  \
            for (int i = 0; i < (count); i++)                                                      \
                check(direct(__VA_ARGS__));                                                        \
            double ns = (now() - start) / (count);                                                 \
            if (ns < least) least = ns;                                                            \
        }                                                                                          \
        printf("%s %f\n", #function, least);                                                       \
    }

/* NOLINTNEXTLINE(readability-function-cognitive-complexity): TIME expands to its loops. */
int main(void) {
    int value;
    TIME(cuDriverGetVersion, 2000000, &value)
    if (cuInit(0) != CUDA_SUCCESS) return EXIT_SUCCESS;

    CUcontext context;
    CUmodule module;
    CUfunction empty;
    CUstream stream;
    CUstreamCaptureStatus status;
    void *params[] = {(void *)&context};
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuModuleLoadData(&module, EMPTY_PTX));
    check(cuModuleGetFunction(&empty, module, "empty"));
    check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    TIME(cuCtxGetCurrent, 2000000, &context)
    TIME(cuDeviceGetAttribute, 2000000, &value, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0)
    TIME(cuStreamIsCapturing, 1000000, stream, &status)
    TIME(cuLaunchKernel, 5000, empty, 1, 1, 1, 1, 1, 1, 0, stream, params, NULL)
    return EXIT_SUCCESS;
}
