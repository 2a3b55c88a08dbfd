/* cuload: the loader behind cuload.h. MIT licence.
 *
 * Compile this file with your program, as C99 or later or as C++. When doing so you may define:
 *
 *   CULOAD_NO_CHECKS   pass arguments to the driver unchecked
 *   CULOAD_SHARED      export the functions, which are otherwise hidden */

#include "prelude.h"

#if defined(CULOAD_H) || defined(__cuda_cuda_h__)
#  error "cuload.c must come before cuload.h and cuda.h in its translation unit"
#endif

#if !defined(_WIN32) && defined(CULOAD_SHARED)
#  define CULOAD_API __attribute__((visibility("default")))
#elif !defined(_WIN32)
#  define CULOAD_API __attribute__((visibility("hidden")))
#elif defined(CULOAD_SHARED)
#  define CULOAD_API __declspec(dllexport)
#endif

#ifndef CULOAD_EVERY_SYMBOL
#  define CULOAD_EVERY_SYMBOL
#  define CUL_BIND_NAMES_AFTERWARDS
#endif
#include "cuload.h"

#include "driver.c"
#include "entry.c"
#include "entries.inc"
#include "results.c"
#include "table.c"

/* Code that follows in the same translation unit must not reach the oldest ABIs by plain names. */
#ifdef CUL_BIND_NAMES_AFTERWARDS
#  undef CULOAD_EVERY_SYMBOL
#  include "cuload.h"
#endif
