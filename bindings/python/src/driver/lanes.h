/* A lane holds what one stream is still using. Each use has a serial number, and a mark is an event
 * behind all of the lane's uses up to some number. A use is let go when the program waits for the
 * stream, or else when the janitor finds its mark done.
 *
 * An event costs a sixth of a launch. So one "late" mark serves all the calls of a few
 * milliseconds if both of these hold; otherwise each call makes its own.
 * - The stream is sure to last: it was made here, or the lane keeps it alive.
 * - The program has only its main thread, which then marks between two of its own steps. The driver
 *   can crash if one thread touches a stream while another begins or ends a capture of it.
 *
 * lanes.c has the uses, marks.c the events, and waits.c the calls that wait. */

#ifndef CUP_LANES_H
#define CUP_LANES_H

#include "driver.h"

typedef struct {
    CUevent event;
    uint64_t serial;
    bool unlocks; /* it is right behind the use of a locked buffer, and has to stay there */
} cup_mark;

typedef struct {
    cup_mark *marks;
    size_t count, capacity;
} cup_marks;

/* A stream's address can be given to a new one while its work is still running; its ID cannot. */
typedef struct {
    unsigned long long id;
    CUcontext context;
    unsigned long thread; /* for the per-thread stream */
    bool has_id;          /* not before CUDA 12 */
} cup_identity;

typedef struct cup_lane {
    PyObject ob_base;
    cup_identity stream;
    CUstream own;    /* while it is sure to last, or else NULL */
    PyObject *owner; /* another library's object that keeps the stream alive, or NULL */
    uint64_t key, lasting_context;
    unsigned long long context_id;
    struct cup_held *oldest, *newest;
    cup_map by_object;       /* the latest use of each */
    uint64_t latest, marked; /* the serial numbers of its last use and its last mark */
    cup_marks pending, spare;
    size_t locks; /* the pending marks that unlock */
    int holding;  /* threads that are adding uses */
    bool polled, idle, dropped;
    struct cup_lane *next_gone;
} cup_lane;

static inline bool cup_has_unmarked(const cup_lane *self) {
    return self->oldest && self->marked != self->latest;
}

/* lanes.c */

/* That of the last use in any lane. */
extern uint64_t cup_serial;

/* Borrowed. NULL without an exception if the stream has none. */
cup_lane *cup_find_lane(CUstream stream);
int cup_each_lane(void (*visit)(cup_lane *, void *), void *argument);
void cup_let_go_up_to(cup_lane *self, uint64_t serial);
void cup_poll_lane(cup_lane *self);

/* marks.c. All of these let other threads run, except for cup_forget_marks. */

void cup_identify(CUstream stream, cup_identity *found);
unsigned long long cup_context_id(CUcontext context);
/* Marks all uses so far, on a stream that this thread has just given work. False if that fails. */
bool cup_mark_now(cup_lane *self, CUstream stream, bool unlocks);
/* Marks those that have no mark, if the stream is the lane's `own` and is not being captured. */
void cup_mark_late(cup_lane *self);
/* The serial number of the last mark that is done, or 0. */
uint64_t cup_find_done(const cup_lane *self);
void cup_forget_marks(cup_lane *self, uint64_t serial);
void cup_destroy_marks(cup_lane *self);

#endif
