/* A loan holds the buffers, arrays and callbacks of one call. Whoever holds the loan decides for
 * how long. It does not keep a handle from ending, but shows afterwards that it has. */

#include "call.h"

static PyTypeObject *loan_class;

static void count_loan(cup_handle *handle, int change) {
    for (; handle; handle = handle->owner)
        handle->loans += (uint32_t)change;
}

static void give_back(cup_loan *loan) {
    for (size_t i = 0; i < loan->handle_count; i++) {
        count_loan(loan->handles[i], -1);
        Py_DECREF((PyObject *)loan->handles[i]);
    }
    for (size_t i = 0; i < loan->use_count; i++)
        cup_end_use(&loan->uses[i]);
    Py_XDECREF(loan->parts);
    Py_XDECREF(loan->attached);
}

static void loan_dealloc(PyObject *self) {
    CUP_LOCKED(give_back((cup_loan *)self));
    cup_deallocate(self);
}

int cup_init_loans(void) {
    loan_class = cup_make_inner_class("cuload._Loan", sizeof(cup_loan), loan_dealloc);
    return loan_class ? 0 : -1;
}

static bool is_lent(const cup_handle *handle) {
    return handle->type->traits & CUP_LENT || handle->type->kind == CUP_ADDRESS;
}

static int take_everything(cup_loan *loan, cup_scope *scope) {
    for (const cup_note *note = scope->notes; note; note = note->next)
        if (cup_append(&loan->attached, note->object) < 0) return -1;
    return scope->blocks ? cup_append(&loan->attached, scope->blocks) : 0;
}

cup_loan *cup_lend(cup_scope *scope, cup_lending what) {
    size_t uses = 0, claims = what >= CUP_LEND_HANDLES ? scope->claim_count : 0;
    for (cup_use *use = scope->uses; use; use = use->next) {
        if (use->unneeded) continue;
        if (cup_keep_storage(&use->memory) < 0) return NULL;
        uses++;
    }
    cup_loan *loan =
        PyObject_Malloc(sizeof *loan + uses * sizeof(cup_use) + claims * sizeof(cup_handle *));
    if (!loan) return (cup_loan *)PyErr_NoMemory();
    *loan = (cup_loan){.uses = (cup_use *)(loan + 1)};
    cup_for_any_thread(PyObject_Init((PyObject *)loan, loan_class));
    loan->handles = (cup_handle **)(loan->uses + uses);
    for (cup_use **next = &scope->uses; *next;) {
        if ((*next)->unneeded) {
            next = &(*next)->next;
        } else {
            loan->uses[loan->use_count++] = **next;
            *next = (*next)->next;
        }
    }
    for (size_t i = 0; i < claims; i++) {
        cup_handle *handle = scope->claims[i];
        if (!is_lent(handle)) continue;
        count_loan(handle, 1);
        loan->handles[loan->handle_count++] = (cup_handle *)Py_NewRef((PyObject *)handle);
    }
    if (what == CUP_LEND_EVERYTHING && take_everything(loan, scope) < 0) Py_CLEAR(loan);
    return loan;
}

bool cup_would_repeat(const cup_loan *loan, const cup_scope *scope) {
    if (!cup_has_only_handles(loan) || scope->uses) return false;
    size_t count = 0;
    for (size_t i = 0; i < scope->claim_count; i++) {
        if (!is_lent(scope->claims[i])) continue;
        if (count == loan->handle_count || loan->handles[count] != scope->claims[i]) return false;
        count++;
    }
    return count == loan->handle_count;
}

int cup_each_within(cup_loan *loan, int (*visit)(cup_loan *, void *), void *argument) {
    int stop = visit(loan, argument);
    for (Py_ssize_t i = 0; !stop && loan->parts && i < PyList_Size(loan->parts); i++)
        stop = cup_each_within((cup_loan *)PyList_GetItem(loan->parts, i), visit, argument);
    return stop;
}

typedef struct {
    uint64_t address;
    const cup_use *longest;
    cup_handle *handle;
} search;

static int search_loan(cup_loan *loan, void *argument) {
    search *found = argument;
    for (const cup_use *use = loan->uses; use < loan->uses + loan->use_count; use++)
        if (use->memory.address == found->address &&
            (!found->longest || use->memory.size > found->longest->memory.size))
            found->longest = use;
    for (size_t i = 0; i < loan->handle_count && !found->handle; i++)
        if (loan->handles[i]->bits == found->address) found->handle = loan->handles[i];
    return 0;
}

PyObject *cup_recall(const cup_call *call, uint64_t address) {
    search found = {.address = address};
    if (call && address && call->earlier) cup_each_within(call->earlier, search_loan, &found);
    return found.longest ? found.longest->object : (PyObject *)found.handle;
}
