/* DLPack, version 1: by the C functions that a class offers, or by a capsule from __dlpack__. */

#include "arrays.h"

enum { MAJOR = 1, NEWEST_MINOR = 1 };
enum { ON_CPU = 1, ON_CUDA = 2, IN_PINNED = 3, IN_MANAGED = 13 };
enum { READ_ONLY = 1, COPIED = 2 };

typedef struct {
    void *data;
    int32_t place, device, rank;
    uint8_t kind, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t offset;
} tensor;

typedef struct unversioned {
    tensor tensor;
    void *owner;
    void (*release)(struct unversioned *);
} unversioned;

typedef struct versioned {
    uint32_t major, minor;
    void *owner;
    void (*release)(struct versioned *);
    uint64_t flags;
    tensor tensor;
} versioned;

typedef struct exchange {
    uint32_t major, minor;
    const struct exchange *older;
    void *allocate;
    int (*export)(void *object, versioned **exported);
    void *import;
    int (*describe)(void *object, tensor *described); /* may be NULL */
    int (*current_stream)(int32_t place, int32_t device, void **stream);
} exchange;

static const char VERSIONED[] = "dltensor_versioned", UNVERSIONED[] = "dltensor";

static bool is_on_host(int place) {
    return place == ON_CPU || place == IN_PINNED;
}

static int check_place(int place) {
    if (is_on_host(place) || place == ON_CUDA || place == IN_MANAGED) return 0;
    return cup_fail(PyExc_TypeError, "the array is neither on the host nor on a CUDA device");
}

static inline int read_tensor(const tensor *given, cup_array *array) {
    double element = given->bits * given->lanes / (double)CHAR_BIT;
    cup_layout layout = cup_one_element(element);
    for (int i = given->rank; i-- > 0;) {
        double stride = given->strides ? (double)given->strides[i] * element : layout.dense_size;
        cup_add_axis(&layout, (double)given->shape[i], stride);
    }
    array->address = (uintptr_t)given->data + given->offset;
    array->on_host = is_on_host(given->place);
    array->device = given->device;
    array->element = (cup_element){given->kind, given->bits};
    return check_place(given->place) < 0 ? -1 : cup_set_layout(array, layout);
}

static int read_versioned(const versioned *given, cup_array *array) {
    if (given->major != MAJOR)
        return cup_fail(PyExc_BufferError, "version %u of DLPack is not known", given->major);
    if (given->flags & COPIED)
        return cup_fail(PyExc_BufferError, "the array gives only a copy of its memory");
    if (given->flags & READ_ONLY) array->readonly = true;
    return read_tensor(&given->tensor, array);
}

/* The exchange table */

const void *cup_exchange_table(PyTypeObject *python) {
    static cup_name name = {.text = "__dlpack_c_exchange_api__"};
    static const char label[] = "dlpack_exchange_api";
    PyObject *capsule;
    if (cup_find_attribute((PyObject *)python, &name, &capsule) <= 0) return NULL;
    const exchange *table =
        PyCapsule_IsValid(capsule, label) ? PyCapsule_GetPointer(capsule, label) : NULL;
    Py_DECREF(capsule);
    while (table && table->major != MAJOR)
        table = table->older;
    return table;
}

int cup_ask_exchange_stream(const void *offered, int device, cup_consumer *consumer) {
    const exchange *table = offered;
    void *current;
    if (table->current_stream(ON_CUDA, device, &current) != 0) return -1;
    consumer->exchanged.table = table;
    consumer->exchanged.device = device;
    consumer->exchanged.stream = current ? (uintptr_t)current : CUP_LEGACY_STREAM;
    return 0;
}

int cup_read_exchange(const void *offered, PyObject *object, bool needs_flag,
                      cup_consumer *consumer, cup_array *array) {
    const exchange *table = offered;
    tensor described;
    if (table->describe && !needs_flag) {
        if (table->describe(object, &described) != 0 || read_tensor(&described, array) < 0)
            return -1;
    } else {
        versioned *exported;
        if (table->export(object, &exported) != 0) return -1;
        int failed = read_versioned(exported, array);
        if (!failed) described = exported->tensor;
        if (exported->release) exported->release(exported);
        if (failed) return -1;
    }
    array->tensor = object;
    array->family = table;
    array->origin = array->address;
    if (array->size && !cup_storage_address(array)) return cup_refuse_without_memory();
    if (array->on_host || consumer->stream == CUP_NO_STREAM) return 1;
    array->follower = object;
    return cup_exchange_stream(table, described.device, consumer, &array->stream) < 0 ? -1 : 1;
}

int cup_exchange_address(const void *offered, PyObject *object, uint64_t *address) {
    const exchange *table = offered;
    if (table->describe) {
        tensor described;
        if (table->describe(object, &described) != 0) return -1;
        *address = (uintptr_t)described.data + described.offset;
        return 0;
    }
    cup_array array = {0};
    int found = cup_read_exchange(table, object, false, &(cup_consumer){0}, &array);
    *address = array.address;
    return found < 0 ? -1 : 0;
}

