#ifndef ROUTE_FFNVCODEC
#  include "cuload.h"
#  define UNLESS_FFNVCODEC(case) case
#else
#  define UNLESS_FFNVCODEC(case) /* its list lacks the function */
#endif

typedef struct {
    CUstream stream;
    CUevent event;
    CUfunction kernel;
    CUdeviceptr memory;
    void *host, *parameters[1];
} bench_objects;

/* Only the driver says 3, "not initialised". */
#define FIRST_CALL(X) X(cuDeviceGetCount, 3, int, output)

/* Queued work must fit the stream's queue, or the GPU would be timed. */
#define CASES(X)                                                                                   \
    UNLESS_FFNVCODEC(X(cuCtxGetCurrent, 20000, 0, CUcontext, &output))                             \
    X(cuDeviceGetCount, 20000, 0, int, &output)                                                    \
    X(cuDeviceGetAttribute, 20000, 0, int, &output, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0)   \
    UNLESS_FFNVCODEC(X(cuStreamGetFlags, 5000, 1, unsigned, on->stream, &output))                  \
    X(cuEventQuery, 500, 1, int, on->event)                                                        \
    X(cuMemcpyHtoDAsync, 50, 1, int, on->memory, on->host, 64, on->stream)                         \
    X(cuLaunchKernel, 50, 1, int, on->kernel, 1, 1, 1, 1, 1, 1, 0, on->stream,                     \
      (void **)on->parameters, NULL)
