/* Gives a test the machine that it asks for, with no privileges. The linker sends the loader's
 * calls here, where
 *
 *   TEST_ROOT=folder    stands in for the root of the system's library folders and its cache
 *   TEST_HIDE_DRIVER=1  keeps the system's own search from the driver that is installed */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *__real_dlopen(const char *path, int flags);
int __real_open(const char *path, int flags);
int __real_access(const char *path, int mode);
char *__real_realpath(const char *path, char *resolved);

enum { SIZE = 1024 };

static int starts(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static int on_library_path(const char *name) {
    for (const char *list = getenv("LD_LIBRARY_PATH"); list; list = strchr(list, ':')) {
        char path[SIZE];
        list += *list == ':';
        int length = snprintf(path, SIZE, "%.*s/%s", (int)strcspn(list, ":"), list, name);
        if (length < SIZE && __real_access(path, F_OK) == 0) return 1;
    }
    return 0;
}

static const char *moved(const char *path, char *buffer) {
    const char *root = getenv("TEST_ROOT");
    if (root && (starts(path, "/usr/lib") || starts(path, "/usr/local/nvidia/") ||
                 starts(path, "/run/opengl-driver/") || starts(path, "/etc/ld.so.cache")))
        snprintf(buffer, SIZE, "%s%s", root, path);
    else if (getenv("TEST_HIDE_DRIVER") && starts(path, "libcuda.so") && !on_library_path(path))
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
