/* A library gives the memory of an array that has gone to the next one, at once if both are on the
 * same stream. That need not be the stream which is current now: cuload/_pools.py finds out, or
 * tells the library. It takes longer than all the rest of a launch, so each answer is remembered.
 */

#include "arrays.h"

/* It is the callback of the weak reference, and so goes with its object. */
typedef struct {
    PyObject ob_base;
    PyObject *weak;
    uint64_t key, address, stream;
    bool safe;
    /* A snapshot is slow to take, so that waits until cup_recognize has missed one. */
    enum { NO_SNAPSHOT, WANTED, TAKEN } state;
    cup_snapshot tensor;
} answer;

/* Borrowed; by the address of an array, or of a tensor's storage. */
static cup_map answers;

static void forget(answer *self) {
    if (cup_map_get(&answers, self->key) == self) cup_map_remove(&answers, self->key);
    Py_CLEAR(self->weak);
}

static PyObject *answer_call(PyObject *self, PyObject *arguments, PyObject *keywords) {
    (void)arguments, (void)keywords;
    CUP_LOCKED(forget((answer *)self));
    Py_RETURN_NONE;
}

static answer *new_answer(PyObject *object) {
    static PyTypeObject *answer_class;
    PyType_Slot slots[] = {
        CUP_SLOT(Py_tp_call, answer_call), CUP_SLOT(Py_tp_dealloc, cup_deallocate), {0}};
    if (!answer_class)
        answer_class = cup_make_class("cuload._Answer", sizeof(answer),
                                      Py_TPFLAGS_DISALLOW_INSTANTIATION, slots, NULL);
    answer *made = answer_class ? PyObject_New(answer, answer_class) : NULL;
    if (!made) return NULL;
    made->key = (uintptr_t)object;
    PyObject *weak = made->weak = PyWeakref_NewRef(object, (PyObject *)made);
    Py_DECREF((PyObject *)made);
    return weak && cup_map_set(&answers, (uintptr_t)object, made) == 0 ? made : NULL;
}

/* An object without weak references is asked about every time. */
static void remember(PyObject *object, const cup_array *array, bool safe) {
    answer *entry = cup_map_get(&answers, (uintptr_t)object);
    if (!entry) entry = new_answer(object);
    if (!entry) {
        PyErr_Clear();
        return;
    }
    entry->address = array->origin;
    entry->stream = array->stream;
    entry->safe = safe;
    entry->state = NO_SNAPSHOT;
}

static CUP_INLINE answer *recall(const PyObject *object, const cup_array *array) {
    answer *entry = cup_map_get(&answers, (uintptr_t)object);
    return entry && entry->address == array->origin && entry->stream == array->stream ? entry
                                                                                      : NULL;
}

static int take_answer(PyObject *said) {
    Py_XDECREF(said);
    return said ? said == Py_True : -1;
}

static int ask_cupy(const cup_array *array) {
    static PyObject *ask;
    if (!ask) ask = cup_helper("cuload._pools", "cupy_pools_on");
    PyObject *stream = ask ? PyLong_FromUnsignedLongLong(array->stream) : NULL;
    PyObject *said =
        stream ? PyObject_CallFunctionObjArgs(ask, array->follower, stream, NULL) : NULL;
    Py_XDECREF(stream);
    return take_answer(said);
}

/* Borrowed: the function that answers for tensors of this class on this stream. */
static PyObject *judge_of(const cup_array *array) {
    static struct {
        PyObject *judge, *of_class;
        uint64_t stream;
        int device;
    } last;
    PyObject *of_class = (PyObject *)Py_TYPE(array->tensor);
    if (last.of_class == of_class && last.stream == array->stream && last.device == array->device)
        return last.judge;
    PyObject *judge = cup_call_helper("cuload._pools", "judge_of", "(OiK)", of_class, array->device,
                                      (unsigned long long)array->stream);
    if (!judge) return NULL;
    PyObject *old_judge = last.judge, *old_class = last.of_class;
    last.judge = judge;
    last.of_class = Py_NewRef(of_class);
    last.stream = array->stream;
    last.device = array->device;
    Py_XDECREF(old_judge);
    Py_XDECREF(old_class);
    return judge;
}

static int ask_torch(const cup_array *array) {
    PyObject *judge = Py_XNewRef(judge_of(array));
    PyObject *said =
        judge ? PyObject_CallFunctionObjArgs(judge, array->tensor, array->keeper, NULL) : NULL;
    Py_XDECREF(judge);
    return take_answer(said);
}

/* All views of a tensor have its storage. */
static int entrust_storage(cup_array *array) {
    if (cup_keep_storage(array) < 0) return -1;
    if (!array->keeper) return 0;
    const answer *known = recall(array->keeper, array);
    if (known) return known->safe;
    int safe = ask_torch(array);
    if (safe >= 0) remember(array->keeper, array, safe);
    return safe;
}

/* Many arrays are views that serve for one call, so only one in a few is worth remembering. */
static CUP_SELDOM int entrust_anew(cup_array *array) {
    enum { FEW = 8 };
    static unsigned turn;
    int safe = array->tensor ? entrust_storage(array) : ask_cupy(array);
    if (safe >= 0 && cup_hash(++turn) % FEW == 0) remember(array->follower, array, safe);
    return safe;
}

/* Taking it runs Python code, so the answer is looked up only afterwards. */
static CUP_SELDOM int add_snapshot(const cup_array *array) {
    cup_snapshot tensor = cup_take_snapshot(array);
    answer *known = recall(array->follower, array);
    if (!known) return 1;
    known->tensor = tensor;
    known->state = TAKEN;
    return 1;
}

int cup_entrust(cup_array *array) {
    if (!array->follower || !array->size) return 1;
    const answer *known = recall(array->follower, array);
    if (!known) return entrust_anew(array);
    return known->state == WANTED ? add_snapshot(array) : known->safe;
}

const cup_snapshot *cup_recognize(const PyObject *object, cup_consumer *consumer) {
    answer *known = cup_map_get(&answers, (uintptr_t)object);
    if (!known || !known->safe || known->stream != consumer->stream) return NULL;
    const cup_snapshot *tensor = &known->tensor;
    if (known->state == TAKEN && !tensor->inner) return NULL;
    if (known->state != TAKEN || !cup_is_unchanged(tensor)) {
        known->state = WANTED;
        return NULL;
    }
    uint64_t current;
    if (cup_exchange_stream(tensor->table, tensor->device, consumer, &current) == 0)
        return current == known->stream ? tensor : NULL;
    PyErr_Clear();
    return NULL;
}
