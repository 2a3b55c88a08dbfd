/* To call a kernel of cuload.compile is to call cuLaunchKernel, with less to say. */

#include "launch.h"

#include "../arrays/pools.h"

/* A kernel is called with these before its own arguments. */
enum { GIVEN_GRID, GIVEN_BLOCK, SHAPES };

/* The shape */

static CUP_INLINE int pass_number(cup_cell *cells, int index, PyObject *number) {
    return cup_to_bits(cup_function_cuLaunchKernel.fields[index].type, number, &cells[index].bits);
}

static CUP_APART int pass_axes(cup_cell *cells, int first, PyObject *shape) {
    if (!PyTuple_Check(shape) && !PyList_Check(shape)) return pass_number(cells, first, shape);
    PyObject *axes = cup_as_tuple(shape);
    if (!axes) return -1;
    Py_ssize_t count = Py_SIZE(axes);
    int failed = 0;
    if (count < 1 || count > CUP_AXES)
        failed = cup_fail(PyExc_ValueError, "must have one to three axes, not %zd", count);
    for (int i = 0; i < count && !failed; i++)
        failed = pass_number(cells, first + i, PyTuple_GetItem(axes, i));
    Py_DECREF(axes);
    return failed;
}

static CUP_INLINE int pass_shape(cup_cell *cells, int first, PyObject *shape) {
    cells[first + 1].bits = cells[first + 2].bits = 1;
    if (CUP_LIKELY(Py_TYPE(shape) == &PyLong_Type)) return pass_number(cells, first, shape);
    return pass_axes(cells, first, shape);
}

/* Beyond 48 KiB a kernel has to ask. If that is refused, so is the launch, with the reason. */
static CUP_APART void allow_shared(cup_kernel *self, uint64_t bytes) {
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
        return pass_number(call->cells, CUP_SHARED, value);
    return cup_fail(PyExc_TypeError, "the only keywords are stream and shared");
}

