/* The arguments of a kernel, checked against its signature. A field's `selector` is the CUfunction,
 * and the `partner` of kernelParams is `extra`. */

#include "driver.h"

/* The kernel */

/* Gives 1 and the signature, or 0 if there is no kernel, which is the driver's to refuse. Of a
 * function and a kernel that name the same code, the one that was loaded here has the types. */
static int signature_for(const cup_frame *frame, const cup_field *field,
                         const cup_signature **signature) {
    const cup_field *named = &frame->fields[field->selector];
    uint64_t bits = cup_sibling(frame, field->selector);
    cup_handle *handle = bits ? cup_handle_of(frame, named) : NULL;
    if (!handle || !(handle->known || handle->objects[CUP_ARGTYPES])) {
        const cup_field *other = cup_field_of_type(frame->fields, &cup_type_CUkernel);
        if (!bits && other) {
            named = other;
            bits = cup_read_bits(other->type, cup_place(frame, other));
            handle = cup_handle_of(frame, other);
        }
        cup_handle *loaded = cup_known(&cup_type_CUkernel, bits);
        if (loaded) handle = loaded;
    }
    if (!bits) return 0;
    PyObject *held = handle ? Py_NewRef((PyObject *)handle)
                            : (PyObject *)cup_new_handle(named->type, bits, NULL);
    if (!held) return -1;
    *signature = cup_signature_of(frame->call, (cup_handle *)held);
    Py_DECREF(held);
    return *signature ? 1 : -1;
}

/* One argument. Each of these gives its size, having stored it in `room` or pointed `*value` at it.
 */

static CUP_INLINE Py_ssize_t as_pointer(PyObject *object, const cup_parameter *wanted) {
    if (wanted->kind == CUP_ANY_POINTER) return sizeof(void *);
    if (cup_wants_struct(wanted)) return cup_refuse_for_struct(object);
    return cup_is_floating(wanted->kind) ? cup_expected("a float", object)
                                         : (Py_ssize_t)sizeof(void *);
}

static CUP_INLINE Py_ssize_t as_handle(cup_call *call, PyObject *handle,
                                       const cup_parameter *wanted, cup_argument *room) {
    if (cup_pass_reference(call, ((cup_handle *)handle)->type, handle, room->words) < 0) return -1;
    return as_pointer(handle, wanted);
}

static Py_ssize_t as_number(PyObject *number, const cup_parameter *wanted, cup_argument *room) {
    return cup_convert_number(number, wanted, room) < 0 ? -1 : (Py_ssize_t)wanted->size;
}

static Py_ssize_t as_bytes(cup_scope *scope, const Py_buffer *view, cup_argument *room,
                           void **value) {
    if (view->len > CUP_MOST_BYTES)
        return cup_fail(PyExc_ValueError, "is more than any kernel takes");
    *value = (size_t)view->len <= sizeof *room ? room : cup_room(scope, view->len, 1, sizeof *room);
    if (!*value) return -1;
    memcpy(*value, view->buf, view->len);
    return view->len;
}

static Py_ssize_t as_raw(cup_scope *scope, PyObject *object, cup_argument *room, void **value) {
    Py_buffer view;
    if (cup_get_buffer(object, &view, false) < 0) return -1;
    Py_ssize_t size = as_bytes(scope, &view, room, value);
    PyBuffer_Release(&view);
    return size;
}

/* The scalars of ctypes are no numbers, but have one as their value. */
static Py_ssize_t as_value(PyObject *scalar, const cup_parameter *wanted, cup_argument *room) {
    static cup_name name = {.text = "value"};
    PyObject *number = PyNumber_Check(scalar) ? Py_NewRef(scalar) : cup_attribute(scalar, &name);
    if (!number) return -1;
    Py_ssize_t size =
        PyNumber_Check(number) ? as_number(number, wanted, room) : cup_expected("a number", scalar);
    Py_DECREF(number);
    return size;
}

/* A complex number is a struct in C. */
static Py_ssize_t as_struct(cup_scope *scope, PyObject *object, const cup_parameter *wanted,
                            cup_argument *room, void **value) {
    if (!wanted->exact || wanted->kind == CUP_UNKNOWN || wanted->kind == CUP_COMPLEX)
        return as_raw(scope, object, room, value);
    return cup_expected(
        wanted->kind == CUP_ANY_POINTER ? "a device array or a pointer" : "a number", object);
}

