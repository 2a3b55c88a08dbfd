/* Asks a real driver about the symbols on standard input, one "symbol name version flags" a line.
 * Prints for each whether cuGetProcAddress gives that symbol at its version, and just below. */

#define CULOAD_EVERY_SYMBOL
#include "cuload.h"

#include <dlfcn.h>
#include <stdio.h>

static int gives(const void *expected, const char *name, int version, cuuint64_t flags) {
    void *address = NULL;
    return cuGetProcAddress(name, &address, version, flags) == CUDA_SUCCESS && address == expected;
}

int main(void) {
    char symbol[128], name[128], version[16], flags[16];
    if (cuload_load(NULL) != CUDA_SUCCESS) return 1;
    void *driver = dlopen(cuload_driver_path(), RTLD_NOW);
    while (scanf("%127s %127s %15s %15s", symbol, name, version, flags) == 4) {
        void *exported = dlsym(driver, symbol);
        int since = (int)strtol(version, NULL, 10);
        cuuint64_t mode = strtoul(flags, NULL, 10);
        printf("%s %d %d %d\n", symbol, cuload_has(symbol), gives(exported, name, since, mode),
               gives(exported, name, since - 10, mode));
    }
    return 0;
}
