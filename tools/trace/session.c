#define _GNU_SOURCE
#include "session.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>

trace_session *session;
static int segment;

static trace_session *attach(void) {
    struct shmid_ds about;
    if (shmctl(segment, IPC_STAT, &about) != 0 || about.shm_segsz != sizeof *session) return NULL;
    void *memory = shmat(segment, NULL, 0);
    return (intptr_t)memory == -1 ? NULL : memory;
}

/* System V memory needs neither a descriptor nor a name, and Linux lets processes attach to it
 * after it has been marked for removal. */
const char *session_create(void) {
    static char address[40];
    segment = shmget(IPC_PRIVATE, sizeof *session, 0600);
    if (segment < 0) return NULL;
    session = attach();
    shmctl(segment, IPC_RMID, NULL);
    if (!session) return NULL;

    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    for (int i = 0; i < LANES; i++)
        pthread_mutex_init(&session->lanes[i].writer, &kind);
    pthread_mutex_init(&session->launcher, &kind);
    pthread_mutex_lock(&session->launcher);

    session->created = trace_now();
    snprintf(address, sizeof address, "%d %" PRIu64, segment, session->created);
    return address;
}

/* Later on, or in another IPC namespace, the same number may be that of other memory. */
void session_join(const char *address) {
    char *created;
    segment = (int)strtol(address, &created, 10);
    trace_session *found = attach();
    if (found && found->created == strtoull(created, NULL, 10) && !found->closed)
        session = found;
    else if (found)
        shmdt(found);
}

int session_has_others(void) {
    struct shmid_ds about;
    return shmctl(segment, IPC_STAT, &about) == 0 && about.shm_nattch > 1;
}