static bool has_attribute(PyObject *object, cup_name *name) {
    PyObject *attribute;
    bool found = cup_find_attribute(object, name, &attribute) > 0;
    Py_XDECREF(attribute);
    PyErr_Clear();
    return found;
}

/* To ctypes, the format of a union or a packed struct is a byte. To NumPy, a void is padding. */
static bool is_struct(PyObject *scalar, const char *format, size_t size) {
    static cup_name fields = {.text = "_fields_"};
    if (*format == 'B')
        return size > 1 || (!PyNumber_Check(scalar) && has_attribute(scalar, &fields));
    bool is_padding = *format >= '1' && *format <= '9' && strchr(format, 'x');
    return *format == 'T' || is_padding;
}

/* NumPy's own scalars, whose classes are static, are spared the search. */
static bool is_masked(PyObject *scalar) {
    static cup_name mask = {.text = "mask"};
    return PyType_GetFlags(Py_TYPE(scalar)) & Py_TPFLAGS_HEAPTYPE && PyNumber_Check(scalar) &&
           has_attribute(scalar, &mask);
}

/* A scalar or a struct of NumPy's or ctypes'. `format` is "" for a number of some other type. */
static Py_ssize_t as_scalar(cup_scope *scope, PyObject *scalar, const char *format, size_t size,
                            const cup_parameter *wanted, cup_argument *room, void **value) {
    format += strspn(format, "@=<");
    if (cup_format_has(format, ">!"))
        return cup_fail(PyExc_ValueError, "is big-endian, which a GPU is not");
    if (is_masked(scalar))
        return cup_fail(PyExc_TypeError, "a masked array may have no value; pass array.filled()");
    if (is_struct(scalar, format, size)) return as_struct(scope, scalar, wanted, room, value);
    if (cup_wants_struct(wanted)) return cup_refuse_for_struct(scalar);
    int fits = cup_fits_as_it_is(format, size, wanted);
    if (fits < 0) return -1;
    return fits ? as_raw(scope, scalar, room, value) : as_value(scalar, wanted, room);
}

static bool has_no_axes(PyObject *object) {
    static cup_name name = {.text = "ndim"};
    PyObject *rank;
    bool none = cup_find_attribute(object, &name, &rank) > 0 && PyObject_Not(rank) > 0;
    Py_XDECREF(rank);
    PyErr_Clear();
    return none;
}

static bool may_be_pointee(const Py_buffer *scalar, const cup_parameter *wanted) {
    uint64_t on_device;
    bool has_room_for_address =
        wanted->size == 0 || (wanted->size == sizeof(void *) && !cup_is_floating(wanted->kind));
    return has_room_for_address && !scalar->readonly &&
           cup_find_pinned((uintptr_t)scalar->buf, 1, &on_device);
}

enum { NOT_A_SCALAR = -2 };

/* NumPy shows a scalar of a type that it does not know, such as bfloat16, as a row of bytes. */
static Py_ssize_t try_scalar(cup_scope *scope, PyObject *object, const cup_parameter *wanted,
                             cup_argument *room, void **value) {
    Py_buffer view;
    bool described = PyObject_GetBuffer(object, &view, PyBUF_RECORDS_RO) == 0;
    if (!described) PyErr_Clear();
    if (!described && PyObject_GetBuffer(object, &view, PyBUF_SIMPLE) < 0) {
        PyErr_Clear();
        return NOT_A_SCALAR;
    }
    Py_ssize_t size = NOT_A_SCALAR;
    if (described && view.ndim == 0 && may_be_pointee(&view, wanted))
        size = cup_fail(PyExc_TypeError, "a scalar in pinned memory could mean its value or its "
                                         "address; pass a copy, or a view with one axis");
    else if (described && view.ndim == 0)
        size = as_scalar(scope, object, view.format ? view.format : "B", view.len, wanted, room,
                         value);
    else if (has_no_axes(object))
        size = as_scalar(scope, object, "", view.len, wanted, room, value);
    PyBuffer_Release(&view);
    return size;
}

static CUP_APART Py_ssize_t as_memory_or_number(cup_call *call, PyObject *object,
                                                const cup_parameter *wanted, cup_argument *room) {
    const cup_use *before = call->scope.uses;
    call->consumer.wants_element = wanted->element.bits != 0;
    int found = cup_pass_memory(call, object, wanted->writes, room->words);
    if (found > 0 && wanted->exact && call->scope.uses != before)
        found = cup_check_pointee(call->scope.uses, wanted) < 0 ? -1 : 1;
    if (found) return found < 0 ? -1 : as_pointer(object, wanted);
    if (PyNumber_Check(object)) return as_number(object, wanted, room);
    return cup_expected("a number, a pointer, a device array or a struct", object);
}

