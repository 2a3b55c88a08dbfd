/* The loans of a graph: see graphs.h. */

#include "graphs.h"

static PyTypeObject *contents_class;
cup_contents *cup_foreign_contents;
static uint64_t last_edition;

void cup_let_go_of_loans(cup_map loans) {
    for (size_t i = 0; i < loans.capacity; i++)
        if (loans.entries[i].value) cup_let_go(loans.entries[i].value);
    free(loans.entries);
}

static void clear(cup_contents *self) {
    cup_unlink_all(&self->copies);
    cup_let_go_of_loans(self->loans.by_node);
    Py_XDECREF(self->ending);
}

static void contents_dealloc(PyObject *self) {
    CUP_LOCKED(clear((cup_contents *)self));
    cup_deallocate(self);
}

int cup_init_contents(void) {
    contents_class =
        cup_make_inner_class("cuload._Contents", sizeof(cup_contents), contents_dealloc);
    if (contents_class) cup_foreign_contents = cup_allocate(contents_class);
    return cup_foreign_contents ? 0 : -1;
}

int cup_add_contents(cup_handle *graph) {
    cup_contents *self = cup_allocate(contents_class);
    if (!self) return -1;
    self->loans.checked = cup_broken_loans;
    self->edition = ++last_edition;
    graph->objects[CUP_CONTENTS] = (PyObject *)self;
    return 0;
}

int cup_each_loan(const cup_contents *contents, int (*visit)(uint64_t, cup_loan *, void *),
                  void *argument) {
    cup_map loans;
    if (cup_map_copy(&loans, &contents->loans.by_node) < 0) return -1;
    for (size_t i = 0; i < loans.capacity; i++)
        Py_XINCREF((PyObject *)loans.entries[i].value);
    int failed = 0;
    for (size_t i = 0; i < loans.capacity && !failed; i++) {
        cup_entry each = loans.entries[i];
        bool is_loose = each.key == (uintptr_t)each.value;
        if (each.value) failed = visit(is_loose ? 0 : each.key, each.value, argument);
    }
    cup_let_go_of_loans(loans);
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

int cup_check_loans(const cup_call *call, cup_loans *loans) {
    if (loans->checked == cup_broken_loans) return 0;
    for (size_t i = 0; i < loans->by_node.capacity; i++) {
        cup_loan *loan = loans->by_node.entries[i].value;
        cup_handle *ended;
        if (!loan || !cup_each_within(loan, find_ended, (void *)&ended)) continue;
        void *address = cup_pointer(ended->bits);
        cup_refuse_ended(ended);
        return cup_blame("%s: a node of the graph uses %p", call->function->name, address);
    }
    loans->checked = cup_broken_loans;
    return 0;
}

int cup_check_contents(const cup_call *call, cup_contents *contents) {
    return contents ? cup_check_loans(call, &contents->loans) : 0;
}

int cup_put_loan(cup_contents *contents, uint64_t node, cup_loan *loan) {
    loan = cup_unless_empty(loan);
    cup_map *loans = &contents->loans.by_node;
    uint64_t key = node ? node : (uintptr_t)loan;
    PyObject *old = cup_map_get(loans, key);
    if (old == (PyObject *)loan) return 0;
    if (contents->copies.count) cup_note_change_in_graph(contents, key);
    if (!node && loan && loan->use_count) contents->has_loose_loans = true;
    if (!loan)
        cup_map_remove(loans, key);
    else if (cup_map_set(loans, key, Py_NewRef((PyObject *)loan)) < 0)
        return -1;
    cup_let_go(old);
    return 0;
}

void cup_note_reordering(cup_contents *contents) {
    if (!contents) return;
    contents->reordered = true;
    contents->edition = ++last_edition;
    cup_unlink_all(&contents->copies);
}
