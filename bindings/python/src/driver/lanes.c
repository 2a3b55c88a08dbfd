/* What each stream is still using: see lanes.h. */

#include "lanes.h"

typedef struct cup_held {
    PyObject ob_base;
    struct cup_held *older, *newer;
    uint64_t serial;
    cup_use use;
} held;

static PyTypeObject *lane_class, *held_class;

uint64_t cup_serial;
size_t cup_held_count;

static struct {
    cup_map lanes; /* owned */
    int polling;   /* threads that are using the events of a lane */
    int freezing;  /* threads that may be ending a context, and with it those events */
    bool asked;    /* the janitor has asked the main thread to mark, and it has not yet */
    int waited;    /* the janitor's rounds for which the main thread has slept since then */

    const cup_handle *overdue; /* borrowed: see cup_set_overdue */
} all;

/* A main thread that has slept for this many rounds, a second, is not merely held up in the midst
 * of a capture. It may be waiting for a finalizer, so the janitor marks in its place. */
enum { PATIENCE = 250 };

static _Thread_local int frozen_here;

/* From a list, since the map changes whenever Python code runs. */
int cup_each_lane(void (*visit)(cup_lane *, void *), void *argument) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < all.lanes.capacity; i++)
        if (all.lanes.entries[i].value && PyList_Append(list, all.lanes.entries[i].value) < 0)
            Py_CLEAR(list);
    for (Py_ssize_t i = 0; list && i < PyList_Size(list); i++)
        visit((cup_lane *)PyList_GetItem(list, i), argument);
    Py_XDECREF(list);
    return list ? 0 : -1;
}

/* Finding a stream's lane */

/* It is odd, so it is neither 0 nor the address of a lane. */
static uint64_t key_of(const cup_identity *stream) {
    return (stream->id << 1 ^ (uintptr_t)stream->context << 16 ^ stream->thread) | 1;
}

static cup_lane *by_identity(const cup_identity *stream) {
    cup_lane *found = stream->has_id ? cup_map_get(&all.lanes, key_of(stream)) : NULL;
    bool same = found && found->stream.id == stream->id &&
                found->stream.context == stream->context && found->stream.thread == stream->thread;
    return same ? found : NULL;
}

static cup_lane *by_handle(const cup_handle *known) {
    cup_lane *found = known ? (cup_lane *)known->objects[CUP_LANE] : NULL;
    return found && !found->dropped ? found : NULL;
}

cup_lane *cup_find_lane(CUstream stream) {
    const cup_handle *known = cup_known(&cup_type_CUstream, (uintptr_t)stream);
    if (known) return by_handle(known);
    cup_identity identity;
    cup_identify(stream, &identity);
    return by_identity(&identity);
}

/* Borrowed. A lane that cannot be found by its identity goes by its own address, which is even. */
static cup_lane *add_lane(CUstream stream) {
    cup_identity identity;
    cup_identify(stream, &identity);
    unsigned long long context_id = cup_context_id(identity.context);
    cup_handle *known = cup_known(&cup_type_CUstream, (uintptr_t)stream);
    if (by_handle(known)) return by_handle(known); /* another thread was faster */
    cup_lane *made = cup_allocate(lane_class);
    if (!made) return NULL;
    made->stream = identity;
    made->context_id = context_id;
    made->lasting_context = cup_lasting_context(identity.context);
    made->own = known ? stream : NULL;
    bool findable = identity.has_id && !cup_map_get(&all.lanes, key_of(&identity));
    made->key = findable ? key_of(&identity) : (uintptr_t)made;
    if (cup_map_set(&all.lanes, made->key, made) < 0) Py_CLEAR(made);
    if (made && known) cup_set_slot(&known->objects[CUP_LANE], (PyObject *)made);
    return made;
}

/* Holding */

