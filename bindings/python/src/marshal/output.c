/* What the library writes: room for it before a call, and Python values afterwards. */

#include "call.h"

int cup_check_capacity(uint64_t count) {
    enum { MOST = 1 << 24 };
    return count <= MOST ? 0 : cup_fail(PyExc_ValueError, "must be from 0 to %d long", MOST);
}

static uint64_t array_length(const cup_frame *frame, const cup_field *field) {
    if (field->length < 0) return field->extent;
    uint64_t length = cup_sibling(frame, field->length);
    if (field->divisor < 0) return length;
    uint64_t divisor = cup_sibling(frame, field->divisor);
    return divisor && length ? (length - 1) / divisor + 1 : 0; /* rounded up */
}

int cup_reserve(cup_frame *frame, const cup_field *field) {
    uint64_t count = 1;
    if (field->extent && field->length >= 0) {
        uint64_t unit = field->flags & CUP_IN_BYTES ? field->type->size : 1;
        cup_set_sibling(frame, field->length, field->extent * unit);
    }
    switch (field->shape) {
    case CUP_ATTRIBUTE:
    case CUP_ATTRIBUTES:
        return cup_reserve_attributes(frame, field);
    case CUP_TEXT:
        count = field->extent;
        if (count) break;
        count = frame->fields[field->length].shape == CUP_CELL ? CUP_LOG_SIZE : CUP_TEXT_SIZE;
        cup_set_sibling(frame, field->length, count);
        break;
    case CUP_ARRAY: {
        int wanted = field->flags & CUP_UNWANTED ? PyObject_IsTrue(cup_given(frame, field)) : 1;
        count = field->extent ? field->extent : array_length(frame, field);
        if (!wanted) count = 0;
        if (wanted < 0 || cup_check_capacity(count) < 0) return -1;
        if (count == 0 && field->flags & CUP_OPTIONAL) return 0;
        break;
    }
    default:
        break;
    }
    cup_spare(frame, field)->bits = count;
    void *room = cup_room(&frame->call->scope, count, field->type->size, field->type->align);
    *cup_place(frame, field) = room;
    if (room && field->shape == CUP_ONE) cup_stamp(field->type, room);
    return room ? 0 : -1;
}

PyObject *cup_result(const cup_frame *frame, const cup_field *field) {
    void *at = *cup_place(frame, field);
    const cup_cell *spare = cup_spare(frame, field);
    bool changed_in_place = field->type->kind == CUP_STRUCT && field->flags & CUP_READS;
    if (changed_in_place) return Py_NewRef(cup_given(frame, field));
    switch (field->shape) {
    case CUP_ARRAY: {
        /* A count that the library stores can be how many it has, not how many it wrote. */
        uint64_t count = array_length(frame, field);
        return cup_load_all(frame->call, field->type, at,
                            count < spare->bits ? count : spare->bits);
    }
    case CUP_TEXT:
        return cup_load_text(at, spare->bits);
    case CUP_LENT_ARRAY:
        return cup_load_all(frame->call, field->type, spare->pointer,
                            spare->pointer ? cup_sibling(frame, field->length) : 0);
    case CUP_ATTRIBUTE:
    case CUP_ATTRIBUTES:
        return cup_load_attributes(frame, field);
    default:
        return at ? cup_load(frame->call, field->type, at) : Py_NewRef(Py_None);
    }
}

/* Structs. An address comes back as the object that was given for it, so that passing the struct on
 * keeps that object alive. */

int cup_recall_handle(const cup_call *call, cup_type *type, uint64_t address, cup_handle **handle) {
    PyObject *object = cup_recall(call, address);
    *handle = NULL;
    if (!object) return 0;
    *handle = PyObject_TypeCheck(object, cup_handle_class)
                  ? (cup_handle *)Py_NewRef(object)
                  : type->adapter->wrap(type, object, true);
    return *handle ? 0 : -1;
}

/* Nothing keeps memory that was not given here, so it comes as a bare address and not as a buffer.
 */
static PyObject *load_pitched(const cup_frame *frame, const cup_field *field, void *at) {
    if (cup_is_idle(frame->extents, frame->bytes, field->offset, NULL)) Py_RETURN_NONE;
    PyObject *object = cup_recall(frame->call, (uintptr_t)at);
    if (object && !PyObject_TypeCheck(object, cup_handle_class)) return Py_NewRef(object);
    return (PyObject *)cup_new_handle(&cup_type_address, (uintptr_t)at, NULL);
}

