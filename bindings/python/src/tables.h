/* The driver API as data. The generator fills these tables, and the other files interpret them. */

#ifndef CUP_TABLES_H
#define CUP_TABLES_H

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>

#define CULOAD_EVERY_SYMBOL
#include "cuload.h"

enum { CUP_MOST_PARAMETERS = 16 };

/* One argument in C. Narrow values lie at its start: every platform of CUDA is little-endian. */
typedef union {
    uint64_t bits;
    void *pointer;
    float real;
} cup_cell;

typedef enum {
    CUP_INTEGER,
    CUP_BYTE, /* an integer whose arrays are `bytes` */
    CUP_FLOAT,
    CUP_ENUM,
    CUP_ADDRESS,
    CUP_C_STRING,
    CUP_STRUCT,
    CUP_HANDLE, /* from here on, an instance is a cup_handle */
    CUP_DEVICE_POINTER,
} cup_kind;

/* How a parameter or member is passed. a, b and c are the siblings that it names. */
typedef enum {
    CUP_VALUE,         /* in place; `extent` of them if that is not zero */
    CUP_KERNEL,        /* a CUfunction that may be given as a CUkernel */
    CUP_CELL,          /* a pointer to one scalar */
    CUP_ONE,           /* a pointer to one struct */
    CUP_ARRAY,         /* a: length, unless `extent` is; b: what divides the length */
    CUP_BYTES,         /* a: length */
    CUP_PITCHED,       /* the host side of a 2D or 3D copy, with its `geometry` */
    CUP_STRING,        /* NUL-terminated */
    CUP_TEXT,          /* a: capacity */
    CUP_IMAGE,         /* code for the GPU; a: length, if one is given */
    CUP_CALLBACK,      /* a: user data */
    CUP_USER_DATA,     /* passed along with its callback */
    CUP_KERNEL_PARAMS, /* a: `extra`; b: function; c: kernel */
    CUP_KERNEL_EXTRA,  /* b: function; c: kernel */
    CUP_OPTIONS,       /* a: length; b: the array of selectors */
    CUP_ATTRIBUTE,     /* a: size; b: selector */
    CUP_ATTRIBUTES,    /* a: length; b: the array of selectors; c: the array of sizes */
    CUP_DRIVER_ARRAY,  /* a: length */
    CUP_HOST_MEMORY,   /* a: size */
    CUP_ARM,           /* a struct in a union, in use while b is `extent` */
} cup_shape;

enum {
    CUP_READS = 1,
    CUP_WRITES = 2,
    CUP_OPTIONAL = 4,
    CUP_ONCE = 8,  /* a callback that runs once, unless a graph captures it */
    CUP_LINK = 16, /* a member that is a pointer to follow, or a struct that has one */
};

/* The members that say which bytes one side of a copy touches; -1 for those that 2D lacks. */
typedef struct {
    int8_t memory_type, x, y, z, pitch, rows, width, height, depth;
} cup_geometry;

typedef struct cup_type cup_type;

typedef struct {
    const char *name;
    cup_type *type; /* of the value, the pointee, or the selector */
    const cup_geometry *geometry;
    uint16_t offset, extent;
    uint8_t shape, flags;
    int8_t given;   /* the index of its Python argument, or of its first pointee; -1 for none */
    int8_t less;    /* an array has this many fewer elements than its length says */
    int8_t a, b, c; /* indexes of siblings; -1 for none */
} cup_field;

typedef struct {
    const char *name;
    long long value;
} cup_enumerator;

typedef struct {
    cup_type *type; /* NULL ends a list */
    unsigned selector;
    bool array, writes;
} cup_variant;

struct cup_type {
    PyTypeObject *python;
    long long least, most; /* the Python ints that need no closer look */
    uint8_t kind;
    bool links; /* some member has CUP_LINK */
    uint16_t size, align;
    uint16_t count;   /* of fields or enumerators */
    const char *name; /* as Python shows it */
    const cup_field *fields;
    const cup_enumerator *enumerators;
    const cup_variant *variants;
    void (*trampoline)(void); /* of a callback, whose parameters are `fields` */
    cup_type *result;         /* of a callback */
    PyObject **members;       /* one for each enumerator */
    PyObject *recent;         /* the last handle made, which the driver often gives again */
};

enum { CUP_BLOCKS = 1, CUP_QUERY = 2, CUP_RELEASES = 4, CUP_COUNTED = 8, CUP_PER_THREAD = 16 };

typedef struct {
    const cup_field *fields;
    CUresult (*invoke)(const cup_cell *cells);
    uint16_t inputs, outputs; /* bits for the fields that need memory besides their cells */
    uint16_t returned;        /* bits for the fields that Python gets back */
    uint8_t count, required, arity, traits;
    int8_t filled; /* the count of a count-then-fill call, or -1 */
    int8_t keeper; /* the field whose value the arguments live as long as, or -1 */
    int8_t origin; /* the image, file or handle that the result's kernels come from, or -1 */
    const char *name;
    PyMethodDef method;
    PyObject *object;
} cup_function;

/* The lists below end with a NULL name or type. */

typedef struct {
    const char *name;
    cup_function *by_mode[2]; /* legacy, per-thread */
} cup_function_name;

typedef struct {
    const char *name;
    cup_type *type;
} cup_type_name;

typedef struct {
    const char *name;
    cup_type *type;
    long long value;
} cup_constant;

extern cup_type *const cup_types[];
extern const cup_type_name cup_type_names[];
extern const cup_function_name cup_function_names[];
extern const cup_constant cup_constants[];
extern const char cup_version[];
extern cup_type cup_type_CUresult, cup_type_CUstream, cup_type_CUfunction, cup_type_CUkernel,
    cup_type_CUgraph, cup_type_CUcontext, cup_type_CUjit_option, cup_type_CUdeviceptr,
    cup_type_address, cup_type_uint64;

PyObject *cup_call(PyObject *const *arguments, Py_ssize_t count, PyObject *keywords,
                   const cup_function *function);
uint64_t cup_run_callback(cup_type *type, cup_cell *cells);

/* The two functions that an entry point needs of its own, given its call in terms of cells `c`. */
#define CUP_ENTRY(symbol, call)                                                                    \
    static cup_function cup_function_##symbol;                                                     \
    static CUresult invoke_##symbol(const cup_cell *c) {                                           \
        (void)c;                                                                                   \
        return call;                                                                               \
    }                                                                                              \
    static PyObject *enter_##symbol(PyObject *self, PyObject *const *arguments, Py_ssize_t count,  \
                                    PyObject *keywords) {                                          \
        (void)self;                                                                                \
        return cup_call(arguments, count, keywords, &cup_function_##symbol);                       \
    }

#define CUP_METHOD(symbol, name, doc)                                                              \
    .invoke = invoke_##symbol, .method = {name, (PyCFunction)(void (*)(void))enter_##symbol,       \
                                          METH_FASTCALL | METH_KEYWORDS, name doc}

#endif
