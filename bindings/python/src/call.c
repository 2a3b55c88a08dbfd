/* One call of an entry point, from Python's arguments to its results. */

#include "binding.h"

/* Loops with `i` as the index of each bit that is set. */
#define EACH_BIT(bits)                                                                             \
    for (unsigned i = 0; (bits) >> i; i++)                                                         \
        if ((bits) >> i & 1)

static int blame(const cup_function *function, const cup_field *field) {
    return cup_blame("%s: %s", function->name, field->name);
}

/* Puts keywords in their places, and None in those of optional arguments that are absent. */
static int bind(const cup_function *function, PyObject *const *arguments, Py_ssize_t count,
                PyObject *keywords, PyObject **bound) {
    const cup_field *end = function->fields + function->count, *field;
    if (count > function->arity)
        return cup_fail(PyExc_TypeError, "%s() takes %s%d argument%s, not %zd", function->name,
                        function->required < function->arity ? "at most " : "", function->arity,
                        function->arity == 1 ? "" : "s", count);
    bool complete = !keywords && count >= function->required;
    for (int i = 0; i < function->arity; i++)
        bound[i] = i < count ? arguments[i] : complete ? Py_None : NULL;
    if (complete) return 0;
    for (Py_ssize_t i = 0; keywords && i < PyTuple_Size(keywords); i++) {
        PyObject *name = PyTuple_GetItem(keywords, i);
        for (field = function->fields; field < end; field++)
            if (field->given >= 0 && PyUnicode_CompareWithASCIIString(name, field->name) == 0)
                break;
        if (field == end || field->given < 0 || bound[field->given])
            return cup_fail(PyExc_TypeError, "%s() got %s argument %R", function->name,
                            field == end ? "an unexpected" : "two values for the", name);
        bound[field->given] = arguments[count + i];
    }
    for (field = function->fields; field < end; field++) {
        if (field->given < 0 || bound[field->given]) continue;
        if (field->given < function->required)
            return cup_fail(PyExc_TypeError, "%s() lacks the argument '%s'", function->name,
                            field->name);
        bound[field->given] = Py_None;
    }
    return 0;
}

/* Fills every cell: with a value, with the address of its spare cell, or for now with NULL. */
static inline int fill_cells(const cup_function *function, PyObject *const *arguments,
                             cup_cell *cells) {
    const cup_field *field = function->fields;
    for (cup_cell *cell = cells; cell < cells + function->count; cell++, field++) {
        cup_cell *value = cell;
        cup_type *type = field->type;
        if (field->shape != CUP_VALUE || field->given < 0) {
            cup_cell *spare = cell + CUP_MOST_PARAMETERS;
            bool points = field->shape == CUP_CELL || field->shape == CUP_DRIVER_ARRAY ||
                          field->shape == CUP_HOST_MEMORY;
            spare->bits = 0;
            cell->pointer = points ? spare : NULL;
            if (field->given < 0) continue;
            PyObject *given = arguments[field->given];
            if (field->shape == CUP_KERNEL) {
                if (Py_TYPE(given) == cup_type_CUkernel.python) type = &cup_type_CUkernel;
            } else if (points && !(given == Py_None && field->flags & CUP_OPTIONAL)) {
                value = spare;
            } else {
                cell->pointer = NULL;
                continue;
            }
        }
        if (cup_to_bits(type, arguments[field->given], &value->bits) < 0)
            return blame(function, field);
    }
    return 0;
}

static inline CUresult invoke(const cup_function *function, const cup_cell *cells) {
    if (!(function->traits & CUP_BLOCKS) && !cup_every_call_blocks) return function->invoke(cells);
    PyThreadState *thread = PyEval_SaveThread();
    CUresult status = function->invoke(cells);
    PyEval_RestoreThread(thread);
    return status;
}

/* After a failure only what holds no pointer is read, since the driver may have left anything. */
static bool survives_failure(const cup_field *field) {
    return field->shape == CUP_TEXT || ((field->shape == CUP_CELL || field->shape == CUP_ONE) &&
                                        field->type->kind != CUP_C_STRING && !field->type->links);
}

