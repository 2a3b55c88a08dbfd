/* A library gives the memory of an array that has gone to the next one, at once if both are on the
 * same stream. That need not be the stream which is current now: cuload/_pools.py finds out, or
 * PyTorch is told. Finding out takes longer than all the rest of a launch, so answers are kept.
 *
 * An answer is for the owner of the memory, which all views share: a storage of PyTorch's, or the
 * base of CuPy's array. A weak reference to a tensor would make torch.utils.swap_tensors fail.
 *
 * A storage that is resized and comes back to its address has new memory, and shows no sign of it.
 * So all that is kept of one is whether PyTorch can be told, and it is told at every use. */

#include "pools.h"

cup_map cup_answers;

static void forget(cup_answer *self) {
    if (cup_map_get(&cup_answers, self->key) == self) cup_map_remove(&cup_answers, self->key);
    Py_CLEAR(self->weak);
}

static PyObject *answer_call(PyObject *self, PyObject *arguments, PyObject *keywords) {
    (void)arguments, (void)keywords;
    CUP_LOCKED(forget((cup_answer *)self));
    Py_RETURN_NONE;
}

static cup_answer *new_answer(const void *key, PyObject *owner) {
    static PyTypeObject *answer_class;
    PyType_Slot slots[] = {
        CUP_SLOT(Py_tp_call, answer_call), CUP_SLOT(Py_tp_dealloc, cup_deallocate), {0}};
    if (!answer_class)
        answer_class = cup_make_class("cuload._Answer", sizeof(cup_answer),
                                      Py_TPFLAGS_DISALLOW_INSTANTIATION, slots, NULL);
    cup_answer *made = answer_class ? PyObject_New(cup_answer, answer_class) : NULL;
    if (!made) return NULL;
    made->key = (uintptr_t)key;
    PyObject *weak = made->weak = PyWeakref_NewRef(owner, (PyObject *)made);
    Py_DECREF((PyObject *)made);
    return weak && cup_map_set(&cup_answers, made->key, made) == 0 ? made : NULL;
}

/* Many arrays serve for only one call, so one in a few is remembered. Any array that keeps coming
 * soon is. */
static bool is_worth_remembering(void) {
    enum { FEW = 8 };
    static unsigned turn;
    return cup_hash(++turn) % FEW == 0;
}

/* Gives the entry, or NULL without an exception. An owner without weak references never has one. */
static cup_answer *remember(const void *key, PyObject *owner, uint64_t address, uint64_t stream,
                            bool safe) {
    if (!is_worth_remembering()) return NULL;
    cup_answer *entry = cup_map_get(&cup_answers, (uintptr_t)key);
    if (!entry) entry = new_answer(key, owner);
    if (!entry) {
        PyErr_Clear();
        return NULL;
    }
    entry->address = address;
    entry->stream = stream;
    entry->safe = safe;
    entry->state = CUP_NO_SNAPSHOT;
    return entry;
}

static CUP_INLINE cup_answer *recall(const void *key, uint64_t address, uint64_t stream) {
    cup_answer *entry = cup_map_get(&cup_answers, (uintptr_t)key);
    return entry && entry->address == address && entry->stream == stream ? entry : NULL;
}

static int take_answer(PyObject *said) {
    Py_XDECREF(said);
    return said ? said == Py_True : -1;
}

/* Calls a function of cuload._pools, which `*helper` remembers. */
static int ask_helper(PyObject **helper, const char *name, PyObject *object, uint64_t stream) {
    if (!*helper) *helper = cup_helper("cuload._pools", name);
    PyObject *number = *helper ? PyLong_FromUnsignedLongLong(stream) : NULL;
    PyObject *said = number ? PyObject_CallFunctionObjArgs(*helper, object, number, NULL) : NULL;
    Py_XDECREF(number);
    return take_answer(said);
}

/* CuPy's memory never moves, so its answers have an `address` of 0. */
static CUP_APART int entrust_base(const cup_array *array) {
    static PyObject *ask;
    PyObject *base = cup_cupy_base(array->follower);
    if (!base) return -1;
    const cup_answer *known = recall(base, 0, array->stream);
    int safe =
        known ? known->safe : ask_helper(&ask, "cupy_pools_on", array->follower, array->stream);
    if (!known && safe >= 0) remember(base, base, 0, array->stream, safe);
    Py_DECREF(base);
    return safe;
}

/* The answer of cuload._pools.torch_stream, which is the same for most calls. */
static PyObject *torch_stream_of(const cup_array *array) {
    static struct {
        PyObject *answer, *of_class;
        uint64_t stream;
        int device;
    } last;
    PyObject *of_class = (PyObject *)Py_TYPE(array->tensor);
    if (last.of_class == of_class && last.stream == array->stream && last.device == array->device)
        return Py_NewRef(last.answer);
    PyObject *said = cup_call_helper("cuload._pools", "torch_stream", "(OiK)", of_class,
                                     array->device, (unsigned long long)array->stream);
    if (!said) return NULL;
    PyObject *old_answer = last.answer, *old_class = last.of_class;
    last.answer = Py_NewRef(said);
    last.of_class = Py_NewRef(of_class);
    last.stream = array->stream;
    last.device = array->device;
    Py_XDECREF(old_answer);
    Py_XDECREF(old_class);
    return said;
}

static cup_answer *remember_storage(const cup_array *array, bool safe) {
    const void *key = cup_storage_of(array->tensor);
    if (!key) return NULL;
    return remember(key, array->keeper, cup_storage_address(array), array->stream, safe);
}

