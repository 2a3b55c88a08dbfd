/* A library that knows nothing of the prefix of its copy of cuload. -DLIBRARY names its function.
 */

#include "cuload.h"

#include <stdio.h>

#define TEXT_OF(name) #name
#define SYMBOL_OF(function) TEXT_OF(function)

static void *nothing(const char *symbol, void *user) {
    (void)symbol;
    return user;
}

void LIBRARY(int without_driver) {
    CUdeviceptr memory;
    if (without_driver) cuload_load_with(nothing, NULL);
    printf("%s: has %d %d %d, gives %d\n", SYMBOL_OF(cuMemAlloc), CULOAD_HAS(cuMemAlloc),
           CULOAD_HAS(cuStreamSynchronize), CULOAD_HAS(cuGetProcAddress), cuMemAlloc(&memory, 1));
}
