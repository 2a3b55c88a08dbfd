#define _GNU_SOURCE
#include "format.h"
#include "library.h"

#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MOST_ELEMENTS = 8, LONGEST_STRING = 256, LARGEST_VALUE = 512, SMALLEST_PAGE = 4096 };

typedef struct {
    text *out;
    const trace_call *call;
    int used; /* the driver has just read or written whatever the pointers here point at */
} view;

static size_t in_first_page(const char *from, size_t size) {
    size_t rest = SMALLEST_PAGE - (uintptr_t)from % SMALLEST_PAGE;
    return size < rest ? size : rest;
}

/* A failed call may have been given any address, and a struct from an older header may end early,
 * so only the first page of what the driver has used is read without the kernel's help. */
static size_t plainly_readable(const char *from, size_t size, int used) {
    return used && (uintptr_t)from >= SMALLEST_PAGE ? in_first_page(from, size) : 0;
}

/* Copies from the program's memory without ever faulting, and returns how many bytes there were. */
static size_t fetch(void *to, const char *from, size_t size, int used) {
    if (size && plainly_readable(from, size, used) == size) {
        memcpy(to, from, size);
        return size;
    }
    size_t in_page = in_first_page(from, size);
    struct iovec local = {to, size};
    struct iovec pages[] = {{(void *)from, in_page}, {(void *)(from + in_page), size - in_page}};
    ssize_t copied = process_vm_readv(thread_id(), &local, 1, pages, 2, 0);
    return copied < 0 ? 0 : (size_t)copied;
}

