/* Host memory: buffers and their lengths, pinned allocations, and what the driver keeps using. */

#include "binding.h"

PyTypeObject *cup_host_memory_class;

/* By the address or handle that a later call will release. */
static PyObject *kept;

typedef struct {
    PyObject ob_base;
    void *address;
    Py_ssize_t size, exports;
    bool freed;
} host_memory;

int cup_get_buffer(PyObject *object, Py_buffer *view, bool writable) {
    if (PyObject_GetBuffer(object, view, PyBUF_SIMPLE) < 0) {
        if (PyObject_CheckBuffer(object)) return -1;
        PyErr_Clear();
        return cup_expected(PyLong_Check(object) ? "a buffer, such as host_view(address, size)"
                                                 : "a buffer",
                            object);
    }
    if (!writable || !view->readonly) return 0;
    PyBuffer_Release(view);
    return cup_fail(PyExc_TypeError, "the driver writes to this buffer, but it is read-only");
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

static PyObject *key_of(uint64_t address) {
    return PyLong_FromUnsignedLongLong(address);
}

int cup_keep(uint64_t address, PyObject *object) {
    PyObject *key = key_of(address);
    int failed = key ? PyDict_SetItem(kept, key, object) : -1;
    Py_XDECREF(key);
    return failed;
}

/* Borrowed; NULL without an exception if there is none. */
static PyObject *find_kept(uint64_t address) {
    PyObject *key = key_of(address), *object = key ? PyDict_GetItemWithError(kept, key) : NULL;
    Py_XDECREF(key);
    return object;
}

static int after_release(cup_note *note, bool succeeded) {
    cup_forget_signatures();
    if (succeeded || note->object == Py_None) return 0;
    if (Py_TYPE(note->object) == cup_host_memory_class)
        ((host_memory *)note->object)->freed = false;
    return cup_keep((uintptr_t)note->data, note->object);
}

/* The entry goes before the call, since another thread can be given the address right after it. */
int cup_release(cup_scope *scope, uint64_t address) {
    PyObject *object = find_kept(address);
    if (PyErr_Occurred()) return -1;
    host_memory *memory =
        object && Py_TYPE(object) == cup_host_memory_class ? (host_memory *)object : NULL;
    if (memory && memory->exports)
        return cup_fail(PyExc_BufferError, "an array or memoryview still uses this memory");
    cup_note *note = cup_hold(scope, Py_NewRef(object ? object : Py_None));
    if (!note) return -1;
    note->after = after_release;
    note->data = (void *)(uintptr_t)address;
    if (memory) memory->freed = true;
    cup_note *key = object ? cup_hold(scope, key_of(address)) : NULL;
    return !object ? 0 : key ? PyDict_DelItem(kept, key->object) : -1;
}

int cup_pinned_address(PyObject *object, uint64_t *bits) {
    Py_buffer view;
    if (!PyObject_CheckBuffer(object)) return 0;
    if (cup_get_buffer(object, &view, false) < 0) return -1;
    *bits = (uintptr_t)view.buf;
    PyBuffer_Release(&view);
    return Py_TYPE(object) == cup_host_memory_class || find_kept(*bits) ? 1
           : PyErr_Occurred()                                           ? -1
                                                                        : 0;
}

PyObject *cup_host_memory(void *address, uint64_t size) {
    host_memory *memory = (host_memory *)cup_allocate(cup_host_memory_class);
    if (!memory) return NULL;
    memory->address = address;
    memory->size = address ? (Py_ssize_t)size : 0;
    if (address && cup_keep((uintptr_t)address, (PyObject *)memory) < 0) Py_CLEAR(memory);
    return (PyObject *)memory;
}

static int memory_get_buffer(PyObject *object, Py_buffer *view, int flags) {
    host_memory *self = (host_memory *)object;
    view->obj = NULL;
    if (self->freed) return cup_fail(PyExc_ValueError, "this memory has been freed");
    if (PyBuffer_FillInfo(view, object, self->address, self->size, 0, flags) < 0) return -1;
    self->exports++;
    return 0;
}

static void memory_release_buffer(PyObject *self, Py_buffer *view) {
    (void)view;
    ((host_memory *)self)->exports--;
}

static Py_ssize_t memory_length(PyObject *self) {
    return ((host_memory *)self)->size;
}

static PyObject *memory_int(PyObject *self) {
    return PyLong_FromVoidPtr(((host_memory *)self)->address);
}

static PyObject *memory_repr(PyObject *object) {
    const host_memory *self = (host_memory *)object;
    return PyUnicode_FromFormat("<%sHostMemory of %zd bytes at %p>", self->freed ? "freed " : "",
                                self->size, self->address);
}

int cup_init_memory(PyObject *module) {
    PyType_Slot slots[] = {
        CUP_SLOT(Py_tp_dealloc, cup_deallocate),
        CUP_SLOT(Py_tp_repr, memory_repr),
        CUP_SLOT(Py_bf_getbuffer, memory_get_buffer),
        CUP_SLOT(Py_bf_releasebuffer, memory_release_buffer),
        CUP_SLOT(Py_mp_length, memory_length),
        CUP_SLOT(Py_nb_int, memory_int),
        {Py_tp_doc, "Pinned memory as a buffer. It lasts until cuMemFreeHost."},
        {0},
    };
    unsigned flags = Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION;
    kept = PyDict_New();
    if (!kept) return -1;
    cup_host_memory_class =
        cup_make_class("cuload.HostMemory", sizeof(host_memory), flags, slots, NULL);
    return cup_host_memory_class ? PyModule_AddType(module, cup_host_memory_class) : -1;
}
