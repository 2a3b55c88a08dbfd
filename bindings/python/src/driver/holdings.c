/* The loans of an executable graph, and their link to the graph that they came from: see graphs.h.
 *
 * Linked holdings outlast an update from some other graph, in case the first one comes back. While
 * they are out of use they must keep nothing alive that their graph does not. So that goes only for
 * holdings that have never changed, and a change to the graph then ends the link. */

#include "graphs.h"

static PyTypeObject *holdings_class;

static void holdings_dealloc(PyObject *object) {
    cup_holdings *self = (cup_holdings *)object;
    cup_clear_inputs(self);
    free(self->counterparts.entries);
    free(self->changed.entries);
    Py_XDECREF(self->gates);
    CUP_LOCKED(cup_let_go_of_loans(self->loans.by_node));
    cup_deallocate(object);
}

int cup_init_holdings(void) {
    holdings_class =
        cup_make_inner_class("cuload._Holdings", sizeof(cup_holdings), holdings_dealloc);
    return holdings_class ? 0 : -1;
}

cup_holdings *cup_new_holdings(void) {
    cup_holdings *self = cup_allocate(holdings_class);
    if (!self) return NULL;
    self->loans.checked = cup_broken_loans;
    CUP_WITHOUT_COLLECTING(self->gates = PySet_New(NULL));
    if (!self->gates) Py_CLEAR(self);
    return self;
}

/* Loans */

/* What is attached to a node's loan are its gates. */
static int note_new_loan(cup_loan *loan, void *argument) {
    cup_holdings *self = argument;
    if (loan->use_count) self->holds_objects = true;
    for (size_t i = 0; i < loan->use_count; i++)
        if (cup_locks_buffer(&loan->uses[i])) self->locks_buffer = true;
    for (Py_ssize_t i = 0; loan->attached && i < PyList_Size(loan->attached); i++)
        if (PySet_Add(self->gates, PyList_GetItem(loan->attached, i)) < 0) return -1;
    return 0;
}

/* After a failure both loans stay for ever, which is safe. */
int cup_replace_loan(cup_holdings *self, uint64_t node, cup_loan *loan, PyObject **replaced) {
    cup_map *loans = &self->loans.by_node;
    cup_loan *old = cup_map_get(loans, node);
    *replaced = NULL;
    if (old == loan) return 0;
    self->replacements++;
    if (!loan)
        cup_map_remove(loans, node);
    else if (cup_map_set(loans, node, Py_NewRef((PyObject *)loan)) < 0 ||
             cup_each_within(loan, note_new_loan, self) < 0 || cup_add_inputs(self, loan) < 0)
        return -1;
    if (old) cup_remove_inputs(self, old);
    *replaced = (PyObject *)old;
    return 0;
}

/* A node of an inner graph has no counterpart, and keeps its own number. */
static uint64_t key_for(const cup_holdings *self, uint64_t node, const cup_loan *loan) {
    if (self->pairing == CUP_UNPAIRED_NODES) return (uintptr_t)loan;
    uint64_t counterpart = (uintptr_t)cup_map_get(&self->counterparts, node);
    return counterpart ? counterpart : node;
}

int cup_copy_loans(cup_holdings *self, const cup_contents *graph) {
    const cup_map *loans = &graph->loans.by_node;
    if (cup_map_reserve(&self->loans.by_node, loans->count) < 0) return -1;
    self->loans.checked = graph->loans.checked;
    for (size_t i = 0; i < loans->capacity; i++) {
        cup_entry each = loans->entries[i];
        if (!each.value) continue;
        /* If two nodes come to one key, both loans are needed. */
        uint64_t key = key_for(self, each.key, each.value);
        if (cup_map_get(&self->loans.by_node, key)) key = (uintptr_t)each.value;
        PyObject *none;
        if (cup_replace_loan(self, key, each.value, &none) < 0) return -1;
    }
    return 0;
}

int cup_copy_changes(cup_holdings *self, cup_map *replaced) {
    *replaced = self->changed;
    self->changed = (cup_map){0};
    self->loans.checked = self->graph->loans.checked;
    for (size_t i = 0; i < replaced->capacity; i++) {
        cup_entry *each = &replaced->entries[i];
        if (!each->key) continue;
        cup_loan *loan = cup_map_get(&self->graph->loans.by_node, each->key);
        PyObject *old;
        if (cup_replace_loan(self, key_for(self, each->key, loan), loan, &old) < 0) return -1;
        each->value = old;
    }
    return 0;
}

/* The link. It only saves time, so a lack of memory merely ends it. */

void cup_link(cup_holdings *self, cup_contents *graph, cup_executable *executable) {
    cup_holdings *before = cup_map_get(&executable->copies, (uintptr_t)graph);
    if (before) cup_unlink(before);
    self->graph = graph;
    self->executable = executable;
    Py_INCREF((PyObject *)self);
    if (cup_map_set(&graph->copies, (uintptr_t)executable, self) == 0 &&
        cup_map_set(&executable->copies, (uintptr_t)graph, self) == 0)
        return;
    PyErr_Clear();
    cup_unlink(self);
}

/* If this is the last reference, the graph still has each loan. So no finalizer runs. */
void cup_unlink(cup_holdings *self) {
    if (!self->graph) return;
    cup_map_remove(&self->graph->copies, (uintptr_t)self->executable);
    cup_map_remove(&self->executable->copies, (uintptr_t)self->graph);
    self->graph = NULL;
    self->executable = NULL;
    Py_DECREF((PyObject *)self);
}

void cup_unlink_all(cup_map *copies) {
    cup_map all = *copies;
    *copies = (cup_map){0};
    for (size_t i = 0; i < all.capacity; i++)
        if (all.entries[i].value) cup_unlink(all.entries[i].value);
    free(all.entries);
}

/* Gives false if the link must end. */
static bool note_change(cup_holdings *self, uint64_t node) {
    if (self->executable->holdings != self || self->pairing == CUP_UNPAIRED_NODES) return false;
    self->has_changed = true;
    if (cup_map_set(&self->changed, node, NULL) == 0) return true;
    PyErr_Clear();
    return false;
}

void cup_note_change_in_graph(cup_contents *graph, uint64_t node) {
    for (size_t i = 0; i < graph->copies.capacity; i++) {
        /* Another entry may move into the place of one that has gone. */
        const cup_entry *each = &graph->copies.entries[i];
        while (each->value && !note_change(each->value, node))
            cup_unlink(each->value);
    }
}

void cup_note_change_in_holdings(cup_holdings *self, uint64_t node) {
    if (!self->graph) return;
    if (self->pairing != CUP_SAME_NODES || !note_change(self, node)) cup_unlink(self);
}
