#include "fake.h"

#include <string.h>

static __thread fake_state state;

fake_state *fake_thread_state(void) {
    return &state;
}

/* The loader takes a library for a driver only if it reports a version. */
static CUresult finish(void) {
    int *version;
    state.calls++;
    if (strcmp(state.last.symbol, "cuDriverGetVersion") == 0) {
        memcpy((void *)&version, state.last.arguments, sizeof version);
        if (version) *version = CUDA_VERSION;
    }
    return state.result;
}

#define BEGIN fake_begin(&state.last, __func__)
#define RECORD(argument) fake_add(&state.last, (const void *)&(argument), sizeof(argument))
#include "fake_driver.inc"
