/* Structs and unions: bytes in the C layout, and beside them what each pointer stands for.
 * A call copies the bytes and sets the pointers anew, so nothing written over them is followed.
 *
 * An object has room behind it for either its slots and bytes, or its views. A struct with views
 * has its memory in a hidden owner, so that it and its views make no cycle. */

#include "call.h"

PyTypeObject *cup_struct_class;

/* The bytes behind an object. */
static size_t room_for(const cup_type *type) {
    size_t slack = type->align > CUP_WORD ? type->align : 0;
    size_t memory = cup_slot_count(type) * sizeof(PyObject *) + slack + type->size;
    size_t views = type->traits & CUP_NESTS ? type->count * sizeof(PyObject *) : 0;
    size_t larger = memory > views ? memory : views;
    return (larger + CUP_WORD - 1) / CUP_WORD * CUP_WORD;
}

/* Only an object that can refer to others is shown to the collector. */
static CUP_INLINE cup_struct *allocate(cup_type *type, bool is_view) {
    PyObject *spare = type->spare;
    type->spare = NULL; /* first, since a collection may leave another */
    cup_struct *self =
        spare ? cup_revive(spare, type->python) : PyObject_GC_New(cup_struct, type->python);
    if (!self) return NULL;
    *self = (cup_struct){self->ob_base, .type = type};
    memset(self + 1, 0, room_for(type));
    if (is_view || type->traits & CUP_SLOTS) PyObject_GC_Track(self);
    return self;
}

static cup_struct *view_into(cup_struct *owner, cup_type *type, unsigned char *bytes,
                             PyObject **slots) {
    cup_struct *view = allocate(type, true);
    if (!view) return NULL;
    view->owner = Py_NewRef(owner->owner ? owner->owner : (PyObject *)owner);
    view->bytes = bytes;
    view->slots = slots;
    if (type->traits & CUP_NESTS) view->views = (PyObject **)(view + 1);
    return view;
}

cup_struct *cup_struct_from(cup_type *type, const void *bytes) {
    cup_struct *self = allocate(type, false);
    if (!self) return NULL;
    PyObject **slots = (PyObject **)(self + 1);
    unsigned char *room = (unsigned char *)(slots + cup_slot_count(type));
    self->slots = type->traits & CUP_SLOTS ? slots : NULL;
    self->bytes = cup_aligned(room, type->align);
    if (bytes)
        memcpy(self->bytes, bytes, type->size);
    else
        cup_stamp(type, self->bytes);
    if (!(type->traits & CUP_NESTS)) return self;
    cup_struct *view = view_into(self, type, self->bytes, self->slots);
    Py_DECREF((PyObject *)self);
    return view;
}

static cup_struct *view_at(cup_struct *self, const cup_field *field, size_t index) {
    size_t offset = field->offset + index * field->type->size;
    PyObject **slots = field->type->traits & CUP_SLOTS ? cup_slots_at(self->slots, offset) : NULL;
    return view_into(self, field->type, self->bytes + offset, slots);
}

cup_struct *cup_view_of(cup_struct *self, const cup_field *field) {
    PyObject **kept = self->views ? &self->views[field - self->type->fields] : NULL;
    if (kept && *kept) return (cup_struct *)Py_NewRef(*kept);
    cup_struct *view = view_at(self, field, 0);
    if (view && kept) cup_set_slot(kept, (PyObject *)view);
    return view;
}

PyObject *cup_views_of(cup_struct *self, const cup_field *field) {
    PyObject **kept = self->views ? &self->views[field - self->type->fields] : NULL;
    if (kept && *kept) return Py_NewRef(*kept);
    PyObject *views = PyTuple_New(field->extent);
    for (Py_ssize_t i = 0; i < field->extent && views; i++) {
        PyObject *view = (PyObject *)view_at(self, field, (size_t)i);
        if (!view || PyTuple_SetItem(views, i, view) < 0) Py_CLEAR(views);
    }
    if (views && kept) cup_set_slot(kept, views);
    return views;
}

void cup_set_slot(PyObject **slot, PyObject *object) {
    PyObject *old = *slot;
    *slot = object == Py_None ? NULL : Py_XNewRef(object);
    Py_XDECREF(old);
}

void cup_assign_struct(cup_struct *to, const cup_struct *from) {
    memmove(to->bytes, from->bytes, to->type->size);
    to->assigned = from->assigned;
    for (size_t i = 0; i < cup_slot_count(to->type); i++)
        cup_set_slot(&to->slots[i], from->slots[i]);
}

