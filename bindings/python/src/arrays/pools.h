/* What pools.c remembers. A launch reads that of each tensor, so that part is in line. */

#ifndef CUP_POOLS_H
#define CUP_POOLS_H

#include "torch.h"

/* It is the callback of the weak reference, and so goes with the owner. */
typedef struct {
    PyObject ob_base;
    PyObject *weak;
    uint64_t key, address, stream;
    bool safe;
    cup_torch_stream to_record; /* `stream` again, for a storage that is safe */
    /* A snapshot is slow to take, so that waits until a launch has missed one. */
    enum { CUP_NO_SNAPSHOT, CUP_WANTED, CUP_TAKEN, CUP_IMPOSSIBLE } state;
    cup_snapshot snapshot;
} cup_answer;

/* Borrowed; by the owner's address, or for a plain tensor by cup_storage_of. */
extern cup_map cup_answers;

/* For a plain tensor: its storage's answer and its own address, if it is familiar. Otherwise NULL.
 * The caller must record PyTorch's current stream, and can use an answer's if it is that one. */
static CUP_INLINE const cup_answer *cup_confirm_familiar(PyObject *tensor, uint64_t *address) {
    const cup_answer *known = cup_map_get(&cup_answers, (uintptr_t)cup_head_of(tensor)->storage);
    if (CUP_UNLIKELY(!known || known->state != CUP_TAKEN)) return NULL;
    return CUP_LIKELY(cup_confirm(tensor, &known->snapshot, address)) ? known : NULL;
}

#endif
