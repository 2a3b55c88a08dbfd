/* To launch a graph is to pass its arrays again: they may have been filled anew, or moved. Holdings
 * have the uses of their loans in groups, and a launch looks at one use of each group. `writing`
 * has a group for each stream that may write the arrays, and `movable` one for each tensor. */

#include "graphs.h"

typedef struct {
    size_t count;
    const cup_use *sample; /* NULL from when that use has left until another is found */
    PyObject *tensor;      /* these three are the same for all uses of a group in `movable` */
    uint64_t origin;
    const void *family;
} group;

typedef int change(cup_map *groups, uint64_t key, const cup_use *use);

static int join(cup_map *groups, uint64_t key, const cup_use *use) {
    group *found = cup_map_get(groups, key);
    if (!found) {
        found = PyMem_Malloc(sizeof *found);
        if (!found) return cup_no_memory();
        const cup_array *array = &use->memory;
        *found = (group){.tensor = array->tensor, .origin = array->origin, .family = array->family};
        if (cup_map_set(groups, key, found) < 0) {
            PyMem_Free(found);
            return -1;
        }
    }
    found->count++;
    found->sample = use;
    return 0;
}

static int leave(cup_map *groups, uint64_t key, const cup_use *use) {
    group *found = cup_map_get(groups, key);
    if (!found) return 0;
    if (found->sample == use) found->sample = NULL;
    if (--found->count) return 0;
    cup_map_remove(groups, key);
    PyMem_Free(found);
    return 0;
}

static int offer_sample(cup_map *groups, uint64_t key, const cup_use *use) {
    group *found = cup_map_get(groups, key);
    if (found) found->sample = use;
    return 0;
}

static bool may_be_written(const cup_use *use) {
    const cup_array *array = &use->memory;
    return use->kind == CUP_DEVICE_BYTES && array->size && !array->on_host && !array->readonly;
}

/* The keys. A use leaves by those that it joined by, so they have only what was noted when it was
 * lent. All arrays of a family that follows its library's current stream have the same writer. */
static uint64_t writer_of(const cup_use *use) {
    const cup_array *array = &use->memory;
    bool is_part = Py_TYPE(use->object) == cup_type_CUdeviceptr.python;
    const void *writer = is_part ? ((cup_handle *)use->object)->source : use->object;
    if (array->follower) writer = array->family;
    return cup_pair_key((uintptr_t)writer, (uint64_t)array->device);
}

static uint64_t place_of(const cup_array *array) {
    uint64_t tensor = cup_pair_key((uintptr_t)array->tensor, (uintptr_t)array->family);
    return cup_pair_key(tensor, array->origin);
}

typedef struct {
    cup_holdings *holdings;
    change *apply;
} changing;

static int change_groups(cup_loan *loan, void *argument) {
    const changing *how = argument;
    for (const cup_use *use = loan->uses; use < loan->uses + loan->use_count; use++) {
        const cup_array *array = &use->memory;
        if (may_be_written(use) && how->apply(&how->holdings->writing, writer_of(use), use) < 0)
            return -1;
        if (array->tensor && array->size &&
            how->apply(&how->holdings->movable, place_of(array), use) < 0)
            return -1;
    }
    return 0;
}

int cup_add_inputs(cup_holdings *holdings, cup_loan *loan) {
    return cup_each_within(loan, change_groups, &(changing){holdings, join});
}

void cup_remove_inputs(cup_holdings *holdings, cup_loan *loan) {
    cup_each_within(loan, change_groups, &(changing){holdings, leave});
}

static void find_samples(cup_holdings *holdings) {
    const cup_map *loans = &holdings->loans.by_node;
    for (size_t i = 0; i < loans->capacity; i++) {
        cup_loan *loan = loans->entries[i].value;
        if (loan) cup_each_within(loan, change_groups, &(changing){holdings, offer_sample});
    }
}

static void clear_groups(cup_map *groups) {
    for (size_t i = 0; i < groups->capacity; i++)
        if (groups->entries[i].value) PyMem_Free(groups->entries[i].value);
    free(groups->entries);
}

void cup_clear_inputs(cup_holdings *holdings) {
    clear_groups(&holdings->writing);
    clear_groups(&holdings->movable);
}

static int find_written(cup_loan *loan, void *unused) {
    (void)unused;
    for (size_t i = 0; i < loan->use_count; i++)
        if (may_be_written(&loan->uses[i])) return 1;
    return 0;
}

bool cup_has_written_inputs(const cup_contents *contents) {
    const cup_map *loans = &contents->loans.by_node;
    for (size_t i = 0; i < loans->capacity; i++) {
        cup_loan *loan = loans->entries[i].value;
        if (loan && cup_each_within(loan, find_written, NULL)) return true;
    }
    return false;
}

/* At a launch. Reading an array can run any code, so no pointer into the groups outlasts that. */

static int check_unmoved(const cup_map *movable) {
    for (size_t i = 0; i < movable->capacity; i++) {
        const group *each = movable->entries[i].value;
        if (each && cup_check_unmoved(each->tensor, each->origin, each->family) < 0) return -1;
    }
    return 0;
}

static int pass_written(cup_call *call, cup_holdings *holdings) {
    for (size_t i = 0; i < holdings->writing.capacity; i++) {
        const group *each = holdings->writing.entries[i].value;
        if (each && !each->sample) find_samples(holdings);
        if (!each || !each->sample) continue;
        uint64_t address;
        PyObject *array = Py_NewRef(each->sample->object);
        int found = cup_pass_memory(call, array, false, &address);
        Py_DECREF(array);
        if (found < 0) return -1;
    }
    return 0;
}

int cup_wait_for_inputs(cup_call *call, cup_holdings *holdings, CUstream stream) {
    if (check_unmoved(&holdings->movable) < 0 || pass_written(call, holdings) < 0)
        return cup_blame("%s: an array of the graph", call->function->name);
    return cup_wait_for_arrays(call, stream);
}
