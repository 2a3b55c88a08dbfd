/* A library that is opened and closed, as NVML is. It counts those calls, and the last close frees
 * what its handles point at. That one may come from other code in the process, unseen. So the
 * binding opens the library once more before it gives out a handle, and ends every handle before it
 * closes that again. */

#include "libraries.h"

static int invoke_bare(const cup_function *function) {
    int status;
    CUP_WITHOUT_GIL(status = function->invoke(NULL));
    return status;
}

/* Gives whether a call on another thread is using one. */
static bool end_handles(cup_type *type) {
    bool in_use = false;
    for (size_t i = 0; i < type->known.capacity; i++) {
        /* Another entry may move into the place of one that has gone. */
        for (cup_handle *handle; (handle = type->known.entries[i].value) != NULL;) {
            if (handle->users) in_use = true;
            cup_end(handle);
        }
    }
    return in_use;
}

/* A call that is under way keeps the library open, until the next last close. */
static void note_close(cup_session *session, const cup_library *library) {
    if (session->opened) session->opened--;
    if (session->opened) return;
    bool in_use = false;
    session->ends++;
    for (cup_type *const *type = library->types; *type; type++)
        if (end_handles(*type)) in_use = true;
    if (!session->is_held || in_use) return;
    session->is_held = false;
    invoke_bare(session->close);
}

static int hold(cup_session *session) {
    /* Other code has opened it, and the program may close it on that code's behalf. */
    if (!session->opened) session->opened = 1;
    if (session->is_held) return 0;
    int status = invoke_bare(session->open);
    if (status) return cup_raise_for(session->open->library, session->open->name, status);
    if (session->is_held) invoke_bare(session->close); /* another thread came first */
    session->is_held = true;
    return 0;
}

int cup_note_in_session(const cup_call *call, unsigned ends_before) {
    const cup_function *function = call->function;
    cup_session *session = &((cup_guest *)function->library)->session;
    if (function->traits & CUP_OPENS) session->opened++;
    if (function->traits & CUP_CLOSES) note_close(session, function->library);
    if (!(function->traits & CUP_NEEDS_OPEN)) return 0;
    /* Holding lets other threads run, so the count is compared again after it. */
    if (session->ends == ends_before && hold(session) < 0) return -1;
    if (session->ends == ends_before) return 0;
    return cup_fail(PyExc_RuntimeError, "%s: another thread has called %s meanwhile",
                    function->name, session->close->name);
}

PyObject *cup_explain_session(cup_call *call, bool *is_log) {
    const cup_session *session = &((cup_guest *)call->function->library)->session;
    *is_log = false;
    if (call->status != session->not_open || call->function->traits & CUP_OPENS) return NULL;
    PyObject *cause = PyUnicode_FromFormat("call %s() first", session->open->name);
    if (!cause) PyErr_Clear();
    return cause;
}
