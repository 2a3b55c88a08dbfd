/* Calls that make, change and launch executable graphs: see graphs.h. */

#include "graphs.h"

/* The first parameters of the calls that change one. */
enum { EXECUTABLE, NODE };

static PyTypeObject *executable_class;

static void clear(cup_executable *self) {
    cup_unlink_all(&self->copies);
    cup_let_go((PyObject *)self->holdings);
    Py_XDECREF((PyObject *)self->first);
    Py_XDECREF(self->order);
    Py_XDECREF(self->flight);
}

static void executable_dealloc(PyObject *self) {
    CUP_LOCKED(clear((cup_executable *)self));
    cup_deallocate(self);
}

int cup_init_executables(void) {
    executable_class =
        cup_make_inner_class("cuload._Executable", sizeof(cup_executable), executable_dealloc);
    return executable_class ? cup_init_holdings() : -1;
}

/* Borrowed. NULL without an exception if `handle` is NULL, or has never held anything. */
static cup_executable *executable_of(const cup_handle *handle) {
    return handle ? (cup_executable *)handle->objects[CUP_EXECUTABLE] : NULL;
}

static cup_handle *known_subject(const cup_call *call) {
    return cup_known(&cup_type_CUgraphExec, call->cells[EXECUTABLE].bits);
}

/* The scope holds it. */
static cup_executable *add_executable(cup_call *call, cup_handle *handle) {
    cup_executable *self = cup_allocate(executable_class);
    if (!cup_hold(&call->scope, (PyObject *)self)) return NULL;
    self->holdings = cup_new_holdings();
    if (!self->holdings) return NULL;
    cup_set_slot(&handle->objects[CUP_EXECUTABLE], (PyObject *)self);
    return self;
}

/* The scope holds it. Another library's executable graph becomes known when it is first changed. */
static cup_executable *executable_to_change(cup_call *call) {
    cup_handle *known = known_subject(call);
    cup_executable *self = executable_of(known);
    if (self) return cup_hold(&call->scope, Py_NewRef((PyObject *)self)) ? self : NULL;
    if (!known) known = cup_new_known(&cup_type_CUgraphExec, call->cells[EXECUTABLE].bits);
    return known ? add_executable(call, known) : NULL;
}

/* Flights. A flight is a set that a stream holds until a launch is done. It has the executable
 * graph, and whatever that has given up since the launch. */

/* That of the last launch while it is under way, or else None. */
static PyObject *last_flight(const cup_executable *self) {
    return self->flight ? PyObject_CallNoArgs(self->flight) : Py_NewRef(Py_None);
}

/* Consumes `object`, which may be NULL, and which stays for ever after a failure. The driver runs
 * the launches of one graph in order, so the last can hold for them all. */
static int retire(const cup_executable *self, PyObject *object) {
    if (!object) return 0;
    PyObject *flight = last_flight(self);
    bool failed = !flight || (flight != Py_None && PySet_Add(flight, object) < 0);
    Py_XDECREF(flight);
    if (!failed) cup_let_go(object);
    return failed ? -1 : 0;
}

/* Launches share a flight until it has something retired, which must not wait for later ones. It
 * runs no Python code, so no update comes between a launch and its flight. */
static PyObject *next_flight(cup_executable *self) {
    PyObject *flight = last_flight(self);
    if (!flight || (flight != Py_None && PySet_Size(flight) == 1)) return flight;
    Py_DECREF(flight);
    PyObject *weak = NULL;
    CUP_WITHOUT_COLLECTING(flight = cup_for_any_thread(PySet_New(NULL)));
    if (flight && PySet_Add(flight, (PyObject *)self) == 0)
        CUP_WITHOUT_COLLECTING(weak = PyWeakref_NewRef(flight, NULL));
    if (weak) cup_set_slot(&self->flight, weak);
    if (!weak) Py_CLEAR(flight);
    Py_XDECREF(weak);
    return flight;
}

/* Taking over a graph's loans */

