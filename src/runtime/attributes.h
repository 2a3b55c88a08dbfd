/* cuload.c defines this as the visibility of its functions. In a caller it saves the jump through
 * the linker's stub, whose place an entry point of a shared loader takes. */
#ifndef CULOAD_API
#  if defined(__x86_64__) && defined(__ELF__) && defined(__GNUC__) && __GNUC__ >= 7
#    define CULOAD_API __attribute__((noplt))
#  else
#    define CULOAD_API
#  endif
#endif

/* These two matter to cuload.c alone, which says why. */
#ifndef CULOAD_MAY_ALIAS
#  define CULOAD_MAY_ALIAS
#endif
#ifdef CULOAD_ALIAS_BY_VALUE
#  define CULOAD_BY_VALUE_API static
#else
#  define CULOAD_BY_VALUE_API CULOAD_API
#endif

#if defined(__GNUC__) || defined(__clang__)
#  define CULOAD_ALIGNED(bytes) __attribute__((aligned(bytes)))
#  define CULOAD_EXTENSION __extension__
#  define CULOAD_WARN_DEPRECATED __attribute__((deprecated))
#else
#  define CULOAD_ALIGNED(bytes) __declspec(align(bytes))
#  define CULOAD_EXTENSION __pragma(warning(suppress : 4201))
#  define CULOAD_WARN_DEPRECATED __declspec(deprecated)
#endif

#ifdef CULOAD_EVERY_SYMBOL
#  undef CULOAD_WARN_DEPRECATED
#  define CULOAD_WARN_DEPRECATED
#endif
