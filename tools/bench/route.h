/* The ways from a program to a library. With ROUTE_POINTER or ROUTE_FFNVCODEC defined, CALL(name)
 * goes through that; otherwise it is a plain call, and the link line decides where it leads.
 *
 * The library is SONAME. Its folder here is on the include path, and has:
 *
 *   timed_calls.h     FIRST_CALL and CASES, the calls to time, and the objects that they need
 *   timed_objects.h   how to make those objects, for calls.c
 *   ten_calls.c       a program whose size is measured */

#ifndef ROUTE_H
#define ROUTE_H

#ifdef ROUTE_FFNVCODEC
#  include <ffnvcodec/dynlink_loader.h>
static CudaFunctions *table;
#  define PREPARE(name) (void)(table || cuda_load_functions(&table, NULL))
#  define CALL(name) table->name
#elif defined(ROUTE_POINTER)
#  include <dlfcn.h>
#  define QUOTE(symbol) #symbol
static void *pointer;
#  define PREPARE(name) (pointer = dlsym(dlopen(SONAME, RTLD_NOW), QUOTE(name)))
#  define CALL(name) ((__typeof__(&(name)))(uintptr_t)pointer)
#else
#  define PREPARE(name) (void)0
#  define CALL(name) name
#endif

#include "timed_calls.h"

/* Makes one call `count` times, and returns the results ORed together. One library of these loops
 * is built for each route, so that one process can take turns among them. */
typedef int bench_loop(const bench_objects *on, long count);

#endif
