/* A library's API, with no SDK to build and nothing to link. Made with cuload. MIT licence.
 *
 * Include this in place of the vendor's header, and compile cuload.c in place of the -l flag. The
 * library is found on the first call; where there is none, every call returns an error and
 * cuload_last_error() says why.
 *
 * This shares its guard with the vendor's header, so whichever comes first speaks for both. Define
 * CULOAD_EVERY_SYMBOL first to have every export declared under its exact name, and none renamed.
 */

#ifndef CULOAD_H
#define CULOAD_H

#include <stdint.h>
#include <stdlib.h>

#if UINTPTR_MAX != UINT64_MAX
#  error "cuload needs a 64-bit target"
#endif

#include "synonyms.inc"
#include "attributes.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "declarations.inc"
#include "api.h"

/* The release in use, such as 12040 for 12.4, or 0 if there is none or it does not say. */
CULOAD_API int cuload_version(void);

#ifdef __cplusplus
}
#endif

#endif

/* The plain names. They are outside the guard, so that cuload.c can bind them when it has done. */
#ifndef CULOAD_EVERY_SYMBOL
#include "names.inc"
#endif
