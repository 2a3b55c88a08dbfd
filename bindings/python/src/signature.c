/* The parameters of a kernel: their sizes from the driver, their kinds from cuload._kinds. */

#include "binding.h"

/* A signature is kept on the handle object, never by address, and only until something is
 * unloaded: the driver gives the addresses of unloaded kernels to new ones. */
static uint64_t epoch;

/* What their image declares, by the handles of modules, libraries and kernels. Those that come from
 * one image share one dict, which is emptied when it is unloaded. */
static PyObject *declared;

int cup_init_signatures(void) {
    declared = PyDict_New();
    return declared ? 0 : -1;
}

void cup_forget_signatures(void) {
    epoch++;
}

void cup_forget_declarations(uint64_t handle) {
    PyObject *found = cup_lookup(declared, handle);
    if (found && found != Py_None) PyDict_Clear(found);
}

/* `more` may be NULL. */
static PyObject *read_kinds(const char *function, const char *text, PyObject *more) {
    static PyObject *module;
    Py_XINCREF(more);
    if (!module) module = PyImport_ImportModule("cuload._kinds");
    PyObject *found =
        module ? PyObject_CallMethod(module, function, more ? "yO" : "y", text, more) : NULL;
    Py_XDECREF(more);
    return found;
}

static PyObject *declared_for(uint64_t handle) {
    PyObject *found = cup_lookup(declared, handle);
    return found ? found : Py_None;
}

int cup_inherit_declarations(const cup_frame *frame, PyObject *result) {
    uint8_t shape = frame->fields[frame->function->origin].shape;
    const cup_cell *cell = &frame->cells[frame->function->origin];
    PyObject *found = shape == CUP_VALUE ? Py_NewRef(declared_for(cell->bits))
                                         : read_kinds(shape == CUP_IMAGE ? "in_image" : "in_file",
                                                      cell->pointer, NULL);
    bool many = PyList_Check(result);
    int failed = found ? 0 : -1;
    for (Py_ssize_t i = 0; i < (many ? PyList_Size(result) : 1) && !failed; i++) {
        const cup_handle *made = (cup_handle *)(many ? PyList_GetItem(result, i) : result);
        failed = cup_insert(declared, made->bits, found);
    }
    Py_XDECREF(found);
    return failed;
}

static int add_kinds(cup_signature *signature, uint64_t handle, bool kernel) {
    void *pointer = (void *)(uintptr_t)handle;
    const char *name = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    cuload_take_error(kernel ? cuKernelGetName(&name, pointer) : cuFuncGetName(&name, pointer));
    PyEval_RestoreThread(thread);
    if (!name) return 0;
    PyObject *kinds = read_kinds("of_kernel", name, declared_for(handle));
    const char *letters = kinds ? PyBytes_AsString(kinds) : NULL;
    for (int i = 0; letters && i < signature->count && letters[i]; i++)
        signature->parameters[i].kind = letters[i];
    Py_XDECREF(kinds);
    return letters ? 0 : -1;
}

static CUresult ask(uint64_t handle, bool kernel, size_t index, size_t *offset, size_t *size) {
    void *pointer = (void *)(uintptr_t)handle;
    PyThreadState *thread = PyEval_SaveThread();
    CUresult status = kernel ? cuKernelGetParamInfo(pointer, index, offset, size)
                             : cuFuncGetParamInfo(pointer, index, offset, size);
    PyEval_RestoreThread(thread);
    return status;
}

static PyObject *ask_signature(const char *caller, uint64_t handle, bool kernel) {
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, sizeof(cup_signature));
    if (!bytes) return NULL;
    *cup_signature_in(bytes) = (cup_signature){.epoch = epoch};
    for (int count = 0; count < CUP_MOST_BYTES; count++) {
        size_t offset = 0, size = 0;
        CUresult status = ask(handle, kernel, count, &offset, &size);
        /* As in C, a CUfunction may be a CUkernel in disguise. */
        if (status == CUDA_ERROR_INVALID_HANDLE && !kernel && count == 0)
            status = ask(handle, kernel = true, count, &offset, &size);
        const char *explanation = cuload_take_error(status);
        if (status == CUDA_ERROR_INVALID_VALUE) break;
        if (status == CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER || status == CUDA_ERROR_NOT_SUPPORTED ||
            (status == CUDA_SUCCESS && size == 0 && count == 0)) {
            cup_signature_in(bytes)->count = -1;
            break;
        }
        if (status != CUDA_SUCCESS) cup_raise(caller, status, explanation, NULL);
        size_t total = sizeof(cup_signature) + (count + 1) * sizeof(cup_parameter);
        if (status != CUDA_SUCCESS || PyByteArray_Resize(bytes, (Py_ssize_t)total) < 0) {
            Py_DECREF(bytes);
            return NULL;
        }
        cup_signature_in(bytes)->parameters[count] = (cup_parameter){(unsigned)size, '?'};
        cup_signature_in(bytes)->count = count + 1;
        cup_signature_in(bytes)->end = offset + size;
    }
    if (cup_signature_in(bytes)->count > 0 &&
        add_kinds(cup_signature_in(bytes), handle, kernel) < 0)
        Py_CLEAR(bytes);
    return bytes;
}

PyObject *cup_signature_of(const cup_frame *frame, const cup_field *field) {
    const cup_field *function = &frame->fields[field->b];
    PyObject *object = function->shape == CUP_KERNEL ? cup_given(frame, function) : Py_None;
    bool kernel = Py_TYPE(object) == cup_type_CUkernel.python;
    cup_handle *cache =
        kernel || Py_TYPE(object) == cup_type_CUfunction.python ? (cup_handle *)object : NULL;
    if (cache && cache->signature && cup_signature_in(cache->signature)->epoch == epoch)
        return Py_NewRef(cache->signature);
    uint64_t handle = cup_sibling(frame, field->b);
    if (!handle && field->c >= 0) {
        handle = cup_sibling(frame, field->c);
        kernel = true;
    }
    PyObject *bytes = ask_signature(frame->function ? frame->function->name : "cuFuncGetParamInfo",
                                    handle, kernel);
    if (bytes && cache) {
        Py_XDECREF(cache->signature);
        cache->signature = Py_NewRef(bytes);
    }
    return bytes;
}
