/* --pretend: what an older driver would have and answer. */

#define _GNU_SOURCE
#include "library.h"

#include <string.h>

#include "text.h"

/* isupper needs a table that our C library sets up only in the threads that it starts. */
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Asked for a version newer than itself, a driver refuses. Before this one, it answered as for its
 * own version. */
enum { FIRST_TO_REFUSE = CUL_RELEASE(13, 0) };

/* Exports that no header declares, and that old drivers have too. */
static const char *const private_exports[] = {"cuEGLApiInit", "cuMemGetAttribute",
                                              "cuMemGetAttribute_v2"};

/* An entry point that the spec lacks is newer than the spec. The debugger's start with "cudbg". */
static int is_from_the_future(const char *symbol) {
    for (size_t i = 0; i < sizeof private_exports / sizeof *private_exports; i++)
        if (strcmp(symbol, private_exports[i]) == 0) return 0;
    return starts_with(symbol, "cu") && strspn(symbol + strlen("cu"), CAPITALS) > 0;
}

int pretend_hides_symbol(const char *symbol) {
    if (!session->pretended) return 0;
    int id = function_id(symbol);
    return id < 0 ? is_from_the_future(symbol) : trace_functions[id].needs > session->pretended;
}

int pretend_version(int real) {
    return session->pretended && session->pretended < real ? session->pretended : real;
}

int pretend_request(const char **name, int *version) {
    if (!session->pretended || !*name) return 1;
    if (*version > session->pretended && session->pretended >= FIRST_TO_REFUSE) return 0;
    *version = pretend_version(*version);

    int exists = 0;
    for (const trace_function *f = trace_functions; f < trace_functions + FUNCTION_COUNT; f++) {
        if (strcmp(f->name, *name) != 0) continue;
        if (f->needs <= session->pretended)
            exists = 1;
        else if (*version >= f->offered)
            *version = f->offered - 1;
    }
    if (!exists) *name = ""; /* which the real driver does not find either */
    return 1;
}
