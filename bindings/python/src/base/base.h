/* The lowest layer: Python itself, and threads. It knows nothing of any library.
 *
 * In all layers, a function that returns int gives 0, or -1 with an exception set; one that returns
 * a pointer gives NULL then. All need the GIL unless they say not. */

#ifndef CUP_BASE_H
#define CUP_BASE_H

#include <pyconfig.h>
#ifndef Py_GIL_DISABLED
#  define Py_LIMITED_API 0x030B0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The headers of 3.12 leave out the new reference, which 3.11 needs when it runs the same wheel. */
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED
#define Py_RETURN_NONE return Py_NewRef(Py_None)
#define Py_RETURN_TRUE return Py_NewRef(Py_True)
#define Py_RETURN_FALSE return Py_NewRef(Py_False)
#define Py_RETURN_NOTIMPLEMENTED return Py_NewRef(Py_NotImplemented)

/* CUP_APART keeps a function out of line, so that its callers stay small. CUP_COLD and CUP_LIKELY
 * also make the usual way through a caller straight. That counts in a launch, where the driver's
 * own code has just pushed ours out of the processor's caches. */
#ifdef _MSC_VER
#  include <intrin.h>
#  define CUP_INLINE __forceinline
#  define CUP_APART __declspec(noinline)
#  define CUP_COLD __declspec(noinline)
#  define CUP_LIKELY(condition) (condition)
#  define cup_lowest_bit(bits) ((unsigned)_tzcnt_u64(bits))
#else
#  define CUP_INLINE inline __attribute__((always_inline))
#  define CUP_APART __attribute__((noinline))
#  define CUP_COLD __attribute__((noinline, cold))
#  define CUP_LIKELY(condition) __builtin_expect(!!(condition), 1)
#  define cup_lowest_bit(bits) ((unsigned)__builtin_ctzll(bits))
#endif

#define CUP_UNLIKELY(condition) (!CUP_LIKELY(!(condition)))

/* cup_lowest_bit, which may be given 0. */
#define cup_first_bit(bits) cup_lowest_bit((bits) | UINT64_C(1) << 63)

/* Loops with `i` as the index of each bit that is set. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `i` is being declared. */
#define CUP_EACH_BIT(i, bits)                                                                      \
    for (uint64_t rest = (bits), i = cup_first_bit(rest); rest;                                    \
         rest &= rest - 1, i = cup_first_bit(rest))
/* NOLINTEND(bugprone-macro-parentheses) */

/* errors.c: these raise an exception, and always give -1 */

CUP_COLD int cup_fail(PyObject *exception, const char *format, ...);
CUP_COLD int cup_expected(const char *wanted, PyObject *found);
CUP_COLD int cup_no_memory(void);
/* Puts a place in front of the message of the pending exception. */
CUP_COLD int cup_blame(const char *format, ...);

/* objects.c */

/* Before Python 3.12, to make a container can start a collection, which runs any code and lets
 * other threads in. None starts in this statement, which must run no Python code itself. */
#define CUP_WITHOUT_COLLECTING(statement)                                                          \
    do {                                                                                           \
        enum { PYTHON_3_12 = 0x030C0000 };                                                         \
        bool cup_was_enabled = Py_Version < PYTHON_3_12 && PyGC_Disable();                         \
        statement;                                                                                 \
        if (cup_was_enabled) PyGC_Enable();                                                        \
    } while (0)

/* ISO C does not convert between pointers to functions and to data; Python's slots need it. */
#define CUP_SLOT(slot, function) {slot, (void *)(uintptr_t)(function)}

/* The name of an attribute, interned at its first use. Declare it static. */
typedef struct {
    const char *text;
    PyObject *interned;
} cup_name;

/* PyLong_Check alone is a call in the stable ABI. */
static inline bool cup_is_int(PyObject *object) {
    return Py_TYPE(object) == &PyLong_Type || PyLong_Check(object);
}

