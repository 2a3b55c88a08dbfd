/* What C99 lacks: atomic pointers, thread-local storage and a few hints. */

#if defined(__GNUC__) || defined(__clang__)

#  define CUL_THREAD_LOCAL __thread
#  define CUL_UNUSED __attribute__((unused))
#  define CUL_COLD __attribute__((cold, unused))
/* For cold code that would add to each caller, or whose buffers would put it on fresh stack. */
#  define CUL_NOT_INLINED __attribute__((cold, noinline, unused))
#  ifdef __MINGW_PRINTF_FORMAT
#    define CUL_PRINTF(at) __attribute__((format(__MINGW_PRINTF_FORMAT, at, (at) + 1)))
#  else
#    define CUL_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))
#  endif

#  define cul_load(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#  define cul_store(p, value) __atomic_store_n(p, value, __ATOMIC_RELEASE)
#  define cul_compare_swap(p, expected, value) __sync_val_compare_and_swap(p, expected, value)

#else

#  include <intrin.h>

#  define CUL_THREAD_LOCAL __declspec(thread)
#  define CUL_UNUSED
#  define CUL_COLD __declspec(noinline)
#  define CUL_NOT_INLINED CUL_COLD
#  define CUL_PRINTF(at)

#  if defined(_M_ARM64) || defined(_M_ARM64EC)
#    define cul_load(p) ((void *)__ldar64((unsigned __int64 volatile *)(p)))
#  else
#    define cul_load(p) (*(void *volatile *)(p))
#  endif
#  define cul_store(p, value) ((void)_InterlockedExchangePointer(p, value))
#  define cul_compare_swap(p, expected, value)                                                     \
      _InterlockedCompareExchangePointer(p, value, expected)

#endif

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

/* Sets *p unless another thread has. Returns the value that stands. */
static void *cul_publish(void **p, void *unset, void *value) {
    void *earlier = cul_compare_swap(p, unset, value);
    return earlier == unset ? value : earlier;
}
