/* The memory and the references that one call needs. Most calls fit in the first block. */

#include "binding.h"

static unsigned char *aligned(unsigned char *address, size_t align) {
    return address + (-(uintptr_t)address & (align - 1));
}

void *cup_room(cup_scope *scope, size_t count, size_t size, size_t align) {
    if (count > UINT32_MAX || size > INT32_MAX) return PyErr_NoMemory();
    size_t bytes = count * size;
    if (bytes + align <= (size_t)(scope->end - scope->next)) {
        unsigned char *room = aligned(scope->next, align);
        scope->next = room + bytes;
        return memset(room, 0, bytes);
    }
    size_t total = sizeof(void *) + align + bytes + sizeof scope->first;
    unsigned char *block = PyMem_Calloc(1, total);
    if (!block) return PyErr_NoMemory();
    memcpy(block, (void *)&scope->blocks, sizeof(void *));
    scope->blocks = block;
    unsigned char *room = aligned(block + sizeof(void *), align);
    scope->next = room + bytes;
    scope->end = block + total;
    return room;
}

static cup_note *add_note(cup_scope *scope) {
    cup_note *note = cup_room(scope, 1, sizeof *note, 8);
    if (!note) return NULL;
    note->next = scope->notes;
    scope->notes = note;
    return note;
}

cup_note *cup_hold(cup_scope *scope, PyObject *object) {
    cup_note *note = object ? add_note(scope) : NULL;
    if (note)
        note->object = object;
    else
        Py_XDECREF(object);
    return note;
}

Py_buffer *cup_hold_buffer(cup_scope *scope, PyObject *object, bool writable) {
    cup_note *note = add_note(scope);
    Py_buffer *view = note ? cup_room(scope, 1, sizeof *view, 8) : NULL;
    if (!view || cup_get_buffer(object, view, writable) < 0) return NULL;
    note->view = view;
    return view;
}

char *cup_hold_string(cup_scope *scope, PyObject *object) {
    PyObject *encoded = NULL;
    if (!PyUnicode_FSConverter(object, (void *)&encoded) || !cup_hold(scope, encoded)) return NULL;
    return PyBytes_AsString(encoded);
}

int cup_settle(cup_scope *scope, bool succeeded) {
    int failed = 0;
    for (cup_note *note = scope->notes; note; note = note->next) {
        if (!note->after) continue;
        PyObject *type, *value, *traceback;
        PyErr_Fetch(&type, &value, &traceback);
        failed |= note->after(note, succeeded);
        if (type) PyErr_Restore(type, value, traceback);
    }
    return failed ? -1 : 0;
}

void cup_close(cup_scope *scope) {
    for (cup_note *note = scope->notes; note; note = note->next) {
        if (note->view) PyBuffer_Release(note->view);
        Py_XDECREF(note->object);
    }
    while (scope->blocks) {
        void *block = scope->blocks;
        memcpy((void *)&scope->blocks, block, sizeof(void *));
        PyMem_Free(block);
    }
}