/* Consumes `holdings`. */
static int switch_to(cup_executable *self, cup_holdings *holdings) {
    cup_holdings *old = self->holdings;
    self->holdings = holdings;
    if (old->has_changed) cup_unlink(old);
    return retire(self, (PyObject *)old);
}

static int catch_up(cup_executable *self) {
    cup_holdings *holdings = self->holdings;
    cup_map replaced;
    int failed = cup_copy_changes(holdings, &replaced);
    if (failed) cup_unlink(holdings);
    for (size_t i = 0; i < replaced.capacity && !failed; i++)
        failed = retire(self, replaced.entries[i].value);
    free(replaced.entries);
    return failed;
}

/* Fills new holdings. An inner graph has no contents of its own, so nothing can link to it. */
static int copy(cup_executable *self, cup_holdings *holdings, const cup_handle *graph) {
    cup_contents *contents = graph ? cup_contents_of(graph) : NULL;
    if (!contents) return 0;
    if (cup_copy_loans(holdings, contents) < 0) return -1;
    if (!graph->owner) cup_link(holdings, contents, self);
    return 0;
}

/* The driver has accepted the graph as having the executable graph's shape. If it did so before,
 * and the graph has not been reordered since, their nodes pair as they did then. */
static int take_over(cup_call *call, cup_executable *self, const cup_handle *graph) {
    const cup_contents *whole = graph && !graph->owner ? cup_contents_of(graph) : NULL;
    cup_holdings *linked = whole ? cup_map_get(&self->copies, (uintptr_t)whole) : NULL;
    if (linked == self->holdings) return catch_up(self);
    if (linked) return switch_to(self, (cup_holdings *)Py_NewRef((PyObject *)linked));
    bool is_first = whole && whole->edition == self->edition;
    cup_holdings *holdings = cup_new_holdings();
    if (!cup_hold(&call->scope, (PyObject *)holdings)) return -1;
    if (!is_first && cup_contents_of(graph)) {
        /* Once the first graph has gone, the program cannot name a node. */
        bool first_has_gone = self->first && !cup_is_alive(self->first);
        PyObject *order = first_has_gone ? Py_None : cup_pairing_order(call, graph);
        if (!order || cup_pair(holdings, order, self->order) < 0) return -1;
    }
    if (copy(self, holdings, graph) < 0) return -1;
    return switch_to(self, (cup_holdings *)Py_NewRef((PyObject *)holdings));
}

/* The calls */

PyObject *cup_instantiate(cup_call *call) {
    cup_handle *graph = cup_subject(call);
    cup_contents *contents = cup_contents_of(graph);
    cup_handle *made;
    if (cup_check_contents(call, contents) < 0 || cup_invoke_creator(call, &made) < 0) return NULL;
    if (!made) return cup_finish(call);
    cup_executable *self = add_executable(call, made);
    if (!self || copy(self, self->holdings, graph) < 0) return NULL;
    if (contents) self->first = (cup_handle *)Py_NewRef((PyObject *)graph);
    if (contents && !graph->owner) self->edition = contents->edition;
    self->order = Py_XNewRef(cup_pairing_order(call, graph));
    return self->order ? cup_finish(call) : NULL;
}

static int set_loan(cup_executable *self, uint64_t node, cup_loan *loan) {
    loan = cup_unless_empty(loan);
    uint64_t key = node ? node : (uintptr_t)loan;
    if (cup_map_get(&self->holdings->loans.by_node, key) == loan) return 0;
    cup_note_change_in_holdings(self->holdings, key);
    PyObject *replaced;
    return cup_replace_loan(self->holdings, key, loan, &replaced) < 0 ? -1 : retire(self, replaced);
}

PyObject *cup_set_exec_node(cup_call *call) {
    cup_executable *self = executable_of(known_subject(call));
    uint64_t node = call->cells[NODE].bits;
    if (self && !cup_hold(&call->scope, Py_NewRef((PyObject *)self))) return NULL;
    cup_loan *loan = cup_lend_again(call, self ? &self->holdings->loans : NULL, node);
    if (!loan || cup_invoke(call) < 0) return NULL;
    if (call->status != CUDA_SUCCESS || !call->cells[EXECUTABLE].bits) return cup_finish(call);
    if (!self) self = executable_to_change(call);
    return !self || set_loan(self, node, loan) < 0 ? NULL : cup_finish(call);
}

