/* glibc's own search, place by place. dlopen stops at the first file of the right name, so to get
 * past a stub is to go through the same places in the same order. */

#include <fcntl.h>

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
    char unused[24];
} cul_cache_header;

typedef struct {
    uint32_t flags;
    uint32_t name, path; /* offsets from the header */
    uint32_t unused;
    uint64_t processor; /* nonzero for a library that only some processors can run */
} cul_cache_entry;

/* `cache` holds `size` bytes and then a NUL, so that every string in it ends. */
static int cul_visit_cache_entries(const cul_walk *walk, const char *cache, size_t size) {
    cul_cache_header header;
    cul_cache_entry entry;
    if (size < sizeof header || strncmp(cache, "glibc-ld.so.cache1.1", 20) != 0) return 0;
    memcpy(&header, cache, sizeof header);
    if (header.count > (size - sizeof header) / sizeof entry) return 0;
    for (size_t i = 0; i < header.count; i++) {
        memcpy(&entry, cache + sizeof header + i * sizeof entry, sizeof entry);
        if (entry.name >= size || entry.path >= size) return 0;
        if (entry.flags != CUL_CACHE_FLAGS || entry.processor) continue;
        if (strcmp(cache + entry.name, walk->name) != 0) continue;
        if (walk->visit(cache + entry.path, CUL_FILE, walk->context)) return 1;
    }
    return 0;
}

/* Before glibc 2.32 an older table comes first: 16 bytes that end in a count, and 12 an entry. */
static size_t cul_cache_start(const char *bytes, size_t size) {
    uint32_t count;
    if (size < 16 || strncmp(bytes, "ld.so-", 6) != 0) return 0;
    memcpy(&count, bytes + 12, sizeof count);
    return (16 + 12 * (size_t)count + 7) / 8 * 8;
}

static int cul_visit_cache(const cul_walk *walk) {
    int file = open("/etc/ld.so.cache", O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    off_t end = lseek(file, 0, SEEK_END);
    size_t size = end > 0 ? (size_t)end : 0;
    char *bytes = (char *)calloc(1, size + 1);
    int whole = bytes && pread(file, bytes, size, 0) == end;
    close(file);
    size_t start = whole ? cul_cache_start(bytes, size) : size;
    int done = start < size && cul_visit_cache_entries(walk, bytes + start, size - start);
    free(bytes);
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
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): an empty string ends the list. */
    for (const char *usual = last_first; *usual && count > 0; usual += strlen(usual) + 1)
        if (strcmp(folders[count - 1].dls_name, usual) == 0) count--;
    return count;
}

/* All but the default folders, which are the first of CUL_FOLDERS. */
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
    return done || cul_visit_cache(walk);
}
