/* Enums are open: each is a kind of int, which has a name if this release knows the value. */

#include "classes.h"

PyTypeObject *cup_enum_class;

/* Most enums count from 0 or 1. Of two names for one value, the first is the one that is shown. */
static int find(const cup_type *type, long long value) {
    long long guess = value - type->enumerators[0].value;
    if (guess >= 0 && guess < type->count && type->enumerators[guess].value == value &&
        (guess == 0 || type->enumerators[guess - 1].value < value))
        return (int)guess;
    for (int i = 0; i < type->count; i++)
        if (type->enumerators[i].value == value) return i;
    return -1;
}

PyObject *cup_enum_from(cup_type *type, long long value) {
    int known = find(type, value);
    if (known >= 0 && type->members[known]) return Py_NewRef(type->members[known]);
    newfunc new_int = (newfunc)(uintptr_t)PyType_GetSlot(&PyLong_Type, Py_tp_new);
    PyObject *arguments = Py_BuildValue("(L)", value);
    PyObject *member = arguments ? new_int(type->python, arguments, NULL) : NULL;
    Py_XDECREF(arguments);
    return member;
}

static PyObject *enum_new(PyTypeObject *python, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"", NULL};
    cup_type *type = cup_type_of(python);
    PyObject *value;
    uint64_t bits;
    if (!type || !PyArg_ParseTupleAndKeywords(arguments, keywords, "O", names, &value) ||
        cup_to_bits(type, value, &bits) < 0)
        return NULL;
    return cup_enum_from(type, (long long)bits);
}

static PyObject *enum_value(PyObject *self, void *unused) {
    (void)unused;
    return PyNumber_Index(self);
}

static PyObject *enum_name(PyObject *self, void *unused) {
    (void)unused;
    const cup_type *type = cup_type_of(Py_TYPE(self));
    int known = type ? find(type, PyLong_AsLongLong(self)) : -1;
    if (PyErr_Occurred()) return NULL;
    return Py_BuildValue("z", known < 0 ? NULL : type->enumerators[known].name);
}

static PyObject *enum_repr(PyObject *self) {
    const cup_type *type = cup_type_of(Py_TYPE(self));
    if (!type) return NULL;
    long long value = PyLong_AsLongLong(self);
    int known = find(type, value);
    if (known < 0) return PyUnicode_FromFormat("%s(%lld)", cup_short_name(type), value);
    return PyUnicode_FromFormat("%s.%s", cup_short_name(type), type->enumerators[known].name);
}

static PyObject *enum_reduce(PyObject *self, PyObject *unused) {
    return Py_BuildValue("O(N)", Py_TYPE(self), enum_value(self, unused));
}

/* The class of the classes, which can be iterated. A second name for a value is left out. */

static PyTypeObject *enum_metaclass;

static PyObject *distinct_members(PyObject *python) {
    PyObject *list = PyList_New(0);
    if (python == (PyObject *)cup_enum_class) return list;
    const cup_type *type = cup_type_of((PyTypeObject *)python);
    if (!type) Py_CLEAR(list);
    for (int i = 0; list && i < type->count; i++)
        if (find(type, type->enumerators[i].value) == i &&
            PyList_Append(list, type->members[i]) < 0)
            Py_CLEAR(list);
    return list;
}

static PyObject *class_iterate(PyObject *python) {
    PyObject *list = distinct_members(python), *iterator = list ? PyObject_GetIter(list) : NULL;
    Py_XDECREF(list);
    return iterator;
}

static Py_ssize_t class_length(PyObject *python) {
    PyObject *list = distinct_members(python);
    Py_ssize_t length = list ? PyList_Size(list) : -1;
    Py_XDECREF(list);
    return length;
}

static int class_bool(PyObject *python) {
    (void)python;
    return 1;
}

/* The stable ABI of 3.11 has no way to name a metaclass. This one has the layout of `type`. */
static PyTypeObject *make_class(const char *name, unsigned flags, PyType_Slot *slots,
                                PyTypeObject *base) {
    PyTypeObject *made = cup_make_class(name, 0, flags, slots, base);
    if (made && Py_TYPE((PyObject *)made) != enum_metaclass)
        Py_SET_TYPE((PyObject *)made, (PyTypeObject *)Py_NewRef((PyObject *)enum_metaclass));
    return made;
}

int cup_init_enums(PyObject *module) {
    PyType_Slot class_slots[] = {
        CUP_SLOT(Py_tp_iter, class_iterate),
        CUP_SLOT(Py_mp_length, class_length),
        CUP_SLOT(Py_nb_bool, class_bool),
        {0},
    };
    enum_metaclass =
        cup_make_class("cuload._core._EnumType", 0, Py_TPFLAGS_BASETYPE, class_slots, &PyType_Type);
    if (!enum_metaclass || PyModule_AddType(module, enum_metaclass) < 0) return -1;
    static PyMethodDef methods[] = {{"__reduce__", enum_reduce, METH_NOARGS, NULL}, {0}};
    static PyGetSetDef attributes[] = {
        {"name", enum_name, NULL, "The enumerator's name, or None for an unknown value.", NULL},
        {"value", enum_value, NULL, "The plain int.", NULL},
        {0},
    };
    PyType_Slot slots[] = {
        CUP_SLOT(Py_tp_new, enum_new),
        CUP_SLOT(Py_tp_repr, enum_repr),
        {Py_tp_getset, attributes},
        {Py_tp_methods, methods},
        {Py_tp_doc, "An int of one of the API's enums, which need not have a name."},
        {0},
    };
    cup_enum_class = make_class("cuload.Enum", Py_TPFLAGS_BASETYPE, slots, &PyLong_Type);
    return cup_enum_class ? PyModule_AddType(module, cup_enum_class) : -1;
}

int cup_make_enum(cup_type *type) {
    PyType_Slot slots[] = {{0}};
    type->members = (PyObject **)PyMem_Calloc(type->count + 1, sizeof(PyObject *));
    if (!type->members) return cup_no_memory();
    if (cup_register(type, make_class(type->name, 0, slots, cup_enum_class)) < 0) return -1;
    PyObject *python = (PyObject *)type->python, *by_name = PyDict_New();
    int failed = !by_name;
    for (int i = 0; i < type->count && !failed; i++) {
        PyObject *name = PyUnicode_InternFromString(type->enumerators[i].name);
        PyObject *member = type->members[i] = cup_enum_from(type, type->enumerators[i].value);
        failed = !name || !member || PyObject_SetAttr(python, name, member) < 0 ||
                 PyDict_SetItem(by_name, name, member) < 0;
        Py_XDECREF(name);
    }
    failed = failed || PyObject_SetAttrString(python, "__members__", by_name) < 0;
    Py_XDECREF(by_name);
    return failed ? -1 : 0;
}
