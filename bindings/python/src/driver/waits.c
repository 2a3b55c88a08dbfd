/* Calls that wait for the device. What a stream used is let go at once, and a buffer is unlocked as
 * soon as a wait implies that its copy is done: the stream that was waited for may itself have
 * waited for others. Asking all lanes each time would be quadratic, so such dependencies are noted.
 */

#include "../../../../src/runtime/release.h"
#include "lanes.h"

/* One CUP_AWAITED for all streams that were not made here. The legacy stream is among those, and
 * any stream may wait for that one. */
static uint64_t awaited_by_others;

void cup_note_dependency(CUstream stream) {
    if (!cup_locks) return;
    cup_handle *known = cup_known(&cup_type_CUstream, (uintptr_t)stream);
    *(known ? &known->numbers[CUP_AWAITED] : &awaited_by_others) = cup_serial;
}

PyObject *cup_wait_on_stream(cup_call *call) {
    PyObject *result = cup_run(call);
    cup_note_dependency(cup_stream_of(call));
    return result;
}

PyObject *cup_record_event(cup_call *call) {
    cup_handle *event = cup_subject(call);
    if (event) event->numbers[CUP_RECORDED_ON] = (uintptr_t)cup_stream_of(call);
    return cup_run(call);
}

static void poll_if_implied(cup_lane *self, void *serial) {
    if (self->locks && self->pending.marks[0].serial <= *(uint64_t *)serial) cup_poll_lane(self);
}

/* Polls the lanes that have a locked buffer up to this use. A finalizer may destroy what was waited
 * for, so that is no longer claimed. */
static PyObject *finish_wait(cup_call *call, uint64_t serial) {
    cup_drop_claims(&call->scope);
    if (!cup_locks) awaited_by_others = 0;
    bool more = call->status == CUDA_SUCCESS && serial && cup_locks;
    return more && cup_each_lane(poll_if_implied, &serial) < 0 ? NULL : cup_finish(call);
}

PyObject *cup_finish_any_wait(cup_call *call) {
    return finish_wait(call, UINT64_MAX);
}

/* The last use in any lane that this stream can have waited for. Before CUDA 12, the lanes of a
 * stream that was not made here cannot even be told from the others. */
static uint64_t awaited_by(CUstream stream) {
    const cup_handle *known = cup_known(&cup_type_CUstream, (uintptr_t)stream);
    enum { FIRST_WITH_STREAM_IDS = CUL_RELEASE(12, 0) };
    if (stream == CU_STREAM_LEGACY || (!known && cuload_driver_version() < FIRST_WITH_STREAM_IDS))
        return UINT64_MAX;
    uint64_t own = known ? known->numbers[CUP_AWAITED] : 0;
    return own > awaited_by_others ? own : awaited_by_others;
}

/* Has the scope hold the stream's lane, or sets `*lane` to NULL. It drops the call's claims, as
 * finish_wait does. */
static int hold_lane(cup_call *call, CUstream stream, cup_lane **lane) {
    *lane = cup_find_lane(stream);
    if (*lane && !cup_hold(&call->scope, Py_NewRef((PyObject *)*lane))) return -1;
    cup_drop_claims(&call->scope);
    return 0;
}

PyObject *cup_await_stream(cup_call *call) {
    uint64_t serial = cup_serial;
    if (cup_invoke(call) < 0) return NULL;
    if (call->status != CUDA_SUCCESS) return cup_finish(call);
    CUstream stream = cup_stream_of(call);
    uint64_t implied = awaited_by(stream);
    cup_lane *lane;
    if (hold_lane(call, stream, &lane) < 0) return NULL;
    if (lane) cup_let_go_up_to(lane, serial);
    return finish_wait(call, implied);
}

/* Nothing is known of an event that another library or a graph records. */
PyObject *cup_await_event(cup_call *call) {
    if (cup_invoke(call) < 0) return NULL;
    if (call->status != CUDA_SUCCESS) return cup_finish(call);
    const cup_handle *event = cup_subject(call);
    if (!event || !event->known || event->loans) return cup_finish_any_wait(call);
    CUstream stream = cup_pointer(event->numbers[CUP_RECORDED_ON]);
    if (!stream) return cup_finish(call);
    if (!cup_known(&cup_type_CUstream, (uintptr_t)stream)) return cup_finish_any_wait(call);
    uint64_t implied = awaited_by(stream);
    cup_lane *lane;
    if (hold_lane(call, stream, &lane) < 0) return NULL;
    if (lane && lane->locks) cup_poll_lane(lane);
    return finish_wait(call, implied);
}

typedef struct {
    uint64_t serial;
    CUcontext context;
} finished;

static void let_go_in_context(cup_lane *self, void *argument) {
    const finished *done = argument;
    if (self->stream.context == done->context) cup_let_go_up_to(self, done->serial);
}

PyObject *cup_await_context(cup_call *call) {
    enum { CONTEXT };
    bool names_context = call->function->count > 0;
    finished done = {cup_serial, names_context ? call->cells[CONTEXT].pointer : NULL};
    if (!done.context) done.context = cup_current_context();
    if (cup_invoke(call) < 0) return NULL;
    cup_drop_claims(&call->scope);
    if (call->status == CUDA_SUCCESS && cup_each_lane(let_go_in_context, &done) < 0) return NULL;
    return cup_finish_any_wait(call);
}
