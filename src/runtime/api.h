/* Loads the library at `path`, or searches for it if `path` is NULL, and returns 0 on success.
 * Optional: the first call of any function does the same search. It may be tried again. */
CULOAD_API cul_public_status cuload_load(const char *path);

/* Takes every entry point from `lookup`, which returns NULL for one that it lacks, instead of
 * from a file. Call it before anything else; `lookup` may then be called from any thread. */
CULOAD_API cul_public_status cuload_load_with(void *(*lookup)(const char *symbol, void *user),
                                              void *user);

/* Looks up every entry point now, so that the loader makes no later system call. Returns how many
 * the library has. */
CULOAD_API int cuload_resolve_all(void);

/* The library's file, or NULL without one. */
CULOAD_API const char *cuload_path(void);

/* Whether the library exports exactly this name. */
CULOAD_API int cuload_has(const char *symbol);

/* The library's own address for exactly this name, or NULL. A call through it is not checked. */
CULOAD_API void *cuload_symbol(const char *symbol);

/* Why the loader last failed a call on this thread, or "" if it never has. The library's own
 * failures do not change it. Valid until the loader next fails a call on this thread. */
CULOAD_API const char *cuload_last_error(void);

/* For wrappers that pass it every failure: the last error if the loader gave `result`, or NULL if
 * the library did. Each message is given once, so it is not blamed for a later failure. */
CULOAD_API const char *cuload_take_error(cul_public_status result);

/* Whether the library has the symbol that `function` calls in this source file. */
#define CULOAD_HAS(function) CULOAD_HAS_BOUND(function)
#define CULOAD_HAS_BOUND(name) cuload_has(CULOAD_SECOND((CULOAD_WRAPPER_##name, #name, ~)))
#define CULOAD_SECOND(list) CULOAD_SECOND_OF list
#define CULOAD_SECOND_OF(first, second, ...) second
/* A name that calls a symbol of another name has that symbol moved into second place. */
#include "wrapped.inc"
