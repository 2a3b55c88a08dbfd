/* Python callables as the driver's callbacks. The driver holds only a number for each, so one
 * that it calls too late finds nothing, where a pointer would dangle. */

#include "binding.h"

#ifndef _WIN32
#  include <pthread.h>
#endif

static PyObject *registry;  /* (callable, user data, whether to forget it after one run) by token */
static PyObject *permanent; /* the tokens that are never forgotten, by the identities of the pair */
static uint64_t last_token;

bool cup_every_call_blocks;

/* A thread of the driver that asks for the GIL while Python shuts down is killed or hangs. */
static struct {
    PyThread_type_lock lock;
    int inside;
    bool shut;
} gate;

/* These three need no GIL. */
static bool enter_gate(void) {
    PyThread_acquire_lock(gate.lock, WAIT_LOCK);
    bool open = !gate.shut;
    gate.inside += open;
    PyThread_release_lock(gate.lock);
    return open;
}

static void leave_gate(void) {
    PyThread_acquire_lock(gate.lock, WAIT_LOCK);
    gate.inside--;
    PyThread_release_lock(gate.lock);
}

/* Also for the child of a fork, which has none of the threads that were inside. */
static void new_gate(void) {
    gate.lock = PyThread_allocate_lock();
    gate.inside = 0;
}

static PyObject *shut_gate(PyObject *self, PyObject *unused) {
    (void)self, (void)unused;
    for (;;) {
        PyThread_acquire_lock(gate.lock, WAIT_LOCK);
        gate.shut = true;
        bool empty = gate.inside <= 0;
        PyThread_release_lock(gate.lock);
        if (empty) Py_RETURN_NONE;
        PyObject *time = PyImport_ImportModule("time");
        PyObject *slept = time ? PyObject_CallMethod(time, "sleep", "d", 0.001) : NULL;
        Py_XDECREF(time);
        if (!slept) return NULL;
        Py_DECREF(slept);
    }
}

