/* Reading and assigning the members of a struct. */

#include "call.h"

static PyObject **slot_of(const cup_struct *self, const cup_field *field) {
    return cup_slots_at(self->slots, field->offset);
}

/* Not a list, since a change to that would be lost. */
static PyObject *get_elements(const cup_field *field, const void *at) {
    if (field->type->traits & CUP_CHARACTER) return cup_load_text(at, field->extent);
    PyObject *all = cup_load_all(NULL, field->type, at, field->extent);
    if (!all || field->type->kind == CUP_BYTE) return all;
    PyObject *tuple = PyList_AsTuple(all);
    Py_DECREF(all);
    return tuple;
}

/* What the library could not give is its failure, and not the zero that it left there. */
static int check_status(const cup_struct *self, const cup_field *field) {
    int status = cup_status_of(self, field);
    return status ? cup_raise(self->type->library, cup_short_name(self->type), status, NULL, NULL)
                  : 0;
}

static inline PyObject *get(cup_struct *self, const cup_field *field) {
    const unsigned char *at = self->bytes + field->offset;
    if (!cup_is_in_place(field))
        return Py_NewRef(*slot_of(self, field) ? *slot_of(self, field) : Py_None);
    if (check_status(self, field) < 0) return NULL;
    if (field->type->kind == CUP_STRUCT)
        return cup_is_row(field) ? cup_views_of(self, field) : (PyObject *)cup_view_of(self, field);
    if (field->extent) return get_elements(field, at);
    cup_handle *given =
        field->type->kind >= CUP_HANDLE ? cup_handle_in(*slot_of(self, field), at) : NULL;
    PyObject *value = given && given->type == field->type
                          ? Py_NewRef((PyObject *)given)
                          : cup_from_bits(NULL, field->type, cup_read_bits(field->type, at));
    return field->type->kind >= CUP_HANDLE ? (PyObject *)cup_as_found((cup_handle *)value) : value;
}

PyObject *cup_get_member(PyObject *self, void *field) {
    PyObject *value;
    CUP_LOCKED(value = get((cup_struct *)self, field));
    return value;
}

static PyObject *freeze(const cup_field *field, PyObject *value) {
    if (value == Py_None) Py_RETURN_NONE;
    if (field->shape == CUP_ARRAY) return cup_as_tuple(value);
    return field->custom && field->custom->freeze ? field->custom->freeze(value) : Py_NewRef(value);
}

static int set_pointer(cup_struct *self, const cup_field *field, PyObject *value) {
    cup_frame frame = {.fields = self->type->fields, .bytes = self->bytes};
    bool array = field->shape == CUP_ARRAY;
    Py_buffer view = {0};
    if (cup_is_set_by_library(field))
        return cup_fail(PyExc_TypeError, "only the library sets this");
    if (field->shape == CUP_PITCHED && cup_is_bare_address(value)) {
        view.buf = (void *)(uintptr_t)((cup_handle *)value)->bits;
    } else if (field->shape == CUP_PITCHED && value != Py_None) {
        if (cup_get_buffer(value, &view, field->flags & CUP_WRITES) < 0) return -1;
        PyBuffer_Release(&view);
    }
    PyObject *kept = freeze(field, value);
    if (!kept) return -1;
    *cup_place(&frame, field) = view.buf;
    if (array)
        cup_set_sibling(&frame, field->length, kept == Py_None ? 0 : (uint64_t)PyTuple_Size(kept));
    cup_set_slot(slot_of(self, field), kept);
    Py_DECREF(kept);
    return 0;
}

static int set_reference(cup_struct *self, const cup_field *field, PyObject *value) {
    uint64_t bits;
    cup_handle *handle;
    if (cup_refer(field->type, value, &bits, &handle) < 0) return -1;
    cup_write_bits(field->type, self->bytes + field->offset, bits);
    cup_set_slot(slot_of(self, field), bits ? (PyObject *)handle : NULL);
    Py_XDECREF((PyObject *)handle);
    return 0;
}

/* A dict stands for the keywords of the member's class. */
static PyObject *struct_for(const cup_type *type, PyObject *value) {
    if (Py_TYPE(value) == type->python) return Py_NewRef(value);
    if (!PyDict_Check(value)) {
        cup_expected(cup_short_name(type), value);
        return NULL;
    }
    PyObject *none = PyTuple_New(0), *keywords = PyDict_Copy(value);
    PyObject *made =
        none && keywords ? PyObject_Call((PyObject *)type->python, none, keywords) : NULL;
    Py_XDECREF(none);
    Py_XDECREF(keywords);
    return made;
}

static int check_fit(Py_ssize_t count, int room) {
    if (count <= room) return 0;
    return cup_fail(PyExc_ValueError, "%zd elements do not fit in %d", count, room);
}

static int set_struct(cup_struct *self, const cup_field *field, PyObject *value) {
    PyObject *from = struct_for(field->type, value);
    cup_struct *view = from ? cup_view_of(self, field) : NULL;
    if (view) cup_assign_struct(view, (cup_struct *)from);
    Py_XDECREF(from);
    Py_XDECREF((PyObject *)view);
    return view ? 0 : -1;
}

