/* HostMemory: pinned memory that the driver allocated, as other libraries take it.
 *
 * Whoever takes it gets a lease, and it cannot be freed while there is one. PyTorch releases a
 * buffer at once but keeps the buffer's owner, which is why a lease is an object of its own.
 * numpy.ndarray(buffer=...) and __cuda_array_interface__ keep only the HostMemory. After those, the
 * driver frees it when that object goes. */

#include "driver.h"

PyTypeObject *cup_host_memory_class;
cup_host_memory *cup_all_host_memory;

static PyTypeObject *lease_class;

typedef struct {
    PyObject ob_base;
    cup_host_memory *memory;
} lease;

cup_host_memory *cup_new_host_memory(uint64_t address, uint64_t size) {
    uint64_t context = cup_lasting_context(cup_current_context());
    cup_host_memory *self = (cup_host_memory *)PyType_GenericAlloc(cup_host_memory_class, 0);
    if (!self) return NULL;
    self->handle.type = &cup_type_address;
    if (!address) return self;
    self->handle.bits = address;
    self->handle.numbers[CUP_SIZE] = size;
    self->handle.numbers[CUP_CONTEXT] = context;
    self->link = &cup_all_host_memory;
    self->next = cup_all_host_memory;
    if (self->next) self->next->link = &self->next;
    cup_all_host_memory = self;
    if (cup_remember(&self->handle) < 0) Py_CLEAR(self);
    return self;
}

/* While it is known, the registry has one reference. */
bool cup_is_in_use(const cup_host_memory *self) {
    bool referred_to = Py_REFCNT((PyObject *)self) > (self->handle.known ? 1 : 0);
    return self->leases || self->handle.loans || (self->unleased && referred_to);
}

void cup_forget_host_memory(cup_host_memory *self) {
    if (!self->link) return;
    *self->link = self->next;
    if (self->next) self->next->link = self->link;
    self->link = NULL;
    Py_CLEAR(self->guard);
}

/* Needs no GIL. It may come at any time, so it must not end a capture. */
static void free_late(uint64_t address, CUcontext context) {
    if (cup_quietly(cuCtxPushCurrent_v2(context)) != CUDA_SUCCESS) return;
    CUstreamCaptureMode before = cup_set_capture_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
    cup_quietly(cuMemFreeHost(cup_pointer(address)));
    cup_set_capture_mode(before);
    cup_quietly(cuCtxPopCurrent_v2(&context));
}

static void finish(cup_host_memory *self) {
    if (self->link && self->freed_late)
        CUP_WITHOUT_GIL(
            free_late(self->handle.bits, cup_pointer(self->handle.numbers[CUP_CONTEXT])));
    cup_forget_host_memory(self);
}

static void memory_dealloc(PyObject *self) {
    CUP_LOCKED(finish((cup_host_memory *)self));
    cup_deallocate(self);
}

/* Leases */

static PyObject *new_lease(cup_host_memory *memory) {
    if (memory->handle.ended) {
        cup_refuse_ended(&memory->handle);
        return NULL;
    }
    lease *made = PyObject_New(lease, lease_class);
    if (!made) return NULL;
    made->memory = (cup_host_memory *)Py_NewRef((PyObject *)memory);
    memory->leases++;
    return cup_for_any_thread((PyObject *)made);
}

static void lease_dealloc(PyObject *self) {
    cup_host_memory *memory = ((lease *)self)->memory;
    CUP_LOCKED(memory->leases--);
    Py_DECREF((PyObject *)memory);
    cup_deallocate(self);
}

static int lease_get_buffer(PyObject *self, Py_buffer *view, int flags) {
    const cup_handle *memory = &((lease *)self)->memory->handle;
    return PyBuffer_FillInfo(view, self, cup_pointer(memory->bits),
                             (Py_ssize_t)memory->numbers[CUP_SIZE], 0, flags);
}

/* Exports */

static PyObject *take_lease(PyObject *object, bool unleased) {
    cup_host_memory *self = (cup_host_memory *)object;
    PyObject *taken = new_lease(self);
    if (taken && unleased) self->unleased = true;
    return taken;
}

/* numpy.ndarray is known by asking for a buffer that is contiguous in either order. */
static int memory_get_buffer(PyObject *self, Py_buffer *view, int flags) {
    PyObject *taken;
    view->obj = NULL;
    CUP_LOCKED(taken = take_lease(self, (flags & PyBUF_ANY_CONTIGUOUS) == PyBUF_ANY_CONTIGUOUS));
    int failed = taken ? lease_get_buffer(taken, view, flags) : -1;
    Py_XDECREF(taken);
    return failed;
}

