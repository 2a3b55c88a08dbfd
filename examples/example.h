/* What the examples share: error handling, finding a GPU, and one small kernel. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <cuload.h>
#include <stdio.h>
#include <stdlib.h>

/* square(unsigned *values): each thread of one block squares its own element. */
#define SQUARE_PTX                                                                                 \
    ".version 6.3\n.target sm_50\n.address_size 64\n"                                              \
    ".visible .entry square(.param .u64 values) {\n"                                               \
    "    .reg .u32 index, value;\n"                                                                \
    "    .reg .u64 element;\n"                                                                     \
    "    ld.param.u64 element, [values];\n"                                                        \
    "    mov.u32 index, %tid.x;\n"                                                                 \
    "    mad.wide.u32 element, index, 4, element;\n"                                               \
    "    ld.u32 value, [element];\n"                                                               \
    "    mul.lo.u32 value, value, value;\n"                                                        \
    "    st.u32 [element], value;\n"                                                               \
    "    ret;\n"                                                                                   \
    "}\n"

static inline const char *name_of(CUresult result) {
    const char *name;
    return cuGetErrorName(result, &name) == CUDA_SUCCESS ? name : "an unknown error";
}

#define CHECK(call) check(call, #call)
static inline void check(CUresult result, const char *call) {
    if (result == CUDA_SUCCESS) return;
    const char *why = cuload_take_error(result);
    fprintf(stderr, "%s: %s %s\n", call, name_of(result), why ? why : "from the driver");
    exit(EXIT_FAILURE);
}

/* Makes the first GPU's primary context current, or says why there is none and returns 0. */
static inline int open_gpu(CUdevice *device) {
    CUresult result = cuInit(0);
    if (result != CUDA_SUCCESS) {
        printf("No GPU: %s\n", cuload_driver_version() ? name_of(result) : cuload_last_error());
        return 0;
    }
    CUcontext context;
    CHECK(cuDeviceGet(device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, *device));
    CHECK(cuCtxSetCurrent(context));
    return 1;
}

/* The kernel lasts as long as the context. */
static inline CUfunction load_square(void) {
    CUmodule module;
    CUfunction square;
    CHECK(cuModuleLoadData(&module, SQUARE_PTX));
    CHECK(cuModuleGetFunction(&square, module, "square"));
    return square;
}

/* Exits unless the values are 0, 1, 4, 9 and so on. */
static inline void verify_squares(const unsigned *values, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        if (values[i] == i * i) continue;
        fprintf(stderr, "%u squared came out as %u\n", i, values[i]);
        exit(EXIT_FAILURE);
    }
}

#endif
