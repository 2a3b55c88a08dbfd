/* A library's state belongs to the process, and so does the binding's. Callbacks from other threads
 * can only enter the main interpreter. */

#include "base.h"

int cup_start_once(PyObject *module, int (*start)(PyObject *module)) {
    static bool started;
    PyInterpreterState *interpreter = PyInterpreterState_Get();
    if (PyInterpreterState_GetID(interpreter) != 0)
        return cup_fail(PyExc_ImportError,
                        "cuload works only in the main interpreter, not in a subinterpreter");
    PyObject *state = PyInterpreterState_GetDict(interpreter), *names = PyModule_GetDict(module);
    if (!state) return cup_no_memory();
    PyObject *first = PyDict_GetItemString(state, "cuload");
    if (first && !started)
        return cup_fail(PyExc_ImportError, "another copy of cuload is already in this process");
    if (first) return PyDict_Merge(names, first, 0);
    if (started)
        return cup_fail(PyExc_ImportError, "cuload was started by an earlier interpreter of this "
                                           "process, and cannot start again after Py_Finalize");
    started = true;
    return start(module) < 0 ? -1 : cup_define(state, "cuload", PyDict_Copy(names));
}
