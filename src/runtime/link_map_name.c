/* Reading the path of an open library.
 *
 * Another thread's dlopen may have written it, under the dynamic linker's lock. ThreadSanitizer
 * cannot see that lock and would report a race, so it is told that these bytes are safe to read. */

#ifdef __has_feature
#  define CUL_HAS_FEATURE(name) __has_feature(name)
#else
#  define CUL_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_THREAD__) || CUL_HAS_FEATURE(thread_sanitizer)
void cul_allow_race(const char *file, int line, const void *start, size_t size,
                    const char *why) __asm__("AnnotateBenignRaceSized");

/* The sanitizer watches strlen, and without `volatile` the compiler would call that. */
static __attribute__((no_sanitize("thread"))) const char *cul_name_in(struct link_map *map) {
    const volatile char *end = map->l_name;
    while (*end++)
        continue;
    cul_allow_race(__FILE__, __LINE__, map->l_name, (size_t)(end - map->l_name), "dlopen");
    return map->l_name;
}
#else
#  define cul_name_in(map) (map)->l_name
#endif
