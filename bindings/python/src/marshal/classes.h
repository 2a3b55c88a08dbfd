/* The Python classes of a library's types: enums, handles and structs. */

#ifndef CUP_CLASSES_H
#define CUP_CLASSES_H

#include "tables.h"

/* types.c */

int cup_init_classes(PyObject *module);
/* Every function, type and constant of a library, by name. */
PyObject *cup_names_of(const cup_library *library, bool per_thread, const char *module);
int cup_register(cup_type *type, PyTypeObject *python);
const char *cup_short_name(const cup_type *type);

extern cup_map cup_types_by_class;

static inline cup_type *cup_type_of(PyTypeObject *python) {
    cup_type *type;
    CUP_LOCKED(type = cup_map_get(&cup_types_by_class, (uintptr_t)python));
    if (!type) cup_fail(PyExc_TypeError, "%R is not a type of the API", python);
    return type;
}

/* Without a GIL, an object's memory belongs to the heap of one thread. */
#ifdef Py_GIL_DISABLED
#  define CUP_REUSES_OBJECTS false
#else
#  define CUP_REUSES_OBJECTS true
#endif

/* Gives the memory of an object that has gone to a new one: PyObject_Init, without its two calls.
 */
static inline void *cup_revive(PyObject *gone, PyTypeObject *python) {
    Py_SET_TYPE(gone, (PyTypeObject *)Py_NewRef((PyObject *)python));
    Py_SET_REFCNT(gone, 1);
    return gone;
}

/* enum.c */

extern PyTypeObject *cup_enum_class;

int cup_init_enums(PyObject *module), cup_make_enum(cup_type *type);
PyObject *cup_enum_from(cup_type *type, long long value);

/* handle.c: the class. registry.c: which handles are alive.
 *
 * A handle is "known" if the binding saw it being made, or if a known handle owns it. The registry
 * holds a known handle until it "ends", which is when the library destroys it or its owner. A
 * "twin" (see with.c) is a second object for a handle, and has the first as its owner. Any other
 * handle is just a number.
 */

enum { CUP_HANDLE_OBJECTS = 3, CUP_HANDLE_NUMBERS = 2 };

struct cup_handle {
    PyObject ob_base;
    uint64_t bits;
    cup_type *type;
    cup_handle *owner; /* it ends when that does; owned, or NULL */
    PyObject *source;  /* the other library's object that it stands for; owned, or NULL */
    uint64_t base;     /* where `source` was, if that is an array */
    uint32_t users;    /* calls under way that were given it, or a handle that it owns */
    uint32_t loans;    /* the same for loans */
    bool known, ended, is_twin;
    bool taken; /* by a thread that is in the library: see CUP_UNLOCKED */
    /* The known handles that it owns, and its place among its owner's. */
    cup_handle *first_owned, *next, **link;

    /* What ends a `with` block, if the program made this handle; and its other argument, owned. */
    const cup_function *undo;
    PyObject *undo_with;
    cup_handle *twin; /* the one that look-ups give, while this is known; owned, or NULL */

    /* For the library's own code, which names these places. The objects go when it ends. */
    PyObject *objects[CUP_HANDLE_OBJECTS];
    uint64_t numbers[CUP_HANDLE_NUMBERS];
};

extern PyTypeObject *cup_handle_class;

int cup_init_handles(PyObject *module), cup_make_handle(cup_type *type);
/* A new object that is not known. `owner` may be NULL. Runs no Python code. */
cup_handle *cup_new_handle(cup_type *type, uint64_t bits, cup_handle *owner);
/* The same, with a source. */
cup_handle *cup_stand_for(cup_type *type, uint64_t bits, PyObject *source, uint64_t base);

/* Borrowed: the handle itself, unless it is a twin. */
static inline cup_handle *cup_original(cup_handle *handle) {
    return CUP_UNLIKELY(handle->is_twin) ? handle->owner : handle;
}

/* Whether this is host memory that the library has pointed at, and of which no more is known. */
static inline bool cup_is_bare_address(PyObject *object) {
    return Py_TYPE(object) == cup_handle_class && ((cup_handle *)object)->type == &cup_type_address;
}

/* A handle has __index__ for the sake of hex(), but does not pass for a number. */
static inline bool cup_is_index(PyObject *object) {
    return PyIndex_Check(object) && !PyObject_TypeCheck(object, cup_handle_class);
}

/* How often a handle has ended while it was in a loan. */
extern uint64_t cup_broken_loans;

static inline bool cup_is_alive(const cup_handle *handle) {
    for (; handle; handle = handle->owner)
        if (CUP_UNLIKELY(handle->ended)) return false;
    return true;
}

/* While a handle has users, no other thread can end it or its owners. Gives the outermost. */
static inline cup_handle *cup_count_users(cup_handle *handle, int change) {
    for (; handle->owner; handle = handle->owner)
        handle->users += (uint32_t)change;
    handle->users += (uint32_t)change;
    return handle;
}

