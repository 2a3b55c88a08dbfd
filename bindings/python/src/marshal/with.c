/* `with` on a handle. Only the call that made a handle knows what destroys it, and a handle that
 * was merely looked up is not the program's to destroy. */

#include "entry.h"

void cup_note_undo(const cup_function *function, PyObject *const *arguments, PyObject *result) {
    cup_handle *made = (cup_handle *)result;
    for (Py_ssize_t i = 0; Py_TYPE(result) == &PyTuple_Type; i++) {
        made = (cup_handle *)PyTuple_GetItem(result, i);
        if (PyObject_TypeCheck((PyObject *)made, cup_handle_class)) break;
    }
    made->undo = function->undo;
    if (function->undo_with >= 0) cup_set_slot(&made->undo_with, arguments[function->undo_with]);
}

static int check_entry(const cup_handle *handle) {
    if (!cup_is_alive(handle)) return cup_refuse_ended(handle);
    if (handle->undo) return 0;
    return cup_fail(PyExc_TypeError,
                    "`with` would destroy this %s, so it takes only the result of "
                    "a call that creates one",
                    cup_short_name(handle->type));
}

PyObject *cup_enter_block(PyObject *self, PyObject *unused) {
    (void)unused;
    int failed;
    CUP_LOCKED(failed = check_entry((cup_handle *)self));
    return failed ? NULL : Py_NewRef(self);
}

/* The block may have destroyed the handle itself. */
static PyObject *undo(cup_handle *handle) {
    if (!handle->undo || !cup_is_alive(handle)) Py_RETURN_NONE;
    const cup_function *function = handle->undo;
    PyObject *other = Py_NewRef(handle->undo_with ? handle->undo_with : Py_None);
    bool takes_handle = function->fields->type->kind >= CUP_ADDRESS;
    PyObject *arguments[] = {takes_handle ? (PyObject *)handle : other, other};
    PyObject *result = cup_enter(arguments, function->arity, NULL, function);
    Py_DECREF(other);
    return result;
}

PyObject *cup_exit_block(PyObject *self, PyObject *exception) {
    (void)exception;
    PyObject *result;
    CUP_LOCKED(result = undo((cup_handle *)self));
    return result;
}
