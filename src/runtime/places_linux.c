/* Where Linux keeps the driver. */

#include <link.h>

#if defined(__aarch64__)
#  define CUL_MULTIARCH "/lib/aarch64-linux-gnu"
#else
#  define CUL_MULTIARCH "/lib/x86_64-linux-gnu"
#endif

/* The system's own folders come again because a stub or a broken file ends its search early. Then
 * GKE, NixOS, WSL and Jetson. */
#define CUL_FOLDERS                                                                                \
    "/usr" CUL_MULTIARCH ":/usr/lib64:/usr/lib:/usr/local/nvidia/lib64:/run/opengl-driver/lib"     \
    ":/usr/lib/wsl/lib:/usr/lib/aarch64-linux-gnu/tegra:/usr/lib/aarch64-linux-gnu/nvidia"

#define CUL_PLACES "libcuda.so.1 and libcuda.so on the system's library path and in "

/* The compilers that the driver opens by bare name, each before those that may need it, and each
 * ended by a NUL. Its debugger is left out: opened outside a debugging session, it can abort. */
#define CUL_COMPANIONS                                                                             \
    "libnvidia-gpucomp.so.\0libnvidia-ptxjitcompiler.so.\0libnvidia-nvvm.so.\0"                    \
    "libnvidia-nvvm70.so.\0libnvidia-tileiras.so.\0"

/* Writes the first `length` bytes of `folder`, a slash and `name`. Returns whether they fit. */
static int cul_join(char path[CUL_PATH_SIZE], const char *folder, size_t length, const char *name) {
    return snprintf(path, CUL_PATH_SIZE, "%.*s/%s", (int)length, folder, name) < CUL_PATH_SIZE;
}

/* A walk for one file name. The functions that take it return nonzero once the visitor has. */
typedef struct {
    const char *name;
    cul_visitor *visit;
    void *context;
} cul_walk;

static CUL_NOT_INLINED int cul_visit_folder(const cul_walk *walk, const char *folder,
                                            size_t length) {
    char path[CUL_PATH_SIZE];
    return cul_join(path, folder, length, walk->name) && walk->visit(path, CUL_FILE, walk->context);
}

/* Relative and empty entries are left out: only the system may take them for the working folder. */
static CUL_COLD int cul_visit_list(const cul_walk *walk, const char *list) {
    while (list && *list) {
        size_t length = strcspn(list, ":;");
        if (*list == '/' && cul_visit_folder(walk, list, length)) return 1;
        list += length;
        if (*list) list++;
    }
    return 0;
}

#ifdef __GLIBC__
#  include "places_glibc.c"
#else
static int cul_visit_system_path(const cul_walk *walk) {
    (void)walk;
    return 0;
}
#endif

/* Small, to keep a first call off fresh pages of stack. A library whose path is longer still
 * answers to its soname. */
enum { CUL_MAPPED_SIZE = 512 };

typedef struct {
    int skip;
    char *path;
} cul_mapped;

static CUL_COLD int cul_match_mapped(struct dl_phdr_info *object, size_t size, void *context) {
    const char *stem = "/libcuda.so";
    cul_mapped *wanted = (cul_mapped *)context;
    const char *name = object->dlpi_name ? strrchr(object->dlpi_name, '/') : NULL;
    if (!name || strncmp(name, stem, strlen(stem)) != 0) return 0;
    size = strlen(object->dlpi_name) + 1;
    if (size > CUL_MAPPED_SIZE || wanted->skip-- > 0) return 0;
    memcpy(wanted->path, object->dlpi_name, size);
    return 1;
}

/* The name is copied out, since opening it under dl_iterate_phdr's lock could deadlock. */
static int cul_nth_mapped(int n, char *path) {
    cul_mapped wanted = {n, path};
    return dl_iterate_phdr(cul_match_mapped, &wanted);
}

static CUL_COLD int cul_visit_name(const char *name, cul_visitor *visit, void *context) {
    cul_walk walk = {name, visit, context};
    return visit(name, CUL_NAME_ONLY, context) || cul_visit_system_path(&walk) ||
           cul_visit_list(&walk, cul_setting("LD_LIBRARY_PATH", NULL)) ||
           cul_visit_list(&walk, CUL_FOLDERS);
}

static CUL_COLD void cul_each_place(cul_visitor *visit, void *context) {
    char path[CUL_MAPPED_SIZE];
    for (int n = 0; cul_nth_mapped(n, path); n++)
        if (visit(path, CUL_MAPPED, context)) return;
    if (!cul_visit_name("libcuda.so.1", visit, context))
        cul_visit_name("libcuda.so", visit, context);
}
