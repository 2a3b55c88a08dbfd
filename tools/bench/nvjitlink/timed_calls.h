#include "cuload_nvjitlink.h"

typedef struct {
    nvJitLinkHandle linker;
} bench_objects;

#define FIRST_CALL(X) X(nvJitLinkVersion, NVJITLINK_SUCCESS, unsigned, &output[0], &output[1])

#define CASES(X)                                                                                   \
    X(nvJitLinkVersion, 20000, 0, unsigned, &output, &output)                                      \
    X(nvJitLinkGetErrorLogSize, 20000, 0, size_t, on->linker, &output)
