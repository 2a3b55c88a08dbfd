/* What a graph uses: a loan for each node. A graph shares these with its clones and its executable
 * graphs, so each is let go when the last of them, and the last launch, is done with it. */

#include "driver.h"

static PyTypeObject *contents_class;
cup_contents *cup_foreign_contents;
uint64_t cup_last_edition;

/* Consumes the loans. */
static void let_go(cup_map loans) {
    for (size_t i = 0; i < loans.capacity; i++)
        if (loans.entries[i].value) cup_let_go(loans.entries[i].value);
    free(loans.entries);
}

static void contents_dealloc(PyObject *object) {
    cup_contents *self = (cup_contents *)object;
    CUP_LOCKED(let_go(self->loans));
    cup_clear_inputs(self);
    Py_XDECREF(self->ending);
    Py_XDECREF(self->order);
    Py_XDECREF(self->gates);
    Py_XDECREF(self->flight);
    cup_deallocate(object);
}

int cup_init_contents(void) {
    contents_class =
        cup_make_inner_class("cuload._Contents", sizeof(cup_contents), contents_dealloc);
    if (contents_class)
        cup_foreign_contents = (cup_contents *)PyType_GenericAlloc(contents_class, 0);
    return cup_foreign_contents ? 0 : -1;
}

cup_contents *cup_add_contents(cup_handle *graph) {
    cup_contents *self = (cup_contents *)cup_for_any_thread(PyType_GenericAlloc(contents_class, 0));
    if (!self) return NULL;
    self->checked = cup_broken_loans;
    self->edition = ++cup_last_edition;
    if (graph->type == &cup_type_CUgraphExec) {
        self->gates = PySet_New(NULL);
        if (!self->gates) Py_CLEAR(self);
    }
    graph->objects[CUP_CONTENTS] = (PyObject *)self;
    return self;
}

/* A loan without a node goes by its own address. */
static bool is_own_key(const cup_entry *entry) {
    return entry->key == (uintptr_t)entry->value;
}

int cup_each_loan(const cup_contents *contents, int (*visit)(uint64_t, cup_loan *, void *),
                  void *argument) {
    cup_map loans;
    if (cup_map_copy(&loans, &contents->loans) < 0) return -1;
    for (size_t i = 0; i < loans.capacity; i++)
        Py_XINCREF((PyObject *)loans.entries[i].value);
    int failed = 0;
    for (const cup_entry *each = loans.entries; each < loans.entries + loans.capacity; each++)
        if (each->value && !failed)
            failed = visit(is_own_key(each) ? 0 : each->key, each->value, argument);
    let_go(loans);
    return failed;
}

static int find_ended(cup_loan *loan, void *ended) {
    for (size_t i = 0; i < loan->handle_count; i++) {
        if (cup_is_alive(loan->handles[i])) continue;
        *(cup_handle **)ended = loan->handles[i];
        return 1;
    }
    return 0;
}

int cup_check_contents(const cup_call *call, cup_contents *contents) {
    if (!contents || contents->checked == cup_broken_loans) return 0;
    for (size_t i = 0; i < contents->loans.capacity; i++) {
        cup_loan *loan = contents->loans.entries[i].value;
        cup_handle *ended;
        if (!loan || !cup_each_within(loan, find_ended, (void *)&ended)) continue;
        void *address = cup_pointer(ended->bits);
        cup_refuse_ended(ended);
        return cup_blame("%s: a node of the graph uses %p", call->function->name, address);
    }
    contents->checked = cup_broken_loans;
    return 0;
}

/* What is attached to a node's loan are its gates. */
static int note_new_loan(cup_loan *loan, void *argument) {
    cup_contents *contents = argument;
    if (loan->use_count) contents->holds_objects = true;
    for (size_t i = 0; i < loan->use_count; i++)
        if (cup_locks_buffer(&loan->uses[i])) contents->locks_buffer = true;
    for (Py_ssize_t i = 0; contents->gates && loan->attached && i < PyList_Size(loan->attached);
         i++)
        if (PySet_Add(contents->gates, PyList_GetItem(loan->attached, i)) < 0) return -1;
    return 0;
}

/* The set that the last launch holds while it is under way, or else None. */
static PyObject *flight_of(const cup_contents *contents) {
    return contents->flight ? PyObject_CallNoArgs(contents->flight) : Py_NewRef(Py_None);
}

/* Consumes `loan`, which stays for ever after a failure. The driver runs the launches of one graph
 * in order, so the last can hold for them all. */
static int retire(const cup_contents *contents, PyObject *loan) {
    PyObject *flight = flight_of(contents);
    bool failed = !flight || (flight != Py_None && PySet_Add(flight, loan) < 0);
    Py_XDECREF(flight);
    if (!failed) cup_let_go(loan);
    return failed ? -1 : 0;
}

