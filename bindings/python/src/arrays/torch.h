/* What pools.c asks of a plain tensor. Each launch does, so the usual case is in line. */

#ifndef CUP_TORCH_H
#define CUP_TORCH_H

#include "arrays.h"

/* PyTorch's functions take the address of a C++ tensor: the first member of the Python object. */
static inline void *const *cup_cpp_tensor(const PyObject *tensor) {
    return (void *const *)(tensor + 1);
}

/* How a C++ storage and tensor begin. PyTorch does not promise that, so cup_meet_torch checks. */
typedef struct {
    const void *methods;
    uint64_t references;
    const void *memory, *deleter, *to_delete;
} cup_storage_head;

typedef struct {
    const void *methods;
    uint64_t references;
    const cup_storage_head *storage;
} cup_tensor_head;

static inline const cup_tensor_head *cup_head_of(const PyObject *tensor) {
    return *cup_cpp_tensor(tensor);
}

/* The C++ object of a plain tensor's storage, which its views share; or else NULL. */
static inline const cup_storage_head *cup_storage_of(PyObject *tensor) {
    return cup_is_plain_tensor(tensor) ? cup_head_of(tensor)->storage : NULL;
}

/* A storage as it once was, with the type of a tensor in it. With that, PyTorch can confirm such a
 * tensor in a fraction of the time that it takes to describe one. */
typedef struct {
    int32_t type;
    cup_familiar storage;
} cup_snapshot;

/* Gives false, without an exception, for a tensor that cannot be confirmed. */
bool cup_take_snapshot(const cup_array *array, cup_snapshot *taken);
/* Whether the tensor at this address has the offset that would put it there in this storage. */
bool cup_is_part_of(const cup_familiar *storage, void *const *tensor, uint64_t address);

/* For a plain tensor of that storage: whether it is contiguous and as the snapshot says. */
static CUP_INLINE bool cup_confirm(PyObject *object, const cup_snapshot *before,
                                   uint64_t *address) {
    void *const *tensor = cup_cpp_tensor(object);
    const cup_familiar *storage = &before->storage;
    int32_t type;
    bool contiguous;
    if (CUP_UNLIKELY(cup_torch.address(tensor, address) != 0)) return false;
    if (CUP_UNLIKELY(cup_torch.type(tensor, &type) != 0 || type != before->type)) return false;
    if (CUP_UNLIKELY(cup_torch.contiguous(tensor, &contiguous) != 0 || !contiguous)) return false;
    if (CUP_UNLIKELY(cup_torch.negated(tensor))) return false;
    return CUP_LIKELY(*address == storage->address) || cup_is_part_of(storage, tensor, *address);
}

/* For the device of a plain tensor. */
static CUP_INLINE cup_torch_stream cup_current_torch_stream(int device) {
    return cup_torch.current_stream((signed char)device);
}

/* As the method does, for a plain tensor whose memory is PyTorch's own. Other threads may run
 * meanwhile, since one can hold the allocator's lock while it waits for the device.
 *
 * Gives whether the storage is known to have the deleter of PyTorch's allocator. PyTorch ignores
 * any other, such as one that has been sent to another process. A queue does that in a thread of
 * its own, so the deleter is read last. */
static CUP_INLINE bool cup_record_stream(PyObject *tensor, cup_torch_stream stream) {
    CUP_BRIEFLY(cup_torch.record_stream(cup_cpp_tensor(tensor), stream));
    return CUP_LIKELY(cup_head_of(tensor)->storage->deleter == cup_torch.deleter);
}

#endif
