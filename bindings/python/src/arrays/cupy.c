/* CuPy's arrays, by their attributes. Either protocol costs more for three arrays than CuPy adds to
 * a whole launch. Whatever is unusual is left to __cuda_array_interface__. */

#include "arrays.h"

PyTypeObject *cup_cupy_class;
static PyObject *get_current_stream;

int cup_is_cupy_class(PyTypeObject *python, bool *exactly) {
    static cup_name cupy = {.text = "cupy"}, ndarray = {.text = "ndarray"};
    static cup_name cuda = {.text = "cuda"}, getter = {.text = "get_current_stream"};
    static cup_name contiguous = {.text = "_c_contiguous"};
    PyObject *module = cup_library_of(python, &contiguous, &cupy);
    PyObject *array_class = NULL, *package = NULL;
    bool found =
        module && cup_find_attribute(module, &ndarray, &array_class) > 0 &&
        PyType_Check(array_class) && PyType_IsSubtype(python, (PyTypeObject *)array_class) &&
        cup_find_attribute(module, &cuda, &package) > 0 &&
        (get_current_stream || cup_find_attribute(package, &getter, &get_current_stream) > 0);
    *exactly = array_class == (PyObject *)python;
    if (found && !cup_cupy_class) cup_cupy_class = (PyTypeObject *)Py_NewRef(array_class);
    Py_XDECREF(module);
    Py_XDECREF(array_class);
    Py_XDECREF(package);
    return PyErr_Occurred() ? -1 : found;
}

/* An attribute that CuPy defines in C. Using its descriptor spares Python's search for that. */
typedef struct {
    cup_name name;
    PyTypeObject *of_class; /* owned: the first class that it was read from */
    PyObject *descriptor;   /* owned; NULL if the attribute is of another kind there */
    descrgetfunc get;
} member;

static CUP_APART PyObject *search_member(PyObject *object, member *wanted) {
    if (!wanted->of_class) {
        PyObject *found;
        wanted->of_class = (PyTypeObject *)Py_NewRef((PyObject *)Py_TYPE(object));
        wanted->get = (descrgetfunc)(uintptr_t)PyType_GetSlot(&PyGetSetDescr_Type, Py_tp_descr_get);
        if (cup_find_attribute((PyObject *)wanted->of_class, &wanted->name, &found) < 0)
            return NULL;
        if (found && Py_TYPE(found) != &PyGetSetDescr_Type) Py_CLEAR(found);
        wanted->descriptor = found;
    }
    return cup_attribute(object, &wanted->name);
}

static CUP_INLINE PyObject *read_member(PyObject *object, member *wanted) {
    bool known = Py_TYPE(object) == wanted->of_class && wanted->descriptor;
    return known ? wanted->get(wanted->descriptor, object, NULL) : search_member(object, wanted);
}

/* Consumes `holder`, a stream or a pointer of CuPy's. */
static int take_address(PyObject *holder, member *ptr, uint64_t *address) {
    int failed = holder ? cup_take_unsigned(read_member(holder, ptr), address) : -1;
    Py_XDECREF(holder);
    return failed;
}

int cup_cupy_stream(cup_consumer *consumer, uint64_t *stream) {
    static member ptr = {.name.text = "ptr"};
    if (!consumer->cupy_stream) {
        if (take_address(PyObject_CallNoArgs(get_current_stream), &ptr, &consumer->cupy_stream) < 0)
            return -1;
        if (!consumer->cupy_stream) consumer->cupy_stream = CUP_LEGACY_STREAM;
    }
    *stream = consumer->cupy_stream;
    return 0;
}

PyObject *cup_cupy_base(PyObject *array) {
    static member base_member = {.name.text = "base"};
    PyObject *base = read_member(array, &base_member);
    if (!base || Py_TYPE(base) == Py_TYPE(array)) return base;
    Py_DECREF(base);
    return Py_NewRef(array);
}

int cup_locate_cupy(PyObject *object, cup_consumer *consumer, cup_array *array) {
    static member contiguous = {.name.text = "_c_contiguous"};
    static member data = {.name.text = "data"}, ptr = {.name.text = "ptr"};
    PyObject *dense = read_member(object, &contiguous);
    if (!dense) return -1;
    array->dense = dense == Py_True;
    Py_DECREF(dense);
    if (!array->dense) return 0;
    if (take_address(read_member(object, &data), &ptr, &array->address) < 0) return -1;
    if (consumer->wants_element && cup_element_of(object, &array->element) < 0) return -1;
    if (consumer->stream == CUP_NO_STREAM) return 1;
    return cup_cupy_stream(consumer, &array->stream) < 0 ? -1 : 1;
}

int cup_read_cupy(PyObject *object, cup_consumer *consumer, cup_array *array) {
    static member nbytes = {.name.text = "nbytes"};
    int found = cup_locate_cupy(object, consumer, array);
    if (found <= 0) return found;
    return cup_take_unsigned(read_member(object, &nbytes), &array->size) < 0 ? -1 : 1;
}
