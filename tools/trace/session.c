#define _GNU_SOURCE
#include "session.h"

#include <errno.h>
#include <linux/futex.h>
#include <stddef.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HEADER_SIZE = offsetof(trace_record, text), BATCH_SIZE = QUEUE_SIZE / 8 };

static void sleep_on(_Atomic uint32_t *word, uint32_t value, long milliseconds) {
    struct timespec limit = {0, milliseconds * 1000000};
    syscall(SYS_futex, word, FUTEX_WAIT, value, &limit);
}

static void wake(_Atomic uint32_t *word) {
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

/* In another IPC namespace, the id may be that of the program's own memory. */
trace_session *session_attach(int id) {
    struct shmid_ds about;
    if (shmctl(id, IPC_STAT, &about) != 0 || about.shm_segsz != sizeof(trace_session)) return NULL;
    void *memory = shmat(id, NULL, 0);
    return (intptr_t)memory == -1 ? NULL : memory;
}

/* System V memory needs neither a descriptor nor a name, and Linux lets processes attach to it
 * after it has been marked for removal. */
trace_session *session_create(int *id) {
    *id = shmget(IPC_PRIVATE, sizeof(trace_session), 0600);
    if (*id < 0) return NULL;
    trace_session *session = session_attach(*id);
    shmctl(*id, IPC_RMID, NULL);
    if (!session) return NULL;

    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&session->writer, &kind);
    pthread_mutex_init(&session->launcher, &kind);
    pthread_mutex_lock(&session->launcher);
    return session;
}

static uint32_t size_of(const trace_record *record) {
    return HEADER_SIZE + record->arguments + record->result + record->refusal;
}

static size_t before_wrap(uint32_t position, size_t size) {
    size_t room = QUEUE_SIZE - position % QUEUE_SIZE;
    return size < room ? size : room;
}

static void copy_in(trace_session *session, uint32_t position, const void *from, size_t size) {
    size_t first = before_wrap(position, size);
    memcpy(session->queue + position % QUEUE_SIZE, from, first);
    memcpy(session->queue, (const char *)from + first, size - first);
}

static void copy_out(const trace_session *session, uint32_t position, void *to, size_t size) {
    size_t first = before_wrap(position, size);
    memcpy(to, session->queue + position % QUEUE_SIZE, first);
    memcpy((char *)to + first, session->queue, size - first);
}

static int launcher_is_listening(trace_session *session) {
    int error = session->closed ? EBUSY : pthread_mutex_trylock(&session->launcher);
    if (error != EBUSY) session->closed = 1;
    if (error == EOWNERDEAD) pthread_mutex_unlock(&session->launcher);
    return !session->closed;
}

static void wait_until_written(trace_session *session, uint32_t position) {
    for (;;) {
        uint32_t tail = session->tail;
        if ((int32_t)(tail - position) >= 0 || !launcher_is_listening(session)) return;
        session->bell = 1;
        wake(&session->bell);
        sleep_on(&session->tail, tail, 100);
    }
}

void session_send(trace_session *session, const trace_record *record, int wait) {
    uint32_t size = size_of(record);
    while (!session->closed) {
        /* A writer that was killed had not yet moved the head, so there is nothing to repair. */
        int error = pthread_mutex_lock(&session->writer);
        if (error == EOWNERDEAD) error = pthread_mutex_consistent(&session->writer);
        if (error) { /* a signal handler has interrupted this very function */
            session->dropped++;
            return;
        }
        uint32_t head = session->head;
        int fits = head + size - session->tail <= QUEUE_SIZE;
        if (fits) {
            copy_in(session, head, record, size);
            atomic_store_explicit(&session->head, head + size, memory_order_release);
        }
        pthread_mutex_unlock(&session->writer);
        if (!fits || wait) wait_until_written(session, head + size - (fits ? 0 : QUEUE_SIZE));
        if (fits) return;
    }
}

int session_drain(trace_session *session, void (*write)(const trace_record *),
                  void (*flush)(void)) {
    trace_record record;
    uint32_t first = session->tail, head = session->head, next = first;
    if (next == head) return 0;
    while (next != head && next - first < BATCH_SIZE) {
        copy_out(session, next, &record, HEADER_SIZE);
        uint32_t size = size_of(&record);
        if (size > sizeof record || size > head - next || record.function >= FUNCTION_COUNT) {
            session->dropped++; /* the program has a stray pointer */
            next = head;
            break;
        }
        copy_out(session, next + HEADER_SIZE, record.text, size - HEADER_SIZE);
        write(&record);
        next += size;
    }
    flush();
    session->tail = next;
    wake(&session->tail);
    return next != head;
}

void session_nap(trace_session *session) {
    sleep_on(&session->bell, 0, 1);
    session->bell = 0;
}