/* Borrowed. NULL, without an exception, unless such a handle is known and alive. */
static inline cup_handle *cup_known(const cup_type *type, uint64_t bits) {
    cup_handle *handle = cup_map_get(&type->known, bits);
    return handle && cup_is_alive(handle) ? handle : NULL;
}

/* The object for a number that came from the library. `owner` may be NULL. */
cup_handle *cup_handle_from(cup_type *type, uint64_t bits, cup_handle *owner);
/* Makes a handle known. One that had its number before has ended unseen, and ends now. */
int cup_remember(cup_handle *handle);
/* The same for a new object, which is borrowed. */
cup_handle *cup_new_known(cup_type *type, uint64_t bits);
void cup_set_owner(cup_handle *handle, cup_handle *owner);
/* Ends a handle and all that it owns. */
void cup_end(cup_handle *handle);
/* Raises the error for the use of a handle that has ended. Always -1. */
CUP_COLD int cup_refuse_ended(const cup_handle *handle);

/* with.c: a handle that ends with its block */

#define CUP_WITH_METHODS                                                                           \
    {"__enter__", cup_enter_block, METH_NOARGS, NULL}, {                                           \
        "__exit__", cup_exit_block, METH_VARARGS, NULL                                             \
    }

PyObject *cup_enter_block(PyObject *self, PyObject *unused);
PyObject *cup_exit_block(PyObject *self, PyObject *exception);
/* For the result of a function with an `undo`, which it consumes. It gives what to return. */
PyObject *cup_note_undo(const cup_call *call, PyObject *result);
/* For a call with CUP_UNDOES that has succeeded. */
void cup_note_undone(const cup_call *call);
/* Consumes `made`. */
cup_handle *cup_twin_of(cup_handle *made);

/* Consumes a handle that was looked up, or NULL, and gives one that `with` does not take. */
static inline cup_handle *cup_as_found(cup_handle *handle) {
    return handle && handle->undo ? cup_twin_of(handle) : handle;
}

/* struct.c: the class. member.c: reading and assigning its members. repr.c: showing them. */

typedef struct {
    PyObject ob_base;
    cup_type *type;
    unsigned char *bytes;
    /* For each 8 bytes, what the pointer or handle there stands for. NULL without CUP_SLOTS. */
    PyObject **slots;
    PyObject *owner;   /* the struct that has the bytes and slots, or NULL if this one does */
    PyObject **views;  /* for each member that is a struct, its object; NULL without CUP_NESTS */
    uint64_t assigned; /* a bit for each member that the program has set through this object */
} cup_struct;

extern PyTypeObject *cup_struct_class;

int cup_init_structs(PyObject *module), cup_make_struct(cup_type *type);
/* `bytes` may be NULL, for zeros and the stamp. */
cup_struct *cup_struct_from(cup_type *type, const void *bytes);
/* The object of a member that is a struct. It shares the memory of `self`. */
cup_struct *cup_view_of(cup_struct *self, const cup_field *field);
/* The same for an array of structs, as a tuple. */
PyObject *cup_views_of(cup_struct *self, const cup_field *field);
void cup_assign_struct(cup_struct *to, const cup_struct *from);
PyObject *cup_struct_repr(PyObject *self);
PyObject *cup_get_attribute(PyObject *self, PyObject *name);
int cup_set_attribute(PyObject *self, PyObject *name, PyObject *value);
PyObject *cup_get_member(PyObject *self, void *field);
int cup_set_member(PyObject *self, PyObject *value, void *field);
/* `object` is borrowed, and may be NULL or None for nothing. */
void cup_set_slot(PyObject **slot, PyObject *object);

static inline size_t cup_slot_count(const cup_type *type) {
    return type->traits & CUP_SLOTS ? type->size / sizeof(void *) : 0;
}

/* Those of the member at an offset. */
static inline PyObject **cup_slots_at(PyObject *const *slots, size_t offset) {
    return (PyObject **)&slots[offset / sizeof(void *)];
}

static inline uint64_t cup_bit_of(const cup_struct *self, const cup_field *field) {
    return UINT64_C(1) << (field - self->type->fields);
}

static inline void cup_stamp(const cup_type *type, void *bytes) {
    if (type->stamp) memcpy(bytes, &type->stamp, sizeof type->stamp);
}

/* Whether a member is an array in place. */
static inline bool cup_is_row(const cup_field *field) {
    return field->shape == CUP_VALUE && field->extent;
}

/* How many values a member that is in place has. */
static inline size_t cup_repeats(const cup_field *field) {
    return cup_is_row(field) ? field->extent : 1;
}

static inline bool cup_is_set_by_library(const cup_field *field) {
    return (field->shape == CUP_ARRAY || field->shape == CUP_STRING) && !(field->flags & CUP_READS);
}

/* The status beside a member, or 0 if it has none. */
static inline int cup_status_of(const cup_struct *self, const cup_field *field) {
    int status = 0;
    if (field->shape == CUP_VALUE && field->selector >= 0)
        memcpy(&status, self->bytes + self->type->fields[field->selector].offset, sizeof status);
    return status;
}

