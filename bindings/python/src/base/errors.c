/* The messages of the exceptions that a wrong argument raises. */

#include "base.h"

int cup_fail(PyObject *exception, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    PyErr_FormatV(exception, format, arguments);
    va_end(arguments);
    return -1;
}

int cup_expected(const char *wanted, PyObject *found) {
    PyObject *name = PyType_GetName(Py_TYPE(found));
    if (name) cup_fail(PyExc_TypeError, "expected %s, not %U", wanted, name);
    Py_XDECREF(name);
    return -1;
}

int cup_no_memory(void) {
    PyErr_NoMemory();
    return -1;
}

/* An exception with a traceback comes from the caller's own code, and is left as it is. */
int cup_blame(const char *format, ...) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    if (traceback || (type != PyExc_TypeError && type != PyExc_ValueError &&
                      type != PyExc_OverflowError && type != PyExc_BufferError)) {
        PyErr_Restore(type, value, traceback);
        return -1;
    }
    va_list arguments;
    va_start(arguments, format);
    PyObject *place = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    if (place) PyErr_Format(type, "%U: %S", place, value ? value : Py_None);
    Py_XDECREF(place);
    Py_XDECREF(value);
    Py_DECREF(type);
    return -1;
}
