/* Source code and PTX, as editors save them. */

#include "call.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static size_t bom_size(const char *text, size_t size) {
    size_t bom = strlen(BYTE_ORDER_MARK);
    return size >= bom && memcmp(text, BYTE_ORDER_MARK, bom) == 0 ? bom : 0;
}

void cup_skip_bom(char **source) {
    *source += bom_size(*source, strlen(*source));
}

/* Gives the first byte that is neither white space nor NUL, or `end`. */
static const char *skip_blanks(const char *at, const char *end) {
    while (at < end && (!*at || strchr(" \t\r\n", *at)))
        at++;
    return at;
}

/* PTX begins with a comment or a directive, and no binary input does. The libraries stop at a NUL,
 * and take what came before it for the whole. */
static int check_ptx(const char *code, size_t size) {
    const char *end = code + size, *first = skip_blanks(code + bom_size(code, size), end);
    const char *nul = first < end && strchr("/.#", *first) ? memchr(code, 0, size) : NULL;
    if (!nul || skip_blanks(nul, end) == end) return 0;
    return cup_fail(PyExc_ValueError, "this PTX has a NUL at byte %zd, before its end", nul - code);
}

/* Takes the mark off the note's text, and gives the name of a file with the rest. */
static char *hold_copy_without_bom(cup_scope *scope, cup_note *text, size_t bom) {
    PyObject *rest = PySequence_GetSlice(text->object, (Py_ssize_t)bom, PY_SSIZE_T_MAX);
    if (!rest) return NULL;
    Py_DECREF(text->object);
    text->object = rest;
    const cup_note *copy = cup_hold(scope, cup_call_helper("cuload._files", "Copy", "(O)", rest));
    return copy ? cup_hold_string(scope, copy->object) : NULL;
}

char *cup_hold_code_file(cup_scope *scope, PyObject *path) {
    char *name = cup_hold_string(scope, path);
    cup_note *text =
        name ? cup_hold(scope, cup_call_helper("cuload._files", "text_in", "(y)", name)) : NULL;
    if (!text) return NULL;
    if (text->object != Py_None) {
        const char *code = PyBytes_AsString(text->object);
        size_t size = (size_t)PyBytes_Size(text->object), bom = bom_size(code, size);
        if (check_ptx(code, size) < 0) return NULL;
        if (bom) name = hold_copy_without_bom(scope, text, bom);
    }
    text->data = name;
    return name;
}

/* Spaces take the place of a byte order mark, so that a size which the program gave still holds. */
static PyObject *without_bom(PyObject *object, const char *code, size_t size) {
    size_t bom = bom_size(code, size);
    if (!bom) return Py_NewRef(object);
    PyObject *copy = PyBytes_FromStringAndSize(code, (Py_ssize_t)size);
    if (copy) memset(PyBytes_AsString(copy), ' ', bom);
    return copy;
}

int cup_pass_code(cup_frame *frame, const cup_field *field, PyObject *object) {
    PyObject *bytes = PyUnicode_Check(object) ? PyUnicode_AsUTF8String(object) : Py_NewRef(object);
    Py_buffer view;
    PyObject *clean = NULL;
    if (bytes && cup_get_buffer(bytes, &view, false) == 0) {
        bool is_sized = field->length >= 0 && frame->fields[field->length].given >= 0;
        uint64_t size = (uint64_t)view.len;
        uint64_t used = is_sized ? cup_sibling(frame, field->length) : size;
        if (check_ptx(view.buf, used < size ? used : size) == 0)
            clean = without_bom(bytes, view.buf, size);
        PyBuffer_Release(&view);
    }
    int failed = clean ? field->custom->pass(frame, field, clean) : -1;
    Py_XDECREF(clean);
    Py_XDECREF(bytes);
    return failed;
}
