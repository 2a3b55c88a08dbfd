/* Values that are passed in place: numbers, enums, handles and addresses. */

#include "binding.h"

static int convert_integer(const cup_type *type, PyObject *object, uint64_t *bits) {
    if (Py_TYPE(object) == cup_type_CUdeviceptr.python || !PyIndex_Check(object))
        return cup_expected(type->kind == CUP_ENUM ? cup_short_name(type) : "an int", object);
    PyObject *number = PyLong_Check(object) ? Py_NewRef(object) : PyNumber_Index(object);
    if (!number) return -1;
    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(number, &overflow);
    bool whole = type->size == 8 && type->least == 0; /* its range is beyond long long */
    *bits = overflow > 0 && whole ? PyLong_AsUnsignedLongLong(number) : (uint64_t)value;
    Py_DECREF(number);
    if (overflow ? overflow > 0 && whole && !PyErr_Occurred()
                 : value >= type->least && value <= type->most)
        return 0;
    return cup_fail(PyExc_OverflowError, "must be from %lld to %llu", type->least,
                    whole ? ULLONG_MAX : (unsigned long long)type->most);
}

static int convert_float(PyObject *object, uint64_t *bits) {
    if (PyObject_TypeCheck(object, cup_handle_class)) return cup_expected("a float", object);
    double value = PyFloat_AsDouble(object);
    return value == -1 && PyErr_Occurred() ? -1 : cup_narrow_float(value, bits);
}

static int convert_stream(PyObject *method, uint64_t *bits) {
    PyObject *pair = PyObject_CallNoArgs(method), *handle;
    int version, failed = -1;
    if (!pair) return -1;
    if (!PyTuple_Check(pair) || !PyArg_ParseTuple(pair, "iO", &version, &handle) || version != 0)
        cup_fail(PyExc_TypeError, "__cuda_stream__() must return (0, handle)");
    else
        failed = cup_to_bits(&cup_type_uint64, handle, bits);
    Py_DECREF(pair);
    return failed;
}

static int convert_handle(const cup_type *type, PyObject *object, uint64_t *bits) {
    static PyObject *name;
    PyObject *method = NULL;
    if (type == &cup_type_CUstream &&
        cup_find_attribute(object, "__cuda_stream__", &name, &method) < 0)
        return -1;
    if (!method) return cup_expected(cup_short_name(type), object);
    int failed = convert_stream(method, bits);
    Py_DECREF(method);
    return failed;
}

/* Whether the elements lie side by side in C order. The type string ends in their size. */
static int is_dense(PyObject *interface) {
    PyObject *strides = PyDict_GetItemString(interface, "strides");
    if (!strides || strides == Py_None) return 1;
    PyObject *shape = PyDict_GetItemString(interface, "shape");
    PyObject *element = PyDict_GetItemString(interface, "typestr");
    if (!shape || !element || !PyTuple_Check(shape) || !PyTuple_Check(strides) ||
        PyTuple_Size(shape) != PyTuple_Size(strides))
        return cup_fail(PyExc_TypeError, "__cuda_array_interface__ is malformed");
    const char *text = PyUnicode_AsUTF8AndSize(element, NULL);
    if (!text) return -1;
    uint64_t step = strtoull(text + strcspn(text, "0123456789"), NULL, 10);
    bool dense = true;
    for (Py_ssize_t i = PyTuple_Size(shape); i-- > 0;) {
        Py_ssize_t length = PyLong_AsSsize_t(PyTuple_GetItem(shape, i));
        Py_ssize_t stride = PyLong_AsSsize_t(PyTuple_GetItem(strides, i));
        if (PyErr_Occurred()) return -1;
        dense = dense && (length == 1 || (uint64_t)stride == step);
        step *= (uint64_t)length;
    }
    return dense || step == 0;
}

