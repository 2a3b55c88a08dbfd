/* The arguments of a kernel, checked against the sizes that the driver reports for it. */

#include "binding.h"

/* No kernel has more bytes of parameters, and so none has more parameters. */
enum { MOST_BYTES = 32764 };

/* The contents of a bytearray, so that a launch can hold one while it is being replaced. */
typedef struct {
    uint64_t epoch;
    size_t end; /* of the last parameter */
    int count;  /* -1 if the driver cannot tell */
    unsigned sizes[];
} signature;

/* A signature is kept on the handle object, never by address, and only until something is
 * unloaded: the driver gives the addresses of unloaded kernels to new ones. */
static uint64_t epoch;

void cup_forget_signatures(void) {
    epoch++;
}

static signature *contents(PyObject *bytes) {
    return (signature *)PyByteArray_AsString(bytes);
}

static CUresult ask(uint64_t handle, bool kernel, size_t index, size_t *offset, size_t *size) {
    void *pointer = (void *)(uintptr_t)handle;
    PyThreadState *thread = PyEval_SaveThread();
    CUresult status = kernel ? cuKernelGetParamInfo(pointer, index, offset, size)
                             : cuFuncGetParamInfo(pointer, index, offset, size);
    PyEval_RestoreThread(thread);
    return status;
}

static PyObject *ask_signature(const char *caller, uint64_t handle, bool kernel) {
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, sizeof(signature));
    if (!bytes) return NULL;
    *contents(bytes) = (signature){.epoch = epoch};
    for (int count = 0; count < MOST_BYTES; count++) {
        size_t offset = 0, size = 0;
        CUresult status = ask(handle, kernel, count, &offset, &size);
        /* As in C, a CUfunction may be a CUkernel in disguise. */
        if (status == CUDA_ERROR_INVALID_HANDLE && !kernel && count == 0)
            status = ask(handle, kernel = true, count, &offset, &size);
        const char *explanation = cuload_take_error(status);
        if (status == CUDA_ERROR_INVALID_VALUE) break;
        if (status == CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER || status == CUDA_ERROR_NOT_SUPPORTED ||
            (status == CUDA_SUCCESS && size == 0 && count == 0)) {
            contents(bytes)->count = -1;
            break;
        }
        if (status != CUDA_SUCCESS) cup_raise(caller, status, explanation, NULL);
        size_t total = sizeof(signature) + (count + 1) * sizeof(unsigned);
        if (status != CUDA_SUCCESS || PyByteArray_Resize(bytes, (Py_ssize_t)total) < 0) {
            Py_DECREF(bytes);
            return NULL;
        }
        contents(bytes)->sizes[count] = (unsigned)size;
        contents(bytes)->count = count + 1;
        contents(bytes)->end = offset + size;
    }
    return bytes;
}

static PyObject *signature_of(const cup_frame *frame, const cup_field *field) {
    const cup_field *function = &frame->fields[field->b];
    PyObject *object = function->shape == CUP_KERNEL ? cup_given(frame, function) : Py_None;
    bool kernel = Py_TYPE(object) == cup_type_CUkernel.python;
    cup_handle *cache =
        kernel || Py_TYPE(object) == cup_type_CUfunction.python ? (cup_handle *)object : NULL;
    if (cache && cache->signature && contents(cache->signature)->epoch == epoch)
        return Py_NewRef(cache->signature);
    uint64_t handle = cup_sibling(frame, field->b);
    if (!handle && field->c >= 0) {
        handle = cup_sibling(frame, field->c);
        kernel = true;
    }
    PyObject *bytes = ask_signature(frame->function ? frame->function->name : "cuFuncGetParamInfo",
                                    handle, kernel);
    if (bytes && cache) {
        Py_XDECREF(cache->signature);
        cache->signature = Py_NewRef(bytes);
    }
    return bytes;
}

/* A launch without a kernel is the driver's to refuse. */
static bool has_kernel(const cup_frame *frame, const cup_field *field) {
    return cup_sibling(frame, field->b) || cup_sibling(frame, field->c);
}

static const signature *hold_signature(const cup_frame *frame, const cup_field *field) {
    const cup_note *note = cup_hold(frame->scope, signature_of(frame, field));
    return note ? contents(note->object) : NULL;
}

/* The driver tells sizes but not signs, so both ranges are taken. */
static inline int convert_int(PyObject *object, size_t size, cup_cell *cell) {
    if (size != 1 && size != 2 && size != 4 && size != 8)
        return cup_fail(PyExc_TypeError, "an int cannot fill a parameter of %zu bytes", size);
    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
    cell->bits = (uint64_t)value;
    if (overflow > 0 && size == 8) return cup_to_bits(&cup_type_uint64, object, &cell->bits);
    long long half = size == 8 ? 0 : 1LL << (8 * size - 1);
    if (!overflow && (size == 8 || (value >= -half && value < 2 * half))) return 0;
    return cup_fail(PyExc_OverflowError, "does not fit in %zu bytes", size);
}

static inline int convert_number(PyObject *object, size_t size, cup_cell *cell) {
    if (size == 0)
        return cup_fail(PyExc_TypeError,
                        "this driver cannot tell the sizes of parameters, so a number needs one: "
                        "pass ctypes.c_int32(n), numpy.float32(x) or the like");
    if (Py_TYPE(object) != &PyFloat_Type) return convert_int(object, size, cell);
    double value = PyFloat_AsDouble(object);
    if (size == 4) return cup_narrow_float(value, &cell->bits);
    memcpy(cell, &value, 8);
    return size == 8
               ? 0
               : cup_fail(PyExc_TypeError, "a float cannot fill a parameter of %zu bytes", size);
}

