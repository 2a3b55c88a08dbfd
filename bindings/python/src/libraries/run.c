/* Calls that take more than one step. A function's `sized_by` gives the size of its output, and its
 * `log` says why it failed. The thread keeps its turn with the handle over all steps, so that no
 * other can change the size or the log in between. */

#include "libraries.h"

#include <locale.h>

enum { CALLBACK_LOAN = 0 }; /* in the `objects` of a handle */

static int ask(const cup_function *function, const cup_cell *cells) {
    int status;
    if (function->traits & CUP_NEVER_BLOCKS && cup_may_keep_gil()) return function->invoke(cells);
    CUP_WITHOUT_GIL(status = function->invoke(cells));
    return status;
}

/* Python reads and writes text in the encoding of its thread's locale. */
static int ask_and_restore_thread_locale(const cup_call *call) {
#ifdef _WIN32
    return ask(call->function, call->cells);
#else
    locale_t own = uselocale((locale_t)0);
    int status = ask(call->function, call->cells);
    uselocale(own);
    return status;
#endif
}

/* The process has a locale too. A call that begins during another would see the library's locale,
 * so the first saves it and the last restores it. */
static int ask_and_restore_locale(const cup_call *call) {
    static int under_way;
    static char *saved;
    if (under_way++ == 0) saved = strdup(setlocale(LC_ALL, NULL));
    int status = ask_and_restore_thread_locale(call);
    if (--under_way > 0 || !saved) return status;
    if (strcmp(saved, setlocale(LC_ALL, NULL)) != 0) setlocale(LC_ALL, saved);
    free(saved);
    return status;
}

/* The output of a function that has a `sized_by`, as bytes. NULL without an exception if `*status`
 * is a failure. Some releases count a NUL that they do not write, and others write one uncounted.
 */
static PyObject *fetch(const cup_function *function, cup_cell *cells, int *status) {
    unsigned index = cup_lowest_bit(function->returned);
    uint64_t count = 0, nothing = 0;
    cells[index].pointer = &count;
    *status = ask(function->sized_by, cells);
    if (*status) return NULL;
    size_t size = count * function->fields[index].type->size;
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size);
    if (!bytes) return NULL;
    cells[index].pointer = size ? memset(PyBytes_AsString(bytes), 0, size) : &nothing;
    *status = ask(function, cells);
    if (*status) Py_CLEAR(bytes);
    return bytes;
}

/* Consumes `bytes`. */
static PyObject *convert(const cup_function *function, PyObject *bytes) {
    const cup_field *field = &function->fields[cup_lowest_bit(function->returned)];
    if (field->shape == CUP_ARRAY && field->type->kind == CUP_BYTE) return bytes;
    const char *start = PyBytes_AsString(bytes);
    size_t size = (size_t)PyBytes_Size(bytes);
    PyObject *value = field->shape == CUP_TEXT
                          ? cup_load_text(start, size)
                          : cup_load_all(NULL, field->type, start, size / field->type->size);
    Py_DECREF(bytes);
    return value;
}

/* A handle that a failed call has made all the same serves only for its log. */
static PyObject *fetch_log(cup_call *call) {
    const cup_function *function = call->function;
    bool made = function->fields->shape == CUP_CELL;
    cup_cell *handle = made ? cup_spare(&call->frame, function->fields) : call->cells;
    if (!handle->bits) return NULL;
    cup_cell cells[] = {*handle, {0}};
    int status;
    PyObject *bytes = fetch(function->log, cells, &status);
    if (made) {
        ask(function->undo, call->cells);
        handle->bits = 0;
    }
    return bytes ? convert(function->log, bytes) : NULL;
}

/* Some functions have an output for it instead, which is not among their results. */
static PyObject *find_log(cup_call *call) {
    const cup_function *function = call->function;
    if (function->log) return fetch_log(call);
    CUP_EACH_BIT(i, function->pointing & ~function->returned) {
        const char *text = cup_spare(&call->frame, &function->fields[i])->pointer;
        if (function->fields[i].type->kind == CUP_C_STRING && text)
            return cup_load_text(text, strlen(text));
    }
    return NULL;
}

/* Takes the steps in the library. Gives the output of a function with a `sized_by`, or the log of a
 * failure, or else NULL; which may come with an exception. */
static PyObject *take_steps(cup_call *call) {
    const cup_function *function = call->function;
    PyObject *output = NULL;
    if (function->sized_by)
        output = fetch(function, call->cells, &call->status);
    else if (!function->outputs || cup_reserve_outputs(call) == 0)
        call->status = function->traits & CUP_SETS_LOCALE ? ask_and_restore_locale(call)
                                                          : ask(function, call->cells);
    if (output || PyErr_Occurred() || call->status == 0) return output;
    call->reason = cup_take_reason(function->library, call->status);
    return call->reason || PyErr_Occurred() ? NULL : find_log(call);
}

static PyObject *run_steps(cup_call *call, cup_handle *subject) {
    bool in_turn = call->scope.unlocked_count && cup_take_turn(&call->scope);
    const cup_loan *callback = subject ? (cup_loan *)subject->objects[CALLBACK_LOAN] : NULL;
    for (size_t i = 0; callback && i < callback->use_count; i++)
        if (callback->uses[i].kind == CUP_CALLED_OFTEN) cup_rearm_callback(&callback->uses[i]);
    call->status = 0;
    PyObject *found = take_steps(call), *replaced = NULL, *result = NULL;
    bool succeeded = call->status == 0 && !PyErr_Occurred();
    if (succeeded && subject && call->scope.uses) {
        replaced = subject->objects[CALLBACK_LOAN];
        subject->objects[CALLBACK_LOAN] = (PyObject *)cup_lend(&call->scope, CUP_LEND_USES);
    }
    /* A string that the library lends lasts only until the next call. */
    if (succeeded && !PyErr_Occurred())
        result = found ? convert(call->function, found) : cup_finish(call);
    if (in_turn) cup_end_turn(&call->scope);
    Py_XDECREF(replaced);
    if (succeeded || PyErr_Occurred()) return result;
    if (found && PyUnicode_GetLength(found)) call->reason = Py_NewRef(found);
    cup_finish(call);
    if (found) cup_attach_log(found);
    Py_XDECREF(found);
    return NULL;
}

PyObject *cup_run_by_rules(cup_call *call) {
    const cup_function *function = call->function;
    if (call->scope.unlocked_count && cup_inside_callback)
        return PyErr_Format(PyExc_RuntimeError, "%s: cannot be called from a callback",
                            function->name);
    cup_handle *subject = call->scope.claim_count ? call->scope.claims[0] : NULL;
    if (function->traits & CUP_DESTROYS)
        return cup_invoke_destroyer(call, subject) < 0 ? NULL : cup_finish(call);
    if (!(function->traits & (CUP_FILLS_ANY | CUP_OPENS | CUP_CLOSES | CUP_NEEDS_OPEN)))
        return run_steps(call, subject);
    unsigned ends = ((cup_guest *)function->library)->session.ends;
    int failed =
        function->traits & CUP_FILLS_ANY ? cup_invoke_until_filled(call) : cup_invoke(call);
    if (failed || (call->status == 0 && cup_note_in_session(call, ends) < 0)) return NULL;
    return cup_finish(call);
}
