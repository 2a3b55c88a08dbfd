/* An NVML that lists three processes. Built with LARGER_ENTRIES, it is as driver 535.54's, whose
 * _v3 functions write a member that no other release has. A process's memory tells which was
 * called. */
#include <stddef.h>

typedef struct {
    unsigned pid;
    unsigned long long memory;
    unsigned gpu_instance, compute_instance;
} entry_v2;

typedef struct {
    entry_v2 start;
#ifdef LARGER_ENTRIES
    unsigned long long protected_memory;
#endif
} entry_v3;

enum { PROCESSES = 3, INSUFFICIENT_SIZE = 7 };

static int list(unsigned *count, void *entries, size_t stride, unsigned long long memory) {
    unsigned room = *count;
    *count = PROCESSES;
    if (room < PROCESSES) return INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < PROCESSES; i++)
        *(entry_v2 *)((char *)entries + i * stride) = (entry_v2){100 + i, memory, i, i};
    return 0;
}

#define LISTS(kind)                                                                                \
    int nvmlDeviceGet##kind##RunningProcesses_v2(void *device, unsigned *count, entry_v2 *out) {   \
        return (void)device, list(count, out, sizeof *out, 2);                                     \
    }                                                                                              \
    int nvmlDeviceGet##kind##RunningProcesses_v3(void *device, unsigned *count, entry_v3 *out) {   \
        return (void)device, list(count, out, sizeof *out, 3);                                     \
    }
LISTS(Compute)
LISTS(Graphics)
LISTS(MPSCompute)

void nvmlInit_v2(void) {}

#ifndef BEFORE_535
void nvmlDeviceGetConfComputeMemSizeInfo(void) {}
#endif

#if !defined(BEFORE_535) && !defined(LARGER_ENTRIES)
void nvmlDeviceGetRunningProcessDetailList(void) {}
#endif
