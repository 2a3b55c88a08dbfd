/* What every entry point is made of: a slot that fills on first use, checks, and a tail call. */

typedef struct {
    void *address; /* NULL until found */
    int assured;   /* the version from which every driver has the symbol */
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
#define CUL_SLOT(symbol, assured)                                                                  \
    static CUL_PACKED(8) struct {                                                                  \
        cul_slot slot;                                                                             \
        char name[sizeof #symbol];                                                                 \
    } cul_##symbol = {{NULL, assured}, #symbol}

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

/* A version such as 12040, as the arguments of "%d.%d". */
#define CUL_RELEASE(version) (version) / 1000, (version) % 1000 / 10

static CUresult cul_fill(cul_slot *slot) {
    CUresult status = cul_ensure();
    if (status != CUDA_SUCCESS || cul_try_fill(slot)) return status;
    int found = cuload_driver_version();
    return cul_fail(CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER,
                    "%s: not in this driver: it needs CUDA %d.%d, and the driver reports %d.%d",
                    cul_name(slot), CUL_RELEASE(slot->assured), CUL_RELEASE(found));
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `types` and `arguments` are in parentheses already. */
/* A function of the driver, given the types of its parameters. */
#define CUL_FUNCTION(address, types) ((CUresult(*) types)(uintptr_t)(address))
#define CUL_CALL_TARGET(types, arguments) CUL_FUNCTION(cul_target, types) arguments
/* NOLINTEND(bugprone-macro-parentheses) */

/* What a check says when it fails. Its words lie right behind it, as a slot's name does. */
typedef struct {
    unsigned short code;
    unsigned short fatal; /* some driver crashes on this NULL */
} cul_check;

/* The words are "POINTER" or "POINTER when CONDITION". Those with a condition are long, so the
 * entry points that have the same check share one. */
#define CUL_CHECK(name, code, fatal, text)                                                         \
    static CUL_PACKED(2) const struct {                                                            \
        cul_check check;                                                                           \
        char words[sizeof(text)];                                                                  \
    } cul_check_##name = {{code, fatal}, text}
#include "checks.inc"

/* What an older driver makes of a NULL has not been recorded. */
enum { CUL_OLDEST_SWEPT = 13000 };

/* Whether the driver is NVIDIA's own, whose failed calls its tools report, rather than a mock.
 * A mock lacks the debugger's functions, or has one stub for every name that it does not know. */
static int cul_is_watched(void) {
    return cul_address("cudbgGetAPI") != cul_address("cudbgGetAPIVersion");
}

/* A call that has failed a check. `element` is the index of the NULL, if that is in an array. */
typedef struct {
    cul_slot *slot;
    const cul_check *check;
    size_t element;
} cul_mistake;

/* The one that this thread is passing on. Kept here, it takes no code in each entry point. */
static CUL_THREAD_LOCAL cul_mistake cul_passed_on;

static CUresult cul_refuse(cul_mistake mistake, CUresult code) {
    const char *words = (const char *)mistake.check + sizeof *mistake.check;
    int name = (int)strcspn(words, " ");
    char index[32] = "";
    if (strstr(words, "[i]"))
        snprintf(index, sizeof index, " (i = %lu)", (unsigned long)mistake.element);
    return cul_fail(code, "%s: %.*s must not be NULL%s%s", cul_name(mistake.slot), name, words,
                    words + name, index);
}

/* Before a call that found its slot empty or `failed` a check. Success means: call the driver.
 *
 * A missing driver or symbol comes first, so that it gives one code whatever the arguments. A NULL
 * goes on to a driver that is known to survive it, so that NVIDIA's tools see the very mistake. */
static CUL_NOINLINE CUresult cul_prepare(cul_slot *slot, const cul_check *failed, size_t element) {
    CUresult status = cul_fill(slot);
    if (status != CUDA_SUCCESS || !failed) return status;
    cul_mistake mistake = {slot, failed, element};
    int watched = cul_is_watched();
    if (watched && !failed->fatal && cuload_driver_version() >= CUL_OLDEST_SWEPT) {
        cul_passed_on = mistake;
        return CUDA_SUCCESS;
    }
    if (watched) {
        /* Otherwise the tools get a harmless failure. The first is logged even before cuInit, as a
         * crash would be noticed; the second, like most failures, only afterwards. */
        void *harmless = cul_address(failed->fatal ? "cuDriverGetVersion" : "cuDeviceGetCount");
        if (harmless) CUL_FUNCTION(harmless, (int *))(NULL);
    }
    return cul_refuse(mistake, (CUresult)failed->code);
}

/* After the driver has answered such a call. Drivers differ in which of two codes they give a
 * NULL. Any other code is for a second fault, which the message does not describe. */
static CUL_NOINLINE CUresult cul_conclude(CUresult answer, cul_slot *slot) {
    cul_mistake mistake = cul_passed_on;
    if (mistake.slot != slot) return answer;
    cul_passed_on.slot = NULL;
    if (answer == CUDA_SUCCESS) return answer;
    int for_the_null = answer == CUDA_ERROR_INVALID_VALUE || answer == CUDA_ERROR_INVALID_HANDLE;
    return cul_refuse(mistake, for_the_null ? answer : (CUresult)mistake.check->code);
}

/* After the driver has failed a call that asked for the functions of the version `wanted`. */
static CUL_NOINLINE CUresult cul_explain_version(cul_slot *slot, int wanted, CUresult answer) {
    if (answer != CUDA_ERROR_INVALID_VALUE) return answer;
    int found = cuload_driver_version();
    if (wanted <= found) return answer;
    return cul_fail(answer,
                    "%s: asked for CUDA %d.%d (%d), and the driver reports %d.%d (%d): "
                    "ask for no newer version than the driver's",
                    cul_name(slot), CUL_RELEASE(wanted), wanted, CUL_RELEASE(found), found);
}

#define CUL_ENTER(symbol)                                                                          \
    cul_slot *const cul_self = &cul_##symbol.slot;                                                 \
    const cul_check *cul_failed = NULL;                                                            \
    size_t cul_element = 0;                                                                        \
    void *cul_target

/* A count such as -1 is left to the driver, which may refuse it where a check would overrun. */
#define CUL_PLAUSIBLE(count) ((count) <= 1 << 20 ? (count) : 0)

#ifdef CULOAD_NO_CHECKS
#  define CUL_REQUIRE(pointer, code) (void)0
#  define CUL_REQUIRE_WHEN(condition, pointer, name) (void)0
#  define CUL_REQUIRE_EACH(guard, count, condition, pointer, name) (void)0
#else
#  define CUL_REQUIRE(pointer, code)                                                               \
      if (CUL_UNLIKELY(!(pointer))) {                                                              \
          CUL_CHECK(here, code, 0, #pointer);                                                      \
          cul_failed = &cul_check_here.check;                                                      \
          goto cul_slowly;                                                                         \
      }                                                                                            \
      (void)0
#  define CUL_REQUIRE_WHEN(condition, pointer, name)                                               \
      if (CUL_UNLIKELY((condition) && !(pointer))) {                                               \
          cul_failed = &cul_check_##name.check;                                                    \
          goto cul_slowly;                                                                         \
      }                                                                                            \
      (void)0
#  define CUL_REQUIRE_EACH(guard, count, condition, pointer, name)                                 \
      for (size_t i = 0, cul_end = (guard) ? CUL_PLAUSIBLE(count) : 0; i < cul_end; i++)           \
          if (CUL_UNLIKELY((condition) && !(pointer))) {                                           \
              cul_failed = &cul_check_##name.check;                                                \
              cul_element = i;                                                                     \
              goto cul_slowly;                                                                     \
          }                                                                                        \
      (void)0
#endif

#define CUL_PREPARE_OR_RETURN                                                                      \
    CUresult cul_status = cul_prepare(cul_self, cul_failed, cul_element);                          \
    if (cul_status != CUDA_SUCCESS) return cul_status;

/* The arguments must outlive cul_prepare. Left alone, a compiler keeps them in registers that every
 * call has to save and restore; parked on the stack, they cost only the first call anything. */
#if defined(__GNUC__) || defined(__clang__)
#  define CUL_PARK(argument, meanwhile)                                                            \
      __typeof__(argument) volatile cul_parked_##argument = argument;                              \
      meanwhile argument = cul_parked_##argument;
#  define CUL_PARK_0(...) CUL_PREPARE_OR_RETURN
#  define CUL_PARK_1(first) CUL_PARK(first, CUL_PARK_0())
#  include "parks.inc"
#  define CUL_PREPARE_AROUND(count, arguments) CUL_PARK_##count arguments
#else
#  define CUL_PREPARE_AROUND(count, arguments) CUL_PREPARE_OR_RETURN
#endif

/* Returns `call`. `count` is the number of `arguments` to park: all of them or none. */
#define CUL_DISPATCH(count, arguments, call)                                                       \
    cul_target = cul_load(&cul_self->address);                                                     \
    if (CUL_UNLIKELY(!cul_target)) goto cul_slowly;                                                \
    return call;                                                                                   \
    cul_slowly: { CUL_PREPARE_AROUND(count, arguments) }                                           \
    cul_target = cul_load(&cul_self->address);                                                     \
    return cul_conclude(call, cul_self)

#define CUL_FORWARD(count, types, arguments)                                                       \
    CUL_DISPATCH(count, arguments, CUL_CALL_TARGET(types, arguments))

/* The same, for an entry point that is asked for a `version` of CUDA. */
#define CUL_FORWARD_ASKING(version, count, types, arguments)                                       \
    CUL_DISPATCH(count, arguments,                                                                 \
                 cul_explain_version(cul_self, version, CUL_CALL_TARGET(types, arguments)))
