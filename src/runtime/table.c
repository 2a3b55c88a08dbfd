/* Questions about entry points by name. Only cuload_resolve_all refers to the table of slots, so
 * a program that does not call it links only the slots that it uses. */

/* In the order of their names. */
static cul_slot *const cul_slots[] = {
#include "slots.inc"
};

enum { CUL_SLOT_COUNT = sizeof cul_slots / sizeof(cul_slot *) };

int cuload_resolve_all(void) {
    int found = 0;
    if (cul_ensure() != CUL_SUCCESS) return 0;
    for (int i = 0; i < CUL_SLOT_COUNT; i++)
        if (cul_try_fill(cul_slots[i])) found++;
    cul_store(&cul_all_slots, (void *)(uintptr_t)cul_slots);
    return found;
}

static int cul_compare_to_slot(const void *symbol, const void *slot) {
    return strcmp((const char *)symbol, cul_name(*(cul_slot *const *)slot));
}

#ifndef CUL_PEEK_NAME
#  define CUL_PEEK_NAME cul_peek
#endif

static void *cul_find(const char *symbol) {
    /* Slots come first: a look-up that fails allocates its message, which a sandbox may forbid. */
    const void *slots = cul_load(&cul_all_slots);
    const void *slot =
        slots ? bsearch(symbol, slots, CUL_SLOT_COUNT, sizeof(cul_slot *), cul_compare_to_slot)
              : NULL;
    return slot ? cul_try_fill(*(cul_slot *const *)slot) : CUL_PEEK_NAME(symbol);
}

#ifndef CUL_IS_DECLARED
#  define CUL_IS_DECLARED(symbol) 0
#endif

/* A look-up in a library also finds what the C library exports, and must not pass that off. */
static void *cul_find_own(const char *symbol) {
    if (!symbol) return NULL;
#ifdef CUL_MAY_HAVE
    return CUL_MAY_HAVE(symbol) ? cul_find(symbol) : NULL;
#else
    void *address = cul_find(symbol), *library = cul_load(&cul_library);
    if (!address || library == &cul_custom || CUL_IS_DECLARED(symbol)) return address;
    return cul_owns(library, address) ? address : NULL;
#endif
}

int cuload_has(const char *symbol) {
    return cul_find_own(symbol) != NULL;
}

/* `cuload-gen needs` takes the label in a binary for a look-up by name. So the label is an object
 * of its own, which the linker drops with the function, and a trimmed pair may have neither. */
#ifndef CUL_WITHOUT_SYMBOL
void *cuload_symbol(const char *symbol) {
    static const char label[] = "cuload_symbol";
    if (symbol) cul_debug(label, symbol);
    return cul_find_own(symbol);
}
#endif
