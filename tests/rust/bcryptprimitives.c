/* Rust's standard library imports this DLL for its hash seeds, and Wine 8 lacks it. */

#include <string.h>

int ProcessPrng(void *bytes, size_t size) {
    memset(bytes, 1, size);
    return 1;
}
