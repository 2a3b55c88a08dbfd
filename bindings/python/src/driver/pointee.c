/* An array for a parameter whose type the compiler has told. */

#include "driver.h"

bool cup_takes_other(cup_element wanted, cup_element given) {
    if (!wanted.bits || !given.bits) return true;
    if (given.kind == CUP_RECORDS) return given.bits % wanted.bits == 0;
    if (wanted.kind == CUP_FLOAT_PAIRS && given.kind == CUP_COMPLEXES)
        return given.bits == 2 * wanted.bits;
    if (given.bits != wanted.bits) return false;
    if (wanted.kind == CUP_ANY_INTS) return given.kind == CUP_INTS || given.kind == CUP_UINTS;
    return given.kind == (wanted.kind == CUP_FLOAT_PAIRS ? CUP_FLOATS : wanted.kind);
}

static CUP_APART int refuse_element(cup_element wanted, cup_element given) {
    if (wanted.kind == CUP_ANY_INTS) wanted.kind = CUP_INTS;
    if (wanted.kind == CUP_FLOAT_PAIRS) wanted.kind = CUP_FLOATS;
    PyObject *expected = cup_element_name(wanted);
    PyObject *found = expected ? cup_element_name(given) : NULL;
    if (found)
        cup_fail(PyExc_TypeError,
                 "expected an array of %U, not of %U; convert it first, or pass "
                 "CUdeviceptr(array) if the kernel is meant to reinterpret its bytes",
                 expected, found);
    Py_XDECREF(expected);
    Py_XDECREF(found);
    return -1;
}

/* A pointer that was made from an array has no type. */
int cup_check_pointee(cup_use *use, const cup_parameter *wanted) {
    cup_array *array = &use->memory;
    if (wanted->kind != CUP_ANY_POINTER)
        return cup_wants_struct(wanted) ? cup_refuse_for_struct(use->object)
                                        : cup_expected("a number", use->object);
    if (wanted->writes && array->readonly)
        return cup_fail(PyExc_TypeError,
                        "the array is read-only, but the kernel's pointer is not to const");
    if (Py_TYPE(use->object) != cup_type_CUdeviceptr.python) {
        if (use->view.obj && cup_element_of(use->object, &array->element) < 0) return -1;
        if (!cup_takes(wanted->element, array->element))
            return refuse_element(wanted->element, array->element);
    }
    if (cup_is_aligned(array->address, wanted) || !array->size) return 0;
    return cup_fail(PyExc_ValueError,
                    "the array does not start at a multiple of %d bytes, as the "
                    "kernel's type must",
                    wanted->align);
}
