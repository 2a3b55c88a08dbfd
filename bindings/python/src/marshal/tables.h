/* A library's API as data. The generator fills these tables, and marshal/ interprets them. */

#ifndef CUP_TABLES_H
#define CUP_TABLES_H

#include "../base/base.h"

typedef struct cup_type cup_type;
typedef struct cup_field cup_field;
typedef struct cup_frame cup_frame;
typedef struct cup_call cup_call;
typedef struct cup_handle cup_handle;
typedef struct cup_library cup_library;
typedef struct cup_function cup_function;

enum { CUP_MOST_PARAMETERS = 16, CUP_MOST_RESULTS = 8 };

/* The alignment that suits any number or pointer. */
enum { CUP_WORD = 8 };

/* One argument in C. Narrow values lie at its start: every platform of CUDA is little-endian. */
typedef union {
    uint64_t bits;
    void *pointer;
    float real;
    double wide_real;
} cup_cell;

typedef enum {
    CUP_INTEGER,
    CUP_BYTE, /* an integer whose arrays are `bytes` */
    CUP_FLOAT,
    CUP_ENUM,
    CUP_C_STRING,
    CUP_STRUCT,
    CUP_ADDRESS, /* from here on, a value refers to something, and has 8 bytes */
    CUP_HANDLE,  /* from here on, an instance is a cup_handle */
    CUP_POINTER, /* a handle with arithmetic */
} cup_kind;

/* How a parameter or member is passed. */
typedef enum {
    CUP_VALUE,      /* in place; `extent` of them if that is not zero */
    CUP_ARM,        /* a struct in a union, in use while `selector` is `extent` */
    CUP_CELL,       /* a pointer to one scalar */
    CUP_ONE,        /* a pointer to one struct */
    CUP_ARRAY,      /* `length` over `divisor` elements; an output has room for any `extent` */
    CUP_BYTES,      /* a buffer of `length` bytes, or else of `extent` */
    CUP_PITCHED,    /* a buffer that an extent of its struct measures */
    CUP_STRING,     /* NUL-terminated */
    CUP_TEXT,       /* receives a string of up to `length` bytes, with room for any `extent` */
    CUP_CALLBACK,   /* with its user data as `partner` */
    CUP_USER_DATA,  /* passed along with its callback */
    CUP_ATTRIBUTE,  /* `length` bytes of the type that `selector` gives */
    CUP_ATTRIBUTES, /* `length` of those, with an array as `selector` and sizes as `partner` */
    CUP_LENT_ARRAY, /* receives a pointer to `length` elements of the library's */
    CUP_CUSTOM,     /* as `custom` says */
} cup_shape;

enum {
    CUP_READS = 1 << 0,
    CUP_WRITES = 1 << 1,
    CUP_OPTIONAL = 1 << 2,
    CUP_ONCE = 1 << 3,     /* a callback that runs once, unless a graph captures it */
    CUP_UNWANTED = 1 << 4, /* an output that its argument, if that is false, says to leave out */
    CUP_FILLS = 1 << 5, /* an output whose `length` the library gives if it has too little room */
    CUP_GROWS = 1 << 6, /* ONE struct, of which some releases write up to twice the size */
    CUP_IN_BYTES = 1 << 7,  /* its `length` counts bytes, not elements */
    CUP_SOURCE = 1 << 8,    /* source code, or an image that may be PTX */
    CUP_CODE_FILE = 1 << 9, /* the name of a file with such an image */
    /* BYTES with a struct that ends in a count and an array of 4 bytes. The array really has as
     * many bytes as the count says. */
    CUP_HAS_TAIL = 1 << 10,
};

/* A shape that only one library has. */
typedef struct {
    int (*pass)(cup_frame *frame, const cup_field *field, PyObject *object);
    /* For a member: what the library stored there, and what to keep of an assigned object. */
    PyObject *(*load)(const cup_frame *frame, const cup_field *field);
    PyObject *(*freeze)(PyObject *object);
} cup_custom;

struct cup_field {
    const char *name;
    cup_type *type; /* of the value, the pointee, or the selector */
    cup_type *also; /* another kind of handle that is taken here */
    const cup_custom *custom;
    uint16_t offset, extent;
    uint8_t shape;
    uint16_t flags;
    int8_t given; /* the index of its Python argument, or of its first slot; -1 for none */
    int8_t less;  /* an array has this many fewer elements than its length says */
    /* Siblings, by index; -1 for none. The `selector` of a VALUE is a status that says whether the
     * library has set it. */
    int8_t length, divisor, selector, partner;
};

