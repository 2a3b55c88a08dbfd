/* The course of a call. It is in line, so that the compiler can make a copy for one function's
 * tables that has nothing left to decide. What few calls need is in call.c. */

#ifndef CUP_ENTRY_H
#define CUP_ENTRY_H

#include "call.h"

/* CUP_EACH_BIT over a function's fields. The generated tables.c defines CUP_CONSTANT_TABLES: there
 * the bits are constants, and unrolling leaves just the code for each field. */
#if defined CUP_CONSTANT_TABLES && defined __GNUC__
#  define CUP_EACH_FIELD(i, bits) _Pragma("GCC unroll 16") CUP_EACH_BIT(i, bits)
#else
#  define CUP_EACH_FIELD(i, bits) CUP_EACH_BIT(i, bits)
#endif

int cup_blame_field(const cup_function *function, const cup_field *field);
int cup_bind(const cup_function *function, PyObject *const *arguments, Py_ssize_t count,
             PyObject *keywords, PyObject **bound);
int cup_pass_pointee(cup_call *call, const cup_field *field, cup_cell *cell);
int cup_invoke_in_turn(const cup_call *call);
int cup_reserve_outputs(cup_call *call);
void cup_expect_waits_for_host(void);
int cup_count_then_fill(cup_call *call, const cup_function *function);
PyObject *cup_finish_failure(cup_call *call);
void cup_find_owner(cup_call *call);

static CUP_INLINE int pass_reference(cup_call *call, const cup_field *field, cup_cell *cell) {
    PyObject *object = call->frame.given[field->given];
    bool other_kind = field->also && Py_TYPE(object) == field->also->python;
    return cup_pass_reference(call, other_kind ? field->also : field->type, object, &cell->bits);
}

/* Fills every cell: with a value, with the address of its spare cell, or for now with NULL.
 * Addresses come last, since how an array is read depends on the stream beside it. */
static CUP_INLINE int fill_cells(cup_call *call, const cup_function *function) {
    const cup_field *fields = function->fields;
    PyObject *const *given = call->frame.given;
    cup_cell *cells = call->cells, *spares = cells + CUP_MOST_PARAMETERS;
    CUP_EACH_FIELD(i, function->others) {
        bool points = function->pointing >> i & 1;
        spares[i].bits = 0;
        cells[i].pointer = points ? &spares[i] : NULL;
        if (points && fields[i].given >= 0 && cup_pass_pointee(call, &fields[i], &cells[i]) < 0)
            return cup_blame_field(function, &fields[i]);
    }
    CUP_EACH_FIELD(i, function->numbers) {
        if ((int)i == function->measured && given[fields[i].given] == Py_None)
            cells[i].bits = 0;
        else if (cup_to_bits(fields[i].type, given[fields[i].given], &cells[i].bits) < 0)
            return cup_blame_field(function, &fields[i]);
    }
    CUP_EACH_FIELD(i, function->handles) {
        if (pass_reference(call, &fields[i], &cells[i]) < 0)
            return cup_blame_field(function, &fields[i]);
    }
    CUP_EACH_FIELD(i, function->addresses) {
        if (pass_reference(call, &fields[i], &cells[i]) < 0)
            return cup_blame_field(function, &fields[i]);
    }
    return 0;
}

static CUP_INLINE int pass_arguments(cup_call *call, const cup_function *function) {
    if (fill_cells(call, function) < 0) return -1;
    CUP_EACH_FIELD(i, function->inputs) {
        if (cup_pass(&call->frame, &function->fields[i]) < 0)
            return cup_blame_field(function, &function->fields[i]);
    }
    if (function->measured >= 0) {
        const cup_field *count = &function->fields[function->measured];
        if (call->frame.given[count->given] == Py_None && cup_measure(call) < 0)
            return cup_blame_field(function, count);
    }
    if (function->extents && call->scope.uses &&
        cup_check_extents(function->extents, call->frame.bytes, call->scope.uses, NULL) < 0)
        return cup_blame("%s", function->name);
    return 0;
}

