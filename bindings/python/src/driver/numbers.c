/* Numbers as the arguments of a kernel. One is converted by its value, and only if that fits. */

#include "driver.h"

static const char remedy[] =
    "pass a sized scalar such as numpy.float32(x) or ctypes.c_uint32(n), or "
    "declare the kernel's types once, as in kernel.argtypes = ['float *', "
    "'float', 'int']";

/* Integers */

static int out_of_range(long long least, unsigned long long most) {
    return cup_fail(PyExc_OverflowError, "does not fit: it must be from %lld to %llu", least, most);
}

/* The upper word of an __int128 has the sign and the range. */
static CUP_APART int convert_wide(PyObject *number, const cup_parameter *wanted, uint64_t *words) {
    PyObject *upper = PyObject_CallMethod(number, "__rshift__", "i", 64);
    if (!upper) return -1;
    words[0] = PyLong_AsUnsignedLongLongMask(number);
    words[1] = wanted->kind == CUP_SIGNED ? (uint64_t)PyLong_AsLongLong(upper)
                                          : PyLong_AsUnsignedLongLong(upper);
    Py_DECREF(upper);
    if (!PyErr_Occurred()) return 0;
    return cup_fail(PyExc_OverflowError, "does not fit in %s __int128",
                    wanted->kind == CUP_SIGNED ? "an" : "an unsigned");
}

static CUP_APART int refuse_unknown_sign(PyObject *number) {
    return cup_fail(PyExc_TypeError,
                    "%S fits only if the parameter is unsigned, which its PTX does not tell; %s",
                    number, remedy);
}

static int convert_int(PyObject *number, const cup_parameter *wanted, uint64_t *bits) {
    if (wanted->size > sizeof *bits) return convert_wide(number, wanted, bits);
    uint64_t most_unsigned = UINT64_MAX >> CHAR_BIT * (sizeof *bits - wanted->size);
    uint64_t most_signed = most_unsigned / 2, most = most_unsigned;
    if (wanted->kind == CUP_SIGNED) most = most_signed;
    if (wanted->kind == CUP_BOOL) most = 1;
    bool takes_negative = wanted->kind == CUP_SIGNED || wanted->kind == CUP_EITHER_SIGN ||
                          wanted->kind == CUP_UNKNOWN_SIGN;
    long long least = takes_negative ? -(long long)most_signed - 1 : 0;
    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(number, &overflow);
    *bits = overflow > 0 ? PyLong_AsUnsignedLongLong(number) : (uint64_t)value;
    if (overflow < 0 || (overflow > 0 && PyErr_Occurred())) return out_of_range(least, most);
    if (!overflow && value < 0) return value >= least ? 0 : out_of_range(least, most);
    if (*bits > most) return out_of_range(least, most);
    bool needs_sign = *bits > most_signed && wanted->kind == CUP_UNKNOWN_SIGN;
    return needs_sign ? refuse_unknown_sign(number) : 0;
}

static int convert_whole(PyObject *number, double value, const cup_parameter *wanted,
                         uint64_t *bits) {
    if (value != floor(value) || isinf(value))
        return cup_fail(PyExc_TypeError, "expected an integer or a pointer, not %R", number);
    PyObject *whole = PyLong_FromDouble(value);
    int failed = whole ? convert_int(whole, wanted, bits) : -1;
    Py_XDECREF(whole);
    return failed;
}

/* Floating-point numbers */

/* Rounds to nearest, and ties to even, into 16 bits of which this many are the fraction. */
static CUP_APART int to_16_bits(double value, int fraction_bits, uint16_t *bits) {
    enum { SIGN_BIT = 15 };
    int exponent_bits = SIGN_BIT - fraction_bits, bias = (1 << (exponent_bits - 1)) - 1;
    int infinity = ((1 << exponent_bits) - 1) << fraction_bits;
    int sign = signbit(value) ? 1 << SIGN_BIT : 0, magnitude = infinity;
    if (isnan(value)) {
        magnitude |= 1 << (fraction_bits - 1);
    } else if (!isinf(value)) {
        int exponent = value == 0 ? 1 - bias : ilogb(value);
        if (exponent < 1 - bias) exponent = 1 - bias;
        /* The leading bit adds one to the exponent, as does a fraction that rounds up. */
        int steps = (int)nearbyint(ldexp(fabs(value), fraction_bits - exponent));
        magnitude = ((exponent + bias - 1) << fraction_bits) + steps;
        if (magnitude >= infinity)
            return cup_fail(PyExc_OverflowError, "too large for a 16-bit float");
    }
    *bits = (uint16_t)(sign | magnitude);
    return 0;
}

