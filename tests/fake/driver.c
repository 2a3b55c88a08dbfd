#include "fake.h"

#include <string.h>

static __thread fake_state this_thread;

fake_state *fake_thread_state(void) {
    return &this_thread;
}

/* The loader takes a library for a driver only if it reports a version. */
static CUresult finish(void) {
    int *version;
    this_thread.calls++;
    if (strcmp(this_thread.last.symbol, "cuDriverGetVersion") == 0) {
        memcpy((void *)&version, this_thread.last.arguments, sizeof version);
        if (version) *version = CUDA_VERSION;
    }
    return this_thread.result;
}

#define BEGIN fake_begin(&this_thread.last, __func__)
#define RECORD(argument) fake_add(&this_thread.last, (const void *)&(argument), sizeof(argument))
#include "fake_driver.inc"
