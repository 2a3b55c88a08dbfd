/* Host memory: a contiguous buffer, or another library's array on the host. */

#include "call.h"

/* The names of members stand between colons. */
bool cup_format_has(const char *format, const char *letters) {
    for (bool in_name = false; format && *format; format++) {
        if (*format == ':') in_name = !in_name;
        if (!in_name && strchr(letters, *format)) return true;
    }
    return false;
}

/* The format is asked for separately, since that takes time and NumPy has none for dates. */
static bool holds_objects(PyObject *object) {
    Py_buffer view;
    if (PyObject_GetBuffer(object, &view, PyBUF_RECORDS_RO) < 0) {
        PyErr_Clear();
        return false;
    }
    bool found = cup_format_has(view.format, "O");
    PyBuffer_Release(&view);
    return found;
}

static int get_host_array(PyObject *object, Py_buffer *view) {
    cup_consumer consumer = {.may_write = true};
    cup_array array;
    if (PyLong_Check(object))
        return cup_expected("a buffer, such as host_view(address, size)", object);
    int found = cup_read_array(object, &consumer, &array), failed = -1;
    if (found < 0) return -1;
    if (!found)
        cup_expected("a buffer", object);
    else if (!array.on_host)
        cup_fail(PyExc_TypeError, "expected host memory, not an array on the device");
    else if (!array.dense)
        cup_fail(PyExc_ValueError, "the array is not C-contiguous");
    else
        failed = PyBuffer_FillInfo(view, array.keeper ? array.keeper : object,
                                   (void *)(uintptr_t)array.address, (Py_ssize_t)array.size,
                                   array.readonly, PyBUF_SIMPLE);
    Py_XDECREF(array.keeper);
    return failed;
}

int cup_get_buffer(PyObject *object, Py_buffer *view, bool writable) {
    if (PyObject_CheckBuffer(object) ? PyObject_GetBuffer(object, view, PyBUF_SIMPLE) < 0
                                     : get_host_array(object, view) < 0)
        return -1;
    bool objects = view->itemsize >= (Py_ssize_t)sizeof(void *) && holds_objects(object);
    if (!objects && (!writable || !view->readonly)) return 0;
    PyBuffer_Release(view);
    if (objects)
        return cup_fail(PyExc_TypeError, "this array holds Python objects, not their values");
    return cup_refuse_read_only();
}

int cup_refuse_read_only(void) {
    return cup_fail(PyExc_TypeError, "the call writes to this memory, but it is read-only");
}

int cup_check_length(uint64_t available, uint64_t needed) {
    if (needed <= available) return 0;
    return cup_fail(PyExc_ValueError, "needs %llu bytes, but the buffer has %llu",
                    (unsigned long long)needed, (unsigned long long)available);
}
