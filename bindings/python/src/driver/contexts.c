/* The end of a context, which frees the objects and the pinned memory in it. */

#include "driver.h"

/* Questions */

/* A green context has the same number as the context that is made from it. */
uint64_t cup_lasting_context(CUcontext context) {
    const cup_handle *green = cup_known(&cup_type_CUgreenCtx, (uintptr_t)context);
    return green ? green->numbers[CUP_CONTEXT] : (uintptr_t)context;
}

unsigned cup_context_count;
/* The count once the program has made a context of its own. */
#define UNCOUNTABLE UINT_MAX

/* Each device has a primary context. */
void cup_count_contexts(void) {
    int devices = 0;
    CUP_BRIEFLY(cup_quietly(cuDeviceGetCount(&devices)));
    if (!cup_context_count) cup_context_count = (unsigned)devices;
}

/* Needs no GIL. */
static CUcontext find_primary(CUdevice device) {
    CUcontext context = NULL;
    unsigned flags;
    int active = 0;
    cup_quietly(cuDevicePrimaryCtxGetState(device, &flags, &active));
    if (active && cup_quietly(cuDevicePrimaryCtxRetain(&context, device)) == CUDA_SUCCESS)
        cup_quietly(cuDevicePrimaryCtxRelease_v2(device));
    return context;
}

enum { REMEMBERED_DEVICES = 64 };
static CUcontext primaries[REMEMBERED_DEVICES];

CUcontext cup_primary_context(CUdevice device) {
    CUcontext context;
    CUP_WITHOUT_GIL(context = find_primary(device));
    if ((unsigned)device < REMEMBERED_DEVICES) primaries[device] = context;
    return context;
}

bool cup_was_primary(CUdevice device, CUcontext context) {
    return (unsigned)device < REMEMBERED_DEVICES && context && primaries[device] == context;
}

/* What is in a context */

static int add_handles(PyObject *list, const cup_type *type, CUcontext context) {
    for (size_t i = 0; i < type->known.capacity; i++) {
        cup_handle *handle = type->known.entries[i].value;
        if (!handle || handle->ended) continue;
        if (handle->numbers[CUP_CONTEXT] == (uintptr_t)context &&
            PyList_Append(list, (PyObject *)handle) < 0)
            return -1;
    }
    return 0;
}

static PyObject *handles_in(CUcontext context) {
    PyObject *list = PyList_New(0);
    bool failed = !list || add_handles(list, &cup_type_address, context) < 0 ||
                  add_handles(list, &cup_type_uint64, context) < 0;
    for (cup_type *const *type = cup_types; *type && !failed; type++)
        failed = add_handles(list, *type, context) < 0;
    if (failed) Py_CLEAR(list);
    return list;
}

static cup_handle *handle_at(PyObject *list, Py_ssize_t index) {
    return (cup_handle *)PyList_GetItem(list, index);
}

static void mark_ended(PyObject *handles, bool ended) {
    for (Py_ssize_t i = 0; i < PyList_Size(handles); i++)
        handle_at(handles, i)->ended = ended;
}

static cup_host_memory *first_memory(CUcontext context, bool in_use) {
    cup_host_memory *memory = cup_all_host_memory;
    while (memory && (memory->handle.numbers[CUP_CONTEXT] != (uintptr_t)context ||
                      (in_use && !cup_is_in_use(memory))))
        memory = memory->next;
    return memory;
}

/* All are refused before anything is let go, since a finalizer may try to use one. */
static void end_all(CUcontext context, PyObject *handles) {
    mark_ended(handles, true);
    for (cup_host_memory *memory; (memory = first_memory(context, false)) != NULL;)
        cup_forget_host_memory(memory);
    cup_thaw_lanes(context);
    for (Py_ssize_t i = 0; i < PyList_Size(handles); i++)
        cup_end(handle_at(handles, i));
}

/* Calls that end a context outright */

/* Borrowed: the handles in it, none of which another thread is using. */
static PyObject *prepare_to_end(cup_call *call, CUcontext context) {
    const char *name = call->function->name;
    if (first_memory(context, true) && cup_drain_lanes(NULL) < 0) return NULL;
    if (first_memory(context, true))
        return PyErr_Format(PyExc_BufferError,
                            "%s: an array, a memoryview or a graph still uses "
                            "pinned memory of this context",
                            name);
    cup_note *held = cup_hold(&call->scope, handles_in(context));
    for (Py_ssize_t i = 0; held && i < PyList_Size(held->object); i++)
        if (handle_at(held->object, i)->users)
            return PyErr_Format(PyExc_RuntimeError,
                                "%s: a call on another thread is using this context", name);
    return held ? held->object : NULL;
}

/* A context that is detached may turn out to live on. It is then still the current one. */
typedef enum { ENDS_FOR_CERTAIN, MAY_LIVE_ON } ending;

/* `itself` ends too, unless it is NULL. */
static PyObject *end_context(cup_call *call, CUcontext context, cup_handle *itself, ending how) {
    if (!context) return cup_run(call);
    cup_await_overdue();
    PyObject *handles = prepare_to_end(call, context);
    if (!handles || (itself && PyList_Append(handles, (PyObject *)itself) < 0)) return NULL;
    mark_ended(handles, true);
    cup_freeze_lanes();
    int failed = cup_invoke(call);
    if (!failed && call->status == CUDA_SUCCESS &&
        !(how == MAY_LIVE_ON && cup_current_context() == context)) {
        end_all(context, handles);
    } else {
        mark_ended(handles, false);
        cup_thaw_lanes(NULL);
    }
    return failed ? NULL : cup_finish(call);
}

