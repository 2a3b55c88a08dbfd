/* A lane holds what one stream is still using, in two batches with an event each. New objects join
 * the open batch and move its event along, while the closed batch waits for its own. A batch is let
 * go when the program waits for the stream, or else when the janitor finds its event done.
 *
 * The janitor only ever asks about events: the stream may be gone, or be in a capture by then. */

#include "driver.h"

typedef struct {
    PyObject **objects;
    size_t count, capacity;
} pile;

typedef struct {
    CUevent event;
    pile held;
    uint64_t first, last; /* the serial numbers of its objects */
    int recording;        /* threads that have added an object, but not yet moved the event */
} batch;

/* A stream's address can be given to a new one while its work is still running; its ID cannot. */
typedef struct {
    unsigned long long id;
    CUcontext context;
    unsigned long thread; /* for the per-thread stream */
    bool has_id;          /* not before CUDA 12 */
} identity;

typedef struct lane {
    PyObject ob_base;
    identity stream;
    uint64_t key, lasting_context;
    unsigned long long context_id;
    batch batches[2];
    int open;
    bool locks_buffer, polled, idle, dropped;
    struct lane *next_gone;
} lane;

static PyTypeObject *lane_class;

static struct {
    cup_map lanes; /* owned */
    uint64_t serial;
    size_t held;  /* objects in all lanes */
    int polling;  /* threads that are using the events of a lane */
    int freezing; /* threads that may be ending a context, and with it those events */
} all;

static _Thread_local int frozen_here;

static pile take(batch *from) {
    pile taken = from->held;
    from->held = (pile){0};
    all.held -= taken.count;
    return taken;
}

/* A finalizer can take any time, during which the program may learn that the stream is done. */
static void let_go(const pile taken[2]) {
    for (const pile *each = taken; each < taken + 2; each++)
        for (size_t i = 0; i < each->count && !cup_inside_callback; i++)
            if (Py_TYPE(each->objects[i]) == cup_loan_class)
                cup_unlock_buffers((cup_loan *)each->objects[i]);
    for (const pile *each = taken; each < taken + 2; each++) {
        for (size_t i = 0; i < each->count; i++)
            cup_let_go(each->objects[i]);
        PyMem_Free((void *)each->objects);
    }
}

static bool is_empty(const lane *self) {
    return !self->batches[0].held.count && !self->batches[1].held.count;
}

/* A list of the lanes, since the map changes whenever Python code runs. */
static PyObject *list_lanes(void) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < all.lanes.capacity; i++)
        if (all.lanes.entries[i].value && PyList_Append(list, all.lanes.entries[i].value) < 0)
            Py_CLEAR(list);
    return list;
}

static int for_each_lane(void (*visit)(lane *, void *), void *argument) {
    PyObject *list = list_lanes();
    for (Py_ssize_t i = 0; list && i < PyList_Size(list); i++)
        visit((lane *)PyList_GetItem(list, i), argument);
    Py_XDECREF(list);
    return list ? 0 : -1;
}

/* The driver's side. None of these needs the GIL. */

static void identify(CUstream stream, identity *found) {
    *found = (identity){.thread = stream == CU_STREAM_PER_THREAD ? PyThread_get_thread_ident() : 0};
    found->has_id = cup_quietly(cuStreamGetId(stream, &found->id)) == CUDA_SUCCESS;
    cup_quietly(cuStreamGetCtx(stream, &found->context));
}

static unsigned long long id_of(CUcontext context) {
    unsigned long long id = 0;
    cup_quietly(cuCtxGetId(context, &id));
    return id;
}

/* False if another library has reset the context, which destroyed the events. */
static bool has_events(const lane *self) {
    return id_of(self->stream.context) == self->context_id;
}

static void destroy_events(const lane *self) {
    for (int i = 0; i < 2 && has_events(self); i++)
        if (self->batches[i].event) cup_quietly(cuEventDestroy_v2(self->batches[i].event));
}

static CUresult create_events(lane *self) {
    CUcontext popped;
    CUresult status = cup_quietly(cuCtxPushCurrent_v2(self->stream.context));
    if (status != CUDA_SUCCESS) return status;
    self->context_id = id_of(self->stream.context);
    for (int i = 0; i < 2 && status == CUDA_SUCCESS; i++)
        status = cup_quietly(cuEventCreate(&self->batches[i].event, CU_EVENT_DISABLE_TIMING));
    if (status != CUDA_SUCCESS) destroy_events(self);
    cup_quietly(cuCtxPopCurrent_v2(&popped));
    return status;
}

/* Asking in any other mode would end a capture that is under way. After a failure of the context
 * the device uses nothing any more. The janitor stays in the context, for the sake of finalizers.
 */
static bool is_done(const lane *self, CUevent event, bool as_janitor) {
    if (!has_events(self)) return true;
    if (as_janitor) cup_quietly(cuCtxSetCurrent(self->stream.context));
    CUstreamCaptureMode before = cup_set_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    CUresult status = cup_quietly(cuEventQuery(event));
    cup_set_capture_mode(before);
    return status != CUDA_ERROR_NOT_READY && status != CUDA_ERROR_NOT_PERMITTED;
}

