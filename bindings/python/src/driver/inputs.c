/* To launch a graph is to pass its arrays again: they may have been filled anew, or moved. The
 * contents of an executable graph have the uses of its loans in groups, and one use of each is
 * looked at: those that one stream is `writing`, and those of a tensor that is `movable` from one
 * address. */

#include "driver.h"

typedef struct {
    PyObject *tensor; /* these two are from any of the uses, which is slower to find */
    uint64_t origin;
    cup_map uses; /* how often each is in the graph, by its address */
} group;

static void free_group(group *doomed) {
    if (doomed) free(doomed->uses.entries);
    free(doomed);
}

static int join(cup_map *groups, uint64_t key, const cup_use *use) {
    group *found = cup_map_get(groups, key);
    if (!found) {
        found = malloc(sizeof *found);
        if (!found) return cup_no_memory();
        *found = (group){use->memory.tensor, use->memory.origin, {0}};
    }
    uintptr_t count = (uintptr_t)cup_map_get(&found->uses, (uintptr_t)use);
    bool failed = cup_map_set(&found->uses, (uintptr_t)use, cup_pointer(count + 1)) < 0 ||
                  cup_map_set(groups, key, found) < 0;
    if (failed && !cup_map_get(groups, key)) free_group(found);
    return failed ? -1 : 0;
}

static int leave(cup_map *groups, uint64_t key, const cup_use *use) {
    group *found = cup_map_get(groups, key);
    uintptr_t count = found ? (uintptr_t)cup_map_get(&found->uses, (uintptr_t)use) : 0;
    if (count > 1) cup_map_entry(&found->uses, (uintptr_t)use)->value = cup_pointer(count - 1);
    if (count != 1) return 0;
    cup_map_remove(&found->uses, (uintptr_t)use);
    if (found->uses.count) return 0;
    cup_map_remove(groups, key);
    free_group(found);
    return 0;
}

static bool may_be_written(const cup_use *use) {
    return use->kind == CUP_DEVICE_BYTES && !use->memory.on_host && !use->memory.readonly;
}

/* All arrays of a class that follows its library's current stream have the same. */
static uint64_t writer_of(const cup_use *use) {
    const cup_array *array = &use->memory;
    bool is_part = Py_TYPE(use->object) == cup_type_CUdeviceptr.python;
    const void *writer = is_part ? ((cup_handle *)use->object)->source : use->object;
    if (array->follower) writer = Py_TYPE(array->follower);
    return cup_pair_key((uintptr_t)writer, (uint64_t)array->device);
}

typedef struct {
    cup_contents *contents;
    int (*change)(cup_map *groups, uint64_t key, const cup_use *use);
} changing;

static int change_groups(cup_loan *loan, void *argument) {
    const changing *how = argument;
    for (const cup_use *use = loan->uses; use < loan->uses + loan->use_count; use++) {
        const cup_array *array = &use->memory;
        if (may_be_written(use) && how->change(&how->contents->writing, writer_of(use), use) < 0)
            return -1;
        uint64_t place = cup_pair_key((uintptr_t)array->tensor, array->origin);
        if (array->tensor && array->size && how->change(&how->contents->movable, place, use) < 0)
            return -1;
    }
    return 0;
}

int cup_add_inputs(cup_contents *contents, cup_loan *loan) {
    return cup_each_within(loan, change_groups, &(changing){contents, join});
}

void cup_remove_inputs(cup_contents *contents, cup_loan *loan) {
    cup_each_within(loan, change_groups, &(changing){contents, leave});
}

static void clear_groups(cup_map *groups) {
    for (size_t i = 0; i < groups->capacity; i++)
        free_group(groups->entries[i].value);
    free(groups->entries);
    *groups = (cup_map){0};
}

void cup_clear_inputs(cup_contents *contents) {
    clear_groups(&contents->writing);
    clear_groups(&contents->movable);
}

static int find_written(cup_loan *loan, void *unused) {
    (void)unused;
    for (size_t i = 0; i < loan->use_count; i++)
        if (may_be_written(&loan->uses[i])) return 1;
    return 0;
}

bool cup_has_written_inputs(const cup_contents *contents) {
    for (size_t i = 0; i < contents->loans.capacity; i++) {
        cup_loan *loan = contents->loans.entries[i].value;
        if (loan && cup_each_within(loan, find_written, NULL)) return true;
    }
    return false;
}

/* At a launch. Reading an array can run any code, so no pointer into the groups outlasts that. */

static int check_unmoved(const cup_map *movable) {
    for (size_t i = 0; i < movable->capacity; i++) {
        const group *each = movable->entries[i].value;
        if (!each) continue;
        PyObject *tensor = Py_NewRef(each->tensor);
        int failed = cup_check_unmoved(tensor, each->origin);
        Py_DECREF(tensor);
        if (failed) return -1;
    }
    return 0;
}

static int pass_written(cup_call *call, const cup_map *writing) {
    for (size_t i = 0; i < writing->capacity; i++) {
        const group *each = writing->entries[i].value;
        if (!each) continue;
        const cup_entry *any = each->uses.entries;
        while (!any->key)
            any++;
        const cup_use *use = cup_pointer(any->key);
        uint64_t address;
        PyObject *array = Py_NewRef(use->object);
        int found = cup_pass_memory(call, array, false, &address);
        Py_DECREF(array);
        if (found < 0) return -1;
    }
    return 0;
}

int cup_wait_for_inputs(cup_call *call, const cup_contents *contents, CUstream stream) {
    if (check_unmoved(&contents->movable) < 0 || pass_written(call, &contents->writing) < 0)
        return cup_blame("%s: an array of the graph", call->function->name);
    return cup_wait_for_arrays(call, stream);
}
