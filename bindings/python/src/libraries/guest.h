/* All the code of a guest. Its generated tables.c includes this, after the pair's header and:
 *
 *   CUP_OWN(name)           one of the loader's own functions
 *   CUP_STATUS_TYPE         the cup_type of the library's status
 *   CUP_STATUS_TEXT(code)   what the library says of a code, or "" */

#include "libraries.h"

static const cup_core *core;
static cup_guest guest;

extern cup_type CUP_STATUS_TYPE;
extern const char *cup_first_folders;

/* The tables cannot point into another module, so they have these. */

static inline PyObject *run_by_rules(cup_call *call) {
    return core->run_by_rules(call);
}

static inline int pass_code(cup_frame *frame, const cup_field *field, PyObject *object) {
    return core->pass_code(frame, field, object);
}

const cup_custom cup_image = {.pass = pass_code};

uint64_t cup_run_callback(cup_type *type, cup_cell *cells) {
    return core->run_callback(type, cells);
}

#include "getter.h"

static int load(const char *path) {
    return (int)CUP_OWN(load)(path);
}

static const char *take_error(int status) {
    return CUP_OWN(take_error)(status);
}

static void describe(int status, const char **name, const char **text) {
    const cup_enumerator *code = CUP_STATUS_TYPE.enumerators;
    while (code->name && code->value != status)
        code++;
    if (code->name) *name = code->name;
    *text = CUP_STATUS_TEXT(status);
}

static int execute(PyObject *module) {
    guest.library.status = &CUP_STATUS_TYPE;
    guest.library.take_error = take_error;
    guest.library.describe = describe;
    guest.library.loader = (cup_loader){load,         CUP_OWN(resolve_all), CUP_OWN(version),
                                        CUP_OWN(has), CUP_OWN(path),        CUP_OWN(last_error)};
    guest.first_folders = &cup_first_folders;
    core = PyCapsule_Import(CUP_CORE_CAPSULE, 0);
    return core ? core->adopt(module, &guest) : -1;
}

static PyObject *define_module(const char *name) {
    static PyModuleDef_Slot slots[] = {
        CUP_SLOT(Py_mod_exec, execute),
#ifdef Py_GIL_DISABLED
        {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_size = sizeof(cup_library *),
                                     .m_slots = slots};
    definition.m_name = name;
    return PyModuleDef_Init(&definition);
}
