/* Images of code, and the modules and libraries that are made of them. */

#include "../../../common/extent.h"
#include "driver.h"

/* The image as `bytes`, which cannot change, and always has a NUL behind it. */
static PyObject *frozen_image(const cup_frame *frame, const cup_field *field, PyObject *object) {
    PyObject *source = PyUnicode_Check(object) ? PyUnicode_AsUTF8String(object) : Py_NewRef(object);
    if (!source || (Py_TYPE(source) == &PyBytes_Type && field->length < 0)) return source;
    Py_buffer view;
    int failed = cup_get_buffer(source, &view, false);
    Py_DECREF(source);
    if (failed) return NULL;
    uint64_t size = field->length < 0 ? (uint64_t)view.len : cup_sibling(frame, field->length);
    PyObject *copy = cup_check_length((uint64_t)view.len, size) < 0
                         ? NULL
                         : PyBytes_FromStringAndSize(view.buf, (Py_ssize_t)size);
    PyBuffer_Release(&view);
    return copy;
}

static uint64_t binary_size(PyObject *image) {
    return cub_image_size(PyBytes_AsString(image), (uint64_t)PyBytes_Size(image));
}

/* The driver reads an image to its own end: a binary must be whole, and text must end in NUL. */
static int pass_image(cup_frame *frame, const cup_field *field, PyObject *object) {
    cup_note *image = cup_hold(&frame->call->scope, frozen_image(frame, field, object));
    if (!image) return -1;
    uint64_t needed = binary_size(image->object);
    if (needed == CUB_IMAGE_WRAPPER)
        return cup_fail(PyExc_ValueError, "this wrapper only points at a fat binary: pass that");
    *cup_place(frame, field) = image->data = PyBytes_AsString(image->object);
    if (cup_check_length((uint64_t)PyBytes_Size(image->object), needed) == 0) return 0;
    return cup_blame("the image is cut short");
}

const cup_custom cup_image = {.pass = pass_image};

/* Borrowed: the PTX that a call has loaded, from memory or from a file, or None for a binary. */
static PyObject *loaded_text(const cup_call *call) {
    const cup_note *code = call->scope.notes;
    while (code->data != call->cells[CUP_CODE].pointer)
        code = code->next;
    bool is_text = code->object != Py_None && !binary_size(code->object);
    return is_text ? code->object : Py_None;
}

/* The text is read only if a kernel is launched. */
static PyObject *load(cup_call *call, bool in_context) {
    cup_handle *made;
    if (cup_invoke_creator(call, &made) < 0) return NULL;
    if (!made) return cup_finish(call);
    if (in_context) made->numbers[CUP_CONTEXT] = cup_lasting_context(cup_current_context());
    cup_set_slot(&made->objects[CUP_PTX], loaded_text(call));
    return cup_finish(call);
}

PyObject *cup_load_module(cup_call *call) {
    return load(call, true);
}

PyObject *cup_load_library(cup_call *call) {
    return load(call, false);
}

/* An old driver cannot tell a kernel's name later, which is what leads to its parameters. */
PyObject *cup_find_kernel(cup_call *call) {
    enum { KERNEL, CODE, NAME };
    cup_handle *kernel = (cup_handle *)cup_run(call);
    const char *name = call->cells[NAME].pointer;
    if (!kernel || !name || kernel->objects[CUP_NAME]) return (PyObject *)kernel;
    kernel->objects[CUP_NAME] = PyBytes_FromString(name);
    if (!kernel->objects[CUP_NAME]) Py_CLEAR(kernel);
    return (PyObject *)kernel;
}
