/* What the driver reads through a pointer, whether that is a parameter or a member of a struct. */

#include "binding.h"

static void *place_of(const cup_frame *frame, const cup_field *field) {
    return field->shape == CUP_CELL ? *cup_slot(frame, field) : (void *)cup_slot(frame, field);
}

uint64_t cup_sibling(const cup_frame *frame, int index) {
    const void *place = index < 0 ? NULL : place_of(frame, &frame->fields[index]);
    return place ? cup_read_bits(frame->fields[index].type, place) : 0;
}

void cup_set_sibling(const cup_frame *frame, int index, uint64_t value) {
    const cup_field *field = &frame->fields[index];
    cup_write_bits(field->type, place_of(frame, field), value);
}

bool cup_follows(const cup_frame *frame, const cup_field *field) {
    if (field->shape == CUP_ARM) return cup_sibling(frame, field->b) == field->extent;
    return field->flags & CUP_LINK;
}

/* The first array of a call sets the length, and the others must agree. */
static int settle_length(cup_frame *frame, const cup_field *field, size_t count) {
    if (field->a < 0)
        return count == field->extent
                   ? 0
                   : cup_fail(PyExc_ValueError, "needs %d elements, not %zu", field->extent, count);
    const cup_field *length = &frame->fields[field->a];
    if (!(frame->counted >> field->a & 1)) {
        if (count + field->less > (uint64_t)length->type->most)
            return cup_fail(PyExc_OverflowError, "too many elements");
        frame->counted |= 1U << field->a;
        cup_set_sibling(frame, field->a, count + field->less);
        return 0;
    }
    uint64_t said = cup_sibling(frame, field->a);
    uint64_t needed = said > (uint64_t)field->less ? said - field->less : 0;
    if (count == needed) return 0;
    return cup_fail(PyExc_ValueError, "has %zu elements, but needs %llu since %s is %llu", count,
                    (unsigned long long)needed, length->name, (unsigned long long)said);
}

PyObject *cup_hold_array(cup_frame *frame, const cup_field *field, PyObject *sequence) {
    cup_note *held =
        cup_hold(frame->scope, sequence == Py_None ? PyTuple_New(0) : cup_as_tuple(sequence));
    if (!held || settle_length(frame, field, (size_t)PyTuple_Size(held->object)) < 0) return NULL;
    return held->object;
}

static int link_members(const cup_frame *outer, cup_type *type, unsigned char *bytes,
                        PyObject *const *pointees) {
    cup_frame frame = *outer;
    frame.fields = type->fields;
    frame.bytes = bytes;
    frame.given = pointees;
    frame.counted = UINT32_MAX;
    for (const cup_field *field = type->fields; field < type->fields + type->count; field++) {
        if (!cup_follows(&frame, field)) continue;
        int failed;
        if (field->shape == CUP_VALUE || field->shape == CUP_ARM) {
            failed =
                link_members(outer, field->type, bytes + field->offset, pointees + field->given);
        } else if (field->shape == CUP_USER_DATA) {
            continue;
        } else {
            /* Another thread may assign to the member while the driver runs. */
            *cup_slot(&frame, field) = NULL;
            failed =
                !cup_hold(frame.scope, Py_NewRef(cup_given(&frame, field))) ||
                (field->flags & CUP_READS || field->shape == CUP_PITCHED ? cup_pass(&frame, field)
                                                                         : 0);
        }
        if (failed) return cup_blame("%s", field->name);
    }
    return 0;
}

int cup_store(const cup_frame *frame, cup_type *type, PyObject *object, void *at) {
    if (type->kind != CUP_STRUCT) {
        uint64_t bits;
        if (cup_to_bits(type, object, &bits) < 0) return -1;
        cup_write_bits(type, at, bits);
        return 0;
    }
    if (Py_TYPE(object) != type->python) return cup_expected(cup_short_name(type), object);
    const cup_struct *source = (cup_struct *)object;
    memcpy(at, source->bytes, type->size);
    return type->links ? link_members(frame, type, at, source->pointees) : 0;
}

static int pass_element(const cup_frame *frame, const cup_field *field, PyObject *object,
                        void *at) {
    if (cup_store(frame, field->type, object, at) < 0) return -1;
    if (!(field->flags & CUP_WRITES)) return 0;
    cup_note *note = cup_hold(frame->scope, Py_NewRef(object));
    if (!note) return -1;
    note->after = cup_write_back;
    note->data = at;
    return 0;
}

static int pass_one(cup_frame *frame, const cup_field *field, PyObject *object) {
    void *copy = cup_room(frame->scope, 1, field->type->size, field->type->align);
    *cup_slot(frame, field) = copy;
    return copy ? pass_element(frame, field, object, copy) : -1;
}

static int pass_array(cup_frame *frame, const cup_field *field, PyObject *object) {
    PyObject *elements = cup_hold_array(frame, field, object);
    if (!elements) return -1;
    Py_ssize_t count = PyTuple_Size(elements);
    if (count == 0 && !field->less) return 0;
    size_t size = field->type->size;
    unsigned char *array = cup_room(frame->scope, (size_t)count, size, field->type->align);
    if (!array) return -1;
    *cup_slot(frame, field) = array;
    for (Py_ssize_t i = 0; i < count; i++)
        if (pass_element(frame, field, PyTuple_GetItem(elements, i), array + i * size) < 0)
            return cup_blame("element %zd", i);
    return 0;
}

static int pass_bytes(cup_frame *frame, const cup_field *field, PyObject *object, double needed) {
    const Py_buffer *view = cup_hold_buffer(frame->scope, object, field->flags & CUP_WRITES);
    if (!view) return -1;
    *cup_slot(frame, field) = view->buf;
    frame->scope->lent |= Py_TYPE(object) != cup_host_memory_class;
    return cup_check_length(view, needed);
}

static int pass_pitched(cup_frame *frame, const cup_field *field, PyObject *object) {
    double needed = cup_pitched_size(frame, field->geometry);
    return needed < 0 || (needed == 0 && object == Py_None)
               ? 0
               : pass_bytes(frame, field, object, needed);
}

static int pass_string(cup_frame *frame, const cup_field *field, PyObject *object) {
    return (*cup_slot(frame, field) = cup_hold_string(frame->scope, object)) ? 0 : -1;
}

int cup_pass(cup_frame *frame, const cup_field *field) {
    PyObject *object = cup_given(frame, field);
    bool absent = object == Py_None && field->flags & CUP_OPTIONAL;
    switch (field->shape) {
    case CUP_ONE:
        return absent ? 0 : pass_one(frame, field, object);
    case CUP_ARRAY:
        return absent ? 0 : pass_array(frame, field, object);
    case CUP_BYTES:
        return pass_bytes(frame, field, object, (double)cup_sibling(frame, field->a));
    case CUP_PITCHED:
        return pass_pitched(frame, field, object);
    case CUP_STRING:
        return absent ? 0 : pass_string(frame, field, object);
    case CUP_IMAGE:
        return cup_pass_image(frame, field, object);
    case CUP_CALLBACK:
        return cup_pass_callback(frame, field, object);
    case CUP_KERNEL_PARAMS:
        return cup_pass_kernel_params(frame, field, object);
    case CUP_KERNEL_EXTRA:
        return absent ? 0 : cup_pass_kernel_extra(frame, field, object);
    case CUP_OPTIONS:
        return cup_pass_options(frame, field, object);
    case CUP_ATTRIBUTE:
        return cup_pass_attribute(frame, field, object);
    default:
        return 0;
    }
}
