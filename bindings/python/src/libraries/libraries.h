/* The libraries beside the driver. Each is an extension module of its own, so that a program pays
 * only for those that it imports. Such a guest has nothing but its tables, its loader and guest.h.
 * All else is in cuload._core. This layer stands on marshal/. */

#ifndef CUP_LIBRARIES_H
#define CUP_LIBRARIES_H

#include "../marshal/entry.h"

typedef PyObject *cup_way_in(PyObject *const *arguments, Py_ssize_t count, PyObject *keywords,
                             const cup_function *function);

typedef struct {
    const cup_function *open, *close; /* NULL for a library that has none */
    int not_open;                     /* the code of a call that comes before `open` */
    unsigned opened;                  /* by the program, and not closed yet */
    unsigned ends;                    /* how often that has come to zero */
    bool is_held;                     /* the binding has opened it too */
} cup_session;

typedef struct {
    cup_library library; /* first, so that a function leads to its guest */
    const char *module, *error_name, *unsupported_name;
    const cup_moving_constant *moving;
    const char **first_folders; /* see CUL_FIRST_FOLDERS in libraries/toolkit_choice.c */
    cup_session session;

    /* Set by core.c. */
    cup_way_in *enter;
    bool has_short_way;   /* see getter.h */
    PyObject *on_success; /* see watch() in core.c */
} cup_guest;

/* What cuload._core does for a guest. */
typedef struct {
    int (*adopt)(PyObject *module, cup_guest *guest);
    PyObject *(*run_by_rules)(cup_call *call);
    uint64_t (*run_callback)(cup_type *type, cup_cell *cells);
    int (*pass_code)(cup_frame *frame, const cup_field *field, PyObject *object);

    /* For getter.h. */
    const PyInterpreterState *interpreter;
    /* cup_finish, for a call that has only its cells and status. */
    PyObject *(*conclude)(cup_call *call, const cup_function *function, PyObject *const *arguments);
    PyObject *(*load)(const cup_call *call, cup_type *type, const void *at);
    PyObject *(*load_text)(const cup_function *function, const char *text, size_t capacity);
} cup_core;

#define CUP_CORE_CAPSULE "cuload._core._for_guests"

/* core.c */

/* Guests take handles and images of code as the driver does. */
int cup_offer_core(PyObject *module, const cup_adapter *handles, const cup_custom *image);

/* run.c: for a function that destroys, has a log, or has an output of a size to find out */

PyObject *cup_run_by_rules(cup_call *call);

/* session.c */

/* For a call that has succeeded, with the session's `ends` from when it began. */
int cup_note_in_session(const cup_call *call, unsigned ends_before);
/* The `explain` of a library that has a session. */
PyObject *cup_explain_session(cup_call *call, bool *is_log);

/* fill.c */

/* cup_invoke, as often as it takes to have room for each output with CUP_FILLS. */
int cup_invoke_until_filled(cup_call *call);

#endif
