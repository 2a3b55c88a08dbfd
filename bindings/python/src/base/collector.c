/* No collection may start in a callback: it would finalize any garbage on the library's thread,
 * where calling the library is forbidden. Python has no switch for one thread. So while a callback
 * runs, the thresholds are out of reach and the janitor collects in Python's place. gc.disable() is
 * left to the program. */

#include "base.h"

enum { GENERATIONS = 3, OUT_OF_REACH = INT_MAX - 1 };

_Thread_local int cup_inside_callback;

static PyObject *get_threshold, *set_threshold, *get_count, *collect;
static int running;
static int thresholds[GENERATIONS]; /* the program's, while any callback is running */

static bool read_three(PyObject *getter, int *values) {
    PyObject *three = PyObject_CallNoArgs(getter);
    bool read = three && PyArg_ParseTuple(three, "iii", &values[0], &values[1], &values[2]);
    Py_XDECREF(three);
    return read;
}

static bool set_thresholds(const int *values) {
    PyObject *done = PyObject_CallFunction(set_threshold, "iii", values[0], values[1], values[2]);
    Py_XDECREF(done);
    return done != NULL;
}

/* Thresholds that the program has set meanwhile stay. */
static void restore_thresholds(void) {
    int now[GENERATIONS];
    if (!read_three(get_threshold, now) || (now[0] == OUT_OF_REACH && !set_thresholds(thresholds)))
        PyErr_WriteUnraisable(NULL);
}

/* Even reading the thresholds makes an object, which could start a collection. */
void cup_enter_callback(void) {
    static const int raised[GENERATIONS] = {OUT_OF_REACH, OUT_OF_REACH, OUT_OF_REACH};
    cup_inside_callback++;
    if (running++) return;
    int now[GENERATIONS], enabled = PyGC_Disable();
    bool read = read_three(get_threshold, now);
    if (read && now[0] != OUT_OF_REACH) memcpy(thresholds, now, sizeof now);
    bool done = read && set_thresholds(raised);
    if (enabled) PyGC_Enable();
    if (!done || cup_wake_janitor() < 0) PyErr_WriteUnraisable(NULL);
}

void cup_leave_callback(void) {
    if (--running == 0) restore_thresholds();
    cup_inside_callback--;
}

bool cup_has_running_callbacks(void) {
    return running != 0;
}

void cup_collect_for_callbacks(void) {
    int counts[GENERATIONS], generation = GENERATIONS - 1;
    if (!running || !thresholds[0] || !PyGC_IsEnabled()) return;
    if (read_three(get_count, counts) && counts[0] > thresholds[0]) {
        while (counts[generation] <= thresholds[generation])
            generation--;
        Py_XDECREF(PyObject_CallFunction(collect, "i", generation));
    }
    if (PyErr_Occurred()) PyErr_WriteUnraisable(NULL);
}

static PyObject *forget_other_threads(PyObject *self, PyObject *unused) {
    (void)self, (void)unused;
    if (running && !cup_inside_callback) restore_thresholds();
    running = cup_inside_callback;
    Py_RETURN_NONE;
}

int cup_expect_callbacks(void) {
    static PyMethodDef in_child = {"forget_other_threads", forget_other_threads, METH_NOARGS, NULL};
    if (collect) return 0;
    get_threshold = cup_helper("gc", "get_threshold");
    set_threshold = get_threshold ? cup_helper("gc", "set_threshold") : NULL;
    get_count = set_threshold ? cup_helper("gc", "get_count") : NULL;
    collect = get_count ? cup_helper("gc", "collect") : NULL;
    return collect ? cup_after_fork_in_python(&in_child) : -1;
}
