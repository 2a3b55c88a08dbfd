/* Prints the nanoseconds to the return of a first call, and fails if the library did not answer. */

#include "route.h"

#include "clock.h"
#include <stdio.h>

#define TIME(name, expected, Output, ...)                                                          \
    Output output[2];                                                                              \
    nanoseconds();                                                                                 \
    double start = nanoseconds();                                                                  \
    PREPARE(name);                                                                                 \
    int result = (int)CALL(name)(__VA_ARGS__);                                                     \
    printf("%.0f\n", nanoseconds() - start);                                                       \
    return result != (expected)

int main(void) {
    FIRST_CALL(TIME);
}
