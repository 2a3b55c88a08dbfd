/* Linux, and any other system with dlopen. */

#include <dlfcn.h>
#include <unistd.h>

#define CUL_TEXT_SIZE 1

static const char *cul_setting(const char *name, char *buffer) {
    (void)buffer;
#ifdef __linux__
    return secure_getenv(name);
#else
    return issetugid() ? NULL : getenv(name);
#endif
}

static int cul_is_bare(const char *place) {
    return !strrchr(place, '/');
}

/* RTLD_NOW makes a missing dependency an error here instead of an abort in some later call. */
static CUL_COLD void *cul_open(const char *place, cul_kind kind, char *reason) {
    void *library = dlopen(place, RTLD_NOW | RTLD_LOCAL | (kind == CUL_MAPPED ? RTLD_NOLOAD : 0));
    if (!library) {
        const char *text = dlerror();
        snprintf(reason, CUL_MESSAGE_SIZE, "%.*s", CUL_SHOWN, text ? cul_tail(text) : "");
    }
    return library;
}

static int cul_exists(const char *path) {
    char *file = realpath(path, NULL);
    int exists = file != NULL;
    free(file);
    return exists;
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
    void *inside = cul_symbol(library, "cuDriverGetVersion");
#ifdef __GLIBC__ /* whose search imports dladdr1 anyway */
    return dladdr1(inside, &info, NULL, 0) ? info.dli_fname : "";
#else
    return dladdr(inside, &info) ? info.dli_fname : "";
#endif
}

#ifdef __linux__
#  include "places_linux.c"
#  include "companions_linux.c"
#else
#  define CUL_PLACES "nothing, since NVIDIA makes none for this system"
#  define CUL_FOLDERS ""
static void cul_each_place(cul_visitor *visit, void *context) {
    (void)visit;
    (void)context;
}
static void cul_open_companions(void *library, const char *place) {
    (void)library;
    (void)place;
}
#endif