/* Holding */

static uint64_t key_of(const identity *stream) {
    return (stream->id << 1 ^ (uintptr_t)stream->context << 16 ^ stream->thread) | 1;
}

static lane *find_lane(const identity *stream) {
    lane *found = stream->has_id ? cup_map_get(&all.lanes, key_of(stream)) : NULL;
    bool same = found && found->stream.id == stream->id &&
                found->stream.context == stream->context && found->stream.thread == stream->thread;
    return same ? found : NULL;
}

/* Borrowed. NULL without an exception if the driver gives no events. A lane that cannot be found
 * again goes by its own address, which is even. */
static lane *add_lane(const identity *stream) {
    lane *made = (lane *)PyType_GenericAlloc(lane_class, 0);
    if (!made) return NULL;
    CUresult status;
    made->stream = *stream;
    made->lasting_context = cup_lasting_context(stream->context);
    CUP_WITHOUT_GIL(status = create_events(made));
    bool shared = stream->has_id && !cup_map_get(&all.lanes, key_of(stream));
    made->key = shared ? key_of(stream) : (uintptr_t)made;
    if (status == CUDA_SUCCESS && cup_map_set(&all.lanes, made->key, made) == 0) return made;
    Py_DECREF((PyObject *)made);
    return NULL;
}

static int add_object(pile *to, PyObject *object) {
    if (to->count == to->capacity) {
        size_t capacity = to->capacity ? 2 * to->capacity : 8;
        void *objects = PyMem_Realloc((void *)to->objects, capacity * sizeof(PyObject *));
        if (!objects) return cup_no_memory();
        *to = (pile){(PyObject **)objects, to->count, capacity};
    }
    to->objects[to->count++] = Py_NewRef(object);
    all.held++;
    return 0;
}

/* Borrowed, and NULL as above. A stream that was made here has its lane as its details. */
static lane *lane_of(CUstream stream) {
    cup_handle *known = cup_known(&cup_type_CUstream, (uintptr_t)stream);
    lane *self = known ? (lane *)known->details : NULL;
    if (self && !self->dropped) return self;
    identity found;
    CUP_BRIEFLY(identify(stream, &found));
    self = find_lane(&found);
    if (!self) self = add_lane(&found);
    known = cup_known(&cup_type_CUstream, (uintptr_t)stream);
    if (known && found.has_id) cup_set_slot(&known->details, (PyObject *)self);
    return self;
}

static bool try_to_hold(CUstream stream, PyObject *object, bool locks_buffer) {
    lane *self = lane_of(stream);
    batch *open = self ? &self->batches[self->open] : NULL;
    if (self && is_empty(self)) self->locks_buffer = false;
    if (!open || cup_wake_janitor() < 0 || add_object(&open->held, object) < 0) return false;
    open->last = ++all.serial;
    if (open->held.count == 1) open->first = open->last;
    self->idle = false;
    if (locks_buffer) self->locks_buffer = true;
    CUresult status;
    Py_INCREF((PyObject *)self);
    open->recording++;
    CUP_WITHOUT_GIL(status = cup_quietly(cuEventRecord(open->event, stream)));
    open->recording--;
    Py_DECREF((PyObject *)self);
    return status == CUDA_SUCCESS;
}

int cup_hold_until_done(CUstream stream, PyObject *object, bool locks_buffer) {
    if (object && try_to_hold(stream, object, locks_buffer)) return 0;
    CUP_WITHOUT_GIL(cup_quietly(cuStreamSynchronize(stream)));
    return PyErr_Occurred() ? -1 : 0;
}

/* Letting go */

static void poll_lane(lane *self, bool as_janitor) {
    pile done[2] = {{0}, {0}};
    while (self->polled)
        cup_pause();
    if (all.freezing || self->dropped) return;
    self->polled = true;
    all.polling++;
    for (int i = 0; i < 2 && !is_empty(self); i++) {
        if (!self->batches[!self->open].held.count) self->open = !self->open;
        batch *closed = &self->batches[!self->open];
        bool ready = false;
        if (!closed->recording) CUP_WITHOUT_GIL(ready = is_done(self, closed->event, as_janitor));
        if (!ready) break;
        done[i] = take(closed);
    }
    all.polling--;
    self->polled = false;
    let_go(done);
}

static void drop(lane *self) {
    self->dropped = true;
    cup_map_remove(&all.lanes, self->key);
    Py_DECREF((PyObject *)self);
}

static void remove_if_empty(lane *self) {
    bool in_use = self->batches[0].recording || self->batches[1].recording || self->polled;
    if (!is_empty(self) || in_use || all.freezing || self->dropped) return;
    drop(self);
    all.polling++;
    CUP_WITHOUT_GIL(destroy_events(self));
    all.polling--;
}

/* A lane outlasts its objects by one round, since more tend to come. */
static void tidy_lane(lane *self, void *unused) {
    (void)unused;
    if (self->idle) remove_if_empty(self);
    if (!is_empty(self)) poll_lane(self, true);
    self->idle = is_empty(self);
}