PyObject *cup_update_exec(cup_call *call) {
    const cup_field *field = cup_field_of_type(call->function->fields, &cup_type_CUgraph);
    const cup_handle *graph = cup_handle_of(&call->frame, field);
    if (cup_check_contents(call, cup_contents_of(graph)) < 0 || cup_invoke(call) < 0) return NULL;
    if (call->status != CUDA_SUCCESS || !call->cells[EXECUTABLE].bits) return cup_finish(call);
    cup_executable *self = executable_to_change(call);
    return !self || take_over(call, self, graph) < 0 ? NULL : cup_finish(call);
}

/* Launching */

/* What the stream has been made to wait for. The scope holds both objects. */
typedef struct {
    cup_holdings *holdings;
    uint64_t replacements; /* as the holdings had them beforehand */
    PyObject *gates;       /* a tuple, or NULL */
} readiness;

static bool is_ready_for(const readiness *ready, const cup_holdings *holdings) {
    return ready->holdings == holdings && ready->replacements == holdings->replacements;
}

static int pass_gates(cup_call *call, CUstream stream, readiness *ready) {
    if (!PySet_Size(ready->holdings->gates)) return 0;
    ready->gates = PySequence_Tuple(ready->holdings->gates);
    if (!cup_hold(&call->scope, ready->gates)) return -1;
    for (Py_ssize_t i = 0; i < PyTuple_Size(ready->gates); i++)
        if (cup_pass_gate(call, PyTuple_GetItem(ready->gates, i), stream) < 0) return -1;
    return 0;
}

/* Any code can run meanwhile, and so the executable graph can be updated. */
static int get_ready(cup_call *call, cup_holdings *holdings, CUstream stream, readiness *ready) {
    bool is_again = ready->holdings != NULL;
    *ready = (readiness){holdings, holdings->replacements, NULL};
    if (!cup_hold(&call->scope, Py_NewRef((PyObject *)holdings))) return -1;
    if (is_again) {
        cup_end_uses(&call->scope);
        if (PyErr_CheckSignals() < 0) return -1;
    }
    if (cup_is_capturing(stream))
        return cup_fail(PyExc_ValueError, "cuGraphLaunch: a graph that uses Python's objects "
                                          "cannot be captured; add it as a child graph");
    return cup_wait_for_inputs(call, holdings, stream) < 0 ? -1 : pass_gates(call, stream, ready);
}

static int note_launch(cup_executable *self, CUstream stream, const readiness *ready) {
    PyObject *flight = next_flight(self);
    cup_use use = {.object = flight};
    int failed = cup_hold_until_done(stream, flight ? &use : NULL, ready->holdings->locks_buffer);
    Py_XDECREF(flight);
    for (Py_ssize_t i = 0; !failed && ready->gates && i < PyTuple_Size(ready->gates); i++)
        if (PySet_Discard(ready->holdings->gates, PyTuple_GetItem(ready->gates, i)) < 0) return -1;
    return failed;
}

PyObject *cup_launch_graph(cup_call *call) {
    CUstream stream = cup_stream_of(call);
    cup_executable *self = NULL;
    readiness ready = {0};
    for (;;) {
        cup_await_turn(&call->scope);
        if (!self) self = executable_of(cup_subject(call));
        if (self && cup_check_loans(call, &self->holdings->loans) < 0) return NULL;
        cup_note_dependency(stream); /* on its last launch, or by its nodes */
        if (!self || !self->holdings->holds_objects) return cup_run(call);
        if (is_ready_for(&ready, self->holdings)) break;
        if (get_ready(call, self->holdings, stream, &ready) < 0) return NULL;
    }
    if (cup_invoke(call) < 0) return NULL;
    if (call->status == CUDA_SUCCESS && note_launch(self, stream, &ready) < 0) return NULL;
    return cup_finish(call);
}
