/* A HIP runtime with one device, whose memory is the host's. It prints each call that has a stream
 * mode, under the symbol that was called. With LOUD defined, it also says when it is loaded. */
#define __HIP_PLATFORM_AMD__ /* NOLINT(bugprone-reserved-identifier) */
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#ifdef LOUD
__attribute__((constructor)) static void announce(void) {
    puts("loaded " LOUD);
}
#endif

#define DOES(name, parameters, action)                                                             \
    hipError_t name parameters {                                                                   \
        action;                                                                                    \
        return hipSuccess;                                                                         \
    }
#define IN_BOTH_MODES(name, parameters, action)                                                    \
    DOES(name, parameters, puts(#name); action)                                                    \
    DOES(name##_spt, parameters, puts(#name "_spt"); action)

static char the_stream;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
DOES(hipRuntimeGetVersion, (int *version), *version = HIP_VERSION)
DOES(hipGetDeviceCount, (int *count), *count = 1)
DOES(hipSetDevice, (int device), if (device) return hipErrorInvalidDevice)
DOES(hipDeviceSynchronize, (void), puts(__func__))
DOES(hipMalloc, (void **memory, size_t size), *memory = malloc(size))
DOES(hipHostMalloc, (void **memory, size_t size, unsigned flags), *memory = malloc(size))
DOES(hipFree, (void *memory), free(memory))
DOES(hipHostFree, (void *memory), free(memory))
DOES(hipStreamCreate, (hipStream_t * stream), *stream = (hipStream_t)&the_stream)
DOES(hipStreamDestroy, (hipStream_t stream), if ((char *)stream != &the_stream) abort())

IN_BOTH_MODES(hipMemcpy, (void *to, const void *from, size_t size, hipMemcpyKind kind),
              memcpy(to, from, size))
IN_BOTH_MODES(hipMemcpyAsync,
              (void *to, const void *from, size_t size, hipMemcpyKind kind, hipStream_t stream),
              printf("  on %s\n", (char *)stream == &the_stream ? "its stream" : "the default");
              memcpy(to, from, size))
IN_BOTH_MODES(hipStreamSynchronize, (hipStream_t stream), (void)0)
/* NOLINTEND(bugprone-macro-parentheses) */

hipError_t hipMemsetD32(hipDeviceptr_t memory, int value, size_t count) {
    for (size_t i = 0; i < count; i++)
        ((int *)memory)[i] = value;
    return hipSuccess;
}

/* From HIP 6 the header gives this another symbol, for a larger struct. */
hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
    *properties = (hipDeviceProp_t){.gcnArchName = "gfx90a", .warpSize = 64};
    return hipSuccess;
}
