/* Loads the library at `path`, or searches for it if `path` is NULL, and returns 0 on success.
 * Calling it is optional, because the first call of any function does the same search. After a
 * failure, only this function tries again. Once a library is loaded, it succeeds for NULL or for
 * the same file, and refuses any other file. */
CULOAD_API cul_public_status cuload_load(const char *path);

/* For mocks: takes every function from `lookup` instead of from a file. `lookup` gets the exact
 * symbol, and returns its address or NULL. Any thread may call it. Call this before all else. */
CULOAD_API cul_public_status cuload_load_with(void *(*lookup)(const char *symbol, void *user),
                                              void *user);

/* Looks up every function now, and returns how many the library has. The loader makes no system
 * call after that, unless CULOAD_DEBUG is set. Use it before entering a sandbox. */
CULOAD_API int cuload_resolve_all(void);

/* The path of the loaded library, or NULL if there is none. */
CULOAD_API const char *cuload_path(void);

/* Whether the library exports exactly this name. */
CULOAD_API int cuload_has(const char *symbol);

/* The library's own address for exactly this name, or NULL. A call through it is not checked. */
CULOAD_API void *cuload_symbol(const char *symbol);

/* Why the loader last failed a call on this thread, or "" if it never has. A success does not clear
 * the message, and a failure inside the library changes it only if the loader knows the cause. The
 * string is valid until the next message on this thread. */
CULOAD_API const char *cuload_last_error(void);

/* The last error if it explains `result`, or NULL if the library failed by itself. Call it for
 * every failure: it returns each message only once, so none is blamed for a later failure. */
CULOAD_API const char *cuload_take_error(cul_public_status result);

/* Whether the library has the symbol that `function` calls in this source file. */
#define CULOAD_HAS(function) CULOAD_HAS_BOUND(function)
#define CULOAD_HAS_BOUND(name) cuload_has(CULOAD_SECOND((CULOAD_WRAPPER_##name, #name, ~)))
#define CULOAD_SECOND(list) CULOAD_SECOND_OF list
#define CULOAD_SECOND_OF(first, second, ...) second
/* CULOAD_HAS asks for the second item of a list, which is normally the function's own name. If the
 * function calls another symbol, its CULOAD_WRAPPER_ macro inserts that symbol as the second. */
#include "wrapped.inc"
