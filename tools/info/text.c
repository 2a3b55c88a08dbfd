/* Strings of any length, for a program that runs once and never frees them. */
#include "info.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *resized(void *memory, size_t size) {
    void *moved = realloc(memory, size);
    if (moved) return moved;
    fputs("cuload-info: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

const char *text(const char *format, ...) {
    static LIST(char *) kept; /* reachable, so that a leak checker has nothing to say */
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);

    char *result = resized(NULL, size);
    va_start(arguments, format);
    vsnprintf(result, size, format, arguments);
    va_end(arguments);
    return APPEND(kept, result);
}

const char *version_text(int version) {
    return text("%d.%d", CUL_PARTS(version));
}

const char *status_text(CUresult status) {
    const char *name = NULL;
    cuGetErrorName(status, &name);
    return text("%s (%d)", name ? name : "unknown error", (int)status);
}

const char *library_text(const Library *library) {
    return library->release ? text("%s (%s)", library->path, library->release) : library->path;
}

bool same(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}