static PyObject *load_pointee(const cup_frame *frame, const cup_field *field, void *at) {
    switch (field->shape) {
    case CUP_ARRAY: {
        PyObject *list = cup_load_all(frame->call, field->type, at, array_length(frame, field));
        if (!list || field->type->kind == CUP_BYTE) return list;
        PyObject *tuple = PyList_AsTuple(list);
        Py_DECREF(list);
        return tuple;
    }
    case CUP_STRING:
        return cup_load_text(at, strlen(at));
    case CUP_PITCHED:
        return load_pitched(frame, field, at);
    case CUP_CUSTOM:
        return field->custom->load(frame, field);
    case CUP_CALLBACK:
        return cup_load_callback(frame, field);
    default:
        return cup_load(frame->call, field->type, at);
    }
}

static int adopt_reference(const cup_frame *frame, const cup_field *field, PyObject **slots) {
    uint64_t bits = cup_read_bits(field->type, cup_place(frame, field));
    cup_handle *handle;
    if (cup_recall_handle(frame->call, field->type, bits, &handle) < 0) return -1;
    if (!handle && bits && field->type->traits & CUP_TRACKED) {
        handle = cup_handle_from(field->type, bits, NULL);
        if (!handle) return -1;
    }
    /* The slot of an idle arm of a union may be in use by another. */
    PyObject *found = (PyObject *)(handle ? handle : cup_known(field->type, bits));
    if (found) cup_set_slot(&slots[field->given], found);
    Py_XDECREF((PyObject *)handle);
    return 0;
}

typedef enum { NOTHING, OUTPUTS, EVERYTHING } adoption;

static int adopt_pointer(const cup_frame *frame, const cup_field *field, unsigned char *bytes,
                         PyObject **slots, adoption wanted) {
    void *at = *cup_place(frame, field);
    if (field->shape != CUP_PITCHED) memset(bytes + field->offset, 0, sizeof at);
    adoption needed = cup_is_set_by_library(field) ? OUTPUTS : EVERYTHING;
    if (!at || field->shape == CUP_USER_DATA || wanted < needed) return 0;
    PyObject *object = load_pointee(frame, field, at);
    if (!object) return -1;
    if (field->shape == CUP_CALLBACK) {
        cup_set_slot(&slots[field->given], PyTuple_GetItem(object, 0));
        cup_set_slot(&slots[frame->fields[field->partner].given], PyTuple_GetItem(object, 1));
    } else {
        cup_set_slot(&slots[field->given], object);
    }
    Py_DECREF(object);
    return 0;
}

/* Pointers are read from `source`, the library's own copy, which Python code cannot reach. */
static int adopt_members(const cup_call *call, cup_type *type, const unsigned char *source,
                         unsigned char *bytes, PyObject **slots, adoption wanted) {
    cup_frame frame = {.fields = type->fields,
                       .bytes = (unsigned char *)source,
                       .extents = type->extents,
                       .call = (cup_call *)call};
    CUP_EACH_BIT(i, type->with_slots) {
        const cup_field *field = &type->fields[i];
        if (!cup_is_active(&frame, field)) continue;
        int failed = 0;
        if (!cup_is_in_place(field))
            failed = adopt_pointer(&frame, field, bytes, slots, wanted);
        else if (field->type->kind == CUP_STRUCT)
            for (size_t n = 0, at = field->offset; n < cup_repeats(field) && !failed;
                 n++, at += field->type->size)
                failed = adopt_members(call, field->type, source + at, bytes + at,
                                       cup_slots_at(slots, at), wanted);
        else if (wanted == EVERYTHING)
            failed = adopt_reference(&frame, field, slots);
        if (failed) return -1;
    }
    return 0;
}

PyObject *cup_adopt(const cup_call *call, cup_type *type, const void *bytes) {
    cup_struct *self = cup_struct_from(type, bytes);
    if (self && self->slots &&
        adopt_members(call, type, bytes, self->bytes, self->slots, EVERYTHING) < 0)
        Py_CLEAR(self);
    return (PyObject *)self;
}

typedef struct {
    const cup_call *call;
    const void *copy;
} written;

/* After a failure too, since that is when some members say what went wrong. */
static int write_back(cup_note *note, bool succeeded) {
    cup_struct *self = (cup_struct *)note->object;
    const written *what = note->data;
    memcpy(self->bytes, what->copy, self->type->size);
    if (!self->type->links) return 0;
    return adopt_members(what->call, self->type, what->copy, self->bytes, self->slots,
                         succeeded ? OUTPUTS : NOTHING);
}

int cup_write_back_later(cup_call *call, PyObject *object, const void *copy) {
    written *what = cup_room(&call->scope, 1, sizeof *what, CUP_WORD);
    cup_note *note = what ? cup_hold(&call->scope, Py_NewRef(object)) : NULL;
    if (!note) return -1;
    *what = (written){call, copy};
    cup_do_after(&call->scope, note, write_back, what);
    return 0;
}
