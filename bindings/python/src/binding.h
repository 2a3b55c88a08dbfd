/* What the files of the extension share. A function that returns int gives 0, or -1 with an
 * exception set; one that returns a pointer gives NULL then. All need the GIL unless they say not.
 */

#ifndef CUP_BINDING_H
#define CUP_BINDING_H

#include "tables.h"

#include <math.h>
#include <stdio.h>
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

/* ISO C does not convert between pointers to functions and to data; Python's slots need it. */
#define CUP_SLOT(slot, function) {slot, (void *)(uintptr_t)(function)}

/* error.c */

int cup_init_errors(PyObject *module);
/* Raises CudaError, and consumes `outputs`, which may be NULL. */
void cup_raise(const char *function, CUresult status, const char *explanation, PyObject *outputs);
/* Puts a place in front of the message of the pending exception. Always -1. */
int cup_blame(const char *format, ...);
/* These raise an exception. Always -1. */
int cup_fail(PyObject *exception, const char *format, ...);
int cup_expected(const char *wanted, PyObject *found);

/* types.c */

PyTypeObject *cup_make_class(const char *name, size_t size, unsigned flags, PyType_Slot *slots,
                             PyTypeObject *base);
int cup_register(cup_type *type, PyTypeObject *python);
cup_type *cup_type_of(PyTypeObject *python);
const char *cup_short_name(const cup_type *type);
PyObject *cup_allocate(PyTypeObject *python);
void cup_deallocate(PyObject *self);
/* For dicts whose keys are numbers. The value is borrowed, or NULL without an exception. */
PyObject *cup_lookup(PyObject *dict, uint64_t number);
/* A `value` of NULL removes the entry. */
int cup_insert(PyObject *dict, uint64_t number, PyObject *value);
/* Sets `*object` to the attribute, or to NULL if there is none. `*interned` caches the name. */
int cup_find_attribute(PyObject *owner, const char *name, PyObject **interned, PyObject **object);

/* enum.c, handle.c, struct.c: the three families of classes */

typedef struct {
    PyObject ob_base;
    uint64_t bits;
    PyObject *signature; /* of a kernel, once it has been launched */
} cup_handle;

typedef struct {
    PyObject ob_base;
    cup_type *type;
    unsigned char *bytes;
    PyObject **pointees; /* for each 8 bytes, what a pointer there stands for; NULL without links */
    PyObject *owner;     /* the struct that this one is a member of, or NULL */
} cup_struct;

extern PyTypeObject *cup_enum_class, *cup_handle_class, *cup_struct_class;

int cup_init_enums(PyObject *module), cup_init_handles(PyObject *module),
    cup_init_structs(PyObject *module);
int cup_make_enum(cup_type *type), cup_make_handle(cup_type *type), cup_make_struct(cup_type *type);
PyObject *cup_enum_from(cup_type *type, long long value);
PyObject *cup_handle_from(cup_type *type, uint64_t bits);
cup_struct *cup_struct_from(cup_type *type, const void *bytes);

/* value.c: what is passed in place */

int cup_convert(cup_type *type, PyObject *object, uint64_t *bits);
/* Sets `*bits` and gives 1 for a device array, or gives 0 for anything else. */
int cup_device_array(PyObject *object, bool dense, uint64_t *bits);
PyObject *cup_from_bits(cup_type *type, uint64_t bits);
PyObject *cup_load(cup_type *type, const void *at);
PyObject *cup_load_all(cup_type *type, const void *at, size_t count);
PyObject *cup_load_text(const char *text, size_t capacity);
/* A snapshot, which Python code that runs during a conversion cannot change. */
PyObject *cup_as_tuple(PyObject *sequence);

