/* Reading the dynamic linker's record of an open library.
 *
 * Another thread's dlopen may have written it, under the dynamic linker's lock. ThreadSanitizer
 * cannot see that lock and would report a race, so it is kept from watching these reads. */

#ifdef __has_feature
#  define CUL_HAS_FEATURE(name) __has_feature(name)
#else
#  define CUL_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_THREAD__) || CUL_HAS_FEATURE(thread_sanitizer)
#  define CUL_UNWATCHED __attribute__((no_sanitize("thread")))

void cul_allow_race(const char *file, int line, const void *start, size_t size,
                    const char *why) __asm__("AnnotateBenignRaceSized");

/* Others will read the name too. The sanitizer watches strlen, which without `volatile` the
 * compiler would call. */
static CUL_UNWATCHED const char *cul_name_in(struct link_map *map) {
    const volatile char *end = map->l_name;
    while (*end++)
        continue;
    cul_allow_race(__FILE__, __LINE__, map->l_name, (size_t)(end - map->l_name), "dlopen");
    return map->l_name;
}
#else
#  define CUL_UNWATCHED
#  define cul_name_in(map) (map)->l_name
#endif

/* The value of an entry of the dynamic section, or 0. */
static CUL_UNWATCHED uintptr_t cul_dynamic(const struct link_map *map, long tag) {
    const ElfW(Dyn) *entry = map->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_ptr : 0;
}
