/* What the library reads through a pointer, whether that is a parameter or a member of a struct. */

#include "call.h"

static void *value_place(const cup_frame *frame, const cup_field *field) {
    return field->shape == CUP_CELL ? *cup_place(frame, field) : (void *)cup_place(frame, field);
}

uint64_t cup_sibling(const cup_frame *frame, int index) {
    const void *place = index < 0 ? NULL : value_place(frame, &frame->fields[index]);
    return place ? cup_read_bits(frame->fields[index].type, place) : 0;
}

void cup_set_sibling(const cup_frame *frame, int index, uint64_t value) {
    const cup_field *field = &frame->fields[index];
    cup_write_bits(field->type, value_place(frame, field), value);
}

/* The first array of a call sets the length, and the others must agree. */
static inline int settle_length(cup_frame *frame, const cup_field *field, size_t count) {
    if (field->length < 0)
        return count == field->extent
                   ? 0
                   : cup_fail(PyExc_ValueError, "needs %d elements, not %zu", field->extent, count);
    const cup_field *length = &frame->fields[field->length];
    if (!(frame->counted >> field->length & 1)) {
        if (count + field->less > (uint64_t)length->type->most)
            return cup_fail(PyExc_OverflowError, "too many elements");
        frame->counted |= 1U << field->length;
        cup_set_sibling(frame, field->length, count + field->less);
        return 0;
    }
    uint64_t said = cup_sibling(frame, field->length);
    uint64_t needed = said > (uint64_t)field->less ? said - field->less : 0;
    if (count == needed) return 0;
    return cup_fail(PyExc_ValueError, "has %zu elements, but needs %llu since %s is %llu", count,
                    (unsigned long long)needed, length->name, (unsigned long long)said);
}

PyObject *cup_hold_array(cup_frame *frame, const cup_field *field, PyObject *sequence) {
    cup_note *held = cup_hold(&frame->call->scope,
                              sequence == Py_None ? PyTuple_New(0) : cup_as_tuple(sequence));
    if (!held || settle_length(frame, field, (size_t)Py_SIZE(held->object)) < 0) return NULL;
    return held->object;
}

/* Structs */

/* For an error only: the member of the outermost struct that has this byte. */
static const char *member_at(const cup_type *type, size_t offset) {
    const cup_field *found = type->fields;
    for (const cup_field *field = type->fields; field < type->fields + type->count; field++)
        if (field->offset <= offset && field->offset > found->offset) found = field;
    return found->name;
}

static int pass_handles(cup_call *call, const cup_type *type, unsigned char *bytes,
                        PyObject *const *slots) {
    for (size_t i = 0, count = cup_slot_count(type); i < count; i++) {
        if (!slots[i]) continue;
        uint64_t *place = (uint64_t *)bytes + i;
        cup_handle *handle = cup_handle_in(slots[i], place);
        if (!handle || cup_is_bare_address(slots[i])) continue;
        if (type->extents && cup_is_idle(type->extents, bytes, i * sizeof *place, NULL)) continue;
        Py_INCREF((PyObject *)handle);
        int failed = cup_pass_reference(call, handle->type, (PyObject *)handle, place);
        Py_DECREF((PyObject *)handle);
        if (failed) return cup_blame("%s", member_at(type, i * sizeof *place));
    }
    return 0;
}

static int link_members(cup_call *call, cup_type *type, unsigned char *bytes,
                        PyObject *const *slots) {
    cup_frame frame = {type->fields, bytes, slots, type->extents, UINT32_MAX, call};
    CUP_EACH_BIT(i, type->links) {
        const cup_field *field = &type->fields[i];
        if (field->shape == CUP_USER_DATA || !cup_is_active(&frame, field)) continue;
        int failed = 0;
        if (cup_is_in_place(field)) {
            for (size_t n = 0, at = field->offset; n < cup_repeats(field) && !failed;
                 n++, at += field->type->size)
                failed = link_members(call, field->type, bytes + at, cup_slots_at(slots, at));
        } else {
            *cup_place(&frame, field) = NULL;
            /* Another thread may assign to the member while the library runs. */
            if (slots[field->given] && !cup_hold(&call->scope, Py_NewRef(slots[field->given])))
                return -1;
            if (field->flags & CUP_READS || field->shape == CUP_PITCHED)
                failed = cup_pass(&frame, field);
        }
        if (failed) return cup_blame("%s", field->name);
    }
    return 0;
}

