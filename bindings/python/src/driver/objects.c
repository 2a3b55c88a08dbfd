/* Calls that make and destroy the driver's objects, which is how the registry learns of them. */

#include "driver.h"

static const cup_field *subject_field(const cup_call *call) {
    for (const cup_field *field = call->function->fields; field->name; field++)
        if (field->shape == CUP_VALUE && field->type->kind >= CUP_ADDRESS) return field;
    return call->function->fields; /* a texture object */
}

/* A texture object is a plain number, which each context counts from the start. */
static uint64_t known_as(const cup_type *type, uint64_t bits) {
    if (type->kind >= CUP_ADDRESS) return bits;
    return cup_pair_key(cup_lasting_context(cup_current_context()), bits);
}

cup_handle *cup_subject(const cup_call *call) {
    const cup_field *field = subject_field(call);
    if (field->type->kind >= CUP_ADDRESS) return cup_handle_of(&call->frame, field);
    return cup_known(
        field->type,
        known_as(field->type, cup_read_bits(field->type, cup_place(&call->frame, field))));
}

static const cup_field *first_result(const cup_function *function) {
    return &function->fields[cup_lowest_bit(function->returned)];
}

static int keep_arguments(cup_call *call, cup_handle *made) {
    bool everything = call->function->traits & CUP_KEEPS;
    if (!everything && !call->scope.uses) return 0;
    for (const cup_use *use = call->scope.uses; use; use = use->next)
        if (use->kind == CUP_CALLED_ONCE && cup_end_with_callback(use, made) < 0) return -1;
    made->objects[CUP_ARGUMENTS] =
        (PyObject *)cup_lend(&call->scope, everything ? CUP_LEND_EVERYTHING : CUP_LEND_USES);
    return made->objects[CUP_ARGUMENTS] ? 0 : -1;
}

int cup_invoke_creator(cup_call *call, cup_handle **made) {
    *made = NULL;
    if (cup_invoke(call) < 0) return -1;
    const cup_field *result = first_result(call->function);
    uint64_t bits = cup_spare(&call->frame, result)->bits;
    if (call->status != CUDA_SUCCESS || !bits) return 0;
    cup_handle *handle = cup_new_known(result->type, known_as(result->type, bits));
    if (!handle || !cup_hold(&call->scope, Py_NewRef((PyObject *)handle))) return -1;
    *made = handle;
    int8_t owner = call->function->owner;
    cup_handle *given =
        owner < 0 ? NULL : cup_handle_of(&call->frame, &call->function->fields[owner]);
    if (given && given->known) cup_set_owner(handle, given);
    if (result->type == &cup_type_CUgraph && cup_add_contents(handle) < 0) return -1;
    return keep_arguments(call, handle);
}

PyObject *cup_create(cup_call *call) {
    cup_handle *made;
    return cup_invoke_creator(call, &made) < 0 ? NULL : cup_finish(call);
}

PyObject *cup_create_in_context(cup_call *call) {
    cup_handle *made;
    if (cup_invoke_creator(call, &made) < 0) return NULL;
    if (made) made->numbers[CUP_CONTEXT] = cup_lasting_context(cup_current_context());
    return cup_finish(call);
}

PyObject *cup_get_in_context(cup_call *call) {
    PyObject *found = cup_run(call);
    if (found)
        ((cup_handle *)found)->numbers[CUP_CONTEXT] = cup_lasting_context(cup_current_context());
    return found;
}

/* The program has no say in when the janitor runs a finalizer. So one that destroys a handle waits
 * for other threads' calls, such as a wait for the very stream that it destroys. At exit it
 * gives up, since a daemon thread's call may never return. */
static bool must_wait(const cup_scope *scope) {
    bool is_in_use = scope->claim_count && scope->claims[0]->users > 1;
    return is_in_use && cup_hazards && cup_is_janitor() && !cup_is_exiting();
}

static int destroy(cup_call *call) {
    cup_handle *handle = cup_subject(call);
    bool foreign = call->scope.uses != NULL;
    for (size_t i = 0; i < call->scope.claim_count; i++)
        if (call->scope.claims[i]->source) foreign = true;
    if (handle && handle->type->kind == CUP_POINTER && handle->owner &&
        handle->owner->type == &cup_type_address)
        return cup_fail(PyExc_TypeError, "%s: this is pinned memory of the host",
                        call->function->name);
    if (foreign && !(handle && handle->known))
        return cup_fail(PyExc_TypeError, "%s: this belongs to another library's object",
                        call->function->name);
    /* A bare address may well be allocated again. */
    if (handle && handle->type->kind == CUP_POINTER && !handle->known) handle = NULL;
    if (handle && handle->known && handle->type == &cup_type_CUstream)
        cup_catch_up(cup_pointer(handle->bits), true);
    return cup_invoke_destroyer(call, handle);
}

static int destroy_after_waiting(cup_call *call) {
    cup_handle *claimed = call->scope.claims[0];
    if (!cup_hold(&call->scope, Py_NewRef((PyObject *)claimed))) return -1;
    cup_set_overdue(claimed);
    while (must_wait(&call->scope))
        cup_pause();
    int failed = destroy(call);
    cup_set_overdue(NULL);
    return failed;
}

PyObject *cup_destroy(cup_call *call) {
    int failed = must_wait(&call->scope) ? destroy_after_waiting(call) : destroy(call);
    if (failed) return NULL;
    cup_let_go_of_rest();
    return cup_finish(call);
}

/* A graph's own memory is allocated and freed at every launch, so it stays a bare address. */
PyObject *cup_allocate_on_stream(cup_call *call) {
    return cup_is_capturing(cup_stream_of(call)) ? cup_run(call) : cup_create(call);
}

PyObject *cup_free_on_stream(cup_call *call) {
    bool captured = !call->scope.uses && cup_is_capturing(cup_stream_of(call));
    return captured ? cup_run(call) : cup_destroy(call);
}
