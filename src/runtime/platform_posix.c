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
        snprintf(reason, CUL_MESSAGE_SIZE, "%s", text ? cul_tail(text) : "");
    }
    return library;
}

/* Only the system knows where it looked for a bare name, and its wording varies with the C library
 * and the locale. So ask it for a name that is nowhere, and see whether it answers the same. */
static CUL_COLD int cul_exists(const char *place, cul_kind kind, const char *reason) {
    char nowhere[64], answer[CUL_MESSAGE_SIZE];
    if (kind != CUL_NAME_ONLY) return kind == CUL_FILE && access(place, F_OK) == 0;
    snprintf(nowhere, sizeof nowhere, "?%s", place + 1);
    if (cul_open(nowhere, CUL_FILE, answer)) return 0;
    char *quoted = strstr(answer, nowhere);
    if (quoted) *quoted = *place;
    return strcmp(reason, answer) != 0;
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
