/* A kernel of cuload.compile: compiled.c has its class, and launch.c calls it. */

#ifndef CUP_LAUNCH_H
#define CUP_LAUNCH_H

#include "driver.h"

typedef struct {
    PyObject ob_base;
    PyObject *(*call)(PyObject *, PyObject *const *, size_t, PyObject *);
    cup_handle *function; /* it keeps the module alive, in a graph too */
    PyObject *name, *signature_bytes;
    const cup_signature *signature;
    CUcontext context;
    CUdevice device;
    bool in_primary;      /* as the arrays of other libraries are */
    uint64_t most_shared; /* that the driver is known to allow */
} cup_kernel;

/* Its vectorcall. */
PyObject *cup_launch(PyObject *self, PyObject *const *arguments, size_t count, PyObject *keywords);

#endif
