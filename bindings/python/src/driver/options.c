/* The options of the compiler, the linker and libraries: pointer-sized values, each of the type
 * that its enumerator selects. */

#include "driver.h"

/* The compiler's options that are arrays, each with the option that gives its length. */
static const struct {
    CUjit_option array, length;
} measured[] = {
    {CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES},
    {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES},
    {CU_JIT_GLOBAL_SYMBOL_NAMES, CU_JIT_GLOBAL_SYMBOL_COUNT},
    {CU_JIT_GLOBAL_SYMBOL_ADDRESSES, CU_JIT_GLOBAL_SYMBOL_COUNT},
    {CU_JIT_REFERENCED_KERNEL_NAMES, CU_JIT_REFERENCED_KERNEL_COUNT},
    {CU_JIT_REFERENCED_VARIABLE_NAMES, CU_JIT_REFERENCED_VARIABLE_COUNT},
};

typedef struct {
    cup_type *selector;
    size_t count;
    const unsigned *options;
    cup_cell *values;
    size_t *lengths; /* of those that are arrays */
} option_list;

static int check_option_lengths(const option_list *list) {
    for (size_t pair = 0; pair < sizeof measured / sizeof *measured; pair++) {
        size_t shortest = SIZE_MAX, said = 0;
        bool has_array = false, has_length = false;
        for (size_t i = 0; i < list->count; i++) {
            if (list->options[i] == measured[pair].array) {
                has_array = true;
                if (list->lengths[i] < shortest) shortest = list->lengths[i];
            } else if (list->options[i] == measured[pair].length) {
                has_length = true;
                if (list->values[i].bits > said) said = list->values[i].bits;
            }
        }
        bool agree = has_array ? has_length && said <= shortest : said == 0;
        if (agree) continue;
        PyObject *array = cup_enum_from(list->selector, measured[pair].array);
        PyObject *length = cup_enum_from(list->selector, measured[pair].length);
        if (array && length)
            cup_fail(PyExc_ValueError, "%R must go with a %R that is no more than its length",
                     array, length);
        Py_XDECREF(array);
        Py_XDECREF(length);
        return -1;
    }
    return 0;
}

static int pass_option(cup_frame *frame, const cup_variant *variant, PyObject *object,
                       cup_cell *value, size_t *length) {
    if (!variant->array) return cup_to_bits(variant->type, object, &value->bits);
    if (variant->type->kind == CUP_BYTE) {
        const cup_use *use = cup_use_buffer(&frame->call->scope, object, variant->writes);
        if (!use) return -1;
        value->pointer = use->view.buf;
        *length = use->memory.size;
        return 0;
    }
    cup_note *held = cup_hold(&frame->call->scope, cup_as_tuple(object));
    *length = held ? (size_t)PyTuple_Size(held->object) : 0;
    cup_cell *cells = held ? cup_room(&frame->call->scope, *length, sizeof *cells, CUP_WORD) : NULL;
    value->pointer = cells;
    for (size_t i = 0; i < *length && cells; i++) {
        PyObject *element = PyTuple_GetItem(held->object, (Py_ssize_t)i);
        if (variant->type->kind == CUP_C_STRING) {
            cells[i].pointer = cup_hold_string(&frame->call->scope, element);
            if (!cells[i].pointer) return -1;
        } else if (cup_to_bits(variant->type, element, &cells[i].bits) < 0) {
            return -1;
        }
    }
    return cells ? 0 : -1;
}

/* Values that were given as a list receive what the driver stored, as the array does in C. */
static int update_options(cup_note *note, bool succeeded) {
    (void)succeeded;
    const option_list *list = note->data;
    for (size_t i = 0; i < list->count; i++) {
        const cup_variant *variant = cup_find_variant(list->selector, list->options[i]);
        if (!variant || variant->array || !variant->writes) continue;
        PyObject *value = cup_load(NULL, variant->type, &list->values[i]);
        if (!value || PyList_SetItem(note->object, (Py_ssize_t)i, value) < 0) return -1;
    }
    return 0;
}

/* The log and its size. Every list has room for their values. */
enum { LOG_OPTIONS = 2 };

static int ask_for_log(cup_frame *frame, const cup_field *field, const option_list *list) {
    cup_scope *scope = &frame->call->scope;
    size_t count = list->count;
    for (size_t i = 0; i < count; i++)
        if (list->options[i] == CU_JIT_ERROR_LOG_BUFFER)
            return cup_keep_log(scope, list->values[i].pointer, list->lengths[i]);
    /* The options of one input would take the place of its linker's. */
    if (!frame->call->function->returned) return 0;
    unsigned *options = cup_room(scope, count + LOG_OPTIONS, sizeof *options, CUP_WORD);
    char *log = options ? cup_take_room(scope, CUP_LOG_SIZE, 1) : NULL;
    if (!log) return -1;
    if (count) memcpy(options, list->options, count * sizeof *options);
    *log = 0;
    options[count] = CU_JIT_ERROR_LOG_BUFFER;
    list->values[count].pointer = log;
    options[count + 1] = CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES;
    list->values[count + 1].bits = CUP_LOG_SIZE;
    *cup_place(frame, &frame->fields[field->selector]) = options;
    *cup_place(frame, field) = list->values;
    cup_set_sibling(frame, field->length, count + LOG_OPTIONS);
    return cup_keep_log(scope, log, CUP_LOG_SIZE);
}

static int pass_options(cup_frame *frame, const cup_field *field, PyObject *object) {
    PyObject *given = cup_hold_array(frame, field, object);
    if (!given) return -1;
    size_t count = (size_t)PyTuple_Size(given);
    option_list *list = cup_room(&frame->call->scope, 1, sizeof *list, CUP_WORD);
    if (!list) return -1;
    *list = (option_list){
        field->type, count, *cup_place(frame, &frame->fields[field->selector]),
        cup_room(&frame->call->scope, count + LOG_OPTIONS, sizeof(cup_cell), CUP_WORD),
        cup_room(&frame->call->scope, count, sizeof(size_t), CUP_WORD)};
    if (!list->values || !list->lengths) return -1;
    if (count) *cup_place(frame, field) = list->values;
    for (size_t i = 0; i < count; i++) {
        const cup_variant *variant =
            cup_find_variant(field->type, cup_selector_at(frame, field, i));
        if (!variant || pass_option(frame, variant, PyTuple_GetItem(given, (Py_ssize_t)i),
                                    &list->values[i], &list->lengths[i]) < 0)
            return cup_blame("element %zu", i);
    }
    if (field->type == &cup_type_CUjit_option &&
        (check_option_lengths(list) < 0 || ask_for_log(frame, field, list) < 0))
        return -1;
    if (!PyList_Check(object)) return 0;
    cup_note *note = cup_hold(&frame->call->scope, Py_NewRef(object));
    if (!note) return -1;
    cup_do_after(&frame->call->scope, note, update_options, list);
    return 0;
}

const cup_custom cup_options = {.pass = pass_options};