int cup_put_loan(cup_contents *contents, uint64_t node, cup_loan *loan) {
    if (loan && cup_has_only_handles(loan) && !loan->handle_count) loan = NULL;
    uint64_t key = node ? node : (uintptr_t)loan;
    PyObject *old = cup_map_get(&contents->loans, key);
    if (old == (PyObject *)loan) return 0;
    if (loan && cup_each_within(loan, note_new_loan, contents) < 0) return -1;
    if (!node && loan && loan->use_count) contents->has_loose_loans = true;
    if (!loan)
        cup_map_remove(&contents->loans, key);
    else if (cup_map_set(&contents->loans, key, Py_NewRef((PyObject *)loan)) < 0)
        return -1;
    if (contents->gates && loan && cup_add_inputs(contents, loan) < 0) return -1;
    if (contents->gates && old) cup_remove_inputs(contents, (cup_loan *)old);
    return old ? retire(contents, old) : 0;
}

typedef struct {
    cup_contents *to;
    bool paired;
    cup_map twins; /* for each node of the graph, the one that the executable graph knows it as */
} copying;

/* A node of an inner graph has no twin. If none has, any node might stand for any other. */
static int put_in(uint64_t node, cup_loan *loan, void *argument) {
    const copying *how = argument;
    uint64_t twin = (uintptr_t)cup_map_get(&how->twins, node);
    if (!twin && how->paired) twin = node;
    return cup_put_loan(how->to, twin, loan);
}

static int pair(copying *how, PyObject *order) {
    PyObject *first = how->to->order;
    how->paired = !order;
    if (!order || !first || first == Py_None || order == Py_None ||
        PyBytes_Size(first) != PyBytes_Size(order))
        return 0;
    how->paired = true;
    const CUgraphNode *nodes = (const CUgraphNode *)PyBytes_AsString(order);
    const CUgraphNode *twins = (const CUgraphNode *)PyBytes_AsString(first);
    for (size_t i = 0; i < (size_t)PyBytes_Size(order) / sizeof(CUgraphNode); i++)
        if (cup_map_set(&how->twins, (uintptr_t)nodes[i], twins[i]) < 0) return -1;
    return 0;
}

int cup_copy_loans(cup_contents *to, const cup_contents *from, PyObject *order) {
    cup_map old = to->loans;
    copying how = {.to = to};
    cup_clear_inputs(to);
    to->loans = (cup_map){0};
    to->checked = from ? from->checked : cup_broken_loans;
    int failed = from && (pair(&how, order) < 0 || cup_each_loan(from, put_in, &how) < 0) ? -1 : 0;
    for (size_t i = 0; i < old.capacity && !failed; i++)
        if (old.entries[i].value) failed = retire(to, old.entries[i].value);
    free(old.entries);
    free(how.twins.entries);
    return failed;
}

/* Putting a loan can run any code, so each entry is looked up anew. */
int cup_copy_changes(cup_contents *to, const cup_contents *from) {
    to->checked = from->checked;
    for (size_t i = 0; i < from->loans.capacity; i++) {
        cup_entry each = from->loans.entries[i];
        if (each.value && cup_map_get(&to->loans, each.key) != each.value &&
            cup_put_loan(to, each.key, each.value) < 0)
            return -1;
    }
    for (size_t i = 0; to->loans.count > from->loans.count && i < to->loans.capacity;) {
        uint64_t key = to->loans.entries[i].key;
        if (!key || cup_map_get(&from->loans, key))
            i++;
        else if (cup_put_loan(to, key, NULL) < 0)
            return -1;
    }
    return 0;
}

/* Launches share a flight until it has retired loans, which must not wait for later launches. */
static PyObject *next_flight(cup_contents *contents) {
    PyObject *flight = flight_of(contents);
    if (!flight || (flight != Py_None && PySet_Size(flight) == 1)) return flight;
    Py_DECREF(flight);
    flight = cup_for_any_thread(PySet_New(NULL));
    PyObject *weak = flight && PySet_Add(flight, (PyObject *)contents) == 0
                         ? PyWeakref_NewRef(flight, NULL)
                         : NULL;
    if (weak) cup_set_slot(&contents->flight, weak);
    if (!weak) Py_CLEAR(flight);
    Py_XDECREF(weak);
    return flight;
}

int cup_note_launch(cup_contents *contents, CUstream stream) {
    PyObject *flight = next_flight(contents);
    cup_use use = {.object = flight};
    int failed = cup_hold_until_done(stream, flight ? &use : NULL, contents->locks_buffer);
    Py_XDECREF(flight);
    return failed;
}
