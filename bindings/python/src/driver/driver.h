/* What is particular to the CUDA driver: its objects, streams, graphs, pinned memory and kernels.
 * This layer stands on all the others, and is the only one that includes cuload.h.
 *
 * Each role of spec/effects.toml is a function here, which takes the place of cup_run. */

#ifndef CUP_DRIVER_H
#define CUP_DRIVER_H

#include "../marshal/call.h"

#define CULOAD_EVERY_SYMBOL
#include "cuload.h"

/* Generated */

extern cup_type *const cup_types[];
extern const cup_type_name cup_type_names[];
extern const cup_function_name cup_function_names[];
extern const cup_constant cup_constants[];
extern const char cup_version[];
extern cup_type cup_type_CUresult, cup_type_CUstream, cup_type_CUevent, cup_type_CUfunction,
    cup_type_CUkernel, cup_type_CUgraph, cup_type_CUgraphNode, cup_type_CUgraphExec,
    cup_type_CUgraphNodeParams, cup_type_CUcontext, cup_type_CUgreenCtx, cup_type_CUjit_option,
    cup_type_CUdeviceptr, cup_type_CUtensorMap, cup_type_CUtensorMapInterleave,
    cup_type_CUgraphicsResource, cup_type_CUlinkState, cup_type_CUlibrary, cup_type_CUlaunchConfig,
    cup_type_CUDA_KERNEL_NODE_PARAMS_v2;
extern const cup_function cup_function_cuInit, cup_function_cuLaunchKernel;

enum { CUP_CALLBACK_FAILED = CUDA_ERROR_UNKNOWN };

/* What a handle has in its `objects`, which depends on its type. */
enum {
    CUP_ARGUMENTS = 0,  /* any but a kernel: the loan of the call that made it */
    CUP_ARGTYPES = 0,   /* a kernel: as the program declared them */
    CUP_SIGNATURE = 1,  /* a kernel: a cup_signature, as bytes */
    CUP_PTX = 1,        /* a module or library: its text as bytes, until that has been read */
    CUP_CONTENTS = 1,   /* an outermost graph */
    CUP_EXECUTABLE = 1, /* an executable graph */
    CUP_MAPPING = 1,    /* a graphics resource: see mapped.c */
    CUP_LANE = 1,       /* a stream */
    CUP_NAME = 2,       /* a kernel: the one that it was looked up by, as bytes */
    CUP_KERNELS = 2,    /* a module or library: what was read from its CUP_PTX */
};

/* And in its `numbers`. */
enum {
    CUP_CONTEXT = 0,     /* any: the context whose end is its own */
    CUP_SIZE = 1,        /* pinned memory */
    CUP_REFERENCES = 1,  /* a context, or shared memory: beyond the first */
    CUP_AWAITED = 1,     /* a stream: the last use in any lane when it last waited for another */
    CUP_RECORDED_ON = 1, /* an event: its stream, if it was recorded while a buffer was locked */
    CUP_DEVICE = 1,      /* a green context */
    CUP_USER_OBJECT = 1, /* a node of another library's graph: what holds its loan */
};

/* module.c */

extern cup_library cup_driver;

/* For a call of the binding's own: the loader's reason must not be blamed for a later failure. */
static inline CUresult cup_quietly(CUresult status) {
    if (CUP_UNLIKELY(status != CUDA_SUCCESS)) cuload_take_error(status);
    return status;
}

/* Sets this thread's mode, and gives the one before. Needs no GIL. */
static inline CUstreamCaptureMode cup_set_capture_mode(CUstreamCaptureMode mode) {
    cup_quietly(cuThreadExchangeStreamCaptureMode(&mode));
    return mode;
}

/* Raises CudaError if such a call has failed, in the name of `caller`. */
int cup_check(const char *caller, CUresult status);

static inline void *cup_pointer(uint64_t bits) {
    return (void *)(uintptr_t)bits;
}

/* objects.c: making and destroying */

PyObject *cup_create(cup_call *call), *cup_create_in_context(cup_call *call),
    *cup_get_in_context(cup_call *call), *cup_destroy(cup_call *call),
    *cup_allocate_on_stream(cup_call *call), *cup_free_on_stream(cup_call *call);

