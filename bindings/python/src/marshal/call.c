/* One call of an entry point, from Python's arguments to its results. */

#include "call.h"

/* Loops with `i` as the index of each bit that is set. */
#define EACH_BIT(bits)                                                                             \
    for (unsigned i = 0; (bits) >> i; i++)                                                         \
        if ((bits) >> i & 1)

static int blame(const cup_function *function, const cup_field *field) {
    return cup_blame("%s: %s", function->name, field->name);
}

/* Arguments */

static const cup_field *field_named(const cup_function *function, PyObject *name) {
    for (const cup_field *field = function->fields; field->name; field++)
        if (field->given >= 0 && PyUnicode_CompareWithASCIIString(name, field->name) == 0)
            return field;
    return NULL;
}

/* Puts keywords in their places, and defaults in those of optional arguments that are absent. */
static int bind(const cup_function *function, PyObject *const *arguments, Py_ssize_t count,
                PyObject *keywords, PyObject **bound) {
    if (count > function->arity)
        return cup_fail(PyExc_TypeError, "%s() takes %s%d argument%s, not %zd", function->name,
                        function->required < function->arity ? "at most " : "", function->arity,
                        function->arity == 1 ? "" : "s", count);
    for (int i = 0; i < function->arity; i++)
        bound[i] = i < count ? arguments[i] : NULL;
    for (Py_ssize_t i = 0; keywords && i < PyTuple_Size(keywords); i++) {
        PyObject *name = PyTuple_GetItem(keywords, i);
        const cup_field *field = field_named(function, name);
        if (!field || bound[field->given])
            return cup_fail(PyExc_TypeError, "%s() got %s argument %R", function->name,
                            field ? "two values for the" : "an unexpected", name);
        bound[field->given] = arguments[count + i];
    }
    for (const cup_field *field = function->fields; field->name; field++) {
        if (field->given < 0 || bound[field->given]) continue;
        if (field->given < function->required)
            return cup_fail(PyExc_TypeError, "%s() lacks the argument '%s'", function->name,
                            field->name);
        bound[field->given] = field->flags & CUP_UNWANTED ? Py_True : Py_None;
    }
    return 0;
}

static inline int pass_value(cup_call *call, const cup_field *field, PyObject *object,
                             cup_cell *cell) {
    cup_type *type = field->type;
    if (type->kind < CUP_ADDRESS) return cup_to_bits(type, object, &cell->bits);
    if (field->also && Py_TYPE(object) == field->also->python) type = field->also;
    return cup_pass_reference(call, type, object, &cell->bits);
}

/* Fills every cell: with a value, with the address of its spare cell, or for now with NULL.
 * Addresses come last, since how an array is read depends on the stream beside it. */
static inline int fill_cells(cup_call *call) {
    const cup_function *function = call->function;
    unsigned addresses = 0;
    for (unsigned i = 0; i < function->count; i++) {
        const cup_field *field = &function->fields[i];
        cup_cell *cell = &call->cells[i];
        if (field->shape != CUP_VALUE || field->given < 0) {
            cup_cell *spare = cell + CUP_MOST_PARAMETERS;
            bool points = field->shape == CUP_CELL || field->shape == CUP_LENT_ARRAY;
            spare->bits = 0;
            cell->pointer = points ? spare : NULL;
            if (!points || field->given < 0) continue;
            if (call->frame.given[field->given] == Py_None && field->flags & CUP_OPTIONAL) {
                cell->pointer = NULL;
                continue;
            }
            cell = spare;
        } else if (field->type->kind == CUP_POINTER || field->type->kind == CUP_ADDRESS) {
            addresses |= 1U << i;
            continue;
        }
        if (pass_value(call, field, call->frame.given[field->given], cell) < 0)
            return blame(function, field);
    }
    EACH_BIT(addresses) {
        const cup_field *field = &function->fields[i];
        if (pass_value(call, field, call->frame.given[field->given], &call->cells[i]) < 0)
            return blame(function, field);
    }
    return 0;
}

