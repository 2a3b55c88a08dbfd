/* What a call costs once loading has failed, beside asking the system again each time. */

#include "cuload.h"

#include "clock.h"
#include <dlfcn.h>
#include <stdio.h>

#define ABSENT "libcuda-absent.so.1"

static int call(void) {
    return cuCtxSynchronize() != CUDA_SUCCESS;
}

static int open_again(void) {
    return dlopen(ABSENT, RTLD_NOW) == NULL;
}

static void row(const char *name, int (*fails)(void), int repeats) {
    double best = 1e18;
    for (int round = 0; round < 10; round++) {
        double start = nanoseconds();
        for (int i = 0; i < repeats; i++)
            if (!fails()) exit(EXIT_FAILURE);
        double each = (nanoseconds() - start) / repeats;
        if (each < best) best = each;
    }
    printf("%-32s %10.1f ns\n", name, best);
}

int main(void) {
    cuload_load(ABSENT);
    row("A call after a failed load", call, 1000000);
    row("A dlopen that fails", open_again, 200);
    return 0;
}
