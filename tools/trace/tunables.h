/* Under LD_AUDIT, glibc sizes each thread's static storage before it has seen the program's
 * libraries. They must then fit in the spare room that GLIBC_TUNABLES sets, or the program does not
 * start. jemalloc and ThreadSanitizer do not fit in the default. */

#ifndef TUNABLES_H
#define TUNABLES_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TUNABLES "GLIBC_TUNABLES"
#define TLS_ROOM "glibc.rtld.optional_static_tls="

/* glibc's own, and what the tracer adds so that most programs need no restart. */
enum { DEFAULT_TLS_ROOM = 512, SPARE_TLS_ROOM = 2048 };

static inline size_t tls_room(void) {
    size_t room = DEFAULT_TLS_ROOM;
    for (const char *at = getenv(TUNABLES); at && (at = strstr(at, TLS_ROOM)) != NULL; at++)
        room = strtoul(at + strlen(TLS_ROOM), NULL, 0);
    return room;
}

/* The present tunables, then `mark`, then the room. NULL if memory runs out. */
static inline char *tunables_with(size_t room, const char *mark) {
    const char *present = getenv(TUNABLES);
    if (!present) present = "";
    char *all;
    int length = asprintf(&all, "%s%s%s" TLS_ROOM "%zu", present, *present ? ":" : "", mark, room);
    return length < 0 ? NULL : all;
}

#endif