/* For a parameter that is no pointer. A tensor on the host that has no axes is a number. */
static CUP_APART Py_ssize_t as_item(cup_call *call, PyObject *object, const cup_parameter *wanted,
                                    cup_argument *room) {
    cup_array array = {0};
    int found = has_no_axes(object) ? cup_read_array(object, &(cup_consumer){0}, &array) : 0;
    Py_XDECREF(array.keeper);
    if (found < 0) return -1;
    if (!found || !array.on_host) return as_memory_or_number(call, object, wanted, room);
    PyObject *number = PyObject_CallMethod(object, "item", NULL);
    Py_ssize_t size = number ? as_number(number, wanted, room) : -1;
    Py_XDECREF(number);
    return size;
}

static bool wants_number(const cup_parameter *wanted) {
    return wanted->kind != CUP_UNKNOWN && !cup_may_be_pointer(wanted);
}

static CUP_APART Py_ssize_t convert_object(cup_call *call, PyObject *object,
                                           const cup_parameter *wanted, cup_argument *room,
                                           void **value) {
    int is_array = cup_is_array_class(Py_TYPE(object));
    if (is_array < 0) return -1;
    if (is_array && wants_number(wanted)) return as_item(call, object, wanted, room);
    if (is_array) return as_memory_or_number(call, object, wanted, room);
    if (object == Py_None && wanted->exact && wanted->kind != CUP_ANY_POINTER)
        return cup_expected("a value", object);
    if (object == Py_None) return as_pointer(object, wanted);
    if (PyObject_TypeCheck(object, cup_handle_class)) return as_handle(call, object, wanted, room);
    if (!PyObject_CheckBuffer(object)) {
        bool number = PyLong_Check(object) || PyFloat_Check(object) || PyComplex_Check(object);
        return number ? as_number(object, wanted, room)
                      : as_memory_or_number(call, object, wanted, room);
    }
    if (Py_TYPE(object) == cup_type_CUtensorMap.python &&
        cup_pass_map(call, (cup_struct *)object) < 0)
        return -1;
    if (PyBytes_Check(object) || PyByteArray_Check(object))
        return as_raw(&call->scope, object, room, value);
    if (PyObject_TypeCheck(object, cup_struct_class))
        return as_struct(&call->scope, object, wanted, room, value);
    Py_ssize_t size = try_scalar(&call->scope, object, wanted, room, value);
    return size == NOT_A_SCALAR ? as_memory_or_number(call, object, wanted, room) : size;
}

/* `room` is zeroed. */
static CUP_INLINE Py_ssize_t convert_argument(cup_call *call, PyObject *object,
                                              const cup_parameter *wanted, cup_argument *room,
                                              void **value) {
    PyTypeObject *given = Py_TYPE(object);
    *value = room;
    if (cup_is_plain_number(object)) return as_number(object, wanted, room);
    if (given == cup_type_CUdeviceptr.python && ((cup_handle *)object)->source)
        return as_memory_or_number(call, object, wanted, room);
    if (given == cup_type_CUdeviceptr.python) return as_handle(call, object, wanted, room);
    return convert_object(call, object, wanted, room, value);
}

/* All arguments */

static CUP_INLINE int pass_one(cup_call *call, PyObject *object, const cup_parameter *wanted,
                               cup_argument *room, void **value) {
    Py_ssize_t size = convert_argument(call, object, wanted, room, value);
    if (size == wanted->size) return 0;
    if (size < 0) return -1;
    return cup_fail(PyExc_TypeError, "has %zd bytes, but the kernel's parameter has %d", size,
                    wanted->size);
}

int cup_pass_argument(cup_call *call, PyObject *object, const cup_parameter *wanted,
                      cup_argument *room, void **value) {
    return pass_one(call, object, wanted, room, value);
}

/* What a launch has found out for the device of its last familiar array. */
typedef struct {
    bool asked;
    int device;
    bool is_own; /* the work goes to that device's primary context, and is not captured */
} stream_check;