/* Another version would have the library use another layout. */
static int check_stamp(const cup_type *type, unsigned char *bytes) {
    uint64_t given = cup_read_unsigned(bytes, sizeof type->stamp);
    cup_stamp(type, bytes);
    if (!given || given == type->stamp) return 0;
    return cup_fail(PyExc_ValueError, "%s: that of a %s is 0x%x, which is filled in",
                    type->fields->name, cup_short_name(type), type->stamp);
}

static int check_bounds(const cup_bound *bound, const unsigned char *bytes) {
    for (; bound->name; bound++)
        if (cup_read_unsigned(bytes + bound->offset, sizeof(uint32_t)) > bound->most)
            return cup_fail(PyExc_ValueError, "%s: must be at most %u, the length of its array",
                            bound->name, bound->most);
    return 0;
}

static int store_struct(cup_call *call, cup_type *type, PyObject *object, unsigned char *at) {
    if (Py_TYPE(object) != type->python) return cup_expected(cup_short_name(type), object);
    const cup_struct *source = (cup_struct *)object;
    const cup_use *before = call->scope.uses;
    memcpy(at, source->bytes, type->size);
    if (type->stamp && check_stamp(type, at) < 0) return -1;
    if (type->bounds && check_bounds(type->bounds, at) < 0) return -1;
    if (!source->slots) return 0;
    if (pass_handles(call, type, at, source->slots) < 0) return -1;
    if (type->links && link_members(call, type, at, source->slots) < 0) return -1;
    if (!type->extents || call->scope.uses == before) return 0;
    return cup_check_extents(type->extents, at, call->scope.uses, before);
}

static CUP_INLINE int store(cup_call *call, cup_type *type, PyObject *object, void *at) {
    if (type->kind == CUP_STRUCT) return store_struct(call, type, object, at);
    if (type->kind >= CUP_ADDRESS) return cup_pass_reference(call, type, object, at);
    if (type->kind == CUP_C_STRING)
        return (*(char **)at = cup_hold_string(&call->scope, object)) ? 0 : -1;
    return cup_store_number(type, object, at);
}

int cup_store(cup_call *call, cup_type *type, PyObject *object, void *at) {
    return store(call, type, object, at);
}

/* Pointers */

static CUP_INLINE int pass_element(const cup_frame *frame, const cup_field *field, PyObject *object,
                                   void *at) {
    if (store(frame->call, field->type, object, at) < 0) return -1;
    if (field->flags & CUP_SOURCE) cup_skip_bom((char **)at);
    return field->flags & CUP_WRITES ? cup_write_back_later(frame->call, object, at) : 0;
}

static CUP_APART int pass_one(cup_frame *frame, const cup_field *field, PyObject *object) {
    cup_scope *scope = &frame->call->scope;
    const cup_type *type = field->type;
    void *copy = field->flags & CUP_GROWS ? cup_room(scope, 2, type->size, type->align)
                                          : cup_take_room(scope, type->size, type->align);
    *cup_place(frame, field) = copy;
    return copy ? pass_element(frame, field, object, copy) : -1;
}

/* A list of numbers needs no snapshot, since nothing of it is kept. */
static CUP_APART int pass_numbers(cup_frame *frame, const cup_field *field, PyObject *list) {
    cup_type *type = field->type;
    Py_ssize_t count = Py_SIZE(list);
    if (settle_length(frame, field, (size_t)count) < 0) return -1;
    unsigned char *array = cup_take_room(&frame->call->scope, count * type->size, type->align);
    if (!array) return -1;
    *cup_place(frame, field) = array;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *element = PySequence_GetItem(list, i);
        int failed = element ? cup_store_number(type, element, array + i * type->size) : -1;
        Py_XDECREF(element);
        if (failed) return cup_blame("element %zd", i);
    }
    return 0;
}

