/* Pinned allocations, and what else the driver keeps using until a call releases it. */

#include "binding.h"

PyTypeObject *cup_host_memory_class;

/* By the address or handle that a later call will release. */
static PyObject *kept;

typedef struct {
    PyObject ob_base;
    void *address;
    Py_ssize_t size, exports;
    CUcontext context;
    CUdevice retained; /* the device whose primary context it holds on to, or -1 */
    bool freed;
} host_memory;

static host_memory *as_memory(PyObject *object) {
    return object && Py_TYPE(object) == cup_host_memory_class ? (host_memory *)object : NULL;
}

/* Start with `*at` zero. NULL after the last. */
static host_memory *next_memory(Py_ssize_t *at) {
    for (PyObject *object; PyDict_Next(kept, at, NULL, &object);)
        if (as_memory(object)) return as_memory(object);
    return NULL;
}

int cup_keep(uint64_t address, PyObject *object) {
    return cup_insert(kept, address, object);
}

/* The end of a context, which frees its pinned memory */

/* NULL if it is not active. */
static CUcontext primary_context(CUdevice device) {
    CUcontext context = NULL;
    unsigned flags;
    int active = 0;
    PyThreadState *thread = PyEval_SaveThread();
    cuload_take_error(cuDevicePrimaryCtxGetState(device, &flags, &active));
    if (active && cuDevicePrimaryCtxRetain(&context, device) == CUDA_SUCCESS)
        cuDevicePrimaryCtxRelease_v2(device);
    PyEval_RestoreThread(thread);
    return context;
}

/* `data` is the context, and `detail` the call. */
static int after_context(cup_note *note, bool succeeded) {
    const cup_frame *frame = note->detail;
    if (!succeeded) return 0;
    if (frame->function->traits & CUP_COUNTED && primary_context((CUdevice)cup_sibling(frame, 0)))
        return 0;
    PyObject *all = PyDict_Values(kept);
    int failed = all ? 0 : -1;
    for (Py_ssize_t i = 0; !failed && i < PyList_Size(all); i++) {
        host_memory *memory = as_memory(PyList_GetItem(all, i));
        if (!memory || memory->context != note->data) continue;
        memory->freed = true;
        failed = cup_insert(kept, (uintptr_t)memory->address, NULL);
    }
    Py_XDECREF(all);
    return failed;
}

/* Nobody can tell whether a reference is the last, so memory in use takes one of its own. */
static void retain_primary(host_memory *memory, CUdevice device) {
    CUcontext context;
    if (memory->retained >= 0) return;
    memory->retained = device;
    PyThreadState *thread = PyEval_SaveThread();
    cuDevicePrimaryCtxRetain(&context, device);
    PyEval_RestoreThread(thread);
}

static int release_context(const cup_frame *frame) {
    Py_ssize_t at = 0;
    host_memory *memory = next_memory(&at);
    if (!memory) return 0;
    CUdevice device = (CUdevice)cup_sibling(frame, 0);
    CUcontext context = frame->fields->type == &cup_type_CUcontext ? frame->cells->pointer
                                                                   : primary_context(device);
    for (at = 0; context && (memory = next_memory(&at)) != NULL;) {
        if (memory->context != context || !memory->exports) continue;
        if (!(frame->function->traits & CUP_COUNTED))
            return cup_fail(PyExc_BufferError,
                            "an array or memoryview still uses pinned memory of this context");
        retain_primary(memory, device);
        return 0;
    }
    if (!context) return 0;
    cup_note *note = cup_hold(frame->scope, Py_NewRef(Py_None));
    if (!note) return -1;
    note->after = after_context;
    note->data = context;
    note->detail = frame;
    return 0;
}

/* The reference passes to other memory of the context while there is any. */
static void give_up_primary(const host_memory *freed) {
    host_memory *memory;
    for (Py_ssize_t at = 0; (memory = next_memory(&at)) != NULL;) {
        if (memory->context != freed->context) continue;
        if (memory->retained >= 0) break;
        memory->retained = freed->retained;
        return;
    }
    PyThreadState *thread = PyEval_SaveThread();
    cuDevicePrimaryCtxRelease_v2(freed->retained);
    PyEval_RestoreThread(thread);
}