/* As for set_elements. The draft keeps them apart from the members that they may be views of. */
static int set_structs(cup_struct *self, const cup_field *field, PyObject *value) {
    PyObject *given = cup_as_tuple(value);
    cup_struct *draft = given ? cup_struct_from(self->type, NULL) : NULL;
    PyObject *from = draft ? cup_views_of(draft, field) : NULL;
    PyObject *to = from ? cup_views_of(self, field) : NULL;
    int failed = to ? check_fit(PyTuple_Size(given), field->extent) : -1;
    for (Py_ssize_t i = 0; !failed && i < PyTuple_Size(given); i++) {
        PyObject *element = struct_for(field->type, PyTuple_GetItem(given, i));
        if (element)
            cup_assign_struct((cup_struct *)PyTuple_GetItem(from, i), (cup_struct *)element);
        failed = element ? 0 : -1;
        Py_XDECREF(element);
    }
    for (Py_ssize_t i = 0; !failed && i < field->extent; i++)
        cup_assign_struct((cup_struct *)PyTuple_GetItem(to, i),
                          (cup_struct *)PyTuple_GetItem(from, i));
    Py_XDECREF(given);
    Py_XDECREF((PyObject *)draft);
    Py_XDECREF(from);
    Py_XDECREF(to);
    return failed;
}

static int set_text(cup_struct *self, const cup_field *field, PyObject *value) {
    const char *text;
    if (!PyArg_Parse(value, "s", &text) ||
        check_fit((Py_ssize_t)strlen(text), field->extent - 1) < 0)
        return -1;
    strncpy((char *)self->bytes + field->offset, text, field->extent);
    return 0;
}

/* Missing elements are zero, as in a C initializer. A wrong one leaves the member as it was. */
static int set_elements(cup_struct *self, const cup_field *field, PyObject *value) {
    cup_scope scope;
    cup_open(&scope);
    size_t size = field->type->size;
    cup_note *held = cup_hold(&scope, cup_as_tuple(value));
    unsigned char *draft = held ? cup_room(&scope, field->extent, size, CUP_WORD) : NULL;
    Py_ssize_t count = draft ? PyTuple_Size(held->object) : 0;
    int failed = draft ? check_fit(count, field->extent) : -1;
    for (Py_ssize_t i = 0; i < count && !failed; i++)
        failed = cup_store_number(field->type, PyTuple_GetItem(held->object, i), draft + i * size);
    if (!failed) memcpy(self->bytes + field->offset, draft, field->extent * size);
    cup_close(&scope);
    return failed ? -1 : 0;
}

static inline int set(cup_struct *self, const cup_field *field, PyObject *value) {
    if (!value) return cup_fail(PyExc_TypeError, "a member cannot be deleted");
    self->assigned |= cup_bit_of(self, field);
    if (!cup_is_in_place(field)) return set_pointer(self, field, value);
    if (field->type->kind == CUP_STRUCT)
        return cup_is_row(field) ? set_structs(self, field, value) : set_struct(self, field, value);
    if (field->extent && field->type->traits & CUP_CHARACTER) return set_text(self, field, value);
    if (field->extent) return set_elements(self, field, value);
    if (field->type->kind >= CUP_ADDRESS) return set_reference(self, field, value);
    return cup_store_number(field->type, value, self->bytes + field->offset);
}

int cup_set_member(PyObject *object, PyObject *value, void *closure) {
    cup_struct *self = (cup_struct *)object;
    const cup_field *field = closure;
    int failed;
    CUP_LOCKED(failed = set(self, field, value));
    return failed ? cup_blame("%s.%s", cup_short_name(self->type), field->name) : 0;
}

/* Python's own lookup would take longer than the access. Most members are integers, which need no
 * lock. */

static const cup_field *field_named(PyObject *self, PyObject *name) {
    return cup_map_get(&((cup_struct *)self)->type->by_name, (uintptr_t)name);
}

static bool is_integer(const cup_field *field) {
    return field->shape == CUP_VALUE && field->type->kind == CUP_INTEGER && !field->extent &&
           field->selector < 0;
}

PyObject *cup_get_attribute(PyObject *self, PyObject *name) {
    const cup_field *field = field_named(self, name);
    if (!field) return PyObject_GenericGetAttr(self, name);
    if (!is_integer(field)) return cup_get_member(self, (void *)field);
    return cup_from_integer(
        field->type, cup_read_bits(field->type, ((cup_struct *)self)->bytes + field->offset));
}

int cup_set_attribute(PyObject *self, PyObject *name, PyObject *value) {
    const cup_field *field = field_named(self, name);
    uint64_t bits;
    if (!field) return PyObject_GenericSetAttr(self, name, value);
    if (!is_integer(field) || !value || Py_TYPE(value) != &PyLong_Type ||
        !cup_take_int(field->type, value, &bits))
        return cup_set_member(self, value, (void *)field);
    ((cup_struct *)self)->assigned |= cup_bit_of((cup_struct *)self, field);
    cup_write_bits(field->type, ((cup_struct *)self)->bytes + field->offset, bits);
    return 0;
}
