/* A kernel of cuload.compile. To call it is to call cuLaunchKernel, with less to say. */

#include "driver.h"

#include <structmember.h>

/* The stable ABI names this flag from 3.12 on. It is the same in 3.11. */
#ifndef Py_TPFLAGS_HAVE_VECTORCALL
#  define Py_TPFLAGS_HAVE_VECTORCALL (1UL << 11)
#endif

typedef struct {
    PyObject ob_base;
    PyObject *(*call)(PyObject *, PyObject *const *, size_t, PyObject *);
    cup_handle *function; /* it keeps the module alive, in a graph too */
    PyObject *name, *signature_bytes;
    const cup_signature *signature;
    CUcontext context;
    CUdevice device;
    bool in_primary;      /* as the arrays of other libraries are */
    uint64_t most_shared; /* that the driver is known to allow */
} kernel;

/* A kernel is called with these before its own arguments. */
enum { GIVEN_GRID, GIVEN_BLOCK, SHAPES };

/* The shape */

static CUP_INLINE int pass_number(cup_call *call, int index, PyObject *number) {
    return cup_to_bits(call->function->fields[index].type, number, &call->cells[index].bits);
}

static CUP_APART int pass_axes(cup_call *call, int first, PyObject *sequence) {
    PyObject *axes = cup_as_tuple(sequence);
    if (!axes) return -1;
    Py_ssize_t count = Py_SIZE(axes);
    int failed = 0;
    if (count < 1 || count > CUP_AXES)
        failed = cup_fail(PyExc_ValueError, "must have one to three axes, not %zd", count);
    for (int i = 0; i < count && !failed; i++)
        failed = pass_number(call, first + i, PyTuple_GetItem(axes, i));
    Py_DECREF(axes);
    return failed;
}

static CUP_INLINE int pass_shape(cup_call *call, int first, PyObject *shape) {
    call->cells[first + 1].bits = call->cells[first + 2].bits = 1;
    bool has_axes = Py_TYPE(shape) != &PyLong_Type && (PyTuple_Check(shape) || PyList_Check(shape));
    return has_axes ? pass_axes(call, first, shape) : pass_number(call, first, shape);
}

/* Beyond 48 KiB a kernel has to ask. If that is refused, so is the launch, with the reason. */
static CUP_APART void allow_shared(kernel *self, uint64_t bytes) {
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    CUfunction function = cup_pointer(self->function->bits);
    int allowed = 0;
    CUresult status;
    CUP_WITHOUT_GIL(status = cup_quietly(cuFuncGetAttribute(&allowed, limit, function)));
    if (bytes > (uint64_t)allowed && bytes <= INT_MAX)
        CUP_WITHOUT_GIL(status = cup_quietly(cuFuncSetAttribute(function, limit, (int)bytes)));
    if (status == CUDA_SUCCESS && bytes <= INT_MAX) self->most_shared = bytes;
}

static int pass_keyword(cup_call *call, PyObject *name, PyObject *value, bool *has_stream) {
    if (PyUnicode_CompareWithASCIIString(name, "stream") == 0) {
        *has_stream = value != Py_None;
        return cup_pass_reference(call, &cup_type_CUstream, value, &call->cells[CUP_STREAM].bits);
    }
    if (PyUnicode_CompareWithASCIIString(name, "shared") == 0)
        return pass_number(call, CUP_SHARED, value);
    return cup_fail(PyExc_TypeError, "the only keywords are stream and shared");
}

static CUP_APART int pass_keywords(kernel *self, cup_call *call, PyObject *names,
                                   PyObject *const *values, bool *has_stream) {
    for (Py_ssize_t i = 0; i < Py_SIZE(names); i++) {
        PyObject *name = PyTuple_GetItem(names, i);
        if (pass_keyword(call, name, values[i], has_stream) < 0) return cup_blame("%U", name);
    }
    if (call->cells[CUP_SHARED].bits > self->most_shared)
        allow_shared(self, call->cells[CUP_SHARED].bits);
    return 0;
}

/* The place */

