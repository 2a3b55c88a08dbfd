/* Other libraries' objects in place of the driver's pointers and handles. */

#include "driver.h"

/* Handles and pointers: cuload/_peers.py knows their classes. */

/* Gives 1 and a handle, or 0 if the object is not such a one. The handle has the object as its
 * source if that is what keeps it alive. */
static int wrap_peer(cup_type *type, PyObject *object, cup_handle **handle) {
    PyObject *found =
        cup_call_helper("cuload._peers", "address_of", "(Os)", object, cup_short_name(type));
    if (!found) return -1;
    unsigned long long bits;
    int owns, parsed = found != Py_None && PyArg_ParseTuple(found, "Kp", &bits, &owns);
    Py_DECREF(found);
    if (!parsed) return PyErr_Occurred() ? -1 : 0;
    *handle = owns ? cup_stand_for(type, bits, object, 0) : cup_handle_from(type, bits, NULL);
    return *handle ? 1 : -1;
}

static int ask_stream(PyObject *object, uint64_t *bits) {
    static cup_name name = {.text = "__cuda_stream__"};
    PyObject *method;
    int found = cup_find_attribute(object, &name, &method);
    if (found <= 0) return found;
    PyObject *pair = PyObject_CallNoArgs(method);
    Py_DECREF(method);
    if (!pair) return -1;
    uint64_t version;
    bool valid = PyTuple_Check(pair) && PyTuple_Size(pair) == 2 &&
                 cup_to_bits(&cup_type_uint64, PyTuple_GetItem(pair, 0), &version) == 0 &&
                 version == 0 && cup_to_bits(&cup_type_uint64, PyTuple_GetItem(pair, 1), bits) == 0;
    Py_DECREF(pair);
    return valid ? 1 : cup_fail(PyExc_TypeError, "__cuda_stream__() must return (0, handle)");
}

static cup_handle *wrap_handle(cup_type *type, PyObject *object, bool explicit) {
    cup_handle *handle = NULL;
    uint64_t bits;
    bool ours = PyObject_TypeCheck(object, cup_handle_class);
    int found = ours ? 0 : wrap_peer(type, object, &handle);
    if (found) return handle;
    if (!ours && type == &cup_type_CUstream) found = ask_stream(object, &bits);
    if (found) return found < 0 ? NULL : cup_stand_for(type, bits, object, 0);
    if (!explicit || !cup_is_index(object)) {
        cup_expected(cup_short_name(type), object);
        return NULL;
    }
    return cup_to_bits(&cup_type_uint64, object, &bits) < 0 ? NULL
                                                            : cup_handle_from(type, bits, NULL);
}

/* A graph that is given the handle keeps its source too. */
static int claim_with_source(cup_call *call, cup_handle *handle, uint64_t *place) {
    *place = handle->bits;
    cup_handle *known = cup_known(handle->type, handle->bits);
    if (known && known != handle && cup_claim(&call->scope, known) < 0) return -1;
    return cup_claim(&call->scope, handle);
}

static int pass_handle(cup_call *call, cup_type *type, PyObject *object, uint64_t *place) {
    if (Py_TYPE(object) == type->python)
        return claim_with_source(call, (cup_handle *)object, place);
    /* A stream for work needs no more than its number, and comes with many calls. */
    if (type == &cup_type_CUstream && !(call->function->traits & CUP_DESTROYS)) {
        int found = ask_stream(object, place);
        if (found) return found < 0 ? -1 : 0;
    }
    cup_handle *handle = wrap_handle(type, object, false);
    int failed = handle ? claim_with_source(call, handle, place) : -1;
    Py_XDECREF((PyObject *)handle);
    return failed;
}

const cup_adapter cup_handle_adapter = {wrap_handle, pass_handle};

/* Memory */

static int check_reachable(cup_array *memory, PyObject *object) {
    if (!memory->on_host || cup_find_pinned(memory->address, memory->size, &memory->address))
        return 1;
    cup_expected("a device array or pinned memory", object);
    return cup_blame("the device cannot reach an array on the host");
}

/* A host array of one integer has __index__ too, which gives its contents. */
static bool is_integer(PyObject *object) {
    return cup_is_index(object) && !PyObject_HasAttrString(object, "__len__");
}

