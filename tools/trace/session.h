/* The memory that the launcher shares with every traced process.
 *
 * A traced process never writes to a file: it counts here, and queues its finished calls here for
 * the launcher to write out. So it needs no descriptor, and loses nothing however it ends. */

#ifndef SESSION_H
#define SESSION_H

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

enum {
#define FUNCTION(symbol, ...) ID_##symbol,
#include "trace_functions.inc"
#undef FUNCTION
    FUNCTION_COUNT
};

/* The launcher fills this in, in its copy of the stand-in. */
typedef struct {
    int session; /* for shmat */
    char driver[PATH_MAX];
} trace_setup;
#define SETUP_SYMBOL "cuload_trace_setup"

enum { ARGUMENTS_SIZE = 2048, RESULT_SIZE = 64, REFUSAL_SIZE = 512 };

typedef struct {
    uint64_t start, duration; /* in nanoseconds */
    int32_t process, thread;
    uint16_t function;
    uint16_t arguments, result, refusal; /* the lengths of the texts, which lie end to end */
    char text[ARGUMENTS_SIZE + RESULT_SIZE + REFUSAL_SIZE];
} trace_record;

typedef struct {
    _Atomic uint64_t calls, failed, refused, nanoseconds;
} trace_count;

/* Each thread has a shard of its own while they last. The rest count in the last one. */
typedef struct {
    _Alignas(64) int32_t process, thread;
    int calling; /* one more than the function that the thread is in, or 0 */
    trace_count counts[FUNCTION_COUNT];
} trace_shard;

enum { SHARDS = 128, QUEUE_SIZE = 1 << 20 };

typedef enum { WAIT_NEVER, WAIT_AFTER_FAILURE, WAIT_ALWAYS } trace_wait;

typedef struct {
    /* What the user asked for. */
    char counting, recording, only_failed;
    trace_wait wait; /* when a call returns only once its line has been written */
    char selected[FUNCTION_COUNT];

    _Atomic int closed;
    _Atomic uint64_t dropped, threads;
    pthread_mutex_t launcher; /* held for as long as it lives */

    _Alignas(64) pthread_mutex_t writer;
    _Atomic uint32_t head;              /* bytes queued, modulo 2^32 */
    _Alignas(64) _Atomic uint32_t tail; /* bytes written out */
    _Atomic uint32_t bell;
    _Alignas(64) char queue[QUEUE_SIZE];
    trace_shard shards[SHARDS];
} trace_session;

static inline uint64_t trace_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Both return NULL on failure. The memory goes when its last user does. */
trace_session *session_create(int *id);
trace_session *session_attach(int id);

/* Waits while the queue is full, and with `wait` until the launcher has written the record. */
void session_send(trace_session *session, const trace_record *record, int wait);

/* Passes some records to `write`, then calls `flush`. Returns whether more are queued. */
int session_drain(trace_session *session, void (*write)(const trace_record *), void (*flush)(void));

/* Sleeps for a millisecond, or until a process waits for the launcher. */
void session_nap(trace_session *session);

#endif
