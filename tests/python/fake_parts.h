/* What the files of the fake driver share. */

#define CULOAD_EVERY_SYMBOL
#include "cuload.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

extern CUresult fake_result;
extern size_t fake_nodes;

/* Shows tests these bytes, and returns fake_result. */
CUresult see(const void *bytes, size_t size);

#define MAKES(symbol, handle, address, ...)                                                        \
    CUresult symbol(handle *made, __VA_ARGS__) {                                                   \
        *made = (handle)(address);                                                                 \
        return fake_result;                                                                        \
    }
