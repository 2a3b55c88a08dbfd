/* A library that has every entry point, does nothing, and records each thread's last call. The
 * include path decides which: build/fake for the driver, and build/fake/NAME for another. */

#ifndef FAKE_H
#define FAKE_H

#include "fake_library.h"

typedef struct {
    const char *symbol;
    size_t size;
    unsigned char arguments[256]; /* their bytes, end to end */
} fake_call;

typedef struct {
    fake_call last;
    unsigned long calls;
    fake_status result; /* what every entry point returns */
} fake_state;

/* Exported by the fake. */
fake_state *fake_thread_state(void);

void fake_begin(fake_call *call, const char *symbol);
void fake_add(fake_call *call, const void *argument, size_t size);

/* For test programs, which link callers.c and call.c. */

extern const size_t fake_symbol_count;
const char *fake_symbol(size_t index);

/* Whether the entry point gives a status code's name or text, which it can without the library. */
int fake_describes(size_t index);

/* These open the fake at `path` if need be, and give a symbol's address, or this thread's state. */
void *fake_find(const char *path, const char *symbol);
fake_state *fake_open(const char *path);

/* Calls one entry point through the loader, with arguments that pass every check and depend on
 * `seed`, and records them in `sent`. */
fake_status fake_call_with(fake_call *sent, size_t index, unsigned seed);

/* The same, but returns NULL if the fake saw just that call and its result came back, or else what
 * went wrong. */
const char *fake_round_trip(fake_state *state, size_t index, unsigned seed);

#endif
