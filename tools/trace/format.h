/* Turns the arguments of a call into text, by tables that the generator makes from the rules. */

#ifndef FORMAT_H
#define FORMAT_H

#include "text.h"

typedef struct trace_field trace_field;

typedef struct {
    const char *name;
    uint32_t value;
} trace_enumerator;

/* Lists of fields and of enumerators end with one that has no name. */
typedef struct trace_type {
    uint32_t size;
    enum { SIGNED, UNSIGNED, FLOAT, ADDRESS, ENUM, RECORD, ARRAY, BYTES } kind;
    union {
        const trace_enumerator *names;
        const trace_field *fields;
        const struct trace_type *element;
    };
} trace_type;

/* An argument, or a member of a struct. Offsets count from the struct, or the first argument. */
struct trace_field {
    const char *name;
    const trace_type *type; /* of what it points at, unless it is a VALUE */
    uint16_t offset;
    enum { VALUE, ELEMENTS, STRING, STRING_POINTER } access : 8;
    enum { IN, OUT, INOUT } direction : 8;
    /* `constant`, plus the integer of `size` bytes at `offset` or pointed at from there. Without
     * either, there is one element, or a string of any length. */
    struct {
        int16_t constant;
        uint16_t offset;
        uint8_t size, indirect;
    } length;
    /* If `given`, the field applies only while the enum at `offset` has `value`, and then hides the
     * fields that follow it at its own offset. */
    struct {
        uint8_t given;
        int16_t offset;
        uint32_t value;
    } when;
};

enum { MOST_UPDATED = 4 };

typedef struct {
    const trace_field *fields;
    const void *arguments;
    /* The numbers that the call reads and then overwrites, as they were before it. */
    int updated_count;
    struct {
        const void *address;
        uint64_t value;
    } updated[MOST_UPDATED];
    int succeeded;
} trace_call;

void format_before(trace_call *call);
void format_arguments(text *out, const trace_call *call);
void format_enum(text *out, const trace_type *type, uint32_t value);

#endif