/* For a new lane of a stream that was not made here. */
static void find_owner(cup_lane *self, CUstream stream) {
    if (self->own || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD) return;
    PyObject *owner =
        cup_call_helper("cuload._pools", "owner_of", "(K)", (unsigned long long)(uintptr_t)stream);
    if (!owner) PyErr_Clear();
    cup_set_slot(&self->owner, owner);
    Py_XDECREF(owner);
    if (self->owner) self->own = stream;
}

static void unlink_held(cup_lane *self, const held *item) {
    *(item->older ? &item->older->newer : &self->oldest) = item->newer;
    *(item->newer ? &item->newer->older : &self->newest) = item->older;
}

static void link_as_newest(cup_lane *self, held *item) {
    item->serial = self->latest = ++cup_serial;
    item->older = self->newest;
    item->newer = NULL;
    *(self->newest ? &self->newest->newer : &self->oldest) = item;
    self->newest = item;
    self->idle = false;
}

/* Most calls are given the same memory as those before. */
static bool hold_again(cup_lane *self, const cup_use *use) {
    held *item = cup_map_get(&self->by_object, (uintptr_t)use->object);
    if (!item || item->use.kind != use->kind || use->kind >= CUP_CALLED_ONCE ||
        item->use.memory.address != use->memory.address)
        return false;
    unlink_held(self, item);
    link_as_newest(self, item);
    return true;
}

/* Takes the use's buffer and keeper. */
static int hold_anew(cup_lane *self, cup_use *use) {
    if (cup_keep_storage(&use->memory) < 0) return -1;
    held *item = PyObject_New(held, held_class);
    if (!cup_for_any_thread((PyObject *)item)) return -1;
    item->use = *use;
    Py_INCREF(use->object);
    use->view.obj = use->memory.keeper = NULL;
    link_as_newest(self, item);
    cup_held_count++;
    return cup_map_set(&self->by_object, (uintptr_t)use->object, item);
}

/* Gives false if the uses could not be held. A large array is marked at once: with a late mark its
 * memory would come back a round of the janitor later. */
static bool hold_in(cup_lane *self, CUstream stream, cup_use *uses, bool locks_buffer) {
    enum { LARGE = 1 << 20 };
    bool urgent = !self->own || (!cup_has_unmarked(self) && !cup_is_only_thread());
    for (cup_use *use = uses; use; use = use->next) {
        if (use->unneeded) continue;
        if (cup_locks_buffer(use)) locks_buffer = true;
        if (hold_again(self, use)) continue;
        if (hold_anew(self, use) < 0) return false;
        if (use->memory.size >= LARGE) urgent = true;
    }
    return !(urgent || locks_buffer) || cup_mark_now(self, stream, locks_buffer);
}

int cup_hold_until_done(CUstream stream, cup_use *uses, bool locks_buffer) {
    cup_lane *self = uses ? cup_find_lane(stream) : NULL;
    bool is_new = uses && !self;
    if (is_new) self = add_lane(stream);
    if (!self) {
        CUP_WITHOUT_GIL(cup_quietly(cuStreamSynchronize(stream)));
        return -1;
    }
    Py_INCREF((PyObject *)self);
    self->holding++;
    if (is_new) find_owner(self, stream);
    bool safe = cup_wake_janitor() == 0 && hold_in(self, stream, uses, locks_buffer);
    self->holding--;
    if (!safe) {
        uint64_t serial = cup_serial;
        CUP_WITHOUT_GIL(cup_quietly(cuStreamSynchronize(stream)));
        if (!PyErr_Occurred()) cup_let_go_up_to(self, serial);
    }
    Py_DECREF((PyObject *)self);
    return safe || !PyErr_Occurred() ? 0 : -1;
}

/* Letting go */

/* A finalizer can take any time, during which the program may learn that the stream is done. So all
 * buffers are unlocked first. */
