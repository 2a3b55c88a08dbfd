/* Memory that belongs to another process or to a graphics API, and is here only while it is mapped.
 */

#include "driver.h"

/* Opening it again gives the same address, and takes one more closing. */
PyObject *cup_open_shared(cup_call *call) {
    cup_handle *pointer = (cup_handle *)cup_run(call);
    if (!pointer || !pointer->bits) return (PyObject *)pointer;
    if (pointer->known)
        pointer->numbers[CUP_REFERENCES]++;
    else if (cup_remember(pointer) < 0)
        Py_CLEAR(pointer);
    if (pointer) pointer->numbers[CUP_CONTEXT] = cup_lasting_context(cup_current_context());
    return (PyObject *)pointer;
}

PyObject *cup_close_shared(cup_call *call) {
    cup_handle *pointer = cup_subject(call);
    if (!pointer || !pointer->numbers[CUP_REFERENCES]) return cup_destroy(call);
    if (!cup_hold(&call->scope, Py_NewRef((PyObject *)pointer))) return NULL;
    pointer->numbers[CUP_REFERENCES]--;
    PyObject *result = cup_run(call);
    if (!result) pointer->numbers[CUP_REFERENCES]++;
    return result;
}

/* What a graphics resource gives belongs to its mapping, a handle that only the resource has. One
 * that comes back at the same address lives on, so a graph that uses it serves for every frame. */
PyObject *cup_get_mapped(cup_call *call) {
    if (cup_invoke(call) < 0) return NULL;
    cup_handle *resource = cup_subject(call);
    if (call->status != CUDA_SUCCESS || !resource || !resource->known) return cup_finish(call);
    uint64_t first = cup_spare(&call->frame, call->function->fields)->bits;
    cup_handle *mapping = (cup_handle *)resource->objects[CUP_MAPPING];
    bool is_pointer = call->function->fields->type->kind == CUP_POINTER;
    if (mapping && is_pointer && mapping->bits == first) mapping->ended = false;
    if (!mapping || mapping->ended) {
        mapping = cup_new_handle(&cup_type_uint64, first, resource);
        if (!cup_hold(&call->scope, (PyObject *)mapping)) return NULL;
        cup_set_slot(&resource->objects[CUP_MAPPING], (PyObject *)mapping);
    }
    call->owner = mapping;
    return cup_finish(call);
}

PyObject *cup_unmap(cup_call *call) {
    if (cup_invoke(call) < 0) return NULL;
    for (size_t i = 0; call->status == CUDA_SUCCESS && i < call->scope.claim_count; i++) {
        const cup_handle *claim = call->scope.claims[i];
        if (claim->type == &cup_type_CUgraphicsResource && claim->objects[CUP_MAPPING])
            cup_end((cup_handle *)claim->objects[CUP_MAPPING]);
    }
    return cup_finish(call);
}
