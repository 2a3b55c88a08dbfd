/* The drivers that the process has already. Its soname would give only the first, which may be a
 * stub, or cuload's own shared library under that name. */

/* Small, to keep a first call off fresh pages of stack. A driver whose path is longer still
 * answers to its soname. */
enum { CUL_MAPPED_SIZE = 512 };

typedef struct {
    int skip;   /* how many matches to pass over */
    char *path; /* receives the next */
} cul_mapped;

static CUL_COLD int cul_match_mapped(struct dl_phdr_info *object, size_t unused, void *context) {
    (void)unused;
    const char *stem = "/libcuda.so";
    cul_mapped *wanted = (cul_mapped *)context;
    const char *name = object->dlpi_name ? strrchr(object->dlpi_name, '/') : NULL;
    if (!name || strncmp(name, stem, strlen(stem)) != 0) return 0;
    size_t size = strlen(object->dlpi_name) + 1;
    if (size > CUL_MAPPED_SIZE || wanted->skip-- > 0) return 0;
    memcpy(wanted->path, object->dlpi_name, size);
    return 1;
}

/* Each name is copied out, since opening it under dl_iterate_phdr's lock could deadlock. */
#define CUL_VISIT_FIRST cul_each_mapped_driver
static CUL_COLD int cul_each_mapped_driver(cul_visitor *visit, void *context) {
    char path[CUL_MAPPED_SIZE];
    for (int seen = 0;; seen++) {
        cul_mapped wanted = {seen, path};
        if (!dl_iterate_phdr(cul_match_mapped, &wanted)) return 0;
        if (visit(path, CUL_MAPPED, context)) return 1;
    }
}
