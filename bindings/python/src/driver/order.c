/* An array's own stream may still be writing it, so any other must wait for that. */

#include "driver.h"

typedef struct {
    CUstream stream;
    CUcontext context; /* of a default stream, if that is not the current one */
} producer;

static bool is_default(CUstream stream) {
    return stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

/* Libraries of arrays work in the primary context of the array's device. NULL if that is current.
 */
static CUcontext other_context(CUdevice device) {
    CUcontext current = cup_current_context();
    if (cup_was_primary(device, current)) return NULL;
    CUcontext home = cup_primary_context(device);
    return home == current ? NULL : home;
}

static CUP_INLINE producer producer_of(const cup_array *array) {
    producer found = {cup_pointer(array->stream), NULL};
    if (is_default(found.stream) && array->device >= 0 && cup_has_many_contexts())
        found.context = other_context(array->device);
    return found;
}

bool cup_is_own_stream(const cup_array *array, CUstream stream) {
    return array->stream == (uintptr_t)stream && !producer_of(array).context;
}

/* Gives false for an array that needs no waiting for, or the same as the one before. */
static CUP_INLINE bool next_producer(const cup_array *array, CUstream consumer, producer *last) {
    if (array->stream == CUP_NO_STREAM || !array->size) return false;
    producer found = producer_of(array);
    bool same = found.stream == last->stream && found.context == last->context;
    *last = found;
    return !same && (found.stream != consumer || found.context);
}

/* These two need no GIL. Asking first spares a capture, which a use of the legacy stream would end.
 * `from->context` becomes the event's. */
static CUresult record_new_event(producer *from, CUevent *event) {
    CUstreamCaptureStatus capture;
    CUcontext popped;
    CUresult status = from->context ? CUDA_SUCCESS : cuStreamGetCtx(from->stream, &from->context);
    if (status == CUDA_SUCCESS) status = cuCtxPushCurrent_v2(from->context);
    if (status != CUDA_SUCCESS) return status;
    status = cuStreamIsCapturing(from->stream, &capture);
    if (status == CUDA_SUCCESS) status = cuEventCreate(event, CU_EVENT_DISABLE_TIMING);
    if (status == CUDA_SUCCESS) {
        status = cuEventRecord(*event, from->stream);
        if (status != CUDA_SUCCESS) cuEventDestroy_v2(*event);
    }
    cuCtxPopCurrent_v2(&popped);
    return status;
}

static CUresult record_and_wait(producer from, CUstream consumer) {
    CUevent event;
    CUresult status = record_new_event(&from, &event);
    if (status != CUDA_SUCCESS) return status;
    status = cuStreamWaitEvent(consumer, event, 0);
    cuEventDestroy_v2(event);
    return status;
}

/* The driver does this by itself between the legacy stream and a blocking one of its context. */
static bool is_implied(producer from, CUstream consumer) {
    if (from.stream != CU_STREAM_LEGACY && consumer != CU_STREAM_LEGACY) return false;
    if (cup_has_many_contexts()) return false;
    CUstream other = consumer == CU_STREAM_LEGACY ? from.stream : consumer;
    unsigned flags = CU_STREAM_NON_BLOCKING;
    CUP_BRIEFLY(cup_quietly(cuStreamGetFlags(other, &flags)));
    return !(flags & CU_STREAM_NON_BLOCKING);
}

static int wait_now(const cup_call *call, producer from, CUstream consumer) {
    CUresult status;
    CUP_WITHOUT_GIL(status = record_and_wait(from, consumer));
    cup_note_dependency(consumer);
    return cup_check(call->function->name, status);
}

int cup_wait_for_arrays(const cup_call *call, CUstream stream) {
    producer from = {0};
    for (const cup_use *use = call->scope.uses; use; use = use->next)
        if (next_producer(&use->memory, stream, &from) && !is_implied(from, stream) &&
            wait_now(call, from, stream) < 0)
            return -1;
    return 0;
}

/* Needs no GIL. */
static CUresult make_wait(producer waiting, CUstream stream) {
    producer from = {stream, NULL};
    if (!waiting.context) return record_and_wait(from, waiting.stream);
    CUcontext popped;
    CUresult status = cuStreamGetCtx(stream, &from.context);
    if (status == CUDA_SUCCESS) status = cuCtxPushCurrent_v2(waiting.context);
    if (status != CUDA_SUCCESS) return status;
    status = record_and_wait(from, waiting.stream);
    cuCtxPopCurrent_v2(&popped);
    return status;
}

int cup_make_arrays_wait(const cup_call *call, CUstream stream) {
    producer other = {0};
    for (const cup_use *use = call->scope.uses; use; use = use->next) {
        if (!next_producer(&use->memory, stream, &other) || is_implied(other, stream)) continue;
        CUresult status;
        CUP_WITHOUT_GIL(status = make_wait(other, stream));
        cup_note_dependency(other.stream);
        if (cup_check(call->function->name, status) < 0) return -1;
    }
    return 0;
}

/* Gates. One is None for the legacy stream, which cannot be touched during some captures but will
 * still be there at the launch. Any other is a capsule of an event that ends with its context. */

static void end_gate(cup_handle *event) {
    bool alive = cup_is_alive(event);
    cup_end(event);
    if (alive) CUP_WITHOUT_GIL(cup_quietly(cuEventDestroy_v2(cup_pointer(event->bits))));
    Py_DECREF((PyObject *)event);
}

static void gate_dealloc(PyObject *gate) {
    CUP_LOCKED(end_gate(PyCapsule_GetPointer(gate, NULL)));
}

static PyObject *new_gate(const cup_call *call, producer from) {
    if (from.stream == CU_STREAM_LEGACY && !cup_has_many_contexts()) Py_RETURN_NONE;
    CUevent recorded = NULL;
    CUresult status;
    CUP_WITHOUT_GIL(status = record_new_event(&from, &recorded));
    if (cup_check(call->function->name, status) < 0) return NULL;
    cup_handle *event = cup_new_known(&cup_type_CUevent, (uintptr_t)recorded);
    if (!event) return NULL;
    event->numbers[CUP_CONTEXT] = cup_lasting_context(from.context);
    return PyCapsule_New(Py_NewRef((PyObject *)event), NULL, gate_dealloc);
}

static int attach_gate(const cup_call *call, cup_loan *loan, producer from) {
    PyObject *gate = new_gate(call, from);
    int failed = gate ? cup_append(&loan->attached, gate) : -1;
    Py_XDECREF(gate);
    return failed;
}

int cup_attach_gate(const cup_call *call, cup_loan *loan, CUstream stream) {
    return attach_gate(call, loan, (producer){stream, NULL});
}

int cup_attach_gates(const cup_call *call, cup_loan *loan, CUstream capturing) {
    producer from = {0};
    for (size_t i = 0; i < loan->use_count; i++) {
        if (!next_producer(&loan->uses[i].memory, capturing, &from)) continue;
        if (capturing && cup_is_capturing(from.stream)) {
            if (wait_now(call, from, capturing) < 0) return -1;
            continue;
        }
        if (attach_gate(call, loan, from) < 0) return -1;
    }
    return 0;
}

int cup_pass_gate(const cup_call *call, PyObject *gate, CUstream stream) {
    if (gate == Py_None) {
        producer legacy = {CU_STREAM_LEGACY, NULL};
        return stream == legacy.stream || is_implied(legacy, stream)
                   ? 0
                   : wait_now(call, legacy, stream);
    }
    const cup_handle *event = PyCapsule_GetPointer(gate, NULL);
    CUresult status = CUDA_SUCCESS;
    if (cup_is_alive(event))
        CUP_WITHOUT_GIL(status = cuStreamWaitEvent(stream, cup_pointer(event->bits), 0));
    return cup_check(call->function->name, status);
}
