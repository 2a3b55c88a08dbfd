/* What PyTorch's tensors do beyond what DLPack tells. Other arrays lack these methods. */

#include "torch.h"

/* Gives 1 and the result, or 0 if the object has no such method. */
static int call_if_there(PyObject *object, cup_name *name, PyObject **result) {
    if (cup_is_plain_tensor(object))
        return (*result = cup_call_method(object, name, NULL)) ? 1 : -1;
    PyObject *method;
    int found = cup_find_attribute(object, name, &method);
    if (found <= 0) return found;
    *result = PyObject_CallNoArgs(method);
    Py_DECREF(method);
    return *result ? 1 : -1;
}

int cup_is_torch_class(PyTypeObject *python) {
    static cup_name torch = {.text = "torch"}, tensor = {.text = "Tensor"};
    static cup_name sign = {.text = "record_stream"};
    PyObject *module = cup_library_of(python, &sign, &torch);
    PyObject *base = NULL;
    bool found = module && cup_find_attribute(module, &tensor, &base) > 0 && PyType_Check(base) &&
                 PyType_IsSubtype(python, (PyTypeObject *)base);
    Py_XDECREF(module);
    Py_XDECREF(base);
    return PyErr_Occurred() ? -1 : found;
}

int cup_keep_storage(cup_array *array) {
    static cup_name name = {.text = "untyped_storage"};
    if (!array->tensor || array->keeper) return 0;
    return call_if_there(array->tensor, &name, &array->keeper) < 0 ? -1 : 0;
}

/* Plain tensors, by functions that PyTorch exports */

cup_torch_functions cup_torch;

static bool has_known_layout(const PyObject *sample, uintptr_t tensor, uintptr_t storage,
                             uintptr_t memory) {
    const cup_tensor_head *head = cup_head_of(sample);
    return (uintptr_t)head == tensor && (uintptr_t)head->storage == storage &&
           (uintptr_t)head->storage->memory == memory &&
           (uintptr_t)head->storage->to_delete == memory;
}

void cup_meet_torch(void) {
    static bool met;
    if (met) return;
    met = true;
    PyObject *found = cup_call_helper("cuload._pools", "torch_functions", "()");
    PyObject *plain, *parameter, *sample;
    unsigned long long head, storage, memory, address, offset, type, contiguous, negated,
        current_stream, record_stream;
    bool told = found && found != Py_None &&
                PyArg_ParseTuple(found, "(OO)(OKKK)(KKKKKKK)", &plain, &parameter, &sample, &head,
                                 &storage, &memory, &address, &offset, &type, &contiguous,
                                 &current_stream, &negated, &record_stream);
    const void *table = told ? cup_exchange_table((PyTypeObject *)plain) : NULL;
    if (table && has_known_layout(sample, head, storage, memory))
        cup_torch = (cup_torch_functions){
            .plain = (PyTypeObject *)Py_NewRef(plain),
            .parameter = (PyTypeObject *)Py_NewRef(parameter),
            .table = table,
            .address = (int32_t (*)(void *const *, uint64_t *))(uintptr_t)address,
            .offset = (int32_t (*)(void *const *, int64_t *))(uintptr_t)offset,
            .type = (int32_t (*)(void *const *, int32_t *))(uintptr_t)type,
            .contiguous = (int32_t (*)(void *const *, bool *))(uintptr_t)contiguous,
            .current_stream = (cup_torch_stream (*)(signed char))(uintptr_t)current_stream,
            .negated = (bool (*)(void *const *))(uintptr_t)negated,
            .record_stream = (void (*)(void *const *, cup_torch_stream))(uintptr_t)record_stream,
        };
    Py_XDECREF(found);
    PyErr_Clear();
}

static uint64_t bytes_of(int64_t elements, cup_element element) {
    return (uint64_t)elements * (element.bits / CHAR_BIT);
}

uint64_t cup_storage_address(const cup_array *array) {
    int64_t elements = 0;
    if (cup_is_plain_tensor(array->tensor))
        cup_torch.offset(cup_cpp_tensor(array->tensor), &elements);
    return array->origin - bytes_of(elements, array->element);
}

bool cup_is_plain_tensor_at(PyObject *object, uint64_t address) {
    uint64_t now;
    return cup_is_plain_tensor(object) && cup_torch.address(cup_cpp_tensor(object), &now) == 0 &&
           now == address;
}

/* A complex tensor may be conjugated in name, which would not show. */
bool cup_take_snapshot(const cup_array *array, cup_snapshot *taken) {
    taken->storage = (cup_familiar){cup_storage_address(array), array->device, array->element};
    return cup_is_plain_tensor(array->tensor) && array->element.kind != CUP_COMPLEXES &&
           cup_torch.type(cup_cpp_tensor(array->tensor), &taken->type) == 0;
}

bool cup_is_part_of(const cup_familiar *storage, void *const *tensor, uint64_t address) {
    int64_t offset;
    return cup_torch.offset(tensor, &offset) == 0 &&
           address == storage->address + bytes_of(offset, storage->element);
}

/* Any tensor */

static int refuse_if(PyObject *tensor, cup_name *question, const char *remedy) {
    PyObject *answer;
    int found = call_if_there(tensor, question, &answer);
    if (found <= 0) return found;
    bool lazy = answer == Py_True;
    Py_DECREF(answer);
    if (!lazy) return 0;
    return cup_fail(PyExc_ValueError,
                    "the memory of this tensor does not hold its values; pass tensor.%s()", remedy);
}

int cup_refuse_lazy(PyObject *tensor, cup_element element) {
    static cup_name is_conj = {.text = "is_conj"}, is_neg = {.text = "is_neg"};
    bool may_be_complex = element.kind == CUP_COMPLEXES || element.bits == 0;
    if (may_be_complex && refuse_if(tensor, &is_conj, "resolve_conj") < 0) return -1;
    if (cup_is_plain_tensor(tensor) && !cup_torch.negated(cup_cpp_tensor(tensor))) return 0;
    return refuse_if(tensor, &is_neg, "resolve_neg");
}
