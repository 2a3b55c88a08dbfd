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
