#include "functions.h"

#include <stdlib.h>
#include <string.h>

const trace_function trace_functions[] = {
#define FUNCTION(symbol, ...) {#symbol, __VA_ARGS__},
#include "trace_functions.inc"
#undef FUNCTION
};

static int compare(const void *symbol, const void *function) {
    return strcmp(symbol, ((const trace_function *)function)->symbol);
}

int function_id(const char *symbol) {
    const trace_function *found =
        bsearch(symbol, trace_functions, FUNCTION_COUNT, sizeof *found, compare);
    return found ? (int)(found - trace_functions) : -1;
}

/* The symbols of a name are in the order of their versions, each before its per-thread twin. */
int function_for_request(const char *name, int version) {
    int chosen = -1;
    for (int id = 0; id < FUNCTION_COUNT; id++) {
        const trace_function *f = &trace_functions[id];
        if (strcmp(f->name, name) != 0) continue;
        if (chosen < 0 || (f->offered <= version && f->offered > trace_functions[chosen].offered))
            chosen = id;
    }
    return chosen;
}