/* A number in a struct or among a call's cells. A size of 0 says that there is none. */
typedef struct {
    uint16_t offset;
    uint8_t size;
} cup_operand;

/* How much memory is touched behind the pointer at `offset`: see `Extent` in the generator. */
typedef struct {
    const char *name; /* NULL ends a list */
    uint16_t offset;
    bool writes, unmeasured;
    bool each; /* the pointer and `width` are arrays, of `count` elements */
    uint8_t unit;
    uint8_t conditions, arms; /* how many `when` has, and how many of them, first, choose an arm */
    cup_operand count, element, width, height, depth, x, y, z, pitch, rows;
    struct {
        uint16_t offset; /* of an enum */
        unsigned value;
    } when[2];
} cup_extent;

/* A count of 4 bytes in a struct, and the length of the array in place that it counts. */
typedef struct {
    const char *name; /* NULL ends a list */
    uint32_t offset, most;
} cup_bound;

typedef struct {
    const char *name;
    long long value;
} cup_enumerator;

typedef struct {
    cup_type *type; /* NULL ends a list */
    unsigned selector;
    bool array, writes;
} cup_variant;

/* How a library takes other objects in place of its own handles and addresses. */
typedef struct {
    /* A handle that stands for the object. It is `explicit` if the handle's class was called. */
    cup_handle *(*wrap)(cup_type *type, PyObject *object, bool explicit);
    /* Stores the value of such an object, or of such a handle, for one call. */
    int (*pass)(cup_call *call, cup_type *type, PyObject *object, uint64_t *place);
} cup_adapter;

enum {
    CUP_SLOTS = 1 << 0,    /* a struct that has a link, a handle or an address */
    CUP_NESTS = 1 << 1,    /* a struct that has a struct as a member */
    CUP_LENT = 1 << 2,     /* a handle that a loan keeps */
    CUP_UNLOCKED = 1 << 3, /* a handle that, with all it owns, only one thread may use at a time */
    CUP_TRACKED = 1 << 4,  /* a handle that is known from when the library first gives it */
    CUP_CANCELS = 1 << 5, /* a callback whose true answer ends the call, and must then be kept to */
    CUP_CHARACTER = 1 << 6 /* a byte whose arrays in a struct are text */
};

struct cup_type {
    PyTypeObject *python;
    long long least, most; /* the Python ints that need no closer look */
    uint8_t kind, traits;
    uint32_t size;
    uint32_t stamp; /* what a struct must begin with, or 0 */
    uint16_t align;
    uint16_t count;   /* of fields or enumerators */
    const char *name; /* as Python shows it */
    const cup_field *fields;
    uint64_t links; /* a bit for each field that is a pointer to follow, or a struct that has one */
    uint64_t with_slots;           /* the same for each field that has any slots */
    uint64_t overlapping, fillers; /* and for those that are in a union; and are mere padding */
    const cup_extent *extents;
    const cup_bound *bounds;
    const cup_enumerator *enumerators;
    const cup_variant *variants;
    void (*trampoline)(void); /* of a callback, whose parameters are `fields` */
    cup_type *result;         /* of a callback */
    uint64_t failure;         /* what a callback returns if it cannot run */

    /* Set by the library's own code before the class is made. */
    const cup_adapter *adapter;
    const cup_library *library; /* of a struct with a status in it */
    PyMethodDef *methods;
    PyGetSetDef *attributes;

    PyObject *spare;    /* the memory of a struct that has gone, or NULL */
    PyObject **members; /* one for each enumerator */
    cup_map by_name;    /* the fields of a struct, by their interned names */
    cup_map known;      /* the live handles that the binding keeps track of */
};

