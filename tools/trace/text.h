/* Text in a buffer of fixed size. What does not fit is dropped. printf would take most of the time
 * that a line may cost. */

#ifndef TEXT_H
#define TEXT_H

#include <stdint.h>
#include <string.h>

typedef struct {
    char *next;
    char *end;
} text;

static inline int starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

static inline void put_bytes(text *out, const char *bytes, size_t size) {
    size_t room = (size_t)(out->end - out->next);
    if (size > room) size = room;
    memcpy(out->next, bytes, size);
    out->next += size;
}

static inline void put_char(text *out, char c) {
    if (out->next < out->end) *out->next++ = c;
}

static inline void put(text *out, const char *string) {
    put_bytes(out, string, strlen(string));
}

static inline void put_digits(text *out, uint64_t value, unsigned base, int at_least) {
    char digits[20], *first = digits + sizeof digits;
    for (; value || at_least > 0; value /= base, at_least--)
        *--first = "0123456789abcdef"[value % base];
    put_bytes(out, first, (size_t)(digits + sizeof digits - first));
}

static inline void put_number(text *out, uint64_t value) {
    put_digits(out, value, 10, 1);
}

#endif
