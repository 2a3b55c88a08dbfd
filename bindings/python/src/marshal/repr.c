/* A struct shows only what is set, in a form that its class takes. */

#include "call.h"

static bool is_zero(const unsigned char *bytes, size_t size) {
    while (size && !bytes[size - 1])
        size--;
    return size == 0;
}

static bool is_blank(const cup_struct *self, const cup_field *field) {
    if (!cup_is_in_place(field)) return !self->slots[field->given];
    cup_frame frame = {.fields = self->type->fields, .bytes = self->bytes};
    if (field->shape == CUP_ARM) return !cup_is_active(&frame, field);
    uint32_t stamp = field->offset == 0 ? self->type->stamp : 0;
    if (stamp && cup_read_unsigned(self->bytes, sizeof stamp) == stamp) return true;
    return cup_status_of(self, field) ||
           is_zero(self->bytes + field->offset, field->type->size * cup_repeats(field));
}

/* The members that have been assigned, or have a member that has. */
static uint64_t assigned_within(const cup_struct *self) {
    uint64_t found = self->assigned;
    for (int i = 0; self->views && i < self->type->count; i++) {
        const cup_field *field = &self->type->fields[i];
        if (self->views[i] && !cup_is_row(field) && assigned_within((cup_struct *)self->views[i]))
            found |= cup_bit_of(self, field);
    }
    return found;
}

/* Of a union, the program knows best which member it means. What the library wrote could be any. */
static uint64_t hidden_members(const cup_struct *self) {
    uint64_t overlapping = self->type->overlapping, assigned = assigned_within(self) & overlapping;
    return overlapping & (assigned ? ~assigned : self->type->fillers);
}

/* An array goes without the zeros at its end. */
static PyObject *shown_value(cup_struct *self, const cup_field *field) {
    PyObject *value = cup_get_member((PyObject *)self, (void *)field);
    if (!value || !cup_is_row(field) || PyUnicode_Check(value)) return value;
    size_t count = field->extent, size = field->type->size;
    while (count && is_zero(self->bytes + field->offset + (count - 1) * size, size))
        count--;
    PyObject *start = PySequence_GetSlice(value, 0, (Py_ssize_t)count);
    Py_DECREF(value);
    return start;
}

static PyObject *describe(cup_struct *self) {
    PyObject *members = PyUnicode_FromString("");
    uint64_t hidden = hidden_members(self);
    for (int i = 0; i < self->type->count && members; i++) {
        const cup_field *field = &self->type->fields[i];
        bool is_hidden = hidden & cup_bit_of(self, field) && field->shape != CUP_ARM;
        if (is_hidden || is_blank(self, field)) continue;
        PyObject *value = shown_value(self, field), *before = members;
        bool buffer = field->shape == CUP_PITCHED; /* whose own repr may be of any length */
        const char *format = buffer ? "%U%s%s=<a buffer>" : "%U%s%s=%R";
        const char *comma = PyUnicode_GetLength(before) ? ", " : "";
        members = value ? PyUnicode_FromFormat(format, before, comma, field->name, value) : NULL;
        Py_XDECREF(value);
        Py_DECREF(before);
    }
    PyObject *text =
        members ? PyUnicode_FromFormat("%s(%U)", cup_short_name(self->type), members) : NULL;
    Py_XDECREF(members);
    return text;
}

PyObject *cup_struct_repr(PyObject *self) {
    PyObject *text;
    CUP_LOCKED(text = describe((cup_struct *)self));
    return text;
}
