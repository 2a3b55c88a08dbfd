/* Python callables as the library's callbacks. The library holds only a token for each, so one that
 * it calls too late finds nothing, where a pointer would dangle. */

#include "call.h"

/* By token. Each is a list of the callable, its user data, and the handle that its running ends. It
 * stays for as long as the keeper of its use does. */
static cup_map registry;
static uint64_t last_token;
/* The tokens of those with CUP_CANCELS that have done so. */
static cup_map cancelled;

enum { CALLABLE, DATA, ENDS };

static PyObject *find(uint64_t token) {
    return Py_XNewRef(cup_map_get(&registry, token));
}

static void forget(uint64_t token) {
    PyObject *entry = cup_map_get(&registry, token);
    cup_map_remove(&registry, token);
    cup_map_remove(&cancelled, token);
    cup_hazards--;
    cup_let_go(entry);
}

static void keeper_dealloc(PyObject *keeper) {
    CUP_LOCKED(forget((uintptr_t)PyCapsule_GetPointer(keeper, NULL)));
}

/* Running */

static PyObject *load_argument(const cup_frame *frame, const cup_field *field, PyObject *data) {
    void **place = cup_place(frame, field);
    if (field->shape == CUP_USER_DATA) return Py_NewRef(data);
    if (field->shape == CUP_VALUE) return cup_load(NULL, field->type, (void *)place);
    if (!*place) Py_RETURN_NONE;
    if (field->shape == CUP_TEXT) return cup_load_text(*place, cup_sibling(frame, field->length));
    return cup_load(NULL, field->type, *place);
}

/* None stands for a status of success. */
static int convert_answer(const cup_type *type, PyObject *answer, uint64_t *result) {
    *result = 0;
    if (type->traits & CUP_CANCELS) {
        int cancels = PyObject_IsTrue(answer);
        if (cancels > 0) *result = 1;
        return cancels < 0 ? -1 : 0;
    }
    bool silent = !type->result || (type->result->kind == CUP_ENUM && answer == Py_None);
    return silent ? 0 : cup_to_bits(type->result, answer, result);
}

static int call_python(cup_type *type, cup_cell *cells, PyObject *callable, PyObject *data,
                       uint64_t *result) {
    cup_frame frame = {.fields = type->fields, .bytes = (unsigned char *)cells};
    PyObject *arguments = PyList_New(0);
    for (int i = 0; i < type->count && arguments; i++) {
        if (type->fields[i].given < 0) continue;
        PyObject *value = load_argument(&frame, &type->fields[i], data);
        if (!value || PyList_Append(arguments, value) < 0) Py_CLEAR(arguments);
        Py_XDECREF(value);
    }
    PyObject *tuple = arguments ? PyList_AsTuple(arguments) : NULL;
    PyObject *answer = tuple ? PyObject_CallObject(callable, tuple) : NULL;
    bool failed = !answer || convert_answer(type, answer, result) < 0;
    if (failed) *result = type->failure;
    Py_XDECREF(arguments);
    Py_XDECREF(tuple);
    if (answer == Py_None)
        Py_DECREF(answer);
    else
        cup_let_go(answer);
    return failed ? -1 : 0;
}

/* A callback without user data runs during its call. The thread's state holds a list for it: the
 * callable, then what it raised, which the call raises in turn. */
static const char during_call[] = "cuload.callback";
enum { RAISED = CALLABLE + 1 };

static bool has_raised(PyObject *state) {
    return PyList_Size(state) > RAISED;
}

static uint64_t run_during_call(cup_type *type, cup_cell *cells) {
    uint64_t result = type->failure;
    PyObject *state = Py_XNewRef(PyDict_GetItemString(PyThreadState_GetDict(), during_call));
    if (state && PyList_Check(state) && !has_raised(state) &&
        call_python(type, cells, PyList_GetItem(state, CALLABLE), NULL, &result) < 0) {
        PyObject *kind, *error, *traceback;
        PyErr_Fetch(&kind, &error, &traceback);
        PyErr_NormalizeException(&kind, &error, &traceback);
        if (traceback) PyException_SetTraceback(error, traceback);
        if (PyList_Append(state, error) < 0) PyErr_WriteUnraisable(state);
        Py_XDECREF(kind);
        Py_XDECREF(error);
        Py_XDECREF(traceback);
    }
    Py_XDECREF(state);
    return result;
}

static uint64_t run_later(cup_type *type, cup_cell *cells, uint64_t token) {
    uint64_t result = type->failure;
    if (cup_map_get(&cancelled, token)) return result;
    PyObject *entry = find(token);
    if (!entry) {
        cup_fail(PyExc_RuntimeError, "the library called a callback that it had given up");
        PyErr_WriteUnraisable(NULL);
        return result;
    }
    cup_enter_callback();
    PyObject *callable = PyList_GetItem(entry, CALLABLE);
    if (call_python(type, cells, callable, PyList_GetItem(entry, DATA), &result) < 0)
        PyErr_WriteUnraisable(callable);
    if (type->traits & CUP_CANCELS && result && cup_map_set(&cancelled, token, type) < 0)
        PyErr_WriteUnraisable(callable);
    if (PyList_Size(entry) > ENDS) cup_end((cup_handle *)PyList_GetItem(entry, ENDS));
    if (cup_map_get(&registry, token) == entry)
        Py_DECREF(entry);
    else
        cup_let_go(entry);
    cup_leave_callback();
    return result;
}

