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
/* Each of these objects to the second declaration in CUL_AS_DECLARED. */
#  pragma GCC diagnostic ignored "-Wnested-externs"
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

/* CUL_AS_DECLARED fails to compile if the header gives the function another type. It passes if
 * these flags leave the function out of the header. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are declarations. */
#ifdef __cplusplus
/* A second declaration would have to repeat the header's noexcept, so C++ uses overloads. The
 * placeholder overloads the header's function. Then the template cannot deduce its type, and the
 * call compiles only if the header's function has `type`. The template accepts the placeholder
 * alone. */
typedef void cul_placeholder(struct cul_unused *);
#  define CUL_AS_DECLARED(name, type)                                                              \
      namespace cul_placeholder_##name {                                                           \
          cul_placeholder name;                                                                    \
      }                                                                                            \
      namespace cul_as_declared_##name {                                                           \
          using namespace cul_placeholder_##name;                                                  \
          char cul_wrap_again_if_this_fails(type *);                                               \
          template<class cul_T> char cul_wrap_again_if_this_fails(cul_T *);                        \
          enum { cul_checked = sizeof cul_wrap_again_if_this_fails(name) };                        \
      }                                                                                            \
      struct cul_unused
#  ifndef _Bool
#    define _Bool bool
#  endif
#else
/* At file scope, a second declaration would make this file define an inline function. */
#  define CUL_AS_DECLARED(name, type)                                                              \
      static inline CUL_UNUSED void cul_as_declared_##name(void) {                                 \
          extern CUL_IMPORTED type name;                                                           \
      }                                                                                            \
      struct cul_unused
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

#include "forwarders.inc"

#if defined(__GNUC__) || defined(__clang__)
#  pragma GCC diagnostic pop
#endif
