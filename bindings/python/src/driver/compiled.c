/* The class of cuload.compile's kernels. */

#include "launch.h"

#include <structmember.h>

/* The stable ABI names this flag from 3.12 on. It is the same in 3.11. */
#ifndef Py_TPFLAGS_HAVE_VECTORCALL
#  define Py_TPFLAGS_HAVE_VECTORCALL (1UL << 11)
#endif

/* For an explicit __call__. A method has Python unpack the tuple and the dict. */
static PyObject *kernel_call(PyObject *self, PyObject *arguments, PyObject *keywords) {
    static PyMethodDef unpacked = {"launch", (PyCFunction)(void (*)(void))cup_launch,
                                   METH_FASTCALL | METH_KEYWORDS, NULL};
    PyObject *method = PyCFunction_New(&unpacked, self);
    PyObject *result = method ? PyObject_Call(method, arguments, keywords) : NULL;
    Py_XDECREF(method);
    return result;
}

static int fill(cup_kernel *self, cup_handle *function, PyObject *module) {
    self->call = cup_launch;
    if (!cup_is_alive(function)) return cup_refuse_ended(function);
    self->signature_bytes = cup_find_signature(function, "compile");
    if (!self->signature_bytes) return -1;
    self->signature = (const cup_signature *)PyBytes_AsString(self->signature_bytes);
    self->in_primary = cup_primary_context(self->device) == self->context;
    self->function = cup_stand_for(function->type, function->bits, module, 0);
    if (!self->function) return -1;
    self->function->owner = (cup_handle *)Py_NewRef((PyObject *)function);
    return 0;
}

static PyTypeObject *kernel_class;

static PyObject *make_kernel(PyObject *unused, PyObject *arguments) {
    PyObject *name, *function, *module;
    unsigned long long context;
    int device, failed;
    (void)unused;
    if (!PyArg_ParseTuple(arguments, "UO!OKi", &name, cup_type_CUfunction.python, &function,
                          &module, &context, &device))
        return NULL;
    cup_kernel *self = (cup_kernel *)PyType_GenericAlloc(kernel_class, 0);
    if (!self) return NULL;
    self->name = Py_NewRef(name);
    self->context = cup_pointer(context);
    self->device = device;
    CUP_LOCKED(failed = fill(self, (cup_handle *)function, module));
    if (failed) Py_CLEAR(self);
    return (PyObject *)self;
}

static void kernel_dealloc(PyObject *object) {
    cup_kernel *self = (cup_kernel *)object;
    CUP_LOCKED(cup_let_go((PyObject *)self->function));
    Py_XDECREF(self->signature_bytes);
    Py_XDECREF(self->name);
    cup_deallocate(object);
}

static PyObject *kernel_repr(PyObject *self) {
    return PyUnicode_FromFormat("<cuload.Kernel %U on device %d>", ((cup_kernel *)self)->name,
                                ((cup_kernel *)self)->device);
}

int cup_init_compiled(PyObject *module) {
    static PyMemberDef members[] = {
        {"__vectorcalloffset__", T_PYSSIZET, offsetof(cup_kernel, call), READONLY, NULL},
        {"name", T_OBJECT_EX, offsetof(cup_kernel, name), READONLY, "As it was asked for."},
        {"function", T_OBJECT_EX, offsetof(cup_kernel, function), READONLY,
         "Its CUfunction, for the driver's own calls."},
        {0},
    };
    static PyMethodDef functions[] = {{"_make_kernel", make_kernel, METH_VARARGS, NULL}, {0}};
    PyType_Slot slots[] = {
        CUP_SLOT(Py_tp_call, kernel_call),
        CUP_SLOT(Py_tp_repr, kernel_repr),
        CUP_SLOT(Py_tp_dealloc, kernel_dealloc),
        {Py_tp_members, members},
        {Py_tp_doc,
         "kernel(grid, block, *arguments, stream=None, shared=0) launches it.\n\n"
         "The grid and the block are ints or tuples. Without a stream it runs on that of "
         "its arrays. `shared` is the bytes of dynamic shared memory."},
        {0},
    };
    unsigned flags =
        Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_HAVE_VECTORCALL;
    kernel_class = cup_make_class("cuload.Kernel", sizeof(cup_kernel), flags, slots, NULL);
    if (!kernel_class || PyModule_AddType(module, kernel_class) < 0) return -1;
    return PyModule_AddFunctions(module, functions);
}
