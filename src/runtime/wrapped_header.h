/* A lazy loader for the library whose header is included below. Made with cuload. MIT licence.
 *
 * Compile cuload.c in place of the library's -l flag. Your calls need no change. Include this
 * header only to ask whether the library is there (cuload_load), or whether it has a certain
 * function (CULOAD_HAS). */

#ifndef CULOAD_H
#define CULOAD_H

/* The vendor's header may use its own deprecated declarations. */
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
