/* The driver's entry points, in the order of their symbols. */

#ifndef FUNCTIONS_H
#define FUNCTIONS_H

#include "../../src/runtime/release.h"

enum {
#define FUNCTION(symbol, ...) ID_##symbol,
#include "trace_functions.inc"
#undef FUNCTION
    FUNCTION_COUNT
};

typedef struct {
    const char *symbol, *name;
    int family;        /* the first entry point of the same name */
    int needs, branch; /* the version from which every driver has it, and that driver or 0 */
    int offered;       /* the version from which cuGetProcAddress hands it out */
    int is_query;      /* whether CUDA_ERROR_NOT_READY is an answer */
} trace_function;

extern const trace_function trace_functions[FUNCTION_COUNT];

/* The index of a symbol in trace_functions, or -1. */
int function_id(const char *symbol);

/* The entry point that cuGetProcAddress is asked for: the name's newest as of `version`, or else
 * its oldest. -1 for an unknown name. */
int function_for_request(const char *name, int version);

#endif
