/* Gives a test the machine that it asks for, with no privileges. The linker sends the loader's
 * calls here, where
 *
 *   TEST_ROOT=folder    stands in for the root of the system's library folders and its cache
 *   TEST_HIDE_DRIVER=1  keeps the system's own search from what NVIDIA has installed */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *__real_dlopen(const char *path, int flags);
int __real_open(const char *path, int flags);
int __real_access(const char *path, int mode);
char *__real_realpath(const char *path, char *resolved);
int __real_glob(const char *pattern, int flags, int (*failed)(const char *, int), glob_t *found);

enum { SIZE = 1024 };

static int starts(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static int on_library_path(const char *name) {
    for (const char *list = getenv("LD_LIBRARY_PATH"); list; list = strchr(list, ':')) {
        char path[SIZE];
        if (*list == ':') list++;
        int length = snprintf(path, SIZE, "%.*s/%s", (int)strcspn(list, ":"), list, name);
        if (length < SIZE && __real_access(path, F_OK) == 0) return 1;
    }
    return 0;
}

static int is_in_system_folder(const char *path) {
    return starts(path, "/usr/lib") || starts(path, "/usr/local/nvidia/") ||
           starts(path, "/usr/local/cuda") || starts(path, "/opt/cuda/") ||
           starts(path, "/run/opengl-driver/") || starts(path, "/etc/ld.so.cache");
}

/* Whether the system could find this bare name only among what is installed. */
static int would_find_installed(const char *name) {
    if (!starts(name, "libcuda.so") && !starts(name, "libnv")) return 0;
    void *mapped = __real_dlopen(name, RTLD_NOW | RTLD_NOLOAD);
    if (mapped) dlclose(mapped);
    return !mapped && !on_library_path(name);
}

static const char *moved(const char *path, char *buffer) {
    const char *root = getenv("TEST_ROOT");
    if (root && is_in_system_folder(path))
        snprintf(buffer, SIZE, "%s%s", root, path);
    else if (getenv("TEST_HIDE_DRIVER") && would_find_installed(path))
        snprintf(buffer, SIZE, "?%s", path + 1);
    else
        return path;
    return buffer;
}

void *__wrap_dlopen(const char *path, int flags) {
    char buffer[SIZE];
    return __real_dlopen(moved(path, buffer), flags);
}

int __wrap_open(const char *path, int flags) {
    char buffer[SIZE];
    return __real_open(moved(path, buffer), flags);
}

int __wrap_access(const char *path, int mode) {
    char buffer[SIZE];
    return __real_access(moved(path, buffer), mode);
}

char *__wrap_realpath(const char *path, char *resolved) {
    char buffer[SIZE];
    return __real_realpath(moved(path, buffer), resolved);
}

int __wrap_glob(const char *pattern, int flags, int (*failed)(const char *, int), glob_t *found) {
    char buffer[SIZE];
    return __real_glob(moved(pattern, buffer), flags, failed, found);
}
