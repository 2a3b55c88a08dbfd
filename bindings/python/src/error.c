/* CudaError, and the messages of the exceptions that a wrong argument raises. */

#include "binding.h"

static PyObject *cuda_error;

int cup_init_errors(PyObject *module) {
    cuda_error = PyErr_NewExceptionWithDoc(
        "cuload.CudaError", "A call failed. See its code, name, function, explanation and outputs.",
        PyExc_RuntimeError, NULL);
    return cuda_error ? PyModule_AddObjectRef(module, "CudaError", cuda_error) : -1;
}

void cup_raise(const char *function, CUresult status, const char *explanation, PyObject *outputs) {
    /* `load` can fail before anything has asked for the types. */
    if (!cup_type_CUresult.python && cup_make_enum(&cup_type_CUresult) < 0) return;
    const char *name = "unknown error", *text = NULL;
    PyObject *why = explanation ? cup_load_text(explanation, SIZE_MAX) : PyUnicode_FromString("");
    if (cuGetErrorName(status, &text) == CUDA_SUCCESS) name = text;
    if (!explanation && cuGetErrorString(status, &text) == CUDA_SUCCESS) explanation = text;
    PyObject *error = PyObject_CallFunction(
        cuda_error, "N",
        PyUnicode_FromFormat("%s: %s (%d)%s%s", function, name, (int)status,
                             explanation ? ": " : "", explanation ? explanation : ""));
    PyObject *details = Py_BuildValue(
        "{sN ss ss sN sN}", "code", cup_enum_from(&cup_type_CUresult, status), "name", name,
        "function", function, "explanation", why, "outputs", outputs ? outputs : PyTuple_New(0));
    if (error && details && PyObject_SetAttrString(error, "__dict__", details) == 0)
        PyErr_SetObject(cuda_error, error);
    Py_XDECREF(error);
    Py_XDECREF(details);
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