/* Needs no GIL. */
uint64_t cup_run_callback(cup_type *type, cup_cell *cells) {
    int data = type->count - 1;
    while (data >= 0 && type->fields[data].shape != CUP_USER_DATA)
        data--;
    PyGILState_STATE state;
    uint64_t result;
    if (data < 0) {
        state = PyGILState_Ensure();
        CUP_LOCKED(result = run_during_call(type, cells));
        PyGILState_Release(state);
        return result;
    }
    if (!cup_enter_python(&state)) return type->failure;
    CUP_LOCKED(result = run_later(type, cells, cells[data].bits));
    cup_leave_python(state);
    return result;
}

/* Passing */

static int after_during_call(cup_note *note, bool succeeded) {
    (void)succeeded;
    if (PyDict_SetItemString(PyThreadState_GetDict(), during_call, note->data) < 0) return -1;
    if (!has_raised(note->object)) return 0;
    PyObject *error = PyList_GetItem(note->object, RAISED);
    PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    return -1;
}

static int pass_during_call(cup_scope *scope, PyObject *callable) {
    PyObject *outer = PyDict_GetItemString(PyThreadState_GetDict(), during_call);
    cup_note *before = cup_hold(scope, Py_NewRef(outer ? outer : Py_None));
    cup_note *note = before ? cup_hold(scope, Py_BuildValue("[O]", callable)) : NULL;
    if (!note) return -1;
    cup_do_after(scope, note, after_during_call, before->object);
    return PyDict_SetItemString(PyThreadState_GetDict(), during_call, note->object);
}

/* Gives the token, or 0. */
static uint64_t pass_for_later(cup_scope *scope, const cup_field *field, PyObject *callable,
                               PyObject *data) {
    if (cup_expect_callbacks() < 0) return 0;
    uint64_t token = ++last_token;
    cup_use *use = cup_add_use(scope, field->flags & CUP_ONCE ? CUP_CALLED_ONCE : CUP_CALLED_OFTEN,
                               callable, NULL);
    if (!use) return 0;
    use->memory.keeper =
        cup_for_any_thread(PyCapsule_New((void *)(uintptr_t)token, NULL, keeper_dealloc));
    if (!use->memory.keeper) return 0;
    cup_hazards++;
    PyObject *entry = Py_BuildValue("[OO]", callable, data);
    if (entry && cup_map_set(&registry, token, entry) == 0) return token;
    Py_XDECREF(entry);
    return 0;
}

/* A native function gets an entry all the same: one that ctypes made will ask for the GIL. */
int cup_pass_callback(cup_frame *frame, const cup_field *field, PyObject *object) {
    cup_scope *scope = &frame->call->scope;
    const cup_field *partner = field->partner < 0 ? NULL : &frame->fields[field->partner];
    bool native = Py_TYPE(object) == field->type->python;
    if (partner) *cup_place(frame, partner) = NULL;
    if (object == Py_None) return 0;
    if (!native && !PyCallable_Check(object)) return cup_expected("a callable", object);
    *cup_place(frame, field) = native ? (void *)(uintptr_t)((cup_handle *)object)->bits
                                      : (void *)(uintptr_t)field->type->trampoline;
    if (!partner) return native ? 0 : pass_during_call(scope, object);
    const cup_note *data = cup_hold(scope, Py_NewRef(cup_given(frame, partner)));
    uint64_t token = data ? pass_for_later(scope, field, object, data->object) : 0;
    if (!token) return -1;
    if (native)
        return cup_store(frame->call, &cup_type_address, data->object,
                         (void *)cup_place(frame, partner));
    *cup_place(frame, partner) = (void *)(uintptr_t)token;
    return 0;
}

PyObject *cup_load_callback(const cup_frame *frame, const cup_field *field) {
    uintptr_t function = (uintptr_t)*cup_place(frame, field);
    uintptr_t data = (uintptr_t)*cup_place(frame, &frame->fields[field->partner]);
    PyObject *entry = function == (uintptr_t)field->type->trampoline ? find(data) : NULL;
    if (!entry)
        return Py_BuildValue("NK", cup_new_handle(field->type, function, NULL),
                             (unsigned long long)data);
    PyObject *pair = PyList_AsTuple(entry);
    Py_DECREF(entry);
    return pair;
}

static uint64_t token_of(const cup_use *callback) {
    return (uintptr_t)PyCapsule_GetPointer(callback->memory.keeper, NULL);
}

void cup_rearm_callback(const cup_use *callback) {
    cup_map_remove(&cancelled, token_of(callback));
}

int cup_end_with_callback(const cup_use *callback, cup_handle *handle) {
    return PyList_Append(cup_map_get(&registry, token_of(callback)), (PyObject *)handle);
}
