/* The arguments of a kernel, checked against its signature. */

#include "binding.h"

/* A launch without a kernel is the driver's to refuse. */
static bool has_kernel(const cup_frame *frame, const cup_field *field) {
    return cup_sibling(frame, field->b) || cup_sibling(frame, field->c);
}

static const cup_signature *hold_signature(const cup_frame *frame, const cup_field *field) {
    const cup_note *note = cup_hold(frame->scope, cup_signature_of(frame, field));
    return note ? cup_signature_in(note->object) : NULL;
}

static int wrong_kind(cup_parameter wanted, PyObject *object) {
    return cup_expected(wanted.kind == 'f' ? "a float" : "an integer or a pointer", object);
}

static int wrong_size(const char *number, size_t size) {
    if (size)
        return cup_fail(PyExc_TypeError, "%s cannot fill a parameter of %zu bytes", number, size);
    return cup_fail(PyExc_TypeError,
                    "this driver cannot tell the sizes of parameters, so a number needs one: "
                    "pass ctypes.c_int32(n), numpy.float32(x) or the like");
}

/* The driver tells sizes but not signs, so both ranges are taken. */
static inline Py_ALWAYS_INLINE int convert_int(PyObject *object, size_t size, cup_cell *cell) {
    if (size != 4 && size != 8 && size != 1 && size != 2) return wrong_size("an int", size);
    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
    cell->bits = (uint64_t)value;
    if (overflow > 0 && size == 8) return cup_convert(&cup_type_uint64, object, &cell->bits);
    long long half = size == 8 ? 0 : 1LL << (8 * size - 1);
    if (!overflow && (size == 8 || (value >= -half && value < 2 * half))) return 0;
    return cup_fail(PyExc_OverflowError, "does not fit in %zu bytes", size);
}

static inline Py_ALWAYS_INLINE int convert_float(PyObject *object, cup_parameter wanted,
                                                 cup_cell *cell) {
    if (wanted.kind == 'i') return wrong_kind(wanted, object);
    double value = PyFloat_AsDouble(object);
    if (value == -1 && PyErr_Occurred()) return -1;
    if (wanted.size == 4) return cup_narrow_float(value, &cell->bits);
    memcpy(cell, &value, 8);
    return wanted.size == 8 ? 0 : wrong_size("a float", wanted.size);
}

/* An array on the host is refused: its address was surely meant. A half is not held to the kind of
 * its parameter, since compilers declare that as an integer. */
static int check_scalar(PyObject *object, cup_parameter wanted) {
    Py_buffer view;
    if (PyObject_GetBuffer(object, &view, PyBUF_RECORDS_RO) < 0) return -1;
    const char *format = view.format ? view.format + strspn(view.format, "@=<") : "B";
    const char *wrong = wanted.kind == 'f' ? "?bBhHiIlLqQP" : wanted.kind == 'i' ? "fd" : "";
    int failed = 0;
    if (view.ndim != 0)
        failed = cup_fail(PyExc_TypeError, "a kernel cannot reach an array on the host; to pass "
                                           "its contents by value, write bytes(array)");
    else if (format[0] == '>' || format[0] == '!')
        failed = cup_fail(PyExc_ValueError, "is big-endian, which a GPU is not");
    else if (strspn(format, wrong))
        failed = wrong_kind(wanted, object);
    PyBuffer_Release(&view);
    return failed;
}

/* A scalar, a struct or bytes. */
static const Py_buffer *hold_value(cup_scope *scope, PyObject *object, cup_parameter wanted) {
    bool raw = PyBytes_Check(object) || PyByteArray_Check(object) ||
               PyObject_TypeCheck(object, cup_struct_class);
    return raw || check_scalar(object, wanted) == 0 ? cup_hold_buffer(scope, object, false) : NULL;
}

static inline Py_ssize_t pointer_size(PyObject *object, cup_parameter wanted) {
    return wanted.kind == 'f' ? wrong_kind(wanted, object) : 8;
}

