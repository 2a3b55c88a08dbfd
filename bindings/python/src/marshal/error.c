/* The exception for a call that the library, or its loader, has failed. Its attributes are slots,
 * which take a fraction of the time that a dict does. */

#include "call.h"

#include <structmember.h>

/* A description is a tuple of all but the outputs, and then the exception's arguments. */
enum { CODE, NAME, FUNCTION, EXPLANATION, OUTPUTS, SLOTS, ARGUMENTS = OUTPUTS };

static PyMemberDef members[SLOTS + 1] = {
    [CODE] = {.name = "code"},         [NAME] = {.name = "name"},
    [FUNCTION] = {.name = "function"}, [EXPLANATION] = {.name = "explanation"},
    [OUTPUTS] = {.name = "outputs"},
};

static PyObject **slots_of(PyObject *error) {
    return (PyObject **)((char *)error + members[0].offset);
}

/* It goes to another process without its outputs, whose handles mean nothing there. */
static PyObject *error_reduce(PyObject *self, PyObject *unused) {
    (void)unused;
    PyObject *own = PyObject_GenericGetDict(self, NULL), *state = own ? PyDict_Copy(own) : NULL;
    Py_XDECREF(own);
    for (int i = 0; i < SLOTS && state; i++) {
        PyObject *value = slots_of(self)[i];
        if (value && cup_define(state, members[i].name,
                                i == OUTPUTS ? PyTuple_New(0) : Py_NewRef(value)) < 0)
            Py_CLEAR(state);
    }
    if (!state) return NULL;
    return Py_BuildValue("ONN", Py_TYPE(self), PyObject_GetAttrString(self, "args"), state);
}

/* The stable ABI does not say how large an exception is, so Python is asked. */
static PyObject *make_base(PyObject *module) {
    static PyMethodDef methods[] = {{"__reduce__", error_reduce, METH_NOARGS, NULL}, {0}};
    uint64_t size;
    if (cup_take_unsigned(PyObject_GetAttrString(PyExc_RuntimeError, "__basicsize__"), &size) < 0)
        return NULL;
    for (int i = 0; i < SLOTS; i++, size += sizeof(PyObject *)) {
        members[i].type = T_OBJECT_EX;
        members[i].offset = (Py_ssize_t)size;
    }
    PyType_Slot slots[] = {
        {Py_tp_members, members},
        {Py_tp_methods, methods},
        {Py_tp_doc, "A call failed. See its code, name, function, explanation, log and outputs."},
        {0},
    };
    PyTypeObject *made = cup_make_class("cuload.LibraryError", size, Py_TPFLAGS_BASETYPE, slots,
                                        (PyTypeObject *)PyExc_RuntimeError);
    if (!made || PyModule_AddType(module, made) < 0) return NULL;
    PyObject *no_log = PyUnicode_FromString("");
    int failed = no_log ? PyObject_SetAttrString((PyObject *)made, "log", no_log) : -1;
    Py_XDECREF(no_log);
    return failed ? NULL : (PyObject *)made;
}

static int derive(PyObject **error, const char *name, PyObject *base, PyObject *module) {
    PyType_Slot slots[] = {{0}};
    if (!*error && base)
        *error =
            (PyObject *)cup_make_class(name, 0, Py_TPFLAGS_BASETYPE, slots, (PyTypeObject *)base);
    return *error ? PyModule_AddType(module, (PyTypeObject *)*error) : -1;
}

/* The first module gets the base class too. */
int cup_make_error(cup_library *library, const char *name, PyObject *module) {
    static PyObject *base;
    if (!base) base = make_base(module);
    return derive(&library->error, name, base, module);
}

int cup_make_unsupported_error(cup_library *library, const char *name, PyObject *module) {
    return derive(&library->unsupported_error, name, library->error, module);
}

PyObject *cup_take_reason(const cup_library *library, int status) {
    const char *reason = library->take_error(status);
    return reason ? cup_load_text(reason, strlen(reason)) : NULL;
}

