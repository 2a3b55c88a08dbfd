/* Where Linux keeps the driver. */

#include <link.h>

#if defined(__aarch64__)
#  define CUL_MULTIARCH "/usr/lib/aarch64-linux-gnu"
#else
#  define CUL_MULTIARCH "/usr/lib/x86_64-linux-gnu"
#endif

/* The system's own folders come again because a stub or a broken file ends its search early. Then
 * GKE, NixOS, WSL and Jetson. */
#define CUL_FOLDERS                                                                                \
    CUL_MULTIARCH ":/usr/lib64:/usr/lib:/usr/local/nvidia/lib64:/run/opengl-driver/lib"            \
                  ":/usr/lib/wsl/lib:/usr/lib/aarch64-linux-gnu/tegra"                             \
                  ":/usr/lib/aarch64-linux-gnu/nvidia"

#define CUL_PLACES "libcuda.so.1 and libcuda.so on the system's library path and in "

/* Small, to keep a first call off fresh pages of stack. A library whose path is longer still
 * answers to its soname. */
enum { CUL_MAPPED_SIZE = 512 };

typedef struct {
    int skip;
    char *path;
} cul_mapped;

/* The loops here stand in for string functions, each of which a program would have to import, and
 * bind on its way to the first call. */
static CUL_COLD int cul_match_mapped(struct dl_phdr_info *object, size_t size, void *context) {
    cul_mapped *wanted = (cul_mapped *)context;
    const char *path = object->dlpi_name, *name = path, *stem = "libcuda.so";
    if (!path) return 0;
    for (size = 0; (wanted->path[size] = path[size]) != 0;) {
        if (++size == CUL_MAPPED_SIZE) return 0;
        if (path[size - 1] == '/') name = path + size;
    }
    while (*stem && *stem == *name++)
        stem++;
    return !*stem && wanted->skip-- == 0;
}

/* The name is copied out, since opening it under dl_iterate_phdr's lock could deadlock. */
static int cul_nth_mapped(int n, char *path) {
    cul_mapped wanted = {n, path};
    return dl_iterate_phdr(cul_match_mapped, &wanted);
}

/* Relative and empty entries are left out: they would mean the working directory. */
static CUL_COLD int cul_each_folder(const char *list, const char *name, cul_visitor *visit,
                                    void *context) {
    char path[CUL_PATH_SIZE];
    while (list && *list) {
        int length = 0;
        while (list[length] && list[length] != ':' && list[length] != ';')
            length++;
        if (*list == '/' &&
            snprintf(path, CUL_PATH_SIZE, "%.*s/%s", length, list, name) < CUL_PATH_SIZE &&
            visit(path, CUL_FILE, context))
            return 1;
        list += length + (list[length] != 0);
    }
    return 0;
}

static CUL_COLD void cul_each_place(cul_visitor *visit, void *context) {
    char path[CUL_MAPPED_SIZE];
    for (int n = 0; cul_nth_mapped(n, path); n++)
        if (visit(path, CUL_MAPPED, context)) return;
    for (int n = 0; n < 2; n++) {
        const char *name = n == 0 ? "libcuda.so.1" : "libcuda.so";
        if (visit(name, CUL_NAME_ONLY, context) ||
            cul_each_folder(cul_setting("LD_LIBRARY_PATH", NULL), name, visit, context) ||
            cul_each_folder(CUL_FOLDERS, name, visit, context))
            return;
    }
}
