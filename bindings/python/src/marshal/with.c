/* `with` on a handle. Each call that creates something may be undone once, and the object that it
 * returns has that right. No look-up gives that object: one of the two is a twin. */

#include "entry.h"

/* A reference is dropped by a call that takes no handle, but a number such as a device's. */
static bool is_reference(const cup_function *undo) {
    return undo->fields->type->kind < CUP_ADDRESS;
}

/* A list of the twins that stand for one reference each, the latest last; or NULL. */
static PyObject *references;
/* In the `numbers` of those: that number, and how many more references the twin stands for. */
enum { NUMBER, MORE };

static cup_handle *new_twin(cup_handle *handle) {
    cup_handle *twin = cup_new_handle(handle->type, handle->bits, handle);
    if (twin) twin->is_twin = true;
    return twin;
}

cup_handle *cup_twin_of(cup_handle *made) {
    cup_handle *twin =
        made->twin ? (cup_handle *)Py_NewRef((PyObject *)made->twin) : new_twin(made);
    if (made->known && !made->twin) made->twin = (cup_handle *)Py_XNewRef((PyObject *)twin);
    Py_DECREF((PyObject *)made);
    return twin;
}

/* Folds the twins that the program has dropped into the latest of them, or one that retains at
 * every turn and never releases would grow the list for ever. */
static int fold_dropped(uint64_t number) {
    cup_handle *latest = NULL;
    for (Py_ssize_t i = references ? Py_SIZE(references) : 0; i--;) {
        cup_handle *each = (cup_handle *)PyList_GetItem(references, i);
        if (each->numbers[NUMBER] != number || Py_REFCNT((PyObject *)each) > 1) continue;
        if (!latest) {
            latest = each;
            continue;
        }
        latest->numbers[MORE] += 1 + each->numbers[MORE];
        if (PySequence_DelItem(references, i) < 0) return -1;
    }
    return 0;
}

/* For a result that look-ups may have given before the call, which it consumes. */
static cup_handle *own_twin(const cup_call *call, cup_handle *shared) {
    cup_handle *twin = new_twin(shared);
    Py_DECREF((PyObject *)shared);
    if (!twin || !is_reference(call->function->undo)) return twin;
    for (const cup_field *field = call->function->fields; field->name; field++)
        if (field->given == call->function->undo_with)
            twin->numbers[NUMBER] = cup_read_bits(field->type, cup_place(&call->frame, field));
    twin->numbers[MORE] = 0;
    if (fold_dropped(twin->numbers[NUMBER]) < 0 || cup_append(&references, (PyObject *)twin) < 0)
        Py_CLEAR(twin);
    return twin;
}

PyObject *cup_note_undo(const cup_call *call, PyObject *result) {
    const cup_function *function = call->function;
    if (function->traits & CUP_SHARES) result = (PyObject *)own_twin(call, (cup_handle *)result);
    if (!result) return NULL;
    cup_handle *made = (cup_handle *)result;
    for (Py_ssize_t i = 0; Py_TYPE(result) == &PyTuple_Type; i++) {
        made = (cup_handle *)PyTuple_GetItem(result, i);
        if (PyObject_TypeCheck((PyObject *)made, cup_handle_class)) break;
    }
    made->undo = function->undo;
    if (function->undo_with >= 0)
        cup_set_slot(&made->undo_with, call->frame.given[function->undo_with]);
    return result;
}

/* Uses up `own`, or without that the latest reference that has the number. */
static void use_up_reference(const cup_handle *own, uint64_t number) {
    for (Py_ssize_t i = references ? Py_SIZE(references) : 0; i--;) {
        cup_handle *each = (cup_handle *)PyList_GetItem(references, i);
        if (own ? each != own : each->numbers[NUMBER] != number) continue;
        if (each->numbers[MORE]) {
            each->numbers[MORE]--;
            return;
        }
        each->undo = NULL;
        if (PySequence_DelItem(references, i) < 0) PyErr_WriteUnraisable(NULL);
        return;
    }
}

/* Most handles end here anyway, but not a pointer that a graph allocates and frees. */
void cup_note_undone(const cup_call *call) {
    if (is_reference(call->function)) {
        use_up_reference(NULL, cup_sibling(&call->frame, 0));
        return;
    }
    if (Py_TYPE(call->frame.given[0]) != call->function->fields->type->python) return;
    cup_original((cup_handle *)call->frame.given[0])->undo = NULL;
}

static int check_entry(const cup_handle *handle) {
    if (!cup_is_alive(handle)) return cup_refuse_ended(handle);
    if (handle->undo) return 0;
    return cup_fail(PyExc_TypeError,
                    "`with` would destroy this %s, so it takes only the result of "
                    "a call that creates one, and only until that is destroyed or released",
                    cup_short_name(handle->type));
}

PyObject *cup_enter_block(PyObject *self, PyObject *unused) {
    (void)unused;
    int failed;
    CUP_LOCKED(failed = check_entry((cup_handle *)self));
    return failed ? NULL : Py_NewRef(self);
}

/* The call must not use up the latest reference as well. */
static PyObject *release(cup_handle *reference) {
    cup_function unnoted = *reference->undo;
    unnoted.traits &= (uint16_t)~CUP_UNDOES;
    use_up_reference(reference, 0);
    return cup_enter(&reference->undo_with, 1, NULL, &unnoted);
}

/* The block may have destroyed the handle itself. */
static PyObject *undo(cup_handle *handle) {
    if (!handle->undo || !cup_is_alive(handle)) Py_RETURN_NONE;
    if (is_reference(handle->undo)) return release(handle);
    PyObject *other = Py_NewRef(handle->undo_with ? handle->undo_with : Py_None);
    PyObject *arguments[] = {(PyObject *)handle, other};
    PyObject *result = cup_enter(arguments, handle->undo->arity, NULL, handle->undo);
    Py_DECREF(other);
    return result;
}

PyObject *cup_exit_block(PyObject *self, PyObject *exception) {
    (void)exception;
    PyObject *result;
    CUP_LOCKED(result = undo((cup_handle *)self));
    return result;
}
