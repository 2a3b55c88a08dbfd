/* One call of an entry point, from Python's arguments to its results. This layer stands on base/
 * and arrays/, and serves any library: see `run`, `custom` and `adapter` in tables.h for where one
 * adds its own ways. */

#ifndef CUP_CALL_H
#define CUP_CALL_H

#include "../arrays/arrays.h"
#include "classes.h"

/* scope.c: what one call holds */

/* A reference, with something to do once the call is over. */
typedef struct cup_note {
    struct cup_note *next;
    PyObject *object; /* owned */
    int (*after)(struct cup_note *note, bool succeeded);
    void *data;
} cup_note;

typedef enum { CUP_HOST_BYTES, CUP_DEVICE_BYTES, CUP_CALLED_ONCE, CUP_CALLED_OFTEN } cup_use_kind;

/* An object of the caller's that the library can reach: memory, or a callback. */
typedef struct cup_use {
    struct cup_use *next;
    PyObject *object;  /* as it was given; owned */
    cup_array memory;  /* of a callback, only `keeper` */
    Py_buffer view;    /* `obj` is NULL unless a buffer is held */
    const void *place; /* where the library finds the address, if an extent may apply */
    cup_use_kind kind;
    bool unneeded; /* it is left out of a loan */
} cup_use;

enum { CUP_MOST_UNLOCKED = 4 };

typedef struct {
    unsigned char *next, *end;
    PyObject *blocks; /* a list of the memory beyond `first`, or NULL */
    cup_note *notes;
    cup_use *uses;       /* the latest first */
    cup_handle **claims; /* owned; no other thread can end these meanwhile */
    size_t claim_count, claim_capacity;
    /* The outermost owners of claims, if they have CUP_UNLOCKED. No valid call has more. */
    cup_handle *unlocked[CUP_MOST_UNLOCKED];
    unsigned unlocked_count;
    bool unsettled; /* a note has an `after` */
    cup_handle *first_claims[CUP_MOST_PARAMETERS];
    unsigned char first[2048];
} cup_scope;

static inline void cup_open(cup_scope *scope) {
    scope->next = scope->first;
    scope->end = scope->first + sizeof scope->first;
    scope->blocks = NULL;
    scope->notes = NULL;
    scope->uses = NULL;
    scope->claims = scope->first_claims;
    scope->claim_count = 0;
    scope->claim_capacity = CUP_MOST_PARAMETERS;
    scope->unlocked_count = 0;
    scope->unsettled = false;
}

static inline unsigned char *cup_aligned(unsigned char *address, size_t align) {
    return address + (-(uintptr_t)address & (align - 1));
}

void *cup_room_in_new_block(cup_scope *scope, size_t bytes, size_t align);

/* Not zeroed. */
static inline void *cup_take_room(cup_scope *scope, size_t bytes, size_t align) {
    if (bytes + align > (size_t)(scope->end - scope->next))
        return cup_room_in_new_block(scope, bytes, align);
    unsigned char *room = cup_aligned(scope->next, align);
    scope->next = room + bytes;
    return room;
}

/* Zeroed room for `count` elements, which is never NULL for a count of zero. */
void *cup_room(cup_scope *scope, size_t count, size_t size, size_t align);

/* Consumes `object`. NULL is taken for a failure to make it. */
static inline cup_note *cup_hold(cup_scope *scope, PyObject *object) {
    cup_note *note = object ? cup_take_room(scope, sizeof *note, CUP_WORD) : NULL;
    if (!note) {
        Py_XDECREF(object);
        return NULL;
    }
    *note = (cup_note){.next = scope->notes, .object = object};
    return scope->notes = note;
}

static inline void cup_do_after(cup_scope *scope, cup_note *note,
                                int (*after)(cup_note *note, bool succeeded), void *data) {
    note->after = after;
    note->data = data;
    scope->unsettled = true;
}

/* Of a str, bytes or path. */
char *cup_hold_string(cup_scope *scope, PyObject *object);

static inline cup_use *cup_add_use(cup_scope *scope, cup_use_kind kind, PyObject *object,
                                   const void *place) {
    cup_use *use = cup_take_room(scope, sizeof *use, CUP_WORD);
    if (!use) return NULL;
    use->next = scope->uses;
    use->object = Py_NewRef(object);
    use->memory = (cup_array){.device = CUP_UNKNOWN_DEVICE};
    use->view.obj = NULL;
    use->place = place;
    use->kind = kind;
    use->unneeded = false;
    return scope->uses = use;
}

