/* Structs and unions: bytes in the C layout, and beside them what each pointer stands for.
 * A call copies the bytes and sets the pointers anew, so nothing written over them is followed. */

#include "binding.h"

PyTypeObject *cup_struct_class;

static size_t pointee_count(const cup_type *type) {
    return type->links ? type->size / sizeof(void *) : 0;
}

cup_struct *cup_struct_from(cup_type *type, const void *bytes) {
    cup_struct *self = (cup_struct *)cup_allocate(type->python);
    if (!self) return NULL;
    PyObject **pointees = (PyObject **)(self + 1);
    unsigned char *room = (unsigned char *)(pointees + pointee_count(type));
    self->type = type;
    self->pointees = type->links ? pointees : NULL;
    self->bytes = room + (-(uintptr_t)room & (type->align - 1U));
    if (bytes) memcpy(self->bytes, bytes, type->size);
    return self;
}

static void set_pointee(PyObject **slot, PyObject *object) {
    PyObject *old = *slot;
    *slot = Py_XNewRef(object);
    Py_XDECREF(old);
}

static void assign(cup_struct *to, const cup_struct *from) {
    memmove(to->bytes, from->bytes, to->type->size);
    for (size_t i = 0; i < pointee_count(to->type); i++)
        set_pointee(&to->pointees[i], from->pointees[i]);
}

/* A member that is a struct shares the memory of the outermost one. */
static cup_struct *view_of(cup_struct *self, const cup_field *field) {
    cup_struct *view = cup_struct_from(field->type, NULL);
    if (!view) return NULL;
    view->owner = Py_NewRef(self->owner ? self->owner : (PyObject *)self);
    view->bytes = self->bytes + field->offset;
    if (view->pointees) view->pointees = self->pointees + field->given;
    return view;
}

static bool is_pointer(const cup_field *field) {
    return field->shape != CUP_VALUE && field->shape != CUP_ARM;
}

static PyObject *get_member(PyObject *object, void *closure) {
    cup_struct *self = (cup_struct *)object;
    const cup_field *field = closure;
    const unsigned char *at = self->bytes + field->offset;
    if (is_pointer(field))
        return Py_NewRef(self->pointees[field->given] ? self->pointees[field->given] : Py_None);
    if (field->type->kind == CUP_STRUCT) return (PyObject *)view_of(self, field);
    if (!field->extent) return cup_load(field->type, at);
    /* Not a list, since a change to that would be lost. */
    PyObject *all = cup_load_all(field->type, at, field->extent);
    if (!all || field->type->kind == CUP_BYTE) return all;
    PyObject *tuple = PyList_AsTuple(all);
    Py_DECREF(all);
    return tuple;
}

static int set_pointer(cup_struct *self, const cup_field *field, PyObject *value) {
    cup_frame frame = {.fields = self->type->fields, .bytes = self->bytes};
    bool array = field->shape == CUP_ARRAY;
    Py_buffer view = {0};
    if (array && !(field->flags & CUP_READS))
        return cup_fail(PyExc_TypeError, "only the driver sets this");
    if (value != Py_None && field->shape == CUP_PITCHED) {
        if (cup_get_buffer(value, &view, field->flags & CUP_WRITES) < 0) return -1;
        *cup_slot(&frame, field) = view.buf;
        PyBuffer_Release(&view);
    } else {
        *cup_slot(&frame, field) = NULL;
    }
    bool sequence = value != Py_None && (array || field->shape == CUP_KERNEL_PARAMS);
    PyObject *kept = !sequence ? Py_NewRef(value)
                     : array   ? cup_as_tuple(value)
                               : cup_kernel_arguments(value);
    if (!kept) return -1;
    if (array) cup_set_sibling(&frame, field->a, sequence ? (uint64_t)PyTuple_Size(kept) : 0);
    set_pointee(&self->pointees[field->given], kept == Py_None ? NULL : kept);
    Py_DECREF(kept);
    return 0;
}

/* A dict stands for the keywords of the member's class. */
static int set_struct(cup_struct *self, const cup_field *field, PyObject *value) {
    PyObject *python = (PyObject *)field->type->python, *none = PyTuple_New(0);
    PyObject *from =
        none && PyDict_Check(value) ? PyObject_Call(python, none, value) : Py_NewRef(value);
    Py_XDECREF(none);
    if (!from) return -1;
    bool fits = Py_TYPE(from) == field->type->python;
    cup_struct *view = fits ? view_of(self, field) : NULL;
    if (!fits) cup_expected(cup_short_name(field->type), from);
    if (view) assign(view, (cup_struct *)from);
    Py_DECREF(from);
    Py_XDECREF((PyObject *)view);
    return view ? 0 : -1;
}

