/* Prints the nanoseconds to the return of a first call, with the driver mapped at start-up. */

#include "route.h"

#include "clock.h"
#include <stdio.h>

int main(void) {
    int count;
    nanoseconds();
    double start = nanoseconds();
    PREPARE(cuDeviceGetCount);
    CUresult result = CALL(cuDeviceGetCount)(&count);
    double end = nanoseconds();

    printf("%.0f\n", end - start);
    return result != 3; /* not initialised, which only the driver says */
}