/* Makes host memory the `view` and `memory` of a use. */
int cup_hold_view(cup_use *use, PyObject *object, bool writable);
/* Both of the above. */
cup_use *cup_use_buffer(cup_scope *scope, PyObject *object, bool writable);
void cup_end_use(cup_use *use);
void cup_end_uses(cup_scope *scope);
int cup_grow_claims(cup_scope *scope);

static inline void cup_note_unlocked(cup_scope *scope, cup_handle *owner) {
    for (size_t i = 0; i < scope->unlocked_count; i++)
        if (scope->unlocked[i] == owner) return;
    if (scope->unlocked_count < CUP_MOST_UNLOCKED) scope->unlocked[scope->unlocked_count++] = owner;
}

/* Refuses a handle that has ended. For a twin, the claim is on its owner. */
static CUP_INLINE int cup_claim(cup_scope *scope, cup_handle *handle) {
    if (!cup_is_alive(handle)) return cup_refuse_ended(handle);
    if (scope->claim_count == scope->claim_capacity && cup_grow_claims(scope) < 0) return -1;
    handle = cup_original(handle);
    scope->claims[scope->claim_count++] = (cup_handle *)Py_NewRef((PyObject *)handle);
    cup_handle *outermost = cup_count_users(handle, 1);
    if (outermost->type->traits & CUP_UNLOCKED) cup_note_unlocked(scope, outermost);
    return 0;
}

static inline void cup_drop_claims(cup_scope *scope) {
    while (scope->claim_count) {
        cup_handle *handle = scope->claims[--scope->claim_count];
        cup_count_users(handle, -1);
        Py_DECREF((PyObject *)handle);
    }
}

/* Runs every note's `after`, and fails if one does. An earlier exception is the one that stays. */
int cup_settle(cup_scope *scope, bool succeeded);
void cup_close(cup_scope *scope);

/* loan.c: what a call was given, for as long as the library goes on using it */

typedef struct {
    PyObject ob_base;
    size_t use_count, handle_count;
    cup_use *uses;
    cup_handle **handles;
    PyObject *parts;    /* a list of the loans that it includes, or NULL */
    PyObject *attached; /* a list of other objects that go with it, or NULL */
} cup_loan;

static inline bool cup_has_only_handles(const cup_loan *loan) {
    return !loan->use_count && !loan->parts && !loan->attached;
}

typedef enum {
    CUP_LEND_USES,
    CUP_LEND_HANDLES,   /* as well: those claimed whose type has CUP_LENT */
    CUP_LEND_EVERYTHING /* as well: the scope's own memory and references */
} cup_lending;

int cup_init_loans(void);
/* Moves things out of the scope. */
cup_loan *cup_lend(cup_scope *scope, cup_lending what);
/* Visits a loan and its parts, until a visit gives other than 0. It gives that too. */
int cup_each_within(cup_loan *loan, int (*visit)(cup_loan *, void *), void *argument);
/* Whether a loan of the scope's handles would be just like this one. */
bool cup_would_repeat(const cup_loan *loan, const cup_scope *scope);
/* Borrowed: the object that was given for an address, or NULL without an exception. */
PyObject *cup_recall(const cup_call *call, uint64_t address);

/* call.c */

/* The parameters of a call, or the members of a struct that it reaches. */
struct cup_frame {
    const cup_field *fields;
    unsigned char *bytes;
    PyObject *const *given;
    const cup_extent *extents;
    uint32_t counted; /* bits for the lengths that are settled */
    cup_call *call;   /* NULL for a struct apart from any */
};

struct cup_call {
    cup_frame frame;
    const cup_function *function;
    int status;
    PyObject *reason;  /* for its failure; owned, or NULL */
    cup_handle *owner; /* of the handles that it returns; borrowed, or NULL */
    cup_loan *earlier; /* what the addresses that it returns came from, or NULL */
    cup_consumer consumer;
    /* A second cell for each parameter has its pointee, or the capacity of its array. */
    cup_cell cells[2 * CUP_MOST_PARAMETERS];
    cup_scope scope;
};

