/* The memory and the references that one call needs. Most calls fit in the first block. */

#include "call.h"

void *cup_room_in_new_block(cup_scope *scope, size_t bytes, size_t align) {
    size_t total = align + bytes + sizeof scope->first;
    PyObject *holder = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)total);
    int failed = holder ? cup_append(&scope->blocks, holder) : -1;
    unsigned char *block = failed ? NULL : (unsigned char *)PyByteArray_AsString(holder);
    Py_XDECREF(holder);
    if (!block) return NULL;
    unsigned char *room = cup_aligned(block, align);
    scope->next = room + bytes;
    scope->end = block + total;
    return room;
}

void *cup_room(cup_scope *scope, size_t count, size_t size, size_t align) {
    if (count > UINT32_MAX || size > INT32_MAX) return PyErr_NoMemory();
    void *room = cup_take_room(scope, count * size, align);
    return room ? memset(room, 0, count * size) : NULL;
}

char *cup_hold_string(cup_scope *scope, PyObject *object) {
    PyObject *encoded = NULL;
    if (!PyUnicode_FSConverter(object, (void *)&encoded) || !cup_hold(scope, encoded)) return NULL;
    return PyBytes_AsString(encoded);
}

/* A memoryview is held through a second view, so that its owner may release it at any time. */
int cup_hold_view(cup_use *use, PyObject *object, bool writable) {
    PyObject *exporter = PyMemoryView_Check(object)
                             ? cup_for_any_thread(PyMemoryView_FromObject(object))
                             : Py_NewRef(object);
    int failed = exporter ? cup_get_buffer(exporter, &use->view, writable) : -1;
    Py_XDECREF(exporter);
    if (failed) {
        use->view.obj = NULL;
        return -1;
    }
    use->memory.address = (uintptr_t)use->view.buf;
    use->memory.size = (uint64_t)use->view.len;
    use->memory.readonly = use->view.readonly;
    use->memory.on_host = use->memory.dense = true;
    use->memory.tensor = PyObject_CheckBuffer(object) ? NULL : object;
    use->memory.origin = use->memory.address;
    return 0;
}

cup_use *cup_use_buffer(cup_scope *scope, PyObject *object, bool writable) {
    cup_use *use = cup_add_use(scope, CUP_HOST_BYTES, object, NULL);
    return use && cup_hold_view(use, object, writable) == 0 ? use : NULL;
}

void cup_end_use(cup_use *use) {
    if (use->view.obj) PyBuffer_Release(&use->view);
    Py_XDECREF(use->memory.keeper);
    Py_XDECREF(use->object);
}

void cup_end_uses(cup_scope *scope) {
    for (; scope->uses; scope->uses = scope->uses->next)
        cup_end_use(scope->uses);
}

int cup_grow_claims(cup_scope *scope) {
    void *more = cup_take_room(scope, 2 * scope->claim_capacity * sizeof(cup_handle *), CUP_WORD);
    if (!more) return -1;
    scope->claims = (cup_handle **)memcpy(more, (void *)scope->claims,
                                          scope->claim_count * sizeof(cup_handle *));
    scope->claim_capacity *= 2;
    return 0;
}

int cup_settle(cup_scope *scope, bool succeeded) {
    int failed = 0;
    scope->unsettled = false;
    for (cup_note *note = scope->notes; note; note = note->next) {
        if (!note->after) continue;
        PyObject *type, *value, *traceback;
        PyErr_Fetch(&type, &value, &traceback);
        if (note->after(note, succeeded) < 0) failed = -1;
        note->after = NULL;
        if (type) PyErr_Restore(type, value, traceback);
    }
    return failed;
}

void cup_close(cup_scope *scope) {
    if (scope->unsettled) cup_settle(scope, false);
    cup_drop_claims(scope);
    cup_end_uses(scope);
    for (cup_note *note = scope->notes; note; note = note->next)
        Py_DECREF(note->object);
    Py_XDECREF(scope->blocks);
}