enum {
    CUP_NEVER_BLOCKS = 1 << 0,
    CUP_QUERY = 1 << 1,          /* the library's `not_ready` is an answer */
    CUP_KEEPS = 1 << 2,          /* the library goes on using the call's own memory */
    CUP_WAITS_FOR_HOST = 1 << 3, /* afterwards the device may be waiting for the program */
    CUP_SIBLINGS = 1 << 4,       /* the results have the same owner as `owner` has */
    CUP_PER_THREAD = 1 << 5,
    CUP_DESTROYS = 1 << 6,    /* its subject is gone afterwards, and not merely unpinned */
    CUP_FOR_NODE = 1 << 7,    /* its arguments are for a node of a graph, not for a stream */
    CUP_FILLS_ANY = 1 << 8,   /* it has an output with CUP_FILLS, perhaps within a struct */
    CUP_SETS_LOCALE = 1 << 9, /* it may leave the process or the thread with another locale */
    CUP_UNDOES = 1 << 10,     /* it is the `undo` of some function */
    CUP_OPENS = 1 << 11,      /* for these three, see libraries/session.c */
    CUP_CLOSES = 1 << 12,
    CUP_NEEDS_OPEN = 1 << 13, /* it gives handles that the last close would leave dangling */
    CUP_SHARES = 1 << 14,     /* it has an `undo`, but look-ups may have given its result before */
};

enum { CUP_ON_NO_STREAM = -1, CUP_ON_DEFAULT_STREAM = -2 };

/* It starts as zeros, and so costs nothing when the module is loaded. */
typedef struct {
    PyObject *object;
    /* The last failure that the loader gave no reason for, since a failure often comes again. */
    int status;
    PyObject *description;
    const PyObject *explanation; /* within the description, or NULL */
    PyObject *text; /* the last that a getter gave, since that seldom changes; or NULL */
} cup_function_state;

struct cup_function {
    const cup_field *fields;
    int (*invoke)(const cup_cell *cells);
    /* Does all that follows the passing of the arguments, as cup_run does. NULL stands for that. */
    PyObject *(*run)(cup_call *call);
    bool (*is_plain)(const cup_call *call); /* cup_run will do this time; may be NULL */
    bool (*is_slow)(const cup_cell *cells); /* despite CUP_NEVER_BLOCKS; may be NULL */
    const cup_extent *extents;
    /* Sets of fields, with a bit for each. The first four have every field once between them. */
    uint16_t numbers, handles, addresses; /* given by value */
    uint16_t others;
    uint16_t pointing;        /* of those others, the ones that point at their spare cell */
    uint16_t inputs, outputs; /* the ones that have more to pass, or need room for a result */
    uint16_t omissible;       /* what Python need not give */
    uint16_t returned;        /* what Python gets back */
    uint16_t traits;
    uint8_t count, required, arity;
    int8_t filled;            /* the count of a count-then-fill call, or -1 */
    int8_t owner;             /* the field whose handle owns those that are returned, or -1 */
    int8_t stream;            /* the field that has the stream for its arguments, or CUP_ON_... */
    int8_t measured;          /* the number of bytes that the objects may give instead, or -1 */
    int8_t undo_with;         /* the Python argument that `undo` takes too, or -1 */
    const cup_function *undo; /* destroys the first handle that it returns, or NULL */
    const cup_function *sized_by, *log; /* see libraries/run.c */
    cup_library *library;
    const char *name;
    cup_function_state *state;
    PyMethodDef method;
};

/* The lists below end with a NULL name or type. */

typedef struct {
    const char *name;
    const cup_function *legacy, *per_thread;
} cup_function_name;

typedef struct {
    const char *name;
    cup_type *type;
} cup_type_name;

typedef struct {
    const char *name;
    cup_type *type;
    long long value;
    const char *text; /* in place of `value`, for a string */
} cup_constant;

/* A constant whose value is that of the release in use. */
typedef struct {
    const char *name;
    long long (*ask)(void);
} cup_moving_constant;

/* The loader's own functions. They need no GIL. */
typedef struct {
    int (*load)(const char *path);
    int (*resolve_all)(void), (*version)(void), (*has)(const char *symbol);
    const char *(*path)(void), *(*last_error)(void);
} cup_loader;

struct cup_library {
    cup_type *const *types;
    const cup_type_name *type_names;
    const cup_function_name *function_names;
    const cup_constant *constants;
    cup_type *status;                      /* 0 is success */
    int not_ready, too_small, unsupported; /* codes, or 0 */
    cup_loader loader;
    const char *(*take_error)(int status); /* the loader's reason, or NULL */
    /* Leaves alone what it does not know. */
    void (*describe)(int status, const char **name, const char **text);
    /* Why the library failed a call, as a str; or NULL without an exception. This may be NULL. */
    PyObject *(*explain)(cup_call *call, bool *is_log);
    PyObject *error, *unsupported_error; /* the classes of exception */
};

extern cup_type cup_type_address, cup_type_uint64;

PyObject *cup_run(cup_call *call);
uint64_t cup_run_callback(cup_type *type, cup_cell *cells);

#endif