static CUP_APART int enter_context(const kernel *self, CUcontext current) {
    if (cup_lasting_context(current) == cup_lasting_context(self->context)) return 0;
    if (current)
        return cup_fail(PyExc_ValueError,
                        "it was compiled in another context than the current one, on device %d",
                        self->device);
    /* If this fails then so does the launch, which says why. */
    CUP_WITHOUT_GIL(cup_quietly(cuCtxSetCurrent(self->context)));
    return 0;
}

/* Chooses among the arrays' streams: one that is being captured, or else the first that is not the
 * legacy stream. */
static int choose_stream(const kernel *self, cup_call *call, PyObject *const *arguments) {
    uint64_t *chosen = &call->cells[CUP_STREAM].bits;
    const PyTypeObject *asked = NULL; /* a class whose arrays all have the same stream */
    for (int i = 0; i < self->signature->count; i++) {
        if (self->signature->parameters[i].kind != CUP_ANY_POINTER) continue;
        PyObject *array = arguments[i];
        if (Py_TYPE(array) == cup_type_CUdeviceptr.python) array = ((cup_handle *)array)->source;
        if (!array || array == Py_None || Py_TYPE(array) == &PyLong_Type) continue;
        if (Py_TYPE(array) == asked) continue;
        uint64_t stream;
        int of_class = cup_own_stream(array, self->device, &call->consumer, &stream);
        if (of_class < 0) return cup_blame("parameter %d", i + 1);
        if (of_class) asked = Py_TYPE(array);
        if (stream == CUP_NO_STREAM || stream == *chosen) continue;
        if (*chosen <= CUP_LEGACY_STREAM || cup_is_capturing(cup_pointer(stream))) *chosen = stream;
    }
    return 0;
}

/* -1 for memory that every device reaches. */
static CUP_APART int device_of(uint64_t address) {
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    int type = 0, managed = 0, device = -1;
    void *answers[] = {&type, &managed, &device};
    CUP_BRIEFLY(
        cup_quietly(cuPointerGetAttributes(sizeof asked / sizeof *asked, asked, answers, address)));
    return type == CU_MEMORYTYPE_DEVICE && !managed ? device : -1;
}

static CUP_APART int check_devices(const kernel *self, const cup_call *call) {
    for (const cup_use *use = call->scope.uses; use; use = use->next) {
        const cup_array *array = &use->memory;
        if (array->device == self->device || array->on_host || !array->size) continue;
        int device = array->device >= 0 || cup_has_many_contexts() ? device_of(array->address) : -1;
        if (device >= 0 && device != self->device)
            return cup_fail(PyExc_ValueError, "it runs on device %d, but an array is on device %d",
                            self->device, device);
    }
    return 0;
}

/* The launch */

static CUP_APART int refuse_count(const kernel *self, Py_ssize_t count) {
    int wanted = self->signature->count;
    if (count < SHAPES) return cup_fail(PyExc_TypeError, "a launch begins with a grid and a block");
    return cup_fail(PyExc_TypeError,
                    "takes %d argument%s after the grid and the block, but got %zd", wanted,
                    wanted == 1 ? "" : "s", count - SHAPES);
}

static CUP_APART int refuse_unloaded(const kernel *self) {
    if (cup_is_alive(self->function)) return -1;
    return cup_fail(PyExc_ValueError, "its module has been unloaded, or its context destroyed");
}

/* A familiar array skips check_devices. So if its device is unknown, there must be no other. */
static CUP_INLINE bool pass_on_own_device(const kernel *self, cup_call *call, PyObject *object,
                                          const cup_parameter *wanted, cup_argument *room) {
    cup_familiar array;
    if (!cup_find_familiar(object, &call->consumer, wanted, &array)) return false;
    bool on_its_device = array.device < 0 ? !cup_has_many_contexts() : array.device == self->device;
    if (on_its_device) room->words[0] = array.address;
    return on_its_device;
}

static CUP_INLINE int pass_arguments(const kernel *self, cup_call *call, PyObject *const *arguments,
                                     bool may_recognize) {
    int count = self->signature->count;
    void **values = cup_room_for_arguments(&call->scope, count);
    if (!values) return -1;
    call->cells[CUP_PARAMS].pointer = (void *)values;
    for (int i = 0; i < count; i++) {
        const cup_parameter *wanted = &self->signature->parameters[i];
        if (may_recognize && pass_on_own_device(self, call, arguments[i], wanted, values[i]))
            continue;
        if (cup_pass_argument(call, arguments[i], wanted, values[i], &values[i]) < 0)
            return cup_blame("parameter %d", i + 1);
    }
    return 0;
}