static PyObject *all_results(const cup_frame *frame, bool succeeded) {
    unsigned returned = frame->function->returned;
    Py_ssize_t count = 0;
    EACH_BIT(returned) count++;
    PyObject *tuple = PyTuple_New(count);
    count = 0;
    EACH_BIT(returned) {
        const cup_field *field = &frame->fields[i];
        if (!tuple) break;
        PyObject *value =
            succeeded || survives_failure(field) ? cup_result(frame, field) : Py_NewRef(Py_None);
        if (!value || PyTuple_SetItem(tuple, count++, value) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

static inline PyObject *finish(const cup_frame *frame, CUresult status) {
    const cup_function *function = frame->function;
    unsigned returned = function->returned, first = 0;
    if (function->traits & CUP_QUERY && (status == CUDA_SUCCESS || status == CUDA_ERROR_NOT_READY))
        return PyBool_FromLong(status == CUDA_SUCCESS);
    if (status != CUDA_SUCCESS) {
        const char *explanation = cuload_take_error(status);
        PyObject *outputs = all_results(frame, false);
        if (outputs) cup_raise(function->name, status, explanation, outputs);
        return NULL;
    }
    if (!returned) Py_RETURN_NONE;
    if (returned & (returned - 1)) return all_results(frame, true);
    while (returned >>= 1)
        first++;
    return cup_result(frame, &frame->fields[first]);
}

static int reserve_outputs(cup_frame *frame) {
    EACH_BIT(frame->function->outputs) {
        if (cup_reserve(frame, &frame->fields[i]) < 0)
            return blame(frame->function, &frame->fields[i]);
    }
    return 0;
}

/* A copy that goes into a graph runs long after the call, so the graph gets its buffers. */
static int invoke_with_buffers(const cup_frame *frame, CUresult *status) {
    PyThreadState *thread = PyEval_SaveThread();
    CUgraph graph = cup_graph_of(frame);
    *status = frame->function->invoke(frame->cells);
    PyEval_RestoreThread(thread);
    return graph && *status == CUDA_SUCCESS ? cup_keep_buffers(frame->scope, graph) : 0;
}

/* Gives -1 if the driver was not reached, or else 0 and its `status`. */
static int pass_and_invoke(cup_frame *frame, cup_cell *cells, CUresult *status) {
    const cup_function *function = frame->function;
    EACH_BIT(function->inputs) {
        if (cup_pass(frame, &frame->fields[i]) < 0) return blame(function, &frame->fields[i]);
    }
    if (function->traits & CUP_RELEASES && cup_release(frame) < 0)
        return blame(function, frame->fields);
    if (function->filled >= 0 && !cells[function->filled].pointer) {
        cup_cell *count = cup_spare(frame, &frame->fields[function->filled]);
        cells[function->filled].pointer = count;
        *status = invoke(function, cells);
        if (*status != CUDA_SUCCESS) return 0;
        if (count->bits == 0) return reserve_outputs(frame);
    }
    if (reserve_outputs(frame) < 0) return -1;
    if (frame->scope->lent) return invoke_with_buffers(frame, status);
    *status = invoke(function, cells);
    return 0;
}

static PyObject *call_in_scope(cup_frame *frame, cup_cell *cells, CUresult *status) {
    int failed = pass_and_invoke(frame, cells, status);
    failed |= cup_settle(frame->scope, !failed && *status == CUDA_SUCCESS);
    PyObject *result = failed ? NULL : finish(frame, *status);
    if (result && frame->function->origin >= 0 && cup_inherit_declarations(frame, result) < 0)
        Py_CLEAR(result);
    return result;
}

static void close_kept_scope(PyObject *capsule) {
    cup_scope *scope = PyCapsule_GetPointer(capsule, NULL);
    cup_close(scope);
    PyMem_Free(scope);
}

/* The driver goes on using the arguments, so their scope lasts as long as what the call made. */
static PyObject *call_and_keep(cup_frame *frame, cup_cell *cells) {
    cup_scope *scope = frame->scope = PyMem_Malloc(sizeof *scope);
    if (!scope) return PyErr_NoMemory();
    cup_open(scope);
    PyObject *capsule = PyCapsule_New(scope, NULL, close_kept_scope);
    if (!capsule) {
        PyMem_Free(scope);
        return NULL;
    }
    CUresult status = CUDA_ERROR_UNKNOWN;
    PyObject *result = call_in_scope(frame, cells, &status);
    const cup_field *keeper = &frame->fields[frame->function->keeper];
    uint64_t key = keeper->shape == CUP_CELL ? cup_spare(frame, keeper)->bits
                                             : cells[frame->function->keeper].bits;
    if (result && key && cup_keep(key, capsule) < 0) Py_CLEAR(result);
    Py_DECREF(capsule);
    return result;
}

static PyObject *call_with_memory(cup_frame *frame, cup_cell *cells) {
    if (frame->function->keeper >= 0) return call_and_keep(frame, cells);
    cup_scope scope;
    CUresult status = CUDA_ERROR_UNKNOWN;
    cup_open(frame->scope = &scope);
    PyObject *result = call_in_scope(frame, cells, &status);
    cup_close(&scope);
    frame->scope = NULL;
    return result;
}

PyObject *cup_call(PyObject *const *arguments, Py_ssize_t count, PyObject *keywords,
                   const cup_function *function) {
    PyObject *bound[CUP_MOST_PARAMETERS];
    cup_cell cells[2 * CUP_MOST_PARAMETERS];
    if (keywords || count != function->arity) {
        if (bind(function, arguments, count, keywords, bound) < 0) return NULL;
        arguments = bound;
    }
    if (fill_cells(function, arguments, cells) < 0) return NULL;
    cup_frame frame = {
        function->fields, (unsigned char *)cells, arguments, 0, NULL, function, cells};
    if (function->inputs || function->outputs || function->traits & CUP_RELEASES ||
        function->origin >= 0)
        return call_with_memory(&frame, cells);
    return finish(&frame, invoke(function, cells));
}