static Py_ssize_t convert_object(cup_scope *scope, PyObject *object, cup_parameter wanted,
                                 cup_cell *cell, void **value) {
    if (PyFloat_Check(object) && !PyObject_CheckBuffer(object))
        return convert_float(object, wanted, cell) < 0 ? -1 : (Py_ssize_t)wanted.size;
    if (PyObject_TypeCheck(object, cup_handle_class)) {
        cell->bits = ((cup_handle *)object)->bits;
        return pointer_size(object, wanted);
    }
    if (object == Py_None || Py_TYPE(object) == cup_host_memory_class)
        return cup_convert(&cup_type_address, object, &cell->bits) < 0
                   ? -1
                   : pointer_size(object, wanted);
    /* Asking a scalar for the array interface is slow, and a device array may offer a buffer. */
    const Py_buffer *view = PyObject_CheckBuffer(object) ? hold_value(scope, object, wanted) : NULL;
    if (view) {
        *value = view->buf;
        return view->len;
    }
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    int found = cup_device_array(object, true, &cell->bits);
    if (found == 0 && type) {
        PyErr_Restore(type, error, traceback);
        return -1;
    }
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    if (found == 0) return cup_expected("a number, a pointer, a device array or a struct", object);
    return found < 0 ? -1 : pointer_size(object, wanted);
}

/* Points `*value` at the argument's bytes and gives their number. A size of 0 is unknown. */
static inline Py_ALWAYS_INLINE Py_ssize_t convert_argument(cup_scope *scope, PyObject *object,
                                                           cup_parameter wanted, cup_cell *cell,
                                                           void **value) {
    PyTypeObject *given = Py_TYPE(object);
    *value = cell;
    if (given == cup_type_CUdeviceptr.python) {
        cell->bits = ((cup_handle *)object)->bits;
        return pointer_size(object, wanted);
    }
    bool real = given == &PyFloat_Type;
    if (!real && given != &PyLong_Type && !PyLong_Check(object))
        return convert_object(scope, object, wanted, cell, value);
    int failed = real || wanted.kind == 'f' ? convert_float(object, wanted, cell)
                                            : convert_int(object, wanted.size, cell);
    return failed ? -1 : (Py_ssize_t)wanted.size;
}

/* For a kernel of unknown signature: whatever it reads, however few the arguments, lies in here. */
typedef struct {
    void *pointers[CUP_MOST_BYTES];
    unsigned char bytes[2 * CUP_MOST_BYTES];
} padded;

static padded *hold_padded(cup_scope *scope) {
    static PyObject *spare;
    if (!spare || Py_REFCNT(spare) > 1) {
        PyObject *made = PyByteArray_FromStringAndSize(NULL, sizeof(padded));
        if (!made) return NULL;
        padded *fresh = memset(PyByteArray_AsString(made), 0, sizeof *fresh);
        for (int i = 0; i < CUP_MOST_BYTES; i++)
            fresh->pointers[i] = fresh->bytes + CUP_MOST_BYTES;
        Py_XDECREF(spare);
        spare = made;
    }
    return cup_hold(scope, Py_NewRef(spare)) ? (padded *)PyByteArray_AsString(spare) : NULL;
}

static void **pass_unchecked(cup_scope *scope, PyObject *arguments, Py_ssize_t count) {
    padded *room = hold_padded(scope);
    Py_ssize_t used = 0;
    for (Py_ssize_t i = 0; i < count && room; i++) {
        cup_cell cell;
        void *value;
        Py_ssize_t size = convert_argument(scope, PyTuple_GetItem(arguments, i),
                                           (cup_parameter){0, '?'}, &cell, &value);
        if (size == 0 || size > CUP_MOST_BYTES - used)
            size = cup_fail(PyExc_ValueError, "empty, or more than any kernel takes");
        if (size < 0) {
            cup_blame("element %zd", i);
            return NULL;
        }
        room->pointers[i] = memcpy(room->bytes + used, value, size);
        used += size;
    }
    return room ? room->pointers : NULL;
}