/* The handle in a slot, unless its bytes have been written over since. */
static inline cup_handle *cup_handle_in(PyObject *slot, const void *bytes) {
    uint64_t bits;
    memcpy(&bits, bytes, sizeof bits);
    bool holds = slot && bits && PyObject_TypeCheck(slot, cup_handle_class) &&
                 ((cup_handle *)slot)->bits == bits;
    return holds ? (cup_handle *)slot : NULL;
}

static inline bool cup_is_in_place(const cup_field *field) {
    return field->shape == CUP_VALUE || field->shape == CUP_ARM;
}

/* value.c: what is passed in place */

/* For a handle or an address this gives the bare number, and keeps nothing alive. */
int cup_convert(cup_type *type, PyObject *object, uint64_t *bits);
/* The same for a handle or an address, with the handle that stands for it: NULL for an int or None.
 */
int cup_refer(cup_type *type, PyObject *object, uint64_t *bits, cup_handle **handle);
/* `call` is the one that gave the value, or NULL. */
PyObject *cup_from_bits(const cup_call *call, cup_type *type, uint64_t bits);
PyObject *cup_load(const cup_call *call, cup_type *type, const void *at);
PyObject *cup_load_all(const cup_call *call, cup_type *type, const void *at, size_t count);

static inline PyObject *cup_from_integer(const cup_type *type, uint64_t bits) {
    if (type->least < 0 || bits <= INT64_MAX) return PyLong_FromLongLong((long long)bits);
    return PyLong_FromUnsignedLongLong(bits);
}

/* Most flags and dimensions are 0 or 1. Comparing with these is faster than reading an int. */
extern PyObject *cup_zero, *cup_one;

/* False, without an exception, for an int that needs a closer look. */
static inline bool cup_take_int(const cup_type *type, PyObject *number, uint64_t *bits) {
    int overflow = 0;
    long long value = 0;
    if (number == cup_one)
        value = 1;
    else if (number != cup_zero)
        value = PyLong_AsLongLongAndOverflow(number, &overflow);
    *bits = (uint64_t)value;
    return CUP_LIKELY(!overflow && value >= type->least && value <= type->most);
}

static CUP_INLINE int cup_to_bits(cup_type *type, PyObject *object, uint64_t *bits) {
    PyTypeObject *given = Py_TYPE(object);
    bool is_int = given == &PyLong_Type || (given == type->python && type->kind == CUP_ENUM);
    if (CUP_LIKELY(is_int) && CUP_LIKELY(cup_take_int(type, object, bits))) return 0;
    return cup_convert(type, object, bits);
}

static inline int cup_narrow_float(double value, uint64_t *bits) {
    float narrow = (float)value;
    uint32_t word;
    memcpy(&word, &narrow, sizeof word);
    *bits = word;
    if (!isinf(narrow) || isinf(value)) return 0;
    return cup_fail(PyExc_OverflowError, "too large for a 32-bit float");
}

/* Each width has a load of its own: a wider one would stall behind the library's store. */
static inline uint64_t cup_read_unsigned(const void *at, size_t size) {
    uint64_t wide;
    uint32_t word;
    uint16_t half;
    if (size == sizeof word) return *(uint32_t *)memcpy(&word, at, sizeof word);
    if (size == sizeof wide) return *(uint64_t *)memcpy(&wide, at, sizeof wide);
    if (size == sizeof half) return *(uint16_t *)memcpy(&half, at, sizeof half);
    return *(const uint8_t *)at;
}

/* A signed number is extended to 64 bits. */
static inline uint64_t cup_read_bits(const cup_type *type, const void *at) {
    uint64_t sign = type->least < 0 ? (uint64_t)type->most + 1 : 0;
    return (cup_read_unsigned(at, type->size) ^ sign) - sign;
}

/* A constant size spares the call of memcpy. */
static inline void cup_write_bits(const cup_type *type, void *at, uint64_t bits) {
    if (type->size == sizeof(uint64_t))
        memcpy(at, &bits, sizeof(uint64_t));
    else if (type->size == sizeof(uint32_t))
        memcpy(at, &bits, sizeof(uint32_t));
    else
        memcpy(at, &bits, type->size);
}

static CUP_INLINE int cup_store_number(cup_type *type, PyObject *object, void *at) {
    uint64_t bits;
    if (cup_to_bits(type, object, &bits) < 0) return -1;
    cup_write_bits(type, at, bits);
    return 0;
}

/* buffer.c: host memory, which is a contiguous buffer or an array on the host */

/* Whether a format of the struct module, which may be NULL, has one of these letters. */
bool cup_format_has(const char *format, const char *letters);
int cup_get_buffer(PyObject *object, Py_buffer *view, bool writable);
int cup_check_length(uint64_t available, uint64_t needed);
/* Always -1. */
int cup_refuse_read_only(void);

#endif