/* The loader begins its reasons with the function's name, which the message has already. */
static PyObject *without_name(PyObject *reason, const char *function) {
    return PyObject_CallMethod(reason, "removeprefix", "N", PyUnicode_FromFormat("%s: ", function));
}

static PyObject *describe(const cup_library *library, const char *function, int status,
                          PyObject *reason) {
    /* Loading can fail before anything has asked for the types. */
    if (!library->status->python && cup_make_enum(library->status) < 0) return NULL;
    const char *name = "unknown error", *text = "";
    CUP_BRIEFLY(library->describe(status, &name, &text));
    PyObject *said = reason ? without_name(reason, function) : NULL;
    if (reason && !said) return NULL;
    PyObject *message = PyUnicode_FromFormat("%s: %s (%d)%s%V", function, name, status,
                                             said || *text ? ": " : "", said, text);
    Py_XDECREF(said);
    if (!message) return NULL;
    return Py_BuildValue("NssN(N)", cup_enum_from(library->status, status), name, function,
                         reason ? Py_NewRef(reason) : PyUnicode_FromString(""), message);
}

/* Consumes `description`. NULL is taken for a failure to make it. */
static int raise_described(const cup_library *library, PyObject *description, PyObject *outputs) {
    if (!description) return -1;
    bool unsupported = library->unsupported &&
                       PyLong_AsLong(PyTuple_GetItem(description, CODE)) == library->unsupported;
    PyTypeObject *python =
        (PyTypeObject *)(unsupported ? library->unsupported_error : library->error);
    static newfunc make; /* all of these classes inherit the same */
    if (!make) make = (newfunc)(uintptr_t)PyType_GetSlot(python, Py_tp_new);
    PyObject *error = make(python, PyTuple_GetItem(description, ARGUMENTS), NULL);
    if (error) {
        for (int i = 0; i < OUTPUTS; i++)
            slots_of(error)[i] = Py_NewRef(PyTuple_GetItem(description, i));
        slots_of(error)[OUTPUTS] = outputs ? Py_NewRef(outputs) : PyTuple_New(0);
        PyErr_SetObject((PyObject *)python, error);
        Py_DECREF(error);
    }
    Py_DECREF(description);
    return -1;
}

int cup_raise(const cup_library *library, const char *function, int status, PyObject *reason,
              PyObject *outputs) {
    return raise_described(library, describe(library, function, status, reason), outputs);
}

void cup_attach_log(PyObject *log) {
    PyObject *kind, *error, *traceback;
    PyErr_Fetch(&kind, &error, &traceback);
    PyErr_NormalizeException(&kind, &error, &traceback);
    if (PyObject_SetAttrString(error, "log", log) < 0) PyErr_Clear();
    PyErr_Restore(kind, error, traceback);
}

int cup_raise_for(const cup_library *library, const char *function, int status) {
    PyObject *reason = cup_take_reason(library, status);
    if (!PyErr_Occurred()) cup_raise(library, function, status, reason, NULL);
    Py_XDECREF(reason);
    return -1;
}

/* The same explanation is the same object. */
static bool repeats(const cup_function_state *last, int status, const PyObject *explanation) {
    return last->status == status && last->explanation == explanation;
}

int cup_raise_failure(cup_call *call, PyObject *outputs) {
    const cup_function *function = call->function;
    cup_function_state *last = function->state;
    const cup_library *library = function->library;
    if (call->reason)
        return cup_raise(library, function->name, call->status, call->reason, outputs);
    bool is_log = false;
    call->reason = library->explain ? library->explain(call, &is_log) : NULL;
    if (repeats(last, call->status, call->reason))
        return raise_described(library, Py_NewRef(last->description), outputs);
    PyObject *description = describe(library, function->name, call->status, call->reason);
    if (!description) return -1;
    last->status = call->status;
    last->explanation = call->reason;
    cup_set_slot(&last->description, description);
    raise_described(library, description, outputs);
    if (is_log) cup_attach_log(call->reason);
    return -1;
}