/* A familiar array needs neither waiting for nor holding, unless a graph is to keep it. Only its
 * stream is in question here, and order.c takes that of an unknown device to be in this context. */
static CUP_APART bool pass_on_own_stream(cup_call *call, PyObject *object,
                                         const cup_parameter *wanted, cup_argument *room,
                                         stream_check *last) {
    cup_familiar array;
    if (call->function->run != cup_enqueue ||
        !cup_find_familiar(object, cup_consumer_of(call, false), wanted, &array))
        return false;
    if (!last->asked || array.device != last->device) {
        bool in_primary = array.device < 0 || !cup_has_many_contexts() ||
                          cup_was_primary(array.device, cup_current_context());
        bool is_own = in_primary && !cup_is_capturing(cup_stream_of(call));
        *last = (stream_check){true, array.device, is_own};
    }
    if (last->is_own) room->words[0] = array.address;
    return last->is_own;
}

static void **pass_checked(cup_call *call, PyObject *arguments, const cup_signature *signature) {
    void **values = cup_room_for_arguments(&call->scope, signature->count);
    if (!values) return NULL;
    stream_check last = {0};
    for (int i = 0; i < signature->count; i++) {
        PyObject *object = PyTuple_GetItem(arguments, i);
        const cup_parameter *wanted = &signature->parameters[i];
        if (cup_may_be_familiar(object) &&
            pass_on_own_stream(call, object, wanted, values[i], &last))
            continue;
        if (pass_one(call, object, wanted, values[i], &values[i]) == 0) continue;
        cup_blame("element %d", i);
        return NULL;
    }
    return values;
}

/* For a signature that the driver has not confirmed: whatever the driver reads lies in here. */
typedef struct {
    void *pointers[CUP_MOST_BYTES];
    unsigned char bytes[2 * CUP_MOST_BYTES];
} padded;

static PyObject *spare_padded;

static int return_padded(cup_note *note, bool succeeded) {
    (void)succeeded;
    cup_set_slot(&spare_padded, note->object);
    return 0;
}

static PyObject *new_padded(void) {
    PyObject *made = PyByteArray_FromStringAndSize(NULL, sizeof(padded));
    if (!made) return NULL;
    padded *fresh = memset(PyByteArray_AsString(made), 0, sizeof *fresh);
    for (int i = 0; i < CUP_MOST_BYTES; i++)
        fresh->pointers[i] = fresh->bytes + CUP_MOST_BYTES;
    return made;
}

static padded *hold_padded(cup_scope *scope) {
    PyObject *taken = spare_padded;
    spare_padded = NULL;
    cup_note *note = cup_hold(scope, taken ? taken : new_padded());
    if (!note) return NULL;
    cup_do_after(scope, note, return_padded, NULL);
    return (padded *)PyByteArray_AsString(note->object);
}

/* Gives the argument's size, which may be any if the parameter's is not known. */
static Py_ssize_t pass_unconfirmed(cup_call *call, PyObject *object, const cup_parameter *wanted,
                                   cup_argument *room, void **value, stream_check *last) {
    *value = room;
    if (pass_on_own_stream(call, object, wanted, room, last)) return sizeof(void *);
    if (!wanted->size) return convert_argument(call, object, wanted, room, value);
    return cup_pass_argument(call, object, wanted, room, value) < 0 ? -1 : wanted->size;
}

static CUP_APART void **pass_padded(cup_call *call, PyObject *arguments,
                                    const cup_signature *signature) {
    static const cup_parameter unknown = {.kind = CUP_UNKNOWN};
    padded *room = hold_padded(&call->scope);
    if (!room) return NULL;
    stream_check last = {0};
    Py_ssize_t used = 0;
    for (Py_ssize_t i = 0; i < Py_SIZE(arguments); i++) {
        const cup_parameter *wanted = signature->count < 0 ? &unknown : &signature->parameters[i];
        cup_argument one = {{0}};
        void *value;
        Py_ssize_t size =
            pass_unconfirmed(call, PyTuple_GetItem(arguments, i), wanted, &one, &value, &last);
        if (size == 0 || size > CUP_MOST_BYTES - used)
            size = cup_fail(PyExc_ValueError, "empty, or more than any kernel takes");
        if (size < 0) {
            cup_blame("element %zd", i);
            return NULL;
        }
        room->pointers[i] = memcpy(room->bytes + used, value, size);
        used += size;
    }
    return room->pointers;
}