static void **pass_checked(cup_scope *scope, PyObject *arguments, const cup_signature *wanted) {
    cup_cell *cells = cup_room(scope, wanted->count, sizeof *cells, 8);
    void **pointers = cells ? (void **)cup_room(scope, wanted->count, sizeof(void *), 8) : NULL;
    for (int i = 0; i < wanted->count && pointers; i++) {
        Py_ssize_t size = convert_argument(scope, PyTuple_GetItem(arguments, i),
                                           wanted->parameters[i], &cells[i], &pointers[i]);
        if (size == (Py_ssize_t)wanted->parameters[i].size) continue;
        if (size >= 0)
            cup_fail(PyExc_TypeError, "has %zd bytes, but the kernel's parameter has %u", size,
                     wanted->parameters[i].size);
        cup_blame("element %d", i);
        return NULL;
    }
    return pointers;
}

/* Bytes or an array would be taken apart into numbers, which nobody means. */
PyObject *cup_kernel_arguments(PyObject *object) {
    if (Py_TYPE(object) == &PyTuple_Type) return Py_NewRef(object);
    if (object == Py_None) return PyTuple_New(0);
    if (PyTuple_Check(object) || PyList_Check(object)) return cup_as_tuple(object);
    cup_expected("a tuple of the kernel's arguments", object);
    return NULL;
}

int cup_pass_kernel_params(cup_frame *frame, const cup_field *field, PyObject *object) {
    bool packed = field->a >= 0 && cup_given(frame, &frame->fields[field->a]) != Py_None;
    if (!has_kernel(frame, field) || (packed && object == Py_None)) return 0;
    if (packed) return cup_fail(PyExc_TypeError, "cannot be given unless extra is None");
    cup_note *held = cup_hold(frame->scope, cup_kernel_arguments(object));
    const cup_signature *wanted = held ? hold_signature(frame, field) : NULL;
    if (!wanted) return -1;
    Py_ssize_t count = PyTuple_Size(held->object);
    if (wanted->count >= 0 && count != wanted->count)
        return cup_fail(PyExc_TypeError, "the kernel takes %d argument%s, not %zd", wanted->count,
                        wanted->count == 1 ? "" : "s", count);
    if (count == 0) return 0;
    *cup_slot(frame, field) =
        (void *)(wanted->count < 0 ? pass_unchecked(frame->scope, held->object, count)
                                   : pass_checked(frame->scope, held->object, wanted));
    return *cup_slot(frame, field) ? 0 : -1;
}

int cup_pass_kernel_extra(cup_frame *frame, const cup_field *field, PyObject *object) {
    if (!has_kernel(frame, field)) return 0;
    const Py_buffer *view = cup_hold_buffer(frame->scope, object, false);
    const cup_signature *wanted = view ? hold_signature(frame, field) : NULL;
    if (!wanted || cup_check_length(view, (double)wanted->end) < 0) return -1;
    void **extra = (void **)cup_room(frame->scope, 5, sizeof(void *), 8);
    if (!extra) return -1;
    extra[0] = CU_LAUNCH_PARAM_BUFFER_POINTER;
    extra[1] = view->buf;
    extra[2] = CU_LAUNCH_PARAM_BUFFER_SIZE;
    extra[3] = (void *)&view->len;
    *cup_slot(frame, field) = (void *)extra;
    return 0;
}

PyObject *cup_load_kernel_params(const cup_frame *frame, const cup_field *field) {
    void *const *values = (void *const *)*cup_slot(frame, field);
    PyObject *bytes = cup_signature_of(frame, field);
    if (!bytes) return NULL;
    const cup_signature *found = cup_signature_in(bytes);
    PyObject *all = found->count < 0 ? Py_NewRef(Py_None) : PyTuple_New(found->count);
    for (int i = 0; i < found->count && all; i++) {
        PyObject *value = PyBytes_FromStringAndSize(values[i], found->parameters[i].size);
        if (!value || PyTuple_SetItem(all, i, value) < 0) Py_CLEAR(all);
    }
    Py_DECREF(bytes);
    return all;
}

PyObject *cup_load_kernel_extra(void *const *extra) {
    const char *buffer = NULL;
    size_t size = 0;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = *(const size_t *)extra[1];
    }
    return Py_BuildValue("y#", buffer, (Py_ssize_t)size);
}
