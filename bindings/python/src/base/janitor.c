/* The janitor starts when it is first needed, and sleeps while it has nothing to do. */

#include "base.h"

enum { PERIOD_IN_MICROSECONDS = 4000, FOR_EVER = -1 };

typedef struct orphan {
    struct orphan *next;
    PyObject *object;
} orphan;

static struct {
    bool (*chore)(void);
    bool started, awake;
    PyThread_type_lock bell; /* released to wake it */
    PyThread_type_lock lock; /* for the rest, which threads without the GIL use */
    bool rung;
    orphan *orphans;
} janitor;

static _Thread_local bool is_janitor;

bool cup_is_janitor(void) {
    return is_janitor;
}

/* Needs no GIL. `left` may be NULL. */
static void ring(orphan *left) {
    PyThread_acquire_lock(janitor.lock, WAIT_LOCK);
    if (left) {
        left->next = janitor.orphans;
        janitor.orphans = left;
    }
    if (!janitor.rung) PyThread_release_lock(janitor.bell);
    janitor.rung = true;
    PyThread_release_lock(janitor.lock);
}

/* Without memory the object stays, which is safe. */
void cup_let_go_later(void *object) {
    orphan *left = malloc(sizeof *left);
    if (!left) return;
    left->object = object;
    ring(left);
}

void cup_let_go(PyObject *object) {
    if (!object || !cup_inside_callback) {
        Py_XDECREF(object);
    } else if (cup_wake_janitor() == 0) {
        cup_let_go_later(object);
    } else {
        PyErr_WriteUnraisable(NULL);
    }
}

void cup_let_go_of_rest(void) {
    if (!janitor.started || cup_inside_callback) return;
    PyThread_acquire_lock(janitor.lock, WAIT_LOCK);
    orphan *left = janitor.orphans;
    janitor.orphans = NULL;
    PyThread_release_lock(janitor.lock);
    for (orphan *next; left; left = next) {
        next = left->next;
        Py_DECREF(left->object);
        free(left);
    }
}

static bool tidy(void) {
    bool more = janitor.chore() || cup_has_running_callbacks();
    janitor.awake = more;
    cup_collect_for_callbacks();
    cup_let_go_of_rest();
    return more;
}

static void run(void *unused) {
    (void)unused;
    PyGILState_STATE state;
    is_janitor = true;
    for (bool more = false;;) {
        PY_TIMEOUT_T wait = more ? PERIOD_IN_MICROSECONDS : FOR_EVER;
        if (PyThread_acquire_lock_timed(janitor.bell, wait, 0) == PY_LOCK_ACQUIRED) {
            PyThread_acquire_lock(janitor.lock, WAIT_LOCK);
            janitor.rung = false;
            PyThread_release_lock(janitor.lock);
        }
        if (!cup_enter_python(&state)) return;
        CUP_LOCKED(more = tidy());
        cup_leave_python(state);
    }
}

int cup_wake_janitor(void) {
    if (janitor.awake) return 0;
    if (!janitor.started && PyThread_start_new_thread(run, NULL) == (unsigned long)-1)
        return cup_fail(PyExc_RuntimeError, "cannot start the thread that releases objects");
    janitor.started = janitor.awake = true;
    ring(NULL);
    return 0;
}

/* Also for the child of a fork, which has no janitor yet. */
static void reset(void) {
    janitor.started = janitor.awake = janitor.rung = false;
    janitor.orphans = NULL;
    janitor.lock = PyThread_allocate_lock();
    janitor.bell = PyThread_allocate_lock();
    if (janitor.bell) PyThread_acquire_lock(janitor.bell, WAIT_LOCK);
}

int cup_init_janitor(bool (*chore)(void)) {
    janitor.chore = chore;
    reset();
    cup_after_fork(reset);
    return janitor.lock && janitor.bell ? 0 : cup_no_memory();
}
