/* What PyTorch's tensors do beyond what DLPack tells. Other arrays lack these methods. */

#include "arrays.h"

/* Gives 1 and the result, or 0 if the object has no such method. */
static int call_if_there(PyObject *object, cup_name *name, PyObject **result) {
    PyObject *method;
    int found = cup_find_attribute(object, name, &method);
    if (found <= 0) return found;
    *result = PyObject_CallNoArgs(method);
    Py_DECREF(method);
    return *result ? 1 : -1;
}

int cup_refuse_lazy(PyObject *tensor, bool is_complex) {
    static cup_name is_conj = {.text = "is_conj"}, is_neg = {.text = "is_neg"};
    PyObject *answer;
    int found = call_if_there(tensor, is_complex ? &is_conj : &is_neg, &answer);
    if (found <= 0) return found;
    bool lazy = answer == Py_True;
    Py_DECREF(answer);
    if (!lazy) return 0;
    return cup_fail(PyExc_ValueError,
                    "the memory of this tensor does not hold its values; "
                    "pass tensor.resolve_%s()",
                    is_complex ? "conj" : "neg");
}

int cup_keep_storage(cup_array *array) {
    static cup_name name = {.text = "untyped_storage"};
    if (!array->tensor || array->keeper) return 0;
    return call_if_there(array->tensor, &name, &array->keeper) < 0 ? -1 : 0;
}
