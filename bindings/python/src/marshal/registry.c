/* Which handles are alive. Dropping an object can run any Python code, so the tables are whole
 * whenever that happens here. */

#include "classes.h"

uint64_t cup_broken_loans;

static void link_to_owner(cup_handle *handle) {
    if (!handle->owner) return;
    handle->link = &handle->owner->first_owned;
    handle->next = *handle->link;
    if (handle->next) handle->next->link = &handle->next;
    *handle->link = handle;
}

static void unlink_from_owner(cup_handle *handle) {
    if (!handle->link) return;
    *handle->link = handle->next;
    if (handle->next) handle->next->link = handle->link;
    handle->link = NULL;
}

/* A handle that has been displaced by another of its number stays known until its owner ends. */
static int enter(cup_handle *handle) {
    if (cup_map_set(&handle->type->known, handle->bits, handle) < 0) return -1;
    handle->known = true;
    Py_INCREF((PyObject *)handle);
    link_to_owner(handle);
    return 0;
}

void cup_end(cup_handle *handle) {
    bool known = handle->known;
    handle->ended = true;
    handle->known = false;
    if (handle->loans) cup_broken_loans++;
    if (cup_map_get(&handle->type->known, handle->bits) == handle)
        cup_map_remove(&handle->type->known, handle->bits);
    unlink_from_owner(handle);
    if (!known) Py_INCREF((PyObject *)handle);
    PyObject *objects[CUP_HANDLE_OBJECTS];
    for (int i = 0; i < CUP_HANDLE_OBJECTS; i++) {
        objects[i] = handle->objects[i];
        handle->objects[i] = NULL;
    }
    Py_CLEAR(handle->twin);
    while (handle->first_owned)
        cup_end(handle->first_owned);
    for (int i = 0; i < CUP_HANDLE_OBJECTS; i++)
        cup_let_go(objects[i]);
    Py_DECREF((PyObject *)handle);
}

int cup_remember(cup_handle *handle) {
    cup_handle *before = cup_map_get(&handle->type->known, handle->bits);
    if (enter(handle) < 0) return -1;
    if (before) cup_end(before);
    return 0;
}

cup_handle *cup_new_known(cup_type *type, uint64_t bits) {
    cup_handle *handle = cup_new_handle(type, bits, NULL);
    int failed = handle ? cup_remember(handle) : -1;
    Py_XDECREF((PyObject *)handle);
    return failed ? NULL : handle;
}

/* An owned pointer is never known, since it may have the address of what it points into. */
cup_handle *cup_handle_from(cup_type *type, uint64_t bits, cup_handle *owner) {
    if (owner && owner->type == type && owner->bits == bits)
        return (cup_handle *)Py_NewRef((PyObject *)owner);
    cup_handle *found = cup_known(type, bits);
    bool has_other_owner = found && owner && found->owner && found->owner != owner;
    if (found && !has_other_owner) return (cup_handle *)Py_NewRef((PyObject *)found);
    cup_handle *handle = cup_new_handle(type, bits, bits ? owner : NULL);
    bool tracked = handle && handle->owner && handle->owner->known && type->kind == CUP_HANDLE;
    if (handle && bits && type->traits & CUP_TRACKED) tracked = true;
    if (tracked && enter(handle) < 0) Py_CLEAR(handle);
    return handle;
}

static void count_from(cup_handle *first, int64_t users, int64_t loans) {
    for (; first; first = first->owner) {
        first->users += (uint32_t)users;
        first->loans += (uint32_t)loans;
    }
}

void cup_set_owner(cup_handle *handle, cup_handle *owner) {
    if (handle->owner || !handle->known) return;
    handle->owner = (cup_handle *)Py_NewRef((PyObject *)owner);
    count_from(owner, handle->users, handle->loans);
    link_to_owner(handle);
}

int cup_refuse_ended(const cup_handle *handle) {
    const cup_handle *ended = handle;
    while (!ended->ended && ended->owner)
        ended = ended->owner;
    if (ended->type->kind != CUP_HANDLE)
        return cup_fail(PyExc_ValueError, "this memory has been freed");
    if (ended->type == handle->type)
        return cup_fail(PyExc_ValueError, "this %s has been destroyed, or what it belonged to has",
                        cup_short_name(handle->type));
    return cup_fail(PyExc_ValueError, "the %s of this %s has been destroyed",
                    cup_short_name(ended->type), cup_short_name(handle->type));
}
