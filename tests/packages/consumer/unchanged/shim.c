/* An ordinary library for LD_PRELOAD. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

int cuInit(unsigned flags) {
    int (*next)(unsigned) = (int (*)(unsigned))(uintptr_t)dlsym(RTLD_NEXT, "cuInit");
    puts("The shim sees cuInit");
    return next(flags);
}
