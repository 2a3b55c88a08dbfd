/* The events of a lane: see lanes.h. */

#include "lanes.h"

size_t cup_locks;

/* The driver's side */

static void identify(CUstream stream, cup_identity *found) {
    found->has_id = cup_quietly(cuStreamGetId(stream, &found->id)) == CUDA_SUCCESS;
    cup_quietly(cuStreamGetCtx(stream, &found->context));
}

void cup_identify(CUstream stream, cup_identity *found) {
    *found =
        (cup_identity){.thread = stream == CU_STREAM_PER_THREAD ? PyThread_get_thread_ident() : 0};
    CUP_BRIEFLY(identify(stream, found));
}

/* The static functions from here to the next heading need no GIL. */
static unsigned long long id_of(CUcontext context) {
    unsigned long long id = 0;
    cup_quietly(cuCtxGetId(context, &id));
    return id;
}

unsigned long long cup_context_id(CUcontext context) {
    unsigned long long id;
    CUP_BRIEFLY(id = id_of(context));
    return id;
}

/* False if another library has reset the context, which destroyed the events and the stream. */
static bool has_context(const cup_lane *self) {
    return id_of(self->stream.context) == self->context_id;
}

/* Makes the event if it is NULL. */
static bool record(const cup_lane *self, CUevent *event, CUstream stream) {
    CUcontext popped;
    if (!*event && cup_quietly(cuCtxPushCurrent_v2(self->stream.context)) == CUDA_SUCCESS) {
        cup_quietly(cuEventCreate(event, CU_EVENT_DISABLE_TIMING));
        cup_quietly(cuCtxPopCurrent_v2(&popped));
    }
    return *event && cup_quietly(cuEventRecord(*event, stream)) == CUDA_SUCCESS;
}

/* Asking in any other mode would end a capture that is under way. */
static CUresult query(CUevent event) {
    CUstreamCaptureMode before = cup_set_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    CUresult status = cup_quietly(cuEventQuery(event));
    cup_set_capture_mode(before);
    return status;
}

static bool is_captured(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cup_quietly(cuStreamIsCapturing(stream, &status));
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* A thread that has started since the launch could begin a capture meanwhile. Nobody may ask about
 * an event that falls into it until the capture ends, and after that, asking fails. */
static bool record_late(const cup_lane *self, CUevent *event, CUstream stream) {
    if (is_captured(stream) || !record(self, event, stream) || is_captured(stream)) return false;
    CUresult status = query(*event);
    return status != CUDA_ERROR_INVALID_VALUE && status != CUDA_ERROR_CAPTURED_EVENT;
}

/* After a failure of the context the device uses nothing any more. */
static bool is_done(CUevent event) {
    CUresult status = query(event);
    return status != CUDA_ERROR_NOT_READY && status != CUDA_ERROR_NOT_PERMITTED;
}

static void destroy_events(const cup_lane *self, cup_marks spare) {
    for (size_t i = 0; i < spare.count && has_context(self); i++)
        cup_quietly(cuEventDestroy_v2(spare.marks[i].event));
}

/* Marking */

/* Without memory, the event stays until its context ends. */
static bool push(cup_marks *to, cup_mark mark) {
    if (to->count == to->capacity) {
        size_t capacity = to->capacity ? 2 * to->capacity : 4;
        cup_mark *marks = realloc(to->marks, capacity * sizeof mark);
        if (!marks) return false;
        *to = (cup_marks){marks, to->count, capacity};
    }
    to->marks[to->count++] = mark;
    return true;
}

static CUevent pop(cup_marks *from) {
    return from->count ? from->marks[--from->count].event : NULL;
}

/* Another thread may have let go of all uses while this one was recording. */
static bool keep(cup_lane *self, cup_mark mark, bool recorded) {
    if (!recorded || !self->oldest) {
        if (mark.event) push(&self->spare, mark);
        return recorded;
    }
    if (!push(&self->pending, mark)) return false;
    if (mark.serial > self->marked) self->marked = mark.serial;
    if (mark.unlocks) {
        self->locks++;
        cup_locks++;
    }
    return true;
}

/* The last mark is recorded again, so that events do not pile up. The first never is, so that some
 * mark is sure to be done even if the stream never rests. */
bool cup_mark_now(cup_lane *self, CUstream stream, bool unlocks) {
    size_t count = self->pending.count;
    bool moves = count > 1 && !self->pending.marks[count - 1].unlocks;
    cup_mark mark = {pop(moves ? &self->pending : &self->spare), self->latest, unlocks};
    bool recorded;
    CUP_WITHOUT_GIL(recorded = record(self, &mark.event, stream));
    return keep(self, mark, recorded);
}

void cup_mark_late(cup_lane *self) {
    CUstream stream = self->own;
    const cup_handle *known = cup_known(&cup_type_CUstream, (uintptr_t)stream);
    bool alive = self->owner || (known && known->objects[CUP_LANE] == (PyObject *)self);
    if (!alive || !cup_has_unmarked(self)) return;
    cup_mark mark = {pop(&self->spare), self->latest, false};
    bool recorded;
    CUP_WITHOUT_GIL(recorded = has_context(self) && record_late(self, &mark.event, stream));
    keep(self, mark, recorded);
}

/* Asking */

/* Most often all are done. Otherwise this is a binary search, since each question gives up the GIL.
 */
uint64_t cup_find_done(const cup_lane *self) {
    if (cup_context_id(self->stream.context) != self->context_id) return self->latest;
    uint64_t serial = 0;
    size_t low = 0, high = self->pending.count;
    for (size_t at = high - 1; low < high && at < self->pending.count; at = (low + high) / 2) {
        cup_mark mark = self->pending.marks[at];
        bool done;
        CUP_WITHOUT_GIL(done = is_done(mark.event));
        if (done) {
            serial = mark.serial;
            low = at + 1;
        } else {
            high = at;
        }
    }
    return serial;
}

void cup_forget_marks(cup_lane *self, uint64_t serial) {
    size_t left = 0;
    for (size_t i = 0; i < self->pending.count; i++) {
        cup_mark mark = self->pending.marks[i];
        if (mark.serial > serial) {
            self->pending.marks[left++] = mark;
            continue;
        }
        if (mark.unlocks) {
            self->locks--;
            cup_locks--;
        }
        push(&self->spare, mark);
    }
    self->pending.count = left;
}

void cup_destroy_marks(cup_lane *self) {
    cup_forget_marks(self, UINT64_MAX);
    cup_marks spare = self->spare;
    self->spare.count = 0;
    CUP_WITHOUT_GIL(destroy_events(self, spare));
}
