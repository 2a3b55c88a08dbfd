/* Small helpers over Python's objects. */

#include "base.h"

PyObject *cup_interned(cup_name *name) {
    if (!name->interned) name->interned = PyUnicode_InternFromString(name->text);
    return name->interned;
}

PyObject *cup_attribute(PyObject *owner, cup_name *name) {
    return cup_interned(name) ? PyObject_GetAttr(owner, name->interned) : NULL;
}

PyObject *cup_call_method(PyObject *owner, cup_name *name, PyObject *argument) {
    if (!cup_interned(name)) return NULL;
    return PyObject_CallMethodObjArgs(owner, name->interned, argument, NULL);
}

int cup_find_attribute(PyObject *owner, cup_name *name, PyObject **found) {
    *found = cup_attribute(owner, name);
    if (*found) return 1;
    if (!PyErr_ExceptionMatches(PyExc_AttributeError)) return -1;
    PyErr_Clear();
    return 0;
}

int cup_take_unsigned(PyObject *number, uint64_t *value) {
    if (!number) return -1;
    *value = PyLong_AsSize_t(number);
    Py_DECREF(number);
    return *value == UINT64_MAX && PyErr_Occurred() ? -1 : 0;
}

PyObject *cup_as_tuple(PyObject *sequence) {
    if (Py_TYPE(sequence) == &PyTuple_Type) return Py_NewRef(sequence);
    if (Py_TYPE(sequence) == &PyList_Type) return PyList_AsTuple(sequence);
    if (PySequence_Check(sequence) && !PyUnicode_Check(sequence)) return PySequence_Tuple(sequence);
    cup_expected("a sequence", sequence);
    return NULL;
}

PyObject *cup_load_text(const char *text, size_t capacity) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strnlen(text, capacity), "replace");
}

int cup_define(PyObject *names, const char *name, PyObject *value) {
    int failed = value ? PyDict_SetItemString(names, name, value) : -1;
    Py_XDECREF(value);
    return failed;
}

PyObject *cup_helper(const char *module, const char *function) {
    PyObject *name = PyUnicode_FromString(module);
    PyObject *imported = name ? PyImport_GetModule(name) : NULL;
    if (!imported && !PyErr_Occurred()) imported = PyImport_Import(name);
    PyObject *callable = imported ? PyObject_GetAttrString(imported, function) : NULL;
    Py_XDECREF(name);
    Py_XDECREF(imported);
    return callable;
}

PyObject *cup_call_helper(const char *module, const char *function, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *callable = arguments ? cup_helper(module, function) : NULL;
    PyObject *result = callable ? PyObject_CallObject(callable, arguments) : NULL;
    Py_XDECREF(arguments);
    Py_XDECREF(callable);
    return result;
}

int cup_append(PyObject **list, PyObject *item) {
    if (!*list) CUP_WITHOUT_COLLECTING(*list = PyList_New(0));
    return *list ? PyList_Append(*list, item) : -1;
}

PyTypeObject *cup_make_class(const char *name, size_t size, unsigned flags, PyType_Slot *slots,
                             PyTypeObject *base) {
    PyType_Spec spec = {name, (int)size, 0, Py_TPFLAGS_DEFAULT | flags, slots};
    return (PyTypeObject *)PyType_FromSpecWithBases(&spec, (PyObject *)base);
}

PyTypeObject *cup_make_inner_class(const char *name, size_t size, destructor deallocate) {
    PyType_Slot slots[] = {CUP_SLOT(Py_tp_dealloc, deallocate), {0}};
    unsigned flags = Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION;
    return cup_make_class(name, size, flags, slots, NULL);
}

/* This sets tp_vectorcall, which the stable ABI of 3.11 hides. It has the same place in each
 * release up to 3.14; a later one does without. */
void cup_set_fast_call(PyTypeObject *python,
                       PyObject *(*call)(PyObject *, PyObject *const *, size_t, PyObject *)) {
#ifdef Py_LIMITED_API
    enum { TP_NEW = 39, TP_VECTORCALL = 50, PYTHON_3_15 = 0x030F0000 };
    void **words = (void **)python;
    if (Py_Version < PYTHON_3_15 && words[TP_NEW] == PyType_GetSlot(python, Py_tp_new))
        words[TP_VECTORCALL] = (void *)(uintptr_t)call;
#else
    python->tp_vectorcall = call;
#endif
}

void cup_deallocate(PyObject *self) {
    PyTypeObject *python = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF((PyObject *)python);
}