static CUP_INLINE int invoke_once(cup_call *call, const cup_function *function) {
    if (function->traits & CUP_NEVER_BLOCKS && cup_may_keep_gil() &&
        !(function->is_slow && function->is_slow(call->cells)))
        call->status = function->invoke(call->cells);
    else if (call->scope.unlocked_count)
        call->status = cup_invoke_in_turn(call);
    else
        CUP_WITHOUT_GIL(call->status = function->invoke(call->cells));
    if (call->status == 0) return 0;
    call->reason = cup_take_reason(function->library, call->status);
    return !call->reason && PyErr_Occurred() ? -1 : 0;
}

/* cup_reserve for each output, of which most are one struct. */
static CUP_INLINE int reserve_outputs(cup_call *call, const cup_function *function) {
    CUP_EACH_FIELD(i, function->outputs) {
        const cup_field *field = &function->fields[i];
        if (field->shape != CUP_ONE || field->length >= 0) {
            if (cup_reserve(&call->frame, field) < 0) return cup_blame_field(function, field);
            continue;
        }
        void *room = cup_take_room(&call->scope, field->type->size, field->type->align);
        if (!room) return -1;
        call->cells[i].pointer = memset(room, 0, field->type->size);
        cup_stamp(field->type, room);
    }
    return 0;
}

static CUP_INLINE int invoke(cup_call *call, const cup_function *function) {
    if (function->traits & CUP_WAITS_FOR_HOST) cup_expect_waits_for_host();
    if (function->filled >= 0 && !call->cells[function->filled].pointer)
        return cup_count_then_fill(call, function);
    return reserve_outputs(call, function) < 0 ? -1 : invoke_once(call, function);
}

/* cup_result, of which most are one number, handle or struct. */
static CUP_INLINE PyObject *result_at(const cup_call *call, const cup_function *function,
                                      unsigned index) {
    const cup_field *field = &function->fields[index];
    const void *at = call->cells[index].pointer;
    if (at && field->shape == CUP_ONE && !(field->flags & CUP_READS))
        return cup_adopt(call, field->type, at);
    if (!at || field->shape != CUP_CELL || call->earlier) return cup_result(&call->frame, field);
    uint64_t bits = cup_read_bits(field->type, at);
    if (field->type->kind == CUP_INTEGER) return cup_from_integer(field->type, bits);
    if (field->type->kind >= CUP_HANDLE) return cup_handle_result(call, field->type, bits);
    return cup_from_bits(call, field->type, bits);
}

/* After a failure only what holds no pointer is read, since the library may have left anything. */
static inline bool survives_failure(const cup_field *field) {
    if (field->shape != CUP_CELL && field->shape != CUP_ONE) return field->shape == CUP_TEXT;
    return field->type->kind != CUP_C_STRING && !field->type->links;
}

/* As a tuple. Packing one takes a third of the time that filling it does. */
static CUP_INLINE PyObject *all_results(const cup_call *call, const cup_function *function) {
    PyObject *items[CUP_MOST_RESULTS] = {NULL}, *tuple = NULL;
    Py_ssize_t count = 0;
    bool failed = false;
    CUP_EACH_FIELD(i, function->returned) {
        bool readable = call->status == 0 || survives_failure(&function->fields[i]);
        items[count] = readable ? result_at(call, function, i) : Py_NewRef(Py_None);
        failed = !items[count];
        if (failed) break;
        count++;
    }
    if (!failed)
        tuple = PyTuple_Pack(count, items[0], items[1], items[2], items[3], items[4], items[5],
                             items[6], items[7]);
    while (count--)
        Py_DECREF(items[count]);
    return tuple;
}

