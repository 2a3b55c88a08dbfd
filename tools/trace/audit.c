/* What the dynamic linker calls: see rtld-audit(7).
 *
 * The linker finds and maps a driver exactly as it would untraced, and reports it here before it
 * binds anything to it. Pointing the driver's own symbol table at wrappers then catches every way
 * in at once: a link, with or without a PLT, and dlsym. */

#define _GNU_SOURCE
#include "library.h"

#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

/* As <link.h> has them with glibc. Another C library never calls us, but must compile this. */
enum { MAIN_NAMESPACE = 0, LINKER_IS_DONE = 0 };

static char **arguments;
static enum { LOADING_AUDITORS, LOADING_PROGRAM, RUNNING } phase;

/* execvp gives a script that has no #! line to the shell. */
static void report_arrival(int argc, char **argv) {
    const char *path = command_path();
    if (!gap_program_joined(path) && argc > 1 && strcmp(path, "/bin/sh") == 0)
        gap_program_joined(argv[1]);
}

__attribute__((constructor)) static void start(int argc, char **argv) {
    const char *address = getenv(SESSION_VARIABLE);
    arguments = argv;
    if (address) session_join(address);
    if (!session) return;
    report_arrival(argc, argv);
    calls_start();
}

/* Even without a session the library stays, since the program may need the restart. */
EXPORT unsigned la_version(unsigned version) {
    return version;
}

EXPORT void la_activity(uintptr_t *cookie, unsigned flag) {
    (void)cookie;
    if (phase != LOADING_PROGRAM || flag != LINKER_IS_DONE) return;
    phase = RUNNING;
    restart_forget();
}

EXPORT unsigned la_objopen(struct link_map *map, long namespace, uintptr_t *cookie) {
    *cookie = (uintptr_t)map;
    if (phase != RUNNING && namespace == MAIN_NAMESPACE) {
        phase = LOADING_PROGRAM;
        restart_if_too_large(map, arguments);
    }
    if (!session) return 0;

    int failed = 0;
    if (is_named_as_driver(map))
        failed = !object_edit(map, driver_take_over);
    else if (namespace == MAIN_NAMESPACE && is_named_as_libc(map))
        failed = !object_edit(map, libc_take_over);
    else
        miss_check_imports(map);
    if (failed) gap_note(GAP_LIBRARY, map->l_name);
    return 0;
}

EXPORT unsigned la_objclose(uintptr_t *cookie) {
    driver_closed((const struct link_map *)*cookie);
    return 0;
}
