/* Which protocol an array is read by: the fastest that tells all that is needed. */

#include "arrays.h"

typedef enum { UNKNOWN, EXCHANGE, CUPY, FROM_CUPY, INTERFACE } protocol;

typedef struct {
    PyTypeObject *python; /* owned, so that no other class gets its address */
    protocol protocol;
    bool is_torch;
    const void *table;
} class_facts;

/* Looking for an attribute that is not there takes longer than a whole call. */
enum { RECENT = 32 };
static class_facts recent[RECENT];

PyObject *cup_library_of(PyTypeObject *python, cup_name *sign, cup_name *library) {
    PyObject *attribute;
    if (cup_find_attribute((PyObject *)python, sign, &attribute) <= 0) return NULL;
    Py_DECREF(attribute);
    return cup_interned(library) ? PyImport_GetModule(library->interned) : NULL;
}

static int examine(PyTypeObject *python, class_facts *facts) {
    static cup_name interface = {.text = "__cuda_array_interface__"};
    int torch = cup_is_torch_class(python);
    if (torch < 0) return -1;
    *facts = (class_facts){python, EXCHANGE, torch, cup_exchange_table(python)};
    if (facts->table) return 0;
    bool exactly = false;
    int cupy = PyErr_Occurred() ? -1 : cup_is_cupy_class(python, &exactly);
    PyObject *attribute = NULL;
    if (cupy < 0 || cup_find_attribute((PyObject *)python, &interface, &attribute) < 0) return -1;
    facts->protocol = attribute ? INTERFACE : UNKNOWN;
    if (cupy) facts->protocol = exactly ? CUPY : FROM_CUPY;
    Py_XDECREF(attribute);
    return 0;
}

static CUP_APART int learn(PyTypeObject *python, class_facts *facts) {
    static size_t oldest;
    if (examine(python, facts) < 0) return -1;
    class_facts *entry = &recent[oldest++ % RECENT];
    PyObject *replaced = (PyObject *)entry->python;
    Py_INCREF((PyObject *)python);
    *entry = *facts;
    Py_XDECREF(replaced);
    return 0;
}

static inline int facts_of(PyTypeObject *python, class_facts *facts) {
    for (size_t i = 0; i < RECENT && recent[i].python; i++) {
        if (recent[i].python != python) continue;
        *facts = recent[i];
        return 0;
    }
    return learn(python, facts);
}

int cup_is_array_class(PyTypeObject *python) {
    class_facts facts;
    return facts_of(python, &facts) < 0 ? -1 : facts.protocol != UNKNOWN;
}

/* JAX offers an old version of the interface, which says that its arrays are read-only but not when
 * they are ready, and none for some types. Its DLPack is the other way round. */
static CUP_APART int read_by_asking(PyObject *object, protocol protocol, cup_consumer *consumer,
                                    cup_array *array) {
    bool tells_stream = false;
    int found = cup_read_interface(object, array, &tells_stream);
    if (found < 0 || (found && (tells_stream || consumer->stream == CUP_NO_STREAM))) return found;
    if (!found && protocol == UNKNOWN && PyObject_CheckBuffer(object)) return 0;
    int exported = cup_read_dlpack(object, consumer, array);
    if (!found && protocol == INTERFACE && !array->on_host) array->readonly = true;
    return exported ? exported : found;
}

static int read_torch(const class_facts *facts, PyObject *tensor, cup_consumer *consumer,
                      cup_array *array) {
    if (facts->table && !cup_torch.plain) cup_meet_torch();
    const bool needs_flag = false; /* no tensor is read-only */
    int found = facts->table ? cup_read_exchange(facts->table, tensor, needs_flag, consumer, array)
                             : read_by_asking(tensor, facts->protocol, consumer, array);
    if (found <= 0 || cup_refuse_lazy(tensor, array->element) == 0) return found;
    Py_CLEAR(array->keeper);
    return -1;
}

int cup_read_array(PyObject *object, cup_consumer *consumer, cup_array *array) {
    class_facts facts;
    *array = (cup_array){.device = CUP_UNKNOWN_DEVICE};
    if (facts_of(Py_TYPE(object), &facts) < 0) return -1;
    if (facts.is_torch) return read_torch(&facts, object, consumer, array);
    if (facts.protocol == EXCHANGE)
        return cup_read_exchange(facts.table, object, consumer->may_write, consumer, array);
    if (facts.protocol == CUPY || facts.protocol == FROM_CUPY) {
        array->follower = object;
        array->family = facts.python;
    }
    if (facts.protocol == CUPY) {
        int found = cup_read_cupy(object, consumer, array);
        if (found) return found;
    }
    return read_by_asking(object, facts.protocol, consumer, array);
}

static CUP_APART int stream_in_interface(PyObject *object, uint64_t *stream) {
    cup_array array = {0};
    bool tells_stream;
    int found = cup_read_interface(object, &array, &tells_stream);
    *stream = array.stream;
    return found < 0 ? -1 : 0;
}

int cup_own_stream(PyObject *object, int device, cup_consumer *consumer, uint64_t *stream) {
    class_facts facts;
    if (facts_of(Py_TYPE(object), &facts) < 0) return -1;
    if (facts.protocol == EXCHANGE)
        return cup_exchange_stream(facts.table, device, consumer, stream) < 0 ? -1 : 1;
    if (facts.protocol == CUPY) return cup_cupy_stream(consumer, stream) < 0 ? -1 : 1;
    return stream_in_interface(object, stream);
}

static CUP_APART int ask_if_unmoved(PyObject *tensor, uint64_t origin, const void *family) {
    class_facts facts;
    uint64_t address;
    if (facts_of(Py_TYPE(tensor), &facts) < 0) return -1;
    if (family && facts.table != family)
        return cup_fail(PyExc_ValueError, "it has been given the class of another library");
    if (facts.protocol != EXCHANGE) return 0;
    if (cup_exchange_address(facts.table, tensor, &address) < 0) return -1;
    if (address == origin) return 0;
    return cup_fail(PyExc_ValueError, "it has been resized, or given other memory");
}

int cup_check_unmoved(PyObject *tensor, uint64_t origin, const void *family) {
    if (cup_is_plain_tensor_at(tensor, origin)) return 0;
    Py_INCREF(tensor);
    int failed = ask_if_unmoved(tensor, origin, family);
    Py_DECREF(tensor);
    return failed;
}
