/* A short way in for a function that only reads, and takes no more than numbers and handles that
 * no call destroys singly. Such a call holds nothing, so it needs no scope. It is in line, so that
 * the compiler makes a copy for each function. Any other kind of argument goes the usual way.
 * guest.h includes this. */

enum { GETTER_ROOM = 256 }; /* for its one struct or text, if it has one */

/* A getter may take milliseconds, so it keeps the GIL only if Python has no other thread. Asking
 * that through the stable ABI takes longer than releasing the GIL, so this reads the first members
 * of PyThreadState. If a Python release moves them, `interpreter` will not match. */
static inline bool is_only_thread(void) {
    const struct {
        const void *previous, *next, *interpreter;
    } *state = (const void *)PyThreadState_Get();
    return !state->previous && !state->next && state->interpreter == core->interpreter;
}

static CUP_INLINE bool take_arguments(cup_cell *cells, PyObject *const *arguments,
                                      const cup_function *function) {
    CUP_EACH_FIELD(i, function->handles) {
        const cup_field *field = &function->fields[i];
        const cup_handle *handle = (cup_handle *)arguments[field->given];
        if (Py_TYPE(arguments[field->given]) != field->type->python) return false;
        if (handle->source || handle->ended) return false;
        cells[i].bits = handle->bits;
    }
    CUP_EACH_FIELD(i, function->numbers) {
        const cup_type *type = function->fields[i].type;
        PyObject *number = arguments[function->fields[i].given];
        if (Py_TYPE(number) != &PyLong_Type && Py_TYPE(number) != type->python) return false;
        int overflow;
        long long value = PyLong_AsLongLongAndOverflow(number, &overflow);
        if (overflow || value < type->least || value > type->most) return false;
        cells[i].bits = (uint64_t)value;
    }
    return true;
}

static CUP_INLINE void point_at_outputs(cup_cell *cells, void *room, const cup_function *function) {
    cup_cell *spares = cells + CUP_MOST_PARAMETERS;
    CUP_EACH_FIELD(i, function->pointing) {
        spares[i].bits = 0;
        cells[i].pointer = &spares[i];
    }
    CUP_EACH_FIELD(i, function->outputs) {
        const cup_field *field = &function->fields[i];
        bool is_text = field->shape == CUP_TEXT;
        cells[i].pointer = memset(room, 0, is_text ? field->extent : field->type->size);
        spares[i].bits = field->extent;
        if (field->length >= 0) cells[field->length].bits = field->extent;
        if (!is_text) cup_stamp(field->type, room);
    }
}

static CUP_INLINE void count_users(PyObject *const *arguments, const cup_function *function,
                                   int change) {
    CUP_EACH_FIELD(i, function->handles) {
        ((cup_handle *)arguments[function->fields[i].given])->users += (uint32_t)change;
    }
}

static CUP_INLINE PyObject *enter_getter(PyObject *const *arguments, Py_ssize_t count,
                                         PyObject *keywords, const cup_function *function) {
    cup_call call;
    uint64_t room[GETTER_ROOM / sizeof(uint64_t)];
    bool usual = !guest.has_short_way || keywords || count != function->arity;
    if (function->traits & CUP_NEEDS_OPEN)
        usual = usual || !guest.session.is_held || !guest.session.opened || !is_only_thread();
    if (usual || !take_arguments(call.cells, arguments, function))
        return guest.enter(arguments, count, keywords, function);
    point_at_outputs(call.cells, room, function);
    PyThreadState *thread = NULL;
    if (!is_only_thread()) {
        count_users(arguments, function, 1);
        thread = PyEval_SaveThread();
    }
    call.status = function->invoke(call.cells);
    if (thread) {
        PyEval_RestoreThread(thread);
        count_users(arguments, function, -1);
    }
    unsigned index = cup_lowest_bit(function->returned);
    const cup_field *field = &function->fields[index];
    const void *output = call.cells[index].pointer;
    if (call.status != 0 || function->returned != 1U << index)
        return core->conclude(&call, function, arguments);
    if (field->shape == CUP_TEXT) return core->load_text(function, output, field->extent);
    if (field->type->kind != CUP_INTEGER) return core->load(NULL, field->type, output);
    return cup_from_integer(field->type, cup_read_bits(field->type, output));
}
