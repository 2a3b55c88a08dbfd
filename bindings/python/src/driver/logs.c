/* What the driver's compiler and linker say of code that they reject. A call that takes options is
 * always given a log. Any other is made again with one, so that success costs nothing. */

#include "driver.h"

static const char LOG[] = "log";

int cup_keep_log(cup_scope *scope, char *log, size_t size) {
    if (!size) return 0;
    const cup_note *note = cup_hold(scope, PyCapsule_New(log, LOG, NULL));
    return note ? PyCapsule_SetContext(note->object, cup_pointer(size)) : -1;
}

static PyObject *as_text(const char *log, size_t size) {
    size = strnlen(log, size);
    while (size && log[size - 1] == '\n')
        size--;
    return size ? cup_load_text(log, size) : NULL;
}

static PyObject *text_if_log(PyObject *held) {
    if (!PyCapsule_IsValid(held, LOG)) return NULL;
    return as_text(PyCapsule_GetPointer(held, LOG), (uintptr_t)PyCapsule_GetContext(held));
}

static PyObject *log_of_call(const cup_call *call) {
    PyObject *text = NULL;
    for (const cup_note *note = call->scope.notes; note && !text; note = note->next)
        text = text_if_log(note->object);
    return text;
}

/* A linker or a library keeps what it was made with, and compiles later. */
static PyObject *log_of_maker(const cup_handle *made) {
    const cup_loan *loan = (const cup_loan *)made->objects[CUP_ARGUMENTS];
    PyObject *text = NULL;
    for (Py_ssize_t i = 0; loan && loan->attached && i < PyList_Size(loan->attached) && !text; i++)
        text = text_if_log(PyList_GetItem(loan->attached, i));
    return text;
}

/* Needs no GIL. */
static void load_with_log(const void *image, char *log) {
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, cup_pointer(CUP_LOG_SIZE)};
    CUmodule module;
    if (cup_quietly(cuModuleLoadDataEx(&module, image, sizeof options / sizeof *options, options,
                                       values)) == CUDA_SUCCESS)
        cup_quietly(cuModuleUnload(module));
}

static PyObject *log_of_image(cup_call *call, const void *image) {
    char *log = cup_room(&call->scope, CUP_LOG_SIZE, 1, 1);
    if (!log) return NULL;
    CUP_WITHOUT_GIL(load_with_log(image, log));
    return as_text(log, CUP_LOG_SIZE);
}

/* Consumes `bytes`, which may be NULL. */
static PyObject *log_of_bytes(cup_call *call, PyObject *bytes) {
    if (!cup_hold(&call->scope, bytes) || !PyBytes_Check(bytes)) return NULL;
    return log_of_image(call, PyBytes_AsString(bytes));
}

static PyObject *log_of_source(cup_call *call) {
    const char *source = call->cells[CUP_CODE].pointer;
    if (call->function->fields[CUP_CODE].shape != CUP_STRING) return log_of_image(call, source);
    return log_of_bytes(call, cup_call_helper("cuload._files", "image_in", "(y)", source));
}

static PyObject *log_of_claims(cup_call *call) {
    for (size_t i = 0; i < call->scope.claim_count; i++) {
        const cup_handle *made = call->scope.claims[i];
        while (made->owner)
            made = made->owner;
        if (made->type != &cup_type_CUlinkState && made->type != &cup_type_CUlibrary) continue;
        PyObject *text = log_of_maker(made), *ptx = made->objects[CUP_PTX];
        return text || !ptx ? text : log_of_bytes(call, Py_NewRef(ptx));
    }
    return NULL;
}

PyObject *cup_log_of(cup_call *call) {
    PyObject *text = log_of_call(call);
    if (text) return text;
    bool loads = call->function->run == cup_load_module || call->function->run == cup_load_library;
    return loads ? log_of_source(call) : log_of_claims(call);
}
