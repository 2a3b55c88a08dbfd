/* The memory that the launcher shares with every traced process.
 *
 * A traced process never writes to a file: it counts here, and queues its finished calls here for
 * the launcher to write out. So it needs no descriptor, and loses nothing however it ends. Any
 * process may be stopped or killed at any point, so none ever waits for another but the launcher.
 */

#ifndef SESSION_H
#define SESSION_H

#include "functions.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

/* Names the session. A tracer that runs under another has a higher digit. */
#define SESSION_VARIABLE "CULOAD_TRACE_0"

enum { ARGUMENTS_SIZE = 2048, RESULT_SIZE = 64, REFUSAL_SIZE = 512 };

typedef enum {
    RECORD_CALL,
    RECORD_INJECTED, /* a call that --inject made fail */
    RECORD_MISS,     /* the first look-up of a function that the driver lacks; it has no texts */
} trace_record_kind;

typedef struct {
    uint64_t order;           /* among all records */
    uint64_t start, duration; /* in nanoseconds */
    int32_t process, thread;
    uint16_t function, kind;
    uint16_t arguments, result, refusal; /* the lengths of the texts, which lie end to end */
    char text[ARGUMENTS_SIZE + RESULT_SIZE + REFUSAL_SIZE];
} trace_record;

enum { CACHE_LINE = 64 };
enum { LANES = 32, LANE_SIZE = 1 << 19 };

/* A ring of records. A writer that finds one lane taken uses the next. */
typedef struct {
    _Alignas(CACHE_LINE) pthread_mutex_t writer;
    _Atomic uint32_t head;                      /* bytes queued, modulo 2^32 */
    _Alignas(CACHE_LINE) _Atomic uint32_t tail; /* bytes written out */
} trace_lane;

typedef struct {
    _Atomic uint64_t calls, failed, refused, nanoseconds;
} trace_count;

enum { SHARDS = 128 };
enum { CALLING_NOTHING, CALLING_FIRST_ID };

/* Each thread has a shard of its own while they last. The rest count in the last one. */
typedef struct {
    _Alignas(CACHE_LINE) int32_t process, thread;
    int calling; /* CALLING_NOTHING, or CALLING_FIRST_ID plus the function that the thread is in */
    trace_count counts[FUNCTION_COUNT];
} trace_shard;

enum { MOST_INJECTIONS = 32 };

/* Calls number `first`, `first + step` and so on up to `last` fail with `error`. */
typedef struct {
    char selected[FUNCTION_COUNT];
    int error;
    uint64_t first, last, step;
    _Atomic int used;
} trace_injection;

enum { MOST_GAPS = 1024 };

typedef enum {
    GAP_PROGRAM,  /* it was started, and has not joined the session */
    GAP_LIBRARY,  /* its symbols could not be redirected */
    GAP_FUNCTION, /* cuGetProcAddress gave it out, and the spec lacks it */
} trace_gap_kind;

/* A reason why calls may be missing from the trace. */
typedef struct {
    trace_gap_kind kind;
    char name[NAME_MAX + 1];
} trace_gap;

typedef enum { WAIT_NEVER, WAIT_AFTER_FAILURE, WAIT_ALWAYS } trace_wait;

typedef struct {
    uint64_t created;

    /* What the user asked for. */
    char counting, recording, only_failed;
    trace_wait wait; /* when a call returns only once its line has been written */
    char selected[FUNCTION_COUNT];
    int pretended; /* a driver version, or 0 */
    int injection_count;
    trace_injection injections[MOST_INJECTIONS];

    _Atomic int closed;
    _Atomic int found_driver;
    _Atomic int newer_driver; /* the version of one that is newer than the spec */
    _Atomic int older_driver; /* the version of one that is older than `pretended` */
    _Atomic uint64_t dropped, threads;
    pthread_mutex_t launcher; /* held for as long as it lives */

    /* Look-ups of functions that the driver lacks, numbered from 1. */
    _Atomic uint64_t misses;
    _Atomic uint64_t last_miss[FUNCTION_COUNT]; /* or 0 */

    _Atomic int gaps_overflowed;
    _Atomic uint64_t gaps_opened;
    _Atomic uint64_t gap_tickets[MOST_GAPS];
    trace_gap gaps[MOST_GAPS];

    _Alignas(CACHE_LINE) _Atomic uint64_t records;
    _Alignas(CACHE_LINE) _Atomic uint32_t bell;
    trace_lane lanes[LANES];
    char queued[LANES][LANE_SIZE];
    trace_shard shards[SHARDS];
} trace_session;

/* NULL in a process that could not join. */
extern trace_session *session;

/* In nanoseconds. */
enum { MICROSECOND = 1000, MILLISECOND = 1000 * MICROSECOND, SECOND = 1000 * MILLISECOND };

static inline uint64_t trace_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

/* session.c */

/* Returns the text by which others join, or NULL on failure. The memory goes with its last user. */
const char *session_create(void);
void session_join(const char *address);

/* Whether any process but this one still has the session. */
int session_has_others(void);

/* queue.c */

/* Waits while the queue is full, and as session->wait says until the record has been written. */
void queue_send(trace_record *record, int is_failure);

/* Passes some records to `write`, then calls `flush`. Returns whether more are queued. */
int queue_drain(void (*write)(const trace_record *), void (*flush)(void));

/* Sleeps for a millisecond, or until a process waits for the launcher. */
void queue_nap(void);

/* gaps.c */

/* A program is a gap from just before its exec until it joins. So one that cannot join is noticed,
 * whatever the cause. The ticket cancels the gap if the exec fails. */
uint64_t gap_expect_program(const char *path);
void gap_cancel(uint64_t ticket);

/* Returns whether the program was expected. */
int gap_program_joined(const char *path);

void gap_note(trace_gap_kind kind, const char *name);

/* NULL unless there is a gap at `index`, and none like it before. */
const trace_gap *gap_at(int index);

#endif
