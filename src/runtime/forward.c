/* What a wrapped library's entry point is made of. It jumps to the function in its slot, or while
 * that is empty to one of the same type that fills it, so no argument is ever moved. */

/* A function that has no way to say that it is missing ends the program, as if it were linked. */
#if defined(__GNUC__) || defined(__clang__)
__attribute__((noreturn))
#else
__declspec(noreturn)
#endif
static CUL_COLD void cul_abort(const cul_slot *slot) {
    fprintf(stderr, "cuload: cannot call %s: %s\n", cul_name(slot), cuload_last_error());
    abort();
}

/* GCC copies every argument on the stack around a load that acquires. On x86 they all do. */
#if defined(__GNUC__) && !defined(__clang__) && defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#  define CUL_ADDRESS(slot) (uintptr_t)__atomic_load_n(&(slot).address, __ATOMIC_RELAXED)
#else
#  define CUL_ADDRESS(slot) (uintptr_t)cul_load(&(slot).address)
#endif

/* These take a function's name only to paste it, so it does not matter if that is a macro. */
#define CUL_IS_MISSING(name) (cul_fill(&cul_slot_##name.slot) != CUL_SUCCESS)
#define CUL_FAILURE cul_thread.unclaimed
#define CUL_ABORT(name) cul_abort(&cul_slot_##name.slot)
#define CUL_TARGET(name) ((cul_type_##name *)CUL_ADDRESS(cul_slot_##name.slot))
#define CUL_CHOOSE(name)                                                                           \
    cul_type_##name *cul_target = (cul_type_##name *)CUL_ADDRESS(cul_slot_##name.slot);            \
    if (!cul_target) cul_target = cul_first_##name

/* An entry point has the library's symbol, but to the compiler a name of its own. So what the
 * header says of the function, such as dllimport, a visibility or noreturn, is not said of it. */
#if defined(__GNUC__) || defined(__clang__)
#  define CUL_LABEL(start, symbol) CUL_LABEL_AFTER(start, symbol)
#  define CUL_LABEL_AFTER(start, symbol) __asm__(#start symbol)
#  define CUL_DECLARE(name, symbol)                                                                \
      CUL_EXTERN CULOAD_API cul_type_##name cul_entry_##name CUL_LABEL(__USER_LABEL_PREFIX__,      \
                                                                       symbol)
#  define CUL_ENTRY(name) cul_entry_##name
#  pragma GCC diagnostic push
#  pragma GCC diagnostic ignored "-Wpragmas"
#  pragma GCC diagnostic ignored "-Wunknown-warning-option"
#  pragma GCC diagnostic ignored "-Wdeprecated-declarations"
/* Each of these objects to a second declaration that says less than the first. */
#  pragma GCC diagnostic ignored "-Wredundant-decls"
#  pragma GCC diagnostic ignored "-Wattributes"
#  pragma GCC diagnostic ignored "-Winconsistent-dllimport"
#  pragma GCC diagnostic ignored "-Warray-parameter"
#  pragma GCC diagnostic ignored "-Wvla-parameter"
#else
#  define CUL_DECLARE(name, symbol) CUL_EXTERN cul_type_##name(name)
#  define CUL_ENTRY(name) (name)
#endif

/* MinGW lets a second declaration add this, but not drop it. */
#if defined(__MINGW32__) && !defined(__clang__)
#  define CUL_IMPORTED __declspec(dllimport)
#else
#  define CUL_IMPORTED
#endif

/* To declare a function again is an error if the header has changed it, and none if these flags
 * leave it out of the header. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are declarations. */
#define CUL_AS_DECLARED(name) CUL_EXTERN CUL_IMPORTED cul_type_##name name
#ifdef __cplusplus
#  define CUL_AS_DECLARED_IN_C(name) struct cul_unchecked
#  ifndef _Bool
#    define _Bool bool
#  endif
#else
#  define CUL_AS_DECLARED_IN_C(name) extern CUL_IMPORTED cul_type_##name name
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

#include "forwarders.inc"

/* What the headers declare may lie in a library that this one needs, as most of ncurses's data lies
 * in libtinfo. */
#include "declared.inc"
#define CUL_IS_DECLARED cul_is_declared

static int cul_is_declared(const char *symbol) {
    for (size_t row = 0; row < sizeof cul_declared / sizeof *cul_declared; row++)
        CUL_EACH (name, cul_declared[row])
            if (strcmp(name, symbol) == 0) return 1;
    return 0;
}

#if defined(__GNUC__) || defined(__clang__)
#  pragma GCC diagnostic pop
#endif
