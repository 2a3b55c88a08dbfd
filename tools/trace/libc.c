/* Stands between the program and a few functions of its C library: those that start a program, to
 * notice one that then goes untraced; dladdr, to which a wrapper must look like the driver; and
 * dlsym, to notice what the driver lacks. */

#define _GNU_SOURCE
#include "library.h"

#include <dlfcn.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

typedef char *const strings[];
typedef int spawner(pid_t *, const char *, const posix_spawn_file_actions_t *,
                    const posix_spawnattr_t *, strings, strings);

static struct {
    int (*execv)(const char *, strings), (*execvp)(const char *, strings);
    int (*execve)(const char *, strings, strings), (*execvpe)(const char *, strings, strings);
    int (*fexecve)(int, strings, strings);
    int (*execveat)(int, const char *, strings, strings, int);
    spawner *posix_spawn, *posix_spawnp;
    int (*system)(const char *);
    FILE *(*popen)(const char *, const char *);
    int (*dladdr1)(const void *, Dl_info *, void **, int);
    void *(*dlsym)(void *, const char *);
    int (*register_atfork)(any_function, any_function, any_function, void *);
} real;

static int cancel_on_failure(uint64_t ticket, int result) {
    if (result != 0) gap_cancel(ticket);
    return result;
}

static int hook_execv(const char *path, strings argv) {
    uint64_t ticket = gap_expect_program(path);
    return cancel_on_failure(ticket, real.execv(path, argv));
}

static int hook_execvp(const char *file, strings argv) {
    uint64_t ticket = gap_expect_program(file);
    return cancel_on_failure(ticket, real.execvp(file, argv));
}

static int hook_execve(const char *path, strings argv, strings envp) {
    uint64_t ticket = gap_expect_program(path);
    return cancel_on_failure(ticket, real.execve(path, argv, envp));
}

static int hook_execvpe(const char *file, strings argv, strings envp) {
    uint64_t ticket = gap_expect_program(file);
    return cancel_on_failure(ticket, real.execvpe(file, argv, envp));
}

/* The kernel tells such a program that it was run as /dev/fd/N. */
static uint64_t expect_descriptor(int fd) {
    char number[16];
    snprintf(number, sizeof number, "%d", fd);
    return gap_expect_program(number);
}

static int hook_fexecve(int fd, strings argv, strings envp) {
    uint64_t ticket = expect_descriptor(fd);
    return cancel_on_failure(ticket, real.fexecve(fd, argv, envp));
}

static int hook_execveat(int fd, const char *path, strings argv, strings envp, int flags) {
    uint64_t ticket = path && *path ? gap_expect_program(path) : expect_descriptor(fd);
    return cancel_on_failure(ticket, real.execveat(fd, path, argv, envp, flags));
}

typedef enum { EXECL, EXECLP, EXECLE } list_kind;

static int exec_list(list_kind kind, const char *path, const char *first, va_list rest) {
    size_t count = 1;
    va_list ahead;
    va_copy(ahead, rest);
    while (va_arg(ahead, char *))
        count++;
    va_end(ahead);

    char *argv[count + 1];
    argv[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(rest, char *);
    if (kind == EXECLE) return hook_execve(path, argv, va_arg(rest, char *const *));
    return kind == EXECLP ? hook_execvp(path, argv) : hook_execv(path, argv);
}

#define DEFINE_EXEC_LIST(name, kind)                                                               \
    static int name(const char *path, const char *first, ...) {                                    \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(kind, path, first, rest);                                           \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }
DEFINE_EXEC_LIST(hook_execl, EXECL)
DEFINE_EXEC_LIST(hook_execlp, EXECLP)
DEFINE_EXEC_LIST(hook_execle, EXECLE)

static int hook_posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                            const posix_spawnattr_t *options, strings argv, strings envp) {
    uint64_t ticket = gap_expect_program(path);
    return cancel_on_failure(ticket, real.posix_spawn(pid, path, actions, options, argv, envp));
}

static int hook_posix_spawnp(pid_t *pid, const char *file,
                             const posix_spawn_file_actions_t *actions,
                             const posix_spawnattr_t *options, strings argv, strings envp) {
    uint64_t ticket = gap_expect_program(file);
    return cancel_on_failure(ticket, real.posix_spawnp(pid, file, actions, options, argv, envp));
}

