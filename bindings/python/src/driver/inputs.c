/* To launch a graph is to pass its arrays again: they may have been filled anew, or moved. The
 * contents' `inputs` are a pair of lists, which say what there is to look at. */

#include "driver.h"

enum {
    WRITTEN, /* enough arrays to tell which streams may be writing any of them */
    MOVABLE, /* each tensor, with the address that the graph has for it */
};

/* Consumes `value`. It replaces any other of its kind and place. */
static int put(PyObject *found, const void *kind, uint64_t place, PyObject *value) {
    PyObject *key =
        Py_BuildValue("KK", (unsigned long long)(uintptr_t)kind, (unsigned long long)place);
    int failed = key && value ? PyDict_SetItem(found, key, value) : -1;
    Py_XDECREF(key);
    Py_XDECREF(value);
    return failed;
}

static int add_written(PyObject *found, const cup_use *use) {
    const cup_array *array = &use->memory;
    if (use->kind != CUP_DEVICE_BYTES || array->on_host || array->readonly) return 0;
    bool is_part = Py_TYPE(use->object) == cup_type_CUdeviceptr.python;
    PyObject *whole = is_part ? ((cup_handle *)use->object)->source : use->object;
    const void *kind = array->follows_current ? (void *)Py_TYPE(whole) : (void *)whole;
    return put(found, kind, (uint64_t)array->device, Py_NewRef(use->object));
}

static int add_movable(PyObject *found, const cup_array *array) {
    if (!array->tensor || !array->size) return 0;
    return put(found, array->tensor, array->origin,
               Py_BuildValue("OK", array->tensor, (unsigned long long)array->origin));
}

static int add_from_loan(cup_loan *loan, void *argument) {
    PyObject **found = (PyObject **)argument;
    for (const cup_use *use = loan->uses; use < loan->uses + loan->use_count; use++)
        if (add_written(found[WRITTEN], use) < 0 || add_movable(found[MOVABLE], &use->memory) < 0)
            return -1;
    return 0;
}

static int add_from_node(uint64_t node, cup_loan *loan, void *found) {
    (void)node;
    return cup_each_within(loan, add_from_loan, found);
}

/* The scope holds them. */
static PyObject *inputs_of(cup_call *call, cup_contents *contents) {
    if (!contents->inputs) {
        PyObject *found[] = {PyDict_New(), PyDict_New()}, *inputs = NULL;
        if (found[WRITTEN] && found[MOVABLE] &&
            cup_each_loan(contents, add_from_node, (void *)found) == 0)
            inputs =
                Py_BuildValue("NN", PyDict_Values(found[WRITTEN]), PyDict_Values(found[MOVABLE]));
        Py_XDECREF(found[WRITTEN]);
        Py_XDECREF(found[MOVABLE]);
        if (!cup_hold(&call->scope, inputs)) return NULL;
        cup_set_slot(&contents->inputs, inputs);
        return inputs;
    }
    return cup_hold(&call->scope, Py_NewRef(contents->inputs)) ? contents->inputs : NULL;
}

int cup_has_written_inputs(cup_call *call, cup_contents *contents) {
    PyObject *inputs = inputs_of(call, contents);
    return inputs ? Py_SIZE(PyTuple_GetItem(inputs, WRITTEN)) > 0 : -1;
}

static int pass_again(cup_call *call, PyObject *written, PyObject *movable) {
    for (Py_ssize_t i = 0; i < Py_SIZE(movable); i++) {
        PyObject *pair = PyList_GetItem(movable, i);
        uint64_t origin = PyLong_AsUnsignedLongLong(PyTuple_GetItem(pair, 1));
        if (cup_check_unmoved(PyTuple_GetItem(pair, 0), origin) < 0) return -1;
    }
    for (Py_ssize_t i = 0; i < Py_SIZE(written); i++) {
        uint64_t address;
        if (cup_pass_memory(call, PyList_GetItem(written, i), false, &address) < 0) return -1;
    }
    return 0;
}

int cup_wait_for_inputs(cup_call *call, cup_contents *contents, CUstream stream) {
    PyObject *inputs = inputs_of(call, contents);
    if (!inputs) return -1;
    if (pass_again(call, PyTuple_GetItem(inputs, WRITTEN), PyTuple_GetItem(inputs, MOVABLE)) < 0)
        return cup_blame("%s: an array of the graph", call->function->name);
    return cup_wait_for_arrays(call, stream);
}
