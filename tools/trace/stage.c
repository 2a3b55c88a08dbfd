/* Puts the library that this executable carries in a file, and names that in LD_AUDIT.
 *
 * The file stays, for later runs and for descendants that outlive this one: without it the linker
 * would complain in every program that they start. */

#define _GNU_SOURCE
#include "launcher.h"

#include <err.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "tunables.h"

__asm__(".pushsection .data\n"
        ".globl library, library_end\n"
        "library: .incbin \"" LIBRARY_FILE "\"\n"
        "library_end:\n"
        ".popsection");
extern __attribute__((visibility("hidden"))) char library[], library_end[];

enum { LONGEST_AUDIT_PATH = 254 }; /* glibc passes over a longer one in silence */

static __attribute__((format(printf, 1, 2))) char *printed(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) err(EXIT_TRACER_FAILED, NULL);
    va_end(arguments);
    return text;
}

static size_t library_size(void) {
    return (uintptr_t)library_end - (uintptr_t)library;
}

/* Others may read it, since a descendant may run as another user. Only its owner may write. */
static char *make_folder(void) {
    const char *chosen = getenv("TMPDIR"), *parent = chosen && *chosen ? chosen : "/tmp";
    char absolute[PATH_MAX];
    struct statvfs mount;
    if (!realpath(parent, absolute) || statvfs(absolute, &mount) != 0)
        err(EXIT_TRACER_FAILED, "cannot use the temporary folder %s", parent);
    if (mount.f_flag & ST_NOEXEC)
        errx(EXIT_TRACER_FAILED, "%s is mounted noexec: set TMPDIR to another folder", absolute);

    struct stat found;
    char *folder = printed("%s/cuload-trace-%u", absolute, geteuid());
    if ((mkdir(folder, 0755) != 0 && errno != EEXIST) || lstat(folder, &found) != 0)
        err(EXIT_TRACER_FAILED, "cannot make %s", folder);
    if (!S_ISDIR(found.st_mode) || found.st_uid != geteuid() || found.st_mode & (S_IWGRP | S_IWOTH))
        errx(EXIT_TRACER_FAILED, "%s is not a private folder: set TMPDIR", folder);
    return folder;
}

/* Another run may be doing the same, so the file appears whole or not at all. */
static void write_library(const char *path) {
    char *partial = printed("%s.XXXXXX", path);
    int fd = mkstemp(partial);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "wb");
    if (!file || fwrite(library, library_size(), 1, file) != 1 || fchmod(fd, 0644) != 0 ||
        fclose(file) != 0 || rename(partial, path) != 0) {
        int error = errno;
        unlink(partial);
        errx(EXIT_TRACER_FAILED, "cannot write %s: %s", path, strerror(error));
    }
    free(partial);
}

/* Frees `value`. */
static void set_variable(const char *name, char *value) {
    if (!value || setenv(name, value, 1) != 0) err(EXIT_TRACER_FAILED, "cannot set %s", name);
    free(value);
}

/* Each of several nested tracers has its own variable, and a copy of the library that reads it.
 * Returns the variable's last digit. */
static char name_session(const char *address) {
    char variable[] = SESSION_VARIABLE, *depth = &variable[strlen(variable) - 1];
    while (getenv(variable))
        if (++*depth > '9') errx(EXIT_TRACER_FAILED, "too many tracers are nested");
    set_variable(variable, strdup(address));
    if (*depth != '0')
        memcpy(memmem(library, library_size(), SESSION_VARIABLE, sizeof variable), variable,
               sizeof variable);
    return *depth;
}

void stage_library(const char *address) {
    char *folder = make_folder();
    char *path = printed("%s/" LIBRARY_CHECKSUM "-%c.so", folder, name_session(address));
    if (strpbrk(path, ":$") || strlen(path) > LONGEST_AUDIT_PATH)
        errx(EXIT_TRACER_FAILED, "LD_AUDIT cannot name a file in %s: set TMPDIR", folder);
    struct stat found;
    if (stat(path, &found) != 0 || (size_t)found.st_size != library_size()) write_library(path);

    const char *others = getenv("LD_AUDIT");
    if (!others || !*others)
        set_variable("LD_AUDIT", strdup(path));
    else if (!strstr(others, path))
        set_variable("LD_AUDIT", printed("%s:%s", others, path));
    set_variable(TUNABLES, tunables_with(tls_room() + SPARE_TLS_ROOM, ""));
    free(path);
    free(folder);
}
