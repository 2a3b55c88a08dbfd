/* Why the driver failed a call, where that can be found out afterwards. */

#include "driver.h"

/* The driver's failure matters more than one in explaining it. */
static PyObject *or_nothing(PyObject *cause) {
    if (!cause) PyErr_Clear();
    return cause;
}

/* The process and the thread */

/* These texts are made once, which keeps a repeated failure quick. */
static PyObject *lasting(cup_name *text) {
    return or_nothing(Py_XNewRef(cup_interned(text)));
}

static bool forked;

static void note_fork(void) {
    forked = true;
}

void cup_init_causes(void) {
    cup_after_fork(note_fork);
}

static CUP_APART PyObject *why_not_initialized(const cup_call *call) {
    static cup_name not_yet = {.text = "call cuInit(0) first"};
    static cup_name in_child = {
        .text = "this process is a fork, and cannot use CUDA if its parent had begun to; start it "
                "with multiprocessing's 'spawn' or 'forkserver' method"};
    static cup_name after_fork = {
        .text = "the usual cause is that this process is a fork of one that had begun to use CUDA"};
    bool initializes = call->function == &cup_function_cuInit;
    if (forked) return lasting(&in_child);
    return lasting(initializes ? &after_fork : &not_yet);
}

static CUP_APART PyObject *why_no_context(void) {
    static cup_name none = {.text = "this thread has no current context; give it one, as by "
                                    "cuCtxSetCurrent(cuDevicePrimaryCtxRetain(0))"};
    return cup_current_context() ? NULL : lasting(&none);
}

/* Launches */

typedef struct {
    void *function;
    unsigned grid[CUP_AXES], block[CUP_AXES], shared;
} launch;

typedef struct {
    int grid[CUP_AXES], block[CUP_AXES], shared; /* the device's most */
    int threads, registers, declared, allowed;   /* the kernel's; the last two are shared memory */
} limits;

#define SHAPE_OF(from)                                                                             \
    {(from)->gridDimX, (from)->gridDimY, (from)->gridDimZ},                                        \
        {(from)->blockDimX, (from)->blockDimY, (from)->blockDimZ}, (from)->sharedMemBytes

static bool read_struct(const cup_call *call, const cup_field *field, launch *found) {
    const void *given = *cup_place(&call->frame, field);
    if (!given) return false;
    if (field->type == &cup_type_CUlaunchConfig) {
        enum { FUNCTION_AFTER_CONFIG = 1 };
        *found = (launch){call->cells[FUNCTION_AFTER_CONFIG].pointer,
                          SHAPE_OF((const CUlaunchConfig *)given)};
        return true;
    }
    if (field->type == &cup_type_CUgraphNodeParams) {
        const CUgraphNodeParams *any = given;
        if (any->type != CU_GRAPH_NODE_TYPE_KERNEL) return false;
        given = &any->kernel;
    } else if (field->type != &cup_type_CUDA_KERNEL_NODE_PARAMS_v2) {
        return false;
    }
    CUDA_KERNEL_NODE_PARAMS_v2 node; /* which the later version begins with */
    memcpy(&node, given, sizeof node);
    *found = (launch){node.func ? (void *)node.func : (void *)node.kern, SHAPE_OF(&node)};
    return true;
}

/* False unless the call launches a kernel, or gives one to a node. */
static bool read_launch(const cup_call *call, launch *found) {
    for (const cup_field *field = call->function->fields; field->name; field++) {
        if (field->shape == CUP_ONE && read_struct(call, field, found)) return true;
        if (field->custom != &cup_kernel_params) continue;
        const cup_cell *cells = call->cells;
        *found = (launch){cells[CUP_FUNCTION].pointer, .shared = (unsigned)cells[CUP_SHARED].bits};
        for (int i = 0; i < CUP_AXES; i++) {
            found->grid[i] = (unsigned)cells[CUP_GRID + i].bits;
            found->block[i] = (unsigned)cells[CUP_BLOCK + i].bits;
        }
        return true;
    }
    return false;
}

/* Needs no GIL. */
static bool ask_limits(void *function, bool is_kernel, limits *most) {
    CUdevice device;
    int failed = cuCtxGetDevice(&device);
    for (int i = 0; i < CUP_AXES && !failed; i++)
        failed =
            cuDeviceGetAttribute(&most->grid[i], CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + i, device) ||
            cuDeviceGetAttribute(&most->block[i], CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + i, device);
    CUfunction asked = function;
    if (!failed && is_kernel) failed = cup_quietly(cuKernelGetFunction(&asked, function));
    return !failed &&
           !cuDeviceGetAttribute(&most->shared,
                                 CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device) &&
           !cuFuncGetAttribute(&most->threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, asked) &&
           !cuFuncGetAttribute(&most->registers, CU_FUNC_ATTRIBUTE_NUM_REGS, asked) &&
           !cuFuncGetAttribute(&most->declared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, asked) &&
           !cuFuncGetAttribute(&most->allowed, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               asked);
}

