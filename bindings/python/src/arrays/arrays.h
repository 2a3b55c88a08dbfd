/* Other libraries' arrays: where they are, and what may still be writing them. This layer stands on
 * base/, and makes no call of the driver. */

#ifndef CUP_ARRAYS_H
#define CUP_ARRAYS_H

#include "../base/base.h"

/* Streams are numbered as the protocols and the driver do: by address, but for these. */
enum { CUP_NO_STREAM = 0, CUP_LEGACY_STREAM = 1 };

/* The kinds of element, numbered as in DLPack, which has more. The last is cuload's own. */
typedef enum {
    CUP_INTS,
    CUP_UINTS,
    CUP_FLOATS,
    CUP_RECORDS,
    CUP_BFLOATS,
    CUP_COMPLEXES,
    CUP_BOOLS,
    CUP_NO_NUMBERS = 255,
} cup_element_kind;

typedef struct {
    uint8_t kind;
    uint8_t bits; /* 0 if nothing is known */
} cup_element;

/* The size behind a mere pointer, which passes every check. */
#define CUP_UNKNOWN_SIZE UINT64_MAX
enum { CUP_UNKNOWN_DEVICE = -1 };

typedef struct {
    uint64_t address;
    uint64_t size;   /* from the address to the end of the last element */
    uint64_t stream; /* its own, which the consumer must wait for; or CUP_NO_STREAM */
    int device;      /* or CUP_UNKNOWN_DEVICE */
    bool on_host, readonly, dense;
    cup_element element; /* may be left out unless the consumer `wants_element` */
    PyObject *keeper;    /* owned, or NULL: what must live besides the array itself */
    PyObject *follower;  /* borrowed: the array, if its `stream` is the current one; or NULL */
    PyObject *tensor;    /* borrowed: the array, if it can be given other memory; or NULL */
    uint64_t origin;     /* the address of `tensor` when it was read */
    /* What tells the current stream: the exchange table, or else the class, that the array had when
     * it was read. NULL if there is neither. It is only ever compared. */
    const void *family;
} cup_array;

/* Who is asking. One serves for all the arrays of a call. */
typedef struct cup_consumer {
    uint64_t stream; /* that will use the arrays, or CUP_NO_STREAM */
    bool may_write;  /* `readonly` matters */
    bool wants_element;
    /* A library's current stream, once it has been asked for. */
    uint64_t cupy_stream;
    struct {
        const void *table;
        int device;
        uint64_t stream;
    } exchanged;
    /* May put another stream in place of `stream`, for a producer to make wait. May be NULL. */
    int (*divert)(struct cup_consumer *consumer, uint64_t *stream);
} cup_consumer;

/* array.c */

/* Whether the class alone shows that its instances are arrays. */
int cup_is_array_class(PyTypeObject *python);
/* The imported module `library`, if the class has the attribute `sign`. Otherwise NULL, perhaps
 * with an exception. Touching the module for just any class could start a lazy import. */
PyObject *cup_library_of(PyTypeObject *python, cup_name *sign, cup_name *library);
/* Gives 1 and fills `array`, or gives 0 if the object is no array, or is merely a buffer. */
int cup_read_array(PyObject *object, cup_consumer *consumer, cup_array *array);

/* The stream that cup_read_array would give for an array on this device, whatever the consumer's;
 * or CUP_NO_STREAM if the object has none, or is no array. Gives 1 if its whole class has that
 * stream, or else 0. */
int cup_own_stream(PyObject *object, int device, cup_consumer *consumer, uint64_t *stream);

/* Refuses an array that is no longer at this address, if its class can tell that quickly, or no
 * longer of this family. It holds the array while any Python code runs. */
int cup_check_unmoved(PyObject *tensor, uint64_t origin, const void *family);

/* For the readers below: the size of an array, as its axes are added from the innermost out. */
typedef struct {
    double dense_size, reach; /* doubles cannot wrap round, and are exact beyond any real array */
    bool dense;
} cup_layout;

static inline cup_layout cup_one_element(double bytes) {
    return (cup_layout){bytes, bytes, true};
}

static inline void cup_add_axis(cup_layout *layout, double length, double stride_in_bytes) {
    if (length != 1 && stride_in_bytes != layout->dense_size) layout->dense = false;
    if (stride_in_bytes > 0) layout->reach += (length - 1) * stride_in_bytes;
    layout->dense_size *= length;
}

static inline int cup_refuse_without_memory(void) {
    return cup_fail(PyExc_ValueError, "the array has no memory of its own");
}

static inline int cup_set_layout(cup_array *array, cup_layout layout) {
    bool empty = layout.dense_size == 0;
    if (layout.dense_size < 0 || (!empty && !(layout.reach >= 0 && layout.reach < 0x1p63)))
        return cup_fail(PyExc_ValueError, "the array has an impossible shape");
    const double seven_bits = 0.875; /* rounds up to whole bytes */
    array->size = empty ? 0 : (uint64_t)(int64_t)(layout.reach + seven_bits);
    array->dense = layout.dense || empty;
    return array->address || empty ? 0 : cup_refuse_without_memory();
}

/* dlpack.c, interface.c, cupy.c: one reader for each protocol. They give what cup_read_array does.
 */

