/* The parts of a call that are not worth having in line: see entry.h. */

#include "entry.h"

int cup_blame_field(const cup_function *function, const cup_field *field) {
    return cup_blame("%s: %s", function->name, field->name);
}

/* Arguments */

static const cup_field *field_named(const cup_function *function, PyObject *name) {
    for (const cup_field *field = function->fields; field->name; field++)
        if (field->given >= 0 && PyUnicode_CompareWithASCIIString(name, field->name) == 0)
            return field;
    return NULL;
}

/* For a call that lacks an argument. If that is a stream which follows a byte count, and what
 * stands in the count's place cannot be one, then it is the count that was left out. */
static CUP_APART int bind_without(const cup_function *function, const cup_field *lacked,
                                  Py_ssize_t count, PyObject **bound) {
    const cup_field *bytes = function->measured < 0 ? NULL : &function->fields[function->measured];
    if (!bytes || lacked->given < bytes->given || count <= bytes->given)
        return cup_fail(PyExc_TypeError, "%s() lacks the argument '%s'", function->name,
                        lacked->name);
    PyObject *given = bound[bytes->given];
    bool is_last_stream = lacked - function->fields == function->stream &&
                          lacked->given == bytes->given + 1 && lacked->given == function->arity - 1;
    if (!is_last_stream || given == Py_None || cup_is_index(given))
        return cup_fail(PyExc_TypeError,
                        "%s() lacks the argument '%s'; to leave out %s, name what follows it, as "
                        "in %s=...",
                        function->name, lacked->name, bytes->name, lacked->name);
    bound[lacked->given] = given;
    bound[bytes->given] = Py_None;
    return 0;
}

/* Puts keywords in their places, and defaults in those of optional arguments that are absent. */
int cup_bind(const cup_function *function, PyObject *const *arguments, Py_ssize_t count,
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
    if (function->measured >= 0 && !bound[function->fields[function->measured].given])
        bound[function->fields[function->measured].given] = Py_None;
    for (const cup_field *field = function->fields; count < function->required && field->name;
         field++)
        if (field->given >= 0 && field->given < function->required && !bound[field->given])
            return bind_without(function, field, count, bound);
    CUP_EACH_BIT(i, function->omissible) {
        const cup_field *field = &function->fields[i];
        if (!bound[field->given]) bound[field->given] = default_of(field);
    }
    return 0;
}

/* A scalar that the library both reads and writes. */
int cup_pass_pointee(cup_call *call, const cup_field *field, cup_cell *cell) {
    PyObject *object = call->frame.given[field->given];
    if (object != Py_None || !(field->flags & CUP_OPTIONAL))
        return cup_store(call, field->type, object, cell->pointer);
    cell->pointer = NULL;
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

static bool is_turn(const cup_scope *scope) {
    for (size_t i = 0; i < scope->unlocked_count; i++)
        if (scope->unlocked[i]->taken) return false;
    return true;
}

static void set_taken(const cup_scope *scope, bool taken) {
    for (size_t i = 0; i < scope->unlocked_count; i++)
        scope->unlocked[i]->taken = taken;
}

/* A callback does not wait: the thread that has them may be waiting for it. */
void cup_await_turn(const cup_scope *scope) {
    while (!is_turn(scope) && !cup_inside_callback)
        cup_pause();
}

/* All are taken at once, so two threads cannot each wait for what the other has. */
bool cup_take_turn(const cup_scope *scope) {
    if (cup_inside_callback) return false;
    cup_await_turn(scope);
    set_taken(scope, true);
    return true;
}

void cup_end_turn(const cup_scope *scope) {
    set_taken(scope, false);
}

int cup_invoke_in_turn(const cup_call *call) {
    int status;
    bool in_turn = cup_take_turn(&call->scope);
    CUP_WITHOUT_GIL(status = call->function->invoke(call->cells));
    if (in_turn) cup_end_turn(&call->scope);
    return status;
}

int cup_reserve_outputs(cup_call *call) {
    return reserve_outputs(call, call->function);
}

void cup_expect_waits_for_host(void) {
    static bool expected;
    if (!expected) cup_hazards++;
    expected = true;
}

int cup_count_then_fill(cup_call *call, const cup_function *function) {
    cup_cell *count = cup_spare(&call->frame, &function->fields[function->filled]);
    call->cells[function->filled].pointer = count;
    if (invoke_once(call, function) < 0) return -1;
    if (call->status != 0) return 0;
    if (cup_reserve_outputs(call) < 0) return -1;
    return count->bits ? invoke_once(call, function) : 0;
}

/* Results */

PyObject *cup_finish_failure(cup_call *call) {
    const cup_function *function = call->function;
    if (function->traits & CUP_QUERY && call->status == function->library->not_ready)
        Py_RETURN_FALSE;
    PyObject *outputs = function->returned ? all_results(call, function) : NULL;
    if (outputs || !function->returned) cup_raise_failure(call, outputs);
    Py_XDECREF(outputs);
    return NULL;
}

void cup_find_owner(cup_call *call) {
    const cup_function *function = call->function;
    cup_handle *given = cup_handle_of(&call->frame, &function->fields[function->owner]);
    call->owner = given && function->traits & CUP_SIBLINGS ? given->owner : given;
}

int cup_invoke(cup_call *call) {
    return invoke(call, call->function);
}

/* The handle is refused from before the call, so that no other thread can start to use it. */
int cup_invoke_destroyer(cup_call *call, cup_handle *handle) {
    if (!handle) return cup_invoke(call);
    if (!cup_hold(&call->scope, Py_NewRef((PyObject *)handle))) return -1;
    cup_drop_claims(&call->scope);
    if (handle->users)
        return cup_fail(PyExc_RuntimeError, "%s: a call on another thread is using this",
                        call->function->name);
    handle->ended = true;
    int failed = cup_invoke(call);
    if (failed || call->status != 0)
        handle->ended = false;
    else
        cup_end(handle);
    return failed;
}

PyObject *cup_finish(cup_call *call) {
    return finish(call, call->function);
}

PyObject *cup_run(cup_call *call) {
    return cup_invoke(call) < 0 ? NULL : cup_finish(call);
}

PyObject *cup_enter(PyObject *const *arguments, Py_ssize_t count, PyObject *keywords,
                    const cup_function *function) {
    return cup_enter_own_copy(arguments, count, keywords, function);
}