/* The id comes from `stream`, since Python code may have changed the current one by now. */
static int tell_of_plain_tensor(const cup_array *array, PyObject *stream) {
    static cup_name stream_id = {.text = "stream_id"};
    cup_torch_stream to_record = cup_current_torch_stream(array->device);
    if (cup_take_unsigned(cup_attribute(stream, &stream_id), &to_record.id) < 0) return -1;
    cup_answer *entry = remember_storage(array, true);
    if (entry) entry->to_record = to_record;
    return cup_record_stream(array->tensor, to_record);
}

/* The slow way to the answer of cup_record_stream, which also learns the deleter for it. */
static int has_torch_heeded(const cup_array *array) {
    static PyObject *ask;
    const cup_storage_head *storage = cup_storage_of(array->tensor);
    const void *deleter = storage ? storage->deleter : NULL;
    if (!ask) ask = cup_helper("cuload._pools", "has_torchs_deleter");
    int heeded = take_answer(ask ? PyObject_CallFunctionObjArgs(ask, array->keeper, NULL) : NULL);
    if (heeded > 0 && deleter) cup_torch.deleter = deleter;
    return heeded;
}

/* A storage that cannot be resized is another library's memory, which PyTorch cannot hold back.
 * That lasts, and so is remembered. Any other storage may get PyTorch's deleter back. */
static int tell_torch(const cup_array *array, PyObject *stream) {
    static cup_name resizable = {.text = "resizable"}, record_stream = {.text = "record_stream"};
    int is_torchs = take_answer(cup_call_method(array->keeper, &resizable, NULL));
    if (is_torchs == 0) remember_storage(array, false);
    if (is_torchs <= 0) return is_torchs;
    if (cup_is_plain_tensor(array->tensor)) {
        int heeded = tell_of_plain_tensor(array, stream);
        return heeded == 0 ? has_torch_heeded(array) : heeded;
    }
    if (take_answer(cup_call_method(array->tensor, &record_stream, stream)) < 0) return -1;
    return has_torch_heeded(array);
}

static int ask_of_torchs_pool(const cup_array *array) {
    static PyObject *ask;
    int safe = ask_helper(&ask, "torch_pools_on", array->keeper, array->stream);
    if (safe == 0) remember_storage(array, false);
    return safe;
}

static CUP_APART int entrust_storage(cup_array *array) {
    if (cup_keep_storage(array) < 0) return -1;
    if (!array->keeper) return 0;
    PyObject *stream = torch_stream_of(array);
    if (!stream) {
        if (!PyErr_ExceptionMatches(PyExc_LookupError)) return -1;
        PyErr_Clear();
        return 0; /* another stream is current now, so the tensor is held this once */
    }
    int safe = stream == Py_None ? ask_of_torchs_pool(array) : tell_torch(array, stream);
    Py_DECREF(stream);
    return safe;
}

static cup_answer *recall_plain_tensor(const cup_array *array) {
    return recall(cup_storage_of(array->tensor), cup_storage_address(array), array->stream);
}

static int entrust_tensor(cup_array *array) {
    cup_answer *known = recall_plain_tensor(array);
    if (!known) return entrust_storage(array);
    if (!known->safe) return 0;
    if (known->state == CUP_WANTED)
        known->state = cup_take_snapshot(array, &known->snapshot) ? CUP_TAKEN : CUP_IMPOSSIBLE;
    return cup_record_stream(array->tensor, known->to_record);
}

int cup_entrust(cup_array *array) {
    if (!array->follower || !array->size) return 1;
    if (array->tensor) return entrust_tensor(array);
    const cup_answer *known = recall(array->follower, 0, array->stream);
    return known ? known->safe : entrust_base(array);
}

/* Recognizing */

static bool is_safe_for(const cup_answer *known, const cup_consumer *consumer) {
    return known && known->safe && known->stream == consumer->stream;
}

static void want_snapshot(PyObject *tensor, const cup_consumer *consumer) {
    cup_answer *known = cup_map_get(&cup_answers, (uintptr_t)cup_storage_of(tensor));
    if (is_safe_for(known, consumer) && known->state != CUP_IMPOSSIBLE) known->state = CUP_WANTED;
}

/* These two give what cup_read_array does. */
static int recognize_tensor(PyObject *tensor, cup_consumer *consumer, cup_familiar *found) {
    uint64_t address, current;
    const cup_answer *known = cup_confirm_familiar(tensor, &address);
    if (!known) {
        want_snapshot(tensor, consumer);
        return 0;
    }
    if (known->stream != consumer->stream) return 0;
    *found = known->snapshot.storage;
    found->address = address;
    if (cup_exchange_stream(cup_torch.table, found->device, consumer, &current) < 0) return -1;
    return current == consumer->stream && cup_record_stream(tensor, known->to_record);
}

static CUP_APART int recognize_cupy(PyObject *object, cup_consumer *consumer, cup_familiar *found) {
    const cup_answer *known = cup_map_get(&cup_answers, (uintptr_t)object);
    if (!known) {
        PyObject *base = cup_cupy_base(object);
        if (!base) return -1;
        known = cup_map_get(&cup_answers, (uintptr_t)base);
        Py_DECREF(base); /* the view has it too, so its answer stays */
    }
    if (!is_safe_for(known, consumer)) return 0;
    cup_array array = {.device = CUP_UNKNOWN_DEVICE};
    int read = cup_locate_cupy(object, consumer, &array);
    *found = (cup_familiar){array.address, array.device, array.element};
    return read <= 0 ? read : array.stream == consumer->stream;
}

/* An error comes again when the array is read in the usual way. */
bool cup_recognize(PyObject *object, cup_consumer *consumer, cup_familiar *found) {
    int recognized = Py_TYPE(object) == cup_cupy_class ? recognize_cupy(object, consumer, found)
                                                       : recognize_tensor(object, consumer, found);
    if (recognized < 0) PyErr_Clear();
    return recognized > 0;
}