/* A scalar, a struct or bytes. An array on the host is refused: its address was surely meant. */
static const Py_buffer *hold_value(cup_scope *scope, PyObject *object) {
    Py_buffer shaped = {0};
    if (!PyBytes_Check(object) && !PyByteArray_Check(object) &&
        !PyObject_TypeCheck(object, cup_struct_class)) {
        if (PyObject_GetBuffer(object, &shaped, PyBUF_STRIDES) < 0) return NULL;
        PyBuffer_Release(&shaped);
    }
    if (shaped.ndim == 0) return cup_hold_buffer(scope, object, false);
    cup_fail(PyExc_TypeError, "a kernel cannot reach an array on the host; to pass its contents "
                              "by value, write bytes(array)");
    return NULL;
}

static Py_ssize_t convert_object(cup_scope *scope, PyObject *object, cup_cell *cell, void **value) {
    if (PyObject_TypeCheck(object, cup_handle_class)) {
        cell->bits = ((cup_handle *)object)->bits;
        return 8;
    }
    if (object == Py_None || Py_TYPE(object) == cup_host_memory_class)
        return cup_convert(&cup_type_address, object, &cell->bits) < 0 ? -1 : 8;
    /* Asking a scalar for the array interface is slow, and a device array may offer a buffer. */
    const Py_buffer *view = PyObject_CheckBuffer(object) ? hold_value(scope, object) : NULL;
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
    return found < 0 ? -1 : 8;
}

/* Points `*value` at the argument's bytes and gives their number. A `size` of 0 is unknown. */
static inline Py_ssize_t convert_argument(cup_scope *scope, PyObject *object, size_t size,
                                          cup_cell *cell, void **value) {
    PyTypeObject *given = Py_TYPE(object);
    *value = cell;
    if (given == cup_type_CUdeviceptr.python) {
        cell->bits = ((cup_handle *)object)->bits;
        return 8;
    }
    if (given == &PyLong_Type || given == &PyFloat_Type || PyLong_Check(object))
        return convert_number(object, size, cell) < 0 ? -1 : (Py_ssize_t)size;
    return convert_object(scope, object, cell, value);
}

/* For a kernel of unknown signature: whatever it reads, however few the arguments, lies in here. */
typedef struct {
    void *pointers[MOST_BYTES];
    unsigned char bytes[2 * MOST_BYTES];
} padded;

static padded *hold_padded(cup_scope *scope) {
    static PyObject *spare;
    if (!spare || Py_REFCNT(spare) > 1) {
        PyObject *made = PyByteArray_FromStringAndSize(NULL, sizeof(padded));
        if (!made) return NULL;
        padded *fresh = memset(PyByteArray_AsString(made), 0, sizeof *fresh);
        for (int i = 0; i < MOST_BYTES; i++)
            fresh->pointers[i] = fresh->bytes + MOST_BYTES;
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
        Py_ssize_t size = convert_argument(scope, PyTuple_GetItem(arguments, i), 0, &cell, &value);
        if (size == 0 || size > MOST_BYTES - used)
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

static void **pass_checked(cup_scope *scope, PyObject *arguments, const signature *wanted) {
    cup_cell *cells = cup_room(scope, wanted->count, sizeof *cells, 8);
    void **pointers = cells ? (void **)cup_room(scope, wanted->count, sizeof(void *), 8) : NULL;
    for (int i = 0; i < wanted->count && pointers; i++) {
        Py_ssize_t size = convert_argument(scope, PyTuple_GetItem(arguments, i), wanted->sizes[i],
                                           &cells[i], &pointers[i]);
        if (size == (Py_ssize_t)wanted->sizes[i]) continue;
        if (size >= 0)
            cup_fail(PyExc_TypeError, "has %zd bytes, but the kernel's parameter has %u", size,
                     wanted->sizes[i]);
        cup_blame("element %d", i);
        return NULL;
    }
    return pointers;
}

int cup_pass_kernel_params(cup_frame *frame, const cup_field *field, PyObject *object) {
    bool packed = field->a >= 0 && cup_given(frame, &frame->fields[field->a]) != Py_None;
    if (!has_kernel(frame, field) || (packed && object == Py_None)) return 0;
    if (packed) return cup_fail(PyExc_TypeError, "cannot be given together with extra");
    cup_note *held =
        cup_hold(frame->scope, object == Py_None ? PyTuple_New(0) : cup_as_tuple(object));
    const signature *wanted = held ? hold_signature(frame, field) : NULL;
    if (!wanted) return -1;
    Py_ssize_t count = PyTuple_Size(held->object);
    if (wanted->count >= 0 && count != wanted->count)
        return cup_fail(PyExc_TypeError, "the kernel takes %d arguments, not %zd", wanted->count,
                        count);
    if (count == 0) return 0;
    *cup_slot(frame, field) =
        (void *)(wanted->count < 0 ? pass_unchecked(frame->scope, held->object, count)
                                   : pass_checked(frame->scope, held->object, wanted));
    return *cup_slot(frame, field) ? 0 : -1;
}

int cup_pass_kernel_extra(cup_frame *frame, const cup_field *field, PyObject *object) {
    if (!has_kernel(frame, field)) return 0;
    const Py_buffer *view = cup_hold_buffer(frame->scope, object, false);
    const signature *wanted = view ? hold_signature(frame, field) : NULL;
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
    PyObject *bytes = signature_of(frame, field);
    if (!bytes) return NULL;
    const signature *found = contents(bytes);
    PyObject *all = found->count < 0 ? Py_NewRef(Py_None) : PyTuple_New(found->count);
    for (int i = 0; i < found->count && all; i++) {
        PyObject *value = PyBytes_FromStringAndSize(values[i], found->sizes[i]);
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