/* Every platform that has a CUDA driver is little-endian. */
static uint64_t number_at(const char *bytes, size_t size) {
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

static const char *pointer_at(const char *bytes) {
    return (const char *)number_at(bytes, sizeof(void *));
}

static int has_length(const trace_field *field) {
    return field->length.size || field->length.constant;
}

static int is_number(const trace_type *type) {
    return type->kind != RECORD && type->kind != ARRAY && type->kind != BYTES;
}

void format_before(trace_call *call) {
    call->updated_count = 0;
    for (const trace_field *field = call->fields; field->name; field++) {
        if (field->direction != INOUT || !is_number(field->type) || has_length(field)) continue;
        const char *address = pointer_at((const char *)call->arguments + field->offset);
        uint64_t value = 0;
        if (call->updated_count == MOST_UPDATED || !fetch(&value, address, field->type->size, 0))
            continue;
        call->updated[call->updated_count].address = address;
        call->updated[call->updated_count++].value = value;
    }
}

static const uint64_t *value_before(const trace_call *call, const void *address) {
    for (int i = 0; i < call->updated_count; i++)
        if (call->updated[i].address == address) return &call->updated[i].value;
    return NULL;
}

/* A count that the driver updates may come back larger than the room that the program gave. */
static uint64_t length_of(view v, const trace_field *field, const char *siblings) {
    uint64_t count = number_at(siblings + field->length.offset, field->length.size);
    if (field->length.indirect) {
        const char *address = pointer_at(siblings + field->length.offset);
        const uint64_t *room = value_before(v.call, address);
        if (!room || !fetch(&count, address, field->length.size, v.used)) return 0;
        if (count > *room) count = *room;
    }
    int64_t length = (int64_t)(count + (uint64_t)field->length.constant);
    return length < 0 ? 0 : (uint64_t)length;
}

static void put_address(text *out, uint64_t address) {
    put(out, address ? "0x" : "NULL");
    if (address) put_digits(out, address, 16, 1);
}

void format_enum(text *out, const trace_type *type, uint32_t value) {
    const trace_enumerator *known = type->names;
    while (known->name && known->value != value)
        known++;
    if (known->name)
        put(out, known->name);
    else
        put_number(out, value);
}

static void put_signed(text *out, uint64_t bits, size_t size) {
    uint64_t sign = (uint64_t)1 << (8 * size - 1);
    if (bits & sign) put_char(out, '-');
    put_number(out, bits & sign ? 2 * sign - bits : bits); /* the magnitude, in two's complement */
}

static void put_float(text *out, const char *bytes, size_t size) {
    union {
        float narrow;
        double wide;
    } value;
    char digits[32];
    memcpy(&value, bytes, size);
    snprintf(digits, sizeof digits, "%g", size == sizeof(float) ? value.narrow : value.wide);
    put(out, digits);
}

/* Stops at the terminator, behind which a sanitizer would object to the plain copy. */
static size_t fetch_string(char *to, const char *from, size_t size, int used) {
    size_t plain = plainly_readable(from, size, used), length = plain ? strnlen(from, plain) : 0;
    return fetch(to, from, length < plain ? length + 1 : size, used);
}

/* Leaves only printable ASCII, so that no string can end a line or steer a terminal. */
static void put_string(view v, const char *address, uint64_t room) {
    char bytes[LONGEST_STRING + 1];
    size_t size = fetch_string(bytes, address, room < sizeof bytes ? room : sizeof bytes, v.used);
    if (!size) {
        put_address(v.out, (uintptr_t)address);
        return;
    }
    size_t length = strnlen(bytes, size);
    put_char(v.out, '"');
    for (size_t i = 0; i < length && i < LONGEST_STRING; i++) {
        unsigned char c = (unsigned char)bytes[i];
        if (c < ' ' || c > '~') {
            put(v.out, "\\x");
            put_digits(v.out, c, 16, 2);
            continue;
        }
        if (c == '"' || c == '\\') put_char(v.out, '\\');
        put_char(v.out, (char)c);
    }
    put(v.out, length > LONGEST_STRING ? "\"..." : "\"");
}

static int put_fields(view v, const trace_field *field, const char *siblings, int listed);

static void put_value(view v, const trace_type *type, const char *bytes) {
    switch (type->kind) {
    case SIGNED:
        put_signed(v.out, number_at(bytes, type->size), type->size);
        break;
    case UNSIGNED:
        put_number(v.out, number_at(bytes, type->size));
        break;
    case FLOAT:
        put_float(v.out, bytes, type->size);
        break;
    case ADDRESS:
        put_address(v.out, number_at(bytes, type->size));
        break;
    case ENUM:
        format_enum(v.out, type, (uint32_t)number_at(bytes, type->size));
        break;
    case RECORD:
        put_char(v.out, '{');
        put(v.out, put_fields(v, type->fields, bytes, 0) ? "}" : "...}");
        break;
    case ARRAY:
        for (size_t at = 0; at < type->size; at += type->element->size) {
            put(v.out, at ? ", " : "[");
            put_value(v, type->element, bytes + at);
        }
        put_char(v.out, ']');
        break;
    case BYTES:
        for (size_t at = 0; at < type->size; at++)
            put_digits(v.out, (unsigned char)bytes[at], 16, 2);
        break;
    }
}

static void put_elements(view v, const trace_field *field, const char *address, uint64_t count) {
    char bytes[LARGEST_VALUE];
    size_t size = field->type->size;
    uint64_t shown = 0;
    /* The pointers in a struct that the driver fills may be stale, or left as they were. */
    view inner = {v.out, v.call, v.used && field->direction == IN};
    const uint64_t *before = field->direction == INOUT ? value_before(v.call, address) : NULL;
    for (; shown < count && shown < MOST_ELEMENTS && size <= sizeof bytes; shown++) {
        if (fetch(bytes, address + shown * size, size, v.used) < size) break;
        put(v.out, shown ? ", " : "[");
        if (before) put_value(inner, field->type, (const char *)before);
        if (before && !v.call->succeeded) continue;
        if (before) put(v.out, " => ");
        put_value(inner, field->type, bytes);
    }
    if (shown)
        put(v.out, shown < count ? ", ...]" : "]");
    else if (count)
        put_address(v.out, (uintptr_t)address);
    else
        put(v.out, "[]");
}

static void put_pointer(view v, const trace_field *field, const char *siblings) {
    const char *address = pointer_at(siblings + field->offset);
    if (!address || (field->direction == OUT && !v.call->succeeded)) {
        put_address(v.out, (uintptr_t)address);
    } else if (field->access == ELEMENTS) {
        put_elements(v, field, address, has_length(field) ? length_of(v, field, siblings) : 1);
    } else if (field->access == STRING) {
        put_string(v, address, has_length(field) ? length_of(v, field, siblings) : UINT64_MAX);
    } else {
        put_char(v.out, '[');
        put_string(v, pointer_at(address), UINT64_MAX);
        put_char(v.out, ']');
    }
}

/* Returns whether the list has anything in it. */
static int put_fields(view v, const trace_field *field, const char *siblings, int listed) {
    const trace_field *chosen = NULL;
    for (; field->name; field++) {
        if (chosen && chosen->offset == field->offset) continue;
        if (field->when.given) {
            uint64_t selector = number_at(siblings + field->when.offset, sizeof field->when.value);
            if (selector != field->when.value) continue;
            chosen = field;
        }
        if (!*field->name) { /* an anonymous struct or union */
            listed = put_fields(v, field->type->fields, siblings + field->offset, listed);
            continue;
        }
        if (listed) put(v.out, ", ");
        listed = 1;
        put(v.out, field->name);
        put_char(v.out, '=');
        if (field->access == VALUE)
            put_value(v, field->type, siblings + field->offset);
        else
            put_pointer(v, field, siblings);
    }
    return listed;
}

void format_arguments(text *out, const trace_call *call) {
    put_fields((view){out, call, call->succeeded}, call->fields, call->arguments, 0);
    if (out->next < out->end) return;
    out->next -= strlen("..."); /* It was cut short. */
    put(out, "...");
}