/* Bytes or an array would be taken apart into numbers, which nobody means. */
static PyObject *freeze_params(PyObject *object) {
    if (Py_TYPE(object) == &PyTuple_Type) return Py_NewRef(object);
    if (object == Py_None) return PyTuple_New(0);
    if (PyTuple_Check(object) || PyList_Check(object)) return cup_as_tuple(object);
    cup_expected("a tuple of the kernel's arguments", object);
    return NULL;
}

static int pass_params(cup_frame *frame, const cup_field *field, PyObject *object) {
    if (field->partner >= 0 && cup_given(frame, &frame->fields[field->partner]) != Py_None)
        return object == Py_None
                   ? 0
                   : cup_fail(PyExc_TypeError, "cannot be given unless extra is None");
    const cup_signature *wanted;
    int found = signature_for(frame, field, &wanted);
    if (found <= 0) return found;
    if (Py_TYPE(object) != &PyTuple_Type) {
        object = freeze_params(object);
        if (!cup_hold(&frame->call->scope, object)) return -1;
    }
    Py_ssize_t count = Py_SIZE(object);
    if (wanted->count >= 0 && count != wanted->count)
        return cup_fail(PyExc_TypeError, "the kernel takes %d argument%s, not %zd", wanted->count,
                        wanted->count == 1 ? "" : "s", count);
    if (count == 0) return 0;
    void **pointers = wanted->confirmed ? pass_checked(frame->call, object, wanted)
                                        : pass_padded(frame->call, object, wanted);
    *cup_place(frame, field) = (void *)pointers;
    return pointers ? 0 : -1;
}

/* A pointer or a tensor map comes back with what was given for it; anything else, as its bytes. */
static PyObject *load_argument(const cup_call *call, const void *value, unsigned size) {
    cup_handle *pointer = NULL;
    PyObject *map = NULL;
    if (size == sizeof(CUtensorMap) && cup_recall_map(call, value, &map) < 0) return NULL;
    if (map) return map;
    if (size == sizeof(void *) && cup_recall_handle(call, &cup_type_CUdeviceptr,
                                                    cup_read_unsigned(value, size), &pointer) < 0)
        return NULL;
    return pointer ? (PyObject *)pointer : PyBytes_FromStringAndSize(value, size);
}

static bool has_every_size(const cup_signature *signature) {
    for (int i = 0; i < signature->count; i++)
        if (!signature->parameters[i].size) return false;
    return signature->count >= 0;
}

static PyObject *load_params(const cup_frame *frame, const cup_field *field) {
    void *const *values = (void *const *)*cup_place(frame, field);
    const cup_signature *signature;
    int found = frame->call ? signature_for(frame, field, &signature) : 0;
    if (found < 0) return NULL;
    if (!found || !has_every_size(signature)) Py_RETURN_NONE;
    PyObject *all = PyTuple_New(signature->count);
    for (int i = 0; i < signature->count && all; i++) {
        PyObject *value = load_argument(frame->call, values[i], signature->parameters[i].size);
        if (!value || PyTuple_SetItem(all, i, value) < 0) Py_CLEAR(all);
    }
    return all;
}

const cup_custom cup_kernel_params = {pass_params, load_params, freeze_params};

/* Packed arguments */

static int pass_extra(cup_frame *frame, const cup_field *field, PyObject *object) {
    const cup_signature *wanted;
    int found = object == Py_None ? 0 : signature_for(frame, field, &wanted);
    if (found <= 0) return found;
    cup_use *packed = cup_use_buffer(&frame->call->scope, object, false);
    if (!packed || cup_check_length(packed->memory.size, wanted->end) < 0) return -1;
    packed->unneeded = true;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed->view.buf, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &packed->view.len, CU_LAUNCH_PARAM_END};
    void *room = cup_take_room(&frame->call->scope, sizeof extra, CUP_WORD);
    if (!room) return -1;
    *cup_place(frame, field) = memcpy(room, (void *)extra, sizeof extra);
    return 0;
}

static PyObject *load_extra(const cup_frame *frame, const cup_field *field) {
    const char *buffer = NULL;
    size_t size = 0;
    for (void *const *extra = (void *const *)*cup_place(frame, field);
         extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = *(const size_t *)extra[1];
    }
    return Py_BuildValue("y#", buffer, (Py_ssize_t)size);
}

const cup_custom cup_kernel_extra = {.pass = pass_extra, .load = load_extra};
