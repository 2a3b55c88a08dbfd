/* The classes of handles and pointers. Collecting one destroys nothing. */

#include "classes.h"

PyTypeObject *cup_handle_class;

static uint64_t bits_of(PyObject *handle) {
    return ((cup_handle *)handle)->bits;
}

/* The memory of handles that have gone. */
enum { MOST_SPARE = 64 };
static PyObject *spare[MOST_SPARE];
static int spare_count;

static CUP_INLINE cup_handle *new_handle(cup_type *type, uint64_t bits, cup_handle *owner) {
    PyTypeObject *python = type->python ? type->python : cup_handle_class;
    cup_handle *handle;
    if (spare_count)
        handle = cup_revive(spare[--spare_count], python);
    else
        CUP_WITHOUT_COLLECTING(handle = PyObject_GC_New(cup_handle, python));
    if (!handle) return NULL;
    static const cup_handle blank;
    memcpy(&handle->bits, &blank.bits, sizeof blank - offsetof(cup_handle, bits));
    handle->bits = bits;
    handle->type = type;
    handle->owner = (cup_handle *)Py_XNewRef((PyObject *)owner);
    return handle;
}

cup_handle *cup_new_handle(cup_type *type, uint64_t bits, cup_handle *owner) {
    return new_handle(type, bits, owner);
}

/* Only a source can lead back to its handle. The source's own class breaks such a cycle. */
cup_handle *cup_stand_for(cup_type *type, uint64_t bits, PyObject *source, uint64_t base) {
    cup_handle *handle = cup_new_handle(type, bits, NULL);
    if (!handle) return NULL;
    handle->source = Py_NewRef(source);
    handle->base = base;
    PyObject_GC_Track(handle);
    return handle;
}

static int handle_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((cup_handle *)self)->source);
    return 0;
}

static void handle_dealloc(PyObject *self) {
    cup_handle *handle = (cup_handle *)self;
    PyTypeObject *python = Py_TYPE(self);
    if (handle->source) PyObject_GC_UnTrack(self);
    Py_XDECREF(handle->source);
    Py_XDECREF(handle->undo_with);
    for (int i = 0; i < CUP_HANDLE_OBJECTS; i++)
        Py_XDECREF(handle->objects[i]);
    Py_XDECREF((PyObject *)handle->owner);
    if (CUP_REUSES_OBJECTS && spare_count < MOST_SPARE)
        spare[spare_count++] = self;
    else
        PyObject_GC_Del(self);
    Py_DECREF((PyObject *)python);
}

static CUP_INLINE cup_handle *by_number(cup_type *type, uint64_t bits) {
    cup_handle *known = cup_known(type, bits);
    if (!known) return new_handle(type, bits, NULL);
    return cup_as_found((cup_handle *)Py_NewRef((PyObject *)known));
}

static CUP_INLINE cup_handle *convert(cup_type *type, PyObject *value) {
    uint64_t bits = 0;
    if (Py_TYPE(value) != &PyLong_Type) {
        if (Py_TYPE(value) == type->python) return (cup_handle *)Py_NewRef(value);
        if (value != Py_None && !PyLong_Check(value)) return type->adapter->wrap(type, value, true);
    }
    if (value != Py_None && cup_to_bits(&cup_type_uint64, value, &bits) < 0) return NULL;
    return by_number(type, bits);
}

/* `value` is None if there are no arguments. */
static CUP_INLINE PyObject *construct(PyTypeObject *python, PyObject *value, bool has_more) {
    cup_type *type = cup_type_of(python);
    if (!type) return NULL;
    if (has_more)
        return PyErr_Format(PyExc_TypeError, "%s() takes at most one argument, by position",
                            cup_short_name(type));
    cup_handle *handle;
    CUP_LOCKED(handle = convert(type, value));
    return (PyObject *)handle;
}

static PyObject *handle_new(PyTypeObject *python, PyObject *arguments, PyObject *keywords) {
    Py_ssize_t count = Py_SIZE(arguments);
    return construct(python, count ? PyTuple_GetItem(arguments, 0) : Py_None,
                     count > 1 || (keywords && PyDict_Size(keywords)));
}

static PyObject *handle_fast_call(PyObject *python, PyObject *const *arguments, size_t given,
                                  PyObject *keywords) {
    Py_ssize_t count = cup_argument_count(given);
    return construct((PyTypeObject *)python, count ? arguments[0] : Py_None,
                     count > 1 || (keywords && Py_SIZE(keywords)));
}

static PyObject *handle_int(PyObject *self) {
    return PyLong_FromUnsignedLongLong(bits_of(self));
}

static int handle_bool(PyObject *self) {
    return bits_of(self) != 0;
}

static Py_hash_t handle_hash(PyObject *self) {
    return (Py_hash_t)cup_hash(bits_of(self));
}

static PyObject *handle_compare(PyObject *self, PyObject *other, int operation) {
    bool ordered = ((cup_handle *)self)->type->kind == CUP_POINTER;
    if (Py_TYPE(self) != Py_TYPE(other) || (!ordered && operation != Py_EQ && operation != Py_NE))
        Py_RETURN_NOTIMPLEMENTED;
    Py_RETURN_RICHCOMPARE(bits_of(self), bits_of(other), operation);
}

