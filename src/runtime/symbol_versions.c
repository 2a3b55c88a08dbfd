/* Which ELF version of a symbol a wrapped library's caller gets.
 *
 * A library may keep several definitions of a function, each with an ABI of its own. dlsym gives
 * the newest, whereas a linked program keeps the one that it was built for. So `wrap` records that
 * version, if it finds the library. A slot has it right behind its name, and is empty there if none
 * was recorded. Of the C libraries for Linux, only glibc binds by version. */

#if defined(__linux__) && defined(__GLIBC__)

/* All the versions that the library had when it was wrapped. */
#  include "known_versions.inc"

static CUL_COLD int cul_is_known_version(const char *version) {
    for (size_t row = 0; row < sizeof cul_known_versions / sizeof *cul_known_versions; row++)
        CUL_EACH (name, cul_known_versions[row])
            if (strcmp(name, version) == 0) return 1;
    return 0;
}

/* Weak for the same reason as cul_dlsym. Before glibc 2.34, a static program must ask for it. */
CUL_WEAK_ALIAS(cul_dlvsym, dlvsym);

/* The versions that one loaded file defines. */
typedef struct {
    uintptr_t inside; /* an address in that file */
    uintptr_t first;  /* the definition that begins their chain, or 0 if it has none */
    uintptr_t strings;
} cul_versions;

/* The dynamic linker relocates only some entries, and which ones depends on the system. */
static uintptr_t cul_dynamic_address(const struct link_map *map, long tag) {
    uintptr_t value = cul_dynamic(map, tag);
    return value && value < map->l_addr ? value + map->l_addr : value;
}

/* For dl_iterate_phdr. dladdr1 would find the file too, but only after reading all its symbols. */
static CUL_COLD int cul_read_versions(struct dl_phdr_info *file, size_t size, void *context) {
    cul_versions *versions = (cul_versions *)context;
    struct link_map map = {file->dlpi_addr, NULL, NULL, NULL, NULL};
    int holds_address = 0;
    (void)size;
    for (int i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        uintptr_t start = file->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC) map.l_ld = (ElfW(Dyn) *)start;
        if (segment->p_type == PT_LOAD && versions->inside - start < segment->p_memsz)
            holds_address = 1;
    }
    if (holds_address && map.l_ld) {
        versions->first = cul_dynamic_address(&map, DT_VERDEF);
        versions->strings = cul_dynamic_address(&map, DT_STRTAB);
    }
    return holds_address;
}

/* Those of the file that holds `address`, which may be one that `library` needs. Failing that,
 * those of `library` itself. */
static CUL_COLD CUL_UNWATCHED cul_versions cul_versions_around(void *library, void *address) {
    cul_versions versions = {(uintptr_t)address, 0, 0};
    struct link_map *map;
    if (address) dl_iterate_phdr(cul_read_versions, &versions);
    if (!versions.first && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0) {
        versions.inside = (uintptr_t)map->l_ld;
        dl_iterate_phdr(cul_read_versions, &versions);
    }
    return versions;
}

/* The name of the next version, or NULL after the last. The base version only names the file. */
static CUL_COLD const char *cul_next_version(cul_versions *versions) {
    while (versions->first) {
        const ElfW(Verdef) *version = (const ElfW(Verdef) *)versions->first;
        const ElfW(Verdaux) *name = (const ElfW(Verdaux) *)(versions->first + version->vd_aux);
        versions->first = version->vd_next ? versions->first + version->vd_next : 0;
        if (!(version->vd_flags & VER_FLG_BASE))
            return (const char *)(versions->strings + name->vda_name);
    }
    return NULL;
}

typedef enum {
    CUL_NOT_REFUSED,
    CUL_OTHER_VERSION,
    CUL_SEVERAL_VERSIONS,
    CUL_NO_DLVSYM
} cul_refusal;

typedef struct {
    void *address;
    cul_refusal refusal;
} cul_choice;

