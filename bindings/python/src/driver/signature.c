/* The parameters of a kernel: their sizes from the driver, their types from cuload._kernel_types.
 * That also has the sizes where the driver is too old to tell. */

#include "driver.h"

/* A function takes the argtypes of its kernel, so a change to any makes all signatures stale. */
static uint64_t edition;

typedef struct {
    void *handle;
    bool is_kernel;
    CUresult status; /* of the first question that failed */
    size_t count, end;
    unsigned short sizes[CUP_MOST_BYTES];
    const char *name;
} answers;

/* These two need no GIL. The driver gives no count, so it is asked until it fails. */
static CUresult ask_size(answers *found) {
    size_t offset = 0, size = 0;
    CUresult status = found->is_kernel
                          ? cuKernelGetParamInfo(found->handle, found->count, &offset, &size)
                          : cuFuncGetParamInfo(found->handle, found->count, &offset, &size);
    if (status != CUDA_SUCCESS) return status;
    if (size == 0 && found->count == 0) return CUDA_ERROR_NOT_SUPPORTED;
    found->sizes[found->count++] = (unsigned short)size;
    found->end = offset + size;
    return CUDA_SUCCESS;
}

static void ask(answers *found) {
    found->status = ask_size(found);
    /* As in C, a CUfunction may be a CUkernel in disguise. */
    if (found->status == CUDA_ERROR_INVALID_HANDLE && !found->is_kernel) {
        found->is_kernel = true;
        found->status = ask_size(found);
    }
    while (found->status == CUDA_SUCCESS && found->count < CUP_MOST_BYTES)
        found->status = ask_size(found);
    if (found->status == CUDA_ERROR_INVALID_VALUE && found->count)
        cup_quietly(found->is_kernel ? cuKernelGetName(&found->name, found->handle)
                                     : cuFuncGetName(&found->name, found->handle));
}

/* A tuple, or None if the driver is too old to tell. */
static PyObject *sizes_in(const answers *found, const char *caller) {
    CUresult status = found->status;
    bool too_old =
        status == CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER || status == CUDA_ERROR_NOT_SUPPORTED;
    if (!too_old && status != CUDA_ERROR_INVALID_VALUE && cup_check(caller, status) < 0)
        return NULL;
    cup_quietly(status);
    if (too_old) Py_RETURN_NONE;
    PyObject *sizes = PyTuple_New((Py_ssize_t)found->count);
    for (size_t i = 0; sizes && i < found->count; i++) {
        PyObject *size = PyLong_FromLong(found->sizes[i]);
        if (!size || PyTuple_SetItem(sizes, (Py_ssize_t)i, size) < 0) Py_CLEAR(sizes);
    }
    return sizes;
}

static bool is_code(const cup_handle *handle) {
    return handle && (handle->type == &cup_type_CUfunction || handle->type == &cup_type_CUkernel);
}

/* Borrowed: one of its `objects`, or of the kernel that it is the function of; or None. */
static PyObject *inherited(const cup_handle *kernel, int place) {
    for (; is_code(kernel); kernel = kernel->owner)
        if (kernel->objects[place]) return kernel->objects[place];
    return Py_None;
}

/* Borrowed: the kernels in the PTX of its module or library, or None. */
static PyObject *kernels_beside(cup_handle *kernel) {
    cup_handle *code = kernel;
    while (code->owner)
        code = code->owner;
    if (is_code(code)) return Py_None;
    if (code->objects[CUP_PTX]) {
        PyObject *kernels = cup_call_helper("cuload._kernel_types", "kernels_in", "(N)",
                                            Py_NewRef(code->objects[CUP_PTX]));
        if (!kernels) return NULL;
        cup_set_slot(&code->objects[CUP_KERNELS], kernels);
        cup_set_slot(&code->objects[CUP_PTX], NULL);
        Py_DECREF(kernels);
    }
    return code->objects[CUP_KERNELS] ? code->objects[CUP_KERNELS] : Py_None;
}

/* `name` and `sizes` are what the driver has told. */
static PyObject *find_parameters(cup_handle *kernel, const char *name, PyObject *sizes) {
    PyObject *kernels = Py_XNewRef(kernels_beside(kernel));
    if (!kernels) return NULL;
    PyObject *symbol = name ? PyBytes_FromString(name) : Py_NewRef(inherited(kernel, CUP_NAME));
    return cup_call_helper("cuload._kernel_types", "parameters", "(NONN)", symbol, sizes, kernels,
                           Py_NewRef(inherited(kernel, CUP_ARGTYPES)));
}

static int unpack(PyObject *type, cup_parameter *found) {
    int kind = 0, writes = 0;
    *found = (cup_parameter){0};
    if (!PyArg_ParseTuple(type, "CH|pbbb", &kind, &found->size, &writes, &found->align,
                          &found->element.kind, &found->element.bits))
        return -1;
    found->kind = (uint8_t)kind;
    found->exact = found->align != 0;
    found->writes = writes;
    return 0;
}

