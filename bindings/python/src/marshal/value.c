/* Values that are passed in place: numbers, enums, handles and addresses. */

#include "call.h"

static int convert_integer(const cup_type *type, PyObject *object, uint64_t *bits) {
    bool is_int = PyLong_Check(object);
    if (!is_int && !cup_is_index(object))
        return cup_expected(type->kind == CUP_ENUM ? cup_short_name(type) : "an int", object);
    PyObject *number = is_int ? Py_NewRef(object) : PyNumber_Index(object);
    if (!number) return -1;
    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(number, &overflow);
    bool is_uint64 = type->size == sizeof(uint64_t) && type->least == 0;
    bool fits = !overflow && value >= type->least && value <= type->most;
    *bits = (uint64_t)value;
    if (is_uint64 && overflow > 0) {
        *bits = PyLong_AsUnsignedLongLong(number);
        fits = !PyErr_Occurred();
    }
    Py_DECREF(number);
    if (fits) return 0;
    return cup_fail(PyExc_OverflowError, "must be from %lld to %llu", type->least,
                    is_uint64 ? ULLONG_MAX : (unsigned long long)type->most);
}

static int convert_float(const cup_type *type, PyObject *object, uint64_t *bits) {
    if (PyObject_TypeCheck(object, cup_handle_class)) return cup_expected("a float", object);
    double value = PyFloat_AsDouble(object);
    if (value == -1 && PyErr_Occurred()) return -1;
    if (type->size < sizeof value) return cup_narrow_float(value, bits);
    *bits = (cup_cell){.wide_real = value}.bits;
    return 0;
}

static int refuse_int(const cup_type *type, PyObject *object) {
    const char *name = cup_short_name(type);
    if (Py_TYPE(object) != &PyLong_Type) return cup_expected(name, object);
    return cup_fail(PyExc_TypeError,
                    "expected %s, not int; pass the object itself, or %s(n) if n is its address",
                    name, name);
}

/* An int stands for any address, but for no handle, unless the type takes 0 for NULL. */
int cup_refer(cup_type *type, PyObject *object, uint64_t *bits, cup_handle **handle) {
    *handle = NULL;
    *bits = 0;
    if (object == Py_None) return 0;
    if (Py_TYPE(object) == type->python) {
        *handle = (cup_handle *)Py_NewRef(object);
    } else if (!PyLong_Check(object)) {
        *handle = type->adapter->wrap(type, object, false);
        if (!*handle) return -1;
    } else if (type->kind != CUP_HANDLE) {
        return convert_integer(type, object, bits);
    } else {
        bool null = Py_TYPE(object) == &PyLong_Type && cup_take_int(type, object, bits);
        return null ? 0 : refuse_int(type, object);
    }
    *bits = (*handle)->bits;
    return 0;
}

int cup_convert(cup_type *type, PyObject *object, uint64_t *bits) {
    *bits = 0;
    if (type->kind >= CUP_ADDRESS) {
        cup_handle *handle;
        int failed = cup_refer(type, object, bits, &handle);
        if (handle && !cup_is_alive(handle)) failed = cup_refuse_ended(handle);
        Py_XDECREF((PyObject *)handle);
        return failed;
    }
    if (type->kind == CUP_FLOAT) return convert_float(type, object, bits);
    if (type->kind == CUP_ENUM && Py_TYPE(object) != type->python &&
        PyObject_TypeCheck(object, cup_enum_class))
        return cup_expected(cup_short_name(type), object);
    return convert_integer(type, object, bits);
}

PyObject *cup_from_bits(const cup_call *call, cup_type *type, uint64_t bits) {
    cup_cell cell = {bits};
    switch (type->kind) {
    case CUP_HANDLE:
    case CUP_POINTER:
        return call ? cup_handle_result(call, type, bits)
                    : (PyObject *)cup_handle_from(type, bits, NULL);
    case CUP_ENUM:
        return cup_enum_from(type, (long long)bits);
    case CUP_FLOAT:
        return PyFloat_FromDouble(type->size == sizeof cell.real ? cell.real : cell.wide_real);
    case CUP_C_STRING:
        return bits ? cup_load_text(cell.pointer, strlen(cell.pointer)) : Py_NewRef(Py_None);
    default:
        return cup_from_integer(type, bits);
    }
}

PyObject *cup_load(const cup_call *call, cup_type *type, const void *at) {
    if (type->kind == CUP_STRUCT) return cup_adopt(call, type, at);
    uint64_t bits = cup_read_bits(type, at);
    cup_handle *recalled = NULL;
    if (call && call->earlier && type->kind == CUP_POINTER &&
        cup_recall_handle(call, type, bits, &recalled) < 0)
        return NULL;
    return recalled ? (PyObject *)cup_as_found(recalled) : cup_from_bits(call, type, bits);
}

PyObject *cup_load_all(const cup_call *call, cup_type *type, const void *at, size_t count) {
    if (type->kind == CUP_BYTE) return PyBytes_FromStringAndSize(at, (Py_ssize_t)count);
    bool are_handles = call && type->kind == CUP_HANDLE;
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; i < count && list; i++) {
        PyObject *element = are_handles ? cup_handle_result(call, type, ((const uint64_t *)at)[i])
                                        : cup_load(call, type, (const char *)at + i * type->size);
        if (!element || PyList_SetItem(list, (Py_ssize_t)i, element) < 0) Py_CLEAR(list);
    }
    return list;
}
