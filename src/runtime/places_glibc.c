/* glibc's own search, place by place. dlopen stops at the first file of the right name, so to get
 * past a stub is to go through the same places in the same order. */

/* How ldconfig marks a library of this architecture. */
#if defined(__aarch64__)
#  define CUL_CACHE_FLAGS 0x0a03
#elif defined(__powerpc64__)
#  define CUL_CACHE_FLAGS 0x0503
#else
#  define CUL_CACHE_FLAGS 0x0303
#endif

/* /etc/ld.so.cache is this header, the entries from best to worst, and their strings. */
typedef struct {
    char magic[20];
    uint32_t count;
    uint32_t string_bytes;
    char unused[20];
} cul_cache_header;

typedef struct {
    uint32_t flags;
    uint32_t name, path; /* offsets from the header */
    uint32_t unused;
    uint64_t processor; /* nonzero for a library that only some processors can run */
} cul_cache_entry;

/* Before glibc 2.32, a table in an older format comes first. */
typedef struct {
    char magic[12];
    uint32_t count;
} cul_old_cache_header;

enum { CUL_OLD_CACHE_ENTRY_SIZE = 12, CUL_CACHE_ALIGNMENT = 8 };

/* Hundreds of times what a large system has: a header that claims more is damaged. */
enum { CUL_CACHE_LIMIT = 1 << 26 };

/* The header and all that follows it, then a NUL so that every string ends. The caller frees it.
 * NULL for a file that is damaged or of an unknown format. */
static cul_cache_header *cul_read_cache(int file, size_t *size) {
    cul_cache_header header;
    cul_old_cache_header old;
    off_t start = 0;
    if (!cul_read_at(file, start, &header, sizeof header)) return NULL;
    if (strncmp(header.magic, "ld.so-", strlen("ld.so-")) == 0) {
        memcpy(&old, &header, sizeof old);
        off_t end = (off_t)sizeof old + (off_t)old.count * CUL_OLD_CACHE_ENTRY_SIZE;
        start = (end + CUL_CACHE_ALIGNMENT - 1) / CUL_CACHE_ALIGNMENT * CUL_CACHE_ALIGNMENT;
        if (!cul_read_at(file, start, &header, sizeof header)) return NULL;
    }
    if (strncmp(header.magic, "glibc-ld.so.cache1.1", sizeof header.magic) != 0) return NULL;
    *size = sizeof header + header.count * sizeof(cul_cache_entry) + header.string_bytes;
    cul_cache_header *cache =
        *size < CUL_CACHE_LIMIT ? (cul_cache_header *)calloc(1, *size + 1) : NULL;
    if (cache && cul_read_at(file, start, cache, *size)) return cache;
    free(cache);
    return NULL;
}

static int cul_visit_cache(const cul_walk *walk) {
    size_t size = 0;
    int file = open("/etc/ld.so.cache", O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    cul_cache_header *cache = cul_read_cache(file, &size);
    close(file);
    if (!cache) return 0;

    const char *bytes = (const char *)cache;
    int done = 0;
    for (uint32_t i = 0; i < cache->count && !done; i++) {
        cul_cache_entry entry;
        memcpy(&entry, bytes + sizeof *cache + i * sizeof entry, sizeof entry);
        if (entry.name >= size || entry.path >= size) break;
        if (entry.flags != CUL_CACHE_FLAGS || entry.processor) continue;
        if (strcmp(bytes + entry.name, walk->name) != 0) continue;
        done = walk->visit(bytes + entry.path, CUL_FILE, walk->context);
    }
    free(cache);
    return done;
}

static const char cul_own_address = 0;

/* The folders that dlopen searches for this copy of the loader: run paths and LD_LIBRARY_PATH, and
 * last the system's defaults. NULL if the system does not say. The caller frees it. */
static Dl_serinfo *cul_system_folders(void) {
    Dl_info unused;
    Dl_serinfo sizes;
    void *self;
    if (!dladdr1(&cul_own_address, &unused, &self, RTLD_DL_LINKMAP)) return NULL;
    if (dlinfo(self, RTLD_DI_SERINFOSIZE, &sizes) != 0 || sizes.dls_cnt == 0) return NULL;
    Dl_serinfo *folders = (Dl_serinfo *)calloc(1, sizes.dls_size);
    if (!folders) return NULL;
    folders->dls_size = sizes.dls_size;
    folders->dls_cnt = sizes.dls_cnt;
    dlinfo(self, RTLD_DI_SERINFO, folders);
    return folders;
}

/* The cache comes before the default folders, but glibc does not mark where those begin. */
static size_t cul_count_before_defaults(const Dl_serpath *folders, size_t count) {
    const char *last_first =
        "/usr/lib\0/lib\0/usr/lib64\0/lib64\0/usr" CUL_MULTIARCH "\0" CUL_MULTIARCH "\0";
    /* The list is shorter than announced if another thread's dlopen has just pruned it. */
    while (count > 0 && !folders[count - 1].dls_name)
        count--;
    CUL_EACH (usual, last_first)
        if (count > 0 && strcmp(folders[count - 1].dls_name, usual) == 0) count--;
    return count;
}

/* Run paths and LD_LIBRARY_PATH: all but the default folders, which are the first of CUL_FOLDERS.
 */
static CUL_COLD int cul_visit_system_path(const cul_walk *walk) {
    Dl_serinfo *list = cul_system_folders();
    int done = 0;
    if (list) {
        const Dl_serpath *folders = list->dls_serpath;
        size_t count = cul_count_before_defaults(folders, list->dls_cnt);
        for (size_t i = 0; i < count && !done; i++)
            done = cul_visit_folder(walk, folders[i].dls_name, strlen(folders[i].dls_name));
        free(list);
    }
    return done;
}
