/* Carries finished calls from every process to the launcher, which merges the lanes in order. */

#define _GNU_SOURCE
#include "session.h"

#include <errno.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <linux/futex.h>
#include <unistd.h>

enum { HEADER_SIZE = offsetof(trace_record, text), BATCH_SIZE = LANE_SIZE / 4 };

static void sleep_on(_Atomic uint32_t *word, uint32_t value, long nanoseconds) {
    struct timespec limit = {.tv_nsec = nanoseconds};
    syscall(SYS_futex, word, FUTEX_WAIT, value, &limit);
}

static void wake(_Atomic uint32_t *word) {
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

static uint32_t size_of(const trace_record *record) {
    return HEADER_SIZE + record->arguments + record->result + record->refusal;
}

static char *ring_of(const trace_lane *lane) {
    return session->queued[lane - session->lanes];
}

static size_t before_wrap(uint32_t position, size_t size) {
    size_t room = LANE_SIZE - position % LANE_SIZE;
    return size < room ? size : room;
}

static void copy_in(trace_lane *lane, uint32_t position, const void *from, size_t size) {
    size_t first = before_wrap(position, size);
    memcpy(ring_of(lane) + position % LANE_SIZE, from, first);
    memcpy(ring_of(lane), (const char *)from + first, size - first);
}

static void copy_out(const trace_lane *lane, uint32_t position, void *to, size_t size) {
    size_t first = before_wrap(position, size);
    memcpy(to, ring_of(lane) + position % LANE_SIZE, first);
    memcpy((char *)to + first, ring_of(lane), size - first);
}

/* The launcher holds its mutex for as long as it lives. */
static int launcher_is_listening(void) {
    if (session->closed) return 0;
    int error = pthread_mutex_trylock(&session->launcher);
    if (error != EBUSY) session->closed = 1;
    if (error == EOWNERDEAD) pthread_mutex_unlock(&session->launcher);
    return !session->closed;
}

static void wait_until_written(trace_lane *lane, uint32_t position) {
    for (;;) {
        uint32_t tail = lane->tail;
        int is_written = (int32_t)(tail - position) >= 0; /* Positions wrap around. */
        if (is_written || !launcher_is_listening()) return;
        session->bell = 1;
        wake(&session->bell);
        sleep_on(&lane->tail, tail, 100L * MILLISECOND);
    }
}

/* Never waits for one lane: its holder may be stopped, or be the thread that a signal handler has
 * interrupted to make this call. */
static trace_lane *take_lane(void) {
    for (;; sched_yield()) {
        for (trace_lane *lane = session->lanes; lane < session->lanes + LANES; lane++) {
            /* A writer that was killed had not yet moved the head: nothing needs repair. */
            int error = pthread_mutex_trylock(&lane->writer);
            if (error == EOWNERDEAD) error = pthread_mutex_consistent(&lane->writer);
            if (!error) return lane;
        }
    }
}

void queue_send(trace_record *record, int is_failure) {
    int wait = session->wait == WAIT_ALWAYS || (session->wait == WAIT_AFTER_FAILURE && is_failure);
    uint32_t size = size_of(record);
    while (!session->closed) {
        trace_lane *lane = take_lane();
        uint32_t head = lane->head;
        int fits = head + size - lane->tail <= LANE_SIZE;
        if (fits) {
            record->order = session->records++;
            copy_in(lane, head, record, size);
            atomic_store_explicit(&lane->head, head + size, memory_order_release);
        }
        pthread_mutex_unlock(&lane->writer);
        if (fits) {
            if (wait) wait_until_written(lane, head + size);
            return;
        }
        wait_until_written(lane, head + size - LANE_SIZE); /* which makes room */
    }
}

/* The launcher's place in a lane. */
typedef struct {
    trace_lane *lane;
    uint32_t next, head;
    uint64_t order; /* of the record at `next`, or UINT64_MAX for none */
} cursor;

static void move_to(cursor *c, uint32_t position) {
    c->next = position;
    c->order = UINT64_MAX;
    if (position != c->head) copy_out(c->lane, position, &c->order, sizeof c->order);
}

/* Gives up the rest of a lane that the program has overwritten through a stray pointer. */
static void abandon(cursor *c) {
    session->dropped++;
    move_to(c, c->head);
}

static uint32_t pass_on(cursor *c, void (*write)(const trace_record *)) {
    trace_record record;
    copy_out(c->lane, c->next, &record, HEADER_SIZE);
    uint32_t size = size_of(&record);
    if (size > sizeof record || size > c->head - c->next || record.function >= FUNCTION_COUNT) {
        abandon(c);
        return 0;
    }
    copy_out(c->lane, c->next + HEADER_SIZE, record.text, size - HEADER_SIZE);
    write(&record);
    move_to(c, c->next + size);
    return size;
}

int queue_drain(void (*write)(const trace_record *), void (*flush)(void)) {
    /* Read before the heads: whatever was queued ahead of a record below it is then in sight. */
    uint64_t limit = session->records;
    cursor cursors[LANES], *end = cursors;
    for (trace_lane *lane = session->lanes; lane < session->lanes + LANES; lane++) {
        *end = (cursor){.lane = lane, .head = lane->head};
        move_to(end, lane->tail);
        if (end->next == end->head) continue;
        if (end->order >= session->records) abandon(end);
        end++;
    }
    if (end == cursors) return 0;

    for (uint32_t written = 0; written < BATCH_SIZE;) {
        cursor *earliest = cursors;
        for (cursor *c = cursors + 1; c < end; c++)
            if (c->order < earliest->order) earliest = c;
        if (earliest->order >= limit) break;
        written += pass_on(earliest, write);
    }
    flush();

    int more = 0;
    for (cursor *c = cursors; c < end; c++) {
        c->lane->tail = c->next;
        wake(&c->lane->tail);
        if (c->next != c->head) more = 1;
    }
    return more;
}

void queue_nap(void) {
    sleep_on(&session->bell, 0, MILLISECOND);
    session->bell = 0;
}