PyObject *cup_interned(cup_name *name);
PyObject *cup_attribute(PyObject *owner, cup_name *name);
/* `argument` may be NULL, for none. */
PyObject *cup_call_method(PyObject *owner, cup_name *name, PyObject *argument);
/* Gives 1 and sets `*found`, or gives 0 if there is no such attribute. */
int cup_find_attribute(PyObject *owner, cup_name *name, PyObject **found);
/* Consumes `number`, an int from 0 up. NULL is taken for a failure to make it. */
int cup_take_unsigned(PyObject *number, uint64_t *value);
/* A snapshot, which Python code that runs during a conversion cannot change. */
PyObject *cup_as_tuple(PyObject *sequence);
PyObject *cup_load_text(const char *text, size_t capacity);
/* Consumes `value`. NULL is taken for a failure to make it. */
int cup_define(PyObject *names, const char *name, PyObject *value);
/* A function of one of the Python modules that the binding uses. */
PyObject *cup_helper(const char *module, const char *function);
/* Calls it, with arguments as for Py_BuildValue. */
PyObject *cup_call_helper(const char *module, const char *function, const char *format, ...);
/* Appends to `*list`, which is made if it is NULL. Runs no Python code. */
int cup_append(PyObject **list, PyObject *item);

PyTypeObject *cup_make_class(const char *name, size_t size, unsigned flags, PyType_Slot *slots,
                             PyTypeObject *base);
/* A class whose instances only C makes. */
PyTypeObject *cup_make_inner_class(const char *name, size_t size, destructor deallocate);
/* Lets Python call a class without making a tuple of the arguments. `call` does what its tp_new and
 * tp_init do. */
void cup_set_fast_call(PyTypeObject *python,
                       PyObject *(*call)(PyObject *, PyObject *const *, size_t, PyObject *));
/* The number of arguments in such a call. The highest bit of what Python passes is a flag. */
static inline Py_ssize_t cup_argument_count(size_t count_and_flag) {
    return (Py_ssize_t)(count_and_flag & PY_SSIZE_T_MAX);
}

/* The last step of a destructor, for an object that the collector does not know. */
void cup_deallocate(PyObject *self);

/* map.c: pointers by a number other than 0. It runs no Python code. A map starts as zeros,
 * and ends with a `free` of its entries. */

typedef struct {
    uint64_t key;
    void *value;
} cup_entry;

typedef struct {
    cup_entry *entries;
    size_t capacity, count;
} cup_map;

/* The low bits of an address are all alike, so this takes the high bits of a product. */
static inline size_t cup_hash(uint64_t key) {
    return (size_t)(key * UINT64_C(0x9E3779B97F4A7C15) >> 32);
}

/* The entry that has the key, or else the free one that would get it. */
static inline cup_entry *cup_map_entry(const cup_map *map, uint64_t key) {
    size_t mask = map->capacity - 1, at = cup_hash(key) & mask;
    while (CUP_UNLIKELY(map->entries[at].key != key) && map->entries[at].key)
        at = (at + 1) & mask;
    return &map->entries[at];
}

static inline void *cup_map_get(const cup_map *map, uint64_t key) {
    return map->count ? cup_map_entry(map, key)->value : NULL;
}

/* One key for two numbers. That two pairs share one is as likely as guessing 63 bits. */
static inline uint64_t cup_pair_key(uint64_t first, uint64_t second) {
    return (first * UINT64_C(0x9E3779B97F4A7C15) + second) | UINT64_C(1) << 63;
}

int cup_map_copy(cup_map *copy, const cup_map *map);
/* Makes room for this many entries in all. */
int cup_map_reserve(cup_map *map, size_t count);
int cup_map_set(cup_map *map, uint64_t key, void *value);
void cup_map_remove(cup_map *map, uint64_t key);

/* threads.c */

/* Where there is no GIL, one lock takes its place in cuload's own code. Like the GIL, it is given
 * up while its thread waits. Each function that Python calls takes it before using shared state. */
#ifdef Py_GIL_DISABLED
extern PyObject *cup_lock;
#  define CUP_LOCKED(statement)                                                                    \
      Py_BEGIN_CRITICAL_SECTION(cup_lock);                                                         \
      statement;                                                                                   \
      Py_END_CRITICAL_SECTION()