static CUP_APART int pass_keywords(cup_kernel *self, cup_call *call, PyObject *names,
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

static CUP_APART int enter_context(const cup_kernel *self, CUcontext current) {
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
static int choose_stream(const cup_kernel *self, cup_call *call, PyObject *const *arguments) {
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

static CUP_APART int check_devices(const cup_kernel *self, const cup_call *call) {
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

/* Any launch */

static CUP_COLD int refuse_unloaded(const cup_kernel *self) {
    if (cup_is_alive(self->function)) return -1;
    return cup_fail(PyExc_ValueError, "its module has been unloaded, or its context destroyed");
}

/* A familiar array skips check_devices. So if its device is unknown, there must be no other. */
static CUP_INLINE bool pass_on_own_device(const cup_kernel *self, cup_call *call, PyObject *object,
                                          const cup_parameter *wanted, cup_argument *room) {
    cup_familiar array;
    if (!cup_find_familiar(object, &call->consumer, wanted, &array)) return false;
    bool on_its_device = array.device < 0 ? !cup_has_many_contexts() : array.device == self->device;
    if (on_its_device) room->words[0] = array.address;
    return on_its_device;
}

static CUP_INLINE int pass_arguments(const cup_kernel *self, cup_call *call,
                                     PyObject *const *arguments, bool may_recognize) {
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

typedef struct {
    CUstream stream;
    bool named, captured;
} destination;

/* All but the shapes. The values of the keywords follow the kernel's arguments. */
static CUP_INLINE int pass_rest(cup_kernel *self, cup_call *call, PyObject *const *arguments,
                                PyObject *keywords, destination *to) {
    if (cup_claim(&call->scope, self->function) < 0) return refuse_unloaded(self);
    CUcontext current = cup_current_context();
    if (current != self->context && enter_context(self, current) < 0) return -1;
    PyObject *const *values = arguments + self->signature->count;
    if (keywords && pass_keywords(self, call, keywords, values, &to->named) < 0) return -1;
    if (!to->named && choose_stream(self, call, arguments) < 0) return -1;
    void *stream = call->cells[CUP_STREAM].pointer;
    to->stream = stream ? stream : CU_STREAM_LEGACY;
    to->captured = cup_is_capturing(to->stream);
    call->consumer.stream = (uintptr_t)to->stream;
    bool may_recognize = !to->captured && self->in_primary && current == self->context;
    if (pass_arguments(self, call, arguments, may_recognize) < 0) return -1;
    return call->scope.uses ? check_devices(self, call) : 0;
}

/* cup_invoke in line. The driver has just filled the processor's cache, so each call is slow. */
static CUP_INLINE bool invoke(cup_call *call) {
    const cup_cell *c = call->cells;
    CUP_WITHOUT_GIL(call->status = cuLaunchKernel(
                        c[CUP_FUNCTION].pointer, c[CUP_GRID].bits, c[CUP_GRID + 1].bits,
                        c[CUP_GRID + 2].bits, c[CUP_BLOCK].bits, c[CUP_BLOCK + 1].bits,
                        c[CUP_BLOCK + 2].bits, c[CUP_SHARED].bits, c[CUP_STREAM].pointer,
                        c[CUP_PARAMS].pointer, NULL));
    return call->status == CUDA_SUCCESS;
}

static CUP_COLD PyObject *raise_failure(cup_call *call) {
    call->reason = cup_take_reason(&cup_driver, call->status);
    return PyErr_Occurred() ? NULL : cup_finish(call);
}

/* A program that names no stream cannot wait for it, so the arrays' other streams are made to. */
static CUP_INLINE PyObject *run(cup_call *call, destination to) {
    if (to.captured) return cup_run_captured(call, to.stream);
    if (cup_only_enqueues(call)) return invoke(call) ? Py_NewRef(Py_None) : raise_failure(call);
    PyObject *result = cup_enqueue_now(call, to.stream);
    if (result && !to.named && cup_make_arrays_wait(call, to.stream) < 0) Py_CLEAR(result);
    return result;
}

static CUP_APART PyObject *launch_any(cup_kernel *self, cup_call *call, PyObject *const *arguments,
                                      PyObject *keywords) {
    destination to = {0};
    cup_begin_call(call, &cup_function_cuLaunchKernel, NULL);
    int failed = pass_rest(self, call, arguments, keywords, &to);
    if (failed) cup_blame("%U", self->name);
    PyObject *result = failed ? NULL : run(call, to);
    cup_end_call(call);
    return result;
}

/* The short way, for familiar tensors and plain numbers. Nothing has to be held or waited for, so
 * the call is not even begun: only its cells are used. All else is left to launch_any, and so is
 * each error in an argument. */

enum { FEW_ARGUMENTS = 32 };

typedef struct {
    cup_argument rooms[FEW_ARGUMENTS];
    void *values[FEW_ARGUMENTS];
    uint64_t stream; /* that the last tensor is familiar on; it serves for the others too */
    cup_torch_stream to_record;
} familiar_arguments;

static CUP_INLINE bool pass_familiar_tensor(const cup_kernel *self, PyObject *tensor,
                                            const cup_parameter *wanted, cup_argument *room,
                                            familiar_arguments *all) {
    const cup_answer *known = cup_confirm_familiar(tensor, room->words);
    if (CUP_UNLIKELY(!known)) return false;
    all->stream = known->stream;
    all->to_record = known->to_record;
    const cup_familiar *storage = &known->snapshot.storage;
    return storage->device == self->device &&
           cup_fits_pointer(room->words[0], storage->element, wanted);
}

/* Gives false unless there is a tensor, and all else is a plain number. */
static CUP_INLINE bool pass_tensors(const cup_kernel *self, PyObject *const *arguments,
                                    familiar_arguments *all) {
    all->stream = CUP_NO_STREAM;
    for (int i = 0; i < self->signature->count; i++) {
        const cup_parameter *wanted = &self->signature->parameters[i];
        cup_argument *room = all->values[i] = &all->rooms[i];
        bool suits = CUP_LIKELY(cup_is_plain_tensor(arguments[i]))
                         ? pass_familiar_tensor(self, arguments[i], wanted, room, all)
                         : cup_is_plain_number(arguments[i]);
        if (CUP_UNLIKELY(!suits)) return false;
    }
    return all->stream != CUP_NO_STREAM;
}

/* Whether the stream is PyTorch's current one, in the kernel's context, and is not captured. */
static CUP_INLINE bool is_usual_place(const cup_kernel *self, const familiar_arguments *all) {
    if (CUP_UNLIKELY(!self->in_primary || cup_current_context() != self->context)) return false;
    if (CUP_UNLIKELY(cup_current_torch_stream(self->device).id != all->to_record.id)) return false;
    return !cup_is_capturing(cup_pointer(all->stream));
}

static CUP_APART bool pass_plain_number(PyObject *object, const cup_parameter *wanted,
                                        cup_argument *room) {
    *room = (cup_argument){{0}};
    if (cup_is_plain_number(object) && cup_convert_number(object, wanted, room) == 0) return true;
    PyErr_Clear();
    return false;
}

/* What takes time comes last, so that little is wasted on a launch that needs launch_any. Another
 * thread may unload the module until this returns. */
static CUP_INLINE bool take_short_way(const cup_kernel *self, PyObject *const *arguments,
                                      familiar_arguments *all) {
    const cup_signature *signature = self->signature;
    if (CUP_UNLIKELY(signature->count > FEW_ARGUMENTS || !cup_streams_need_nothing())) return false;
    if (CUP_UNLIKELY(!pass_tensors(self, arguments, all))) return false;
    if (CUP_UNLIKELY(!is_usual_place(self, all))) return false;
    for (int i = 0; i < signature->count; i++) {
        bool passed =
            CUP_LIKELY(cup_is_plain_tensor(arguments[i]))
                ? cup_record_stream(arguments[i], all->to_record)
                : pass_plain_number(arguments[i], &signature->parameters[i], &all->rooms[i]);
        if (CUP_UNLIKELY(!passed)) return false;
    }
    return cup_is_alive(self->function);
}

static CUP_COLD PyObject *raise_failure_of_short_way(cup_call *call) {
    cup_begin_call(call, &cup_function_cuLaunchKernel, NULL);
    PyObject *result = raise_failure(call);
    cup_end_call(call);
    return result;
}

static CUP_INLINE PyObject *launch_familiar(const cup_kernel *self, cup_call *call,
                                            familiar_arguments *all) {
    call->cells[CUP_STREAM].bits = all->stream;
    call->cells[CUP_PARAMS].pointer = (void *)all->values;
    cup_count_users(self->function, 1);
    PyObject *result = invoke(call) ? Py_NewRef(Py_None) : raise_failure_of_short_way(call);
    cup_count_users(self->function, -1);
    return result;
}

/* Both ways */

static CUP_COLD int refuse_count(const cup_kernel *self, Py_ssize_t count) {
    int wanted = self->signature->count;
    if (count < SHAPES) return cup_fail(PyExc_TypeError, "a launch begins with a grid and a block");
    return cup_fail(PyExc_TypeError,
                    "takes %d argument%s after the grid and the block, but got %zd", wanted,
                    wanted == 1 ? "" : "s", count - SHAPES);
}

/* Fills every cell but that of the kernel's own arguments. */
static CUP_INLINE int pass_shapes(const cup_kernel *self, cup_cell *cells, PyObject *const *given,
                                  Py_ssize_t count) {
    if (count != SHAPES + self->signature->count) return refuse_count(self, count);
    cells[CUP_FUNCTION].bits = self->function->bits;
    cells[CUP_SHARED].bits = cells[CUP_STREAM].bits = cells[CUP_EXTRA].bits = 0;
    if (pass_shape(cells, CUP_GRID, given[GIVEN_GRID]) < 0) return cup_blame("grid");
    return pass_shape(cells, CUP_BLOCK, given[GIVEN_BLOCK]) < 0 ? cup_blame("block") : 0;
}

static CUP_INLINE PyObject *launch(cup_kernel *self, PyObject *const *given, Py_ssize_t count,
                                   PyObject *keywords) {
    cup_call call;
    familiar_arguments familiar;
    if (pass_shapes(self, call.cells, given, count) < 0) {
        cup_blame("%U", self->name);
        return NULL;
    }
    if (CUP_LIKELY(!keywords && take_short_way(self, given + SHAPES, &familiar)))
        return launch_familiar(self, &call, &familiar);
    return launch_any(self, &call, given + SHAPES, keywords);
}

PyObject *cup_launch(PyObject *self, PyObject *const *arguments, size_t count, PyObject *keywords) {
    PyObject *result;
    CUP_LOCKED(result = launch((cup_kernel *)self, arguments, cup_argument_count(count), keywords));
    return result;
}