int cup_device_array(PyObject *object, bool dense, uint64_t *bits) {
    static PyObject *name;
    PyObject *interface;
    if (cup_find_attribute(object, "__cuda_array_interface__", &name, &interface) < 0) return -1;
    if (!interface) return 0;
    PyObject *data = PyDict_Check(interface) ? PyDict_GetItemString(interface, "data") : NULL;
    PyObject *address = data && PyTuple_Check(data) ? PyTuple_GetItem(data, 0) : NULL;
    int found;
    if (!address || !PyLong_Check(address))
        found = cup_fail(PyExc_TypeError, "__cuda_array_interface__ is malformed");
    else if (cup_to_bits(&cup_type_uint64, address, bits) < 0)
        found = -1;
    else
        found = dense ? is_dense(interface) : 1;
    if (found == 0)
        found = cup_fail(PyExc_ValueError, "the array is not C-contiguous; to pass its address "
                                           "all the same, write CUdeviceptr(array)");
    Py_DECREF(interface);
    return found;
}

static int convert_address(const cup_type *type, PyObject *object, uint64_t *bits) {
    if (PyLong_Check(object)) return convert_integer(type, object, bits);
    if (Py_TYPE(object) == cup_type_CUdeviceptr.python) {
        *bits = ((cup_handle *)object)->bits;
        return 0;
    }
    int found = cup_device_array(object, true, bits);
    if (!found) found = cup_pinned_address(object, bits);
    if (found) return found < 0 ? -1 : 0;
    /* A host array of one integer has __index__ too, which gives its contents. */
    if (PyIndex_Check(object) && !PyObject_HasAttrString(object, "__len__"))
        return convert_integer(type, object, bits);
    return cup_expected("an address, a device array or pinned memory", object);
}

int cup_convert(cup_type *type, PyObject *object, uint64_t *bits) {
    *bits = 0;
    switch (type->kind) {
    case CUP_FLOAT:
        return convert_float(object, bits);
    case CUP_HANDLE:
        return object == Py_None ? 0 : convert_handle(type, object, bits);
    case CUP_ADDRESS:
    case CUP_DEVICE_POINTER:
        return object == Py_None ? 0 : convert_address(type, object, bits);
    case CUP_ENUM:
        if (Py_TYPE(object) != type->python && PyObject_TypeCheck(object, cup_enum_class))
            return cup_expected(cup_short_name(type), object);
        return convert_integer(type, object, bits);
    default:
        return convert_integer(type, object, bits);
    }
}

PyObject *cup_load_text(const char *text, size_t capacity) {
    size_t length = 0;
    while (length < capacity && text[length])
        length++;
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "replace");
}

PyObject *cup_from_bits(cup_type *type, uint64_t bits) {
    cup_cell cell = {bits};
    switch (type->kind) {
    case CUP_HANDLE:
    case CUP_DEVICE_POINTER:
        return cup_handle_from(type, bits);
    case CUP_ENUM:
        return cup_enum_from(type, (long long)bits);
    case CUP_FLOAT:
        return PyFloat_FromDouble(cell.real);
    case CUP_C_STRING:
        return bits ? cup_load_text(cell.pointer, SIZE_MAX) : Py_NewRef(Py_None);
    default:
        return type->least < 0 ? PyLong_FromLongLong((long long)bits)
                               : PyLong_FromUnsignedLongLong(bits);
    }
}

PyObject *cup_load(cup_type *type, const void *at) {
    if (type->kind == CUP_STRUCT) return cup_adopt(type, at);
    return cup_from_bits(type, cup_read_bits(type, at));
}

PyObject *cup_load_all(cup_type *type, const void *at, size_t count) {
    if (type->kind == CUP_BYTE) return PyBytes_FromStringAndSize(at, (Py_ssize_t)count);
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; i < count && list; i++) {
        PyObject *element = cup_load(type, (const char *)at + i * type->size);
        if (!element || PyList_SetItem(list, (Py_ssize_t)i, element) < 0) Py_CLEAR(list);
    }
    return list;
}

PyObject *cup_as_tuple(PyObject *sequence) {
    if (Py_TYPE(sequence) == &PyTuple_Type) return Py_NewRef(sequence);
    if (Py_TYPE(sequence) == &PyList_Type) return PyList_AsTuple(sequence);
    if (PySequence_Check(sequence) && !PyUnicode_Check(sequence)) return PySequence_Tuple(sequence);
    cup_expected("a sequence", sequence);
    return NULL;
}