static inline int cup_to_bits(cup_type *type, PyObject *object, uint64_t *bits) {
    PyTypeObject *given = Py_TYPE(object);
    if (given == type->python && type->kind >= CUP_HANDLE) {
        *bits = ((cup_handle *)object)->bits;
        return 0;
    }
    if (given == &PyLong_Type || given == type->python) {
        int overflow;
        long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
        *bits = (uint64_t)value;
        if (!overflow && value >= type->least && value <= type->most) return 0;
    }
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

/* Each width has a load of its own: a wider one would stall behind the driver's store. */
static inline uint64_t cup_read_bits(const cup_type *type, const void *at) {
    uint64_t bits = 0;
    if (type->size == 4) {
        uint32_t word;
        memcpy(&word, at, 4);
        bits = word;
    } else if (type->size == 8) {
        memcpy(&bits, at, 8);
    } else {
        bits = ((const uint8_t *)at)[0] | (type->size == 2 ? ((const uint8_t *)at)[1] << 8 : 0);
    }
    uint64_t sign = type->least < 0 ? (uint64_t)type->most + 1 : 0;
    return (bits ^ sign) - sign;
}

static inline void cup_write_bits(const cup_type *type, void *at, uint64_t bits) {
    if (type->size == 8)
        memcpy(at, &bits, 8);
    else if (type->size == 4)
        memcpy(at, &bits, 4);
    else
        memcpy(at, &bits, type->size);
}

/* scope.c: the memory and references that one call needs */

typedef struct cup_note {
    struct cup_note *next;
    PyObject *object; /* owned, or NULL */
    Py_buffer *view;  /* released with the scope, or NULL */
    int (*after)(struct cup_note *note, bool succeeded);
    void *data;
    const void *detail;
} cup_note;

typedef struct {
    unsigned char *next, *end;
    void *blocks;
    cup_note *notes;
    bool lent; /* the driver gets a buffer that nothing else need keep alive */
    unsigned char first[2048];
} cup_scope;

static inline void cup_open(cup_scope *scope) {
    scope->next = scope->first;
    scope->end = scope->first + sizeof scope->first;
    scope->blocks = NULL;
    scope->notes = NULL;
    scope->lent = false;
}

/* Zeroed room for `count` elements, which is never NULL for a count of zero. */
void *cup_room(cup_scope *scope, size_t count, size_t size, size_t align);
/* Consumes `object`. NULL is taken for a failure to make it. */
cup_note *cup_hold(cup_scope *scope, PyObject *object);
Py_buffer *cup_hold_buffer(cup_scope *scope, PyObject *object, bool writable);
/* Of a str, bytes or path. */
char *cup_hold_string(cup_scope *scope, PyObject *object);
/* Runs every note's `after`, and fails if one does. An earlier exception is the one that stays. */
int cup_settle(cup_scope *scope, bool succeeded);
void cup_close(cup_scope *scope);

/* marshal.c: what is passed by pointer */

/* The parameters of a call, or the members of a struct that it reaches. */
typedef struct cup_frame {
    const cup_field *fields;
    unsigned char *bytes;
    PyObject *const *given;
    uint32_t counted; /* bits for the lengths that are settled */
    cup_scope *scope;
    const cup_function *function;
    const cup_cell *cells; /* of the call, even in the frame of a struct */
} cup_frame;

static inline void **cup_slot(const cup_frame *frame, const cup_field *field) {
    return (void **)(frame->bytes + field->offset);
}

/* A call has a second cell for each parameter: its pointee, or the capacity of its array. */
static inline cup_cell *cup_spare(const cup_frame *frame, const cup_field *field) {
    return (cup_cell *)(frame->bytes + field->offset) + CUP_MOST_PARAMETERS;
}

static inline PyObject *cup_given(const cup_frame *frame, const cup_field *field) {
    return field->given >= 0 && frame->given[field->given] ? frame->given[field->given] : Py_None;
}

/* The value of a sibling, or of what it points at. 0 for the index -1. */
uint64_t cup_sibling(const cup_frame *frame, int index);
void cup_set_sibling(const cup_frame *frame, int index, uint64_t value);
/* Holds a sequence as a tuple, and settles the length that goes with it. */
PyObject *cup_hold_array(cup_frame *frame, const cup_field *field, PyObject *sequence);
/* Only a struct needs the frame. */
int cup_store(const cup_frame *frame, cup_type *type, PyObject *object, void *at);
int cup_pass(cup_frame *frame, const cup_field *field);
/* Whether a member is a link, and not in an idle arm of a union. */
bool cup_follows(const cup_frame *frame, const cup_field *field);

/* output.c: what the driver writes */

enum { CUP_TEXT_SIZE = 1024, CUP_LOG_SIZE = 32768 };

/* Guards against a count that would exhaust memory before the driver could refuse it. */
int cup_check_capacity(uint64_t count);
int cup_reserve(cup_frame *frame, const cup_field *field);
PyObject *cup_result(const cup_frame *frame, const cup_field *field);
/* A struct that the driver has filled, with copies of what it points at. */
PyObject *cup_adopt(cup_type *type, const void *bytes);
int cup_write_back(cup_note *note, bool succeeded);

/* memory.c: buffers */

int cup_get_buffer(PyObject *object, Py_buffer *view, bool writable);
int cup_check_length(const Py_buffer *view, double needed);
/* The bytes that one side of a copy needs, or -1 if it is not in host memory. */
double cup_pitched_size(const cup_frame *frame, const cup_geometry *geometry);
int cup_pass_image(cup_frame *frame, const cup_field *field, PyObject *object);

/* pinned.c: pinned memory, and what else the driver keeps using */

extern PyTypeObject *cup_host_memory_class;

int cup_init_pinned(PyObject *module);
/* Sets `*bits` and gives 1 for memory that the driver allocated or registered, or gives 0. */
int cup_pinned_address(PyObject *object, uint64_t *bits);
bool cup_in_host_memory(const void *address);
PyObject *cup_host_memory(void *address, uint64_t size);
/* Keeps `object` until a call releases `address`. */
int cup_keep(uint64_t address, PyObject *object);
/* Prepares for a call that releases what its first argument names. */
int cup_release(const cup_frame *frame);

/* variant.c: values whose type an enumerator selects */

int cup_pass_options(cup_frame *frame, const cup_field *field, PyObject *object);
int cup_pass_attribute(cup_frame *frame, const cup_field *field, PyObject *object);
int cup_reserve_attributes(cup_frame *frame, const cup_field *field);
PyObject *cup_load_attributes(const cup_frame *frame, const cup_field *field);

/* signature.c */

/* No kernel has more bytes of parameters, and so none has more parameters. */
enum { CUP_MOST_BYTES = 32764 };

typedef struct {
    unsigned size;
    char kind; /* 'f' for floating-point, 'i' for an integer or a pointer, or '?' */
} cup_parameter;

/* The contents of a bytearray, so that a launch can hold one while it is being replaced. */
typedef struct {
    uint64_t epoch;
    size_t end; /* of the last parameter */
    int count;  /* -1 if the driver cannot tell */
    cup_parameter parameters[];
} cup_signature;

static inline cup_signature *cup_signature_in(PyObject *bytes) {
    return (cup_signature *)PyByteArray_AsString(bytes);
}

int cup_init_signatures(void);
/* The bytearray for the kernel that goes with these arguments. */
PyObject *cup_signature_of(const cup_frame *frame, const cup_field *field);
void cup_forget_signatures(void);
/* Gives the handles in `result` what the call's `origin` declares. */
int cup_inherit_declarations(const cup_frame *frame, PyObject *result);
void cup_forget_declarations(uint64_t handle);

/* kernel.c */

PyObject *cup_kernel_arguments(PyObject *object);
int cup_pass_kernel_params(cup_frame *frame, const cup_field *field, PyObject *object);
int cup_pass_kernel_extra(cup_frame *frame, const cup_field *field, PyObject *object);
PyObject *cup_load_kernel_params(const cup_frame *frame, const cup_field *field);
PyObject *cup_load_kernel_extra(void *const *extra);

/* callback.c */

/* Set once a callback is registered. Any call may then wait for the thread that is running it. */
extern bool cup_every_call_blocks;

int cup_init_callbacks(void);
/* The graph that a call adds to, if it names one or its stream is being captured. Needs no GIL. */
CUgraph cup_graph_of(const cup_frame *frame);
/* Keeps the buffers of a call for as long as anything can launch the graph. */
int cup_keep_buffers(const cup_scope *scope, CUgraph graph);
int cup_pass_callback(cup_frame *frame, const cup_field *field, PyObject *object);
/* The callback and its user data, as a tuple. */
PyObject *cup_load_callback(const cup_frame *frame, const cup_field *field);

#endif
