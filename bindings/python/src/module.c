/* cuload._core: the base classes, the loader's own functions, and the filling of a namespace. */

#include "binding.h"

/* The search may open files and run the driver's constructors, so these release the GIL. */

static PyObject *load(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"path", NULL};
    PyObject *path = Py_None, *encoded = NULL;
    (void)self;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:load", names, &path) ||
        (path != Py_None && !PyUnicode_FSConverter(path, (void *)&encoded)))
        return NULL;
    const char *file = encoded ? PyBytes_AsString(encoded) : NULL;
    PyThreadState *thread = PyEval_SaveThread();
    CUresult status = cuload_load(file);
    PyEval_RestoreThread(thread);
    Py_XDECREF(encoded);
    if (status == CUDA_SUCCESS) Py_RETURN_NONE;
    cup_raise("load", status, cuload_take_error(status), NULL);
    return NULL;
}

static int without_gil(int (*question)(void)) {
    PyThreadState *thread = PyEval_SaveThread();
    int answer = question();
    PyEval_RestoreThread(thread);
    return answer;
}

static PyObject *resolve_all(PyObject *self, PyObject *unused) {
    (void)self, (void)unused;
    return PyLong_FromLong(without_gil(cuload_resolve_all));
}

static PyObject *driver_version(PyObject *self, PyObject *unused) {
    (void)self, (void)unused;
    return PyLong_FromLong(without_gil(cuload_driver_version));
}

static PyObject *driver_path(PyObject *self, PyObject *unused) {
    (void)self, (void)unused;
    without_gil(cuload_driver_version);
    const char *path = cuload_driver_path();
    return path ? PyUnicode_DecodeFSDefault(path) : Py_NewRef(Py_None);
}

/* The name of an entry point's function is its symbol. */
static PyObject *has(PyObject *self, PyObject *wanted) {
    (void)self;
    PyObject *name =
        PyCFunction_Check(wanted) ? PyObject_GetAttrString(wanted, "__name__") : Py_NewRef(wanted);
    const char *symbol = NULL;
    if (name && PyArg_Parse(name, "s:has", &symbol)) without_gil(cuload_driver_version);
    PyObject *answer = symbol ? PyBool_FromLong(cuload_has(symbol)) : NULL;
    Py_XDECREF(name);
    return answer;
}

static PyObject *last_error(PyObject *self, PyObject *unused) {
    (void)self, (void)unused;
    return cup_load_text(cuload_last_error(), SIZE_MAX);
}

static PyObject *host_view(PyObject *self, PyObject *arguments) {
    PyObject *address;
    Py_ssize_t size;
    uint64_t bits;
    (void)self;
    if (!PyArg_ParseTuple(arguments, "On:host_view", &address, &size) ||
        cup_to_bits(&cup_type_address, address, &bits) < 0)
        return NULL;
    if (!bits || size < 0)
        return PyErr_Format(PyExc_ValueError, "the address is NULL or the size is negative");
    return PyMemoryView_FromMemory((char *)(uintptr_t)bits, size, PyBUF_WRITE);
}

static PyObject *address_of(PyObject *self, PyObject *buffer) {
    Py_buffer view;
    (void)self;
    if (cup_get_buffer(buffer, &view, false) < 0) return NULL;
    PyObject *address = PyLong_FromVoidPtr(view.buf);
    PyBuffer_Release(&view);
    return address;
}

/* Consumes `value`. */
static int define(PyObject *names, const char *name, PyObject *value) {
    int failed = value ? PyDict_SetItemString(names, name, value) : -1;
    Py_XDECREF(value);
    return failed;
}

static int define_type(PyObject *names, cup_type *type) {
    int (*make)(cup_type *) = type->kind == CUP_ENUM     ? cup_make_enum
                              : type->kind == CUP_STRUCT ? cup_make_struct
                                                         : cup_make_handle;
    if (!type->python && make(type) < 0) return -1;
    if (type->kind != CUP_ENUM) return 0;
    PyObject *members = PyObject_GetAttrString((PyObject *)type->python, "__members__");
    int failed = members ? PyDict_Update(names, members) : -1;
    Py_XDECREF(members);
    return failed;
}

static PyObject *function_object(cup_function *function, PyObject *module_name) {
    if (!function->object)
        function->object = PyCFunction_NewEx(&function->method, NULL, module_name);
    return Py_XNewRef(function->object);
}

static int define_all(PyObject *names, bool per_thread, PyObject *module_name) {
    for (cup_type *const *type = cup_types; *type; type++)
        if (define_type(names, *type) < 0) return -1;
    for (const cup_type_name *each = cup_type_names; each->name; each++) {
        PyTypeObject *python = each->type->python ? each->type->python : &PyLong_Type;
        if (define(names, each->name, Py_NewRef((PyObject *)python)) < 0) return -1;
    }
    for (const cup_constant *each = cup_constants; each->name; each++)
        if (define(names, each->name, cup_from_bits(each->type, (uint64_t)each->value)) < 0)
            return -1;
    for (const cup_function_name *each = cup_function_names; each->name; each++)
        if (define(names, each->name, function_object(each->by_mode[per_thread], module_name)) < 0)
            return -1;
    return 0;
}

/* With the collector off no Python code runs, so no other thread can see the types half made. */
static PyObject *api(PyObject *self, PyObject *per_thread) {
    (void)self;
    PyObject *names = PyDict_New(), *module_name = PyUnicode_FromString("cuload");
    int collecting = PyGC_Disable();
    if (names && (!module_name || define_all(names, per_thread == Py_True, module_name) < 0))
        Py_CLEAR(names);
    if (collecting) PyGC_Enable();
    Py_XDECREF(module_name);
    return names;
}

static PyMethodDef functions[] = {
    {"load", (PyCFunction)(void (*)(void))load, METH_VARARGS | METH_KEYWORDS,
     "load(path=None)\n--\n\nLoads the driver at `path`, or searches for it as any call would."},
    {"resolve_all", resolve_all, METH_NOARGS,
     "resolve_all()\n--\n\nLooks up every entry point now, and says how many the driver has."},
    {"driver_version", driver_version, METH_NOARGS,
     "driver_version()\n--\n\nSuch as 12040 for 12.4, or 0 without a driver. Never calls cuInit."},
    {"driver_path", driver_path, METH_NOARGS,
     "driver_path()\n--\n\nThe driver's file, or None without one."},
    {"has", has, METH_O,
     "has(function, /)\n--\n\nWhether the driver has a function, or an export of exactly a name."},
    {"last_error", last_error, METH_NOARGS,
     "last_error()\n--\n\nWhy the loader last failed a call on this thread."},
    {"host_view", host_view, METH_VARARGS,
     "host_view(address, size, /)\n--\n\nA memoryview of host memory, on the caller's word alone."},
    {"address_of", address_of, METH_O,
     "address_of(buffer, /)\n--\n\nWhere a buffer is for now. Keeping it there is up to the "
     "caller."},
    {"api", api, METH_O,
     "api(per_thread, /)\n--\n\nEvery function, type and constant of the driver API, by name."},
    {0},
};

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "cuload._core", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module &&
        (cup_init_errors(module) < 0 || cup_init_enums(module) < 0 ||
         cup_init_handles(module) < 0 || cup_init_structs(module) < 0 ||
         cup_init_pinned(module) < 0 || cup_init_callbacks() < 0 || cup_init_signatures() < 0 ||
         PyModule_AddStringConstant(module, "__version__", cup_version) < 0))
        Py_CLEAR(module);
    return module;
}