/* What cup_handle_of says of the first parameter that is a handle or an address. */
cup_handle *cup_subject(const cup_call *call);
/* cup_invoke, and then `*made` is the new object, which is borrowed; or NULL after a failure. */
int cup_invoke_creator(cup_call *call, cup_handle **made);

/* mapped.c */

PyObject *cup_open_shared(cup_call *call), *cup_close_shared(cup_call *call),
    *cup_get_mapped(cup_call *call), *cup_unmap(cup_call *call);

/* contexts.c */

PyObject *cup_create_context(cup_call *call), *cup_attach_context(cup_call *call),
    *cup_detach_context(cup_call *call), *cup_destroy_context(cup_call *call),
    *cup_retain_primary(cup_call *call), *cup_reset_primary(cup_call *call),
    *cup_release_primary(cup_call *call), *cup_create_green(cup_call *call),
    *cup_destroy_green(cup_call *call);

static CUP_INLINE CUcontext cup_current_context(void) {
    CUcontext context = NULL;
    CUP_BRIEFLY(cup_quietly(cuCtxGetCurrent(&context)));
    return context;
}

/* The context whose end frees what was made in this one: itself, or a green context's primary one.
 */
uint64_t cup_lasting_context(CUcontext context);
/* How many contexts there can be, or 0 until they are counted. */
extern unsigned cup_context_count;
void cup_count_contexts(void);

/* Whether a default stream can be that of another context than an array's. */
static inline bool cup_has_many_contexts(void) {
    if (!cup_context_count) cup_count_contexts();
    return cup_context_count > 1;
}

/* NULL if it is not active. */
CUcontext cup_primary_context(CUdevice device);
/* Whether that gave this context when it was last asked. */
bool cup_was_primary(CUdevice device, CUcontext context);

/* streams.c: work that the device does later */

PyObject *cup_enqueue(cup_call *call), *cup_enqueue_default(cup_call *call),
    *cup_enqueue_on_many(cup_call *call), *cup_copy_to_host(cup_call *call);

/* cup_enqueue, on the call's stream, which is known not to be captured. */
PyObject *cup_enqueue_now(cup_call *call, CUstream stream);

extern PyMethodDef cup_stream_methods[];

/* Never NULL: a default stream goes by its constant. */
CUstream cup_stream_of(const cup_call *call);

