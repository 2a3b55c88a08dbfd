/* __cuda_array_interface__, versions 0 to 3. */

#include "arrays.h"

static int malformed(const cup_name *key) {
    return cup_fail(PyExc_TypeError, "the '%s' of __cuda_array_interface__ is malformed",
                    key->text);
}

/* Borrowed. NULL if it is absent. */
static PyObject *item(PyObject *interface, cup_name *key) {
    return cup_interned(key) ? PyDict_GetItem(interface, key->interned) : NULL;
}

static bool is_given(PyObject *value) {
    return value && value != Py_None;
}

/* An empty array may be at None. */
static int read_data(PyObject *interface, cup_array *array) {
    static cup_name key = {.text = "data"};
    PyObject *data = item(interface, &key);
    if (!data || !PyTuple_Check(data) || PyTuple_Size(data) != 2) return malformed(&key);
    PyObject *address = PyTuple_GetItem(data, 0);
    if (address != Py_None && cup_take_unsigned(PyNumber_Index(address), &array->address) < 0)
        return malformed(&key);
    int readonly = PyObject_IsTrue(PyTuple_GetItem(data, 1));
    array->readonly = readonly > 0;
    return readonly < 0 ? -1 : 0;
}

/* Such as "<f4". The number counts bytes, or for the kind U characters of four bytes each. */
static int read_element(PyObject *interface, cup_array *array, double *size) {
    static cup_name key = {.text = "typestr"};
    PyObject *type = item(interface, &key);
    const char *text = type && PyUnicode_Check(type) ? PyUnicode_AsUTF8AndSize(type, NULL) : NULL;
    const char *digits = text ? strpbrk(text, "0123456789") : NULL;
    if (!digits || digits == text) return malformed(&key);
    *size = (double)strtoull(digits, NULL, 10) * (digits[-1] == 'U' ? 4 : 1);
    array->element = cup_element_from_text(text, strtoull(digits, NULL, 10));
    return 0;
}

static int add_axes(cup_layout *layout, PyObject *shape, PyObject *strides) {
    for (Py_ssize_t i = PyTuple_Size(shape); i-- > 0;) {
        long long length = PyLong_AsLongLong(PyTuple_GetItem(shape, i));
        if (length < 0) return -1;
        double stride =
            strides ? (double)PyLong_AsLongLong(PyTuple_GetItem(strides, i)) : layout->dense_size;
        if (PyErr_Occurred()) return -1;
        cup_add_axis(layout, (double)length, stride);
    }
    return 0;
}

static int read_layout(PyObject *interface, cup_array *array) {
    static cup_name shape_key = {.text = "shape"}, strides_key = {.text = "strides"};
    PyObject *shape = item(interface, &shape_key), *strides = item(interface, &strides_key);
    double element = 0;
    if (read_element(interface, array, &element) < 0) return -1;
    cup_layout layout = cup_one_element(element);
    bool strided = is_given(strides);
    shape = shape ? cup_as_tuple(shape) : NULL;
    strides = shape && strided ? cup_as_tuple(strides) : NULL;
    bool agree = shape && (!strided || (strides && PyTuple_Size(strides) == PyTuple_Size(shape)));
    int failed = agree ? add_axes(&layout, shape, strides) : -1;
    Py_XDECREF(shape);
    Py_XDECREF(strides);
    return failed ? malformed(&shape_key) : cup_set_layout(array, layout);
}

static int read_all(PyObject *interface, cup_array *array, bool *tells_stream) {
    static cup_name mask_key = {.text = "mask"}, stream_key = {.text = "stream"};
    if (is_given(item(interface, &mask_key)))
        return cup_fail(PyExc_ValueError, "the array has a mask, which the driver would ignore");
    if (read_data(interface, array) < 0 || read_layout(interface, array) < 0) return -1;
    PyObject *stream = item(interface, &stream_key);
    *tells_stream = stream != NULL;
    if (!is_given(stream)) return 0;
    if (cup_take_unsigned(PyNumber_Index(stream), &array->stream) < 0)
        return malformed(&stream_key);
    if (!array->stream) array->stream = CUP_LEGACY_STREAM;
    return 0;
}

int cup_read_interface(PyObject *object, cup_array *array, bool *tells_stream) {
    static cup_name name = {.text = "__cuda_array_interface__"};
    PyObject *offered;
    int found = cup_find_attribute(object, &name, &offered);
    if (found <= 0) return found;
    /* Its items are borrowed while other code runs, so they come from a copy. */
    PyObject *interface = PyDict_Check(offered) ? PyDict_Copy(offered) : NULL;
    if (!PyDict_Check(offered)) cup_expected("a dict as __cuda_array_interface__", offered);
    Py_DECREF(offered);
    int failed = !interface || read_all(interface, array, tells_stream) < 0;
    Py_XDECREF(interface);
    return failed ? -1 : 1;
}