/* Missing elements are zero, as in a C initializer. A wrong one leaves the member as it was. */
static int set_elements(cup_struct *self, const cup_field *field, PyObject *value) {
    cup_scope scope;
    cup_open(&scope);
    size_t size = field->type->size;
    cup_note *held = cup_hold(&scope, cup_as_tuple(value));
    unsigned char *draft = held ? cup_room(&scope, field->extent, size, 8) : NULL;
    Py_ssize_t count = draft ? PyTuple_Size(held->object) : 0;
    int failed = !draft;
    if (count > field->extent)
        failed = cup_fail(PyExc_ValueError, "%zd elements do not fit in %d", count, field->extent);
    for (Py_ssize_t i = 0; i < count && !failed; i++)
        failed = cup_store(NULL, field->type, PyTuple_GetItem(held->object, i), draft + i * size);
    if (!failed) memcpy(self->bytes + field->offset, draft, field->extent * size);
    cup_close(&scope);
    return failed ? -1 : 0;
}

static int set_member(PyObject *object, PyObject *value, void *closure) {
    cup_struct *self = (cup_struct *)object;
    const cup_field *field = closure;
    int failed;
    if (!value)
        failed = cup_fail(PyExc_TypeError, "a member cannot be deleted");
    else if (is_pointer(field))
        failed = set_pointer(self, field, value);
    else if (field->type->kind == CUP_STRUCT)
        failed = set_struct(self, field, value);
    else if (field->extent)
        failed = set_elements(self, field, value);
    else
        failed = cup_store(NULL, field->type, value, self->bytes + field->offset);
    return failed ? cup_blame("%s.%s", cup_short_name(self->type), field->name) : 0;
}

static int copy_from(cup_struct *self, PyObject *source) {
    if (Py_TYPE(source) == self->type->python) {
        assign(self, (cup_struct *)source);
        return 0;
    }
    if (PyObject_TypeCheck(source, cup_struct_class))
        return cup_expected(cup_short_name(self->type), source);
    Py_buffer view;
    if (cup_get_buffer(source, &view, false) < 0) return -1;
    Py_ssize_t size = view.len;
    if (size == self->type->size) memcpy(self->bytes, view.buf, size);
    PyBuffer_Release(&view);
    if (size == self->type->size) return 0;
    return cup_fail(PyExc_ValueError, "%s has %d bytes, not %zd", cup_short_name(self->type),
                    self->type->size, size);
}

static PyObject *struct_new(PyTypeObject *python, PyObject *arguments, PyObject *keywords) {
    cup_type *type = cup_type_of(python);
    PyObject *source = NULL, *name, *value;
    if (!type || !PyArg_UnpackTuple(arguments, cup_short_name(type), 0, 1, &source)) return NULL;
    PyObject *self = (PyObject *)cup_struct_from(type, NULL);
    int failed = !self || (source && copy_from((cup_struct *)self, source) < 0);
    for (Py_ssize_t at = 0; !failed && keywords && PyDict_Next(keywords, &at, &name, &value);) {
        Py_INCREF(name);
        Py_INCREF(value);
        failed = PyObject_GenericSetAttr(self, name, value);
        if (failed && PyErr_ExceptionMatches(PyExc_AttributeError))
            cup_fail(PyExc_TypeError, "%s has no member %R", cup_short_name(type), name);
        Py_DECREF(name);
        Py_DECREF(value);
    }
    if (failed) Py_CLEAR(self);
    return self;
}

static size_t own_pointee_count(const cup_struct *self) {
    return self->owner || !self->type ? 0 : pointee_count(self->type);
}

static int struct_traverse(PyObject *object, visitproc visit, void *arg) {
    cup_struct *self = (cup_struct *)object;
    Py_VISIT(Py_TYPE(object));
    Py_VISIT(self->owner);
    for (size_t i = 0; i < own_pointee_count(self); i++)
        Py_VISIT(self->pointees[i]);
    return 0;
}

/* A view keeps its owner, whose bytes it uses: every cycle has a pointee in it as well. */
static int struct_clear(PyObject *object) {
    cup_struct *self = (cup_struct *)object;
    for (size_t i = 0; i < own_pointee_count(self); i++)
        Py_CLEAR(self->pointees[i]);
    return 0;
}

static void struct_dealloc(PyObject *object) {
    PyTypeObject *python = Py_TYPE(object);
    PyObject_GC_UnTrack(object);
    struct_clear(object);
    Py_XDECREF(((cup_struct *)object)->owner);
    PyObject_GC_Del(object);
    Py_DECREF((PyObject *)python);
}

static bool is_blank(const cup_struct *self, const cup_field *field) {
    if (is_pointer(field)) return !self->pointees[field->given];
    cup_frame frame = {.fields = self->type->fields, .bytes = self->bytes};
    if (field->shape == CUP_ARM) return !cup_follows(&frame, field);
    size_t size = (size_t)field->type->size * (field->extent ? field->extent : 1);
    for (size_t i = 0; i < size; i++)
        if (self->bytes[field->offset + i]) return false;
    return true;
}

