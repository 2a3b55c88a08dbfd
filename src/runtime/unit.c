/* The loader behind cuload.h, made with cuload. MIT licence.
 *
 * Compile this file with your program, as C99 or later or as C++. When doing so you may define:
 *
 *   CULOAD_NO_CHECKS   pass arguments on unchecked
 *   CULOAD_SHARED      export the functions, which are otherwise hidden */

#include "prelude.h"

#if defined(CULOAD_SHARED) && defined(_WIN32)
#  define CUL_LINKAGE __declspec(dllexport)
#elif defined(CULOAD_SHARED)
#  define CUL_LINKAGE __attribute__((visibility("default")))
#elif !defined(_WIN32) || (defined(__MINGW32__) && defined(__clang__))
#  define CUL_LINKAGE __attribute__((visibility("hidden")))
#else
#  define CUL_LINKAGE
#  if defined(__MINGW32__) && __GNUC__ >= 12 /* an older one may come with binutils before 2.40 */
#    define CUL_EXCLUDE_BY_DIRECTIVE
#  endif
#endif

#include "order.inc"
#define CULOAD_API CUL_LINKAGE

/* Callers may have the structs of another release, whose members differ though the layout agrees.
 * Link-time optimisation must not take those for unrelated types. */
#if defined(__GNUC__) || defined(__clang__)
#  define CULOAD_MAY_ALIAS __attribute__((may_alias))
#endif

/* The same goes for a struct that is passed by value: see by_value_gcc.c. */
#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__EDG__) && defined(__ELF__) &&                 \
    !defined(__cplusplus)
#  define CULOAD_ALIAS_BY_VALUE
#endif

/* This is C, even where a C++ compiler is given it. */
#if defined(__cplusplus) && (defined(__GNUC__) || defined(__clang__))
#  pragma GCC diagnostic push
#  pragma GCC diagnostic ignored "-Wold-style-cast"
#  pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
#  define CUL_RESTORE_WARNINGS
#endif

#ifndef CULOAD_EVERY_SYMBOL
#  define CULOAD_EVERY_SYMBOL
#  define CUL_BIND_NAMES_AFTERWARDS
#endif
#include "cuload.h"

#ifdef CULOAD_ALIAS_BY_VALUE
#  include "by_value_gcc.c"
#endif

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What the library's descriptor says. */
#include "descriptor.inc"

#include "sync.h"
#include "platform.h"
#ifdef _WIN32
#  include "platform_windows.c"
#else
#  include "platform_posix.c"
#endif

#include "release.h"
#include "hooks.h"
#include "failure.c"
#include "source.inc"
#include "search.c"
#include "library.c"
#include "entry.c"
#include "checks.c"
#include "results.c"
#include "describers.c"
#include "entries.inc"
#include "table.c"
#ifdef _WIN32
#  include "exports_windows.c"
#endif

#ifdef CUL_RESTORE_WARNINGS
#  pragma GCC diagnostic pop
#endif

/* Code that follows in the same translation unit must not reach the oldest ABIs by plain names. */
#ifdef CUL_BIND_NAMES_AFTERWARDS
#  undef CULOAD_EVERY_SYMBOL
#  include "cuload.h"
#endif
