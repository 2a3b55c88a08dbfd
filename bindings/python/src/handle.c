/* Handles and device pointers: numbers that know their kind, and own nothing. */

#include "binding.h"

PyTypeObject *cup_handle_class;

static uint64_t bits_of(PyObject *handle) {
    return ((cup_handle *)handle)->bits;
}

PyObject *cup_handle_from(cup_type *type, uint64_t bits) {
    PyObject *recent = type->recent;
    if (recent && bits_of(recent) == bits && !((cup_handle *)recent)->signature)
        return Py_NewRef(recent);
    if (recent && Py_REFCNT(recent) == 1 && !((cup_handle *)recent)->signature) {
        ((cup_handle *)recent)->bits = bits;
        return Py_NewRef(recent);
    }
    cup_handle *handle = PyObject_Malloc(sizeof *handle);
    if (!handle) return PyErr_NoMemory();
    handle->bits = bits;
    handle->signature = NULL;
    type->recent = Py_NewRef(PyObject_Init((PyObject *)handle, type->python));
    Py_XDECREF(recent);
    return (PyObject *)handle;
}

static PyObject *handle_new(PyTypeObject *python, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"", NULL};
    cup_type *type = cup_type_of(python);
    PyObject *value = Py_None;
    uint64_t bits;
    if (!type || !PyArg_ParseTupleAndKeywords(arguments, keywords, "|O", names, &value))
        return NULL;
    int found = type->kind == CUP_DEVICE_POINTER ? cup_device_array(value, false, &bits) : 0;
    bool number = type->kind == CUP_HANDLE && PyIndex_Check(value);
    if (found < 0 || (!found && cup_to_bits(number ? &cup_type_uint64 : type, value, &bits) < 0))
        return NULL;
    return cup_handle_from(type, bits);
}

static void handle_dealloc(PyObject *self) {
    Py_XDECREF(((cup_handle *)self)->signature);
    cup_deallocate(self);
}

static PyObject *handle_int(PyObject *self) {
    return PyLong_FromUnsignedLongLong(bits_of(self));
}

static int handle_bool(PyObject *self) {
    return bits_of(self) != 0;
}

/* The low bits of an address are all alike. */
static Py_hash_t handle_hash(PyObject *self) {
    return (Py_hash_t)((bits_of(self) ^ bits_of(self) >> 8) & (uint64_t)PY_SSIZE_T_MAX);
}

static PyObject *handle_compare(PyObject *self, PyObject *other, int operation) {
    bool ordered = Py_TYPE(self) == cup_type_CUdeviceptr.python;
    if (Py_TYPE(self) != Py_TYPE(other) || (!ordered && operation != Py_EQ && operation != Py_NE))
        Py_RETURN_NOTIMPLEMENTED;
    Py_RETURN_RICHCOMPARE(bits_of(self), bits_of(other), operation);
}

static PyObject *handle_repr(PyObject *self) {
    char digits[20];
    const cup_type *type = cup_type_of(Py_TYPE(self));
    snprintf(digits, sizeof digits, "%llx", (unsigned long long)bits_of(self));
    return type ? PyUnicode_FromFormat("%s(0x%s)", cup_short_name(type), digits) : NULL;
}

static PyObject *handle_reduce(PyObject *self, PyObject *unused) {
    (void)unused;
    return Py_BuildValue("O(N)", Py_TYPE(self), handle_int(self));
}

static bool is_pointer(PyObject *object) {
    return Py_TYPE(object) == cup_type_CUdeviceptr.python;
}

static PyObject *moved(PyObject *pointer, PyObject *offset, bool backwards) {
    if (!is_pointer(pointer) || is_pointer(offset) || !PyIndex_Check(offset))
        Py_RETURN_NOTIMPLEMENTED;
    long long step = PyLong_AsLongLong(offset);
    if (step == -1 && PyErr_Occurred()) return NULL;
    uint64_t from = bits_of(pointer),
             to = backwards ? from - (uint64_t)step : from + (uint64_t)step;
    if (step != 0 && (to < from) != ((step < 0) != backwards))
        return PyErr_Format(PyExc_OverflowError, "the address would leave the range of 64 bits");
    return cup_handle_from(&cup_type_CUdeviceptr, to);
}

static PyObject *pointer_add(PyObject *left, PyObject *right) {
    return is_pointer(left) ? moved(left, right, false) : moved(right, left, false);
}

static PyObject *pointer_subtract(PyObject *left, PyObject *right) {
    if (!is_pointer(left) || !is_pointer(right)) return moved(left, right, true);
    return PyLong_FromLongLong((long long)(bits_of(left) - bits_of(right)));
}

int cup_init_handles(PyObject *module) {
    static PyMethodDef methods[] = {{"__reduce__", handle_reduce, METH_NOARGS, NULL}, {0}};
    PyType_Slot slots[] = {
        CUP_SLOT(Py_tp_new, handle_new),
        CUP_SLOT(Py_tp_dealloc, handle_dealloc),
        CUP_SLOT(Py_tp_repr, handle_repr),
        CUP_SLOT(Py_tp_hash, handle_hash),
        CUP_SLOT(Py_tp_richcompare, handle_compare),
        CUP_SLOT(Py_nb_int, handle_int),
        CUP_SLOT(Py_nb_bool, handle_bool),
        {Py_tp_methods, methods},
        {Py_tp_doc, "An address of one kind. It converts to and from int, and owns nothing."},
        {0},
    };
    cup_handle_class = cup_make_class("cuload.Handle", sizeof(cup_handle),
                                      Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE, slots, NULL);
    return cup_handle_class ? PyModule_AddType(module, cup_handle_class) : -1;
}

int cup_make_handle(cup_type *type) {
    PyType_Slot slots[] = {
        CUP_SLOT(Py_nb_index, handle_int),
        CUP_SLOT(Py_nb_add, pointer_add),
        CUP_SLOT(Py_nb_subtract, pointer_subtract),
        CUP_SLOT(Py_tp_dealloc, handle_dealloc),
        {0},
    };
    PyType_Slot *own = type->kind == CUP_DEVICE_POINTER ? slots : slots + 3;
    return cup_register(
        type, cup_make_class(type->name, 0, Py_TPFLAGS_IMMUTABLETYPE, own, cup_handle_class));
}