/* Members that are zero are left out, as they may be in a call of the class. */
static PyObject *struct_repr(PyObject *object) {
    cup_struct *self = (cup_struct *)object;
    PyObject *members = PyUnicode_FromString("");
    for (int i = 0; i < self->type->count && members; i++) {
        const cup_field *field = &self->type->fields[i];
        if (is_blank(self, field)) continue;
        PyObject *value = get_member(object, (void *)field), *before = members;
        bool buffer = field->shape == CUP_PITCHED; /* whose own repr may be of any length */
        members = value ? PyUnicode_FromFormat(buffer ? "%U%s%s=<a buffer>" : "%U%s%s=%R", before,
                                               PyUnicode_GetLength(before) ? ", " : "", field->name,
                                               value)
                        : NULL;
        Py_XDECREF(value);
        Py_DECREF(before);
    }
    PyObject *text =
        members ? PyUnicode_FromFormat("%s(%U)", cup_short_name(self->type), members) : NULL;
    Py_XDECREF(members);
    return text;
}

static PyObject *struct_compare(PyObject *object, PyObject *other, int operation) {
    if (Py_TYPE(object) != Py_TYPE(other) || (operation != Py_EQ && operation != Py_NE))
        Py_RETURN_NOTIMPLEMENTED;
    const cup_struct *a = (cup_struct *)object, *b = (cup_struct *)other;
    int same = memcmp(a->bytes, b->bytes, a->type->size) == 0;
    for (size_t i = 0; i < pointee_count(a->type) && same == 1; i++) {
        PyObject *x = Py_XNewRef(a->pointees[i]), *y = Py_XNewRef(b->pointees[i]);
        same = x && y ? PyObject_RichCompareBool(x, y, Py_EQ) : x == y;
        Py_XDECREF(x);
        Py_XDECREF(y);
    }
    return same < 0 ? NULL : PyBool_FromLong(same == (operation == Py_EQ));
}

static int struct_get_buffer(PyObject *object, Py_buffer *view, int flags) {
    cup_struct *self = (cup_struct *)object;
    return PyBuffer_FillInfo(view, object, self->bytes, self->type->size, 0, flags);
}

static PyObject *struct_copy(PyObject *self, PyObject *unused) {
    (void)unused;
    return PyObject_CallFunctionObjArgs((PyObject *)Py_TYPE(self), self, NULL);
}

static PyObject *struct_reduce(PyObject *object, PyObject *unused) {
    (void)unused;
    const cup_struct *self = (cup_struct *)object;
    if (self->type->links)
        return PyErr_Format(PyExc_TypeError, "%s has pointers, so it cannot be pickled",
                            cup_short_name(self->type));
    return Py_BuildValue("O(y#)", Py_TYPE(object), self->bytes, (Py_ssize_t)self->type->size);
}

int cup_init_structs(PyObject *module) {
    static PyMethodDef methods[] = {
        {"__copy__", struct_copy, METH_NOARGS, NULL},
        {"__reduce__", struct_reduce, METH_NOARGS, NULL},
        {0},
    };
    PyType_Slot slots[] = {
        CUP_SLOT(Py_tp_new, struct_new),
        CUP_SLOT(Py_tp_dealloc, struct_dealloc),
        CUP_SLOT(Py_tp_traverse, struct_traverse),
        CUP_SLOT(Py_tp_clear, struct_clear),
        CUP_SLOT(Py_tp_repr, struct_repr),
        CUP_SLOT(Py_tp_richcompare, struct_compare),
        CUP_SLOT(Py_bf_getbuffer, struct_get_buffer),
        {Py_tp_methods, methods},
        {Py_tp_doc, "A struct or union in the C layout. It starts as zeros, or as a copy."},
        {0},
    };
    unsigned flags = Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_HAVE_GC;
    cup_struct_class = cup_make_class("cuload.Struct", sizeof(cup_struct), flags, slots, NULL);
    return cup_struct_class ? PyModule_AddType(module, cup_struct_class) : -1;
}

int cup_make_struct(cup_type *type) {
    PyGetSetDef *members = PyMem_Calloc(type->count + 1, sizeof *members);
    if (!members) return cup_fail(PyExc_MemoryError, "no room for a struct");
    for (int i = 0; i < type->count; i++) {
        const cup_field *field = &type->fields[i];
        members[i] = (PyGetSetDef){field->name, get_member, set_member, NULL, (void *)field};
    }
    PyType_Slot slots[] = {{Py_tp_getset, members}, CUP_SLOT(Py_tp_dealloc, struct_dealloc), {0}};
    size_t slack = type->align > 8 ? type->align : 0;
    size_t size = sizeof(cup_struct) + pointee_count(type) * sizeof(void *) + slack + type->size;
    return cup_register(type, cup_make_class(type->name, (size + 7) & ~(size_t)7,
                                             Py_TPFLAGS_IMMUTABLETYPE, slots, cup_struct_class));
}