/* All but the kernel's own arguments. `given` is the grid and the block. */
static CUP_INLINE int pass_shapes(const kernel *self, cup_call *call, PyObject *const *given) {
    cup_cell *cells = call->cells;
    cells[CUP_FUNCTION].bits = self->function->bits;
    cells[CUP_SHARED].bits = cells[CUP_STREAM].bits = cells[CUP_EXTRA].bits = 0;
    if (pass_shape(call, CUP_GRID, given[GIVEN_GRID]) < 0) return cup_blame("grid");
    return pass_shape(call, CUP_BLOCK, given[GIVEN_BLOCK]) < 0 ? cup_blame("block") : 0;
}

typedef struct {
    CUstream stream;
    bool named, captured;
} destination;

static CUP_INLINE int pass_all(kernel *self, cup_call *call, PyObject *const *arguments,
                               Py_ssize_t count, PyObject *keywords, destination *to) {
    if (count != SHAPES + self->signature->count) return refuse_count(self, count);
    if (cup_claim(&call->scope, self->function) < 0) return refuse_unloaded(self);
    CUcontext current = cup_current_context();
    if (current != self->context && enter_context(self, current) < 0) return -1;
    if (pass_shapes(self, call, arguments) < 0) return -1;
    if (keywords && pass_keywords(self, call, keywords, arguments + count, &to->named) < 0)
        return -1;
    if (!to->named && choose_stream(self, call, arguments + SHAPES) < 0) return -1;
    void *stream = call->cells[CUP_STREAM].pointer;
    to->stream = stream ? stream : CU_STREAM_LEGACY;
    to->captured = to->stream != CU_STREAM_LEGACY && cup_is_capturing(to->stream);
    call->consumer.stream = (uintptr_t)to->stream;
    bool may_recognize = !to->captured && self->in_primary && current == self->context;
    if (pass_arguments(self, call, arguments + SHAPES, may_recognize) < 0) return -1;
    return call->scope.uses ? check_devices(self, call) : 0;
}

/* cup_run in line. The driver has just filled the processor's cache, so each call is slow. */
static CUP_INLINE PyObject *run_plainly(cup_call *call) {
    const cup_cell *c = call->cells;
    CUP_WITHOUT_GIL(call->status = cuLaunchKernel(
                        c[CUP_FUNCTION].pointer, c[CUP_GRID].bits, c[CUP_GRID + 1].bits,
                        c[CUP_GRID + 2].bits, c[CUP_BLOCK].bits, c[CUP_BLOCK + 1].bits,
                        c[CUP_BLOCK + 2].bits, c[CUP_SHARED].bits, c[CUP_STREAM].pointer,
                        c[CUP_PARAMS].pointer, NULL));
    if (call->status == CUDA_SUCCESS) Py_RETURN_NONE;
    call->reason = cup_take_reason(&cup_driver, call->status);
    return PyErr_Occurred() ? NULL : cup_finish(call);
}

/* A program that names no stream cannot wait for it, so the arrays' other streams are made to. */
static CUP_INLINE PyObject *run(cup_call *call, destination to) {
    if (to.captured) return cup_run_captured(call, to.stream);
    if (cup_only_enqueues(call)) return run_plainly(call);
    PyObject *result = cup_enqueue_now(call, to.stream);
    if (result && !to.named && cup_make_arrays_wait(call, to.stream) < 0) Py_CLEAR(result);
    return result;
}

static CUP_INLINE PyObject *launch(kernel *self, PyObject *const *arguments, Py_ssize_t count,
                                   PyObject *keywords) {
    cup_call call;
    destination to = {0};
    cup_begin_call(&call, &cup_function_cuLaunchKernel, NULL);
    int failed = pass_all(self, &call, arguments, count, keywords, &to);
    if (failed) cup_blame("%U", self->name);
    PyObject *result = failed ? NULL : run(&call, to);
    cup_end_call(&call);
    return result;
}