PyObject *cup_create_context(cup_call *call) {
    cup_context_count = UNCOUNTABLE;
    return cup_create(call);
}

PyObject *cup_destroy_context(cup_call *call) {
    enum { CONTEXT };
    return end_context(call, call->cells[CONTEXT].pointer, cup_subject(call), ENDS_FOR_CERTAIN);
}

PyObject *cup_reset_primary(cup_call *call) {
    enum { DEVICE };
    CUcontext context = cup_primary_context((CUdevice)call->cells[DEVICE].bits);
    return end_context(call, context, NULL, ENDS_FOR_CERTAIN);
}

/* Calls that count references */

/* The handle of a primary context outlasts every reset. */
PyObject *cup_retain_primary(cup_call *call) {
    cup_handle *context = (cup_handle *)cup_run(call);
    bool is_new = context && context->bits && !cup_original(context)->known;
    if (is_new && cup_remember(context) < 0) Py_CLEAR(context);
    return (PyObject *)context;
}

PyObject *cup_attach_context(cup_call *call) {
    PyObject *found = cup_retain_primary(call);
    if (found) cup_original((cup_handle *)found)->numbers[CUP_REFERENCES]++;
    return found;
}

PyObject *cup_detach_context(cup_call *call) {
    enum { CONTEXT };
    CUcontext context = call->cells[CONTEXT].pointer;
    cup_handle *handle = cup_subject(call);
    CUdevice device = -1;
    CUP_BRIEFLY(cup_quietly(cuCtxGetDevice(&device)));
    bool attached = handle && handle->numbers[CUP_REFERENCES] > 0;
    if (!attached && cup_primary_context(device) != context)
        return end_context(call, context, handle, MAY_LIVE_ON);
    PyObject *result = cup_run(call);
    if (result && attached) handle->numbers[CUP_REFERENCES]--;
    return result;
}

static int release_primary(cup_call *call, CUdevice device, cup_handle *green);

static void give_up_guard(PyObject *guard) {
    PyObject *type, *value, *traceback;
    int failed;
    CUdevice device = (CUdevice)(intptr_t)PyCapsule_GetContext(guard);
    PyErr_Fetch(&type, &value, &traceback);
    CUP_LOCKED(failed = release_primary(NULL, device, NULL));
    if (failed) PyErr_WriteUnraisable(NULL);
    PyErr_Restore(type, value, traceback);
}

/* Nobody can tell whether a reference is the last, so pinned memory that is in use takes one of its
 * own. All of the context's pinned memory shares it. */
static int guard_memory(CUcontext context, CUdevice device) {
    if (first_memory(context, true) && cup_drain_lanes(NULL) < 0) return -1;
    if (!first_memory(context, true)) return 0;
    for (const cup_host_memory *each = cup_all_host_memory; each; each = each->next)
        if (each->handle.numbers[CUP_CONTEXT] == (uintptr_t)context && each->guard) return 0;
    CUresult status;
    CUP_WITHOUT_GIL(status = cuDevicePrimaryCtxRetain(&context, device));
    if (cup_check("cuDevicePrimaryCtxRetain", status) < 0) return -1;
    PyObject *guard = PyCapsule_New(context, NULL, give_up_guard);
    if (!guard) return -1;
    PyCapsule_SetContext(guard, (void *)(intptr_t)device);
    for (cup_host_memory *each = cup_all_host_memory; each; each = each->next)
        if (each->handle.numbers[CUP_CONTEXT] == (uintptr_t)context && !each->guard)
            each->guard = Py_NewRef(guard);
    Py_DECREF(guard);
    return 0;
}

/* Drops a reference by `call`, which destroys `green` if that is given; or with no call, directly.
 */
static int release_primary(cup_call *call, CUdevice device, cup_handle *green) {
    cup_await_overdue();
    CUcontext context = cup_primary_context(device);
    if (context && guard_memory(context, device) < 0) return -1;
    int failed = 0;
    cup_freeze_lanes();
    if (call)
        failed = cup_invoke_destroyer(call, green);
    else
        CUP_WITHOUT_GIL(cup_quietly(cuDevicePrimaryCtxRelease_v2(device)));
    bool ended = context && !failed && !cup_primary_context(device);
    PyObject *handles = ended ? handles_in(context) : NULL;
    if (handles)
        end_all(context, handles);
    else
        cup_thaw_lanes(ended ? context : NULL);
    Py_XDECREF(handles);
    return failed || (ended && !handles) ? -1 : 0;
}

PyObject *cup_release_primary(cup_call *call) {
    enum { DEVICE };
    CUdevice device = (CUdevice)call->cells[DEVICE].bits;
    return release_primary(call, device, NULL) < 0 ? NULL : cup_finish(call);
}

PyObject *cup_create_green(cup_call *call) {
    enum { DEVICE = 2 };
    cup_handle *green;
    cup_context_count = UNCOUNTABLE;
    if (cup_invoke_creator(call, &green) < 0) return NULL;
    if (!green) return cup_finish(call);
    green->numbers[CUP_DEVICE] = call->cells[DEVICE].bits;
    green->numbers[CUP_CONTEXT] =
        (uintptr_t)cup_primary_context((CUdevice)call->cells[DEVICE].bits);
    return cup_finish(call);
}

PyObject *cup_destroy_green(cup_call *call) {
    cup_handle *green = cup_subject(call);
    if (!green || !green->known) return cup_destroy(call);
    if (cup_drain_lanes(cup_pointer(green->bits)) < 0) return NULL;
    return release_primary(call, (CUdevice)green->numbers[CUP_DEVICE], green) < 0
               ? NULL
               : cup_finish(call);
}
