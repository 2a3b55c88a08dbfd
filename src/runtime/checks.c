/* An entry point that returns the library's status: its checks, and then a tail call. */

/* The words are "POINTER" or "POINTER when CONDITION". Those with a condition are long, so the
 * entry points that have the same check share one. */
#define CUL_CHECK(name, code, fatal, text)                                                         \
    static CUL_PACKED(2) const struct {                                                            \
        cul_check check;                                                                           \
        char words[sizeof(text)];                                                                  \
    } cul_check_##name = {{code, fatal}, text}
#include "checks.inc"

static cul_status cul_refuse(cul_mistake mistake, cul_status code) {
    const char *words = (const char *)mistake.check + sizeof *mistake.check;
    int name = (int)strcspn(words, " ");
    char index[32] = "";
    if (strstr(words, "[i]"))
        snprintf(index, sizeof index, " (i = %lu)", (unsigned long)mistake.element);
    return cul_fail(code, "%s: %.*s must not be NULL%s%s", cul_name(mistake.slot), name, words,
                    words + name, index);
}

/* A library that survives the NULL gives its own answer, which may depend on its state. */
#ifndef CUL_PASSES_ON
#  define CUL_PASSES_ON(check) (!(check)->fatal && cul_load(&cul_library) != &cul_custom)
#endif
#ifndef CUL_CONCLUDE
#  define CUL_CONCLUDE cul_name_if_for_the_null
/* Releases may differ in giving a NULL a code of its own or the general one. Any other code is for
 * a second fault, which the message would not describe. */
static cul_status cul_name_if_for_the_null(cul_mistake mistake, cul_status answer) {
    int for_the_null = answer == (cul_status)mistake.check->code || answer == CUL_BAD_ARGUMENT;
    return for_the_null ? cul_refuse(mistake, answer) : answer;
}
#endif

/* The one that this thread is passing on. Kept here, it takes no code in each entry point. */
static CUL_THREAD_LOCAL cul_mistake cul_passed_on;

/* Before a call that found its slot empty or `failed` a check. Success means: call the library.
 * A missing library or symbol comes first, so that it gives one code whatever the arguments. */
static CUL_NOINLINE cul_status cul_prepare(cul_slot *slot, const cul_check *failed,
                                           size_t element) {
    cul_status status = cul_fill(slot);
    if (status != CUL_SUCCESS || !failed) return status;
    cul_mistake mistake = {slot, failed, element};
    if (!CUL_PASSES_ON(failed)) return cul_refuse(mistake, (cul_status)failed->code);
    cul_passed_on = mistake;
    return CUL_SUCCESS;
}

/* After the library has answered such a call. */
static CUL_NOINLINE cul_status cul_conclude(cul_status answer, cul_slot *slot) {
    cul_mistake mistake = cul_passed_on;
    if (mistake.slot != slot) return answer;
    cul_passed_on.slot = NULL;
    return answer == CUL_SUCCESS ? answer : CUL_CONCLUDE(mistake, answer);
}

#define CUL_ENTER(symbol)                                                                          \
    cul_slot *const cul_self = &cul_slot_##symbol.slot;                                            \
    const cul_check *cul_failed = NULL;                                                            \
    size_t cul_element = 0;                                                                        \
    void *cul_target

/* A count such as -1 is left to the library, which may refuse it where a check would overrun. */
#define CUL_PLAUSIBLE(count) ((size_t)(count) <= 1 << 20 ? (size_t)(count) : 0)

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
    cul_status cul_refusal = cul_prepare(cul_self, cul_failed, cul_element);                       \
    if (cul_refusal != CUL_SUCCESS) return cul_refusal;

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

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `arguments` are in parentheses already. */
#define CUL_CALL_TARGET(types, arguments) CUL_FUNCTION(cul_target, types) arguments
#define CUL_FORWARD(count, types, arguments)                                                       \
    CUL_DISPATCH(count, arguments, CUL_CALL_TARGET(types, arguments))