static CUP_INLINE PyObject *finish(cup_call *call, const cup_function *function) {
    unsigned returned = function->returned;
    if (function->owner >= 0 && call->status == 0 && !call->owner) cup_find_owner(call);
    if (call->scope.unsettled && cup_settle(&call->scope, call->status == 0) < 0) return NULL;
    if (call->status != 0) return cup_finish_failure(call);
    if (!returned) return Py_NewRef(function->traits & CUP_QUERY ? Py_True : Py_None);
    if (returned & (returned - 1)) return all_results(call, function);
    return result_at(call, function, cup_lowest_bit(returned));
}

/* Most calls need only cup_run, which is worth having in line. */
static CUP_INLINE PyObject *run(cup_call *call, const cup_function *function) {
    bool plain = !function->run || (function->is_plain && function->is_plain(call));
    if (!plain) return function->run(call);
    return invoke(call, function) < 0 ? NULL : finish(call, function);
}

static CUP_INLINE PyObject *default_of(const cup_field *field) {
    return field->flags & CUP_UNWANTED ? Py_True : Py_None;
}

/* cup_bind, for a call that only leaves out optional arguments, as most launches do. */
static CUP_INLINE void bind_positions(const cup_function *function, PyObject *const *arguments,
                                      Py_ssize_t count, PyObject **bound) {
    for (int i = 0; i < function->required; i++)
        bound[i] = arguments[i];
    CUP_EACH_FIELD(i, function->omissible) {
        const cup_field *field = &function->fields[i];
        bound[field->given] = field->given < count ? arguments[field->given] : default_of(field);
    }
}

/* Consumes the result of a call, and gives what to return: see with.c. */
static CUP_INLINE PyObject *settle_undoing(const cup_call *call, const cup_function *function,
                                           PyObject *result) {
    if (function->undo) return cup_note_undo(call, result);
    if (function->traits & CUP_UNDOES) cup_note_undone(call);
    return result;
}

static CUP_INLINE PyObject *enter(PyObject *const *arguments, Py_ssize_t count, PyObject *keywords,
                                  const cup_function *function) {
    PyObject *bound[CUP_MOST_PARAMETERS];
    if (keywords || count != function->arity) {
        if (!keywords && count >= function->required && count < function->arity)
            bind_positions(function, arguments, count, bound);
        else if (cup_bind(function, arguments, count, keywords, bound) < 0)
            return NULL;
        arguments = bound;
    }
    cup_call call;
    cup_begin_call(&call, function, arguments);
    PyObject *result = pass_arguments(&call, function) < 0 ? NULL : run(&call, function);
    if (result) result = settle_undoing(&call, function, result);
    cup_end_call(&call);
    return result;
}

PyObject *cup_enter(PyObject *const *arguments, Py_ssize_t count, PyObject *keywords,
                    const cup_function *function);

static CUP_INLINE PyObject *cup_enter_own_copy(PyObject *const *arguments, Py_ssize_t count,
                                               PyObject *keywords, const cup_function *function) {
    PyObject *result;
    CUP_LOCKED(result = enter(arguments, count, keywords, function));
    return result;
}

/* What an entry point needs of its own, given its call in terms of cells `c`. `way_in` is one of
 * the two functions above, or like them. */
#define CUP_ENTRY(symbol, way_in, call)                                                            \
    static int invoke_##symbol(const cup_cell *c) {                                                \
        (void)c;                                                                                   \
        return (int)(call);                                                                        \
    }                                                                                              \
    static PyObject *enter_##symbol(PyObject *self, PyObject *const *arguments, Py_ssize_t count,  \
                                    PyObject *keywords) {                                          \
        (void)self;                                                                                \
        return way_in(arguments, count, keywords, &cup_function_##symbol);                         \
    }                                                                                              \
    static cup_function_state state_##symbol;

#define CUP_METHOD(symbol, python_name, doc)                                                       \
    {python_name, (PyCFunction)(void (*)(void))enter_##symbol, METH_FASTCALL | METH_KEYWORDS,      \
     python_name doc}

#endif
