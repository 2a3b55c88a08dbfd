#include "fake.h"

#include <string.h>

static __thread fake_state this_thread;

fake_state *fake_thread_state(void) {
    return &this_thread;
}

static fake_status finish(void) {
    this_thread.calls++;
#ifdef CUDA_VERSION /* The loader takes a library for a driver only if it reports a version. */
    if (strcmp(this_thread.last.symbol, "cuDriverGetVersion") == 0) {
        int *version;
        memcpy((void *)&version, this_thread.last.arguments, sizeof version);
        if (version) *version = CUDA_VERSION;
    }
#endif
    return this_thread.result;
}

#define BEGIN fake_begin(&this_thread.last, __func__)
#define RECORD(argument) fake_add(&this_thread.last, (const void *)&(argument), sizeof(argument))
#include "fake_driver.inc"
