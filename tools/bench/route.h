/* The ways from a program to the driver. With ROUTE_POINTER or ROUTE_FFNVCODEC defined, CALL(name)
 * goes through that; otherwise it is a plain call, and the link line decides where it leads. */

#ifndef ROUTE_H
#define ROUTE_H

#ifdef ROUTE_FFNVCODEC

#  include <ffnvcodec/dynlink_loader.h>
static CudaFunctions *table;
#  define PREPARE(name) (void)(table || cuda_load_functions(&table, NULL))
#  define CALL(name) table->name

#else

#  include "cuload.h"
#  ifdef ROUTE_POINTER
#    include <dlfcn.h>
#    define QUOTE(symbol) #symbol
static void *pointer;
#    define PREPARE(name) (pointer = dlsym(dlopen("libcuda.so.1", RTLD_NOW), QUOTE(name)))
#    define CALL(name) ((__typeof__(&(name)))(uintptr_t)pointer)
#  else
#    define PREPARE(name) (void)0
#    define CALL(name) name
#  endif

#endif

#endif