/* The class */

static PyObject *kernel_vectorcall(PyObject *self, PyObject *const *arguments, size_t count,
                                   PyObject *keywords) {
    PyObject *result;
    CUP_LOCKED(result = launch((kernel *)self, arguments, cup_argument_count(count), keywords));
    return result;
}

/* For an explicit __call__. A method has Python unpack the tuple and the dict. */
static PyObject *kernel_call(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static PyMethodDef unpacked = {"launch", (PyCFunction)(void (*)(void))kernel_vectorcall,
                                   METH_FASTCALL | METH_KEYWORDS, NULL};
    PyObject *method = PyCFunction_New(&unpacked, self);
    PyObject *result = method ? PyObject_Call(method, arguments, keywords) : NULL;
    Py_XDECREF(method);
    return result;
}

static int fill(kernel *self, cup_handle *function, PyObject *module) {
    self->call = kernel_vectorcall;
    if (!cup_is_alive(function)) return cup_refuse_ended(function);
    self->signature_bytes = cup_find_signature(function, "compile");
    if (!self->signature_bytes) return -1;
    self->signature = (const cup_signature *)PyBytes_AsString(self->signature_bytes);
    self->in_primary = cup_primary_context(self->device) == self->context;
    self->function = cup_stand_for(function->type, function->bits, module, 0);
    if (!self->function) return -1;
    self->function->owner = (cup_handle *)Py_NewRef((PyObject *)function);
    return 0;
}

static PyTypeObject *kernel_class;

static PyObject *make_kernel(PyObject *unused, PyObject *arguments) {
    PyObject *name, *function, *module;
    unsigned long long context;
    int device, failed;
    (void)unused;
    if (!PyArg_ParseTuple(arguments, "UO!OKi", &name, cup_type_CUfunction.python, &function,
                          &module, &context, &device))
        return NULL;
    kernel *self = (kernel *)PyType_GenericAlloc(kernel_class, 0);
    if (!self) return NULL;
    self->name = Py_NewRef(name);
    self->context = cup_pointer(context);
    self->device = device;
    CUP_LOCKED(failed = fill(self, (cup_handle *)function, module));
    if (failed) Py_CLEAR(self);
    return (PyObject *)self;
}

static void kernel_dealloc(PyObject *object) {
    kernel *self = (kernel *)object;
    CUP_LOCKED(cup_let_go((PyObject *)self->function));
    Py_XDECREF(self->signature_bytes);
    Py_XDECREF(self->name);
    cup_deallocate(object);
}

static PyObject *kernel_repr(PyObject *self) {
    return PyUnicode_FromFormat("<cuload.Kernel %U on device %d>", ((kernel *)self)->name,
                                ((kernel *)self)->device);
}

int cup_init_launch(PyObject *module) {
    static PyMemberDef members[] = {
        {"__vectorcalloffset__", T_PYSSIZET, offsetof(kernel, call), READONLY, NULL},
        {"name", T_OBJECT_EX, offsetof(kernel, name), READONLY, "As it was asked for."},
        {"function", T_OBJECT_EX, offsetof(kernel, function), READONLY,
         "Its CUfunction, for the driver's own calls."},
        {0},
    };
    static PyMethodDef functions[] = {{"_make_kernel", make_kernel, METH_VARARGS, NULL}, {0}};
    PyType_Slot slots[] = {
        CUP_SLOT(Py_tp_call, kernel_call),
        CUP_SLOT(Py_tp_repr, kernel_repr),
        CUP_SLOT(Py_tp_dealloc, kernel_dealloc),
        {Py_tp_members, members},
        {Py_tp_doc,
         "kernel(grid, block, *arguments, stream=None, shared=0) launches it.\n\n"
         "The grid and the block are ints or tuples. Without a stream it runs on that of "
         "its arrays. `shared` is the bytes of dynamic shared memory."},
        {0},
    };
    unsigned flags =
        Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_HAVE_VECTORCALL;
    kernel_class = cup_make_class("cuload.Kernel", sizeof(kernel), flags, slots, NULL);
    if (!kernel_class || PyModule_AddType(module, kernel_class) < 0) return -1;
    return PyModule_AddFunctions(module, functions);
}
