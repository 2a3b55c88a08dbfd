/* What every entry point is made of: a slot that fills on first use, checks, and a tail call. */

typedef struct {
    void *address; /* NULL until found */
    int since;     /* the driver version that introduced the symbol */
} cul_slot;

/* At its default odds GCC still pads the unlikely paths for speed, by 12 KB in all. */
#if defined(__GNUC__) && __GNUC__ >= 9
#  define CUL_UNLIKELY(condition) __builtin_expect_with_probability(!!(condition), 0, 0.9999)
#elif defined(__GNUC__) || defined(__clang__)
#  define CUL_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#else
#  define CUL_UNLIKELY(condition) (condition)
#endif

#if defined(__GNUC__) || defined(__clang__)
/* Compilers otherwise align longer arrays for vector code, which wastes a third of the data. */
#  define CUL_PACKED(bytes) __attribute__((aligned(bytes), unused))
/* Not `cold`, which would split each caller in two and double the unwind tables. */
#  define CUL_NOINLINE __attribute__((noinline, unused))
#else
#  define CUL_NOINLINE CUL_COLD
#  define CUL_PACKED(bytes)
#endif

/* The name lies right behind its slot, in an object of its own: there is nothing to relocate at
 * start-up, and the linker can drop both with the function. */
#define CUL_SLOT(symbol, since)                                                                    \
    static CUL_PACKED(8) struct {                                                                  \
        cul_slot slot;                                                                             \
        char name[sizeof #symbol];                                                                 \
    } cul_##symbol = {{NULL, since}, #symbol}

static const char *cul_name(const cul_slot *slot) {
    return (const char *)slot + sizeof *slot;
}

/* Set by cuload_resolve_all, after which an empty slot means that the driver lacks the symbol. */
static void *cul_all_slots;

/* The slot's address, looked up if need be, or NULL. */
static CUL_COLD void *cul_try_fill(cul_slot *slot) {
    int settled = cul_load(&cul_all_slots) != NULL;
    void *address = cul_load(&slot->address);
    if (address || settled) return address;
    address = cul_peek(cul_name(slot));
    if (address) cul_store(&slot->address, address);
    return address;
}

static CUL_NOINLINE CUresult cul_fill(cul_slot *slot) {
    CUresult status = cul_ensure();
    if (status != CUDA_SUCCESS || cul_try_fill(slot)) return status;
    int found = cuload_driver_version();
    return cul_fail(CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER,
                    "%s: not in this driver: it needs CUDA %d.%d, and the driver reports %d.%d",
                    cul_name(slot), slot->since / 1000, slot->since % 1000 / 10, found / 1000,
                    found % 1000 / 10);
}

/* A missing driver or symbol comes first, so that it gives one code whatever the arguments. */
static CUL_NOINLINE CUresult cul_refuse(cul_slot *slot, CUresult code, const char *words) {
    CUresult status = cul_fill(slot);
    if (status != CUDA_SUCCESS) return status;
    int name = 0;
    while (words[name] && words[name] != ' ')
        name++;
    return cul_fail(code, "%s: %.*s must not be NULL%s", cul_name(slot), name, words, words + name);
}

#define CUL_ENTER(symbol) cul_slot *const cul_self = &cul_##symbol.slot

/* "POINTER" or "POINTER when CONDITION": an array, since linkers keep all of a file's literals or
 * none. Those with a condition are long, so the entry points that have the same share one. */
#define CUL_WORDS(name, words) static CUL_PACKED(1) const char cul_words_##name[] = words
#include "words.inc"

#ifdef CULOAD_NO_CHECKS
#  define CUL_REQUIRE(pointer, code) (void)0
#  define CUL_REQUIRE_WHEN(condition, pointer, code, words) (void)0
#else
#  define CUL_REQUIRE(pointer, code)                                                               \
      if (CUL_UNLIKELY(!(pointer))) {                                                              \
          CUL_WORDS(here, #pointer);                                                               \
          return cul_refuse(cul_self, code, cul_words_here);                                       \
      }                                                                                            \
      (void)0
#  define CUL_REQUIRE_WHEN(condition, pointer, code, words)                                        \
      if (CUL_UNLIKELY((condition) && !(pointer)))                                                 \
      return cul_refuse(cul_self, code, cul_words_##words)
#endif

#define CUL_FILL_OR_RETURN                                                                         \
    CUresult cul_status = cul_fill(cul_self);                                                      \
    if (cul_status != CUDA_SUCCESS) return cul_status;                                             \
    cul_target = cul_load(&cul_self->address);

/* The arguments must outlive cul_fill. Left alone, a compiler keeps them in registers that every
 * call has to save and restore; parked on the stack, they cost only the first call anything. */
#if defined(__GNUC__) || defined(__clang__)
#  define CUL_PARK(argument, meanwhile)                                                            \
      __typeof__(argument) volatile cul_parked_##argument = argument;                              \
      meanwhile argument = cul_parked_##argument;
#  define CUL_PARK_0(...) CUL_FILL_OR_RETURN
#  define CUL_PARK_1(first) CUL_PARK(first, CUL_PARK_0())
#  include "parks.inc"
#  define CUL_FILL_AROUND(count, arguments) CUL_PARK_##count arguments
#else
#  define CUL_FILL_AROUND(count, arguments) CUL_FILL_OR_RETURN
#endif

/* A function of the driver, given the types of its parameters. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `types` is a list in parentheses already. */
#define CUL_FUNCTION(address, types) ((CUresult(*) types)(uintptr_t)(address))

/* Calls the driver. `count` is the number of arguments to park: all of them or none. */
#define CUL_FORWARD(count, types, arguments)                                                       \
    void *cul_target = cul_load(&cul_self->address);                                               \
    if (CUL_UNLIKELY(!cul_target)) {                                                               \
        CUL_FILL_AROUND(count, arguments)                                                          \
    }                                                                                              \
    return CUL_FUNCTION(cul_target, types) arguments