/* Only a number or a pointer is sure to be aligned to its size. */
static size_t least_end(const cup_signature *signature) {
    size_t end = 0;
    for (int i = 0; i < signature->count; i++) {
        const cup_parameter *each = &signature->parameters[i];
        bool is_struct = each->kind == CUP_UNKNOWN || each->kind == CUP_COMPLEX;
        size_t align = is_struct ? 1 : each->size;
        end = (end + align - 1) / align * align + each->size;
    }
    return end;
}

/* `parameters` is a list of `Type` or `Exact` in Python, or None. `told` is NULL if the driver is
 * too old to tell. */
static PyObject *pack(PyObject *parameters, const answers *told) {
    Py_ssize_t count = parameters == Py_None ? 0 : PyList_Size(parameters);
    if (count < 0) return NULL;
    PyObject *bytes = PyBytes_FromStringAndSize(
        NULL, (Py_ssize_t)(sizeof(cup_signature) + count * sizeof(cup_parameter)));
    if (!bytes) return NULL;
    cup_signature *signature = (cup_signature *)PyBytes_AsString(bytes);
    *signature = (cup_signature){.edition = edition,
                                 .count = parameters == Py_None ? -1 : (int)count,
                                 .confirmed = told != NULL};
    for (Py_ssize_t i = 0; i < count && bytes; i++)
        if (unpack(PyList_GetItem(parameters, i), &signature->parameters[i]) < 0) Py_CLEAR(bytes);
    if (bytes) signature->end = told ? told->end : least_end(signature);
    return bytes;
}

PyObject *cup_find_signature(cup_handle *kernel, const char *caller) {
    answers *found = PyMem_Malloc(sizeof *found);
    if (!found) return PyErr_NoMemory();
    found->handle = cup_pointer(kernel->bits);
    found->is_kernel = kernel->type == &cup_type_CUkernel;
    found->count = found->end = 0;
    found->name = NULL;
    CUP_WITHOUT_GIL(ask(found));
    PyObject *sizes = sizes_in(found, caller);
    PyObject *parameters = sizes ? find_parameters(kernel, found->name, sizes) : NULL;
    PyObject *bytes = parameters ? pack(parameters, sizes == Py_None ? NULL : found) : NULL;
    Py_XDECREF(parameters);
    Py_XDECREF(sizes);
    PyMem_Free(found);
    return bytes;
}

static const cup_signature *signature_in(PyObject *bytes) {
    return (const cup_signature *)PyBytes_AsString(bytes);
}

const cup_signature *cup_signature_of(cup_call *call, cup_handle *kernel) {
    const cup_signature *known =
        kernel->objects[CUP_SIGNATURE] ? signature_in(kernel->objects[CUP_SIGNATURE]) : NULL;
    if (known && known->edition == edition)
        return cup_hold(&call->scope, Py_NewRef(kernel->objects[CUP_SIGNATURE])) ? known : NULL;
    const cup_note *held = cup_hold(&call->scope, cup_find_signature(kernel, call->function->name));
    if (!held) return NULL;
    cup_set_slot(&kernel->objects[CUP_SIGNATURE], held->object);
    return signature_in(held->object);
}

/* argtypes */

static PyObject *get_argtypes(PyObject *self, void *unused) {
    (void)unused;
    PyObject *argtypes;
    CUP_LOCKED(argtypes = Py_NewRef(inherited((cup_handle *)self, CUP_ARGTYPES)));
    return argtypes;
}

/* A declaration that does not fit the kernel leaves the one before. */
static int declare(cup_scope *scope, cup_handle *kernel, PyObject *value) {
    if (cup_claim(scope, kernel) < 0) return -1;
    if (!kernel->bits) return cup_fail(PyExc_ValueError, "NULL is no kernel");
    const cup_note *before = cup_hold(
        scope, Py_NewRef(kernel->objects[CUP_ARGTYPES] ? kernel->objects[CUP_ARGTYPES] : Py_None));
    const cup_note *argtypes =
        before ? cup_hold(scope, value == Py_None ? Py_NewRef(value) : cup_as_tuple(value)) : NULL;
    if (!argtypes) return -1;
    cup_set_slot(&kernel->objects[CUP_ARGTYPES], argtypes->object);
    edition++;
    const cup_note *signature = cup_hold(scope, cup_find_signature(kernel, "argtypes"));
    if (!signature) cup_set_slot(&kernel->objects[CUP_ARGTYPES], before->object);
    cup_set_slot(&kernel->objects[CUP_SIGNATURE], signature ? signature->object : NULL);
    return signature ? 0 : -1;
}

static int declare_in_scope(cup_handle *kernel, PyObject *value) {
    cup_scope scope;
    cup_open(&scope);
    int failed = declare(&scope, kernel, value ? value : Py_None);
    cup_close(&scope);
    return failed;
}

static int set_argtypes(PyObject *self, PyObject *value, void *unused) {
    (void)unused;
    int failed;
    CUP_LOCKED(failed = declare_in_scope((cup_handle *)self, value));
    return failed ? cup_blame("argtypes") : 0;
}

PyGetSetDef cup_kernel_attributes[] = {
    {"argtypes", get_argtypes, set_argtypes,
     "The types of the kernel's parameters, if they have been declared.", NULL},
    {0},
};
