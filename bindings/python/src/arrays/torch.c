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

/* Telling the allocator */

/* Borrowed: PyTorch's object for the tensor's current stream, or None if it must not be told. */
static PyObject *stream_object(const cup_array *array) {
    static struct {
        PyObject *object, *of_class;
        uint64_t stream;
        int device;
    } last;
    PyObject *of_class = (PyObject *)Py_TYPE(array->tensor);
    if (last.of_class == of_class && last.stream == array->stream && last.device == array->device)
        return last.object;
    PyObject *object = cup_call_helper("cuload._peers", "lasting_stream", "(O)", array->tensor);
    if (!object) return NULL;
    PyObject *old_object = last.object, *old_class = last.of_class;
    last.object = object;
    last.of_class = Py_NewRef(of_class);
    last.stream = array->stream;
    last.device = array->device;
    Py_XDECREF(old_object);
    Py_XDECREF(old_class);
    return object;
}

/* Once for a tensor and a stream is enough, and it takes longer than all the rest of a launch. */
typedef struct {
    const PyObject *tensor; /* NULL once it has gone */
    uint64_t address, stream;
    PyObject *weak, *forget; /* a weak reference to it, and the callback of that */
} recorded;

static PyObject *forget(PyObject *place, PyObject *weak) {
    recorded *entry = PyLong_AsVoidPtr(place);
    CUP_LOCKED(if (entry->weak == weak) entry->tensor = NULL);
    Py_RETURN_NONE;
}

static int remember(recorded *entry, const cup_array *array) {
    static PyMethodDef callback = {"forget", forget, METH_O, NULL};
    if (!entry->forget) {
        PyObject *place = PyLong_FromVoidPtr(entry);
        entry->forget = place ? PyCFunction_New(&callback, place) : NULL;
        Py_XDECREF(place);
    }
    PyObject *weak = entry->forget ? PyWeakref_NewRef(array->tensor, entry->forget) : NULL;
    if (!weak) return -1;
    Py_XDECREF(entry->weak);
    *entry = (recorded){array->tensor, array->address, array->stream, weak, entry->forget};
    return 0;
}

static int record(recorded *entry, const cup_array *array) {
    static cup_name name = {.text = "record_stream"};
    PyObject *stream = cup_interned(&name) ? stream_object(array) : NULL;
    if (!stream || stream == Py_None) return stream ? 0 : -1;
    Py_INCREF(stream);
    PyObject *done = PyObject_CallMethodObjArgs(array->tensor, name.interned, stream, NULL);
    Py_DECREF(stream);
    Py_XDECREF(done);
    return done ? remember(entry, array) : -1;
}

int cup_record_stream(const cup_array *array) {
    enum { COUNT = 1024 };
    static recorded recent[COUNT];
    if (!array->tensor || !array->size) return 0;
    recorded *entry = &recent[cup_hash((uintptr_t)array->tensor) % COUNT];
    bool done = entry->tensor == array->tensor && entry->address == array->address &&
                entry->stream == array->stream;
    return done ? 0 : record(entry, array);
}
