/* Values whose type an enumerator selects: attributes, and the options of the compiler. */

#include "binding.h"

/* An unknown selector is refused, since the size of its value is unknown too. */
static const cup_variant *find_variant(cup_type *selector, uint64_t value) {
    for (const cup_variant *variant = selector->variants; variant->type; variant++)
        if (variant->selector == value) return variant;
    cup_fail(PyExc_ValueError, "%s %llu selects no known type of value", cup_short_name(selector),
             (unsigned long long)value);
    return NULL;
}

static unsigned selector_at(const cup_frame *frame, const cup_field *field, size_t index) {
    if (field->shape == CUP_ATTRIBUTE) return (unsigned)cup_sibling(frame, field->b);
    const unsigned *selectors = *cup_slot(frame, &frame->fields[field->b]);
    return selectors ? selectors[index] : UINT_MAX;
}

/* Attributes */

/* The bytes that the caller says a value has, or else that its type has. */
static uint64_t size_at(const cup_frame *frame, const cup_field *field, size_t index,
                        const cup_variant *variant) {
    if (field->shape == CUP_ATTRIBUTES && field->c >= 0) {
        const size_t *sizes = *cup_slot(frame, &frame->fields[field->c]);
        return sizes ? sizes[index] : 0;
    }
    if (field->shape == CUP_ATTRIBUTE && field->a >= 0 && frame->fields[field->a].given >= 0)
        return cup_sibling(frame, field->a);
    return variant->array ? CUP_TEXT_SIZE : variant->type->size;
}

/* Room to spare, in case a driver writes a value wider than it is known to be. */
static void *room_for(const cup_frame *frame, const cup_field *field, size_t index) {
    const cup_variant *variant = find_variant(field->type, selector_at(frame, field, index));
    uint64_t size = variant ? size_at(frame, field, index, variant) : 0;
    if (!variant || cup_check_capacity(size) < 0) return NULL;
    if (field->shape == CUP_ATTRIBUTE && field->a >= 0) cup_set_sibling(frame, field->a, size);
    return cup_room(frame->scope, size + variant->type->size + 8, 1, 8);
}

int cup_pass_attribute(cup_frame *frame, const cup_field *field, PyObject *object) {
    const cup_variant *variant = find_variant(field->type, selector_at(frame, field, 0));
    if (!variant) return -1;
    void *value =
        variant->array ? cup_hold_string(frame->scope, object) : room_for(frame, field, 0);
    *cup_slot(frame, field) = value;
    if (!value) return -1;
    if (!variant->array) return cup_store(frame, variant->type, object, value);
    if (field->a >= 0) cup_set_sibling(frame, field->a, strlen(value) + 1);
    return 0;
}

int cup_reserve_attributes(cup_frame *frame, const cup_field *field) {
    if (field->shape == CUP_ATTRIBUTE)
        return (*cup_slot(frame, field) = room_for(frame, field, 0)) ? 0 : -1;
    size_t count = cup_sibling(frame, field->a);
    void **values = (void **)cup_room(frame->scope, count, sizeof(void *), 8);
    *cup_slot(frame, field) = (void *)values;
    for (size_t i = 0; i < count && values; i++) {
        values[i] = room_for(frame, field, i);
        if (!values[i]) return -1;
    }
    return values ? 0 : -1;
}

static PyObject *load_attribute(const cup_frame *frame, const cup_field *field, size_t index,
                                const void *value) {
    const cup_variant *variant = find_variant(field->type, selector_at(frame, field, index));
    if (!variant) return NULL;
    if (!variant->array) return cup_load(variant->type, value);
    uint64_t size = size_at(frame, field, index, variant);
    if (variant->type->kind == CUP_BYTE) return cup_load_text(value, size);
    return cup_load_all(variant->type, value, size / variant->type->size);
}

PyObject *cup_load_attributes(const cup_frame *frame, const cup_field *field) {
    void *at = *cup_slot(frame, field);
    if (field->shape == CUP_ATTRIBUTE) return load_attribute(frame, field, 0, at);
    size_t count = cup_sibling(frame, field->a);
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; i < count && list; i++) {
        PyObject *value = load_attribute(frame, field, i, ((void **)at)[i]);
        if (!value || PyList_SetItem(list, (Py_ssize_t)i, value) < 0) Py_CLEAR(list);
    }
    return list;
}

/* Options */

/* The compiler's options that are arrays, each with the option that gives its length. */
static const struct {
    CUjit_option array, length;
} measured[] = {
    {CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES},
    {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES},
    {CU_JIT_GLOBAL_SYMBOL_NAMES, CU_JIT_GLOBAL_SYMBOL_COUNT},
    {CU_JIT_GLOBAL_SYMBOL_ADDRESSES, CU_JIT_GLOBAL_SYMBOL_COUNT},
    {CU_JIT_REFERENCED_KERNEL_NAMES, CU_JIT_REFERENCED_KERNEL_COUNT},
    {CU_JIT_REFERENCED_VARIABLE_NAMES, CU_JIT_REFERENCED_VARIABLE_COUNT},
};

