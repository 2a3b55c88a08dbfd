/* What the classes of enums, handles and structs have in common, and small helpers. */

#include "binding.h"

static PyObject *types_by_class;

PyTypeObject *cup_make_class(const char *name, size_t size, unsigned flags, PyType_Slot *slots,
                             PyTypeObject *base) {
    PyType_Spec spec = {name, (int)size, 0, Py_TPFLAGS_DEFAULT | flags, slots};
    return (PyTypeObject *)PyType_FromSpecWithBases(&spec, (PyObject *)base);
}

int cup_register(cup_type *type, PyTypeObject *python) {
    if (!types_by_class) types_by_class = PyDict_New();
    if (!python || !types_by_class) return -1;
    type->python = python;
    PyObject *address = PyLong_FromVoidPtr(type);
    int failed = address ? PyDict_SetItem(types_by_class, (PyObject *)python, address) : -1;
    Py_XDECREF(address);
    return failed;
}

cup_type *cup_type_of(PyTypeObject *python) {
    PyObject *address = types_by_class ? PyDict_GetItem(types_by_class, (PyObject *)python) : NULL;
    cup_type *type = address ? PyLong_AsVoidPtr(address) : NULL;
    if (type && type->python == python) return type;
    cup_fail(PyExc_TypeError, "%R is not a type of the driver API", python);
    return NULL;
}

const char *cup_short_name(const cup_type *type) {
    const char *dot = strchr(type->name, '.');
    return dot ? dot + 1 : type->name;
}

PyObject *cup_allocate(PyTypeObject *python) {
    return PyType_GenericAlloc(python, 0);
}

void cup_deallocate(PyObject *self) {
    PyTypeObject *python = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF((PyObject *)python);
}

PyObject *cup_lookup(PyObject *dict, uint64_t number) {
    PyObject *key = PyLong_FromUnsignedLongLong(number);
    PyObject *value = key ? PyDict_GetItemWithError(dict, key) : NULL;
    Py_XDECREF(key);
    return value;
}

int cup_insert(PyObject *dict, uint64_t number, PyObject *value) {
    PyObject *key = PyLong_FromUnsignedLongLong(number);
    int failed = !key ? -1 : value ? PyDict_SetItem(dict, key, value) : PyDict_DelItem(dict, key);
    Py_XDECREF(key);
    return failed;
}

int cup_find_attribute(PyObject *owner, const char *name, PyObject **interned, PyObject **object) {
    if (!*interned) *interned = PyUnicode_InternFromString(name);
    if (!*interned) return -1;
    *object = PyObject_GetAttr(owner, *interned);
    if (*object) return 0;
    if (!PyErr_ExceptionMatches(PyExc_AttributeError)) return -1;
    PyErr_Clear();
    return 0;
}
