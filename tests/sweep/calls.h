/* The tables that generate.py writes from the model. */
#ifndef CALLS_H
#define CALLS_H

#define CULOAD_EVERY_SYMBOL
#include "cuload.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void (*Address)(void);

enum { MAX_KNOBS = 24 };

/* An entry point with valid arguments. A knob is an argument or member that can be zeroed. */
typedef struct {
    const char *symbol;
    int scenario;
    Address checked; /* cuload's function */
    /* Bit n of `zeroed` zeroes knob n. */
    CUresult (*make)(Address function, uint32_t zeroed);
    int pointers; /* The first knobs are the pointers. */
    int count;
    const char *knobs[MAX_KNOBS];
} Call;

extern const Call calls[];
extern const size_t call_count;

/* Called by `make` once the arguments stand. */
void about_to_call(void);

/* Called instead, where the machine cannot make an argument. Does not return. */
_Noreturn void leave_out(const char *failed);

/* Whether the driver is one that does nothing. */
extern bool dry;

/* A call with one NULL, and what the rules say comes of it. */
typedef struct {
    const char *symbol;
    const char *pointer;
    CUresult expected;
    bool fatal;
    bool ranged; /* The check goes through an array. A NULL in one is its element 1. */
    CUresult (*make)(int which);
    int which;
} Provocation;

extern const Provocation provocations[];
extern const size_t provocation_count;

/* Points the pointer at `variable` to zeroed memory. */
void give_room(const void *variable);

#endif
