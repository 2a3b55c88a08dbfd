/* What the programs that run a wrapped library on a GPU share. Each links only the C library. */
#ifndef ON_GPU_H
#define ON_GPU_H

#include "../../examples/example.h"

#define NEED(name) need(cuload_##name##_path, cuload_##name##_last_error)
static inline void need(const char *(*path)(void), const char *(*last_error)(void)) {
    if (path()) {
        printf("Using %s\n", path());
        return;
    }
    printf("Skipping: %s\n", last_error());
    exit(EXIT_SUCCESS);
}

/* For a call of the pair called `name`. */
#define MUST(name, call)                                                                           \
    do {                                                                                           \
        int status = (call);                                                                       \
        if (status == 0) break;                                                                    \
        fprintf(stderr, "%s: %d %s\n", #call, status, cuload_##name##_last_error());               \
        exit(EXIT_FAILURE);                                                                        \
    } while (0)

/* A stream that does not wait for the default one, so work that went there instead would race. */
static inline CUstream open_stream(void) {
    CUdevice device;
    CUstream stream;
    if (!open_gpu(&device)) exit(EXIT_FAILURE);
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

/* The memory lasts as long as the context. Without `values` it is zeroed. */
static inline void *upload(const void *values, size_t size, CUstream stream) {
    CUdeviceptr memory;
    CHECK(cuMemAlloc(&memory, size ? size : 1));
    CHECK(values ? cuMemcpyHtoDAsync(memory, values, size, stream)
                 : cuMemsetD8Async(memory, 0, size, stream));
    return (void *)(uintptr_t)memory;
}

static inline void download(void *values, const void *memory, size_t size, CUstream stream) {
    CHECK(cuMemcpyDtoHAsync(values, (CUdeviceptr)(uintptr_t)memory, size, stream));
    CHECK(cuStreamSynchronize(stream));
}

/* Exits unless the `count` doubles in `memory` are as expected. */
static inline void verify(const char *what, const void *memory, const double *expected, int count,
                          CUstream stream) {
    double *values = calloc((size_t)count, sizeof *values);
    if (!values) abort();
    download(values, memory, (size_t)count * sizeof *values, stream);
    for (int i = 0; i < count; i++) {
        if (values[i] > expected[i] - 1e-9 && values[i] < expected[i] + 1e-9) continue;
        fprintf(stderr, "%s: element %d is %g, not %g\n", what, i, values[i], expected[i]);
        exit(EXIT_FAILURE);
    }
    free(values);
    printf("Verified %s: %d values\n", what, count);
}

#endif
