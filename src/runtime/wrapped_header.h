/* A lazy loader for the library whose header is included below. Made with cuload. MIT licence.
 *
 * Compile cuload.c in place of the library's -l flag. Callers need not change: they include this
 * header only to ask whether the library is there, with cuload_load, or one of its functions, with
 * CULOAD_HAS. */

#ifndef CULOAD_H
#define CULOAD_H

/* A header may use what it has deprecated itself. */
#if defined(__GNUC__) || defined(__clang__)
#  pragma GCC diagnostic push
#  pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#endif
#include "vendor.inc"
#if defined(__GNUC__) || defined(__clang__)
#  pragma GCC diagnostic pop
#endif

#ifndef CULOAD_API
#  define CULOAD_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

#include "api.h"

#ifdef __cplusplus
}
#endif

#endif