static PyObject *why_empty(const char *what, const unsigned *axes) {
    if (axes[0] && axes[1] && axes[2]) return NULL;
    return PyUnicode_FromFormat("the %s is empty: (%u, %u, %u)", what, axes[0], axes[1], axes[2]);
}

static PyObject *why_too_long(const char *what, const unsigned *axes, const int *most) {
    for (int i = 0; i < CUP_AXES; i++)
        if (axes[i] > (unsigned)most[i])
            return PyUnicode_FromFormat("the %s is %u along %c, but the device allows %d", what,
                                        axes[i], 'x' + i, most[i]);
    return NULL;
}

static PyObject *why_too_large(const launch *asked, const limits *most) {
    PyObject *text = why_too_long("block", asked->block, most->block);
    if (!text) text = why_too_long("grid", asked->grid, most->grid);
    if (text) return text;
    unsigned threads = asked->block[0] * asked->block[1] * asked->block[2];
    if (threads > (unsigned)most->threads)
        return PyUnicode_FromFormat(
            "the block has %u threads, but this kernel, with its launch bounds and %d registers "
            "a thread, allows %d",
            threads, most->registers, most->threads);
    if ((uint64_t)asked->shared + most->declared > (unsigned)most->shared)
        return PyUnicode_FromFormat(
            "the block has %u bytes of dynamic shared memory and %d of static, "
            "but the device allows %d in all",
            asked->shared, most->declared, most->shared);
    if (asked->shared > (unsigned)most->allowed)
        return PyUnicode_FromFormat(
            "the block has %u bytes of dynamic shared memory, but this kernel allows %d; raise its "
            "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
            asked->shared, most->allowed);
    return NULL;
}

static CUP_APART PyObject *why_no_launch(const cup_call *call) {
    launch asked;
    if (!read_launch(call, &asked) || !asked.function) return NULL;
    PyObject *text = why_empty("grid", asked.grid);
    if (!text) text = why_empty("block", asked.block);
    if (text) return text;
    limits most = {0};
    bool known, is_kernel = cup_known(&cup_type_CUkernel, (uintptr_t)asked.function);
    CUP_WITHOUT_GIL(known = ask_limits(asked.function, is_kernel, &most));
    return known && most.threads ? why_too_large(&asked, &most) : NULL;
}

/* Copies and memsets */

/* `bytes` is the call's cells, or a struct that it was given. */
static PyObject *why_overrun(const cup_extent *extents, const unsigned char *bytes) {
    for (const cup_extent *extent = extents; extent && extent->name; extent++) {
        uint64_t needed = cup_bytes_touched(extent, bytes);
        if (!needed) continue;
        uint64_t address = cup_read_unsigned(bytes + extent->offset, sizeof(CUdeviceptr));
        uint64_t left = cup_bytes_allocated_from(address);
        if (left && left < needed)
            return PyUnicode_FromFormat("%s: needs %llu bytes, but its allocation ends after %llu",
                                        extent->name, (unsigned long long)needed,
                                        (unsigned long long)left);
    }
    return NULL;
}

static PyObject *why_any_overrun(const cup_call *call) {
    PyObject *text = why_overrun(call->function->extents, call->frame.bytes);
    for (const cup_field *field = call->function->fields; field->name && !text; field++) {
        bool is_read = field->shape == CUP_ONE && field->flags & CUP_READS;
        const unsigned char *given = is_read ? *cup_place(&call->frame, field) : NULL;
        if (given) text = why_overrun(field->type->extents, given);
    }
    return text;
}

/* By status */

static CUP_APART PyObject *why_invalid(const cup_call *call) {
    const cup_function *function = call->function;
    bool may_launch = function->run == cup_enqueue || function->traits & CUP_FOR_NODE;
    PyObject *text = may_launch ? or_nothing(why_no_launch(call)) : NULL;
    return text ? text : or_nothing(why_any_overrun(call));
}

static CUP_APART PyObject *why_rejected(cup_call *call, bool *is_log) {
    PyObject *log = or_nothing(cup_log_of(call));
    *is_log = log != NULL;
    return log;
}

PyObject *cup_explain(cup_call *call, bool *is_log) {
    switch (call->status) {
    case CUDA_ERROR_NOT_INITIALIZED:
        return why_not_initialized(call);
    case CUDA_ERROR_INVALID_CONTEXT:
        return why_no_context();
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
        return why_invalid(call);
    case CUDA_ERROR_NOT_FOUND:
        return call->function->fields->type == &cup_type_CUlinkState ? why_rejected(call, is_log)
                                                                     : NULL;
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_INVALID_SOURCE:
    case CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND:
    case CUDA_ERROR_UNKNOWN:
        return why_rejected(call, is_log);
    default:
        return NULL;
    }
}