/* Capsules from a producer */

static int choose_stream(PyObject *object, cup_consumer *consumer, uint64_t *stream) {
    int place, device;
    PyObject *pair = PyObject_CallMethod(object, "__dlpack_device__", NULL);
    int parsed = pair && PyArg_Parse(pair, "(ii):__dlpack_device__", &place, &device);
    Py_XDECREF(pair);
    if (!parsed || check_place(place) < 0) return -1;
    *stream = is_on_host(place) ? CUP_NO_STREAM : consumer->stream;
    return *stream && consumer->divert ? consumer->divert(consumer, stream) : 0;
}

/* The producer makes `stream` wait for its data. Older ones do not take a version. */
static PyObject *ask_capsule(PyObject *method, uint64_t stream) {
    PyObject *none = PyTuple_New(0), *capsule = NULL;
    PyObject *keywords = Py_BuildValue(
        "{sN s(ii)}", "stream", stream ? PyLong_FromUnsignedLongLong(stream) : Py_NewRef(Py_None),
        "max_version", MAJOR, NEWEST_MINOR);
    if (none && keywords) {
        capsule = PyObject_Call(method, none, keywords);
        if (!capsule && PyErr_ExceptionMatches(PyExc_TypeError)) {
            PyErr_Clear();
            if (PyDict_DelItemString(keywords, "max_version") == 0)
                capsule = PyObject_Call(method, none, keywords);
        }
    }
    Py_XDECREF(none);
    Py_XDECREF(keywords);
    return capsule;
}

static int read_capsule(PyObject *capsule, cup_array *array) {
    if (PyCapsule_IsValid(capsule, VERSIONED))
        return read_versioned(PyCapsule_GetPointer(capsule, VERSIONED), array);
    if (PyCapsule_IsValid(capsule, UNVERSIONED))
        return read_tensor(PyCapsule_GetPointer(capsule, UNVERSIONED), array);
    return cup_expected("a DLPack capsule from __dlpack__()", capsule);
}

/* The capsule is kept as it came, so its own destructor releases the tensor. */
int cup_read_dlpack(PyObject *object, cup_consumer *consumer, cup_array *array) {
    static cup_name name = {.text = "__dlpack__"};
    PyObject *method;
    uint64_t stream;
    int found = cup_find_attribute(object, &name, &method);
    if (found <= 0) return found;
    PyObject *capsule =
        choose_stream(object, consumer, &stream) < 0 ? NULL : ask_capsule(method, stream);
    Py_DECREF(method);
    if (!capsule || read_capsule(capsule, array) < 0) {
        Py_XDECREF(capsule);
        return -1;
    }
    array->keeper = capsule;
    if (stream != consumer->stream) array->stream = stream;
    return 1;
}

/* Capsules for a consumer, which may release them on any thread */

typedef struct {
    union {
        versioned versioned;
        unversioned unversioned;
    };
    int64_t length, stride;
} pinned_bytes;

static void release_export(void *exported, PyObject *owner) {
    PyGILState_STATE state;
    free(exported);
    if (!cup_enter_python(&state)) return;
    Py_DECREF(owner);
    cup_leave_python(state);
}

static void release_versioned(versioned *exported) {
    release_export(exported, exported->owner);
}

static void release_unversioned(unversioned *exported) {
    release_export(exported, exported->owner);
}

/* A consumer renames the capsule that it takes. */
static void release_if_not_taken(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, VERSIONED))
        release_versioned(PyCapsule_GetPointer(capsule, VERSIONED));
    else if (PyCapsule_IsValid(capsule, UNVERSIONED))
        release_unversioned(PyCapsule_GetPointer(capsule, UNVERSIONED));
}

PyObject *cup_export_pinned(PyObject *owner, void *address, int64_t size, bool with_version,
                            PyObject *device) {
    int place = IN_PINNED, number = 0;
    if (device != Py_None && !PyArg_Parse(device, "(ii):dl_device", &place, &number)) return NULL;
    if (!is_on_host(place)) return PyErr_Format(PyExc_BufferError, "this memory is on the host");
    pinned_bytes *made = malloc(sizeof *made);
    if (!made) return PyErr_NoMemory();
    made->length = size;
    made->stride = 1;
    tensor bytes = {.data = address,
                    .place = place,
                    .rank = 1,
                    .kind = CUP_UINTS,
                    .bits = CHAR_BIT,
                    .lanes = 1,
                    .shape = &made->length,
                    .strides = &made->stride};
    if (with_version)
        made->versioned = (versioned){
            .major = MAJOR, .owner = owner, .release = release_versioned, .tensor = bytes};
    else
        made->unversioned = (unversioned){bytes, owner, release_unversioned};
    PyObject *capsule =
        PyCapsule_New(made, with_version ? VERSIONED : UNVERSIONED, release_if_not_taken);
    if (capsule)
        Py_INCREF(owner);
    else
        free(made);
    return capsule;
}

PyObject *cup_pinned_device(void) {
    return Py_BuildValue("ii", IN_PINNED, 0);
}