/* A failure does not tell whether the shell ran. If it did and joined, its gap is gone. */
static int hook_system(const char *command) {
    gap_expect_program("sh");
    return real.system(command);
}

static FILE *hook_popen(const char *command, const char *mode) {
    uint64_t ticket = gap_expect_program("sh");
    FILE *pipe = real.popen(command, mode);
    if (!pipe) gap_cancel(ticket);
    return pipe;
}

/* Programs find the driver's folder this way, and cuload the libraries that go with it. */
static int describe(const void *address, Dl_info *about, void **extra, int flags) {
    int id;
    any_function own = wrapped_by((any_function)(uintptr_t)address, &id);
    int found = real.dladdr1(own ? (const void *)(uintptr_t)own : address, about, extra, flags);
    if (found && own) {
        about->dli_sname = trace_functions[id].symbol;
        about->dli_saddr = (void *)address;
    }
    return found;
}

static int hook_dladdr(const void *address, Dl_info *about) {
    return describe(address, about, NULL, 0);
}

/* dlsym takes its scope from its return address, so this must end in a tail call: see trace.mk. */
static void *hook_dlsym(void *handle, const char *symbol) {
    miss_check_dlsym(real.dlsym, handle, symbol);
    return real.dlsym(handle, symbol);
}

static const struct {
    const char *symbol;
    void *real;        /* where to keep the C library's own, if it is needed */
    any_function hook; /* NULL leaves it in place */
} hooks[] = {
    {"__register_atfork", &real.register_atfork, NULL},
    {"dladdr", NULL, (any_function)hook_dladdr},
    {"dladdr1", &real.dladdr1, (any_function)describe},
    {"dlsym", &real.dlsym, (any_function)hook_dlsym},
    {"execl", NULL, (any_function)hook_execl},
    {"execle", NULL, (any_function)hook_execle},
    {"execlp", NULL, (any_function)hook_execlp},
    {"execv", &real.execv, (any_function)hook_execv},
    {"execve", &real.execve, (any_function)hook_execve},
    {"execveat", &real.execveat, (any_function)hook_execveat},
    {"execvp", &real.execvp, (any_function)hook_execvp},
    {"execvpe", &real.execvpe, (any_function)hook_execvpe},
    {"fexecve", &real.fexecve, (any_function)hook_fexecve},
    {"popen", &real.popen, (any_function)hook_popen},
    {"posix_spawn", &real.posix_spawn, (any_function)hook_posix_spawn},
    {"posix_spawnp", &real.posix_spawnp, (any_function)hook_posix_spawnp},
    {"system", &real.system, (any_function)hook_system},
};

/* Before glibc 2.34, dladdr and dlsym are in libdl. */
int is_named_as_libc(const struct link_map *map) {
    const char *soname = object_soname(map);
    return strcmp(soname, "libc.so.6") == 0 || strcmp(soname, "libdl.so.2") == 0;
}

/* An older version of a symbol is taken too, where it is the very same function. */
static void redirect_versions(const symbol_table *table, size_t index, any_function hook) {
    Elf64_Sym newest = table->symbols[index];
    for (size_t i = 0; i < table->count; i++)
        if (table->symbols[i].st_value == newest.st_value &&
            table->symbols[i].st_name == newest.st_name)
            symbol_redirect(table, i, hook);
}

int libc_take_over(const symbol_table *table) {
    for (size_t i = 0; i < table->count; i++) {
        if (!symbol_is_default_version(table, i)) continue;
        const char *symbol = symbol_name(table, i);
        for (size_t h = 0; h < sizeof hooks / sizeof *hooks; h++) {
            if (*symbol != *hooks[h].symbol || strcmp(symbol, hooks[h].symbol) != 0) continue;
            any_function own = symbol_address(table, i);
            if (hooks[h].real) memcpy(hooks[h].real, &own, sizeof own);
            if (hooks[h].hook) redirect_versions(table, i, hooks[h].hook);
        }
    }
    return 1;
}

void libc_after_fork(void (*in_child)(void)) {
    if (real.register_atfork) real.register_atfork(NULL, NULL, in_child, NULL);
}
