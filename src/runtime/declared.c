/* The names that a wrapped library's headers declare. */

#include "declared.inc"

/* Such a name may lie in a library that this one needs, as most of ncurses's data lies in
 * libtinfo. */
static int cul_is_declared(const char *symbol) {
    for (size_t row = 0; row < sizeof cul_declared / sizeof *cul_declared; row++)
        CUL_EACH (name, cul_declared[row])
            if (strcmp(name, symbol) == 0) return 1;
    return 0;
}
#define CUL_IS_DECLARED cul_is_declared

/* An older release lacks some of the names, but only another library lacks them all. */
static CUL_COLD int cul_has_any_declared(void *library) {
    for (size_t row = 0; row < sizeof cul_declared / sizeof *cul_declared; row++)
        CUL_EACH (name, cul_declared[row])
            if (cul_symbol(library, name)) return 1;
    return 0;
}
#define CUL_RESEMBLES cul_has_any_declared