/* Finalizers on the janitor's thread must not end a capture either. */
static void prepare_janitor(void) {
    cup_set_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    cup_quietly(cuCtxSetCurrent(NULL));
}

static bool tidy(void) {
    CUP_BRIEFLY(prepare_janitor());
    if (for_each_lane(tidy_lane, NULL) < 0) PyErr_WriteUnraisable(NULL);
    return all.lanes.count != 0;
}

/* Waiting */

typedef struct {
    uint64_t serial;   /* the objects up to this one are meant */
    CUcontext context; /* or NULL for all */
    bool pending;
} horizon;

static void let_go_up_to(lane *self, uint64_t serial) {
    pile done[2] = {{0}, {0}};
    for (int i = 0; i < 2; i++)
        if (self->batches[i].last <= serial) done[i] = take(&self->batches[i]);
    let_go(done);
}

static void let_go_in_context(lane *self, void *argument) {
    const horizon *done = argument;
    if (self->stream.context == done->context) let_go_up_to(self, done->serial);
}

/* A wait for one stream or event can show the program that another stream is done. */
static void poll_if_locking(lane *self, void *unused) {
    (void)unused;
    if ((self->locks_buffer || !self->stream.has_id) && !is_empty(self)) poll_lane(self, false);
}

/* A finalizer may destroy what was waited for, so that is no longer claimed. */
static PyObject *finish_wait(cup_call *call) {
    cup_drop_claims(&call->scope);
    bool more = call->status == CUDA_SUCCESS && all.held;
    return more && for_each_lane(poll_if_locking, NULL) < 0 ? NULL : cup_finish(call);
}

PyObject *cup_await_stream(cup_call *call) {
    uint64_t serial = all.serial;
    if (!all.held) return cup_run(call);
    if (cup_invoke(call) < 0) return NULL;
    if (call->status != CUDA_SUCCESS) return cup_finish(call);
    identity stream;
    CUP_BRIEFLY(identify(cup_stream_of(call), &stream));
    cup_drop_claims(&call->scope);
    lane *found = find_lane(&stream);
    if (found) let_go_up_to(found, serial);
    return finish_wait(call);
}

PyObject *cup_await_context(cup_call *call) {
    horizon done = {.serial = all.serial};
    if (!all.held) return cup_run(call);
    done.context = call->function->count ? call->cells[0].pointer : NULL;
    if (!done.context) done.context = cup_current_context();
    if (cup_invoke(call) < 0) return NULL;
    cup_drop_claims(&call->scope);
    if (call->status == CUDA_SUCCESS && for_each_lane(let_go_in_context, &done) < 0) return NULL;
    return finish_wait(call);
}

PyObject *cup_await_event(cup_call *call) {
    return cup_invoke(call) < 0 ? NULL : finish_wait(call);
}

static void drain_lane(lane *self, void *argument) {
    horizon *wanted = argument;
    if (wanted->context && self->stream.context != wanted->context) return;
    poll_lane(self, false);
    if (wanted->context) remove_if_empty(self);
    for (int i = 0; i < 2; i++)
        if (self->batches[i].held.count && self->batches[i].first <= wanted->serial)
            wanted->pending = true;
}

/* A callback cannot wait: the stream may be waiting for it. Nor can a thread that froze the lanes.
 */
int cup_drain_lanes(CUcontext context) {
    horizon wanted = {all.serial, context, !cup_inside_callback && !frozen_here && all.lanes.count};
    while (wanted.pending) {
        wanted.pending = false;
        if (for_each_lane(drain_lane, &wanted) < 0 || PyErr_CheckSignals() < 0) return -1;
        if (wanted.pending) cup_pause();
    }
    cup_let_go_of_rest();
    return 0;
}

/* The end of a context */

void cup_freeze_lanes(void) {
    all.freezing++;
    frozen_here++;
    while (all.polling)
        cup_pause();
}

static lane *first_lane_in(CUcontext context) {
    for (size_t i = 0; i < all.lanes.capacity; i++) {
        lane *each = all.lanes.entries[i].value;
        if (each && each->lasting_context == (uintptr_t)context) return each;
    }
    return NULL;
}

/* Finalizers run only after the thaw, since they may wait for other lanes. */
void cup_thaw_lanes(CUcontext ended) {
    lane *gone = NULL;
    for (lane *each; ended && (each = first_lane_in(ended)) != NULL; gone = each) {
        Py_INCREF((PyObject *)each);
        drop(each);
        each->next_gone = gone;
    }
    all.freezing--;
    frozen_here--;
    for (lane *next; gone; gone = next) {
        next = gone->next_gone;
        let_go_up_to(gone, UINT64_MAX);
        Py_DECREF((PyObject *)gone);
    }
}

/* The child of a fork cannot use the parent's contexts. */
static void abandon_lanes(void) {
    memset(&all, 0, sizeof all);
}

int cup_init_lanes(void) {
    lane_class = cup_make_inner_class("cuload._Lane", sizeof(lane), cup_deallocate);
    cup_after_fork(abandon_lanes);
    return lane_class ? cup_init_janitor(tidy) : -1;
}
