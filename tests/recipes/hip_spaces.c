/* What Kokkos's HIP space asks of the runtime. Nothing here knows of cuload. */
#define __HIP_PLATFORM_AMD__ /* NOLINT(bugprone-reserved-identifier) */
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 64, SPACES = 3 };

static void check(hipError_t result) {
    if (result == hipSuccess) return;
    fprintf(stderr, "error %d\n", result);
    exit(EXIT_FAILURE);
}

static void copy_at_once(void *to, const void *from, hipStream_t unused) {
    (void)unused;
    check(hipMemcpy(to, from, SIZE, hipMemcpyDefault));
}

static void copy_and_fence(void *to, const void *from, hipStream_t stream) {
    check(hipMemcpyAsync(to, from, SIZE, hipMemcpyDefault, stream));
    check(stream ? hipStreamSynchronize(stream) : hipDeviceSynchronize());
}

/* Sends a text from each space to each other one, and sees that it arrives. */
static void copy_between(void **spaces, void (*copy)(void *, const void *, hipStream_t),
                         hipStream_t stream) {
    static int serial;
    for (int from = 0; from < SPACES; from++) {
        for (int to = 0; to < SPACES; to++) {
            if (from == to) continue;
            char sent[SIZE] = "", arrived[SIZE];
            snprintf(sent, SIZE, "copy %d", ++serial);
            copy(spaces[from], sent, stream);
            copy(spaces[to], spaces[from], stream);
            copy(arrived, spaces[to], stream);
            if (memcmp(sent, arrived, SIZE) != 0) abort();
        }
    }
}

int main(void) {
    hipDeviceProp_t properties;
    hipStream_t stream;
    char host[SIZE];
    void *spaces[SPACES] = {host};
    check(hipSetDevice(0));
    check(hipGetDeviceProperties(&properties, 0));
    printf("%s, in warps of %d\n", properties.gcnArchName, properties.warpSize);
    check(hipStreamCreate(&stream));
    check(hipHostMalloc(&spaces[1], SIZE, hipHostMallocNonCoherent));
    check(hipMalloc(&spaces[2], SIZE));

    copy_between(spaces, copy_at_once, NULL);
    copy_between(spaces, copy_and_fence, NULL);
    copy_between(spaces, copy_and_fence, stream);

    check(hipFree(spaces[2]));
    check(hipHostFree(spaces[1]));
    check(hipStreamDestroy(stream));
    return EXIT_SUCCESS;
}