void cup_let_go_up_to(cup_lane *self, uint64_t serial) {
    cup_forget_marks(self, serial);
    held *done = self->oldest;
    size_t count = 0;
    for (held *item; (item = self->oldest) != NULL && item->serial <= serial; count++) {
        unlink_held(self, item);
        if (cup_map_get(&self->by_object, (uintptr_t)item->use.object) == item)
            cup_map_remove(&self->by_object, (uintptr_t)item->use.object);
    }
    cup_held_count -= count;
    if (!self->oldest) cup_forget_marks(self, UINT64_MAX);
    held *item = done;
    for (size_t i = 0; i < count && !cup_inside_callback; i++, item = item->newer)
        if (item->use.view.obj) PyBuffer_Release(&item->use.view);
    for (; count; count--, done = item) {
        item = done->newer;
        cup_let_go((PyObject *)done);
    }
}

/* Only one thread at a time asks about a lane's events, or marks it late. */
static bool begin_polling(cup_lane *self) {
    while (self->polled)
        cup_pause();
    if (all.freezing || self->dropped) return false;
    self->polled = true;
    all.polling++;
    return true;
}

static void end_polling(cup_lane *self) {
    self->polled = false;
    all.polling--;
}

/* The janitor stays in the context, for the sake of finalizers. */
static void poll_lane(cup_lane *self, bool as_janitor) {
    if (!self->oldest || !begin_polling(self)) return;
    if (as_janitor && cup_context_id(self->stream.context) == self->context_id)
        CUP_BRIEFLY(cup_quietly(cuCtxSetCurrent(self->stream.context)));
    if (!as_janitor || all.waited == PATIENCE) cup_mark_late(self);
    uint64_t done = cup_find_done(self);
    end_polling(self);
    cup_let_go_up_to(self, done);
}

void cup_poll_lane(cup_lane *self) {
    poll_lane(self, false);
}

static void mark_lane(cup_lane *self, void *unused) {
    (void)unused;
    if (!self->own || !begin_polling(self)) return;
    cup_mark_late(self);
    end_polling(self);
}

static void mark_all(void) {
    if (!cup_inside_callback && cup_each_lane(mark_lane, NULL) < 0) PyErr_WriteUnraisable(NULL);
    all.asked = false;
    all.waited = 0;
}

static int on_main_thread(void *unused) {
    (void)unused;
    CUP_LOCKED(mark_all());
    return 0;
}

void cup_catch_up(CUstream stream, bool for_good) {
    cup_lane *self = all.lanes.count ? cup_find_lane(stream) : NULL;
    if (!self) return;
    Py_INCREF((PyObject *)self);
    while (self->polled || (all.freezing && !frozen_here))
        cup_pause();
    mark_lane(self, NULL);
    if (for_good) self->own = NULL;
    Py_DECREF((PyObject *)self);
}

static void drop(cup_lane *self) {
    self->dropped = true;
    cup_map_remove(&all.lanes, self->key);
    Py_DECREF((PyObject *)self);
}

static void remove_if_empty(cup_lane *self) {
    if (self->oldest || self->holding || self->polled || !begin_polling(self)) return;
    drop(self);
    cup_destroy_marks(self);
    end_polling(self);
}

/* A lane outlasts its objects by one round, since more tend to come. */
static void tidy_lane(cup_lane *self, void *unmarked) {
    if (self->idle) remove_if_empty(self);
    poll_lane(self, true);
    self->idle = !self->oldest;
    if (cup_has_unmarked(self)) *(bool *)unmarked = true;
}

/* Finalizers on the janitor's thread must not end a capture either. */
static void prepare_janitor(void) {
    cup_set_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    cup_quietly(cuCtxSetCurrent(NULL));
}

static bool tidy(void) {
    CUP_BRIEFLY(prepare_janitor());
    bool unmarked = false;
    if (all.asked && cup_main_thread_has_run()) all.waited = 0;
    if (cup_each_lane(tidy_lane, &unmarked) < 0) PyErr_WriteUnraisable(NULL);
    if (all.asked && all.waited < PATIENCE) all.waited++;
    if (unmarked && !all.asked) all.asked = Py_AddPendingCall(on_main_thread, NULL) == 0;
    return all.lanes.count != 0;
}