/* `newest` is what dlsym gave, and `wanted` is the recorded version or "".
 *
 * If the wanted version is not there, a lone definition serves. The exception is one in another
 * version, in a library that names its versions as the wrapped one did: that is the function of an
 * earlier or later ABI. Names that are all different, as with another soname, say nothing. */
static CUL_ALIAS_CALLER cul_choice cul_choose_version(void *library, const char *symbol,
                                                      const char *wanted, void *newest) {
    CUL_USE_ALIAS(cul_dlvsym, dlvsym);
    cul_versions versions = cul_versions_around(library, newest);
    cul_choice choice = {newest, CUL_NOT_REFUSED};
    if (newest && !versions.first) return choice;
    if (!cul_dlvsym) {
        cul_choice none = {NULL, CUL_NO_DLVSYM};
        return none;
    }
    choice.address = *wanted ? cul_dlvsym(library, symbol, wanted) : NULL;
    if (choice.address) return choice;

    int has_known_names = 0, has_other_version = 0, has_several = 0;
    void *lone = newest;
    for (const char *version; (version = cul_next_version(&versions)) != NULL;) {
        if (*wanted && cul_is_known_version(version)) has_known_names = 1;
        void *address = cul_dlvsym(library, symbol, version);
        if (!address) continue;
        if (lone && lone != address) has_several = 1;
        has_other_version = 1;
        lone = address;
    }
    if (*wanted && (has_several || (has_other_version && has_known_names)))
        choice.refusal = CUL_OTHER_VERSION;
    else if (has_several)
        choice.refusal = CUL_SEVERAL_VERSIONS;
    else
        choice.address = lone;
    return choice;
}

/* A mock has no versions. */
static CUL_COLD cul_choice cul_peek_version(const char *symbol, const char *wanted) {
    cul_choice choice = {cul_peek(symbol), CUL_NOT_REFUSED};
    if (!cul_file()) return choice;
    int saved = errno;
    choice = cul_choose_version(cul_load(&cul_library), symbol, wanted, choice.address);
    dlerror(); /* or the host would take a failed dlvsym for its own */
    errno = saved;
    return choice;
}

static const char *cul_version_of(const cul_slot *slot) {
    return cul_name(slot) + strlen(cul_name(slot)) + 1;
}

/* The slot keeps the refusal, because after cuload_resolve_all nothing may be looked up again. */
static CUL_COLD void *cul_peek_slot(cul_slot *slot) {
    cul_choice choice = cul_peek_version(cul_name(slot), cul_version_of(slot));
    if (choice.refusal) cul_store(&slot->assured, (int)choice.refusal);
    return choice.address;
}
#  define CUL_PEEK_SLOT cul_peek_slot

static CUL_COLD void *cul_peek_name(const char *symbol) {
    const char *version = cul_declared_version(symbol);
    return cul_peek_version(symbol, version ? version : "").address;
}
#  define CUL_PEEK_NAME cul_peek_name

static CUL_COLD cul_status cul_explain_version(const cul_slot *slot) {
    int refusal = cul_load(&slot->assured);
    if (refusal == CUL_OTHER_VERSION)
        return cul_fail(CUL_NO_FUNCTION, "%.100s: this program needs version %.50s, which %s lacks",
                        cul_name(slot), cul_version_of(slot), cul_origin());
    if (refusal == CUL_SEVERAL_VERSIONS)
        return cul_fail(
            CUL_NO_FUNCTION,
            "%.90s: %s has several versions of it; wrap again with its folder in LIBRARY_PATH",
            cul_name(slot), cul_origin());
    if (refusal == CUL_NO_DLVSYM)
        return cul_fail(CUL_NO_FUNCTION, "%.150s: a static program needs -Wl,-u,dlvsym",
                        cul_name(slot));
    return CUL_FAIL_AS_ABSENT(slot);
}
#  define CUL_LACK cul_explain_version

#endif
