/* Calls that give a stream work. The stream first waits for whatever writes their arrays, and then
 * holds their arguments until it is done. */

#include "driver.h"

CUstream cup_stream_of(const cup_call *call) {
    const cup_function *function = call->function;
    CUstream stream = function->stream < 0 ? NULL : call->cells[function->stream].pointer;
    if (stream && function->fields[function->stream].shape == CUP_ONE)
        stream = ((const CUlaunchConfig *)stream)->hStream;
    if (stream) return stream;
    return function->traits & CUP_PER_THREAD ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

static int destroy_stream(cup_note *note, bool succeeded) {
    (void)succeeded;
    CUP_WITHOUT_GIL(cup_quietly(cuStreamDestroy_v2(note->data)));
    return 0;
}

/* A graph cannot wait for what a producer does outside it. The producer gets a stream of its own to
 * hold up, which then counts as the array's. */
static int divert_from_graph(cup_consumer *consumer, uint64_t *stream) {
    cup_call *call = (cup_call *)((char *)consumer - offsetof(cup_call, consumer));
    bool for_node = call->function->traits & CUP_FOR_NODE;
    if (!for_node && !cup_is_capturing(cup_pointer(*stream))) return 0;
    cup_note *note = cup_hold(&call->scope, Py_NewRef(Py_None));
    if (!note) return -1;
    CUstream made;
    CUresult status;
    CUP_WITHOUT_GIL(status = cuStreamCreate(&made, CU_STREAM_NON_BLOCKING));
    if (cup_check(call->function->name, status) < 0) return -1;
    cup_do_after(&call->scope, note, destroy_stream, made);
    *stream = (uintptr_t)made;
    return 0;
}

cup_consumer *cup_consumer_of(cup_call *call, bool may_write) {
    cup_consumer *consumer = &call->consumer;
    consumer->may_write = may_write;
    if (call->function->stream != CUP_ON_NO_STREAM) {
        consumer->stream = (uintptr_t)cup_stream_of(call);
        consumer->divert = divert_from_graph;
    }
    return consumer;
}

bool cup_locks_buffer(const cup_use *use) {
    return use->view.obj && PyType_GetSlot(Py_TYPE(use->view.obj), Py_bf_releasebuffer);
}

typedef enum { HOLD_NOTHING, HOLD_DEVICE_BYTES, HOLD_ALL } holding;

static int hold_arguments(cup_call *call, CUstream stream, holding what) {
    bool any = false;
    for (cup_use *use = call->scope.uses; use; use = use->next) {
        if (what == HOLD_DEVICE_BYTES && use->kind != CUP_DEVICE_BYTES) use->unneeded = true;
        if (use->unneeded) continue;
        int safe = cup_is_own_stream(&use->memory, stream) ? cup_entrust(&use->memory) : 0;
        if (safe < 0) return cup_hold_until_done(stream, NULL, false);
        use->unneeded = safe;
        if (!safe) any = true;
    }
    return any ? cup_hold_until_done(stream, call->scope.uses, false) : 0;
}

static inline PyObject *enqueue_now(cup_call *call, CUstream stream, holding what) {
    if (cup_locks && (stream == CU_STREAM_LEGACY || call->function->traits & CUP_WAITS_FOR_HOST))
        cup_note_dependency(stream);
    if (cup_wait_for_arrays(call, stream) < 0 || cup_invoke(call) < 0) return NULL;
    if (what == HOLD_NOTHING) return cup_finish_any_wait(call);
    if (call->status == CUDA_SUCCESS && hold_arguments(call, stream, what) < 0) return NULL;
    return cup_finish(call);
}

static inline PyObject *enqueue(cup_call *call, holding what) {
    CUstream stream = cup_stream_of(call);
    if ((call->scope.uses || cup_captures.count) && cup_is_capturing(stream))
        return cup_run_captured(call, stream);
    return enqueue_now(call, stream, what);
}

PyObject *cup_enqueue_now(cup_call *call, CUstream stream) {
    return enqueue_now(call, stream, HOLD_ALL);
}

PyObject *cup_enqueue(cup_call *call) {
    return enqueue(call, HOLD_ALL);
}

PyObject *cup_enqueue_default(cup_call *call) {
    return enqueue(call, HOLD_DEVICE_BYTES);
}

PyObject *cup_copy_to_host(cup_call *call) {
    return enqueue(call, HOLD_NOTHING);
}

PyObject *cup_enqueue_on_many(cup_call *call) {
    if (!call->scope.uses) return cup_run(call);
    return PyErr_Format(PyExc_TypeError, "%s takes no arrays; launch on each device by itself",
                        call->function->name);
}

static PyObject *export_stream(PyObject *self, PyObject *unused) {
    (void)unused;
    uint64_t bits;
    int failed;
    CUP_LOCKED(failed = cup_convert(&cup_type_CUstream, self, &bits));
    return failed ? NULL : Py_BuildValue("iK", 0, (unsigned long long)bits);
}

PyMethodDef cup_stream_methods[] = {
    {"__cuda_stream__", export_stream, METH_NOARGS,
     "__cuda_stream__($self, /)\n--\n\nHow other libraries take this stream."},
    {0},
};
