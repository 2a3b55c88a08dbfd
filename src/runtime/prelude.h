/* Feature-test macros, which count only ahead of the first system header. */

#if defined(_WIN32)
#  ifndef WIN32_LEAN_AND_MEAN
#    define WIN32_LEAN_AND_MEAN
#  endif
#elif !defined(_GNU_SOURCE)
#  define _GNU_SOURCE
#endif