/* Releasing */

static int after_release(cup_note *note, bool succeeded) {
    host_memory *memory = as_memory(note->object);
    cup_forget_signatures();
    if (succeeded && memory && memory->retained >= 0) give_up_primary(memory);
    if (succeeded || note->object == Py_None) return 0;
    if (memory) memory->freed = false;
    return cup_keep((uintptr_t)note->data, note->object);
}

/* The entry goes before the call, since another thread can be given the address right after it. */
int cup_release(const cup_frame *frame) {
    const cup_type *type = frame->fields->type;
    uint64_t address = cup_sibling(frame, 0);
    if ((type == &cup_type_CUcontext || type->kind == CUP_INTEGER) && release_context(frame) < 0)
        return -1;
    cup_forget_declarations(address);
    PyObject *object = cup_lookup(kept, address);
    if (PyErr_Occurred()) return -1;
    host_memory *memory = as_memory(object);
    if (memory && memory->exports)
        return cup_fail(PyExc_BufferError, "an array or memoryview still uses this memory");
    cup_note *note = cup_hold(frame->scope, Py_NewRef(object ? object : Py_None));
    if (!note) return -1;
    note->after = after_release;
    note->data = (void *)(uintptr_t)address;
    if (memory) memory->freed = true;
    return object ? cup_insert(kept, address, NULL) : 0;
}

/* HostMemory */

int cup_pinned_address(PyObject *object, uint64_t *bits) {
    Py_buffer view;
    if (!PyObject_CheckBuffer(object)) return 0;
    if (cup_get_buffer(object, &view, false) < 0) return -1;
    *bits = (uintptr_t)view.buf;
    PyBuffer_Release(&view);
    return as_memory(object) || cup_lookup(kept, *bits) ? 1 : PyErr_Occurred() ? -1 : 0;
}

bool cup_in_host_memory(const void *address) {
    const host_memory *memory;
    for (Py_ssize_t at = 0; (memory = next_memory(&at)) != NULL;)
        if ((uintptr_t)address - (uintptr_t)memory->address < (size_t)memory->size) return true;
    return false;
}

PyObject *cup_host_memory(void *address, uint64_t size) {
    host_memory *memory = (host_memory *)cup_allocate(cup_host_memory_class);
    if (!memory) return NULL;
    memory->retained = -1;
    if (!address) return (PyObject *)memory;
    memory->address = address;
    memory->size = (Py_ssize_t)size;
    PyThreadState *thread = PyEval_SaveThread();
    cuload_take_error(cuPointerGetAttribute((void *)&memory->context, CU_POINTER_ATTRIBUTE_CONTEXT,
                                            (uintptr_t)address));
    PyEval_RestoreThread(thread);
    if (cup_keep((uintptr_t)address, (PyObject *)memory) < 0) Py_CLEAR(memory);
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

int cup_init_pinned(PyObject *module) {
    PyType_Slot slots[] = {
        CUP_SLOT(Py_tp_dealloc, cup_deallocate),
        CUP_SLOT(Py_tp_repr, memory_repr),
        CUP_SLOT(Py_bf_getbuffer, memory_get_buffer),
        CUP_SLOT(Py_bf_releasebuffer, memory_release_buffer),
        CUP_SLOT(Py_mp_length, memory_length),
        CUP_SLOT(Py_nb_int, memory_int),
        {Py_tp_doc,
         "Pinned memory as a buffer. It lasts until cuMemFreeHost, or as long as its context."},
        {0},
    };
    unsigned flags = Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION;
    kept = PyDict_New();
    if (!kept) return -1;
    cup_host_memory_class =
        cup_make_class("cuload.HostMemory", sizeof(host_memory), flags, slots, NULL);
    return cup_host_memory_class ? PyModule_AddType(module, cup_host_memory_class) : -1;
}