/* Gives 1 and fills the use's memory, or gives 0 if the object is no memory. */
static CUP_INLINE int locate(cup_use *use, PyObject *object, cup_consumer *consumer) {
    bool ours = Py_TYPE(object) == cup_host_memory_class;
    int found = ours ? 0 : cup_read_array(object, consumer, &use->memory);
    if (!found && PyObject_CheckBuffer(object) && !is_integer(object))
        found = cup_hold_view(use, object, false) < 0 ? -1 : 1;
    if (found > 0) return check_reachable(&use->memory, object);
    cup_handle *pointer = NULL;
    if (!found) found = wrap_peer(&cup_type_CUdeviceptr, object, &pointer);
    if (pointer)
        use->memory = (cup_array){pointer->bits, CUP_UNKNOWN_SIZE, .device = CUP_UNKNOWN_DEVICE,
                                  .dense = true};
    use->unneeded = !pointer || !pointer->source;
    Py_XDECREF((PyObject *)pointer);
    return found;
}

static int refuse_strided(void) {
    return cup_fail(PyExc_ValueError,
                    "the array is not C-contiguous; make a contiguous copy, or pass "
                    "CUdeviceptr(array) if you allow for its strides yourself");
}

static cup_handle *wrap_address(cup_type *type, PyObject *object, bool explicit) {
    (void)type;
    cup_type *pointer = &cup_type_CUdeviceptr;
    if (Py_TYPE(object) == pointer->python) return (cup_handle *)Py_NewRef(object);
    cup_use use = {.memory.device = CUP_UNKNOWN_DEVICE};
    cup_consumer nobody = {0};
    int found = locate(&use, object, &nobody);
    cup_end_use(&use);
    uint64_t address = use.memory.address;
    if (found > 0 && !use.memory.dense && !explicit) found = refuse_strided();
    if (!found)
        found = is_integer(object)
                    ? cup_to_bits(&cup_type_uint64, object, &address)
                    : cup_expected("an address, a device array or pinned memory", object);
    if (found < 0) return NULL;
    return use.unneeded ? cup_handle_from(pointer, address, NULL)
                        : cup_stand_for(pointer, address, object, address);
}

/* A pointer that was made from an array stands for that array as it is now, from some byte on. */
static int pass_part(cup_call *call, cup_handle *pointer, bool may_write, uint64_t *place) {
    cup_use *use = cup_add_use(&call->scope, CUP_DEVICE_BYTES, (PyObject *)pointer, place);
    int found = use ? locate(use, pointer->source, cup_consumer_of(call, may_write)) : -1;
    if (found < 0) return -1;
    if (!found || use->memory.address != pointer->base)
        return cup_fail(PyExc_ValueError, "the array has moved since this pointer was taken");
    uint64_t offset = pointer->bits - pointer->base;
    use->memory.size = offset < use->memory.size ? use->memory.size - offset : 0;
    use->memory.address = *place = pointer->bits;
    return 1;
}

int cup_pass_memory(cup_call *call, PyObject *object, bool may_write, uint64_t *place) {
    if (Py_TYPE(object) == cup_type_CUdeviceptr.python) {
        cup_handle *pointer = (cup_handle *)object;
        if (pointer->source) return pass_part(call, pointer, may_write, place);
        *place = pointer->bits;
        return cup_claim(&call->scope, pointer) < 0 ? -1 : 1;
    }
    cup_use *use = cup_add_use(&call->scope, CUP_DEVICE_BYTES, object, place);
    int found = use ? locate(use, object, cup_consumer_of(call, may_write)) : -1;
    if (found < 0) return -1;
    *place = use->memory.address;
    if (!use->unneeded) return use->memory.dense ? 1 : refuse_strided();
    call->scope.uses = use->next;
    cup_end_use(use);
    return found;
}

static int pass_address(cup_call *call, cup_type *type, PyObject *object, uint64_t *place) {
    (void)type;
    int found = cup_pass_memory(call, object, true, place);
    if (found) return found < 0 ? -1 : 0;
    if (is_integer(object)) return cup_to_bits(&cup_type_uint64, object, place);
    return cup_expected("an address, a device array or pinned memory", object);
}

const cup_adapter cup_address_adapter = {wrap_address, pass_address};
