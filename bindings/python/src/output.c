/* What the driver writes: room for it before a call, and Python values afterwards. */

#include "binding.h"

int cup_check_capacity(uint64_t count) {
    enum { MOST = 1 << 24 };
    return count <= MOST ? 0 : cup_fail(PyExc_ValueError, "must be from 0 to %d long", MOST);
}

static uint64_t array_length(const cup_frame *frame, const cup_field *field) {
    if (field->a < 0) return field->extent;
    uint64_t length = cup_sibling(frame, field->a), divisor = cup_sibling(frame, field->b);
    if (field->b < 0) return length;
    return divisor ? length / divisor + (length % divisor != 0) : 0;
}

int cup_reserve(cup_frame *frame, const cup_field *field) {
    uint64_t count = 1;
    switch (field->shape) {
    case CUP_ATTRIBUTE:
    case CUP_ATTRIBUTES:
        return cup_reserve_attributes(frame, field);
    case CUP_TEXT:
        count = frame->fields[field->a].shape == CUP_CELL ? CUP_LOG_SIZE : CUP_TEXT_SIZE;
        cup_set_sibling(frame, field->a, count);
        break;
    case CUP_ARRAY:
        count = array_length(frame, field);
        if (cup_check_capacity(count) < 0) return -1;
        if (count == 0 && field->flags & CUP_OPTIONAL) return 0;
        break;
    default:
        break;
    }
    cup_spare(frame, field)->bits = count;
    *cup_slot(frame, field) = cup_room(frame->scope, count, field->type->size, field->type->align);
    return *cup_slot(frame, field) ? 0 : -1;
}

PyObject *cup_result(const cup_frame *frame, const cup_field *field) {
    void *at = *cup_slot(frame, field);
    const cup_cell *spare = cup_spare(frame, field);
    switch (field->shape) {
    case CUP_ARRAY: {
        /* A count that the driver stores can be how many it has, not how many it wrote. */
        uint64_t count = array_length(frame, field);
        return cup_load_all(field->type, at, count < spare->bits ? count : spare->bits);
    }
    case CUP_TEXT:
        return cup_load_text(at, spare->bits);
    case CUP_DRIVER_ARRAY:
        return cup_load_all(field->type, spare->pointer,
                            spare->pointer ? cup_sibling(frame, field->a) : 0);
    case CUP_HOST_MEMORY:
        return cup_host_memory(spare->pointer, cup_sibling(frame, field->a));
    case CUP_ATTRIBUTE:
    case CUP_ATTRIBUTES:
        return cup_load_attributes(frame, field);
    default:
        return at ? cup_load(field->type, at) : Py_NewRef(Py_None);
    }
}

static PyObject *load_pointee(const cup_frame *frame, const cup_field *field, void *at) {
    switch (field->shape) {
    case CUP_ARRAY: {
        PyObject *list = cup_load_all(field->type, at, array_length(frame, field));
        PyObject *tuple = list ? PyList_AsTuple(list) : NULL;
        Py_XDECREF(list);
        return tuple;
    }
    case CUP_PITCHED: {
        double size = cup_pitched_size(frame, field->geometry);
        if (size < 0) Py_RETURN_NONE;
        return PyMemoryView_FromMemory(at, (Py_ssize_t)size,
                                       field->flags & CUP_WRITES ? PyBUF_WRITE : PyBUF_READ);
    }
    case CUP_KERNEL_PARAMS:
        return cup_load_kernel_params(frame, field);
    case CUP_KERNEL_EXTRA:
        return cup_load_kernel_extra((void *const *)at);
    case CUP_CALLBACK:
        return cup_load_callback(frame, field);
    default:
        return cup_load(field->type, at);
    }
}

static void put(PyObject **pointees, const cup_field *field, PyObject *object) {
    PyObject *old = pointees[field->given];
    pointees[field->given] = object == Py_None ? NULL : Py_NewRef(object);
    Py_XDECREF(old);
}

typedef enum { NOTHING, OUTPUTS, EVERYTHING } adoption;

/* Pointers are read from `source`, the driver's own copy, which Python code cannot reach. */
static int adopt_members(cup_type *type, const unsigned char *source, unsigned char *bytes,
                         PyObject **pointees, adoption wanted) {
    cup_frame frame = {.fields = type->fields, .bytes = (unsigned char *)source};
    for (const cup_field *field = type->fields; field < type->fields + type->count; field++) {
        if (!cup_follows(&frame, field)) continue;
        if (field->shape == CUP_VALUE || field->shape == CUP_ARM) {
            if (adopt_members(field->type, source + field->offset, bytes + field->offset,
                              pointees + field->given, wanted) < 0)
                return -1;
            continue;
        }
        void *at = *cup_slot(&frame, field);
        if (field->shape != CUP_PITCHED) memset(bytes + field->offset, 0, sizeof at);
        bool output = field->shape == CUP_ARRAY && !(field->flags & CUP_READS);
        if (!at || field->shape == CUP_USER_DATA || wanted < (output ? OUTPUTS : EVERYTHING))
            continue;
        PyObject *object = load_pointee(&frame, field, at);
        if (!object) return -1;
        if (field->shape == CUP_CALLBACK) {
            put(pointees, field, PyTuple_GetItem(object, 0));
            put(pointees, &type->fields[field->a], PyTuple_GetItem(object, 1));
        } else {
            put(pointees, field, object);
        }
        Py_DECREF(object);
    }
    return 0;
}

PyObject *cup_adopt(cup_type *type, const void *bytes) {
    cup_struct *self = cup_struct_from(type, bytes);
    if (self && type->links &&
        adopt_members(type, bytes, self->bytes, self->pointees, EVERYTHING) < 0)
        Py_CLEAR(self);
    return (PyObject *)self;
}

/* After a failure too, since that is when some members say what went wrong. */
int cup_write_back(cup_note *note, bool succeeded) {
    cup_struct *self = (cup_struct *)note->object;
    memcpy(self->bytes, note->data, self->type->size);
    if (!self->type->links) return 0;
    return adopt_members(self->type, note->data, self->bytes, self->pointees,
                         succeeded ? OUTPUTS : NOTHING);
}
