/* Values whose type an enumerator selects. */

#include "call.h"

/* An unknown selector is refused, since the size of its value is unknown too. */
const cup_variant *cup_find_variant(cup_type *selector, uint64_t value) {
    for (const cup_variant *variant = selector->variants; variant->type; variant++)
        if (variant->selector == value) return variant;
    cup_fail(PyExc_ValueError, "%s %llu selects no known type of value", cup_short_name(selector),
             (unsigned long long)value);
    return NULL;
}

unsigned cup_selector_at(const cup_frame *frame, const cup_field *field, size_t index) {
    if (field->shape == CUP_ATTRIBUTE) return (unsigned)cup_sibling(frame, field->selector);
    const unsigned *selectors = *cup_place(frame, &frame->fields[field->selector]);
    return selectors ? selectors[index] : UINT_MAX;
}

/* The bytes that the caller says a value has, or else that its type has. */
static uint64_t size_at(const cup_frame *frame, const cup_field *field, size_t index,
                        const cup_variant *variant) {
    if (field->shape == CUP_ATTRIBUTES && field->partner >= 0) {
        const size_t *sizes = *cup_place(frame, &frame->fields[field->partner]);
        return sizes ? sizes[index] : 0;
    }
    if (field->shape == CUP_ATTRIBUTE && field->length >= 0 &&
        frame->fields[field->length].given >= 0)
        return cup_sibling(frame, field->length);
    return variant->array ? CUP_TEXT_SIZE : variant->type->size;
}

/* The library is given `value`. */
typedef struct {
    const cup_variant *variant;
    uint64_t size;
    uint64_t value[];
} described;

/* Room to spare, in case the library writes a value wider than it is known to be. */
static CUP_INLINE void *room_for(const cup_frame *frame, const cup_field *field, size_t index) {
    const cup_variant *variant =
        cup_find_variant(field->type, cup_selector_at(frame, field, index));
    uint64_t size = variant ? size_at(frame, field, index, variant) : 0;
    if (!variant || cup_check_capacity(size) < 0) return NULL;
    if (field->shape == CUP_ATTRIBUTE && field->length >= 0)
        cup_set_sibling(frame, field->length, size);
    size_t bytes = size + variant->type->size + CUP_WORD;
    described *room = cup_take_room(&frame->call->scope, sizeof *room + bytes, CUP_WORD);
    if (!room) return NULL;
    *room = (described){variant, size};
    return memset(room->value, 0, bytes);
}

int cup_pass_attribute(cup_frame *frame, const cup_field *field, PyObject *object) {
    const cup_variant *variant = cup_find_variant(field->type, cup_selector_at(frame, field, 0));
    if (!variant) return -1;
    void *value =
        variant->array ? cup_hold_string(&frame->call->scope, object) : room_for(frame, field, 0);
    *cup_place(frame, field) = value;
    if (!value) return -1;
    if (!variant->array) return cup_store(frame->call, variant->type, object, value);
    if (field->length >= 0) cup_set_sibling(frame, field->length, strlen(value) + 1);
    return 0;
}

int cup_reserve_attributes(cup_frame *frame, const cup_field *field) {
    if (field->shape == CUP_ATTRIBUTE)
        return (*cup_place(frame, field) = room_for(frame, field, 0)) ? 0 : -1;
    size_t count = cup_sibling(frame, field->length);
    void **values = (void **)cup_take_room(&frame->call->scope, count * sizeof(void *), CUP_WORD);
    *cup_place(frame, field) = (void *)values;
    for (size_t i = 0; i < count && values; i++) {
        values[i] = room_for(frame, field, i);
        if (!values[i]) return -1;
    }
    return values ? 0 : -1;
}

static CUP_INLINE PyObject *load_attribute(const cup_frame *frame, const char *value) {
    const described *room = (const described *)(value - offsetof(described, value));
    const cup_variant *variant = room->variant;
    if (!variant->array) return cup_load(frame->call, variant->type, value);
    if (variant->type->kind == CUP_BYTE) return cup_load_text(value, room->size);
    return cup_load_all(frame->call, variant->type, value, room->size / variant->type->size);
}

PyObject *cup_load_attributes(const cup_frame *frame, const cup_field *field) {
    void *at = *cup_place(frame, field);
    if (field->shape == CUP_ATTRIBUTE) return load_attribute(frame, at);
    size_t count = cup_sibling(frame, field->length);
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; i < count && list; i++) {
        PyObject *value = load_attribute(frame, ((void **)at)[i]);
        if (!value || PyList_SetItem(list, (Py_ssize_t)i, value) < 0) Py_CLEAR(list);
    }
    return list;
}
