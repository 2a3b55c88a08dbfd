/* Linux, and any other system with dlopen. */

#include <dlfcn.h>
#include <unistd.h>
#ifdef __linux__
#  include <link.h>
#endif

#if defined(__aarch64__)
#  define CUL_MULTIARCH "/usr/lib/aarch64-linux-gnu"
#else
#  define CUL_MULTIARCH "/usr/lib/x86_64-linux-gnu"
#endif

/* The system's own folders come again because a stub or a broken file ends its search early. Then
 * GKE, NixOS, WSL and Jetson. */
#ifndef CUL_FOLDERS
#  define CUL_FOLDERS                                                                              \
      CUL_MULTIARCH ":/usr/lib64:/usr/lib:/usr/local/nvidia/lib64:/run/opengl-driver/lib"          \
                    ":/usr/lib/wsl/lib:/usr/lib/aarch64-linux-gnu/tegra"                           \
                    ":/usr/lib/aarch64-linux-gnu/nvidia"
#endif

#define CUL_PLACES "libcuda.so.1 and libcuda.so on the system's library path and in " CUL_FOLDERS
#define CUL_TEXT_SIZE 1

typedef int cul_errors;
#define cul_save_errors() errno
#define cul_restore_errors(saved) (errno = (saved))

static const char *cul_setting(const char *name, char *buffer) {
    (void)buffer;
#ifdef __linux__
    return secure_getenv(name);
#else
    return issetugid() ? NULL : getenv(name);
#endif
}

/* RTLD_NOW makes a missing dependency an error here instead of an abort in some later call. */
static CUL_COLD void *cul_open(const char *place, cul_kind kind, char *reason) {
    void *library = dlopen(place, RTLD_NOW | RTLD_LOCAL | (kind == CUL_MAPPED ? RTLD_NOLOAD : 0));
    if (!library) {
        const char *text = dlerror();
        snprintf(reason, CUL_MESSAGE_SIZE, "%s", text ? cul_tail(text, CUL_MESSAGE_SIZE / 2) : "");
    }
    return library;
}

/* Only the system knows where it looked for a bare name, and its wording varies with the C library
 * and the locale. So ask it for a name that is nowhere, and see whether it answers the same. */
static CUL_COLD int cul_exists(const char *place, const char *reason) {
    char nowhere[16], answer[CUL_MESSAGE_SIZE];
    if (strchr(place, '/')) return access(place, F_OK) == 0;
    snprintf(nowhere, sizeof nowhere, "?%s", place + 1);
    if (cul_open(nowhere, CUL_FILE, answer)) return 0;
    char *name = strstr(answer, nowhere);
    for (; name; name = strstr(name, nowhere))
        *name = *place;
    return strcmp(answer, reason) != 0;
}

static void cul_close(void *library) {
    dlclose(library);
}

static CUL_COLD void *cul_symbol(void *library, const char *symbol) {
    void *address = dlsym(library, symbol);
    if (!address) dlerror(); /* or the host would take the error for its own */
    return address;
}

static CUL_COLD const char *cul_path(void *library, char *buffer) {
    Dl_info info;
    (void)buffer;
    return dladdr(cul_symbol(library, "cuDriverGetVersion"), &info) ? info.dli_fname : "";
}

#ifdef __linux__
typedef struct {
    int skip;
    char *path;
} cul_mapped;

static CUL_COLD int cul_match_mapped(struct dl_phdr_info *object, size_t size, void *context) {
    cul_mapped *wanted = (cul_mapped *)context;
    const char *path = object->dlpi_name ? object->dlpi_name : "";
    const char *slash = strrchr(path, '/');
    size = strlen(path) + 1;
    if (strncmp(slash ? slash + 1 : path, "libcuda.so", 10) != 0) return 0;
    if (size > CUL_PATH_SIZE || wanted->skip-- > 0) return 0;
    memcpy(wanted->path, path, size);
    return 1;
}

/* The name is copied out, since opening it under dl_iterate_phdr's lock could deadlock. */
static int cul_nth_mapped(int n, char *path) {
    cul_mapped wanted = {n, path};
    return dl_iterate_phdr(cul_match_mapped, &wanted);
}
#else
#  define cul_nth_mapped(n, path) 0
#endif

/* Relative and empty entries are left out: they would mean the working directory. */
static CUL_COLD int cul_each_folder(const char *list, const char *name, char *path,
                                    cul_visitor *visit, void *context) {
    while (list && *list) {
        size_t length = strcspn(list, ":;");
        if (*list == '/' && length + strlen(name) + 2 <= CUL_PATH_SIZE) {
            snprintf(path, CUL_PATH_SIZE, "%.*s/%s", (int)length, list, name);
            if (visit(path, CUL_FILE, context)) return 1;
        }
        list += length + (list[length] != 0);
    }
    return 0;
}

static CUL_COLD void cul_each_place(cul_visitor *visit, void *context) {
    char path[CUL_PATH_SIZE];
    for (int n = 0; cul_nth_mapped(n, path); n++)
        if (visit(path, CUL_MAPPED, context)) return;
    for (int n = 0; n < 2; n++) {
        const char *name = n == 0 ? "libcuda.so.1" : "libcuda.so";
        if (visit(name, CUL_FILE, context) ||
            cul_each_folder(cul_setting("LD_LIBRARY_PATH", NULL), name, path, visit, context) ||
            cul_each_folder(CUL_FOLDERS, name, path, visit, context))
            return;
    }
}