/* numpy.frombuffer holds on to a buffer only if its class has this. */
static void memory_release_buffer(PyObject *self, Py_buffer *view) {
    (void)self, (void)view;
}

static PyObject *memory_interface(PyObject *self, void *unused) {
    (void)unused;
    const cup_handle *memory = (cup_handle *)self;
    PyObject *taken;
    CUP_LOCKED(taken = take_lease(self, true));
    if (!taken) return NULL;
    Py_DECREF(taken);
    return Py_BuildValue(
        "{s(K) ss s(KO) sO si}", "shape", (unsigned long long)memory->numbers[CUP_SIZE], "typestr",
        "|u1", "data", (unsigned long long)memory->bits, Py_False, "stream", Py_None, "version", 3);
}

static PyObject *memory_dlpack(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
    PyObject *stream, *version = Py_None, *device = Py_None, *copy = Py_None, *taken;
    int major = 0, minor;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|$OOOO:__dlpack__", names, &stream,
                                     &version, &device, &copy) ||
        (version != Py_None && !PyArg_Parse(version, "(ii):max_version", &major, &minor)))
        return NULL;
    if (copy == Py_True) return PyErr_Format(PyExc_BufferError, "HostMemory makes no copies");
    CUP_LOCKED(taken = take_lease(self, false));
    const cup_handle *memory = (cup_handle *)self;
    PyObject *capsule =
        taken ? cup_export_pinned(taken, cup_pointer(memory->bits),
                                  (int64_t)memory->numbers[CUP_SIZE], major >= 1, device)
              : NULL;
    Py_XDECREF(taken);
    return capsule;
}

static PyObject *memory_dlpack_device(PyObject *self, PyObject *unused) {
    (void)self, (void)unused;
    return cup_pinned_device();
}

static Py_ssize_t memory_length(PyObject *self) {
    return (Py_ssize_t)((cup_handle *)self)->numbers[CUP_SIZE];
}

static PyObject *memory_int(PyObject *self) {
    return PyLong_FromUnsignedLongLong(((cup_handle *)self)->bits);
}

static PyObject *memory_repr(PyObject *self) {
    const cup_handle *memory = (cup_handle *)self;
    return PyUnicode_FromFormat("<%sHostMemory of %zd bytes at %p>", memory->ended ? "freed " : "",
                                memory_length(self), cup_pointer(memory->bits));
}

int cup_init_host_memory(PyObject *module) {
    static PyMethodDef methods[] = {
        {"__dlpack__", (PyCFunction)(void (*)(void))memory_dlpack, METH_VARARGS | METH_KEYWORDS,
         "__dlpack__($self, /, *, stream=None, max_version=None, dl_device=None, "
         "copy=None)\n--\n\n"},
        {"__dlpack_device__", memory_dlpack_device, METH_NOARGS, NULL},
        CUP_WITH_METHODS,
        {0},
    };
    static PyGetSetDef attributes[] = {
        {"__cuda_array_interface__", memory_interface, NULL, NULL, NULL},
        {0},
    };
    PyType_Slot slots[] = {
        CUP_SLOT(Py_tp_dealloc, memory_dealloc),
        CUP_SLOT(Py_tp_repr, memory_repr),
        CUP_SLOT(Py_bf_getbuffer, memory_get_buffer),
        CUP_SLOT(Py_bf_releasebuffer, memory_release_buffer),
        CUP_SLOT(Py_mp_length, memory_length),
        CUP_SLOT(Py_nb_int, memory_int),
        {Py_tp_methods, methods},
        {Py_tp_getset, attributes},
        {Py_tp_doc,
         "Pinned memory as a buffer. It lasts until cuMemFreeHost, or as long as its context."},
        {0},
    };
    PyType_Slot lease_slots[] = {
        CUP_SLOT(Py_tp_dealloc, lease_dealloc),
        CUP_SLOT(Py_bf_getbuffer, lease_get_buffer),
        {0},
    };
    unsigned flags = Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION;
    lease_class = cup_make_class("cuload._Lease", sizeof(lease), flags, lease_slots, NULL);
    if (!lease_class) return -1;
    cup_host_memory_class =
        cup_make_class("cuload.HostMemory", sizeof(cup_host_memory), flags, slots, NULL);
    return cup_host_memory_class ? PyModule_AddType(module, cup_host_memory_class) : -1;
}
