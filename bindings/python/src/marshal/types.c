/* The classes of a library's types, and the names that its module has. */

#include "call.h"

cup_map cup_types_by_class;

PyObject *cup_zero, *cup_one;

int cup_init_classes(PyObject *module) {
    cup_zero = PyLong_FromLong(0);
    cup_one = PyLong_FromLong(1);
    bool failed = cup_init_enums(module) < 0 || cup_init_handles(module) < 0 ||
                  cup_init_structs(module) < 0 || cup_init_loans() < 0;
    return failed ? -1 : 0;
}

int cup_register(cup_type *type, PyTypeObject *python) {
    if (!python || cup_map_set(&cup_types_by_class, (uintptr_t)python, type) < 0) return -1;
    type->python = python;
    return 0;
}

const char *cup_short_name(const cup_type *type) {
    const char *dot = strrchr(type->name, '.');
    return dot ? dot + 1 : type->name;
}

static int make_class(cup_type *type) {
    if (type->kind == CUP_ENUM) return cup_make_enum(type);
    return type->kind == CUP_STRUCT ? cup_make_struct(type) : cup_make_handle(type);
}

static int define_type(PyObject *names, cup_type *type) {
    if (!type->python && make_class(type) < 0) return -1;
    if (type->kind != CUP_ENUM) return 0;
    PyObject *members = PyObject_GetAttrString((PyObject *)type->python, "__members__");
    int failed = members ? PyDict_Update(names, members) : -1;
    Py_XDECREF(members);
    return failed;
}

/* Python does not change a PyMethodDef. */
static PyObject *function_object(const cup_function *function, PyObject *module_name) {
    PyObject **object = &function->state->object;
    if (!*object) *object = PyCFunction_NewEx((PyMethodDef *)&function->method, NULL, module_name);
    return Py_XNewRef(*object);
}

static int define_all(PyObject *names, const cup_library *library, bool per_thread,
                      PyObject *module_name) {
    for (cup_type *const *type = library->types; *type; type++)
        if (define_type(names, *type) < 0) return -1;
    for (const cup_type_name *each = library->type_names; each->name; each++) {
        PyTypeObject *python = each->type->python ? each->type->python : &PyLong_Type;
        if (cup_define(names, each->name, Py_NewRef((PyObject *)python)) < 0) return -1;
    }
    for (const cup_constant *each = library->constants; each->name; each++) {
        PyObject *value = cup_from_bits(NULL, each->type,
                                        each->text ? (uintptr_t)each->text : (uint64_t)each->value);
        if (cup_define(names, each->name, value) < 0) return -1;
    }
    for (const cup_function_name *each = library->function_names; each->name; each++) {
        PyObject *function =
            function_object(per_thread ? each->per_thread : each->legacy, module_name);
        if (cup_define(names, each->name, function) < 0) return -1;
    }
    return 0;
}

/* With the collector off no Python code runs, so no other thread can see the types half made. Where
 * there is no GIL, a thread that has to wait for Python's own locks lets others in all the same. */
PyObject *cup_names_of(const cup_library *library, bool per_thread, const char *module) {
    static volatile bool busy;
    PyObject *names = PyDict_New(), *module_name = PyUnicode_FromString(module);
    while (busy)
        cup_pause();
    busy = true;
    int collecting = PyGC_Disable();
    if (names && (!module_name || define_all(names, library, per_thread, module_name) < 0))
        Py_CLEAR(names);
    if (collecting) PyGC_Enable();
    busy = false;
    Py_XDECREF(module_name);
    return names;
}