static CUP_APART int pass_array(cup_frame *frame, const cup_field *field, PyObject *object) {
    PyObject *elements = cup_hold_array(frame, field, object);
    if (!elements) return -1;
    Py_ssize_t count = Py_SIZE(elements);
    if (count == 0 && !field->less) return 0;
    size_t size = field->type->size;
    unsigned char *array = cup_room(&frame->call->scope, (size_t)count, size, field->type->align);
    if (!array) return -1;
    *cup_place(frame, field) = array;
    for (Py_ssize_t i = 0; i < count; i++)
        if (pass_element(frame, field, PyTuple_GetItem(elements, i), array + i * size) < 0)
            return cup_blame("element %zd", i);
    return 0;
}

static int pass_bytes(cup_frame *frame, const cup_field *field, PyObject *object, uint64_t needed) {
    void **place = cup_place(frame, field);
    cup_use *use = cup_use_buffer(&frame->call->scope, object, field->flags & CUP_WRITES);
    if (!use) return -1;
    *place = use->view.buf;
    use->unneeded = needed == 0;
    if (field->flags & CUP_HAS_TAIL && needed <= use->memory.size) {
        uint64_t tail = needed - sizeof(uint32_t);
        const char *count = (char *)use->view.buf + tail - sizeof(uint32_t);
        needed = tail + cup_read_unsigned(count, sizeof(uint32_t));
    }
    return cup_check_length(use->memory.size, needed);
}

static CUP_APART int pass_pitched(cup_frame *frame, const cup_field *field, PyObject *object) {
    uint64_t needed = 0;
    if (cup_is_idle(frame->extents, frame->bytes, field->offset, &needed)) return 0;
    if (cup_is_bare_address(object)) {
        *cup_place(frame, field) = (void *)(uintptr_t)((cup_handle *)object)->bits;
        return 0;
    }
    return needed == 0 && object == Py_None ? 0 : pass_bytes(frame, field, object, needed);
}

static CUP_APART int pass_string(cup_frame *frame, const cup_field *field, PyObject *object) {
    cup_scope *scope = &frame->call->scope;
    char *text = field->flags & CUP_CODE_FILE ? cup_hold_code_file(scope, object)
                                              : cup_hold_string(scope, object);
    if (text && field->flags & CUP_SOURCE) cup_skip_bom(&text);
    *cup_place(frame, field) = text;
    return text ? 0 : -1;
}

/* The shapes are kept apart, so that none pays for the registers that another needs. */
int cup_pass(cup_frame *frame, const cup_field *field) {
    PyObject *object = cup_given(frame, field);
    bool absent = object == Py_None && field->flags & CUP_OPTIONAL;
    switch (field->shape) {
    case CUP_ONE:
        return absent ? 0 : pass_one(frame, field, object);
    case CUP_ARRAY:
        if (Py_TYPE(object) == &PyList_Type && Py_SIZE(object) && field->type->kind < CUP_C_STRING)
            return pass_numbers(frame, field, object);
        return absent ? 0 : pass_array(frame, field, object);
    case CUP_BYTES:
        return pass_bytes(frame, field, object,
                          field->length < 0 ? field->extent : cup_sibling(frame, field->length));
    case CUP_PITCHED:
        return pass_pitched(frame, field, object);
    case CUP_STRING:
        return absent ? 0 : pass_string(frame, field, object);
    case CUP_CALLBACK:
        return cup_pass_callback(frame, field, object);
    case CUP_ATTRIBUTE:
        return cup_pass_attribute(frame, field, object);
    case CUP_CUSTOM:
        if (field->flags & CUP_SOURCE) return cup_pass_code(frame, field, object);
        return field->custom->pass(frame, field, object);
    default:
        return 0;
    }
}