typedef struct {
    cup_type *selector;
    size_t count;
    const unsigned *options;
    cup_cell *values;
    size_t *lengths; /* of those that are arrays */
} option_list;

static int check_option_lengths(const option_list *list) {
    for (size_t pair = 0; pair < sizeof measured / sizeof *measured; pair++) {
        size_t shortest = SIZE_MAX, said = 0;
        bool has_array = false, has_length = false;
        for (size_t i = 0; i < list->count; i++) {
            if (list->options[i] == measured[pair].array) {
                has_array = true;
                if (list->lengths[i] < shortest) shortest = list->lengths[i];
            } else if (list->options[i] == measured[pair].length) {
                has_length = true;
                if (list->values[i].bits > said) said = list->values[i].bits;
            }
        }
        if (has_array ? has_length && said <= shortest : said == 0) continue;
        PyObject *array = cup_enum_from(list->selector, measured[pair].array);
        PyObject *length = cup_enum_from(list->selector, measured[pair].length);
        if (array && length)
            cup_fail(PyExc_ValueError, "%R must go with a %R that is no more than its length",
                     array, length);
        Py_XDECREF(array);
        Py_XDECREF(length);
        return -1;
    }
    return 0;
}

static int pass_option(cup_frame *frame, const cup_variant *variant, PyObject *object,
                       cup_cell *value, size_t *length) {
    if (!variant->array) return cup_to_bits(variant->type, object, &value->bits);
    if (variant->type->kind == CUP_BYTE) {
        const Py_buffer *view = cup_hold_buffer(frame->scope, object, variant->writes);
        if (!view) return -1;
        value->pointer = view->buf;
        *length = (size_t)view->len;
        return 0;
    }
    cup_note *held = cup_hold(frame->scope, cup_as_tuple(object));
    *length = held ? (size_t)PyTuple_Size(held->object) : 0;
    cup_cell *cells = value->pointer = held ? cup_room(frame->scope, *length, 8, 8) : NULL;
    for (size_t i = 0; i < *length && cells; i++) {
        PyObject *element = PyTuple_GetItem(held->object, (Py_ssize_t)i);
        bool string = variant->type->kind == CUP_C_STRING;
        if (string) cells[i].pointer = cup_hold_string(frame->scope, element);
        if (string ? !cells[i].pointer : cup_to_bits(variant->type, element, &cells[i].bits) < 0)
            return -1;
    }
    return cells ? 0 : -1;
}

/* Values that were given as a list receive what the driver stored, as the array does in C. */
static int update_options(cup_note *note, bool succeeded) {
    (void)succeeded;
    const option_list *list = note->data;
    for (size_t i = 0; i < list->count; i++) {
        const cup_variant *variant = find_variant(list->selector, list->options[i]);
        if (!variant || variant->array || !variant->writes) continue;
        PyObject *value = cup_load(variant->type, &list->values[i]);
        if (!value || PyList_SetItem(note->object, (Py_ssize_t)i, value) < 0) return -1;
    }
    return 0;
}

int cup_pass_options(cup_frame *frame, const cup_field *field, PyObject *object) {
    PyObject *given = cup_hold_array(frame, field, object);
    size_t count = given ? (size_t)PyTuple_Size(given) : 0;
    if (count == 0) return given ? 0 : -1;
    option_list *list = cup_room(frame->scope, 1, sizeof *list, 8);
    if (!list) return -1;
    *list = (option_list){field->type, count, *cup_slot(frame, &frame->fields[field->b]),
                          cup_room(frame->scope, count, sizeof(cup_cell), 8),
                          cup_room(frame->scope, count, sizeof(size_t), 8)};
    if (!list->values || !list->lengths) return -1;
    *cup_slot(frame, field) = list->values;
    for (size_t i = 0; i < count; i++) {
        const cup_variant *variant = find_variant(field->type, selector_at(frame, field, i));
        if (!variant || pass_option(frame, variant, PyTuple_GetItem(given, (Py_ssize_t)i),
                                    &list->values[i], &list->lengths[i]) < 0)
            return cup_blame("element %zu", i);
    }
    if (field->type == &cup_type_CUjit_option && check_option_lengths(list) < 0) return -1;
    if (!PyList_Check(object)) return 0;
    cup_note *note = cup_hold(frame->scope, Py_NewRef(object));
    if (!note) return -1;
    note->after = update_options;
    note->data = list;
    return 0;
}