static CUP_INLINE void cup_begin_call(cup_call *call, const cup_function *function,
                                      PyObject *const *arguments) {
    call->frame =
        (cup_frame){function->fields, (unsigned char *)call->cells, arguments, NULL, 0, call};
    call->function = function;
    call->reason = NULL;
    call->owner = NULL;
    call->earlier = NULL;
    call->consumer = (cup_consumer){0};
    cup_open(&call->scope);
    if (function->traits & CUP_KEEPS)
        call->scope.next = call->scope.end; /* so none is on the stack */
}

static CUP_INLINE void cup_end_call(cup_call *call) {
    if (call->scope.notes || call->scope.uses || call->scope.blocks)
        cup_close(&call->scope);
    else
        cup_drop_claims(&call->scope);
    Py_XDECREF(call->reason);
}

/* The object for a handle that a call gives. Only a call that creates one gives the object that
 * `with` takes. */
static CUP_INLINE PyObject *cup_handle_result(const cup_call *call, cup_type *type, uint64_t bits) {
    cup_handle *handle = cup_known(type, bits);
    if (handle && (!call->owner || handle->owner == call->owner))
        Py_INCREF((PyObject *)handle);
    else
        handle = cup_handle_from(type, bits, call->owner);
    return (PyObject *)(call->function->undo ? handle : cup_as_found(handle));
}

/* Calls the library and sets `status`. Gives -1 only if that was not reached. */
int cup_invoke(cup_call *call);
/* Waits until no other thread has the scope's CUP_UNLOCKED handles. What is read of them next still
 * holds when cup_invoke reaches the library, and what is recorded after that is in the library's
 * order, so long as this thread runs no Python code and keeps the GIL in between. */
void cup_await_turn(const cup_scope *scope);
/* The same. If it gives true, this thread has those handles until it ends its turn. */
bool cup_take_turn(const cup_scope *scope);
void cup_end_turn(const cup_scope *scope);
/* cup_invoke, with `handle` ended if that succeeds. `handle` may be NULL. */
int cup_invoke_destroyer(cup_call *call, cup_handle *handle);
/* The results, or the exception for `status`. */
PyObject *cup_finish(cup_call *call);
/* Borrowed: the handle that was given for a parameter or member, or else the one that is known by
 * its number. NULL without an exception if there is neither. */
cup_handle *cup_handle_of(const cup_frame *frame, const cup_field *field);

/* The first of these fields that has this type, or NULL. */
static inline const cup_field *cup_field_of_type(const cup_field *fields, const cup_type *type) {
    while (fields->name && fields->type != type)
        fields++;
    return fields->name ? fields : NULL;
}

static inline void **cup_place(const cup_frame *frame, const cup_field *field) {
    return (void **)(frame->bytes + field->offset);
}

static inline cup_cell *cup_spare(const cup_frame *frame, const cup_field *field) {
    return (cup_cell *)(frame->bytes + field->offset) + CUP_MOST_PARAMETERS;
}

static inline PyObject *cup_given(const cup_frame *frame, const cup_field *field) {
    return field->given >= 0 && frame->given[field->given] ? frame->given[field->given] : Py_None;
}

/* error.c */

int cup_make_error(cup_library *library, const char *name, PyObject *module);
/* The same for the library's `unsupported` code, afterwards. */
int cup_make_unsupported_error(cup_library *library, const char *name, PyObject *module);
/* The loader's reason for a failure that has just happened, or NULL without an exception. */
PyObject *cup_take_reason(const cup_library *library, int status);
/* Raises the library's exception. `reason` and `outputs` are borrowed, and may be NULL. Always -1.
 */
int cup_raise(const cup_library *library, const char *function, int status, PyObject *reason,
              PyObject *outputs);
/* The same, with the loader's reason for what has just failed. */
int cup_raise_for(const cup_library *library, const char *function, int status);
/* The same for a call's own status. */
int cup_raise_failure(cup_call *call, PyObject *outputs);
/* Makes this the `log` of the exception that has just been raised. */
void cup_attach_log(PyObject *log);

/* loader.c: the loader's own functions, for a module whose state is a pointer to its library */

int cup_add_loader_functions(PyObject *module, const cup_library *library);
/* Modules differ in their names for these. */
PyObject *cup_loader_version(PyObject *module, PyObject *unused);
PyObject *cup_loader_path(PyObject *module, PyObject *unused);
PyObject *cup_loader_has_per_thread(PyObject *module, PyObject *wanted);

/* input.c: what the library reads */

