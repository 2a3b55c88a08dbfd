/* Linux, and any other system with dlopen. */

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#define CUL_TEXT_SIZE 1

/* A pair refers to dlopen and dlsym only weakly, so a binary imports them strongly only if the
 * program calls them itself. That is how `cuload-gen needs` tells. */
#if defined(__clang__) && defined(__ELF__)
/* Clang's LTO would make the program's references weak too, so only the assembler is told. The
 * callers tell it, since a .weakref without a use is a strong import. They must not be inlined
 * into another file. */
/* NOLINTBEGIN(bugprone-macro-parentheses): this is a declaration. */
#  define CUL_WEAK_ALIAS(alias, name)                                                              \
      extern __typeof__(name) alias __asm__(#alias) __attribute__((weak))
/* NOLINTEND(bugprone-macro-parentheses) */
#  define CUL_USE_ALIAS(alias, name)                                                               \
      __asm__(".ifndef " #alias "\n.weakref " #alias ", " #name "\n.endif")
#  define CUL_ALIAS_CALLER CUL_NOT_INLINED
#else
#  define CUL_WEAK_ALIAS(alias, name) static __typeof__(name) alias __attribute__((weakref(#name)))
#  define CUL_USE_ALIAS(alias, name) (void)0
#  define CUL_ALIAS_CALLER CUL_COLD
#endif

CUL_WEAK_ALIAS(cul_dlopen, dlopen);
CUL_WEAK_ALIAS(cul_dlsym, dlsym);

/* From glibc 2.34 on, even a static program has them without asking. */
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 34
#  define CUL_HAS_DL 1
#else
#  define CUL_HAS_DL (cul_dlopen && cul_dlsym)
#endif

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
static CUL_ALIAS_CALLER void *cul_open(const char *place, cul_kind kind, char *reason) {
    CUL_USE_ALIAS(cul_dlopen, dlopen);
    CUL_USE_ALIAS(cul_dlsym, dlsym);
    if (!CUL_HAS_DL) {
        snprintf(reason, CUL_MESSAGE_SIZE,
                 "a static program needs glibc and -Wl,-u,dlopen,-u,dlsym");
        return NULL;
    }
    int mode = RTLD_NOW | RTLD_LOCAL | (kind == CUL_MAPPED ? RTLD_NOLOAD : 0);
    void *library = cul_dlopen(place, mode);
    if (!library) {
        const char *text = dlerror();
        snprintf(reason, CUL_MESSAGE_SIZE, "%.*s", CUL_SHOWN, text ? cul_tail(text) : "");
    }
    return library;
}

static char *cul_resolve(const char *path) {
    return realpath(path, NULL);
}

static void cul_close(void *library) {
    dlclose(library);
}

static CUL_ALIAS_CALLER void *cul_symbol(void *library, const char *symbol) {
    CUL_USE_ALIAS(cul_dlsym, dlsym);
    void *address = cul_dlsym(library, symbol);
    if (!address) dlerror(); /* or the host would take the error for its own */
    return address;
}

static CUL_COLD int cul_owns(void *library, void *address) {
    Dl_info info;
    return dladdr(address, &info) && strcmp(info.dli_fname, cul_path(library, NULL)) == 0;
}

static CUL_NOT_INLINED int cul_read_at(int file, off_t start, void *bytes, size_t size) {
    return pread(file, bytes, size, start) == (ssize_t)size;
}

/* Several times the largest stub. A real library is not read, which would slow a first call. */
enum { CUL_STUB_LIMIT = 1 << 19 };

static CUL_UNUSED int cul_is_stub(const char *path) {
    int file = *CUL_STUB_TEXT ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) return 0;
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    void *bytes = size < CUL_STUB_LIMIT ? calloc(1, size) : NULL;
    int found = bytes && cul_read_at(file, 0, bytes, size) &&
                memmem(bytes, size, CUL_STUB_TEXT, strlen(CUL_STUB_TEXT));
    free(bytes);
    close(file);
    return found;
}

/* A bare name matches what is loaded anyway, so a lone name needs no pass of its own. */
static CUL_UNUSED int cul_each_mapped(const char *files, cul_visitor *visit, void *context) {
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): a list ends in two NULs. */
    if (!*files || !files[strlen(files) + 1]) return 0;
    CUL_EACH (name, files)
        if (visit(name, CUL_MAPPED, context)) return 1;
    return 0;
}

#ifdef __linux__
#  include "places_linux.c"
#  include "companions_linux.c"
#else
#  include "places_other.c"
#endif
