/* Questions about entry points by name. Only cuload_resolve_all refers to the table of slots, so
 * a program that does not call it links only the slots that it uses. */

/* In the order of their names. */
static cul_slot *const cul_slots[] = {
#include "slots.inc"
};

enum { CUL_SLOT_COUNT = sizeof cul_slots / sizeof(cul_slot *) };

int cuload_resolve_all(void) {
    int found = 0;
    if (cul_ensure() != CUDA_SUCCESS) return 0;
    for (int i = 0; i < CUL_SLOT_COUNT; i++)
        found += cul_try_fill(cul_slots[i]) != NULL;
    cul_store(&cul_all_slots, (void *)(uintptr_t)cul_slots);
    return found;
}

static int cul_compare_to_slot(const void *symbol, const void *slot) {
    return strcmp((const char *)symbol, cul_name(*(cul_slot *const *)slot));
}

/* A look-up on the driver's handle would also find what the C library exports, such as cuserid. */
static int cul_is_entry_point_name(const char *symbol) {
    if (!symbol || strncmp(symbol, "cu", 2) != 0) return 0;
    return (symbol[2] >= 'A' && symbol[2] <= 'Z') || strncmp(symbol, "cudbg", 5) == 0;
}

void *cuload_symbol(const char *symbol) {
    if (!cul_is_entry_point_name(symbol)) return NULL;
    /* Slots come first: a look-up that fails allocates its message, which a sandbox may forbid. */
    const void *slots = cul_load(&cul_all_slots);
    const void *slot =
        slots ? bsearch(symbol, slots, CUL_SLOT_COUNT, sizeof(cul_slot *), cul_compare_to_slot)
              : NULL;
    return slot ? cul_try_fill(*(cul_slot *const *)slot) : cul_peek(symbol);
}

int cuload_has(const char *symbol) {
    return cuload_symbol(symbol) != NULL;
}
