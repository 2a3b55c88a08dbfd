/* What the files of the driver that late_driver.c describes share. */
#ifndef LATE_DRIVER_H
#define LATE_DRIVER_H

#include <cuload.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define SUCCEEDS(...)                                                                              \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        return CUDA_SUCCESS;                                                                       \
    }

typedef struct {
    CUhostFn function;
    void *data;
    CUDA_MEMCPY3D copy;
} work;

/* Once a kernel has failed, no more work is done. */
extern _Atomic CUresult failure;
extern CUgraph capture;
extern int capture_failed;

void submit(work one);
void add_captured(work one);

#endif
