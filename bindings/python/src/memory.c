/* Buffers, and how many of their bytes the driver will touch. */

#include "binding.h"

/* Whether a format of the struct module has an `O` outside the names of its members. */
static bool names_objects(const char *format) {
    for (bool in_name = false; format && *format; format++) {
        if (*format == 'O' && !in_name) return true;
        in_name ^= *format == ':';
    }
    return false;
}

/* The format is asked for apart, since that takes time and NumPy has none for dates. */
static bool holds_objects(PyObject *object) {
    Py_buffer view;
    if (PyObject_GetBuffer(object, &view, PyBUF_RECORDS_RO) < 0) {
        PyErr_Clear();
        return false;
    }
    bool found = names_objects(view.format);
    PyBuffer_Release(&view);
    return found;
}

int cup_get_buffer(PyObject *object, Py_buffer *view, bool writable) {
    if (PyObject_GetBuffer(object, view, PyBUF_SIMPLE) < 0) {
        if (PyObject_CheckBuffer(object)) return -1;
        PyErr_Clear();
        return cup_expected(PyLong_Check(object) ? "a buffer, such as host_view(address, size)"
                                                 : "a buffer",
                            object);
    }
    bool objects = view->itemsize >= (Py_ssize_t)sizeof(void *) && holds_objects(object);
    if (!objects && (!writable || !view->readonly)) return 0;
    PyBuffer_Release(view);
    return cup_fail(PyExc_TypeError, objects
                                         ? "this array holds Python objects, not their values"
                                         : "the driver writes to this buffer, but it is read-only");
}

/* Sizes are doubles, which cannot wrap round and are exact far beyond any real buffer. */
int cup_check_length(const Py_buffer *view, double needed) {
    if (needed <= (double)view->len) return 0;
    char digits[80];
    snprintf(digits, sizeof digits, "%.0f", needed);
    return cup_fail(PyExc_ValueError, "needs %s bytes, but the buffer has %zd", digits, view->len);
}

static double larger(double a, double b) {
    return a > b ? a : b;
}

/* The driver takes a pitch or a number of rows of zero to mean as many as the copy needs. */
double cup_pitched_size(const cup_frame *frame, const cup_geometry *geometry) {
#define MEMBER(name) ((double)cup_sibling(frame, geometry->name))
    if (MEMBER(memory_type) != CU_MEMORYTYPE_HOST) return -1;
    double depth = geometry->depth < 0 ? 1 : MEMBER(depth);
    if (MEMBER(width) == 0 || MEMBER(height) == 0 || depth == 0) return 0;
    double right = MEMBER(x) + MEMBER(width), bottom = MEMBER(y) + MEMBER(height);
    double pitch = MEMBER(pitch) != 0 ? larger(MEMBER(pitch), MEMBER(width)) : right;
    double rows = MEMBER(rows) != 0 ? larger(MEMBER(rows), MEMBER(height)) : bottom;
    return ((MEMBER(z) + depth - 1) * rows + bottom - 1) * pitch + right;
#undef MEMBER
}

/* A number in the header of an image. One that is cut off counts as zero. */
static double number_at(const Py_buffer *view, double offset, size_t size) {
    uint64_t number = 0;
    if (offset + (double)size <= (double)view->len)
        memcpy(&number, (const char *)view->buf + (size_t)offset, size);
    return (double)number;
}

/* The header of a 64-bit ELF file, its two tables, and the sections that have contents. */
static double elf_size(const Py_buffer *view) {
    enum { HEADER = 64, NO_BITS = 8, FIRST_OF_PROCESSOR = 0x70000000 };
    double table = number_at(view, 40, 8), step = number_at(view, 58, 2);
    double count = number_at(view, 60, 2);
    double size = larger(HEADER, table + step * count);
    size = larger(size, number_at(view, 32, 8) + number_at(view, 54, 2) * number_at(view, 56, 2));
    for (int i = 1; i < (int)count; i++) {
        double section = table + i * step, type = number_at(view, section + 4, 4);
        if (type != NO_BITS && type < FIRST_OF_PROCESSOR)
            size =
                larger(size, number_at(view, section + 24, 8) + number_at(view, section + 32, 8));
    }
    return size;
}

/* A copy of the image, which like all `bytes` has a NUL behind it. */
static PyObject *copy_image(const cup_frame *frame, const cup_field *field, PyObject *object) {
    Py_buffer view;
    PyObject *source = PyUnicode_Check(object) ? PyUnicode_AsUTF8String(object) : Py_NewRef(object);
    int failed = !source || cup_get_buffer(source, &view, false) < 0;
    Py_XDECREF(source);
    if (failed) return NULL;
    uint64_t size = field->a < 0 ? (uint64_t)view.len : cup_sibling(frame, field->a);
    PyObject *copy = cup_check_length(&view, (double)size) < 0
                         ? NULL
                         : PyBytes_FromStringAndSize(view.buf, (Py_ssize_t)size);
    PyBuffer_Release(&view);
    return copy;
}

/* The driver reads an image to its own end: a binary must be whole, and text must end in NUL. */
int cup_pass_image(cup_frame *frame, const cup_field *field, PyObject *object) {
    enum { ELF = 0x464C457F, FAT_WRAPPER = 0x466243B1, FAT_HEADER = 16 };
    const double fat = 0xBA55ED50;
    cup_note *copy = cup_hold(frame->scope, copy_image(frame, field, object));
    if (!copy) return -1;
    Py_buffer view = {.buf = PyBytes_AsString(copy->object), .len = PyBytes_Size(copy->object)};
    double magic = number_at(&view, 0, 4), needed = 0;
    if (magic == FAT_WRAPPER)
        return cup_fail(PyExc_ValueError, "this wrapper only points at a fat binary: pass that");
    if (magic == ELF) needed = elf_size(&view);
    if (magic == fat) needed = larger(FAT_HEADER, number_at(&view, 6, 2) + number_at(&view, 8, 8));
    *cup_slot(frame, field) = view.buf;
    return cup_check_length(&view, needed) < 0 ? cup_blame("the image is cut short") : 0;
}