static CUP_INLINE bool cup_is_capturing(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (stream != CU_STREAM_LEGACY) CUP_BRIEFLY(cup_quietly(cuStreamIsCapturing(stream, &status)));
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* Whether holding this keeps its owner from resizing or closing it. */
bool cup_locks_buffer(const cup_use *use);
cup_consumer *cup_consumer_of(cup_call *call, bool may_write);

/* order.c: waiting for whatever writes an array */

/* Whether the array is on its own stream there. Its library then looks after it. */
bool cup_is_own_stream(const cup_array *array, CUstream stream);
/* Makes the stream wait for the streams of the call's arrays. */
int cup_wait_for_arrays(const cup_call *call, CUstream stream);
/* The other way: makes their streams wait for what this one has been given. */
int cup_make_arrays_wait(const cup_call *call, CUstream stream);
/* cup_wait_for_arrays for a graph. A gate is a point in another stream that the graph's first
 * launch must wait for, and is attached to the loan. `capturing` is NULL outside a capture. */
int cup_attach_gates(const cup_call *call, cup_loan *loan, CUstream capturing);
/* Attaches a gate for all that this stream has been given so far. */
int cup_attach_gate(const cup_call *call, cup_loan *loan, CUstream stream);
int cup_pass_gate(const cup_call *call, PyObject *gate, CUstream stream);

/* waits.c: waiting for the device */

PyObject *cup_await_stream(cup_call *call), *cup_await_context(cup_call *call),
    *cup_await_event(cup_call *call), *cup_record_event(cup_call *call),
    *cup_wait_on_stream(cup_call *call);

/* For a stream that has just been made to wait for some other. */
void cup_note_dependency(CUstream stream);
/* cup_finish, for a call that may have waited for any stream. */
PyObject *cup_finish_any_wait(cup_call *call);

/* lanes.c: what each stream is still using */

/* In all lanes: the uses, and the calls that still keep a buffer from being resized. */
extern size_t cup_held_count, cup_locks;

int cup_init_lanes(void);
/* Names the handle whose destruction the janitor has put off, or NULL once that is over. */
void cup_set_overdue(const cup_handle *handle);
/* Comes before a context may end. Otherwise that would overtake the destruction. */
void cup_await_overdue(void);
/* Keeps the needed uses until the stream has done all that it has been given. If it cannot, or if
 * `uses` is NULL because of an exception, it waits for the stream instead. A buffer that cannot be
 * resized meanwhile ("locked") is let go as soon as the program can know that the stream is done.
 * `locks_buffer` says that the object of some use holds such a buffer. */
int cup_hold_until_done(CUstream stream, cup_use *uses, bool locks_buffer);
/* Comes before a stream is captured, or is destroyed `for_good`. */
void cup_catch_up(CUstream stream, bool for_good);
/* Waits until the lanes of a context, or of all for NULL, have let go of what they hold now. */
int cup_drain_lanes(CUcontext context);
/* These go round a call that may end a context. `ended` is that context, or NULL. */
void cup_freeze_lanes(void), cup_thaw_lanes(CUcontext ended);

/* graphs.c, executables.c, pairing.c: see graphs.h */

PyObject *cup_add_node(cup_call *call), *cup_set_node(cup_call *call),
    *cup_get_node(cup_call *call), *cup_destroy_node(cup_call *call),
    *cup_clone_graph(cup_call *call), *cup_reorder_graph(cup_call *call),
    *cup_instantiate(cup_call *call), *cup_set_exec_node(cup_call *call),
    *cup_update_exec(cup_call *call), *cup_launch_graph(cup_call *call);

int cup_init_contents(void), cup_init_executables(void);
/* For a graph that was made here. */
int cup_add_contents(cup_handle *graph);

/* capture.c */

PyObject *cup_begin_capture(cup_call *call), *cup_get_capture(cup_call *call),
    *cup_end_capture(cup_call *call);

/* The graphs of the captures that began here, by stream. None for a graph that the program gave. */
extern cup_map cup_captures;

/* cup_run, on a stream that is being captured. */
PyObject *cup_run_captured(cup_call *call, CUstream stream);

/* pinned.c: the calls. host_memory.c: the class. */

PyObject *cup_allocate_pinned(cup_call *call), *cup_register_pinned(cup_call *call),
    *cup_free_pinned(cup_call *call);

/* Whether these bytes are pinned, and if so where the device reaches them. */
bool cup_find_pinned(uint64_t address, uint64_t size, uint64_t *on_device);
/* From an address to the end of its allocation, or 0 if the driver knows of none. */
uint64_t cup_bytes_allocated_from(uint64_t address);
/* Claims the registration that these bytes lie in, if there is one. */
int cup_claim_registration(cup_scope *scope, uint64_t address);

typedef struct cup_host_memory {
    cup_handle handle; /* known as an address, with its CUP_SIZE */
    Py_ssize_t leases;
    bool unleased;   /* it went to a library that keeps only a reference to this object */
    bool freed_late; /* the program has freed it, and the driver will when this object goes */
    PyObject *guard; /* a reference to its primary context, or NULL */
    struct cup_host_memory *next, **link; /* among all that the driver has not yet freed */
} cup_host_memory;

extern PyTypeObject *cup_host_memory_class;
extern cup_host_memory *cup_all_host_memory;

int cup_init_host_memory(PyObject *module);
cup_host_memory *cup_new_host_memory(uint64_t address, uint64_t size);
bool cup_is_in_use(const cup_host_memory *memory);
/* Once the driver has freed it. */
void cup_forget_host_memory(cup_host_memory *memory);

/* foreign.c: other libraries' arrays, pointers and handles */

extern const cup_adapter cup_address_adapter, cup_handle_adapter;

/* Gives 1 and stores the address of an array, of pinned memory or of another library's pointer, or
 * gives 0 for anything else. */
int cup_pass_memory(cup_call *call, PyObject *object, bool may_write, uint64_t *place);

/* tensor_map.c */

PyObject *cup_encode_map(cup_call *call), *cup_readdress_map(cup_call *call);

/* Passes the array of a map that is a kernel's argument. */
int cup_pass_map(cup_call *call, const cup_struct *map);
/* The map with these bytes if `call->earlier` has its array, or else NULL. */
int cup_recall_map(const cup_call *call, const void *bytes, PyObject **found);

/* code.c, options.c, logs.c: modules and libraries */

PyObject *cup_load_module(cup_call *call), *cup_load_library(cup_call *call),
    *cup_find_kernel(cup_call *call);

extern const cup_custom cup_image, cup_options;

/* The parameter of a call that loads code which has the image, or the name of its file. */
enum { CUP_CODE = 1 };

/* Notes where the compiler or linker has been told to write its errors. */
int cup_keep_log(cup_scope *scope, char *log, size_t size);
/* What the compiler or linker wrote for a call that has failed, or NULL. */
PyObject *cup_log_of(cup_call *call);

/* signature.c: the parameters of a kernel */

/* No kernel has more bytes of parameters, and so none has more parameters. */
enum { CUP_MOST_BYTES = 32764 };

/* The same letters as in cuload/_kernel_types.py. */
typedef enum {
    CUP_UNKNOWN = '?',
    CUP_SIGNED = 'i',
    CUP_UNSIGNED = 'u',
    CUP_EITHER_SIGN = 'n',  /* an integer that takes both ranges */
    CUP_UNKNOWN_SIGN = 'w', /* an integer that is declared unsigned whether it is or not */
    CUP_BOOL = 'b',
    CUP_ANY_POINTER = 'p',
    CUP_REAL = 'f',
    CUP_BFLOAT = 'g',
    CUP_COMPLEX = 'c',
} cup_parameter_kind;

static inline bool cup_is_floating(cup_parameter_kind kind) {
    return kind == CUP_REAL || kind == CUP_BFLOAT || kind == CUP_COMPLEX;
}

/* What a pointer may take besides the kinds of cup_element_kind, as in cuload/_compile_types.py. */
enum { CUP_ANY_INTS = 253, CUP_FLOAT_PAIRS = 254 };

typedef struct {
    uint16_t size; /* 0 if it is not known */
    uint8_t kind;
    bool exact; /* the compiler has told the type, and for a pointer what follows */
    bool writes;
    uint8_t align;
    cup_element element;
} cup_parameter;

static inline bool cup_wants_struct(const cup_parameter *wanted) {
    return wanted->kind == CUP_UNKNOWN && wanted->exact;
}

/* Where the compiler has not told the type, an integer of a pointer's size may be one. */
static inline bool cup_may_be_pointer(const cup_parameter *wanted) {
    if (wanted->kind == CUP_ANY_POINTER) return true;
    return !wanted->exact && !cup_is_floating(wanted->kind) && wanted->size == sizeof(void *);
}

static inline int cup_refuse_for_struct(PyObject *given) {
    return cup_expected("a struct of ctypes or NumPy, or its bytes", given);
}

typedef struct {
    uint64_t edition;
    size_t end;     /* of the last parameter; without the driver's word, the least that it can be */
    int count;      /* -1 if it is not known */
    bool confirmed; /* the driver has told the count and every size */
    cup_parameter parameters[];
} cup_signature;

extern PyGetSetDef cup_kernel_attributes[];

/* Of a CUfunction or CUkernel, as bytes. */
PyObject *cup_find_signature(cup_handle *kernel, const char *caller);
/* The same, remembered. The scope holds it. */
const cup_signature *cup_signature_of(cup_call *call, cup_handle *kernel);

/* numbers.c, kernel.c: its arguments */

static inline bool cup_is_plain_number(PyObject *object) {
    return Py_TYPE(object) == &PyLong_Type || Py_TYPE(object) == &PyFloat_Type;
}

/* Stores any number that fits a parameter of known type. `room` has 16 bytes. */
int cup_convert_number(PyObject *number, const cup_parameter *wanted, void *room);
/* Whether a scalar of this format of the struct module is of the parameter's type as it is. */
int cup_fits_as_it_is(const char *format, size_t size, const cup_parameter *wanted);

typedef struct {
    uint64_t words[2];
} cup_argument;

/* A kernel's kernelParams, in which each pointer has a zeroed cup_argument of its own. */
static CUP_INLINE void **cup_room_for_arguments(cup_scope *scope, int count) {
    cup_argument *rooms =
        cup_take_room(scope, count * (sizeof *rooms + sizeof(void *)), sizeof *rooms);
    if (!rooms) return NULL;
    void **values = (void **)(rooms + count);
    for (int i = 0; i < count; i++) {
        rooms[i] = (cup_argument){{0}};
        values[i] = &rooms[i];
    }
    return values;
}

/* Points `*value` at the argument's bytes, which are in `room` if they fit. That starts as zeros.
 */
int cup_pass_argument(cup_call *call, PyObject *object, const cup_parameter *wanted,
                      cup_argument *room, void **value);

extern const cup_custom cup_kernel_params, cup_kernel_extra;

/* pointee.c */

bool cup_takes_other(cup_element wanted, cup_element given);

static inline bool cup_takes(cup_element wanted, cup_element given) {
    return CUP_LIKELY(wanted.kind == given.kind && wanted.bits == given.bits) ||
           cup_takes_other(wanted, given);
}

static inline bool cup_is_aligned(uint64_t address, const cup_parameter *wanted) {
    return !(address & (wanted->align - 1U));
}

/* Whether a contiguous array that may be written suits a parameter. */
static CUP_INLINE bool cup_fits_pointer(uint64_t address, cup_element element,
                                        const cup_parameter *wanted) {
    if (CUP_UNLIKELY(!wanted->exact)) return cup_may_be_pointer(wanted);
    return wanted->kind == CUP_ANY_POINTER && cup_takes(wanted->element, element) &&
           cup_is_aligned(address, wanted);
}

/* Most launches are given the arrays of an earlier one, on the same stream. Those have passed every
 * check but the parameter's own. Gives false, without an exception, for anything else. */
static CUP_INLINE bool cup_find_familiar(PyObject *object, cup_consumer *consumer,
                                         const cup_parameter *wanted, cup_familiar *found) {
    if (!cup_may_be_familiar(object) || !cup_may_be_pointer(wanted)) return false;
    consumer->wants_element = wanted->element.bits != 0;
    return cup_recognize(object, consumer, found) &&
           cup_fits_pointer(found->address, found->element, wanted);
}

/* Holds an array to what the compiler has told of its parameter. */
int cup_check_pointee(cup_use *use, const cup_parameter *wanted);

/* compiled.c, launch.c: see launch.h */

/* The cells of a call of cuLaunchKernel. */
enum { CUP_AXES = 3 };
enum {
    CUP_FUNCTION,
    CUP_GRID,
    CUP_BLOCK = CUP_GRID + CUP_AXES,
    CUP_SHARED = CUP_BLOCK + CUP_AXES,
    CUP_STREAM,
    CUP_PARAMS,
    CUP_EXTRA,
};

int cup_init_compiled(PyObject *module);

/* causes.c: why a call failed */

void cup_init_causes(void);
PyObject *cup_explain(cup_call *call, bool *is_log);

/* For `is_plain` in tables.h: when a role has nothing to add to cup_run. */

static inline bool cup_holds_nothing(const cup_call *call) {
    (void)call;
    return !cup_held_count;
}

static inline bool cup_locks_nothing(const cup_call *call) {
    (void)call;
    return !cup_locks;
}

static inline bool cup_streams_need_nothing(void) {
    return !cup_captures.count && !cup_locks;
}

static inline bool cup_only_enqueues(const cup_call *call) {
    return !call->scope.uses && cup_streams_need_nothing();
}

#endif
