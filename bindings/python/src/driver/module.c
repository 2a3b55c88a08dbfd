/* cuload._core: the driver as a library, and the loader's own functions. */

#include "../libraries/libraries.h"
#include "driver.h"

static const char *take_error(int status) {
    return cuload_take_error(status);
}

static void describe(int status, const char **name, const char **text) {
    const char *answer = NULL;
    if (cuGetErrorName(status, &answer) == CUDA_SUCCESS) *name = answer;
    if (cuGetErrorString(status, &answer) == CUDA_SUCCESS) *text = answer;
}

static int load(const char *path) {
    return cuload_load(path);
}

cup_library cup_driver = {
    .types = cup_types,
    .type_names = cup_type_names,
    .function_names = cup_function_names,
    .constants = cup_constants,
    .status = &cup_type_CUresult,
    .not_ready = CUDA_ERROR_NOT_READY,
    .loader = {load, cuload_resolve_all, cuload_driver_version, cuload_has, cuload_driver_path,
               cuload_last_error},
    .take_error = take_error,
    .describe = describe,
    .explain = cup_explain,
};

int cup_check(const char *caller, CUresult status) {
    return status == CUDA_SUCCESS ? 0 : cup_raise_for(&cup_driver, caller, status);
}

static PyObject *host_view(PyObject *self, PyObject *arguments) {
    PyObject *address;
    Py_ssize_t size;
    uint64_t bits;
    (void)self;
    if (!PyArg_ParseTuple(arguments, "On:host_view", &address, &size)) return NULL;
    int failed;
    CUP_LOCKED(failed = cup_to_bits(&cup_type_address, address, &bits));
    if (failed) return NULL;
    if (!bits || size < 0)
        return PyErr_Format(PyExc_ValueError, "the address is NULL or the size is negative");
    return PyMemoryView_FromMemory((char *)(uintptr_t)bits, size, PyBUF_WRITE);
}

static PyObject *address_of(PyObject *self, PyObject *buffer) {
    Py_buffer view;
    (void)self;
    int failed;
    CUP_LOCKED(failed = cup_get_buffer(buffer, &view, false));
    if (failed) return NULL;
    PyObject *address = PyLong_FromVoidPtr(view.buf);
    PyBuffer_Release(&view);
    return address;
}

static PyObject *api(PyObject *self, PyObject *per_thread) {
    (void)self;
    PyObject *names;
    CUP_LOCKED(names = cup_names_of(&cup_driver, per_thread == Py_True, "cuload"));
    return names;
}

static PyMethodDef functions[] = {
    {"driver_version", cup_loader_version, METH_NOARGS,
     "driver_version()\n--\n\nSuch as 12040 for 12.4, or 0 without a driver. Never calls cuInit."},
    {"driver_path", cup_loader_path, METH_NOARGS,
     "driver_path()\n--\n\nThe driver's file, or None without one."},
    {"_has_per_thread", cup_loader_has_per_thread, METH_O,
     "_has_per_thread(function, /)\n--\n\nAs cuload.has, for the names of cuload.per_thread."},
    {"host_view", host_view, METH_VARARGS,
     "host_view(address, size, /)\n--\n\nA memoryview of host memory, on the caller's word alone."},
    {"address_of", address_of, METH_O,
     "address_of(buffer, /)\n--\n\nWhere a buffer is for now. Keeping it there is up to the "
     "caller."},
    {"api", api, METH_O,
     "api(per_thread, /)\n--\n\nEvery function, type and constant of the driver API, by name."},
    {0},
};

static int start(PyObject *module) {
    for (cup_type *const *type = cup_types; *type; type++)
        if ((*type)->kind == CUP_HANDLE) (*type)->adapter = &cup_handle_adapter;
    cup_type_address.adapter = cup_type_CUdeviceptr.adapter = &cup_address_adapter;
    cup_type_CUtensorMap.traits |= CUP_SLOTS;
    cup_type_CUstream.methods = cup_stream_methods;
    cup_type_CUfunction.attributes = cup_type_CUkernel.attributes = cup_kernel_attributes;
    cup_init_causes();
    bool failed = cup_make_error(&cup_driver, "cuload.CudaError", module) < 0 ||
                  PyModule_AddStringConstant(module, "__version__", cup_version) < 0 ||
                  cup_init_threads() < 0 || cup_init_classes(module) < 0 || cup_init_lanes() < 0 ||
                  cup_init_contents() < 0 || cup_init_executables() < 0 ||
                  cup_init_host_memory(module) < 0 ||
                  cup_offer_core(module, &cup_handle_adapter, &cup_image) < 0 ||
                  cup_init_compiled(module) < 0;
    return failed ? -1 : 0;
}

static int execute(PyObject *module) {
    return cup_add_loader_functions(module, &cup_driver) < 0 ? -1 : cup_start_once(module, start);
}

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef_Slot slots[] = {
        CUP_SLOT(Py_mod_exec, execute),
#ifdef Py_GIL_DISABLED
        {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "cuload._core",
                                     .m_size = sizeof(cup_library *), .m_methods = functions,
                                     .m_slots = slots};
    return PyModuleDef_Init(&definition);
}