static int copy_from(cup_struct *self, PyObject *source) {
    if (Py_TYPE(source) == self->type->python) {
        cup_assign_struct(self, (cup_struct *)source);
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

static PyObject *construct(cup_type *type, PyObject *source, PyObject *keywords) {
    PyObject *self = (PyObject *)cup_struct_from(type, NULL), *name, *value;
    int failed = !self || (source && copy_from((cup_struct *)self, source) < 0);
    for (Py_ssize_t at = 0; !failed && keywords && PyDict_Next(keywords, &at, &name, &value);) {
        Py_INCREF(name);
        Py_INCREF(value);
        failed = cup_set_attribute(self, name, value);
        if (failed && PyErr_ExceptionMatches(PyExc_AttributeError))
            cup_fail(PyExc_TypeError, "%s has no member %R", cup_short_name(type), name);
        Py_DECREF(name);
        Py_DECREF(value);
    }
    if (failed) Py_CLEAR(self);
    return self;
}

static PyObject *struct_new(PyTypeObject *python, PyObject *arguments, PyObject *keywords) {
    cup_type *type = cup_type_of(python);
    PyObject *source = NULL, *self;
    if (!type) return NULL;
    if (Py_SIZE(arguments) && !PyArg_UnpackTuple(arguments, cup_short_name(type), 0, 1, &source))
        return NULL;
    CUP_LOCKED(self = construct(type, source, keywords));
    return self;
}

/* The references in the room behind an object. */
static size_t reference_count(const cup_struct *self) {
    if (self->views) return self->type->count;
    return self->owner ? 0 : cup_slot_count(self->type);
}

static int struct_traverse(PyObject *object, visitproc visit, void *arg) {
    cup_struct *self = (cup_struct *)object;
    PyObject **references = (PyObject **)(self + 1);
    Py_VISIT(Py_TYPE(object));
    Py_VISIT(self->owner);
    for (size_t i = 0, count = reference_count(self); i < count; i++)
        Py_VISIT(references[i]);
    return 0;
}

/* A view keeps its owner, whose bytes it uses: every cycle has a slot in it as well. */
static int struct_clear(PyObject *object) {
    cup_struct *self = (cup_struct *)object;
    PyObject **references = (PyObject **)(self + 1);
    for (size_t i = 0, count = reference_count(self); i < count; i++)
        Py_CLEAR(references[i]);
    return 0;
}

static void struct_dealloc(PyObject *object) {
    cup_struct *self = (cup_struct *)object;
    PyTypeObject *python = Py_TYPE(object);
    if (self->owner || self->slots) PyObject_GC_UnTrack(object);
    PyObject **references = (PyObject **)(self + 1);
    for (PyObject **end = references + reference_count(self); references < end; references++)
        Py_XDECREF(*references);
    Py_XDECREF(self->owner);
    if (CUP_REUSES_OBJECTS && !self->type->spare)
        self->type->spare = object;
    else
        PyObject_GC_Del(object);
    Py_DECREF((PyObject *)python);
}

/* A handle is compared with the bytes. */
static PyObject *pointee_at(const cup_struct *self, size_t index) {
    PyObject *slot = self->slots[index];
    return cup_handle_in(slot, self->bytes + index * sizeof(void *)) ? NULL : Py_XNewRef(slot);
}

static int are_equal(const cup_struct *a, const cup_struct *b) {
    int same = memcmp(a->bytes, b->bytes, a->type->size) == 0;
    for (size_t i = 0; a->type->links && i < cup_slot_count(a->type) && same == 1; i++) {
        PyObject *x = pointee_at(a, i), *y = pointee_at(b, i);
        same = x && y ? PyObject_RichCompareBool(x, y, Py_EQ) : x == y;
        Py_XDECREF(x);
        Py_XDECREF(y);
    }
    return same;
}

static PyObject *struct_compare(PyObject *self, PyObject *other, int operation) {
    if (Py_TYPE(self) != Py_TYPE(other) || (operation != Py_EQ && operation != Py_NE))
        Py_RETURN_NOTIMPLEMENTED;
    int same;
    CUP_LOCKED(same = are_equal((cup_struct *)self, (cup_struct *)other));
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

static bool has_pointers(const cup_struct *self) {
    for (size_t i = 0; i < cup_slot_count(self->type); i++)
        if (self->slots[i] && !cup_is_int(self->slots[i])) return true;
    return self->type->links;
}

static PyObject *struct_reduce(PyObject *object, PyObject *unused) {
    (void)unused;
    const cup_struct *self = (cup_struct *)object;
    if (has_pointers(self))
        return PyErr_Format(PyExc_TypeError, "%s has pointers or handles, so it cannot be pickled",
                            cup_short_name(self->type));
    return Py_BuildValue("O(y#)", Py_TYPE(object), self->bytes, (Py_ssize_t)self->type->size);
}

/* Handles are shared by a deep copy, as they are by themselves. */
static PyObject *struct_deep_copy(PyObject *self, PyObject *memo) {
    bool links = ((cup_struct *)self)->type->links;
    return links ? struct_reduce(self, memo) : struct_copy(self, memo);
}

int cup_init_structs(PyObject *module) {
    static PyMethodDef methods[] = {
        {"__copy__", struct_copy, METH_NOARGS, NULL},
        {"__deepcopy__", struct_deep_copy, METH_O, NULL},
        {"__reduce__", struct_reduce, METH_NOARGS, NULL},
        {0},
    };
    PyType_Slot slots[] = {
        CUP_SLOT(Py_tp_new, struct_new),
        CUP_SLOT(Py_tp_dealloc, struct_dealloc),
        CUP_SLOT(Py_tp_traverse, struct_traverse),
        CUP_SLOT(Py_tp_clear, struct_clear),
        CUP_SLOT(Py_tp_getattro, cup_get_attribute),
        CUP_SLOT(Py_tp_setattro, cup_set_attribute),
        CUP_SLOT(Py_tp_repr, cup_struct_repr),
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
    if (!members) return cup_no_memory();
    for (int i = 0; i < type->count; i++) {
        void *field = (void *)&type->fields[i];
        PyObject *name = PyUnicode_InternFromString(type->fields[i].name);
        if (!name || cup_map_set(&type->by_name, (uintptr_t)name, field) < 0) return -1;
        members[i] =
            (PyGetSetDef){type->fields[i].name, cup_get_member, cup_set_member, NULL, field};
    }
    PyType_Slot slots[] = {{Py_tp_getset, members}, CUP_SLOT(Py_tp_dealloc, struct_dealloc), {0}};
    return cup_register(type, cup_make_class(type->name, sizeof(cup_struct) + room_for(type),
                                             Py_TPFLAGS_IMMUTABLETYPE, slots, cup_struct_class));
}
