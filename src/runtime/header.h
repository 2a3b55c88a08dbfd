/* A library's API, with no SDK to build and nothing to link. Made with cuload. MIT licence.
 *
 * Include this in place of the vendor's header, and compile cuload.c in place of the -l flag. The
 * first call loads the library. If that fails, every call returns an error, and
 * cuload_last_error() says why.
 *
 * You may include the vendor's header too. The two share an include guard, so the first of them
 * declares the API. To have every export declared under its exact name, and none renamed, define
 * CULOAD_EVERY_SYMBOL before including this.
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

/* The macros that bind plain names to versioned symbols. They are outside the include guard so that
 * cuload.c can include them after it has defined the symbols. */
#ifndef CULOAD_EVERY_SYMBOL
#include "names.inc"
#endif