#else
#  define CUP_LOCKED(statement) statement
#endif

/* Takes a new object, or NULL. Without the GIL, Python leaves the end of an object to the thread
 * that made it, which may be asleep. This one ends on whichever thread lets go of it last. */
static inline PyObject *cup_for_any_thread(PyObject *made) {
#ifdef Py_GIL_DISABLED
    if (made) {
        made->ob_tid = 0;
        Py_SET_REFCNT(made, 1);
    }
#endif
    return made;
}

/* A zeroed object of an inner class, for any thread. */
static inline void *cup_allocate(PyTypeObject *python) {
    return cup_for_any_thread(PyType_GenericAlloc(python, 0));
}

/* Counts what a blocked call could be waiting for that needs the GIL: callbacks that the library
 * holds, and other threads that are inside it. While this is 0, a call that keeps the GIL cannot
 * deadlock, even if it does block. */
extern size_t cup_hazards;

static inline bool cup_may_keep_gil(void) {
#ifdef Py_GIL_DISABLED
    return false; /* it would hold up the collector, and letting go costs little */
#else
    return cup_hazards == 0;
#endif
}

#define CUP_WITHOUT_GIL(statement)                                                                 \
    do {                                                                                           \
        cup_hazards++;                                                                             \
        PyThreadState *cup_thread = PyEval_SaveThread();                                           \
        statement;                                                                                 \
        PyEval_RestoreThread(cup_thread);                                                          \
        cup_hazards--;                                                                             \
    } while (0)

/* For calls that are not expected to block. Other threads may run all the same. */
#define CUP_BRIEFLY(statement)                                                                     \
    do {                                                                                           \
        if (CUP_LIKELY(cup_may_keep_gil()))                                                        \
            (void)(statement);                                                                     \
        else                                                                                       \
            CUP_WITHOUT_GIL(statement);                                                            \
    } while (0)

int cup_init_threads(void);
/* Has `reset` run in the child of a fork, which has only one thread. */
void cup_after_fork(void (*reset)(void));
/* The same, but later, when Python can run there. */
int cup_after_fork_in_python(PyMethodDef *reset);
/* Whether this is the main thread, and Python has started no other. It may say no at first. */
bool cup_is_only_thread(void);
/* Whether the main thread has used the processor since this was last asked. Only Linux tells. */
bool cup_main_thread_has_run(void);
/* Lets other threads run for a moment. */
void cup_pause(void);
/* For a thread that Python did not start, so these need no GIL. Entering fails once Python exits.
 */
bool cup_enter_python(PyGILState_STATE *state);
void cup_leave_python(PyGILState_STATE state);
/* Whether Python has begun to exit, and waits only for the threads that have entered. */
bool cup_is_exiting(void);

/* collector.c: no garbage is collected in a callback */

/* Above zero while this thread runs a callback for the library. */
extern _Thread_local int cup_inside_callback;

/* Comes before the library is given its first callback. */
int cup_expect_callbacks(void);
void cup_enter_callback(void), cup_leave_callback(void);
/* For the janitor. */
bool cup_has_running_callbacks(void);
void cup_collect_for_callbacks(void);

/* janitor.c: a thread that lets go of objects, since a finalizer may call anything */

/* The janitor runs `chore` every few milliseconds, for as long as that returns true. */
int cup_init_janitor(bool (*chore)(void));
int cup_wake_janitor(void);
bool cup_is_janitor(void);
/* Consumes `object`, which may be NULL: here, or on the janitor's thread if this is the library's.
 */
void cup_let_go(PyObject *object);
/* Consumes `object` on the janitor's thread, which must have been woken before. Needs no GIL. */
void cup_let_go_later(void *object);
/* Lets go now of all that waits for the janitor. */
void cup_let_go_of_rest(void);

/* interpreter.c */

/* Fills `module` by `start` the first time, and from the first module after that. Raises
 * ImportError in any interpreter but the first main one, to which all of cuload's state belongs,
 * and in a second copy of the extension. */
int cup_start_once(PyObject *module, int (*start)(PyObject *module));

#endif