typedef struct {
    uint64_t serial;   /* the uses up to this one are meant */
    CUcontext context; /* or NULL for all */
    bool pending;
} draining;

/* Uses that cannot be marked, as during another library's capture, cannot be waited for. */
static void drain_lane(cup_lane *self, void *argument) {
    draining *wanted = argument;
    if (wanted->context && self->stream.context != wanted->context) return;
    poll_lane(self, false);
    if (wanted->context) remove_if_empty(self);
    bool will_end = self->pending.count || self->holding || all.freezing;
    if (self->oldest && self->oldest->serial <= wanted->serial && will_end) wanted->pending = true;
}

/* A callback cannot: the stream may be waiting for it. Nor can a thread that froze the lanes. */
static bool can_wait(void) {
    return !cup_inside_callback && !frozen_here;
}

int cup_drain_lanes(CUcontext context) {
    draining wanted = {cup_serial, context, .pending = can_wait() && all.lanes.count};
    while (wanted.pending) {
        wanted.pending = false;
        if (cup_each_lane(drain_lane, &wanted) < 0 || PyErr_CheckSignals() < 0) return -1;
        if (wanted.pending) cup_pause();
    }
    cup_let_go_of_rest();
    return 0;
}

/* The end of a context */

void cup_set_overdue(const cup_handle *handle) {
    all.overdue = handle;
}

/* While the janitor still waits for a third thread, there is no telling how long that will take. */
void cup_await_overdue(void) {
    if (cup_is_janitor() || !can_wait()) return;
    while (all.overdue && all.overdue->users <= 1)
        cup_pause();
}

void cup_freeze_lanes(void) {
    all.freezing++;
    frozen_here++;
    while (all.polling)
        cup_pause();
}

static cup_lane *first_lane_in(CUcontext context) {
    for (size_t i = 0; i < all.lanes.capacity; i++) {
        cup_lane *each = all.lanes.entries[i].value;
        if (each && each->lasting_context == (uintptr_t)context) return each;
    }
    return NULL;
}

/* Finalizers run only after the thaw, since they may wait for other lanes. */
void cup_thaw_lanes(CUcontext ended) {
    cup_lane *gone = NULL;
    for (cup_lane *each; ended && (each = first_lane_in(ended)) != NULL; gone = each) {
        Py_INCREF((PyObject *)each);
        drop(each);
        each->next_gone = gone;
    }
    all.freezing--;
    frozen_here--;
    for (cup_lane *next; gone; gone = next) {
        next = gone->next_gone;
        cup_let_go_up_to(gone, UINT64_MAX);
        Py_DECREF((PyObject *)gone);
    }
}

/* The child of a fork cannot use the parent's contexts. */
static void abandon_lanes(void) {
    memset(&all, 0, sizeof all);
    cup_held_count = cup_locks = 0;
}

static void lane_dealloc(PyObject *object) {
    cup_lane *self = (cup_lane *)object;
    CUP_LOCKED(cup_let_go(self->owner));
    free(self->by_object.entries);
    free(self->pending.marks);
    free(self->spare.marks);
    cup_deallocate(object);
}

static void held_dealloc(PyObject *self) {
    CUP_LOCKED(cup_end_use(&((held *)self)->use));
    cup_deallocate(self);
}

int cup_init_lanes(void) {
    lane_class = cup_make_inner_class("cuload._Lane", sizeof(cup_lane), lane_dealloc);
    if (lane_class) held_class = cup_make_inner_class("cuload._Held", sizeof(held), held_dealloc);
    cup_after_fork(abandon_lanes);
    return held_class ? cup_init_janitor(tidy) : -1;
}
