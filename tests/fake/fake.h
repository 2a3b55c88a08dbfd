/* A driver that has every entry point, does nothing, and records each thread's last call. */

#ifndef FAKE_H
#define FAKE_H

#define CULOAD_EVERY_SYMBOL
#include "cuload.h"

typedef struct {
    const char *symbol;
    size_t size;
    unsigned char arguments[256]; /* their bytes, end to end */
} fake_call;

typedef struct {
    fake_call last;
    unsigned long calls;
    CUresult result; /* what every entry point returns */
} fake_state;

/* Exported by the fake driver. */
fake_state *fake_thread_state(void);

void fake_begin(fake_call *call, const char *symbol);
void fake_add(fake_call *call, const void *argument, size_t size);

/* For test programs, which link callers.c and call.c. */

extern const size_t fake_symbol_count;
const char *fake_symbol(size_t index);

/* This thread's state in the fake driver at `path`, which this opens if need be. */
fake_state *fake_open(const char *path);

/* Calls one entry point through the loader, with arguments that pass every check and depend on
 * `seed`. Returns NULL if the fake saw just that call and its result came back, or else what went
 * wrong. */
const char *fake_round_trip(fake_state *state, size_t index, unsigned seed);

#endif
