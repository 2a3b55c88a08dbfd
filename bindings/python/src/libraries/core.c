/* Makes a module of a guest. cuload/_libraries.py uses the functions that it gets here. */

#include "libraries.h"

static const cup_adapter *handle_adapter;
static const cup_custom *any_image;

static cup_guest *guest_of(PyObject *module) {
    return *(cup_guest **)PyModule_GetState(module);
}

/* The size is that of the object. */
static int pass_code(cup_frame *frame, const cup_field *field, PyObject *object) {
    cup_field whole = *field;
    whole.length = -1;
    if (any_image->pass(frame, &whole, object) < 0) return -1;
    cup_set_sibling(frame, field->length, (uint64_t)PyBytes_Size(frame->call->scope.notes->object));
    return 0;
}

static PyObject *conclude(cup_call *call, const cup_function *function,
                          PyObject *const *arguments) {
    cup_begin_call(call, function, arguments);
    if (call->status != 0) call->reason = cup_take_reason(function->library, call->status);
    PyObject *result = call->status != 0 && PyErr_Occurred() ? NULL : cup_finish(call);
    cup_end_call(call);
    return result;
}

static PyObject *load_text(const cup_function *function, const char *text, size_t capacity) {
    PyObject **last = &function->state->text;
    const char *known = *last ? PyUnicode_AsUTF8AndSize(*last, NULL) : NULL;
    if (known && strncmp(known, text, capacity) == 0) return Py_NewRef(*last);
    if (*last && !known) return NULL;
    PyObject *made = cup_load_text(text, capacity);
    if (made) cup_set_slot(last, made);
    return made;
}

/* Without the GIL, the short way would need the lock that the usual one takes. */
static void set_way_in(cup_guest *guest, cup_way_in *enter) {
    guest->enter = enter;
#ifndef Py_GIL_DISABLED
    guest->has_short_way = enter == cup_enter;
#endif
}

static PyObject *api(PyObject *module, PyObject *unused) {
    (void)unused;
    const cup_guest *guest = guest_of(module);
    PyObject *names;
    CUP_LOCKED(names = cup_names_of(&guest->library, false, guest->module));
    return names;
}

static PyObject *moving(PyObject *module, PyObject *with_values) {
    PyObject *found = PyDict_New();
    for (const cup_moving_constant *each = guest_of(module)->moving; each->name && found; each++) {
        PyObject *value =
            with_values == Py_True ? PyLong_FromLongLong(each->ask()) : Py_NewRef(Py_None);
        if (cup_define(found, each->name, value) < 0) Py_CLEAR(found);
    }
    return found;
}

static int report_success(cup_guest *guest) {
    PyObject *listener = Py_NewRef(guest->on_success);
    PyObject *done = PyObject_CallNoArgs(listener);
    if (done == Py_True) set_way_in(guest, cup_enter);
    Py_DECREF(listener);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

static PyObject *enter_watched(PyObject *const *arguments, Py_ssize_t count, PyObject *keywords,
                               const cup_function *function) {
    PyObject *result = cup_enter(arguments, count, keywords, function);
    int failed = 0;
    if (result) {
        CUP_LOCKED(failed = report_success((cup_guest *)function->library));
    }
    if (failed) Py_CLEAR(result);
    return result;
}

/* Has `listener` called after each call that succeeds, until it returns True. */
static PyObject *watch(PyObject *module, PyObject *listener) {
    cup_guest *guest = guest_of(module);
    CUP_LOCKED(cup_set_slot(&guest->on_success, listener));
    set_way_in(guest, enter_watched);
    Py_RETURN_NONE;
}

/* A search on another thread may be reading the list, so it stays for good. */
static PyObject *search_first(PyObject *module, PyObject *folders) {
    const char *list = PyBytes_AsString(folders);
    if (!list) return NULL;
    Py_INCREF(folders);
    *guest_of(module)->first_folders = list;
    Py_RETURN_NONE;
}

static int adopt(PyObject *module, cup_guest *guest) {
    static PyMethodDef functions[] = {
        {"version", cup_loader_version, METH_NOARGS,
         "version()\n--\n\nIts CUDA release, such as 12040, or 0 without the library."},
        {"path", cup_loader_path, METH_NOARGS,
         "path()\n--\n\nThe library's file, or None without one."},
        {"_api", api, METH_NOARGS, NULL},
        {"_moving", moving, METH_O, NULL},
        {"_watch", watch, METH_O, NULL},
        {"_search_first", search_first, METH_O, NULL},
        {0},
    };
    cup_library *library = &guest->library;
    for (cup_type *const *type = library->types; *type; type++) {
        (*type)->library = library;
        if ((*type)->kind == CUP_HANDLE) (*type)->adapter = handle_adapter;
    }
    if (guest->session.open) library->explain = cup_explain_session;
    set_way_in(guest, cup_enter);
    if (cup_make_error(library, guest->error_name, module) < 0) return -1;
    if (library->unsupported &&
        cup_make_unsupported_error(library, guest->unsupported_name, module) < 0)
        return -1;
    return cup_add_loader_functions(module, library) < 0 ? -1
                                                         : PyModule_AddFunctions(module, functions);
}

int cup_offer_core(PyObject *module, const cup_adapter *handles, const cup_custom *image) {
    static cup_core core;
    core = (cup_core){
        .adopt = adopt,
        .run_by_rules = cup_run_by_rules,
        .run_callback = cup_run_callback,
        .pass_code = pass_code,
        .interpreter = PyInterpreterState_Get(),
        .conclude = conclude,
        .load = cup_load,
        .load_text = load_text,
    };
    handle_adapter = handles;
    any_image = image;
    return cup_define(PyModule_GetDict(module), "_for_guests",
                      PyCapsule_New(&core, CUP_CORE_CAPSULE, NULL));
}