/* The class's DLPack exchange table, or NULL without an exception. */
const void *cup_exchange_table(PyTypeObject *python);
/* Only if `needs_flag` does this find out whether the array is read-only, which is slower. */
int cup_read_exchange(const void *table, PyObject *object, bool needs_flag, cup_consumer *consumer,
                      cup_array *array);
int cup_ask_exchange_stream(const void *table, int device, cup_consumer *consumer);
int cup_exchange_address(const void *table, PyObject *object, uint64_t *address);
int cup_read_dlpack(PyObject *object, cup_consumer *consumer, cup_array *array);
/* `*tells_stream` is false for the versions that do not say whether the data is ready. */
int cup_read_interface(PyObject *object, cup_array *array, bool *tells_stream);
/* CuPy's own class of array, once one has been read; or NULL. */
extern PyTypeObject *cup_cupy_class;
int cup_is_cupy_class(PyTypeObject *python, bool *exactly);
/* The array that a view was taken from, or else the array itself. */
PyObject *cup_cupy_base(PyObject *array);
int cup_read_cupy(PyObject *object, cup_consumer *consumer, cup_array *array);
/* The same, without the size. */
int cup_locate_cupy(PyObject *object, cup_consumer *consumer, cup_array *array);
int cup_cupy_stream(cup_consumer *consumer, uint64_t *stream);

static inline int cup_exchange_stream(const void *table, int device, cup_consumer *consumer,
                                      uint64_t *stream) {
    bool asked = consumer->exchanged.table == table && consumer->exchanged.device == device;
    if (!asked && cup_ask_exchange_stream(table, device, consumer) < 0) return -1;
    *stream = consumer->exchanged.stream;
    return 0;
}

/* element.c */

/* From a type as NumPy writes it, such as "<f4", whose elements have this size. */
cup_element cup_element_from_text(const char *text, size_t size);
/* Of an array that has NumPy's `dtype`, or else of a buffer. */
int cup_element_of(PyObject *array, cup_element *element);
/* Such as "float32". */
PyObject *cup_element_name(cup_element element);

/* torch.c */

int cup_is_torch_class(PyTypeObject *python);
/* Refuses a tensor that is conjugated or negated only in name. */
int cup_refuse_lazy(PyObject *tensor, cup_element element);
/* For an array that is to be held: makes its memory, as it is now, the `keeper`. */
int cup_keep_storage(cup_array *array);

/* A c10::Stream, or a CUDAStream, which wraps one. */
typedef struct {
    uint64_t device; /* its type and number, and padding */
    uint64_t id;     /* among the streams of that device */
} cup_torch_stream;

/* A plain tensor is of one of PyTorch's own two classes, since any other may have more state. All
 * of this is NULL until cup_meet_torch has found that it can be used. */
typedef struct {
    PyTypeObject *plain, *parameter;
    const void *table; /* their exchange table */
    int32_t (*address)(void *const *tensor, uint64_t *answer);
    int32_t (*offset)(void *const *tensor, int64_t *elements);
    int32_t (*type)(void *const *tensor, int32_t *answer);
    int32_t (*contiguous)(void *const *tensor, bool *answer);
    cup_torch_stream (*current_stream)(signed char device);
    bool (*negated)(void *const *tensor);
    void (*record_stream)(void *const *tensor, cup_torch_stream stream);
    const void *deleter; /* that of its allocator, once a tensor has shown it */
} cup_torch_functions;

extern cup_torch_functions cup_torch;

/* Comes once PyTorch has been imported. Never fails. */
void cup_meet_torch(void);

static inline bool cup_is_plain_tensor(PyObject *object) {
    return CUP_LIKELY(Py_TYPE(object) == cup_torch.plain) || Py_TYPE(object) == cup_torch.parameter;
}

/* Where a tensor's storage begins. For one that is not plain, where the tensor does. */
uint64_t cup_storage_address(const cup_array *array);
/* Runs no Python code. */
bool cup_is_plain_tensor_at(PyObject *object, uint64_t address);

/* What a launch needs to know of a contiguous array whose memory it has been given before. */
typedef struct {
    uint64_t address;
    int device; /* as in cup_array */
    cup_element element;
} cup_familiar;

/* pools.c */

/* For an array that its own stream has been given work on. Gives 1 if its library will not reuse
 * the memory before that is done, or 0 if the array has to be held. */
int cup_entrust(cup_array *array);

static inline bool cup_may_be_familiar(PyObject *object) {
    return cup_is_plain_tensor(object) || Py_TYPE(object) == cup_cupy_class;
}

/* For an object that may be familiar: whether cup_entrust has given 1 for its memory, and its own
 * stream is the consumer's now as it was then. If so, it needs neither waiting for nor holding.
 * Never fails.
 */
bool cup_recognize(PyObject *object, cup_consumer *consumer, cup_familiar *found);

/* dlpack.c: cuload's own memory */

/* A DLPack capsule of pinned bytes, which holds `owner` until its consumer is done. `device` is the
 * one that the consumer asked for, or None. */
PyObject *cup_export_pinned(PyObject *owner, void *address, int64_t size, bool versioned,
                            PyObject *device);
PyObject *cup_pinned_device(void);

#endif