int cup_init_callbacks(void) {
    static PyMethodDef at_exit = {"wait_for_callbacks", shut_gate, METH_NOARGS, NULL};
    new_gate();
#ifndef _WIN32
    pthread_atfork(NULL, NULL, new_gate);
#endif
    if (!gate.lock) return cup_fail(PyExc_MemoryError, "no room for a lock");
    registry = PyDict_New();
    permanent = PyDict_New();
    if (!registry || !permanent) return -1;
    PyObject *atexit = PyImport_ImportModule("atexit");
    PyObject *done =
        atexit ? PyObject_CallMethod(atexit, "register", "N", PyCFunction_New(&at_exit, NULL))
               : NULL;
    Py_XDECREF(atexit);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

/* A new reference; NULL without an exception if there is none. */
static PyObject *find(uint64_t token, bool forget) {
    PyObject *entry = Py_XNewRef(cup_lookup(registry, token));
    if (entry && (forget || PyTuple_GetItem(entry, 2) == Py_True))
        cup_insert(registry, token, NULL);
    return entry;
}

/* Running */

static int call_python(cup_type *type, cup_cell *cells, PyObject *callable, PyObject *data,
                       uint64_t *result) {
    cup_frame frame = {.fields = type->fields, .bytes = (unsigned char *)cells};
    PyObject *arguments = PyList_New(0);
    for (int i = 0; i < type->count && arguments; i++) {
        const cup_field *field = &type->fields[i];
        void *at = cells[i].pointer;
        if (field->given < 0) continue;
        PyObject *value = field->shape == CUP_USER_DATA ? Py_NewRef(data)
                          : field->shape == CUP_VALUE   ? cup_load(field->type, &cells[i])
                          : !at                         ? Py_NewRef(Py_None)
                          : field->shape == CUP_TEXT
                              ? cup_load_text(at, cup_sibling(&frame, field->a))
                              : cup_load(field->type, at);
        if (!value || PyList_Append(arguments, value) < 0) Py_CLEAR(arguments);
        Py_XDECREF(value);
    }
    PyObject *tuple = arguments ? PyList_AsTuple(arguments) : NULL;
    PyObject *answer = tuple ? PyObject_CallObject(callable, tuple) : NULL;
    bool silent = !type->result || (type->result == &cup_type_CUresult && answer == Py_None);
    *result = 0;
    int failed = !answer || (!silent && cup_to_bits(type->result, answer, result) < 0);
    Py_XDECREF(arguments);
    Py_XDECREF(tuple);
    Py_XDECREF(answer);
    return -failed;
}

/* A callback without user data runs during its call. The thread's state holds a list for it: the
 * callable, then what it raised, which the call raises in turn. */
static const char during_call[] = "cuload.callback";

static uint64_t run_during_call(cup_type *type, cup_cell *cells) {
    uint64_t result = 0;
    PyObject *state = Py_XNewRef(PyDict_GetItemString(PyThreadState_GetDict(), during_call));
    if (state && PyList_Check(state) && PyList_Size(state) == 1 &&
        call_python(type, cells, PyList_GetItem(state, 0), NULL, &result) < 0) {
        PyObject *kind, *error, *traceback;
        PyErr_Fetch(&kind, &error, &traceback);
        PyErr_NormalizeException(&kind, &error, &traceback);
        if (traceback) PyException_SetTraceback(error, traceback);
        if (PyList_Append(state, error) < 0) PyErr_WriteUnraisable(state);
        Py_XDECREF(kind);
        Py_XDECREF(error);
        Py_XDECREF(traceback);
        result = 0;
    }
    Py_XDECREF(state);
    return result;
}

static bool run_later(cup_type *type, cup_cell *cells, uint64_t token, uint64_t *result) {
    PyObject *entry = find(token, false);
    PyObject *callable = entry ? PyTuple_GetItem(entry, 0) : NULL;
    if (!entry) cup_fail(PyExc_RuntimeError, "the driver called a callback that it had given up");
    bool ran = entry && call_python(type, cells, callable, PyTuple_GetItem(entry, 1), result) == 0;
    if (!ran) PyErr_WriteUnraisable(callable);
    Py_XDECREF(entry);
    return ran;
}

/* Needs no GIL. */
uint64_t cup_run_callback(cup_type *type, cup_cell *cells) {
    int data = type->count - 1;
    while (data >= 0 && type->fields[data].shape != CUP_USER_DATA)
        data--;
    if (data >= 0 && !enter_gate()) return CUDA_ERROR_DEINITIALIZED;
    PyGILState_STATE state = PyGILState_Ensure();
    uint64_t result;
    if (data < 0)
        result = run_during_call(type, cells);
    else if (!run_later(type, cells, cells[data].bits, &result))
        result = CUDA_ERROR_UNKNOWN;
    PyGILState_Release(state);
    if (data >= 0) leave_gate();
    return result;
}

/* Passing */

static int after_during_call(cup_note *note, bool succeeded) {
    (void)succeeded;
    if (PyDict_SetItemString(PyThreadState_GetDict(), during_call, note->data) < 0) return -1;
    if (PyList_Size(note->object) == 1) return 0;
    PyObject *error = PyList_GetItem(note->object, 1);
    PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    return -1;
}

static int pass_during_call(cup_scope *scope, PyObject *callable) {
    PyObject *outer = PyDict_GetItemString(PyThreadState_GetDict(), during_call);
    cup_note *before = cup_hold(scope, Py_NewRef(outer ? outer : Py_None));
    cup_note *note = before ? cup_hold(scope, Py_BuildValue("[O]", callable)) : NULL;
    if (!note) return -1;
    note->after = after_during_call;
    note->data = before->object;
    return PyDict_SetItemString(PyThreadState_GetDict(), during_call, note->object);
}

CUgraph cup_graph_of(const cup_frame *frame) {
    const cup_cell *given = NULL;
    for (int i = 0; i < frame->function->count; i++) {
        const cup_field *parameter = &frame->function->fields[i];
        if (parameter->shape != CUP_VALUE) continue;
        if (parameter->type == &cup_type_CUgraph) return frame->cells[i].pointer;
        if (parameter->type == &cup_type_CUstream) given = &frame->cells[i];
    }
    if (!given) return NULL;
    CUstream stream = given->pointer;
    if (!stream && frame->function->traits & CUP_PER_THREAD) stream = CU_STREAM_PER_THREAD;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUgraph graph = NULL;
    CUresult status = cuStreamGetCaptureInfo_v2(stream, &capture, NULL, &graph, NULL, NULL);
    if (status != CUDA_SUCCESS) cuload_take_error(status);
    return capture == CU_STREAM_CAPTURE_STATUS_ACTIVE ? graph : NULL;
}

static void forget_with_graph(void *token) {
    if (!enter_gate()) return;
    PyGILState_STATE state = PyGILState_Ensure();
    Py_XDECREF(find((uintptr_t)token, true));
    PyErr_Clear();
    PyGILState_Release(state);
    leave_gate();
}

/* The driver counts a graph's copies and launches. Where it will not, the entry stays. */
static void tie_to_graph(CUgraph graph, void *token) {
    CUuserObject object;
    PyThreadState *thread = PyEval_SaveThread();
    CUresult status =
        cuUserObjectCreate(&object, token, forget_with_graph, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    if (status == CUDA_SUCCESS)
        status = cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    cuload_take_error(status);
    PyEval_RestoreThread(thread);
}

static int enter(uint64_t token, PyObject *callable, PyObject *data, bool once) {
    PyObject *entry = Py_BuildValue("OOO", callable, data, once ? Py_True : Py_False);
    int failed = entry ? cup_insert(registry, token, entry) : -1;
    Py_XDECREF(entry);
    return failed;
}

/* A graph lets go some time after it is destroyed, which would hold up cuMemFreeHost. */
int cup_keep_buffers(const cup_scope *scope, CUgraph graph) {
    for (const cup_note *note = scope->notes; note; note = note->next) {
        if (!note->view || !note->view->obj || cup_in_host_memory(note->view->buf)) continue;
        uintptr_t token = ++last_token;
        if (enter(token, Py_None, note->view->obj, false) < 0) return -1;
        tie_to_graph(graph, (void *)token);
    }
    return 0;
}

/* `data` is the token and `detail` the graph. A permanent callback's `object` is its identity. */
static int after_passing(cup_note *note, bool succeeded) {
    if (!succeeded) {
        Py_XDECREF(find((uintptr_t)note->data, true));
    } else if (note->detail) {
        tie_to_graph((CUgraph)note->detail, note->data);
    } else if (note->object != Py_None) {
        PyObject *token = PyLong_FromVoidPtr(note->data);
        if (token) PyDict_SetItem(permanent, note->object, token);
        Py_XDECREF(token);
    }
    return PyErr_Occurred() ? -1 : 0;
}

static int pass_for_later(cup_frame *frame, const cup_field *field, PyObject *callable,
                          PyObject *data, void **token) {
    PyThreadState *thread = PyEval_SaveThread();
    CUgraph graph = cup_graph_of(frame);
    PyEval_RestoreThread(thread);
    bool once = !graph && field->flags & CUP_ONCE;
    if (!graph && !once && frame->fields == frame->function->fields) cup_every_call_blocks = true;
    cup_note *note = cup_hold(frame->scope, graph || once ? Py_NewRef(Py_None)
                                                          : Py_BuildValue("nn", callable, data));
    if (!note) return -1;
    PyObject *known = PyDict_GetItem(permanent, note->object);
    *token = known ? PyLong_AsVoidPtr(known) : (void *)(uintptr_t)++last_token;
    if (known) return 0;
    note->after = after_passing;
    note->data = *token;
    note->detail = graph;
    return enter((uintptr_t)*token, callable, data, once);
}

int cup_pass_callback(cup_frame *frame, const cup_field *field, PyObject *object) {
    const cup_field *beside = field->a < 0 ? NULL : &frame->fields[field->a];
    cup_note *data = cup_hold(frame->scope, Py_NewRef(beside ? cup_given(frame, beside) : Py_None));
    if (!data) return -1;
    if (object == Py_None || Py_TYPE(object) == field->type->python) {
        if (cup_store(frame, field->type, object, (void *)cup_slot(frame, field)) < 0) return -1;
        return beside
                   ? cup_store(frame, &cup_type_address, object == Py_None ? object : data->object,
                               (void *)cup_slot(frame, beside))
                   : 0;
    }
    if (!PyCallable_Check(object)) return cup_expected("a callable", object);
    *cup_slot(frame, field) = (void *)(uintptr_t)field->type->trampoline;
    if (!beside) return pass_during_call(frame->scope, object);
    return pass_for_later(frame, field, object, data->object, cup_slot(frame, beside));
}

PyObject *cup_load_callback(const cup_frame *frame, const cup_field *field) {
    uintptr_t function = (uintptr_t)*cup_slot(frame, field);
    uintptr_t data = (uintptr_t)*cup_slot(frame, &frame->fields[field->a]);
    PyObject *entry = function == (uintptr_t)field->type->trampoline ? find(data, false) : NULL;
    if (entry || PyErr_Occurred()) return entry;
    return Py_BuildValue("NK", cup_handle_from(field->type, function), (unsigned long long)data);
}
