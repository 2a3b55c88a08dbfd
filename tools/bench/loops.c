#include "route.h"

#include "loops.h"

#define LOOP(label, name, Output, ...)                                                             \
    int label(const bench_objects *on, long count) {                                               \
        int results = 0;                                                                           \
        Output output = 0;                                                                         \
        void *parameters[] = {(void *)&on->memory};                                                \
        (void)output, (void)parameters;                                                            \
        PREPARE(name);                                                                             \
        while (count--)                                                                            \
            results |= (int)CALL(name)(__VA_ARGS__);                                               \
        return results;                                                                            \
    }

/* ffnvcodec's list lacks these two. */
#ifndef ROUTE_FFNVCODEC
LOOP(loop_cuCtxGetCurrent, cuCtxGetCurrent, CUcontext, &output)
LOOP(loop_cuStreamGetFlags, cuStreamGetFlags, unsigned, on->stream, &output)
#endif
LOOP(loop_cuDeviceGetCount, cuDeviceGetCount, int, &output)
LOOP(loop_cuDeviceGetAttribute, cuDeviceGetAttribute, int, &output,
     CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0)
LOOP(loop_cuEventQuery, cuEventQuery, int, on->event)
LOOP(loop_cuMemcpyHtoDAsync, cuMemcpyHtoDAsync, int, on->memory, on->host, 64, on->stream)
LOOP(loop_cuLaunchKernel, cuLaunchKernel, int, on->kernel, 1, 1, 1, 1, 1, 1, 0, on->stream,
     parameters, NULL)