static int store_real(double value, cup_parameter_kind kind, unsigned size, void *room) {
    enum { FRACTION_OF_HALF = 10, FRACTION_OF_BFLOAT = 7 };
    if (size == sizeof(uint16_t))
        return to_16_bits(value, kind == CUP_BFLOAT ? FRACTION_OF_BFLOAT : FRACTION_OF_HALF, room);
    if (size == sizeof(double)) {
        memcpy(room, &value, sizeof(double));
        return 0;
    }
    uint64_t bits;
    if (cup_narrow_float(value, &bits) < 0) return -1;
    memcpy(room, &bits, sizeof(float));
    return 0;
}

/* NumPy's complex numbers would give their real part as a float, so all go through `complex`. */
static int read_number(PyObject *number, double *real, double *imaginary) {
    *imaginary = 0;
    if (PyFloat_Check(number) || PyLong_Check(number)) {
        *real = PyFloat_AsDouble(number);
        return *real == -1 && PyErr_Occurred() ? -1 : 0;
    }
    PyObject *both = PyObject_CallFunctionObjArgs((PyObject *)&PyComplex_Type, number, NULL);
    if (!both) return -1;
    *real = PyComplex_RealAsDouble(both);
    *imaginary = PyComplex_ImagAsDouble(both);
    Py_DECREF(both);
    return 0;
}

static CUP_APART int convert_any(PyObject *number, const cup_parameter *wanted, void *room) {
    if (cup_wants_struct(wanted)) return cup_refuse_for_struct(number);
    if (wanted->kind == CUP_UNKNOWN)
        return cup_fail(PyExc_TypeError,
                        "the type of this parameter is not known, so a bare number "
                        "could arrive as the wrong bits; %s",
                        remedy);
    bool floating = cup_is_floating(wanted->kind);
    if (!floating && PyIndex_Check(number)) {
        PyObject *whole = PyNumber_Index(number);
        int failed = whole ? convert_int(whole, wanted, room) : -1;
        Py_XDECREF(whole);
        return failed;
    }
    if (wanted->kind == CUP_ANY_POINTER && wanted->exact)
        return cup_expected("a device array or a pointer", number);
    double real, imaginary;
    if (read_number(number, &real, &imaginary) < 0) return -1;
    if (wanted->kind == CUP_COMPLEX) {
        unsigned part = wanted->size / 2;
        if (store_real(real, CUP_REAL, part, room) < 0) return -1;
        return store_real(imaginary, CUP_REAL, part, (char *)room + part);
    }
    if (imaginary != 0) return cup_fail(PyExc_TypeError, "expected a real number, not %R", number);
    return floating ? store_real(real, wanted->kind, wanted->size, room)
                    : convert_whole(number, real, wanted, room);
}

int cup_convert_number(PyObject *number, const cup_parameter *wanted, void *room) {
    bool wants_int = wanted->kind != CUP_UNKNOWN && !cup_is_floating(wanted->kind);
    if (wants_int && Py_TYPE(number) == &PyLong_Type) return convert_int(number, wanted, room);
    if (wanted->kind == CUP_REAL && Py_TYPE(number) == &PyFloat_Type)
        return store_real(PyFloat_AsDouble(number), CUP_REAL, wanted->size, room);
    return convert_any(number, wanted, room);
}

/* Sized scalars */

static bool is_one_of(const char *format, const char *letters) {
    return *format && strchr(letters, *format);
}

/* Some compilers declare a half as an integer. Programs also pass halves as integers, by their
 * bits, so for a known half such an integer could mean either. */
int cup_fits_as_it_is(const char *format, size_t size, const cup_parameter *wanted) {
    static const char signed_ints[] = "bhilqn", unsigned_ints[] = "BHILQN?cPz&";
    if (wanted->kind == CUP_UNKNOWN) return 1;
    if (size != wanted->size) return 0;
    bool is_signed = is_one_of(format, signed_ints), is_unsigned = is_one_of(format, unsigned_ints);
    switch (wanted->kind) {
    case CUP_SIGNED:
        return is_signed || is_one_of(format, "cP");
    case CUP_UNSIGNED:
    case CUP_ANY_POINTER:
        return is_unsigned;
    case CUP_EITHER_SIGN:
    case CUP_UNKNOWN_SIGN:
        return is_signed || is_unsigned || *format == 'e';
    case CUP_COMPLEX:
        return *format == 'Z';
    case CUP_REAL:
    case CUP_BFLOAT:
        if (size == sizeof(uint16_t) && (is_signed || is_unsigned))
            return cup_fail(PyExc_TypeError, "a 16-bit integer could be this parameter's value or "
                                             "its bits: pass an int, or bytes");
        return wanted->kind == CUP_REAL && is_one_of(format, "efd");
    default:
        return 0;
    }
}