static inline int pass_arguments(cup_call *call) {
    const cup_function *function = call->function;
    if (fill_cells(call) < 0) return -1;
    EACH_BIT(function->inputs) {
        if (cup_pass(&call->frame, &function->fields[i]) < 0)
            return blame(function, &function->fields[i]);
    }
    if (function->extents && call->scope.uses &&
        cup_check_extents(function->extents, call->frame.bytes, call->scope.uses, NULL) < 0)
        return cup_blame("%s", function->name);
    return 0;
}

cup_handle *cup_handle_of(const cup_frame *frame, const cup_field *field) {
    uint64_t bits = cup_read_bits(field->type, cup_place(frame, field));
    const cup_scope *scope = frame->call ? &frame->call->scope : NULL;
    cup_handle *known = cup_known(field->type, bits);
    for (size_t i = 0; scope && !known && i < scope->claim_count; i++) {
        cup_handle *claim = scope->claims[i];
        if (claim->bits == bits && (claim->type == field->type || claim->type == field->also))
            return claim;
    }
    return known;
}

/* The library */

static cup_handle *unlocked_owner(cup_handle *handle) {
    while (handle->owner)
        handle = handle->owner;
    return handle->type->traits & CUP_UNLOCKED ? handle : NULL;
}

static bool is_turn(const cup_scope *scope) {
    for (size_t i = 0; i < scope->claim_count; i++) {
        const cup_handle *owner = unlocked_owner(scope->claims[i]);
        if (owner && owner->taken) return false;
    }
    return true;
}

static void set_taken(const cup_scope *scope, bool taken) {
    for (size_t i = 0; i < scope->claim_count; i++) {
        cup_handle *owner = unlocked_owner(scope->claims[i]);
        if (owner) owner->taken = taken;
    }
}

/* All are taken at once, so two threads cannot each wait for what the other has. A callback does
 * not wait: the thread that has them may be waiting for it. */
static int invoke_in_turn(const cup_call *call) {
    int status;
    while (!is_turn(&call->scope))
        cup_pause();
    set_taken(&call->scope, true);
    CUP_WITHOUT_GIL(status = call->function->invoke(call->cells));
    set_taken(&call->scope, false);
    return status;
}

static inline int invoke_once(cup_call *call) {
    const cup_function *function = call->function;
    if (function->traits & CUP_NEVER_BLOCKS && cup_may_keep_gil() &&
        !(function->is_slow && function->is_slow(call->cells)))
        call->status = function->invoke(call->cells);
    else if (call->scope.needs_turn && !cup_inside_callback)
        call->status = invoke_in_turn(call);
    else
        CUP_WITHOUT_GIL(call->status = function->invoke(call->cells));
    if (call->status == 0) return 0;
    call->reason = cup_take_reason(function->library, call->status);
    return !call->reason && PyErr_Occurred() ? -1 : 0;
}

static int reserve_outputs(cup_call *call) {
    const cup_function *function = call->function;
    EACH_BIT(function->outputs) {
        if (cup_reserve(&call->frame, &function->fields[i]) < 0)
            return blame(function, &function->fields[i]);
    }
    return 0;
}

static void expect_waits_for_host(void) {
    static bool expected;
    if (!expected) cup_hazards++;
    expected = true;
}

static inline int invoke(cup_call *call) {
    const cup_function *function = call->function;
    if (function->traits & CUP_WAITS_FOR_HOST) expect_waits_for_host();
    if (function->filled >= 0 && !call->cells[function->filled].pointer) {
        cup_cell *count = cup_spare(&call->frame, &function->fields[function->filled]);
        call->cells[function->filled].pointer = count;
        if (invoke_once(call) < 0) return -1;
        if (call->status != 0) return 0;
        if (count->bits == 0) return reserve_outputs(call);
    }
    if (function->outputs && reserve_outputs(call) < 0) return -1;
    return invoke_once(call);
}

/* Results */

