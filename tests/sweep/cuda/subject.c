/* The driver, as the sweep starts it. */
#define _GNU_SOURCE
#include "shared.h"

#include "objects.h"

#include <stdlib.h>
#include <string.h>

static void prepare(void) {
    /* Fewer hardware queues make a context quicker to create. */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "2", 0);
    if (!dry) start_exporter();
}

static bool is_settled(void) {
    return settle() == CUDA_SUCCESS;
}

static bool start(void) {
    return cuInit(0) == CUDA_SUCCESS && is_settled();
}

static int dry_version(int *version) {
    if (version) *version = CUDA_VERSION;
    return !version && is_in_hand("cuDriverGetVersion") ? dry_call() : CUDA_SUCCESS;
}

/* It passes for NVIDIA's. */
static void *dry_driver(const char *name, void *user) {
    (void)user;
    if (strcmp(name, "cudbgGetAPI") == 0) return &dry;
    if (strcmp(name, "cuDriverGetVersion") == 0) return (void *)(uintptr_t)dry_version;
    return (void *)(uintptr_t)dry_call;
}

const Subject subject = {"driver", cuload_driver_version, prepare, start, is_settled, dry_driver};
