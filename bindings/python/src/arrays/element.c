/* The type of an array's elements, from each of the ways in which it is told. */

#include "arrays.h"

/* NumPy's letters, in the order of cup_element_kind. It has none for bfloat16. */
static const char letters[] = "iufV cb";

cup_element cup_element_from_text(const char *text, size_t size) {
    enum { LARGEST = 16 };
    bool big_endian = *text == '>' && size > 1;
    text += strspn(text, "<>|=");
    const char *letter = *text && !big_endian ? strchr(letters, *text) : NULL;
    if (*text == 'V' && size > LARGEST) return (cup_element){0};
    if (!letter || size > LARGEST) return (cup_element){CUP_NO_NUMBERS, CHAR_BIT};
    return (cup_element){(uint8_t)(letter - letters), (uint8_t)(CHAR_BIT * size)};
}

static int read_dtype(PyObject *dtype, cup_element *element) {
    PyObject *text = PyObject_GetAttrString(dtype, "str");
    PyObject *name = text ? PyObject_GetAttrString(dtype, "name") : NULL;
    const char *type = name ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    if (type)
        *element =
            cup_element_from_text(type, strtoull(type + strcspn(type, "0123456789"), NULL, 10));
    if (type && PyUnicode_Check(name) && PyUnicode_CompareWithASCIIString(name, "bfloat16") == 0)
        element->kind = CUP_BFLOATS;
    Py_XDECREF(text);
    Py_XDECREF(name);
    return type ? 0 : -1;
}

/* Most launches have the same few types as the one before. */
static int recall_dtype(PyObject *dtype, cup_element *element) {
    enum { RECENT = 8 };
    static struct {
        PyObject *dtype;
        cup_element element;
    } recent[RECENT];
    static size_t oldest;
    for (size_t i = 0; i < RECENT; i++) {
        if (recent[i].dtype != dtype) continue;
        *element = recent[i].element;
        return 0;
    }
    if (read_dtype(dtype, element) < 0) return -1;
    size_t at = oldest++ % RECENT;
    PyObject *replaced = recent[at].dtype;
    recent[at].dtype = Py_NewRef(dtype);
    recent[at].element = *element;
    Py_XDECREF(replaced);
    return 0;
}

/* Bytes could be anything, and so could a format that is not one plain number. */
static int read_format(PyObject *buffer, cup_element *element) {
    static const char formats[] = "bhilqnHILQNefd?", kinds[] = "iiiiiiuuuuufffb";
    Py_buffer view;
    if (PyObject_GetBuffer(buffer, &view, PyBUF_RECORDS_RO) < 0) return -1;
    const char *format = view.format ? view.format + strspn(view.format, "@=<") : "B";
    const char *found = strlen(format) == 1 ? strchr(formats, *format) : NULL;
    if (found) *element = cup_element_from_text(kinds + (found - formats), (size_t)view.itemsize);
    PyBuffer_Release(&view);
    return 0;
}

int cup_element_of(PyObject *array, cup_element *element) {
    static cup_name name = {.text = "dtype"};
    PyObject *dtype;
    int found = cup_find_attribute(array, &name, &dtype);
    if (found <= 0) return found < 0 ? -1 : read_format(array, element);
    int failed = recall_dtype(dtype, element);
    Py_DECREF(dtype);
    return failed;
}

PyObject *cup_element_name(cup_element element) {
    static const char *const names[] = {"int", "uint", "float", "void", "bfloat", "complex"};
    if (element.kind == CUP_BOOLS) return PyUnicode_FromString("bool");
    if (element.kind == CUP_NO_NUMBERS) return PyUnicode_FromString("no native numbers");
    if (element.kind > CUP_BOOLS)
        return PyUnicode_FromFormat("float%d (DLPack's kind %d)", element.bits, element.kind);
    return PyUnicode_FromFormat("%s%d", names[element.kind], element.bits);
}
