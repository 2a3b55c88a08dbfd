/* The names that a wrapped library's headers declare, in rows that share a recorded version. */

#include "declared.inc"

/* "" if none was recorded, and NULL for a name that is not declared. */
static const char *cul_declared_version(const char *symbol) {
    for (size_t row = 0; row < sizeof cul_declared / sizeof *cul_declared; row++)
        CUL_EACH (name, cul_declared[row].names)
            if (strcmp(name, symbol) == 0) return cul_declared[row].version;
    return NULL;
}

/* Such a name may lie in a library that this one needs, as most of ncurses's data lies in
 * libtinfo. */
#define CUL_IS_DECLARED(symbol) (cul_declared_version(symbol) != NULL)

/* An older release lacks some of the names, but only another library lacks them all. */
static CUL_COLD int cul_has_any_declared(void *library) {
    for (size_t row = 0; row < sizeof cul_declared / sizeof *cul_declared; row++)
        CUL_EACH (name, cul_declared[row].names)
            if (cul_symbol(library, name)) return 1;
    return 0;
}
#define CUL_RESEMBLES cul_has_any_declared
