/* Calls that pin and unpin host memory. Each allocation and registration is known by its address.
 */

#include "driver.h"

static bool has_registered;

typedef struct {
    uint64_t on_device, start, size;
} pinned_range;

/* All zeros for memory that is not pinned. This call, unlike that for one attribute, logs no error.
 */
static pinned_range range_of(uint64_t address) {
    pinned_range range = {0};
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *answers[] = {&range.on_device, &range.start, &range.size};
    CUP_BRIEFLY(
        cup_quietly(cuPointerGetAttributes(sizeof asked / sizeof *asked, asked, answers, address)));
    return range;
}

bool cup_find_pinned(uint64_t address, uint64_t size, uint64_t *on_device) {
    const cup_handle *known = cup_known(&cup_type_address, address);
    *on_device = address;
    if (size == 0 || (known && size <= known->numbers[CUP_SIZE])) return true;
    pinned_range range = range_of(address);
    *on_device = range.on_device;
    return range.on_device && range.on_device + size <= range.start + range.size;
}

uint64_t cup_bytes_allocated_from(uint64_t address) {
    pinned_range range = range_of(address);
    uint64_t offset = address - range.start;
    return offset < range.size ? range.size - offset : 0;
}

int cup_claim_registration(cup_scope *scope, uint64_t address) {
    if (!has_registered) return 0;
    cup_handle *known = cup_known(&cup_type_address, address);
    if (!known) known = cup_known(&cup_type_address, range_of(address).start);
    return known ? cup_claim(scope, known) : 0;
}

PyObject *cup_allocate_pinned(cup_call *call) {
    enum { SIZE = 1 };
    if (cup_invoke(call) < 0) return NULL;
    if (call->status != CUDA_SUCCESS) return cup_finish(call);
    uint64_t address = cup_spare(&call->frame, call->function->fields)->bits;
    return (PyObject *)cup_new_host_memory(address, cup_sibling(&call->frame, SIZE));
}

PyObject *cup_register_pinned(cup_call *call) {
    enum { ADDRESS, SIZE, FLAGS };
    if (call->scope.uses->memory.readonly &&
        !(call->cells[FLAGS].bits & CU_MEMHOSTREGISTER_READ_ONLY))
        return PyErr_Format(PyExc_TypeError, "cuMemHostRegister: p: a read-only buffer needs "
                                             "CU_MEMHOSTREGISTER_READ_ONLY");
    if (cup_invoke(call) < 0) return NULL;
    if (call->status != CUDA_SUCCESS || !call->cells[ADDRESS].bits) return cup_finish(call);
    uint64_t context = cup_lasting_context(cup_current_context());
    cup_handle *registration = cup_new_known(&cup_type_address, call->cells[ADDRESS].bits);
    if (!registration) return NULL;
    has_registered = true;
    registration->numbers[CUP_SIZE] = call->cells[SIZE].bits;
    registration->numbers[CUP_CONTEXT] = context;
    registration->objects[CUP_ARGUMENTS] = (PyObject *)cup_lend(&call->scope, CUP_LEND_USES);
    return registration->objects[CUP_ARGUMENTS] ? cup_finish(call) : NULL;
}

static PyObject *free_host_memory(cup_call *call, cup_host_memory *memory) {
    if (memory->leases || memory->handle.loans)
        return PyErr_Format(PyExc_BufferError,
                            "%s: an array, a memoryview or a graph still uses this memory",
                            call->function->name);
    if (memory->unleased && call->function->traits & CUP_DESTROYS) {
        memory->freed_late = true;
        cup_end(&memory->handle);
        Py_RETURN_NONE;
    }
    if (cup_invoke_destroyer(call, &memory->handle) < 0) return NULL;
    if (call->status == CUDA_SUCCESS) cup_forget_host_memory(memory);
    return cup_finish(call);
}

/* The driver would wait for the streams too. */
PyObject *cup_free_pinned(cup_call *call) {
    enum { ADDRESS };
    uint64_t address = call->cells[ADDRESS].bits;
    bool is_object = call->scope.uses != NULL;
    cup_end_uses(&call->scope); /* this call's own does not count */
    if (cup_drain_lanes(NULL) < 0) return NULL;
    cup_handle *known = cup_known(&cup_type_address, address);
    if (!known && is_object && address)
        return PyErr_Format(PyExc_ValueError,
                            "%s: this is not the start of memory that cuload pinned",
                            call->function->name);
    if (known && !cup_hold(&call->scope, Py_NewRef((PyObject *)known))) return NULL;
    if (known && Py_TYPE((PyObject *)known) == cup_host_memory_class)
        return free_host_memory(call, (cup_host_memory *)known);
    return cup_invoke_destroyer(call, known) < 0 ? NULL : cup_finish(call);
}
