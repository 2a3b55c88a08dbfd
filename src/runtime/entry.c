/* An entry point's slot, which fills on first use. */

/* The name lies right behind its slot, in an object of its own: there is nothing to relocate at
 * start-up, and the linker can drop both with the function. `cuload-gen needs` takes the names in a
 * binary's writable data for the functions that it calls. */
#define CUL_SLOT(symbol, assured) CUL_SLOT_AS(cul_slot_##symbol, #symbol, assured)
/* NOLINTBEGIN(bugprone-macro-parentheses): these macros declare their arguments. */
#define CUL_SLOT_AS(variable, text, assured)                                                       \
    static CUL_PACKED(8) struct {                                                                  \
        cul_slot slot;                                                                             \
        char name[sizeof(text)];                                                                   \
    } variable = {{NULL, assured}, text}

/* Set by cuload_resolve_all, after which an empty slot means that the library lacks the symbol. */
static void *cul_all_slots;

#ifndef CUL_PEEK_SLOT
#  define CUL_PEEK_SLOT(slot) cul_peek(cul_name(slot))
#endif

/* The slot's address, looked up if need be, or NULL. */
static CUL_COLD void *cul_try_fill(cul_slot *slot) {
    int all_resolved = cul_load(&cul_all_slots) != NULL;
    void *address = cul_load(&slot->address);
    if (address || all_resolved) return address;
    address = CUL_PEEK_SLOT(slot);
    if (address) cul_store(&slot->address, address);
    return address;
}

#ifndef CUL_LACK
#  define CUL_LACK CUL_FAIL_AS_ABSENT
#endif

static CUL_UNUSED cul_status cul_fill(cul_slot *slot) {
    cul_status status = cul_ensure();
    if (status != CUL_SUCCESS || cul_try_fill(slot)) return status;
    return CUL_LACK(slot);
}

/* Another symbol for a function, which only the vendor's header declares. */
#ifdef __cplusplus
#  define CUL_EXTERN extern "C"
#else
#  define CUL_EXTERN extern
#endif
#define CUL_SYNONYM(prototype, call)                                                               \
    CUL_EXTERN CULOAD_API prototype;                                                               \
    prototype {                                                                                    \
        return call;                                                                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
