/* The way into Python for other threads. One that asks for the GIL while Python shuts down is
 * killed or hangs, so the entrance is shut before that. */

#include "base.h"

#ifndef _WIN32
#  include <pthread.h>
#  include <time.h>
#endif

#ifdef Py_GIL_DISABLED
PyObject *cup_lock;
#endif

size_t cup_hazards;

static struct {
    PyThread_type_lock lock;
    int inside;
    bool shut;
} entrance;

/* Always held. Waiting for it is the portable way to sleep. */
static PyThread_type_lock never_free;

void cup_after_fork(void (*reset)(void)) {
#ifdef _WIN32
    (void)reset;
#else
    pthread_atfork(NULL, NULL, reset);
#endif
}

int cup_after_fork_in_python(PyMethodDef *reset) {
#ifdef _WIN32
    (void)reset;
    return 0;
#else
    PyObject *posix = PyImport_ImportModule("posix");
    PyObject *ask = posix ? PyObject_GetAttrString(posix, "register_at_fork") : NULL;
    PyObject *none = PyTuple_New(0);
    PyObject *keywords =
        ask ? Py_BuildValue("{sN}", "after_in_child", PyCFunction_New(reset, NULL)) : NULL;
    PyObject *done = none && keywords ? PyObject_Call(ask, none, keywords) : NULL;
    Py_XDECREF(posix);
    Py_XDECREF(ask);
    Py_XDECREF(none);
    Py_XDECREF(keywords);
    Py_XDECREF(done);
    return done ? 0 : -1;
#endif
}

void cup_pause(void) {
    enum { MICROSECONDS = 20 };
    CUP_WITHOUT_GIL(PyThread_acquire_lock_timed(never_free, MICROSECONDS, 0));
}

bool cup_enter_python(PyGILState_STATE *state) {
    PyThread_acquire_lock(entrance.lock, WAIT_LOCK);
    bool open = !entrance.shut;
    if (open) entrance.inside++;
    PyThread_release_lock(entrance.lock);
    if (open) *state = PyGILState_Ensure();
    return open;
}

void cup_leave_python(PyGILState_STATE state) {
    PyGILState_Release(state);
    PyThread_acquire_lock(entrance.lock, WAIT_LOCK);
    entrance.inside--;
    PyThread_release_lock(entrance.lock);
}

bool cup_is_exiting(void) {
    PyThread_acquire_lock(entrance.lock, WAIT_LOCK);
    bool shut = entrance.shut;
    PyThread_release_lock(entrance.lock);
    return shut;
}

/* Also for the child of a fork, which has none of the threads that were inside. */
static void new_entrance(void) {
    entrance.lock = PyThread_allocate_lock();
    entrance.inside = 0;
}

static PyObject *shut_entrance(PyObject *self, PyObject *unused) {
    (void)self, (void)unused;
    do {
        PyThread_acquire_lock(entrance.lock, WAIT_LOCK);
        entrance.shut = true;
        bool empty = entrance.inside <= 0;
        PyThread_release_lock(entrance.lock);
        if (empty) Py_RETURN_NONE;
        CUP_LOCKED(cup_pause());
    } while (PyErr_CheckSignals() == 0);
    return NULL;
}

int cup_init_threads(void) {
    static PyMethodDef at_exit = {"wait_for_callbacks", shut_entrance, METH_NOARGS, NULL};
#ifdef Py_GIL_DISABLED
    cup_lock = PyList_New(0);
    if (!cup_lock) return -1;
#endif
    new_entrance();
    cup_after_fork(new_entrance);
    never_free = PyThread_allocate_lock();
    if (!entrance.lock || !never_free) return cup_no_memory();
    PyThread_acquire_lock(never_free, WAIT_LOCK);
    PyObject *atexit = PyImport_ImportModule("atexit");
    PyObject *done =
        atexit ? PyObject_CallMethod(atexit, "register", "N", PyCFunction_New(&at_exit, NULL))
               : NULL;
    Py_XDECREF(atexit);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

/* The main thread */

static unsigned long main_thread;

#ifdef __linux__
static clockid_t main_clock = CLOCK_PROCESS_CPUTIME_ID;

static void note_main_clock(void) {
    pthread_getcpuclockid(pthread_self(), &main_clock);
}

bool cup_main_thread_has_run(void) {
    static struct timespec before;
    struct timespec now = {0};
    clock_gettime(main_clock, &now);
    bool has_run = now.tv_sec != before.tv_sec || now.tv_nsec != before.tv_nsec;
    before = now;
    return has_run;
}
#else
static void note_main_clock(void) {}

bool cup_main_thread_has_run(void) {
    return false;
}
#endif

static int note_main_thread(void *unused) {
    (void)unused;
    CUP_LOCKED(note_main_clock());
    CUP_LOCKED(main_thread = PyThread_get_thread_ident());
    return 0;
}

/* Python tells its main thread only by running a pending call there. */
bool cup_is_only_thread(void) {
    static PyObject *count_others;
    if (!count_others) {
        count_others = cup_helper("_thread", "_count");
        if (count_others) Py_AddPendingCall(note_main_thread, NULL);
    }
    uint64_t others = 1;
    if (count_others && main_thread == PyThread_get_thread_ident())
        cup_take_unsigned(PyObject_CallNoArgs(count_others), &others);
    PyErr_Clear();
    return others == 0;
}
