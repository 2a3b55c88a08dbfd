/* Every entry point that fake.c does not define: it notes the call, writes nothing, and gives
 * `fake_result`. */

#define CULOAD_API __attribute__((weak))
#define CULOAD_EVERY_SYMBOL
#include "cuload.h"

#include <string.h>

CUresult fake_result;
const char *fake_symbol;
unsigned long long fake_arguments[16]; /* the first 8 bytes of each */
static int recorded;

static void record(const void *argument, size_t size) {
    unsigned long long *slot = &fake_arguments[recorded++ % 16];
    *slot = 0;
    memcpy(slot, argument, size < sizeof *slot ? size : sizeof *slot);
}

#define BEGIN (fake_symbol = __func__, recorded = 0)
#define RECORD(argument) record((const void *)&(argument), sizeof(argument))
#define finish() fake_result
#include "fake_driver.inc"
