/* A loader's own functions. Its search may open files and run constructors, so they release the
 * GIL. */

#include "call.h"

static const cup_library *library_of(PyObject *module) {
    return *(const cup_library **)PyModule_GetState(module);
}

static PyObject *load(PyObject *module, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"path", NULL};
    const cup_library *library = library_of(module);
    PyObject *path = Py_None, *encoded = NULL;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|O:load", names, &path) ||
        (path != Py_None && !PyUnicode_FSConverter(path, (void *)&encoded)))
        return NULL;
    const char *file = encoded ? PyBytes_AsString(encoded) : NULL;
    PyThreadState *thread = PyEval_SaveThread();
    int status = library->loader.load(file);
    PyEval_RestoreThread(thread);
    Py_XDECREF(encoded);
    if (status == 0) Py_RETURN_NONE;
    CUP_LOCKED(cup_raise_for(library, "load", status));
    return NULL;
}

static int without_gil(int (*question)(void)) {
    PyThreadState *thread = PyEval_SaveThread();
    int answer = question();
    PyEval_RestoreThread(thread);
    return answer;
}

static PyObject *resolve_all(PyObject *module, PyObject *unused) {
    (void)unused;
    return PyLong_FromLong(without_gil(library_of(module)->loader.resolve_all));
}

PyObject *cup_loader_version(PyObject *module, PyObject *unused) {
    (void)unused;
    return PyLong_FromLong(without_gil(library_of(module)->loader.version));
}

PyObject *cup_loader_path(PyObject *module, PyObject *unused) {
    (void)unused;
    const cup_loader *loader = &library_of(module)->loader;
    without_gil(loader->version);
    const char *path = loader->path();
    return path ? PyUnicode_DecodeFSDefault(path) : Py_NewRef(Py_None);
}

/* The symbol that a name of the module calls. Any other name stands for itself. */
static const char *symbol_of(const cup_library *library, const char *name, bool per_thread) {
    for (const cup_function_name *each = library->function_names; each->name; each++)
        if (strcmp(each->name, name) == 0)
            return (per_thread ? each->per_thread : each->legacy)->method.ml_name;
    return name;
}

/* The name of an entry point's function is already its symbol. */
static PyObject *ask_for(const cup_library *library, PyObject *wanted, bool per_thread) {
    bool is_function = PyCFunction_Check(wanted);
    PyObject *name = is_function ? PyObject_GetAttrString(wanted, "__name__") : Py_NewRef(wanted);
    PyObject *answer = NULL;
    const char *text;
    if (name && PyArg_Parse(name, "s:has", &text)) {
        without_gil(library->loader.version);
        const char *symbol = is_function ? text : symbol_of(library, text, per_thread);
        answer = PyBool_FromLong(library->loader.has(symbol));
    }
    Py_XDECREF(name);
    return answer;
}

static PyObject *has(PyObject *module, PyObject *wanted) {
    return ask_for(library_of(module), wanted, false);
}

PyObject *cup_loader_has_per_thread(PyObject *module, PyObject *wanted) {
    return ask_for(library_of(module), wanted, true);
}

static PyObject *last_error(PyObject *module, PyObject *unused) {
    (void)unused;
    const char *text = library_of(module)->loader.last_error();
    return cup_load_text(text, strlen(text));
}

int cup_add_loader_functions(PyObject *module, const cup_library *library) {
    static PyMethodDef functions[] = {
        {"load", (PyCFunction)(void (*)(void))load, METH_VARARGS | METH_KEYWORDS,
         "load(path=None)\n--\n\nLoads the library at `path`, or searches for it as any call "
         "would."},
        {"resolve_all", resolve_all, METH_NOARGS,
         "resolve_all()\n--\n\nLooks up every entry point now, and says how many the library has."},
        {"has", has, METH_O,
         "has(function, /)\n--\n\nWhether the library has a function, which may be given by name."},
        {"last_error", last_error, METH_NOARGS,
         "last_error()\n--\n\nWhy the loader last failed a call on this thread."},
        {0},
    };
    *(const cup_library **)PyModule_GetState(module) = library;
    return PyModule_AddFunctions(module, functions);
}