/* The value of a sibling, or of what it points at. 0 for the index -1. */
uint64_t cup_sibling(const cup_frame *frame, int index);
void cup_set_sibling(const cup_frame *frame, int index, uint64_t value);
/* Holds a sequence as a tuple, and settles the length that goes with it. */
PyObject *cup_hold_array(cup_frame *frame, const cup_field *field, PyObject *sequence);

/* Stores a handle or an address, and claims or uses what it stands for. */
static CUP_INLINE int cup_pass_reference(cup_call *call, cup_type *type, PyObject *object,
                                         uint64_t *place) {
    if (Py_TYPE(object) == type->python && !((cup_handle *)object)->source) {
        *place = ((cup_handle *)object)->bits;
        return cup_claim(&call->scope, (cup_handle *)object);
    }
    if (object == Py_None || cup_is_int(object)) return cup_to_bits(type, object, place);
    return type->adapter->pass(call, type, object, place);
}

int cup_store(cup_call *call, cup_type *type, PyObject *object, void *at);
int cup_pass(cup_frame *frame, const cup_field *field);
/* Whether a member is not an idle arm of a union. */
static inline bool cup_is_active(const cup_frame *frame, const cup_field *field) {
    return field->shape != CUP_ARM || cup_sibling(frame, field->selector) == field->extent;
}

/* source.c: for a field with CUP_SOURCE or CUP_CODE_FILE */

/* Moves past a byte order mark. */
void cup_skip_bom(char **source);
/* cup_hold_string, for the name of a file of code. Refuses PTX with a NUL inside. For PTX with a
 * byte order mark, it gives the name of a copy without one. The note whose `data` is the name has
 * the file's text, or None if it is no text. */
char *cup_hold_code_file(cup_scope *scope, PyObject *path);
/* Has the field's `custom` pass an image, with the same two precautions. */
int cup_pass_code(cup_frame *frame, const cup_field *field, PyObject *object);

/* extent.c */

/* Holds the uses that came after `before` to the extents of the struct or call at `bytes`. */
int cup_check_extents(const cup_extent *extents, const unsigned char *bytes, const cup_use *latest,
                      const cup_use *before);
/* Sets the call's `measured` number to the size of the memory that it was given. */
int cup_measure(cup_call *call);
/* Always -1. */
int cup_refuse_unmeasured(void);
/* Behind the extent's pointer. 0 if it does not apply, is unmeasured, or has many pointers. */
uint64_t cup_bytes_touched(const cup_extent *extent, const unsigned char *bytes);
/* Whether the pointer at `offset` has extents, none of which applies. `*needed` may be NULL. */
bool cup_is_idle(const cup_extent *extents, const unsigned char *bytes, size_t offset,
                 uint64_t *needed);

/* output.c: what the library writes */

enum { CUP_TEXT_SIZE = 1024, CUP_LOG_SIZE = 32768 };

/* Guards against a count that would exhaust memory before the library could refuse it. */
int cup_check_capacity(uint64_t count);
int cup_reserve(cup_frame *frame, const cup_field *field);
PyObject *cup_result(const cup_frame *frame, const cup_field *field);
/* A struct that the library has filled, with copies of what it points at. */
PyObject *cup_adopt(const cup_call *call, cup_type *type, const void *bytes);
/* The handle that stands for what `call->earlier` had at an address; NULL if nothing was there. */
int cup_recall_handle(const cup_call *call, cup_type *type, uint64_t address, cup_handle **handle);
/* Has the library's changes to `copy` stored in `object` after the call. */
int cup_write_back_later(cup_call *call, PyObject *object, const void *copy);

/* attribute.c: values whose type an enumerator selects */

const cup_variant *cup_find_variant(cup_type *selector, uint64_t value);
unsigned cup_selector_at(const cup_frame *frame, const cup_field *field, size_t index);
int cup_pass_attribute(cup_frame *frame, const cup_field *field, PyObject *object);
int cup_reserve_attributes(cup_frame *frame, const cup_field *field);
PyObject *cup_load_attributes(const cup_frame *frame, const cup_field *field);

/* callback.c */

int cup_pass_callback(cup_frame *frame, const cup_field *field, PyObject *object);
/* The callback and its user data, as a tuple. */
PyObject *cup_load_callback(const cup_frame *frame, const cup_field *field);
/* Forgets that a callback with CUP_CANCELS has ended an earlier call. */
void cup_rearm_callback(const cup_use *callback);
/* Has `handle` end when the callback has run. */
int cup_end_with_callback(const cup_use *callback, cup_handle *handle);

#endif
