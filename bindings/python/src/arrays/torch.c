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

int cup_is_torch_class(PyTypeObject *python) {
    static cup_name torch = {.text = "torch"}, tensor = {.text = "Tensor"};
    PyObject *module = cup_interned(&torch) ? PyImport_GetModule(torch.interned) : NULL;
    PyObject *base = NULL;
    bool found = module && cup_find_attribute(module, &tensor, &base) > 0 && PyType_Check(base) &&
                 PyType_IsSubtype(python, (PyTypeObject *)base);
    Py_XDECREF(module);
    Py_XDECREF(base);
    return PyErr_Occurred() ? -1 : found;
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

/* Snapshots, by the C functions that PyTorch keeps stable. They take the address of `inner`. */

static struct {
    int32_t (*address)(void *const *tensor, uint64_t *answer);
    int32_t (*type)(void *const *tensor, int32_t *answer);
    int32_t (*contiguous)(void *const *tensor, bool *answer);
} ask;

static void *find_inner(PyObject *tensor) {
    PyObject *found = cup_call_helper("cuload._pools", "torch_inner", "(O)", tensor);
    unsigned long long inner = 0, address, type, contiguous;
    if (found && found != Py_None &&
        PyArg_ParseTuple(found, "K(KKK)", &inner, &address, &type, &contiguous)) {
        ask.address = (int32_t (*)(void *const *, uint64_t *))(uintptr_t)address;
        ask.type = (int32_t (*)(void *const *, int32_t *))(uintptr_t)type;
        ask.contiguous = (int32_t (*)(void *const *, bool *))(uintptr_t)contiguous;
    }
    Py_XDECREF(found);
    PyErr_Clear();
    return ask.contiguous ? (void *)(uintptr_t)inner : NULL;
}

/* A complex tensor may be conjugated in name, which would not show. */
cup_snapshot cup_take_snapshot(const cup_array *array) {
    cup_snapshot made = {
        .address = array->origin, .device = array->device, .element = array->element};
    if (!array->tensor || array->element.kind == CUP_COMPLEXES) return made;
    made.table = cup_exchange_table(Py_TYPE(array->tensor));
    made.inner = made.table ? find_inner(array->tensor) : NULL;
    if (made.inner && ask.type(&made.inner, &made.type) != 0) made.inner = NULL;
    return made;
}

bool cup_is_unchanged(const cup_snapshot *tensor) {
    void *const *inner = &tensor->inner;
    uint64_t address;
    int32_t type;
    bool contiguous;
    return ask.address(inner, &address) == 0 && address == tensor->address &&
           ask.type(inner, &type) == 0 && type == tensor->type &&
           ask.contiguous(inner, &contiguous) == 0 && contiguous;
}
