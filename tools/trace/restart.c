/* Runs the program again if its libraries need more thread-local room: see tunables.h. Ample room
 * cannot simply be given to every program, since each thread takes it from its stack. */

#define _GNU_SOURCE
#include "library.h"

#include <fcntl.h>
#include <unistd.h>

#include "tunables.h"

/* glibc ignores a tunable that it does not know. This one starts what a restart has added. */
#define MARK "cuload.restart=1:"

enum { OWN_TLS_SIZE = 1024 }; /* of this library and its C library, with some to spare */

static int is_script(const char *path) {
    char start[2];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return 0;
    int found = read(fd, start, 2) == 2 && memcmp(start, "#!", 2) == 0;
    close(fd);
    return found;
}

/* By the same name as before, unless that was a descriptor which has since been closed. */
static void run_again(char **program_arguments) {
    char **argv = command_arguments(program_arguments);
    if (!argv) return;
    const char *path = command_path();
    if (access(path, X_OK) != 0) path = "/proc/self/exe";
    /* The kernel has put the interpreter in front, and will do so again. */
    if (is_script(path))
        while (*argv && strcmp(*argv, path) != 0)
            argv++;
    uint64_t ticket = gap_expect_program(path);
    if (*argv) execv(path, argv);
    gap_cancel(ticket);
}

void restart_if_too_large(const struct link_map *map, char **argv) {
    static size_t needed = DEFAULT_TLS_ROOM + OWN_TLS_SIZE;
    size_t size = object_tls_size(map);
    needed += size;
    if (!size || needed <= tls_room()) return;
    char *tunables = tunables_with(needed + SPARE_TLS_ROOM, MARK);
    if (tunables && setenv(TUNABLES, tunables, 1) == 0) run_again(argv);
    free(tunables);
}

void restart_forget(void) {
    char *tunables = getenv(TUNABLES), *added = tunables ? strstr(tunables, MARK) : NULL;
    if (!added) return;
    if (added != tunables) added--; /* the colon before it */
    *added = '\0';
}
