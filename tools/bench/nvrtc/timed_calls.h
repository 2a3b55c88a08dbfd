#include "cuload_nvrtc.h"

typedef struct {
    nvrtcProgram program;
} bench_objects;

#define FIRST_CALL(X) X(nvrtcVersion, NVRTC_SUCCESS, int, &output[0], &output[1])

#define CASES(X)                                                                                   \
    X(nvrtcVersion, 20000, 0, int, &output, &output)                                               \
    X(nvrtcGetProgramLogSize, 20000, 0, size_t, on->program, &output)                              \
    X(nvrtcGetPTXSize, 20000, 0, size_t, on->program, &output)
