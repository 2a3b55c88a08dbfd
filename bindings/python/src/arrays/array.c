/* Which protocol an array is read by: the fastest that tells all that is needed. */

#include "arrays.h"

typedef enum { UNKNOWN, EXCHANGE, CUPY, INTERFACE } protocol;

typedef struct {
    PyTypeObject *python; /* owned, so that no other class gets its address */
    protocol protocol;
    const void *table;
} class_facts;

/* Looking for an attribute that is not there takes longer than a whole call. */
static class_facts recent[32];

static int examine(PyTypeObject *python, class_facts *facts) {
    static cup_name interface = {.text = "__cuda_array_interface__"};
    *facts = (class_facts){python, EXCHANGE, cup_exchange_table(python)};
    if (facts->table) return 0;
    int cupy = PyErr_Occurred() ? -1 : cup_is_cupy_class(python);
    PyObject *attribute = NULL;
    if (cupy < 0 || cup_find_attribute((PyObject *)python, &interface, &attribute) < 0) return -1;
    facts->protocol = cupy ? CUPY : attribute ? INTERFACE : UNKNOWN;
    Py_XDECREF(attribute);
    return 0;
}

static inline int facts_of(PyTypeObject *python, class_facts *facts) {
    enum { COUNT = sizeof recent / sizeof *recent };
    static size_t oldest;
    for (size_t i = 0; i < COUNT && recent[i].python; i++) {
        if (recent[i].python != python) continue;
        *facts = recent[i];
        return 0;
    }
    if (examine(python, facts) < 0) return -1;
    class_facts *entry = &recent[oldest++ % COUNT];
    PyObject *replaced = (PyObject *)entry->python;
    Py_INCREF((PyObject *)python);
    *entry = *facts;
    Py_XDECREF(replaced);
    return 0;
}

int cup_is_array_class(PyTypeObject *python) {
    class_facts facts;
    return facts_of(python, &facts) < 0 ? -1 : facts.protocol != UNKNOWN;
}

int cup_set_layout(cup_array *array, cup_layout layout) {
    bool empty = layout.dense_size == 0;
    if (layout.dense_size < 0 || (!empty && !(layout.reach >= 0 && layout.reach < 0x1p63)))
        return cup_fail(PyExc_ValueError, "the array has an impossible shape");
    array->size = empty ? 0 : (uint64_t)(int64_t)(layout.reach + 0.875); /* whole bytes */
    array->dense = layout.dense || empty;
    if (array->address || empty) return 0;
    return cup_fail(PyExc_ValueError, "the array has no memory of its own");
}

/* JAX offers an old version of the interface, which says that its arrays are read-only but not when
 * they are ready, and none for some types. Its DLPack is the other way round. */
static int read_by_asking(PyObject *object, protocol protocol, cup_consumer *consumer,
                          cup_array *array) {
    bool tells_stream = false;
    int found = cup_read_interface(object, array, &tells_stream);
    if (found < 0 || (found && (tells_stream || consumer->stream == CUP_NO_STREAM))) return found;
    if (!found && protocol == UNKNOWN && PyObject_CheckBuffer(object)) return 0;
    int exported = cup_read_dlpack(object, consumer, array);
    if (!found && protocol == INTERFACE && !array->on_host) array->readonly = true;
    return exported ? exported : found;
}

int cup_read_array(PyObject *object, cup_consumer *consumer, cup_array *array) {
    class_facts facts;
    *array = (cup_array){.device = -1};
    if (facts_of(Py_TYPE(object), &facts) < 0) return -1;
    if (facts.protocol == EXCHANGE) return cup_read_exchange(facts.table, object, consumer, array);
    if (facts.protocol == CUPY) {
        int found = cup_read_cupy(object, consumer, array);
        if (found) return found;
    }
    return read_by_asking(object, facts.protocol, consumer, array);
}

int cup_check_unmoved(PyObject *tensor, uint64_t origin) {
    class_facts facts;
    cup_consumer nobody = {0};
    cup_array now = {0};
    if (facts_of(Py_TYPE(tensor), &facts) < 0) return -1;
    if (facts.protocol != EXCHANGE) return 0;
    if (cup_read_exchange(facts.table, tensor, &nobody, &now) < 0) return -1;
    if (now.address == origin) return 0;
    return cup_fail(PyExc_ValueError, "it has been resized, or given other memory");
}