/* After a failure only what holds no pointer is read, since the library may have left anything. */
static bool survives_failure(const cup_field *field) {
    if (field->shape != CUP_CELL && field->shape != CUP_ONE) return field->shape == CUP_TEXT;
    return field->type->kind != CUP_C_STRING && !(field->type->traits & CUP_LINKS);
}

static PyObject *all_results(const cup_call *call) {
    unsigned returned = call->function->returned;
    Py_ssize_t count = 0;
    EACH_BIT(returned) count++;
    PyObject *tuple = PyTuple_New(count);
    count = 0;
    EACH_BIT(returned) {
        const cup_field *field = &call->function->fields[i];
        if (!tuple) break;
        bool readable = call->status == 0 || survives_failure(field);
        PyObject *value = readable ? cup_result(&call->frame, field) : Py_NewRef(Py_None);
        if (!value || PyTuple_SetItem(tuple, count++, value) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *fail(cup_call *call) {
    const cup_function *function = call->function;
    if (function->traits & CUP_QUERY && call->status == function->library->not_ready)
        Py_RETURN_FALSE;
    PyObject *outputs = function->returned ? all_results(call) : NULL;
    if (outputs || !function->returned) cup_raise_failure(call, outputs);
    Py_XDECREF(outputs);
    return NULL;
}

static void find_owner(cup_call *call) {
    const cup_function *function = call->function;
    cup_handle *given = cup_handle_of(&call->frame, &function->fields[function->owner]);
    call->owner = given && function->traits & CUP_SIBLINGS ? given->owner : given;
}

static inline PyObject *finish(cup_call *call) {
    const cup_function *function = call->function;
    unsigned returned = function->returned, first = 0;
    if (function->owner >= 0 && call->status == 0 && !call->owner) find_owner(call);
    if (call->scope.notes && cup_settle(&call->scope, call->status == 0) < 0) return NULL;
    if (call->status != 0) return fail(call);
    if (!returned) return Py_NewRef(function->traits & CUP_QUERY ? Py_True : Py_None);
    if (returned & (returned - 1)) return all_results(call);
    while (returned >>= 1)
        first++;
    const cup_field *field = &function->fields[first];
    if (field->shape != CUP_CELL || !call->cells[first].pointer || call->earlier)
        return cup_result(&call->frame, field);
    return cup_from_bits(call, field->type, cup_read_bits(field->type, call->cells[first].pointer));
}

int cup_invoke(cup_call *call) {
    return invoke(call);
}

PyObject *cup_finish(cup_call *call) {
    return finish(call);
}

PyObject *cup_run(cup_call *call) {
    return invoke(call) < 0 ? NULL : finish(call);
}

static inline PyObject *enter(PyObject *const *arguments, Py_ssize_t count, PyObject *keywords,
                              cup_function *function) {
    PyObject *bound[CUP_MOST_PARAMETERS];
    if (keywords || count != function->arity) {
        if (bind(function, arguments, count, keywords, bound) < 0) return NULL;
        arguments = bound;
    }
    cup_call call;
    call.frame =
        (cup_frame){function->fields, (unsigned char *)call.cells, arguments, NULL, 0, &call};
    call.function = function;
    call.reason = NULL;
    call.owner = NULL;
    call.earlier = NULL;
    call.consumer = (cup_consumer){0};
    cup_open(&call.scope);
    if (function->traits & CUP_KEEPS)
        call.scope.next = call.scope.end; /* so none is on the stack */
    PyObject *result = pass_arguments(&call) < 0 ? NULL : function->run(&call);
    if (call.scope.notes || call.scope.uses || call.scope.blocks)
        cup_close(&call.scope);
    else
        cup_drop_claims(&call.scope);
    Py_XDECREF(call.reason);
    return result;
}

PyObject *cup_enter(PyObject *const *arguments, Py_ssize_t count, PyObject *keywords,
                    cup_function *function) {
    PyObject *result;
    CUP_LOCKED(result = enter(arguments, count, keywords, function));
    return result;
}
