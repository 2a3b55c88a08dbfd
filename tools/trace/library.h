/* The parts of the library that the dynamic linker loads into every process, by LD_AUDIT.
 *
 * It lives in a namespace of its own, with its own C library. So the program sees none of its
 * symbols, and nothing here touches the program's errno, heap or locale. */

#ifndef LIBRARY_H
#define LIBRARY_H

#include "session.h"

#include <link.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef void (*any_function)(void);

/* glibc has gettid only since 2.30. */
static inline pid_t thread_id(void) {
    return (pid_t)syscall(SYS_gettid);
}

/* object.c: the ELF objects that the linker has mapped, and has not yet bound anything to. */

typedef struct {
    const struct link_map *map;
    Elf64_Sym *symbols;
    size_t count;
    const char *names;
    const Elf64_Versym *versions; /* or NULL */
} symbol_table;

/* The empty string for none. */
const char *object_soname(const struct link_map *map);
size_t object_tls_size(const struct link_map *map);
void object_each_import(const struct link_map *map, void (*visit)(const char *symbol));

/* Whether it needs a library whose name `is_wanted`. */
int object_links_to(const struct link_map *map, int (*is_wanted)(const char *));

/* Makes the table writable while `edit` runs. Returns what that does, or 0 on failure. */
int object_edit(const struct link_map *map, int (*edit)(const symbol_table *));

/* The empty string unless the symbol is a function that the object defines. */
const char *symbol_name(const symbol_table *table, size_t index);
any_function symbol_address(const symbol_table *table, size_t index);
int symbol_is_default_version(const symbol_table *table, size_t index);

/* The address of the function of that name, or NULL. */
any_function symbol_find(const symbol_table *table, const char *name);

/* From now on the linker finds `address` under that name, or with NULL nothing. */
void symbol_redirect(const symbol_table *table, size_t index, any_function address);

/* drivers.c */

/* How many a process may have open at once, such as a stub and the real one. */
enum { DRIVERS = 4 };

typedef struct {
    symbol_table table;
    int is_open;
    _Atomic int met;
    any_function own[FUNCTION_COUNT];
} trace_driver;

extern trace_driver drivers[DRIVERS];

int is_libcuda(const char *name);
int is_named_as_driver(const struct link_map *map);
int driver_take_over(const symbol_table *table);
void driver_closed(const struct link_map *map);

/* Asks for the real version, before the first call. */
void driver_meet(trace_driver *driver);

/* The wrapper for an address that a driver gave out, or NULL if there is none. */
any_function wrapper_for(any_function address);

/* The driver's function behind a wrapper, with its id. NULL for any other address. */
any_function wrapped_by(any_function address, int *id);

/* calls.c */

extern const any_function wrappers[FUNCTION_COUNT][DRIVERS];

void calls_start(void);

/* Whether this thread is in a call to a driver. */
int calls_in_driver(void);

/* misses.c */

/* The program has looked up a function that the driver lacks. */
void miss_note(int id);

/* Sees a call of dlsym before it is made. */
void miss_check_dlsym(void *(*real_dlsym)(void *, const char *), void *handle, const char *symbol);

/* Sees what an object imports from the driver. Each import counts as a look-up. */
void miss_check_imports(const struct link_map *map);

/* pretend.c */

int pretend_hides_symbol(const char *symbol);

/* The version that the program is told. */
int pretend_version(int real);

/* Changes a question for cuGetProcAddress into one that gets the older driver's answer. Returns 0
 * if that driver would refuse it. */
int pretend_request(const char **name, int *version);

/* inject.c */

/* Counts a call. Returns the code that it must fail with, or 0. */
int inject_error(int id);
void inject_restart_count(void);

/* libc.c: the program's C library, not ours. */

int is_named_as_libc(const struct link_map *map);
int libc_take_over(const symbol_table *table);
void libc_after_fork(void (*in_child)(void));

/* command.c: what execve was given to start this process. */

const char *command_path(void);

/* Takes the arguments that the program will get. Returns NULL on failure. Nothing frees the list,
 * which serves only to run the command again. */
char **command_arguments(char **program_arguments);

/* restart.c */

/* Takes note of a library that the program starts with. If it does not fit in the room for
 * thread-local variables, the program is run again with more, before any of its code has. */
void restart_if_too_large(const struct link_map *map, char **argv);

/* Takes that room out of the environment, so that the program's children do not inherit it. */
void restart_forget(void);

#endif