static PyObject *handle_repr(PyObject *self) {
    char digits[sizeof "ffffffffffffffff"];
    snprintf(digits, sizeof digits, "%llx", (unsigned long long)bits_of(self));
    return PyUnicode_FromFormat("%s(0x%s)", cup_short_name(((cup_handle *)self)->type), digits);
}

/* NULL and the default streams are the same in every process. */
static PyObject *handle_reduce(PyObject *self, PyObject *unused) {
    enum { LAST_CONSTANT = 2 };
    (void)unused;
    if (bits_of(self) <= LAST_CONSTANT)
        return Py_BuildValue("O(N)", Py_TYPE(self), handle_int(self));
    return PyErr_Format(PyExc_TypeError,
                        "a %s means nothing in another process, so it cannot be "
                        "pickled",
                        cup_short_name(((cup_handle *)self)->type));
}

static PyObject *handle_copy(PyObject *self, PyObject *unused) {
    (void)unused;
    return Py_NewRef(self);
}

/* Pointers. One that is moved still belongs to the same allocation or array. */

static PyObject *pointer_add(PyObject *left, PyObject *right);

static bool is_pointer(PyObject *object) {
    return (uintptr_t)PyType_GetSlot(Py_TYPE(object), Py_nb_add) == (uintptr_t)pointer_add;
}

static cup_handle *pointer_at(cup_handle *from, uint64_t to) {
    if (from->source) return cup_stand_for(from->type, to, from->source, from->base);
    bool whole = from->known || from->ended;
    return cup_new_handle(from->type, to, whole ? from : from->owner);
}

static PyObject *moved(PyObject *pointer, PyObject *offset, bool backwards) {
    if (!PyLong_Check(offset) && !cup_is_index(offset)) Py_RETURN_NOTIMPLEMENTED;
    long long step = PyLong_AsLongLong(offset);
    if (step == -1 && PyErr_Occurred()) return NULL;
    uint64_t from = bits_of(pointer);
    uint64_t to = backwards ? from - (uint64_t)step : from + (uint64_t)step;
    bool goes_down = backwards ? step > 0 : step < 0;
    if (goes_down ? to > from : to < from)
        return PyErr_Format(PyExc_OverflowError, "the address would leave the range of 64 bits");
    cup_handle *result;
    CUP_LOCKED(result = pointer_at((cup_handle *)pointer, to));
    return (PyObject *)result;
}

static PyObject *pointer_add(PyObject *left, PyObject *right) {
    return is_pointer(left) ? moved(left, right, false) : moved(right, left, false);
}

static PyObject *pointer_subtract(PyObject *left, PyObject *right) {
    if (!is_pointer(left)) Py_RETURN_NOTIMPLEMENTED;
    if (!is_pointer(right)) return moved(left, right, true);
    return PyLong_FromLongLong((long long)(bits_of(left) - bits_of(right)));
}

int cup_init_handles(PyObject *module) {
    static PyMethodDef methods[] = {
        {"__reduce__", handle_reduce, METH_NOARGS, NULL},
        {"__copy__", handle_copy, METH_NOARGS, NULL},
        {"__deepcopy__", handle_copy, METH_O, NULL},
        CUP_WITH_METHODS,
        {0},
    };
    PyType_Slot slots[] = {
        CUP_SLOT(Py_tp_new, handle_new),
        CUP_SLOT(Py_tp_dealloc, handle_dealloc),
        CUP_SLOT(Py_tp_traverse, handle_traverse),
        CUP_SLOT(Py_tp_repr, handle_repr),
        CUP_SLOT(Py_tp_hash, handle_hash),
        CUP_SLOT(Py_tp_richcompare, handle_compare),
        CUP_SLOT(Py_nb_int, handle_int),
        CUP_SLOT(Py_nb_index, handle_int),
        CUP_SLOT(Py_nb_bool, handle_bool),
        {Py_tp_methods, methods},
        {Py_tp_doc, "An address of one kind, which converts to and from int."},
        {0},
    };
    unsigned flags = Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_HAVE_GC;
    cup_handle_class = cup_make_class("cuload.Handle", sizeof(cup_handle), flags, slots, NULL);
    return cup_handle_class ? PyModule_AddType(module, cup_handle_class) : -1;
}

int cup_make_handle(cup_type *type) {
    enum { MOST_SLOTS = 5 };
    PyType_Slot slots[MOST_SLOTS + 1] = {CUP_SLOT(Py_tp_dealloc, handle_dealloc)},
                                   *next = slots + 1;
    if (type->methods) *next++ = (PyType_Slot){Py_tp_methods, type->methods};
    if (type->attributes) *next++ = (PyType_Slot){Py_tp_getset, type->attributes};
    if (type->kind == CUP_POINTER) {
        *next++ = (PyType_Slot)CUP_SLOT(Py_nb_add, pointer_add);
        *next = (PyType_Slot)CUP_SLOT(Py_nb_subtract, pointer_subtract);
    }
    PyTypeObject *python =
        cup_make_class(type->name, 0, Py_TPFLAGS_IMMUTABLETYPE, slots, cup_handle_class);
    if (python) cup_set_fast_call(python, handle_fast_call);
    return cup_register(type, python);
}
